"""The likelihood-ratio test of a model against one that is nested in it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from laytheory.core.results.result import Result, format_notes
from laytheory.fitting.estimates import ResponseFit
from laytheory.fitting.fitted_models import FittedModels
from laytheory.fitting.reports.tables import format_df, format_p_value
from laytheory.formulas.model_frame import ModelFrame, RandomEffectsBlock
from laytheory.stats.newton import NOT_CONVERGED_MESSAGE
from laytheory.stats.wald import WaldInference
from laytheory.utils.arrays import Floats
from laytheory.utils.display import DisplayPart, TextTable
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.options import format_option

# The larger model cannot fit worse, so a deviance higher by this much means nonconvergence.
_DEVIANCE_TOLERANCE = 1e-3


@dataclass(frozen=True, repr=False, eq=False)
class LikelihoodRatio(Result):
    """The test of the `smaller` model against the `larger`, with one row per response."""

    smaller: str
    larger: str
    rows: list[dict[str, Any]]
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        return self.rows

    def to_data(self) -> dict[str, Any]:
        return {
            "smaller": self.smaller,
            "larger": self.larger,
            "tests": self.rows,
            "notes": self.notes,
        }

    def to_table(self) -> TextTable:
        df_names = ["df", "df2"] if "df2" in self.rows[0] else ["df"]
        header = ["response", "AIC, smaller", "AIC, larger", "chi-squared", *df_names, "p"]
        cells = [
            [
                row["response"],
                *(f"{row[name]:.2f}" for name in ("aic_smaller", "aic_larger", "chi2")),
                *(format_df(row[name]) for name in df_names),
                format_p_value(row["p"]),
            ]
            for row in self.rows
        ]
        return TextTable(
            f"Likelihood-ratio test of {self.larger} against {self.smaller}", header, cells
        )

    def to_display_parts(self) -> list[DisplayPart]:
        return [self.to_table(), *format_notes(self.notes)]


def compute_likelihood_ratio(models: FittedModels, other_frame: ModelFrame) -> LikelihoodRatio:
    """Test `models` against `other_frame`, refitting both so the likelihoods are comparable."""
    base_frame, settings = models.frame, models.settings
    if settings.is_bayes or settings.select:
        option, value = ("method", "bayes") if settings.is_bayes else ("select", True)
        raise InputError(
            f"a likelihood-ratio test cannot be combined with {format_option(option, value)}.",
            option=option,
        )
    if base_frame.responses != other_frame.responses:
        raise InputError("the two models must have the same responses, in the same order.")
    if not np.array_equal(base_frame.y, other_frame.y, equal_nan=True):
        raise InputError(
            "the two models must be fitted to the same ratings, but they have "
            f"{len(base_frame.y):,} and {len(other_frame.y):,} rows. Drop the rows that either "
            f"lacks, as in {format_option('where', 'not missing(x)')}."
        )
    smaller, larger = sorted([base_frame, other_frame], key=_count_parameters)
    df = _count_parameters(larger) - _count_parameters(smaller)
    if not (df and _is_nested(smaller, larger)):
        raise InputError(
            "neither model is a special case of the other, so there is no likelihood-ratio test. "
            "Use `compare`, which scores any models on held-out ratings."
        )
    needs_laplace = settings.uses_laplace(smaller) or settings.uses_laplace(larger)
    has_same_random_terms = df == larger.x.shape[1] - smaller.x.shape[1]
    corrected_fits = None
    if (
        settings.test == "satterthwaite"
        and has_same_random_terms
        and (settings.is_gaussian or larger.random_blocks)
    ):
        with prefix_error_path(_get_right_side(larger)):
            method = "laplace" if needs_laplace else "reml"
            corrected_fits = replace(settings, method=method).fit_responses(larger, models.scale)
    settings = replace(settings, method="laplace" if needs_laplace else "ml", test="wald")
    fits = []
    for frame in (smaller, larger):
        with prefix_error_path(_get_right_side(frame)):
            fits.append(settings.fit_responses(frame, models.scale))

    rows: list[dict[str, Any]] = []
    notes = []
    for index, (response, smaller_fit, larger_fit) in enumerate(
        zip(base_frame.responses, *fits, strict=True)
    ):
        chi2 = _compute_deviance(smaller_fit) - _compute_deviance(larger_fit)
        if chi2 < -_DEVIANCE_TOLERANCE:
            raise InputError(NOT_CONVERGED_MESSAGE, _get_right_side(larger), response)
        rows.append(
            {
                "response": response,
                "log_likelihood_smaller": smaller_fit.log_likelihood,
                "log_likelihood_larger": larger_fit.log_likelihood,
                "aic_smaller": _compute_aic(smaller_fit),
                "aic_larger": _compute_aic(larger_fit),
                "chi2": max(chi2, 0.0),
                "df": df,
                "p": float(chdtrc(df, max(chi2, 0.0))),
            }
        )
        if corrected_fits is not None:
            hypothesis = _compute_hypothesis(smaller, larger) @ larger_fit.column_transform
            rows[-1] |= _convert_to_f_test(
                max(chi2, 0.0), hypothesis, larger_fit, corrected_fits[index]
            )
        notes += [f"{response}, in the larger model: {note}" for note in larger_fit.notes]
    if settings.is_gaussian and larger.random_blocks:
        notes.append("For the likelihood ratio, both models were fitted by maximum likelihood.")
    if corrected_fits is not None:
        notes.append(
            "The likelihood ratio's p-value is from an F distribution with df and df2 degrees of "
            f"freedom. For the chi-squared distribution, give {format_option('test', 'wald')}."
        )
    if not has_same_random_terms:
        notes.append(
            "The models differ in their random effects. A variance cannot be below 0, so the "
            "likelihood ratio's p-value is conservative: about twice too large for one variance."
        )
    return LikelihoodRatio(_get_right_side(smaller), _get_right_side(larger), rows, notes)


def _compute_hypothesis(smaller: ModelFrame, larger: ModelFrame) -> Floats:
    """Return the combinations that `smaller` fixes at 0, of shape `[hypothesis, column]`."""
    basis, r_factor = np.linalg.qr(larger.x)
    complement = np.linalg.qr(basis.T @ smaller.x, mode="complete").Q[:, smaller.x.shape[1] :]
    return complement.T @ r_factor


def _convert_to_f_test(
    chi2: float, hypothesis: Floats, ml_fit: ResponseFit, corrected_fit: ResponseFit
) -> dict[str, float]:
    """Return `df2` and `p` for a likelihood ratio, by its relation to F in a linear model.

    There, chi2 = n log(1 + df1 F / df2), and n / df2 is the ratio of the REML variance to the ML
    variance. The relation is exact for a balanced design.
    """
    assert isinstance(corrected_fit.inference, WaldInference)
    _, df1, df2, _ = corrected_fit.inference.compute_joint_test(hypothesis)
    assert df2 is not None
    ml, reml = (
        hypothesis @ fit.inference.covariance @ hypothesis.T for fit in (ml_fit, corrected_fit)
    )
    sample_size = df2 * np.trace(np.linalg.solve(ml, reml)) / df1
    f = np.expm1(min(chi2 / sample_size, 700)) * df2 / df1
    return {"df2": df2, "p": float(fdtrc(df1, df2, f))}


def _get_right_side(frame: ModelFrame) -> str:
    return frame.formula.text.rpartition("~")[2].strip()


def _count_parameters(frame: ModelFrame) -> int:
    return frame.x.shape[1] + sum(
        _count_covariance_entries(block.effects.width) for block in frame.random_blocks
    )


def _count_covariance_entries(width: int) -> int:
    return width * (width + 1) // 2


def _compute_deviance(fit: ResponseFit) -> float:
    assert fit.log_likelihood is not None
    return -2 * fit.log_likelihood


def _compute_aic(fit: ResponseFit) -> float:
    variance_count = sum(
        _count_covariance_entries(len(covariance)) for covariance in fit.covariances
    )
    parameter_count = len(fit.terms) + variance_count + (fit.residual_sd is not None)
    return _compute_deviance(fit) + 2 * parameter_count


def _is_nested(smaller: ModelFrame, larger: ModelFrame) -> bool:
    return _is_spanning_set(larger.x, smaller.x) and all(
        any(
            _is_random_term_nested(larger_block, smaller_block)
            for larger_block in larger.random_blocks
        )
        for smaller_block in smaller.random_blocks
    )


def _is_random_term_nested(larger: RandomEffectsBlock, smaller: RandomEffectsBlock) -> bool:
    return larger.effects.has_same_groups(smaller.effects) and _is_spanning_set(
        larger.effects.z, smaller.effects.z
    )


def _is_spanning_set(columns: Floats, targets: Floats) -> bool:
    """Return whether every column of `targets` is a linear combination of `columns`."""
    basis = np.linalg.qr(columns)[0]
    residual_norms = np.linalg.norm(targets - basis @ (basis.T @ targets), axis=0)
    return bool((residual_norms <= 1e-7 * np.linalg.norm(targets, axis=0)).all())
