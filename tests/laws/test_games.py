"""Tests of the laws of games (docs/laws.md) on random payoff tables."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

import laytheory
from laytheory.theories.game.readout import EMOTIONS

GAME_COUNT = 150
NON_NEGATIVE_EMOTIONS = [
    *("amusement", "excitement", "gratitude", "joy", "pride", "relief", "respect"),
    *("confusion", "surprise", "sympathy"),
]
OFFERS = np.arange(0.5, 0, -0.05).round(2)


def build_game(player_payoffs, opponent_payoffs, first_role=None):
    player_payoffs, opponent_payoffs = np.asarray(player_payoffs), np.asarray(opponent_payoffs)
    game = {
        "player": {
            "actions": list(range(player_payoffs.shape[0])),
            "payoffs": player_payoffs.tolist(),
        },
        "opponent": {
            "actions": list(range(player_payoffs.shape[1])),
            "payoffs": opponent_payoffs.tolist(),
        },
    }
    return game | {"first": first_role} if first_role else game


def predict_all_outcomes(player_payoffs, opponent_payoffs, first_role=None, **situation):
    """Return each emotion's means, of shape `[action, reply]`."""
    cells = itertools.product(*map(range, np.shape(player_payoffs)))
    predictions = laytheory.predict(
        [{"situation": {"player": action, "opponent": reply}} for action, reply in cells],
        theory="game",
        situation={"game": build_game(player_payoffs, opponent_payoffs, first_role)} | situation,
    )
    means = np.array([result.mean_array for result in predictions]).T
    return dict(zip(EMOTIONS, means.reshape(-1, *np.shape(player_payoffs)), strict=True))


def compute_move_probabilities(game, **situation):
    explanation = laytheory.explain(theory="game", situation={"game": game} | situation)
    return {
        tuple(candidate.values.values()): candidate.posterior
        for candidate in explanation.explanations
    }


def compute_reply_probabilities(player_payoffs, opponent_payoffs, **situation):
    """Return a second mover's P(response | first move), of shape `[response, first move]`."""
    game = build_game(player_payoffs, opponent_payoffs, "opponent")
    probabilities = compute_move_probabilities(game, **situation)
    joint = np.reshape(list(probabilities.values()), player_payoffs.shape)
    return joint / joint.sum(axis=0)


def compute_max_mean(means):
    return np.max(list(means.values()), axis=0)


class PredictedGame(NamedTuple):
    player_payoffs: np.ndarray
    opponent_payoffs: np.ndarray
    first_role: str | None
    means: dict


def generate_game(rng):
    shape = rng.integers(1, 5, 2)
    player_payoffs, opponent_payoffs = rng.integers(
        0, rng.choice([3, 10, 1000]), (2, *shape)
    ).astype(float)
    opponent_payoffs *= rng.choice([1, 1, 1, 0.02, 50])
    if rng.random() < 0.15:
        opponent_payoffs = -player_payoffs
    if rng.random() < 0.2 and shape[0] > 1:
        # The first action ends the game, whatever the reply.
        player_payoffs[0], opponent_payoffs[0] = player_payoffs[0, 0], opponent_payoffs[0, 0]
    span = max(np.ptp([player_payoffs, opponent_payoffs]), 1)
    player_payoffs += span * rng.choice([0, 0, 0, -0.3, -1, 0.1])
    offset = span * rng.choice([0, 0, 0, -0.5, -1, -10, 10, 1000])
    unit = 10 ** rng.uniform(-2, 4)
    player_payoffs, opponent_payoffs = (
        (player_payoffs + offset) * unit,
        (opponent_payoffs + offset) * unit,
    )
    if not (player_payoffs.any() or opponent_payoffs.any()):
        return generate_game(rng)
    first_role = rng.choice([None, "player", "opponent"])
    situation = {"visibility": rng.choice([1, 1, 0.5, 0])}
    if rng.random() < 0.2:
        situation["mind"] = dict(zip(["money", "aia", "dia", "belief"], rng.random(4), strict=True))
    return PredictedGame(
        player_payoffs,
        opponent_payoffs,
        first_role,
        predict_all_outcomes(player_payoffs, opponent_payoffs, first_role, **situation),
    )


