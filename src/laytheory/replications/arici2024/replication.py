"""The sixteen models and the descriptives of Arıcı (2024), computed with the public API."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from laytheory.datasets.wheel import EMOTION_COLUMNS, WheelData
from laytheory.fitting.api import fit
from laytheory.fitting.description import Description, describe
from laytheory.fitting.result import Fit
from laytheory.replications.findings import Finding, PaperSection, Replication, load_published
from laytheory.utils.display import TextTable
from laytheory.utils.files import StrPath

PREDICTORS = ["win", "winProb", "angleProp"]
# The allowance for Monte Carlo error in the published estimates, in posterior standard deviations.
_MCMC_TOLERANCE_SDS = 0.15
# The report labels these intervals as 97%.
_CREDIBLE_LEVEL = 0.94


class Arici2024Details(NamedTuple):
    """The data and fits from which the figures are drawn."""

    trials: pd.DataFrame
    description: Description
    pooled_fit: Fit
    per_worker_fit: Fit


def fit_pooled(trials: pd.DataFrame) -> Fit:
    """Fit the Bayesian regression of each emotion, without random effects."""
    priors = {"Intercept": "normal(0, 10)", "slopes": "normal(0, 10)", "sigma": "uniform(0, 10)"}
    formula = f"{' + '.join(EMOTION_COLUMNS)} ~ {' + '.join(PREDICTORS)}"
    return fit(trials, formula, method="bayes", priors=priors, level=_CREDIBLE_LEVEL)


def fit_per_worker(trials: pd.DataFrame, worker_sd_prior: str = "sigma") -> Fit:
    """Fit each standardized emotion with a random intercept per worker.

    By default the workers and the residuals share one standard deviation, as in the report.
    """
    priors = {"Intercept": "normal(0, 1)", "slopes": "normal(0, 10)", "sigma": "exponential(1)"}
    ratings = trials[EMOTION_COLUMNS]
    trials = trials.drop(columns=EMOTION_COLUMNS).join(
        (ratings - ratings.mean()) / ratings.std(ddof=0)
    )
    formula = f"{' + '.join(EMOTION_COLUMNS)} ~ {' + '.join(PREDICTORS)} + (1 | workerid)"
    priors["workerid"] = worker_sd_prior
    return fit(trials, formula, method="bayes", priors=priors, level=_CREDIBLE_LEVEL)


def replicate(data_directory: StrPath | None, seed: int) -> Replication:
    """Replicate the descriptives, the pooled models and the per-worker models."""
    trials = WheelData(data_directory).forward.table
    details = Arici2024Details(
        trials, describe(trials, EMOTION_COLUMNS), fit_pooled(trials), fit_per_worker(trials)
    )
    return Replication(
        "arici2024",
        "Arıcı (2024), Investigating emotions over the monetary outcomes of wheel-spin game "
        "using Bayesian models",
        [
            *_compare_descriptives(trials, details.description),
            *_compare_models("Pooled models", details.pooled_fit),
            *_compare_models("Per-worker models", details.per_worker_fit),
            *_compare_intervals(details.pooled_fit),
        ],
        [_build_separate_sd_table(trials)],
        details,
    )


def _compute_rounding_tolerance(published_text: str) -> float:
    """Return half a unit in the last printed digit of `published_text`."""
    return 0.5 * 10.0 ** int(Decimal(published_text).as_tuple().exponent)


def _compare_with_published(
    section: PaperSection, quantity: str, published_text: str, computed: float, note: str = ""
) -> Finding:
    corrected = load_published("arici2024", section.title)["corrections"].get(quantity)
    tolerance = _compute_rounding_tolerance(corrected or published_text)
    return section.compare(
        quantity, float(published_text), computed, tolerance, corrected and float(corrected), note
    )


def _compare_descriptives(trials: pd.DataFrame, description: Description) -> Iterator[Finding]:
    section = PaperSection("Descriptives")
    published = load_published("arici2024", section.title)
    for row in description.to_records():
        for statistic, published_text in zip(
            ["mean", "sd"], published["ratings"][row["emotion"]], strict=True
        ):
            yield _compare_with_published(
                section, f"{row['emotion']}, {statistic}", published_text, row[statistic]
            )
    top_counts = np.bincount(
        description.top.argmax(axis=1), minlength=len(EMOTION_COLUMNS)
    ).tolist()
    ties_note = f"ties go to the first column; {description.ties} trials are tied"
    for name, count in zip(EMOTION_COLUMNS, top_counts, strict=True):
        yield _compare_with_published(
            section, f"{name}, top emotion", published["top"][name], count, ties_note
        )
    for name, (published_mean, published_sd) in published["predictors"].items():
        yield _compare_with_published(section, f"{name}, mean", published_mean, trials[name].mean())
        computed_sd, note = trials[name].std(), ""
        if name != "angleProp":
            note = f"of the workers' means; over trials it is {computed_sd:.4g}"
            computed_sd = trials.groupby("workerid")[name].mean().std()
        yield _compare_with_published(section, f"{name}, sd", published_sd, computed_sd, note)
    for pair, published_text in published["correlations"].items():
        row_index, column_index = map(EMOTION_COLUMNS.index, pair.split(" with "))
        r = description.correlations.to_numpy()[row_index, column_index]
        yield _compare_with_published(
            section, pair, published_text, r, "Pearson's r, printed as rho"
        )


def _compare_models(title: str, fitted: Fit) -> Iterator[Finding]:
    section, published = PaperSection(title), load_published("arici2024", title)
    for emotion, model in zip(EMOTION_COLUMNS, fitted.fits, strict=True):
        assert model.sds is not None
        terms = [*model.terms, "sigma"]
        means = [*model.coefficients.estimate, model.sds.estimate[0]]
        sds = [*model.coefficients.se, model.sds.se[0]]
        for term, published_text, mean, sd in zip(
            terms, published["means"][emotion], means, sds, strict=True
        ):
            corrected = published["corrections"].get(f"{emotion}, {term}")
            tolerance = (
                _compute_rounding_tolerance(corrected or published_text) + _MCMC_TOLERANCE_SDS * sd
            )
            yield section.compare(
                f"{emotion}, {term}",
                float(published_text),
                mean,
                tolerance,
                corrected and float(corrected),
            )


def _compare_intervals(pooled_fit: Fit) -> Iterator[Finding]:
    section, happy_coefficients = PaperSection("Intervals"), pooled_fit.fits[0].coefficients
    tolerance = _compute_rounding_tolerance("2.43") + _MCMC_TOLERANCE_SDS * happy_coefficients.se[0]
    for bound, published, computed in [
        ("low", 2.43, happy_coefficients.low[0]),
        ("high", 3.26, happy_coefficients.high[0]),
    ]:
        note = "printed as a 97% interval, but it holds 94%"
        yield section.compare(
            f"happy, Intercept, {bound}", published, computed, tolerance, note=note
        )


def _build_separate_sd_table(trials: pd.DataFrame) -> TextTable:
    rows = [
        [
            emotion,
            *(f"{value:.4f}" for value in [*model.coefficients.estimate, *model.sds.estimate]),
        ]
        for emotion, model in zip(
            EMOTION_COLUMNS, fit_per_worker(trials, "exponential(1)").fits, strict=True
        )
        if model.sds
    ]
    header = ["emotion", "Intercept", *PREDICTORS, "sigma", "sd(workerid)"]
    return TextTable("The per-worker models with a separate sd for the workers", header, rows)
