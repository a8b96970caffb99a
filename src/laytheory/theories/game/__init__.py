"""The game theory: a player's emotions in a two-player game (Houlihan et al., 2023)."""

from functools import cache

from laytheory.core.composition import ComposedTheory
from laytheory.utils.parameters import load_parameters


@cache
def load_theory(preset: str | None) -> ComposedTheory:
    """Return the game theory with the bundled parameters of `preset`."""
    # The import is deferred so that other theories start faster.
    from laytheory.theories.game.theory import build_theory

    return build_theory(load_parameters("game", preset))
