"""Scores of the default theories and the papers' models on held-out judgments."""

from collections.abc import Iterator
from typing import NamedTuple

from laytheory.replications.findings import Finding
from laytheory.utils.display import TextTable


class HeldOutScore(NamedTuple):
    """Each model's score on one held-out task.

    Attributes:
        default: The default theory's score, or None if the data are unavailable.
        noise_limit: The score that the true means would reach.
    """

    task: str
    measure: str
    paper: float
    default: float | None
    target: float
    noise_limit: float | None = None
    baseline: float | None = None

    @property
    def meets_target(self) -> bool | None:
        sign = -1 if self.measure in ("RMSE", "KL") else 1
        return None if self.default is None else bool(sign * (self.default - self.target) >= 0)


def iter_score_findings(scores: list[HeldOutScore]) -> Iterator[Finding]:
    """Yield a finding for each score, which passes if the default theory meets its target."""
    for score in scores:
        yield Finding(
            "Held out, the default theory against the published model",
            f"{score.task}, {score.measure}",
            float(score.paper),
            None if score.default is None else float(score.default),
            score.meets_target,
            f"the target is {score.target:g}",
        )


def build_score_table(scores: list[HeldOutScore], baseline_name: str) -> TextTable:
    """Tabulate `scores`, with `baseline_name` as the header of the baseline's column."""
    header = ["task", "measure", "paper's model", baseline_name, "default", "target", "noise limit"]
    value_rows = [
        (score.paper, score.baseline, score.default, score.target, score.noise_limit)
        for score in scores
    ]
    rows = [
        [score.task, score.measure, *("" if value is None else f"{value:.3f}" for value in values)]
        for score, values in zip(scores, value_rows, strict=True)
    ]
    return TextTable("Held-out comparison", header, rows, left_aligned_columns=(0, 1))
