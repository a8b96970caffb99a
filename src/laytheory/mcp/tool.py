"""Tool definitions, and JSON Schemas simplified to the subset that every client accepts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

type JsonObject = dict[str, Any]

FULL_ARGUMENT_SCHEMA = {
    "type": "boolean",
    "description": "Add the distributions and all the reasons.",
}

# Limits above `_MAX_PUBLISHED_LIMIT` do not help a model, and cost tokens in every conversation.
_LIMIT_KEYWORDS = ("minimum", "maximum", "maxItems", "maxLength")
_MAX_PUBLISHED_LIMIT = 100
_SCHEMA_MAP_KEYWORDS = ("properties", "$defs")


@dataclass(frozen=True)
class ToolDefinition:
    """A tool, whose `handler` takes arguments that match `schema` or raises InputError."""

    name: str
    description: str
    schema: JsonObject
    handler: Callable[[JsonObject], JsonObject]
    is_read_only: bool = True
    is_destructive: bool = False


def build_json_schema(schema_type: Any) -> JsonObject:
    """Build the simplified JSON Schema of a type that pydantic supports."""
    schema = TypeAdapter(schema_type).json_schema()
    return simplify_schema(schema, schema.pop("$defs", {}))


def simplify_schema(schema: Any, definitions: Mapping[str, Any]) -> Any:
    """Inline references to `definitions`, and remove titles and large limits."""
    if isinstance(schema, list):
        return [simplify_schema(subschema, definitions) for subschema in schema]
    if not isinstance(schema, dict):
        return schema
    simplified: JsonObject = {}
    for key, value in schema.items():
        if key == "$ref" and (name := value.rpartition("/")[2]) in definitions:
            # The definition is blanked within itself, so that a recursive one terminates.
            simplified |= simplify_schema(definitions[name], {**definitions, name: {}})
        elif key in _SCHEMA_MAP_KEYWORDS:
            simplified[key] = {
                name: simplify_schema(subschema, definitions) for name, subschema in value.items()
            }
        elif key == "type" and value == ["number", "string"]:
            # A model does not need numeric strings such as "45%".
            simplified[key] = "number"
        elif key != "title" and not (key in _LIMIT_KEYWORDS and abs(value) > _MAX_PUBLISHED_LIMIT):
            simplified[key] = simplify_schema(value, definitions)
    return simplified


def build_arguments_schema(properties: JsonObject, required: list[str]) -> JsonObject:
    """Build the schema of a tool's arguments, which permits no other properties."""
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
