"""Tests of every theory with every cue in every verb, including a user-defined theory and cue."""

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE_WHEEL, REPOSITORY_ROOT, simulate_rating_study

import laytheory
from laytheory import Bayes, DenseFeelings, Evidence, Judge, Possibilities, Scale, cues
from laytheory.theories import event
from laytheory.utils.documents import Document


class WeatherTheory:
    """A user-defined theory, which implements only the public protocol."""

    scale = Scale(("joy", "sorrow"), levels=(0, 5, 10))
    inferable = ("sunny",)
    base_rates = np.full((2, 3), 1 / 3)
    rule = Bayes()
    human = Judge()
    _low_distribution, _high_distribution = [0.7, 0.2, 0.1], [0.1, 0.2, 0.7]
    _probabilities = np.array(
        [[[_low_distribution, _high_distribution]], [[_high_distribution, _low_distribution]]]
    )

    def possibilities(self, situations):
        worlds = [
            (situation_index, sunny, 1.0 if "sunny" in situation else 0.5)
            for situation_index, situation in enumerate(situations)
            for sunny in ([situation["sunny"]] if "sunny" in situation else [0, 1])
        ]
        situation_index, sunny, prior = map(np.array, zip(*worlds, strict=True))
        return Possibilities(
            situation_index,
            prior,
            lambda world_indices: DenseFeelings(
                self._probabilities[sunny[world_indices]], np.ones((1, 1))
            ),
            variables={"sunny": sunny},
        )


class GaitCue:
    """A user-defined cue, which implements only the public protocol."""

    def __init__(self, emotion):
        self.emotion = emotion

    def evidence(self, scale, preset):
        ratio = np.ones(scale.shape)
        ratio[scale.index(self.emotion)] = 0.2 + 1.6 * scale.positions
        return Evidence("gait", ratio, np.ones(len(scale.emotions)))


def fit_rating_theory(family):
    ratings = simulate_rating_study(np.random.default_rng(0))
    return laytheory.fit(ratings, "happy + sad ~ win + (1 | rater)", scale="1..9", family=family)


BOSS_SITUATION = {
    "world": Document(REPOSITORY_ROOT / "examples/boss-worker.world.yaml").content,
    "observer": "boss",
}
BOSS_SITUATION["history"] = [{"boss": "fire"}]
# For `plan` it must be the boss's turn, so the cues are reactions to the worker's own turn.
BOSS_PLAN_SITUATION = BOSS_SITUATION | {"history": [{"boss": "reduceWage"}, {"worker": None}]}
GAME_SITUATION = {"game": "split-or-steal", "pot": 5000}
EVENT_SITUATION = {"pleasantness": {"one_of": [2, 4]}}
# Each factory returns a theory, its preset, a situation with an unknown, and the options of a plan.
THEORY_CASE_FACTORIES = {
    "lottery": lambda: ("lottery", None, EXAMPLE_WHEEL, {"won": [25, 100]}),
    "lottery, paper": lambda: ("lottery", "paper", EXAMPLE_WHEEL, {"won": [25, 100]}),
    "game": lambda: ("game", None, GAME_SITUATION, {"opponent": ["steal", "split"]}),
    "game, paper": lambda: ("game", "paper", GAME_SITUATION, {"opponent": ["steal", "split"]}),
    "agents": lambda: ("agents", None, BOSS_SITUATION, {"action": ["doNothing", "fire"]}),
    "agents, paper": lambda: ("agents", "paper", BOSS_SITUATION, {"action": ["doNothing", "fire"]}),
    "gaussian": lambda: (
        fit_rating_theory("gaussian"),
        None,
        {"win": {"one_of": [5, 95]}},
        {"win": [5, 95]},
    ),
    "ordinal": lambda: (
        fit_rating_theory("ordinal"),
        None,
        {"win": {"one_of": [5, 95]}},
        {"win": [5, 95]},
    ),
    "event": lambda: ("event", None, EVENT_SITUATION, {"goal_support": [1, 5]}),
    "event, ratings": lambda: (
        event.load_theory("ratings"),
        None,
        EVENT_SITUATION,
        {"goal_support": [1, 5]},
    ),
    "user-defined": lambda: (WeatherTheory(), None, {}, {"sunny": [0, 1]}),
}


