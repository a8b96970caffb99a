"""A chat endpoint, text or vision, as a reasoner and a captioner."""

import base64
from typing import Any

from laytheory.llm.chat import ChatClient
from laytheory.llm.completions import ChatReply, strip_reasoning
from laytheory.llm.connection import ChatConnection
from laytheory.llm.reply_parsing import is_declined
from laytheory.llm.structured_output import AmbiguousReplyError, build_response_format
from laytheory.perception.images import PillowImage, encode_image
from laytheory.perception.questions import CAPTION_PROMPT, Answer, Question, score_reply
from laytheory.utils.cache import RUN_CACHE, compute_digest, restrict_cache_access
from laytheory.utils.errors import ItemError

_MAX_IMAGE_SIDE = 768
_MAX_PREVIEW_LENGTH = 200
_DEFAULT_PARAMETERS = {"temperature": 0}


class EndpointReasoner:
    """A reasoner and captioner that queries a chat endpoint.

    Replies are cached only in memory and within one run. No server identifies its weights, so a
    stored reply could be another model's.
    """

    def __init__(self, connection: ChatConnection) -> None:
        self.identity = connection.identity
        self._client = ChatClient(connection)
        restrict_cache_access()

    def judge(self, question: Question) -> Answer:
        """Send `question` to the endpoint, and score the labels that the reply selects."""
        prompt = f"{question.build_prompt('definitions')} {question.format_instruction}"
        default_parameters: dict[str, Any] = dict(_DEFAULT_PARAMETERS)
        if schema := question.schema:
            default_parameters["response_format"] = build_response_format(schema)
        reply = self._request_reply(prompt, question.picture, default_parameters)
        if reply.error_kind:
            return Answer(None, prompt, reply.text, reply.error_kind)
        text = strip_reasoning(reply.text)
        try:
            scores = score_reply(text, question)
        except AmbiguousReplyError as error:
            raise ItemError(
                f"the endpoint's reply is ambiguous, because {error}: "
                f"{text[:_MAX_PREVIEW_LENGTH]!r}. Use a server that supports structured output."
            ) from None
        has_declined = scores is None and is_declined(text)
        return Answer(scores, prompt, reply.text, "refused" if has_declined else None)

    def generate_caption(self, image: PillowImage) -> str:
        """Send `image` to the endpoint, and return its one-sentence description."""
        reply = self._request_reply(CAPTION_PROMPT, image, _DEFAULT_PARAMETERS)
        caption = strip_reasoning(reply.text)
        if error_kind := reply.error_kind or (is_declined(caption) and "refused"):
            raise ItemError(f"the endpoint gave no caption, because its reply was {error_kind}.")
        return caption

    def _request_reply(
        self, prompt: str, image: PillowImage | None, default_parameters: dict[str, Any]
    ) -> ChatReply:
        content: Any = prompt
        if image:
            content = [
                {"type": "image_url", "image_url": {"url": _to_data_url(image)}},
                {"type": "text", "text": prompt},
            ]
        reply_cache = RUN_CACHE.get({})
        key = compute_digest(self.identity, content, default_parameters)
        reply = reply_cache.get(key) or self._client.request_reply(content, default_parameters)
        if not reply.error_kind:
            reply_cache[key] = reply
        return reply


def _to_data_url(image: PillowImage) -> str:
    thumbnail = image.copy()
    thumbnail.thumbnail((_MAX_IMAGE_SIDE, _MAX_IMAGE_SIDE))
    return f"data:image/jpeg;base64,{base64.b64encode(encode_image(thumbnail, 'JPEG')).decode()}"
