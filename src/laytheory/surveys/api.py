"""The public functions `laytheory.survey` and `laytheory.score`."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from laytheory.llm.chat import ChatClient
from laytheory.llm.connection import parse_connection
from laytheory.surveys.design import Survey
from laytheory.surveys.responses import Responses
from laytheory.surveys.runner import SurveyRunner, build_requests, get_replies_path
from laytheory.surveys.scorecard import Scorecard
from laytheory.surveys.scoring import MIN_TRIALS, score_survey
from laytheory.surveys.studies.registry import SURVEY_BUILDERS
from laytheory.surveys.tables import Names, Questionnaire, add_theory, build_table_survey
from laytheory.tabular.formats import require_writable_format
from laytheory.tabular.options import to_list
from laytheory.utils.arrays import Floats
from laytheory.utils.display import escape_control_characters, render_text
from laytheory.utils.errors import InputError, format_list, format_unknown_name, format_value
from laytheory.utils.files import StrPath, check_output_paths
from laytheory.utils.options import format_option

if TYPE_CHECKING:
    from laytheory.core.theory import Theory
    from laytheory.fitting.result import Fit

logger = logging.getLogger(__name__)

# The name of a built-in survey, or a table.
type SurveySource = StrPath | pd.DataFrame
type ScoredTheory = StrPath | Mapping[str, Any] | Theory | Fit

REPORT_FILENAME = "report.html"

_CONNECTION_OPTIONS = ("endpoint", "model", "parameters", "timeout", "retries", "concurrency")


def survey(
    source: SurveySource | Sequence[SurveySource],
    *,
    endpoint: str,
    model: str,
    question: str | None = None,
    emotions: Names = None,
    scale: str | Sequence[float] | None = None,
    anchors: Names = None,
    choices: Names = None,
    keep: Names = None,
    samples: int = 5,
    limit: int | None = None,
    seed: int = 0,
    out: StrPath | None = None,
    data: StrPath | None = None,
    parameters: Mapping[str, Any] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    concurrency: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Responses:
    """Give a language model the trials that people had, and return its answers as ratings.

    Args:
        source: The name of a built-in survey, or a table as one or more files or DataFrames. If the
            table contains human answers, each distinct trial is presented once per sample.
        endpoint: The URL of an OpenAI-compatible server, such as http://localhost:8080/v1.
        model: The name of the model that the server should run.
        question: The question, with a `{column}` placeholder for each cell of a trial.
        emotions: The emotions to rate.
        scale: The rating scale, such as `1..9`.
        anchors: The labels of the two ends of `scale`.
        choices: The options to choose one of, instead of `emotions` to rate.
        keep: The columns to copy to the result, in addition to those in `question`.
        samples: The number of requests per trial. Each sample counts as one rater.
        limit: The maximum number of trials, which are sampled at random.
        seed: The seed for that sample, and for the order of the labels in each request.
        out: The rating file to write. Replies are saved next to it as they arrive, so that an
            interrupted run can resume.
        data: The directory of data sets, for a built-in survey.
        parameters: Extra fields of each request, such as `{"reasoning_effort": "low"}`.
        timeout: The timeout of each request in seconds, by default 300.
        retries: The number of retries of a failed request, by default 3.
        concurrency: The number of simultaneous requests, by default 4.
        progress: Whether to log the number of requests and show a progress bar.
        **options: The options for reading a rating file, such as `where` and `rename`.

    Returns:
        The model's response to each request.

    Raises:
        InputError: An option or the table is invalid, `out` belongs to a run with other settings,
            or the endpoint fails persistently.
    """
    chat = ChatClient(parse_connection(endpoint, model, parameters, timeout, retries, concurrency))
    _check_counts(samples, limit, seed)
    output_path = Path(out) if out else None
    if output_path:
        require_writable_format(output_path)
        check_output_paths(
            [output_path, get_replies_path(output_path)], _list_input_files(source, options)
        )
    questionnaire = Questionnaire(
        question=question,
        emotions=emotions,
        scale=scale,
        anchors=anchors,
        choices=choices,
        keep=keep,
    )
    surveys, _ = _load_surveys(to_list(source) or [None], questionnaire, data, options)
    if len(surveys) > 1:
        raise InputError(
            f"a rating file contains one survey, but {len(surveys)} were named. "
            "To run several, use score."
        )
    runner = SurveyRunner(surveys[0].sample_trials(limit, seed), chat, samples, seed, output_path)
    if progress:
        _log_request_count([runner], chat)
    return runner.collect_responses(progress)


def score(
    surveys: SurveySource | Sequence[SurveySource] | None = None,
    *,
    endpoint: str,
    model: str,
    question: str | None = None,
    emotions: Names = None,
    scale: str | Sequence[float] | None = None,
    anchors: Names = None,
    choices: Names = None,
    keep: Names = None,
    theory: ScoredTheory | None = None,
    samples: int = 5,
    limit: int | None = None,
    seed: int = 0,
    out: StrPath | None = None,
    data: StrPath | None = None,
    parameters: Mapping[str, Any] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    concurrency: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Scorecard:
    """Measure how closely a language model's judgments of emotions match people's.

    Args:
        surveys: The names of built-in surveys, or a table of your own participants' answers. By
            default, every built-in survey whose data are available.
        endpoint: The URL of an OpenAI-compatible server.
        model: The name of the model that the server should run.
        question: For a table, the question, as in `survey`.
        emotions: For a table, the emotions to rate.
        scale: The rating scale, such as `1..9`.
        anchors: The labels of the two ends of `scale`.
        choices: For a table, the options to choose one of, instead of `emotions` to rate.
        keep: The columns that define a trial, in addition to those in `question`.
        theory: For a table, a theory to score as well. Its variables must be columns.
        samples: The number of requests per trial. Each sample counts as one rater.
        limit: The maximum number of trials per survey, which are sampled at random.
        seed: The seed for that sample, the order of the labels and the bootstrap.
        out: The directory for the report, and for each survey's rating file and replies.
        data: The directory of data sets, for the built-in surveys.
        parameters: Extra fields of each request, such as `{"reasoning_effort": "low"}`.
        timeout: The timeout of each request in seconds, by default 300.
        retries: The number of retries of a failed request, by default 3.
        concurrency: The number of simultaneous requests, by default 4.
        progress: Whether to log the number of requests and show a progress bar.
        **options: The options for reading a rating file, such as `where` and `rename`.

    Returns:
        The scores of the model, of people and of the theories on each survey.

    Raises:
        InputError: An option or the table is invalid, a survey lacks human answers or has too few
            trials, or the endpoint fails persistently.
    """
    chat = ChatClient(parse_connection(endpoint, model, parameters, timeout, retries, concurrency))
    _check_counts(samples, limit, seed)
    questionnaire = Questionnaire(
        question=question,
        emotions=emotions,
        scale=scale,
        anchors=anchors,
        choices=choices,
        keep=keep,
    )
    full_surveys, notes = _load_surveys(to_list(surveys), questionnaire, data, options)
    sampled_surveys = [
        _prepare_for_scoring(survey.sample_trials(limit, seed), theory) for survey in full_surveys
    ]
    paths = [Path(out, f"{survey.name}.csv") if out else None for survey in sampled_surveys]
    check_output_paths(paths, _list_input_files(surveys, options))
    # The theories run first, so that an error in one is raised before any paid request is sent.
    prepared_surveys, predictions = zip(*map(_run_theories, sampled_surveys), strict=True)
    runners = [
        SurveyRunner(survey, chat, samples, seed, path)
        for survey, path in zip(prepared_surveys, paths, strict=True)
    ]
    if progress:
        _log_request_count(runners, chat)
    scores = {
        runner.survey.name: score_survey(runner.collect_responses(progress), theory_means, seed)
        for runner, theory_means in zip(runners, predictions, strict=True)
    }
    scorecard = Scorecard(model, scores, notes)
    if out:
        scorecard.save_report(Path(out, REPORT_FILENAME))
    return scorecard


def format_preview(
    sources: Sequence[SurveySource],
    *,
    samples: int,
    limit: int | None,
    seed: int,
    data: StrPath | None,
    **options: Any,
) -> str:
    """Format each survey's request count and first prompt, given the keywords of `survey`."""
    questionnaire = Questionnaire(
        **{field.name: options.pop(field.name) for field in fields(Questionnaire)}
    )
    table_options = {
        name: value for name, value in options.items() if name not in _CONNECTION_OPTIONS
    }
    surveys, notes = _load_surveys(sources, questionnaire, data, table_options)
    lines = []
    for survey in surveys:
        requests = build_requests(survey.sample_trials(limit, seed), samples, seed)
        lines += [f"{survey.name}: {len(requests):,} requests, such as:", requests[0].prompt]
    return render_text([*lines, *notes])