def fit_posture_cue():
    rows = [("upright", 8, 2), ("upright", 9, 1), ("slumped", 2, 8), ("slumped", 1, 7)] * 10
    ratings = pd.DataFrame(rows, columns=["posture", "happy", "sad"])
    return laytheory.fit_cue(ratings, "posture", emotions=["happy", "sad"], scale="1..9")


# Each factory takes a scale, and returns the cues of a happy person and of a sad person.
CUE_PAIR_FACTORIES = {
    "said": lambda _: [{"said": "yay"}, {"said": "damn"}],
    "face": lambda _: [{"face": {"valence": value, "arousal": 0.5}} for value in (1, -1)],
    "looks": lambda _: [{"looks": {"happy": 0.9}}, {"looks": {"sad": 0.9}}],
    "felt": lambda scale: [
        {"felt": {"happy": scale.levels[0] + position * scale.span}} for position in (0.9, 0.1)
    ],
    "rated": lambda _: [
        {"rated": {"cue": fit_posture_cue(), "is": value}} for value in ("upright", "slumped")
    ],
    "photo": lambda _: [
        {"photo": REPOSITORY_ROOT / f"examples/{name}.png"} for name in ("smiling", "afraid")
    ],
    "text": lambda _: [{"text": "She beams and cheers."}, {"text": "She sobs into her hands."}],
    "user-defined": lambda _: [GaitCue("happy"), GaitCue("sad")],
}


def test_combinations_cover_every_cue_kind():
    assert set(cues.CUE_TYPES) < set(CUE_PAIR_FACTORIES)


@pytest.fixture(scope="module", params=THEORY_CASE_FACTORIES)
def theory_case(request):
    return THEORY_CASE_FACTORIES[request.param]()


@pytest.mark.parametrize("cue_kind", CUE_PAIR_FACTORIES)
def test_every_verb_accepts_every_theory_and_cue(theory_case, cue_kind, request):
    if cue_kind in ("photo", "text"):
        request.getfixturevalue("pretrained_models")
    theory, preset, situation, options = theory_case
    base_scenario = {"theory": theory, "preset": preset, "situation": situation}
    happy_cue, sad_cue = CUE_PAIR_FACTORIES[cue_kind](laytheory.predict(base_scenario).scale)
    cue_scenarios = [{"cues": [happy_cue]}, {"cues": [sad_cue]}]

    predictions = laytheory.predict(cue_scenarios, **base_scenario)
    assert predictions[0]["happy"] > predictions[1]["happy"]
    for result in predictions:
        np.testing.assert_allclose(result.probabilities.sum(axis=1), 1, atol=1e-5)

    explanations = laytheory.explain(cue_scenarios, **base_scenario)
    posteriors = np.array(
        [[candidate.posterior for candidate in result.explanations] for result in explanations]
    )
    np.testing.assert_allclose(posteriors.sum(axis=1), 1)
    happiness_means = [
        laytheory.predict(base_scenario | {"situation": situation | candidate.values})["happy"]
        for candidate in explanations[0].explanations
    ]
    # The paper's rule for agents ignores a cue's weights, and reports that in a note.
    ignores_weights = any("ignores their weights" in note for note in explanations[0].notes)
    assert ignores_weights or posteriors[0] @ happiness_means > posteriors[1] @ happiness_means

    plan_situation = BOSS_PLAN_SITUATION if situation is BOSS_SITUATION else situation
    plan_request = {"goal": {"happy": 1}, "options": options}
    plans = laytheory.plan(
        cue_scenarios, **base_scenario | {"situation": plan_situation, "plan": plan_request}
    )
    for result in plans:
        assert sum(option.probability for option in result.options) == pytest.approx(1)
        assert result.options[0].expected > result.options[1].expected
    # The cues must either change the expected values or be reported as having no effect.
    expected_values = [[option.expected for option in result.options] for result in plans]
    has_no_effect_note = any("The cues had no effect" in note for note in plans[0].notes)
    # Under the paper's preset for agents, both minds react to each option identically.
    if not (preset and situation is BOSS_SITUATION):
        assert has_no_effect_note != (np.abs(np.subtract(*expected_values)).max() > 1e-6)
    for results in predictions, explanations, plans:
        assert "NaN" not in results.to_json()
        assert repr(results)
        assert len(results.to_frame())