@pytest.fixture(scope="module")
def games():
    rng = np.random.default_rng(0)
    predicted_games = [generate_game(rng) for _ in range(GAME_COUNT)]
    player_payoffs = np.array([[0.5, 0], [1, 0]])
    # Split-or-steal is added because it has its own regression.
    for pot in [0.01, 2, 30, 1000, 1500, 3000, 1e5, 1e12]:
        predicted_games.append(
            PredictedGame(
                player_payoffs,
                player_payoffs.T,
                None,
                predict_all_outcomes(player_payoffs, player_payoffs.T, pot=pot),
            )
        )
    return predicted_games


def test_best_payoff_gives_more_joy_than_worst(games):
    for player_payoffs, opponent_payoffs, _, means in games:
        if np.ptp(player_payoffs) >= 0.01 * np.ptp([player_payoffs, opponent_payoffs]) > 0:
            is_best = player_payoffs == player_payoffs.max()
            is_worst = player_payoffs == player_payoffs.min()
            assert means["joy"][is_best].min() > means["joy"][is_worst].max()
            assert means["disappointment"][is_best].max() < means["disappointment"][is_worst].min()


def test_best_gain_gives_more_joy_than_disappointment(games):
    for player_payoffs, _, _, means in games:
        is_best = (player_payoffs == player_payoffs.max()) & (player_payoffs > 0)
        assert (means["joy"] > means["disappointment"])[is_best].all()


def test_zero_payoff_is_mainly_unpleasant(games):
    checked_count = 0
    for player_payoffs, opponent_payoffs, first_role, means in games:
        knows_reply = (
            first_role == "opponent" or not np.ptp([player_payoffs, opponent_payoffs], axis=2).any()
        )
        is_voluntary = knows_reply & (
            (player_payoffs[:, None] < player_payoffs)
            & (opponent_payoffs[:, None] > opponent_payoffs)
        ).any(axis=1)
        is_excluded = (player_payoffs <= 0) & (opponent_payoffs > 0) & ~is_voluntary
        max_unpleasant = compute_max_mean(
            {
                emotion: mean
                for emotion, mean in means.items()
                if emotion not in NON_NEGATIVE_EMOTIONS
            }
        )
        max_other = compute_max_mean({emotion: means[emotion] for emotion in NON_NEGATIVE_EMOTIONS})
        assert (max_unpleasant > max_other)[is_excluded].all()
        checked_count += is_excluded.sum()
    assert checked_count > 50


@pytest.mark.parametrize(
    ("side", "emotions"),
    [("player", ["regret", "guilt", "embarrassment"]), ("opponent", ["gratitude", "fury"])],
)
def test_agency_emotions_require_consequential_choice(games, side, emotions):
    checked_count = 0
    for player_payoffs, opponent_payoffs, first_role, means in games:
        is_consequential = np.ptp(
            [player_payoffs, opponent_payoffs], axis=1 if side == "player" else 2, keepdims=True
        ).any(axis=0)
        moves_second = first_role not in (None, side)
        has_no_choice = np.broadcast_to(
            ~is_consequential if moves_second else ~is_consequential.any(), player_payoffs.shape
        )
        for emotion in emotions:
            assert (means[emotion] < compute_max_mean(means) / 2)[has_no_choice].all()
        checked_count += has_no_choice.sum()
    assert checked_count > 50


