"""The OpenAPI document, generated from the schemas that validate requests."""

import json
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from laytheory.agents.world.schema import build_world_schema
from laytheory.scenario.schema import build_scenario_schema
from laytheory.web.endpoints import COMMAND_ENDPOINTS, ENDPOINTS, ApiEndpoint
from laytheory.web.forms import FORM_MEDIA_TYPES
from laytheory.web.messages import MAX_BODY_BYTES
from laytheory.web.response_schemas import ErrorResponse

_ERROR_DESCRIPTIONS = {
    "403": "The Host or the Origin is foreign.",
    "413": f"The body is over {MAX_BODY_BYTES // 2**20} MB.",
    "422": "The input is invalid.",
    "503": "The worker process was killed.",
}
_EXAMPLE_WHEEL = {"prizes": [25, 60, 100], "chances": [0.45, 0.35, 0.2]}
_EXAMPLE_SCENARIO = {
    "theory": "lottery",
    "situation": _EXAMPLE_WHEEL | {"won": 100},
    "cues": [{"said": "dang"}],
}
_REQUEST_EXAMPLES: dict[str, Any] = {
    "predict": _EXAMPLE_SCENARIO,
    "sources": _EXAMPLE_SCENARIO,
    "explain": {"theory": "lottery", "situation": _EXAMPLE_WHEEL, "cues": [{"felt": {"happy": 9}}]},
    "plan": {
        "theory": "lottery",
        "situation": _EXAMPLE_WHEEL,
        "plan": {"goal": {"surprise": 1}, "options": {"won": _EXAMPLE_WHEEL["prizes"]}},
    },
}


def build_openapi_document() -> dict[str, Any]:
    """Return the OpenAPI 3.1 document of every endpoint."""
    components: dict[str, Any] = {}
    document_schemas = {
        "scenarios": build_scenario_schema(),
        "scenario": {"$ref": "#/$defs/Scenario"},
        "world": build_world_schema(),
    }

    def register_schema(schema_type: Any) -> dict[str, Any]:
        schema = (
            document_schemas[schema_type]
            if isinstance(schema_type, str)
            else TypeAdapter(schema_type).json_schema()
        )
        components.update(schema.get("$defs", {}))
        return {key: value for key, value in schema.items() if key not in ("$defs", "$schema")}

    def build_operation(name: str, endpoint: ApiEndpoint) -> dict[str, Any]:
        body: dict[str, Any] = {"schema": register_schema(endpoint.request_schema)}
        if name in _REQUEST_EXAMPLES:
            body["example"] = _REQUEST_EXAMPLES[name]
        media_type = (
            "application/json" if endpoint.pool_name in ("quick", "scenes") else FORM_MEDIA_TYPES[0]
        )
        responses = {"200": ("The result.", endpoint.response_schema)}
        responses |= {
            status: (description, ErrorResponse)
            for status, description in _ERROR_DESCRIPTIONS.items()
        }
        return {
            "operationId": name,
            "summary": endpoint.summary,
            "tags": ["commands" if name in COMMAND_ENDPOINTS else "explorer"],
            "requestBody": {"required": True, "content": {media_type: body}},
            "responses": {
                status: {
                    "description": description,
                    "content": {"application/json": {"schema": register_schema(schema_type)}},
                }
                for status, (description, schema_type) in responses.items()
            },
        }

    openapi_document = {
        "openapi": "3.1.0",
        "info": {
            "title": "laytheory",
            "version": version("laytheory"),
            "description": "Results are what an observer would judge, never a measurement of what "
            "someone feels. Whatever a file would name by its path is given inline or uploaded.",
        },
        "tags": [
            {"name": "commands", "description": "Each gives the JSON of the command of that name."},
            {"name": "explorer", "description": "For the page. These may change with it."},
        ],
        "paths": {
            f"/api/{name}": {"post": build_operation(name, endpoint)}
            for name, endpoint in ENDPOINTS.items()
        },
        "components": {"schemas": components},
    }
    return json.loads(json.dumps(openapi_document).replace('"#/$defs/', '"#/components/schemas/'))
