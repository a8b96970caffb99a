"""Tests of the game theory, against reference implementations and for consistency."""

import itertools
import json
import pickle
import re

import numpy as np
import pytest
from helpers import REPOSITORY_ROOT

import laytheory
from laytheory import InputError
from laytheory.theories.game import load_theory
from laytheory.theories.game.deliberation import Deliberation
from laytheory.theories.game.games import BUILT_IN_GAMES, SPLIT_OR_STEAL
from laytheory.theories.game.players import PlayerParticles
from laytheory.theories.game.published_appraisals import (
    PUBLISHED_APPRAISALS,
    compute_raw_appraisals,
)

REFERENCE = json.loads((REPOSITORY_ROOT / "tests/reference/games.json").read_text())
OUTCOMES = list(itertools.product(["split", "steal"], repeat=2))
parametrize_presets = pytest.mark.parametrize("preset", [None, "paper"])
parametrize_pots = pytest.mark.parametrize("pot", [1, 20, 1500, 12_121, 1e7])


def build_scenario(game="split-or-steal", pot=12_121, **situation):
    return {"theory": "game", "situation": {"game": game, "pot": pot, **situation}}


def predict_game(player, opponent, game="split-or-steal", pot=12_121, options=(), **situation):
    scenario = build_scenario(game, pot, player=player, opponent=opponent, **situation)
    return laytheory.predict(scenario, **dict(options))


def build_payoff_tables(player_payoffs, opponent_payoffs, **kwargs):
    sides = {
        "player": ["a", "b", "c"][: len(player_payoffs)],
        "opponent": ["x", "y", "z"][: len(player_payoffs[0])],
    }
    payoffs = {"player": player_payoffs, "opponent": opponent_payoffs}
    return {side: {"actions": sides[side], "payoffs": payoffs[side]} for side in sides} | kwargs


def test_single_player_appraisals_match_reference():
    reference = REFERENCE["single_player"]
    weights = np.array(reference["weights"])[:, None]
    player = PlayerParticles(
        *np.split(weights, 2), *np.array([[reference["belief"]], [reference["reference"]]])
    )
    reputation = np.array(reference["reputation"]).T[:, :, None, None]
    deliberation = Deliberation(SPLIT_OR_STEAL, reference["pot"], player, reputation)
    assert deliberation.policy.ravel() == pytest.approx(reference["p_action"], abs=1e-4)
    expected = np.array(list(reference["raw_appraisals"].values()))
    assert compute_raw_appraisals(deliberation).reshape(4, -1) == pytest.approx(expected, abs=1e-4)


@parametrize_presets
def test_appraisals_match_webppl(preset):
    """The reference is a short MCMC run, in which reputations that must be equal differ by 2."""
    expected = np.array(REFERENCE["webppl"]["webppl"])
    by_outcome = [
        predict_game(*outcome, options={"preset": preset}).appraisals for outcome in OUTCOMES
    ]
    actual = np.array(
        [[appraisals[name] for name in REFERENCE["webppl"]["names"]] for appraisals in by_outcome]
    )
    assert list(PUBLISHED_APPRAISALS) == REFERENCE["webppl"]["names"]
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.999
    assert np.abs(actual - expected).max() < 1.5


