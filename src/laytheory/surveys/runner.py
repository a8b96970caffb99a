"""Sending of a survey's requests, with a journal of replies from which a run can resume."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from laytheory.llm.chat import ChatClient
from laytheory.llm.completions import strip_reasoning
from laytheory.llm.reply_parsing import is_declined
from laytheory.llm.structured_output import build_response_format
from laytheory.surveys.design import Survey
from laytheory.surveys.forms import AnswerForm, FormAnswers, UnusableReplyError, shuffle_labels
from laytheory.surveys.responses import FAILED, Responses, SurveyResponse
from laytheory.utils.cache import compute_digest
from laytheory.utils.errors import InputError, ItemError, format_value
from laytheory.utils.options import format_option
from laytheory.utils.parallel import create_thread_mapper
from laytheory.utils.resumable_jobs import Journal, Record, run_resumable

MAX_REQUESTS = 1_000_000

_MAX_CONSECUTIVE_FAILURES = 20
# A token limit cannot affect a complete reply, so a run may resume with a different limit.
_TOKEN_LIMIT_PARAMETERS = ("max_tokens", "max_completion_tokens")
_REJECTED_PARAMETER_NOTES = {
    "response_format": "The server has no structured output, so the prompt alone asked for JSON.",
    "temperature": "The server rejected a temperature of 1, so its own was used.",
}


@dataclass(frozen=True)
class SurveyRequest:
    """One sample of one trial. Its `key` is unchanged when other trials or samples are added."""

    trial_index: int
    sample_index: int
    key: str
    question: str
    form: AnswerForm

    @property
    def prompt(self) -> str:
        return f"{self.question}\n\n{self.form.instruction}"


def build_requests(survey: Survey, sample_count: int, seed: int) -> list[SurveyRequest]:
    """Build a request per sample and trial. Each is a separate conversation, for independence."""
    if len(survey.trials) * sample_count > MAX_REQUESTS:
        raise InputError(
            f"{sample_count:,} samples of {len(survey.trials):,} trials would make over "
            f"{MAX_REQUESTS:,} requests. Lower {format_option('samples')} or the trial count.",
            option="samples",
        )
    return [
        request
        for sample_index in range(sample_count)
        for request in _iter_sample_requests(survey, sample_index, seed)
    ]


def _iter_sample_requests(survey: Survey, sample_index: int, seed: int) -> Iterator[SurveyRequest]:
    prompt_counts: Counter[str] = Counter()
    for trial_index, trial in enumerate(survey.trials):
        prompt = trial.question + trial.form.instruction
        prompt_counts[prompt] += 1
        key = compute_digest(prompt, prompt_counts[prompt], sample_index, seed)
        form = shuffle_labels(trial.form, np.random.default_rng(int(key, 16)))
        yield SurveyRequest(trial_index, sample_index, key, trial.question, form)


def get_replies_path(ratings_path: Path) -> Path:
    """Return the path of the journal that accompanies the rating file `ratings_path`."""
    return ratings_path.with_suffix(".replies.jsonl")


class SurveyRunner:
    """One run of a survey on a model. With `output_path`, replies are journaled next to it."""

    def __init__(
        self,
        survey: Survey,
        chat: ChatClient,
        sample_count: int,
        seed: int,
        output_path: Path | None,
    ) -> None:
        self.survey, self.requests = survey, build_requests(survey, sample_count, seed)
        self._chat, self._output_path = chat, output_path
        self._consecutive_failures = 0
        connection = chat.connection
        parameters = {
            name: value
            for name, value in connection.parameters.items()
            if name not in _TOKEN_LIMIT_PARAMETERS
        }
        settings = {"endpoint": connection.base_url, "model": connection.model}
        self._journal, self._model_fingerprint = None, None
        if output_path:
            self._journal = Journal(
                get_replies_path(output_path), settings | {"parameters": parameters}
            )
            self._model_fingerprint = chat.fetch_model_fingerprint()
            recorded_fingerprints = {
                record.get("model_fingerprint")
                for record in self._journal.completed_records.values()
            }
            if self._model_fingerprint and recorded_fingerprints - {None, self._model_fingerprint}:
                message = (
                    "the saved replies came from a different model than the one now served as "
                    f"{format_value(connection.model)}. Choose another output name."
                )
                raise InputError(message, source=str(get_replies_path(output_path)))

    @property
    def pending_count(self) -> int:
        """The number of requests that have no saved reply."""
        completed = self._journal.completed_records if self._journal else {}
        return sum(request.key not in completed for request in self.requests)

    def collect_responses(self, show_progress: bool) -> Responses:
        """Send the pending requests, save the rating file if any, and return all responses."""
        records = run_resumable(
            self._send_request,
            self.requests,
            get_key=lambda request: request.key,
            journal=self._journal,
            mapper=create_thread_mapper(self._chat.connection.concurrency),
            progress=show_progress,
            title=self.survey.name,
        )
        responses = list(map(_build_response, self.requests, records, strict=True))
        rejected_parameters = {name for record in records for name in record.get("declined", ())}
        notes = [_REJECTED_PARAMETER_NOTES[name] for name in sorted(rejected_parameters)]
        result = Responses(self.survey, self._chat.connection.model, responses, notes)
        if self._output_path:
            result.save(self._output_path)
        return result

    def _send_request(self, request: SurveyRequest) -> Record:
        record: Record = {"sample": request.sample_index + 1, "prompt": request.prompt}
        # At a temperature of 1, the samples follow the model's own distribution.
        optional_parameters = {
            "temperature": 1,
            "response_format": build_response_format(request.form.schema),
        }
        try:
            reply = self._chat.request_reply(request.prompt, optional_parameters)
        except ItemError as error:
            self._consecutive_failures += 1
            if self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
                message = (
                    f"{_MAX_CONSECUTIVE_FAILURES} requests in a row failed. In the last, {error}"
                )
                raise InputError(message, source=self._chat.connection.base_url) from None
            return record | {"error": error.problem}
        self._consecutive_failures = 0
        record["reply"] = reply.text
        if self._model_fingerprint:
            record["model_fingerprint"] = self._model_fingerprint
        if self._chat.rejected_parameters:
            record["declined"] = sorted(self._chat.rejected_parameters)
        failure_reason: str | None = reply.error_kind
        if not failure_reason and _parse_reply(request.form, reply.text)[1] == "refused":
            failure_reason = "refused"
        # On resuming, the journal retries every record whose `parsed` is False.
        return record | {"parsed": False, "fault": failure_reason} if failure_reason else record


def _parse_reply(form: AnswerForm, reply: str) -> tuple[FormAnswers, str | None]:
    """Return the answers in a complete reply and None, or no answers and the failure reason."""
    text = strip_reasoning(reply)
    try:
        return form.parse_reply(text), None
    except UnusableReplyError as error:
        return {}, "refused" if is_declined(text) else str(error)


def _build_response(request: SurveyRequest, record: Record) -> SurveyResponse:
    answers: FormAnswers = {}
    failure_reason = FAILED if "error" in record else record.get("fault")
    if not failure_reason:
        answers, failure_reason = _parse_reply(request.form, record["reply"])
    return SurveyResponse(
        trial_index=request.trial_index,
        sample_index=request.sample_index,
        prompt=request.prompt,
        reply=record.get("error") or record["reply"],
        answers=answers,
        failure_reason=failure_reason,
    )
