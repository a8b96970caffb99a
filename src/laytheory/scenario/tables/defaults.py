"""Loading of the default scenario, which all of a table's rows share."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.schema import Scenario
from laytheory.theories.registry import find_built_in_theory
from laytheory.utils.documents import Document
from laytheory.utils.errors import prefix_error_path
from laytheory.utils.files import StrPath
from laytheory.utils.validation import validate_input


def load_defaults(
    scenario: StrPath | Mapping[str, Any] | None, overrides: dict[str, Any], default_directory: Path
) -> tuple[dict[str, Any], Path]:
    """Return `scenario` merged with `overrides`, and the directory that its paths are relative to.

    That directory is the scenario file's, or `default_directory` if there is no file.
    """
    document = Document(scenario) if isinstance(scenario, str | os.PathLike) else None
    base_directory = (Path(document.name).parent if document else default_directory).absolute()
    theory_spec = overrides.get("theory")
    if isinstance(theory_spec, str | os.PathLike) and Path(theory_spec).suffix:
        overrides = overrides | {"theory": Path(theory_spec).absolute()}
    with document.attach_error_source() if document else nullcontext():
        content = document.content if document else scenario or {}
        defaults = validate_input(dict[str, Any], content) | overrides
        # The rows may complete the plan, so it is validated later, with each row.
        keys_without_plan = {key: value for key, value in defaults.items() if key != "plan"}
        validate_input(Scenario, {"theory": None} | keys_without_plan)
        resolver = ScenarioResolver(base_directory)
        for index, cue in enumerate(defaults.get("cues") or ()):
            with prefix_error_path("cues", index):
                resolver.resolve_cue(cue)
        if "theory" in defaults and not find_built_in_theory(defaults["theory"]):
            resolver.resolve_theory(defaults["theory"], defaults.get("preset"), {})
    return defaults, base_directory