@pytest.mark.parametrize(
    ("preset", "situation"),
    [
        *itertools.product([None, "paper"], [{}, {"lesion": "social"}, {"visibility": 0}]),
        (None, {"game": "trust"}),
    ],
)
def test_predict_explain_and_plan_are_consistent(preset, situation):
    base = build_scenario(**situation) | {"preset": preset}
    candidates = laytheory.explain(base).explanations
    predictions = laytheory.predict(
        [base | {"situation": base["situation"] | candidate.values} for candidate in candidates]
    )
    distributions = np.array([prediction.probabilities for prediction in predictions])
    priors = [candidate.prior for candidate in candidates]
    assert distributions.sum(-1) == pytest.approx(1)
    assert distributions @ predictions[0].scale.values == pytest.approx(
        predictions.to_frame().to_numpy(), abs=1e-6
    )
    assert laytheory.predict(base).probabilities == pytest.approx(
        np.tensordot(priors, distributions, 1)
    )

    kernel = np.exp(-(((np.arange(49) / 48 - 0.7) / 0.08) ** 2) / 2)
    weights = priors * (distributions[:, predictions[0].scale.index("guilt")] @ kernel)
    explanations = laytheory.explain(base, cues=[{"felt": {"guilt": 0.7}}]).explanations
    assert [candidate.posterior for candidate in explanations] == pytest.approx(
        weights / weights.sum()
    )

    request = {
        "conditions": {"joy": {"above": 0.5}},
        "options": [candidate.values for candidate in candidates],
    }
    expected_met = sorted(
        distributions[:, predictions[0].scale.index("joy"), 25:].sum(-1), reverse=True
    )
    assert [option.met for option in laytheory.plan(base, plan=request).options] == pytest.approx(
        expected_met
    )


@pytest.mark.parametrize(
    ("cue", "actions"),
    [
        ({"felt": {"gratitude": 0.9, "joy": 0.9}}, {"player": "split", "opponent": "split"}),
        (
            {"felt": {"fury": 0.9, "envy": 0.9, "guilt": 0}},
            {"player": "split", "opponent": "steal"},
        ),
        ({"felt": {"guilt": 0.8, "joy": 0.8}}, {"player": "steal", "opponent": "split"}),
        ({"said": "yay"}, {"opponent": "split"}),
        ({"face": {"valence": -1, "arousal": 1}}, {"opponent": "steal"}),
        ({"looks": {"angry": 90, "neutral": 10}}, {"opponent": "steal"}),
    ],
)
def test_explain_recovers_actions_from_each_cue_type(cue, actions):
    assert laytheory.explain(build_scenario(), cues=[cue]).best.values.items() >= actions.items()


def test_actions_and_cues_update_inferred_motives():
    after_stealing = laytheory.explain(build_scenario(player="steal", opponent="split")).mind
    assert after_stealing["money"].given_actions > after_stealing["money"].before + 0.1
    assert after_stealing["aia"].after == pytest.approx(after_stealing["aia"].given_actions)
    scenario = build_scenario(player="steal", opponent="split")
    after_guilt = laytheory.explain(scenario, cues=[{"felt": {"guilt": 1}}]).mind
    assert after_guilt["aia"].after > after_guilt["aia"].given_actions
    lesioned = laytheory.explain(build_scenario(player="steal", lesion="inverse-planning")).mind
    assert lesioned["money"].given_actions == pytest.approx(lesioned["money"].before)


def test_action_updates_posterior_over_listed_minds():
    minds = [{"money": 1, "aia": 0}, {"money": 0, "aia": 1}]
    split_probabilities = [
        laytheory.explain(build_scenario(opponent="split"), mind=mind).explanations[0].prior
        for mind in minds
    ]
    result = laytheory.explain(
        build_scenario(player="split", opponent="split"), mind={"one_of": minds}
    )
    assert [candidate.prior for candidate in result.explanations] == [0.5, 0.5]
    assert [candidate.posterior for candidate in result.explanations] == pytest.approx(
        np.divide(split_probabilities, sum(split_probabilities))
    )


def test_surprise_at_cooperation_lowers_inferred_belief():
    scenario = build_scenario("stag-hunt", player="stag", opponent="stag")
    belief = laytheory.explain(scenario, cues=[{"felt": {"surprise": 1}}]).mind["belief"]
    assert belief.after < belief.given_actions


def test_results_are_invariant_to_action_order():
    reversed_game = build_payoff_tables([[0, 100], [0, 50]], [[0, 0], [100, 50]])
    assert predict_game("a", "y", reversed_game).means == pytest.approx(
        predict_game("steal", "split").means, abs=1e-5
    )
    rock_paper_scissors = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
    explanations = laytheory.explain(
        build_scenario(
            build_payoff_tables(rock_paper_scissors.tolist(), (-rock_paper_scissors).tolist()), 20
        )
    ).explanations
    assert [candidate.prior for candidate in explanations] == pytest.approx([1 / 9] * 9)


