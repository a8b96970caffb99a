"""A reader of the four experiments of Ong, Zaki & Goodman (2015)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from laytheory.datasets.downloads import WHEEL
from laytheory.theories.lottery.appraisals import SCALE, appraise_spins
from laytheory.theories.lottery.paper import build_design_matrix
from laytheory.utils.arrays import Bools, Floats, Ints
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath, translate_os_errors

EMOTION_COLUMNS = ["happy", "sad", "anger", "surprise", "disgust", "fear", "content", "disapp"]
ESTIMATE_COLUMNS = ["outcomeEstimate1", "outcomeEstimate2", "outcomeEstimate3"]
CUE_WORDS = ["cool", "awesome", "yay", "wow", "man", "oh", "damn", "dang", "meh", "yikes"]
HIDDEN_CUE = -1

_PRIZE_COLUMNS = ["payoff1", "payoff2", "payoff3"]
_PROBABILITY_COLUMNS = ["prob1", "prob2", "prob3"]
_COMMON_COLUMNS = ["workerid", "spinnerID", *_PRIZE_COLUMNS, *_PROBABILITY_COLUMNS, "win"]
_RATING_TRIAL_COLUMNS = [*_COMMON_COLUMNS, "angleProp", *EMOTION_COLUMNS]
_COLUMNS_BY_EXPERIMENT = {
    1: [*_RATING_TRIAL_COLUMNS, "winProb"],
    2: [*_COMMON_COLUMNS, *ESTIMATE_COLUMNS],
    3: [*_RATING_TRIAL_COLUMNS, "occludeWheel", "occludeFace", "faceID"],
    4: [*_RATING_TRIAL_COLUMNS, "occludeWheel", "occludeUtterance", "utteranceID"],
}


@dataclass(frozen=True)
class WheelTrials:
    """Rows of the data files, with `experiment`, `cue` (-1 if hidden) and `outcome_shown` added."""

    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Bools) -> WheelTrials:
        return WheelTrials(self.table[rows])

    def get_column(self, name: str) -> Ints:
        """Return the integer column `name` as an array."""
        return self.table[name].to_numpy()

    @property
    def ratings(self) -> Floats:
        """The ratings from 1 to 9, of shape `[trial, emotion]`."""
        return self.table[EMOTION_COLUMNS].to_numpy(dtype=float)

    @property
    def levels(self) -> Ints:
        """The level indices from 0 to 8, of shape `[trial, emotion]`."""
        return self.table[EMOTION_COLUMNS].to_numpy(dtype=np.intp) - 1

    @property
    def raters(self) -> Ints:
        """Each trial's rater index, which unlike the files' IDs is unique across experiments."""
        return factorize_labels(self.get_column("experiment") * 10**6 + self.get_column("workerid"))

    @property
    def scenarios(self) -> Ints:
        """Each trial's scenario index, in the order of `spinnerID`."""
        return factorize_labels(self.get_column("spinnerID"))

    @property
    def wheels(self) -> Ints:
        return (self.get_column("spinnerID") - 1) // 3

    @property
    def rank_won(self) -> Ints:
        """The rank of each trial's prize, from 0 for the worst to 2 for the best."""
        return (self.get_column("spinnerID") - 1) % 3

    def deduplicate_scenarios(self) -> WheelTrials:
        """Return one trial per scenario, in index order and without the pointer's position."""
        rows = self.table.drop_duplicates("spinnerID").sort_values("spinnerID")
        return WheelTrials(rows.drop(columns="angleProp", errors="ignore"))

    @cached_property
    def situations(self) -> list[dict[str, Any]]:
        columns_by_key = {
            "prizes": _PRIZE_COLUMNS,
            "chances": _PROBABILITY_COLUMNS,
            "won": "win",
            "landed_at": "angleProp",
        }
        if "angleProp" not in self.table:
            del columns_by_key["landed_at"]
        values = [
            self.table[source_columns].to_numpy().tolist()
            for source_columns in columns_by_key.values()
        ]
        return [dict(zip(columns_by_key, row, strict=True)) for row in zip(*values, strict=True)]

    @property
    def situations_without_outcome(self) -> list[dict[str, Any]]:
        return [
            {"prizes": situation["prizes"], "chances": situation["chances"]}
            for situation in self.situations
        ]

    @cached_property
    def design(self) -> Floats:
        """The design matrix `[trial, term]`: an intercept and the seven appraisals."""
        spins = appraise_spins(self.situations)
        return build_design_matrix(spins)[spins.possible_slices]

    @property
    def design_by_slice(self) -> Floats:
        """The design matrix if each slice had won, of shape `[trial, slice, term]`."""
        return build_design_matrix(appraise_spins(self.situations_without_outcome)).reshape(
            len(self), len(_PRIZE_COLUMNS), -1
        )

    @property
    def probabilities(self) -> Floats:
        return self.table[_PROBABILITY_COLUMNS].to_numpy()

    @property
    def outcome_only(self) -> WheelTrials:
        return self[self.get_column("cue") == HIDDEN_CUE]


def factorize_labels(labels: Ints) -> Ints:
    """Return the index of each of `labels` among the sorted distinct labels."""
    return np.unique(labels, return_inverse=True)[1]


class WheelData:
    """Experiments 1 to 4: emotions from outcomes, the reverse, with faces, and with words."""

    def __init__(self, data_directory: StrPath | None = None) -> None:
        self.forward, self.reverse, self.faces, self.words = (
            _read_experiment(experiment, data_directory) for experiment in _COLUMNS_BY_EXPERIMENT
        )
        outcome_tables = [
            trials.outcome_only.table for trials in (self.forward, self.faces, self.words)
        ]
        self.outcome_only = WheelTrials(pd.concat(outcome_tables, join="inner"))


def _read_experiment(experiment: int, data_directory: StrPath | None) -> WheelTrials:
    path = WHEEL.resolve_file(f"expt{experiment}data.csv", data_directory)
    hint = "Use the authors' file unmodified."
    try:
        with translate_os_errors("read", path):
            table = pd.read_csv(path, usecols=_COLUMNS_BY_EXPERIMENT[experiment], dtype=float)
    except ValueError as error:
        raise InputError(f"{str(error).strip()}. {hint}", source=str(path)) from None
    ratings = table[[name for name in table if name in EMOTION_COLUMNS + ESTIMATE_COLUMNS]]
    if table.empty or table.isna().any(axis=None) or not ratings.isin(SCALE.levels).all(axis=None):
        raise InputError(f"ratings are missing or off the scale. {hint}", source=str(path))

    table = table.astype(
        {name: int for name in table if name not in [*_PROBABILITY_COLUMNS, "angleProp", "winProb"]}
    )
    table = table.assign(experiment=experiment, cue=HIDDEN_CUE, outcome_shown=True)
    if "occludeWheel" in table:
        # The files record a cue even for trials in which it was hidden.
        occlusion_column, cue_column = _COLUMNS_BY_EXPERIMENT[experiment][-2:]
        table["cue"] = table[cue_column].where(table[occlusion_column] == 0, HIDDEN_CUE)
        table["outcome_shown"] = table["occludeWheel"] == 0
    return WheelTrials(table)
