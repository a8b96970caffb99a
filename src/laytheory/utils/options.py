"""Naming an option in a message as the caller's interface spells it.

The library identifies an option by its Python keyword. Each interface sets `OPTION_FORMATTER`, so
the same message says `method='bayes'` to a Python caller and `--method bayes` on the command line.
"""

import shlex
from collections.abc import Callable, Mapping
from contextvars import ContextVar

# A formatter takes an option's keyword and its value, which is None for the name alone.
type OptionFormatter = Callable[[str, object], str]

# These flags are not spelled like their keywords.
_FLAG_BY_KEYWORD = {
    "contrasts": "contrast",
    "families": "family",
    "formulas": "formula",
    "labels": "label",
    "parameters": "param",
    "priors": "prior",
}


def format_keyword(name: str, value: object) -> str:
    """Format an option as a keyword argument, which is also its name in HTTP and MCP requests."""
    return f"`{name}`" if value is None else f"{name}={value!r}"


def format_arguments(value: object) -> list[str]:
    """Return an option's value as typed text, with one string for each element of a collection."""
    match value:
        case None | True:
            return []
        case Mapping():
            return [f"{key}={','.join(format_arguments(item))}" for key, item in value.items()]
        case list():
            return list(map(str, value))
    return [str(value)]


def format_flag(name: str, value: object) -> str:
    """Format an option as a command-line flag, repeated for each element of a collection."""
    flag = "--" + _FLAG_BY_KEYWORD.get(name, name).replace("_", "-")
    return " ".join(f"{flag} {shlex.quote(text)}" for text in format_arguments(value)) or flag


OPTION_FORMATTER: ContextVar[OptionFormatter] = ContextVar(
    "option_formatter", default=format_keyword
)


def format_option(name: str, value: object = None) -> str:
    """Format the option whose Python keyword is `name`, with `value` if given, for the caller."""
    return OPTION_FORMATTER.get()(name, value)
