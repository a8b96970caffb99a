"""Tests that default tests and intervals include every random effect and have nominal levels."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import simulate_factorial_study
from scipy import stats

import laytheory
from laytheory import InputError

CROSSED_INTERCEPTS = "(1 | rater) + (1 | item)"
FAMILIES = {
    "gaussian": ("y", {}),
    "ordinal": ("joy", {"family": "ordinal", "scale": "1..5"}),
    "binomial": ("choice", {"family": "binomial"}),
}


def simulate_null_study(rng, rater_count=24, item_count=12, item_sd=0.8):
    """Simulate null effects of x (between items) and w (within both raters and items)."""
    rater, item = np.divmod(np.arange(rater_count * item_count), item_count)
    latent = rng.normal(size=rater_count)[rater] + rng.normal(0, item_sd, item_count)[item]
    noisy = latent + rng.logistic(size=len(latent))
    columns = {"rater": rater, "item": item, "x": item % 2, "w": (rater + item // 2) % 2}
    return pd.DataFrame(columns).assign(
        y=latent + rng.normal(size=len(latent)),
        joy=np.searchsorted([-2, -0.7, 0.7, 2], noisy) + 1,
        choice=1 * (noisy > 0),
    )


def fit_family(table, family, terms, **options):
    response, defaults = FAMILIES[family]
    return laytheory.fit(table, f"{response} ~ {terms}", **defaults, **options)


def get_coefficient(fit, term):
    return fit.to_frame().set_index("term").loc[term]


@pytest.fixture(scope="module")
def table():
    return simulate_null_study(np.random.default_rng(1), item_sd=1.2)


@pytest.mark.parametrize("family", ["ordinal", "binomial"])
def test_between_item_term_uses_between_item_df(table, family):
    """With 12 items and 2 between-item coefficients, df is 10 and REML multiplies by 12 / 10."""
    fit, wald_fit = (
        fit_family(table, family, f"x + w + {CROSSED_INTERCEPTS}", test=test)
        for test in ("satterthwaite", "wald")
    )
    between, within = get_coefficient(fit, "x"), get_coefficient(fit, "w")
    assert between["df"] == pytest.approx(10, abs=1.5)
    assert between["se"] / get_coefficient(wald_fit, "x")["se"] == pytest.approx(1.2**0.5, abs=0.02)
    assert within["df"] > 200
    assert within["se"] == pytest.approx(get_coefficient(wald_fit, "w")["se"], rel=0.02)
    assert fit.to_frame()["estimate"].tolist() == wald_fit.to_frame()["estimate"].tolist()
    assert "z" in wald_fit.to_frame()
    assert "chi2" in wald_fit.tests()

    test, contrast = fit.tests().iloc[0], fit.means("x").contrasts().iloc[0]
    assert [test["p"], contrast["p"]] == pytest.approx([between["p"]] * 2)
    assert [test["df2"], contrast["df"]] == pytest.approx([between["df"]] * 2)
    assert "Satterthwaite" in fit.report().markdown("figure.png")
    assert fit.notes == []
    json.dumps(fit.to_data(), allow_nan=False)


def test_random_slope_limits_df(rng):
    rater, x = np.repeat(np.arange(8), 80), np.arange(640) % 2
    latent = rng.normal(0, 0.5, 8)[rater] + np.linspace(-2, 2, 8)[rater] * (x - 0.5)
    choice = 1 * (latent + rng.logistic(size=640) > 0)
    table = pd.DataFrame({"rater": rater, "x": x, "choice": choice})
    fit = fit_family(table, "binomial", "x + (1 + x | rater)")
    assert get_coefficient(fit, "x")["df"] == pytest.approx(7, abs=1)


def test_power_under_null_matches_alpha():
    """With 6 items the Wald test rejects about three times too often."""
    table = simulate_null_study(np.random.default_rng(2), 40, 6, item_sd=1.5)
    fit = fit_family(table, "binomial", "x + (1 | item)")
    options = {"rater": "item", "effect": 0}
    assert 0.03 <= fit.power("x", 6, simulations=200, **options).to_records()[0]["power"] <= 0.075
    assert fit.power("x", 6, simulations=80, test="wald", **options).to_records()[0]["power"] > 0.1


def test_likelihood_ratio_matches_f_test_in_balanced_design(table):
    for random_terms in (f" + {CROSSED_INTERCEPTS}", ""):
        fit = laytheory.fit(table, f"y ~ x{random_terms}")
        (ratio,) = fit.against(f"~ 1{random_terms}").to_records()
        assert ratio["p"] == pytest.approx(fit.tests()["p"][0], rel=0.02)
    wald_fit = laytheory.fit(
        table, f"y ~ x + {CROSSED_INTERCEPTS}", test="wald", against=f"~ 1 + {CROSSED_INTERCEPTS}"
    )
    (ratio,) = wald_fit.to_data()["likelihood_ratio"]
    assert ratio["p"] == pytest.approx(stats.chi2.sf(ratio["chi2"], 1))


@pytest.mark.parametrize(
    ("terms", "term"),
    [
        (f"x + {CROSSED_INTERCEPTS}", "x"),
        ("x + (1 | item) + (1 | rater)", "x"),
        ("slope_x + (1 | rater) + (1 + slope_x | item)", "slope_x"),
        ("lab_x + (1 | lab / rater)", "lab_x"),
    ],
)
def test_gaussian_bootstrap_includes_all_random_effects(table, rng, terms, term):
    lab = table["rater"] // 3
    table = table.assign(lab=lab, lab_x=lab % 2, slope_x=table["w"])
    if term == "slope_x":
        table["y"] += rng.normal(0, 1.5, 12)[table["item"]] * table["w"]
    if term == "lab_x":
        table["y"] += rng.normal(0, 3, 8)[lab]
    expected, actual = (
        get_coefficient(laytheory.fit(table, f"y ~ {terms}", bootstrap=draws), term)
        for draws in (0, 200)
    )
    assert actual["se"] == pytest.approx(expected["se"], rel=0.15)
    assert (
        1 - 1e-9 <= (actual["high"] - actual["low"]) / (expected["high"] - expected["low"]) < 1.25
    )


@pytest.mark.parametrize("family", ["ordinal", "binomial"])
def test_parametric_bootstrap_includes_item_variance(table, family):
    expected = get_coefficient(fit_family(table, family, "x + (1 | item)"), "x")
    fit = fit_family(table, family, "x + (1 | item)", bootstrap=60)
    assert get_coefficient(fit, "x")["se"] == pytest.approx(expected["se"], rel=0.3)
    means = fit.means("x").to_frame()
    assert (means["expected_low"] < means["expected"]).all()
    with pytest.raises(InputError, match="rater='rater' requires the gaussian family"):
        fit_family(table, family, "x", bootstrap=60, rater="rater")


@pytest.mark.parametrize("names", [("rater", "item"), ("SubjectID", "q"), ("who", "stimulus_id")])
def test_power_finds_rater_grouping_in_any_position(names):
    table = simulate_factorial_study(np.random.default_rng(5))
    table = table.rename(columns=dict(zip(["rater", "item"], names, strict=True)))
    fit = laytheory.fit(table, f"y ~ group + (1 | {names[1]}) + (1 | {names[0]})", scale="-5..15")
    for source in (fit, fit.theory):
        result = laytheory.power(source, "group", [12, 200], simulations=20, effect=2)
        small, large = (row["power"] for row in result.to_records())
        assert result.unit == names[0]
        assert small < large == 1


def test_power_requires_rater_for_ambiguous_groupings(table):
    fit = laytheory.fit(table.assign(a=table["item"], b=table["rater"]), "y ~ w + (1|a) + (1|b)")
    with pytest.raises(InputError, match=r"identifies the raters.*`rater`"):
        fit.power("w", 10)
    assert fit.power("w", 10, rater="b", simulations=20).unit == "b"


def test_fit_reports_within_and_between_rater_factors(table):
    def describe_design(table):
        return " ".join(laytheory.fit(table, "y ~ group + (1 | rater)").to_data()["understood"])

    table = table.assign(group=np.where(table["rater"] < 12, "a", "b"))
    assert "group is taken to vary between the 24 levels of rater." in describe_design(table)
    restarted = describe_design(table.assign(rater=table["rater"] % 12))
    assert "group is taken to vary within the 12 levels of rater." in restarted
    assert "write group:rater" in restarted
    assert "within 2 of the 22 levels" in describe_design(table.assign(rater=table["rater"] % 22))
