"""Two-player games as payoff tables, and the built-in games."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from laytheory.utils.arrays import Bools, Floats, Ints

type PayoffTable = tuple[tuple[float, ...], ...]
type FirstPlayer = Literal["player", "opponent"] | None


@dataclass(frozen=True)
class Game:
    """A game from the player's side. Payoffs are `[action, reply]` shares of the pot.

    Attributes:
        actions: The names of the player's actions.
        replies: The names of the opponent's actions, whoever moves first.
        first: The side whose move is made and observed first, or None for simultaneous moves.
    """

    actions: tuple[str, ...]
    replies: tuple[str, ...]
    player_payoffs: PayoffTable
    opponent_payoffs: PayoffTable
    first: FirstPlayer = None

    @cached_property
    def payoffs(self) -> tuple[Floats, Floats]:
        """The player's and the opponent's payoff tables, as arrays."""
        return (
            np.array(self.player_payoffs, dtype=float),
            np.array(self.opponent_payoffs, dtype=float),
        )

    @cached_property
    def swapped(self) -> Game:
        """The same game from the opponent's side."""
        opposite_side: dict[FirstPlayer, FirstPlayer] = {
            None: None,
            "player": "opponent",
            "opponent": "player",
        }
        tables = (
            tuple(zip(*table, strict=True))
            for table in (self.opponent_payoffs, self.player_payoffs)
        )
        return Game(
            self.replies, self.actions, next(tables), next(tables), opposite_side[self.first]
        )

    @cached_property
    def is_kindest_reply(self) -> Bools:
        """A `[reply]` mask of the opponent's actions that are best for the player."""
        player_payoffs = self.payoffs[0]
        is_best = np.isclose(player_payoffs.max(axis=0), player_payoffs.max())
        return is_best & np.isclose(
            player_payoffs.sum(axis=0), player_payoffs.sum(axis=0)[is_best].max()
        )

    @cached_property
    def player_moves(self) -> Bools:
        """An `[action, reply]` mask that is False where the opponent's first move ends the game."""
        return self.swapped.opponent_moves.T

    @cached_property
    def opponent_moves(self) -> Bools:
        """An `[action, reply]` mask that is False where the player's first move ends the game."""
        can_end_early = self.first == "player" and len(self.replies) > 1
        return self.has_opponent_choice | (not can_end_early)

    @cached_property
    def outcome_of_cell(self) -> Ints:
        """The outcome index of each cell, in row-major order.

        Cells that differ only by a move that is never made share an outcome.
        """
        action, reply = np.indices(self.player_moves.shape)
        return (
            action * self.player_moves * len(self.replies) + reply * self.opponent_moves
        ).ravel()

    @cached_property
    def move_names(self) -> NDArray[np.object_]:
        """The name of each side's move, or None for no move, of shape `[side, cell]`."""
        actions, replies = (
            np.array(options, dtype=object) for options in (self.actions, self.replies)
        )
        names = np.array(np.meshgrid(actions, replies, indexing="ij"))
        names[~np.array([self.player_moves, self.opponent_moves])] = None
        return names.reshape(2, -1)

    @cached_property
    def has_player_choice(self) -> Bools:
        """An `[action, reply]` mask of where the player's choice could affect the payoffs."""
        return self.swapped.has_opponent_choice.T

    @cached_property
    def has_opponent_choice(self) -> Bools:
        """An `[action, reply]` mask of where the opponent's choice could affect the payoffs."""
        has_effect = np.ptp(self.payoffs, axis=2).max(axis=0) > 0  # [action]
        if self.first != "player":
            has_effect = np.full(len(self.actions), has_effect.any())
        return has_effect[:, None].repeat(len(self.replies), axis=1)

    @property
    def player_knows_outcome(self) -> bool:
        """Whether the player's action determines the outcome, with no opponent choice pending."""
        return self.first == "opponent" or not self.has_opponent_choice.any()

    @cached_property
    def is_split_or_steal(self) -> bool:
        """Whether the game is split-or-steal, regardless of the names and order of actions."""
        tables = np.array(self.payoffs)
        return not self.first and any(
            np.array_equal(tables[:, ::row_step, ::column_step], SPLIT_OR_STEAL.payoffs)
            for row_step in (1, -1)
            for column_step in (1, -1)
        )


def _build_symmetric_game(actions: tuple[str, str], payoffs: PayoffTable) -> Game:
    return Game(actions, actions, payoffs, tuple(zip(*payoffs, strict=True)))


SPLIT_OR_STEAL = _build_symmetric_game(("split", "steal"), ((0.5, 0), (1, 0)))
_ULTIMATUM = Game(
    ("fair", "low", "unfair"),
    ("accept", "reject"),
    ((0.5, 0), (0.75, 0), (0.9, 0)),
    ((0.5, 0), (0.25, 0), (0.1, 0)),
    "player",
)
_DICTATOR = Game(("share", "keep"), ("receive",), ((0.5,), (1,)), ((0.5,), (0,)), "player")
# The investor's stake is a third of the pot, and is tripled if it is sent.
_TRUST = Game(
    ("send", "keep"), ("repay", "betray"), ((0.5, 0), (1 / 3, 1 / 3)), ((0.5, 1), (0, 0)), "player"
)

# Each game maps its roles to its payoff tables from that side. The first role is the default.
BUILT_IN_GAMES: dict[str, dict[str, Game]] = {
    "split-or-steal": {"player": SPLIT_OR_STEAL},
    "prisoners-dilemma": {
        "player": _build_symmetric_game(("cooperate", "defect"), ((3 / 6, 0), (5 / 6, 1 / 6)))
    },
    "stag-hunt": {"player": _build_symmetric_game(("stag", "hare"), ((4 / 8, 0), (3 / 8, 3 / 8)))},
    "ultimatum": {"responder": _ULTIMATUM.swapped, "proposer": _ULTIMATUM},
    "dictator": {"dictator": _DICTATOR, "recipient": _DICTATOR.swapped},
    "trust": {"investor": _TRUST, "trustee": _TRUST.swapped},
}
