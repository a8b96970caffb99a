"""The `describe` tool, which serves schemas on demand to keep the tool list short."""

from functools import partial
from typing import Any

from laytheory.agents.world.schema import build_world_schema
from laytheory.mcp.inference_tools import list_cue_schemas
from laytheory.mcp.registry import ContentRegistry
from laytheory.mcp.tool import (
    JsonObject,
    ToolDefinition,
    build_arguments_schema,
    build_json_schema,
    simplify_schema,
)
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.theories.game.games import BUILT_IN_GAMES
from laytheory.theories.registry import THEORIES
from laytheory.utils import examples
from laytheory.utils.documents import Document
from laytheory.utils.errors import InputError, format_unknown_name

DESCRIBE_TOOL_NAME = "describe"

_CUES_TOPIC, _WORLDS_TOPIC = "cues", "worlds"
_WORLD_TOPIC_PREFIX = "world "


def build_describe_tool(registry: ContentRegistry) -> ToolDefinition:
    """Build the `describe` tool, with a topic for each theory and world in `registry`."""
    description = (
        "Look up what the other tools take: a theory's variables and emotions with an example, the "
        "kinds of cue, how to write a world, or the content of a named world."
    )
    schema = build_arguments_schema(
        {"topic": {"type": "string", "enum": _list_topics(registry)}}, ["topic"]
    )
    return ToolDefinition(
        DESCRIBE_TOOL_NAME, description, schema, partial(_describe_topic, registry)
    )


def _list_topics(registry: ContentRegistry) -> list[str]:
    return [
        *registry.theory_names,
        _CUES_TOPIC,
        _WORLDS_TOPIC,
        *(_WORLD_TOPIC_PREFIX + name for name in registry.worlds),
    ]


def _describe_topic(registry: ContentRegistry, arguments: JsonObject) -> JsonObject:
    topic = arguments.get("topic")
    if not isinstance(topic, str) or topic not in _list_topics(registry):
        raise InputError(format_unknown_name("topic", topic, _list_topics(registry)), "topic")
    if topic == _CUES_TOPIC:
        return {
            "kinds": list_cue_schemas(),
            "notes": ["No path is followed here. Give content itself."],
        }
    if topic == _WORLDS_TOPIC:
        return {"schema": simplify_schema(build_world_schema(), {}), "named": list(registry.worlds)}
    if topic in THEORIES:
        return _describe_built_in_theory(topic, registry)
    if topic in registry.theory_names:
        return _describe_saved_theory(registry.resolve_theory(topic))
    return {"world": registry.resolve_world(topic.removeprefix(_WORLD_TOPIC_PREFIX))}


def _describe_built_in_theory(name: str, registry: ContentRegistry) -> JsonObject:
    entry = THEORIES[name]
    description: JsonObject = {"situation": build_json_schema(entry.situation_schema)}
    if example := _find_example_scenario(name):
        description["example"] = example
    if name == "game":
        description |= _describe_games()
    if entry.defining_variables:
        return description | {"worlds": list(registry.worlds)}
    if not entry.readouts:
        return description | _describe_scale(ScenarioResolver(None).resolve_theory(name, None, {}))
    scales = {
        readout: _describe_scale(ScenarioResolver(None).resolve_theory(name, None, {}, readout))
        for readout in entry.readouts
    }
    return description | {"readouts": scales}


def _describe_games() -> JsonObject:
    """List the names of the built-in games and their actions, which the schema omits."""
    actions_by_game = {
        name: {
            role: {"player": list(game.actions), "opponent": list(game.replies)}
            for role, game in roles.items()
        }
        for name, roles in BUILT_IN_GAMES.items()
    }
    custom_game = {
        "player": {"actions": ["lend", "refuse"], "payoffs": [[120, 0], [100, 100]]},
        "opponent": {"actions": ["repay", "default"], "payoffs": [[30, 150], [0, 0]]},
        "first": "player",
    }
    note = "In a game of your own, both tables have a row for each of the player's actions."
    return {
        "actions_by_game_and_role": actions_by_game,
        "a_game_of_your_own": custom_game,
        "notes": [note],
    }


def _describe_saved_theory(theory: Any) -> JsonObject:
    description = _describe_scale(theory) | {"variables": theory.stored["variables"]}
    if theory.appraisals_from:
        description["notes"] = [f"Its situations are those of the {theory.appraisals_from} theory."]
    return description


def _describe_scale(theory: Any) -> JsonObject:
    levels = theory.scale.levels
    return {"emotions": list(theory.scale.emotions), "scale": [levels[0], levels[-1]]}


def _find_example_scenario(theory_name: str) -> JsonObject | None:
    """Return the theory's shortest bundled scenario, with any world path replaced by its name."""
    paths = examples.get_examples_directory().glob("*.yaml")
    for path in sorted(paths, key=lambda path: path.stat().st_size):
        scenario = Document(path).content
        if isinstance(scenario, dict) and scenario.get("theory") == theory_name:
            situation = scenario.get("situation", {})
            if "world" in situation:
                situation["world"] = situation["world"].removesuffix(".world.yaml")
            return scenario
    return None
