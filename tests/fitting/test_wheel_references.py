"""Comparison with recorded fits of Experiment 1 by lme4, clmm and PyMC, and Arıcı's report."""

import numpy as np
import pytest
from helpers import WHEEL_REFERENCE

import laytheory
from laytheory.datasets.wheel import EMOTION_COLUMNS
from laytheory.replications.arici2024.replication import fit_per_worker, fit_pooled
from laytheory.replications.report import write_report

ALL_RESPONSES = " + ".join(EMOTION_COLUMNS)
WHEEL_COLUMNS = {
    "prizes": ["payoff1", "payoff2", "payoff3"],
    "chances": ["prob1", "prob2", "prob3"],
    "won": "win",
}


@pytest.fixture(scope="module")
def ratings_path(data_directory):
    return data_directory / "wheel/expt1data.csv"


def test_coefficients_and_selection_match_lme4(ratings_path):
    terms = ["amount", "prediction_error", "abs_prediction_error"]
    fit = laytheory.fit(
        ratings_path, f"{ALL_RESPONSES} ~ {' + '.join(terms)} + (1 | workerid)", wheel=WHEEL_COLUMNS
    )
    for name, model in zip(EMOTION_COLUMNS, fit.fits, strict=True):
        assert model.slopes == pytest.approx(WHEEL_REFERENCE["lme4"]["A2"][name]["coef"], rel=1e-4)
    terms += ["regret", "relief", "log_chance", "near_miss"]
    formula = f"{ALL_RESPONSES} ~ {' + '.join(terms)} + (1 | workerid)"
    fit = laytheory.fit(
        ratings_path, formula, wheel=WHEEL_COLUMNS | {"landed_at": "angleProp"}, select=True
    )
    reference_terms = WHEEL_REFERENCE["lme4"]["A1"]["terms"][1:]
    for name, model in zip(EMOTION_COLUMNS, fit.fits, strict=True):
        selected_terms = [reference_terms[terms.index(term)] for term in model.terms[1:]]
        assert selected_terms == WHEEL_REFERENCE["lme4"]["backward_elimination"]["A1"][name]


def test_row_filter_accepts_appraisal_column(ratings_path, wheel_data):
    fit = laytheory.fit(
        ratings_path, "happy ~ win", wheel=WHEEL_COLUMNS, where="prediction_error > 0"
    )
    assert fit.rows == (wheel_data.forward.design[:, 2] > 0).sum()


def test_ordinal_fit_matches_clmm(ratings_path):
    terms = "I(win/100) + I(prediction_error/100) + I(abs_prediction_error/100)"
    options = {"family": "ordinal", "link": "probit", "scale": "1..9", "wheel": WHEEL_COLUMNS}
    fit = laytheory.fit(ratings_path, f"{ALL_RESPONSES} ~ {terms} + (1 | workerid)", **options)
    for name, model in zip(EMOTION_COLUMNS, fit.fits, strict=True):
        *expected, log_likelihood = WHEEL_REFERENCE["clmm"][name].values()
        actual = [*np.roll(model.coefficients.estimate, -3), np.sqrt(model.covariances[0].item())]
        assert actual == pytest.approx(expected, rel=0.02, abs=0.02)
        assert model.log_likelihood == pytest.approx(log_likelihood, abs=0.15)


@pytest.mark.parametrize(
    ("exact_key", "mcmc_key", "fit_models"),
    [
        ("pooled", "pooled", fit_pooled),
        ("per_worker_shared_sd", "shared", fit_per_worker),
        ("per_worker_separate_sd", "hier", lambda t: fit_per_worker(t, "exponential(1)")),
    ],
)
def test_bayes_fit_matches_exact_integration_and_pymc(wheel_data, exact_key, mcmc_key, fit_models):
    runs = [run for run in WHEEL_REFERENCE["arici_mcmc"]["runs"] if run["kind"] == mcmc_key]
    for name, model in zip(EMOTION_COLUMNS, fit_models(wheel_data.forward.table).fits, strict=True):
        mean = np.append(model.coefficients.estimate, model.sds.estimate)
        sd = np.append(model.coefficients.se, model.sds.se)
        mcmc_references = [(run, 0.2) for run in runs if run["emotion"] == name]
        for reference, tolerance in [
            (WHEEL_REFERENCE["arici_exact"][exact_key][name], 0.01),
            *mcmc_references,
        ]:
            size = len(reference["mean"])
            assert np.abs((mean[:size] - reference["mean"]) / sd[:size]).max() < tolerance
            assert sd[:size] == pytest.approx(reference["sd"], rel=tolerance)


def test_arici2024_findings_replicate(data_directory, tmp_path):
    replication = laytheory.replicate("arici2024", data_directory)
    assert len(replication.findings) > 120
    assert [finding for finding in replication.findings if not finding.ok] == []
    assert sum("misprint" in finding.note for finding in replication.findings) == 4
    assert write_report(replication, tmp_path).read_text(encoding="utf-8").count("<img") == 3


@pytest.mark.parametrize("family", ["gaussian", "ordinal"])
def test_explain_confidence_is_calibrated_for_new_raters(wheel_data, family):
    """Confidence in the winning slice matches accuracy only if emotions are correlated."""
    trials = wheel_data.forward
    table = laytheory.add_appraisals(trials.table, **WHEEL_COLUMNS)
    terms = ["amount", "prediction_error", "abs_prediction_error"]
    formula = f"{ALL_RESPONSES} ~ {' + '.join(terms)} + (1 | workerid)"
    posteriors = np.empty((len(trials), 3))
    for fold in range(5):
        is_held_out = trials.raters % 5 == fold
        fit = laytheory.fit(table[~is_held_out], formula, family=family, scale="1..9")
        scenarios = [
            {
                "situation": {
                    "one_of": [
                        dict(zip(terms, design_row[1:4], strict=True)) for design_row in slices
                    ]
                },
                "cues": [{"felt": dict(zip(EMOTION_COLUMNS, ratings, strict=True))}],
            }
            for slices, ratings in zip(
                trials[is_held_out].design_by_slice, trials[is_held_out].ratings, strict=True
            )
        ]
        results = laytheory.explain(scenarios, theory=fit)
        posteriors[is_held_out] = [
            [candidate.posterior for candidate in result.explanations] for result in results
        ]
    is_correct, confidence = posteriors.argmax(1) == trials.rank_won, posteriors.max(1)
    assert is_correct.mean() > 0.65
    bands = np.array_split(np.argsort(confidence), 3)
    overconfidence = np.array([confidence[band].mean() - is_correct[band].mean() for band in bands])
    assert np.abs(overconfidence).mean() < 0.04
    assert overconfidence.max() < 0.06


def test_integrate_matches_replication_scores(wheel_data):
    table = wheel_data.words.table
    study = table.assign(
        wheel=table["spinnerID"].where(table["outcome_shown"]),
        word=table["cue"].where(table["cue"] > 0),
    )
    result = laytheory.integrate(study, situation="wheel", cue="word", rater="workerid", draws=50)
    scores = {row["model"]: row["rmse"] for row in result.to_records()}
    assert scores["mixture"] < scores["average"] < scores["product"] < scores["cue"]
    assert scores["mixture"] == pytest.approx(1.145, abs=0.01)
    assert result.analysis.noise_ceiling == pytest.approx((0.900, 0.987), abs=0.005)
    assert ("8", "24") in {(cell["cue"], cell["situation"]) for cell in result.conflicting_cells()}
