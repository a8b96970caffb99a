"""The options for reading a table."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from laytheory.utils.errors import InputError, format_unknown_name, format_value
from laytheory.utils.options import format_option

MAX_SUMMARY_ROWS = 20
_QUOTING_MODES = ("strict", "none")


@dataclass(frozen=True)
class ReadOptions:
    """The reading options, each of which is also a keyword of the functions that take ratings.

    `labels`, `missing` and `decimal` can be restricted to columns, by a mapping from the column's
    name or by a prefix such as `pride:`.

    Attributes:
        where: Conditions that a row must meet, which are applied and counted in order.
        rename: The new name of each column, by its name in the file.
        wide: A pattern such as `{name}.{trial}` for columns that contain one trial each.
        trials: Which of the pattern's matches are trials: `all`, `certain`, or a list of them.
        labels: The number that each answer stands for.
        missing: Additional cell values that mean no answer.
        verbatim: Columns in which every spelling is a distinct value, even `NA`.
        join: A table of participants or items to look up, or a list of such tables.
        on: The key of each joined table: `rater`, or `rater=Participant id` if the names differ.
        summary_rows: The number of trailing summary rows. By default it is inferred from their
            values.
        encoding: The text encoding. By default UTF-8, UTF-16 or Windows-1252 is detected.
        decimal: The decimal mark, `.` or `,`. By default it is inferred from the file's numbers.
        sheet: The sheet of a workbook or the table of an R workspace, or a list with one for each
            rating file. The default is the one that has the requested columns.
        fill: Columns that have one value for each person, with the key that identifies the person:
            `group,age:record_id`, or a mapping from each column to its key columns.
        quoting: `strict` if every quotation mark that starts a cell is CSV quoting, or `none` if
            every quotation mark is text. By default it is inferred from the file's rows.
    """

    where: Sequence[str] | str = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    wide: str | None = None
    trials: Sequence[str | int] | str | None = None
    labels: Mapping[Any, Any] = field(default_factory=dict)
    missing: Mapping[str, Any] | Sequence[str | float] | str | float = ()
    verbatim: Sequence[str] | str = ()
    join: Any = None
    on: Mapping[str, str] | Sequence[str] | str = ()
    summary_rows: int | None = None
    encoding: str | None = None
    decimal: Mapping[str, str] | Sequence[str] | str | None = None
    sheet: Sequence[str] | str | None = None
    fill: Mapping[str, Sequence[str] | str] | Sequence[str] | str = ()
    quoting: str | None = None

    def __post_init__(self) -> None:
        summary_row_count = self.summary_rows
        if summary_row_count is not None and not (
            isinstance(summary_row_count, int) and 0 <= summary_row_count <= MAX_SUMMARY_ROWS
        ):
            raise InputError.from_option(
                "summary_rows",
                f"expected a whole number from 0 to {MAX_SUMMARY_ROWS}, not "
                f"{format_value(summary_row_count)}.",
            )
        for name, option_value in {"rename": self.rename, "labels": self.labels}.items():
            if not isinstance(option_value, Mapping):
                message = f"expected a dict, not {format_value(option_value)}."
                raise InputError(message, name, option=name)
        if self.quoting is not None and self.quoting not in _QUOTING_MODES:
            raise InputError.from_option(
                "quoting", format_unknown_name("value", self.quoting, _QUOTING_MODES)
            )
        if self.trials and not self.wide:
            raise InputError(
                f"{format_option('trials', self.trials)} requires {format_option('wide')}.",
                option="wide",
            )


def to_list(option_value: Any) -> list[Any]:
    """Return the values of an option that takes None, one value or a collection."""
    if option_value is None:
        return []
    is_array = getattr(option_value, "ndim", None) == 1
    return (
        list(option_value)
        if is_array or isinstance(option_value, list | tuple | Set | range)
        else [option_value]
    )
