"""Tests of the `game` theory on held-out rejections, and on valence, which is never fitted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from laytheory.core.composition import ComposedTheory
from laytheory.datasets.ultimatum import ANSWERS, OFFERS, UltimatumData, compute_rejection_rates
from laytheory.replications.findings import Finding, Replication
from laytheory.scenario.api import explain, predict
from laytheory.stats.metrics import compute_correlation, compute_rmse
from laytheory.theories import game
from laytheory.theories.game.appraiser import GameAppraiser
from laytheory.theories.game.players import load_population
from laytheory.training.game.preferences import RESPONDER_GAME, fit_preferences, predict_responses
from laytheory.utils.arrays import Floats, normalize
from laytheory.utils.display import TextTable
from laytheory.utils.files import StrPath

_FOLD_COUNT = 5
_REJECTION_RMSE_TARGET, _VALENCE_R_TARGET = 0.06, 0.92
# The word that participants rated, for each of the game's emotions that has an equivalent.
_WORD_BY_EMOTION = {
    "joy": "happy",
    "excitement": "enthusiastic",
    "relief": "relaxed",
    "fury": "angry",
    "devastation": "sad",
    "annoyance": "annoyed",
    "disappointment": "disappointed",
    "disgust": "disgusted",
    "surprise": "surprised",
}
_ULTIMATUM_GAME = {
    "player": {"actions": RESPONDER_GAME.actions, "payoffs": RESPONDER_GAME.player_payoffs},
    "opponent": {"actions": RESPONDER_GAME.replies, "payoffs": RESPONDER_GAME.opponent_payoffs},
    "first": "opponent",
}


class Heffner2022Details(NamedTuple):
    """The data for the figure. The sources are people and then the bundled theory.

    Attributes:
        rejection_rates: An array of shape `[source, offer]`.
        valence: An array of shape `[source, answer, offer]`.
    """

    rejection_rates: Floats
    valence: Floats


def replicate(data_directory: StrPath | None, seed: int) -> Replication:
    """Compare the predicted rejection rates and valence with those of the participants."""
    dataset, default_theory = UltimatumData.read(data_directory), game.load_theory(None)
    predicted_valence = _predict_valence(default_theory, dataset.word_valences)
    offers = np.tile(OFFERS, len(ANSWERS))
    valence_r, offer_r = (
        float(compute_correlation(predictor.ravel(), dataset.valence.ravel()))
        for predictor in (predicted_valence, offers)
    )
    default_rmse, paper_rmse = _compute_held_out_rmse(default_theory, dataset)
    findings = [
        Finding(
            "Held-out participants, against the choices of Houlihan et al. (2023)",
            "refusals over the ten offers, RMSE",
            paper_rmse,
            default_rmse,
            default_rmse <= _REJECTION_RMSE_TARGET,
            f"the target is {_REJECTION_RMSE_TARGET}",
        ),
        Finding(
            "Never fitted, against the offer alone",
            "valence over the 20 offers and answers, r",
            offer_r,
            valence_r,
            valence_r >= _VALENCE_R_TARGET,
            f"the target is {_VALENCE_R_TARGET}",
        ),
    ]
    rejection_rates = np.array(
        [compute_rejection_rates(dataset.answer_counts), _predict_rejection_rates(default_theory)]
    )
    rows = [
        [f"{offer}¢", f"{human_rate:.2f}", f"{model_rate:.2f}"]
        for offer, human_rate, model_rate in zip(OFFERS, *rejection_rates, strict=True)
    ]
    return Replication(
        "heffner2022",
        "Heffner & FeldmanHall (2022): refusals and valence in the ultimatum game",
        findings,
        [TextTable("The share of offers refused", ["offer", "people", "shipped theory"], rows)],
        Heffner2022Details(rejection_rates, np.array([dataset.valence, predicted_valence])),
    )


def _compute_held_out_rmse(
    default_theory: ComposedTheory, dataset: UltimatumData
) -> tuple[float, float]:
    """Return the rejection rates' RMSE for the cross-validated theory and for the paper's."""
    population, fold_ids = load_population(), np.arange(len(dataset.answer_counts)) % _FOLD_COUNT
    human_rates, default_rates = [], []
    for fold in range(_FOLD_COUNT):
        preferences = fit_preferences(dataset.answer_counts[fold_ids != fold], population)
        fold_theory = replace(default_theory, appraiser=GameAppraiser(population, preferences))
        default_rates.append(_predict_rejection_rates(fold_theory))
        human_rates.append(compute_rejection_rates(dataset.answer_counts[fold_ids == fold]))
    paper_rates = np.tile(
        predict_responses(population, None, visibility=1)[1].mean(axis=-1), _FOLD_COUNT
    )
    observed = np.concatenate(human_rates)
    default_rmse = float(compute_rmse(np.concatenate(default_rates), observed))
    return default_rmse, float(compute_rmse(paper_rates, observed))


def _predict_rejection_rates(theory: ComposedTheory) -> Floats:
    """Return the probability of rejecting each offer, from `explain` with default settings."""
    scenarios = [{"situation": {"opponent": offer}} for offer in OFFERS]
    results = explain(scenarios, theory=theory, situation={"game": _ULTIMATUM_GAME})
    return np.array([result.explanations[1].posterior for result in results])


def _predict_valence(theory: ComposedTheory, word_valences: dict[str, float]) -> Floats:
    """Return the emotion-weighted mean of `word_valences`, of shape `[answer, offer]`."""
    scenarios = [
        {"situation": {"player": answer, "opponent": offer}}
        for answer in ANSWERS
        for offer in OFFERS
    ]
    results = predict(scenarios, theory=theory, situation={"game": _ULTIMATUM_GAME})
    weights = normalize(
        np.array([[result[emotion] for emotion in _WORD_BY_EMOTION] for result in results])
    )
    valences = weights @ [word_valences[word] for word in _WORD_BY_EMOTION.values()]
    return valences.reshape(len(ANSWERS), -1)
