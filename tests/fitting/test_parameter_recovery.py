"""Tests that known parameters are recovered, and that intervals have nominal coverage."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import get_estimates, simulate_rating_study
from scipy import stats

import laytheory
from laytheory.stats.mixed import coupling, crossed, model

REPEAT_COUNT = 150  # The estimated coverage then has an sd of .025.


def simulate_responses(rng, draw_noise, slope_sd=0.0, group_count=25):
    """Simulate y = 1 + x / 2 in unbalanced groups, with one response for each repeat."""
    g = np.repeat(np.arange(group_count), rng.integers(3, 14, group_count))
    x = rng.normal(size=len(g)) + rng.normal(size=group_count)[g]
    u, v = rng.normal(size=(2, group_count, REPEAT_COUNT))[:, g]
    y = 1 + 0.8 * u + (0.5 + slope_sd * v) * x[:, None] + draw_noise(size=(len(g), REPEAT_COUNT))
    return pd.DataFrame(y).add_prefix("y").assign(x=x, g=g)


def measure_coverage(fit, term, true_value):
    rows = [
        record for record in fit.to_records() + fit.to_data()["variation"] if record["term"] == term
    ]
    assert np.mean([row["estimate"] for row in rows]) == pytest.approx(true_value, rel=0.08)
    return np.mean([row["low"] < true_value < row["high"] for row in rows])


@pytest.mark.parametrize(
    ("random_term", "slope_sd", "options"),
    [
        ("(1 | g)", 0, {}),
        ("(1 + x | g)", 0.4, {}),
        ("(1 | g)", 0, {"method": "bayes"}),
        ("(1 | g)", 0, {"family": "ordinal", "scale": "0..4"}),
        ("(1 | g)", 0, {"family": "ordinal", "scale": "0..4", "link": "probit"}),
    ],
)
def test_intervals_have_nominal_coverage(rng, random_term, slope_sd, options):
    is_logit = options.get("family") and not options.get("link")
    table = simulate_responses(rng, rng.logistic if is_logit else rng.normal, slope_sd)
    responses = [name for name in table if name.startswith("y")]
    if options.get("family"):
        table[responses] = np.digitize(table[responses], [0, 0.7, 1.5, 2.5])
    fit = laytheory.fit(table, f"{'+'.join(responses)} ~ x + {random_term}", level=0.9, **options)
    assert measure_coverage(fit, "x", 0.5) == pytest.approx(0.9, abs=0.06)
    if options.get("method"):
        assert measure_coverage(fit, "sd(g)", 0.8) == pytest.approx(0.9, abs=0.06)
        assert measure_coverage(fit, "sigma", 1) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        ("y ~ x", {"sigma": "uniform(0.2, 0.9)"}),
        ("y ~ x + (1 | a)", {"sigma": "halfnormal(2)", "a": "exponential(1)"}),
        (
            "y ~ x + (1 | a) + (1 | b)",
            {"sigma": "exponential(1)", "a": "halfnormal(1)", "b": "uniform(0, 2)"},
        ),
    ],
)
def test_bayes_matches_brute_force_on_small_table(rng, formula, priors):
    """Few groups, a variance near 0 and a prior that conflicts with the data stress the grid."""
    table = pd.DataFrame(
        {"a": np.arange(18) % 3, "b": np.arange(18) // 3, "x": rng.normal(size=18)}
    )
    table["y"] = 2 * table["x"] + table["a"] + rng.normal(size=18)
    normals = {"Intercept": "normal(0, 3)", "x": "normal(0.5, 0.3)"}
    fit = laytheory.fit(table, formula, method="bayes", priors=priors | normals).fits[0]

    distributions = {
        "uniform(0.2, 0.9)": stats.uniform(0.2, 0.7),
        "uniform(0, 2)": stats.uniform(0, 2),
        "halfnormal(1)": stats.halfnorm(0, 1),
        "halfnormal(2)": stats.halfnorm(0, 2),
        "exponential(1)": stats.expon(),
    }
    # The nodes are evenly spaced quantiles of each prior, so each weight is the likelihood alone.
    node_count = [0, 2000, 200, 45][len(priors)]
    nodes = [
        distributions[text].ppf((np.arange(node_count) + 0.5) / node_count)
        for text in priors.values()
    ]
    sds = np.array(list(itertools.product(*nodes)))
    group_matrices = [
        np.eye(18),
        *(np.equal.outer(*[table[g].to_numpy()] * 2) for g in list(priors)[1:]),
    ]
    x, prior = np.column_stack([np.ones(18), table["x"]]), np.diag([9, 0.09])
    covariance = np.tensordot(sds**2, np.array(group_matrices), axes=1) + x @ prior @ x.T
    residual = table["y"].to_numpy() - x @ [0, 0.5]
    solved = np.linalg.solve(covariance, residual)
    weights = np.exp(-(np.linalg.slogdet(covariance)[1] + solved @ residual) / 2)
    weights /= weights.sum()
    means = [0, 0.5] + solved @ x @ prior
    assert (np.abs(fit.coefficients.estimate - weights @ means) < 0.02 * fit.coefficients.se).all()
    assert (np.abs(fit.sds.estimate - weights @ sds) < 0.03 * fit.sds.se).all()


def test_posterior_draws_match_summary_and_export_to_arviz(rng):
    import arviz

    fit = laytheory.fit(
        simulate_rating_study(rng), "happy + sad ~ win + (1 | rater)", method="bayes", level=0.8
    )
    draws = fit.draws(40_000)
    for row in fit.to_records() + fit.to_data()["variation"]:
        values = draws.loc[row["response"], row["term"]]
        actual = [values.mean(), values.std(), *values.quantile([0.1, 0.9])]
        expected = [row[key] for key in ("estimate", "se", "low", "high")]
        assert actual == pytest.approx(expected, abs=0.08 * row["se"])
    posterior = fit.to_arviz()
    expected = next(
        record
        for record in fit.to_records()
        if (record["response"], record["term"]) == ("sad", "win")
    )
    interval = arviz.hdi(posterior, 0.8)["win"].sel(response="sad").to_numpy()
    assert interval == pytest.approx([expected["low"], expected["high"]], abs=0.2 * expected["se"])
    assert np.size(arviz.plot_forest(posterior, var_names=["win"])) > 0
    summary = arviz.summary(posterior, round_to=6)
    assert float(summary.loc["win[sad]", "mean"]) == pytest.approx(
        get_estimates(fit)["sad", "win"], rel=0.01
    )


def test_unused_level_does_not_change_estimates(rng):
    table, formula = simulate_rating_study(rng), "happy ~ win + (1 | rater)"
    compact_fit = laytheory.fit(table, formula, family="ordinal", scale="1..9")
    gapped_table = table.assign(happy=table["happy"] + (table["happy"] > 4))
    gapped_fit = laytheory.fit(gapped_table, formula, family="ordinal", scale="0..11")
    assert list(get_estimates(gapped_fit).values()) == pytest.approx(
        list(get_estimates(compact_fit).values())
    )
    assert "nobody gave the rating 0, 5, 11" in gapped_fit.notes[0]
    compact_probabilities, gapped_probabilities = (
        laytheory.predict(theory=fit, situation={"win": 50}).probabilities[0]
        for fit in (compact_fit, gapped_fit)
    )
    assert gapped_probabilities == pytest.approx(
        np.insert(compact_probabilities, [0, 4, 9], 0), abs=0.001
    )


@pytest.mark.parametrize("terms", ["(1 | rater)", "(1 | item) + (1 | rater)"])
def test_bootstrap_se_includes_omitted_random_slopes(rng, terms):
    table = simulate_rating_study(rng, rater_count=60)
    table["happy"] += rng.normal(0, 0.06, 60).repeat(8) * (table["win"] - 50)
    formula = f"happy ~ win + {terms}"
    naive_se, bootstrap_se, expected_se = (
        get_estimates(laytheory.fit(table, text, **options), "se")["happy", "win"]
        for text, options in [
            (formula, {}),
            (formula, {"bootstrap": 100, "rater": "rater"}),
            ("happy ~ win + (win | rater)", {}),
        ]
    )
    assert bootstrap_se == pytest.approx(expected_se, rel=0.25)
    assert naive_se < 0.6 * expected_se


def test_rater_shrinkage_depends_on_rating_count(rng):
    table = simulate_rating_study(rng).iloc[6:]
    fit = laytheory.fit(table, "happy ~ 1 + (1 | rater)")
    sigma, tau = fit.variation()["estimate"]
    by_rater = table.groupby("rater")["happy"]
    raw_offsets = by_rater.mean() - fit.fits[0].slopes[0]
    expected = raw_offsets * tau**2 / (tau**2 + sigma**2 / by_rater.size())
    assert fit.raters().set_index("group")["offset"].to_dict() == pytest.approx(expected.to_dict())


def test_selection_keeps_main_effects_of_interactions(rng):
    table = simulate_rating_study(rng, rater_count=60).assign(
        noise=rng.normal(size=480), z=rng.normal(size=480)
    )
    table["happy"] += table["z"] * (table["win"] - table["win"].mean()) / 30
    fit = laytheory.fit(table, "happy ~ center(win) * z + mood + noise + (1 | rater)", select=True)
    assert [term for _, term in get_estimates(fit)] == [
        *["Intercept", "center(win)", "z", "mood[tense]", "mood[wry]", "center(win):z"]
    ]


@pytest.mark.parametrize("options", [{}, {"family": "ordinal", "scale": "1..9"}])
def test_sparse_solver_matches_dense_solver(rng, monkeypatch, options):
    table = simulate_rating_study(rng).sample(frac=0.8, random_state=0)
    formula = "happy + sad ~ win + (win | rater) + (win | item) + (1 | mood)"
    expected = get_estimates(laytheory.fit(table, formula, **options), "se")
    monkeypatch.setattr(coupling, "_DENSE_SPEEDUP", 0)
    monkeypatch.setattr(crossed, "_ROWS_PER_STRIP", 4)
    monkeypatch.setattr(model, "_MAX_BATCH_VALUES", 3000)
    actual = get_estimates(laytheory.fit(table, formula, **options), "se")
    assert actual == pytest.approx(expected, rel=1e-4)


def test_compare_ranks_true_model_first(rng):
    table = simulate_rating_study(rng, rater_count=60).assign(win=lambda t: t["item"] * 12.5)
    table["happy"] = (table["win"] / 15 + rng.normal(2, 1, 480)).round().clip(1, 9)
    formulas = ["happy ~ mood + (1 | rater)", "happy ~ win + (1 | rater)"]
    result = laytheory.compare(table, formulas, scale="1..9", by="item", item="item")
    best, worst = result.scores
    assert best["formula"] == "win + (1 | rater)"
    assert best["log_likelihood"] == pytest.approx(-stats.norm(0, 1.04).entropy(), abs=0.1)
    assert worst["behind"] > 2 * worst["behind_se"] > 0
    assert best["rmse"] == pytest.approx(result.ceiling["rmse"], abs=0.1)
    # Held-out items are absent from the training folds, so their means cannot be memorized.
    assert worst["rmse"] > table.groupby("item")["happy"].mean().std(ddof=0)


def test_describe_reports_ties():
    table = pd.DataFrame({"id": [1, 2, 3, 4], "Happy": [9, 5, 1, 3], "sad": [1, 5, 9, None]})
    description = laytheory.describe(table)
    assert [
        (record["emotion"], record["mean"], record["top_alone"], record["top_tied"])
        for record in description.to_records()
    ] == [
        ("Happy", 4.5, 1, 1),
        ("sad", 5, 1, 1),
    ]
    assert description.correlations.loc["Happy", "sad"] == pytest.approx(-1)
    assert description.components.proportion == pytest.approx([1, 0])
