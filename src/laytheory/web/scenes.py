"""Scenes over HTTP, which accept the requests of `laytheory run` and an `open` request."""

import secrets
import time
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field, with_config

from laytheory.agents.world.api import World
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenes import protocol
from laytheory.scenes.scene import Scene
from laytheory.utils.documents import Document
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.validation import FORBID_EXTRA_KEYS, Proportion, validate_input
from laytheory.web.messages import RequestBody, serialize_json

MAX_OPEN_SCENES = 100
MAX_IDLE_MINUTES = 30
WORKER_KILLED_MESSAGE = (
    "the scene worker process was killed, perhaps for lack of memory, and every scene that was "
    "open then was lost."
)
_MAX_CLOSE_REASONS = 10_000

_REQUEST_TYPES = ("open", *protocol.REQUEST_VERBS)
_SceneName = Annotated[str, Field(min_length=1, max_length=200)]


class SceneRequest(TypedDict):
    """A request whose `do` is `open` or any request of `laytheory run`, with its keys."""

    do: str
    scene: NotRequired[_SceneName]


class SceneResponse(TypedDict):
    """A reply, which also has the keys that `laytheory run` would give."""

    ok: bool
    scene: str


@with_config(FORBID_EXTRA_KEYS)
class _HttpOpenRequest(TypedDict):
    world: Any
    minds: NotRequired[list[str] | None]
    seed: NotRequired[int]
    preset: NotRequired[Literal["paper"] | None]
    fade: NotRequired[Proportion]
    start: NotRequired[dict[str, Any] | None]


@with_config(FORBID_EXTRA_KEYS)
class _HttpRestoreRequest(TypedDict):
    saved: Any
    world: NotRequired[Any]


@with_config(FORBID_EXTRA_KEYS)
class _HttpForkRequest(TypedDict, total=False):
    name: _SceneName


@with_config(FORBID_EXTRA_KEYS)
class _HttpCloseRequest(TypedDict):
    pass


class SceneStore:
    """The open scenes by name. A scene is closed after `MAX_IDLE_MINUTES` without a request."""

    def __init__(
        self, prepare_scene: Callable[[Scene], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._prepare_scene = prepare_scene
        self._clock = clock
        self._scenes: dict[str, Scene] = {}
        self._last_access_times: dict[str, float] = {}
        self._close_reasons: dict[str, str] = {}
        self.is_after_worker_restart = False

    def handle_request(self, request: Any) -> dict[str, Any]:
        """Validate and execute one scene request, and return the reply."""
        arguments = dict(validate_input(dict[str, Any], request))
        id_field = {"id": arguments.pop("id")} if "id" in arguments else {}
        request_type = arguments.pop("do", None)
        if not isinstance(request_type, str) or request_type not in _REQUEST_TYPES:
            raise InputError(format_unknown_name("request", request_type, _REQUEST_TYPES), "do")
        name = arguments.pop("scene", None)
        if name is not None:
            with prefix_error_path("scene"):
                name = validate_input(_SceneName, name)
        self._close_idle_scenes()
        return {"ok": True, **id_field, **self._dispatch_request(request_type, name, arguments)}

    def _dispatch_request(
        self, request_type: str, name: str | None, arguments: dict[str, Any]
    ) -> dict[str, Any]:
        if request_type == "open":
            self._require_capacity(name)
            settings: dict[str, Any] = dict(validate_input(_HttpOpenRequest, arguments))
            scene = Scene(_parse_world(settings.pop("world")), **settings)
            self._prepare_scene(scene)
            return self._store_scene(name, scene)
        if request_type == "restore":
            self._require_capacity(name)
            request = validate_input(_HttpRestoreRequest, arguments)
            world = self._scenes[name].world if name in self._scenes else None
            if "world" in request:
                world = _parse_world(request["world"])
            return self._store_scene(name, Scene.from_data(request["saved"], world))
        name = name or protocol.DEFAULT_SCENE_NAME
        scene = self._get_scene(name)
        if request_type == "fork":
            fork_name = validate_input(_HttpForkRequest, arguments).get("name")
            self._require_capacity(fork_name)
            return self._store_scene(fork_name, scene.fork())
        if request_type == "close":
            validate_input(_HttpCloseRequest, arguments)
            self._close_scene(name, "it was closed by a `close` request.")
            return {"scene": name}
        return {"scene": name, **protocol.handle_scene_request(scene, request_type, arguments)}

    def _get_scene(self, name: str) -> Scene:
        if name not in self._scenes:
            message = f"no scene named {format_value(name)} is open"
            if name in self._close_reasons:
                suffix = f": {self._close_reasons[name]}"
            elif self.is_after_worker_restart:
                suffix = f": {WORKER_KILLED_MESSAGE}"
            else:
                suffix = "."
            advice = "Send `open` or `restore`, and pass on the `scene` of the reply."
            raise InputError(f"{message}{suffix} {advice}", "scene")
        self._last_access_times[name] = self._clock()
        return self._scenes[name]

    def _require_capacity(self, name: str | None) -> None:
        if name not in self._scenes and len(self._scenes) >= MAX_OPEN_SCENES:
            raise InputError(f"at most {MAX_OPEN_SCENES} scenes may be open. Close one.")

    def _store_scene(self, name: str | None, scene: Scene) -> dict[str, Any]:
        name, status = name or secrets.token_hex(8), protocol.get_status(scene)
        # A resolver without a directory rejects every path.
        scene.catalogue = ScenarioResolver(None)
        self._scenes[name], self._last_access_times[name] = scene, self._clock()
        return {"scene": name, **status}

    def _close_idle_scenes(self) -> None:
        cutoff_time = self._clock() - 60 * MAX_IDLE_MINUTES
        idle_names = [
            name
            for name, access_time in self._last_access_times.items()
            if access_time < cutoff_time
        ]
        for name in idle_names:
            self._close_scene(name, f"it was closed after {MAX_IDLE_MINUTES} idle minutes.")

    def _close_scene(self, name: str, reason: str) -> None:
        del self._scenes[name], self._last_access_times[name]
        self._close_reasons[name] = reason
        if len(self._close_reasons) > _MAX_CLOSE_REASONS:
            del self._close_reasons[next(iter(self._close_reasons))]


def _parse_world(raw_world: Any) -> World:
    """Parse a world that is given either as data or as the text of its file."""
    with prefix_error_path("world"):
        if not isinstance(raw_world, str):
            return World.from_data(raw_world)
        document = Document("the world", raw_world.encode())
        if isinstance(document.content, str):
            raise InputError(
                f"{format_value(raw_world)} is not a world. Give the world's content, since no "
                "path is followed."
            )
        with document.attach_error_source():
            return World.from_data(document.content, document)


@cache
def _get_scene_store() -> SceneStore:
    """Return the store of this process, which is the only scene worker."""
    return SceneStore(protocol.configure_low_latency)


def record_worker_restart() -> None:
    """Record that this process replaces a killed worker, whose scenes were lost."""
    _get_scene_store().is_after_worker_restart = True


def handle_scene(body: RequestBody) -> str:
    """Execute the scene request in `body`, and return the reply as JSON."""
    return serialize_json(_get_scene_store().handle_request(body.parse_content()))
