"""The estimates that every model family reports for one response."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from laytheory.stats.mixed.bayes import GridPosterior
from laytheory.stats.wald import CombinationEstimates
from laytheory.utils.arrays import Floats


class CoefficientInference(Protocol):
    """The coefficients' uncertainty, from standard errors, a posterior or a bootstrap."""

    @property
    def covariance(self) -> Floats:
        """The covariance matrix, of shape `[coefficient, coefficient]`."""

    def estimate_combinations(self, weights: Floats, level: float) -> CombinationEstimates:
        """Estimate `weights[combination, coefficient]`, with intervals of mass `level`."""


@dataclass(frozen=True)
class ResponseFit:
    """The fitted model of one response.

    Attributes:
        terms: The names of the `coefficients`. An ordinal model's thresholds come last.
        column_transform: The linear map from coefficients to the slopes of the design's columns, of
            shape `[column, coefficient]`. An ordinal model's intercept is minus its mean threshold.
        slopes: The slope of every column of the design, with 0 for a column that this model omits.
        covariances: The covariance matrix of each random term, of shape `[effect, effect]`.
        modes: The conditional modes of each random term, of shape `[group, effect]`, with 0 for a
            group that has no rating.
        residual_sd: The residual sd, or None for ordinal and binomial models.
        thresholds: The thresholds of an ordinal or binomial model, of shape `[level - 1]`.
        used_levels: The levels of an ordinal model's scale that occur in the data.
        log_likelihood: The maximized log-likelihood, which is restricted for REML.
        ml_covariance: The coefficients' covariance in an ordinal or binomial model, without the
            small-sample correction.
        sds: The posterior estimates of the residual sd and the groupings' sds.
        has_identified_variances: False if other values of `covariances` would fit equally well.
    """

    rating_count: int
    terms: Sequence[str]
    coefficients: CombinationEstimates
    inference: CoefficientInference
    column_transform: Floats
    slopes: Floats
    covariances: Sequence[Floats]
    modes: Sequence[Floats]
    residual_sd: float | None = None
    thresholds: Floats | None = None
    used_levels: Floats | None = None
    log_likelihood: float | None = None
    ml_covariance: Floats | None = None
    posterior: GridPosterior | None = None
    sds: CombinationEstimates | None = None
    has_identified_variances: bool = True
    notes: Sequence[str] = field(default_factory=list)


def to_estimate_records(estimates: CombinationEstimates) -> list[dict[str, Any]]:
    """Return one record per combination, omitting the statistics that are None."""
    statistic_name = "z" if estimates.df is None else "t"
    columns = {
        statistic_name if name == "statistic" else name: column.tolist()
        for name, column in estimates._asdict().items()
        if column is not None
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
