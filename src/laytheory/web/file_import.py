"""Importing files into the page. A script or a command is parsed, and never executed."""

import ast
import re
import shlex
from typing import Any

from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.schema import Scenario
from laytheory.utils.documents import Document
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.text import normalize_text
from laytheory.utils.validation import validate_input
from laytheory.web import worlds
from laytheory.web.exports import to_yaml
from laytheory.web.forms import ImportForm, UploadedFile, parse_form
from laytheory.web.messages import RequestBody, serialize_json
from laytheory.web.page_config import read_bundled_worlds

_VIEW_BY_THEORY = {"lottery": "wheel", "game": "game", "event": "event"}
# An export names its verb in the first comment of a scenario, or in the last line of a script.
_VERB_PATTERN = re.compile(
    r"^(?:# laytheory |print\(laytheory\.)(predict|explain|plan)\b", re.MULTILINE
)
_MAX_SCRIPT_LENGTH = 2**20
_UNSUPPORTED_FILE_MESSAGE = (
    "the file is not a scenario, a world or a saved theory. Open ratings in Your data, and images "
    "in Photo."
)


def handle_open(body: RequestBody) -> str:
    """Return an uploaded file's content as JSON, with the name of the view that shows it."""
    file: UploadedFile = parse_form(ImportForm, body)["file"]
    text = file.content.decode("utf-8-sig", errors="replace")
    if file.name.lower().endswith((".py", ".sh")):
        return serialize_json(_import_script(file.name, text))
    try:
        document = Document(file.name, file.content)
    except InputError:
        # An invalid world opens in the editor, where the user can correct it.
        if re.search(r"^minds:", text, re.MULTILINE):
            return serialize_json({"view": "agents", "source": text})
        raise
    content = document.content
    with document.attach_error_source():
        if isinstance(content, list) and content and isinstance(content[0], dict):
            raise InputError("the file holds a list, but the page shows one scenario at a time.")
        if not isinstance(content, dict):
            raise InputError(_UNSUPPORTED_FILE_MESSAGE)
        if "format" in content:
            return serialize_json({"view": "data", "theory": _validate_saved_theory(content)})
        if "theory" in content:
            return serialize_json(_import_scenario(content, text))
        if content.keys() & {"minds", "actions", "state"}:
            return serialize_json({"view": "agents", "source": text})
        raise InputError(_UNSUPPORTED_FILE_MESSAGE)


def _validate_saved_theory(content: Any) -> dict[str, Any]:
    from laytheory.theories.fitted.theory import FittedTheory  # This imports SciPy.

    return FittedTheory.from_data(content).to_data()


def _import_scenario(content: Any, text: str) -> dict[str, Any]:
    scenario = validate_input(Scenario, content)
    response = {"scenario": scenario, "verb": _infer_verb(scenario, text)}
    theory, situation = scenario["theory"], scenario.get("situation", {})
    if isinstance(theory, dict):
        with prefix_error_path("theory"):
            scenario["theory"] = _validate_saved_theory(theory)
        return response | {"view": "data", "theory": scenario["theory"]}
    theory_name = scenario["theory"] = normalize_text(str(theory))
    if theory_name == "agents":
        return response | {"view": "agents"} | _inline_world(situation)
    ScenarioResolver(None).resolve_theory(
        theory, scenario.get("preset"), situation, scenario.get("readout")
    )
    return response | {"view": _VIEW_BY_THEORY[theory_name]}


def _infer_verb(scenario: Scenario, text: str) -> str:
    if verb_match := _VERB_PATTERN.search(text):
        return verb_match[1]
    if "plan" in scenario:
        return "plan"
    has_felt_cue = any(
        isinstance(cue, dict) and "felt" in cue for cue in scenario.get("cues") or ()
    )
    return "explain" if has_felt_cue else "predict"


def _inline_world(situation: dict[str, Any]) -> dict[str, Any]:
    """Replace the situation's `world` by its content, and return its source and description."""
    world = situation.get("world")
    with prefix_error_path("situation", "world"):
        source = read_bundled_worlds().get(world) if isinstance(world, str) else to_yaml(world)
        if source is None:
            raise InputError(
                f"the page cannot follow a path such as {world!r}. Open the world file itself."
            )
        situation["world"] = Document("the world", source.encode()).content
        return {"source": source, "read": worlds.describe_world(situation["world"])}


def _import_script(file_name: str, text: str) -> dict[str, Any]:
    if "laytheory.fit(" in text:
        message = "the script refits the theory. Open its scenario.yaml, which holds the theory."
        raise InputError(message, source=file_name)
    format_error = InputError(
        "the script differs from those that the page exports. Run it instead.", source=file_name
    )
    if len(text) > _MAX_SCRIPT_LENGTH:
        raise format_error
    try:
        if file_name.lower().endswith(".sh"):
            return _import_command(text)
        assignments = {
            ast.unparse(statement.targets[0]): statement.value
            for statement in ast.parse(text).body
            if isinstance(statement, ast.Assign)
        }
        if isinstance(call := assignments.get("seen"), ast.Call):
            keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
            return _build_photo_response(ast.literal_eval(call.args[0]), keywords)
        scenario = ast.literal_eval(assignments["scenario"])
    except SyntaxError, ValueError, TypeError, LookupError, RecursionError, MemoryError:
        raise format_error from None
    return _import_scenario(scenario, text)


def _import_command(text: str) -> dict[str, Any]:
    program, command, *options, image_path = shlex.split(text, comments=True)
    if (program, command) != ("laytheory", "perceive"):
        raise ValueError(command)
    partitions = (option.removeprefix("--").partition("=") for option in options)
    return _build_photo_response(image_path, {name: value for name, _, value in partitions})


def _build_photo_response(image_path: object, keywords: dict[Any, Any]) -> dict[str, Any]:
    supported_keywords = {
        name: str(keywords[name]) for name in ("box", "labels", "preset") if name in keywords
    }
    return {"view": "photo", "picture": str(image_path), "keywords": supported_keywords}
