"""A report of a fit in HTML or Markdown, for use in a paper."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import quote

from laytheory.fitting.inference.marginal_means import MarginalMeans
from laytheory.fitting.reports import sentences
from laytheory.fitting.reports.protocols import ReportableFit
from laytheory.fitting.reports.tables import build_estimates_table
from laytheory.formulas.reference_grid import list_factor_columns
from laytheory.utils.display import DisplayPart, TextTable, escape_control_characters, render_html
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath, require_writable, write_bytes_atomically

_SIGNIFICANT_DIGITS = 3
_MAX_PANELS = 40
_MAX_DEFAULT_CELLS = 36
_COLUMN_HEADERS = {"se": "SE", "chi2": "χ²"}
_MARKUP_PATTERN = re.compile(r"[\\`*_\[\]|~&$]|<(?! )|^[#>]|^[-+](?= )")
# Some Markdown dialects do not support backslash escapes for these characters.
_HTML_ENTITIES = {"<": "&lt;", "&": "&amp;", "~": "&#126;", "$": "&#36;"}
# Word processors preserve these rules when the page is pasted.
_STYLESHEET = """
body { font: 12pt/1.5 Georgia, "Times New Roman", serif; max-width: 52em; margin: 2em auto;
  padding: 0 1em; color: #000; background: #fff }
table { border-collapse: collapse; margin: 1.5em 0; font-size: 11pt;
  border-top: 1.5px solid #000; border-bottom: 1.5px solid #000 }
caption { text-align: left; font-style: italic; padding-bottom: .3em; white-space: nowrap }
th { border-bottom: 1px solid #000; font-weight: normal }
th, td { padding: .15em .6em; font-variant-numeric: lining-nums tabular-nums }
figure { margin: 1.5em 0 } img { max-width: 100% }
"""


@dataclass(frozen=True)
class FitReport:
    """The methods, the tables, a figure and the notes of a fit."""

    fit: ReportableFit

    def html(self) -> str:
        """Return a complete HTML page, with the figure embedded."""
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            f"<title>{escape(self.fit.frame.formula.text)}</title>"
            f"<style>{_STYLESHEET}</style></head>"
            f"<body>\n{self._repr_html_()}\n</body></html>\n"
        )

    def markdown(self, figure: str | None = None) -> str:
        """Return Markdown that links to the file named `figure`, or else embeds the image."""
        blocks = []
        for heading, parts in self._build_sections():
            blocks += [f"## {heading}", *map(_render_markdown, parts)]
            if heading == "Results" and self._figure_png:
                source = quote(figure) if figure else self._build_data_url()
                blocks += [f"![Figure]({source})", _render_markdown(self._build_caption())]
        return "\n\n".join(blocks) + "\n"

    def save(self, path: StrPath) -> None:
        """Write HTML or Markdown, by the suffix of `path`. Markdown gets a separate figure."""
        report_path, *figure_paths = list_report_files(Path(path))
        if not figure_paths:
            write_bytes_atomically(report_path, self.html().encode())
            return
        text = self.markdown(figure_paths[0].name)
        require_writable(report_path)
        if self._figure_png:
            write_bytes_atomically(figure_paths[0], self._figure_png)
        write_bytes_atomically(report_path, text.encode())

    def _repr_html_(self) -> str:
        blocks = []
        for heading, parts in self._build_sections():
            blocks += [f"<h2>{heading}</h2>", render_html(parts)]
            if heading == "Results" and self._figure_png:
                caption = escape(self._build_caption())
                blocks.append(
                    f'<figure><img src="{self._build_data_url()}" alt="{caption}">'
                    f"<figcaption>{caption}</figcaption></figure>"
                )
        return "\n".join(blocks)

    def _build_sections(self) -> list[tuple[str, Sequence[DisplayPart]]]:
        fit = self.fit
        methods = [
            sentences.describe_sample(fit),
            sentences.describe_model(fit),
            *sentences.describe_means(fit.added_means),
        ]
        results = [
            part for response in fit.frame.responses for part in self._build_results(response)
        ]
        if fit.added_test:
            results.append(fit.added_test.to_table())
        notes = dict.fromkeys(
            [*fit.notes, *(note for means in self._means for note in means.notes)]
        )
        sections: list[tuple[str, Sequence[DisplayPart]]] = [
            ("Methods", methods),
            ("Results", results),
        ]
        return [*sections, ("Notes", list(notes))] if notes else sections

    def _build_results(self, response: str) -> list[DisplayPart]:
        data, level = self._data, self.fit.settings.level
        tests, coefficients, variation = (
            [row for row in data[key] if row["response"] == response]
            for key in ("tests", "coefficients", "variation")
        )
        parts: list[DisplayPart] = [sentences.describe_tests(response, tests)] if tests else []
        for title, rows in [
            ("Type III tests", tests),
            ("coefficients", coefficients),
            ("variance components", sentences.add_variance_column(variation)),
        ]:
            if rows:
                parts.append(
                    build_estimates_table(
                        f"{response}: {title}",
                        rows,
                        ["term"],
                        level,
                        _COLUMN_HEADERS,
                        _SIGNIFICANT_DIGITS,
                    )
                )
        return parts + [
            text_table
            for means in self._means
            for text_table in means.to_tables(response, _COLUMN_HEADERS, _SIGNIFICANT_DIGITS)
        ]

    @cached_property
    def _data(self) -> dict[str, Any]:
        return self.fit.to_data()

    @cached_property
    def _means(self) -> Sequence[MarginalMeans]:
        """The requested means, or else the means of as many factors as a figure can show."""
        if self.fit.added_means:
            return self.fit.added_means
        frame, cell_count = self.fit.frame, 1
        factors: list[str] = []
        for name in list_factor_columns(frame):
            level_count = len(set(frame.values[name].tolist()))
            if len(factors) < 3 and cell_count * level_count <= _MAX_DEFAULT_CELLS:
                factors.append(f"`{name}`")
                cell_count *= level_count
        return [self.fit.means(", ".join(factors), contrasts={})] if factors else []

    @cached_property
    def _figure_png(self) -> bytes | None:
        """A PNG plot of the means or else the coefficients, or None for too many panels."""
        panels = self.fit.fits if self._means else self.fit.frame.design.columns
        if len(panels) > _MAX_PANELS:
            return None
        figure, buffer = (self._means[0] if self._means else self.fit).plot(), BytesIO()
        figure.savefig(buffer, format="png", dpi=200)
        return buffer.getvalue()

    def _build_data_url(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self._figure_png or b'').decode()}"

    def _build_caption(self) -> str:
        subject = (
            f"Estimated marginal means of {self._means[0].title}" if self._means else "Coefficients"
        )
        interval_kind = "credible" if self.fit.settings.is_bayes else "confidence"
        return f"{subject}, with {self.fit.settings.level * 100:g}% {interval_kind} intervals."


def list_report_files(path: Path) -> list[Path]:
    """Return the files that saving a report to `path` writes."""
    if path.suffix.lower() in (".html", ".htm"):
        return [path]
    if path.suffix.lower() in (".md", ".markdown"):
        return [path, path.with_name(f"{path.stem}-figure.png")]
    raise InputError("a report's name must end in .html or .md.", source=str(path))


def _render_markdown(part: DisplayPart) -> str:
    if not isinstance(part, TextTable):
        return _escape_markdown(part)
    alignments = [
        ":--" if column in part.left_aligned_columns else "--:"
        for column in range(len(part.header))
    ]
    lines = [
        [*map(_escape_markdown, part.header)],
        alignments,
        *([*map(_escape_markdown, row)] for row in part.rows),
    ]
    return f"*{_escape_markdown(part.title)}*\n\n" + "\n".join(
        f"| {' | '.join(row)} |" for row in lines
    )


def _escape_markdown(text: str) -> str:
    """Escape the characters in `text` that have a meaning in Markdown or HTML."""
    return _MARKUP_PATTERN.sub(
        lambda match: _HTML_ENTITIES.get(match[0], f"\\{match[0]}"), escape_control_characters(text)
    )
