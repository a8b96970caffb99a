"""Answer forms: rating several items, or choosing one option."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from laytheory.core.scale_parsing import MAX_LEVELS, DeclaredScale
from laytheory.llm.structured_output import (
    CHOICE_KEY,
    RATING_PATTERN,
    AmbiguousReplyError,
    build_object_schema,
    has_json_choice,
    normalize_minus_signs,
    parse_ranking,
    parse_ratings,
)
from laytheory.utils.number_parsing import simplify_number
from laytheory.utils.text import normalize_text

type FormAnswers = dict[str, Any]

CHOICE_COLUMN = CHOICE_KEY


class UnusableReplyError(Exception):
    """A complete reply that contains no valid answer. The message is the failure reason."""


@dataclass(frozen=True)
class RatingForm:
    """A form that requests a rating of each item.

    Attributes:
        labels: The label that the model sees for each column of the rating file.
        scale: The rating scale.
        anchors: The labels of the two ends of `scale`.
    """

    labels: Mapping[str, str]
    scale: DeclaredScale
    anchors: tuple[str, str] = ("not at all", "extremely")

    @property
    def columns(self) -> list[str]:
        return list(self.labels)

    @property
    def step(self) -> float | None:
        """The declared step, or else 1 if the bounds are integers that extend beyond -1..1."""
        low, high = self.scale.low, self.scale.high
        has_integer_range = low.is_integer() and high.is_integer() and (low < -1 or high > 1)
        return self.scale.step or (1 if has_integer_range else None)

    @property
    def instruction(self) -> str:
        low, high = simplify_number(self.scale.low), simplify_number(self.scale.high)
        number_phrase = "a whole number" if self._is_integer_scale else "a number"
        step_phrase = (
            f", in steps of {self.step:g}" if self.step and not self._is_integer_scale else ""
        )
        return (
            f"Rate each of these with {number_phrase} from {low} ({self.anchors[0]}) to {high} "
            f"({self.anchors[1]}){step_phrase}: {_quote_labels(self.labels)}.\n"
            "Reply with only a JSON object that has those keys, with your ratings as the values."
        )

    @property
    def schema(self) -> dict[str, Any]:
        low, high = self.scale.low, self.scale.high
        json_type = "integer" if self._is_integer_scale else "number"
        rating_schema: dict[str, Any] = {
            "type": json_type,
            "minimum": simplify_number(low),
            "maximum": simplify_number(high),
        }
        if self.step and not self._is_integer_scale and (high - low) / self.step < MAX_LEVELS:
            rating_schema = {
                "type": json_type,
                "enum": list(self.scale.to_discrete_scale(()).levels),
            }
        return build_object_schema(dict.fromkeys(self.labels.values(), rating_schema))

    def parse_reply(self, reply: str) -> FormAnswers:
        """Return the rating of each column in `reply`, or raise UnusableReplyError."""
        keys = {column: normalize_text(label) for column, label in self.labels.items()}
        stripped_reply = normalize_minus_signs(normalize_text(reply)).strip("*. ")
        if len(keys) == 1 and re.fullmatch(RATING_PATTERN, stripped_reply):
            return dict.fromkeys(keys, self._parse_rating(stripped_reply))
        try:
            raw_ratings = parse_ratings(reply, list(keys.values()))
        except AmbiguousReplyError:
            raise UnusableReplyError("unparsable") from None
        if not raw_ratings:
            raise UnusableReplyError("unparsable")
        if len(raw_ratings) < len(keys):
            raise UnusableReplyError("incomplete")
        return {column: self._parse_rating(raw_ratings[key]) for column, key in keys.items()}

    @property
    def _is_integer_scale(self) -> bool:
        return self.step == 1 and self.scale.low.is_integer()

    def _parse_rating(self, raw_value: Any) -> float:
        """Validate a number, or a string such as `7` or `7/9`, against the scale."""
        low, high = self.scale.low, self.scale.high
        if isinstance(raw_value, str):
            match = re.fullmatch(RATING_PATTERN, normalize_minus_signs(raw_value.strip()))
            if not match:
                raise UnusableReplyError("unparsable")
            if match[2] and float(match[2]) != high:
                raise UnusableReplyError("off the scale")
            raw_value = float(match[1])
        if isinstance(raw_value, bool) or not low <= raw_value <= high:
            raise UnusableReplyError("off the scale")
        if self.step and abs(math.remainder(raw_value - low, self.step)) > 1e-6 * self.step:
            raise UnusableReplyError("off the scale")
        return float(raw_value)


@dataclass(frozen=True)
class ChoiceForm:
    """A form that requests one option. `labels` maps each recorded value to its prompt text."""

    labels: Mapping[str, str]

    @property
    def columns(self) -> list[str]:
        return [CHOICE_COLUMN]

    @property
    def instruction(self) -> str:
        return (
            f"Choose exactly one of these: {_quote_labels(self.labels)}.\n"
            f'Reply with only a JSON object that has the key "{CHOICE_COLUMN}", with your choice '
            "as the value."
        )

    @property
    def schema(self) -> dict[str, Any]:
        return build_object_schema(
            {CHOICE_COLUMN: {"type": "string", "enum": list(self.labels.values())}}
        )

    def parse_reply(self, reply: str) -> FormAnswers:
        """Return the single option chosen in `reply`, or raise UnusableReplyError."""
        try:
            ranking = parse_ranking(reply, [[label] for label in self.labels.values()])
        except AmbiguousReplyError:
            raise UnusableReplyError("unparsable") from None
        match ranking:
            case [[index]]:
                return {CHOICE_COLUMN: list(self.labels)[index]}
            case [] if has_json_choice(reply):
                raise UnusableReplyError("off the scale")
        raise UnusableReplyError("unparsable")


type AnswerForm = RatingForm | ChoiceForm


def shuffle_labels(form: AnswerForm, rng: np.random.Generator) -> AnswerForm:
    """Return `form` with its labels in random order, to counter a model's position bias."""
    pairs = list(form.labels.items())
    return replace(form, labels=dict(pairs[index] for index in rng.permutation(len(pairs))))


def build_identity_labels(names: Iterable[str]) -> dict[str, str]:
    """Build labels for items whose recorded names are also their prompt text."""
    return {name: name for name in names}


def _quote_labels(labels: Mapping[str, str]) -> str:
    return ", ".join(json.dumps(label, ensure_ascii=False) for label in labels.values())
