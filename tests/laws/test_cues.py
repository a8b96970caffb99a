"""Property tests of cues, on random situations of every theory."""

from functools import cache
from itertools import islice

import numpy as np
import pytest
from helpers import REPOSITORY_ROOT, generate_lottery, simulate_rating_study

import laytheory
from laytheory import Scene, World
from laytheory.core.lexicon import get_expression
from laytheory.cues.rated_cue import load_built_in_cue

CLASS_LABELS = ["angry", "disgust", "fear", "happy", "sad", "surprise", "neutral"]
PLEASANT_LABELS = [
    "amusement",
    "excitement",
    "love",
    "admiration",
    "pride",
    "gratitude",
    "optimism",
]
BOSS_WORLD = World.load(REPOSITORY_ROOT / "examples/boss-worker.world.yaml")
NEGOTIATION_WORLD = World.load(REPOSITORY_ROOT / "examples/negotiation.world.yaml")
SCENARIO_COUNT = 12


@cache
def fit_example_theory():
    ratings = simulate_rating_study(np.random.default_rng(0))
    return laytheory.fit(ratings, "happy + sad ~ win + (1 | rater)", scale="1..9")


def generate_lottery_situation(rng, is_specified):
    wheel = generate_lottery(rng)
    return "lottery", wheel | ({"won": rng.choice(wheel["prizes"]).item()} if is_specified else {})


def generate_game_situation(rng, is_specified):
    situation = {"game": "split-or-steal", "pot": round(10 ** rng.uniform(1, 5))}
    moves = {role: str(rng.choice(["split", "steal"])) for role in ("player", "opponent")}
    return "game", situation | (moves if is_specified else {})


def generate_agents_situation(rng, is_specified):
    if rng.random() < 0.3:
        history = [{"buyer": str(rng.choice(["offer 50", "offer 70"]))}]
        situation = {"world": NEGOTIATION_WORLD, "observer": "buyer", "history": history}
        return "agents", situation | ({"mind": "limit60"} if is_specified else {})
    history = [{"boss": str(rng.choice(["fire", "doNothing", "reduceWage"]))}]
    mind = {"mind": str(rng.choice(["loveswork", "hateswork"]))} if is_specified else {}
    return "agents", {"world": BOSS_WORLD, "observer": "boss", "history": history} | mind


def generate_fitted_situation(rng, is_specified):
    wins = rng.uniform(0, 100, 3).tolist()
    return fit_example_theory(), {"win": wins[0] if is_specified else {"one_of": wins}}


THEORIES = {
    "lottery": (generate_lottery_situation, None),
    "lottery, paper": (generate_lottery_situation, "paper"),
    "game": (generate_game_situation, None),
    "game, paper": (generate_game_situation, "paper"),
    "fitted": (generate_fitted_situation, None),
    "agents": (generate_agents_situation, None),
    "agents, paper": (generate_agents_situation, "paper"),
}
# The published rule for agents treats an unscored emotion as absent, and ignores score magnitudes.
SOFT_EVIDENCE_THEORIES = [theory_name for theory_name in THEORIES if theory_name != "agents, paper"]
GRADED_THEORIES = [theory_name for theory_name in THEORIES if not theory_name.startswith("agents")]


def generate_scenarios(theory_name, rng, is_specified=None):
    generate_situation, preset = THEORIES[theory_name]
    for index in range(SCENARIO_COUNT):
        theory, situation = generate_situation(
            rng, index % 2 if is_specified is None else is_specified
        )
        yield {"theory": theory, "situation": situation, "preset": preset}


def predict_with_cues(scenario, *cues):
    return laytheory.predict(scenario, cues=list(cues))


def compute_posterior(scenario, *cues):
    candidates = laytheory.explain(scenario, cues=list(cues)).explanations
    return np.array([candidate.posterior for candidate in candidates])


def generate_class_scores(rng, top_label=None):
    scores = rng.dirichlet(np.full(len(CLASS_LABELS), 0.5))
    if top_label:
        scores = 0.1 * scores + 0.9 * np.equal(CLASS_LABELS, top_label)
    return dict(zip(CLASS_LABELS, scores.tolist(), strict=True))


def generate_cue(rng):
    kind = rng.choice(["said", "face", "looks"])
    if kind == "said":
        return {"said": str(rng.choice(load_built_in_cue("said", None).values))}
    if kind == "face":
        return {"face": {"valence": rng.uniform(-1, 1), "arousal": rng.random()}}
    return {"looks": generate_class_scores(rng, rng.choice(CLASS_LABELS))}


