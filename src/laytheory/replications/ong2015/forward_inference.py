"""Inference from outcomes to emotions: Tables A1 to A4, and the near misses of section 3.3."""

from collections.abc import Iterator

import numpy as np

from laytheory.datasets.wheel import WheelData, WheelTrials, factorize_labels
from laytheory.replications.findings import Finding, PaperSection, load_published
from laytheory.stats.metrics import compute_correlation
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.reml import fit_random_intercepts
from laytheory.stats.mixed.selection import select_backward
from laytheory.stats.pca import compute_principal_components
from laytheory.theories.lottery.appraisals import SCALE, LotteryAppraisals
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.display import TextTable
from laytheory.utils.errors import format_list

TERMS = ["intercept", *LotteryAppraisals._fields]
NEAR_MISS_TERM_INDICES = [0, 1, 2, 3, 7]


def build_crossed_groupings(trials: WheelTrials, as_published: bool = False) -> list[Ints]:
    """Return the rater, scenario and experiment index of each trial.

    With `as_published`, reproduce the paper's rater IDs, whose offsets between experiments are too
    small and merge ten pairs of raters.
    """
    experiments = factorize_labels(trials.get_column("experiment"))
    merged_raters = factorize_labels(
        trials.get_column("workerid") + np.array([0, 100, 555])[experiments]
    )
    return [merged_raters if as_published else trials.raters, trials.scenarios, experiments]


def iter_findings(dataset: WheelData) -> Iterator[Finding]:
    """Yield the findings for the regressions, the principal components and the near misses."""
    exp1_trials, combined_trials = dataset.forward, dataset.outcome_only
    published_groupings = build_crossed_groupings(combined_trials, as_published=True)
    yield from _compare_coefficients(
        "Table A1", exp1_trials.design, exp1_trials.ratings, [exp1_trials.raters]
    )
    yield from _compare_selected_terms("Table A1", exp1_trials, [exp1_trials.raters])
    yield from _compare_coefficients(
        "Table A2", exp1_trials.design[:, :4], exp1_trials.ratings, [exp1_trials.raters]
    )
    yield from _compare_coefficients(
        "Table A3", combined_trials.design, combined_trials.ratings, published_groupings
    )
    yield from _compare_selected_terms("Table A3", combined_trials, published_groupings)
    yield from _compare_components(exp1_trials)
    yield from _compare_near_miss_effects(combined_trials, published_groupings)


def build_distinct_raters_table(dataset: WheelData) -> TextTable:
    """Tabulate the regression of Table A3, refitted without merging any raters."""
    trials = dataset.outcome_only
    fit = fit_random_intercepts(trials.design, trials.ratings, build_crossed_groupings(trials))
    rows = [
        [term, *(f"{slope:.2g}" for slope in slopes)]
        for term, slopes in zip(TERMS, fit.coefficients.T, strict=True)
    ]
    title = "Table A3 with all 700 raters kept apart (the paper's numbering merges ten pairs)"
    return TextTable(title, ["term", *SCALE.emotions], rows)


def _compare_coefficients(
    table_name: str, x: Floats, y: Floats, groupings: list[Ints]
) -> Iterator[Finding]:
    table, section = load_published("ong2015", table_name), PaperSection(table_name)
    fit = fit_random_intercepts(x, y, groupings)
    for emotion, estimates in zip(SCALE.emotions, fit.coefficients, strict=True):
        published_columns = table["coefficients"][emotion], table["tolerances"][emotion]
        for term, published, tolerance in zip(table["terms"], *published_columns, strict=True):
            quantity = f"{emotion}, {term}"
            corrected = table["corrections"].get(quantity)
            yield section.compare(
                quantity, published, estimates[TERMS.index(term)], tolerance, corrected
            )


