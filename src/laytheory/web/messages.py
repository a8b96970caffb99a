"""The requests and responses that pass between the server and its workers."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json

from laytheory.utils.documents import MAX_FILE_BYTES, Document
from laytheory.utils.errors import PathKey

MAX_BODY_BYTES = MAX_FILE_BYTES


class RequestBody(NamedTuple):
    """The body of a request, with the headers that affect its handling.

    Attributes:
        is_from_explorer: Whether the page sent the request, in which case messages name options by
            the labels of its controls.
    """

    content: bytes
    media_type: str
    is_from_explorer: bool = False

    def parse_content(self) -> Any:
        """Parse the body as YAML or JSON, regardless of `media_type`."""
        return Document("the request", self.content).content


class WorkerResponse(NamedTuple):
    """An HTTP status and a JSON body."""

    status: int
    body: bytes


def build_error_response(
    status: int, message: str, error_path: Sequence[PathKey] = (), **fields: object
) -> WorkerResponse:
    """Return an error response that also holds each of the `fields` that is not None."""
    content = {"error": message, "place": error_path}
    optional_content = {name: value for name, value in fields.items() if value is not None}
    return WorkerResponse(status, json.dumps(content | optional_content, default=str).encode())


def serialize_json(value: Any) -> str:
    """Serialize `value` as ASCII JSON, converting unsupported objects to strings."""
    return to_json(value, fallback=str, ensure_ascii=True).decode()