@pytest.mark.parametrize("theory_name", THEORIES)
def test_uninformative_cue_has_no_effect(theory_name, rng):
    for index, scenario in enumerate(generate_scenarios(theory_name, rng)):
        resting_scores = generate_class_scores(rng)
        uninformative_cues = [
            {
                "looks": {label: 100 * score for label, score in resting_scores.items()},
                "base": resting_scores,
            },
            generate_cue(rng) | {"reliability": 0},
            {"looks": [[], dict.fromkeys(CLASS_LABELS), dict.fromkeys(CLASS_LABELS, 0)][index % 3]},
        ]
        other_cues = [generate_cue(rng) for _ in range(rng.integers(3))]
        baseline, prediction = (
            predict_with_cues(scenario, *other_cues),
            predict_with_cues(scenario, *other_cues, *uninformative_cues),
        )
        assert prediction.probabilities == pytest.approx(baseline.probabilities, abs=1e-6)
        assert compute_posterior(scenario, *other_cues, *uninformative_cues) == pytest.approx(
            compute_posterior(scenario, *other_cues), abs=1e-6
        )
        note_counts = [
            sum(note.endswith("had no effect.") for note in result.notes)
            for result in (baseline, prediction)
        ]
        assert note_counts[1] == note_counts[0] + len(uninformative_cues)


@pytest.mark.parametrize("preset", [None, "paper"])
def test_resting_and_empty_frames_preserve_beliefs(preset, rng):
    for _ in range(SCENARIO_COUNT):
        scene, resting_scores = Scene(BOSS_WORLD, preset=preset), generate_class_scores(rng)
        scene.act(str(rng.choice(scene.legal)))
        initial_belief = scene.beliefs["boss"]["worker"]
        scene.watch(
            resting_scores,
            [],
            dict.fromkeys(CLASS_LABELS, np.nan),
            resting_scores,
            resting_scores,
            base=resting_scores,
        )
        assert scene.beliefs["boss"]["worker"] == pytest.approx(initial_belief)


@pytest.mark.parametrize("theory_name", SOFT_EVIDENCE_THEORIES)
def test_extreme_scores_keep_probabilities_positive(theory_name, rng):
    for scenario in generate_scenarios(theory_name, rng):
        label = str(rng.choice(CLASS_LABELS))
        certain_cue = {
            "looks": rng.choice([{label: 1}, dict.fromkeys(CLASS_LABELS, 0) | {label: 1}])
        }
        is_possible = predict_with_cues(scenario).probabilities > 1e-9
        assert predict_with_cues(scenario, certain_cue).probabilities[is_possible].min() > 1e-14


def test_category_scales_with_its_expression_class(rng):
    for scenario in generate_scenarios("agents", rng):
        baseline, prediction = (
            predict_with_cues(scenario),
            predict_with_cues(scenario, {"looks": generate_class_scores(rng)}),
        )
        for emotion in baseline:
            basic_emotion = get_expression(emotion)
            assert prediction[emotion] / baseline[emotion] == pytest.approx(
                prediction[basic_emotion] / baseline[basic_emotion]
            )


@pytest.mark.parametrize(
    "theory_name", [theory_name for theory_name in GRADED_THEORIES if theory_name != "fitted"]
)
def test_graded_emotion_increases_with_its_expression_class(theory_name, rng):
    for scenario in generate_scenarios(theory_name, rng):
        sad_cue = {"looks": generate_class_scores(rng, "sad")}
        baseline = predict_with_cues(scenario)["disappointment"]
        assert predict_with_cues(scenario, sad_cue)["disappointment"] > baseline - 1e-6


@pytest.mark.parametrize("theory_name", THEORIES)
@pytest.mark.parametrize("label", ["disgust", "contempt", "grief", "Horror"])
def test_unpleasant_class_lowers_joy_on_any_scale(theory_name, label, rng):
    for scenario in generate_scenarios(theory_name, rng):
        # A happy score above the neutral score would itself be evidence for joy.
        neutral = rng.uniform(0, 0.05)
        scores = {"happy": rng.uniform(0, neutral), "neutral": neutral, label: 0.94}
        prediction = predict_with_cues(scenario, {"looks": scores})
        assert prediction["joy"] < predict_with_cues(scenario)["joy"] + 1e-9
        assert not any("no effect" in note for note in prediction.notes)


