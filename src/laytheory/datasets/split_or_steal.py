"""A reader of the ratings of players' motives and emotions from Houlihan et al. (2023)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from laytheory.datasets.downloads import SPLIT_OR_STEAL
from laytheory.theories.game.readout import EMOTIONS
from laytheory.utils.arrays import Bools, Floats, Ints
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath, translate_os_errors

MAX_RATING = 48
_BELIEF_COLUMN = "BTS_actual_otherDecisionConfidence"
_PRACTICE_STIMULUS = "244_2"


@dataclass(frozen=True)
class MotiveTrials:
    """Trials in which observers rated a player's motives.

    Attributes:
        ratings: The ratings, of shape `[trial, motive]`.
        has_stolen: For each trial, whether the player stole.
        split_belief: For each trial, the player's belief that the opponent splits, from 0 to 5.
    """

    ratings: Ints
    has_stolen: Bools
    split_belief: Ints


@dataclass(frozen=True)
class EmotionTrials:
    """Trials in which observers rated a player's emotions.

    Attributes:
        levels: The ratings from 0 to 48, of shape `[trial, emotion]`.
        outcomes: For each trial, the index of the outcome in the payoff table, in row-major order.
        pots: For each trial, the size of the pot.
    """

    levels: Ints
    outcomes: Ints
    pots: Floats

    def __getitem__(self, rows: Bools | slice) -> EmotionTrials:
        return EmotionTrials(self.levels[rows], self.outcomes[rows], self.pots[rows])

    def __add__(self, other: EmotionTrials) -> EmotionTrials:
        return EmotionTrials(
            np.concatenate([self.levels, other.levels]),
            np.concatenate([self.outcomes, other.outcomes]),
            np.concatenate([self.pots, other.pots]),
        )

    @property
    def ratings(self) -> Floats:
        """The `levels`, rescaled to the range 0 to 1."""
        return self.levels / MAX_RATING

    def group_by_cell(self) -> tuple[Floats, Ints, Ints]:
        """Return the pot and outcome of each distinct cell, and each trial's cell index."""
        unique_cells, inverse_indices = np.unique(
            [self.pots, self.outcomes], axis=1, return_inverse=True
        )
        return unique_cells[0], unique_cells[1].astype(np.intp), inverse_indices.ravel()


class GameData:
    """Experiments 6 and 9 (motives in anonymous and public games), and 7 and 11 (emotions)."""

    def __init__(self, data_directory: StrPath | None = None) -> None:
        numbered_columns = [f"q{question_number}responseArray" for question_number in range(1, 21)]
        motive_columns = [
            f"q_{level}{motive}_Array" for level in "br" for motive in ("Money", "AIA", "DIA")
        ]
        self.anonymous = _build_motive_trials(
            _read_experiment(6, data_directory, [*numbered_columns[:3], _BELIEF_COLUMN])
        )
        self.public = _build_motive_trials(
            _read_experiment(9, data_directory, [*motive_columns, _BELIEF_COLUMN])
        )
        self.exp7 = _build_emotion_trials(_read_experiment(7, data_directory, numbered_columns))
        self.exp11 = _build_emotion_trials(
            _read_experiment(11, data_directory, [f"e_{emotion}" for emotion in EMOTIONS])
        )


def _read_experiment(
    experiment: int, data_directory: StrPath | None, columns: list[str]
) -> tuple[pd.DataFrame, Ints]:
    """Read the trials of participants who passed the checks, and their answers in `columns`."""
    paths = [
        SPLIT_OR_STEAL.resolve_file(f"exp{experiment}/{kind}_data_composite.csv", data_directory)
        for kind in ("participant", "trial")
    ]
    try:
        with translate_os_errors("read", paths[0].parent):
            participants, trials = (
                pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths
            )
        if experiment in (6, 7):
            is_valid = participants["subjectValidation1"] == "1"
        else:
            # An empty cell marks a correct answer, and -1 a question that was not presented.
            is_valid = participants.filter(regex=r"^val[0-4]\(").isin(["", "-1"]).all(axis=1)
            trials = trials[trials["stimulus"] != _PRACTICE_STIMULUS]
        trials = trials[
            trials["subjectId"].isin(
                participants["subjectId"][is_valid & (participants["Excluded"] == "0")]
            )
        ]
        return trials.astype({"pot": float}), trials[columns].to_numpy(dtype=float).astype(np.intp)
    except (KeyError, ValueError) as error:
        message = f"the data files cannot be read ({error}). Use the authors' files unmodified."
        raise InputError(message, source=str(paths[0].parent)) from None


def _build_motive_trials(trials_and_answers: tuple[pd.DataFrame, Ints]) -> MotiveTrials:
    trials, answers = trials_and_answers
    return MotiveTrials(answers[:, :-1], _is_steal(trials["decisionThis"]), 5 - answers[:, -1])


def _build_emotion_trials(trials_and_answers: tuple[pd.DataFrame, Ints]) -> EmotionTrials:
    trials, answers = trials_and_answers
    outcomes = 2 * _is_steal(trials["decisionThis"]) + _is_steal(trials["decisionOther"])
    return EmotionTrials(answers, outcomes.astype(np.intp), trials["pot"].to_numpy())


def _is_steal(decisions: pd.Series[str]) -> Bools:
    return (decisions == "Stole").to_numpy()
