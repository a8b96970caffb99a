"""The types that validate a scenario, and the JSON Schema that is generated from them."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field, TypeAdapter, WithJsonSchema, with_config

from laytheory import cues
from laytheory.core.unknowns import OneOf
from laytheory.theories.registry import THEORIES
from laytheory.utils.validation import FORBID_EXTRA_KEYS, NonNegativeNumber, Number

MAX_CUES = 1000
MAX_PLANNED_TURNS = 10
MAX_OPTIONS = 100_000


@with_config(FORBID_EXTRA_KEYS)
class Limits(TypedDict, total=False):
    """The bounds of one of a plan's conditions."""

    above: Number
    below: Number


@with_config(FORBID_EXTRA_KEYS)
class PlanRequest(TypedDict):
    """What the planner wants the person to feel, and what it can change."""

    goal: NotRequired[dict[str, Number]]
    conditions: NotRequired[dict[str, Limits]]
    interests: NotRequired[dict[str, Number]]
    options: NotRequired[Any]
    change: NotRequired[Literal["one", "two"]]
    costs: NotRequired[Any]
    priors: NotRequired[Any]
    rationality: NotRequired[NonNegativeNumber]
    turns: NotRequired[Annotated[int, Field(ge=1, le=MAX_PLANNED_TURNS)]]


@with_config(FORBID_EXTRA_KEYS)
class Scenario(TypedDict):
    """One question about a person's emotions."""

    theory: Any
    situation: NotRequired[dict[str, Any]]
    mind: NotRequired[Annotated[Any, WithJsonSchema({"type": ["object", "string", "null"]})]]
    cues: NotRequired[Annotated[list[Any], Field(max_length=MAX_CUES)] | None]
    plan: NotRequired[PlanRequest]
    readout: NotRequired[str | None]
    preset: NotRequired[Literal["paper"] | None]
    judge: NotRequired[Literal["human"] | None]


def build_scenario_schema() -> dict[str, Any]:
    """Return the JSON Schema of a file that contains a scenario or a list of them."""
    definitions: dict[str, Any] = {}

    def build_type_schema(annotation: Any) -> dict[str, Any]:
        schema = TypeAdapter(annotation).json_schema()
        definitions.update(schema.pop("$defs", {}))
        return schema

    def build_one_of_schema(item_schema: dict[str, Any]) -> dict[str, Any]:
        schema = build_type_schema(OneOf)
        schema["properties"]["one_of"]["items"] = item_schema
        return schema

    root_schema = build_type_schema(Scenario)
    root_schema["properties"]["theory"] = {
        "anyOf": [{"enum": list(THEORIES)}, {"type": ["string", "object"]}]
    }
    cue_schema = {"anyOf": [build_type_schema(cue_type) for cue_type in cues.CUE_TYPES.values()]}
    root_schema["properties"]["cues"]["anyOf"][0]["items"] = cue_schema
    definitions["PlanRequest"]["properties"]["options"] = {
        "anyOf": [
            {"type": "object", "additionalProperties": {"type": "array", "minItems": 1}},
            {"type": "array", "items": {"type": "object"}, "minItems": 1},
        ]
    }

    root_schema["allOf"] = []
    for name, entry in THEORIES.items():
        # Nothing is required, since a plan's options or a one_of may supply any variable.
        properties = build_type_schema(entry.situation_schema)["properties"]
        variables = {
            key: {"anyOf": [value, build_one_of_schema(value)]} for key, value in properties.items()
        }
        situation = {"$ref": f"#/$defs/{name}"}
        definitions[name] = {
            "type": "object",
            "properties": variables | build_one_of_schema(situation)["properties"],
            "additionalProperties": False,
        }
        root_schema["allOf"].append(
            {
                "if": {"properties": {"theory": {"const": name}}},
                "then": {"properties": {"situation": situation}},
            }
        )

    scenario_reference = {"$ref": "#/$defs/Scenario"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A laytheory scenario, or a list of them",
        "anyOf": [scenario_reference, {"type": "array", "items": scenario_reference}],
        "$defs": {"Scenario": root_schema, **definitions},
    }
