"""Tests that binomial counts, `cbind(k, n - k)`, give the same model as single trials."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, gammaln

import laytheory
from laytheory import InputError

COUNTS_RESPONSE = "cbind(k, n - k)"


def simulate_counts(rng, trial_counts):
    rater, item = np.divmod(np.arange(96), 8)
    x = (rater + item) % 2
    latent = 0.5 * x + rng.normal(size=12)[rater] + rng.normal(0, 0.6, 8)[item]
    n = rng.choice(trial_counts, 96)
    k = rng.binomial(n, expit(latent))
    return pd.DataFrame({"rater": rater, "item": item, "x": x, "k": k, "n": n})


@pytest.fixture(scope="module")
def table():
    return simulate_counts(np.random.default_rng(0), [0, 1, 2, 5, 9])


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("terms", ["x", "x + (1 | rater)", "x + (x | rater) + (1 | item)"])
def test_counts_match_single_trials(table, terms, link):
    trials = table.loc[table.index.repeat(table["n"])]
    trials = trials.assign(y=1 * (trials.groupby(level=0).cumcount() < trials["k"]).to_numpy())
    actual = laytheory.fit(table, f"{COUNTS_RESPONSE} ~ {terms}", family="binomial", link=link)
    expected = laytheory.fit(trials, f"y ~ {terms}", family="binomial", link=link)
    assert actual.to_frame().select_dtypes("number").to_numpy() == pytest.approx(
        expected.to_frame().select_dtypes("number").to_numpy(), rel=2e-3, abs=1e-4
    )
    k, n = table["k"], table["n"]
    constant = (gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)).sum()
    assert actual.fits[0].log_likelihood == pytest.approx(
        expected.fits[0].log_likelihood + constant
    )


@pytest.mark.parametrize("trial_count", [10**3, 10**6])
@pytest.mark.parametrize("random_terms", ["(1 | rater:item)", "(1 | rater) + (1 | item)"])
def test_large_counts_approach_linear_model_of_logits(rng, random_terms, trial_count):
    table = simulate_counts(rng, [trial_count])
    actual = laytheory.fit(
        table, f"{COUNTS_RESPONSE} ~ x + {random_terms}", family="binomial"
    ).to_records()[1]
    fixed_terms = "x" if ":" in random_terms else "x + C(rater) + C(item)"
    expected = laytheory.fit(table, f"log(k / (n - k)) ~ {fixed_terms}").to_records()[1]
    assert actual["estimate"] == pytest.approx(expected["estimate"], abs=0.01)
    assert actual["se"] == pytest.approx(expected["se"], rel=0.02 if ":" in random_terms else 0.4)


def test_two_by_two_table_gives_log_odds_ratio():
    table = pd.DataFrame({"x": [0, 1], "yes": [10, 30], "no": [20, 15]})
    slope = laytheory.fit(table, "cbind(yes, no) ~ x", family="binomial").to_records()[1]
    expected = [np.log(4), np.sqrt(1 / 10 + 1 / 30 + 1 / 20 + 1 / 15)]
    assert [slope["estimate"], slope["se"]] == pytest.approx(expected, rel=1e-3)


def test_power_bootstrap_and_theory_use_trial_counts(rng):
    fit_options = {"formula": f"{COUNTS_RESPONSE} ~ x + (1 | rater)", "family": "binomial"}
    table = simulate_counts(rng, [15])
    fit = laytheory.fit(table, **fit_options)
    for source in (fit, fit.theory):
        assert laytheory.power(source, "x", 12, simulations=20).to_records()[0]["power"] > 0.7
    resampled = laytheory.fit(table, bootstrap=60, **fit_options)
    assert resampled.to_records()[1]["se"] == pytest.approx(fit.to_records()[1]["se"], rel=0.3)


def test_compare_rejects_counts(table):
    with pytest.raises(InputError, match="one row per trial"):
        laytheory.compare(table, f"{COUNTS_RESPONSE} ~ x", by="rater", families=["binomial"])


@pytest.mark.parametrize(
    ("response", "family", "message"),
    [
        ("p", "binomial", r"proportion.*cbind\(k, n - k\)"),
        ("k", "binomial", r"cbind\(k, n - k\)"),
        ("cbind(k, k - n)", "binomial", "k - n: -.* is not a whole number"),
        ("cbind(p, 1 - p)", "binomial", "is not a whole number"),
        ("cbind(k)", "binomial", "successes and of failures"),
        (COUNTS_RESPONSE, "gaussian", "counts require family='binomial'"),
    ],
)
def test_invalid_responses_are_rejected_with_advice(table, response, family, message):
    with pytest.raises(InputError, match=message) as raised:
        laytheory.fit(table.assign(p=table["k"] / table["n"]), f"{response} ~ x", family=family)
    assert "==" not in str(raised.value)
