from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime

import laytheory
from laytheory.datasets.split_or_steal import GameData
from laytheory.replications.report import write_report
from laytheory.theories import game
from laytheory.theories.game.readout import EMOTIONS
from laytheory.training.game import anchored_regression, mixture_regression, planning_tasks
from laytheory.training.game.cells import RatedCells
from laytheory.training.game.fitting import (
    build_single_readout_theory,
    fit_default_readout,
    predict_task_means,
)
from laytheory.training.game.priors import sample_population
from laytheory.utils.parameters import load_parameters


@pytest.fixture(scope="module")
def game_data(data_directory):
    return GameData(data_directory)


def test_trial_counts_match_published_exclusions(game_data):
    counts = [
        len(game_data.anonymous.split_belief),
        len(game_data.public.split_belief),
        len(game_data.exp7.pots),
        len(game_data.exp11.pots),
    ]
    assert counts == [2304, 1448, 2712, 1720]


def test_replication_meets_published_values_and_targets(data_directory, tmp_path):
    replication = laytheory.replicate("chen2024", data_directory)
    assert [finding.ok for finding in replication.findings].count(True) == 17
    assert [finding.published for finding in replication.findings if not finding.ok] == [2.36]
    assert write_report(replication, tmp_path).read_text(encoding="utf-8").count("<img") == 3


def test_replication_marks_missing_choice_data_unavailable(data_directory, tmp_path, monkeypatch):
    (tmp_path / "split-or-steal").symlink_to(data_directory / "split-or-steal")
    monkeypatch.setattr(mixture_regression, "_STEP_COUNT", 20)
    monkeypatch.setattr(anchored_regression, "_MAX_ITERATIONS", 2)
    replication = laytheory.replicate("chen2024", tmp_path)
    assert repr(replication).count("data not available") == 14
    assert write_report(replication, tmp_path).read_text(encoding="utf-8").count("<img") == 1


def test_bundled_means_match_refit_on_all_data(game_data):
    population = sample_population(game_data)
    refitted = build_single_readout_theory(
        population,
        fit_default_readout(game_data.exp7 + game_data.exp11, population, with_spread=False),
    )
    assert predict_task_means(game.load_theory(None)) == pytest.approx(
        predict_task_means(refitted), abs=1e-4
    )


def test_fit_spread_gradient_matches_finite_differences(game_data, monkeypatch, rng):
    def check_gradient(loss, start, **_):
        point = start + rng.normal(0, 0.1, start.size)
        directions = rng.normal(size=(3, start.size))
        numerical_slopes = approx_fprime(
            np.zeros(3), lambda steps: loss(point + steps @ directions)[0], 1e-7
        )
        assert numerical_slopes == pytest.approx(directions @ loss(point)[1], rel=1e-3)
        raise StopIteration

    cells = RatedCells.from_trials(
        game_data.exp11[::10], sample_population(game_data, 64), "two scales"
    )
    means = anchored_regression.fit_means(cells)
    monkeypatch.setattr(anchored_regression, "minimize", check_gradient)
    with pytest.raises(StopIteration):
        anchored_regression.fit_spread(means, cells)


def test_planned_game_designs_correlate_with_human_choices(data_directory):
    actions = {"player": ["split", "steal"], "opponent": ["split", "steal"]}
    shares = np.zeros((len(EMOTIONS), 2, 2))
    for (emotion_index, emotion), low_pot, high_pot in product(
        enumerate(EMOTIONS), (77, 124), (61_430, 138_238)
    ):
        request = {"goal": {emotion: 1}, "options": actions | {"pot": [low_pot, high_pot]}}
        plan = laytheory.plan(theory="game", situation={"game": "split-or-steal"}, plan=request)
        for option in plan.options:
            action_indices = [int(option.values[side] == "steal") for side in actions]
            shares[emotion_index, *action_indices] += option.probability
    human_shares = planning_tasks.read_choice_shares(data_directory)["human"].outcomes
    assert np.corrcoef(shares.ravel(), human_shares.ravel())[0, 1] >= 0.87


def test_training_choice_shares_match_plan():
    theory, guilt_index = game.load_theory(None), EMOTIONS.index("guilt")
    stakes = load_parameters("game", None)["stakes"]
    expected = planning_tasks.predict_choice_shares(
        predict_task_means(theory), theory.planner.rationality, stakes
    )
    actions = {"player": ["split", "steal"], "opponent": ["split", "steal"]}

    def run_plan(situation, **request):
        full_situation = {"game": "split-or-steal"} | situation
        plan_request = {"goal": {"guilt": 1}} | request
        return laytheory.plan(
            theory="game", situation=full_situation, plan=plan_request, judge="human"
        )

    initial_actions = {"player": "split", "opponent": "steal"}
    plans = [
        run_plan(initial_actions | {"pot": pot}, options=actions, change="one")
        for pot in planning_tasks.POTS
    ]
    for change_index, change in enumerate([{}, {"player": "steal"}, {"opponent": "split"}]):
        probabilities = [
            option.probability
            for plan in plans
            for option in plan.options
            if option.values == change
        ]
        assert np.mean(probabilities) == pytest.approx(
            expected.counterfactual[guilt_index, 1, change_index]
        )

    pot_pairs = [
        [low_pot, high_pot]
        for low_pot in planning_tasks.POTS[:2]
        for high_pot in planning_tasks.POTS[2:]
    ]
    pot_marginals = [
        row
        for pair in pot_pairs
        for row in run_plan({}, options=actions | {"pot": pair}).marginals["pot"]
    ]
    high_pot_probabilities = [row["probability"] for row in pot_marginals if row["value"] > 1000]
    assert np.mean(high_pot_probabilities) == pytest.approx(expected.jackpots[guilt_index, 1])
