"""Commands that run inference on scenario files or on tables of scenarios."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from laytheory.cli import event_options
from laytheory.cli.options import JsonOption, PlotOption, SchedulerOption
from laytheory.cli.output import print_result
from laytheory.cli.streams import print_diagnostic
from laytheory.cli.table_options import add_table_options
from laytheory.scenario import api
from laytheory.tabular.formats import is_table_path
from laytheory.utils.errors import InputError
from laytheory.utils.options import format_flag

if TYPE_CHECKING:
    from laytheory.scenario.tables.streaming import TableSummary

_SCENARIO_FILE_HELP = "A scenario or a list of them, in YAML or JSON; - for standard input."
_PROGRESS_INTERVAL_SECONDS = 10
_TABLE_FILE_HELP = " Or a table (CSV, Excel, Parquet and others) whose columns fill in a scenario."


def _build_table_option(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"For a table: {help_text}")


def _build_inference_command(verb: str, help_text: str) -> Callable[..., None]:
    """Build the command for `verb`, which is `predict`, `explain` or `plan`."""

    def run_inference_command(
        group_options: dict[str, Any],
        file: Annotated[
            str | None, typer.Argument(metavar="FILE", help=_SCENARIO_FILE_HELP + _TABLE_FILE_HELP)
        ] = None,
        as_json: JsonOption = False,
        plot: PlotOption = None,
        out: Annotated[Path | None, _build_table_option("FILE", "where the results go.")] = None,
        scenario: Annotated[
            Path | None, _build_table_option("FILE", "what its rows share.")
        ] = None,
        theory: Annotated[
            str | None, _build_table_option("NAME", "the theory, or its path.")
        ] = None,
        keep: Annotated[
            list[str] | None, _build_table_option("COLUMN", "do not read this.")
        ] = None,
        scheduler: SchedulerOption = None,
        story: event_options.StoryOption = None,
        felt: event_options.FeltOption = None,
        goal: event_options.GoalOption = None,
        reader: event_options.ReaderOption = None,
        readout: event_options.ReadoutOption = None,
    ) -> None:
        scenario_overrides = event_options.build_event_scenario(story, felt, goal, reader, readout)
        options = {"out": out, "scenario": scenario, "theory": theory, "keep": keep}
        options["scheduler"] = scheduler
        table_options = group_options | {
            name: value for name, value in options.items() if value is not None
        }
        if file is None and story is None:
            raise InputError("give a FILE, or --story and what happened.")
        is_table_input = file is not None and _is_table_input(file, table_options)
        has_scenarios = scenario is not None or (file is not None and not is_table_input)
        if has_scenarios and scenario_overrides.keys() - {"readout"}:
            raise InputError(
                "--story, --felt, --goal and --reader cannot be combined with a scenario file. "
                "Put their values in the file."
            )
        if file and is_table_input:
            if plot:
                raise InputError("--plot is for scenario files, not tables. Remove it.")
            _process_table(verb, file, as_json, scenario_overrides | table_options)
        elif table_options and (file or table_options != {"theory": scenario_overrides["theory"]}):
            option = next(iter(table_options))
            message = f"{format_flag(option, None)} is for tables, not scenarios. Remove it."
            raise InputError(message, source=file or "", option=option)
        else:
            print_result(getattr(api, verb)(file, **scenario_overrides), as_json, plot)

    run_inference_command.__name__, run_inference_command.__doc__ = verb, help_text
    decorated_command: Callable[..., None] = add_table_options(run_inference_command)
    return decorated_command


def _is_table_input(file: str, table_options: dict[str, Any]) -> bool:
    """Return whether `file` is a table. Table options decide for names such as `trials.json`."""
    may_be_table = file != "-" and Path(file).suffix.lower() not in (".yaml", ".yml")
    return is_table_path(file) or (bool(table_options) and may_be_table)


def _process_table(verb: str, file: str, as_json: bool, options: dict[str, Any]) -> None:
    """Run `verb` on each row of a table, and exit with status 1 if any row fails."""
    from laytheory.scenario.tables.streaming import tabulate

    has_output_file, last_report_time = "out" in options, time.monotonic()

    def report_progress(summary: TableSummary) -> None:
        """Update the row count in place on a terminal, or print it periodically to a log."""
        nonlocal last_report_time
        if sys.stderr.isatty():
            if has_output_file or not sys.stdout.isatty():
                print_diagnostic(f"{summary.rows:,} rows", end="\r")
        elif time.monotonic() - last_report_time >= _PROGRESS_INTERVAL_SECONDS:
            print_diagnostic(f"{summary.rows:,} rows so far")
            last_report_time = time.monotonic()

    summary = tabulate(verb, file, as_json=as_json, progress=report_progress, **options)
    if as_json and has_output_file:
        print(summary.to_json())
    print_diagnostic(summary)
    if summary.failed:
        raise typer.Exit(1)


run_predict_command = _build_inference_command("predict", "How does this person feel?")
run_explain_command = _build_inference_command(
    "explain", "Given how they seem to feel, what happened?"
)
run_plan_command = _build_inference_command("plan", "What would make them feel a certain way?")


def run_decide_command(
    file: Annotated[str, typer.Argument(metavar="FILE", help=_SCENARIO_FILE_HELP)],
    as_json: JsonOption = False,
    plot: PlotOption = None,
) -> None:
    """What is the observer's own best move? For the agents theory."""
    print_result(api.decide(file), as_json, plot)


def run_schema_command(
    kind: Annotated[Literal["scenario", "world"], typer.Argument()] = "scenario",
) -> None:
    """Print the JSON Schema of scenario files, or of world files."""
    from laytheory.agents.world.schema import build_world_schema
    from laytheory.scenario.schema import build_scenario_schema

    typer.echo(
        json.dumps(build_world_schema() if kind == "world" else build_scenario_schema(), indent=1)
    )