def test_second_move_implies_enabling_first_move():
    explanations = laytheory.explain(build_scenario("trust", 100, player="betray")).explanations
    assert {candidate.values["opponent"]: candidate.posterior for candidate in explanations} == {
        "send": 1,
        "keep": 0,
    }


def test_specified_actions_update_posterior_over_games():
    games = {"one_of": ["split-or-steal", "trust", "stag-hunt"]}
    result = laytheory.explain(
        build_scenario(games, 100, player="stag", opponent="stag")
    ).explanations
    assert [candidate.posterior for candidate in result] == [0, 0, 1]

    offers = [
        build_payoff_tables([[50, offer], [0, 0]], [[50, 100 - offer], [0, 0]], first="opponent")
        for offer in (45, 5)
    ]
    likelihoods = [
        laytheory.explain(build_scenario(game, 100)).explanations[-1].prior for game in offers
    ]
    result = laytheory.explain(build_scenario({"one_of": offers}, 100, player="b", opponent="y"))
    assert [candidate.posterior for candidate in result.explanations] == pytest.approx(
        np.divide(likelihoods, sum(likelihoods))
    )


def test_terminal_first_move_has_no_opponent_action():
    explanations = laytheory.explain(build_scenario("trust", 90)).explanations
    assert [list(candidate.values.values()) for candidate in explanations] == [
        ["send", "repay"],
        ["send", "betray"],
        ["keep"],
    ]
    uncertain_reply = build_scenario(
        "trust", 90, player="keep", opponent={"one_of": ["repay", "betray"]}
    )
    assert (
        laytheory.predict(uncertain_reply).means == predict_game("keep", "repay", "trust", 90).means
    )


def test_conditioning_on_bins_equals_conditioning_on_rows(rng):
    for preset in (None, "paper"):
        situation = build_scenario(player="split")["situation"]
        feelings = load_theory(preset).possibilities([situation]).feelings(np.arange(2))
        ratio, posterior = rng.random((2, 20, 49)), rng.random(feelings.traits.shape)
        by_emotion, conditioned = feelings.expect(ratio), feelings.condition(ratio)
        assert np.allclose(conditioned.log_likelihood, np.log(by_emotion).sum(-1))
        expected = feelings.mix(posterior[..., None] / by_emotion) * ratio
        assert np.allclose(conditioned.compute_marginals(posterior), expected)


def test_appraisals_and_motives_match_glossary_declarations(rng):
    for move_order in [{}, {"first": "player"}, {"first": "opponent"}] * 6:
        player_payoffs, opponent_payoffs = rng.integers(-9, 9, (2, 2, 2)).tolist()
        scenario = build_scenario(
            build_payoff_tables(player_payoffs, opponent_payoffs, **move_order),
            10 ** rng.uniform(0, 12),
        )
        result = laytheory.predict(scenario, situation={"player": "a", "opponent": "x"})
        for name, value in result.appraisals.items():
            low, high = result.glossary.appraisals[name].range
            assert low <= value <= high, name
    assert list(laytheory.explain(scenario).mind) == list(result.glossary.motives)
    assert not re.search(r"\b(aia|dia|CF\w+|AU\w*)\b|_", f"{result}{laytheory.explain(scenario)}")


def test_tiny_share_causes_envy_and_avoided_loss_causes_relief():
    tiny_share = predict_game(
        "a", "x", build_payoff_tables([[1, 0]], [[999, 1000]], first="opponent"), 1000
    )
    assert tiny_share["envy"] > tiny_share["joy"] + 0.2
    loss_game = build_payoff_tables([[-1, -3], [0, -2]], [[-1, 0], [-3, -2]])
    avoided_loss = predict_game("b", "x", loss_game, 1000)
    assert avoided_loss["relief"] > avoided_loss["embarrassment"] + 0.2


def test_social_lesion_has_only_money_drivers():
    drivers = predict_game("split", "steal", lesion="social").drivers["envy"]
    assert {name for name, shift in drivers.items() if shift} == {"AU_money", "PE_money"}


