"""Fitting of the game theory, for both held-out scoring and `refit`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from laytheory.core.cases import Case, Situation
from laytheory.core.composition import ComposedTheory
from laytheory.core.inference.predict import predict_cases
from laytheory.core.rules import Mixture
from laytheory.core.theory import Judge
from laytheory.datasets.split_or_steal import EmotionTrials, GameData
from laytheory.datasets.ultimatum import UltimatumData
from laytheory.fitting.rule_calibration import calibrate_mixture_rule
from laytheory.readouts.particles import AnchoredRegression, MixtureRegression, ParticleRegression
from laytheory.stats.metrics import ItemRatings, compute_concordance
from laytheory.theories.game.appraiser import GameAppraiser
from laytheory.theories.game.games import SPLIT_OR_STEAL
from laytheory.theories.game.players import PlayerPopulation
from laytheory.theories.game.readout import SCALE, GameReadout
from laytheory.training.game import planning_tasks
from laytheory.training.game.anchored_regression import fit_means, fit_signed_means, fit_spread
from laytheory.training.game.cells import RatedCells
from laytheory.training.game.mixture_regression import fit_mixture
from laytheory.training.game.planning_tasks import LapseChoiceModel
from laytheory.training.game.preferences import fit_preferences
from laytheory.training.game.priors import sample_population
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.parameters import get_parameters_filename, load_parameters

LESIONS = (None, "inverse-planning", "social")
TYPICAL_EFFECTS = (0.5, 1.0, 2.0)
_MIN_PAPER_POT = 457
_CALIBRATION_TRIAL_COUNT = 500


def build_situations(pots: Floats, outcomes: Ints, lesion: str | None = None) -> list[Situation]:
    """Build one split-or-steal situation for each pot and row-major outcome index."""
    actions, extra = SPLIT_OR_STEAL.actions, {"lesion": lesion} if lesion else {}
    return [
        {
            "game": "split-or-steal",
            "pot": pot,
            "player": actions[outcome // 2],
            "opponent": actions[outcome % 2],
        }
        | extra
        for pot, outcome in zip(pots.tolist(), outcomes.tolist(), strict=True)
    ]


def build_theory(
    population: PlayerPopulation, regressions: Mapping[str, ParticleRegression]
) -> ComposedTheory:
    """Build a game theory from `regressions`, with uniform base rates."""
    uniform = np.full(SCALE.shape, 1 / len(SCALE.levels))
    return ComposedTheory(GameAppraiser(population), GameReadout(regressions, uniform))


def build_single_readout_theory(
    population: PlayerPopulation, readout: ParticleRegression
) -> ComposedTheory:
    """Build a game theory that uses `readout` for the full model and for every lesion."""
    return build_theory(population, {lesion or "full": readout for lesion in LESIONS})


def predict_distributions(
    theory: ComposedTheory, pots: Floats, outcomes: Ints, lesion: str | None = None
) -> Floats:
    """Predict each cell's rating distributions, of shape `[cell, emotion, level]`."""
    cases = list(map(Case, build_situations(pots, outcomes, lesion)))
    return np.array([result.probabilities for result in predict_cases(theory, cases)])


def compute_model_and_human_means(
    theory: ComposedTheory, trials: EmotionTrials, lesion: str | None = None
) -> tuple[Floats, Floats]:
    """Return the predicted and the observed mean ratings, each of shape `[cell, emotion]`."""
    pots, outcomes, cell_indices = trials.group_by_cell()
    model_means = predict_distributions(theory, pots, outcomes, lesion) @ SCALE.values
    return model_means, ItemRatings(cell_indices, trials.ratings).means


def predict_task_means(theory: ComposedTheory, lesion: str | None = None) -> Floats:
    """Predict the means at the planning tasks' pots, of shape `[pot, outcome, emotion]`."""
    distributions = predict_distributions(
        theory, planning_tasks.POTS.repeat(4), np.tile(np.arange(4), 4), lesion
    )
    return (distributions @ SCALE.values).reshape(4, 4, -1)


