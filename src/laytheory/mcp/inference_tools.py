"""The `predict`, `explain`, `plan` and `decide` tools, whose arguments are scenario keys."""

import json
from functools import cache, partial
from typing import Any

from laytheory.mcp.registry import ContentRegistry
from laytheory.mcp.tool import (
    FULL_ARGUMENT_SCHEMA,
    JsonObject,
    ToolDefinition,
    build_arguments_schema,
    build_json_schema,
    simplify_schema,
)
from laytheory.mcp.truncation import sort_explanations, summarize_result
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.schema import build_scenario_schema
from laytheory.scenario.verbs import DECIDE_RUNNER, EXPLAIN_RUNNER, PLAN_RUNNER, PREDICT_RUNNER
from laytheory.theories.registry import THEORIES
from laytheory.utils.errors import InputError, format_list, format_value, prefix_error_path
from laytheory.utils.validation import validate_input

_RUNNERS_BY_VERB: dict[str, Any] = {
    "predict": PREDICT_RUNNER,
    "explain": EXPLAIN_RUNNER,
    "plan": PLAN_RUNNER,
    "decide": DECIDE_RUNNER,
}
_TOOL_DESCRIPTIONS = {
    "predict": (
        "How would an observer judge this person to feel? Gives each emotion's mean on the "
        "theory's scale, strongest first, with the appraisals behind it. The event theory takes "
        "any everyday event, as a story or as appraisals from 1 to 5. For example: "
        '{"theory": "lottery", "situation": {"prizes": [0, 100], "chances": [0.9, 0.1], "won": 0}}'
    ),
    "explain": (
        "Given how someone reacted, what happened, or what are they like? Leave the unknown out of "
        "the situation, and give the reaction in cues. Gives the explanations, likeliest first. "
        'For example: {"theory": "game", "situation": {"game": "split-or-steal", "pot": 1000}, '
        '"cues": [{"felt": {"guilt": 0.9}}]}'
    ),
    "plan": (
        "Which option would make someone feel a certain way? Gives the options, best first. For "
        'example: {"theory": "game", "situation": {"game": "split-or-steal", "pot": 1000, '
        '"player": "split"}, "plan": {"goal": {"joy": 1}, "options": {"opponent": ["split", '
        '"steal"]}}}'
    ),
    "decide": (
        "What is the observer's own best move in a world, and why? Only for the agents theory. For "
        'example: {"theory": "agents", "situation": {"world": "negotiation", '
        '"observer": "buyer"}}'
    ),
}
_ARGUMENT_DESCRIPTIONS = {
    "mind": "In a game, the player's desires and beliefs. For agents, the name of a mind.",
    "readout": "Which set of emotions, for a theory that has several.",
    "preset": "The published model, instead of the better default.",
    "judge": "Reason with people's biases, instead of by Bayes' rule.",
}
_UNUSED_KEYS = {
    "predict": ("plan", "judge"),
    "explain": ("plan",),
    "plan": (),
    "decide": ("plan", "judge", "readout"),
}


def build_inference_tools(registry: ContentRegistry) -> list[ToolDefinition]:
    """Build a tool for each inference verb, with only the scenario keys that the verb uses."""
    tools = []
    for name, description in _TOOL_DESCRIPTIONS.items():
        properties = {
            key: subschema
            for key, subschema in _build_scenario_arguments(registry).items()
            if key not in _UNUSED_KEYS[name]
        }
        required = ["theory", "plan"] if name == "plan" else ["theory"]
        schema = build_arguments_schema(properties | {"full": FULL_ARGUMENT_SCHEMA}, required)
        tools.append(
            ToolDefinition(name, description, schema, partial(_run_inference, name, registry))
        )
    return tools


@cache
def get_scenario_properties() -> JsonObject:
    """Return the simplified JSON Schema of each scenario key."""
    definitions = build_scenario_schema()["$defs"]
    schema = {"properties": definitions["Scenario"]["properties"]}
    return simplify_schema(schema, definitions)["properties"]


def list_cue_schemas() -> list[JsonObject]:
    """Return the JSON Schema of each kind of cue."""
    return get_scenario_properties()["cues"]["anyOf"][0]["items"]["anyOf"]


def build_cues_schema() -> JsonObject:
    """Build an abbreviated schema for `cues`. The `describe` tool serves the full schemas."""
    cue_keys = format_list(cue_schema["required"][0] for cue_schema in list_cue_schemas())
    description = (
        f"How they reacted. Each cue has one of the keys {cue_keys}. For example: "
        '[{"said": "wow"}, {"felt": {"joy": 1}}, {"looks": {"happy": 0.8, "sad": 0.1}}].'
    )
    return {"type": "array", "items": {"type": "object"}, "description": description}


def format_inference_result(result: JsonObject, is_full: bool) -> JsonObject:
    """Sort the explanations in `result`, and summarize it unless `is_full`."""
    result = sort_explanations(result)
    return result if is_full else summarize_result(result)


def pop_full_flag(arguments: JsonObject) -> bool:
    """Remove the `full` argument from `arguments` and return its validated value."""
    with prefix_error_path("full"):
        return validate_input(bool, arguments.pop("full", None) or False)


def _build_scenario_arguments(registry: ContentRegistry) -> JsonObject:
    """Return the schema of each scenario key, with descriptions written for a language model."""
    variable_descriptions = [
        f"{name}: {format_list(build_json_schema(entry.situation_schema)['properties'])}."
        for name, entry in THEORIES.items()
    ]
    situation_description = (
        f"What is known. The variables of {' Of '.join(variable_descriptions)} "
        'Any may be unknown among values, as {"one_of": [a, b]}. '
        f"A world is its content, or one of {format_list(registry.worlds)}."
    )
    properties = {
        key: schema | {"description": _ARGUMENT_DESCRIPTIONS[key]}
        if key in _ARGUMENT_DESCRIPTIONS
        else schema
        for key, schema in get_scenario_properties().items()
    }
    return properties | {
        "theory": {"type": "string", "enum": registry.theory_names},
        "situation": {"type": "object", "description": situation_description},
        "cues": build_cues_schema(),
    }


def _run_inference(verb: str, registry: ContentRegistry, arguments: JsonObject) -> JsonObject:
    is_full = pop_full_flag(arguments)
    # Some clients send null for every argument that the model left out.
    scenario: dict[str, Any] = {key: value for key, value in arguments.items() if value is not None}
    if "theory" in scenario:
        scenario["theory"] = registry.resolve_theory(scenario["theory"])
    situation = scenario.get("situation")
    if isinstance(situation, dict) and "world" in situation:
        with prefix_error_path("situation"):
            scenario["situation"] = situation | {
                "world": registry.resolve_world(situation["world"])
            }
    try:
        # A resolver without a base directory rejects every path.
        result = _RUNNERS_BY_VERB[verb].run_content(scenario, ScenarioResolver(None))
    except InputError as error:
        if error.place[:1] not in [("situation",), ("cues",)]:
            raise
        topic = "cues" if error.place[0] == "cues" else arguments["theory"]
        message = f"{error} The describe tool explains {format_value(topic)}."
        raise InputError(message, line=error.line, option=error.option) from None
    return format_inference_result(json.loads(result.to_json()), is_full)
