"""The mixture rule, compared with sums over every row and every combination of levels."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest

import laytheory
from laytheory import DenseFeelings, Evidence, Judge, Possibilities, Scale
from laytheory.core.evidence import Trust
from laytheory.core.rules import Mixture

SCALE = Scale(("joy", "fear", "pride"), (0, 2, 3))
EMOTION_COUNT, LEVEL_COUNT = SCALE.shape
CAUSE_COUNT, TRAIT_COUNT = 3, 2


class RandomMixtureTheory:
    scale, inferable, rule, human = SCALE, ("cause",), Mixture(), Judge()

    def __init__(self, rng, spread):
        self.prior = rng.dirichlet(np.ones(CAUSE_COUNT))
        self.traits = rng.dirichlet(np.ones(TRAIT_COUNT), CAUSE_COUNT)
        shared_distribution = rng.dirichlet(np.ones(LEVEL_COUNT), EMOTION_COUNT)
        row_distributions = rng.dirichlet(
            np.ones(LEVEL_COUNT), (CAUSE_COUNT, TRAIT_COUNT, EMOTION_COUNT)
        )
        self.probabilities = (1 - spread) * shared_distribution + spread * row_distributions
        self.base_rates = self.probabilities.mean((0, 1))

    def possibilities(self, situations):
        causes = np.tile(range(CAUSE_COUNT), len(situations))
        return Possibilities(
            np.repeat(range(len(situations)), CAUSE_COUNT),
            self.prior[causes],
            lambda indices: DenseFeelings(
                self.probabilities[causes[indices]], self.traits[causes[indices]]
            ),
            variables={"cause": causes},
        )


@dataclass
class FixedEvidenceCue:
    ratio: np.ndarray
    strength: np.ndarray
    trust: Trust

    def evidence(self, scale, preset):
        return Evidence("hint", self.ratio, self.strength, self.trust)

    def compute_likelihood(self, emotion, level):
        return 1 + self.strength[emotion] * (self.ratio[emotion, level] - 1)


def generate_cue(rng, is_trusted):
    ratio = LEVEL_COUNT * rng.dirichlet(np.ones(LEVEL_COUNT), EMOTION_COUNT)
    trust = Trust() if is_trusted else Trust(*rng.uniform(0.1, 1, 3))
    return FixedEvidenceCue(ratio, rng.permutation([rng.choice([0, 1]), 1, rng.random()]), trust)


def compute_exact_posterior(theory, cues):
    """Return P(cause | cues), and P(level | cues) of shape `[emotion, level]`."""
    cause_weights, level_weights = np.zeros(CAUSE_COUNT), np.zeros(SCALE.shape)
    for cause, trait, *state in itertools.product(
        range(CAUSE_COUNT), range(TRAIT_COUNT), *[range(LEVEL_COUNT)] * EMOTION_COUNT
    ):
        probability = theory.prior[cause] * theory.traits[cause, trait]
        for emotion, level in enumerate(state):
            probability *= theory.probabilities[cause, trait, emotion, level]
            probability *= math.prod(
                cue.compute_likelihood(emotion, level) ** cue.trust.power for cue in cues
            )
        cause_weights[cause] += probability
        level_weights[range(EMOTION_COUNT), state] += probability
    return cause_weights / cause_weights.sum(), level_weights / cause_weights.sum()


def update_distribution(prior, cues, emotion):
    weights = [
        probability * math.prod(cue.compute_likelihood(emotion, level) for cue in cues)
        for level, probability in enumerate(prior[emotion])
    ]
    return np.array(weights) / sum(weights)


def compute_situation_certainty(theory, cause_posterior):
    marginals = np.einsum("ct,ctel->cel", theory.traits, theory.probabilities)
    means = marginals @ SCALE.values
    between_variance = cause_posterior @ ((means - cause_posterior @ means) ** 2).sum(axis=1)
    within_variance = cause_posterior @ (marginals @ SCALE.values**2 - means**2).sum(axis=1)
    return max(1 - 4 * between_variance / within_variance, 0)


def compute_expected_mixture(theory, trusted, fallible):
    """Return the marginals `[emotion, level]`, and whether any was clamped to its sources."""
    cause_posterior, situation = compute_exact_posterior(theory, trusted)
    _, joint_marginals = compute_exact_posterior(theory, trusted + fallible)
    masking_odds = compute_situation_certainty(theory, cause_posterior) * np.average(
        [cue.trust.situation_alone for cue in fallible],
        weights=[cue.strength.max() for cue in fallible],
    )
    distributions, is_clamped = [], False
    for emotion in range(EMOTION_COUNT):
        coverage = max(cue.strength[emotion] for cue in fallible)
        mixture = (
            coverage * update_distribution(situation, fallible, emotion)
            + (1 - coverage) * joint_marginals[emotion]
        )
        mixture += masking_odds * situation[emotion]
        for cue in fallible:
            odds = cue.trust.cue_alone * cue.strength[emotion]
            mixture += odds * update_distribution(theory.base_rates, [cue, *trusted], emotion)
        mixture /= mixture.sum()

        situation_mean, mixture_mean = situation[emotion] @ SCALE.values, mixture @ SCALE.values
        standalone = [
            update_distribution(theory.base_rates, [cue], emotion) for cue in trusted + fallible
        ]
        source_means = [
            situation_mean,
            *(distribution @ SCALE.values for distribution in standalone),
        ]
        clamped_mean = np.clip(
            mixture_mean, min(source_means) - SCALE.span / 4, max(source_means) + SCALE.span / 4
        )
        mixture_weight = (
            1
            if clamped_mean == mixture_mean
            else (clamped_mean - situation_mean) / (mixture_mean - situation_mean)
        )
        distributions.append(mixture_weight * mixture + (1 - mixture_weight) * situation[emotion])
        is_clamped |= mixture_weight < 1
    return np.array(distributions), is_clamped


@pytest.mark.parametrize("spread", [0.2, 1])
def test_mixture_matches_reference_equation(spread, rng):
    theory = RandomMixtureTheory(rng, spread)
    cases = [
        (
            [generate_cue(rng, True) for _ in range(trusted_count)],
            [generate_cue(rng, False) for _ in range(fallible_count)],
        )
        for trusted_count, fallible_count in itertools.product([0, 1, 2], [1, 2, 4])
    ]
    rising_cue = FixedEvidenceCue(
        np.tile([0.8, 1, 1.2], (EMOTION_COUNT, 1)), np.ones(EMOTION_COUNT), Trust(0.5, 0, 0.01)
    )
    falling_cue = FixedEvidenceCue(rising_cue.ratio[:, ::-1], rising_cue.strength, rising_cue.trust)
    cases += [([], [rising_cue] * 40), ([], [falling_cue] * 40)]
    scenarios = [{"cues": trusted + fallible} for trusted, fallible in cases]
    expected, is_clamped = zip(
        *(compute_expected_mixture(theory, *case) for case in cases), strict=True
    )
    for result, probabilities in zip(
        laytheory.predict(scenarios, theory=theory), expected, strict=True
    ):
        assert result.probabilities == pytest.approx(probabilities, abs=1e-5)
    assert 0 < sum(is_clamped) < len(cases)


def test_fully_trusted_cues_reduce_to_bayes_rule(rng):
    theory, cues = RandomMixtureTheory(rng, 1), [generate_cue(rng, True), generate_cue(rng, True)]
    result = laytheory.predict(theory=theory, cues=cues)
    assert result.probabilities == pytest.approx(compute_exact_posterior(theory, cues)[1])