@pytest.mark.parametrize("theory_name", SOFT_EVIDENCE_THEORIES)
def test_neutral_label_and_synonyms_are_weak_evidence(theory_name, rng):
    for scenario in generate_scenarios(theory_name, rng, is_specified=False):
        prior, neutral_posterior = (
            compute_posterior(scenario),
            compute_posterior(scenario, {"looks": {"neutral": 1}}),
        )
        ratios = neutral_posterior[prior > 1e-6] / prior[prior > 1e-6]
        assert ratios.max() < 2 * ratios.min()
        other_scores = {"HAPPY": rng.uniform(0, 5), "SAD": rng.uniform(0, 5)}
        neutral, *synonyms = (
            compute_posterior(scenario, {"looks": other_scores | {word: 90}})
            for word in ("neutral", "CALM", "Calmness", "neu")
        )
        for synonym in synonyms:
            assert synonym == pytest.approx(neutral)


def test_neutral_face_does_not_favor_rarest_class(rng):
    for scenario in generate_scenarios("agents", rng):
        base_rates = dict(zip(CLASS_LABELS, rng.dirichlet([10, 2, 2, 25, 10, 5, 20]), strict=True))
        neutral_cue = {"looks": dict.fromkeys(CLASS_LABELS, 0) | {"neutral": 1}, "base": base_rates}
        baseline, prediction = predict_with_cues(scenario), predict_with_cues(scenario, neutral_cue)
        ratios = [prediction[emotion] / baseline[emotion] for emotion in baseline]
        assert max(ratios) == pytest.approx(2 * min(ratios))


@pytest.mark.parametrize("theory_name", SOFT_EVIDENCE_THEORIES)
def test_extra_pleasant_labels_do_not_lower_joy(theory_name, rng):
    for scenario in generate_scenarios(theory_name, rng):
        extra_scores = {str(label): rng.uniform(0, 0.9) for label in rng.choice(PLEASANT_LABELS, 3)}
        joy_only, combined = (
            predict_with_cues(scenario, {"looks": {"joy": 0.9} | labels})
            for labels in ({}, extra_scores)
        )
        assert combined["joy"] > joy_only["joy"] - 1e-9


@pytest.mark.parametrize("theory_name", THEORIES)
def test_unrecognized_label_is_ignored_with_note(theory_name, rng):
    for scenario in generate_scenarios(theory_name, rng):
        scores, label = (
            generate_class_scores(rng),
            str(rng.choice(["UNKNOWN", "LABEL_7", "sleepy"])),
        )
        prediction = predict_with_cues(scenario, {"looks": scores | {label: rng.random()}})
        assert prediction.means == pytest.approx(
            predict_with_cues(scenario, {"looks": scores}).means
        )
        assert any(f"{label} had no effect" in note for note in prediction.notes)


def generate_rating_cue(rng, scale):
    emotions = rng.choice(scale.emotions, rng.integers(1, 3), replace=False).tolist()
    return {"felt": {emotion: scale.levels[0] + scale.span * rng.random() for emotion in emotions}}


@pytest.mark.parametrize("theory_name", THEORIES)
def test_means_stay_near_source_range(theory_name, rng):
    for scenario in generate_scenarios(theory_name, rng):
        scale = predict_with_cues(scenario).scale
        mixed_cues = [generate_cue(rng) for _ in range(rng.integers(2, 7))]
        ratings = [generate_rating_cue(rng, scale) for _ in range(3)]
        cue_sets = [
            mixed_cues,
            [generate_cue(rng)] * 30,
            ratings,
            ratings[:1] * 9,
            ratings + mixed_cues,
        ]
        for cues in cue_sets + ([] if scenario["preset"] else [ratings[:1], mixed_cues[:1]]):
            result = predict_with_cues(scenario, *cues)
            source_means = np.array([list(source.means.values()) for source in result.sources])
            assert (source_means.min(axis=0) - scale.span / 4 <= result.mean_array).all()
            assert (result.mean_array <= source_means.max(axis=0) + scale.span / 4).all()
            assert result.probabilities.sum(axis=1) == pytest.approx(1)
            assert not scale.exclusive or result.mean_array.sum() == pytest.approx(1)


