"""Experiments 3 and 4 as published, which combine outcomes with faces and with words."""

from collections.abc import Iterator

import numpy as np

from laytheory.core.theory import Theory
from laytheory.fitting.integration.analysis import (
    IntegrationAnalysis,
    StudySituations,
    analyze_integration,
)
from laytheory.fitting.integration.product_rule import SituationModel
from laytheory.replications.findings import Finding, PaperSection, load_published
from laytheory.replications.ong2015 import BOOTSTRAP_DRAWS
from laytheory.stats.mixed.reml import fit_random_intercepts
from laytheory.theories.lottery.appraisals import SCALE
from laytheory.theories.lottery.paper import TERM_COUNT, compute_log_density
from laytheory.training.lottery import CueExperiment
from laytheory.utils.arrays import Bools, Floats, compute_entropy, normalize

# This is the 97.5% quantile of Student's t with 49 degrees of freedom.
_T_CRITICAL_49_DF = 2.0096
# The paper's t values divide by standard errors near .017, so an error of .005 in a median changes
# t by .3.
_T_TOLERANCE = 0.3


def analyze_experiment(
    experiment: CueExperiment, theory: Theory, rng: np.random.Generator
) -> IntegrationAnalysis:
    """Run the integration analysis on all trials and on both kinds of incongruent pair."""
    trials = experiment.trials
    is_negative, is_positive = _compute_cue_valence_masks(experiment)
    is_worst, is_best = _compute_prize_valence_masks(experiment)
    subsets = {
        "all": np.ones(trials.shape, dtype=bool),
        "negative cue with the best prize": is_negative[:, None] & is_best,
        "positive cue with the worst prize": is_positive[:, None] & is_worst,
    }
    situations = StudySituations(
        theory, experiment.scenarios.situations, fit_situation_model(experiment)
    )
    return analyze_integration(
        trials, experiment.default_cue, situations, subsets, BOOTSTRAP_DRAWS, rng
    )


def fit_situation_model(experiment: CueExperiment) -> SituationModel:
    """Refit the regression of Table A2 to this experiment's outcome-only trials."""
    outcome_trials, scenarios = experiment.rows.outcome_only, experiment.scenarios
    model = fit_random_intercepts(
        outcome_trials.design[:, :TERM_COUNT], outcome_trials.ratings, [outcome_trials.raters]
    )
    raters = np.unique(experiment.trials.raters[experiment.trials.cues < 0])
    design = scenarios.design_by_slice[..., :TERM_COUNT]

    def compute_distributions(weights: Floats) -> tuple[Floats, Floats]:
        coefficients, sd = model.refit_resamples(weights[:, raters])
        means = np.einsum("sjt,det->dsje", design, coefficients)
        densities = np.exp(
            compute_log_density(SCALE.values, means[..., None], sd[:, None, None, :, None])
        )
        won_densities = densities[:, np.arange(len(design)), scenarios.rank_won]
        marginal_densities = np.einsum("sj,dsjev->dsev", scenarios.probabilities, densities)
        return normalize(won_densities), normalize(marginal_densities)

    return compute_distributions


def iter_findings(experiment: CueExperiment, analysis: IntegrationAnalysis) -> Iterator[Finding]:
    """Yield the findings for the experiment's model scores, t tests and entropies."""
    section = PaperSection(f"Experiment {experiment.number}")
    published = load_published("ong2015", section.title)
    for measure, subsets in published["scores"].items():
        for subset, models in subsets.items():
            for model, values in models.items():
                yield from section.compare_interval(
                    f"{measure}, {subset}, {model}",
                    values,
                    analysis.get_score(measure, subset, model),
                    tolerance=0.005 if subset == "all" else 0.01,
                    bound_tolerance=0.01,
                )
    for measure, subset, first_model, second_model, t in published["comparisons"]:
        first_score = analysis.get_score(measure, subset, first_model)
        second_score = analysis.get_score(measure, subset, second_model)
        # As in the paper, the standard error treats the two intervals as independent.
        widths = first_score[2] - first_score[1], second_score[2] - second_score[1]
        standard_error = np.hypot(*widths) / (2 * _T_CRITICAL_49_DF)
        quantity = f"t, {measure}, {subset}, {first_model} against {second_model}"
        yield section.compare(
            quantity, t, (first_score[0] - second_score[0]) / standard_error, _T_TOLERANCE
        )
    statistics = ["negative, mean", "negative, sd", "positive, mean", "positive, sd", "paired t"]
    for source, values in compute_entropy_statistics(experiment).items():
        for statistic, published_value, computed in zip(
            statistics, published["entropy"][source], values, strict=True
        ):
            yield section.compare(
                f"entropy, {source}, {statistic}", published_value, computed, 0.01
            )


def compare_dang_example(
    experiment: CueExperiment, analysis: IntegrationAnalysis
) -> Iterator[Finding]:
    """Yield the findings for the paper's example of "dang" with the best prize."""
    section = PaperSection('The "dang" example')
    word_index = experiment.values.index("dang")
    scenario_index = experiment.scenarios.get_column("spinnerID").tolist().index(24)
    cell = 0, word_index, scenario_index, 0
    counts = experiment.trials.count_joint(experiment.trials.unit_weights)[cell]
    yield section.compare("happiness, word", 2.66, analysis.smoothed_means.cue[cell], 0.01)
    yield section.compare("happiness, outcome", 8.18, analysis.smoothed_means.situation[cell], 0.01)
    yield section.compare("happiness, both (raw)", 8.75, normalize(counts) @ SCALE.values, 0.01)


def compute_entropy_statistics(experiment: CueExperiment) -> dict[str, list[float]]:
    """Return five statistics of the emotions' entropies, for the cue and for the situation.

    They are the mean and sd for negative stimuli, the same for positive ones, and the paired t.
    """
    by_situation, _ = fit_situation_model(experiment)(experiment.trials.unit_weights)
    statistics = {}
    for source, distributions, valence_masks in [
        ("cue", experiment.paper_cue.probabilities, _compute_cue_valence_masks(experiment)),
        ("situation", by_situation[0], _compute_prize_valence_masks(experiment)),
    ]:
        negative, positive = (
            compute_entropy(distributions[mask]).mean(axis=0) for mask in valence_masks
        )
        differences = negative - positive
        t = differences.mean() / differences.std(ddof=1) * np.sqrt(len(differences))
        statistics[source] = [
            float(negative.mean()),
            float(negative.std(ddof=1)),
            float(positive.mean()),
            float(positive.std(ddof=1)),
            float(t),
        ]
    return statistics


def _compute_cue_valence_masks(experiment: CueExperiment) -> tuple[Bools, Bools]:
    cue_ids = experiment.cue_numbers
    return np.isin(cue_ids, experiment.negative), np.isin(cue_ids, experiment.positive)


def _compute_prize_valence_masks(experiment: CueExperiment) -> tuple[Bools, Bools]:
    return experiment.scenarios.rank_won == 0, experiment.scenarios.rank_won == 2
