"""Construction of the game theory from its fitted parameters."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from laytheory.core.cases import Situation
from laytheory.core.composition import ComposedTheory
from laytheory.core.rules import Mixture
from laytheory.core.theory import Judge, Planner
from laytheory.readouts.particles import deserialize_regression
from laytheory.theories.game.appraiser import GameAppraiser
from laytheory.theories.game.players import load_population
from laytheory.theories.game.preferences import SocialPreferences
from laytheory.theories.game.readout import GameReadout
from laytheory.utils.number_parsing import parse_number


def build_theory(parameters: Mapping[str, Any]) -> ComposedTheory:
    """Build the game theory from the content of a game parameter file."""
    regressions = {
        name: deserialize_regression(readout_data)
        for name, readout_data in parameters["readouts"].items()
    }
    return ComposedTheory(
        GameAppraiser(load_population(), SocialPreferences(**parameters.get("preferences", {}))),
        GameReadout(regressions, np.array(parameters["base_rates"]), Mixture(**parameters["rule"])),
        Judge(**parameters["human"]),
        Planner(
            parameters["rationality"],
            partial(_compute_stakes_bias, parameters["stakes"]),
            merges=GameAppraiser.merges,
        ),
    )


def _compute_stakes_bias(coefficient: float, situation: Situation) -> float:
    """Return the log odds that people add to an option: `coefficient` times the log pot."""
    pot = situation.get("pot", 1)
    return 0.0 if isinstance(pot, dict) else coefficient * float(np.log(parse_number(pot)))
