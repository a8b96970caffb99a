"""Validating a user's text, and converting it to the plain English that the encoders read."""

import math
import re

from laytheory.text.emoji_words import normalize_emoji, replace_emoji_with_words
from laytheory.text.language_check import detect_foreign_language
from laytheory.text.markup import strip_markup
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.extras import require_extra

MAX_TEXT_LENGTH = 2000
MAX_MARKUP_LENGTH = 20_000
_MISSING_TEXT_ADVICE = "Describe what happened, or omit the text."
# Spreadsheets, data frames, databases, survey tools and forums write these for a missing text.
_MISSING_MARKER = re.compile(
    r"[(\[<#\"']?(?:n ?[/\\] ?a|n\.?a|nan|nat|none|null|nil|undefined|missing|blank|empty|unknown|"
    r"no (?:answer|response|data|text|story|comment)(?: given| provided)?|"
    r"not (?:answered|applicable|available|provided))\.?[)\]>\"']?|"
    r"#(?:value!|ref!|name\?|null!|num!|div/0!|error!)|"
    r"\[(?:deleted|removed|object object)\]|\\n|[-\u2013\u2014_]*|[.?]|-\d+|\"\"",
    re.IGNORECASE,
)
# Without brackets, these are also ways to say how someone feels or what they said.
_AMBIGUOUS_MARKERS = ("blank", "empty", "no comment")


class UnreadableTextError(InputError):
    """A text is missing, too long or not English. In a table, only its own row is unanswered."""


def is_missing_text(value: object) -> bool:
    """Return whether `value` is None, NaN, blank, or a marker such as "N/A"."""
    if not isinstance(value, str):
        return value is None or (isinstance(value, float) and math.isnan(value))
    word = value.strip().lower()
    return bool(_MISSING_MARKER.fullmatch(word)) and word.rstrip(".") not in _AMBIGUOUS_MARKERS


def clean_text(text: str) -> str:
    """Return `text` on one line, without markup and links, and with emoticons as emoji."""
    _check_length(text, MAX_MARKUP_LENGTH, " including markup")
    # Bytes that the command line could not decode would make a tokenizer fail.
    text = strip_markup(text.encode(errors="replace").decode())
    _check_length(text, MAX_TEXT_LENGTH)
    return normalize_emoji(" ".join(text.split()))


def prepare_text(text: str, *, english_only: bool = True) -> str:
    """Return `text` without markup and links, and with its emoji as words.

    Raises:
        UnreadableTextError: `text` is missing or too long, or it is in another language although
            `english_only` is true.
    """
    _check_not_missing(text)
    require_extra("text", "reading text")
    text = clean_text(text)
    _check_not_missing(text)
    # The check precedes `replace_emoji_with_words`, whose English would mask another language.
    if english_only and (language := detect_foreign_language(text)):
        raise UnreadableTextError(
            f"the text appears to be in {language}, and only English is supported. Translate it."
        )
    text = replace_emoji_with_words(text)
    if not any(map(str.isalpha, text)):
        raise UnreadableTextError(f"the text contains no word. {_MISSING_TEXT_ADVICE}")
    return text


def _check_length(text: str, max_length: int, qualifier: str = "") -> None:
    if len(text) > max_length:
        raise UnreadableTextError(
            f"the text has {len(text):,} characters, and at most {max_length:,} are allowed"
            f"{qualifier}. Keep only the part that describes what happened."
        )


def _check_not_missing(text: str) -> None:
    if is_missing_text(text):
        has_word = any(map(str.isalpha, text))
        problem = (
            f"{format_value(text)} marks a missing value"
            if has_word
            else "the text contains no word"
        )
        raise UnreadableTextError(f"{problem}. {_MISSING_TEXT_ADVICE}")
