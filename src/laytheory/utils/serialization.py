"""Writing and validation of saved files: JSON with a header that gives the format and version."""

import json
import re
from typing import Any

import numpy as np

from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.files import StrPath, require_json_suffix, write_bytes_atomically
from laytheory.utils.validation import validate_input

_INNERMOST_LIST = re.compile(r"\[\n[-+\d\s.,e]*\]")


def write_json(path: StrPath, content: Any) -> None:
    """Write `content` atomically as indented JSON, with each list of numbers on one line."""
    require_json_suffix(path)
    text = json.dumps(content, indent=1, allow_nan=False, default=lambda array: array.tolist())
    text = _INNERMOST_LIST.sub(lambda row: json.dumps(json.loads(row[0])), text)
    write_bytes_atomically(path, f"{text}\n".encode())


def build_format_header(kind: str, version: int) -> dict[str, Any]:
    """Return the `format` and `version` entries for a saved file of the given `kind`."""
    return {"format": f"laytheory {kind}", "version": version}


def validate_saved_content[T](
    kind: str,
    version: int,
    schema: type[T],
    content: Any,
    creation_command: str = "laytheory fit --out",
) -> T:
    """Check the header of a saved file, and return its other entries validated against `schema`.

    Args:
        kind: The expected kind of file, such as "theory".
        version: The latest supported version.
        schema: The type of the content without its header.
        content: The parsed file.
        creation_command: The command that creates such a file, for the error message.
    """
    if (
        not isinstance(content, dict)
        or content.get("format") != build_format_header(kind, version)["format"]
    ):
        raise InputError(f"the content is not a saved {kind}. Make one with {creation_command}.")
    saved_version: Any = content.get("version")
    if type(saved_version) not in (int, float) or saved_version < 1 or saved_version % 1:
        raise build_corrupt_file_error("version")
    if saved_version > version:
        raise InputError(
            f"the {kind} has version {format_value(saved_version)}, and was saved by a newer "
            "laytheory. Upgrade to open it."
        )
    return validate_input(
        schema, {key: value for key, value in content.items() if key not in ("format", "version")}
    )


def deserialize_array(values: Any, name: str, *shape: int) -> Floats:
    """Convert the saved entry `name` to an array of the required `shape` (-1 for any length)."""
    try:
        array = np.array(values, dtype=float)
    except ValueError:
        array = np.array(0.0)
    if array.ndim != len(shape) or any(
        expected not in (-1, actual) for expected, actual in zip(shape, array.shape, strict=True)
    ):
        raise build_corrupt_file_error(name)
    return array


def build_corrupt_file_error(key: str) -> InputError:
    """Return the error for a saved file whose entry `key` is inconsistent with the others."""
    return InputError(
        f"the value of {key} does not fit the rest of the file, which is damaged. Save it again.",
        key,
    )