def _compare_selected_terms(
    table_name: str, trials: WheelTrials, groupings: list[Ints]
) -> Iterator[Finding]:
    # A term's key is the tuple of its variables, which is empty for the intercept.
    terms: dict[tuple[str, ...], list[int]] = {
        (name,) if index else (): [index] for index, name in enumerate(TERMS)
    }
    effects = list(map(RandomEffects.create_intercepts, groupings))
    for emotion, ratings in zip(SCALE.emotions, trials.ratings.T, strict=True):
        selected = select_backward(trials.design, ratings, effects, terms)
        computed_terms = [term[0] for term in selected[1:]]
        published_terms = load_published("ong2015", table_name)["selected"][emotion]
        section, quantity = f"{table_name}, stepwise selection", f"{emotion}, terms kept"
        yield Finding(
            section,
            quantity,
            len(published_terms),
            len(computed_terms),
            computed_terms == published_terms,
            format_list(computed_terms),
        )


def _compare_components(trials: WheelTrials) -> Iterator[Finding]:
    table, section = load_published("ong2015", "Table A4"), PaperSection("Table A4")
    components = compute_principal_components(trials.ratings)
    for index, (sd, proportion) in enumerate(zip(table["sd"], table["proportion"], strict=True)):
        yield section.compare(f"PC{index + 1}, sd", sd, components.sd[index], 0.01)
        yield section.compare(
            f"PC{index + 1}, proportion", proportion, components.proportion[index], 0.001
        )
    for index, published_loadings in enumerate([table["pc1"], table["pc2"]]):
        loadings = components.loadings[:, index] * np.sign(published_loadings[0])
        for emotion, published, loading in zip(
            SCALE.emotions, published_loadings, loadings, strict=True
        ):
            if published is not None:
                yield section.compare(f"PC{index + 1}, {emotion}", published, loading, 0.001)
    r = np.abs(compute_correlation(components.scores.T[:2], trials.design.T[2:4]))
    yield section.compare("r of PC1 with prediction_error", 0.737, r[0], 0.001)
    yield section.compare("|r| of PC2 with abs_prediction_error", 0.280, r[1], 0.001)


def _compare_near_miss_effects(trials: WheelTrials, groupings: list[Ints]) -> Iterator[Finding]:
    section = PaperSection("Near misses")
    yield section.compare("observations", 3048, len(trials), 0)
    yield section.compare("participants", 690, groupings[0].max() + 1, 0)
    x, happiness = trials.design[:, NEAR_MISS_TERM_INDICES], trials.ratings[:, :1]
    fit = fit_random_intercepts(x, happiness, groupings)
    slopes = fit.coefficients[0]
    published_slopes = [(0.0405, 1e-4), (0.036, 1e-3), (-0.015, 1e-3), (-3.32e-5, 1e-7)]
    for term_index, (published, tolerance), slope in zip(
        NEAR_MISS_TERM_INDICES[1:], published_slopes, slopes[1:], strict=True
    ):
        yield section.compare(f"happiness, {TERMS[term_index]}", published, slope, tolerance)
    yield section.compare("near_miss, p", 0.003, fit.p[0, -1], 0.001)
    yield section.compare("near_miss, t", -2.963, slopes[-1] / fit.se[0, -1], 0.001)
    symmetric_deviance, asymmetric_deviance = (
        fit_random_intercepts(design, happiness, groupings, is_restricted=False).deviance[0]
        for design in (x, np.column_stack([x, np.abs(x[:, -1])]))
    )
    yield section.compare(
        "above against below, chi-squared", 0.089, symmetric_deviance - asymmetric_deviance, 0.001
    )

    dollar_effect, near_miss_effect = slopes[1:4].sum(), 40 * (1 / 0.5 - 1 / 0.01) * slopes[-1]
    yield section.compare("example: $100 instead of $60", 2.46, 40 * dollar_effect, 0.01)
    yield section.compare("example: missing $100 by 1% of a slice", 0.130, near_miss_effect, 0.001)
    yield section.compare(
        "example: as a share of winning", 0.05, near_miss_effect / dollar_effect / 40, 0.01
    )
    yield section.compare("example: in dollars", 2, near_miss_effect / dollar_effect, 0.5)
