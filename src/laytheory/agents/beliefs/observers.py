"""Observers, which determine the events that reach a mind and the model that it tracks."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from laytheory.agents.beliefs.belief_state import BeliefState
from laytheory.agents.beliefs.filter import FilterState, ObservedEvent
from laytheory.agents.beliefs.projection import ModelProjection
from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.agents.planning.lookahead import Lookahead
from laytheory.agents.planning.solver import Solver, SolverCache
from laytheory.agents.world.actions import TransitionRule
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import WorldModel
from laytheory.agents.world.submodel_factory import FreeTurnSubmodelFactory

_CROWD_CACHE_MULTIPLIER = 4  # All observers together get the cache capacity of this many.


class Observer:
    """A mind in a world with a fixed turn order, which processes every turn in the full model."""

    def __init__(self, solver: Solver, mind: Mind) -> None:
        self.solver = solver
        self.mind = mind

    def create_initial_state(self, world_states: WorldStateDistribution) -> FilterState:
        """Return the filter state before the first turn, given the initial `world_states`."""
        model = self.get_turn_model(self.mind.agent)
        observed_features = world_states.to_observed_event(model, self.mind.name, None).features
        return FilterState.from_start(
            self.solver.bind_model(model), model.minds[self.mind.name], observed_features
        )

    def get_turn_model(self, actor: int) -> WorldModel:
        """Return the model in which the mind processes an action of `actor`."""
        return self.solver.model

    def prepare_for_turn(
        self, filter_state: FilterState, world_states: WorldStateDistribution, actor: int
    ) -> FilterState:
        """Return `filter_state` in the model for the next action of `actor`."""
        return self._project_to_model(filter_state, world_states, self.get_turn_model(actor))

    def observe_turn(
        self,
        model: WorldModel,
        states_after: WorldStateDistribution,
        actor: int,
        action: int | None,
    ) -> ObservedEvent:
        """Return the mind's observation, in `model`, of `actor` taking `action`."""
        return states_after.to_observed_event(model, self.mind.name, action)

    def apply_action(
        self,
        filter_state: FilterState,
        states_before: WorldStateDistribution,
        states_after: WorldStateDistribution,
        actor: int,
        action: int | None,
    ) -> FilterState | None:
        """Return the filter state after `action`, or None if the mind cannot detect it."""
        prepared_state = self.prepare_for_turn(filter_state, states_before, actor)
        return prepared_state.apply_event(
            self.observe_turn(prepared_state.solver.model, states_after, actor, action)
        )

    def apply_change(
        self,
        filter_state: FilterState,
        states_before: WorldStateDistribution,
        states_after: WorldStateDistribution,
        changes: Mapping[int, Any],
    ) -> FilterState | None:
        """Return the filter state after external `changes`, or None if none is visible."""
        if not (visible_changes := self._get_visible_values(states_after, changes)):
            return None
        model = self.solver.cache.submodel_factory.build_change_model(
            self.mind, states_before.turn, visible_changes
        )
        return self._project_to_model(filter_state, states_before, model).apply_event(
            states_after.to_observed_event(model, self.mind.name, None)
        )

    def _find_unreported_changes(
        self, filter_state: FilterState, world_states: WorldStateDistribution, model: WorldModel
    ) -> dict[int, Any]:
        """Find the visible features that changed without an event, by index in `model`.

        With a fixed turn order, only emotion features can change without an event.
        """
        return self._find_outdated_features(
            filter_state, world_states, model, world_states.model.emotion_features
        )

    def _find_outdated_features(
        self,
        filter_state: FilterState,
        world_states: WorldStateDistribution,
        model: WorldModel,
        features: Iterable[int],
    ) -> dict[int, Any]:
        """Find the visible `features` that the belief omits or whose true value it excludes."""
        tracked_indices = filter_state.solver.model.local_feature_indices
        rows = filter_state.belief.rows
        return {
            model.local_feature_indices[feature]: value
            for feature, value in self._get_visible_values(world_states, features).items()
            if feature not in tracked_indices
            or all(state[tracked_indices[feature]] != value for state, _, _ in rows)
        }

    def _get_visible_values(
        self, world_states: WorldStateDistribution, features: Iterable[int]
    ) -> dict[int, Any]:
        """Return the `features` that are visible to the mind and equal in all `world_states`."""
        first_state, *other_states = world_states.states
        visible_values = {feature: first_state[feature] for feature in features}
        for state in other_states:
            visible_values = {
                feature: value
                for feature, value in visible_values.items()
                if state[feature] == value
            }
        if hidden_features := self.mind.hidden_features:
            with self.solver.attach_error_source():
                for feature in [
                    feature for feature in visible_values if feature in hidden_features
                ]:
                    if any(map(hidden_features[feature].evaluate, world_states.states)):
                        del visible_values[feature]
        return visible_values

    def _project_to_model(
        self, filter_state: FilterState, world_states: WorldStateDistribution, model: WorldModel
    ) -> FilterState:
        """Return `filter_state` in `model`, updated for changes that no event reported."""
        source_model = filter_state.solver.model
        unreported_changes = self._find_unreported_changes(filter_state, world_states, model)
        # The turn order of a submodel starts at the current turn.
        turn = world_states.turn if model is world_states.model else 0
        belief = filter_state.belief
        if source_model is model and belief.turn == turn and not unreported_changes:
            return filter_state

        target_solver = self.solver.bind_model(model)
        projection = ModelProjection(source_model, model)

        def project_belief(lookahead: Lookahead) -> BeliefState:
            return projection.project_belief(
                belief, lookahead.belief_cache, turn, unreported_changes
            )

        projected_belief = target_solver.run_job(project_belief, self.mind)
        return filter_state.replace_belief(target_solver, projected_belief)


