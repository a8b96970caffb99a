"""An ordinal regression of each emotion on features of the appraisals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from laytheory.core.composition import Appraised, Emotions
from laytheory.core.rules import Mixture
from laytheory.core.scale import Scale
from laytheory.readouts.copula_feelings import CopulaFeelings
from laytheory.readouts.drivers import compute_linear_drivers
from laytheory.stats.copula import RatingStyles
from laytheory.stats.ordinal import OrdinalRegression
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.validation import Number, validate_input

# With this gap between the lowest and the highest threshold, an intensity of ±3 gives ratings near
# the ends of the scale.
_THRESHOLD_RANGE = 5.0


@dataclass(frozen=True, eq=False)
class OrdinalReadout:
    """A readout in which P(rating <= level) = logistic((threshold[level] - slopes . x) / spread).

    `x` has one feature for each of the `appraisals`, and is 0 in a typical situation. The feature
    is the appraisal itself, unless a subclass transforms it.
    """

    scale: Scale
    appraisals: Sequence[str]
    model: OrdinalRegression
    styles: RatingStyles
    base_rates: Floats
    rule: Mixture = field(default_factory=Mixture)

    def compute_features(self, appraised: Appraised) -> Floats:
        """Return the regression's features `x`, of shape `[world, appraisal]`."""
        for name in self.appraisals:
            if name not in appraised.appraisals:
                raise InputError(format_unknown_name("appraisal", name, appraised.appraisals), 0)
        return np.column_stack([appraised.appraisals[name] for name in self.appraisals])

    def read(self, appraised: Appraised) -> Emotions:
        """Return the distribution over emotions in each world."""
        x, model, scale = self.compute_features(appraised), self.model, self.scale
        typical_means = model.compute_probabilities(np.zeros(len(scale.emotions))) @ scale.values
        # This 0/1 matrix [feature, appraisal] aligns the drivers with all the appraisals.
        feature_to_appraisal = np.equal.outer(self.appraisals, list(appraised.appraisals)) * 1.0

        def build_feelings(world_indices: Ints) -> CopulaFeelings:
            def compute_drivers(marginals: Floats) -> Floats:
                shift = marginals @ scale.values - typical_means
                return compute_linear_drivers(
                    x[world_indices] @ feature_to_appraisal,
                    model.slopes @ feature_to_appraisal,
                    shift,
                    scale.span,
                )

            return CopulaFeelings(
                model.compute_cumulative(model.compute_intensity(x[world_indices])),
                self.styles,
                compute_drivers,
            )

        return Emotions(
            feelings=build_feelings, departures=dict(zip(self.appraisals, x.T, strict=True))
        )


def linear_readout(
    weights: Mapping[str, Mapping[str, float]], levels: Sequence[float] = range(1, 8)
) -> OrdinalReadout:
    """Create an ordinal readout from hand-chosen weights.

    Args:
        weights: For each emotion, the weight of each appraisal that affects it. A weighted sum of 0
            gives ratings around the middle of the scale, and one of ±3 near its ends.
        levels: The possible ratings, in ascending order.

    Returns:
        A `Readout` whose scale has the keys of `weights` as its emotions.

    Raises:
        InputError: `weights` is empty or has a value that is not a number, or `levels` is not two
            or more ascending values.
    """
    with prefix_error_path("weights"):
        valid_weights = validate_input(dict[str, dict[str, Number]], weights)
        appraisals = list(
            {name: None for emotion_weights in valid_weights.values() for name in emotion_weights}
        )
        if not appraisals:
            raise InputError("give each emotion a weight, as in {'pride': {'success': 2}}.")
    if len(levels) < 2 or (np.diff(levels) <= 0).any():
        raise InputError(
            f"give two or more ratings in ascending order, not {format_value(levels)}.", "levels"
        )
    relative_thresholds = (np.arange(len(levels) - 1) + 0.5) / (len(levels) - 1) - 0.5
    model = OrdinalRegression(
        thresholds=np.tile(_THRESHOLD_RANGE * relative_thresholds, (len(valid_weights), 1)),
        slopes=np.array(
            [
                [emotion_weights.get(name, 0.0) for name in appraisals]
                for emotion_weights in valid_weights.values()
            ]
        ),
        spread=np.zeros((len(valid_weights), 2)),
    )
    scale = Scale(tuple(valid_weights), tuple(levels))
    base_rates = np.full(scale.shape, 1 / len(levels))
    return OrdinalReadout(
        scale, appraisals, model, RatingStyles.create_independent(len(valid_weights)), base_rates
    )
