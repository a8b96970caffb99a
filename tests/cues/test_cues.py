"""Tests of the built-in cues with the lottery theory."""

import itertools

import numpy as np
import pytest
from helpers import EXAMPLE_WHEEL, build_lottery_scenario, compute_posterior, predict_lottery

import laytheory
from laytheory.cues.face import FACE_COORDINATES
from laytheory.cues.rated_cue import load_built_in_cue
from laytheory.theories.lottery import load_theory
from laytheory.theories.lottery.appraisals import appraise_spins
from laytheory.theories.lottery.paper import build_design_matrix

LABELS = ["angry", "disgust", "fear", "happy", "sad", "surprise", "neutral"]
CUES = [
    {"said": "damn"},
    {"face": {"valence": 0.4, "arousal": 0.6}, "reliability": 0.7},
    {"looks": {"happy": 0.2, "sad": 0.5, "neutral": 0.3}},
    {"felt": {"surprise": 6.5}},
]


def build_looks_cue(**scores):
    return {"looks": dict.fromkeys(LABELS, 0) | scores}


def build_face_cue(valence, arousal):
    return {"face": {"valence": valence, "arousal": arousal}}


@pytest.mark.parametrize("preset", [None, "paper"])
def test_results_are_invariant_to_cue_order(preset):
    scenarios = [
        build_lottery_scenario(list(order), preset) for order in itertools.permutations(CUES)
    ]
    for verb in (laytheory.predict, laytheory.explain):
        expected, *permuted_records = (result.to_records() for result in verb(scenarios))
        for records in permuted_records:
            assert records == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize("preset", [None, "paper"])
@pytest.mark.parametrize("cue", CUES)
def test_cue_effect_increases_from_zero_with_reliability(cue, preset):
    def compute_posterior_shift(reliability):
        cues = [cue | {"reliability": reliability}]
        return np.abs(
            compute_posterior(build_lottery_scenario(cues, preset)) - [0.45, 0.35, 0.2]
        ).sum()

    assert (
        1e-9
        > compute_posterior_shift(0)
        < compute_posterior_shift(0.5)
        < compute_posterior_shift(1)
    )
    ignored = predict_lottery([{"said": "yay"}, cue | {"reliability": 0}], preset, won=60)
    expected = predict_lottery([{"said": "yay"}], preset, won=60).probabilities
    assert ignored.probabilities == pytest.approx(expected)
    assert any(note.endswith("had no effect.") for note in ignored.notes)


def test_said_cue_ignores_case_and_punctuation():
    assert (
        predict_lottery([{"said": " “DANG!!” "}], won=100).means
        == predict_lottery([{"said": "dang"}], won=100).means
    )


def test_prediction_with_unknown_outcome_approximates_cue_ratings():
    for word in load_built_in_cue("said", None).values:
        result = predict_lottery([{"said": word}])
        differences = np.subtract(
            *(list(prediction.means.values()) for prediction in (result, result.sources[1]))
        )
        assert np.sqrt(np.mean(differences**2)) < 0.45
        assert not result.conflict


def test_conflicting_sources_are_flagged_and_bound_prediction():
    result = predict_lottery([{"said": "dang"}], won=100)
    situation_source, cue_source = result.sources
    assert situation_source.means == predict_lottery(won=100).means
    assert cue_source.means["happiness"] < result["happy"] < situation_source.means["happiness"]
    assert "happiness" in cue_source.conflicts
    assert not predict_lottery([{"said": "awesome"}], won=100).conflict
    assert predict_lottery([{"said": "awesome"}]).sources[1].entropy < cue_source.entropy


def test_explain_reports_posterior_per_cue():
    candidates = laytheory.explain(build_lottery_scenario(CUES)).explanations
    for index, cue in enumerate(CUES):
        assert [candidate.by_cue[index] for candidate in candidates] == pytest.approx(
            compute_posterior(build_lottery_scenario([cue]))
        )


def test_face_cue_interpolates_continuously_through_rated_faces():
    face_cue = load_built_in_cue("face", None)
    for face_id, (valence, arousal) in FACE_COORDINATES.items():
        cue_probabilities = (
            predict_lottery([build_face_cue(valence / 3, arousal / 4)]).sources[1].probabilities
        )
        assert cue_probabilities == pytest.approx(
            face_cue.probabilities[face_cue.values.index(face_id)]
        )
    for arousal in (0, 0.3, 0.6, 1):
        results = laytheory.predict(
            [
                build_lottery_scenario([build_face_cue(face_valence, arousal)])
                for face_valence in np.linspace(-1, 1, 81)
            ]
        )
        steps = np.diff([result["happy"] for result in results])
        assert np.abs(steps).max() < 0.4
        assert steps.reshape(4, 20).sum(1).min() > 0