def _load_surveys(
    sources: Sequence[Any],
    questionnaire: Questionnaire,
    data_directory: StrPath | None,
    table_options: Mapping[str, Any],
) -> tuple[list[Survey], list[str]]:
    """Return the surveys that `sources` specify, and a note for each one that was skipped.

    Without `sources`, load every built-in survey whose data are available.
    """
    names = [source for source in sources if _is_survey_name(source)]
    for name in names:
        if name not in SURVEY_BUILDERS:
            raise InputError(
                f"{format_unknown_name('survey', name, SURVEY_BUILDERS)} Or give a table's file."
            )
    if len(names) < len(sources):
        if names:
            raise InputError("give either built-in surveys or your own table, not both.")
        return [build_table_survey(list(sources), questionnaire, table_options)], []
    specified_options = [name for name, value in vars(questionnaire).items() if value is not None]
    if unsupported_options := [*specified_options, *table_options]:
        option = unsupported_options[0]
        message = f"a built-in survey does not take {format_option(option)}, which is for tables."
        raise InputError(message, option, option=option)
    if names:
        return [SURVEY_BUILDERS[name](data_directory) for name in dict.fromkeys(names)], []
    surveys, notes = [], []
    for name, build_survey in SURVEY_BUILDERS.items():
        try:
            surveys.append(build_survey(data_directory))
        except InputError as error:
            notes.append(f"{name} was left out: {error}")
    if not surveys:
        raise InputError(f"the data of every built-in survey are unavailable. {notes[0]}")
    return surveys, notes


