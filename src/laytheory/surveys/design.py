"""A survey's trials, with the judgments of people and theories on those trials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from laytheory.surveys.forms import CHOICE_COLUMN, AnswerForm, ChoiceForm, FormAnswers
from laytheory.utils.arrays import Floats, Ints

PAPER_JUDGE, DEFAULT_JUDGE = "the paper's model", "laytheory"

type Preset = Literal["paper"] | None


@dataclass(frozen=True)
class SurveyTrial:
    """One question of a survey.

    Attributes:
        values: The trial's cells in the rating file, by column.
        question: The text of the question.
        form: The format of the answer.
        group: A label shared by variants of one stimulus, which are resampled together.
    """

    values: Mapping[str, Any]
    question: str
    form: AnswerForm
    group: str | None = None


@dataclass(frozen=True)
class Judgments:
    """Responses to the trials of a survey.

    Attributes:
        trial_indices: The trial of each response.
        values: An array of shape `[response, column]`. A column is either a rated item, or an
            option that is 1 if chosen and 0 otherwise. NaN marks a missing rating, or an option
            that the trial did not offer.
    """

    trial_indices: Ints
    values: Floats

    def select_trials(self, selected_indices: Ints) -> Judgments:
        """Return the responses to the ascending `selected_indices`, renumbering trials from 0."""
        mask = np.isin(self.trial_indices, selected_indices)
        return Judgments(
            np.searchsorted(selected_indices, self.trial_indices[mask]), self.values[mask]
        )


# A function from trials to a theory's mean judgments, of shape `[trial, column]`.
type TrialPredictor = Callable[[Sequence[SurveyTrial]], Floats]


@dataclass(frozen=True)
class Survey:
    """A set of trials, with any judgments that a model's answers are scored against.

    Attributes:
        columns: The names of the columns of every `Judgments.values` array.
        theories: The theories that are scored for comparison, by name.
        rescale: A function from ratings of shape `[response, column]` to the scored quantity.
    """

    name: str
    title: str
    trials: Sequence[SurveyTrial]
    columns: Sequence[str]
    human_judgments: Judgments | None = None
    theories: Mapping[str, TrialPredictor] = field(default_factory=dict)
    notes: Sequence[str] = ()
    rescale: Callable[[Floats], Floats] = np.asarray

    @property
    def is_choice(self) -> bool:
        return isinstance(self.trials[0].form, ChoiceForm)

    def sample_trials(self, limit: int | None, seed: int) -> Survey:
        """Return a survey of at most `limit` trials, sampled from those that people judged.

        The sample for a larger `limit` contains that for a smaller one, so saved replies are
        reused.
        """
        if limit is None or limit >= len(self.trials):
            return self
        rated_indices = (
            np.unique(self.human_judgments.trial_indices)
            if self.human_judgments
            else np.arange(len(self.trials))
        )
        selected_indices = np.sort(np.random.default_rng(seed).permutation(rated_indices)[:limit])
        human_judgments = (
            self.human_judgments.select_trials(selected_indices) if self.human_judgments else None
        )
        note = f"This is a sample of {len(selected_indices):,} of the {len(self.trials):,} trials."
        trials = [self.trials[index] for index in selected_indices.tolist()]
        return replace(
            self, trials=trials, human_judgments=human_judgments, notes=[note, *self.notes]
        )


def to_judgment_row(form: AnswerForm, answers: FormAnswers, columns: Sequence[str]) -> list[float]:
    """Convert one response to a row of `Judgments.values`."""
    if isinstance(form, ChoiceForm):
        answers = {option: float(option == answers[CHOICE_COLUMN]) for option in form.labels}
    return [answers.get(column, np.nan) for column in columns]


def expand_choice_counts(counts: Floats) -> Judgments:
    """Expand `counts[trial, option]` to one response per person. NaN means not offered."""
    trial_indices, option_indices = np.nonzero(np.nan_to_num(counts))
    person_counts = counts[trial_indices, option_indices].astype(np.intp)
    trial_indices = trial_indices.repeat(person_counts)
    option_indices = option_indices.repeat(person_counts)
    values = np.where(
        np.isnan(counts[trial_indices]), np.nan, np.eye(counts.shape[1])[option_indices]
    )
    return Judgments(trial_indices, values)