def test_unreachable_move_is_omitted_and_not_appraised(rng):
    for _ in range(15):
        player_payoffs, opponent_payoffs = rng.integers(1, 100, (2, 3, 3)) * 10 ** rng.uniform(0, 4)
        player_payoffs[0], opponent_payoffs[0] = player_payoffs[0, 0], opponent_payoffs[0, 0]
        game = build_game(player_payoffs, opponent_payoffs, "player")
        assert [moves for moves in compute_move_probabilities(game) if moves[0] == "0"] == [("0",)]
        assert [
            moves for moves in compute_move_probabilities(game, role="opponent") if moves[-1] == "0"
        ] == [("0",)]

        situation = {"game": game, "player": 0}
        without_reply, *with_replies = laytheory.predict(
            [{"situation": situation | reply} for reply in [{}, {"opponent": 1}, {"opponent": 2}]],
            theory="game",
        )
        assert without_reply["surprise"] < max(without_reply.means.values()) / 2
        for name in ["unexpectedness", "absPE_action", "kindness_received", "mistreatment"]:
            assert without_reply.appraisals[name] == 0
        for result in with_replies:
            assert result.appraisals == without_reply.appraisals
            assert "opponent had no effect: 0 leaves them no move to make." in result.notes


def generate_settings(rng, count):
    for pot in [1, 1e12, *10 ** rng.uniform(0, 9, count)]:
        yield {"pot": pot, "visibility": rng.choice([0, rng.random(), 1, 1])}


def test_rejection_rate_increases_with_unfairness(rng):
    for setting in generate_settings(rng, 12):
        offers = np.sort([0.5, *rng.choice(OFFERS[1:], rng.integers(1, 9), replace=False)])[::-1]
        rejection_rates = compute_reply_probabilities(
            np.array([offers, 0 * offers]), np.array([1 - offers, 0 * offers]), **setting
        )[1]
        assert rejection_rates[0] < 0.05
        assert (np.diff(rejection_rates) > 0).all()


def test_rejection_or_fury_implies_unfair_offer(rng):
    for setting in generate_settings(rng, 8):
        situation = {"game": "ultimatum"} | setting
        fair_prior = sum(
            p
            for (_, offer), p in compute_move_probabilities(**situation).items()
            if offer == "fair"
        )
        assert compute_move_probabilities(**situation, player="reject")["fair",] < min(
            0.5, fair_prior
        )
        fury_rating = {"felt": {"fury": 0.6}}
        angry_face = {"looks": {"angry": 0.95, "neutral": 0.05}}
        for cue, upper_bound in [(fury_rating, 0.5), (angry_face, fair_prior - 0.05)]:
            candidates = laytheory.explain(
                theory="game", situation=situation, cues=[cue]
            ).explanations
            fair_posterior = sum(
                candidate.posterior
                for candidate in candidates
                if candidate.values["opponent"] == "fair"
            )
            assert fair_posterior < upper_bound


def test_rejecting_low_offer_keeps_fury_and_low_guilt(rng):
    for setting in generate_settings(rng, 12):
        offers = np.array([0.5, *rng.uniform(0.01, 0.3, 3)])
        means = predict_all_outcomes(
            [offers, 0 * offers], [1 - offers, 0 * offers], "opponent", **setting
        )
        fury_if_accepted, fury_if_rejected = means["fury"][:, 1:]
        assert (fury_if_rejected >= fury_if_accepted).all()
        assert (means["guilt"][1, 1:] < np.minimum(0.2, fury_if_rejected)).all()


@pytest.mark.parametrize(
    "moves",
    [
        {"game": "split-or-steal", "player": "steal", "opponent": "split"},
        {"game": "split-or-steal", "player": "steal", "opponent": "steal"},
        {"game": "prisoners-dilemma", "player": "defect", "opponent": "cooperate"},
        {"game": "dictator", "player": "keep"},
        {"game": "trust", "player": "betray"},
        {"game": "ultimatum", "player": "unfair"},
    ],
)
def test_selfish_move_embarrassment_increases_with_visibility(rng, moves):
    for pot in 10 ** rng.uniform(-1, 8, 3):
        scenarios = [
            {"situation": {"pot": pot, "visibility": visibility}} for visibility in (0, 0.5, 1)
        ]
        predictions = laytheory.predict(scenarios, theory="game", situation=moves)
        assert (np.diff([result["embarrassment"] for result in predictions]) > 0.02).all()


