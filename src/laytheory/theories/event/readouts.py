"""The event theory's readouts: a choice of one emotion, or observers' ratings of each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from laytheory.core.composition import Appraised, Emotions
from laytheory.core.feelings import DenseFeelings
from laytheory.core.lexicon import EVENT_EMOTIONS
from laytheory.core.rules import Bayes, Mixture
from laytheory.readouts.drivers import apportion_shift
from laytheory.stats.tilting import TiltedDistributions
from laytheory.theories.event.appraiser import EventAppraiser, EventDetail, LazyAppraisalColumns
from laytheory.theories.event.glossary import APPRAISALS, CHOICE_SCALE, RATING_SCALE
from laytheory.utils.arrays import Floats, Ints, logistic, normalize

_WORLDS_PER_SITUATION = len(EVENT_EMOTIONS)


@dataclass(frozen=True)
class _EventFeelings(DenseFeelings):
    """Feelings whose drivers explain the means of each world's situation, `explained`."""

    explained: Floats
    compute_drivers: Callable[[], Floats]

    def drivers(self) -> Floats:
        return self.compute_drivers()


class _EmotionsBuilder(NamedTuple):
    """The steps shared by both readouts, given each emotion's mean in each world.

    Attributes:
        baseline_means: The means for an empty situation, of shape `[world of a situation,
            emotion]`.
        span: The range of the rating scale.
        compute_distributions: Maps `means[world, emotion]` to distributions of shape `[world,
            emotion, level]`.
    """

    appraiser: EventAppraiser
    baseline_means: Floats
    span: float
    compute_distributions: Callable[[Floats], Floats]

    def build_emotions(self, detail: EventDetail, means: Floats) -> Emotions:
        """Build the readout's result from `means[situation, world, emotion]`."""
        beliefs, appraisal_means = detail.beliefs, self.appraiser.appraisal_means
        return Emotions(
            feelings=partial(self._build_feelings, detail, means),
            departures=LazyAppraisalColumns(
                lambda: np.repeat(
                    beliefs.appraisals - appraisal_means, _WORLDS_PER_SITUATION, axis=0
                )
            ),
            means=means.reshape(-1, means.shape[-1]),
            width=means.shape[-1] * len(APPRAISALS),
        )

    def _build_feelings(
        self, detail: EventDetail, means: Floats, world_indices: Ints
    ) -> _EventFeelings:
        situations, inverse_indices = np.unique(
            world_indices // _WORLDS_PER_SITUATION, return_inverse=True
        )
        situation_probabilities = detail.beliefs.emotion_probabilities[situations, None]
        situation_means = (situation_probabilities @ means[situations])[:, 0]
        world_means = means[np.divmod(world_indices, _WORLDS_PER_SITUATION)]

        def compute_world_drivers() -> Floats:
            return self._compute_drivers(detail, situations, situation_means)[inverse_indices]

        return _EventFeelings(
            probabilities=self.compute_distributions(world_means)[:, None],
            traits=np.ones((1, 1)),
            explained=situation_means[inverse_indices],
            compute_drivers=compute_world_drivers,
        )

    def _compute_drivers(self, detail: EventDetail, situations: Ints, means: Floats) -> Floats:
        """Return drivers of shape `[situation, emotion, appraisal]`, NaN where unobserved.

        An observed appraisal contributes its deviation from a typical event, times the univariate
        slope of the emotion on that appraisal. With multivariate slopes, nearly collinear
        appraisals would cancel each other.
        """
        appraiser, is_observed = self.appraiser, detail.is_observed[situations]
        base_rates, appraisal_means = appraiser.base_rates, appraiser.appraisal_means
        covariances = (self.baseline_means.T * base_rates) @ (
            appraiser.profiles.means - appraisal_means
        )
        slopes = covariances / appraiser.appraisal_sds**2  # [emotion, appraisal]
        departures = is_observed * (detail.beliefs.appraisals[situations] - appraisal_means)
        shift = means - base_rates @ self.baseline_means
        drivers = apportion_shift(departures[:, None] * slopes, shift, self.span)
        return np.where(is_observed[:, None], drivers, np.nan)


@dataclass(frozen=True, eq=False)
class ChoiceReadout:
    """A readout for the choice of one emotion, in which each world is one emotion."""

    appraiser: EventAppraiser

    scale = CHOICE_SCALE
    rule = Bayes()

    @property
    def base_rates(self) -> Floats:
        return _to_bernoulli(self.appraiser.base_rates)

    def read(self, appraised: Appraised) -> Emotions:
        """Assign probability 1 to each world's own emotion."""
        identity = np.eye(_WORLDS_PER_SITUATION)
        means = np.broadcast_to(identity, (len(appraised.detail.is_observed), *identity.shape))
        builder = _EmotionsBuilder(self.appraiser, identity, CHOICE_SCALE.span, _to_bernoulli)
        return builder.build_emotions(appraised.detail, means)


def _to_bernoulli(probabilities: Floats) -> Floats:
    return np.stack([1 - probabilities, probabilities], axis=-1)


@dataclass(frozen=True, eq=False)
class RatingsReadout:
    """A readout of how observers would rate each emotion.

    In each world, `mean = 10 * logistic(offsets[world] + appraisals @ slopes + story_offsets)`.

    Attributes:
        offsets: The intercepts, of shape `[world of a situation, emotion]`.
        slopes: The coefficients, of shape `[appraisal, emotion]`.
        histograms: The rating distributions that are tilted to match each mean, of shape `[emotion,
            level]`.
    """

    appraiser: EventAppraiser
    offsets: Floats
    slopes: Floats
    histograms: Floats

    scale = RATING_SCALE
    rule = Mixture()

    @classmethod
    def from_data(cls, appraiser: EventAppraiser, data: Mapping[str, Any]) -> Self:
        """Build the readout from the `ratings` entry of the event parameter file."""
        offsets, slopes = np.array(data["offsets"]), np.array(data["slopes"])
        return cls(appraiser, offsets, slopes, normalize(np.array(data["histograms"])))

    @cached_property
    def base_rates(self) -> Floats:
        return np.tensordot(
            self.appraiser.base_rates, self._compute_distributions(self._baseline_means), axes=1
        )

    def read(self, appraised: Appraised) -> Emotions:
        """Predict the distribution of each emotion's rating in each world."""
        detail: EventDetail = appraised.detail
        means = self.compute_means(
            detail.beliefs.appraisals_by_emotion, detail.story_offsets[:, None]
        )
        builder = _EmotionsBuilder(
            self.appraiser, self._baseline_means, RATING_SCALE.span, self._compute_distributions
        )
        return builder.build_emotions(detail, means)

    def compute_means(self, appraisals: Floats, story_offsets: Floats | float) -> Floats:
        """Map `appraisals[..., world, appraisal]` to means of shape `[..., world, emotion]`."""
        return RATING_SCALE.span * logistic(self.offsets + appraisals @ self.slopes + story_offsets)

    @cached_property
    def _baseline_means(self) -> Floats:
        return self.compute_means(self.appraiser.profiles.means, 0.0)

    @cached_property
    def _tilted_histograms(self) -> TiltedDistributions:
        return TiltedDistributions(self.histograms, RATING_SCALE.values)

    def _compute_distributions(self, means: Floats) -> Floats:
        return self._tilted_histograms.interpolate_at_means(np.arange(means.shape[-1]), means)
