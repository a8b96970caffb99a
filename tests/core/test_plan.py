"""The options, costs, priors and conditions of a plan."""

import numpy as np
import pytest
from helpers import build_lottery_scenario, predict_lottery

import laytheory

PRIZE_OPTIONS = {"won": [25, 60, 100]}


def plan_lottery_options(situation=None, **plan_request):
    return laytheory.plan(
        build_lottery_scenario(**situation or {}), plan={"goal": {"happy": 1}} | plan_request
    ).options


def test_change_one_varies_at_most_one_variable():
    grid = PRIZE_OPTIONS | {"landed_at": [0.5, 0.99]}
    options = plan_lottery_options({"won": 60, "landed_at": 0.5}, options=grid, change="one")
    assert {str(option.values) for option in options} == {
        "{}",
        "{'won': 25}",
        "{'won': 100}",
        "{'landed_at': 0.99}",
    }
    assert options[0].moved["amount"] == 40
    assert options[0].effects["sadness"] == pytest.approx(
        predict_lottery(won=100)["sad"] - predict_lottery(won=60)["sad"], abs=0.01
    )


def test_costs_reorder_and_priors_reweight_options():
    means = np.array([predict_lottery(won=prize)["happy"] for prize in PRIZE_OPTIONS["won"]])
    weights = [2, 1, 1] * np.exp(4 * (means - [0, 0, 3]) / 8)
    option_list = [{"won": prize} for prize in PRIZE_OPTIONS["won"]]
    for plan_request in [
        {"options": PRIZE_OPTIONS, "costs": {"won": [0, 0, 3]}, "priors": {"won": [2, 1, 1]}},
        {"options": option_list, "costs": [0, 0, 3], "priors": [2, 1, 1]},
    ]:
        options = plan_lottery_options(**plan_request, rationality=4)
        assert [option.values["won"] for option in options] == [60, 100, 25]
        assert [option.probability for option in options] == pytest.approx(
            weights[[1, 2, 0]] / weights.sum()
        )


def test_conditions_use_joint_probability():
    conditions = {"anger": {"above": 4}, "disgust": {"above": 4}}
    best_option = laytheory.plan(
        build_lottery_scenario(), plan={"conditions": conditions, "options": PRIZE_OPTIONS}
    ).best
    marginal_probabilities = predict_lottery(won=25).probabilities[[2, 4], 4:].sum(1)
    assert best_option.values == {"won": 25}
    assert (
        1.5 * marginal_probabilities.prod()
        < best_option.met
        == best_option.expected
        < marginal_probabilities.min()
    )


@pytest.mark.parametrize(
    ("plan_request", "message"),
    [
        ({"conditions": {"sad": {"above": 9}}}, "conditions > sad: no level from 1 to 9"),
        ({"conditions": {"sad": {"above": 0.6}}}, "every level from 1 to 9"),
        ({"conditions": {"sad": {"over": 5}}}, "unknown key 'over'"),
        ({"costs": {"won": [1]}}, "costs > won: there are 1 numbers for 3"),
        ({"costs": {"wn": [1]}}, "Did you mean 'won'"),
        ({"priors": {"won": [0, 0, 0]}}, "every option has a prior of 0"),
        ({"options": [{}], "change": "one"}, "change: 'one' needs options as"),
    ],
)
def test_invalid_plan_raises_input_error(plan_request, message):
    with pytest.raises(laytheory.InputError, match=message):
        plan_lottery_options(**{"options": PRIZE_OPTIONS} | plan_request)
