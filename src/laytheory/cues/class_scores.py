"""Parsing of a classifier's labels into expression classes with scores from 0 to 1."""

import difflib
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from laytheory.core import lexicon
from laytheory.core.scale import Scale, format_unused_notes
from laytheory.cues import sentiment
from laytheory.cues.classifier_adapters import extract_output
from laytheory.utils.errors import InputError, format_unknown_name, format_value
from laytheory.utils.number_parsing import parse_number
from laytheory.utils.validation import NonNegativeNumber, validate_input

# The meaning of these labels in classifiers, unless the scale has an emotion of the same name.
_ALIASES = {
    "calm": lexicon.NEUTRAL,
    "calmness": lexicon.NEUTRAL,
    "neu": lexicon.NEUTRAL,
    "no emotion": lexicon.NEUTRAL,
    "hap": "happiness",
    "ang": "anger",
    "surprise (positive)": "surprise",
    "surprise (negative)": "surprise",
    **sentiment.SENTIMENT_ALIASES,
}
_UNDECIDED_LABELS = ("unknown", "other", "others", "none", "mixed")
# "confidence" is also an emotion, but in a classifier's record it is the detector's confidence.
_CONFIDENCE_LABEL = "confidence"
# Single precision gives 100.000008 for 100.
_ROUNDING_TOLERANCE = 1.001
# A word of at least this many letters is still recognizable with two typos.
_MIN_TWO_TYPO_LENGTH = 8
# Scores above 1 may be logits if none reaches the uniform percentage for seven classes, and their
# sum is far below 100.
_MAX_LOGIT, _MAX_LOGIT_SUM = 100 / 7, 50
_SOFTMAX_ADVICE = (
    "apply a softmax to them first, or a sigmoid if each class is scored independently."
)


class ClassScores(NamedTuple):
    """A classifier's parsed scores for one face, voice or text.

    Attributes:
        scores: The score of each class, by its name on the scale or else its canonical name. It
            is empty if nothing was detected.
        labels: The classifier's own label for each class.
        notes: The notes on the output, such as labels that were ignored.
        may_be_logits: Whether the scores were read as percentages but are as small as logits.
    """

    scores: dict[str, float]
    labels: dict[str, str]
    notes: tuple[str, ...]
    may_be_logits: bool = False

    def reject_logits(self) -> None:
        """Raise InputError if the scores may be logits."""
        if self.may_be_logits:
            raise InputError(
                "the scores are too large for probabilities (the highest is "
                f"{100 * max(self.scores.values()):.6g}), and add up to far less than 100. "
                "If they are percentages, write them with a % sign. "
                f"If they are logits, {_SOFTMAX_ADVICE}"
            )


def parse_class_scores(raw_output: Any, scale: Scale) -> ClassScores:
    """Parse a classifier's output, ignoring labels unrelated to `scale` and rejecting typos."""
    output = extract_output(raw_output)
    class_by_label = {label: resolve_class_name(label, scale) for label in output.scores}
    ignored_scores = {
        label: output.scores[label] for label, name in class_by_label.items() if name is None
    }
    _reject_misspellings(ignored_scores, scale)
    if len(ignored_scores) == len(class_by_label) and not output.has_missing_scores:
        _require_emotion_label(ignored_scores, scale)
    recognized_scores = {
        label: score for label, score in output.scores.items() if label not in ignored_scores
    }

    scores: dict[str, float] = {}
    labels: dict[str, str] = {}
    for label, score in _convert_to_fractions(recognized_scores, ignored_scores).items():
        name = str(class_by_label[label])
        previous_score = scores.get(name, 0)
        if score >= previous_score:
            labels[name] = label
        # The grades of one sentiment, such as 4 and 5 stars, partition its probability.
        scores[name] = (
            min(previous_score + score, 1)
            if name in sentiment.OPPOSITE_SENTIMENT
            else max(previous_score, score)
        )
    for name, score in sentiment.infer_opposite_score(scores, recognized_scores).items():
        scores[name], labels[name] = score, "the rest"
    return ClassScores(
        scores,
        labels,
        output.notes + format_unused_notes(ignored_scores),
        _may_be_logits(recognized_scores, ignored_scores),
    )


@lru_cache(maxsize=4096)
def resolve_class_name(label: str, scale: Scale) -> str | None:
    """Return the class name for `label`, or None if the label is unrelated to `scale`."""
    word = " ".join(label.replace("_", " ").casefold().split())
    if label in scale.emotions:
        return label
    if word not in map(str.casefold, scale.emotions):
        word = _ALIASES.get(word, word)
    for spelling in (word, word.replace(" ", "_")):
        if (emotion_index := scale.find(spelling)) is not None:
            return scale.emotions[emotion_index]
    if word in sentiment.OPPOSITE_SENTIMENT:
        return word
    if word == _CONFIDENCE_LABEL:
        return None
    if scale.match([word]):
        return lexicon.get_canonical_name(word)
    # Some emotions, such as boredom, have a neutral expression.
    if lexicon.get_expression(word) == lexicon.NEUTRAL:
        emotion_index = scale.find(lexicon.NEUTRAL)
        return lexicon.NEUTRAL if emotion_index is None else scale.emotions[emotion_index]
    return lexicon.get_canonical_name(word) if lexicon.get_expression(word) else None


