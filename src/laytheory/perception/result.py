"""The result of `perceive`, and its display."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from laytheory.core.results.result import Displayable, format_notes
from laytheory.llm.completions import format_error_counts
from laytheory.utils.display import DisplayPart, TextTable, escape_control_characters, render_bar
from laytheory.utils.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# These are the minimum scores of a top label. Faces are less noisy than scenes and texts.
MIN_TOP_SCORE, MIN_TOP_FACE_SCORE = 0.7, 0.65
NO_TOP_LABEL_MESSAGE = "No emotion stands out."
_LEGEND = (
    "A score of 0.5 is typical: what a calm face, an ordinary scene or an average description "
    f"gets. An emotion stands out from {MIN_TOP_SCORE}, or from {MIN_TOP_FACE_SCORE} on a face. "
    "Scores are not probabilities."
)
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_MAX_DISPLAYED_LABELS = 8
_MAX_DETAILED_RECORDS = 20
_BOX_COLUMNS = ("x1", "y1", "x2", "y2")


def get_top_emotions(
    person: Mapping[str, Any], max_count: int
) -> list[tuple[str, dict[str, float]]]:
    """Return up to `max_count` pairs of a label and its scores, by descending evidence."""
    return sorted(person["emotions"].items(), key=lambda pair: -pair[1]["evidence"])[:max_count]


def has_no_top_label(person: Mapping[str, Any]) -> bool:
    """Return whether all of the person's scores are below the threshold for a top label."""
    return "top" in person and person["top"] is None


def get_evidence(person: Mapping[str, Any]) -> list[float]:
    """Return the person's evidence for each label, in label order."""
    return [score["evidence"] for score in person["emotions"].values()]


