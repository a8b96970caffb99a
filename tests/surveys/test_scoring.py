"""Tests of scores against brute force, published values, and fake raters of known accuracy."""

import json

import numpy as np
import pandas as pd
import pytest
from fake_raters import answer_randomly, answer_with_lottery_theory, get_prompt
from fakes import build_completion
from helpers import REPOSITORY_ROOT

import laytheory
from laytheory import InputError
from laytheory.datasets.vignettes import Vignettes
from laytheory.perception.reasoner_scoring import get_reasoner
from laytheory.perception.settings import parse_settings
from laytheory.stats.metrics import compute_correlation
from laytheory.surveys.studies.registry import SURVEY_BUILDERS

POOLED_JUDGE, SINGLE_SAMPLE_JUDGE = "the model, samples pooled", "the model, one sample"
EXAMS_PATH = REPOSITORY_ROOT / "examples/exams.csv"
EXAMS_QUESTIONNAIRE = {
    "question": "A student with {hopes} hopes scored {score}.",
    "emotions": "pride,disappointment",
    "scale": "1..7",
}


def get_score_values(scores):
    return {
        (judge, measure): estimate.value
        for judge, estimates in scores.scores.items()
        for measure, estimate in estimates.items()
    }


def test_rating_scores_match_brute_force(chat_server, rng):
    true_means = rng.uniform(2, 6, (40, 2))
    item_ids = np.repeat(np.arange(40), 6)
    ratings = (true_means[item_ids] + rng.normal(0, 0.8, (240, 2))).round().clip(1, 7)
    human_ratings = pd.DataFrame(ratings, columns=["joy", "fear"]).assign(item=item_ids)
    chat_server.answer = answer_randomly
    options = {"question": "Item {item}", "emotions": "joy,fear", "scale": "1..7", "samples": 3}
    scores = laytheory.score(human_ratings, **options, **chat_server.options).surveys["ratings"]
    values, model_ratings = get_score_values(scores), scores.responses.to_frame()

    def compute_expected_scores(predicted, target):
        predicted, target = np.asarray(predicted), np.asarray(target)
        centered = [(matrix - matrix.mean(axis=0)).ravel() for matrix in (predicted, target)]
        return pytest.approx(
            [np.corrcoef(centered)[0, 1], np.sqrt(np.mean((predicted - target) ** 2))]
        )

    means = human_ratings.groupby("item").mean().to_numpy()
    pairs = {
        POOLED_JUDGE: (model_ratings.groupby("item")[["joy", "fear"]].mean(), means),
        SINGLE_SAMPLE_JUDGE: (
            model_ratings[["joy", "fear"]],
            means[model_ratings.item.astype(int)],
        ),
        "one person": (ratings, (6 * means[item_ids] - ratings) / 5),
    }
    for judge, pair in pairs.items():
        assert [values[judge, "r"], values[judge, "RMSE"]] == compute_expected_scores(*pair)
    true_r = compute_correlation(
        *((matrix - matrix.mean(axis=0)).ravel() for matrix in (true_means, means))
    )
    assert values["noise ceiling", "r"] == pytest.approx(true_r, abs=0.02)
    assert values["chance", "RMSE"] == pytest.approx(values[SINGLE_SAMPLE_JUDGE, "RMSE"], rel=0.1)


def test_choice_agreement_uses_human_majority(chat_server):
    votes = ["aab", "bbb", "abc", "cca", "aaa", "bbc"]
    human_choices = pd.DataFrame(
        [(item, choice) for item, choices in enumerate(votes) for choice in choices],
        columns=["item", "choice"],
    )
    chat_server.answer = lambda request: build_completion('{"choice": "a"}')
    scorecard = laytheory.score(
        human_choices, question="{item}", choices="a,b,c", **chat_server.options
    )
    values = get_score_values(scorecard.surveys["ratings"])
    assert values[SINGLE_SAMPLE_JUDGE, "agreement"] == pytest.approx((1 + 1 / 3 + 1) / 6)
    assert values["one person", "agreement"] == pytest.approx(
        (1 / 3 + 1 + 0 + 1 / 3 + 1 + 1 / 3) / 6
    )
    assert (values["chance", "agreement"], values[SINGLE_SAMPLE_JUDGE, "r"]) == pytest.approx(
        (1 / 3, 0)
    )


def test_score_command_includes_user_theory(chat_server, run_command, tmp_path):
    formula = "pride + disappointment ~ score + hopes"
    laytheory.fit(EXAMS_PATH, formula, scale="1..7").save(tmp_path / "exams.json")
    chat_server.answer = answer_randomly
    options = (
        EXAMS_QUESTIONNAIRE
        | chat_server.options
        | {"model": "<b>m", "theory": "exams.json", "samples": 1}
    )
    arguments = [f"--{name}={value}" for name, value in options.items()]
    process = run_command("score", EXAMS_PATH, *arguments, "--limit=40", "--out=run", "--json")
    scores = json.loads(process.stdout)["surveys"][0]["scores"]
    assert scores["laytheory"]["r"]["low"] > 0.6 > scores[SINGLE_SAMPLE_JUDGE]["r"]["high"]
    report = (tmp_path / "run/report.html").read_text()
    assert ("<b>" in report, report.count("<img")) == (False, 1)


