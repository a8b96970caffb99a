"""Tests of term tests and power for models without an intercept."""

import numpy as np
import pytest
from helpers import simulate_rating_study

import laytheory

TABLE = simulate_rating_study(np.random.default_rng(0)).assign(
    side=lambda t: np.where(t["item"] % 2, "l", "r")
)


@pytest.mark.parametrize("coding", ["treatment", "sum"])
@pytest.mark.parametrize(
    "right_side",
    ["mood + side", "mood * side", "win + mood", "mood * win", "mood:side", "mood / side"],
)
def test_term_tests_do_not_depend_on_intercept(right_side, coding):
    actual, expected = (
        laytheory.fit(TABLE, f"happy ~ {intercept} + {right_side} + (1 | rater)", coding=coding)
        for intercept in (0, 1)
    )
    for actual_row, expected_row in zip(
        actual.compute_term_tests(), expected.compute_term_tests(), strict=True
    ):
        assert actual_row.pop("term") == expected_row.pop("term")
        del actual_row["response"], expected_row["response"]
        # Satterthwaite's df depend slightly on which rows express a hypothesis.
        assert actual_row == pytest.approx(
            expected_row, rel=0.01 if right_side == "mood:side" else 1e-4
        )


def test_power_without_intercept_has_nominal_false_positive_rate():
    fit = laytheory.fit(TABLE, "happy ~ 0 + mood + (1 | rater)")
    (record,) = laytheory.power(fit, "mood", 20, effect=0, simulations=400).to_records()
    assert record["power"] == pytest.approx(0.05, abs=0.03)
