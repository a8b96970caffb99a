"""Tests of term tests, means and contrasts: error rates, every family, and invalid input."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_estimates, simulate_factorial_study

import laytheory
from laytheory import InputError
from laytheory.stats import newton

FORMULA = "y ~ hope * audience + x + (1 | rater) + (1 | item)"


@pytest.fixture(scope="module")
def table():
    return simulate_factorial_study(np.random.default_rng(4), retained_fraction=0.85)


@pytest.fixture(scope="module")
def fit(table):
    return laytheory.fit(table, FORMULA)


def test_null_rejection_rate_matches_alpha(table, rng):
    """In 600 studies the rate has an sd of .009. `hope` varies only between the 12 items."""
    rater, item = (pd.factorize(table[name])[0] for name in ("rater", "item"))
    is_public, rejected = (table["audience"] == "public").to_numpy()[:, None], []
    for _ in range(3):
        intercept, slope = rng.normal(0, 0.7, (2, 24, 200))[:, rater]
        y = intercept + slope * is_public + rng.normal(0, 0.6, (12, 200))[item]
        nulls = pd.DataFrame(y + rng.normal(size=y.shape)).add_prefix("n")
        formula = f"{'+'.join(nulls)} ~ hope * audience + (audience | rater) + (1 | item)"
        fit = laytheory.fit(table.join(nulls), formula)
        p_values = fit.tests().pivot(index="response", columns="term", values="p")
        p_values["any pair"] = fit.means("hope").contrasts().groupby("response")["p"].min()
        rejected.append(p_values < 0.05)
    assert pd.concat(rejected).mean().to_numpy() == pytest.approx([0.05] * 4, abs=0.025)


def test_term_tests_and_means_are_coding_invariant(table, fit):
    for recoded_fit in [
        laytheory.fit(table, FORMULA, coding="sum"),
        laytheory.fit(table, FORMULA.replace("hope", "C(hope, contr.sum)")),
        laytheory.fit(table, FORMULA.replace("hope", "C(hope, 'mid')")),
    ]:
        assert recoded_fit.tests()["f"].to_numpy() == pytest.approx(
            fit.tests()["f"].to_numpy(), rel=1e-4
        )
        expected, actual = (
            model.means("hope").to_frame().set_index("hope")["se"] for model in (fit, recoded_fit)
        )
        assert expected.to_dict() == pytest.approx(actual.to_dict(), rel=1e-4)


@pytest.mark.parametrize("as_file", [False, True])
def test_boolean_column_is_treated_as_factor(table, fit, tmp_path, as_file):
    boolean_table = table.assign(audience=table["audience"] == "public")
    boolean_table.to_csv(tmp_path / "ratings.csv", index=False)
    actual = laytheory.fit(tmp_path / "ratings.csv" if as_file else boolean_table, FORMULA).tests()
    assert actual["f"].to_numpy() == pytest.approx(fit.tests()["f"].to_numpy(), rel=1e-4)


def test_sum_coding_intercept_equals_mean_of_cells(table):
    coefficients = get_estimates(laytheory.fit(table, "y ~ hope * audience", coding="sum"))
    cells = table.groupby(["hope", "audience"])["y"].mean()
    assert coefficients["y", "Intercept"] == pytest.approx(cells.mean())
    assert coefficients["y", "hope[S.low]"] == pytest.approx(cells["low"].mean() - cells.mean())


@pytest.mark.parametrize(
    "right_side", ["hope:audience", "group + group:hope:audience", "0 + hope:group + audience"]
)
def test_interaction_only_model_matches_cell_dummies(table, right_side):
    fit = laytheory.fit(table, f"y ~ {right_side}")
    cells = [
        table[term.split(":")].sum(axis=1) for term in right_side.removeprefix("0 + ").split(" + ")
    ]
    x = np.hstack([pd.get_dummies(labels) for labels in cells]).astype(float)
    assert fit.fitted()[:, 0] == pytest.approx(x @ np.linalg.lstsq(x, table["y"])[0])


def test_double_bar_term_has_variances_without_correlations(table):
    terms = laytheory.fit(table, "y ~ hope + (hope || rater)").variation()["term"].tolist()
    assert terms == ["sigma", "sd(rater)", "sd(hope[low] | rater)", "sd(hope[mid] | rater)"]


@pytest.mark.parametrize(
    "response",
    [
        "choice",
        "y > 4",
        "(y > 4)",
        "I(y > 4)",
        "choice == 'joy'",
        "choice == best",
        "I(!(y <= 4) & TRUE)",
    ],
)
def test_binary_response_notations_give_same_slopes(table, response):
    table = table.assign(best="joy", is_joy=1 * (table["y"] > 4))
    incomplete = table.copy()
    incomplete.loc[:9, ["choice", "y"]] = None
    actual = laytheory.fit(incomplete, f"{response} ~ hope", family="binomial")
    expected = laytheory.fit(table[10:], "is_joy ~ hope", family="binomial")
    assert actual.fits[0].slopes == pytest.approx(expected.fits[0].slopes)


def test_named_contrast_equals_weighted_sum_of_means(fit):
    means = fit.means("hope").to_frame().set_index("hope")["estimate"]
    contrasts = {"text": "low - (high + mid) / 2", "weights": {"low": 2, "high": -1, "mid": -1}}
    actual = fit.means("hope", contrasts).contrasts()
    expected = means["low"] - (means["high"] + means["mid"]) / 2
    assert actual["estimate"].tolist() == pytest.approx([expected, 2 * expected])
    mirrored_contrasts = {"a": "public - alone", "b": "alone - public"}
    holm, unadjusted = (
        fit.means("audience", mirrored_contrasts, method).contrasts()["p"]
        for method in (None, "none")
    )
    assert holm.tolist() == pytest.approx([2 * unadjusted[0]] * 2)


def test_means_use_specified_predictor_values(fit):
    contrast = fit.means("x", at={"x": [3, 1], "hope": "low"}).contrasts().iloc[0]
    assert (contrast["contrast"], contrast["estimate"]) == (
        "3 - 1",
        pytest.approx(2 * get_estimates(fit)["y", "x"]),
    )


@pytest.mark.parametrize("options", [{"method": "bayes"}, {"bootstrap": 400}])
def test_bayesian_and_bootstrap_means_match_reml(table, options):
    formula = "y ~ hope * audience + (1 | rater)"
    fit, reml_fit = laytheory.fit(table, formula, **options), laytheory.fit(table, formula)
    actual, expected = (model.means("hope").to_frame() for model in (fit, reml_fit))
    for name in ("estimate", "low", "high"):
        assert actual[name].to_numpy() == pytest.approx(expected[name].to_numpy(), abs=0.12)
    assert np.sqrt(np.diag(fit.covariance())) == pytest.approx(fit.to_frame()["se"].to_numpy())
    assert "p" not in fit.means("hope").contrasts()
    assert fit.to_data()["tests"] == []


def test_fit_json_has_documented_keys(table):
    data = laytheory.fit(table, FORMULA, means="hope", against="~ x + (1 | rater)").to_data()
    assert [row["term"] for row in data["tests"]] == ["hope", "audience", "x", "hope:audience"]
    assert data["tests"][0].keys() == {"response", "term", "f", "df1", "df2", "p"}
    assert data["means"][0]["at"] == {"hope": "high"}
    assert data["means"][0].keys() >= {"response", "estimate", "se", "low", "high"}
    assert [row["contrast"] for row in data["contrasts"]] == [
        "high - low",
        "high - mid",
        "low - mid",
    ]
    assert data["likelihood_ratio"][0]["df"] == 6
    assert "t" in data["coefficients"][0]


def test_uncentered_interaction_adds_note(table):
    assert "tested where that is 0" in laytheory.fit(table, "y ~ hope * x").notes[0]
    assert laytheory.fit(table, "y ~ hope * center(x)").notes == []


def test_singular_fit_adds_note_and_omits_correlation(table):
    identical_raters = pd.concat([table[:40].assign(rater=index) for index in range(6)])
    fit = laytheory.fit(identical_raters, "y ~ x + (x | rater)")
    assert "the fit is singular: sd(rater) is at 0" in fit.notes[0]
    assert fit.variation()["estimate"].tolist()[1:] == [0, 0]


def test_unidentified_variances_are_omitted(rng):
    """No rater has both a and b, so the covariance of those two effects is unidentified."""
    rater = np.arange(600) // 10
    kind = np.where(np.arange(600) % 2, np.where(rater % 2, "a", "b"), "c")
    effects = rng.normal(size=(60, 3))[rater, pd.factorize(kind)[0]]
    table = pd.DataFrame({"rater": rater, "kind": kind, "y": 2 * effects + rng.normal(size=600)})
    fit = laytheory.fit(table, "y ~ kind + (0 + kind | rater)")
    assert fit.variation().empty
    assert "cannot tell the random effects' variances apart" in fit.notes[0]


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("choice", "binomial")])
def test_unconverged_fit_raises_input_error(table, monkeypatch, response, family):
    monkeypatch.setattr(newton, "_MAX_APPROXIMATE_ITERATIONS", 0)
    monkeypatch.setattr(newton, "_MAX_EXACT_ITERATIONS", 1)
    with pytest.raises(InputError, match=f"{response}: the model did not converge"):
        laytheory.fit(table, f"{response} ~ x + (x | rater)", family=family)


BINOMIAL = {"family": "binomial"}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {"means": "hop"}, "Did you mean 'hope'"),
        (FORMULA, {"means": "group"}, "unknown predictor 'group'"),
        (FORMULA, {"means": "x"}, r"Choose some, as in at=\{'x'"),
        (FORMULA, {"means": "hope |"}, "is not a list of distinct factors"),
        (FORMULA, {"means": "hope", "at": {"audience": "crowd"}}, "unknown level 'crowd'"),
        (FORMULA, {"means": "hope", "adjust": "scheffe"}, "unknown adjustment"),
        (FORMULA, {"means": "hope", "contrasts": {"c": "high - low - mid"}}, "add up to -1"),
        (FORMULA, {"means": "hope", "contrasts": {"c": "high * low"}}, "not a weighted sum"),
        (FORMULA, {"means": "hope", "contrasts": {"c": "high - low + 1"}}, "not a weighted sum"),
        (FORMULA, {"means": "hope", "contrasts": {"c": "hgh - low"}}, "Did you mean 'high'"),
        (
            FORMULA,
            {"means": "hope", "contrasts": {"c": "low - mid"}, "adjust": "tukey"},
            "all pairs",
        ),
        (FORMULA, {"adjust": "holm"}, "adjust='holm' requires `means`"),
        (FORMULA, {"against": "y ~ group + (1 | rater)"}, "neither model is a special case"),
        (FORMULA, {"against": "joy ~ x"}, "the same responses"),
        ("y ~ (x || rater)", {"against": "y ~ (1 | item)"}, "neither model is a special case"),
        ("y ~ x", {"against": "y ~ x + incomplete_x"}, "the same ratings"),
        (FORMULA, {"coding": "helmert"}, "unknown coding"),
        ("y ~ hope * item", {}, "no rating where hope is high and item is i0"),
        ("y ~ group + (group | rater)", {}, "never varies within one rater"),
        ("y ~ x^2", {}, r"write I\(x\^2\)"),
        ("y ~ (x | rater", {}, "never closed"),
        ("y ~ x +", {}, "a term is missing"),
        ("y > 4 + joy > 2 ~ x", BINOMIAL, "needs brackets"),
        ("hope ~ x", BINOMIAL, "exactly two answers"),
        ("joy ~ x", BINOMIAL, "is neither 0 nor 1"),
        ("choice == 'joi' ~ x", BINOMIAL, "Did you mean 'joy'"),
        ("choice ~ y + (1 | rater) + (1 | item)", BINOMIAL, "y separates the ratings"),
        ("choice ~ x", BINOMIAL | {"scale": "1..7"}, "always 0..1"),
    ],
)
def test_fit_rejects_invalid_formulas_and_options(table, formula, options, message):
    with pytest.raises(InputError, match=message):
        laytheory.fit(table.assign(incomplete_x=table["x"][5:] ** 2), formula, **options)


def test_describe_by_condition_matches_groupby(table):
    actual = laytheory.describe(table, "y", by="hope, group").by_condition()
    expected = table.groupby(["hope", "group"])["y"].agg(["count", "mean", "std"])
    assert list(zip(actual["hope"], actual["group"], strict=True)) == expected.index.tolist()
    assert actual[["ratings", "mean", "sd"]].to_numpy() == pytest.approx(expected.to_numpy())
