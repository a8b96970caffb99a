"""Scene tools: `scene_start`, and one for each request that `laytheory run` accepts."""

from functools import partial
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field, with_config
from pydantic_core import to_jsonable_python

from laytheory.agents.world.api import World
from laytheory.mcp.inference_tools import build_cues_schema, format_inference_result, pop_full_flag
from laytheory.mcp.registry import ContentRegistry
from laytheory.mcp.tool import (
    FULL_ARGUMENT_SCHEMA,
    JsonObject,
    ToolDefinition,
    build_arguments_schema,
    build_json_schema,
)
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenes.protocol import DEFAULT_SCENE_NAME, REQUEST_SCHEMAS, SceneSession
from laytheory.scenes.scene import Scene
from laytheory.utils.errors import InputError, format_list, prefix_error_path
from laytheory.utils.validation import FORBID_EXTRA_KEYS, Proportion, validate_input

# There are no tools to save and restore, because a saved scene is too long for a context window.
_MUTATING_TOOL_DESCRIPTIONS = {
    "act": "Take a turn, by default as the agent's mind chooses. then fixes features' outcomes.",
    "observe": "Record a turn that an agent took elsewhere. then gives features' new values.",
    "set": "Change features of the state from outside. It is nobody's doing, and takes no turn.",
    "perceive": "Take in how an agent reacted to the last turn, which updates beliefs about them.",
    "watch": "The same from a face classifier's scores, for each frame.",
    "wait": "Let turns pass with no event, so that emotions fade.",
    "fork": "Copy a scene, to try something out. The copy replaces any scene of that name.",
    "close": "Forget a scene.",
}
_READ_ONLY_TOOL_DESCRIPTIONS = {
    "status": "The turn, state, legal actions and beliefs. With agent, only what that one can do.",
    "decide": "What an agent's mind would do now. With why, the reasons too.",
    "feelings": "How strongly agents feel each emotion now, and toward whom.",
    "predict": "How an agent would feel about the last turn, or about an action not yet taken.",
    "explain": "Which mind an agent is likely to have, given all that was seen.",
    "plan": "Rank the legal actions by a goal of weights on another agent's emotions.",
    "timeline": "The beliefs after each turn, latest first.",
}
# These delete a scene, replace one of the same name, or overwrite its state. The other mutating
# requests only append events to a scene.
_DESTRUCTIVE_REQUESTS = ("close", "fork", "set")
_INFERENCE_REQUESTS = ("predict", "explain", "plan")
_ARGUMENT_DESCRIPTIONS = {
    "agent": "Whose action it is. It must be given in a world where turns are free.",
    "about": "The agent in question. Leave it out if there is only one.",
    "observer": "The agent whose view it is. Leave it out if there is only one.",
}
_SCENE_ARGUMENT_SCHEMA = {"type": "string", "default": DEFAULT_SCENE_NAME}


@with_config(FORBID_EXTRA_KEYS)
class _StartArguments(TypedDict):
    world: Any
    scene: NotRequired[Annotated[str, Field(max_length=200)]]
    minds: NotRequired[list[str]]
    start: NotRequired[dict[str, Any]]
    seed: NotRequired[int]
    preset: NotRequired[Literal["paper"]]
    fade: NotRequired[Proportion]


class _SceneToolHandler:
    """The handler of the scene tools. It owns the open scenes, whose worlds may differ."""

    def __init__(self, registry: ContentRegistry) -> None:
        self._registry = registry
        self._session: SceneSession | None = None

    def start_scene(self, arguments: JsonObject) -> JsonObject:
        """Create a scene from the arguments of `scene_start`, and return its status."""
        specified_arguments = {key: value for key, value in arguments.items() if value is not None}
        options: JsonObject = dict(validate_input(_StartArguments, specified_arguments))
        name = options.pop("scene", DEFAULT_SCENE_NAME)
        content = self._registry.resolve_world(options.pop("world"))
        with prefix_error_path("world"):
            world = World.from_data(content)
        scene = Scene(world, **options)
        # A resolver without a base directory rejects any path in a cue.
        scene.catalogue = ScenarioResolver(None)
        if self._session is None:
            self._session = SceneSession(scene)
            self._session.scenes.clear()
        return to_jsonable_python({"scene": name, **self._session.register_scene(name, scene)})

    def handle_request(self, request_type: str, arguments: JsonObject) -> JsonObject:
        """Forward a tool call to the session as a request of type `request_type`."""
        if not (self._session and self._session.scenes):
            raise InputError("there is no scene yet. Call scene_start first.")
        is_full = request_type in _INFERENCE_REQUESTS and pop_full_flag(arguments)
        # Some clients send null for every argument that the model left out.
        required_keys = REQUEST_SCHEMAS[request_type].__required_keys__
        request = {
            key: value
            for key, value in arguments.items()
            if value is not None or key in required_keys
        }
        reply = to_jsonable_python(
            self._session.handle_request(request | {"do": request_type}), inf_nan_mode="null"
        )
        if request_type == "timeline":
            # Truncation drops the end of a list, which must therefore be the oldest turns.
            reply["timeline"].reverse()
        if request_type in _INFERENCE_REQUESTS:
            return format_inference_result(reply, is_full)
        return reply or {"ok": True}


def build_scene_tools(registry: ContentRegistry) -> list[ToolDefinition]:
    """Build the scene tools, which share one session."""
    handler = _SceneToolHandler(registry)
    start_schema = build_json_schema(_StartArguments)
    start_schema["properties"]["world"] = {
        "type": ["string", "object"],
        "description": f"A world's content, or one of {format_list(registry.worlds)}.",
    }
    description = (
        "Start a scene, in which agents act in a world, feel, and form beliefs about each other. "
        "It replaces any scene of the same name. minds names the minds that are simulated, and "
        "you move the other agents. start sets features of the state."
    )
    return [
        ToolDefinition(
            "scene_start",
            description,
            start_schema,
            handler.start_scene,
            is_read_only=False,
            is_destructive=True,
        ),
        *(
            ToolDefinition(
                name=f"scene_{request_type}",
                description=description,
                schema=_build_request_schema(request_type),
                handler=partial(handler.handle_request, request_type),
                is_read_only=request_type in _READ_ONLY_TOOL_DESCRIPTIONS,
                is_destructive=request_type in _DESTRUCTIVE_REQUESTS,
            )
            for request_type, description in (
                _MUTATING_TOOL_DESCRIPTIONS | _READ_ONLY_TOOL_DESCRIPTIONS
            ).items()
        ),
    ]


def _build_request_schema(request_type: str) -> JsonObject:
    schema = build_json_schema(REQUEST_SCHEMAS[request_type])
    properties = schema["properties"] | {"scene": _SCENE_ARGUMENT_SCHEMA}
    for key in properties.keys() & _ARGUMENT_DESCRIPTIONS.keys():
        properties[key] = properties[key] | {"description": _ARGUMENT_DESCRIPTIONS[key]}
    if "cues" in properties:
        properties["cues"] = build_cues_schema()
    if request_type in _INFERENCE_REQUESTS:
        properties["full"] = FULL_ARGUMENT_SCHEMA
    return build_arguments_schema(properties, schema.get("required", []))
