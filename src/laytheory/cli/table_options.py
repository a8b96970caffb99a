"""Option groups for reading tables, and the decorators that add them to commands."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from laytheory.utils.errors import InputError, format_value


def _build_option(metavar: str, help_text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help_text)


def _collect_cell_options(
    rename: Annotated[
        list[str] | None, _build_option("OLD=NEW", "Rename a column. Repeatable.")
    ] = None,
    label: Annotated[
        list[str] | None,
        _build_option(
            "[COLUMNS:]ANSWER=NUMBER", "The number that an answer stands for. Repeatable."
        ),
    ] = None,
    missing: Annotated[
        list[str] | None,
        _build_option("[COLUMNS:]VALUE", "Another value that means no answer. Repeatable."),
    ] = None,
    decimal: Annotated[
        list[str] | None,
        _build_option("[COLUMNS:]MARK", "The decimal mark, if in doubt. Repeatable."),
    ] = None,
    verbatim: Annotated[
        list[str] | None,
        _build_option("COLUMN", "Keep its spellings apart, and NA a word. Repeatable."),
    ] = None,
    summary_rows: Annotated[
        int | None, _build_option("N", "How many last rows are totals or means, if in doubt.")
    ] = None,
    encoding: Annotated[
        str | None, _build_option("NAME", "Of text that is not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
    sheet: Annotated[
        list[str] | None,
        _build_option("NAME", "Of a workbook or an R workspace. One, or one per file."),
    ] = None,
    quoting: Annotated[
        str | None,
        _build_option("strict|none", "Whether quotation marks enclose cells, if in doubt."),
    ] = None,
) -> dict[str, Any]:
    """Convert the options that control the parsing of cells to Python keywords."""
    return _drop_unset_options(
        rename=rename and parse_key_value_pairs(rename, "--rename"),
        labels=label and parse_key_value_pairs(label, "--label"),
        missing=missing,
        decimal=decimal,
        verbatim=verbatim,
        summary_rows=summary_rows,
        encoding=encoding,
        sheet=sheet,
        quoting=quoting,
    )


def _collect_row_options(
    where: Annotated[
        list[str] | None, _build_option("CONDITION", "Keep the rows that meet it. Repeatable.")
    ] = None,
    wide: Annotated[
        str | None, _build_option("PATTERN", "Stack trials held in columns like '{name}.{trial}'.")
    ] = None,
    trials: Annotated[
        str | None, _build_option("all|certain|A,B", "Which of those are trials, if in doubt.")
    ] = None,
    join: Annotated[
        list[Path] | None, _build_option("FILE", "Look up participants or items here. Repeatable.")
    ] = None,
    on: Annotated[
        list[str] | None, _build_option("KEY[=ITS NAME THERE]", "The key, for each --join.")
    ] = None,
    fill: Annotated[
        list[str] | None,
        _build_option(
            "COLUMNS:KEY", "Copy a value to all the rows that share its key. Repeatable."
        ),
    ] = None,
) -> dict[str, Any]:
    """Convert the options that filter, reshape and join rows to Python keywords."""
    return _drop_unset_options(where=where, wide=wide, trials=trials, join=join, on=on, fill=fill)


def _drop_unset_options(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _collect_wheel_options(
    prizes: Annotated[
        str | None, _build_option("A,B,C", "Add the lottery's appraisals: the columns of prizes,")
    ] = None,
    chances: Annotated[str | None, _build_option("A,B,C", "their chances,")] = None,
    won: Annotated[str | None, _build_option("COLUMN", "the prize won,")] = None,
    landed_at: Annotated[
        str | None, _build_option("COLUMN", "and, optionally, the pointer.")
    ] = None,
) -> dict[str, Any]:
    """Convert the options that name a lottery's columns to the `wheel` keyword."""
    if not (prizes or chances or won or landed_at):
        return {}
    if not (prizes and chances and won):
        raise InputError("--prizes, --chances and --won must be given together.")
    slice_columns = {"prizes": prizes.split(","), "chances": chances.split(",")}
    return {"wheel": {**slice_columns, "won": won, "landed_at": landed_at}}


def _collect_theory_options(
    theory: Annotated[
        str | None,
        _build_option("NAME", "Let the formula name this theory's appraisals of each row."),
    ] = None,
    scenario: Annotated[
        Path | None,
        _build_option("FILE", "The theory, and the part of the situation that rows share."),
    ] = None,
) -> dict[str, Any]:
    return _drop_unset_options(theory=theory, scenario=scenario)


def parse_key_value_pairs(assignments: list[str] | None, flag: str) -> dict[str, str]:
    """Parse the `KEY=VALUE` arguments of the repeatable option `flag`."""
    values_by_key = {}
    for assignment in assignments or []:
        key, _, value = (part.strip() for part in assignment.rpartition("="))
        if not (key and value):
            raise InputError(f"{format_value(assignment)} is not of the form NAME=VALUE.", flag)
        values_by_key[key] = value
    return values_by_key


def add_option_groups(
    *option_groups: Callable[..., dict[str, Any]],
) -> Callable[[Callable[..., None]], Any]:
    """Return a decorator that adds the parameters of `option_groups` to a command as options.

    Each group is a function that converts its options to Python keywords. The command receives the
    merged keywords in its `group_options` parameter, which is hidden from Typer.
    """

    def decorate_command(command: Callable[..., None]) -> Any:
        group_parameters = [inspect.signature(group).parameters for group in option_groups]

        @wraps(command)
        def run_with_options(**kwargs: Any) -> None:
            group_options: dict[str, Any] = {}
            for collect_options, names in zip(option_groups, group_parameters, strict=True):
                group_options |= collect_options(**{name: kwargs.pop(name) for name in names})
            command(group_options=group_options, **kwargs)

        command_parameters = [
            parameter
            for parameter in inspect.signature(command).parameters.values()
            if parameter.name != "group_options"
        ]
        all_parameters = [
            *command_parameters,
            *(parameter for group in group_parameters for parameter in group.values()),
        ]
        run_with_options.__signature__ = inspect.Signature(all_parameters)  # type: ignore[attr-defined]
        run_with_options.__annotations__ = {
            parameter.name: parameter.annotation for parameter in all_parameters
        }
        return run_with_options

    return decorate_command


RATING_OPTION_GROUPS = (_collect_row_options, _collect_cell_options)
add_table_options = add_option_groups(_collect_cell_options)
add_rating_options = add_option_groups(*RATING_OPTION_GROUPS)
add_rating_and_appraisal_options = add_option_groups(
    *RATING_OPTION_GROUPS, _collect_wheel_options, _collect_theory_options
)
