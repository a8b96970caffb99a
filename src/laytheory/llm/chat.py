"""A client for any server that implements OpenAI's chat completions API.

OpenAI's own client is not used, because it sends the values of the OPENAI_* environment variables
to whichever server it is given.
"""

import os
import random
import re
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from laytheory.llm.completions import ChatFailure, ChatReply, parse_response
from laytheory.llm.connection import API_KEY_ENV_VAR, ChatConnection
from laytheory.utils.cache import compute_digest
from laytheory.utils.cancellation import call_cancellably, sleep_cancellably
from laytheory.utils.errors import InputError, ItemError
from laytheory.utils.options import format_option

# Shorter keys are not redacted, because local servers often accept a word such as "test".
_MIN_SECRET_LENGTH = 8
_MAX_REASON_LENGTH = 400
_INITIAL_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.5, 60.0
_MODEL_LIST_TIMEOUT = 10.0
# The fields of a model list's entry that describe its weights in llama.cpp, vLLM and LM Studio.
# `created` is excluded, because some servers set it to the current time.
_MODEL_FIELDS = ("id", "root", "arch", "quantization")
_MODEL_META_FIELDS = ("n_params", "size", "n_vocab", "n_embd")
_BAD_REQUEST_STATUSES = (400, 422, 501)
_MASKED_KEY = re.compile(r"\*\*\*|[\w-](\.\.\.|…)\w")


class ChatClient:
    """A thread-safe client for one model on one server.

    Attributes:
        connection: The server, the model and the request settings.
        rejected_parameters: The names of the default parameters that the server has rejected.
    """

    def __init__(self, connection: ChatConnection) -> None:
        self.connection = connection
        self._semaphore = threading.BoundedSemaphore(connection.concurrency)
        self._session = requests.Session()
        self._session.mount(connection.base_url, HTTPAdapter(pool_maxsize=connection.concurrency))
        self._accepted_parameters: set[str] = set()
        self.rejected_parameters: set[str] = set()

    def request_reply(self, content: Any, default_parameters: Mapping[str, Any]) -> ChatReply:
        """Send one user message, and return the model's reply.

        Args:
            content: The message, as text or as a list of content parts.
            default_parameters: Parameters to send unless the user has set them. Any that the server
                rejects are added to `rejected_parameters` and are not sent again.

        Raises:
            ItemError: This request failed, but other requests may succeed.
            InputError: Every request would fail.
        """
        user_parameters = self.connection.parameters
        payload = {name: value for name, value in user_parameters.items() if value is not None}
        payload["model"] = self.connection.model
        payload["messages"] = [{"role": "user", "content": content}]
        optional_names = (
            default_parameters.keys() - user_parameters.keys() - self.rejected_parameters
        )
        sent_names = set(optional_names)
        while True:
            outcome = self._send_with_retries(
                payload | {name: default_parameters[name] for name in sent_names}
            )
            if isinstance(outcome, ChatReply):
                if not outcome.error_kind:
                    self._accepted_parameters |= sent_names
                    self.rejected_parameters |= optional_names - sent_names
                return outcome
            unconfirmed_names = sent_names - self._accepted_parameters
            rejected_names = {
                name for name in unconfirmed_names if outcome.contains_parameter(name)
            }
            if (
                not rejected_names
                and outcome.status in _BAD_REQUEST_STATUSES
                and not any(map(outcome.contains_parameter, user_parameters))
            ):
                # Some servers do not name the parameter that they reject.
                rejected_names = unconfirmed_names
            if not rejected_names or _get_fatal_error_advice(outcome):
                raise self._build_error(outcome)
            sent_names -= rejected_names

    def fetch_model_fingerprint(self) -> str | None:
        """Return a digest of the server's description of the model, or None if it gives none.

        Different fingerprints imply different models. Equal ones do not imply equal weights.
        """
        try:
            models = self._session.get(
                f"{self.connection.base_url}/models",
                auth=_add_authorization,
                timeout=min(self.connection.timeout, _MODEL_LIST_TIMEOUT),
                allow_redirects=False,
            ).json()["data"]
            # A server with a single model may accept any model name.
            (model,) = [entry for entry in models if entry["id"] == self.connection.model] or models
            metadata = model.get("meta") or {}
            return compute_digest(
                *map(model.get, _MODEL_FIELDS), *map(metadata.get, _MODEL_META_FIELDS)
            )
        except requests.RequestException, AttributeError, LookupError, TypeError, ValueError:
            return None

    def _send_with_retries(self, payload: dict[str, Any]) -> ChatReply | ChatFailure:
        """Send `payload`, and retry transient errors after the server's delay or a backoff."""
        with self._semaphore:
            for attempt in range(self.connection.retries):
                backoff = _INITIAL_BACKOFF_SECONDS * 2**attempt * random.uniform(0.75, 1)
                outcome, retry_after = call_cancellably(partial(self._send_request, payload))
                if isinstance(outcome, ChatReply):
                    return outcome
                if isinstance(outcome, ChatFailure) and not outcome.is_retryable:
                    return outcome
                sleep_cancellably(
                    min(backoff if retry_after is None else retry_after, _MAX_BACKOFF_SECONDS)
                )
            outcome, _ = call_cancellably(partial(self._send_request, payload))
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def _send_request(
        self, payload: dict[str, Any]
    ) -> tuple[ChatReply | ChatFailure | InputError, float | None]:
        """Send `payload` once, and return the outcome and the retry delay in seconds, if known."""
        base_url = self.connection.base_url
        try:
            response = self._session.post(
                f"{base_url}/chat/completions",
                json=payload,
                auth=_add_authorization,  # Without this, requests sends a password from .netrc.
                timeout=self.connection.timeout,
                allow_redirects=False,  # Prompts and images must go only to the named server.
            )
        except requests.exceptions.SSLError:
            message = "no secure connection. Check the certificate, or whether the URL is http://."
            return InputError(message, source=base_url), 0
        except requests.RequestException as error:
            # A timeout while reading the body is raised as a connection error.
            if isinstance(error, requests.ReadTimeout) or "Read timed out" in str(error):
                message = (
                    f"the endpoint timed out after {self.connection.timeout:g} seconds. "
                    f"Run again, or raise {format_option('timeout')}."
                )
                return ItemError(message), None
            return InputError("no connection. Is the server running?", source=base_url), None
        outcome = parse_response(response.status_code, response.content.decode(errors="replace"))
        if isinstance(outcome, ChatReply):
            return replace(outcome, text=_redact_key(outcome.text)), None
        return outcome, _parse_retry_after(response)

    def _build_error(self, failure: ChatFailure) -> InputError:
        """Return an InputError if `failure` would affect every request, and else an ItemError."""
        reason = _redact_key_fragments(failure.reason)[:_MAX_REASON_LENGTH]
        problem = f"the endpoint answered {failure.status} ({reason})."
        advice = _get_fatal_error_advice(failure)
        rejected_names = list(filter(failure.contains_parameter, self.connection.parameters))
        if not advice and rejected_names and failure.status in _BAD_REQUEST_STATUSES:
            advice = f"Change the parameter {rejected_names[0]}, or omit it."
        if advice:
            return InputError(f"{problem} {advice}", source=self.connection.base_url)
        return ItemError(problem)