def _is_unknown_word(label: str) -> bool:
    return not (lexicon.is_in_vocabulary(label) or label.casefold() in _UNDECIDED_LABELS)


def _reject_misspellings(ignored_scores: dict[str, Any], scale: Scale) -> None:
    for label in filter(_is_unknown_word, _select_numeric_fields(ignored_scores)):
        if correction := _find_correction(label, scale.emotions):
            raise InputError(
                f"unknown emotion {format_value(label)}. Did you mean {correction!r}?", label
            )


def _require_emotion_label(ignored_scores: dict[str, Any], scale: Scale) -> None:
    """Reject output whose labels name no emotion, such as `LABEL_0` and `LABEL_1`."""
    unknown_words = list(filter(_is_unknown_word, ignored_scores))
    if unknown_words and not any(
        lexicon.is_in_vocabulary(label) and label.casefold() != _CONFIDENCE_LABEL
        for label in ignored_scores
    ):
        raise InputError(
            format_unknown_name("emotion", unknown_words[0], scale.emotions), unknown_words[0]
        )


@lru_cache(maxsize=4096)
def _find_correction(label: str, emotions: tuple[str, ...]) -> str | None:
    """Return the known word within one or two typos of `label`, or None."""
    word = label.strip().casefold()[:100]
    for candidate in difflib.get_close_matches(word, sorted({*emotions, *lexicon.VOCABULARY})):
        # Short words need a stricter test: "sda" is a typo of "sad", but "age" is not of "rage".
        is_likely = word[0] == candidate[0] and (
            candidate in lexicon.EMOTION_WORDS or candidate in emotions
        )
        max_edits = 2 if len(candidate) >= _MIN_TWO_TYPO_LENGTH else 1
        if (is_likely or len(word) > 3) and _is_within_edit_distance(
            word, candidate.casefold(), max_edits
        ):
            return candidate
    return None


def _is_within_edit_distance(word: str, target: str, max_edits: int) -> bool:
    """Return whether `max_edits` insertions, deletions, changes or swaps give `target`."""
    while word and target and word[0] == target[0]:
        word, target = word[1:], target[1:]
    if word == target or max_edits == 0:
        return word == target
    remainders = [(word[1:], target), (word, target[1:]), (word[1:], target[1:])]
    if word[:2] == target[:2][::-1]:
        remainders.append((word[2:], target[2:]))
    return any(_is_within_edit_distance(*remainder, max_edits - 1) for remainder in remainders)


def _convert_to_fractions(
    recognized_scores: dict[str, Any], ignored_scores: dict[str, Any]
) -> dict[str, float]:
    """Convert the scores to the range 0 to 1.

    They are never divided by their sum, since many classifiers score each class independently.
    """
    for label, score in _select_numeric_fields(recognized_scores).items():
        if score < 0:
            raise InputError(
                f"a score cannot be negative, but got {format_value(score)}. "
                f"If the scores are logits, {_SOFTMAX_ADVICE}",
                label,
            )
    scores = validate_input(dict[str, NonNegativeNumber], recognized_scores)
    max_score = max(scores.values(), default=0)
    has_percent_sign = [
        isinstance(score, str) and "%" in score for score in recognized_scores.values()
    ]
    if any(has_percent_sign) and not all(has_percent_sign) and max_score > _ROUNDING_TOLERANCE:
        raise InputError(
            f"only some of these percentages have a % sign: {format_value(recognized_scores)}. "
            "Give it to all or none."
        )
    divisor = 1 if any(has_percent_sign) else 100
    if max_score > divisor * _ROUNDING_TOLERANCE:
        raise InputError(
            f"{format_value(max_score)} is too large. Give probabilities or percentages."
        )
    # In {UNKNOWN: 99, HAPPY: 1}, only the ignored label shows that the scores are percentages.
    total = sum(scores.values()) + sum(_select_numeric_fields(ignored_scores).values())
    if max_score <= _ROUNDING_TOLERANCE and abs(total - 100) > 0.1:
        divisor = 1
    return {label: min(score / divisor, 1.0) for label, score in scores.items()}


def _may_be_logits(recognized_scores: dict[str, Any], ignored_scores: dict[str, Any]) -> bool:
    """Return whether the scores look like logits. Those with a % sign never do."""
    scores = _select_numeric_fields(recognized_scores).values()
    total = sum(scores) + sum(_select_numeric_fields(ignored_scores).values())
    return _ROUNDING_TOLERANCE < max(scores, default=0) < _MAX_LOGIT and total < _MAX_LOGIT_SUM


def _select_numeric_fields(fields: dict[str, Any]) -> dict[str, float]:
    """Return the `fields` whose values parse as numbers, with the parsed values."""
    numeric_fields = {}
    for label, value in fields.items():
        with suppress(ValueError):
            numeric_fields[label] = parse_number(value)
    return numeric_fields
