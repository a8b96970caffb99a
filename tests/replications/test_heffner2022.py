from dataclasses import astuple

import numpy as np
import pytest

import laytheory
from laytheory.datasets.ultimatum import UltimatumData
from laytheory.replications.report import write_report
from laytheory.theories import game
from laytheory.theories.game.preferences import SocialPreferences
from laytheory.training.game.preferences import fit_preferences, predict_responses


def test_rejection_rates_and_valence_meet_targets(data_directory, tmp_path):
    replication = laytheory.replicate("heffner2022", data_directory)
    rejection_finding, valence_finding = replication.findings
    assert rejection_finding.computed <= 0.06
    assert rejection_finding.published == pytest.approx(0.28, abs=0.01)
    assert valence_finding.computed >= 0.92
    assert valence_finding.published == pytest.approx(0.89, abs=0.005)
    assert write_report(replication, tmp_path).read_text(encoding="utf-8").count("<img") == 1


def test_bundled_preferences_match_refit_on_all_data(data_directory):
    answer_counts = UltimatumData.read(data_directory).answer_counts
    appraiser = game.load_theory(None).appraiser
    assert answer_counts.sum() == 14_300
    refitted = fit_preferences(answer_counts, appraiser.population)
    assert astuple(appraiser.preferences) == pytest.approx(astuple(refitted), rel=0.01)


def test_fit_preferences_recovers_simulated_parameters(rng):
    population = game.load_theory(None).appraiser.population
    true_preferences = SocialPreferences(12, 1.4, 2.5)
    rejection_probabilities = predict_responses(population, true_preferences, visibility=0)[1].T
    rejection_counts = rng.binomial(
        2, rejection_probabilities[rng.integers(len(rejection_probabilities), size=600)]
    )
    fitted = fit_preferences(np.stack([2 - rejection_counts, rejection_counts], axis=1), population)
    assert astuple(fitted) == pytest.approx(astuple(true_preferences), rel=0.25)


def test_malformed_data_file_raises_input_error(tmp_path):
    (tmp_path / "ultimatum").mkdir()
    for filename in ("ug_data.csv", "emo_classify_all.csv"):
        (tmp_path / "ultimatum" / filename).write_text("sub,trial\n1,1\n")
    with pytest.raises(laytheory.InputError, match="unfairness"):
        laytheory.replicate("heffner2022", tmp_path)