@dataclass(frozen=True, repr=False)
class Perception(Displayable):
    """The result of `perceive`.

    Attributes:
        items: One record for each image or description, in input order.
    """

    items: list[dict[str, Any]]

    @property
    def people(self) -> list[dict[str, Any]]:
        """The record of each person, across all inputs."""
        return [person for record in self.items for person in record.get("people", ())]

    @property
    def failures(self) -> list[dict[str, Any]]:
        """The records of the inputs that failed, each with an `error` key."""
        return [record for record in self.items if "error" in record]

    @property
    def unparsable(self) -> int:
        """The number of an endpoint's replies that gave no evidence, for any reason."""
        return sum(person.get("parsed") is False for person in self.people)

    @property
    def means(self) -> dict[str, float]:
        """The score of each label, for a result with exactly one person.

        Raises:
            InputError: The result does not contain exactly one person.
        """
        if len(self.people) != 1:
            raise InputError(
                f"`means` requires exactly one person, and the result has {len(self.people)}. "
                "Use `people` or `to_frame()`."
            )
        return {name: score["mean"] for name, score in self.people[0]["emotions"].items()}

    @property
    def summary(self) -> str:
        """One line that counts the inputs, people, failures and unparsable replies."""
        reply_count = sum("reply" in person for person in self.people)
        count_text = f"Inputs: {len(self.items):,}. People: {len(self.people):,}. "
        count_text += f"Failed: {len(self.failures):,}."
        if not reply_count:
            return count_text
        error_counts = Counter(person["fault"] for person in self.people if "fault" in person)
        unparsable_text = f"Unparsable replies: {self.unparsable:,} of {reply_count:,}"
        return f"{count_text} {unparsable_text}{format_error_counts(error_counts)}"

    def to_data(self) -> list[dict[str, Any]]:
        """Return the records, which are JSON-compatible."""
        return self.items

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each person, and one for each input that failed or shows no person."""
        import pandas as pd

        return pd.DataFrame([row for record in self.items for row in _build_frame_rows(record)])

    def to_display_parts(self) -> list[DisplayPart]:
        """Return the first records in detail, and the rest as a summary table."""
        parts = [
            part
            for record in self.items[:_MAX_DETAILED_RECORDS]
            for part in _build_display_parts(record)
        ]
        if remaining_records := self.items[_MAX_DETAILED_RECORDS:]:
            rows = [row for record in remaining_records for row in _build_summary_rows(record)]
            parts.append(
                TextTable(
                    "The rest, in brief",
                    ["input", "person", "seems"],
                    rows,
                    left_aligned_columns=(0, 2),
                )
            )
        if any("top" in person for person in self.people):
            parts.append(textwrap.fill(_LEGEND, 100))
        return [*parts, self.summary] if self.items[1:] or self.unparsable else parts


def _format_input_name(record: Mapping[str, Any]) -> str:
    return escape_control_characters(
        record.get("image") or textwrap.shorten(record["text"], 60, placeholder="...")
    )


def _build_frame_rows(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    input_fields = {key: record[key] for key in ("image", "text", "error") if key in record}
    return [
        input_fields
        | {"person": person_number, **dict(zip(_BOX_COLUMNS, person["box"] or (), strict=False))}
        | {"caption": person["caption"], "top": person.get("top")}
        | {
            _get_score_column_name(name): score["mean"]
            for name, score in person["emotions"].items()
        }
        for person_number, person in enumerate(record.get("people", ()), 1)
    ] or [input_fields]


def _get_score_column_name(label: str) -> str:
    reserved_names = ("image", "text", "error", "person", "caption", "top", *_BOX_COLUMNS)
    return f"{label} (score)" if label in reserved_names else label


def _build_summary_rows(record: Mapping[str, Any]) -> list[list[str]]:
    return [
        [_format_input_name(record), str(person_number), _format_top_emotions(person)]
        for person_number, person in enumerate(record.get("people", ()), 1)
    ] or [[_format_input_name(record), "", record.get("error", "nobody")]]


def _format_top_emotions(person: Mapping[str, Any]) -> str:
    if has_no_top_label(person):
        return "no emotion stands out"
    return ", ".join(name for name, _ in get_top_emotions(person, 3))


def _build_display_parts(record: Mapping[str, Any]) -> list[DisplayPart]:
    if "error" in record:
        return [f"{_format_input_name(record)}: {record['error']}"]
    parts: list[DisplayPart] = []
    for person_number, person in enumerate(record["people"], 1):
        title = _format_input_name(record)
        if person["box"]:
            title += f", person {person_number} at {','.join(map(str, person['box']))}"
        if person.get("parsed") is False:
            problem = f"was {person['fault']}" if "fault" in person else "named no label"
            parts.append(
                f"{title}: the reply {problem}: {textwrap.shorten(person['reply'], 200)!r}"
            )
        parts.append(_format_scores(title, person))
        if person["box"]:
            parts.append(_format_caption(person["caption"], person["parts"]))
    return [
        *parts,
        *format_notes([f"{_format_input_name(record)}: {note}" for note in record["notes"]]),
    ]


def _format_scores(title: str, person: Mapping[str, Any]) -> DisplayPart:
    if has_no_top_label(person):
        # A ranking would emphasize noise, so the labels keep their original order.
        scores = (
            f"{name}{_NO_BREAK_SPACE}{score['mean']:.2f}"
            for name, score in person["emotions"].items()
        )
        lines = textwrap.fill(", ".join(scores), 100).replace(_NO_BREAK_SPACE, " ")
        return f"{title}\n{NO_TOP_LABEL_MESSAGE}\n{lines}"
    rows = [
        [name, f"{score['mean']:.2f}", render_bar(score["mean"])]
        for name, score in get_top_emotions(person, _MAX_DISPLAYED_LABELS)
    ]
    return TextTable(title, ["emotion", "score", ""], rows, left_aligned_columns=(0, 2))


def _format_caption(caption: str, parts: Sequence[Mapping[str, Any]]) -> str:
    confidence_labels = (
        f"{part['slot']} {part['confidence']:.2f}{'' if part['text'] else ' (unsure)'}"
        for part in parts
    )
    lines = [caption, f"Confidence: {', '.join(confidence_labels)}"] if parts else [caption]
    return "\n".join(textwrap.fill(line, 100) for line in lines)
