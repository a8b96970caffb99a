"""Parsing of users' image sources and boxes.

This module needs no extra, so that any scenario can be validated without one.
"""

import base64
import os
import re
from typing import Any

from laytheory.utils.errors import InputError, format_value
from laytheory.utils.number_parsing import parse_number

BOX_SCHEMA = {
    "type": ["array", "string"],
    "items": {"type": "number"},
    "minItems": 4,
    "maxItems": 4,
}


def is_path(source: object) -> bool:
    """Return whether `source` is a path object, or a string that is not a `data:` URL."""
    is_data_url = isinstance(source, str) and source.startswith("data:")
    return isinstance(source, str | os.PathLike) and not is_data_url


def decode_base64(text: str) -> bytes:
    """Decode `text`, which may start with the prefix of a `data:` URL."""
    try:
        return base64.b64decode("".join(text.rpartition(",")[2].split()), validate=True)
    except ValueError:
        raise InputError(
            f"{format_value(text)} is not base64. Write it as data:image/jpeg;base64,..."
        ) from None


def parse_box(raw_box: Any) -> tuple[float, ...]:
    """Parse a string or a sequence of four numbers as left, top, right and bottom."""
    try:
        coordinates = (
            re.findall(r"[^\s,;\[\]()]+", raw_box) if isinstance(raw_box, str) else raw_box
        )
        x1, y1, x2, y2 = map(parse_number, coordinates)
    except TypeError, ValueError:
        raise InputError(
            f"{format_value(raw_box)} is not four numbers: left, top, right, bottom."
        ) from None
    if x2 <= x1 or y2 <= y1:
        raise InputError(
            f"the box {format_value(raw_box)} is empty. "
            "Specify left, top, right and bottom, not a width and a height."
        )
    return x1, y1, x2, y2
