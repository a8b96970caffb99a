"""Memoized transitions, rewards and observations of a model, and the solver's step budget."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from laytheory.agents.world.actions import (
    Action,
    CompiledOutcome,
    StateLottery,
    apply_compiled_outcomes,
    compile_outcomes,
)
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import WorldModel

# The action, or None if it was hidden, and the next state, with None for each hidden feature.
type Observation = tuple[int | None, State]


class BudgetExceededError(Exception):
    """The signal that a job has exceeded the limit of its `StepBudget`."""


class MemoDict[K: Hashable, V](dict[K, V]):
    """A dict that computes and stores the value of a missing key."""

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute = compute

    def __missing__(self, key: K) -> V:
        self[key] = value = self._compute(key)
        return value


class StepBudget:
    """A counter of computation, in steps of about one microsecond, with a limit.

    Attributes:
        spent_in_trees: The steps spent on belief trees, a cost that starts low and grows fastest.
    """

    def __init__(self) -> None:
        self.spent = 0.0
        self.spent_in_trees = 0.0
        self.limit = float("inf")

    def spend_steps(self, step_count: float) -> None:
        """Add `step_count` to `spent`, and raise `BudgetExceededError` above `limit`."""
        self.spent += step_count
        if self.spent > self.limit:
            raise BudgetExceededError


class CachedDynamics:
    """A model's dynamics, memoized so that each function is evaluated once per state.

    Attributes:
        successors: The outcomes, indexed `[state][action]`. They are empty for a terminal state and
            for an illegal action.
        rewards: The rewards, indexed `[mind][state]`.
        reward_ranges: The minimum and maximum reachable reward, indexed `[mind, state, turns]`.
    """

    def __init__(self, model: WorldModel, budget: StepBudget | None = None) -> None:
        self.model = model
        self.budget = budget or StepBudget()
        self.spend_steps = self.budget.spend_steps
        self.successors: MemoDict[State, Sequence[StateLottery]] = MemoDict(
            self._compute_successors
        )
        self.rewards: MemoDict[Mind, MemoDict[State, float]] = MemoDict(self._build_reward_cache)
        self.reward_ranges: MemoDict[tuple[Mind, State, int], tuple[float, float]] = MemoDict(
            self._compute_reward_range
        )
        self._compiled_outcomes: list[list[tuple[Action, dict[Any, list[CompiledOutcome]]]]] = [
            [(action, {}) for action in model.actions[agent]] for agent in model.turns
        ]
        self._masked_states: MemoDict[tuple[Mind, State], tuple[bool, State]] = MemoDict(
            self._compute_masked_state
        )

    def get_outcomes(self, state: State, action: int) -> StateLottery:
        """Return the outcomes of `action` in `state`. An illegal action only ends the turn."""
        outcomes_by_action = self.successors[state]
        return (outcomes_by_action and outcomes_by_action[action]) or self.model.skip_turn(state)

    def get_observation(self, mind: Mind, action: int, next_state: State) -> Observation:
        """Return the observation by `mind` of the `action` that led to `next_state`."""
        # An external change is observable only through its effects.
        is_external = self.model.turns[next_state[-1] - 1] == self.model.external_agent
        if mind.has_full_observability:
            return None if is_external else action, next_state
        is_action_hidden, masked_state = self._masked_states[mind, next_state]
        return None if is_action_hidden or is_external else action, masked_state

    def find_reachable_states(self, states: Iterable[State], turn_count: int) -> dict[State, int]:
        """Map each state reachable from `states` in `turn_count` turns to its minimum depth."""
        depths = dict.fromkeys(states, 0)
        frontier = list(depths)
        for depth in range(1, turn_count + 1):
            next_frontier = []
            for state in frontier:
                outcomes_by_action = self.successors[state]
                self.spend_steps(len(outcomes_by_action) / 2)
                for outcomes in outcomes_by_action:
                    for _, next_state in outcomes:
                        if next_state not in depths:
                            depths[next_state] = depth
                            next_frontier.append(next_state)
            if not (frontier := next_frontier):
                break
        return depths

    def _compute_reward_range(self, key: tuple[Mind, State, int]) -> tuple[float, float]:
        mind, state, turn_count = key
        rewards = list(
            map(self.rewards[mind].__getitem__, self.find_reachable_states([state], turn_count))
        )
        return min(rewards), max(rewards)

    def _compute_successors(self, state: State) -> Sequence[StateLottery]:
        if self.model.is_terminal(state):
            return ()
        outcomes_by_action = []
        for action, outcome_cache in self._compiled_outcomes[state[-1]]:
            if (compiled_outcomes := outcome_cache.get(cache_key := action.key(state))) is None:
                next_turn = (state[-1] + 1) % len(self._compiled_outcomes)
                compiled_outcomes = outcome_cache[cache_key] = compile_outcomes(
                    action.effect(state), len(state), next_turn
                )
                self.spend_steps(2 + (4 + len(state) / 8) * len(compiled_outcomes))
            outcomes_by_action.append(apply_compiled_outcomes(compiled_outcomes, state))
        if not any(outcomes_by_action):
            if not self.model.full_model.has_free_turns:
                raise self.model.build_no_legal_action_error(state)
            # With free turns, an agent that has no legal action skips its turn.
            outcomes_by_action[0] = self.model.skip_turn(state)
        self.spend_steps(2 + (1 + len(state) / 16) * sum(map(len, outcomes_by_action)))
        return outcomes_by_action

    def _build_reward_cache(self, mind: Mind) -> MemoDict[State, float]:
        rewards_by_key: dict[Any, float] = {}
        cost = 2 + len(mind.goals)

        def compute_reward(state: State) -> float:
            if (reward := rewards_by_key.get(cache_key := mind.key(state))) is None:
                self.spend_steps(cost)
                reward = rewards_by_key[cache_key] = mind.compute_reward(state)
            return reward

        return MemoDict(compute_reward)

    def _compute_masked_state(self, key: tuple[Mind, State]) -> tuple[bool, State]:
        mind, state = key
        return mask_state(self.model, mind, state)


def mask_state(model: WorldModel, mind: Mind, state: State) -> tuple[bool, State]:
    """Return whether the last action is hidden from `mind`, and the masked `state`.

    In the masked state, hidden features are None, and a terminal flag replaces the turn index.
    """
    masked_state: list[Any] = list(state)
    for index, hidden_condition in mind.hidden_features.items():
        if hidden_condition.evaluate(state):
            masked_state[index] = None
    masked_state[-1] = bool(model.is_terminal(state))  # Termination is always observable.
    action_condition = mind.hidden_agents.get(model.turns[state[-1] - 1])
    is_action_hidden = bool(action_condition and action_condition.evaluate(state))
    return is_action_hidden, tuple(masked_state)


def get_visible_features(masked_state: State) -> dict[int, Any]:
    """Return the values in `masked_state` that are not hidden, by feature index."""
    return {index: value for index, value in enumerate(masked_state[:-1]) if value is not None}


def matches_features(state: State, values: Mapping[int, Any]) -> bool:
    """Return whether `state` has all of the `values`, which are keyed by feature index."""
    return all(state[index] == value for index, value in values.items())


def override_features(state: State, values: Mapping[int, Any]) -> State:
    """Return a copy of `state` with the `values`, which are keyed by feature index."""
    new_state = list(state)
    for index, value in values.items():
        new_state[index] = value
    return tuple(new_state)
