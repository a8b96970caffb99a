"""Tests of the lottery theory and its `paper` preset."""

import numpy as np
import pytest
from helpers import (
    EXAMPLE_WHEEL,
    build_lottery_scenario,
    compute_posterior,
    generate_lottery,
    predict_lottery,
)
from scipy.stats import norm

import laytheory
from laytheory.cues.rated_cue import load_built_in_cue
from laytheory.theories import lottery

LEVELS = np.arange(1, 10)
parametrize_presets = pytest.mark.parametrize("preset", [None, "paper"])


def test_appraisals_match_hand_computed_values():
    assert predict_lottery(won=60, landed_at=0.9).appraisals == pytest.approx(
        {
            "amount": 60,
            "prediction_error": 7.75,
            "abs_prediction_error": 7.75,
            "regret": -40,
            "relief": 35,
            "log_chance": np.log(0.35),
            "near_miss": -400,
        }
    )


@pytest.mark.parametrize(
    ("won", "landed_at", "near_miss"),
    [(25, 0.25, -300), (100, 0.75, 300), (60, 0.5, 70), (60, 1, -40_000)],
)
def test_near_miss_wraps_around_wheel(won, landed_at, near_miss):
    assert predict_lottery(won=won, landed_at=landed_at).appraisals["near_miss"] == pytest.approx(
        near_miss
    )


def test_larger_equiprobable_prize_raises_happiness(rng):
    for _ in range(300):
        wheel = generate_lottery(rng)
        pair = np.sort(wheel["prizes"][:2])
        wheel["chances"][:2] = [np.mean(wheel["chances"][:2])] * 2
        worse, better = laytheory.predict(
            [build_lottery_scenario(**wheel, won=prize) for prize in pair]
        )
        assert better["happiness"] > worse["happiness"]


@pytest.mark.parametrize("stake", [0.01, 1, 1e4, 1e12, -0.01, -1e6])
def test_emotions_follow_prize_order_at_any_stake(stake):
    prizes = sorted(stake * prize for prize in EXAMPLE_WHEEL["prizes"])
    worst, middle, best = (
        predict_lottery(prizes=prizes, chances=["1/3"] * 3, won=won) for won in prizes
    )
    assert best["happy"] > middle["happy"] + 0.2 > worst["happy"] + 0.3
    assert best["disappointed"] < middle["disappointed"] < worst["disappointed"]
    assert bool(best.notes) == (stake != 1)


def test_large_prize_raises_happiness_despite_larger_jackpot():
    zero, million = (predict_lottery(prizes=[0, 1e6, 1e8], won=won)["happy"] for won in (0, 1e6))
    assert million > zero + 3


def test_sadness_scales_with_stake_and_avoided_loss_is_positive():
    def predict_sadness(other_prize, won):
        return predict_lottery(prizes=[0, other_prize], chances=[0.5, 0.5], won=won)["sad"]

    assert predict_sadness(0.01, 0) < predict_sadness(100, 0) - 0.5
    assert predict_sadness(-1, -1) < predict_sadness(-1e6, -1e6) - 0.5
    avoided_loss = predict_lottery(prizes=[0, -1000], chances=[0.95, 0.05], won=0)
    assert avoided_loss["happy"] > avoided_loss["disappointed"] + 2
    # An improbable loss has little weight, like any improbable prize.
    avoided_remote_loss = predict_lottery(prizes=[0, -1000], chances=[0.999, 0.001], won=0)
    assert (
        avoided_loss["happy"] > avoided_remote_loss["happy"] > avoided_remote_loss["disappointed"]
    )


def test_means_increase_monotonically_with_intensity():
    """The spread varies with the intensity, but never enough to reverse the means' order."""
    model = lottery.load_theory(None).readout.model
    means = model.compute_probabilities(np.tile(np.linspace(-15, 15, 601)[:, None], 8)) @ LEVELS
    assert (np.diff(means, axis=0) > 0).all()


@parametrize_presets
@pytest.mark.parametrize("cues", [[], [{"said": "meh"}, {"felt": {"sad": 3.5}}]])
def test_distributions_are_normalized_and_invariant_to_prize_order(preset, cues, rng):
    for _ in range(25):
        wheel = generate_lottery(rng)
        order = rng.permutation(len(wheel["prizes"]))
        shuffled = {key: np.array(values)[order] for key, values in wheel.items()}
        distributions = predict_lottery(cues, preset, **wheel).probabilities
        assert (distributions >= 0).all()
        assert distributions.sum(1) == pytest.approx(1)
        assert predict_lottery(cues, preset, **shuffled).probabilities == pytest.approx(
            distributions, abs=1e-6
        )
        posteriors = compute_posterior(build_lottery_scenario(cues, preset, **wheel))
        assert posteriors.sum() == pytest.approx(1)
        assert compute_posterior(build_lottery_scenario(cues, preset, **shuffled)) == pytest.approx(
            posteriors, abs=1e-6
        )


