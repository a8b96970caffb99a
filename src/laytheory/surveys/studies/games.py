"""Split-or-steal surveys, from Houlihan et al. (2023) and Chen et al. (2024)."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from laytheory.core.scale_parsing import DeclaredScale
from laytheory.datasets.downloads import DATA_DIRECTORY_ENV_VAR
from laytheory.datasets.split_or_steal import GameData
from laytheory.scenario.api import predict
from laytheory.surveys.design import (
    DEFAULT_JUDGE,
    PAPER_JUDGE,
    Judgments,
    Preset,
    Survey,
    SurveyTrial,
    expand_choice_counts,
)
from laytheory.surveys.forms import ChoiceForm, RatingForm, build_identity_labels
from laytheory.theories import game
from laytheory.theories.game.readout import EMOTIONS
from laytheory.training.game.fitting import predict_task_means
from laytheory.training.game.planning_tasks import (
    POTS,
    ChoiceShares,
    predict_choice_shares,
    read_choice_shares,
)
from laytheory.utils.arrays import Floats, divide_or_zero
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath
from laytheory.utils.options import format_option
from laytheory.utils.parameters import load_parameters

_SLIDER_SCALE = DeclaredScale(0.0, 100.0)
_RULES_TEXT = (
    "On a television show, Alex and Jo play for a jackpot. Each secretly chooses to split it or "
    "to steal it. If both split, each gets half. If only one steals, that player gets it all and "
    "the other gets nothing. If both steal, neither gets anything."
)
# Each pair is Alex's action and Jo's, in the order of the data set's outcome indices.
_OUTCOMES = list(product(("split", "steal"), repeat=2))
_OPPOSITE_ACTION = {"split": "steal", "steal": "split"}
_INTERVENTIONS = ("keep", "flip_self", "flip_other")
_DIGITIZED_DATA_NOTE = (
    "People's shares were read from the paper's figures, and their numbers worked out from those "
    "shares. The paper's model is its own published probabilities."
)
_TYPICAL_PANEL_SIZES = {"counterfactual": 13, "design": 36}


def build_emotions_survey(data_directory: StrPath | None) -> Survey:
    """Build the survey in which raters rate a player's emotions after a round."""
    human_trials = GameData(data_directory).exp11
    pots, outcomes, trial_indices = human_trials.group_by_cell()
    form, trials = RatingForm(build_identity_labels(EMOTIONS), _SLIDER_SCALE), []
    for pot, outcome in zip(pots.tolist(), outcomes, strict=True):
        player, opponent = _OUTCOMES[outcome]
        question = (
            f"{_describe_round(pot, player, opponent)}\nHow strongly does Alex feel each emotion?"
        )
        trials.append(
            SurveyTrial({"pot": pot, "player": player, "opponent": opponent}, question, form)
        )
    return Survey(
        name="split-or-steal",
        title="how a player feels about a round (Houlihan et al. 2023, experiment 11)",
        trials=trials,
        columns=EMOTIONS,
        human_judgments=Judgments(trial_indices, _SLIDER_SCALE.high * human_trials.ratings),
        theories={
            PAPER_JUDGE: partial(_predict_emotions, "paper"),
            DEFAULT_JUDGE: partial(_predict_emotions, None),
        },
        notes=["Both theories were fitted to these people's ratings, among others."],
    )


def build_interventions_survey(data_directory: StrPath | None) -> Survey:
    """Build the survey in which raters choose which action to change to cause an emotion."""
    trials = []
    for (emotion_index, emotion), (outcome_index, (player, opponent)) in product(
        enumerate(EMOTIONS), enumerate(_OUTCOMES)
    ):
        # Participants saw one of the four pots at random, so the trials cycle through them.
        pot = float(POTS[(emotion_index + outcome_index) % len(POTS)])
        question = (
            f"{_describe_round(pot, player, opponent)}\n"
            "You may change one player's choice, or neither. "
            f"What would make Alex feel the most {emotion}?"
        )
        labels = {
            "keep": "change nothing",
            "flip_self": f"have Alex {_OPPOSITE_ACTION[player]} instead",
            "flip_other": f"have Jo {_OPPOSITE_ACTION[opponent]} instead",
        }
        values = {"goal": emotion, "pot": pot, "player": player, "opponent": opponent}
        trials.append(SurveyTrial(values, question, ChoiceForm(labels), group=emotion))
    title = "what to change so that a player feels an emotion (Chen et al. 2024, Experiment 1)"
    return _build_planning_survey(
        "interventions",
        title,
        trials,
        lambda shares: shares.counterfactual.reshape(-1, len(_INTERVENTIONS)),
        _TYPICAL_PANEL_SIZES["counterfactual"],
        data_directory,
    )


