"""Emotion labels, and the phrases that represent each one."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from laytheory.core.lexicon import LOTTERY_EMOTIONS, get_canonical_name
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.text import normalize_text

_EMOTIONS_PATH = Path(__file__).with_name("emotions.toml")
MAX_LABELS, MAX_LABEL_LENGTH = 200, 100

EMOTIC_LABELS = tuple(
    """affection anger annoyance anticipation aversion confidence disapproval disconnection
    disquietment doubt/confusion embarrassment engagement esteem excitement fatigue fear happiness
    pain peace pleasure sadness sensitivity suffering surprise sympathy yearning""".split()  # noqa: SIM905
)
LABEL_SETS = {"emotic": EMOTIC_LABELS, "lottery": LOTTERY_EMOTIONS}


@dataclass(frozen=True)
class EmotionLabel:
    """An emotion label. One that is not in `emotions.toml` has its name as its only word.

    Attributes:
        name: The label as the user spelled it.
        words: Adjectives for the emotion, with the most common first.
        meaning: A definition.
        looks: Visible behaviors of a person who feels the emotion.
        events: Situations that cause the emotion.
        says: Utterances of a person who feels the emotion.
    """

    name: str
    words: tuple[str, ...]
    meaning: str = ""
    looks: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    says: tuple[str, ...] = ()

    @property
    def sentences(self) -> list[str]:
        """Complete sentences that express the emotion."""
        return [
            *(f"This person feels {word}." for word in self.words),
            *(f"This person is {behavior}." for behavior in self.looks),
            *(f"{sentence}." for sentence in (*self.events, *self.says)),
        ]


@cache
def load_emotion_labels() -> dict[str, EmotionLabel]:
    """Return the built-in labels of `emotions.toml`, by canonical name."""
    entries = tomllib.loads(_EMOTIONS_PATH.read_text(encoding="utf-8"))
    return {
        name: EmotionLabel(
            name,
            meaning=entry.pop("meaning"),
            **{key: tuple(phrases) for key, phrases in entry.items()},
        )
        for name, entry in entries.items()
    }


def resolve_label(name: str) -> EmotionLabel:
    """Return the label `name`, with the phrases of the matching built-in label if there is one."""
    label = load_emotion_labels().get(get_canonical_name(name))
    return replace(label, name=name) if label else EmotionLabel(name, (name,))


def parse_label_names(raw_labels: str | Sequence[str]) -> tuple[str, ...]:
    """Parse the name of a label set, a comma-separated string or a list as distinct names."""
    if isinstance(raw_labels, str) and normalize_text(raw_labels) in LABEL_SETS:
        return LABEL_SETS[normalize_text(raw_labels)]
    words = re.split("[,;\n]", raw_labels) if isinstance(raw_labels, str) else raw_labels
    names = tuple(filter(None, map(str.strip, words)))
    if not 0 < len(names) <= MAX_LABELS:
        raise InputError(
            f"expected emotic, lottery, or 1 to {MAX_LABELS} comma-separated labels, "
            f"not {len(names):,} labels."
        )
    normalized_names = set()
    for name in names:
        if len(name) > MAX_LABEL_LENGTH or not name.isprintable() or not re.search(r"\w", name):
            raise InputError(
                f"{format_value(name)} is not a word or a printable phrase of at most "
                f"{MAX_LABEL_LENGTH} characters."
            )
        if normalize_text(name) in normalized_names:
            raise InputError(f"{format_value(name)} is a duplicate label. Remove one.")
        normalized_names.add(normalize_text(name))
    return names
