"""The settings of a connection to a chat server, and their validation."""

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from laytheory.utils.errors import InputError, format_list, format_value, prefix_error_path
from laytheory.utils.validation import build_range_validator, validate_input

# OPENAI_API_KEY is not read, because it would be sent to whichever server the user names.
API_KEY_ENV_VAR = "LAYTHEORY_API_KEY"

Timeout = Annotated[float, build_range_validator(0.01, 3600)]
Retries = Annotated[int, Field(ge=0, le=10)]
Concurrency = Annotated[int, Field(ge=1, le=64)]

_BASE_URL_PATTERN = re.compile(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[^\s?#]*)?")
_RESERVED_PARAMETERS = ("model", "messages", "stream")


@dataclass(frozen=True)
class ChatConnection:
    """A server, a model and the settings of requests to it.

    The user's parameters are stored as JSON text, so that a connection is hashable.
    """

    base_url: str
    model: str
    parameters_json: str = "{}"
    timeout: float = 300  # A reasoning model may need minutes to reply.
    retries: int = 3
    concurrency: int = 4

    @property
    def parameters(self) -> dict[str, Any]:
        """The user's request parameters. A value of None suppresses a default parameter."""
        return json.loads(self.parameters_json)

    @property
    def identity(self) -> str:
        """A description of the model, the server and the parameters, for cache keys."""
        model_and_url = f"{self.model} at {self.base_url}"
        return f"{model_and_url} with {self.parameters_json}" if self.parameters else model_and_url


def parse_base_url(base_url: str) -> str:
    """Validate `base_url`, and return it without a trailing slash."""
    if not _BASE_URL_PATTERN.fullmatch(base_url):
        # The message omits the URL, which may contain a key.
        raise InputError(
            "expected a URL such as http://localhost:8080/v1, with no password or query. "
            f"Put the API key in {API_KEY_ENV_VAR}.",
            "endpoint",
            option="endpoint",
        )
    return base_url.rstrip("/")


def serialize_parameters(raw_parameters: Any) -> str:
    """Validate the user's request parameters, and return them as JSON with sorted keys."""
    parameters = validate_input(dict[str, Any], raw_parameters)
    for name in _RESERVED_PARAMETERS:
        if name in parameters:
            raise InputError(
                f"laytheory sets the request parameter {name!r} itself. Omit it.",
                name,
                option="parameters",
            )
    try:
        return json.dumps(parameters, sort_keys=True, allow_nan=False)
    except TypeError, ValueError:
        raise InputError(
            f"every value must be serializable as JSON. Check {format_list(parameters)}.",
            option="parameters",
        ) from None


def parse_connection(
    endpoint: str,
    model: str,
    parameters: Any = None,
    timeout: float | None = None,
    retries: int | None = None,
    concurrency: int | None = None,
) -> ChatConnection:
    """Validate the user's options, and return a connection. None selects an option's default."""
    if not model or not isinstance(model, str):
        raise InputError(
            f"expected the name of the model that the endpoint runs, not {format_value(model)}.",
            "model",
            option="model",
        )
    options: dict[str, Any] = {}
    with prefix_error_path("parameters"):
        options["parameters_json"] = serialize_parameters(parameters or {})
    limits: dict[str, tuple[Any, Any]] = {
        "timeout": (Timeout, timeout),
        "retries": (Retries, retries),
        "concurrency": (Concurrency, concurrency),
    }
    for name, (annotation, value) in limits.items():
        if value is not None:
            with prefix_error_path(name):
                options[name] = validate_input(annotation, value)
    return ChatConnection(parse_base_url(str(endpoint)), model, **options)
