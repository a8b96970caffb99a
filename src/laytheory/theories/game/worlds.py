"""The worlds of a batch of plays, which share the inference for each setting and pot."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from laytheory.theories.game.games import Game
from laytheory.theories.game.inference_cache import InferenceNode
from laytheory.theories.game.situations import UNKNOWN_ACTION, GamePlay, GameSetting
from laytheory.utils.arrays import Bools, Floats, Ints, Segments

# The split-or-steal regression is used unadjusted in this range. No larger pot was rated. For
# smaller pots the paper's appraisals tend to 0, although people still distinguish wins from losses.
TRUSTED_POT_RANGE = (50, 207_365)
# A batch with many pots interpolates on this grid. The grid is denser where half the pot, or all
# of it, crosses the contestants' reference point.
_LOG_POT_GRID = np.unique(
    [
        *np.arange(-8, 28.5, 0.5),
        *np.arange(6.2, 8.4, 0.05).round(3),
        *np.arange(6.8, 8.2, 0.025).round(3),
        *np.log(TRUSTED_POT_RANGE),
    ]
)


class GameWorlds:
    """The worlds of a batch. Each is one outcome of a play, interpolated between two nodes.

    A node is a setting at a pot. Both nodes are at the play's own pot, unless the batch has so many
    pots that interpolation is faster.

    Attributes:
        play_indices: The play of each world, of shape `[world]`.
        setting_of_play: Indices into `settings`, of shape `[play]`.
        pots: The pots in dollars, of shape `[play]`.
        probabilities: The probability of each outcome, of shape `[world]`. It is 0 for an outcome
            that is listed but impossible.
    """

    def __init__(
        self,
        get_node: Callable[[GameSetting, float], InferenceNode],
        settings: list[GameSetting],
        plays: list[GamePlay],
    ) -> None:
        self._get_node, self.settings = get_node, settings
        self.setting_of_play = np.array([play.setting_index for play in plays])
        self.pots = np.array([play.pot for play in plays])
        self.play_indices, self._outcome_indices, is_possible = _enumerate_worlds(settings, plays)

        node_keys, node_of_play, upper_weights = self._select_nodes()
        self.nodes = [get_node(setting, pot) for setting, pot in node_keys]
        self._node_segments = Segments(
            np.array([len(node.outcome_probabilities) for node in self.nodes])
        )
        # `_endpoints[lower or upper, world]` indexes the concatenated outcomes of all the nodes.
        self._endpoints = (
            self._node_segments.starts[node_of_play[:, self.play_indices]] + self._outcome_indices
        )
        self._upper_weights = upper_weights[self.play_indices]
        probabilities = self.interpolate_outcomes(
            np.concatenate([node.outcome_probabilities for node in self.nodes])
        )
        # A specified outcome must not underflow to probability 0, however unlikely it is.
        self.probabilities = (probabilities + 1e-300) * is_possible

    def interpolate_outcomes(self, values: Floats, worlds: Ints | slice = slice(None)) -> Floats:
        """Interpolate `values` for the nodes' concatenated outcomes to shape `[world, ...]`."""
        endpoint_indices: Ints = self._endpoints[:, worlds]
        endpoint_values: Floats = values[endpoint_indices]
        return _interpolate_endpoints(endpoint_values, self._upper_weights[worlds])

    def interpolate_lazily(
        self, compute_value: Callable[[InferenceNode, int], Floats], worlds: Ints
    ) -> Floats:
        """Interpolate like `interpolate_outcomes`, computing only the values `worlds` need."""
        unique_endpoints, inverse_indices = np.unique(
            self._endpoints[:, worlds], return_inverse=True
        )
        node_indices = self._node_segments.segment_ids[unique_endpoints]
        outcome_indices = unique_endpoints - self._node_segments.starts[node_indices]
        pairs = zip(node_indices.tolist(), outcome_indices.tolist(), strict=True)
        values = np.array([compute_value(self.nodes[node], outcome) for node, outcome in pairs])
        return _interpolate_endpoints(
            values[inverse_indices.reshape(2, -1)], self._upper_weights[worlds]
        )

    def get_exact_outcome(self, world: int) -> tuple[InferenceNode, int]:
        """Return the node at the exact pot of `world`, and the world's outcome index."""
        play = self.play_indices[world]
        node = self._get_node(self.settings[self.setting_of_play[play]], self.pots.item(play))
        return node, self._outcome_indices.item(world)

    def get_actions(self) -> dict[str, NDArray[Any]]:
        """Return each side's action names, of shape `[world]`, with None for no move."""
        return {
            "player": self._gather_by_outcome(lambda game: game.move_names[0]),
            "opponent": self._gather_by_outcome(lambda game: game.move_names[1]),
        }

    def _gather_by_outcome(self, get_values: Callable[[Game], NDArray[Any]]) -> NDArray[Any]:
        """Gather `[world]` values from the `[outcome]` array that `get_values` gives a game."""
        by_game = [get_values(setting.game) for setting in self.settings]
        starts = Segments(np.array([len(values) for values in by_game])).starts
        return np.concatenate(by_game)[
            starts[self.setting_of_play[self.play_indices]] + self._outcome_indices
        ]

    def _select_nodes(self) -> tuple[list[tuple[GameSetting, float]], Ints, Floats]:
        """Return the nodes, `[lower or upper, play]` node indices and `[play]` upper weights."""
        nodes: list[tuple[GameSetting, float]] = []
        endpoints = np.empty((2, len(self.pots)), dtype=np.intp)
        upper_weights = np.empty(len(self.pots))
        order = np.argsort(self.setting_of_play, kind="stable")
        segments = Segments(np.bincount(self.setting_of_play))
        for index, setting in enumerate(self.settings):
            plays = order[segments.get_slice(index)]
            pots, local_endpoints, upper_weights[plays] = _find_bracketing_pots(self.pots[plays])
            endpoints[:, plays] = local_endpoints + len(nodes)
            nodes += [(setting, pot) for pot in pots.tolist()]
        return nodes, endpoints, upper_weights