@parametrize_pots
def test_lower_offer_raises_fury_and_lowers_gratitude(pot):
    for answer in ("accept", "reject"):
        predictions = [
            predict_game(answer, offer, "ultimatum", pot) for offer in ("fair", "low", "unfair")
        ]
        assert (np.diff([prediction["fury"] for prediction in predictions]) > 0.02).all()
        assert (np.diff([prediction["gratitude"] for prediction in predictions]) < 0).all()


@parametrize_pots
def test_betrayal_predicts_more_guilt_than_repayment(pot):
    betrayed, repaid = (
        predict_game(action, "send", "trust", pot) for action in ("betray", "repay")
    )
    assert betrayed["guilt"] > repaid["guilt"] + 0.1
    assert betrayed.notes[0] == "The player is taken to be the trustee."
    assert "Extrapolated: people rated only split-or-steal" in betrayed.notes[1]


@parametrize_pots
def test_rejecting_unfair_offer_predicts_low_excitement(pot):
    means = predict_game("reject", "unfair", "ultimatum", pot).means
    assert "excitement" not in sorted(means, key=means.get)[-10:]


def test_joy_stays_monotonic_outside_rated_pot_range():
    joy = [
        predict_game("split", "split", pot=pot)["joy"] for pot in (0.01, 100, 1e4, 2e5, 1e7, 1e12)
    ]
    assert np.diff(joy).min() > -0.005
    assert "people rated pots" in predict_game("split", "split", pot=1e7).notes[0]


def test_posterior_is_normalized_for_every_game_and_role():
    for game, roles in BUILT_IN_GAMES.items():
        for role in roles:
            result = laytheory.explain(build_scenario(game, 100, role=role), cues=[{"said": "meh"}])
            assert sum(candidate.posterior for candidate in result.explanations) == pytest.approx(1)


def test_outcome_priors_match_between_roles():
    proposer, responder = (
        laytheory.explain(build_scenario("ultimatum", 100, role=role)).explanations
        for role in ("proposer", "responder")
    )
    responder_priors = {
        (candidate.values["opponent"], candidate.values["player"]): candidate.prior
        for candidate in responder
    }
    assert {
        tuple(candidate.values.values()): candidate.prior for candidate in proposer
    } == pytest.approx(responder_priors)
    assert responder_priors["fair", "accept"] > responder_priors["fair", "reject"]
    assert responder_priors["unfair", "accept"] < responder_priors["unfair", "reject"]


def test_payoff_tables_match_built_in_games():
    dilemma = build_payoff_tables([[30, 0], [50, 10]], [[30, 50], [0, 10]])
    scenario = {"theory": "game", "situation": {"game": dilemma, "player": "a", "opponent": "y"}}
    expected = predict_game("cooperate", "defect", "Prisoner's Dilemma", 60).means
    assert laytheory.predict(scenario).means == pytest.approx(expected)
    trust = build_payoff_tables([[3, 0], [2, 2]], [[3, 6], [0, 0]], first="player")
    means = predict_game("y", "a", trust, 600, role="opponent").means
    assert means == pytest.approx(predict_game("betray", "send", "trust", 600).means)


def test_random_games_with_losses_yield_normalized_distributions(rng):
    for move_order in [{}, {"first": "player"}, {"first": "opponent"}] * 4:
        player_payoffs, opponent_payoffs = rng.integers(-9, 9, (2, *rng.integers(1, 4, 2))).tolist()
        scenario = build_scenario(
            build_payoff_tables(player_payoffs, opponent_payoffs, **move_order),
            10 ** rng.uniform(-2, 12),
        )
        distributions = laytheory.predict(scenario, cues=[{"felt": {"joy": 0.5}}]).probabilities
        assert distributions.sum(1) == pytest.approx(1)


