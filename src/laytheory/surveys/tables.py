"""Construction of a survey from a user's table of trials or of human ratings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from laytheory.core.scale_parsing import DeclaredScale
from laytheory.fitting.rating_loader import parse_read_options, resolve_scale, split_names
from laytheory.scenario.api import predict
from laytheory.surveys.design import (
    DEFAULT_JUDGE,
    Judgments,
    Survey,
    SurveyTrial,
    TrialPredictor,
    to_judgment_row,
)
from laytheory.surveys.forms import (
    CHOICE_COLUMN,
    AnswerForm,
    ChoiceForm,
    RatingForm,
    build_identity_labels,
)
from laytheory.surveys.responses import ADDED_COLUMNS
from laytheory.surveys.templates import QuestionTemplate
from laytheory.tabular.cleaner import ColumnRoles
from laytheory.tabular.column_matching import ROW_COLUMN, SOURCE_COLUMN
from laytheory.tabular.ratings import Ratings
from laytheory.tabular.reader import RatingsReader
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_list, format_value, prefix_error_path
from laytheory.utils.options import format_option
from laytheory.utils.text import normalize_text

type Names = Sequence[str] | str | None

_MAX_LABELS = 200


@dataclass(frozen=True)
class Questionnaire:
    """The question and answer format for each row of a table. `survey` documents the fields."""

    question: str | None = None
    emotions: Names = None
    scale: str | Sequence[float] | None = None
    anchors: Names = None
    choices: Names = None
    keep: Names = None

    def build_form(self) -> AnswerForm:
        """Validate the fields and return the answer form that they specify."""
        if bool(self.emotions) == bool(self.choices):
            raise InputError(
                f"give either {format_option('emotions')} with {format_option('scale')}, "
                f"or {format_option('choices')}."
            )
        if self.choices:
            if self.scale or self.anchors:
                raise InputError(
                    f"{format_option('choices')} cannot be combined with {format_option('scale')} "
                    f"or {format_option('anchors')}.",
                    option="choices",
                )
            return ChoiceForm(_parse_labels(self.choices, "choices", min_count=2))
        if not self.scale:
            raise InputError("ratings need their scale, such as 1..9.", "scale", option="scale")
        labels = _parse_labels(self.emotions or (), "emotions", min_count=1)
        form = RatingForm(labels, DeclaredScale.parse(self.scale))
        if not self.anchors and form.scale.low < 0:
            message = (
                f"the scale {format_value(self.scale)} has negative levels, so its ends need "
                "labels, such as 'very unpleasant,very pleasant'."
            )
            raise InputError(message, "anchors", option="anchors")
        if not self.anchors:
            return form
        if len(anchors := split_names(self.anchors)) != 2:
            message = (
                "give two labels for the ends of the scale, such as 'not at all,very', "
                f"not {format_value(self.anchors)}."
            )
            raise InputError(message, "anchors", option="anchors")
        return replace(form, anchors=(anchors[0], anchors[1]))


def build_table_survey(
    data: Any, questionnaire: Questionnaire, table_options: Mapping[str, Any]
) -> Survey:
    """Build a survey with a trial per row, or per distinct stimulus if `data` contains answers."""
    if not questionnaire.question:
        raise InputError(
            f"a table requires {format_option('question')}, with a {{column}} placeholder for "
            "each cell to insert.",
            option="question",
        )
    template, form = QuestionTemplate(questionnaire.question), questionnaire.build_form()
    trial_columns = list(dict.fromkeys([*template.columns, *split_names(questionnaire.keep or ())]))
    reserved = set(map(normalize_text, [*form.columns, *ADDED_COLUMNS]))
    if conflicts := [name for name in trial_columns if normalize_text(name) in reserved]:
        message = "the results will have another column of this name. Rename it."
        raise InputError(message, conflicts[0])

    answer_columns = set(map(normalize_text, form.columns))
    reader = RatingsReader(
        data,
        trial_columns,
        parse_read_options(table_options),
        lambda name: normalize_text(name) in answer_columns,
    )
    column_indices = {
        normalize_text(name): index for index, name in enumerate(reader.list_columns())
    }
    has_answers = bool(answer_columns & column_indices.keys())
    if not (questionnaire.keep or has_answers):
        # By default, a table of trials passes all its other columns through to the result.
        excluded = reserved | set(
            map(normalize_text, [*trial_columns, SOURCE_COLUMN, ROW_COLUMN, ""])
        )
        trial_columns += [
            name for name in reader.list_columns() if normalize_text(name) not in excluded
        ]
    trial_columns.sort(
        key=lambda name: column_indices.get(normalize_text(name), len(column_indices))
    )
    if has_answers:
        return _build_ratings_survey(reader, trial_columns, template, form)
    table = reader.read_columns(trial_columns, ColumnRoles(identifiers=trial_columns))
    trials = _build_trials(table, trial_columns, template, form)
    notes = [*table.notes, f"Each row is a trial, with the columns {format_list(trial_columns)}."]
    return Survey("ratings", "Your trials", trials, list(form.labels), notes=notes)


def add_theory(survey: Survey, theory: Any) -> Survey:
    """Return `survey` with `theory` as a judge. The theory's variables are the trials' columns."""
    return replace(survey, theories={DEFAULT_JUDGE: _build_predictor(survey, theory)})


def _parse_labels(names: Sequence[str] | str, option: str, min_count: int) -> dict[str, str]:
    labels = split_names(names)
    if not min_count <= len(set(map(normalize_text, labels))) == len(labels) <= _MAX_LABELS:
        message = f"give {min_count} to {_MAX_LABELS} distinct labels, not {format_value(names)}."
        raise InputError(message, option, option=option)
    return build_identity_labels(labels)


def _build_ratings_survey(
    reader: RatingsReader, trial_columns: list[str], template: QuestionTemplate, form: AnswerForm
) -> Survey:
    """Build a survey from human answers. Other columns may be personal data and are not read."""
    if isinstance(form, RatingForm):
        roles = ColumnRoles(identifiers=trial_columns, ratings=form.columns)
    else:
        roles = ColumnRoles(identifiers=trial_columns, categories=form.columns)
    table = reader.read_columns([*trial_columns, *form.columns], roles)
    table = table.drop_unrated_rows(form.columns)
    stimuli = pd.DataFrame({name: table.encode_identifiers(name)[0] for name in trial_columns})
    trial_indices = np.asarray(stimuli.groupby(trial_columns, sort=False).ngroup(), dtype=np.intp)
    first_rows = np.unique(trial_indices, return_index=True)[1]
    trials = _build_trials(table.select_rows(first_rows), trial_columns, template, form)
    human_judgments = Judgments(trial_indices, _read_human_answers(table, form))
    notes = [*table.notes, f"The {len(table):,} rows hold {len(trials):,} distinct trials."]
    return Survey(
        "ratings", "Your ratings", trials, list(form.labels), human_judgments, notes=notes
    )


def _read_human_answers(table: Ratings, form: AnswerForm) -> Floats:
    options = list(form.labels)
    if isinstance(form, RatingForm):
        ratings = np.column_stack([table.get_numbers(name) for name in options])
        # This raises InputError for any rating that is off the scale.
        resolve_scale(form.scale, table, options, ratings, is_discrete=False)
        return ratings
    choices = table.get_texts(CHOICE_COLUMN, options)
    table.reject_invalid_rows(
        ~np.isin(choices, options), CHOICE_COLUMN, choices, f"is not one of {format_list(options)}."
    )
    return np.array([to_judgment_row(form, {CHOICE_COLUMN: option}, options) for option in choices])


def _build_trials(
    table: Ratings, columns: list[str], template: QuestionTemplate, form: AnswerForm
) -> list[SurveyTrial]:
    if not len(table):
        raise InputError("the table has no trials.", source=table.file_names[0])
    frame = pd.DataFrame({name: table.get_categories(name) for name in columns})
    trials = []
    for row_index, cells in enumerate(frame.astype(object).where(frame.notna(), None).to_numpy()):
        values = dict(zip(columns, cells, strict=True))
        try:
            trials.append(SurveyTrial(values, template.render(values), form))
        except InputError as error:
            error.source = table.format_location(row_index)
            raise
    return trials


def _build_predictor(survey: Survey, theory: Any) -> TrialPredictor:
    """Return a function that predicts with `theory` and rescales its means to the survey's form."""
    form = survey.trials[0].form

    def predict_means(trials: Sequence[SurveyTrial]) -> Floats:
        with prefix_error_path("theory"):
            results = predict(pd.DataFrame([trial.values for trial in trials]), theory=theory)
            scale = results[0].scale
            if scale.exclusive != survey.is_choice:
                kind = "choices" if scale.exclusive else "ratings"
                raise InputError(f"{format_value(theory)} predicts {kind}, unlike this survey.")
            means = np.array([[result[name] for name in survey.columns] for result in results])
        if isinstance(form, ChoiceForm):
            return means / means.sum(axis=1, keepdims=True)
        positions = (means - scale.levels[0]) / scale.span
        return form.scale.low + positions * (form.scale.high - form.scale.low)

    return predict_means
