"""Tests that each family's saved theory predicts the ratings of simulated new raters."""

import numpy as np
import pytest
from helpers import simulate_factorial_study

import laytheory

SITUATION = {"hope": "high", "audience": "public"}
TERMS = "hope + audience + (audience || rater) + (1 | item)"


@pytest.fixture(scope="module")
def table():
    return simulate_factorial_study(np.random.default_rng(7), rater_count=40)


def simulate_level_shares(fit, rng):
    """Return the share of each level among 200,000 new raters, each with a new item."""
    model, frame = fit.fits[0], fit.frame
    is_situation = (frame.values["hope"] == "high") & (frame.values["audience"] == "public")
    row = np.flatnonzero(is_situation)[0]
    latent = frame.x[row] @ model.slopes + rng.logistic(size=200_000)
    for block, covariance in zip(frame.random_blocks, model.covariances, strict=True):
        z = block.effects.z[row]
        latent += rng.normal(0, np.sqrt(z @ covariance @ z), len(latent))
    return np.bincount(np.searchsorted(model.thresholds, latent)) / len(latent)


@pytest.mark.parametrize("coding", ["treatment", "sum"])
@pytest.mark.parametrize(
    ("response", "options"),
    [("joy", {"family": "ordinal", "scale": "1..5"}), ("joy > 3", {"family": "binomial"})],
)
def test_saved_theory_predicts_new_raters(table, rng, tmp_path, response, options, coding):
    fit = laytheory.fit(table, f"{response} ~ {TERMS}", coding=coding, **options)
    fit.save(tmp_path / "theory.json")
    prediction = laytheory.predict(theory=tmp_path / "theory.json", situation=SITUATION)
    assert prediction.probabilities[0] == pytest.approx(simulate_level_shares(fit, rng), abs=0.005)


def test_binary_choice_theory_supports_predict_explain_plan(table, rng, tmp_path):
    fit = laytheory.fit(table, f"choice ~ {TERMS}", family="binomial")
    fit.save(theory := tmp_path / "theory.json")
    prediction = laytheory.predict(theory=theory, situation=SITUATION)
    anger, joy = simulate_level_shares(fit, rng)
    assert prediction.means == pytest.approx({"anger": anger, "joy": joy}, abs=0.005)

    alone = SITUATION | {"audience": "alone"}
    joy_alone = laytheory.predict(theory=theory, situation=alone)["joy"]
    uncertain_situation = SITUATION | {"audience": {"one_of": ["alone", "public"]}}
    explanation = laytheory.explain(
        theory=theory, situation=uncertain_situation, cues=[{"felt": {"joy": 1}}]
    )
    public_posterior = prediction["joy"] / (prediction["joy"] + joy_alone)
    assert sorted(explanation.to_frame()["posterior"]) == pytest.approx(
        [1 - public_posterior, public_posterior]
    )
    plan_request = {"goal": {"anger": 1}, "options": {"audience": ["public", "alone"]}}
    plan = laytheory.plan(theory=theory, situation=SITUATION, plan=plan_request)
    assert plan.to_frame()["audience"].tolist() == ["alone", "public"]