def test_mind_affects_choice_only_when_set_before():
    def compute_steal_probability(**mind):
        explanations = laytheory.explain(build_scenario(opponent="split"), mind=mind).explanations
        return explanations[1].prior

    assert compute_steal_probability(aia=1) < compute_steal_probability() - 0.2
    assert compute_steal_probability(aia=1, when="after") == pytest.approx(
        compute_steal_probability()
    )


def test_plan_options_merge_into_specified_mind():
    minds = [{"belief": belief, "when": "after"} for belief in (0.05, 0.95)]
    request = {"goal": {"surprise": 1}, "options": {"mind": minds}, "change": "one"}
    scenario = build_scenario(player="split", opponent="steal") | {"mind": {"money": 0.5}}
    high_belief, unchanged, low_belief = laytheory.plan(scenario, plan=request).options
    assert (high_belief.values["mind"], unchanged.values) == (minds[1], {})
    assert high_belief.moved["unexpectedness"] > 0 > low_belief.moved["unexpectedness"]
    expected = predict_game("split", "steal", options={"mind": minds[1] | {"money": 0.5}})
    assert high_belief.expected == pytest.approx(expected["surprise"])


def test_human_judge_favors_high_stakes():
    request = {"goal": {"confusion": 1}, "options": {"pot": [100, 100_000]}}
    scenario = build_scenario(player="split", opponent="split") | {"plan": request}
    default, human = (
        {
            row["value"]: row["probability"]
            for row in laytheory.plan(scenario, judge=judge).marginals["pot"]
        }
        for judge in (None, "human")
    )
    assert human[100_000] > default[100_000] + 0.15


def test_interpolated_batch_matches_single_predictions(rng):
    pots = 10 ** rng.uniform(0, 5.5, 2000)
    scenarios = [build_scenario(pot=pot, player="split") for pot in pots]
    batched = laytheory.predict(scenarios)
    for index in range(0, 2000, 20):
        assert batched[index].means == pytest.approx(
            laytheory.predict(scenarios[index]).means, abs=0.002
        )
    assert batched[0].probabilities @ batched[0].scale.values == pytest.approx(
        list(batched[0].means.values())
    )


def test_mixed_game_batch_matches_single_runs_and_pickles():
    scenarios = [
        build_scenario("ultimatum", 50),
        build_scenario(),
        build_scenario("dictator", 9, player="keep"),
    ]
    for verb in (laytheory.predict, laytheory.explain):
        for batched, scenario in zip(
            verb(scenarios, cues=[{"said": "oh"}]), scenarios, strict=True
        ):
            expected = verb(scenario, cues=[{"said": "oh"}]).to_records()
            assert batched.to_records() == [pytest.approx(row) for row in expected]
    result = laytheory.predict(build_scenario())
    assert pickle.loads(pickle.dumps(result)).to_data() == result.to_data()


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (build_scenario(pot=0), "situation > pot: 0 must be above 0"),
        (build_scenario(pot=-5), "-5 must be above 0"),
        ({"theory": "game", "situation": {"game": "trust"}}, "pot: the key 'pot' is missing"),
        (build_scenario("chess"), "unknown game 'chess'"),
        (build_scenario(player="steel"), "player: unknown action 'steel'. Did you mean 'steal'"),
        (build_scenario(opponent={"one_of": ["split", "run"]}), "'run' cannot happen"),
        (
            build_scenario("dictator") | {"preset": "paper"},
            "game: the paper's model was fitted to split",
        ),
        (build_scenario("trust", role="banker"), "unknown role"),
        (build_scenario("trust", lesion="social"), "split-or-steal only"),
        (
            build_scenario(build_payoff_tables([[1, 2], [3]], [[1, 2], [3, 4]])),
            "player > payoffs: expected 2 rows",
        ),
        (build_scenario(build_payoff_tables([[0]], [[0]])), "nothing is at stake"),
        (build_scenario() | {"mind": {"greed": 1}}, "^mind > greed: unknown key"),
        (build_scenario() | {"mind": {"belief": 2}}, "must be between 0 and 1"),
    ],
)
def test_invalid_game_scenario_raises_input_error(scenario, message):
    with pytest.raises(InputError, match=message):
        laytheory.predict(scenario)
