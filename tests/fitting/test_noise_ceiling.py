"""Tests of the noise ceiling and the item correlation in `compare`."""

import numpy as np
import pandas as pd
import pytest

import laytheory

OPTIONS = {"scale": "0..100", "item": "item", "folds": 3}


def simulate_study(design):
    """Return ratings with large rater offsets, and the r of the true and observed item means."""
    rng = np.random.default_rng(0)
    rater, item = np.divmod(np.arange(24 * 60), 60)
    x = np.linspace(-1, 1, 60)[item]
    offsets = rng.normal(0, 10, 24 * 60)
    if design == "nested":  # Each item has four raters of its own, who rate it six times.
        rater = item * 4 + rater // 6
    joy = 50 + 12 * x + offsets[rater] + rng.normal(0, 4, len(x))
    table = pd.DataFrame({"rater": rater, "item": item, "x": x, "joy": joy.round().clip(0, 100)})
    if design == "sparse":
        table = table.sample(frac=0.25, random_state=0)
    if design == "nested":  # With so few raters, the sample r is too noisy to be the reference.
        return table, np.sqrt(np.var(12 * x) / (np.var(12 * x) + 10**2 / 4 + 4**2 / 24))
    return table, table.groupby("item")[["x", "joy"]].mean().corr().iloc[0, 1]


@pytest.mark.parametrize(
    ("design", "by", "tolerance"),
    [
        ("crossed", "rater", 0.004),
        ("crossed", "item", 0.004),
        ("sparse", "rater", 0.06),
        ("nested", "rater", 0.06),
    ],
)
def test_ceiling_equals_correlation_of_true_means(design, by, tolerance):
    table, expected = simulate_study(design)
    formula = "joy ~ x + (1 | item) + (1 | rater)"
    result = laytheory.compare(table, formula, by=by, **OPTIONS)
    assert result.ceiling["r"] == pytest.approx(expected, abs=tolerance)
    assert "values of rater" in result.understood[-1]


@pytest.mark.parametrize("by", ["item", "rater"])
@pytest.mark.parametrize("predictor", ["1", "group"])
def test_correlation_is_undefined_without_between_item_predictor(predictor, by):
    table = simulate_study("crossed")[0].assign(group=lambda table: table["rater"] % 2)
    formulas = [f"joy ~ {right_side} + (1 | rater)" for right_side in ["x", predictor]]
    result = laytheory.compare(table, formulas, by=by, **OPTIONS)
    assert [score["r"] for score in result.scores] == [pytest.approx(0.99, abs=0.01), None]
    assert f"undefined for {predictor} + (1 | rater)" in str(result)
