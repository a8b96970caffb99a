"""Notes whose kind can be tested without reading their text."""

from enum import Enum, auto
from typing import Self


class NoteKind(Enum):
    """The kinds of note that inference treats specially."""

    # An input changed nothing. This holds for a case only if it holds in all its alternatives.
    NO_EFFECT = auto()


class Note(str):
    """The text of a note, with its `kind`. A note that needs no kind is a plain string."""

    kind: NoteKind | None

    def __new__(cls, text: str, kind: NoteKind | None = None) -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note


def create_no_effect_note(subject: str, reason: str = "") -> Note:
    """Return the note that the input named `subject` had no effect, for the given `reason`."""
    text = f"{subject} had no effect: {reason}." if reason else f"{subject} had no effect."
    return Note(text, NoteKind.NO_EFFECT)


def is_no_effect_note(note: str) -> bool:
    """Return whether `note` reports that an input had no effect."""
    return isinstance(note, Note) and note.kind is NoteKind.NO_EFFECT
