"""Comparison of fits with live runs of lmerTest and ordinal, on those packages' example data."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import require_r

import laytheory

CASES = [
    ("sleepstudy", "Reaction ~ Days + (Days | Subject)", "none"),
    ("sleepstudy", "log(Reaction) ~ Days + (1 | Subject) + (0 + Days | Subject)", "none"),
    ("sleepstudy", "Reaction ~ scale(Days) + I(Days^2) + (Days + I(Days^2) | Subject)", "none"),
    ("Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", "none"),
    ("Pastes", "strength ~ 1 + (1 | batch/cask)", "none"),
    ("Dyestuff2", "Yield ~ 1 + (1 | Batch)", "none"),
    ("cake", "angle ~ recipe * C(temperature) + (1 | recipe:replicate)", "none"),
    ("cake", "angle ~ 0 + recipe / temp + (1 | replicate)", "none"),
    ("Arabidopsis", "log1p(total.fruits) ~ (nutrient + amd + status)^2 + (1 | popu/gen)", "none"),
    ("Arabidopsis", "sqrt(total.fruits) ~ nutrient + amd + (1 | gen) + (nutrient | popu)", "none"),
    ("Arabidopsis", "log1p(total.fruits) ~ amd:nutrient + status:nutrient + (1 | gen)", "none"),
    ("InstEval", "y ~ service + C(lectage) + (1 | s) + (1 | d)", "none"),
    ("wine", "rating ~ temp + contact + (1 | judge)", "logit"),
    ("wine", "rating ~ temp * contact", "probit"),
    ("soup", "SURENESS ~ PROD + C(DAY) + (1 | RESP)", "probit"),
]


@pytest.fixture(scope="module")
def r_output_directory(tmp_path_factory):
    require_r()
    path = tmp_path_factory.mktemp("r")
    pd.DataFrame(CASES, columns=["data", "formula", "link"]).to_csv(path / "cases.csv")
    subprocess.run(["Rscript", Path(__file__).with_name("peers.R"), path], check=True)
    return path


@pytest.mark.parametrize(
    ("case_index", "case"), list(enumerate(CASES, 1)), ids=[formula for _, formula, _ in CASES]
)
def test_fit_matches_lmertest_and_ordinal(r_output_directory, case_index, case):
    _, formula, link = case
    table = pd.read_csv(r_output_directory / f"{case_index}.fit.csv")
    expected = {name: rows["values"].to_numpy() for name, rows in table.groupby("ind")}
    options = (
        {}
        if link == "none"
        else {"family": "ordinal", "link": link, "scale": "1..6", "test": "wald"}
    )
    fit = laytheory.fit(r_output_directory / f"{case_index}.data.csv", formula, **options)
    coefficients = fit.to_frame()
    assert fit.fits[0].log_likelihood == pytest.approx(expected["log_likelihood"][0], abs=1e-3)
    # R lists thresholds first, and varies an interaction's first factor fastest.
    actual_order, expected_order = (
        np.argsort(coefficients["estimate"].to_numpy()),
        np.argsort(expected["estimate"]),
    )
    errors = (
        coefficients["estimate"].to_numpy()[actual_order] - expected["estimate"][expected_order]
    ) / expected["se"][expected_order]
    assert np.abs(errors).max() < 0.002
    assert coefficients["se"].to_numpy()[actual_order] == pytest.approx(
        expected["se"][expected_order], rel=0.002
    )
    variation = sorted(row["estimate"] for row in fit.to_data()["variation"])
    assert variation == pytest.approx(sorted(expected.get("variation", [])), rel=0.005, abs=0.002)
    if link == "none":
        assert coefficients["df"].to_numpy()[actual_order] == pytest.approx(
            expected["df"][expected_order], rel=0.01
        )
        assert fit.fitted()[:, 0] == pytest.approx(
            expected["fitted"], abs=0.002 * expected["fitted"].std() + 1e-6
        )
    if "last_p" in expected:
        last_term_weights = np.eye(len(coefficients))[list(fit.frame.terms.values())[-1]]
        p = fit.fits[0].inference.compute_joint_test(last_term_weights).p
        assert p == pytest.approx(expected["last_p"], rel=0.02)
