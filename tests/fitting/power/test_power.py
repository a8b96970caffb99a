"""Tests of simulated power against the paired t test's formula and empirical rejection rates."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import simulate_factorial_study
from scipy import stats

import laytheory
from laytheory import InputError

FORMULA = "y ~ hope * audience + group + (1 | rater) + (1 | item)"


@pytest.fixture(scope="module")
def fit():
    return laytheory.fit(
        simulate_factorial_study(np.random.default_rng(5)), FORMULA, scale="-5..15"
    )


def test_power_matches_paired_t_test(rng):
    rater, x = np.divmod(np.arange(60), 2)
    y = 0.6 * x + rng.normal(0, 2, 30)[rater] + rng.normal(size=60)
    fit = laytheory.fit(pd.DataFrame({"rater": rater, "x": x, "y": y}), "y ~ x + (1 | rater)")
    effect_size = fit.fits[0].slopes[1] / (fit.fits[0].residual_sd * np.sqrt(2))
    for row in fit.power("x", [10, 45], effect=0.4 / effect_size, simulations=1500).to_records():
        df, noncentrality = row["raters"] - 1, 0.4 * np.sqrt(row["raters"])
        expected = stats.ncf.sf(stats.f.isf(0.05, 1, df), 1, df, noncentrality**2)
        assert row["power"] == pytest.approx(expected, abs=0.035)


def test_power_matches_binomial_rejection_rate(rng):
    def simulate_studies(rater_count, slopes, sd, study_count):
        rater, x = np.arange(rater_count * 8) // 8, np.arange(rater_count * 8) % 2
        latent = (
            slopes[0]
            + slopes[1] * x[:, None]
            + rng.normal(0, sd, (rater_count, study_count))[rater]
        )
        choices = latent + rng.logistic(size=latent.shape) > 0
        return pd.DataFrame(1 * choices).add_prefix("y").assign(rater=rater, x=x)

    pilot = laytheory.fit(
        simulate_studies(300, [0, 0.6], 1, 1), "y0 ~ x + (1 | rater)", family="binomial"
    )
    new_studies = simulate_studies(25, pilot.fits[0].slopes, pilot.variation()["estimate"][0], 200)
    formula = f"{'+'.join(new_studies.columns[:200])} ~ x + (1 | rater)"
    rate = (laytheory.fit(new_studies, formula, family="binomial").tests()["p"] < 0.05).mean()
    assert 0.2 < rate < 0.8
    assert pilot.power("x", 25).to_records()[0]["power"] == pytest.approx(rate, abs=0.12)


def test_power_at_zero_effect_equals_alpha(fit):
    """The interaction is retained, so the main effect must be zero averaged over its levels."""
    record = fit.power("audience", 12, effect=0, simulations=500).to_records()[0]
    assert record["power"] == pytest.approx(0.05, abs=0.025)


def test_saved_theory_power_matches_fit_power(fit, tmp_path):
    fit.save(tmp_path / "theory.json")
    options = {"term": "group", "raters": 30, "simulations": 300}
    expected = laytheory.power(fit, **options).to_records()[0]["power"]
    assert 0.15 < expected < 0.85
    for design in (None, fit.tidy):
        actual = laytheory.power(tmp_path / "theory.json", design=design, **options)
        assert actual.to_records()[0]["power"] == pytest.approx(expected, abs=0.11)


def test_power_command_writes_json_and_plot(fit, run_command, tmp_path):
    fit.save(tmp_path / "theory.json")
    options = ["--raters", "8,16", "--simulations", "20", "--plot", "power.png", "--json"]
    completed = run_command("power", "theory.json", "--term", "audience:hope", *options)
    assert [row["raters"] for row in json.loads(completed.stdout)["power"]] == [8, 16]
    assert (tmp_path / "power.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"term": "hop"}, "Did you mean 'hope'"),
        ({"term": "Intercept"}, "unknown term"),
        ({"raters": [1.5]}, "whole numbers"),
        ({"raters": 10**7}, "too large"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"rater": "lab"}, "unknown grouping"),
        ({"response": "z"}, "unknown response"),
    ],
)
def test_power_rejects_invalid_options(fit, options, message):
    with pytest.raises(InputError, match=message):
        laytheory.power(fit, **{"term": "hope"} | options)


def test_theory_without_study_outline_requires_design(fit, tmp_path):
    stored = fit.theory.to_data()
    del stored["study"]
    (tmp_path / "theory.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"`design`.*hope, audience, group, rater, item"):
        laytheory.power(tmp_path / "theory.json", "hope")
