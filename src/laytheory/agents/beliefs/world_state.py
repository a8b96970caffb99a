"""The distribution over the true state of a world, and each mind's observation of it."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from laytheory.agents.beliefs.filter import ObservedEvent
from laytheory.agents.planning.dynamics import (
    get_visible_features,
    mask_state,
    matches_features,
    override_features,
)
from laytheory.agents.planning.solver import Solver
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import MIN_PROBABILITY, Mind
from laytheory.agents.world.model import FullModel, WorldModel
from laytheory.utils.errors import InputError, format_list

_MAX_STORED_VALUES = 5_000_000  # Limits the count of possible states times the size of a state.


def sample_outcome[T](probabilities: Mapping[T, float], *seed: object) -> T:
    """Sample a key of `probabilities` from `seed` alone, so that scenes store no RNG state."""
    if len(probabilities) == 1:
        return next(iter(probabilities))
    rng = random.Random("/".join(map(str, seed)))
    return rng.choices(list(probabilities), list(probabilities.values()))[0]


@dataclass(frozen=True, eq=False)
class WorldStateDistribution:
    """The possible true states of a world, with their probabilities.

    There are several states while an outcome has been neither sampled nor reported.

    Attributes:
        is_sampled: Whether the state was sampled rather than reported by the caller.
    """

    solver: Solver
    states: Mapping[State, float]
    is_sampled: bool = False

    @classmethod
    def from_start(cls, solver: Solver, start_features: dict[int, Any]) -> Self:
        """Return the world's initial distribution, conditioned on `start_features`."""
        possible_states = [
            (probability, state)
            for probability, state in solver.model.start
            if matches_features(state, start_features)
        ]
        if not possible_states:
            feature_text = solver.model.features.format_values(start_features)
            raise InputError(
                f"the world cannot start with {feature_text}. Add that state to the world's "
                "`start`."
            )
        return cls(solver, _normalize_state_weights(possible_states))

    @property
    def model(self) -> FullModel:
        return self.solver.model.full_model

    @property
    def turn(self) -> int:
        """The index of the next turn within the round."""
        return next(iter(self.states))[-1]

    @property
    def actor(self) -> int | None:
        """The index of the agent that acts next, or None if turns are free."""
        return None if self.model.has_free_turns else self.model.turns[self.turn]

    def get_feature_value(self, feature: int) -> Any:
        """Return the value of `feature`, or None if it differs between the states."""
        values = {state[feature] for state in self.states}
        return values.pop() if len(values) == 1 else None

    @cached_property
    def _nonterminal_states(self) -> list[tuple[State, float]]:
        with self.solver.attach_error_source():
            return [
                (state, p) for state, p in self.states.items() if not self.model.is_terminal(state)
            ]

    def list_legal_actions(self, agent: int) -> list[int]:
        """List the actions of `agent` that are legal in at least one nonterminal state."""
        model, states = self.model, [state for state, _ in self._nonterminal_states]
        with self.solver.attach_error_source():
            legal_actions = [
                index
                for index, action in enumerate(model.actions[agent])
                if any(map(action.rule.legal.evaluate, states))
            ]
            if states and not legal_actions and not model.has_free_turns:
                raise model.build_no_legal_action_error(states[0])
        return legal_actions

    def require_nonterminal(self) -> None:
        if not self._nonterminal_states:
            raise InputError("the world has ended, so no further turn is possible.")

    def apply_action(
        self, agent: int, action: int | None, observed_features: dict[int, Any]
    ) -> Self:
        """Return the distribution after `action`, conditioned on `observed_features`.

        If `action` is None, every legal action of `agent` is possible.
        """
        self.require_nonterminal()
        model, actions = self.model, self.list_legal_actions(agent) if action is None else [action]
        self._check_state_limit(len(self.states) * len(actions))
        with self.solver.attach_error_source():
            outcomes = [
                (state, state_probability * probability, changes)
                for state, state_probability in self._nonterminal_states
                for candidate_action in actions
                for probability, changes in model.actions[agent][candidate_action].effect(state)
            ]
        # Taking an action implies that it was legal. If it is illegal in every state, only an agent
        # with a false belief can attempt it, and it then has no effect.
        if not outcomes and action is not None and not model.may_hold_false_belief(agent):
            names = model.list_action_names(agent)
            legal_names = format_list(names[index] for index in self.list_legal_actions(agent))
            raise InputError(
                f"{names[action]} is not legal here. {model.agents[agent]} can do: "
                f"{legal_names or 'nothing'}."
            )
        outcomes = outcomes or [
            (state, state_probability, ()) for state, state_probability in self._nonterminal_states
        ]
        self._check_state_limit(len(outcomes))
        turn_update = {-1: 0 if model.has_free_turns else (self.turn + 1) % len(model.turns)}
        next_states = [
            (p, override_features(state, dict(changes) | turn_update))
            for state, p, changes in outcomes
        ]
        matching_states = [
            (p, state) for p, state in next_states if matches_features(state, observed_features)
        ]
        if not matching_states:
            raise InputError(
                f"{model.features.format_values(observed_features)} cannot follow from this turn.",
                "then",
            )
        return type(self)(self.solver, _normalize_state_weights(matching_states))

    def apply_changes(self, values: Mapping[int, Any]) -> Self:
        """Return the distribution with the feature `values` set in every state."""
        states = [
            (probability, override_features(state, values))
            for state, probability in self.states.items()
        ]
        return replace(self, states=_normalize_state_weights(states))

    def sample_state(self, *seed: object) -> Self:
        """Return a distribution that has only one state, sampled from `seed`."""
        return type(self)(self.solver, {sample_outcome(self.states, *seed): 1.0}, is_sampled=True)

    def sample_visible_features(self, minds: Collection[Mind], *seed: object) -> Self:
        """Sample only the features that are visible to at least one of `minds`.

        The other features remain undetermined, so that the caller can report them later.
        """
        if len(self.states) == 1:
            return self
        with self.solver.attach_error_source():
            masked_states = {
                state: [mask_state(self.model, mind, state)[1] for mind in minds]
                for state in self.states
            }
        sampled_observations = masked_states[sample_outcome(self.states, *seed)]
        matching_states = [
            (probability, state)
            for state, probability in self.states.items()
            if masked_states[state] == sampled_observations
        ]
        return type(self)(self.solver, _normalize_state_weights(matching_states))

    def to_observed_event(
        self, model: WorldModel, mind_name: str, action: int | None
    ) -> ObservedEvent:
        """Return the observation of the last turn by the mind named `mind_name` in `model`.

        If several states are possible, the event has the visible values that they all share.
        """
        mind, states = model.minds[mind_name], list(self.states)
        if model is not self.model:
            turn = 1 % len(model.turns)
            states = [
                (*[state[index] for index in model.feature_indices], turn) for state in states
            ]
        with self.solver.attach_error_source():
            observations = {mask_state(model, mind, state) for state in states}
        masked_states = list({state for _, state in observations})
        is_action_hidden = any(is_hidden for is_hidden, _ in observations)
        has_masked_state = len(masked_states) == 1 and not mind.has_full_observability
        return ObservedEvent(
            action=None if is_action_hidden else action,
            features=_find_common_features(masked_states),
            masked_state=masked_states[0] if has_masked_state else None,
            is_verified=self.is_sampled or mind.may_hold_false_belief or model is not self.model,
        )

    def _check_state_limit(self, state_count: int) -> None:
        if (
            state_count > 1
            and state_count * (20 + len(self.model.feature_indices)) > _MAX_STORED_VALUES
        ):
            raise InputError(
                f"too many states are possible ({state_count:,}). Report more outcomes with `then`."
            )


def _find_common_features(states: Sequence[State]) -> dict[int, Any]:
    """Find the features that are visible and equal in all of the masked `states`."""
    first_state, *other_states = states
    common_features = get_visible_features(first_state)
    for state in other_states:
        common_features = {
            index: value for index, value in common_features.items() if state[index] == value
        }
    return common_features


def _normalize_state_weights(weighted_states: Sequence[tuple[float, State]]) -> dict[State, float]:
    total, probabilities = sum(weight for weight, _ in weighted_states), dict[State, float]()
    for weight, state in weighted_states:
        probabilities[state] = probabilities.get(state, 0.0) + max(weight / total, MIN_PROBABILITY)
    return probabilities
