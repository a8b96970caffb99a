"""The emotion items of Gandhi et al. (2024): short stories of goals and expectations."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from laytheory.datasets.stories import read_stories
from laytheory.perception.questions import Question
from laytheory.perception.settings import parse_settings
from laytheory.surveys.design import DEFAULT_JUDGE, Survey, SurveyTrial, expand_choice_counts
from laytheory.surveys.forms import ChoiceForm, build_identity_labels
from laytheory.text.labels import resolve_label
from laytheory.utils.arrays import Floats, normalize
from laytheory.utils.extras import require_extra
from laytheory.utils.files import StrPath


def build_stories_survey(data_directory: StrPath | None) -> Survey:
    """Build the survey in which raters choose how the person in a story feels."""
    stories = read_stories(data_directory)
    answers = sorted({answer for story in stories for answer in story["answers"]})
    counts = np.full((len(stories), len(answers)), np.nan)
    trials = []
    for row_index, story in enumerate(stories):
        counts[row_index, list(map(answers.index, story["answers"]))] = story["human_counts"]
        trials.append(
            SurveyTrial(
                values={
                    "item": story["id"],
                    "story": story["story"],
                    "question": story["question"],
                },
                question=f"{story['story']}\n{story['question']}",
                form=ChoiceForm(build_identity_labels(story["answers"])),
                group=f"{story['domain']} {story['scenario']}",
            )
        )
    return Survey(
        name="stories",
        title="how the person in a story feels (Gandhi et al. 2024)",
        trials=trials,
        columns=answers,
        human_judgments=expand_choice_counts(counts),
        theories={DEFAULT_JUDGE: partial(_predict_choices, answers)},
        notes=[
            "The paper tested language models, and has no model of its own. laytheory's default "
            "reasoner cannot work out a feeling from goals, which these stories call for."
        ],
    )


def _predict_choices(answers: list[str], trials: Sequence[SurveyTrial]) -> Floats:
    """Return the default reasoner's choices, one-hot with shape `[trial, answer]`.

    As in the replication of this study, tied answers share the weight.
    """
    require_extra("vision", "judging the stories")
    from laytheory.perception.reasoner_scoring import get_reasoner

    reasoner = get_reasoner(parse_settings({}))
    choice_weights = np.full((len(trials), len(answers)), np.nan)
    for row_index, trial in enumerate(trials):
        options = list(trial.form.labels)
        labels = tuple(map(resolve_label, options))
        question = Question(labels, trial.values["story"], choice=trial.values["question"])
        scores = np.asarray(reasoner.judge(question).scores)
        choice_weights[row_index, list(map(answers.index, options))] = normalize(
            1.0 * (scores == scores.max())
        )
    return choice_weights
