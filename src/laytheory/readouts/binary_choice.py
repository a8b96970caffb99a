"""A readout that predicts a new rater's forced choice from a binomial regression."""

from dataclasses import dataclass, replace

import numpy as np

from laytheory.core.composition import Appraised, Emotions
from laytheory.core.feelings import DenseFeelings, Feelings
from laytheory.core.rules import Bayes
from laytheory.core.scale import Scale
from laytheory.readouts.mixed import MixedReadout
from laytheory.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class BinaryChoiceReadout:
    """A readout whose `scale` has two answers, of which `second_answer_readout` predicts one."""

    scale: Scale
    second_answer_readout: MixedReadout
    rule = Bayes()

    @property
    def base_rates(self) -> Floats:
        return _prepend_first_answer(self.second_answer_readout.base_rates)

    def read(self, appraised: Appraised) -> Emotions:
        """Return the distribution over both answers in each world."""
        emotions = self.second_answer_readout.read(appraised)

        def build_feelings(world_indices: Ints) -> Feelings:
            second_feelings = emotions.feelings(world_indices)
            probabilities = _prepend_first_answer(second_feelings.marginals())[:, None]
            return _BinaryChoiceFeelings(
                probabilities, np.ones((len(world_indices), 1)), second_feelings
            )

        return replace(emotions, feelings=build_feelings)


@dataclass(frozen=True)
class _BinaryChoiceFeelings(DenseFeelings):
    second_answer_feelings: Feelings

    def drivers(self) -> Floats | None:
        second_drivers = self.second_answer_feelings.drivers()
        return None if second_drivers is None else np.hstack([-second_drivers, second_drivers])


def _prepend_first_answer(second_probabilities: Floats) -> Floats:
    """Extend `[..., 1, level]` to `[..., answer, level]` with the complementary first answer."""
    return np.concatenate([second_probabilities[..., ::-1], second_probabilities], axis=-2)
