"""Detection of text that is not English, without rejecting short English or foreign names.

Character n-grams alone misclassify short text: "Looks kinda lame" scores as another language. So
names and quotations are ignored, and a dictionary must agree that the other words are not English.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from itertools import chain, filterfalse, groupby, islice, pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier
    from spellchecker import SpellChecker

# `benchmarks/languages.py` measures the effect of these thresholds.
_MIN_TOTAL_MARGIN = 4.0  # This is divided by the number of unknown words.
_MARGIN_PER_ENGLISH_SHARE = 4.0
_MARGIN_PER_MARKER = 3.0
_MAX_ENGLISH_SHARE = 0.75
_MAX_MARGIN_AROUND_NAMES = 1.5
_MAX_MARGIN_WITH_TYPOS = 2.6
# These are the log prior odds of a widely used language. They affect only the reported name.
_COMMON_LANGUAGE_LOG_ODDS = 4.0
_COMMON_LANGUAGE = re.compile("ar|de|es|fr|hi|id|it|ja|ko|nl|pl|pt|ru|sv|tr|vi|zh")

# Chinese, Japanese and Thai have no spaces, so each of their characters counts as a word.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTER}+(?:'{_LETTER}+)*")
_QUOTATION = re.compile(r'"[^"]*"')
_HANDLE = re.compile(r"\S*[@#/]\w\S*")
# The short words of these loan phrases would otherwise indicate another language's grammar.
_LOAN_PHRASE = re.compile(
    r"\b(?:d[eé]j[aà] vu|faux pas|[aà] la carte|al (?:dente|fresco)|au (?:pair|gratin|lait|vin)|"
    r"bon (?:voyage|app[eé]tit)|con carne|cul de sac|en route|feng shui|joie de vivre|kung fu|"
    r"pad thai|dim sum|tai chi)\b",
    re.IGNORECASE,
)
_PARTICLE = "al|bin|da|das|de|del|della|den|der|di|dos|du|el|la|le|van|von"
_NAME_PARTICLES = re.compile(rf"\b([A-Z]\w+)(?: (?:{_PARTICLE}))+(?= [A-Z])")
# Short words and the particles of Chinese and Japanese indicate grammar, not a name.
_GRAMMATICAL_WORD = re.compile(
    rf"(?!(?:{_PARTICLE})$)[a-z\xe0-\xff]{{1,3}}|[\u3040-\u309f的了是我不]"
)
_MAX_NAME_WORDS = 4
_MAX_LOWER_CASE_NAME_WORDS = 3
_MAX_NAME_COUNT = 2
# Other languages lack these frequent English words and inflections, unlike "was", "die" or "in".
_ENGLISH_MARKER = re.compile(
    r"the|and|with|this|that|from|you|your|she|his|they|our|were|got|ate|made|went|said|met|won|"
    r"felt|sang|lost|love[sd]?|hates?|\w{3,}ed|\w+n't|i'(?:m|ve|d|ll)"
)
# German capitalizes nouns, so these and the next word are not a name.
_GERMAN_DETERMINER = re.compile(r"Der|Das|(?:[MDSK]ein|Ein|Unser|Ihr)e?")
_REPEATED_LETTER = re.compile(r"(.)\1{2,}")
_INTERJECTION = re.compile(r"[abmw]*(?:h+[aeo]+){2,}h*|[aeou]+r?g?h+|[hmz]+|(?:lo)+l|(?:xo)+")
# The dictionary's rarest and shortest entries, such as "triste", "mon" and "de", are often foreign.
_MIN_WORD_COUNT = 100
_COMMON_WORD_COUNT_BY_LENGTH = {3: 10_000, 4: 1000}
_FOREIGN_FUNCTION_WORD = re.compile(
    "che|con|das|del|der|des|est|ist|las|les|los|mes|mon|non|pas|por|avec|dans|elle|nous|pour|"
    "suis|vous|eine?n?|habe?n?|meine?n?|nicht|sehr|sind|heeft|mijn|niet|voor|"
    "estoy|para|estou|minha|sono"
)
# These English words are also frequent in German or Dutch.
_HOMOGRAPH = re.compile("dat|die|hat|war")
_SHORT_WORD_OR_SLANG = re.compile(
    "i|am|an|as|at|be|by|do|ex|go|he|hi|if|in|is|it|me|my|no|of|oh|ok|on|or|so|to|tv|up|us|we|"
    "af|bc|bf|bro|bruh|btw|cuz|dis|dunno|fml|gawd|gf|gg|gonna|gotta|hoo|idc|idk|ikr|im|imo|irl|"
    "ive|kinda|lil|lmao|lmfao|lol|mah|meh|nah|ngl|omfg|omg|pls|plz|ppl|rn|rofl|sci|smh|sry|tbh|"
    "tho|thx|ur|wanna|woo|wtf|ya|yay|yo"
)


def detect_foreign_language(text: str) -> str | None:
    """Return the English name of the language of `text`, or None if `text` may be English."""
    text = _HANDLE.sub(" ", unicodedata.normalize("NFC", text))
    narration = _NAME_PARTICLES.sub(r"\1", _QUOTATION.sub(" ", _LOAN_PHRASE.sub(" ", text)))
    all_words = _WORD.findall(narration) or _WORD.findall(text)
    if not all_words:
        return None
    words = _select_informative_words(all_words)
    english_count = sum(map(_score_english_word, words))
    non_latin_count = sum(not _is_latin_word(word) for word in words)
    is_non_latin = non_latin_count > english_count or not any(map(_is_latin_word, all_words))
    if not (is_non_latin or _is_margin_above_threshold(words, english_count)):
        return None
    if _is_english_with_names(all_words) or _is_misspelled_english_with_names(all_words):
        return None
    return _identify_language(text)


def _is_margin_above_threshold(words: list[str], english_count: float) -> bool:
    """Return whether the identifier's margin outweighs the dictionary's evidence for English."""
    unknown_count, english_share = len(words) - english_count, english_count / max(len(words), 1)
    # One unknown word may be a typo or a loan word.
    if unknown_count < 2 or english_share > _MAX_ENGLISH_SHARE:
        return False
    markers = [*filter(_ENGLISH_MARKER.fullmatch, words)]
    # A word after "i" is probably an English verb, as in "I quit".
    markers += [word for previous, word in pairwise(words) if previous == "i"]
    marker_count = sum(_score_english_word(word) == 1 for word in markers)
    return _compute_margin(" ".join(words)) > (
        _MIN_TOTAL_MARGIN / unknown_count
        + _MARGIN_PER_ENGLISH_SHARE * english_share
        + _MARGIN_PER_MARKER * marker_count
    )


def _is_english_with_names(words: list[str]) -> bool:
    """Return whether `words` are English but for a name or two, as in "josé garcía left me".

    This recognizes names that capitalization does not mark.
    """
    english_words: list[str] = []
    names: list[list[str]] = []
    for is_english, run in groupby(
        map(str.lower, words), lambda word: _score_english_word(word) == 1
    ):
        if is_english:
            english_words += run
        else:
            names.append(list(run))
    return (
        bool(english_words)
        and len(names) <= _MAX_NAME_COUNT
        and all(len(name) <= _MAX_NAME_WORDS for name in names)
        and not any(map(_is_function_word, chain(*names)))
        and (
            (len(english_words) > 1 and any(len(word) > 2 for word in english_words))
            or any(map(_ENGLISH_MARKER.fullmatch, english_words))
            or (
                len(phrase := " ".join(english_words)) > 2
                and _compute_margin(phrase) <= _MAX_MARGIN_AROUND_NAMES
            )
        )
    )


def _is_misspelled_english_with_names(words: list[str]) -> bool:
    """Return whether `words` are names and misspelled English, as in "Siobhán faild agian"."""
    lower_words = [word.lower() for word in words]
    unknown_words = filterfalse(_is_english_or_typo, lower_words)
    if any(islice(unknown_words, _MAX_NAME_COUNT * _MAX_NAME_WORDS, None)):
        return False
    for name_indices in _iter_name_candidates(words):
        other_words = [word for index, word in enumerate(lower_words) if index not in name_indices]
        # Many foreign words are one edit from an English word, so the identifier must agree.
        if (
            not any(_is_function_word(words[index]) for index in name_indices)
            and all(map(_is_english_or_typo, other_words))
            and any(_score_english_word(word) < 1 for word in other_words)
            and _compute_margin(" ".join(other_words)) <= _MAX_MARGIN_WITH_TYPOS
        ):
            return True
    return False


def _iter_name_candidates(words: list[str]) -> Iterator[Collection[int]]:
    """Yield each set of indices of `words` that may be names, which need not be capitalized."""
    initials = [word[0] for word in words if word != "I"]
    yield [index for index, word in enumerate(words) if not word[0].islower() and word != "I"]
    if any(map(str.isupper, initials)) and any(map(str.islower, initials)):
        return
    max_length = _MAX_LOWER_CASE_NAME_WORDS if any(map(str.islower, initials)) else _MAX_NAME_WORDS
    for length in range(1, max_length + 1):
        yield from (range(start, start + length) for start in range(len(words) - length + 1))


def _is_function_word(word: str) -> bool:
    """Return whether `word` indicates foreign grammar. A short capitalized word may be a name."""
    return bool(_GRAMMATICAL_WORD.fullmatch(word) or _FOREIGN_FUNCTION_WORD.fullmatch(word.lower()))


@lru_cache(maxsize=1024)
def _is_english_or_typo(word: str) -> bool:
    """Return whether the lower-case `word` is one edit from English, or is inflected like it."""
    if _score_english_word(word) == 1 or _ENGLISH_MARKER.fullmatch(word):
        return True
    if len(word) < 3 or not word.isascii() or _FOREIGN_FUNCTION_WORD.fullmatch(word):
        return False
    dictionary = _load_dictionary()
    min_count = _COMMON_WORD_COUNT_BY_LENGTH.get(len(word), _MIN_WORD_COUNT)
    return any(dictionary[spelling] >= min_count for spelling in dictionary.edit_distance_1(word))


def _select_informative_words(words: list[str]) -> list[str]:
    """Return the distinct `words` in lower case, without probable names and interjections."""
    uncapitalized = [word for word in words if not word[0].isupper() or word == "I"]
    if not uncapitalized:
        uncapitalized = words if len(words) > 3 or all(map(str.isupper, words)) else []
    elif words[0][0].isupper():
        is_name = (
            len(words) > 1 and words[1][0].isupper() and not _GERMAN_DETERMINER.fullmatch(words[0])
        )
        has_unknown_word = any(_score_english_word(word.lower()) < 1 for word in uncapitalized)
        if _score_english_word(words[0].lower()) or (has_unknown_word and not is_name):
            uncapitalized.insert(0, words[0])
    distinct = dict.fromkeys(word.lower() for word in uncapitalized)
    return [
        word
        for word in distinct
        if not _INTERJECTION.fullmatch(word)
        and (len(word) > 1 or word == "i" or not word.isascii())
    ]


def _score_english_word(word: str) -> float:
    """Return 1 if the lower-case `word` is English, 0.5 if it is ambiguous, and otherwise 0.

    A lengthened word, such as "sooo", counts as its usual spelling.
    """
    spellings = {word, _REPEATED_LETTER.sub(r"\1", word), _REPEATED_LETTER.sub(r"\1\1", word)}
    if len(word) > 5:  # The dictionary lacks recent verbs, such as "texted".
        spellings.add(word.removesuffix("ed").removesuffix("ing"))
    if any(map(_SHORT_WORD_OR_SLANG.fullmatch, spellings)):
        return 1
    if word.endswith("'s") and len(word) > 5:  # A possessive is English, even of a foreign name.
        return 1
    if _HOMOGRAPH.fullmatch(word):
        return 0.5
    count = max(_load_dictionary()[spelling] for spelling in spellings)
    if len(word) <= 2 or count < _MIN_WORD_COUNT or _FOREIGN_FUNCTION_WORD.fullmatch(word):
        return 0
    return 1 if count >= _COMMON_WORD_COUNT_BY_LENGTH.get(len(word), 0) else 0.5


def _is_latin_word(word: str) -> bool:
    return word.isascii() or any("LATIN" in unicodedata.name(letter, "") for letter in word)


def _compute_margin(text: str) -> float:
    """Return the log odds of the best language against English, per square root of a byte."""
    scores = dict(_load_identifier().rank(text))
    return (max(scores.values()) - scores["en"]) / len(text.encode()) ** 0.5


def _identify_language(text: str) -> str:
    from babel import Locale

    scores = {
        code: score + _COMMON_LANGUAGE_LOG_ODDS * bool(_COMMON_LANGUAGE.fullmatch(code))
        for code, score in _load_identifier().rank(text)
        if code != "en"
    }
    return str(Locale("en").languages[max(scores, key=scores.__getitem__)])


@cache
def _load_dictionary() -> SpellChecker:
    from spellchecker import SpellChecker

    return SpellChecker("en")


@cache
def _load_identifier() -> LanguageIdentifier:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    # Three-letter codes are regional varieties, which attract short texts of the major languages.
    identifier.set_languages([code for code in identifier.labels if len(code) == 2])
    return identifier
