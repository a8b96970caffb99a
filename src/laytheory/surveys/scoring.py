"""Scoring of a model on one survey, together with people, theories and a random baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from laytheory.core.results.result import format_notes
from laytheory.surveys import measures
from laytheory.surveys.design import Judgments, Survey
from laytheory.surveys.forms import RatingForm
from laytheory.surveys.measures import AGREEMENT, RMSE, HumanPanel, PairedSums, R
from laytheory.surveys.responses import Responses
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.display import DisplayPart, TextTable

POOLED_JUDGE, SINGLE_SAMPLE_JUDGE = "the model, samples pooled", "the model, one sample"
PERSON_JUDGE, CEILING_JUDGE, RANDOM_JUDGE = "one person", "noise ceiling", "chance"
MIN_TRIALS = 5

_RANDOM_RESPONSE_COUNT = 4000


class ScoreEstimate(NamedTuple):
    """A score with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        # Adding 0.0 converts -0.0 to 0.0.
        value, low, high = (round(number, 2) + 0.0 for number in self)
        return f"{value:.2f} [{low:.2f}, {high:.2f}]"


@dataclass(frozen=True)
class SurveyScores:
    """The scores of every judge on one survey.

    Attributes:
        scores: The estimates by judge and measure. Empty if too few trials have a usable reply.
        gap_to_one_person: The first measure for one sample of the model, minus that for one person.
        means: The model's means and people's means, each of shape `[trial, column]`.
    """

    responses: Responses
    trial_count: int
    notes: Sequence[str]
    scores: Mapping[str, Mapping[str, ScoreEstimate]] = field(default_factory=dict)
    gap_to_one_person: ScoreEstimate | None = None
    means: tuple[Floats, Floats] | None = None

    @property
    def measures(self) -> list[str]:
        return _select_measures(self.responses.survey)

    @property
    def verdict(self) -> str:
        gap = self.gap_to_one_person
        if gap is None:
            return "There is no comparison with one person."
        difference = f"the difference in {self.measures[0]} is {gap}"
        if gap.low <= 0 <= gap.high:
            return f"One sample may be above or below one person: {difference}."
        return f"One sample is {'below' if gap.high < 0 else 'above'} one person: {difference}."

    def to_display_parts(self) -> list[DisplayPart]:
        survey = self.responses.survey
        title = f"{survey.name}: {survey.title}"
        rows = [[judge, *map(str, scores.values())] for judge, scores in self.scores.items()]
        table = TextTable(title, ["judge", *self.measures], rows) if rows else title
        return [table, f"{self.verdict}\n{self.responses.summary}", *format_notes(self.notes)]

    def to_records(self) -> list[dict[str, Any]]:
        survey_column = {"survey": self.responses.survey.name}
        return [
            survey_column | {"judge": judge, "measure": measure, **estimate._asdict()}
            for judge, scores in self.scores.items()
            for measure, estimate in scores.items()
        ]

    def to_data(self) -> dict[str, Any]:
        gap = self.gap_to_one_person
        return {
            "survey": self.responses.survey.name,
            "trials": self.trial_count,
            "requests": len(self.responses.responses),
            "unusable": self.responses.unusable,
            "scores": {
                judge: {measure: estimate._asdict() for measure, estimate in scores.items()}
                for judge, scores in self.scores.items()
            },
            "gap_to_one_person": gap._asdict() if gap else None,
            "notes": list(self.notes),
        }