def _is_survey_name(source: Any) -> bool:
    """Return whether `source` is a built-in name, or a string that cannot be a table's path."""
    if not isinstance(source, str):
        return False
    return source in SURVEY_BUILDERS or not (Path(source).suffix or Path(source).exists())


def _list_input_files(sources: Any, table_options: Mapping[str, Any]) -> list[Path]:
    inputs = [*to_list(sources), *to_list(table_options.get("join"))]
    return [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]


def _check_counts(samples: int, limit: int | None, seed: int) -> None:
    for name, value, minimum in [("samples", samples, 1), ("limit", limit, 1), ("seed", seed, 0)]:
        if value is not None and not (isinstance(value, Integral) and value >= minimum):
            message = f"give an integer of at least {minimum}, not {format_value(value)}."
            raise InputError(message, name, option=name)


def _prepare_for_scoring(survey: Survey, theory: ScoredTheory | None) -> Survey:
    """Check that `survey` can be scored, and add the user's `theory` to it if given."""
    if survey.human_judgments is None:
        columns = format_list(survey.trials[0].form.columns)
        raise InputError(f"the table has no human answers to score against. It lacks {columns}.")
    if len(survey.trials) < MIN_TRIALS:
        raise InputError(f"scores need {MIN_TRIALS} trials or more, not {len(survey.trials)}.")
    if theory is None:
        return survey
    if survey.name in SURVEY_BUILDERS:
        message = (
            f"the built-in survey {format_value(survey.name)} has its own theories. "
            f"{format_option('theory')} is for tables."
        )
        raise InputError(message, "theory", option="theory")
    return add_theory(survey, theory)


def _run_theories(survey: Survey) -> tuple[Survey, dict[str, Floats]]:
    """Return `survey` with updated notes, and each theory's predicted means.

    A built-in survey skips, with a note, any theory that needs a missing extra or model.
    """
    predictions, notes = {}, list(survey.notes)
    for name, predictor in survey.theories.items():
        try:
            predictions[name] = predictor(survey.trials)
        except InputError as error:
            if survey.name not in SURVEY_BUILDERS:
                raise
            notes.append(f"{name} was not scored: {error.problem}")
    return replace(survey, notes=notes), predictions


def _log_request_count(runners: Sequence[SurveyRunner], chat: ChatClient) -> None:
    pending_count = sum(runner.pending_count for runner in runners)
    answered_count = sum(len(runner.requests) for runner in runners) - pending_count
    noun = "request" if pending_count == 1 else "requests"
    message = f"Making {pending_count:,} {noun} to {chat.connection.identity}."
    if answered_count:
        message += f" An earlier run left the replies to {answered_count:,} more."
    # Requests may cost money, so the message must be visible at the default logging level.
    logger.warning("%s", escape_control_characters(message))
