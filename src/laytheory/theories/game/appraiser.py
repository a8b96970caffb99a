"""The game appraiser, with one world per outcome that matches the specified actions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from laytheory.core.appraisals import Glossary
from laytheory.core.cases import Situation
from laytheory.core.composition import Appraised
from laytheory.theories.game.appraisals import APPRAISALS
from laytheory.theories.game.glossary import GLOSSARY
from laytheory.theories.game.inference_cache import get_node
from laytheory.theories.game.notes import collect_play_notes
from laytheory.theories.game.players import PlayerPopulation
from laytheory.theories.game.preferences import SocialPreferences
from laytheory.theories.game.situations import parse_plays
from laytheory.theories.game.worlds import GameWorlds
from laytheory.utils.arrays import Segments


@dataclass(frozen=True, eq=False)
class GameAppraiser:
    """An appraiser of two-player games.

    Attributes:
        population: The prior over players' minds.
        preferences: The choice model for games other than split-or-steal.
    """

    population: PlayerPopulation
    preferences: SocialPreferences = field(default_factory=SocialPreferences)

    glossary: ClassVar[Glossary] = GLOSSARY
    inferable: ClassVar[Sequence[str]] = ("player", "opponent")
    # A plan option that sets some keys of `mind` leaves its other keys unchanged.
    merges: ClassVar[Sequence[str]] = ("mind",)

    def appraise(self, situations: Sequence[Situation]) -> Appraised:
        """Enumerate and appraise the possible outcomes of each of `situations`."""
        settings, plays = parse_plays(situations)
        worlds = GameWorlds(partial(get_node, self.population, self.preferences), settings, plays)
        segments = Segments(np.bincount(worlds.play_indices))
        errors = {index: play.error for index, play in enumerate(plays) if play.error}
        support = segments.sum(worlds.probabilities).copy()
        support[list(errors)] = 0
        appraisals = worlds.interpolate_outcomes(
            np.concatenate([node.appraisals for node in worlds.nodes])
        )
        return Appraised(
            situation=worlds.play_indices,
            prior=segments.normalize(worlds.probabilities),
            appraisals=dict(zip(APPRAISALS, appraisals.T, strict=True)),
            variables=worlds.get_actions(),
            notes=collect_play_notes(settings, plays),
            support=support,
            refusal=errors.__getitem__,
            detail=worlds,
        )
