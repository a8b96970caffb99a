"""Prize wheel surveys, from Experiments 1, 2 and 4 of Ong, Zaki & Goodman (2015)."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from laytheory.core.scale_parsing import DeclaredScale
from laytheory.datasets.wheel import CUE_WORDS, ESTIMATE_COLUMNS, HIDDEN_CUE, WheelData, WheelTrials
from laytheory.scenario.api import explain, predict
from laytheory.stats.metrics import ItemRatings
from laytheory.surveys.design import (
    DEFAULT_JUDGE,
    PAPER_JUDGE,
    Judgments,
    Preset,
    Survey,
    SurveyTrial,
)
from laytheory.surveys.forms import RatingForm, build_identity_labels
from laytheory.theories.lottery.appraisals import SCALE
from laytheory.utils.arrays import Floats, normalize
from laytheory.utils.files import StrPath

_NINE_POINT_SCALE = DeclaredScale(1.0, 9.0)
_EMOTION_FORM = RatingForm(build_identity_labels(SCALE.emotions), _NINE_POINT_SCALE)
_SLICE_NUMBERS = (1, 2, 3)
_LIKELIHOOD_COLUMNS = [f"likelihood{number}" for number in _SLICE_NUMBERS]
_EMOTION_QUESTION = "How strongly do you think Sam feels each emotion?"
_IN_SAMPLE_NOTE = (
    "Both theories were fitted to these people's answers, which flatters them slightly."
)


def build_forward_survey(data_directory: StrPath | None) -> Survey:
    """Build Experiment 1, in which raters rate emotions given the prize."""
    human_trials = WheelData(data_directory).forward
    trials = [
        SurveyTrial(
            spin,
            f"{_describe_wheel(spin)} {_describe_outcome(spin)}\n{_EMOTION_QUESTION}",
            _EMOTION_FORM,
            _format_group_label(spin),
        )
        for spin in _list_spins(human_trials)
    ]
    return Survey(
        name="wheel",
        title="how someone feels about a prize (Ong et al. 2015, Experiment 1)",
        trials=trials,
        columns=SCALE.emotions,
        human_judgments=Judgments(human_trials.scenarios, human_trials.ratings),
        theories={
            PAPER_JUDGE: partial(_predict_emotions, "paper"),
            DEFAULT_JUDGE: partial(_predict_emotions, None),
        },
        notes=[_IN_SAMPLE_NOTE],
    )


def build_reverse_survey(data_directory: StrPath | None) -> Survey:
    """Build Experiment 2, in which raters infer the prize from emotion ratings."""
    dataset = WheelData(data_directory)
    profiles = ItemRatings(dataset.forward.scenarios, dataset.forward.ratings).means.round(1)
    trials = []
    for spin, profile in zip(_list_spins(dataset.reverse), profiles.tolist(), strict=True):
        emotion_ratings = dict(zip(SCALE.emotions, profile, strict=True))
        ratings_text = ", ".join(
            f"{emotion} {rating:g}" for emotion, rating in emotion_ratings.items()
        )
        question = (
            f"{_describe_wheel(spin)} Sam sees where it stops, but you do not.\n"
            f"From 1 (not at all) to 9 (extremely), Sam now feels: {ratings_text}.\n"
            "How likely is it that Sam won each prize?"
        )
        prize_labels = {
            f"likelihood{number}": f"${spin[f'prize{number}']}" for number in _SLICE_NUMBERS
        }
        form = RatingForm(
            prize_labels, _NINE_POINT_SCALE, ("not at all likely", "extremely likely")
        )
        trials.append(
            SurveyTrial(spin | emotion_ratings, question, form, _format_group_label(spin))
        )
    return Survey(
        name="wheel-backwards",
        title="which prize someone won, given their feelings (Ong et al. 2015, Experiment 2)",
        trials=trials,
        columns=_LIKELIHOOD_COLUMNS,
        human_judgments=Judgments(
            dataset.reverse.scenarios, dataset.reverse.table[ESTIMATE_COLUMNS].to_numpy(float)
        ),
        theories={
            PAPER_JUDGE: partial(_infer_prize_posteriors, "paper", None),
            DEFAULT_JUDGE: partial(_infer_prize_posteriors, None, "human"),
        },
        notes=[
            "Each response's three ratings are scored as shares. The feelings that people were "
            "shown were not recorded, so Experiment 1's means stand in, as in the paper.",
            _IN_SAMPLE_NOTE,
        ],
        rescale=_normalize_ratings,
    )


def build_words_survey(data_directory: StrPath | None) -> Survey:
    """Build Experiment 4, in which raters see a prize, an exclamation or both."""
    human_trials = WheelData(data_directory).words
    spins = _list_spins(human_trials)
    has_both_sources = human_trials.get_column("outcome_shown") & (
        human_trials.get_column("cue") != HIDDEN_CUE
    )
    # The data files number the words from 1.
    pairs = np.column_stack([human_trials.scenarios, human_trials.get_column("cue") - 1])
    unique_pairs, trial_indices = np.unique(pairs[has_both_sources], axis=0, return_inverse=True)
    trials = [
        *(
            _build_utterance_trial(spins[scenario], CUE_WORDS[word])
            for scenario, word in unique_pairs
        ),
        *(_build_utterance_trial(spin, None) for spin in spins),
        *(_build_utterance_trial(dict.fromkeys(spins[0]), word) for word in CUE_WORDS),
    ]
    return Survey(
        name="wheel-words",
        title="a prize together with an exclamation (Ong et al. 2015, Experiment 4)",
        trials=trials,
        columns=SCALE.emotions,
        human_judgments=Judgments(trial_indices.ravel(), human_trials.ratings[has_both_sources]),
        theories={
            PAPER_JUDGE: partial(_predict_emotions, "paper"),
            DEFAULT_JUDGE: partial(_predict_emotions, None),
        },
        notes=[
            "Only the trials with both a prize and a word are scored. The rest are for integrate.",
            _IN_SAMPLE_NOTE,
        ],
    )


def _list_spins(human_trials: WheelTrials) -> list[dict[str, Any]]:
    """Return each scenario's cells in the rating file, by column."""
    scenarios = human_trials.deduplicate_scenarios()
    scenario_ids = scenarios.get_column("spinnerID").tolist()
    return [
        {"scenario": scenario_id}
        | {
            f"prize{slice_number}": prize
            for slice_number, prize in enumerate(situation["prizes"], 1)
        }
        | {
            f"chance{slice_number}": probability
            for slice_number, probability in enumerate(situation["chances"], 1)
        }
        | {"won": situation["won"]}
        for scenario_id, situation in zip(scenario_ids, scenarios.situations, strict=True)
    ]


