"""The 19 appraisals of Houlihan et al. (2023), as `[action, reply, appraisal, particle]`."""

import numpy as np

from laytheory.theories.game.deliberation import Deliberation, to_dollars, to_utility
from laytheory.theories.game.players import MOTIVES
from laytheory.utils.arrays import Floats, log

_KINDS = ("AU", "PE", "CFother", "CFself", "AUrep", "CFselfrep")
PUBLISHED_APPRAISALS = (
    *(f"{kind}_{motive}" for kind in _KINDS for motive in MOTIVES),
    "absPE_action",
)
_EXPONENT = 0.4


def compute_raw_appraisals(deliberation: Deliberation) -> Floats:
    """Compute the appraisals before the power transform.

    The result is in single precision, which makes later steps several times faster. Its rounding
    error is far below the particles' sampling error.
    """
    achieved = to_dollars(deliberation.utility)
    reputation = to_dollars(deliberation.reputation_utility)
    by_kind = [
        achieved,
        achieved - to_dollars(deliberation.expected_utility),
        (deliberation.beliefs * achieved).sum(axis=2, keepdims=True) - achieved,
        (deliberation.hindsight_policy * achieved).sum(axis=1, keepdims=True) - achieved,
        reputation,
        (deliberation.hindsight_policy * reputation).sum(axis=1, keepdims=True) - reputation,
    ]
    raw = np.empty(
        (*achieved.shape[1:3], len(PUBLISHED_APPRAISALS), achieved.shape[-1]), dtype=np.float32
    )
    for index, values in enumerate(by_kind):
        raw[:, :, 3 * index : 3 * index + 3] = values.transpose(1, 2, 0, 3)
    raw[:, :, -1] = np.log1p((1 - deliberation.beliefs) * deliberation.pot)

    # Where the opponent never moves, no appraisal may depend on the reply.
    ends_early = ~deliberation.game.opponent_moves[:, 0]
    raw[ends_early] = raw[ends_early].mean(axis=1, keepdims=True)
    raw[~deliberation.game.has_opponent_choice, -1] = 0
    return raw


def to_power_scale(raw: Floats) -> Floats:
    """Apply the paper's signed power transform to all appraisals except `absPE_action`."""
    features = np.copysign(np.exp(_EXPONENT * log(np.abs(raw))), raw)
    features[:, :, -1] = raw[:, :, -1]
    return features


def to_log_scale(raw: Floats) -> Floats:
    """Return the signed logarithm of the 18 appraisals other than `absPE_action`."""
    return to_utility(raw[:, :, :-1])
