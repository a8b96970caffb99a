"""Rendering of small tables as text for a terminal and as HTML for a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from laytheory.utils.arrays import Floats

_SPARKLINE_BLOCKS = " ▁▂▃▄▅▆▇█"
_MAX_SPARKLINE_WIDTH = 12


@dataclass(frozen=True)
class TextTable:
    """A titled table of strings. Columns not in `left_aligned_columns` are right-aligned."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left_aligned_columns: Sequence[int] = (0,)

    def to_text(self) -> str:
        lines = [
            [escape_control_characters(cell) for cell in row] for row in [self.header, *self.rows]
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["─" * width for width in widths])
        aligned = [
            "  ".join(
                cell.ljust(width) if column in self.left_aligned_columns else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            for line in lines
        ]
        return "\n".join([escape_control_characters(self.title), *aligned])

    def to_html(self) -> str:
        def render_row(tag: str, cells: Sequence[str]) -> str:
            alignments = [
                "left" if column in self.left_aligned_columns else "right"
                for column in range(len(cells))
            ]
            return "".join(
                f'<{tag} style="text-align:{alignment};white-space:pre-wrap">{escape(cell)}</{tag}>'
                for cell, alignment in zip(cells, alignments, strict=True)
            )

        body = "".join(f"<tr>{render_row('td', cells)}</tr>" for cells in self.rows)
        return (
            f"<table><caption>{escape(self.title)}</caption>"
            f"<thead><tr>{render_row('th', self.header)}</tr></thead><tbody>{body}</tbody></table>"
        )


type DisplayPart = TextTable | str


def render_text(parts: Iterable[DisplayPart]) -> str:
    """Render tables and paragraphs as plain text, separated by blank lines."""
    return "\n\n".join(
        part.to_text()
        if isinstance(part, TextTable)
        else "\n".join(map(escape_control_characters, part.splitlines()))
        for part in parts
    )


def render_html(parts: Iterable[DisplayPart]) -> str:
    """Render tables and paragraphs as HTML."""
    return "\n".join(
        part.to_html()
        if isinstance(part, TextTable)
        else f'<p style="white-space:pre-line">{escape(part)}</p>'
        for part in parts
    )


def escape_control_characters(text: str) -> str:
    """Escape the unprintable characters in `text`, so that it cannot control a terminal."""
    return (
        text
        if text.isprintable()
        else "".join(
            character if character.isprintable() else repr(character)[1:-1] for character in text
        )
    )


def format_mapping(values: Mapping[str, object]) -> str:
    """Format `values` as comma-separated "name: value" pairs."""
    return ", ".join(f"{name}: {value}" for name, value in values.items())


def render_sparkline(probabilities: Floats) -> str:
    """Render a distribution as a row of block characters."""
    bins = np.array_split(probabilities, min(len(probabilities), _MAX_SPARKLINE_WIDTH))
    heights = np.array([bin_values.mean() for bin_values in bins])
    return "".join(
        _SPARKLINE_BLOCKS[level] for level in np.rint(heights / heights.max() * 8).astype(int)
    )


def render_bar(fraction: float) -> str:
    """Render a `fraction` from 0 to 1 as a bar of up to 20 characters."""
    return "█" * round(20 * fraction)