class FreeTurnObserver(Observer):
    """A mind in a world with free turns, which processes only relevant events, in submodels.

    Args:
        solver: The solver of the full model.
        mind: The observing mind.
        cache_share: The fraction of the standard cache capacity that this observer may use.
    """

    def __init__(self, solver: Solver, mind: Mind, cache_share: float = 1.0) -> None:
        self.submodel_factory = FreeTurnSubmodelFactory(solver.cache.submodel_factory, mind)
        super().__init__(
            Solver(
                solver.model,
                SolverCache(self.submodel_factory, cache_share),
                solver.attach_error_source,
            ),
            mind,
        )
        # The goals of attended agents are tracked in order to predict their reactions.
        self._goal_features = {
            agent: self.submodel_factory.get_goal_features(agent) for agent in mind.attends
        }
        self.watched_features = self.submodel_factory.reward_features.union(
            *self._goal_features.values()
        )

    def get_turn_model(self, actor: int) -> WorldModel:
        return self.submodel_factory.get_turn_model(actor)

    def observe_turn(
        self,
        model: WorldModel,
        states_after: WorldStateDistribution,
        actor: int,
        action: int | None,
    ) -> ObservedEvent:
        local_action = (
            None if action is None else self.submodel_factory.to_local_action(actor, action)
        )
        return super().observe_turn(model, states_after, actor, local_action)

    def is_affected_by(self, actor: int | None, rule: TransitionRule) -> bool:
        """Return whether `rule` is relevant to the mind. `actor` is None if it is external."""
        if actor == self.mind.agent:
            return True
        if actor in self._goal_features and (
            actor in self.mind.uncertain_agents or not rule.writes
        ):
            return True
        if actor is not None and rule not in self.submodel_factory.get_action_set(actor).rule_set:
            return False
        if not self.submodel_factory.reward_features.isdisjoint(rule.writes):
            return True
        if not self.submodel_factory.uncertain_features.isdisjoint(rule.reads):
            return True
        return any(
            agent != actor and not goal_features.isdisjoint(rule.writes)
            for agent, goal_features in self._goal_features.items()
        )

    def apply_action(
        self,
        filter_state: FilterState,
        states_before: WorldStateDistribution,
        states_after: WorldStateDistribution,
        actor: int,
        action: int | None,
    ) -> FilterState | None:
        prepared_state = self.prepare_for_turn(filter_state, states_before, actor)
        event = self.observe_turn(prepared_state.solver.model, states_after, actor, action)
        if (
            event.action is None
            and actor in self.mind.hidden_agents
            and actor not in self._goal_features
        ):
            # A hidden action by an unattended agent is detectable only through a visible change.
            features = prepared_state.solver.model.feature_indices
            if self._get_visible_values(states_before, features) == self._get_visible_values(
                states_after, features
            ):
                return None
        return prepared_state.apply_event(event)

    def apply_change(
        self,
        filter_state: FilterState,
        states_before: WorldStateDistribution,
        states_after: WorldStateDistribution,
        changes: Mapping[int, Any],
    ) -> FilterState | None:
        tracked_changes = {
            feature: value
            for feature, value in changes.items()
            if feature in self.submodel_factory.tracked_features
        }
        return super().apply_change(filter_state, states_before, states_after, tracked_changes)

    def _find_unreported_changes(
        self, filter_state: FilterState, world_states: WorldStateDistribution, model: WorldModel
    ) -> dict[int, Any]:
        return self._find_outdated_features(
            filter_state, world_states, model, model.feature_indices
        )