def _get_fatal_error_advice(failure: ChatFailure) -> str | None:
    """Return advice if every later request would also fail, and otherwise None."""
    if failure.is_quota_exhausted:
        return "The account's quota or credit is spent. Run again after it is renewed."
    if failure.is_invalid_key or failure.status == 403:
        return f"Set {API_KEY_ENV_VAR} to a key that the server accepts."
    if failure.status in (404, 405) or "model_not_found" in failure.body:
        return "Check the model's name, and the URL, which usually ends in /v1."
    if 300 <= failure.status < 400:
        return "Redirects are not followed. Specify the server's current URL."
    return None


def _parse_retry_after(response: requests.Response) -> float | None:
    """Return the retry delay in seconds that the headers or the body request, if any."""
    for header, seconds_per_unit in {"Retry-After-Ms": 0.001, "Retry-After": 1}.items():
        if re.fullmatch(r"\d+(\.\d+)?", response.headers.get(header, "")):
            return float(response.headers[header]) * seconds_per_unit
    body_match = re.search(rb"(?:retry|try again) in (\d+(?:\.\d+)?)s", response.content)
    return float(body_match[1]) if body_match else None


def _get_api_key() -> str:
    """Read the API key on every request, so that it can be corrected without a restart."""
    key = os.environ.get(API_KEY_ENV_VAR, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(
            "the key contains characters that are not printable ASCII.", source=API_KEY_ENV_VAR
        )
    return key


def _add_authorization(request: requests.PreparedRequest) -> requests.PreparedRequest:
    if key := _get_api_key():
        request.headers["Authorization"] = f"Bearer {key}"
    return request


def _redact_key(text: str) -> str:
    key = _get_api_key()
    return text.replace(key, "[key]") if len(key) >= _MIN_SECRET_LENGTH else text


def _redact_key_fragments(reason: str) -> str:
    """Redact the API key in `reason`, even if the server has masked or truncated it."""
    key = _get_api_key()
    fragments = {
        key[start : start + _MIN_SECRET_LENGTH]
        for start in range(len(key) - _MIN_SECRET_LENGTH + 1)
    }
    return " ".join(
        "[key]"
        if _MASKED_KEY.search(word) or any(fragment in word for fragment in fragments)
        else word
        for word in _redact_key(reason).split()
    )