def fit_default_readout(
    trials: EmotionTrials,
    population: PlayerPopulation,
    lesion: str | None = None,
    with_spread: bool = True,
) -> AnchoredRegression:
    """Fit the default readout. If `with_spread` is false, only its means are valid."""
    feature_set = "two scales of money" if lesion == "social" else "two scales"
    cells = RatedCells.from_trials(trials, population, feature_set, lesion)
    return fit_spread(fit_means(cells), cells) if with_spread else fit_means(cells)


def fit_paper_readout(
    trials: EmotionTrials, population: PlayerPopulation, lesion: str | None = None
) -> MixtureRegression:
    """Fit the mixture regression of Houlihan et al. (2023)."""
    feature_set = "published money" if lesion == "social" else "published"
    return fit_mixture(RatedCells.from_trials(trials, population, feature_set, lesion))


def fit_transfer_readout(
    trials: EmotionTrials, population: PlayerPopulation, with_spread: bool = True
) -> AnchoredRegression:
    """Fit the readout for unrated games, with its prior chosen by leave-one-outcome-out fits."""
    outcomes = np.unique(trials.outcomes)
    training_folds = [
        RatedCells.from_trials(trials[trials.outcomes != outcome], population, "relative")
        for outcome in outcomes
    ]

    def score_effect(effect: float) -> float:
        pairs = [
            compute_model_and_human_means(
                build_single_readout_theory(population, fit_signed_means(cells, effect)),
                trials[trials.outcomes == outcome],
            )
            for outcome, cells in zip(outcomes, training_folds, strict=True)
        ]
        return compute_concordance(*map(np.concatenate, zip(*pairs, strict=True)))

    cells = RatedCells.from_trials(trials, population, "relative")
    readout = fit_signed_means(cells, max(TYPICAL_EFFECTS, key=score_effect))
    return fit_spread(readout, cells, tied=True) if with_spread else readout


def fit_parameter_files(
    data: GameData,
    ultimatum: UltimatumData,
    human_shares: planning_tasks.ChoiceShares | None,
    judge: Judge,
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and content of the players' file and of each preset's file.

    If `human_shares` is None, the planner's bundled parameters are retained.
    """
    population, trials = sample_population(data), data.exp7 + data.exp11
    yield get_parameters_filename("players", None), asdict(population)
    large_pot_trials = trials[trials.pots >= _MIN_PAPER_POT]
    default = {
        lesion or "full": fit_default_readout(trials, population, lesion) for lesion in LESIONS
    }
    paper = {
        lesion or "full": fit_paper_readout(large_pot_trials, population, lesion)
        for lesion in LESIONS
    }
    readouts_by_preset: dict[str | None, Mapping[str, Any]] = {
        None: default | {"transfer": fit_transfer_readout(trials, population)},
        "paper": paper,
    }
    for preset, readouts in readouts_by_preset.items():
        theory = build_theory(population, readouts)
        base_rates = predict_distributions(theory, *trials.group_by_cell()[:2]).mean(axis=0)
        rule = Mixture()
        if not preset:
            sample = trials[:: len(trials.pots) // _CALIBRATION_TRIAL_COUNT]
            theory = replace(theory, readout=GameReadout(readouts, base_rates))
            rule = calibrate_mixture_rule(
                theory, build_situations(sample.pots, sample.outcomes), sample.ratings
            )
        if human_shares is None:
            rationality, stakes = (
                load_parameters("game", preset)[key] for key in ("rationality", "stakes")
            )
        else:
            means = predict_task_means(theory)
            choice_model = (
                LapseChoiceModel(theory.planner.rationality)
                if preset
                else planning_tasks.fit_choice_model(means, human_shares)
            )
            rationality = choice_model.rationality
            stakes = planning_tasks.fit_stakes_bias(means, human_shares, choice_model)
        content = {
            "readouts": {name: asdict(readout) for name, readout in readouts.items()},
            "base_rates": base_rates,
            "rule": asdict(rule),
            "human": asdict(judge),
            "rationality": rationality,
            "stakes": stakes,
        }
        if not preset:
            content["preferences"] = asdict(fit_preferences(ultimatum.answer_counts, population))
        yield get_parameters_filename("game", preset), content
