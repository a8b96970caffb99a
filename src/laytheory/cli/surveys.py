"""Commands that run surveys on a language model. Imports are lazy, to keep start-up fast."""

import codecs
from pathlib import Path
from typing import Annotated, Any

import typer

from laytheory.cli import perception
from laytheory.cli.fitting import ScaleOption
from laytheory.cli.options import DataDirectoryOption, JsonOption
from laytheory.cli.table_options import RATING_OPTION_GROUPS, add_option_groups
from laytheory.utils.errors import InputError
from laytheory.utils.files import read_with_limit, translate_os_errors

_MAX_QUESTION_BYTES = 2**20
_BUILT_IN_SURVEYS_HELP = (
    "wheel, wheel-backwards, wheel-words, split-or-steal, interventions, designs, jackpots, "
    "events, vignettes or stories"
)

DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Print the number of requests and a prompt. Send nothing.")
]


def _build_option(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, help=help_text)


def _collect_survey_options(
    endpoint: Annotated[
        str | None,
        _build_option(
            "URL", "An OpenAI-compatible server. Its key is read from LAYTHEORY_API_KEY."
        ),
    ] = None,
    model: Annotated[str | None, _build_option("NAME", "The model that it is to run.")] = None,
    question: Annotated[
        str | None,
        _build_option("TEXT", "For a table: what to ask, with {column} for a trial's cell."),
    ] = None,
    question_file: Annotated[
        Path | None, _build_option("FILE", "The same, from a text file.")
    ] = None,
    emotions: Annotated[str | None, _build_option("A,B,C", "For a table: what to rate.")] = None,
    scale: ScaleOption = None,
    anchors: Annotated[
        str | None,
        _build_option("LOW,HIGH", "What its ends mean. By default 'not at all,extremely'."),
    ] = None,
    choices: Annotated[
        str | None, _build_option("A,B,C", "Have one chosen, instead of ratings.")
    ] = None,
    keep: Annotated[str | None, _build_option("A,B,C", "Other columns to carry over.")] = None,
    samples: Annotated[int, typer.Option(min=1, help="Of each trial. Each is a rater.")] = 5,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Ask a random N trials of a survey.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For sampling trials, and shuffling.")] = 0,
    data_directory: DataDirectoryOption = None,
    parameters: perception.RequestParametersOption = None,
    timeout: perception.TimeoutOption = None,
    retries: perception.RetriesOption = None,
    concurrency: perception.ConcurrencyOption = None,
) -> dict[str, Any]:
    """Convert the options that `survey` and `score` share to the keywords of their functions."""
    options = dict(locals())
    options["data"] = options.pop("data_directory")
    options["parameters"] = perception.parse_request_parameters(parameters)
    if options.pop("question_file"):
        if question:
            raise InputError("give either --question or --question-file.")
        options["question"] = _read_question_file(Path(str(question_file)))
    return options


@add_option_groups(_collect_survey_options, *RATING_OPTION_GROUPS)
def run_survey_command(
    group_options: dict[str, Any],
    source: Annotated[
        list[str],
        typer.Argument(metavar="TRIALS", help=f"A table's file, or {_BUILT_IN_SURVEYS_HELP}."),
    ],
    out: Annotated[
        Path | None, _build_option("FILE", "The rating file. Give it again to resume.")
    ] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give a language model the trials that people had, and get a rating file.

    Exits with 1 if any request failed, or no reply could be used.
    """
    from laytheory.surveys import api

    if dry_run:
        print(api.format_preview(source, **group_options))
        return
    _require_endpoint_options(group_options, out)
    _print_survey_result(api.survey(source, out=out, **group_options), as_json, f"Wrote {out}")


@add_option_groups(_collect_survey_options, *RATING_OPTION_GROUPS)
def run_score_command(
    group_options: dict[str, Any],
    surveys: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SURVEY...",
            help=f"Your own rating file, or {_BUILT_IN_SURVEYS_HELP}. By default all those.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        _build_option("DIR", "For the report and the rating files. Give it again to resume."),
    ] = None,
    theory: Annotated[
        str | None, _build_option("NAME|FILE", "Score this on your ratings too.")
    ] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Does this language model judge emotions as people do?

    Exits with 1 if any request failed, or no reply to a survey could be used.
    """
    from laytheory.surveys import api

    if dry_run:
        print(api.format_preview(surveys or [], **group_options))
        return
    _require_endpoint_options(group_options, out)
    scorecard = api.score(surveys, out=out, theory=theory, **group_options)
    _print_survey_result(scorecard, as_json, f"Wrote {Path(str(out), api.REPORT_FILENAME)}")


def _require_endpoint_options(options: dict[str, Any], output_path: Path | None) -> None:
    required_options = {
        "--endpoint": options["endpoint"],
        "--model": options["model"],
        "--out": output_path,
    }
    if missing_flags := [flag for flag, value in required_options.items() if not value]:
        raise InputError(
            f"give {' and '.join(missing_flags)}, or --dry-run to see what would be sent."
        )


def _print_survey_result(result: Any, as_json: bool, status_message: str) -> None:
    """Print `result` and `status_message`, and exit with status 1 unless `result.ok`."""
    print(result.to_json() if as_json else result)
    typer.echo(status_message, err=True)
    if not result.ok:
        raise typer.Exit(1)


def _read_question_file(path: Path) -> str:
    """Read a text file as UTF-8, or as UTF-16 if it starts with that byte order mark."""
    with translate_os_errors("read", path), path.open("rb") as stream:
        content = read_with_limit(stream, _MAX_QUESTION_BYTES, str(path))
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        message = "the question file is not UTF-8 text. Save it as UTF-8."
        raise InputError(message, source=str(path)) from None
