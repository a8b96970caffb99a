"""The model-written training texts and their emotion labels."""

import tomllib
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from laytheory.core.lexicon import get_valence
from laytheory.text.labels import load_emotion_labels

_SUBJECTS = ("She is", "He is", "I am", "He looks", "I feel", "She seems", "They are")
_NEGATIONS = (
    "not {}",
    "not at all {}",
    "no longer {}",
    "far from {}",
    "anything but {}",
    "hardly {}",
    "not exactly {}",
    "not {} any more",
    "not the least bit {}",
)
_AFFIRMATIONS = ("{}", "very {}", "nothing but {}", "more than {}", "still {}")
# This maps event emotions to the emotion labels that count as instances of them.
_LABELS_BY_EMOTION = {
    "anger": "anger annoyance frustration fury resentment",
    "boredom": "boredom",
    "disgust": "aversion disgust",
    "fear": "anxiety fear",
    "guilt": "guilt regret",
    "joy": "amusement contentment excitement happiness pleasure",
    "pride": "pride",
    "relief": "relief",
    "sadness": "devastation disappointment sadness",
    "shame": "embarrassment shame",
    "surprise": "surprise",
}
# Negation is asymmetric: "not happy" is somewhat negative, whereas "not sad" is close to neutral.
_NEGATED_EMOTIONS_BY_VALENCE = {1: ("sadness", "anger"), -1: ("relief", "neutral")}


def load_labeled_texts() -> dict[str, tuple[str, ...]]:
    """Return the emotions of each generated statement and each line of `sentences.toml`."""
    sections = tomllib.loads(Path(__file__).with_name("sentences.toml").read_text(encoding="utf-8"))
    emotions_by_text = dict(_generate_emotion_statements())
    for emotions, lines in sections.items():
        emotions_by_text |= dict.fromkeys(lines.strip().splitlines(), tuple(emotions.split()))
    return emotions_by_text


def _generate_emotion_statements() -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield an affirmation of each emotion word, and a negation if it has a valence."""
    subjects, negations, affirmations = cycle(_SUBJECTS), cycle(_NEGATIONS), cycle(_AFFIRMATIONS)
    for emotion, names in _LABELS_BY_EMOTION.items():
        for word in (word for name in names.split() for word in load_emotion_labels()[name].words):
            yield f"{next(subjects)} {next(affirmations).format(word)}.", (emotion,)
            if get_valence(emotion):
                yield (
                    f"{next(subjects)} {next(negations).format(word)}.",
                    _NEGATED_EMOTIONS_BY_VALENCE[get_valence(emotion)],
                )
