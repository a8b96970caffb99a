"""The validated and compiled model of a world."""

import difflib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from laytheory.agents.appraisal.definitions import AppraisalStyle, parse_appraisal_style
from laytheory.agents.world.actions import (
    CERTAIN_LOTTERY,
    NO_CHANGE,
    Action,
    StateLottery,
    apply_changes,
    compile_actions,
    compile_lottery,
)
from laytheory.agents.world.casts import expand_cast
from laytheory.agents.world.emotion_features import CARES, EmotionFeature, find_emotion_features
from laytheory.agents.world.features import (
    CompilationScope,
    State,
    StateFeatures,
    StateFunction,
    evaluate_constant,
)
from laytheory.agents.world.mind_parsing import MindParser
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.schema import MAX_AGENTS, WorldSpec
from laytheory.utils.errors import (
    InputError,
    format_list,
    format_unknown_name,
    format_value,
    prefix_error_path,
)
from laytheory.utils.number_parsing import simplify_number
from laytheory.utils.text import normalize_text, to_category_label
from laytheory.utils.validation import validate_input

# A history entry uses these keys alongside the name of the acting agent.
_RESERVED_AGENT_NAMES = ("then", "cues")


class WorldModel:
    """The input of a solver, which is either a full model or a submodel.

    Agents, actions and features are identified by index, and can be looked up by name.

    Attributes:
        turns: The agent that acts at each turn of a round.
        actions: The actions, indexed `[agent][action]`.
        start: The initial states with their probabilities.
        feature_indices: The index of each feature in the full model.
        external_agent: The agent that represents external changes, or None.
        is_pruned: Whether the model is already reduced to the relevant features and agents.
    """

    full_model: FullModel
    features: StateFeatures
    feature_indices: Sequence[int]
    agents: list[str]
    turns: list[int]
    actions: Sequence[Sequence[Action]]
    is_terminal: StateFunction
    start: StateLottery
    minds: dict[str, Mind]
    external_agent: int | None = None
    is_pruned = False

    def get_actor(self, state: State) -> int:
        """Return the index of the agent that acts in `state`."""
        return self.turns[state[-1]]

    def build_no_legal_action_error(self, state: State) -> InputError:
        """Build the error for a nonterminal `state` in which no action is legal."""
        problem = "no action is legal. Add one that always is, or make the state `terminal`."
        key_path = ("actions", self.agents[self.get_actor(state)])
        return CompilationScope(self.features, key_path).build_error(problem, state)

    def skip_turn(self, state: State) -> StateLottery:
        """Return the lottery that only advances the turn index of `state`."""
        return apply_changes(NO_CHANGE, state, (state[-1] + 1) % len(self.turns))

    def get_agent_index(self, name: object) -> int:
        """Return the index of the agent `name`, or raise `InputError`."""
        return _find_by_name("agent", name, self.agent_indices)

    def get_action_index(self, agent: int, name: object) -> int:
        """Return the index of the action `name` of `agent`, or raise `InputError`."""
        if agent not in self._action_indices:
            self._action_indices[agent] = _index_names(self.list_action_names(agent))
        return _find_by_name(f"action of {self.agents[agent]}", name, self._action_indices[agent])

    def list_action_names(self, agent: int) -> list[str]:
        """List the names of the actions of `agent`, in index order."""
        return [action.name for action in self.actions[agent]]

    def get_mind(self, name: object) -> Mind:
        """Return the mind `name`, or raise `InputError`."""
        return _find_by_name("mind", name, self.minds)

    @cached_property
    def agent_indices(self) -> dict[str, int]:
        return _index_names(self.agents)

    @cached_property
    def local_feature_indices(self) -> dict[int, int]:
        """The inverse of `feature_indices`."""
        return {
            global_index: local_index
            for local_index, global_index in enumerate(self.feature_indices)
        }

    @cached_property
    def projection_cache(self) -> dict[Any, Any]:
        """The projections from this model to submodels, which outlive any lookahead."""
        return {}

    @cached_property
    def _action_indices(self) -> dict[int, dict[str, int]]:
        return {}