def test_looks_cue_accepts_percentages_and_probabilities():
    from_fractions = predict_lottery([build_looks_cue(happy=0.9, neutral=0.1)], won=60)
    from_percentages = predict_lottery([build_looks_cue(happy=90, neutral=10)], won=60)
    assert from_percentages.probabilities == pytest.approx(from_fractions.probabilities)


@pytest.mark.parametrize("label", LABELS[:-1])
def test_looks_cue_raises_its_emotion_for_all_prizes(label):
    gains = [
        predict_lottery([build_looks_cue(**{label: 1})], won=prize)[label]
        - predict_lottery(won=prize)[label]
        for prize in (25, 60, 100)
    ]
    assert min(gains) > 0
    assert gains[1] > 0.3


def test_happy_looks_cue_lowers_unpleasant_emotions():
    smiling, baseline = (
        predict_lottery([build_looks_cue(happy=1)], won=100),
        predict_lottery(won=100),
    )
    assert smiling["sad"] <= baseline["sad"]
    assert (
        predict_lottery([build_looks_cue(happy=1)])["disappointed"]
        < predict_lottery()["disappointed"] - 0.5
    )


@pytest.mark.parametrize("label", ["sad", "angry", "happy"])
def test_second_ranked_neutral_does_not_cancel_top_class(label):
    assert (
        predict_lottery([build_looks_cue(**{label: 55}, neutral=45)], won=25)[label]
        > predict_lottery(won=25)[label] + 0.1
    )


def test_looks_score_is_relative_to_base_rate():
    below_base, equal_to_base, above_base = (
        predict_lottery([{"looks": {"happy": score}, "base": {"joy": 0.6}}])
        for score in (0.1, 0.6, 0.9)
    )
    assert below_base["happy"] < equal_to_base["happy"] == pytest.approx(predict_lottery()["happy"])
    assert above_base["happy"] > equal_to_base["happy"]


def test_diagnostic_felt_rating_approximates_known_outcome():
    cues = [{"felt": {"happy": 1}}, {"said": "yay"}]
    assert predict_lottery(cues).means == pytest.approx(
        predict_lottery(cues, won=25).means, abs=0.8
    )


def test_neutral_looks_cue_lowers_all_emotions():
    neutral_means, baseline = (
        predict_lottery([build_looks_cue(neutral=1)], won=60).means,
        predict_lottery(won=60).means,
    )
    assert all(neutral_means[emotion] < baseline[emotion] for emotion in baseline)


@pytest.mark.parametrize(
    "cue",
    [
        {"looks": dict.fromkeys(LABELS, 1 / 7)},
        {"looks": {"sad": 70, "neutral": 30}, "base": {"sadness": 0.7, "neutral": 0.3}},
        {"looks": {"sad": 0.7, "happy": 0.3}, "base": {"sad": 0.7, "happy": 0.3}},
    ],
)
def test_scores_equal_to_base_rates_have_no_effect(cue):
    assert predict_lottery([cue], won=60).probabilities == pytest.approx(
        predict_lottery(won=60).probabilities
    )


def test_felt_rating_dominates_other_evidence():
    assert predict_lottery([{"felt": {"happy": 2}}, {"said": "yay"}], won=60)["happy"] < 3
    assert predict_lottery([{"felt": {"happy": 4.5}}], won=60)["happy"] == pytest.approx(
        4.5, abs=0.5
    )


def test_paper_preset_matches_product_rule_for_single_cue():
    outcome = predict_lottery([], "paper", won=100).probabilities
    cue = load_built_in_cue("said", "paper")
    readout = load_theory("paper").readout
    means = readout.predict_means(build_design_matrix(appraise_spins([EXAMPLE_WHEEL])))
    densities = np.exp(-(((np.arange(1, 10) - means[..., None]) / readout.sd[:, None]) ** 2) / 2)
    wheel = np.tensordot(EXAMPLE_WHEEL["chances"], densities, axes=1)
    cue_probabilities = cue.probabilities[cue.values.index("yay")]
    product = outcome * cue_probabilities / wheel
    actual = predict_lottery([{"said": "yay"}], "paper", won=100).probabilities
    assert actual == pytest.approx(product / product.sum(axis=1, keepdims=True))
    assert predict_lottery([{"said": "yay"}], "paper").probabilities == pytest.approx(
        cue_probabilities
    )


def test_paper_preset_keeps_unpleasant_emotions_low_for_positive_cues():
    result = predict_lottery([{"said": "yay"}, build_face_cue(0.8, 0.6)], "paper", won=100)
    assert max(result[emotion] for emotion in ("fear", "anger", "sadness", "disgust")) < 2
    assert result["happy"] > 8


@pytest.mark.parametrize(
    "styled_word", ["\uff39\uff21\uff39\uff01", "\U0001d432\U0001d41a\U0001d432"]
)
def test_said_cue_normalizes_full_width_and_styled_letters(styled_word):
    actual, expected = laytheory.predict(
        [build_lottery_scenario() | {"cues": [{"said": word}]} for word in (styled_word, "yay")]
    )
    assert actual.means == expected.means
