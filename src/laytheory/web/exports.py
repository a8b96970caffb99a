"""Exporting a view's state as a scenario file or a command, and as a Python script."""

import io
import keyword
import shlex
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field, with_config

from laytheory.utils.documents import MAX_DEPTH
from laytheory.utils.errors import InputError
from laytheory.utils.validation import FORBID_EXTRA_KEYS, validate_input
from laytheory.web.crowds import iter_scene_calls
from laytheory.web.messages import RequestBody, serialize_json

_MAX_LINE_WIDTH = 88
_INDENT = "    "

KeywordArguments = dict[str, Any]


@with_config(FORBID_EXTRA_KEYS)
class ExportedCall(TypedDict):
    """The input files and keyword arguments of a call of `fit` or `perceive`."""

    files: Annotated[list[str], Field(min_length=1)]
    keywords: KeywordArguments


@with_config(FORBID_EXTRA_KEYS)
class SceneParticipants(TypedDict):
    """The real minds of a scene, and the agent who perceives its cues."""

    minds: list[str]
    watcher: str


@with_config(FORBID_EXTRA_KEYS)
class ExportRequest(TypedDict, total=False):
    """Either a scenario and its verbs, with an optional fit or scene, or a `perceive` call."""

    verbs: Annotated[list[Literal["predict", "explain", "plan", "decide"]], Field(min_length=1)]
    scenario: KeywordArguments
    fit: ExportedCall
    scene: SceneParticipants
    perceive: ExportedCall


class _VariableName(str):
    """A string whose `repr` is unquoted, so that it renders as a variable."""

    def __repr__(self) -> str:
        return str(self)


def handle_export(body: RequestBody) -> str:
    """Return the exported texts as JSON, keyed by format."""
    request = validate_input(ExportRequest, body.parse_content())
    try:
        if request.keys() == {"perceive"}:
            return serialize_json(_render_photo_exports(request["perceive"]))
        if request.keys() - {"fit", "scene"} == {"verbs", "scenario"}:
            return serialize_json(
                {"yaml": _render_scenario_file(request), "python": _render_scenario_script(request)}
            )
    except RecursionError:
        raise InputError(f"the export request nests more than {MAX_DEPTH} levels deep.") from None
    raise InputError("an export request needs `scenario` with `verbs`, or else `perceive` alone.")


def to_yaml(content: Any) -> str:
    """Serialize `content` as YAML, preserving the order of its keys."""
    from ruamel.yaml import YAML

    yaml, buffer = YAML(typ="safe", pure=True), io.StringIO()
    yaml.width = _MAX_LINE_WIDTH
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.indent(sequence=4, offset=2)
    yaml.dump(content, buffer)
    return buffer.getvalue()


def _render_scenario_file(request: ExportRequest) -> str:
    command_comments = "".join(f"# laytheory {verb} scenario.yaml\n" for verb in request["verbs"])
    return command_comments + to_yaml(request["scenario"])


def _render_scenario_script(request: ExportRequest) -> str:
    scenario, code_blocks = request["scenario"], ["import laytheory"]
    if "fit" in request:
        code_blocks.append(f"theory = {_render_call('fit', request['fit'])}\nprint(theory)")
        scenario = scenario | {"theory": _VariableName("theory")}
    verb_calls = "".join(f"print(laytheory.{verb}(scenario))\n" for verb in request["verbs"])
    script = "\n\n".join([*code_blocks, f"scenario = {_render_literal(scenario)}\n{verb_calls}"])
    if "scene" in request:
        script += "\n" + _render_scene_script(scenario, request["scene"])
    return script


def _render_scene_script(scenario: KeywordArguments, participants: SceneParticipants) -> str:
    minds, preset = participants["minds"], scenario.get("preset")
    lines = [
        'world = laytheory.World(**scenario["situation"]["world"])',
        f"scene = laytheory.Scene(world, {minds!r}, preset={preset!r})",
    ]
    for call in iter_scene_calls(scenario, participants["watcher"]):
        keywords = [f"{name}={value!r}" for name, value in call.keywords.items()]
        lines.append(f"scene.{call.method}({', '.join([*map(repr, call.arguments), *keywords])})")
    return "\n".join([*lines, "print(scene.everyone())\n"])


def _render_photo_exports(call: ExportedCall) -> dict[str, str]:
    options = [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in call["keywords"].items()
    ]
    command = shlex.join(["laytheory", "perceive", *options, "--", *call["files"]])
    return {
        "command": f"# Put --json after perceive to print every score.\n{command}\n",
        "python": f"import laytheory\n\nseen = {_render_call('perceive', call)}\nprint(seen)\n",
    }


def _render_call(function_name: str, call: ExportedCall) -> str:
    files = call["files"]
    arguments = [_render_literal(files if files[1:] else files[0], 1)]
    for name, value in call["keywords"].items():
        is_valid_keyword = name.isidentifier() and not keyword.iskeyword(name)
        arguments.append(
            f"{name}={_render_literal(value, 1)}" if is_valid_keyword else f"**{ {name: value}!r}"
        )
    return f"laytheory.{function_name}{_render_multiline_items('(', arguments, ')', 0)}"


def _render_literal(value: Any, depth: int = 0) -> str:
    """Return `repr(value)`, wrapped if long. Quoting keeps users' text from becoming code."""
    if len(repr(value)) + len(_INDENT) * (depth + 3) > _MAX_LINE_WIDTH:
        if isinstance(value, dict):
            entries = [
                f"{key!r}: {_render_literal(element, depth + 1)}" for key, element in value.items()
            ]
            return _render_multiline_items("{", entries, "}", depth)
        if isinstance(value, list):
            return _render_multiline_items(
                "[", [_render_literal(element, depth + 1) for element in value], "]", depth
            )
    return repr(value)


def _render_multiline_items(
    opening_bracket: str, elements: list[str], closing_bracket: str, depth: int
) -> str:
    lines = "".join(f"{_INDENT * (depth + 1)}{element},\n" for element in elements)
    return f"{opening_bracket}\n{lines}{_INDENT * depth}{closing_bracket}"
