"""A language model's responses to a survey."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from laytheory.core.results.result import Displayable, format_notes
from laytheory.llm.completions import format_error_counts
from laytheory.surveys.design import Judgments, Survey, to_judgment_row
from laytheory.surveys.forms import FormAnswers
from laytheory.tabular.writer import save_dataframe
from laytheory.utils.display import DisplayPart
from laytheory.utils.files import StrPath

RATER_COLUMN, UNUSABLE_COLUMN = ADDED_COLUMNS = ("rater", "unusable")
FAILED = "failed"


@dataclass(frozen=True)
class SurveyResponse:
    """The outcome of one request: its `answers`, or else a `failure_reason`.

    Attributes:
        reply: The model's text, or the error message if the request failed.
    """

    trial_index: int
    sample_index: int
    prompt: str
    reply: str
    answers: FormAnswers
    failure_reason: str | None


@dataclass(frozen=True, repr=False)
class Responses(Displayable):
    """A model's responses to a survey, in which each sample counts as one rater.

    Attributes:
        survey: The survey that was run.
        model: The name of the model.
        responses: The prompt, reply and parsed answers of each request.
        notes: Notes on the run, such as request parameters that the server rejected.
    """

    survey: Survey
    model: str
    responses: Sequence[SurveyResponse]
    notes: Sequence[str] = ()

    @property
    def unusable(self) -> dict[str, int]:
        """The number of replies without a valid answer, by failure reason."""
        reasons = (response.failure_reason for response in self.responses)
        return dict(Counter(filter(None, reasons)))

    @property
    def ok(self) -> bool:
        """Whether every request succeeded and at least one reply was usable."""
        return FAILED not in self.unusable and sum(self.unusable.values()) < len(self.responses)

    @property
    def sample_count(self) -> int:
        """The number of requests per trial."""
        return len(self.responses) // len(self.survey.trials)

    @property
    def summary(self) -> str:
        """A line that counts the trials, the samples and the unusable replies."""
        summary = (
            f"Trials: {len(self.survey.trials):,}. Samples of each: {self.sample_count:,}. "
            f"Unusable replies: {sum(self.unusable.values()):,} of {len(self.responses):,}"
            f"{format_error_counts(self.unusable)}"
        )
        errors = [
            response.reply for response in self.responses if response.failure_reason == FAILED
        ]
        return f"{summary} In the first that failed, {errors[0]}" if errors else summary

    def to_judgments(self) -> Judgments:
        """Convert the usable responses to arrays for scoring.

        Returns:
            The trial index and the values of each usable response.
        """
        usable = [response for response in self.responses if not response.failure_reason]
        trials, columns = self.survey.trials, self.survey.columns
        rows = [
            to_judgment_row(trials[response.trial_index].form, response.answers, columns)
            for response in usable
        ]
        return Judgments(
            np.array([response.trial_index for response in usable], dtype=np.intp),
            np.array(rows).reshape(len(rows), len(columns)),
        )

    def to_records(self) -> list[dict[str, Any]]:
        """Convert the responses to the rows of a rating table.

        Returns:
            A mapping from column to cell for each request.
        """
        rows = []
        for response in self.responses:
            trial = self.survey.trials[response.trial_index]
            answers = {name: response.answers.get(name) for name in trial.form.columns}
            rater = f"{self.model} #{response.sample_index + 1}"
            rows.append(
                {
                    RATER_COLUMN: rater,
                    **trial.values,
                    **answers,
                    UNUSABLE_COLUMN: response.failure_reason,
                }
            )
        return rows

    def to_frame(self) -> pd.DataFrame:
        """Convert the responses to a rating table.

        Returns:
            A table with a row for each request. An unusable reply has blank answers.
        """
        return pd.DataFrame(self.to_records())

    def save(self, path: StrPath) -> None:
        """Write the rating table to a file.

        Args:
            path: The output path, whose suffix selects the format.

        Raises:
            InputError: The format is unsupported, or the file cannot be written.
        """
        save_dataframe(self.to_frame(), path)

    def to_data(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "trials": len(self.survey.trials),
            "requests": len(self.responses),
            "unusable": self.unusable,
            "notes": [*self.survey.notes, *self.notes],
            "ratings": self.to_records(),
        }

    def to_display_parts(self) -> list[DisplayPart]:
        return [self.summary, *format_notes([*self.survey.notes, *self.notes])]