class FullModel(WorldModel):
    """The model of a whole world, compiled from the `content` of a world file.

    Attributes:
        has_free_turns: Whether any agent may act at any time. If so, `turns` only lists the agents
            that have actions.
        emotion_features: The emotion features, by feature index.
    """

    def __init__(self, content: object) -> None:
        spec = validate_input(WorldSpec, expand_cast(content))
        self.full_model = self
        self.has_free_turns = spec["turns"] == "free"
        order = _parse_turn_order(spec)
        self.agents = _parse_agents(spec, order)
        self.turns = [self.agent_indices[agent] for agent in order]

        expression_sections = [spec["actions"], spec["minds"], spec.get("terminal")]
        referenced_features = find_emotion_features(expression_sections, self.agent_indices)
        emotion_features = {
            name: emotion_feature
            for name, emotion_feature in referenced_features.items()
            if name not in spec["state"]
        }
        with prefix_error_path("state"):
            self.features, initial_state = _parse_state(
                spec["state"] | dict.fromkeys(emotion_features, 0)
            )
        self.feature_indices = range(len(self.features.names))
        self.emotion_features = {
            self.features.get_index(name): emotion_feature
            for name, emotion_feature in emotion_features.items()
        }

        scope = CompilationScope(self.features)
        actions = {
            agent: compile_actions(spec["actions"].get(agent, {}), scope.descend("actions", agent))
            for agent in self.agents
        }
        self.actions = list(actions.values())
        self.terminal = scope.descend("terminal").compile_numeric(spec.get("terminal", False))
        self.is_terminal = self.terminal.evaluate
        start_effect = compile_lottery(
            spec.get("start", CERTAIN_LOTTERY), {}, scope.descend("start")
        ).compile_effect()
        self.start = apply_changes(start_effect(initial_state), initial_state, 0)
        self.minds = MindParser(spec["minds"], actions, scope.descend("minds")).parse_minds()
        cares = self._collect_initial_cares()
        self.start = [
            (p, tuple(cares.get(index, value) for index, value in enumerate(state)))
            for p, state in self.start
        ]
        self._false_belief_agents = {
            mind.agent for mind in self.minds.values() if mind.may_hold_false_belief
        }
        self._appraisal_spec = spec.get("appraisal", {})
        self._styles: dict[str | None, AppraisalStyle] = {}
        self.get_appraisal_style(None)

    def get_appraisal_style(self, preset: str | None) -> AppraisalStyle:
        """Return the appraisal settings of `preset`, with the world's overrides."""
        if preset not in self._styles:
            self._styles[preset] = parse_appraisal_style(self._appraisal_spec, preset)
        return self._styles[preset]

    def _collect_initial_cares(self) -> dict[int, float]:
        """Return each `cares` feature's initial value, from the last mind that sets one."""
        indices_by_feature = {
            emotion_feature: index for index, emotion_feature in self.emotion_features.items()
        }
        initial_cares: dict[int, float] = {}
        for mind in self.minds.values():
            for target, care in mind.cares.items():
                feature = EmotionFeature(self.agents[mind.agent], CARES, self.agents[target])
                if feature in indices_by_feature:
                    initial_cares[indices_by_feature[feature]] = simplify_number(care)
        return initial_cares

    def may_hold_false_belief(self, agent: int) -> bool:
        """Return whether any mind of `agent` can have a false belief about the state."""
        return agent in self._false_belief_agents


def _index_names(names: Sequence[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _find_by_name(kind: str, name: object, values_by_name: Mapping[str, Any]) -> Any:
    """Look up `name` exactly, or else by a unique match after text normalization."""
    if isinstance(name, str) and name in values_by_name:
        return values_by_name[name]
    matches = [
        value
        for candidate_name, value in values_by_name.items()
        if normalize_text(candidate_name) == normalize_text(to_category_label(name))
    ]
    if len(matches) != 1:
        raise InputError(format_unknown_name(kind, name, values_by_name))
    return matches[0]


def _parse_state(state_spec: Mapping[str, Any]) -> tuple[StateFeatures, State]:
    domains: dict[str, Sequence[Any] | None] = {}
    initial_values = {}
    for name, raw_value in state_spec.items():
        with prefix_error_path(name):
            if isinstance(raw_value, list | tuple | range):
                domains[name] = values = _parse_domain(raw_value)
                initial_values[name] = values[0]
            elif (
                isinstance(raw_value, str)
                and raw_value.isidentifier()
                and raw_value not in ("true", "false")
            ):
                raise InputError(
                    "a categorical feature must list all its values, the initial one first: "
                    f"[{raw_value}, ...]."
                )
            else:
                domains[name], initial_values[name] = None, evaluate_constant(raw_value)
    features = StateFeatures(domains)
    features.require_distinct_names()
    return features, (
        *[features.normalize_value(name, value) for name, value in initial_values.items()],
        0,
    )


def _parse_domain(raw_values: Sequence[Any]) -> Sequence[Any]:
    if raw_values and all(isinstance(value, str) for value in raw_values):
        return tuple(raw_values)
    if raw_values and all(isinstance(value, int | float) for value in raw_values):
        return tuple(
            simplify_number(float(f"{evaluate_constant(value):.14g}")) for value in raw_values
        )
    raise InputError(
        f"{format_value(raw_values)} must list only names or only numbers. Quote any name that "
        "YAML would parse as another type."
    )


def _parse_turn_order(spec: WorldSpec) -> list[str]:
    actors = [agent for agent, actions in spec["actions"].items() if actions]
    if isinstance(spec["turns"], str) and spec["turns"] != "free":
        raise InputError(
            f"expected a list of agents, or free, not {format_value(spec['turns'])}.", "turns"
        )
    with prefix_error_path("turns"):
        order = actors if spec["turns"] == "free" else validate_input(list[str], spec["turns"])
        if not 1 <= len(order) <= MAX_AGENTS:
            raise InputError(f"from 1 to {MAX_AGENTS:,} agents may act, not {len(order):,}.")
    for index, agent in enumerate(order):
        if agent not in actors:
            raise InputError(
                format_unknown_name("agent with actions", agent, actors), "turns", index
            )
    for agent in actors:
        if agent not in order:
            raise InputError(
                f"{agent} has actions but never moves. Add it to `turns`.", "actions", agent
            )
    return order


def _parse_agents(spec: WorldSpec, order: Sequence[str]) -> list[str]:
    """List the agents that have turns, followed by the agents that only observe."""
    agents = dict.fromkeys([*order, *spec["actions"]])
    for agent in agents:
        if agent in _RESERVED_AGENT_NAMES:
            raise InputError(
                f"no agent may be named {format_list(_RESERVED_AGENT_NAMES)}.", "actions", agent
            )
    declared_agents = list(agents)
    for name, mind in spec["minds"].items():
        agent = mind.get("agent", name)
        if agent in agents:
            continue
        # An undeclared agent is a typo if it models no agent or resembles a declared name.
        if not mind.get("believes") or difflib.get_close_matches(
            agent, declared_agents, 1, cutoff=0.8
        ):
            problem = format_unknown_name("agent", agent, declared_agents)
            advice = f"For an agent that only watches, add `{agent}: {{}}` to `actions`."
            raise InputError(f"{problem} {advice}", "minds", name, "agent")
        agents[agent] = None
    return list(agents)
