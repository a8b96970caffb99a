"""The appraisals of each game outcome, arranged as the feature sets that readouts take."""

import numpy as np

from laytheory.theories.game.deliberation import Deliberation
from laytheory.theories.game.published_appraisals import (
    PUBLISHED_APPRAISALS,
    compute_raw_appraisals,
    to_log_scale,
    to_power_scale,
)
from laytheory.theories.game.relative_appraisals import (
    RELATIVE_APPRAISALS,
    compute_relative_appraisals,
)
from laytheory.utils.arrays import Floats

APPRAISALS = (*PUBLISHED_APPRAISALS, *RELATIVE_APPRAISALS)
_MONEY_APPRAISALS = ("AU_money", "PE_money")

# Each feature set lists its appraisals by the scale to which they are transformed.
FEATURE_SETS: dict[str, dict[str, tuple[str, ...]]] = {
    "published": {"power": PUBLISHED_APPRAISALS},
    "published money": {"power": _MONEY_APPRAISALS},
    "two scales": {"power": PUBLISHED_APPRAISALS, "logarithm": PUBLISHED_APPRAISALS[:-1]},
    "two scales of money": {"power": _MONEY_APPRAISALS, "logarithm": _MONEY_APPRAISALS},
    "relative": {"relative": RELATIVE_APPRAISALS},
}


def get_appraisal_indices(feature_set: str) -> list[int]:
    """Return the index in `APPRAISALS` of each feature of `feature_set`."""
    return [
        APPRAISALS.index(name) for names in FEATURE_SETS[feature_set].values() for name in names
    ]


class ParticleAppraisals:
    """Every particle's appraisals of every outcome, in row-major order of the payoff table.

    Attributes:
        weights: P(particle | the player's action), of shape `[outcome, particle]`.
    """

    def __init__(
        self, deliberation: Deliberation, weights: Floats, visibility: float, reference: float
    ) -> None:
        self.weights = weights
        raw = compute_raw_appraisals(deliberation)
        values_by_scale = {
            "power": to_power_scale(raw),
            "logarithm": to_log_scale(raw),
            "relative": compute_relative_appraisals(deliberation, weights, visibility, reference),
        }
        self._values_by_scale = {
            name: values.reshape(-1, *values.shape[2:]) for name, values in values_by_scale.items()
        }

    def get_particle_features(
        self, feature_set: str, outcomes: int | slice = slice(None)
    ) -> Floats:
        """Return features of shape `[outcome, feature, particle]`.

        If `outcomes` is a single index, the first axis is dropped.
        """
        return select_features(
            {name: values[outcomes] for name, values in self._values_by_scale.items()}, feature_set
        )

    def average_particles(self) -> dict[str, Floats]:
        """Return each scale's weighted mean over particles, of shape `[outcome, appraisal, 1]`."""
        return {
            name: values @ self.weights[..., None] for name, values in self._values_by_scale.items()
        }


def select_features(values_by_scale: dict[str, Floats], feature_set: str) -> Floats:
    """Concatenate each scale's `[..., appraisal, particle]` into `[..., feature, particle]`."""
    parts = []
    for scale, names in FEATURE_SETS[feature_set].items():
        values = values_by_scale[scale]
        uses_all = len(names) == values.shape[-2]
        parts.append(
            values if uses_all else values[..., list(map(PUBLISHED_APPRAISALS.index, names)), :]
        )
    return np.concatenate(parts, axis=-2)
