"""The event theory's scales and appraisal glossary. The wording is model-written."""

from laytheory.core.appraisals import Appraisal, Glossary
from laytheory.core.lexicon import EVENT_EMOTIONS
from laytheory.core.scale import Scale

LEVELS = (1, 2, 3, 4, 5)
CHOICE_SCALE = Scale.from_categories(*EVENT_EMOTIONS)
RATING_SCALE = Scale(
    (
        "admiration",
        "annoyance",
        "apprehension",
        "contentment",
        "devastation",
        "disappointment",
        "disgust",
        "embarrassment",
        "excitement",
        "fury",
        "gratitude",
        "guilt",
        "hope",
        "jealousy",
        "joy",
        "loneliness",
        "nostalgia",
        "pride",
        "surprise",
        "terror",
    ),
    tuple(range(11)),
)


def _declare_appraisal(
    name: str, label: str, definition: str, higher: str, lower: str
) -> Appraisal:
    return Appraisal(name, label, definition, (LEVELS[0], LEVELS[-1]), higher, lower)


GLOSSARY = Glossary(
    [
        _declare_appraisal(
            "suddenness", "suddenness", "It came abruptly.", "it was sudden", "it was not sudden"
        ),
        _declare_appraisal(
            "familiarity",
            "familiarity",
            "They had met its like before.",
            "it is familiar",
            "it is unfamiliar",
        ),
        _declare_appraisal(
            "predictability",
            "predictability",
            "They could have seen it coming.",
            "it was predictable",
            "it was unpredictable",
        ),
        _declare_appraisal(
            "pleasantness",
            "pleasantness",
            "It was pleasant for them.",
            "it is pleasant",
            "it is not pleasant",
        ),
        _declare_appraisal(
            "unpleasantness",
            "unpleasantness",
            "It was unpleasant for them.",
            "it is unpleasant",
            "it is not unpleasant",
        ),
        _declare_appraisal(
            "goal_relevance",
            "importance",
            "They expected it to matter to them.",
            "it matters to them",
            "it matters little",
        ),
        _declare_appraisal(
            "goal_support",
            "help to their goals",
            "They expected good to come of it.",
            "it helps their goals",
            "it does not help their goals",
        ),
        _declare_appraisal(
            "own_responsibility",
            "own responsibility",
            "Their own behaviour caused it.",
            "they caused it",
            "they did not cause it",
        ),
        _declare_appraisal(
            "others_responsibility",
            "others' responsibility",
            "Someone else's behaviour caused it.",
            "someone else caused it",
            "nobody else caused it",
        ),
        _declare_appraisal(
            "chance_responsibility",
            "chance's responsibility",
            "Luck or natural forces caused it.",
            "chance caused it",
            "it was not chance",
        ),
        _declare_appraisal(
            "own_control",
            "own control",
            "They could influence what went on.",
            "they had control",
            "they had little control",
        ),
        _declare_appraisal(
            "others_control",
            "others' control",
            "Someone else was influencing what went on.",
            "someone else had control",
            "nobody else had control",
        ),
        _declare_appraisal(
            "chance_control",
            "chance's control",
            "Forces beyond anyone's control were at work.",
            "it was beyond anyone's control",
            "it was within human control",
        ),
        _declare_appraisal(
            "foreseeable_consequences",
            "foreseeable consequences",
            "They could tell what would follow.",
            "they know what will follow",
            "they cannot tell what will follow",
        ),
        _declare_appraisal(
            "urgency",
            "urgency",
            "It called for a response at once.",
            "it is urgent",
            "it is not urgent",
        ),
        _declare_appraisal(
            "acceptance",
            "acceptance",
            "They expected to live easily with what followed.",
            "they can live with it",
            "it is hard to live with",
        ),
        _declare_appraisal(
            "clashes_with_standards",
            "clash with their standards",
            "It went against their own standards and ideals.",
            "it goes against their standards",
            "it fits their standards",
        ),
        _declare_appraisal(
            "violates_norms",
            "breach of norms",
            "What was done broke laws or social norms.",
            "it breaks norms",
            "it breaks no norm",
        ),
        _declare_appraisal(
            "attention",
            "attention",
            "They had to attend to it.",
            "it demands attention",
            "it needs little attention",
        ),
        _declare_appraisal(
            "avoidance",
            "avoidance",
            "They tried to put it out of their mind.",
            "they try not to think of it",
            "they do not mind thinking of it",
        ),
        _declare_appraisal(
            "effort",
            "effort",
            "Dealing with it took much energy.",
            "it takes effort",
            "it takes little effort",
        ),
    ]
)
APPRAISALS = tuple(GLOSSARY.appraisals)