@parametrize_presets
def test_results_are_invariant_to_split_and_empty_slices(preset):
    split = {"prizes": [60, 25, 1e6, 100, 60], "chances": [0.15, 0.45, 0, 0.2, 0.2]}
    cues = [{"said": "oh"}]
    expected = predict_lottery(cues, preset, won=60).probabilities
    assert predict_lottery(cues, preset, **split, won=60).probabilities == pytest.approx(expected)
    explanations = laytheory.explain(build_lottery_scenario(cues, preset, **split)).explanations
    assert [candidate.values["won"] for candidate in explanations] == [25, 60, 100, 1_000_000]
    assert [candidate.posterior for candidate in explanations] == pytest.approx(
        [*compute_posterior(build_lottery_scenario(cues, preset)), 0]
    )


@parametrize_presets
def test_unknown_outcome_averages_over_prizes(preset):
    distributions = [
        predict_lottery([], preset, won=prize).probabilities for prize in EXAMPLE_WHEEL["prizes"]
    ]
    expected = np.tensordot(EXAMPLE_WHEEL["chances"], distributions, axes=1)
    assert predict_lottery([], preset).probabilities == pytest.approx(expected)


def test_single_prize_and_large_wheels_are_supported():
    assert (
        predict_lottery(prizes=[50], chances=[1], won=50)["surprise"]
        < predict_lottery(won=60)["surprise"]
    )
    large_scenario = build_lottery_scenario(
        [{"said": "yay"}], prizes=list(range(20_000)), chances=[1 / 20_000] * 20_000
    )
    posteriors = compute_posterior(large_scenario)
    assert posteriors[10_000:].sum() > 0.7


@parametrize_presets
def test_drivers_sum_to_difference_between_outcomes(preset):
    low, high = predict_lottery([], preset, won=25), predict_lottery([], preset, won=100)
    for emotion in low.means:
        shift = sum(high.drivers[emotion].values()) - sum(low.drivers[emotion].values())
        assert shift == pytest.approx(high[emotion] - low[emotion])
    assert high.drivers["happiness"]["amount"] > 0 > low.drivers["happiness"]["amount"]


def test_emotion_correlation_preserves_marginals():
    baseline = predict_lottery(won=60)
    assert predict_lottery([{"felt": {"anger": 8}}], won=60)["disgust"] > baseline["disgust"] + 1
    ignored = predict_lottery([{"felt": {"anger": 8}, "reliability": 0}], won=60)
    assert ignored.probabilities == pytest.approx(baseline.probabilities, abs=1e-12)


def compute_paper_regression(won):
    """Return the means and SDs of Table A2's regression on the example wheel."""
    readout, error = lottery.load_theory("paper").readout, won - 52.25
    return readout.coefficients @ [1, won, error, abs(error)], readout.sd


def test_paper_preset_matches_product_rule():
    def compute_density(won):
        mean, sd = compute_paper_regression(won)
        return norm.pdf(LEVELS, mean[:, None], sd[:, None])

    wheel_density = np.tensordot(
        EXAMPLE_WHEEL["chances"],
        [compute_density(prize) for prize in EXAMPLE_WHEEL["prizes"]],
        axes=1,
    )
    words = load_built_in_cue("said", "paper")
    product = words.probabilities[words.values.index("dang")] * compute_density(100) / wheel_density
    actual = predict_lottery([{"said": "dang"}], "paper", won=100).probabilities
    assert actual == pytest.approx(product / product.sum(1, keepdims=True))
    assert compute_paper_regression(0)[0][0] == pytest.approx(
        4.515 - 52.25 * (0.0350 + 0.0177), abs=0.01
    )


def test_paper_preset_weights_ratings_by_widened_gaussians():
    weights = []
    for prize, probability in zip(*EXAMPLE_WHEEL.values(), strict=True):
        mean, sd = compute_paper_regression(prize)
        weights.append(probability * norm.pdf([8.5, 7], mean[[0, 3]], 3.2 * sd[[0, 3]]).prod())
    actual = compute_posterior(
        build_lottery_scenario([{"felt": {"happy": 8.5, "surprise": 7}}], "paper")
    )
    assert actual == pytest.approx(np.array(weights) / sum(weights))


def test_paper_preset_notes_unused_landed_at():
    assert "landed_at had no effect" in predict_lottery([], "paper", won=60, landed_at=0.9).notes[0]
    assert predict_lottery(won=60, landed_at=0.99).means != predict_lottery(won=60).means
