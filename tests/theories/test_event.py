"""Tests of the event theory on specified appraisals, which need no pretrained model."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import laytheory
from laytheory import InputError
from laytheory.stats.tilting import TiltedDistributions
from laytheory.theories import event
from laytheory.theories.event.glossary import APPRAISALS

WRONGED_SITUATION = {
    "unpleasantness": 5,
    "pleasantness": 1,
    "others_responsibility": 5,
    "violates_norms": 4,
}
parametrize_readouts = pytest.mark.parametrize("readout", event.READOUTS)


def predict_event(situation, **kwargs):
    return laytheory.predict(theory="event", situation=situation, **kwargs)


def get_top_emotion(prediction):
    return max(prediction.means, key=prediction.means.get)


def sample_appraisals(rng, size=None):
    names = rng.permutation(APPRAISALS)[: size or rng.integers(1, 22)].tolist()
    return {name: int(rng.integers(1, 6)) for name in names}


def compute_reference_posterior(situation):
    """Return P(emotion, specified) and the conditional means, by the textbook formulas."""
    appraiser = event.load_theory("choice").appraiser
    profiles, indices = appraiser.profiles, [APPRAISALS.index(name) for name in situation]
    values, joint, expected = np.array(list(situation.values())), [], []
    for rate, mean, covariance in zip(
        appraiser.base_rates, profiles.means, profiles.covariances, strict=True
    ):
        block = covariance[np.ix_(indices, indices)]
        joint.append(rate * multivariate_normal(mean[indices], block).pdf(values) ** profiles.power)
        expected.append(
            mean + covariance[:, indices] @ np.linalg.solve(block, values - mean[indices])
        )
    return np.array(joint), np.clip(expected, 1, 5)


def test_batched_appraisal_subsets_match_brute_force(rng):
    # The last 20 situations specify the same appraisals, and so use the shared-inverse path.
    situations = [sample_appraisals(rng) for _ in range(15)]
    situations += [
        dict.fromkeys(WRONGED_SITUATION, level) for level in np.linspace(1, 5, 20).tolist()
    ]
    predictions = laytheory.predict(
        [{"situation": situation} for situation in situations], theory="event"
    )
    for situation, result in zip(situations, predictions, strict=True):
        joint, expected = compute_reference_posterior(situation)
        assert result.mean_array == pytest.approx(joint / joint.sum())
        assert list(result.appraisals.values()) == pytest.approx(
            result.mean_array @ expected, abs=0.021
        )


@pytest.mark.parametrize(
    ("situation", "expected_choices", "expected_ratings"),
    [
        (WRONGED_SITUATION, {"anger", "disgust"}, {"fury", "annoyance", "disgust"}),
        (
            {"pleasantness": 5, "own_responsibility": 5, "effort": 5, "goal_support": 5},
            {"pride", "joy"},
            {"pride", "joy", "excitement"},
        ),
        (
            {"unpleasantness": 5, "own_responsibility": 5, "clashes_with_standards": 5},
            {"guilt", "shame"},
            {"guilt", "embarrassment", "apprehension"},
        ),
        (
            {"unpleasantness": 5, "chance_control": 5, "urgency": 1, "goal_relevance": 5},
            {"sadness"},
            {"devastation", "disappointment"},
        ),
    ],
)
def test_typical_appraisal_patterns_predict_expected_emotions(
    situation, expected_choices, expected_ratings
):
    assert get_top_emotion(predict_event(situation)) in expected_choices
    assert get_top_emotion(predict_event(situation, readout="ratings")) in expected_ratings


@parametrize_readouts
@pytest.mark.parametrize("cues", [[], [{"looks": {"sad": 0.9}}]])
def test_drivers_and_cue_shifts_sum_to_mean_difference(rng, readout, cues):
    typical = predict_event({}, readout=readout)
    assert typical.probabilities == pytest.approx(event.load_theory(readout).base_rates)
    assert typical.drivers == {}
    for situation in (sample_appraisals(rng) for _ in range(5)):
        prediction = predict_event(situation, readout=readout, cues=cues)
        assert prediction.probabilities.sum(axis=1) == pytest.approx(1)
        assert prediction.probabilities @ prediction.scale.values == pytest.approx(
            prediction.mean_array
        )
        for emotion, drivers in prediction.drivers.items():
            assert drivers.keys() == situation.keys()
            assert max(map(abs, drivers.values())) <= prediction.scale.span
            total_shift = sum(drivers.values()) + prediction.cue_shifts.get(emotion, 0)
            assert total_shift == pytest.approx(prediction[emotion] - typical[emotion], abs=1e-9)


def test_anger_cue_raises_inferred_others_responsibility():
    angry, sad = (
        laytheory.explain(
            theory="event", situation={"unpleasantness": 5}, cues=[{"felt": {emotion: 1}}]
        )
        for emotion in ("angry", "sad")
    )
    others, chance = "others_responsibility", "chance_responsibility"
    assert angry.means[others].posterior > sad.means[others].posterior + 1
    assert angry.means[chance].posterior < sad.means[chance].posterior - 0.5
    assert angry.marginals.keys() == set(APPRAISALS) - {"unpleasantness"}
    assert sum(entry.posterior for entry in angry.marginals[others]) == pytest.approx(1)
    assert "someone else caused it" in str(angry)
    predicted_appraisals = predict_event(
        {"unpleasantness": 5}, cues=[{"felt": {"angry": 1}}]
    ).appraisals
    assert angry.means[others].posterior == pytest.approx(predicted_appraisals[others])


def test_specified_appraisal_updates_one_of_posterior():
    def infer_pleasant_probability(**appraisals):
        situation = {"pleasantness": {"one_of": [1, 5]}, **appraisals}
        return laytheory.explain(theory="event", situation=situation).explanations[1].posterior

    assert infer_pleasant_probability() == pytest.approx(0.5)
    assert infer_pleasant_probability(unpleasantness=1) > 0.7
    assert infer_pleasant_probability(unpleasantness=5) < 0.1


def plan_event(situation, request, **kwargs):
    return laytheory.plan(theory="event", situation=situation, plan=request, **kwargs)


@parametrize_readouts
def test_plan_leaves_other_appraisals_unchanged(readout):
    result = plan_event(WRONGED_SITUATION, {"goal": {"anger": -1}}, readout=readout)
    before = predict_event(WRONGED_SITUATION, readout=readout)
    for option in result.options:
        changed_names = {name for name, change in option.moved.items() if abs(change) > 1e-9}
        assert changed_names <= option.values.keys()
        if not option.values and readout == "choice":
            assert option.emotions == pytest.approx(before.means)
    best = [option.values for option in result.options[:5]]
    assert {"others_responsibility": 1} in best
    assert result.best.effects["anger" if readout == "choice" else "fury"] < 0
    assert any("Nobody has tested" in note for note in result.notes)


def test_plan_with_two_changes_matches_brute_force(rng):
    situation = sample_appraisals(rng, 21)
    grid = {name: [1, 3, 5] for name in APPRAISALS[5:10]}
    result = plan_event(situation, {"goal": {"pride": 1}, "options": grid, "change": "two"})
    single_changes = [
        {name: level}
        for name, values in grid.items()
        for level in values
        if level != situation[name]
    ]
    options = [
        {},
        *single_changes,
        *(a | b for a, b in combinations(single_changes, 2) if a.keys() != b.keys()),
    ]
    expected = laytheory.predict(
        [{"situation": situation | option} for option in options], theory="event"
    )
    expected_values = sorted((prediction["pride"] for prediction in expected), reverse=True)
    assert [option.expected for option in result.options] == pytest.approx(expected_values)


def test_plan_baseline_reflects_cues_and_unknowns():
    def get_baseline_emotions(situation, **kwargs):
        return plan_event(
            situation, {"goal": {"anger": -1}, "options": [{}]}, **kwargs
        ).best.emotions

    unpleasant = {"unpleasantness": 5}
    assert (
        get_baseline_emotions(unpleasant, cues=[{"felt": {"anger": 1}}])["anger"]
        > get_baseline_emotions(unpleasant)["anger"] + 0.1
    )
    uncertain = unpleasant | {"others_responsibility": {"one_of": [1, 5]}}
    assert get_baseline_emotions(uncertain) == pytest.approx(predict_event(uncertain).means)


def test_appraisal_table_runs_with_every_verb(tmp_path):
    rows = {"unpleasantness": [5, 5, 7], "own control": [1, None, 2], "felt_anger": [1, 0, 1]}
    pd.DataFrame(rows).to_csv(table := tmp_path / "events.csv", index=False)
    for verb in ("predict", "explain", "plan"):
        shared = {"theory": "event", "plan": {"goal": {"fear": -1}} if verb == "plan" else {}}
        assert laytheory.tabulate(verb, table, tmp_path / f"{verb}.csv", shared).failed == 1
    assert pd.read_csv(tmp_path / "predict.csv")["anger"][:2].round(3).tolist() == [1, 0]
    responsibility = pd.read_csv(tmp_path / "explain.csv")["others_responsibility"]
    assert responsibility[0] > responsibility[1] + 0.5


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"situation": {"story": ""}}, "story: the text contains no word"),
        ({"situation": {"story": " \n…"}}, "story: the text contains no word"),
        ({"situation": {"story": None}}, "story: the value is empty"),
        ({"situation": {"story": 3}}, "story: expected text"),
        ({"situation": {"story": "so " * 700}}, "2,100 characters, and at most 2,000"),
        ({"situation": {"story": "Мой друг меня предал."}}, "only English"),
        ({"situation": {"story": "I won.", "reader": "lite"}}, "reader: .*'accurate' or 'light'"),
        ({"situation": {"effort": 0}}, "effort: 0 must be between 1 and 5"),
        ({"situation": {"effort": 5.5}}, "between 1 and 5"),
        ({"situation": {"effort": float("nan")}}, "effort"),
        ({"situation": {"sudenness": 3}}, "Did you mean 'suddenness'"),
        ({"readout": "rating"}, "Did you mean 'ratings'"),
        ({"preset": "paper"}, "no published model"),
    ],
)
@pytest.mark.parametrize("verb", [laytheory.predict, laytheory.plan])
def test_invalid_event_scenario_raises_input_error(verb, overrides, message):
    with pytest.raises(InputError, match=message):
        verb({"theory": "event", "plan": {"goal": {"joy": 1}}} | overrides)


def test_only_stories_require_text_extra():
    code = (
        "import sys; sys.modules.update(onnxruntime=None, tokenizers=None, huggingface_hub=None)\n"
        "import laytheory\n"
        "print(laytheory.predict(theory='event', situation={'effort': 5}, readout='ratings'))\n"
        "laytheory.predict(theory='event', situation={'story': 'I won.'})"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8")
    assert "nostalgia" in process.stdout
    assert 'pip install ".[text]"' in process.stderr


def test_tilted_histogram_has_requested_mean(rng):
    levels, histograms = np.arange(11.0), rng.dirichlet(np.ones(11), 3)
    tilted, means = TiltedDistributions(histograms, levels), rng.uniform(0, 10, (50, 3))
    assert tilted.interpolate_at_means(np.arange(3), means) @ levels == pytest.approx(
        means, abs=1e-6
    )
    assert tilted.interpolate_at_means(np.arange(3), histograms @ levels) == pytest.approx(
        histograms, abs=1e-3
    )


def test_reason_omits_appraisals_unrelated_to_emotion():
    situation = WRONGED_SITUATION | {"attention": 1, "effort": 1, "urgency": 1}
    (anger,) = [
        reason.text
        for reason in predict_event(situation).reasons
        if reason.text.startswith("Anger")
    ]
    assert "it breaks norms" in anger
    assert "little" not in anger
