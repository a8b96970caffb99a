"""The built-in and user-supplied phrase lists for caption slots."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from laytheory.utils.errors import InputError, format_value
from laytheory.utils.files import StrPath, read_with_limit, translate_os_errors

SLOTS = ("age", "gender", "action", "place", "signals", "company", "together")
WORD_LIST_BY_SLOT = {
    "action": "actions",
    "place": "places",
    "signals": "signals",
    "company": "company",
    "together": "together",
}
MAX_PHRASES, MAX_PHRASE_LENGTH = 5000, 200

_MAX_FILE_BYTES = 2**20
_PLACES365_LINE = re.compile(r"/\w/(\S+) \d+")
_PREPOSITION = re.compile(r"(at|in|on|by|near|inside|outside|under|beside|behind)\b", re.IGNORECASE)


@cache
def load_built_in_phrases(slot: str) -> tuple[str, ...]:
    """Return the bundled phrases for `slot`."""
    return read_phrases(slot, Path(__file__).with_name("words") / f"{WORD_LIST_BY_SLOT[slot]}.txt")


def read_phrases(slot: str, path: StrPath) -> tuple[str, ...]:
    """Read the phrases for `slot` from a UTF-8 file, one per line. `#` starts a comment line."""
    with translate_os_errors("read", path), Path(path).open("rb") as stream:
        content = read_with_limit(stream, _MAX_FILE_BYTES, str(path))
    try:
        return parse_phrases(slot, content.decode("utf-8-sig").splitlines())
    except UnicodeError:
        message = "the file is not UTF-8 text. Save it as UTF-8."
        raise InputError(message, source=str(path), option="words") from None
    except InputError as error:
        error.source = str(path)
        raise


def parse_phrases(slot: str, lines: Iterable[str]) -> tuple[str, ...]:
    """Validate `lines`, and return the distinct phrases, worded to fit `slot` in a caption."""
    cleaned_lines = [" ".join(line.split()) for line in lines]
    cleaned_lines = [
        line for line in cleaned_lines if re.search(r"\w", line) and not line.startswith("#")
    ]
    for line in cleaned_lines:
        if len(line) > MAX_PHRASE_LENGTH or "\0" in line:
            raise InputError(
                f"{format_value(line)} is not a phrase of at most {MAX_PHRASE_LENGTH} characters. "
                "Write one phrase per line, in UTF-8.",
                option="words",
            )
    unique_phrases = tuple(dict.fromkeys(_format_phrase(slot, line) for line in cleaned_lines))
    if not 2 <= len(unique_phrases) <= MAX_PHRASES:
        raise InputError(
            f"a list must contain 2 to {MAX_PHRASES:,} phrases, not {len(unique_phrases):,}.",
            option="words",
        )
    return unique_phrases


def _format_phrase(slot: str, line: str) -> str:
    """Convert a class name to a phrase, adding the verb or preposition that `slot` needs."""
    if match := _PLACES365_LINE.fullmatch(line):
        line = " ".join(reversed(match[1].split("/")))  # "market/outdoor" becomes "outdoor market".
    phrase = line.replace("_", " ").removesuffix(".")
    if slot == "signals" and not re.match("(is|has) ", phrase):
        return f"is {phrase}"
    if slot == "place" and not _PREPOSITION.match(phrase):
        article = "an " if phrase[0].lower() in "aeiou" else "a "
        return f"at {'' if re.match('(an?|the) ', phrase) else article}{phrase}"
    return phrase