def create_observer(solver: Solver, mind: Mind) -> Observer:
    """Create the observer of `mind` that matches the world's kind of turn order."""
    return (
        FreeTurnObserver(solver, mind)
        if solver.model.full_model.has_free_turns
        else Observer(solver, mind)
    )


class ObserverIndex:
    """A scene's observers by agent, indexed by the agents and features relevant to them."""

    def __init__(self, solver: Solver, minds: Collection[Mind]) -> None:
        self._model = solver.model.full_model
        self.observers: dict[int, Observer] = {}
        self._by_agent: dict[int, list[FreeTurnObserver]] = {}
        self._by_written_feature: dict[int, list[FreeTurnObserver]] = {}
        self._by_read_feature: dict[int, list[FreeTurnObserver]] = {}
        for mind in minds:
            if self._model.has_free_turns:
                self._add_observer(
                    FreeTurnObserver(
                        solver, mind, cache_share=min(1, _CROWD_CACHE_MULTIPLIER / len(minds))
                    )
                )
            else:
                self.observers[mind.agent] = Observer(solver, mind)

    def find_affected_observers(
        self, actor: int | None, rules: Iterable[TransitionRule]
    ) -> list[Observer]:
        """Find the observers affected by any of `rules`. `actor` is None if external."""
        if not self._model.has_free_turns:
            return list(self.observers.values())
        affected: dict[int, Observer] = {}
        for rule in rules:
            candidates = set(self._by_agent.get(actor, ())) if actor is not None else set()
            candidates.update(
                *(self._by_written_feature.get(feature, ()) for feature in rule.writes)
            )
            candidates.update(*(self._by_read_feature.get(feature, ()) for feature in rule.reads))
            affected |= {
                observer.mind.agent: observer
                for observer in candidates
                if observer.is_affected_by(actor, rule)
            }
        return [affected[agent] for agent in sorted(affected)]

    def _add_observer(self, observer: FreeTurnObserver) -> None:
        self.observers[observer.mind.agent] = observer
        for agent in (observer.mind.agent, *observer.mind.attends):
            self._by_agent.setdefault(agent, []).append(observer)
        for feature in observer.watched_features:
            self._by_written_feature.setdefault(feature, []).append(observer)
        for feature in observer.submodel_factory.uncertain_features:
            self._by_read_feature.setdefault(feature, []).append(observer)
