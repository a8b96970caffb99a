"""The two planning tasks of Chen et al. (2024), and the choices that people made in them."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize, minimize_scalar
from scipy.special import rel_entr

from laytheory.datasets.downloads import resolve_data_directory
from laytheory.theories.game.readout import EMOTIONS
from laytheory.utils.arrays import Floats, normalize, softmax
from laytheory.utils.files import StrPath, translate_os_errors

POTS = np.array([77.0, 124, 61_430, 138_238])
OUTCOMES = ("CC", "CD", "DC", "DD")
SOURCES = ("human", "paper_full", "paper_social_lesion", "paper_unconditional")
# Each low pot is paired with each high pot.
_POT_PAIRS = np.array([[0, 2], [0, 3], [1, 2], [1, 3]])
# The options are to keep the outcome, flip the player's action, or flip the opponent's action.
_REACHABLE_OUTCOMES = np.arange(4)[:, None] ^ np.array([0, 2, 1])


@dataclass(frozen=True)
class ChoiceShares:
    """The proportion of choices of each option, for each target emotion.

    Attributes:
        counterfactual: The counterfactual task's shares, of shape `[emotion, start, option]`. They
            are NaN where the paper's figure has no point.
        outcomes: The design task's shares of each outcome, of shape `[emotion, outcome]`.
        jackpots: The design task's shares of each pot, of shape `[emotion, low or high]`.
    """

    counterfactual: Floats
    outcomes: Floats
    jackpots: Floats


def read_choice_shares(data_directory: StrPath | None) -> dict[str, ChoiceShares] | None:
    """Return the shares by source, digitized from the paper's figures, or None if absent.

    The files cannot be downloaded, so they must be in `data_directory`.
    """
    data_directory = resolve_data_directory(data_directory)
    paths = [
        Path(data_directory or "", f"interventions/chen2024_exp{experiment}.csv").expanduser()
        for experiment in (1, 2)
    ]
    if not (data_directory and all(path.is_file() for path in paths)):
        return None
    with translate_os_errors("read", paths[0].parent):
        counterfactual_table, design_table = map(pd.read_csv, paths)

    def to_array(table: pd.DataFrame, source: str, **axes: tuple[str, ...]) -> Floats:
        index = pd.MultiIndex.from_product([EMOTIONS, *axes.values()])
        column = table.set_index(["emotion", *axes])[source].reindex(index)
        return column.to_numpy().reshape(len(EMOTIONS), *map(len, axes.values()))

    return {
        source: ChoiceShares(
            to_array(
                counterfactual_table,
                source,
                start=OUTCOMES,
                option=("keep", "flip_self", "flip_other"),
            ),
            to_array(design_table, source, choice=OUTCOMES),
            to_array(design_table, source, choice=("low", "high")),
        )
        for source in SOURCES
    }


def predict_choice_shares(
    means: Floats, rationality: float, stakes_bias: Floats | float = 0.0
) -> ChoiceShares:
    """Predict the choices of `plan` from `means[pot, outcome, emotion]`, averaged over pots."""
    logits = rationality * means.transpose(2, 0, 1)
    bias = np.reshape(stakes_bias, (-1, 1, 1)) * np.log(POTS)[:, None]
    paired = (logits + bias)[:, _POT_PAIRS]
    design = softmax(paired.reshape(*paired.shape[:2], -1)).reshape(paired.shape).mean(axis=1)
    return ChoiceShares(
        softmax(logits[:, :, _REACHABLE_OUTCOMES]).mean(axis=1), design.sum(1), design.sum(2)
    )


class LapseChoiceModel(NamedTuple):
    """A model of participants who plan with `rationality`, and answer randomly at rate `lapse`.

    Lapses are a property of the experiment and not of the planner. A fit that omits them
    underestimates the planner's rationality.
    """

    rationality: float
    lapse: float = 0.0

    def predict_shares(self, means: Floats, stakes_bias: Floats | float = 0.0) -> ChoiceShares:
        """Mix the planner's choice shares with uniform lapses."""
        attentive = astuple(predict_choice_shares(means, self.rationality, stakes_bias))
        return ChoiceShares(*((1 - self.lapse) * p + self.lapse / p.shape[-1] for p in attentive))


def compute_unconditional_shares(human_shares: ChoiceShares) -> ChoiceShares:
    """Return the baseline that ignores the goal: each option's share over all emotions."""
    outcomes, jackpots = (
        np.broadcast_to(shares.mean(axis=0), shares.shape)
        for shares in (human_shares.outcomes, human_shares.jackpots)
    )
    return ChoiceShares(normalize(outcomes[:, _REACHABLE_OUTCOMES]), outcomes, jackpots)


def compute_kl_divergence(human_shares: Floats, model_shares: Floats) -> float:
    """Return the KL divergence in nats, summed over options and averaged over stimuli."""
    return float(rel_entr(human_shares, model_shares).sum(axis=-1).mean())


def fit_choice_model(means: Floats, human_shares: ChoiceShares) -> LapseChoiceModel:
    """Fit to the counterfactual task only, so that the design task is held out."""

    def compute_loss(parameters: Floats) -> float:
        return compute_kl_divergence(
            human_shares.counterfactual,
            LapseChoiceModel(*parameters).predict_shares(means).counterfactual,
        )

    return LapseChoiceModel(
        *minimize(compute_loss, [5.0, 0.05], bounds=[(0, 30), (0, 1)]).x.tolist()
    )


def fit_stakes_bias(
    means: Floats,
    human_shares: ChoiceShares,
    choice_model: LapseChoiceModel,
    excluded_emotion: int | None = None,
) -> float:
    """Fit the log odds per unit of log pot to the jackpot choices, except `excluded_emotion`."""
    is_included = np.arange(len(EMOTIONS)) != excluded_emotion

    def compute_loss(stakes_bias: float) -> float:
        return compute_kl_divergence(
            human_shares.jackpots[is_included],
            choice_model.predict_shares(means, stakes_bias).jackpots[is_included],
        )

    return float(minimize_scalar(compute_loss, bounds=(-1, 1)).x)
