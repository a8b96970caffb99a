"""Measures of fairness in a payoff table. Arrays are `[action, reply]` shares of the pot."""

import numpy as np

from laytheory.theories.game.games import Game
from laytheory.utils.arrays import Floats


def compute_first_mover_lead(game: Game) -> float:
    """Return the lead that a first mover could secure by ending the game, as an investor can.

    A second mover does not resent a lead of this size, and owes it to the first mover.
    """
    player_payoffs, opponent_payoffs = game.payoffs
    leads = (opponent_payoffs - player_payoffs)[~game.player_moves]
    return max(float(leads.min()), 0.0) if leads.size else 0.0


def compute_disadvantage(game: Game) -> Floats:
    """Return the opponent's lead over the player, beyond `compute_first_mover_lead`."""
    player_payoffs, opponent_payoffs = game.payoffs
    return np.maximum(opponent_payoffs - player_payoffs - compute_first_mover_lead(game), 0)


def compute_underpayment(game: Game) -> Floats:
    """Return how far the opponent's payoff falls below their entitlement.

    The entitlement is what the player's most equitable response would give the opponent, but no
    more than the player would then have. It therefore rises with the kindness of the opponent's
    action.
    """
    return np.maximum(compute_entitlement(game) - game.payoffs[1], 0)


def compute_overpayment(game: Game) -> Floats:
    """Return the opponent's payoff beyond their entitlement, where it costs the player."""
    opponent_payoffs = game.payoffs[1]
    best_response_payoffs = select_best_response(game, opponent_payoffs)
    threshold = np.maximum(compute_entitlement(game), best_response_payoffs)
    return np.maximum(opponent_payoffs - threshold, 0)


def select_best_response(game: Game, values: Floats) -> Floats:
    """Select `values` at the player's best responses, the largest in a tie, as `[1, reply]`."""
    player_payoffs = game.payoffs[0]
    is_best = player_payoffs == player_payoffs.max(axis=0)
    return np.where(is_best, values, -np.inf).max(axis=0, keepdims=True)


def compute_entitlement(game: Game) -> Floats:
    """Return the most that both sides can get after each opponent action, as `[1, reply]`."""
    player_payoffs, opponent_payoffs = game.payoffs
    common_payoffs = np.minimum(player_payoffs + compute_first_mover_lead(game), opponent_payoffs)
    return common_payoffs.max(axis=0, keepdims=True)
