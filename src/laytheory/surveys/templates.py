"""Question templates, whose `{column}` placeholders are filled from a trial's cells."""

import re
from collections.abc import Mapping
from string import Formatter
from typing import Any, NamedTuple

from laytheory.utils.errors import InputError, format_value
from laytheory.utils.number_parsing import try_parse_number
from laytheory.utils.text import to_category_label

_NUMBER_FORMAT_PATTERN = re.compile(r",?\.\d[f%]")


class _TemplateSegment(NamedTuple):
    text: str
    column: str | None
    number_format: str


class QuestionTemplate:
    """A question with placeholders for a trial's cells.

    A line whose cells are all blank is omitted, so that a trial can show only a situation or a cue.
    """

    def __init__(self, text: str) -> None:
        self._lines = [_parse_line(line) for line in text.strip().splitlines()]
        column_names = (segment.column for line in self._lines for segment in line)
        self.columns = list(dict.fromkeys(filter(None, column_names)))
        if not self.columns:
            raise InputError(
                f"{format_value(text)} names no column, so every trial would be the same. Write a "
                "column's name in braces, as in 'She scored {score}.'",
                "question",
                option="question",
            )

    def render(self, cells: Mapping[str, Any]) -> str:
        """Return the question for one trial's `cells`, in which None marks a blank cell."""
        if all(cells[column] is None for column in self.columns):
            raise InputError("every cell that the question names is blank.")
        rendered_lines = []
        for line in self._lines:
            columns = [segment.column for segment in line if segment.column]
            blank_columns = [column for column in columns if cells[column] is None]
            if not blank_columns:
                rendered_lines.append("".join(_render_segment(segment, cells) for segment in line))
            elif len(blank_columns) < len(columns):
                raise InputError(
                    "the cell is blank. Fill it in, or put its placeholder on a separate line of "
                    "the question, which such trials will then omit.",
                    blank_columns[0],
                )
        return "\n".join(rendered_lines).strip()


def _parse_line(line: str) -> list[_TemplateSegment]:
    try:
        parsed = list(Formatter().parse(line))
    except ValueError:
        message = (
            f"the braces in {format_value(line)} do not pair up. "
            "Write {{ or }} for a literal brace."
        )
        raise InputError(message, "question", option="question") from None
    for _, column, number_format, conversion in parsed:
        is_unsupported = conversion or (
            number_format and not _NUMBER_FORMAT_PATTERN.fullmatch(number_format)
        )
        if column is not None and (is_unsupported or not column.strip()):
            raise InputError(
                f"in {format_value(line)}, write each column like {{score}}, {{chance:.0%}} or "
                "{prize:,.2f}, and literal braces as {{ and }}.",
                "question",
                option="question",
            )
    return [
        _TemplateSegment(text, column and column.strip(), format_spec or "")
        for text, column, format_spec, _ in parsed
    ]


def _render_segment(segment: _TemplateSegment, cells: Mapping[str, Any]) -> str:
    if not segment.column:
        return segment.text
    cell = cells[segment.column]
    if not segment.number_format:
        return segment.text + to_category_label(cell)
    number = try_parse_number(cell)
    if number is None:
        message = (
            f"{format_value(cell)} is not a number, so it cannot be formatted as "
            f"{segment.number_format}."
        )
        raise InputError(message, segment.column)
    return segment.text + format(number, segment.number_format)
