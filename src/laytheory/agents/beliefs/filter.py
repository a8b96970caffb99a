"""The Bayesian filter that updates a mind's belief after each turn and each reaction."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from laytheory.agents.beliefs.belief_state import (
    BeliefState,
    NestedBelief,
    NestedBeliefs,
    get_nested_mind,
)
from laytheory.agents.planning.dynamics import matches_features
from laytheory.agents.planning.lookahead import Lookahead, Transition
from laytheory.agents.planning.solver import Solver
from laytheory.agents.world.actions import StateLottery
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_list

_MIN_DEBT = 1e-9
MAX_BELIEF_ROWS = 300
_COARSENING_NOTE = (
    "The others may have had too many private histories to keep apart, so those that leave them "
    "with nearly the same beliefs were merged. The results are approximate."
)

type _RowWeights = Mapping[tuple[State, NestedBeliefs], float]


class ObservedEvent(NamedTuple):
    """A mind's observation of one turn.

    Attributes:
        action: The action index, or None if the action was not observed.
        features: The observed feature values after the turn, by feature index.
        masked_state: The complete masked state after the turn, or None if it is unknown.
        is_verified: Whether the event is known to be possible, regardless of the mind's belief.
    """

    action: int | None
    features: dict[int, Any]
    masked_state: State | None = None
    is_verified: bool = False


class TurnBranch(NamedTuple):
    """One possible course of the last turn. Before the first turn, `action` is None."""

    previous_state: State
    previous_nested_beliefs: NestedBeliefs
    action: int | None
    state: State
    nested_beliefs: NestedBeliefs


class Relationships(NamedTuple):
    """The relationship state that past turns have produced, with agents identified by name.

    Attributes:
        cares: The observer's care for each agent, where it differs from the world's definition.
        owed: For the observer's mind and each modeled mind, the reward that each other agent took
            from that mind before the last turn and has not repaid.
    """

    cares: Mapping[str, float] = {}
    owed: Mapping[str, Mapping[str, float]] = {}


@dataclass(frozen=True, eq=False)
class FilterState:
    """An observer's immutable belief, as weighted branches of the last turn.

    The branches are retained so that an observed reaction can reweight them.

    Attributes:
        previous_belief: The belief before the last turn.
        weights: The probabilities, of shape `[branch]`, which sum to 1.
        was_corrected: Whether the last turn had probability 0, which forced a belief correction.
        is_coarsened: Whether the belief has been coarsened at any turn.
        event_probability: The predicted probability of the last turn's observation.
    """

    solver: Solver
    previous_belief: BeliefState
    branches: Sequence[TurnBranch]
    weights: Floats
    was_corrected: bool = False
    is_coarsened: bool = False
    event_probability: float = 1.0
    relationships: Relationships = field(default_factory=Relationships)

    @classmethod
    def from_start(cls, solver: Solver, mind: Mind, observed_features: dict[int, Any]) -> Self:
        """Return the state of `mind` before the first turn, given `observed_features`."""
        prior = tuple(solver.model.start)
        return cls.from_belief(
            solver,
            solver.run_job(
                lambda lookahead: lookahead.belief_cache.build_initial_belief(
                    mind, prior, observed_features
                ),
                mind,
            ),
        )

    @classmethod
    def from_belief(cls, solver: Solver, belief: BeliefState, **kwargs: Any) -> Self:
        """Return a state that has `belief` and no last turn. `kwargs` set the other fields."""
        branches = [
            TurnBranch(
                previous_state=state,
                previous_nested_beliefs=nested_beliefs,
                action=None,
                state=state,
                nested_beliefs=nested_beliefs,
            )
            for state, nested_beliefs, _ in belief.rows
        ]
        filter_state = cls(
            solver, belief, branches, np.array([row[2] for row in belief.rows]), **kwargs
        )
        vars(filter_state)["belief"] = belief
        return filter_state

    def replace_belief(self, solver: Solver, belief: BeliefState) -> Self:
        """Return a state with `belief` in the model of `solver`, without the last turn."""
        return self.from_belief(
            solver, belief, is_coarsened=self.is_coarsened, relationships=self.updated_relationships
        )

    @property
    def appraisable_agents(self) -> list[str]:
        """The names of the observer's own agent and of the agents that it models."""
        agents = self.solver.model.agents
        return [agents[agent] for agent in sorted([self.mind.agent, *self.mind.modeled_agents])]

    @cached_property
    def updated_relationships(self) -> Relationships:
        """The relationships, updated for the last turn."""
        model = self.solver.model
        actor = model.turns[self.previous_belief.turn]
        if self.branches[0].action is None or actor == model.external_agent:
            return self.relationships
        owed, actor_name = dict(self.relationships.owed), model.agents[actor]
        for mind, change in self.solver.run_job(
            partial(self._compute_reward_changes, actor), self.mind
        ).items():
            debts = dict(owed.get(mind.name, {}))
            if (debt := debts.pop(actor_name, 0.0) - change) > _MIN_DEBT:
                debts[actor_name] = debt
            owed[mind.name] = debts
        return self.relationships._replace(owed=owed)

    def _compute_reward_changes(self, actor: int, lookahead: Lookahead) -> dict[Mind, float]:
        """Compute the last action's mean effect on the reward of each mind but the actor's."""
        reward_changes, weights = {}, self.weights.tolist()
        state_changes = [
            (weight, branch.previous_state, branch.state)
            for branch, weight in zip(self.branches, weights, strict=True)
            if any(
                next_state == branch.state
                for _, next_state in _get_branch_outcomes(lookahead, branch)
            )
        ]
        state_changes = [
            (p, previous_state, next_state)
            for p, previous_state, next_state in state_changes
            if previous_state[:-1] != next_state[:-1]
        ]
        for mind in (self.mind, *self.mind.modeled_minds):
            if mind.agent == actor or not state_changes:
                continue
            rewards = lookahead.dynamics.rewards[mind]
            change = sum(
                [
                    p * (rewards[next_state] - rewards[previous_state])
                    for p, previous_state, next_state in state_changes
                ]
            )
            if change:
                reward_changes[mind] = change
        return reward_changes

    @property
    def mind(self) -> Mind:
        return self.previous_belief.mind

    @property
    def notes(self) -> list[str]:
        return [_COARSENING_NOTE] if self.is_coarsened else []

    @property
    def actor(self) -> int:
        return self.solver.model.get_actor(self.branches[0].state)

    @cached_property
    def belief(self) -> BeliefState:
        """The belief after the last turn."""
        rows: dict[tuple[State, NestedBeliefs], float] = {}
        for branch, weight in zip(self.branches, self.weights.tolist(), strict=True):
            if weight:
                row = branch.state, branch.nested_beliefs
                rows[row] = rows.get(row, 0.0) + weight
        return self._intern_belief(rows)

    def apply_event(self, event: ObservedEvent) -> Self:
        """Return the state after one more turn, conditioned on `event`."""
        rows = {
            (state, nested_beliefs): probability
            for state, nested_beliefs, probability in self.belief.rows
        }
        coarse_rows = _coarsen_rows(rows)
        previous_belief = self.belief if coarse_rows is rows else self._intern_belief(coarse_rows)
        previous_belief = self._apply_drift(previous_belief) if self.mind.drift else previous_belief
        branches, weights, was_corrected = self.solver.run_job(
            partial(_compute_branches, previous_belief, event), self.mind
        )
        is_coarsened = self.is_coarsened or coarse_rows is not rows
        total = float(weights.sum())
        event_probability = 0.0 if was_corrected else total
        return type(self)(
            self.solver,
            previous_belief,
            branches,
            weights / total,
            was_corrected=was_corrected,
            is_coarsened=is_coarsened,
            event_probability=event_probability,
            relationships=self.updated_relationships,
        )

    def replace_weights(self, weights: Floats) -> Self:
        """Return a copy whose branches have the normalized `weights`."""
        return replace(self, weights=weights / weights.sum())

    def list_branch_minds(self, agent: int) -> list[Mind]:
        """List the mind of `agent` in each branch."""
        if agent == self.mind.agent:
            return [self.mind] * len(self.branches)
        return [
            mind
            for branch in self.branches
            if (mind := get_nested_mind(branch.nested_beliefs[agent]))
        ]

    def _apply_drift(self, belief: BeliefState) -> BeliefState:
        """Move the probability of each remaining candidate mind toward its prior."""
        mind, rows = belief.mind, {}
        marginals = [belief.compute_mind_marginal(agent) for agent in range(len(mind.believes))]
        for state, nested_beliefs, probability in belief.rows:
            for agent, other_mind in enumerate(map(get_nested_mind, nested_beliefs)):
                if other_mind:
                    prior_ratio = mind.believes[agent][other_mind] / marginals[agent][other_mind]
                    probability *= 1 - mind.drift + mind.drift * prior_ratio
            rows[state, nested_beliefs] = probability
        return self._intern_belief(rows)

    def _intern_belief(self, rows: _RowWeights) -> BeliefState:
        return self.solver.run_job(
            lambda lookahead: lookahead.belief_cache.intern_belief(self.mind, rows), self.mind
        )


