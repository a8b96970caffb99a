"""Structured-output requests, and the parsing of replies for `perceive` and surveys.

A server may ignore the requested schema, so the parser also accepts other formats if they are
unambiguous.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from laytheory.llm.reply_parsing import find_asserted_words, is_unqualified_statement
from laytheory.utils.text import normalize_text

CHOICE_KEY, LABELS_KEY = "choice", "labels"
# This matches a number such as 7 or 7/10, unless it starts a range such as 6-7, or 7,5.
RATING_PATTERN = (
    r"(-?(?:\d+(?:\.\d+)?|\.\d+))(?: ?(?:/|out of) ?(\d+))?(?![.,]?\d| ?(?:-|to|or) ?\d|/)"
)

_MAX_OBJECT_COUNT = 200
_ANSWER_KEYS = (CHOICE_KEY, "choices", LABELS_KEY, "label", "emotions", "emotion", "answer", "name")
_SCORE_KEYS = ("score", "probability", "confidence", "rating", "intensity", "value", "present")
_SCORE_ARRAY_KEYS = ("scores", "probabilities", "confidences", "ratings", "intensities", "values")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_SCORE_PATTERN = rf"{RATING_PATTERN}(?: ?%)?|(?:{'|'.join(_BOOLEANS)})\b(?! \w)"
_PAIR_SEPARATOR = r"(?:[-=]>|- |[\s*_\"'|:=(→—])+"
_CODE_FENCE = re.compile(r"^```\w*|```$")

# A ranking lists groups of tied label indices, from the most likely to the least.
type Ranking = list[list[int]]


class AmbiguousReplyError(ValueError):
    """A reply has more than one interpretation. The message states why."""


def build_response_format(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `response_format` parameter that constrains a reply to `schema`."""
    structure = {"name": "answer", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": structure}


def build_object_schema(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON schema of an object that has exactly these `properties`."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def parse_ranking(reply: str, spellings: Sequence[Sequence[str]]) -> Ranking:
    """Return the labels that `reply` selects, or an empty ranking if it selects none.

    Args:
        reply: The model's reply, without reasoning.
        spellings: For each label, its name followed by any synonyms.

    Raises:
        AmbiguousReplyError: The reply has more than one interpretation.
    """
    indices: dict[str, int] = {}
    # Names are added first, so that one label's synonym cannot shadow another label's name.
    for index, words in [*enumerate(words[:1] for words in spellings), *enumerate(spellings)]:
        for word in filter(None, words):
            indices.setdefault(normalize_text(word), index)
    documents = list(_find_json_documents(reply))
    if not documents:
        return _parse_text(reply, indices)
    rankings = [ranking for document in documents for ranking in _parse_json(document, indices)]
    if any(ranking != rankings[0] for ranking in rankings):
        raise AmbiguousReplyError("the reply gives conflicting answers")
    return rankings[0] if rankings else []


def parse_ratings(reply: str, labels: Sequence[str]) -> dict[str, Any]:
    """Return the unvalidated value that `reply` gives for each of the normalized `labels`.

    Raises:
        AmbiguousReplyError: The reply gives one label two different values.
    """
    pairs = [
        (key, value)
        for document in _find_json_documents(reply)
        for json_object in _iterate_objects(document)
        for key, value in json_object.items()
        if key in labels and isinstance(value, int | float | str)
    ]
    return _merge_pairs(pairs or _find_text_pairs(reply, labels, RATING_PATTERN))


def has_json_choice(reply: str) -> bool:
    """Return whether `reply` contains a JSON object with the key `CHOICE_KEY`."""
    documents = _find_json_documents(reply)
    return any(
        CHOICE_KEY in json_object
        for document in documents
        for json_object in _iterate_objects(document)
    )


def normalize_minus_signs(text: str) -> str:
    """Replace Unicode minus signs and en dashes with hyphens."""
    return text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")


def _find_json_documents(reply: str) -> Iterator[Any]:
    """Yield the outermost JSON objects in `reply`, or the whole reply if it is a JSON array."""
    decoder = json.JSONDecoder(
        object_pairs_hook=lambda pairs: _merge_pairs(
            [(normalize_text(key), value) for key, value in pairs]
        )
    )
    with suppress(json.JSONDecodeError, RecursionError):
        if (unfenced_text := _CODE_FENCE.sub("", reply.strip()).strip()).startswith("["):
            yield decoder.decode(unfenced_text)
            return
    end = 0
    for opening in islice(re.finditer(r"\{", reply), _MAX_OBJECT_COUNT):
        if opening.start() >= end:
            with suppress(json.JSONDecodeError, RecursionError):
                document, end = decoder.raw_decode(reply, opening.start())
                yield document


def _iterate_objects(document: Any) -> Iterator[dict[str, Any]]:
    stack = [document]
    while stack:
        node = stack.pop()
        if isinstance(node, dict):
            yield node
            stack += node.values()
        elif isinstance(node, list):
            stack += node


def _merge_pairs[K](pairs: Sequence[tuple[K, Any]]) -> dict[K, Any]:
    """Return `pairs` as a dictionary, and raise AmbiguousReplyError if a key's values conflict."""
    merged: dict[K, Any] = {}
    for key, value in pairs:
        if (previous := merged.setdefault(key, value)) is not value and previous != value:
            raise AmbiguousReplyError("one key has two different values")
    return merged


def _compile_label_pattern(labels: Sequence[str]) -> str:
    alternatives = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    return rf"(?<![^\W_])({alternatives})(?![^\W_])"


def _find_text_pairs(text: str, labels: Sequence[str], value_pattern: str) -> list[tuple[str, str]]:
    """Find pairs such as `**Fear**: 7`, whose value matches the pattern `value_pattern`."""
    pattern = re.compile(rf"{_compile_label_pattern(labels)}{_PAIR_SEPARATOR}({value_pattern})")
    lines = [normalize_minus_signs(normalize_text(line)) for line in text.splitlines()]
    return [(match[1], match[2]) for line in lines for match in pattern.finditer(line)]


def _parse_json(node: Any, indices: Mapping[str, int]) -> Iterator[Ranking]:
    """Yield each answer in `node`. Values under other keys, such as explanations, are ignored."""
    if isinstance(node, str):
        yield _parse_text(node, indices)
    elif isinstance(node, list):
        yield _parse_array(node, indices)
    elif isinstance(node, dict):
        answers = [node[key] for key in _ANSWER_KEYS if key in node and key not in indices]
        for answer in answers:
            yield from _parse_json(_attach_scores(answer, node), indices)
        # Beside an answer, "confidence" describes that answer and is not the emotion.
        keys = [key for key in node if key in indices and not (answers and key in _SCORE_KEYS)]
        if keys:
            yield _rank_scores([(indices[key], node[key]) for key in keys])
        elif not answers:
            for key, value in node.items():
                if isinstance(value, dict) and len(node) == 1 and not key.startswith("not"):
                    yield from _parse_json(value, indices)


def _attach_scores(answer: Any, node: Mapping[str, Any]) -> Any:
    """Return `answer` with the scores beside it in `node`, if they affect which labels apply."""
    values = [node[key] for key in (*_SCORE_ARRAY_KEYS, *_SCORE_KEYS) if key in node]
    if isinstance(answer, str) and any(value in (0, "no", "false") for value in values):
        return []
    arrays = [value for value in values if isinstance(value, list)]
    if not (arrays and isinstance(answer, list) and len(answer) > 1):
        return answer
    if len(arrays) > 1 or len(arrays[0]) != len(answer):
        raise AmbiguousReplyError("the labels do not have one score each")
    return [
        {"label": label, "score": score} for label, score in zip(answer, arrays[0], strict=True)
    ]


def _parse_array(items: list[Any], indices: Mapping[str, int]) -> Ranking:
    """Parse an array of labels in rank order, or of objects with a label and a score."""
    if all(isinstance(item, str) for item in items):
        return _parse_text("\n".join(items), indices)
    pairs = []
    for item in items:
        fields = item if isinstance(item, dict) else {}
        names = [normalize_text(str(fields[key])) for key in _ANSWER_KEYS if key in fields]
        scores = [fields[key] for key in _SCORE_KEYS if key in fields]
        if len(names) != 1 or len(scores) != 1:
            raise AmbiguousReplyError("an array contains neither labels nor labels with one score")
        if names[0] in indices:
            pairs.append((indices[names[0]], scores[0]))
    return _rank_scores(pairs) if pairs else []


def _parse_text(text: str, indices: Mapping[str, int]) -> Ranking:
    """Parse `label: value` pairs, a list of labels, or a sentence that states one."""
    if normalize_text(text) in indices:
        return [[indices[normalize_text(text)]]]
    labels = list(indices)
    pairs = _find_text_pairs(text, labels, _SCORE_PATTERN)
    if any(label not in _SCORE_KEYS for label, _ in pairs):
        mentions = re.findall(_compile_label_pattern(labels), normalize_text(text))
        if {indices[label] for label in mentions} != {indices[label] for label, _ in pairs}:
            raise AmbiguousReplyError("only some of the named labels have values")
        return _rank_scores([(indices[label], value) for label, value in pairs])
    selected = list(dict.fromkeys(indices[label] for label in find_asserted_words(text, indices)))
    if selected and not is_unqualified_statement(text, indices, is_list=len(selected) > 1):
        raise AmbiguousReplyError("the reply mentions labels without stating which apply")
    return [[index] for index in selected]


def _rank_scores(pairs: Sequence[tuple[int, Any]]) -> Ranking:
    """Rank the labels that are true, or whose score is over half of the highest."""
    scores = _merge_pairs([(index, _parse_score(value)) for index, value in pairs])
    distinct_scores = sorted(set(scores.values()), reverse=True)
    top_score = distinct_scores[0]
    is_boolean = [isinstance(score, bool) for score in scores.values()]
    if not all(is_boolean):
        if any(is_boolean):
            raise AmbiguousReplyError("the values mix booleans and numbers")
        if sorted(scores.values()) == list(range(1, len(scores) + 1)):
            raise AmbiguousReplyError("the numbers could be ranks or scores")
        # Without a contrast, only a high probability shows that a label applies.
        if len(distinct_scores) == 1 and not (len(scores) == 1 and 0.5 < top_score < 1):
            raise AmbiguousReplyError("the scores do not distinguish the labels")
    selected_scores = [score for score in distinct_scores if score > max(top_score / 2, 0)]
    return [[index for index in scores if scores[index] == score] for score in selected_scores]


def _parse_score(value: Any) -> bool | float:
    """Parse a boolean, a number, a fraction or a percentage."""
    if isinstance(value, bool):
        return value
    text = normalize_text(str(value))
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    numerator, _, denominator = text.replace("out of", "/").replace("%", "/100").partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if math.isfinite(score := float(numerator) / float(denominator or 1)):
            return score
    raise AmbiguousReplyError("a label's value is neither a number nor a boolean")
