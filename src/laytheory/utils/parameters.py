"""Loading of the bundled fitted parameters, which `laytheory refit` generates."""

import json
from pathlib import Path
from typing import Any

PARAMETERS_DIRECTORY = Path(__file__).parent.parent / "parameters"


def load_parameters(name: str, preset: str | None) -> Any:
    """Return the parsed JSON of the parameter set `name`, for `preset` or the default."""
    return json.loads((PARAMETERS_DIRECTORY / get_parameters_filename(name, preset)).read_bytes())


def get_parameters_filename(name: str, preset: str | None) -> str:
    """Return the file name of the parameter set `name`, for `preset` or the default."""
    return f"{name}.{preset}.json" if preset else f"{name}.json"
