"""Parsing of the `minds` section of a world file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from laytheory.agents.world.actions import (
    Action,
    TransitionRule,
    build_assignment_rule,
    compile_lottery,
    evaluate_constant_probabilities,
)
from laytheory.agents.world.expressions import CompiledTerm, multiply_terms
from laytheory.agents.world.features import (
    MAX_MAGNITUDE,
    CompilationScope,
    StateFunction,
    build_key_function,
    evaluate_constant,
)
from laytheory.agents.world.minds import (
    ALL_EMOTIONS,
    NO_MINDS,
    BondRates,
    ChoiceRule,
    Mind,
    Temperament,
)
from laytheory.agents.world.schema import ChoiceSpec, GoalSpec, LotterySpec, MindSpec
from laytheory.utils.errors import format_unknown_name, format_value, prefix_error_path
from laytheory.utils.validation import validate_input

MAX_NESTING_DEPTH = 50
MAX_HORIZON = 100
MAX_MIND_COMBINATIONS = 10_000


def parse_bounded_number(scope: CompilationScope, raw_value: Any, low: float, high: float) -> float:
    """Evaluate the constant `raw_value`, which must be between `low` and `high` inclusive."""
    with prefix_error_path(*scope.key_path):
        number = evaluate_constant(raw_value)
    if not low <= number <= high:
        raise scope.build_error(f"{format_value(number)} must be between {low:g} and {high:g}.")
    return number


class MindParser:
    """A parser that builds each mind once, after the minds in its `believes`."""

    def __init__(
        self,
        specs: Mapping[str, MindSpec],
        actions: Mapping[str, Sequence[Action]],
        scope: CompilationScope,
    ) -> None:
        self._specs = specs
        self._actions = actions
        self._agents = list(actions)
        self._agent_indices = {agent: index for index, agent in enumerate(actions)}
        self._scope = scope
        self._parsed_minds: dict[str, Mind] = {}
        self._depths: dict[str, int] = {}

    def parse_minds(self) -> dict[str, Mind]:
        return {name: self._parse_mind(name, ()) for name in self._specs}

    def _parse_mind(self, name: str, parent_names: tuple[str, ...]) -> Mind:
        if name in self._parsed_minds:
            return self._parsed_minds[name]
        spec = self._specs[name].copy()
        scope = replace(self._scope.descend(name), reads=set())
        agent = self._get_agent_index(spec.setdefault("agent", name), scope.descend("agent"))
        beliefs = self._parse_beliefs(spec, (*parent_names, name), scope.descend("believes"))
        if self._actions[spec["agent"]]:
            for key in ("horizon", "goals"):
                if key not in spec:
                    raise scope.descend(key).build_error(
                        f"`{key}` is missing. Only a mind of an agent without actions may omit it."
                    )
        believes = [NO_MINDS] * len(self._agents)
        for other_agent, prior in beliefs.items():
            believes[other_agent] = prior
        goal_specs = spec.get("goals", {})
        goals = {
            key: _compile_goal(goal, scope.descend("goals", key))
            for key, goal in goal_specs.items()
        }
        goal_reads = frozenset(scope.reads)
        choice = self._parse_choice(spec, scope.descend("choice"))
        hides = _split_by_emotion(spec.get("hides", {}), scope.descend("hides"))
        masking_terms = {
            emotion: entry_scope.compile_numeric(raw_value)
            for emotion, (raw_value, entry_scope) in hides.items()
        }
        hidden_features, hidden_agents = self._parse_hidden(
            spec, replace(scope.descend("hidden"), reads=set())
        )
        assumption_rule = _parse_assumption(
            spec.get("assumes"), replace(scope.descend("assumes"), reads=set())
        )
        self._parsed_minds[name] = Mind(
            name=name,
            label=spec.get("label", ""),
            agent=agent,
            horizon=_parse_horizon(spec, beliefs, scope.descend("horizon")),
            goals=goals,
            goal_labels={key: goal.get("label", key) for key, goal in goal_specs.items()},
            key=build_key_function(goal_reads),
            believes=believes,
            choice=choice,
            discount=parse_bounded_number(scope.descend("discount"), spec.get("discount", 1), 0, 1),
            tremble=parse_bounded_number(scope.descend("tremble"), spec.get("tremble", 0), 0, 1),
            drift=parse_bounded_number(scope.descend("drift"), spec.get("drift", 0), 0, 1),
            hidden_features=hidden_features,
            hidden_agents=hidden_agents,
            assumes=assumption_rule.compile_effect() if assumption_rule else None,
            hides=masking_terms,
            temperament=_parse_temperament(spec, scope),
            cares=self._parse_cares(spec, believes, scope.descend("cares")),
            attends=self._parse_attended_agents(spec, scope.descend("attends")),
            goal_reads=goal_reads,
            reads=frozenset(scope.reads).union(*(term.reads for term in hidden_agents.values())),
            uncertain_features=frozenset(hidden_features).union(
                assumption_rule.writes if assumption_rule else ()
            ),
        )
        return self._parsed_minds[name]

    def _get_agent_index(self, name: str, scope: CompilationScope) -> int:
        if name not in self._agent_indices:
            raise scope.build_error(format_unknown_name("agent", name, self._agents))
        return self._agent_indices[name]

    def _parse_attended_agents(self, spec: MindSpec, scope: CompilationScope) -> list[int]:
        names = spec.get("attends", spec.get("believes") or ())
        agents = [
            self._get_agent_index(name, scope.descend(index)) for index, name in enumerate(names)
        ]
        return [agent for agent in dict.fromkeys(agents) if self._agents[agent] != spec["agent"]]

    def _parse_beliefs(
        self, spec: MindSpec, nesting_path: tuple[str, ...], scope: CompilationScope
    ) -> dict[int, dict[Mind, float]]:
        beliefs = {}
        for agent, raw_value in (spec.get("believes") or {}).items():
            entry_scope = scope.descend(agent)
            agent_index = self._get_agent_index(agent, entry_scope)
            if agent == spec["agent"]:
                raise entry_scope.build_error(
                    f"`believes` lists the mind's own agent, {agent}. List only the other agents."
                )
            with prefix_error_path(*entry_scope.key_path):
                raw_prior = (
                    {raw_value: 1}
                    if isinstance(raw_value, str)
                    else validate_input(dict[str, Any], raw_value)
                )
            probabilities = evaluate_constant_probabilities(raw_prior, entry_scope)
            minds = [
                self._parse_nested_mind(name, agent, nesting_path, entry_scope)
                for name in raw_prior
            ]
            beliefs[agent_index] = dict(zip(minds, probabilities, strict=True))
        if (combination_count := math.prod(map(len, beliefs.values()))) > MAX_MIND_COMBINATIONS:
            raise scope.build_error(
                f"the minds in `believes` have {combination_count:,} combinations, and the maximum "
                f"is {MAX_MIND_COMBINATIONS:,}. List several minds for fewer agents, or give each "
                "agent a separate scene."
            )
        child_depths = [self._depths[mind.name] for minds in beliefs.values() for mind in minds]
        self._depths[nesting_path[-1]] = 1 + max(child_depths, default=0)
        return beliefs

    def _parse_nested_mind(
        self, name: str, agent: str, nesting_path: tuple[str, ...], scope: CompilationScope
    ) -> Mind:
        if name not in self._specs:
            raise scope.build_error(format_unknown_name("mind", name, self._specs))
        if name in nesting_path:
            cycle = " > ".join([*nesting_path[nesting_path.index(name) :], name])
            raise scope.build_error(
                f"the `believes` keys form a cycle: {cycle}. Nesting must end in a mind that has "
                "no `believes`."
            )
        if len(nesting_path) + self._depths.get(name, 1) > MAX_NESTING_DEPTH:
            raise scope.build_error(f"minds may nest at most {MAX_NESTING_DEPTH} deep.")
        mind = self._parse_mind(name, nesting_path)
        if self._agents[mind.agent] != agent:
            raise scope.build_error(
                f"{name} is a mind of {self._agents[mind.agent]}, not of {agent}."
            )
        return mind

    def _parse_choice(self, spec: MindSpec, scope: CompilationScope) -> ChoiceRule:
        raw_value = spec.get("choice", "max")
        if raw_value == "max":
            return ChoiceRule(uniform_ties=spec.get("ties") == "uniform")
        if not isinstance(raw_value, Mapping) or len(raw_value) != 1:
            raise scope.build_error(
                "expected max, {softmax: 2} or {fixed: {ACTION: weight}}, not "
                f"{format_value(raw_value)}."
            )
        if "ties" in spec:
            raise scope.build_error(
                f"`ties` applies only to `choice: max`, not {format_value(raw_value)}. Remove "
                "`ties`."
            )
        with prefix_error_path(*scope.key_path):
            choice = validate_input(ChoiceSpec, raw_value)
        if "softmax" in choice:
            return ChoiceRule(
                parse_bounded_number(scope.descend("softmax"), choice["softmax"], 0, 1e12)
            )
        names, weights = [action.name for action in self._actions[spec["agent"]]], choice["fixed"]
        for name in weights:
            if name not in names:
                raise scope.descend("fixed", name).build_error(
                    format_unknown_name("action", name, names)
                )
        return ChoiceRule(
            fixed=[
                scope.descend("fixed", name).compile_numeric(weights.get(name, 0)).evaluate
                for name in names
            ],
            weighted_actions=frozenset(
                index for index, name in enumerate(names) if name in weights
            ),
        )

    def _parse_hidden(
        self, spec: MindSpec, scope: CompilationScope
    ) -> tuple[dict[int, CompiledTerm], dict[int, CompiledTerm]]:
        """Return the conditions under which each feature and each agent's action is hidden."""
        raw_value = spec.get("hidden") or {}
        with prefix_error_path(*scope.key_path):
            if not isinstance(raw_value, Mapping):
                raw_value = dict.fromkeys(validate_input(list[str], raw_value), True)
        features, agents = {}, {}
        for name, condition in raw_value.items():
            entry_scope = scope.descend(str(name))
            is_other_agent = name in self._agent_indices and name != spec["agent"]
            if name in scope.features.domains:
                features[scope.features.get_index(name)] = entry_scope.compile_numeric(condition)
            elif not is_other_agent:
                other_agents = [agent for agent in self._agents if agent != spec["agent"]]
                valid_names = scope.features.names + other_agents
                raise entry_scope.build_error(
                    format_unknown_name("feature or other agent", name, valid_names)
                )
            if is_other_agent:
                agents[self._agent_indices[name]] = entry_scope.compile_numeric(condition)
        return features, agents

    def _parse_cares(
        self, spec: MindSpec, believes: Sequence[Mapping[Mind, float]], scope: CompilationScope
    ) -> dict[int, float]:
        cares = {}
        for agent, care in spec.get("cares", {}).items():
            agent_index = self._get_agent_index(agent, scope.descend(agent))
            if not believes[agent_index] and "bonds" not in spec:
                raise scope.descend(agent).build_error(
                    f"`cares` requires a model of the goals of {agent}. Add {agent} to `believes`."
                )
            cares[agent_index] = parse_bounded_number(scope.descend(agent), care, -1, 1)
        return cares


