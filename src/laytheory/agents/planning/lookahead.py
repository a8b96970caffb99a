"""Closed-loop lookahead with belief updates, memoized on (belief state, turns left)."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from laytheory.agents.beliefs.belief_state import (
    BeliefState,
    BeliefStateCache,
    NestedBelief,
    NestedBeliefs,
)
from laytheory.agents.beliefs.projection import ModelProjection
from laytheory.agents.planning.backward_induction import VectorizedSolver
from laytheory.agents.planning.dynamics import (
    CachedDynamics,
    MemoDict,
    Observation,
    StepBudget,
    get_visible_features,
    override_features,
)
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import WorldModel
from laytheory.agents.world.submodel_factory import SubmodelFactory, TurnOrder


class Transition(NamedTuple):
    """One possible turn, whose `probability` is joint over the belief row, action and outcome."""

    state: State
    nested_beliefs: NestedBeliefs
    action: int
    probability: float
    next_state: State


class BeliefTransition(NamedTuple):
    """The result of one observation.

    On the mind's own turn, `probability` is conditional on the action.
    """

    probability: float
    reward: float
    belief: BeliefState


class SolverWorkspace:
    """The lookaheads of a full model and its submodels, which share one step budget.

    Attributes:
        max_horizon: An upper bound on the horizon of every mind.
    """

    def __init__(self, factory: SubmodelFactory) -> None:
        self.submodel_factory = factory
        self.max_horizon = float("inf")
        self.budget = StepBudget()
        self.max_job_steps = 0.0
        self.lookaheads: MemoDict[WorldModel, Lookahead] = MemoDict(
            lambda model: Lookahead(model, self)
        )
        self.dynamics: MemoDict[WorldModel, CachedDynamics] = MemoDict(
            lambda model: CachedDynamics(model, self.budget)
        )

    def clear_belief_caches(self) -> None:
        """Discard the lookaheads, breaking their reference cycles to free memory immediately."""
        for lookahead in self.lookaheads.values():
            for cache_owner in (lookahead.belief_cache, lookahead.vectorized_solver, lookahead):
                vars(cache_owner).clear()
        self.lookaheads.clear()
        for model in [model for model in self.dynamics if model.external_agent is not None]:
            # A model with an external agent is built for a single external change.
            vars(self.dynamics.pop(model)).clear()

    def clear_all_caches(self) -> None:
        self.clear_belief_caches()
        for dynamics in self.dynamics.values():
            vars(dynamics).clear()
        self.dynamics.clear()


class Lookahead:
    """The values, policies and belief updates of the minds of one model.

    `turns_left` is always the remainder of the mind's horizon. A mind's values are computed in a
    submodel that has only the features and agents that can affect them.

    Attributes:
        derived_cache: A cache for results derived from this lookahead, discarded together with it.
    """

    def __init__(self, model: WorldModel, workspace: SolverWorkspace) -> None:
        self.model = model
        self.workspace = workspace
        self.dynamics = workspace.dynamics[model]
        self.belief_cache = BeliefStateCache(self.dynamics)
        self.vectorized_solver = VectorizedSolver(self.dynamics)
        self.derived_cache: dict[Any, Any] = {}
        self._q: MemoDict[tuple[BeliefState, int], dict[int, float]] = MemoDict(self._solve_q)
        self._values: MemoDict[tuple[BeliefState, int], float] = MemoDict(self._solve_value)
        self._absorbing_values: MemoDict[tuple[BeliefState, int], float] = MemoDict(
            self._solve_absorbing_value
        )
        self._policies: MemoDict[tuple[BeliefState, int], Sequence[float]] = MemoDict(
            self._solve_policy
        )
        self._belief_transitions: MemoDict[
            tuple[BeliefState, int, bool], dict[Observation, BeliefTransition]
        ] = MemoDict(self._compute_belief_transitions)
        self._pruned_beliefs: MemoDict[tuple[BeliefState, int], tuple[Lookahead, BeliefState]] = (
            MemoDict(self._compute_pruned_belief)
        )

    def get_horizon(self, mind: Mind) -> int:
        """Return the horizon of `mind`, capped by the workspace's `max_horizon`."""
        return int(min(mind.horizon, self.workspace.max_horizon))

    def prune_belief(self, belief: BeliefState, turns_left: int) -> tuple[Lookahead, BeliefState]:
        """Return the lookahead of the submodel relevant for `turns_left`, and `belief` in it."""
        return (self, belief) if self.model.is_pruned else self._pruned_beliefs[belief, turns_left]

    def is_actor(self, belief: BeliefState) -> bool:
        """Return whether the mind of `belief` acts next."""
        return self.model.turns[belief.turn] == belief.mind.agent

    def list_legal_actions(self, belief: BeliefState) -> list[int]:
        """List the actions that are legal in at least one state of `belief`."""
        successors_by_state = [self.dynamics.successors[state] for state, _, _ in belief.rows]
        return sorted(
            {
                action
                for successors in successors_by_state
                for action, outcomes in enumerate(successors)
                if outcomes
            }
        )

    def compute_q(self, belief: BeliefState, turns_left: int) -> dict[int, float]:
        """Compute the value of each legal action, on the mind's own turn."""
        lookahead, belief = self.prune_belief(belief, turns_left)
        return lookahead._q[belief, turns_left]

    def compute_value(self, belief: BeliefState, turns_left: int) -> float:
        """Compute the expected discounted reward from `belief` over `turns_left` turns."""
        if not turns_left:
            return 0.0
        lookahead, belief = self.prune_belief(belief, turns_left)
        return lookahead._values[belief, turns_left]

    def compute_absorbing_value(self, belief: BeliefState, turns_left: int) -> float:
        """Compute the value of `belief`, with a terminal state's reward repeated each turn."""
        if not self.model.full_model.terminal.reads:
            return self.compute_value(belief, turns_left)
        lookahead, belief = self.prune_belief(belief, turns_left)
        return lookahead._absorbing_values[belief, turns_left]

    def compute_policy(self, belief: BeliefState, turns_left: int) -> Sequence[float]:
        """Compute the probability of each action, on the mind's own turn."""
        lookahead, belief = self.prune_belief(belief, turns_left)
        return lookahead._policies[belief, turns_left]

    def compute_reward_range(
        self, mind: Mind, state: State, turns_left: int
    ) -> tuple[float, float]:
        """Compute the minimum and maximum reward reachable from `state` in `turns_left`."""
        projection = self._get_projection(
            mind, state[-1], turns_left, self.workspace.submodel_factory.get_reward_model
        )
        dynamics = self.workspace.dynamics[projection.target]
        return dynamics.reward_ranges[
            projection.target.minds[mind.name], projection.project_state(state), turns_left
        ]

    def list_next_rewards(self, belief: BeliefState) -> list[tuple[int, float, float]]:
        """List the action, reward and probability of each outcome of the mind's own turn."""
        lookahead, belief = self.prune_belief(belief, 1)
        if (key := ("next_rewards", belief)) not in lookahead.derived_cache:
            rewards = lookahead.dynamics.rewards[belief.mind]
            transitions = lookahead.iter_transitions(belief, 1)
            lookahead.derived_cache[key] = [
                (transition.action, rewards[transition.next_state], transition.probability)
                for transition in transitions
            ]
        return lookahead.derived_cache[key]

    def shift_to_turn(self, belief: BeliefState, turn: int) -> BeliefState:
        """Return `belief` with its turn index set to `turn` and its features unchanged."""
        return self._identity_projection.project_belief(
            belief, self.belief_cache, turn % len(self.model.turns)
        )

    @cached_property
    def _identity_projection(self) -> ModelProjection:
        return ModelProjection(self.model, self.model)

    def get_belief_transitions(
        self, belief: BeliefState, turns_left: int, ignore_policy: bool = False
    ) -> dict[Observation, BeliefTransition]:
        """Return the result of each observation that is possible at the next turn."""
        return self._belief_transitions[belief, turns_left, ignore_policy]

    def get_cached_transitions(self, belief: BeliefState, turns_left: int) -> list[Transition]:
        """Return `iter_transitions` as a cached list, for turns that are queried repeatedly."""
        if (key := ("transitions", belief, turns_left)) not in self.derived_cache:
            self.derived_cache[key] = list(self.iter_transitions(belief, turns_left))
        return self.derived_cache[key]

    def iter_transitions(
        self, belief: BeliefState, turns_left: int, ignore_policy: bool = False
    ) -> Iterator[Transition]:
        """Yield the next turn's transitions. With `ignore_policy`, each action has weight 1."""
        actor, dynamics = self.model.turns[belief.turn], self.dynamics
        weights = [1.0] * len(self.model.actions[actor])
        if (is_actor := actor == belief.mind.agent) and not ignore_policy:
            legal_actions = set(self.list_legal_actions(belief))
            weights = [float(action in legal_actions) for action in range(len(weights))]
        if is_external := actor == self.model.external_agent and not ignore_policy:
            weights = [1.0, 0.0]  # Every mind predicts the external agent's no-op.
        for state, nested_beliefs, row_probability in belief.rows:
            successors = dynamics.successors[state]
            if not (successors or ignore_policy):
                continue
            if not (is_actor or ignore_policy or is_external):
                weights = self._predict_policy(
                    belief.mind, nested_beliefs[actor], state, turns_left
                )
            dynamics.spend_steps(2 + len(weights))
            for action, weight in enumerate(weights):
                if weight:
                    for probability, next_state in dynamics.get_outcomes(state, action):
                        yield Transition(
                            state,
                            nested_beliefs,
                            action,
                            row_probability * weight * probability,
                            next_state,
                        )

    def update_nested_beliefs(
        self, nested_beliefs: NestedBeliefs, action: int, next_state: State, turns_left: int
    ) -> NestedBeliefs:
        """Update each of `nested_beliefs` with its own observation of `action`."""
        self.dynamics.spend_steps(2)
        return tuple(
            self.update_belief(
                nested_belief,
                self.dynamics.get_observation(nested_belief.mind, action, next_state),
                turns_left,
            )
            if isinstance(nested_belief, BeliefState)
            else nested_belief
            for nested_belief in nested_beliefs
        )

    def update_belief(
        self, belief: BeliefState, observation: Observation, turns_left: int
    ) -> BeliefState:
        """Return `belief` conditioned on `observation`, even if that has probability 0.

        Nested beliefs are updated on hypothetical turns, so the update must not fail. An action of
        probability 0 gives no evidence about the actor, and observed feature values overwrite the
        values that contradict them.
        """
        turns_left = min(turns_left, belief.mind.horizon)
        belief_transition = self._belief_transitions[belief, turns_left, False].get(observation)
        if belief_transition is None:
            belief_transition = self._belief_transitions[belief, turns_left, True].get(observation)
        if belief_transition is not None:
            return belief_transition.belief
        weights: dict[tuple[State, NestedBeliefs], float] = {}
        for _, nested_beliefs, action, probability, next_state in self.iter_corrected_transitions(
            belief, observation[0], get_visible_features(observation[1])
        ):
            row = (
                next_state,
                self.update_nested_beliefs(nested_beliefs, action, next_state, turns_left),
            )
            weights[row] = weights.get(row, 0.0) + probability
        return self.belief_cache.intern_belief(belief.mind, weights)

    def iter_corrected_transitions(
        self, belief: BeliefState, action: int | None, observed_features: dict[int, Any]
    ) -> Iterator[Transition]:
        """Yield the transitions of `action`, with `observed_features` set in each next state."""
        for state, nested_beliefs, actual_action, probability, next_state in self.iter_transitions(
            belief, 0, ignore_policy=True
        ):
            if action in (None, actual_action):
                yield Transition(
                    state,
                    nested_beliefs,
                    actual_action,
                    probability,
                    override_features(next_state, observed_features),
                )

    def _compute_pruned_belief(self, key: tuple[BeliefState, int]) -> tuple[Lookahead, BeliefState]:
        belief, turns_left = key
        factory = self.workspace.submodel_factory
        projection = self._get_projection(
            belief.mind, belief.turn, turns_left, factory.get_lookahead_model
        )
        if projection.target is self.model:
            return self, belief
        if projection.loses_evidence(belief):
            projection = self._get_projection(
                belief.mind, belief.turn, turns_left, factory.get_unpruned_model
            )
        lookahead = self.workspace.lookaheads[projection.target]
        self.dynamics.spend_steps(3 * len(belief.rows))
        return lookahead, projection.project_belief(belief, lookahead.belief_cache)

    def _get_projection(
        self,
        mind: Mind,
        turn: int,
        turns_left: int,
        get_submodel: Callable[[WorldModel, str, TurnOrder], WorldModel],
    ) -> ModelProjection:
        if (key := (mind, turn, turns_left, get_submodel)) not in self.model.projection_cache:
            order = self.workspace.submodel_factory.compute_turn_order(self.model, turn, turns_left)
            target = get_submodel(self.model, mind.name, order)
            self.model.projection_cache[key] = ModelProjection(self.model, target)
        return self.model.projection_cache[key]

    def _predict_policy(
        self, mind: Mind, nested_belief: NestedBelief, state: State, turns_left: int
    ) -> list[float]:
        """Return the action probabilities that `mind` predicts for the actor."""
        policy: Any = ()
        if nested_belief is not None:
            belief = self.belief_cache.resolve_nested_belief(nested_belief, state)
            policy = self.compute_policy(belief, min(turns_left, belief.mind.horizon))
            if not mind.tremble and any(policy):
                return policy
        legal = list(map(bool, self.dynamics.successors[state]))
        uniform_probability = 1 / sum(legal)
        if not any(policy):
            # The actor is not modeled, or it falsely believes that the state is terminal.
            return [uniform_probability * is_legal for is_legal in legal]
        return [
            p + mind.tremble * (uniform_probability * is_legal - p)
            for p, is_legal in zip(policy, legal, strict=True)
        ]

    def _compute_belief_transitions(
        self, key: tuple[BeliefState, int, bool]
    ) -> dict[Observation, BeliefTransition]:
        belief, turns_left, ignore_policy = key
        mind, get_observation = belief.mind, self.dynamics.get_observation
        rows_by_observation: dict[Observation, dict[tuple[State, NestedBeliefs], float]] = {}
        cached_transitions = (
            None if ignore_policy else self.derived_cache.get(("transitions", belief, turns_left))
        )
        for _, nested_beliefs, action, probability, next_state in (
            cached_transitions or self.iter_transitions(belief, turns_left, ignore_policy)
        ):
            if not mind.are_others_fully_informed:
                nested_beliefs = self.update_nested_beliefs(
                    nested_beliefs, action, next_state, turns_left
                )
            rows = rows_by_observation.setdefault(get_observation(mind, action, next_state), {})
            rows[next_state, nested_beliefs] = (
                rows.get((next_state, nested_beliefs), 0.0) + probability
            )
        self.dynamics.spend_steps(
            5 * len(rows_by_observation) + 2 * sum(map(len, rows_by_observation.values()))
        )
        rewards, belief_transitions = self.dynamics.rewards[mind], {}
        for observation, rows in rows_by_observation.items():
            if total := sum(rows.values()):
                reward = sum([rewards[state] * p for (state, _), p in rows.items()]) / total
                belief_transitions[observation] = BeliefTransition(
                    total, reward, self.belief_cache.intern_belief(mind, rows)
                )
        return belief_transitions

    def _compute_value_contributions(
        self, belief: BeliefState, turns_left: int
    ) -> dict[Any, float]:
        """Compute the contribution of each observed action to the value of `belief`."""
        contributions: dict[Any, float] = {}
        if turns_left == 1:  # The last turn needs no belief update.
            rewards = self.dynamics.rewards[belief.mind]
            for _, _, actual_action, probability, next_state in self.iter_transitions(
                belief, turns_left
            ):
                contributions[actual_action] = (
                    contributions.get(actual_action, 0.0) + probability * rewards[next_state]
                )
            return contributions
        for (action, _), (probability, reward, next_belief) in self._belief_transitions[
            belief, turns_left, False
        ].items():
            discounted_return = (
                reward + belief.mind.discount * self._values[next_belief, turns_left - 1]
            )
            contributions[action] = contributions.get(action, 0.0) + probability * discounted_return
        return contributions

    def _solve_q(self, key: tuple[BeliefState, int]) -> dict[int, float]:
        belief, turns_left = key
        if self.vectorized_solver.can_solve(belief, turns_left):
            action_values = self.vectorized_solver.solve(belief, turns_left)[0].tolist()
            return {action: action_values[action] for action in self.list_legal_actions(belief)}
        return dict(sorted(self._compute_value_contributions(belief, turns_left).items()))

    def _solve_value(self, key: tuple[BeliefState, int]) -> float:
        belief, turns_left = key
        if self.is_actor(belief):
            policy = self._policies[key]
            return sum(
                [policy[action] * action_value for action, action_value in self._q[key].items()]
            )
        if self.vectorized_solver.can_solve(belief, turns_left):
            return self.vectorized_solver.solve(belief, turns_left)[1]
        return sum(self._compute_value_contributions(belief, turns_left).values())

    def _solve_absorbing_value(self, key: tuple[BeliefState, int]) -> float:
        belief, turns_left = key
        rewards, discount = self.dynamics.rewards[belief.mind], belief.mind.discount
        terminal_reward = sum(
            p * rewards[state] for state, _, p in belief.rows if not self.dynamics.successors[state]
        )
        total = terminal_reward * sum(discount**turn for turn in range(turns_left))
        for (action, _), (probability, reward, next_belief) in self._belief_transitions[
            belief, turns_left, False
        ].items():
            if action is not None and self.is_actor(belief):
                probability *= self._policies[key][action]
            if probability:
                future_value = (
                    self._absorbing_values[next_belief, turns_left - 1] if turns_left > 1 else 0.0
                )
                total += probability * (reward + discount * future_value)
        return total

    def _solve_policy(self, key: tuple[BeliefState, int]) -> Sequence[float]:
        belief, _ = key
        choice = belief.mind.choice
        if choice.fixed:
            states = belief.compute_state_marginal().items()
            scores = {
                action: sum(
                    probability * choice.fixed[action](state) for state, probability in states
                )
                for action in self.list_legal_actions(belief)
            }
        else:
            scores = self._q[key]
        self.dynamics.spend_steps(20)
        return choice.compute_policy(scores, len(self.model.actions[belief.mind.agent]))