def _enumerate_worlds(
    settings: list[GameSetting], plays: list[GamePlay]
) -> tuple[Ints, Ints, Bools]:
    """Return each world's play index, outcome index and whether the outcome is possible."""
    keys = np.array([(play.setting_index, play.action, play.reply) for play in plays])
    unique_keys, inverse_indices = np.unique(keys, axis=0, return_inverse=True)
    outcomes_by_key = [
        _list_outcomes(settings[setting_index].game, action, reply)
        for setting_index, action, reply in unique_keys.tolist()
    ]
    segments = Segments(np.array([len(outcomes) for outcomes, _ in outcomes_by_key]))
    outcomes, is_possible = (np.concatenate(part) for part in zip(*outcomes_by_key, strict=True))
    worlds = segments.get_element_indices(inverse_indices.ravel())
    return (
        Segments(segments.sizes[inverse_indices.ravel()]).segment_ids,
        outcomes[worlds],
        is_possible[worlds],
    )


def _list_outcomes(game: Game, action: int, reply: int) -> tuple[Ints, Bools]:
    """Return the outcomes that match the specified actions, and whether each is reachable."""
    actions, replies = np.indices(game.player_moves.shape)
    matches = ((action == UNKNOWN_ACTION) | (actions == action)) & (
        (reply == UNKNOWN_ACTION) | (replies == reply)
    )
    outcomes, first_indices = np.unique(game.outcome_of_cell[matches.ravel()], return_index=True)
    # A specified second move implies a first move that did not end the game.
    is_reachable = (game.player_moves | (action == UNKNOWN_ACTION)) & (
        game.opponent_moves | (reply == UNKNOWN_ACTION)
    )
    is_possible = is_reachable[matches][first_indices]
    return outcomes, is_possible | ~is_possible.any()


def _find_bracketing_pots(pots: Floats) -> tuple[Floats, Ints, Floats]:
    """Return the node pots, `[lower or upper, pot]` indices into them, and the upper weights."""
    unique_pots, inverse_indices = np.unique(pots, return_inverse=True)
    position = np.interp(np.log(pots), _LOG_POT_GRID, np.arange(len(_LOG_POT_GRID)))
    grid_indices, endpoints = np.unique(
        [np.floor(position), np.ceil(position)], return_inverse=True
    )
    min_grid_pot = float(np.exp(_LOG_POT_GRID[0]))
    if len(unique_pots) > 2 * len(grid_indices) and float(pots.min()) >= min_grid_pot:
        return (
            np.exp(_LOG_POT_GRID[grid_indices.astype(int)]),
            endpoints.reshape(2, -1),
            position % 1,
        )
    return unique_pots, np.array([inverse_indices, inverse_indices]), np.zeros(len(pots))


def _interpolate_endpoints(endpoints: Floats, upper_weights: Floats) -> Floats:
    """Interpolate between `endpoints[lower or upper, world, ...]`, overwriting that array.

    This step dominates the time for a large batch, so it avoids temporary arrays.
    """
    low, high = endpoints
    high -= low
    high *= upper_weights.reshape(-1, *[1] * (low.ndim - 1))
    high += low
    return high