@pytest.mark.parametrize("theory_name", THEORIES)
def test_rating_source_matches_single_cue_prediction(theory_name, rng):
    scenarios = list(generate_scenarios(theory_name, rng, is_specified=False))
    scale = predict_with_cues(scenarios[0]).scale
    cued_scenarios = [
        scenario | {"cues": [generate_rating_cue(rng, scale) for _ in range(1 + index % 3)]}
        for index, scenario in enumerate(scenarios)
    ]
    for scenario, result in zip(cued_scenarios, laytheory.predict(cued_scenarios), strict=True):
        for cue, source in zip(scenario["cues"], result.sources[1:], strict=True):
            assert source.means == pytest.approx(
                laytheory.predict(scenario | {"cues": [cue]}).means
            )


@pytest.mark.parametrize("theory_name", SOFT_EVIDENCE_THEORIES)
def test_sentiment_shifts_emotions_of_same_valence(theory_name, rng):
    for scenario in generate_scenarios(theory_name, rng):
        baseline = predict_with_cues(scenario)
        baseline_joy, is_certain = (
            baseline["joy"],
            baseline.probabilities[baseline.scale.index("joy")].max() > 0.999,
        )
        positive_joy, negative_joy = (
            predict_with_cues(scenario, {"looks": [{"label": label, "score": 0.98}]})["joy"]
            for label in ("POSITIVE", "NEGATIVE")
        )
        assert negative_joy - 1e-9 <= baseline_joy <= positive_joy + 1e-9
        assert negative_joy < positive_joy or is_certain


@pytest.mark.parametrize(
    "scores",
    [
        [{"label": "POSITIVE", "score": 0.7}, {"label": "NEU", "score": 0.2}],
        {"neg": 0.1, "neu": 0.2, "pos": 0.7, "compound": -0.1},
        {"Sentiment": "POSITIVE", "SentimentScore": {"Positive": 0.7, "Neutral": 0.2, "Mixed": 0}},
        {"Very Positive": 0.4, "Positive": 0.3, "Neutral": 0.2, "Very Negative": 0.1},
        {"1 star": 0.05, "2 stars": 0.05, "3 stars": 0.2, "4 stars": 0.3, "5 stars": 0.4},
    ],
)
def test_sentiment_label_formats_are_equivalent(scores, rng):
    scenario = next(generate_scenarios("lottery", rng))
    expected = predict_with_cues(
        scenario, {"looks": {"positive": 0.7, "neutral": 0.2, "negative": 0.1}}
    )
    assert predict_with_cues(scenario, {"looks": scores}).means == pytest.approx(expected.means)


def test_top_star_rating_below_half_raises_joy(rng):
    scenario = next(generate_scenarios("lottery", rng))
    prediction = predict_with_cues(scenario, {"looks": {"label": "5 stars", "score": 0.45}})
    assert prediction["joy"] > predict_with_cues(scenario)["joy"] + 0.1


@pytest.mark.parametrize("theory_name", GRADED_THEORIES)
def test_sentiment_score_of_half_has_no_effect(theory_name, rng):
    for scenario in generate_scenarios(theory_name, rng):
        prediction = predict_with_cues(scenario, {"looks": [{"label": "POSITIVE", "score": 0.5}]})
        assert prediction.means == pytest.approx(predict_with_cues(scenario).means)


@pytest.mark.parametrize("theory_name", THEORIES)
def test_class_no_effect_note_matches_actual_effect(theory_name, rng):
    for scenario in islice(generate_scenarios(theory_name, rng), 4):
        for label in CLASS_LABELS:
            other_scores = {
                other_label: 0.02 for other_label in CLASS_LABELS if other_label != label
            } | {"happy": 0.3}
            prediction = predict_with_cues(scenario, {"looks": other_scores | {label: 0.9}})
            has_note = any(f"{label} had no effect" in note for note in prediction.notes)
            baseline = predict_with_cues(scenario, {"looks": other_scores})
            if has_note:
                assert prediction.probabilities == pytest.approx(baseline.probabilities)
            elif np.ptp(baseline.probabilities) < 0.999:  # No cue changes a certain prediction.
                assert not np.array_equal(prediction.probabilities, baseline.probabilities)


@pytest.mark.parametrize(
    "cue", [{"looks": {"anger": 0.9}}, {"felt": {"anger": 0.9}}, {"said": "damn"}]
)
def test_neighbor_substitution_is_noted(cue, rng):
    assert "anger as fury" in " ".join(
        predict_with_cues(next(generate_scenarios("game", rng)), cue).notes
    )
    exact_match_prediction = predict_with_cues(next(generate_scenarios("agents", rng)), cue)
    assert "anger as" not in " ".join(exact_match_prediction.notes)
