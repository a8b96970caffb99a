"""Comparison of the default theory with the paper's model on held-out ratings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

from laytheory.core.cases import Case
from laytheory.core.inference.predict import predict_cases
from laytheory.core.theory import Judge, Theory
from laytheory.datasets.wheel import WheelData, WheelTrials
from laytheory.fitting.integration.analysis import MEASURES, IntegrationAnalysis
from laytheory.replications.held_out_scores import HeldOutScore, build_score_table
from laytheory.stats.metrics import (
    ItemRatings,
    compute_correlation,
    compute_noise_ceiling,
    compute_rmse,
)
from laytheory.stats.ordinal import convert_cdf_to_pmf
from laytheory.theories.lottery import build_theory
from laytheory.theories.lottery.appraisals import SCALE
from laytheory.theories.lottery.paper import PaperReadout
from laytheory.training.lottery import (
    ReverseTask,
    fit_default_readout,
    fit_paper_readout,
    to_probabilities,
)
from laytheory.utils.arrays import Bools, Floats
from laytheory.utils.display import DisplayPart

_RATER_FOLD_COUNT = 10
_SPLIT_COUNT = 200
# By experiment number, the target for each of `MEASURES`.
_CUE_TARGETS = {3: (0.915, 0.80), 4: (0.85, 1.15)}


def compute_scores(
    dataset: WheelData,
    task: ReverseTask,
    analyses: dict[int, IntegrationAnalysis],
    rng: np.random.Generator,
) -> list[HeldOutScore]:
    """Score both models on held-out raters, wheels, and pairs of an outcome and a cue."""
    return [
        _score_held_out_raters(dataset.forward),
        *_score_held_out_wheels(dataset.forward, task, rng),
        *(
            score
            for experiment, analysis in analyses.items()
            for score in _score_held_out_pairs(experiment, analysis)
        ),
    ]


def build_tables(scores: list[HeldOutScore]) -> list[DisplayPart]:
    """Return the table of `scores`, and a note on how they differ from the paper's."""
    return [
        build_score_table(scores, "averaging"),
        "These are point estimates against raw means. The paper's own figures for Experiments 3 "
        "and 4 are bootstrap medians against smoothed means, and cannot be compared with them.",
    ]


def _predict_distributions(theory: Theory, trials: WheelTrials) -> Floats:
    predictions = predict_cases(theory, list(map(Case, trials.situations)))
    return np.array([prediction.probabilities for prediction in predictions])


def _compute_paper_distributions(paper_readout: PaperReadout, trials: WheelTrials) -> Floats:
    """Return the paper's Gaussian for a new rater, discretized midway between the levels."""
    cutpoint_offsets = (
        SCALE.values[:-1] + 0.5 - paper_readout.predict_means(trials.design)[..., None]
    )
    total_sd: Floats = np.hypot(paper_readout.sd, paper_readout.rater_sd)
    z_scores: Floats = cutpoint_offsets / total_sd[:, None]
    return convert_cdf_to_pmf(ndtr(z_scores))


def _score_held_out_raters(trials: WheelTrials) -> HeldOutScore:
    paper_probabilities, default_probabilities = np.empty((2, len(trials), *SCALE.shape))
    for fold in range(_RATER_FOLD_COUNT):
        is_held_out = trials.raters % _RATER_FOLD_COUNT == fold
        paper_probabilities[is_held_out] = _compute_paper_distributions(
            fit_paper_readout(trials[~is_held_out]), trials[is_held_out]
        )
        default_probabilities[is_held_out] = _predict_distributions(
            build_theory(fit_default_readout(trials[~is_held_out])), trials[is_held_out]
        )

    def compute_mean_log_likelihood(probabilities: Floats) -> float:
        likelihoods = np.take_along_axis(probabilities, trials.levels[..., None], axis=-1)
        return float(np.log(likelihoods).mean())

    return HeldOutScore(
        "Exp 1, new raters",
        "log-likelihood",
        compute_mean_log_likelihood(paper_probabilities),
        compute_mean_log_likelihood(default_probabilities),
        -1.43,
    )


