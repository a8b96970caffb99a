"""Dependency analysis that finds the features, agents and minds relevant to a mind.

The analysis is static and uses the indices of the full model. A Python function may read and write
any feature, so it prevents pruning.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from laytheory.agents.world.actions import TransitionRule
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import FullModel


class RelevantSubset(NamedTuple):
    """The relevant part of a world. The turns of agents outside `actors` become no-ops."""

    features: frozenset[int]
    actors: frozenset[int]
    minds: frozenset[Mind]


class ActionSet:
    """A subset of one agent's actions, indexed by the features that they read and write.

    Attributes:
        indices: The indices of the actions among all of the agent's actions.
        writers: The actions that may change each feature.
        readers: The actions that depend on each feature.
        no_op_indices: The actions that change no feature.
    """

    def __init__(self, rules: Mapping[int, TransitionRule]) -> None:
        self.rules = rules
        self.indices = list(rules)
        self.rule_set = frozenset(rules.values())
        self.writers: dict[int, list[int]] = {}
        self.readers: dict[int, list[int]] = {}
        self.no_op_indices = [action for action, rule in rules.items() if not rule.writes]
        self.legality_reads: set[int] = set()
        for action, rule in rules.items():
            self.legality_reads |= rule.legal.reads
            for feature in rule.writes:
                self.writers.setdefault(feature, []).append(action)
            for feature in rule.reads:
                self.readers.setdefault(feature, []).append(action)

    def find_writers(self, features: Iterable[int]) -> set[int]:
        """Find the actions that may change any of `features`."""
        return {action for feature in features for action in self.writers.get(feature, ())}

    def find_readers(self, features: Iterable[int]) -> set[int]:
        """Find the actions that depend on any of `features`."""
        return {action for feature in features for action in self.readers.get(feature, ())}

    def find_dependencies(self, features: Iterable[int]) -> set[int]:
        """Find the features that determine whether and how `features` change."""
        dependencies: set[int] = set()
        for feature in features:
            for action in self.writers.get(feature, ()):
                dependencies |= self.rules[action].writes[feature]
        return dependencies


def collect_nested_minds(mind: Mind) -> set[Mind]:
    """Collect `mind` and the minds that it models, at any depth."""
    visited, pending = {mind}, [mind]
    while pending:
        for modeled_mind in pending.pop().modeled_minds:
            if modeled_mind not in visited:
                visited.add(modeled_mind)
                pending.append(modeled_mind)
    return visited


def find_transitive_dependencies(
    features: Iterable[int], action_sets: Collection[ActionSet]
) -> frozenset[int]:
    """Find the closure of `features` under the dependencies of `action_sets`."""
    closure = set(features)
    frontier = set(closure)
    while frontier:
        frontier = {
            feature
            for action_set in action_sets
            for feature in action_set.find_dependencies(frontier)
        } - closure
        closure |= frontier
    return frozenset(closure)


def find_relevant_subset(
    model: FullModel,
    minds: Collection[Mind],
    action_sets: Mapping[int, ActionSet],
    features: Iterable[int] = (),
    required_agents: Iterable[int] = (),
) -> RelevantSubset:
    """Find everything that the lookahead of `minds` depends on, by fixed-point iteration.

    Args:
        model: The full model.
        minds: The minds whose values must be preserved.
        action_sets: The available actions of each agent that has a turn.
        features: Features to include unconditionally.
        required_agents: Agents whose choices are included unconditionally.
    """
    relevant_features, relevant_minds = set(features) | model.terminal.reads, set(minds)
    active_agents = {*required_agents, *(mind.agent for mind in minds)} & action_sets.keys()
    # A single action adds no branching, and including it reports states where it is illegal.
    active_agents |= {
        agent
        for agent, action_set in action_sets.items()
        if len(action_set.indices) == 1 and action_set.legality_reads
    }
    sizes = None
    while sizes != (sizes := (len(relevant_features), len(relevant_minds), len(active_agents))):
        uncertain_features = _add_mind_dependencies(
            relevant_features, relevant_minds, is_exact=not model.has_free_turns
        )
        hidden_agents = {agent for mind in relevant_minds for agent in mind.hidden_agents}
        for agent, action_set in action_sets.items():
            if action_set.find_writers(relevant_features) or action_set.find_readers(
                uncertain_features
            ):
                active_agents.add(agent)
        active_agents |= (
            _find_informative_agents(
                relevant_minds, active_agents, bool(uncertain_features or hidden_agents)
            )
            & action_sets.keys()
        )
        for agent in active_agents:
            action_set = action_sets[agent]
            relevant_features |= action_set.legality_reads | action_set.find_dependencies(
                relevant_features
            )
            # Any feature correlated with a hidden feature or action is evidence about it.
            informative_actions = action_set.find_readers(
                uncertain_features
            ) | action_set.find_writers(uncertain_features)
            for action in action_set.indices if agent in hidden_agents else informative_actions:
                relevant_features |= (
                    action_set.rules[action].reads | action_set.rules[action].writes.keys()
                )
            relevant_minds |= {
                modeled_mind for mind in relevant_minds for modeled_mind in mind.believes[agent]
            }
    return RelevantSubset(
        frozenset(relevant_features), frozenset(active_agents), frozenset(relevant_minds)
    )


def _add_mind_dependencies(
    relevant_features: set[int], minds: Collection[Mind], is_exact: bool
) -> set[int]:
    """Add the dependencies of `minds` to `relevant_features`, and return the uncertain ones.

    Hidden features may be correlated, so `is_exact` includes all of them.
    """
    uncertain_features: set[int] = set()
    for mind in minds:
        relevant_features |= mind.reads
        if is_exact:
            relevant_features |= mind.uncertain_features
        uncertain_features |= mind.uncertain_features & relevant_features
        for feature in mind.hidden_features.keys() & relevant_features:
            relevant_features |= mind.hidden_features[feature].reads
    return uncertain_features


def _find_informative_agents(
    minds: Collection[Mind], active_agents: set[int], has_hidden_information: bool
) -> set[int]:
    """Find the agents whose choices are relevant evidence, even without a relevant effect."""
    informative_agents: set[int] = set()
    for mind in minds:
        if has_hidden_information:
            informative_agents.update(mind.modeled_agents)
        elif active_agents.intersection(mind.uncertain_agents):
            # The beliefs about two agents may be correlated.
            informative_agents.update(mind.uncertain_agents)
    return informative_agents


def build_full_action_sets(model: FullModel) -> Sequence[ActionSet]:
    """Build the set of all actions for each agent."""
    return [
        ActionSet({index: action.rule for index, action in enumerate(actions)})
        for actions in model.actions
    ]
