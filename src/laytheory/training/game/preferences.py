"""Fitting of players' preferences to ultimatum responses. Valence ratings are never used."""

from dataclasses import astuple

import numpy as np
from scipy.optimize import minimize

from laytheory.datasets.ultimatum import ANSWERS, OFFERS
from laytheory.theories.game.games import Game
from laytheory.theories.game.inference import GameInference
from laytheory.theories.game.players import PlayerPopulation
from laytheory.theories.game.preferences import SocialPreferences
from laytheory.theories.game.situations import GameSetting
from laytheory.utils.arrays import Floats, Ints, logsumexp

_ZERO_PAYOFFS = (0.0,) * len(OFFERS)
RESPONDER_GAME = Game(
    ANSWERS,
    tuple(map(str, OFFERS)),
    (tuple(offer / 100 for offer in OFFERS), _ZERO_PAYOFFS),
    (tuple(1 - offer / 100 for offer in OFFERS), _ZERO_PAYOFFS),
    first="opponent",
)
# Without this rate of accidental responses, one error could outweigh a person's other responses.
_LAPSE_RATE = 0.005


def predict_responses(
    population: PlayerPopulation, preferences: SocialPreferences | None, visibility: float
) -> Floats:
    """Return the probability of each answer to offers from $1, as `[answer, offer, particle]`."""
    return GameInference(
        population, GameSetting(RESPONDER_GAME, visibility), 1.0, preferences
    ).policy


def fit_preferences(answers: Ints, population: PlayerPopulation) -> SocialPreferences:
    """Fit by maximum likelihood, treating each person as one anonymous particle on all trials.

    Within-person consistency is what distinguishes choice noise from differences between people.
    """
    patterns, pattern_counts = np.unique(
        answers.reshape(len(answers), -1), axis=0, return_counts=True
    )

    def compute_loss(log_parameters: Floats) -> float:
        policy = predict_responses(population, SocialPreferences(*np.exp(log_parameters)), 0)
        probabilities = _LAPSE_RATE + (1 - 2 * _LAPSE_RATE) * policy
        log_probabilities = np.log(probabilities).reshape(patterns.shape[1], -1)
        log_likelihood = patterns.astype(float) @ log_probabilities
        return float(-pattern_counts @ logsumexp(log_likelihood))

    solution = minimize(compute_loss, np.log(astuple(SocialPreferences())), method="L-BFGS-B")
    return SocialPreferences(*np.exp(solution.x).round(3).tolist())