def _score_held_out_wheels(
    trials: WheelTrials, task: ReverseTask, rng: np.random.Generator
) -> Iterator[HeldOutScore]:
    """Hold out each wheel from the regression, and from the fit of zeta or the human judge."""
    scenarios = trials.deduplicate_scenarios()
    # On the first axis, index 0 is the paper's model and index 1 is the default theory.
    means = np.empty((2, *task.profiles.shape))
    posteriors = np.empty((2, *task.human_probabilities.shape))
    for wheel in np.unique(trials.wheels):
        is_held_out, train = scenarios.wheels == wheel, trials[trials.wheels != wheel]
        paper_readout = fit_paper_readout(train)
        default_theory = build_theory(fit_default_readout(train))
        means[0, is_held_out] = paper_readout.predict_means(scenarios[is_held_out].design)
        means[1, is_held_out] = (
            _predict_distributions(default_theory, scenarios[is_held_out]) @ SCALE.values
        )
        posteriors[0, is_held_out] = task.compute_posteriors(
            _fit_zeta(paper_readout, task, ~is_held_out), Judge()
        )[is_held_out]
        posteriors[1, is_held_out] = task.compute_posteriors(
            default_theory, task.fit_judge(default_theory, ~is_held_out)
        )[is_held_out]

    noise_floor = ItemRatings(trials.scenarios, trials.ratings).estimate_noise_floor()
    errors = compute_rmse(means.reshape(2, -1), task.profiles.ravel())
    yield HeldOutScore("Exp 1, new wheels", "RMSE", errors[0], errors[1], 0.43, noise_floor)

    task_name = "Exp 2, new wheels"
    human_posterior = task.human_probabilities.ravel()
    posteriors = posteriors.reshape(2, -1)
    halves = to_probabilities(task.estimates.sample_half_means(_SPLIT_COUNT, rng))
    r = compute_correlation(posteriors, human_posterior)
    errors = compute_rmse(posteriors, human_posterior)
    yield HeldOutScore(task_name, "r", r[0], r[1], 0.93, compute_noise_ceiling(halves))
    noise_floor = float(np.sqrt(np.nanmean((halves[0] - halves[1]) ** 2)) / 2)
    yield HeldOutScore(task_name, "RMSE", errors[0], errors[1], 0.066, noise_floor)


def _fit_zeta(paper_readout: PaperReadout, task: ReverseTask, scenario_mask: Bools) -> Theory:
    """Return the paper's theory with the zeta that minimizes the RMSE on `scenario_mask`."""

    def compute_error(zeta: float) -> float:
        posteriors = task.compute_posteriors(
            build_theory(replace(paper_readout, zeta=zeta)), Judge()
        )
        return float(
            compute_rmse(
                posteriors[scenario_mask].ravel(), task.human_probabilities[scenario_mask].ravel()
            )
        )

    best_zeta = minimize_scalar(compute_error, bounds=(1, 5), options={"xatol": 0.01}).x
    return build_theory(replace(paper_readout, zeta=best_zeta))


def _score_held_out_pairs(experiment: int, analysis: IntegrationAnalysis) -> Iterator[HeldOutScore]:
    """Yield scores on two-source trials, of models fitted to single-source trials."""
    for index, measure in enumerate(MEASURES):
        paper_score, default_score, baseline_score = (
            analysis.held_out_scores[model][index, 0] for model in ("product", "mixture", "average")
        )
        target, noise_limit = _CUE_TARGETS[experiment][index], analysis.noise_ceiling[index]
        yield HeldOutScore(
            f"Exp {experiment}",
            measure,
            paper_score,
            default_score,
            target,
            noise_limit,
            baseline_score,
        )