def score_survey(
    responses: Responses, theory_means: Mapping[str, Floats], seed: int
) -> SurveyScores:
    """Score every judge on the trials that have both human judgments and a usable reply.

    Args:
        responses: The model's responses.
        theory_means: Each theory's means, of shape `[trial, column]`, by name.
        seed: The seed for the bootstrap and the simulated baselines.
    """
    survey, usable_judgments = responses.survey, responses.to_judgments()
    assert survey.human_judgments is not None
    notes = [*survey.notes, *responses.notes]
    rated_trials = np.unique(survey.human_judgments.trial_indices)
    shared_trials = np.intersect1d(rated_trials, usable_judgments.trial_indices)
    if len(shared_trials) < MIN_TRIALS:
        notes.append(f"Scores need usable replies to at least {MIN_TRIALS} trials.")
        return SurveyScores(responses, len(shared_trials), notes)
    if len(shared_trials) < len(rated_trials):
        notes.append(
            f"Every judge is scored on the {len(shared_trials):,} trials with a usable reply."
        )

    rng = np.random.default_rng(seed)
    model_judgments, human_judgments = (
        _rescale_judgments(survey, judgments.select_trials(shared_trials))
        for judgments in (usable_judgments, survey.human_judgments)
    )
    panel = HumanPanel(human_judgments, len(shared_trials))
    model_means = panel.average_by_trial(model_judgments)
    sums_by_judge: dict[str, PairedSums] = {}
    if responses.sample_count > 1:
        sums_by_judge[POOLED_JUDGE] = panel.compare_means(model_means)
    sums_by_judge[SINGLE_SAMPLE_JUDGE] = panel.compare_judgments(model_judgments)
    if panel.count_by_trial(human_judgments).max() > 1:
        sums_by_judge |= {
            PERSON_JUDGE: panel.compare_leave_one_out(),
            CEILING_JUDGE: panel.estimate_noise_ceiling(survey.is_choice, rng),
        }
    else:
        notes.append("No trial was judged by two people, so people cannot be scored.")
    sums_by_judge |= {
        name: panel.compare_means(means[shared_trials]) for name, means in theory_means.items()
    }
    sums_by_judge[RANDOM_JUDGE] = _compute_random_baseline(survey, panel, rng)

    measure_names = _select_measures(survey)
    group_ids = _assign_bootstrap_groups(survey, shared_trials.tolist())
    draws = measures.bootstrap_scores(sums_by_judge, measure_names, group_ids, rng)
    gap_to_one_person = None
    if PERSON_JUDGE in draws:
        primary_measure = measure_names[0]
        gap_to_one_person = _summarize_draws(
            draws[SINGLE_SAMPLE_JUDGE][primary_measure] - draws[PERSON_JUDGE][primary_measure]
        )
    return SurveyScores(
        responses=responses,
        trial_count=len(shared_trials),
        notes=notes,
        scores={
            judge: {measure: _summarize_draws(draws[judge][measure]) for measure in measure_names}
            for judge in sums_by_judge
        },
        gap_to_one_person=gap_to_one_person,
        means=(model_means, panel.average_by_trial(human_judgments)),
    )


def _assign_bootstrap_groups(survey: Survey, trial_indices: list[int]) -> Ints:
    """Return each trial's group ID. With too few groups to resample, each trial is its own."""
    labels = [survey.trials[index].group or f"trial {index}" for index in trial_indices]
    group_ids = pd.factorize(pd.Series(labels))[0]
    return np.arange(len(trial_indices)) if group_ids.max() + 1 < MIN_TRIALS else group_ids


def _select_measures(survey: Survey) -> list[str]:
    return [AGREEMENT, R] if survey.is_choice else [R, RMSE]


def _rescale_judgments(survey: Survey, judgments: Judgments) -> Judgments:
    return replace(judgments, values=survey.rescale(judgments.values))


def _compute_random_baseline(
    survey: Survey, panel: HumanPanel, rng: np.random.Generator
) -> PairedSums:
    """Return the sums of a judge that picks an option or a scale level uniformly at random."""
    form = survey.trials[0].form
    if not isinstance(form, RatingForm):
        # A constant mean makes every option tie.
        return measures.compute_random_judge_sums(panel, mean=1, variance=0)
    low, high = form.scale.low, form.scale.high
    levels = np.linspace(low, high, round((high - low) / form.step) + 1 if form.step else 101)
    answers = survey.rescale(rng.choice(levels, (_RANDOM_RESPONSE_COUNT, len(survey.columns))))
    return measures.compute_random_judge_sums(panel, float(answers.mean()), float(answers.var()))


def _summarize_draws(scores: Floats) -> ScoreEstimate:
    """Summarize `scores`, which contains the observed score and then the bootstrap draws."""
    low, high = np.quantile(scores[1:], [0.025, 0.975]).tolist()
    return ScoreEstimate(float(scores[0]), low, high)
