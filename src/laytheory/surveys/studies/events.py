"""Surveys of everyday events, from crowd-enVENT and from Skerry & Saxe (2015)."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from laytheory.core.lexicon import NEUTRAL
from laytheory.core.scale_parsing import DeclaredScale
from laytheory.datasets.events import EventData
from laytheory.datasets.vignettes import Vignettes
from laytheory.scenario.api import predict
from laytheory.surveys.design import (
    DEFAULT_JUDGE,
    Judgments,
    Survey,
    SurveyTrial,
    expand_choice_counts,
)
from laytheory.surveys.forms import ChoiceForm, RatingForm, build_identity_labels
from laytheory.theories.event.glossary import CHOICE_SCALE, RATING_SCALE
from laytheory.utils.arrays import Floats
from laytheory.utils.files import StrPath


def build_events_survey(data_directory: StrPath | None) -> Survey:
    """Build the survey in which raters choose the emotion of a crowd-enVENT event's writer."""
    dataset = EventData.read(data_directory)
    form = ChoiceForm(build_identity_labels(CHOICE_SCALE.emotions) | {NEUTRAL: "no emotion"})
    trials = [
        SurveyTrial(
            values={"event": text_id, "story": text},
            question=(
                "Someone described an event in their life. Any words for emotions have been "
                f"replaced with dots.\n\n{text}\n\nWhat do you think they felt at the time?"
            ),
            form=form,
        )
        for text_id, text in zip(
            dataset.test.text_id.tolist(), dataset.test.masked_text, strict=True
        )
    ]
    counts = np.eye(len(CHOICE_SCALE.emotions))[dataset.reader_emotions].sum(axis=1)
    return Survey(
        name="events",
        title="what the writer of an everyday event felt (Troiano, Oberländer & Klinger 2023)",
        trials=trials,
        columns=CHOICE_SCALE.emotions,
        human_judgments=expand_choice_counts(counts),
        theories={DEFAULT_JUDGE: partial(_predict_emotions, "choice")},
        notes=[
            "The paper's model published no answers to single events. laytheory was fitted to "
            "these events among others, which flatters it."
        ],
    )


def build_vignettes_survey(data_directory: StrPath | None) -> Survey:
    """Build the survey in which raters rate the emotions of a vignette's protagonist."""
    dataset = Vignettes.read(data_directory)
    scale = DeclaredScale(float(RATING_SCALE.levels[0]), float(RATING_SCALE.levels[-1]))
    form = RatingForm(build_identity_labels(RATING_SCALE.emotions), scale)
    return Survey(
        name="vignettes",
        title="how strongly the person in a short story feels (Skerry & Saxe 2015)",
        trials=[
            SurveyTrial(
                {"story": story}, f"{story}\nHow strongly does Anna feel each emotion?", form
            )
            for story in dataset.stories
        ],
        columns=RATING_SCALE.emotions,
        human_judgments=_expand_rating_counts(dataset.counts),
        theories={DEFAULT_JUDGE: partial(_predict_emotions, "ratings")},
        notes=[
            "The paper has no model of these ratings. laytheory was fitted to them, which "
            "flatters it."
        ],
    )


def _expand_rating_counts(counts: Floats) -> Judgments:
    """Expand `counts[story, emotion, level]` to individual responses.

    A row does not correspond to one observer, which is harmless because every measure treats each
    emotion separately.
    """
    cumulative_counts = counts.cumsum(axis=-1)
    panel_sizes = cumulative_counts[..., -1].max(axis=1).astype(np.intp)
    story_indices = np.repeat(np.arange(len(counts)), panel_sizes)
    ranks = np.concatenate([np.arange(size) for size in panel_sizes])
    # The rating of rank k is the first level at which more than k ratings have been counted.
    levels = (cumulative_counts[story_indices] <= ranks[:, None, None]).sum(axis=-1)
    return Judgments(story_indices, np.append(RATING_SCALE.values, np.nan)[levels])


def _predict_emotions(readout: str, trials: Sequence[SurveyTrial]) -> Floats:
    scenarios = [{"situation": {"story": trial.values["story"]}} for trial in trials]
    results = predict(scenarios, theory="event", readout=readout)
    return np.array([list(result.means.values()) for result in results])
