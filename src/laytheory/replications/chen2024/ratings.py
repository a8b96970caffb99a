"""Evaluation of readouts on the ratings of an experiment that they were not fitted to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from laytheory.core.batch import CaseBatch
from laytheory.core.cases import Case
from laytheory.core.composition import ComposedTheory
from laytheory.datasets.split_or_steal import MAX_RATING, EmotionTrials, GameData
from laytheory.readouts.particles import MixtureRegression
from laytheory.stats.metrics import ItemRatings, compute_concordance
from laytheory.stats.ordinal import convert_cdf_to_pmf
from laytheory.theories.game.games import SPLIT_OR_STEAL
from laytheory.theories.game.inference_cache import InferenceNode
from laytheory.theories.game.players import PlayerPopulation
from laytheory.theories.game.preferences import SocialPreferences
from laytheory.theories.game.readout import SCALE
from laytheory.theories.game.situations import GameSetting
from laytheory.training.game.fitting import (
    build_single_readout_theory,
    build_situations,
    compute_model_and_human_means,
    fit_transfer_readout,
)
from laytheory.utils.arrays import Floats, Ints, logsumexp


@dataclass(frozen=True)
class BaselineRegression:
    """A baseline with an intercept and a slope on the log of the pot for each outcome.

    If `is_additive`, an outcome's intercept is the sum of its two actions' effects and all outcomes
    share one slope, so the model can predict a held-out outcome.
    """

    trials: EmotionTrials
    is_additive: bool = False

    def predict_means(self, pots: Floats, outcomes: Ints) -> Floats:
        """Return the predicted means, of shape `[round, emotion]`."""
        return self._build_design(pots, outcomes) @ self._coefficients

    def compute_model_and_human_means(self, trials: EmotionTrials) -> tuple[Floats, Floats]:
        """Return the predicted and the observed means of each pot and outcome in `trials`."""
        pots, outcomes, cell_indices = trials.group_by_cell()
        return self.predict_means(pots, outcomes), ItemRatings(cell_indices, trials.ratings).means

    @cached_property
    def _coefficients(self) -> Floats:
        design = self._build_design(self.trials.pots, self.trials.outcomes)
        return np.linalg.lstsq(design, self.trials.ratings)[0]

    def _build_design(self, pots: Floats, outcomes: Ints) -> Floats:
        action_codes = np.array([[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]])
        indicators = (action_codes if self.is_additive else np.eye(4))[outcomes]
        return np.hstack(
            [indicators, np.log(pots)[:, None] * (1 if self.is_additive else indicators)]
        )


def compute_noise_ceiling(trials: EmotionTrials) -> float:
    """Estimate the concordance of the true means with the sample means."""
    cell_ratings = ItemRatings(trials.group_by_cell()[2], trials.ratings)
    noise_variance = cell_ratings.estimate_noise_floor() ** 2
    signal_variance = float(cell_ratings.means.var()) - noise_variance
    return 2 * signal_variance / (2 * signal_variance + noise_variance)


def compute_log_likelihood(theory: ComposedTheory, trials: EmotionTrials) -> float:
    """Return the joint log-likelihood of each trial's 20 ratings, averaged per rating.

    It uses the same distribution of feelings as `predict`, `explain` and `plan`.
    """
    pots, outcomes, cell_indices = trials.group_by_cell()
    cases = list(map(Case, build_situations(pots, outcomes)))
    possibilities = CaseBatch(theory, cases).possibilities
    one_hot, total = np.eye(len(SCALE.levels)), 0.0
    for world_index in range(len(pots)):
        feelings = possibilities.feelings(np.array([world_index]))
        for levels in trials.levels[cell_indices == world_index]:
            likelihood_by_trait = feelings.expect(one_hot[levels][None])[0].prod(-1)
            total += np.log(likelihood_by_trait @ feelings.traits[0])
    return total / trials.levels.size


def compute_paper_log_likelihood(
    readout: MixtureRegression, population: PlayerPopulation, trials: EmotionTrials
) -> float:
    """Return the log-likelihood per rating under the paper's Gaussian mixture.

    The Gaussians are discretized midway between the levels, and their tails go to the end levels.
    """
    pots, outcomes, cell_indices = trials.group_by_cell()
    cutpoints, total = SCALE.values[:-1] + 0.5 / MAX_RATING, 0.0
    for world_index, (pot, outcome) in enumerate(zip(pots, outcomes, strict=True)):
        node = InferenceNode(population, SocialPreferences(), GameSetting(SPLIT_OR_STEAL), pot)
        means = readout.compute_particle_means(node, outcome)
        cdf = ndtr((cutpoints - means[..., None]) / readout.sd[:, None, None])
        level_log_probabilities = np.log(np.maximum(convert_cdf_to_pmf(cdf), 1e-300))
        observed_levels = trials.levels[cell_indices == world_index]
        # The result has shape `[trial, emotion, particle]`.
        log_probabilities = level_log_probabilities[np.arange(len(means)), :, observed_levels]
        log_joint = log_probabilities.sum(axis=1) + np.log(node.weights[outcome])
        total += float(logsumexp(log_joint).sum())
    return total / trials.levels.size


def evaluate_held_out_outcomes(
    dataset: GameData,
    fit_and_predict: Callable[[EmotionTrials, EmotionTrials], tuple[Floats, Floats]],
) -> float:
    """Predict each outcome of experiment 11 from the other three of experiment 7.

    Return the concordance of the pooled predictions with the human means.
    """
    mean_pairs = [
        fit_and_predict(
            dataset.exp7[dataset.exp7.outcomes != outcome],
            dataset.exp11[dataset.exp11.outcomes == outcome],
        )
        for outcome in range(4)
    ]
    return compute_concordance(*map(np.concatenate, zip(*mean_pairs, strict=True)))


def evaluate_transfer_readout(dataset: GameData, population: PlayerPopulation) -> float:
    """Return the transfer readout's concordance on held-out outcomes."""

    def fit_and_predict(train: EmotionTrials, test: EmotionTrials) -> tuple[Floats, Floats]:
        readout = fit_transfer_readout(train, population, with_spread=False)
        return compute_model_and_human_means(build_single_readout_theory(population, readout), test)

    return evaluate_held_out_outcomes(dataset, fit_and_predict)
