"""The default lottery readout: ordinal ratings of bounded appraisals, correlated by styles."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from laytheory.core.cases import Situation
from laytheory.core.composition import Appraised, Emotions
from laytheory.core.lexicon import get_valence
from laytheory.core.notes import create_no_effect_note
from laytheory.core.rules import Mixture
from laytheory.readouts.ordinal import OrdinalReadout
from laytheory.stats.copula import RatingStyles, fit_styles
from laytheory.stats.ordinal import OrdinalRegression, fit_ordinal
from laytheory.theories.lottery.appraisals import SCALE, LotteryAppraisals, appraise_spins
from laytheory.theories.lottery.appraiser import build_extrapolation_notes
from laytheory.theories.lottery.features import compute_subjective_appraisals
from laytheory.utils.arrays import Bools, Floats, Ints

# These ridge penalties apply to standardized features. The near-miss effect is small and easily
# overfitted.
_RIDGE, _NEAR_MISS_RIDGE = 1.0, 1000.0
_ERROR_INDEX, _ABS_ERROR_INDEX, _PROBABILITY_INDEX = map(
    LotteryAppraisals._fields.index, ["prediction_error", "abs_prediction_error", "log_chance"]
)


@dataclass(frozen=True, eq=False, kw_only=True)
class LotteryReadout(OrdinalReadout):
    """An ordinal readout of the subjective appraisals.

    Attributes:
        centre: The subjective appraisals of a typical spin, of shape `[appraisal]`, which are
            subtracted from the features.
    """

    centre: Floats

    @classmethod
    def fit(cls, situations: Sequence[Situation], ratings: Ints) -> LotteryReadout:
        """Fit to `situations` that specify `won`, and level indices `ratings[trial, emotion]`."""
        x = compute_subjective_appraisals(appraise_spins(situations)).features
        center = x.mean(0)
        center[-1] = 0  # A spin without `landed_at` must have no near-miss effect.
        counts = np.eye(len(SCALE.levels))[ratings]
        model = _fit_regressions(x - center, counts)
        probabilities = model.compute_probabilities(model.compute_intensity(x - center))
        styles = fit_styles(probabilities, ratings)
        return cls(
            SCALE, LotteryAppraisals._fields, model, styles, probabilities.mean(0), centre=center
        )

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> LotteryReadout:
        """Build the readout from the content of the lottery parameter file."""
        return cls(
            SCALE,
            LotteryAppraisals._fields,
            model=OrdinalRegression(
                **{name: np.array(values) for name, values in data["model"].items()}
            ),
            styles=RatingStyles(
                **{name: np.array(values) for name, values in data["styles"].items()}
            ),
            base_rates=np.array(data["base_rates"]),
            rule=Mixture(**data["rule"]),
            centre=np.array(data["centre"]),
        )

    def to_data(self) -> dict[str, Any]:
        field_names = ("centre", "model", "styles", "base_rates", "rule")
        return {name: asdict(self)[name] for name in field_names}

    def compute_features(self, appraised: Appraised) -> Floats:
        """Return the centered appraisals times their intensity, of shape `[world, appraisal]`."""
        subjective = appraised.detail.subjective
        return (subjective.features - self.centre) * subjective.intensity[:, None]

    def read(self, appraised: Appraised) -> Emotions:
        """Predict each world's emotions, with notes on extrapolation and unused inputs."""
        spins = appraised.detail.spins
        has_unused_pointer = ~np.isnan(spins.wheels.landed_at) & (spins.spread == 0)
        notes = {
            create_no_effect_note("landed_at", "every slice has the same prize"): has_unused_pointer
        }
        return replace(super().read(appraised), notes=build_extrapolation_notes(spins) | notes)


def _fit_regressions(x: Floats, counts: Floats) -> OrdinalRegression:
    """Fit to the centered features `x[trial, appraisal]` and `counts[trial, emotion, level]`.

    The rated wheels barely identify two kinds of slope that matter on other wheels, so both are
    constrained. Happiness has no slope on the prize's probability, so that a likely small prize
    never outranks a rare larger one. Where a more negative prediction error would improve an
    emotion, that slope is fixed at 0.
    """
    full_basis = np.eye(x.shape[1])
    model = _fit_in_basis(x, counts, full_basis)
    valences = np.array([get_valence(emotion) for emotion in SCALE.emotions])
    is_happiness = np.array(SCALE.emotions) == "happiness"

    def refit_emotions(emotion_mask: Bools, basis: Floats) -> None:
        if emotion_mask.any():
            refitted = _fit_in_basis(x, counts[:, emotion_mask], basis)
            model.thresholds[emotion_mask] = refitted.thresholds
            model.slopes[emotion_mask] = refitted.slopes
            model.spread[emotion_mask] = refitted.spread

    reduced_basis = np.delete(full_basis, _PROBABILITY_INDEX, axis=1)
    refit_emotions(is_happiness, reduced_basis)
    has_wrong_sign = (
        model.slopes[:, _ERROR_INDEX] - model.slopes[:, _ABS_ERROR_INDEX]
    ) * valences < 0
    refit_emotions(has_wrong_sign & is_happiness, _merge_error_slopes(reduced_basis))
    refit_emotions(has_wrong_sign & ~is_happiness, _merge_error_slopes(full_basis))
    return model


def _merge_error_slopes(basis: Floats) -> Floats:
    """Tie the slopes of the prediction error and its magnitude, which then cancel below 0."""
    tied = np.delete(basis, _ABS_ERROR_INDEX, axis=1)
    tied[_ABS_ERROR_INDEX, _ERROR_INDEX] = 1
    return tied


def _fit_in_basis(x: Floats, counts: Floats, basis: Floats) -> OrdinalRegression:
    """Fit slopes in the span of `basis[appraisal, term]`, whose last term is the near miss."""
    terms = x @ basis
    ridge, sd = np.append(np.full(terms.shape[1] - 1, _RIDGE), _NEAR_MISS_RIDGE), terms.std(0)
    model = fit_ordinal(terms, counts, ridge=ridge * np.where(sd > 0, sd, 1) ** 2)
    return OrdinalRegression(model.thresholds, model.slopes @ basis.T, model.spread)