def _format_group_label(spin: dict[str, Any]) -> str:
    return f"wheel {(spin['scenario'] - 1) // 3}"


def _describe_wheel(spin: dict[str, Any]) -> str:
    slices = [
        f"${spin[f'prize{number}']} ({100 * spin[f'chance{number}']:g}% of the wheel)"
        for number in _SLICE_NUMBERS
    ]
    return f"In a game show, Sam spins a wheel with three prizes: {', '.join(slices)}."


def _describe_outcome(spin: dict[str, Any]) -> str:
    return f"The wheel stops on ${spin['won']}, which Sam wins."


def _build_utterance_trial(spin: dict[str, Any], word: str | None) -> SurveyTrial:
    """Build a trial of Experiment 4. A `spin` whose cells are all None is hidden from the rater."""
    if spin["won"] is None:
        situation_text = (
            "In a game show, Sam spins a wheel of cash prizes. You cannot see where it stops."
        )
    else:
        situation_text = f"{_describe_wheel(spin)} {_describe_outcome(spin)}"
    utterance_text = f' On seeing the result, Sam says, "{word}".' if word else ""
    return SurveyTrial(
        spin | {"said": word},
        f"{situation_text}{utterance_text}\n{_EMOTION_QUESTION}",
        _EMOTION_FORM,
    )


def _build_wheel_situation(trial: SurveyTrial) -> dict[str, Any]:
    return {
        "prizes": [trial.values[f"prize{number}"] for number in _SLICE_NUMBERS],
        "chances": [trial.values[f"chance{number}"] for number in _SLICE_NUMBERS],
    }


def _predict_emotions(preset: Preset, trials: Sequence[SurveyTrial]) -> Floats:
    visible_indices = [
        index for index, trial in enumerate(trials) if trial.values["won"] is not None
    ]
    scenarios = [
        {
            "situation": _build_wheel_situation(trial) | {"won": trial.values["won"]},
            "cues": [{"said": word}] if (word := trial.values.get("said")) else [],
        }
        for trial in (trials[index] for index in visible_indices)
    ]
    means = np.full((len(trials), len(SCALE.emotions)), np.nan)
    results = predict(scenarios, theory="lottery", preset=preset)
    means[visible_indices] = [list(result.means.values()) for result in results]
    return means


def _infer_prize_posteriors(
    preset: Preset, judge: Literal["human"] | None, trials: Sequence[SurveyTrial]
) -> Floats:
    scenarios = [
        {
            "situation": _build_wheel_situation(trial),
            "cues": [{"felt": {emotion: trial.values[emotion] for emotion in SCALE.emotions}}],
        }
        for trial in trials
    ]
    results = explain(scenarios, theory="lottery", preset=preset, judge=judge)
    return np.array(
        [[candidate.posterior for candidate in result.explanations] for result in results]
    )


def _normalize_ratings(ratings: Floats) -> Floats:
    """Convert `ratings[response, prize]` to shares, which are uniform if every rating is 1."""
    weights = ratings - 1
    return normalize(np.where(weights.any(axis=1, keepdims=True), weights, 1.0))
