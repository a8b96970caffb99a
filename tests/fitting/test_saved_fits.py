"""Tests of saving fitted theories and cues, and of using them in inference."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import REPOSITORY_ROOT, predict_lottery, simulate_rating_study
from scipy.stats import norm

import laytheory
from laytheory import InputError

FORMULA = "happy + sad ~ scale(win) * mood + (1 | rater)"
SAVED_DIRECTORY = REPOSITORY_ROOT / "tests/saved"
CALM_SITUATION = {"win": 70, "mood": "calm"}


@pytest.mark.parametrize("options", [{}, {"method": "bayes"}, {"family": "ordinal"}])
def test_loaded_theory_matches_in_memory_fit(rng, tmp_path, options):
    fit = laytheory.fit(simulate_rating_study(rng), FORMULA, scale="1..9", **options)
    fit.save(tmp_path / "theory.json")
    assert '"r1"' not in (tmp_path / "theory.json").read_text()
    scenario = {
        "situation": {"win": {"one_of": [10, 90]}, "mood": "Calm"},
        "cues": [{"felt": {"happiness": 8}}, {"said": "yay"}],
        "plan": {"goal": {"sadness": 1}, "options": {"mood": ["calm", "tense"], "win": [5, 95]}},
    }
    (tmp_path / "scenario.json").write_text(json.dumps(scenario | {"theory": "theory.json"}))
    for verb in (laytheory.predict, laytheory.explain, laytheory.plan):
        assert verb(tmp_path / "scenario.json").to_data() == verb(scenario, theory=fit).to_data()
    assert laytheory.explain(scenario, theory=fit.theory.to_data()).best.values == {"win": 90}
    assert laytheory.plan(scenario, theory=fit).best.values["win"] == 5


def test_prediction_marginalizes_rater_effects(rng):
    fit = laytheory.fit(simulate_rating_study(rng), "happy ~ win + (win | rater)", scale="1..9")
    (model,), z = fit.fits, np.array([1, 80])
    sd = np.sqrt(model.residual_sd**2 + z @ model.covariances[0] @ z)
    expected = np.diff(norm.cdf(np.arange(1.5, 9), model.slopes @ z, sd), prepend=0, append=1)
    prediction = laytheory.predict(theory=fit, situation={"win": 80})
    assert (prediction.probabilities[0], prediction.notes) == (
        pytest.approx(expected, abs=0.001),
        [],
    )
    assert "Extrapolated: win" in laytheory.predict(theory=fit, situation={"win": 150}).notes[0]


def test_theory_preserves_correlation_between_emotions(rng):
    fit = laytheory.fit(simulate_rating_study(rng, rater_count=80), FORMULA, scale="1..9")
    low, high = (
        laytheory.predict(theory=fit, situation=CALM_SITUATION, cues=[{"felt": {"happy": rating}}])[
            "sad"
        ]
        for rating in (4, 8)
    )
    assert low > high + 1


@pytest.mark.parametrize(("scale", "low", "step"), [("0..1", 0, 1 / 8), ("-250..250", -250, 62.5)])
def test_slider_scale_matches_rescaled_nine_point_fit(rng, scale, low, step):
    table = simulate_rating_study(rng)
    nine_point_fit = laytheory.fit(table, "happy ~ win", scale="1..9")
    slider_fit = laytheory.fit(
        table.assign(happy=low + (table["happy"] - 1) * step), "happy ~ win", scale=scale
    )
    expected, actual = (
        laytheory.predict(theory=fit, situation={"win": 50}) for fit in (nine_point_fit, slider_fit)
    )
    assert actual["happy"] == pytest.approx(low + (expected["happy"] - 1) * step, abs=0.02 * step)


@pytest.mark.parametrize(
    ("situation", "message"),
    [
        ({"win": 5}, "situation > mood: the key 'mood' is missing"),
        (CALM_SITUATION | {"rater": "r1"}, "unknown key 'rater'"),
        (CALM_SITUATION | {"mood": "clam"}, "unknown value 'clam'. Did you mean 'calm'"),
        (CALM_SITUATION | {"win": "lots"}, "win: 'lots' is not a number"),
    ],
)
def test_predict_rejects_situation_inconsistent_with_formula(situation, message):
    with pytest.raises(InputError, match=message):
        laytheory.predict(theory=SAVED_DIRECTORY / "theory-1.json", situation=situation)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"version": 3}, "newer laytheory"),
        ({"version": 0}, "damaged"),
        ({"format": "laytheory cue"}, "not a saved theory"),
        ({"coefficients": [[1]]}, "coefficients: .*damaged"),
        ({"noise": [0, 1]}, "damaged"),
        ({"version": "1"}, "version: .*damaged"),
        ({"categories": {"`mood`": ["calm", "Tense", "wry"]}}, "categories: .*damaged"),
        (
            {"columns": [{"name": "x", "parts": [{"expression": "exit()", "level": None}]}] * 6},
            "unknown function",
        ),
    ],
)
def test_corrupt_theory_file_is_rejected(tmp_path, overrides, message):
    content = json.loads((SAVED_DIRECTORY / "theory-1.json").read_text()) | overrides
    (tmp_path / "bad.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=rf"bad\.json.*{message}"):
        laytheory.predict(theory=tmp_path / "bad.json", situation=CALM_SITUATION)


def test_version_1_files_match_recorded_means():
    """The fixtures represent files that users have saved, so they must never be regenerated."""
    predictions = laytheory.predict(SAVED_DIRECTORY / "scenario-1.yaml")
    expected = json.loads((SAVED_DIRECTORY / "answer-1.json").read_text())
    assert [prediction.means for prediction in predictions] == list(map(pytest.approx, expected))


def simulate_posture_study(rng, rater_count=60):
    """Simulate raters who average a pose with an event, in all three trial types."""
    events = {"loss": 2, "draw": 5, "win": 8, None: np.nan}
    poses = {"slump": 2, "cheer": 8, None: np.nan}
    pairs = [(event, pose) for event in events for pose in poses if event or pose] * rater_count
    mean = np.nanmean([[events[event], poses[pose]] for event, pose in pairs], axis=1)
    happy, sad = (
        (center + rng.normal(size=len(center))).round().clip(1, 9) for center in (mean, 10 - mean)
    )
    table = pd.DataFrame(pairs, columns=["event", "pose"])
    return table.assign(rater=table.index // 11, happy=happy, sad=sad)


def test_fitted_cue_works_with_built_in_theory(rng, tmp_path):
    cue_fit = laytheory.fit_cue(
        simulate_posture_study(rng), "pose", scale="1..9", situation="event"
    )
    assert [(row["value"], row["trials"]) for row in cue_fit.to_records()] == [
        ("cheer", 60),
        ("slump", 60),
    ]
    cue_fit.save(tmp_path / "pose.json")
    slump, cheer = (
        predict_lottery([{"rated": {"cue": tmp_path / "pose.json", "is": pose}}], won=60)
        for pose in ("Slump", "cheer")
    )
    assert slump["happy"] < predict_lottery(won=60)["happy"] < cheer["happy"]
    assert cheer.sources[1].means["happiness"] == pytest.approx(8, abs=0.4)
    with pytest.raises(InputError, match="rated > is: unknown value 'shrug'"):
        predict_lottery([{"rated": {"cue": cue_fit.cue, "is": "shrug"}}])


def test_integrate_detects_averaging_raters(rng):
    table = simulate_posture_study(rng)
    columns = {"situation": "event", "cue": "pose", "rater": "rater"}
    result = laytheory.integrate(table, **columns, draws=50)
    scores = {row["model"]: row for row in result.to_records()}
    assert scores["average"]["rmse_high"] < 0.4 < scores["cue"]["rmse_low"]
    assert scores["mixture"]["rmse"] < scores["situation"]["rmse"]
    assert {(cell["cue"], cell["situation"]) for cell in result.conflicting_cells()} >= {
        ("slump", "win"),
        ("cheer", "loss"),
    }
    assert json.loads(result.to_json())["entropy"]["cue"].keys() == {"cheer", "slump"}
    with pytest.raises(InputError, match="pose: no trial shows cheer alone"):
        laytheory.integrate(table, **columns, where="pose != 'cheer' or not missing(event)")
