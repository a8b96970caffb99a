"""The base classes of results, which print, convert and plot them."""

# Without this, `inspect.signature` fails on annotations that are imported only for type checking.
from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, overload

from pydantic_core import to_json

from laytheory.utils.display import DisplayPart, render_html, render_text
from laytheory.utils.files import StrPath

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MAX_DISPLAYED_RESULTS = 5

_plot_function_name = ""


def register_plot_function(name: str) -> None:
    """Register, as "module:function", the function that the `plot` methods of results call.

    The module is imported on the first call, since it depends on Matplotlib and on `core` itself.
    """
    global _plot_function_name
    _plot_function_name = name


def _plot_results(results: Sequence[Result], path: StrPath | None, kind: str | None) -> Figure:
    module_name, _, function_name = _plot_function_name.partition(":")
    figure: Figure = getattr(import_module(module_name), function_name)(results, path, kind)
    return figure


class Displayable(ABC):
    """An object that prints as tables and converts to JSON."""

    __slots__ = ()

    @abstractmethod
    def to_display_parts(self) -> list[DisplayPart]:
        """Format the result for display.

        Returns:
            The tables and paragraphs, in order.
        """

    @abstractmethod
    def to_data(self) -> Any:
        """Convert the result to JSON-compatible values.

        Returns:
            Nested lists, dicts, numbers and strings.
        """

    def to_json(self, indent: int | None = None) -> str:
        """Serialize `to_data()` as JSON.

        Args:
            indent: The number of spaces per nesting level, or None for a single line.

        Returns:
            The JSON text, in ASCII.
        """
        return to_json(
            self.to_data(), indent=indent, fallback=_to_json_compatible, ensure_ascii=True
        ).decode()

    def __repr__(self) -> str:
        return render_text(self.to_display_parts())

    def _repr_html_(self) -> str:
        return render_html(self.to_display_parts())


class Result(Displayable):
    """The result for one input, which also converts to a DataFrame and can be plotted."""

    __slots__ = ()

    @abstractmethod
    def to_records(self) -> list[dict[str, Any]]:
        """Convert the result to the rows of `to_frame`.

        Returns:
            One dict per row, keyed by column name.
        """

    def to_frame(self) -> pd.DataFrame:
        """Convert the result to a table.

        Returns:
            A pandas DataFrame of `to_records()`.
        """
        import pandas as pd

        return pd.DataFrame(self.to_records())

    @classmethod
    def stack(cls, results: Sequence[Self], labels: Any) -> pd.DataFrame:
        """Combine a batch of results into one table.

        Args:
            results: The results.
            labels: The index label of each result.

        Returns:
            The rows of all the results, indexed by their labels.
        """
        import pandas as pd

        records = [result.to_records() for result in results]
        index = pd.DataFrame(index=labels).index.repeat([len(rows) for rows in records])
        return pd.DataFrame([row for rows in records for row in rows], index=index)

    def plot(self, path: StrPath | None = None, kind: str | None = None) -> Figure:
        """Plot the result.

        Args:
            path: A file ending in .png, .svg, .pdf, .jpg or .jpeg to save the figure to.
            kind: For a fit, "coefficients", "means", "posteriors" or "predicted".

        Returns:
            The Matplotlib figure.

        Raises:
            InputError: `kind` is unknown, or `path` has another suffix or cannot be written.
        """
        return _plot_results([self], path, kind)


class Results[R: Result](Displayable, Sequence[R]):
    """The sequence of a batch's results, in the order of its scenarios.

    Args:
        results: The result of each scenario.
        labels: Each scenario's index label in `to_frame`. The default counts from 0.
    """

    def __init__(self, results: Sequence[R], labels: Sequence[Hashable] | None = None) -> None:
        self._results = results
        # A pandas index is also accepted, although its type is not a `Sequence`.
        self._labels: Any = range(len(results)) if labels is None else labels

    def __len__(self) -> int:
        return len(self._results)

    @overload
    def __getitem__(self, index: int) -> R: ...
    @overload
    def __getitem__(self, index: slice) -> Results[R]: ...
    def __getitem__(self, index: int | slice) -> R | Results[R]:
        if isinstance(index, slice):
            return Results(self._results[index], self._labels[index])
        return self._results[index]

    def to_display_parts(
        self, max_results: int | None = _MAX_DISPLAYED_RESULTS
    ) -> list[DisplayPart]:
        """Format the first results for display.

        Args:
            max_results: The number of results to include, or None for all.

        Returns:
            A heading and the parts of each included result, and the count of omitted results.
        """
        displayed = self._results[:max_results]
        parts: list[DisplayPart] = []
        for scenario_number, result in enumerate(displayed, 1):
            parts += [f"Scenario {scenario_number} of {len(self)}", *result.to_display_parts()]
        if len(displayed) < len(self):
            parts.append(f"... and {len(self) - len(displayed):,} more. to_frame() holds them all.")
        return parts

    def to_data(self) -> list[Any]:
        """Convert the results to JSON-compatible values.

        Returns:
            The `to_data()` of each result.
        """
        return [result.to_data() for result in self._results]

    def to_json(self, indent: int | None = None) -> str:
        """Serialize the results as a JSON array.

        Args:
            indent: The number of spaces per nesting level, or None for a single line.

        Returns:
            The JSON text, in ASCII.
        """
        if indent is not None:
            return super().to_json(indent)
        # Results are converted one at a time, since Python objects are several times larger.
        return f"[{','.join(result.to_json() for result in self._results)}]"

    def to_frame(self) -> pd.DataFrame:
        """Combine the results into one table.

        Returns:
            A pandas DataFrame that is indexed by the scenarios' labels.
        """
        result_type = type(self._results[0]) if self._results else Result
        return result_type.stack(self._results, self._labels)

    def plot(self, path: StrPath | None = None, kind: str | None = None) -> Figure:
        """Plot the results in one column.

        Args:
            path: A file ending in .png, .svg, .pdf, .jpg or .jpeg to save the figure to.
            kind: The kind of plot, for results that have several.

        Returns:
            The Matplotlib figure.

        Raises:
            InputError: There are no results or more than 12, `kind` is unknown, or `path` has
                another suffix or cannot be written.
        """
        return _plot_results(self._results, path, kind)


def format_notes(notes: Sequence[str]) -> list[DisplayPart]:
    """Return one paragraph with a line for each note, or no paragraph if there are no notes."""
    return ["\n".join(f"Note: {note}" for note in notes)] if notes else []


def _to_json_compatible(value: Any) -> Any:
    """Convert a user's value that a result echoes, such as a NumPy array, date or fraction."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
