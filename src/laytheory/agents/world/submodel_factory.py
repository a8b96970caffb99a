"""Factories that select and cache the submodels in which a mind plans."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from laytheory.agents.world.actions import TransitionRule
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import FullModel, WorldModel
from laytheory.agents.world.relevance import (
    ActionSet,
    RelevantSubset,
    build_full_action_sets,
    collect_nested_minds,
    find_relevant_subset,
    find_transitive_dependencies,
)
from laytheory.agents.world.submodels import EXTERNAL_AGENT, Submodel

type TurnOrder = tuple[int, ...]  # Agent indices in the full model.

_NO_ACTIONS = ActionSet({})
# Per agent, the limit on distinguished actions that do not write a goal feature.
_MAX_INDIRECT_ACTIONS = 24
_MAX_CACHED_ACTION_SETS = 200
_MAX_CACHED_TURN_MODELS = 24  # Per mind, with one model for each actor.


class SubmodelFactory:
    """The factory for a fixed turn order, whose submodels give the full model's exact values."""

    def __init__(self, full_model: FullModel) -> None:
        self.full_model = full_model
        self._pruned_models: dict[Hashable, Submodel] = {}

    @cached_property
    def action_sets(self) -> Sequence[ActionSet]:
        """The set of all actions for each agent."""
        return build_full_action_sets(self.full_model)

    def get_full_action_set(self, agent: int) -> ActionSet:
        """Return all actions of `agent`. The external agent has none."""
        return _NO_ACTIONS if agent == EXTERNAL_AGENT else self.action_sets[agent]

    def get_action_set(self, agent: int) -> ActionSet:
        """Return the actions of `agent` that submodels distinguish."""
        return self.get_full_action_set(agent)

    def iter_writers(self, features: Collection[int]) -> Iterator[tuple[int, TransitionRule]]:
        """Yield the agent and rule of every action that may change any of `features`."""
        for agent, action_set in enumerate(self.action_sets):
            for action in sorted(action_set.find_writers(features)):
                yield agent, action_set.rules[action]

    def compute_turn_order(self, model: WorldModel, turn: int, turn_count: int) -> TurnOrder:
        """Return up to `turn_count` actors from `turn` on. A shorter order repeats."""
        order = [*model.turns[turn:], *model.turns[:turn]]
        if isinstance(model, Submodel):
            order = [
                model.global_agent_indices[agent]
                for agent in order
                if agent != model.external_agent
            ]
        return tuple(order[:turn_count]) or (EXTERNAL_AGENT,)

    def get_lookahead_model(
        self, model: WorldModel, mind_name: str, order: TurnOrder
    ) -> WorldModel:
        """Return the smallest model that determines the mind's values and policy."""
        key = ("lookahead", mind_name, order, model is self.full_model)
        if key not in self._pruned_models:
            relevant = find_relevant_subset(
                self.full_model, [self.full_model.minds[mind_name]], self._get_action_sets(order)
            )
            needs_all_features = len(relevant.features) == len(self.full_model.feature_indices)
            if (
                model is self.full_model
                and needs_all_features
                and relevant.actors.issuperset(order)
            ):
                return model
            self._pruned_models[key] = self._get_pruned_model(relevant, order)
        return self._pruned_models[key]

    def get_reward_model(self, model: WorldModel, mind_name: str, order: TurnOrder) -> Submodel:
        """Return the submodel that determines the mind's reachable rewards."""
        if (key := ("rewards", mind_name, order)) not in self._pruned_models:
            mind = self.full_model.minds[mind_name]
            relevant = find_relevant_subset(
                self.full_model, [], self._get_action_sets(order), mind.goal_reads
            )
            self._pruned_models[key] = self._get_pruned_model(
                relevant._replace(minds=frozenset([mind])), order
            )
        return self._pruned_models[key]

    def get_unpruned_model(self, model: WorldModel, mind_name: str, order: TurnOrder) -> Submodel:
        """Return a submodel with all features of `model` and the turn order `order`."""
        minds = frozenset(collect_nested_minds(self.full_model.minds[mind_name]))
        return self._get_pruned_model(
            RelevantSubset(frozenset(model.feature_indices), frozenset(order), minds), order
        )

    def build_change_model(
        self, mind: Mind, turn: int, external_changes: Mapping[int, Any]
    ) -> Submodel:
        """Build a submodel with an extra turn for `external_changes` before `turn`."""
        order = (
            EXTERNAL_AGENT,
            *self.compute_turn_order(self.full_model, turn, len(self.full_model.turns)),
        )
        minds = frozenset(collect_nested_minds(mind))
        full_subset = RelevantSubset(
            frozenset(self.full_model.feature_indices), frozenset(order), minds
        )
        return self._build_submodel(full_subset, order, external_changes)

    def _get_action_sets(self, order: Iterable[int]) -> dict[int, ActionSet]:
        return {agent: self.get_action_set(agent) for agent in order}

    def _get_pruned_model(self, relevant: RelevantSubset, order: TurnOrder) -> Submodel:
        """Return a cached submodel, so that minds with equal subsets share their lookahead."""
        if (key := (relevant, order)) not in self._pruned_models:
            self._pruned_models[key] = self._build_submodel(relevant, order)
            self._pruned_models[key].is_pruned = True
        return self._pruned_models[key]

    def _build_submodel(
        self,
        relevant: RelevantSubset,
        order: TurnOrder,
        external_changes: Mapping[int, Any] | None = None,
    ) -> Submodel:
        actions = {agent: self.get_action_set(agent).indices for agent in relevant.actors}
        return Submodel(self.full_model, relevant, order, actions, external_changes)


