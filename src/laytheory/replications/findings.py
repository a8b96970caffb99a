"""The results of a replication, as pairs of published and computed values."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from laytheory.core.results.result import Displayable
from laytheory.utils.display import DisplayPart, TextTable

_STATUS_LABELS = {True: "ok", False: "MISSED", None: "data not available"}


@cache
def load_published(study: str, section: str) -> Any:
    """Load the values transcribed from one section of a paper."""
    return json.loads((Path(__file__).parent / study / "published.json").read_bytes())[section]


@dataclass(frozen=True)
class Finding:
    """One published value and its recomputation. `ok` is None if it could not be checked."""

    section: str
    quantity: str
    published: float
    computed: float | None
    ok: bool | None
    note: str = ""


@dataclass(frozen=True)
class PaperSection:
    """A section of a paper, which creates the findings that belong to it."""

    title: str

    def compare(
        self,
        quantity: str,
        published: float,
        computed: Any,
        tolerance: float,
        corrected: float | None = None,
        note: str = "",
    ) -> Finding:
        """Check `computed` against `published`, or against `corrected` for a known misprint."""
        expected = published if corrected is None else corrected
        is_within_tolerance = bool(abs(computed - expected) <= tolerance * (1 + 1e-9))
        note = note if corrected is None else f"a misprint of {corrected:g}"
        return Finding(self.title, quantity, published, float(computed), is_within_tolerance, note)

    def compare_interval(
        self,
        quantity: str,
        published: Sequence[float],
        computed: Any,
        tolerance: float,
        bound_tolerance: float | None = None,
    ) -> Iterator[Finding]:
        """Yield a finding for each element of the triples `(center, low, high)`."""
        yield self.compare(quantity, published[0], computed[0], tolerance)
        for index, bound_label in enumerate(["2.5%", "97.5%"], 1):
            yield self.compare(
                f"{quantity}, {bound_label}",
                published[index],
                computed[index],
                bound_tolerance or tolerance,
            )


@dataclass(frozen=True, repr=False)
class Replication(Displayable):
    """The recomputed results of a paper.

    Attributes:
        study: The name of the study.
        title: The paper's citation.
        findings: Each published value with its recomputation.
        tables: Comparisons that go beyond the paper.
        details: The study-specific data from which the report's figures are drawn.
    """

    study: str
    title: str
    findings: list[Finding]
    tables: list[DisplayPart] = field(default_factory=list)
    details: Any = None

    @property
    def ok(self) -> bool:
        """Whether no finding misses its tolerance."""
        return all(finding.ok is not False for finding in self.findings)

    @property
    def verdict(self) -> str:
        """A sentence that counts the checked findings that are within tolerance."""
        check_results = [finding.ok for finding in self.findings if finding.ok is not None]
        counts = f"{sum(check_results)} of {len(check_results)}"
        return f"{self.study}: {counts} figures are within tolerance."

    def build_section_tables(self) -> list[DisplayPart]:
        """Build a table of findings for each section of the paper."""
        header = ["quantity", "published", "computed", "", ""]
        return [
            TextTable(
                title,
                header,
                [_format_finding_row(finding) for finding in findings],
                left_aligned_columns=(0, 3, 4),
            )
            for title, findings in groupby(self.findings, lambda finding: finding.section)
        ]

    def to_display_parts(self) -> list[DisplayPart]:
        return [self.title, *self.build_section_tables(), *self.tables, self.verdict]

    def to_data(self) -> list[dict[str, Any]]:
        return [
            {
                "study": self.study,
                "quantity": f"{finding.section}: {finding.quantity}",
                "published": finding.published,
                "computed": finding.computed,
                "ok": finding.ok,
                "note": finding.note,
            }
            for finding in self.findings
        ]


def _format_finding_row(finding: Finding) -> list[str]:
    computed = "" if finding.computed is None else f"{finding.computed:.4g}"
    is_unchecked = finding.ok is None and finding.computed is not None
    status = "not checked" if is_unchecked else _STATUS_LABELS[finding.ok]
    return [finding.quantity, f"{finding.published:.4g}", computed, status, finding.note]
