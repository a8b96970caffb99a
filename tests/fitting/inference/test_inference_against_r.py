"""Comparison of tests, means and contrasts with live runs of lmerTest, glmer, clmm and emmeans."""

import json
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pytest
from helpers import require_r, simulate_factorial_study

import laytheory

CROSSED_INTERCEPTS = "(1 | rater) + (1 | item)"


@dataclass
class InferenceCase:
    formula: str
    means: str | None = None
    r: str | None = None  # This is the formula in R's syntax, where that differs.
    data: str = "unbalanced"
    family: str = "gaussian"
    link: str = "logit"
    coding: str = "treatment"
    against: str | None = None
    adjust: tuple[str, ...] = ("tukey",)
    factors: tuple[str, ...] = ("hope",)  # The Wald tests of these factors are compared.
    nodes: int = 1
    nested: bool = False  # This is true if another term is nested in the first.


CASES = [
    InferenceCase(f"y ~ hope * audience + {CROSSED_INTERCEPTS}", "hope", data="balanced"),
    InferenceCase(
        f"y ~ hope * audience * group + log(x + 3) + {CROSSED_INTERCEPTS}",
        "hope * audience",
        against="y ~ hope + audience + (1 | rater)",
        adjust=("tukey", "holm", "bonferroni", "sidak", "fdr", "none"),
    ),
    InferenceCase("y ~ hope * x + group + (x | rater) + (1 | item)", "hope | group"),
    InferenceCase(
        "y ~ hope * group + (audience | rater) + (1 | item) + audience", "hope", coding="sum"
    ),
    InferenceCase(
        "y ~ hope * audience + (audience + x || rater)",
        "audience",
        r="y ~ hope * audience + (1 + I(1 * (audience == 'public')) + x || rater)",
    ),
    InferenceCase(f"y ~ hope:audience + {CROSSED_INTERCEPTS}", "hope | audience"),
    InferenceCase(
        f"y ~ group / audience + hope + hope:x + {CROSSED_INTERCEPTS}", "group", nested=True
    ),
    InferenceCase(f"y ~ hope * I(x > 2) + {CROSSED_INTERCEPTS}"),
    InferenceCase("y ~ hope + (1 | rater / audience) + (1 | item)", "hope"),
    InferenceCase(
        f"joy ~ hope * audience + x + {CROSSED_INTERCEPTS}", "hope", data="small", family="ordinal"
    ),
    InferenceCase(
        "joy ~ hope + (audience | rater)",
        "hope",
        data="small",
        family="ordinal",
        link="probit",
        against="joy ~ hope + (1 | rater)",
    ),
    InferenceCase(
        f"choice ~ hope * audience + {CROSSED_INTERCEPTS}",
        "hope | audience",
        family="binomial",
        factors=("hope", "audience"),
        against="choice ~ hope + (1 | rater)",
    ),
    InferenceCase("y > 4 ~ 0 + x + (x | rater)", family="binomial"),
    InferenceCase("choice ~ hope + (1 | rater)", "hope", family="binomial", nodes=15),
    InferenceCase("choice == 'anger' ~ hope + x", "hope", family="binomial"),
]


@pytest.fixture(scope="module")
def r_output_directory(tmp_path_factory):
    require_r()
    path, rng = tmp_path_factory.mktemp("r"), np.random.default_rng(3)
    for name, rater_count, retained_fraction in [
        ("balanced", 24, 1),
        ("unbalanced", 32, 0.75),
        ("small", 20, 0.8),
    ]:
        simulate_factorial_study(rng, rater_count, retained_fraction).to_csv(
            path / f"{name}.csv", index=False
        )
    cases = [asdict(case) | {"r": case.r or case.formula} for case in CASES]
    (path / "cases.json").write_text(json.dumps(cases))
    subprocess.run(["Rscript", Path(__file__).with_name("inference.R"), path], check=True)
    return path


@pytest.fixture(params=range(len(CASES)), ids=[case.formula for case in CASES])
def case_results(r_output_directory, request):
    case = CASES[request.param]
    r_results = json.loads((r_output_directory / "results.json").read_text())[request.param]
    fit = laytheory.fit(
        r_output_directory / f"{case.data}.csv",
        case.formula,
        family=case.family,
        link=case.link,
        coding=case.coding,
        test="satterthwaite" if case.family == "gaussian" else "wald",
        scale="1..5" if case.family == "ordinal" else None,
    )
    return case, fit, {name: np.array(values, dtype=float) for name, values in r_results.items()}


def test_inference_matches_r_packages(case_results):
    case, fit, expected = case_results
    assert_fit_matches(fit, expected)
    assert_term_tests_match(case, fit, expected)
    if case.means:
        assert_means_match(case, fit, expected)
    if case.against:
        actual = fit.against(case.against).to_frame()[["chi2", "aic_smaller", "aic_larger"]]
        assert actual.to_numpy()[0] == pytest.approx(expected["ratio"], abs=2e-3)


def assert_fit_matches(fit, expected):
    assert fit.fits[0].log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-3)
    # R lists thresholds first, and varies an interaction's first factor fastest.
    actual = fit.to_frame().sort_values("estimate")
    estimate, se = np.array(sorted(np.atleast_2d(expected["coefficients"]).tolist())).T
    assert (np.abs(actual["estimate"] - estimate) < 0.002 * se).all()
    assert actual["se"].to_numpy() == pytest.approx(se, rel=0.002)
    assert np.sqrt(np.diag(fit.covariance())) == pytest.approx(fit.to_frame()["se"].to_numpy())
    if "sds" in expected:
        sds = fit.variation().query("term.str.startswith('sd')")["estimate"]
        assert sorted(sds) == pytest.approx(sorted(expected["sds"]), abs=1e-3)


def assert_term_tests_match(case, fit, expected):
    if case.family == "gaussian":
        actual = fit.tests()[["df1", "df2", "f", "p"]].to_numpy()
        if case.nested:
            # lmerTest tests the outer term at the inner term's first level, whereas emmeans and
            # laytheory average over the levels.
            *_, df, _, _, t, p = expected["tukey"][0]
            expected["tests"][0] = [1, df, t**2, p]
        assert actual == pytest.approx(expected["tests"], rel=0.003, abs=1e-7)
    elif case.means:
        actual = fit.tests().set_index("term").loc[list(case.factors), ["chi2", "df1"]]
        assert actual.to_numpy() == pytest.approx(expected["tests"], rel=0.005)


def assert_means_match(case, fit, expected):
    def assert_columns_match(table, names, r_values):
        # R's third column is the degrees of freedom, which are infinite for z tests.
        has_df = case.family == "gaussian"
        r_values = r_values if has_df else np.delete(r_values, 2, axis=1)
        names = [name for name in names if name in table]
        assert table[names].to_numpy() == pytest.approx(r_values, rel=0.003, abs=1e-3)

    means = fit.means(case.means).to_frame()
    assert_columns_match(means, ["estimate", "se", "df", "low", "high"], expected["means"])
    if "expected" in expected:
        actual = means[["expected", "expected_low", "expected_high"]].to_numpy()
        assert actual == pytest.approx(expected["expected"][:, [0, 3, 4]], abs=1e-3)
    for method in case.adjust:
        contrasts = fit.means(case.means, adjust=method).contrasts()
        assert_columns_match(
            contrasts, ["estimate", "se", "df", "low", "high", "t", "z", "p"], expected[method]
        )
        assert contrasts["p"].to_numpy() == pytest.approx(
            expected[method][:, -1], rel=0.02, abs=1e-7
        )