def _compile_goal(goal: GoalSpec, scope: CompilationScope) -> StateFunction:
    weight = scope.descend("weight").compile_numeric(goal.get("weight", 1))
    return multiply_terms(weight, scope.descend("value").compile_numeric(goal["value"]))


def _parse_horizon(
    spec: MindSpec, beliefs: Mapping[int, Mapping[Mind, float]], scope: CompilationScope
) -> int:
    """Parse `horizon`, which defaults to the longest horizon among the modeled minds."""
    default_horizon = max((mind.horizon for minds in beliefs.values() for mind in minds), default=1)
    horizon = parse_bounded_number(scope, spec.get("horizon", default_horizon), 1, MAX_HORIZON)
    if horizon % 1:
        raise scope.build_error(f"expected a whole number of turns, not {format_value(horizon)}.")
    return int(horizon)


def _split_by_emotion(
    raw_value: Any, scope: CompilationScope
) -> dict[str, tuple[Any, CompilationScope]]:
    """Return each raw value with its scope, by emotion name or under `ALL_EMOTIONS`."""
    if isinstance(raw_value, Mapping):
        return {str(name): (value, scope.descend(str(name))) for name, value in raw_value.items()}
    return {ALL_EMOTIONS: (raw_value, scope)}


def _parse_temperament(spec: MindSpec, scope: CompilationScope) -> Temperament:
    stakes = bonds = None
    if "stakes" in spec:
        stakes = parse_bounded_number(
            scope.descend("stakes"), spec["stakes"], 1 / MAX_MAGNITUDE, MAX_MAGNITUDE
        )
    if "bonds" in spec:
        bonds_spec = spec["bonds"]
        bonds = BondRates(
            anger=parse_bounded_number(
                scope.descend("bonds", "anger"), bonds_spec.get("anger", 0.3), 0, 2
            ),
            gratitude=parse_bounded_number(
                scope.descend("bonds", "gratitude"), bonds_spec.get("gratitude", 0.2), 0, 2
            ),
            fade=parse_bounded_number(
                scope.descend("bonds", "fade"), bonds_spec.get("fade", 0.02), 0, 1
            ),
        )
    fades = _split_by_emotion(spec.get("fade", {}), scope.descend("fade"))
    return Temperament(
        stakes=stakes,
        fade={
            emotion: parse_bounded_number(entry_scope, raw_value, 0, 1)
            for emotion, (raw_value, entry_scope) in fades.items()
        },
        mood=parse_bounded_number(
            scope.descend("mood"), spec.get("mood", Temperament().mood), 0, 1
        ),
        bonds=bonds,
        reads_faces=parse_bounded_number(
            scope.descend("reads_faces"), spec.get("reads_faces", 0), 0, 1
        ),
    )


def _parse_assumption(raw_value: Any, scope: CompilationScope) -> TransitionRule | None:
    if not raw_value:
        return None
    with prefix_error_path(*scope.key_path):
        if isinstance(raw_value, Mapping):
            return build_assignment_rule(scope.features.parse_values(raw_value))
        lottery = validate_input(LotterySpec, raw_value)
    return compile_lottery(lottery, {}, scope)
