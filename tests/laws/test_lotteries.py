"""Tests of laws 7 to 9 (docs/laws.md): a prize's effect depends on its probability."""

import tracemalloc

import numpy as np
import pytest
from helpers import build_lottery_scenario, generate_lottery, predict_lottery

import laytheory
from laytheory.theories.lottery.appraisals import appraise_spins
from laytheory.theories.lottery.reference_points import compute_reference_points

UNPLEASANT_EMOTIONS = ["sadness", "anger", "disgust", "fear", "disappointment"]


def predict_means(situations):
    return laytheory.predict(
        [build_lottery_scenario(**situation) for situation in situations]
    ).to_frame()


def insert_prize(situation, prize, probability, index):
    prizes = list(situation["prizes"])
    probabilities = [p * (1 - probability) for p in situation["chances"]]
    prizes.insert(index, prize)
    probabilities.insert(index, probability)
    return situation | {"prizes": prizes, "chances": probabilities}


def generate_situation(rng):
    """Return a spin of a random wheel, a single-prize wheel, or a wheel with a prize of 0."""
    wheel = generate_lottery(rng)
    kind = rng.integers(4)
    if kind == 0:
        wheel = {"prizes": [wheel["prizes"][0] * rng.integers(2)], "chances": [1]}
    elif kind == 1:
        wheel["prizes"][0] = 0
    pointer = {"landed_at": rng.choice([0, 0.01, 0.99, 1])} if rng.random() < 0.3 else {}
    return wheel | pointer | {"won": wheel["prizes"][0]}


def test_prize_effect_vanishes_with_probability(rng):
    max_effects = {1e-4: 0.5, 1e-6: 0.02, 1e-9: 1e-3, 1e-12: 1e-4}
    for _ in range(200):
        baseline = generate_situation(rng)
        magnitude = max(*np.abs(baseline["prizes"]), 1) * rng.choice(
            [0.5, 1.001, 3, 1e3, 1e6, 1e12]
        )
        prize = rng.choice([-1, 1]) * min(magnitude, 1e15)
        index = rng.integers(len(baseline["prizes"]) + 1)
        means = predict_means(
            [baseline, *(insert_prize(baseline, prize, p, index) for p in max_effects)]
        ).to_numpy()
        effects = np.abs(means[1:] - means[0]).max(axis=1)
        assert (effects < list(max_effects.values())).all(), (baseline, prize, effects)


@pytest.mark.parametrize("prize", [200, 1e6, 1e12, -50, -1e9])
def test_prize_effect_is_continuous_in_probability(prize):
    baseline = {"prizes": [10, 50], "chances": [0.5, 0.5], "won": 50}
    means = predict_means(
        insert_prize(baseline, prize, p, 0) for p in np.geomspace(1e-7, 0.5, 2000)
    ).to_numpy()
    assert np.abs(np.diff(means, axis=0)).max() < 0.1
    assert np.abs(means[-1] - means[0]).max() > 1


def test_many_small_sectors_equal_one_large_sector():
    split_wheel = {"prizes": [0, *np.linspace(100, 100.01, 500)], "chances": [0.5] + [0.001] * 500}
    expected = predict_lottery(prizes=[0, 100], chances=[0.5, 0.5], won=0)
    assert predict_lottery(**split_wheel, won=0).means == pytest.approx(expected.means, abs=0.01)


def test_disappointment_increases_with_missed_prize_probability(rng):
    probabilities = [1e-6, 1e-3, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.99]
    for prize in [50, *10 ** rng.uniform(np.log10(50), 15, 40)]:
        means = predict_means(
            {"prizes": [0, prize], "chances": [1 - p, p], "won": 0} for p in probabilities
        )
        assert (means[["sadness", "disappointment"]].diff()[1:] > 0).all(axis=None)
        assert means.disappointment[probabilities.index(0.5)] > means.disappointment[0] + 2


def test_gain_far_above_expectation_predicts_happiness(rng):
    situations = []
    while len(situations) < 500:
        won = 10 ** rng.uniform(0, 9)
        other_prizes = won * 10 ** rng.uniform(-4, 5, 4) * rng.choice([1, 1, 0, -1], 4)
        small_probabilities = 10 ** rng.uniform(-10, -1, 5)
        prizes = np.array([0, won, *other_prizes])
        probabilities = np.array([1 - small_probabilities.sum(), *small_probabilities])
        if won > 10 * np.abs(prizes) @ probabilities:
            situations.append({"prizes": prizes, "chances": probabilities, "won": won})
    means = predict_means(situations)
    assert (means.happiness > 6.5).all()
    assert (means[UNPLEASANT_EMOTIONS] < 2.5).all(axis=None)