def test_visibility_increases_embarrassment_in_any_game(games):
    for player_payoffs, opponent_payoffs, first_role, _ in games[:25]:
        private, public = (
            predict_all_outcomes(
                player_payoffs, opponent_payoffs, first_role, visibility=visibility
            )
            for visibility in (0, 1)
        )
        is_embarrassed = public["embarrassment"] > 0.05
        assert (public["embarrassment"] > private["embarrassment"])[is_embarrassed].all()


@pytest.mark.parametrize("kind", ["common pool", "doubled gifts", "trust"])
def test_second_mover_reciprocates_proportionally(rng, kind):
    fractions = np.linspace(0, 1, 11)
    returned_fraction, sent_fraction = np.meshgrid(fractions, fractions, indexing="ij")
    for dollars in 10 ** rng.uniform(0, 3, 3):
        if kind == "trust":
            # Both sides start with 1, and the player returns a share of the tripled transfer.
            player_payoffs = 1 + 3 * sent_fraction * (1 - returned_fraction)
            opponent_payoffs = 1 - sent_fraction + 3 * sent_fraction * returned_fraction
            # A tiny payoff difference gives the player a move even after a transfer of 0.
            player_payoffs[:, 0] += returned_fraction[:, 0] * 1e-9
            reply_probabilities = compute_reply_probabilities(
                dollars * player_payoffs, dollars * opponent_payoffs
            )
            mean_returned = 1.5 * fractions * (fractions @ reply_probabilities)
        else:
            self_multiplier, partner_multiplier = (0.75, 0.75) if kind == "common pool" else (0, 2)
            player_payoffs = (
                1 - (1 - self_multiplier) * returned_fraction + partner_multiplier * sent_fraction
            )
            mean_returned = fractions @ compute_reply_probabilities(
                dollars * player_payoffs, dollars * player_payoffs.T
            )
        assert mean_returned[0] < 0.1
        assert np.corrcoef(fractions, mean_returned)[0, 1] > 0.99
        assert (mean_returned / np.maximum(fractions, 0.1))[4:] == pytest.approx(0.75, abs=0.25)


def predict_top_emotion(game, **situation):
    means = laytheory.predict(theory="game", situation={"game": game} | situation).means
    return max(means, key=means.get), means


def test_joy_follows_payoff_order_for_losses():
    player_payoffs = np.array([[-4700, -5000], [-4500, -4900]])
    joy = predict_all_outcomes(player_payoffs, player_payoffs.T)["joy"]
    assert joy.ravel().argsort().tolist() == player_payoffs.ravel().argsort().tolist()


def test_best_payoff_gives_joy_despite_opponent_loss():
    game = build_game([[10, 0], [20, 5]], [[1000, 2000], [0, 500]])
    _, means = predict_top_emotion(game, player=1, opponent=0)
    assert means["joy"] > means["disappointment"] + 0.1


def test_losing_player_top_emotion_is_annoyance():
    chicken = np.array([[0, -100], [100, -1000]])
    assert (
        predict_top_emotion(build_game(chicken, chicken.T), player=0, opponent=1)[0] == "annoyance"
    )
    prices = np.array([[500, 1000], [600, 2000]])
    assert predict_top_emotion(build_game(-prices, prices), player=1, opponent=0)[0] == "annoyance"


def test_recipient_lacks_regret_and_dictator_lacks_gratitude():
    _, means = predict_top_emotion("dictator", pot=100, player="receive", opponent="keep")
    assert max(means["embarrassment"], means["regret"]) < 0.15
    top_emotion, means = predict_top_emotion("dictator", pot=100, player="share")
    assert top_emotion == "pride"
    assert means["gratitude"] < 0.1
