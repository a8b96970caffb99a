"""Questions for a reasoner, their prompts, and the scoring of text replies."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from laytheory.core.lexicon import get_synonyms
from laytheory.llm.completions import ReplyErrorKind, strip_reasoning
from laytheory.llm.structured_output import (
    CHOICE_KEY,
    LABELS_KEY,
    AmbiguousReplyError,
    build_object_schema,
    parse_ranking,
)
from laytheory.text.labels import EmotionLabel
from laytheory.utils.arrays import Floats

if TYPE_CHECKING:
    from laytheory.perception.images import PillowImage

CAPTION_PROMPT = "Describe this picture in one sentence."
PICKED_LABEL_COUNT = 6

# These are the evidence for a reply's first label, its last label, and the labels that it omits.
_FIRST_RANK_EVIDENCE, _LAST_RANK_EVIDENCE, _UNSELECTED_EVIDENCE = 2.0, 1.0, -0.5


@dataclass(frozen=True)
class Question:
    """A request to score how one person feels.

    Attributes:
        labels: The emotions to score.
        description: The caption or description of the person.
        picture: The image, for a vision model.
        boxed: Whether the image has a red box around the person.
        prompt: One of `settings.PROMPT_NAMES`, or None for the reasoner's default.
        choice: A multiple-choice question to use instead, whose answer is one of the labels.
    """

    labels: tuple[EmotionLabel, ...]
    description: str = ""
    picture: PillowImage | None = None
    boxed: bool = False
    prompt: str | None = None
    choice: str = ""

    def build_prompt(self, default_prompt: str) -> str:
        """Return the prompt text, in the style `default_prompt` unless `prompt` is set."""
        prompt = self.prompt or default_prompt
        subject = "the person in the red box" if self.boxed else "this person"
        has_definitions = prompt == "definitions" and not self.choice
        label_list = ", ".join(
            f"{label.name} (which means {label.meaning})"
            if has_definitions and label.meaning
            else label.name
            for label in self.labels
        )
        if self.choice and prompt == "open":
            instruction = f"{self.choice} Answer with one word."
        elif self.choice:
            instruction = f"{self.choice} Answer with one of these words: {label_list}."
        elif prompt == "open":
            instruction = f"How does {subject} feel? Answer with one word."
        elif prompt == "plain" or len(self.labels) <= 2 * PICKED_LABEL_COUNT:
            instruction = (
                f"From {label_list}, pick the top labels that describe the emotion of {subject}."
            )
        else:
            instruction = (
                f"From {label_list}, pick the six labels that {subject} is most likely to be "
                "feeling."
            )
        return f"{self.description}\n\n{instruction}".strip()

    @property
    def format_instruction(self) -> str:
        """The sentence that instructs an endpoint to reply in the format of `schema`."""
        if self.schema is None:
            return "Reply with nothing else."
        if self.choice:
            return f'Reply with only a JSON object whose key "{CHOICE_KEY}" is your answer.'
        return (
            f'Reply with only a JSON object whose key "{LABELS_KEY}" is an array of the emotions '
            "that apply, the most likely first."
        )

    @property
    def schema(self) -> dict[str, Any] | None:
        """The JSON schema of an endpoint's reply, which prevents it from selecting every label.

        The `open` prompt has none, because it would force labels that the model was not shown.
        """
        if self.prompt == "open":
            return None
        label = {"type": "string", "enum": [label.name for label in self.labels]}
        if self.choice:
            return build_object_schema({CHOICE_KEY: label})
        limit = len(self.labels) if self.prompt == "plain" else PICKED_LABEL_COUNT
        max_count = max(1, min(limit, len(self.labels) - 1))
        array_schema = {"type": "array", "items": label, "minItems": 1, "maxItems": max_count}
        return build_object_schema({LABELS_KEY: array_schema})


@dataclass(frozen=True)
class Answer:
    """A reasoner's answer to a `Question`.

    Attributes:
        scores: The scores, of shape `[label]`, where higher is more likely, or None if the reply
            was unparsable. With a `reply`, they are used directly as evidence. Without one, they
            may be on any scale, and are standardized against baseline texts.
        prompt: The prompt, for a reasoner that replies in text.
        reply: The text of the reply.
        fault: The kind of error that made the reply unusable, if any.
    """

    scores: Floats | None
    prompt: str | None = None
    reply: str | None = None
    fault: ReplyErrorKind | None = None


def score_reply(reply: str, question: Question) -> Floats | None:
    """Return the evidence for each label, or None if `reply` selects none.

    Raises:
        AmbiguousReplyError: The reply has more than one interpretation.
    """
    labels = question.labels
    spellings = [
        [label.name, *label.name.split("/"), *get_synonyms(label.name), label.words[0]]
        for label in labels
    ]
    ranking = parse_ranking(strip_reasoning(reply), spellings)
    selected = [index for group in ranking for index in group]
    if not selected:
        return None
    if question.choice and len(selected) > 1:
        raise AmbiguousReplyError("the reply selects several labels for a single-choice question")
    if len(selected) == len(labels) > 1 and (len(ranking) == 1 or selected == sorted(selected)):
        raise AmbiguousReplyError("the reply selects every label")
    scores = np.full(len(labels), _UNSELECTED_EVIDENCE)
    rank_evidence = np.linspace(_FIRST_RANK_EVIDENCE, _LAST_RANK_EVIDENCE, len(ranking))
    for group, evidence in zip(ranking, rank_evidence, strict=True):
        scores[group] = evidence
    return scores
