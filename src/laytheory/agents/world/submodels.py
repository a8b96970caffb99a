"""Submodels, which restrict a world to the part that is relevant to a mind.

A submodel compiles no expressions. The functions of the full model look up features by index, so it
calls them with a dict from those indices to its own values.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from laytheory.agents.world.actions import (
    NO_OP_RULE,
    Action,
    Effect,
    TransitionRule,
    build_assignment_rule,
)
from laytheory.agents.world.expressions import CompiledTerm
from laytheory.agents.world.features import KeyFunction, State, StateFeatures, build_key_function
from laytheory.agents.world.minds import NO_MINDS, Mind
from laytheory.agents.world.model import FullModel, WorldModel
from laytheory.agents.world.relevance import RelevantSubset

# The pseudo-agent whose turn applies an external change.
EXTERNAL_AGENT = -1
EXTERNAL_AGENT_NAME = "(outside)"
OTHER_ACTION_NAME = "(something else)"


class Submodel(WorldModel):
    """A subset of a world's features and minds, with its own turn order.

    Args:
        full_model: The model to restrict.
        relevant: The features and minds to include.
        order: The agent that acts at each turn, by index in `full_model`.
        included_actions: The action indices of each agent. The other actions become one no-op.
        external_changes: The values that `EXTERNAL_AGENT` may set, by feature index in
            `full_model`.

    Attributes:
        global_agent_indices: The index of each agent in `full_model`.
    """

    def __init__(
        self,
        full_model: FullModel,
        relevant: RelevantSubset,
        order: Sequence[int],
        included_actions: Mapping[int, Sequence[int]],
        external_changes: Mapping[int, Any] | None = None,
    ) -> None:
        self.full_model = full_model
        self.external_changes = external_changes
        self.feature_indices = sorted(relevant.features)
        self.global_agent_indices = sorted({*order, *(mind.agent for mind in relevant.minds)})
        self.agents = [
            EXTERNAL_AGENT_NAME if agent == EXTERNAL_AGENT else full_model.agents[agent]
            for agent in self.global_agent_indices
        ]
        self._local_agent_indices = {
            agent: index for index, agent in enumerate(self.global_agent_indices)
        }
        self.external_agent = self._local_agent_indices.get(EXTERNAL_AGENT)
        self.turns = [self._local_agent_indices[agent] for agent in order]
        self._included_actions = included_actions
        self.actions = [self._build_actions(agent) for agent in self.global_agent_indices]
        self.is_terminal = self._restrict_term(full_model.terminal).evaluate
        self._relevant_minds = relevant.minds
        self.minds = {}
        for mind in relevant.minds:
            self._restrict_mind(mind)

    @cached_property
    def features(self) -> StateFeatures:  # type: ignore[override]
        all_features = self.full_model.features
        return StateFeatures(
            {
                all_features.names[index]: all_features.domains[all_features.names[index]]
                for index in self.feature_indices
            }
        )

    @cached_property
    def start(self) -> Sequence[tuple[float, State]]:  # type: ignore[override]
        return [
            (p, (*[state[index] for index in self.feature_indices], 0))
            for p, state in self.full_model.start
        ]

    def _build_actions(self, agent: int) -> list[Action]:
        included_indices = self._included_actions.get(agent, ())
        all_actions = self.full_model.actions[agent]
        actions = [
            self._restrict_action(action.name, action.label, action.rule)
            for action in map(all_actions.__getitem__, included_indices)
        ]
        if (
            agent == EXTERNAL_AGENT
            or not included_indices
            or len(included_indices) < len(all_actions)
        ):
            actions.append(Action.from_rule(OTHER_ACTION_NAME, "does something else", NO_OP_RULE))
        if agent == EXTERNAL_AGENT and self.external_changes is not None:
            actions.append(
                self._restrict_action(
                    "set", "changes things", build_assignment_rule(self.external_changes)
                )
            )
        return actions

    def _restrict_action(self, name: str, label: str, rule: TransitionRule) -> Action:
        local_indices = self.local_feature_indices
        reads = set(rule.legal.reads)
        for feature in rule.writes.keys() & local_indices.keys():
            reads |= rule.writes[feature]
        return Action(
            name,
            label,
            rule,
            self._restrict_function(rule.compile_effect(local_indices)),
            self._build_local_key(reads),
        )

    def _restrict_mind(self, mind: Mind) -> Mind:
        if mind.name not in self.minds:
            local_agent_indices = self._local_agent_indices
            local_feature_indices = self.local_feature_indices
            self.minds[mind.name] = replace(
                mind,
                agent=local_agent_indices[mind.agent],
                goals={name: self._restrict_function(goal) for name, goal in mind.goals.items()},
                key=self._build_local_key(mind.goal_reads),
                believes=[self._restrict_prior(mind, agent) for agent in self.global_agent_indices],
                choice=mind.choice._replace(fixed=self._restrict_fixed_policy(mind)),
                hidden_features=self._restrict_terms(mind.hidden_features, local_feature_indices),
                hidden_agents=self._restrict_terms(mind.hidden_agents, local_agent_indices),
                assumes=mind.assumes and self._restrict_assumption(mind),
                hides={name: self._restrict_term(term) for name, term in mind.hides.items()},
            )
        return self.minds[mind.name]

    def _restrict_prior(self, mind: Mind, agent: int) -> Mapping[Mind, float]:
        prior = NO_MINDS if agent == EXTERNAL_AGENT else mind.believes[agent]
        if prior and self._relevant_minds.issuperset(prior):
            return {
                self._restrict_mind(candidate): probability
                for candidate, probability in prior.items()
            }
        return NO_MINDS

    def _restrict_fixed_policy(self, mind: Mind) -> list[Callable[[State], float]] | None:
        if not mind.choice.fixed:
            return None
        weights = [
            self._restrict_function(mind.choice.fixed[action])
            for action in self._included_actions.get(mind.agent, ())
        ]
        padding_count = len(self.actions[self._local_agent_indices[mind.agent]]) - len(weights)
        return weights + [lambda _: 0.0 for _ in range(padding_count)]

    def _restrict_assumption(self, mind: Mind) -> Effect:
        """Restrict `mind.assumes`, evaluating it with initial values for omitted features."""
        assumes, local_indices = mind.assumes, self.local_feature_indices
        start_state = self.full_model.start[0][1]
        assert assumes

        def apply_assumption(state: State) -> Any:
            full_state = tuple(
                state[local_indices[index]] if index in local_indices else start_value
                for index, start_value in enumerate(start_state)
            )
            return [
                (
                    probability,
                    [
                        (local_indices[index], value)
                        for index, value in changes
                        if index in local_indices
                    ],
                )
                for probability, changes in assumes(full_state)
            ]

        return apply_assumption

    def _restrict_terms(
        self, terms: Mapping[int, CompiledTerm], local_indices: Mapping[int, int]
    ) -> dict[int, CompiledTerm]:
        return {
            local_indices[index]: self._restrict_term(terms[index])
            for index in terms.keys() & local_indices.keys()
        }

    def _restrict_term(self, term: CompiledTerm) -> CompiledTerm:
        return (
            term._replace(evaluate=self._restrict_function(term.evaluate)) if term.reads else term
        )

    def _restrict_function[T](self, function: Callable[[Any], T]) -> Callable[[State], T]:
        feature_indices = self.feature_indices
        if len(feature_indices) == len(self.full_model.feature_indices):
            return function
        return lambda state: function(dict(zip(feature_indices, state, strict=False)))

    def _build_local_key(self, reads: Collection[int]) -> KeyFunction:
        return build_key_function([self.local_feature_indices[index] for index in reads])
