"""The JSON Lines protocol through which a program in any language drives a scene."""

import gc
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import Annotated, Any, BinaryIO, NotRequired, TypedDict

from pydantic import Field, with_config
from pydantic_core import from_json

from laytheory.scenes.runner import SceneChanges
from laytheory.scenes.scene import Scene
from laytheory.scenes.timeline import BeliefsByObserver
from laytheory.utils.documents import MAX_FILE_BYTES
from laytheory.utils.errors import InputError, format_unknown_name, format_value
from laytheory.utils.validation import (
    FORBID_EXTRA_KEYS,
    NonNegativeNumber,
    Number,
    Proportion,
    validate_input,
)

MAX_SCENES = 1000
DEFAULT_SCENE_NAME = "main"
_GC_THRESHOLD = 500_000

_FeatureValues = dict[str, Any] | None


@with_config(FORBID_EXTRA_KEYS)
class _EmptyRequest(TypedDict):
    pass


@with_config(FORBID_EXTRA_KEYS)
class _DecideRequest(TypedDict, total=False):
    agent: str | None
    why: bool


@with_config(FORBID_EXTRA_KEYS)
class _ActRequest(TypedDict, total=False):
    agent: str | None
    action: str | None
    then: _FeatureValues


@with_config(FORBID_EXTRA_KEYS)
class _ObserveRequest(TypedDict):
    agent: str
    action: str | None
    then: NotRequired[_FeatureValues]


@with_config(FORBID_EXTRA_KEYS)
class _SetRequest(TypedDict):
    state: dict[str, Any]


@with_config(FORBID_EXTRA_KEYS)
class _StatusRequest(TypedDict, total=False):
    agent: str | None


@with_config(FORBID_EXTRA_KEYS)
class _FeelingsRequest(TypedDict, total=False):
    about: str | list[str] | None
    observer: str | None


@with_config(FORBID_EXTRA_KEYS)
class _ObserverTargetRequest(TypedDict, total=False):
    about: str | None
    observer: str | None


@with_config(FORBID_EXTRA_KEYS)
class _PerceiveRequest(_ObserverTargetRequest):
    cues: list[Any]


@with_config(FORBID_EXTRA_KEYS)
class _WatchRequest(_ObserverTargetRequest):
    frames: list[Any]
    base: NotRequired[Any]
    reliability: NotRequired[Proportion]


@with_config(FORBID_EXTRA_KEYS)
class _WaitRequest(TypedDict, total=False):
    turns: NonNegativeNumber


@with_config(FORBID_EXTRA_KEYS)
class _PredictRequest(_ObserverTargetRequest, total=False):
    action: str | None


@with_config(FORBID_EXTRA_KEYS)
class _ScenePlanRequest(TypedDict, total=False):
    about: str | None
    goal: dict[str, Number]
    interests: dict[str, Number]
    rationality: NonNegativeNumber
    agent: str | None
    turns: int


@with_config(FORBID_EXTRA_KEYS)
class _ForkRequest(TypedDict):
    name: Annotated[str, Field(max_length=200)]


@with_config(FORBID_EXTRA_KEYS)
class _RestoreRequest(TypedDict):
    saved: Any


def get_status(scene: Scene, agent: str | None = None) -> dict[str, Any]:
    """Return the full status of `scene`, or only the turn and the legal actions of `agent`."""
    if agent is not None:
        return {"turn": scene.turn, "legal": scene.list_legal_actions(agent)}
    status = {"turn": scene.turn, "state": scene.state, "mover": scene.mover, "legal": scene.legal}
    return status | {"beliefs": scene.beliefs}


def _build_event_reply(scene: Scene) -> dict[str, Any]:
    """Return the status, or with free turns only the changes, whose size is bounded in a crowd."""
    if not scene.world.model.has_free_turns:
        return get_status(scene)
    changes = scene.changes
    return {
        "turn": scene.turn,
        "changed": changes.state,
        "concerned": changes.concerned,
        "beliefs": changes.beliefs,
    }


def _get_reply_beliefs(scene: Scene, previous_changes: SceneChanges) -> BeliefsByObserver:
    """Return all beliefs, or with free turns only those changed since `previous_changes`."""
    if not scene.world.model.has_free_turns:
        return scene.beliefs
    return {} if scene.changes is previous_changes else scene.changes.beliefs


def _handle_decide(scene: Scene, agent: str | None = None, why: bool = False) -> dict[str, Any]:
    decision = scene.decide(agent)
    return decision.to_data() if why else decision.summary()


def _handle_act(scene: Scene, **kwargs: Any) -> dict[str, Any]:
    action = scene.act(**kwargs)
    return _build_event_reply(scene) | {"action": action}


def _handle_observe(scene: Scene, **kwargs: Any) -> dict[str, Any]:
    scene.observe(**kwargs)
    return _build_event_reply(scene)


def _handle_set(scene: Scene, state: dict[str, Any]) -> dict[str, Any]:
    scene.set(state)
    return _build_event_reply(scene)


def _handle_perceive(scene: Scene, cues: list[Any], **kwargs: Any) -> dict[str, Any]:
    previous_changes = scene.changes
    return {
        "notes": scene.perceive(*cues, **kwargs),
        "beliefs": _get_reply_beliefs(scene, previous_changes),
    }


def _handle_watch(scene: Scene, frames: list[Any], **kwargs: Any) -> dict[str, Any]:
    previous_changes = scene.changes
    return {
        "notes": scene.watch(*frames, **kwargs),
        "beliefs": _get_reply_beliefs(scene, previous_changes),
    }


def _handle_wait(scene: Scene, **kwargs: Any) -> dict[str, Any]:
    scene.wait(**kwargs)
    return {"changed": scene.changes.state} if scene.changes.state else {}