def test_trials_without_usable_reply_are_excluded_for_all_judges(chat_server):
    chat_server.answer = lambda request: (
        build_completion("I cannot say.")
        if "low hopes" in get_prompt(request)
        else answer_randomly(request)
    )
    options = EXAMS_QUESTIONNAIRE | chat_server.options | {"samples": 1}
    with_refused_trials = laytheory.score(EXAMS_PATH, **options).surveys["ratings"]
    filtered = laytheory.score(EXAMS_PATH, where="hopes != 'low'", **options).surveys["ratings"]
    assert get_score_values(with_refused_trials) == pytest.approx(get_score_values(filtered))
    assert (
        with_refused_trials.responses.unusable["refused"]
        == len(with_refused_trials.responses.responses) - filtered.trial_count
    )
    chat_server.answer = lambda request: build_completion("Hm")
    scorecard = laytheory.score(EXAMS_PATH, limit=5, **options)
    assert (scorecard.ok, scorecard.surveys["ratings"].scores) == (False, {})


def test_score_rejects_table_without_human_answers(chat_server):
    with pytest.raises(InputError, match="no human answers"):
        laytheory.score(
            pd.read_csv(EXAMS_PATH)[["score", "hopes"]],
            **EXAMS_QUESTIONNAIRE,
            **chat_server.options,
        )


def test_lottery_rater_scores_at_human_level(chat_server, data_directory):
    chat_server.answer = answer_with_lottery_theory
    scores = laytheory.score("wheel", **chat_server.options).surveys["wheel"]
    values = get_score_values(scores)
    assert values[SINGLE_SAMPLE_JUDGE, "r"] == pytest.approx(values["one person", "r"], abs=0.06)
    assert values[SINGLE_SAMPLE_JUDGE, "r"] < values[POOLED_JUDGE, "r"] < values["laytheory", "r"]
    # These values were computed independently, the ceiling from split halves.
    assert values["noise ceiling", "r"] == pytest.approx(0.959, abs=0.005)
    assert values["noise ceiling", "RMSE"] == pytest.approx(0.391, abs=0.002)


@pytest.mark.parametrize("name", list(SURVEY_BUILDERS))
def test_random_rater_scores_at_chance(chat_server, data_directory, monkeypatch, name):
    monkeypatch.setattr("laytheory.utils.extras.is_extra_installed", lambda extra: False)
    chat_server.answer = answer_randomly
    scores = laytheory.score(name, samples=2, limit=120, **chat_server.options).surveys[name]
    assert ("laytheory" in scores.scores) != any("pip install" in note for note in scores.notes)
    assert not scores.responses.unusable
    for measure, baseline in scores.scores["chance"].items():
        estimate = scores.scores[SINGLE_SAMPLE_JUDGE][measure]
        # The interval's width is about four standard errors.
        assert abs(estimate.value - baseline.value) < 0.75 * (estimate.high - estimate.low)
    assert scores.scores["one person"]["r"].low > 0
    primary_measure = scores.measures[0]
    for judge in {"laytheory", "the paper's model"} & scores.scores.keys():
        assert (
            scores.scores[judge][primary_measure].value
            > scores.scores["chance"][primary_measure].value + 0.2
        )


@pytest.mark.parametrize(("name", "min_r"), [("events", 0.4), ("vignettes", 0.5)])
def test_text_models_exceed_minimum_r_on_text_surveys(
    chat_server, data_directory, pretrained_models, name, min_r
):
    chat_server.answer = answer_randomly
    scores = laytheory.score(name, samples=1, limit=20, **chat_server.options).surveys[name]
    assert scores.scores["laytheory"]["r"].value > min_r


def test_stories_score_matches_gandhi2024_replication(
    chat_server, data_directory, pretrained_models
):
    chat_server.answer = answer_randomly
    scores = laytheory.score("stories", samples=1, limit=20, **chat_server.options).surveys[
        "stories"
    ]
    reasoner = get_reasoner(parse_settings({}))
    (finding,) = laytheory.replicate("gandhi2024", limit=20, reasoner=reasoner).findings
    assert get_score_values(scores)["laytheory", "agreement"] == pytest.approx(finding.computed)
    assert get_score_values(scores)["one person", "agreement"] == pytest.approx(finding.published)


def test_vignette_judgments_preserve_observer_means(data_directory):
    judgments = SURVEY_BUILDERS["vignettes"](data_directory).human_judgments
    means = pd.DataFrame(judgments.values).groupby(judgments.trial_indices).mean().to_numpy()
    assert means == pytest.approx(Vignettes.read(data_directory).means)


@pytest.mark.parametrize(("name", "published"), [("interventions", 0.86), ("designs", 0.78)])
def test_inferred_choice_counts_reproduce_published_correlation(data_directory, name, published):
    survey = SURVEY_BUILDERS[name](data_directory)
    human_shares = (
        pd.DataFrame(survey.human_judgments.values)
        .groupby(survey.human_judgments.trial_indices)
        .mean()
        .to_numpy()
    )
    paper_shares = survey.theories["the paper's model"](survey.trials)
    mask = human_shares > 0 if name == "interventions" else human_shares >= 0
    assert compute_correlation(human_shares[mask], paper_shares[mask]) == pytest.approx(
        published, abs=0.005
    )