def build_designs_survey(data_directory: StrPath | None) -> Survey:
    """Build the survey in which raters choose both players' actions to cause an emotion."""
    labels = {
        f"{player}, {opponent}": f"Alex {player}s and Jo {opponent}s"
        for player, opponent in _OUTCOMES
    }
    trials = _build_design_trials("What should the players do?", ChoiceForm(labels))
    title = "which round would bring about an emotion (Chen et al. 2024, Experiment 2)"
    panel_size = _TYPICAL_PANEL_SIZES["design"]
    return _build_planning_survey(
        "designs", title, trials, lambda shares: shares.outcomes, panel_size, data_directory
    )


def build_jackpots_survey(data_directory: StrPath | None) -> Survey:
    """Build the survey in which raters choose a low or high jackpot to cause an emotion."""
    labels = {"low": "a jackpot of $124", "high": "a jackpot of $61,430"}
    trials = _build_design_trials("Which jackpot should they play for?", ChoiceForm(labels))
    title = "which jackpot would bring about an emotion (Chen et al. 2024, Experiment 2)"
    panel_size = _TYPICAL_PANEL_SIZES["design"]
    return _build_planning_survey(
        "jackpots", title, trials, lambda shares: shares.jackpots, panel_size, data_directory
    )


def _describe_round(pot: float, player: str, opponent: str) -> str:
    return (
        f"{_RULES_TEXT}\nThe jackpot is ${pot:,.0f}. Alex chose to {player}, and Jo to {opponent}."
    )


def _build_design_trials(question: str, form: ChoiceForm) -> list[SurveyTrial]:
    task = (
        "You are designing a round, with its jackpot and both choices, so that Alex feels as much"
    )
    return [
        SurveyTrial(
            {"goal": emotion}, f"{_RULES_TEXT}\n{task} {emotion} as possible. {question}", form
        )
        for emotion in EMOTIONS
    ]


def _build_planning_survey(
    name: str,
    title: str,
    trials: list[SurveyTrial],
    select_task: Callable[[ChoiceShares], Floats],
    typical_size: int,
    data_directory: StrPath | None,
) -> Survey:
    """Build a survey for one of the three tasks of Chen et al. (2024).

    `select_task` extracts that task's shares, of shape `[trial, option]`, from those of all three.
    """
    published_shares = read_choice_shares(data_directory)
    if published_shares is None:
        raise InputError(
            f"the choices of Chen et al. (2024) have no download. Set {format_option('data')} or "
            f"{DATA_DIRECTORY_ENV_VAR} to the directory that contains interventions/.",
            option="data",
        )

    def select_rows(shares: ChoiceShares, requested_trials: Sequence[SurveyTrial]) -> Floats:
        row_indices = [trials.index(trial) for trial in requested_trials]
        return _fill_missing_shares(select_task(shares))[row_indices]

    counts = [
        _infer_choice_counts(shares, typical_size)
        for shares in select_task(published_shares["human"])
    ]
    return Survey(
        name=name,
        title=title,
        trials=trials,
        columns=list(trials[0].form.labels),
        human_judgments=expand_choice_counts(np.array(counts)),
        theories={
            PAPER_JUDGE: partial(select_rows, published_shares["paper_full"]),
            DEFAULT_JUDGE: lambda requested_trials: select_rows(
                _predict_default_shares(), requested_trials
            ),
        },
        notes=[_DIGITIZED_DATA_NOTE],
    )


def _predict_default_shares() -> ChoiceShares:
    """Predict the shares. As in the replication, the stakes bias affects only the jackpots."""
    means, parameters = predict_task_means(game.load_theory(None)), load_parameters("game", None)
    unbiased_shares = predict_choice_shares(means, parameters["rationality"])
    biased_shares = predict_choice_shares(means, parameters["rationality"], parameters["stakes"])
    return ChoiceShares(
        unbiased_shares.counterfactual, unbiased_shares.outcomes, jackpots=biased_shares.jackpots
    )


def _fill_missing_shares(shares: Floats) -> Floats:
    """Divide each row's remaining probability among the NaNs in `shares[trial, option]`.

    The paper's figures omit the options that nobody chose.
    """
    is_missing = np.isnan(shares)
    remainder = np.maximum(1 - np.nansum(shares, axis=1, keepdims=True), 0)
    missing_counts: Floats = is_missing.astype(float).sum(axis=1, keepdims=True)
    return np.where(is_missing, divide_or_zero(remainder, missing_counts), shares)


def _infer_choice_counts(shares: Floats, typical_size: int) -> Floats:
    """Return the counts that best reproduce `shares`, preferring a total near `typical_size`."""
    sizes = np.arange(2, 2 * typical_size + 1)
    counts = np.rint(sizes[:, None] * shares)
    max_errors = np.abs(counts / sizes[:, None] - shares).max(axis=1).round(3)
    return counts[np.lexsort([np.abs(sizes - typical_size), max_errors])[0]]


def _predict_emotions(preset: Preset, trials: Sequence[SurveyTrial]) -> Floats:
    scenarios = [{"situation": {"game": "split-or-steal", **trial.values}} for trial in trials]
    results = predict(scenarios, theory="game", preset=preset)
    return _SLIDER_SCALE.high * np.array([list(result.means.values()) for result in results])
