"""The `laytheory` command."""

import gc
import sys
from typing import NoReturn

import typer

from laytheory.cli import (
    examples,
    fitting,
    inference,
    perception,
    power,
    scenes,
    servers,
    studies,
    surveys,
)
from laytheory.cli.streams import configure_standard_streams, print_diagnostic
from laytheory.utils.display import escape_control_characters
from laytheory.utils.errors import InputError
from laytheory.utils.options import OPTION_FORMATTER, format_flag
from laytheory.utils.signals import exit_without_teardown, run_until_terminated

app = typer.Typer(
    help="Reason about other people's emotions. Results are what an observer would judge, "
    "never a measurement of what someone feels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("predict")(inference.run_predict_command)
app.command("explain")(inference.run_explain_command)
app.command("plan")(inference.run_plan_command)
app.command("decide")(inference.run_decide_command)
app.command("run")(scenes.run_scene_command)
app.command("perceive")(perception.run_perceive_command)
app.command("serve")(servers.run_serve_command)
app.command("mcp")(servers.run_mcp_command)
app.command("fit")(fitting.run_fit_command)
app.command("compare")(fitting.run_compare_command)
app.command("power")(power.run_power_command)
app.command("describe")(fitting.run_describe_command)
app.command("integrate")(fitting.run_integrate_command)
app.command("survey")(surveys.run_survey_command)
app.command("score")(surveys.run_score_command)
app.command("replicate")(studies.run_replicate_command)
app.command("data")(studies.run_data_command)
app.command("refit")(studies.run_refit_command)
app.command("examples")(examples.run_examples_command)
app.command("schema")(inference.run_schema_command)


def main() -> NoReturn:
    """Run the command and end the process. This is the entry point of the executable."""
    # Imports and tables allocate millions of objects that live until exit. At the default
    # threshold, garbage collection during allocation and at exit takes a fifth of the run time.
    gc.set_threshold(200_000)
    configure_standard_streams()
    OPTION_FORMATTER.set(format_flag)
    try:
        _run_and_report_errors()
    except SystemExit as exit_request:
        if not isinstance(exit_request.code, int):
            raise
        exit_without_teardown(exit_request.code)
    exit_without_teardown(0)


def _run_and_report_errors() -> None:
    try:
        run_until_terminated(_run_app)
    except InputError as error:
        _exit_with_error(str(error))
    except OSError as error:
        # File operations raise InputError, so this error normally comes from standard output.
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        _exit_with_error(
            f"{error.filename or 'cannot write the output'}: {error.strerror or error}."
        )


def _run_app() -> None:
    try:
        app(prog_name="laytheory")
    finally:
        sys.stdout.flush()


def _exit_with_error(message: str) -> NoReturn:
    print_diagnostic(f"laytheory: {escape_control_characters(message)}")
    sys.exit(2)