def _compute_branches(
    belief: BeliefState, event: ObservedEvent, lookahead: Lookahead
) -> tuple[list[TurnBranch], Floats, bool]:
    """Return the branches that match `event`, their unnormalized weights and `was_corrected`."""
    mind, horizon = belief.mind, lookahead.get_horizon(belief.mind)
    lookahead.vectorized_solver.set_root_hint(belief.compute_state_marginal(), horizon)

    def select_matching(transitions: Iterable[Transition]) -> list[Transition]:
        get_observation = lookahead.dynamics.get_observation
        return [
            transition
            for transition in transitions
            if event.action in (None, transition.action)
            and transition.probability
            and matches_features(transition.next_state, event.features)
            and (
                event.masked_state is None
                or get_observation(mind, transition.action, transition.next_state)[1]
                == event.masked_state
            )
        ]

    transitions = select_matching(lookahead.get_cached_transitions(belief, horizon))
    if was_corrected := not transitions:
        transitions = select_matching(
            lookahead.iter_transitions(belief, horizon, ignore_policy=True)
        )
        if not event.is_verified:
            _require_possible_event(belief, event, lookahead, is_reachable=bool(transitions))
        transitions = transitions or list(
            lookahead.iter_corrected_transitions(belief, event.action, event.features)
        )
    branches = [
        TurnBranch(
            previous_state=transition.state,
            previous_nested_beliefs=transition.nested_beliefs,
            action=transition.action,
            state=transition.next_state,
            nested_beliefs=lookahead.update_nested_beliefs(
                transition.nested_beliefs, transition.action, transition.next_state, horizon
            ),
        )
        for transition in transitions
    ]
    return branches, np.array([transition.probability for transition in transitions]), was_corrected