def _handle_feelings(
    scene: Scene, about: Any = None, observer: str | None = None
) -> dict[str, Any]:
    if isinstance(about, list):
        return {"everyone": {agent: scene.portrait(agent, observer) for agent in about}}
    if about is None and observer is None and not scene.has_one_subject():
        return {"everyone": scene.everyone()}
    return dict(scene.portrait(about, observer))


_SCENE_HANDLERS: dict[str, tuple[Any, Callable[..., dict[str, Any]]]] = {
    "status": (_StatusRequest, get_status),
    "decide": (_DecideRequest, _handle_decide),
    "act": (_ActRequest, _handle_act),
    "observe": (_ObserveRequest, _handle_observe),
    "set": (_SetRequest, _handle_set),
    "perceive": (_PerceiveRequest, _handle_perceive),
    "watch": (_WatchRequest, _handle_watch),
    "wait": (_WaitRequest, _handle_wait),
    "feelings": (_FeelingsRequest, _handle_feelings),
    "predict": (_PredictRequest, lambda scene, **kwargs: scene.predict(**kwargs).to_data()),
    "explain": (_ObserverTargetRequest, lambda scene, **kwargs: scene.explain(**kwargs).to_data()),
    "plan": (_ScenePlanRequest, lambda scene, **kwargs: scene.plan(**kwargs).to_data()),
    "timeline": (_EmptyRequest, lambda scene: {"timeline": scene.timeline.to_data()}),
    "save": (_EmptyRequest, lambda scene: {"saved": scene.to_data()}),
}
REQUEST_VERBS = (*_SCENE_HANDLERS, "fork", "restore", "close")
REQUEST_SCHEMAS = {verb: schema for verb, (schema, _) in _SCENE_HANDLERS.items()}
REQUEST_SCHEMAS |= {"fork": _ForkRequest, "restore": _RestoreRequest, "close": _EmptyRequest}


def handle_scene_request(scene: Scene, verb: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Validate and run a request that needs only its own scene, and return the reply."""
    schema, handler = _SCENE_HANDLERS[verb]
    return handler(scene, **validate_input(schema, arguments))


def configure_low_latency(scene: Scene) -> None:
    """Configure a process that only answers requests, each within one frame of a game.

    Reference counting frees what a scene no longer needs. Garbage collections would find nothing,
    and would delay a reply while they traverse the caches, so they are deferred until memory has
    grown substantially.
    """
    gc.set_threshold(_GC_THRESHOLD)
    scene.warm_up()


class SceneSession:
    """A set of named scenes of one world, which answers each request with one reply."""

    def __init__(self, default_scene: Scene) -> None:
        self.scenes = {DEFAULT_SCENE_NAME: default_scene}
        self._world = default_scene.world

    def iter_replies(self, stream: BinaryIO) -> Iterator[dict[str, Any]]:
        """Yield the reply to each line of `stream` that is not blank."""
        while line := stream.readline(MAX_FILE_BYTES):
            if len(line) == MAX_FILE_BYTES and not line.endswith(b"\n"):
                _discard_rest_of_line(stream)
                message = f"the request line exceeds the limit of {MAX_FILE_BYTES // 2**20} MB."
                yield {"ok": False, "error": message}
            elif line.strip():
                yield self.handle_line(line)

    def handle_line(self, line: bytes) -> dict[str, Any]:
        """Return the reply to the JSON request `line`, with `ok` false on an InputError."""
        id_field = {}
        try:
            request = _parse_request(line)
            id_field = {"id": request.pop("id")} if "id" in request else {}
            return {"ok": True, **id_field, **self.handle_request(request)}
        except InputError as error:
            return {"ok": False, **id_field, "error": str(error)}

    def handle_request(self, request: dict[str, Any]) -> dict[str, Any]:
        """Run `request`, popping its `do` and `scene` keys, and return the reply's fields."""
        verb, name = request.pop("do", None), request.pop("scene", DEFAULT_SCENE_NAME)
        if not isinstance(verb, str) or verb not in REQUEST_VERBS:
            raise InputError(format_unknown_name("request", verb, REQUEST_VERBS), "do")
        if not isinstance(name, str) or (name not in self.scenes and verb != "restore"):
            raise InputError(format_unknown_name("scene", name, self.scenes), "scene")
        if verb == "restore":
            return self.register_scene(
                name,
                Scene.from_data(validate_input(_RestoreRequest, request)["saved"], self._world),
            )
        if verb == "fork":
            return self.register_scene(
                validate_input(_ForkRequest, request)["name"], self.scenes[name].fork()
            )
        if verb == "close":
            validate_input(_EmptyRequest, request)
            del self.scenes[name]
            return {}
        return handle_scene_request(self.scenes[name], verb, request)

    def register_scene(self, name: str, scene: Scene) -> dict[str, Any]:
        """Store `scene` under `name`, replacing any scene of that name, and return its status."""
        if name not in self.scenes and len(self.scenes) >= MAX_SCENES:
            raise InputError(
                f"cannot create the scene {format_value(name)}: the limit is {MAX_SCENES:,} "
                "scenes. Close one."
            )
        status = get_status(scene)
        self.scenes[name] = scene
        return status


def _discard_rest_of_line(stream: BinaryIO) -> None:
    while (chunk := stream.readline(MAX_FILE_BYTES)) and not chunk.endswith(b"\n"):
        pass


def _parse_request(line: bytes) -> dict[str, Any]:
    try:
        request = from_json(line.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"the request line is not JSON: {error}.") from None
    if not isinstance(request, dict):
        raise InputError(
            f'expected a request such as {{"do": "status"}}, not {format_value(request)}.'
        )
    return request
