"""An agent's affect over time: decaying emotions, their targets, mood and bonds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from laytheory.agents.emotions.prediction import EmotionForecast, to_emotion_array
from laytheory.agents.world.minds import Mind
from laytheory.core.lexicon import NEUTRAL, get_canonical_name, get_family, get_valence
from laytheory.core.scale import Scale
from laytheory.scenes.schema import SavedAffect
from laytheory.utils.arrays import Floats

NEGLIGIBLE_RETENTION = 1e-9
# A directed emotion, or a change in care for an agent, is dropped below this magnitude.
_MIN_TRACKED_MAGNITUDE = 1e-4


@dataclass(frozen=True, eq=False, kw_only=True)
class Affect:
    """The affective state of one agent.

    Attributes:
        levels: The intensities, of shape `[emotion]`.
        toward: By agent name, the part of `levels` that is directed at that agent.
        mood: The mood, from -1 to 1.
        bonds: By agent name, the offset of the care for that agent from its value in the world.
    """

    levels: Floats
    toward: Mapping[str, Floats] = field(default_factory=dict)
    mood: float = 0.0
    bonds: Mapping[str, float] = field(default_factory=dict)


def deserialize_affect(saved: SavedAffect, scale: Scale) -> Affect:
    """Convert a saved affect to arrays on `scale`, with 0 for the emotions that it omits."""

    def to_array(levels_by_name: Mapping[str, float]) -> Floats:
        return np.array([levels_by_name.get(name, 0.0) for name in scale.emotions])

    return Affect(
        levels=to_array(saved["levels"]),
        toward={
            agent: to_array(levels_by_name) for agent, levels_by_name in saved["toward"].items()
        },
        mood=saved["mood"],
        bonds=saved["bonds"],
    )


class AffectDynamics:
    """The rules by which one mind's affect changes.

    Args:
        mind: The mind, whose temperament gives the rates.
        agents: The names of the world's agents, by index.
        scale: The scale of emotions.
        fade: The scene's decay rate, for the emotions to which `mind` gives no rate.
    """

    def __init__(self, mind: Mind, agents: list[str], scale: Scale, fade: float) -> None:
        self._temperament = temperament = mind.temperament
        self._initial_cares = {agents[agent]: care for agent, care in mind.cares.items()}
        names = scale.emotions
        # Hope and fear persist while the future looks that much better or worse than the present.
        self._hope_mask = np.array(
            [get_canonical_name(name) == "hope" for name in names], dtype=float
        )
        self._fear_mask = np.array(
            [get_canonical_name(name) == "fear" for name in names], dtype=float
        )
        is_neutral = np.array([get_family(name) == NEUTRAL for name in names])
        self.is_persistent = (self._hope_mask + self._fear_mask == 0) & ~is_neutral
        decay_rates = np.where(
            self.is_persistent, to_emotion_array(temperament.fade, scale, fade), 0
        )
        for name, rate in temperament.fade.items():
            if (index := scale.find(name)) is not None:
                decay_rates[index] = rate
        self._retention = 1 - decay_rates
        self._valences = np.array([get_valence(name) for name in names], dtype=float)
        # For each emotion, the change in care for its target per unit of intensity.
        self._care_weights = np.zeros(len(names))
        if bonds := temperament.bonds:
            for name, care_weight in [("anger", -bonds.anger), ("gratitude", bonds.gratitude)]:
                for index in scale.match([name]).values():
                    self._care_weights[index] = care_weight
        self.initial_affect = Affect(levels=np.zeros(len(names)))

    def is_negligible_after(self, elapsed_turns: float) -> bool:
        """Return whether every persistent emotion decays to nothing in `elapsed_turns` turns."""
        return bool(
            (self._retention[self.is_persistent] ** elapsed_turns).max(initial=0)
            < NEGLIGIBLE_RETENTION
        )

    def compute_cares(self, affect: Affect) -> dict[str, float]:
        """Return the care for each agent: its initial value plus the bond in `affect`."""
        initial_cares = self._initial_cares
        return initial_cares | {
            name: initial_cares.get(name, 0) + offset for name, offset in affect.bonds.items()
        }

    def apply_turn(self, affect: Affect, forecast: EmotionForecast) -> Affect:
        """Return the affect after the turn that `forecast` appraises.

        Each emotion rises to the turn's intensity, unless it is already higher. Earlier hope and
        fear are first capped at the turn's prospects.
        """
        gain_prospect, loss_prospect = forecast.prospects
        intensities = forecast.mean_intensities
        prospect_limit = gain_prospect * self._hope_mask + loss_prospect * self._fear_mask
        limit = np.where(self.is_persistent, np.inf, prospect_limit)
        toward, bonds = dict(affect.toward), dict(affect.bonds)
        for agent, levels in forecast.mean_directed_intensities.items():
            toward[agent] = np.maximum(toward.get(agent, 0.0), levels)
            if self._temperament.bonds and (care_change := float(self._care_weights @ levels)):
                initial_care = self._initial_cares.get(agent, 0.0)
                bonds[agent] = (
                    _clamp_to_unit(initial_care + bonds.get(agent, 0.0) + care_change)
                    - initial_care
                )
        signed_intensities = (self._valences * intensities).tolist()
        pleasantness = _clamp_to_unit(max(*signed_intensities, 0) + min(*signed_intensities, 0))
        return Affect(
            levels=np.maximum(np.minimum(affect.levels, limit), intensities),
            toward=toward,
            mood=_clamp_to_unit(affect.mood + self._temperament.mood * pleasantness),
            bonds=bonds,
        )

    def decay_affect(self, affect: Affect, elapsed_turns: float) -> Affect:
        """Return `affect` after its emotions, mood and bonds decay for `elapsed_turns` turns."""
        if not elapsed_turns:
            return affect
        retention, temperament = self._retention**elapsed_turns, self._temperament
        toward = {agent: retention * levels for agent, levels in affect.toward.items()}
        bond_retention = (1 - temperament.bonds.fade) ** elapsed_turns if temperament.bonds else 0.0
        return Affect(
            levels=retention * affect.levels,
            toward={
                agent: levels
                for agent, levels in toward.items()
                if levels.max() > _MIN_TRACKED_MAGNITUDE
            },
            mood=affect.mood * (1 - temperament.mood) ** elapsed_turns,
            bonds={
                name: bond_retention * offset
                for name, offset in affect.bonds.items()
                if bond_retention * abs(offset) > _MIN_TRACKED_MAGNITUDE
            },
        )


def _clamp_to_unit(value: float) -> float:
    return min(max(value, -1.0), 1.0)
