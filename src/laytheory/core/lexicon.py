"""The vocabulary of emotion words: synonyms, near neighbors and families of expressions.

The lists are model-written.
"""

# Each line starts with the emotion's canonical name.
_SYNONYMS = """
happiness happy joy joyful glad
sadness sad unhappy sorrow
anger angry mad
surprise surprised
disgust disgusted
fear afraid fearful scared frightened
contentment content contented
disappointment disappointed disapp
neutral neutrality
affection affectionate
amusement amused
annoyance annoyed
anticipation
anxiety anxious worried
aversion
boredom bored
confidence confident
confusion confused doubt/confusion
contempt contemptuous
devastation devastated
disapproval
disconnection
disquietment
distress distressed
embarrassment embarrassed
engagement engaged
envy envious
esteem
excitement excited
fatigue tired
frustration frustrated
fury furious rage
gloating
gratitude grateful thankful
guilt guilty
happy-for
hope hopeful
love
pain
peace calm
pity
pleasure pleased
pride proud
regret regretful
relief relieved
resentment resentful
resignation resigned
respect
sensitivity
shame ashamed
suffering
sympathy sympathetic
yearning
"""
_CANONICAL_NAME_BY_WORD = {
    word: line.split()[0] for line in _SYNONYMS.splitlines() for word in line.split()
}

# Evidence transfers within a group when a scale lacks the emotion itself. The closest come first.
_NEIGHBOR_GROUPS = (
    ("anger", "fury", "annoyance"),
    ("sadness", "devastation", "distress", "suffering", "grief"),
    ("fear", "anxiety", "disquietment", "terror", "horror", "nervousness", "apprehension"),
    ("disgust", "aversion"),
    ("contentment", "peace", "satisfaction"),
    ("sympathy", "pity", "empathic pain"),
    ("guilt", "remorse"),
    ("respect", "admiration"),
    ("envy", "jealousy"),
    ("hope", "optimism"),
    ("pride", "triumph"),
    ("excitement", "enthusiasm"),
    ("embarrassment", "awkwardness"),
    ("confusion", "doubt"),
)

# A facial expression distinguishes these families but not their members: pride looks like joy.
_FAMILIES = {
    "happiness": "affection amusement confidence contentment esteem excitement gloating gratitude "
    "happy-for hope love pleasure pride relief",
    "sadness": "devastation disappointment distress guilt pity regret resignation shame suffering "
    "sympathy yearning",
    "anger": "annoyance disapproval envy frustration fury resentment",
    "fear": "anxiety disquietment",
    "disgust": "aversion contempt",
    "surprise": "confusion",
    "neutral": "boredom disconnection peace",
}
_FAMILY_BY_EMOTION = {
    member: basic_emotion
    for basic_emotion, members in _FAMILIES.items()
    for member in members.split()
}

# Cues may also use these words, which include the labels of GoEmotions and Hume.
_EXTRA_WORDS_BY_EXPRESSION = {
    "happiness": "admiration, adoration, aesthetic appreciation, approval, caring, delight, "
    "ecstasy, elation, enthusiasm, entrancement, optimism, respect, romance, satisfaction, "
    "satisfied, triumph, trust",
    "sadness": "awkwardness, depression, despair, embarrassment, empathic pain, grief, loneliness, "
    "pain, pessimism, remorse",
    "anger": "hate, irritation, jealousy",
    "fear": "apprehension, dread, horror, nervous, nervousness, panic, terror, worry",
    "surprise": "amazement, astonishment, doubt, realisation, realization, shock",
    "neutral": "calmness, concentration, contemplation, fatigue, tiredness",
}
_EXPRESSION_BY_WORD = (
    {basic_emotion: basic_emotion for basic_emotion in _FAMILIES}
    | _FAMILY_BY_EMOTION
    | {
        word: basic_emotion
        for basic_emotion, words in _EXTRA_WORDS_BY_EXPRESSION.items()
        for word in words.split(", ")
    }
)
_WORDS_WITHOUT_EXPRESSION = "awe craving curiosity desire determination interest nostalgia sarcasm"
_VALENCE_BY_FAMILY = {"happiness": 1, "sadness": -1, "anger": -1, "fear": -1, "disgust": -1}

NEUTRAL = "neutral"
POSITIVE, NEGATIVE = "positive", "negative"  # A sentiment has a valence but no specific emotion.
# Participants in Ong, Zaki & Goodman (2015) rated these. They are the lottery's scale, and labels.
LOTTERY_EMOTIONS = (
    "happiness",
    "sadness",
    "anger",
    "surprise",
    "disgust",
    "fear",
    "contentment",
    "disappointment",
)
# Participants in Houlihan et al. (2023) rated these.
GAME_EMOTIONS = (
    *("amusement", "annoyance", "confusion", "contempt", "devastation", "disappointment"),
    *("disgust", "embarrassment", "envy", "excitement", "fury", "gratitude", "guilt", "joy"),
    *("pride", "regret", "relief", "respect", "surprise", "sympathy"),
)
# Participants in Troiano, Oberländer & Klinger (2023) described events that caused these.
EVENT_EMOTIONS = (
    "anger",
    "boredom",
    "disgust",
    "fear",
    "guilt",
    "joy",
    "pride",
    "relief",
    "sadness",
    "shame",
    "surprise",
    "trust",
    NEUTRAL,
)
# The image models have a text description of each of these words.
EMOTION_WORDS = frozenset(_CANONICAL_NAME_BY_WORD)
VOCABULARY = EMOTION_WORDS | {*_EXPRESSION_BY_WORD, *_WORDS_WITHOUT_EXPRESSION.split()}


def get_canonical_name(word: str) -> str:
    """Return the name that all synonyms of `word` share, or the normalized word if unlisted."""
    normalized = word.strip().casefold()
    return _CANONICAL_NAME_BY_WORD.get(normalized, normalized)


def is_in_vocabulary(word: str) -> bool:
    """Return whether `word` is a known emotion word, ignoring case."""
    return get_canonical_name(word) in VOCABULARY


def get_neighbors(word: str) -> list[str]:
    """Return the emotions that may substitute for `word`, closest first."""
    name = get_canonical_name(word)
    return [
        neighbor
        for group in _NEIGHBOR_GROUPS
        if name in group
        for neighbor in group
        if neighbor != name
    ]


def get_synonyms(word: str) -> list[str]:
    """Return every listed word that has the same canonical name as `word`."""
    return [
        synonym
        for synonym, name in _CANONICAL_NAME_BY_WORD.items()
        if name == get_canonical_name(word)
    ]


def get_family(word: str) -> str:
    """Return the basic emotion whose expression `word` shares, or else its canonical name."""
    return _FAMILY_BY_EMOTION.get(get_canonical_name(word), get_canonical_name(word))


def get_valence(word: str) -> int:
    """Return 1 if the emotion is pleasant, -1 if unpleasant, and 0 if neither or unlisted."""
    return _VALENCE_BY_FAMILY.get(get_family(word), 0)


def get_expression(word: str) -> str | None:
    """Return the one of the seven basic expressions that `word` is displayed as, if any."""
    return _EXPRESSION_BY_WORD.get(get_canonical_name(word))


def get_expressed_valence(word: str) -> int:
    """Return 1 if the word's expression or sentiment is pleasant, -1 if unpleasant, or else 0."""
    if sentiment := {POSITIVE: 1, NEGATIVE: -1}.get(get_canonical_name(word)):
        return sentiment
    return _VALENCE_BY_FAMILY.get(get_expression(word) or NEUTRAL, 0)
