"""The prior over players' minds, represented by equally weighted particles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from laytheory.utils.arrays import Floats
from laytheory.utils.parameters import load_parameters

# The motives are money, advantageous inequity aversion and disadvantageous inequity aversion.
MOTIVES = ("money", "aia", "dia")
REPUTATIONS = tuple(f"reputation_{motive}" for motive in MOTIVES)


@dataclass(frozen=True)
class PlayerParticles:
    """A sample of players' minds. The last axis of each array is `[particle]`.

    Attributes:
        motives: The weight of each motive, from 0 to 1, of shape `[motive, particle]`.
        reputations: The weights on appearing generous, fair and tough, of shape `[motive,
            particle]`.
        belief: The probability that the opponent takes their kindest action.
        reference: The reference point in dollars, which is neither a gain nor a loss.
    """

    motives: Floats
    reputations: Floats
    belief: Floats
    reference: Floats

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> PlayerParticles:
        """Build the particles from their entry in the players' parameter file."""
        return cls(**{name: np.array(values) for name, values in data.items()})

    def __len__(self) -> int:
        return len(self.belief)

    @property
    def values_by_name(self) -> dict[str, Floats]:
        """The `[particle]` values of each motive, each reputation weight and the belief."""
        weights = zip(MOTIVES + REPUTATIONS, [*self.motives, *self.reputations], strict=True)
        return {**dict(weights), "belief": self.belief}

    def replace_values(self, values: Mapping[str, float]) -> PlayerParticles:
        """Return particles that all share the weights, belief or reference point in `values`."""
        if not values:
            return self
        values_by_name = self.values_by_name | {"reference": self.reference}
        values_by_name |= {name: np.full(len(self), value) for name, value in values.items()}
        return replace(
            self,
            motives=np.array([values_by_name[name] for name in MOTIVES]),
            reputations=np.array([values_by_name[name] for name in REPUTATIONS]),
            belief=values_by_name["belief"],
            reference=values_by_name["reference"],
        )


@dataclass(frozen=True, eq=False)
class PlayerPopulation:
    """Observers' priors over anonymous players and over players in public."""

    anonymous: PlayerParticles
    public: PlayerParticles


@cache
def load_population() -> PlayerPopulation:
    """Return the bundled priors over players."""
    entries = load_parameters("players", None).items()
    return PlayerPopulation(
        **{kind: PlayerParticles.from_data(parameters) for kind, parameters in entries}
    )
