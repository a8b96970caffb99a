"""Tests of `center` and `scale` in formulas, overall and within groups."""

import numpy as np
import pandas as pd
import pytest

import laytheory
from laytheory import InputError
from laytheory.utils.expressions import ArrayExpression


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rater, item = np.divmod(np.arange(120), 10)
    deviation = rng.normal(0, 10, 120)
    joy = 5 + deviation / 10 + rng.normal(0, 0.7, 12)[rater] + rng.normal(0, 0.7, 120)
    columns = {"rater": rater, "item": item, "block": item // 5, "stake": 8 * rater + deviation}
    return pd.DataFrame(columns | {"joy": joy.round().clip(1, 9), "mood": ["calm", "sad"] * 60})


def center_within(table, *by, values=None):
    values = table["stake"] if values is None else values
    return values - values.groupby([table[name] for name in by]).transform("mean")


def compute_root_mean_square(values):
    return np.sqrt((values**2).sum() / (len(values) - 1))


@pytest.mark.parametrize(
    ("term", "compute_expected"),
    [
        ("center(stake, rater)", lambda t: center_within(t, "rater")),
        ("center(stake, by = `rater`)", lambda t: center_within(t, "rater")),
        ("center(stake, rater:block)", lambda t: center_within(t, "rater", "block")),
        ("center(stake, rater, mood)", lambda t: center_within(t, "rater", "mood")),
        ("center(abs(stake), rater)", lambda t: center_within(t, "rater", values=t.stake.abs())),
        ("I(center(stake, rater)^2)", lambda t: center_within(t, "rater") ** 2),
        ("I(stake - center(stake, rater))", lambda t: t.stake - center_within(t, "rater")),
        ("center(stake, -50)", lambda t: t.stake + 50),
        ("scale(stake, center=FALSE)", lambda t: t.stake / compute_root_mean_square(t.stake)),
        ("scale(stake, scale=F)", lambda t: t.stake - t.stake.mean()),
        ("scale(stake, TRUE, TRUE)", lambda t: (t.stake - t.stake.mean()) / t.stake.std()),
        ("scale(stake, scale=10, center=50)", lambda t: (t.stake - 50) / 10),
        (
            "scale(stake, rater)",
            lambda t: center_within(t, "rater") / t.groupby("rater").stake.transform("std"),
        ),
        (
            "scale(center(stake, rater))",
            lambda t: center_within(t, "rater") / center_within(t, "rater").std(),
        ),
    ],
)
def test_design_column_matches_manual_transform(table, term, compute_expected):
    frame = laytheory.fit(table, f"joy ~ {term}").frame
    assert frame.x[:, 1] == pytest.approx(compute_expected(table).to_numpy())


def test_response_is_standardized_within_groups(table):
    frame = laytheory.fit(table, "scale(joy, rater) ~ stake").frame
    expected = table.groupby("rater").joy.transform(lambda joy: (joy - joy.mean()) / joy.std())
    assert frame.y[:, 0] == pytest.approx(expected.to_numpy())


def test_group_means_include_unrated_rows(table):
    is_rated = table["item"] > 1
    incomplete = table.assign(joy=table["joy"].where(is_rated))
    frame = laytheory.fit(incomplete, "joy ~ center(stake, rater)").frame
    assert frame.x[:, 1] == pytest.approx(center_within(table, "rater")[is_rated].to_numpy())


def test_saved_theory_centers_on_default_or_specified_mean(table, tmp_path):
    path = tmp_path / "theory.json"
    laytheory.fit(table, "joy ~ center(stake, rater) + (1 | rater)", scale="1..9").theory.save(path)
    manual = table.assign(deviation=center_within(table, "rater"))
    reference = laytheory.fit(manual, "joy ~ deviation + (1 | rater)", scale="1..9").theory

    def predict_mean(theory, situation):
        return laytheory.predict(theory=theory, situation=situation).means["joy"]

    average = table["stake"].mean()
    expected = pytest.approx(predict_mean(reference, {"deviation": 10}))
    assert predict_mean(path, {"stake": average + 10}) == expected
    assert predict_mean(path, {"stake": 30, "mean(stake, rater)": 20}) == expected
    assert f"average, {average:g}," in str(laytheory.predict(theory=path, situation={"stake": 30}))


def test_cross_validation_and_power_match_manual_centering(table):
    manual = table.assign(deviation=center_within(table, "rater"))
    terms = ["center(stake, rater)", "deviation"]
    formulas = [f"joy ~ {term} + (1 | rater)" for term in terms]
    actual, expected = laytheory.compare(manual, formulas, by="item", scale="1..9", folds=2).scores
    assert actual["log_likelihood"] == pytest.approx(expected["log_likelihood"])

    theories = [laytheory.fit(manual, formula, scale="1..9").theory for formula in formulas]
    actual, expected = (
        laytheory.power(theory, term, 6, design=manual, effect=0.2, simulations=40).to_records()
        for theory, term in zip(theories, terms, strict=True)
    )
    assert actual == expected


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("center(rater * 0.1, rater)", "does not vary within any rater"),
        ("center(mood, rater)", "'mood' uses text where"),
        ("center(stake, rter)", "Did you mean 'rater'"),
        ("center()", r"center\(x, rater\)"),
        ("center(stake, rater + 1)", r"center\(x, rater\)"),
        ("center(scale(stake), rater)", "first argument"),
        ("scale(stake, centre=FALSE)", "center=FALSE"),
        ("scale(stake, scale=0)", "center=FALSE"),
        ("scale(stake * 0)", r"stake \* 0 does not vary"),
        ("I(scale(stake) + mood)", r"I\(scale\(stake\) \+ mood\)' uses text"),
        ("log(scale(stake), base=2)", r"log\(scale\(stake\), base = 2\)' is not allowed"),
        ("I(stake[1])", r"stake \[1\]\)' is not allowed"),
        ("I(stake %in% 3)", "cannot be read"),
        ("I(stake, item)", r"I\(stake, item\)' is not allowed"),
    ],
)
def test_errors_quote_formula_without_generated_code(table, term, message):
    with pytest.raises(InputError, match=message) as error:
        laytheory.fit(table, f"joy ~ {term}")
    assert not any(text in str(error.value) for text in ["backticked", "`stake`", "0.0", "(("])


@pytest.mark.parametrize("text", ["`a b`[0]", "`a b`(1)", "`a b` is 1", "(`a b` + 1)(2)"])
def test_expression_errors_restore_backticked_names(text):
    with pytest.raises(InputError, match="a b"):
        ArrayExpression(text)
