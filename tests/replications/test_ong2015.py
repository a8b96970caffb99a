import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import WHEEL_REFERENCE

from laytheory.core.evidence import Trust
from laytheory.datasets.wheel import EMOTION_COLUMNS
from laytheory.fitting.integration import product_rule
from laytheory.replications.ong2015 import cue_integration, reverse_inference
from laytheory.replications.registry import replicate
from laytheory.replications.report import write_report
from laytheory.stats.pca import compute_principal_components
from laytheory.theories.lottery import build_theory
from laytheory.training.lottery import ReverseTask, build_cue_experiments, fit_paper_readout
from laytheory.training.refit import refit_parameters
from laytheory.utils.parameters import PARAMETERS_DIRECTORY


@pytest.fixture(scope="module")
def replication(data_directory):
    return replicate("ong2015", data_directory)


def test_replication_meets_published_values_and_targets(replication):
    assert len(replication.findings) > 300
    assert [finding for finding in replication.findings if not finding.ok] == []


def test_paper_model_held_out_scores_match_reference(replication):
    held_out = [
        finding.published
        for finding in replication.findings
        if finding.section.startswith("Held out")
    ]
    expected = [-1.629, 0.502, 0.799, 0.118, 0.866, 1.038, 0.825, 1.262]
    assert held_out == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(("experiment", "attribute"), [(3, "faces"), (4, "words")])
def test_cue_integration_matches_reference_implementation(
    replication, wheel_data, experiment, attribute
):
    analysis = getattr(replication.details, attribute)
    reference = WHEEL_REFERENCE["cue_integration"]
    point_estimates = product_rule.score_models(analysis.smoothed_means, analysis.subsets)
    assert point_estimates.ravel() == pytest.approx(reference[f"exp{experiment}_point"], abs=0.001)
    bootstrap_scores = analysis.scores.reshape(-1, 3).T
    assert bootstrap_scores[0] == pytest.approx(reference[f"exp{experiment}_boot"][0], abs=0.01)
    for source, statistics in zip(
        ["cue", "outcome"],
        cue_integration.compute_entropy_statistics(
            build_cue_experiments(wheel_data)[experiment - 3]
        ).values(),
        strict=True,
    ):
        assert statistics == pytest.approx(
            reference[f"exp{experiment}_entropy_{source}"], abs=0.001
        )


def test_bootstrap_product_rule_matches_paper_preset(replication, wheel_data):
    analysis = replication.details.words
    experiment = build_cue_experiments(wheel_data)[1]
    paper_theory = build_theory(fit_paper_readout(experiment.rows.outcome_only))
    crossing = experiment.build_crossing(paper_theory, experiment.paper_cue)
    predicted = crossing.predict_cells(Trust()) @ np.arange(1, 10)
    assert predicted.ravel() == pytest.approx(analysis.smoothed_means.product.ravel(), abs=1e-4)


def test_experiment_2_point_estimates_match_reference(wheel_data, data_directory):
    task, paper_readout = ReverseTask(wheel_data), fit_paper_readout(wheel_data.forward)
    profile_table = pd.read_csv(data_directory / "wheel/exp2_displayed_profiles.csv")
    displayed_profiles = profile_table[[f"{name}_mean" for name in EMOTION_COLUMNS]].to_numpy()
    for key, profiles in [
        ("point", task.profiles),
        ("point_with_displayed_profiles", displayed_profiles),
    ]:
        estimates = reverse_inference.fit_zeta_per_draw(
            task, profiles, paper_readout.coefficients[None], paper_readout.sd[None]
        )
        assert estimates[0] == pytest.approx(WHEEL_REFERENCE["exp2"][key], abs=0.0005)


def test_principal_components_match_reference(wheel_data):
    components = compute_principal_components(wheel_data.forward.ratings)
    expected = WHEEL_REFERENCE["pca"]
    assert components.sd == pytest.approx(expected["sd"], abs=1e-4)
    assert components.loadings[:, 0] == pytest.approx(expected["pc1"], abs=1e-4)
    assert -components.loadings[:, 1] == pytest.approx(expected["pc2"], abs=1e-4)


def test_report_embeds_all_figures(replication, tmp_path):
    page = write_report(replication, tmp_path / "new").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 5
    assert "Held-out comparison" in page


def test_replicate_command_exits_1_on_altered_data(run_command, data_directory, tmp_path):
    (tmp_path / "wheel").mkdir()
    for path in (data_directory / "wheel").glob("expt*.csv"):
        shutil.copyfile(path, tmp_path / "wheel" / path.name)
    exp1_table = pd.read_csv(tmp_path / "wheel/expt1data.csv")
    exp1_table.assign(happy=exp1_table["content"]).to_csv(
        tmp_path / "wheel/expt1data.csv", index=False
    )
    process = run_command("replicate", "ong2015", "--data", tmp_path, "--json")
    ok_by_quantity = {row["quantity"]: row["ok"] for row in json.loads(process.stdout)}
    assert process.returncode == 1
    assert not ok_by_quantity["Table A2: happiness, amount"]
    assert ok_by_quantity["Table A2: sadness, amount"]


def test_bundled_lottery_parameters_match_refit(data_directory, tmp_path):
    def read_floats(path):
        values = []
        sorted_json = json.dumps(json.loads(path.read_text()), sort_keys=True)
        json.loads(sorted_json, parse_float=lambda text: values.append(float(text)))
        return values

    written_paths = refit_parameters(tmp_path, data_directory, "lottery")
    assert len(written_paths) == 6
    for path in written_paths:
        assert read_floats(path) == pytest.approx(
            read_floats(PARAMETERS_DIRECTORY / path.name), abs=2e-3
        )