def test_happiness_increases_with_prize_won(rng):
    for _ in range(400):
        wheel = generate_lottery(rng)
        wheel["prizes"][0] *= rng.choice([1, 1e3, -1e3, 0])
        means = predict_means(wheel | {"won": prize} for prize in sorted(wheel["prizes"]))
        assert (np.diff(means.happiness) > 0).all(), wheel


def test_batch_predictions_match_individual_predictions(rng):
    situations = [generate_situation(rng) for _ in range(100)]
    expected = np.array([predict_lottery(**situation).mean_array for situation in situations])
    assert predict_means(situations).to_numpy() == pytest.approx(expected, abs=1e-9)


def test_reference_points_match_paper_for_large_sectors():
    wheel = {"prizes": [60, 25, 100], "chances": [0.35, 0.5, 0.15], "landed_at": 0.9}
    reference_points = compute_reference_points(appraise_spins([wheel]))
    assert (reference_points.best, reference_points.worst) == (
        pytest.approx(100),
        pytest.approx(25),
    )
    assert reference_points.prediction_error == pytest.approx(np.array([25, 60, 100]) - 48.5)
    assert reference_points.near_miss == pytest.approx(np.array([25 - 100, 60 - 25, 100 - 60]) / 75)


def test_improbable_jackpot_does_not_reduce_winner_happiness():
    probabilities = [0.999999897, 1e-7, 3e-9]
    prediction = predict_lottery(prizes=[0, 1e6, 3e8], chances=probabilities, won=1e6)
    assert prediction["happiness"] > 8.5
    assert prediction["disappointment"] < 1.5
    assert prediction.appraisals["regret"] == 0


def test_missing_improbable_prize_causes_less_sadness():
    improbable, even_odds = (
        predict_lottery(prizes=[0, 1e6], chances=[1 - p, p], won=0) for p in (1e-8, 0.5)
    )
    assert improbable["sadness"] < even_odds["sadness"] - 3
    assert improbable["surprise"] < even_odds["surprise"] - 1


def test_plan_memory_is_bounded_in_option_count():
    def measure_peak_bytes(option_count):
        wheel = {"prizes": list(range(2000)), "chances": [1 / 2000] * 2000}
        plan_request = {"goal": {"happy": 1}, "options": {"won": list(range(option_count))}}
        tracemalloc.start()
        plan = laytheory.plan(theory="lottery", situation=wheel, plan=plan_request)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert [option.values["won"] for option in plan.options] == list(range(option_count))[::-1]
        assert plan.best.emotions == pytest.approx(
            predict_lottery(**wheel, won=option_count - 1).means
        )
        return peak_bytes

    assert measure_peak_bytes(600) < 1.3 * measure_peak_bytes(200)


def test_happiness_increases_with_certain_amount():
    def predict_certain_amounts(amounts):
        return predict_means(
            {"prizes": [amount], "chances": [1], "won": amount} for amount in amounts
        )

    assert (
        np.diff(predict_certain_amounts([-30, -20, -10, -5, -1, 0, 1, 5, 10, 20, 30]).happiness)
        > 0.2
    ).all()
    magnitudes = np.geomspace(1e-4, 1e4, 500)
    differences = predict_certain_amounts([*-magnitudes[::-1], 0, *magnitudes]).diff()[1:]
    assert (differences.happiness > 0).all()
    assert (differences[["sadness", "disappointment"]] < 0).all(axis=None)
    assert differences.abs().max(axis=None) < 0.1


@pytest.mark.parametrize("amount", [0, 1, 20, -3])
def test_nearly_equal_prizes_approximate_certain_prize(amount):
    certain = predict_lottery(prizes=[amount], chances=[1], won=amount)
    for nearby_amount in (amount + 0.01, amount - 0.01):
        for won in (amount, nearby_amount):
            uncertain = predict_lottery(prizes=[amount, nearby_amount], chances=[0.5, 0.5], won=won)
            for emotion in ["happiness", "sadness", "disappointment"]:
                assert uncertain[emotion] == pytest.approx(certain[emotion], abs=0.6)


def test_disappointment_increases_with_missed_prize_size():
    prizes = np.geomspace(1e-3, 1e3, 200)
    means = predict_means(
        {"prizes": [0, prize], "chances": [0.5, 0.5], "won": 0} for prize in prizes
    )
    assert means.disappointment.diff()[1:].between(0, 0.15).all()