class FreeTurnSubmodelFactory(SubmodelFactory):
    """The factory for one observing mind in a world with free turns.

    The mind simulates a round of the last actor, itself and the agents that it attends to. Another
    agent's actions that affect no tracked feature are merged into one no-op.

    Attributes:
        tracked_features: The features that the mind's belief retains between events.
        reward_features: The features that affect its goals, or those of the agents that it cares
            for.
    """

    def __init__(self, shared_factory: SubmodelFactory, mind: Mind) -> None:
        super().__init__(shared_factory.full_model)
        self.mind = mind
        self.action_sets = shared_factory.action_sets
        self._turn_models: dict[int, Submodel] = {}
        self._minds = collect_nested_minds(mind)
        self._attended_actors = [
            agent for agent in (mind.agent, *mind.attends) if self.full_model.actions[agent]
        ]
        self._relevant_action_sets: dict[int, ActionSet] = {}
        self._goal_features = {
            agent: frozenset().union(*(candidate.goal_reads for candidate in mind.believes[agent]))
            for agent in mind.modeled_agents
        }
        self.tracked_features = self._find_tracked_features()
        self.uncertain_features = frozenset().union(
            *(nested_mind.uncertain_features & self.tracked_features for nested_mind in self._minds)
        )

        goal_features = set(mind.reads)
        goal_features.update(
            *map(
                self.get_goal_features,
                mind.modeled_agents if mind.temperament.bonds else mind.cares,
            )
        )
        for feature in mind.hidden_features.keys() & self.tracked_features:
            goal_features |= mind.hidden_features[feature].reads
        self.reward_features = find_transitive_dependencies(
            goal_features, self._get_action_sets(self._attended_actors).values()
        )

    def get_goal_features(self, agent: int) -> frozenset[int]:
        """Return the features that the goals of the candidate minds of `agent` depend on."""
        return self._goal_features.get(agent, frozenset())

    def get_action_set(self, agent: int) -> ActionSet:
        if agent not in self._relevant_action_sets:
            if len(self._relevant_action_sets) >= _MAX_CACHED_ACTION_SETS:
                self._relevant_action_sets.clear()
            self._relevant_action_sets[agent] = self._select_relevant_actions(
                agent, self.tracked_features
            )
        return self._relevant_action_sets[agent]

    def to_local_action(self, agent: int, action: int) -> int:
        """Convert the index of `action` in the full model to its index in the submodels."""
        action_indices = self.get_action_set(agent).indices
        return action_indices.index(action) if action in action_indices else len(action_indices)

    def get_turn_model(self, actor: int) -> Submodel:
        """Return the submodel for processing an action of `actor`."""
        if actor not in self._turn_models:
            if len(self._turn_models) >= _MAX_CACHED_TURN_MODELS:
                self._turn_models.clear()
                self._pruned_models.clear()
            leading_actors = [actor] if self.full_model.actions[actor] else []
            order = tuple(dict.fromkeys([*leading_actors, *self._attended_actors])) or (
                EXTERNAL_AGENT,
            )
            self._turn_models[actor] = self._build_submodel(
                self._find_relevant_subset(order), order
            )
        return self._turn_models[actor]

    def build_change_model(
        self, mind: Mind, turn: int, external_changes: Mapping[int, Any]
    ) -> Submodel:
        return self._build_submodel(
            self._external_change_subset, (EXTERNAL_AGENT, *self._attended_actors), external_changes
        )

    @cached_property
    def _external_change_subset(self) -> RelevantSubset:
        return self._find_relevant_subset((EXTERNAL_AGENT, *self._attended_actors))

    def _find_relevant_subset(self, order: TurnOrder) -> RelevantSubset:
        return find_relevant_subset(
            self.full_model, self._minds, self._get_action_sets(order), self.tracked_features, order
        )

    def _find_tracked_features(self) -> frozenset[int]:
        """Iterate to a fixed point, as tracked features and actions depend on each other."""
        features: frozenset[int] = frozenset()
        while True:
            action_sets = {
                agent: self._select_relevant_actions(agent, features)
                for agent in self._attended_actors
            }
            expanded_features = find_relevant_subset(
                self.full_model, self._minds, action_sets, features, action_sets
            ).features
            if expanded_features == features:
                return features
            features = expanded_features

    def _select_relevant_actions(self, agent: int, features: frozenset[int]) -> ActionSet:
        """Select the actions of `agent` that the mind distinguishes when tracking `features`."""
        all_actions = self.get_full_action_set(agent)
        if agent in (self.mind.agent, EXTERNAL_AGENT):
            return all_actions
        selected_actions = self._find_direct_actions(agent, all_actions)
        indirect_actions = self._find_indirect_actions(all_actions, features) - selected_actions
        # Without this limit, a feature that many actions share, such as money, would add the
        # targets of all those actions to the submodel.
        if len(indirect_actions) <= _MAX_INDIRECT_ACTIONS:
            selected_actions |= indirect_actions
        return ActionSet({action: all_actions.rules[action] for action in sorted(selected_actions)})

    def _find_direct_actions(self, agent: int, all_actions: ActionSet) -> set[int]:
        """Find the actions of `agent` that are distinguished whichever features are tracked.

        These are the actions that affect the mind or the goals of a third agent, a limited number
        of no-ops, and the actions that a fixed policy of `agent` weights.
        """
        goal_features = self.mind.reads.union(
            *(reads for other_agent, reads in self._goal_features.items() if other_agent != agent)
        )
        actions = all_actions.find_writers(goal_features)
        actions.update(all_actions.no_op_indices[:_MAX_INDIRECT_ACTIONS])
        for mind in self._minds:
            if mind.agent == agent:
                actions |= mind.choice.weighted_actions
        return actions

    def _find_indirect_actions(self, all_actions: ActionSet, features: frozenset[int]) -> set[int]:
        """Find the actions that write any of `features`, or read one that is uncertain."""
        actions = all_actions.find_writers(features)
        for mind in self._minds:
            actions |= all_actions.find_readers(mind.uncertain_features & features)
        return actions
