"""Parsing of a chat server's response: a completion, or an error in any provider's format."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from laytheory.utils.errors import ItemError

type ReplyErrorKind = Literal["cut off", "filtered", "refused", "empty"]

_ERROR_KIND_BY_FINISH_REASON: dict[str, ReplyErrorKind] = {
    "length": "cut off",
    "max_tokens": "cut off",
    "model_length": "cut off",
    "error": "cut off",
    "abort": "cut off",
    "insufficient_system_resource": "cut off",
    "content_filter": "filtered",
    "safety": "filtered",
    "recitation": "filtered",
    "refusal": "refused",
}
_REASONING_TAG = r"(?:\w+:)?(?:think|thinking|thought|thoughts|reasoning|analysis|scratchpad)"
# Everything before the last match is reasoning.
_REASONING_END = re.compile(
    rf"</{_REASONING_TAG}>|\[/think\]|◁/think▷|<\|end_(?:of_)?(?:thought|thinking)\|>|<channel\|>"
    r"|<\|channel\|>final\b.{0,80}?<\|message\|>|assistantfinal|^\W*final answer\W*?:",
    re.IGNORECASE | re.MULTILINE,
)
# Everything after the first match is unterminated reasoning.
_REASONING_START = re.compile(
    rf"<{_REASONING_TAG}>|\[think\]|◁think▷|<\|(?:begin_of|start)_(?:thought|thinking)\|>"
    r"|(?:<\|start\|>assistant)?<\|channel\|?>|\A\s*(?-i:analysis[A-Z])",
    re.IGNORECASE,
)
_CONTROL_TOKEN = re.compile(r"<\|\w+\|>|</?(?:answer|response)>")
_REASON_KEYS = ("error", "errors", "message", "detail", "msg", "metadata", "raw")

# Providers use different statuses for these errors, so the response body identifies them.
_INVALID_KEY_PATTERN = re.compile(
    r"api_key_invalid|(in)?(valid|correct).api.key|api.key.(not.valid|expired)"
)
_EXHAUSTED_QUOTA_PATTERN = re.compile(
    r"insufficient.(quota|credits|balance)|credit.balance|spend(ing)?.limit|api usage limits"
    r"|exceeded your current quota"
)
_TRANSIENT_LIMIT_PATTERN = re.compile(r"per.?minute")
_PERSISTENT_LIMIT_PATTERN = re.compile(r"per.?day|limit: 0\b")
_CONTENT_FILTER_PATTERN = re.compile(r"content.(filter|policy|management)|moderation|flagged")


@dataclass(frozen=True)
class ChatReply:
    """A model's reply, with an `error_kind` if the reply is unusable."""

    text: str
    error_kind: ReplyErrorKind | None = None


@dataclass(frozen=True)
class ChatFailure:
    """An error response from a server.

    Attributes:
        status: The HTTP status.
        reason: The human-readable message.
        body: The whole response body in lower case, which includes any error codes.
    """

    status: int
    reason: str
    body: str

    @property
    def is_content_filtered(self) -> bool:
        return self.status in (400, 403, 422) and bool(_CONTENT_FILTER_PATTERN.search(self.body))

    @property
    def is_invalid_key(self) -> bool:
        return self.status == 401 or bool(_INVALID_KEY_PATTERN.search(self.body))

    @property
    def is_quota_exhausted(self) -> bool:
        """Whether a quota is exhausted, which, unlike a rate limit, outlasts a short wait."""
        if self.status == 402 or (
            self.status == 429 and _PERSISTENT_LIMIT_PATTERN.search(self.body)
        ):
            return True
        has_quota_message = bool(_EXHAUSTED_QUOTA_PATTERN.search(self.body))
        return has_quota_message and not _TRANSIENT_LIMIT_PATTERN.search(self.body)

    @property
    def is_retryable(self) -> bool:
        is_transient_status = self.status in (408, 409, 429) or self.status >= 500
        return is_transient_status and not (self.is_quota_exhausted or self.is_invalid_key)

    def contains_parameter(self, parameter: str) -> bool:
        """Return whether the response body names the request parameter `parameter`."""
        return bool(re.search(rf"\b{re.escape(parameter.lower())}\b", self.body))


def format_error_counts(counts: Mapping[str, int]) -> str:
    """Return the end of a sentence: the `counts` of unusable replies by kind, and any advice."""
    if not counts:
        return "."
    count_list = ", ".join(f"{count:,} {error_kind}" for error_kind, count in counts.items())
    if "cut off" not in counts:
        return f" ({count_list})."
    return (
        f" ({count_list}). To allow longer replies, raise the parameter max_completion_tokens, "
        "which some servers call max_tokens."
    )


def strip_reasoning(reply: str) -> str:
    """Remove reasoning, whether in tags or in raw channels. Either delimiter may be missing."""
    answer = _REASONING_START.split(_REASONING_END.split(reply)[-1])[0]
    return _CONTROL_TOKEN.sub(" ", answer).strip()


def parse_response(status: int, body: str) -> ChatReply | ChatFailure:
    """Parse an HTTP response as a reply or a failure.

    Raises:
        ItemError: The status is 200, but `body` is neither a chat completion nor an error.
    """
    try:
        content = json.loads(body)
    except ValueError, RecursionError:
        content = None
    if status == 200 and (error := _find_embedded_error(content)):
        # A router that has started its response can no longer change the status.
        code = error.get("code") if isinstance(error, dict) else None
        status, content = code if isinstance(code, int) and code >= 400 else 502, error
    if status != 200:
        reason = _extract_error_message(content) or re.sub(r"<[^>]*>", " ", body)
        failure = ChatFailure(status, " ".join(reason.split()) or "no reason given", body.lower())
        return ChatReply("", "filtered") if failure.is_content_filtered else failure
    try:
        return _parse_choice(content["choices"][0])
    except AttributeError, LookupError, TypeError:
        raise ItemError("the endpoint's response was not a chat completion.") from None


def _find_embedded_error(content: Any) -> Any:
    match content:
        case {"error": error} | [{"error": error}, *_] if error:
            return error
        case {"choices": [{"error": error}, *_]}:
            return error
    return None


def _extract_error_message(content: Any) -> str:
    """Return the distinct messages in an error body, at any depth of nesting."""
    if isinstance(content, dict):
        content = [content.get(key) for key in _REASON_KEYS]
    if isinstance(content, list):
        return "; ".join(dict.fromkeys(filter(None, map(_extract_error_message, content))))
    return content if isinstance(content, str) else ""


def _parse_choice(choice: dict[str, Any]) -> ChatReply:
    # Gemini appends the filter's name after a colon, and omits a message that it has filtered.
    error_kind = _ERROR_KIND_BY_FINISH_REASON.get(
        str(choice.get("finish_reason")).lower().partition(":")[0]
    )
    message = (choice.get("message") or {}) if error_kind else choice["message"]
    content = message.get("content") or ""
    content_items = content if isinstance(content, list) else [content]
    parts: list[Any] = [
        part if isinstance(part, dict) else {"text": part} for part in content_items
    ]
    if refusal_text := "".join(part.get("refusal") or "" for part in [message, *parts]):
        return ChatReply(refusal_text, "refused")
    text_parts = [part for part in parts if part.get("type", "text") in ("text", "output_text")]
    text = "".join(part["text"] for part in text_parts if not part.get("thought"))
    if not error_kind and not strip_reasoning(text):
        error_kind = "empty"
    return ChatReply(text, error_kind)