def _get_branch_outcomes(lookahead: Lookahead, branch: TurnBranch) -> StateLottery:
    return lookahead.dynamics.get_outcomes(branch.previous_state, branch.action or 0)


def _require_possible_event(
    belief: BeliefState, event: ObservedEvent, lookahead: Lookahead, is_reachable: bool
) -> None:
    """Raise `InputError` if `event` is impossible under the world's rules.

    An action that is legal but has probability 0 under every candidate mind is accepted.
    """
    model, legal_actions = lookahead.model, lookahead.list_legal_actions(belief)
    actor = model.turns[belief.turn]
    agent, names = model.agents[actor], model.list_action_names(actor)
    if not legal_actions:
        raise InputError("the world has ended, so no further turn is possible. Remove this turn.")
    if event.action is not None and event.action not in legal_actions:
        legal_names = format_list(names[action] for action in legal_actions)
        raise InputError(f"{names[event.action]} is not legal here. {agent} can do: {legal_names}.")
    if not is_reachable:
        feature_text = model.features.format_values(event.features)
        raise InputError(
            f"{feature_text} cannot follow from this turn, given the belief of {belief.mind.name}.",
            "then",
        )


def _coarsen_rows(rows: _RowWeights) -> _RowWeights:
    """Merge rows with nearly equal nested beliefs, or return `rows` itself if none merge.

    When another agent observes what the mind does not, each possible private history of that agent
    is a row, so the row count grows exponentially with the turns. Most such histories lead to
    similar nested beliefs. Merging preserves the marginals over states and minds.
    """
    if len(rows) <= MAX_BELIEF_ROWS or not any(
        isinstance(nested_belief, BeliefState) for _, row in rows for nested_belief in row
    ):
        return rows
    for resolution in [10**6, 10**4, 1000, 300, 100, 30, 10, 3]:
        groups: dict[Hashable, list[tuple[State, NestedBeliefs]]] = {}
        for row in rows:
            state, nested_beliefs = row
            nested_keys = [_compute_grouping_key(nested, resolution) for nested in nested_beliefs]
            groups.setdefault((state, *nested_keys), []).append(row)
        if len(groups) <= MAX_BELIEF_ROWS / 2:
            break
    if len(groups) == len(rows):
        return rows
    return {
        max(group, key=rows.__getitem__): sum(map(rows.__getitem__, group))
        for group in groups.values()
    }


def _compute_grouping_key(nested_belief: NestedBelief, resolution: int) -> Hashable:
    """Return a key that is equal for beliefs whose probabilities round to the same values."""
    if not isinstance(nested_belief, BeliefState):
        return nested_belief
    probabilities: dict[Hashable, float] = {}
    for state, nested_beliefs, probability in nested_belief.rows:
        key = state, *map(get_nested_mind, nested_beliefs)
        probabilities[key] = probabilities.get(key, 0.0) + probability
    return nested_belief.mind, frozenset(
        (key, round(probability * resolution)) for key, probability in probabilities.items()
    )
