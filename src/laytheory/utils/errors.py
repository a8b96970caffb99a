"""The exception for invalid input, and helpers that build its path and message."""

import difflib
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import Self

from laytheory.utils.options import format_option

type PathKey = str | int
type ErrorPath = tuple[PathKey, ...]

_MAX_LISTED_VALUES = 30


class InputError(ValueError):
    """An error in the input, which the caller can correct.

    Args:
        problem: The value of the attribute `problem`.
        *place: The elements of the attribute `place`.
        source: The value of the attribute `source`.
        line: The value of the attribute `line`.
        option: The value of the attribute `option`.

    Attributes:
        problem: What is wrong and how to fix it.
        place: The keys and list indices (from 0) that lead to the invalid value.
        source: The file, with its line or row where that is known.
        line: The line number (from 1) in a YAML or JSON document, or None.
        option: The keyword of the option that is invalid or missing, or None.
    """

    def __init__(
        self,
        problem: str,
        *place: PathKey,
        source: str = "",
        line: int | None = None,
        option: str | None = None,
    ) -> None:
        super().__init__(problem)
        self.problem = problem
        self.place = place
        self.source = source
        self.line = line
        self.option = option

    @classmethod
    def from_option(cls, option: str, problem: str, source: str = "") -> Self:
        """Create an error about an option, whose name is formatted for the caller's interface.

        Args:
            option: The option's Python keyword.
            problem: What is wrong and how to fix it.
            source: The file that the error concerns, if any.

        Returns:
            An error whose message names `option` and then states `problem`.
        """
        return cls(f"{format_option(option)}: {problem}", source=source, option=option)

    def __str__(self) -> str:
        labels = [f"item {key + 1}" if isinstance(key, int) else key for key in self.place]
        return ": ".join(filter(None, [self.source, " > ".join(labels), self.problem]))


@contextmanager
def map_error_path(transform: Callable[[ErrorPath], ErrorPath]) -> Iterator[None]:
    """Apply `transform` to the `place` of an InputError. A `source` marks a path as complete."""
    try:
        yield
    except InputError as error:
        if not error.source:
            error.place = transform(error.place)
        raise


def prefix_error_path(*prefix: PathKey) -> AbstractContextManager[None]:
    """Prepend `prefix` to the `place` of an InputError that the block raises."""
    return map_error_path(lambda path: (*prefix, *path))


def strip_batch_index() -> AbstractContextManager[None]:
    """Remove the leading batch index from an error's path, for an input that was a single item."""
    return map_error_path(lambda path: path[1:])


def remap_batch_index(batch_indices: Sequence[int]) -> AbstractContextManager[None]:
    """Convert an error's leading index in a sub-batch to its index in the whole batch."""
    return map_error_path(lambda path: (batch_indices[int(path[0])], *path[1:]))


def format_value(value: object) -> str:
    """Format a user's value for a message, abbreviating it if it is long."""
    return f"{value:.12g}" if isinstance(value, float) else reprlib.repr(value)


def format_list(values: Iterable[object]) -> str:
    """Join `values` with commas, and truncate a long list with an ellipsis."""
    labels = [
        value if isinstance(value, str) else format_value(value)
        for value in islice(values, _MAX_LISTED_VALUES + 1)
    ]
    return ", ".join(labels[:_MAX_LISTED_VALUES] + ["..."] * (len(labels) > _MAX_LISTED_VALUES))


def format_unknown_name(
    kind: str, name: object, valid_names: Iterable[str], aliases: Iterable[str] = ()
) -> str:
    """Return the message for a `name` that is not in `valid_names`, with the closest match.

    The `aliases` may be suggested as a match, but are not listed.
    """
    valid_names = list(valid_names)
    matches = difflib.get_close_matches(str(name).casefold()[:100], [*valid_names, *aliases], n=1)
    suggestion = f" Did you mean {matches[0]!r}?" if matches else ""
    return (
        f"unknown {kind} {format_value(name)}.{suggestion} Choose from: {format_list(valid_names)}."
    )


class ItemError(InputError):
    """An error in one input item, such as an image or a description."""
