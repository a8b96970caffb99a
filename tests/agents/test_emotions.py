"""Tests that elicit each emotion in a minimal world."""

import numpy as np
import pytest
from worlds import (
    EXAMPLES,
    FEAR_CUE,
    FIRED_HISTORY,
    build_boss_worker_world,
    infer_mind_posterior,
    run_agents_verb,
)

import laytheory
from laytheory.agents.emotions.emotion_table import DEFAULT_TABLE, PAPER_TABLE


def build_two_agent_world(a_actions, b_actions=None, care=0, a_goal="a_reward", turns=("A", "B")):
    """Build a world where A's goal is `a_reward` and B's is `b_reward`.

    Each turn of B adds `due` to `b_reward`.
    """
    b_specs = {
        name: {"set": {"b_reward": "b_reward + due"} | changes}
        for name, changes in (b_actions or {"wait": {}}).items()
    }
    return {
        "state": {"a_reward": 0, "b_reward": 0, "due": 0},
        "turns": list(turns),
        "actions": {"A": a_actions, "B": b_specs},
        "minds": {
            "b": {"agent": "B", "horizon": 2, "goals": {"reward": {"value": "b_reward"}}}
            | {"believes": {"A": "a"}, "cares": {"A": care}},
            "a": {
                "agent": "A",
                "horizon": 1,
                "goals": {"reward": {"value": a_goal}},
                "choice": {"softmax": 0},
            },
        },
    }


def build_optional_action(**changes):
    return {"do": {"set": changes}, "leave": {}}


def build_lottery_action(probability=0.5, **changes):
    return {"do": {"chance": [{"p": probability, "set": changes}, {"p": "rest"}]}}


def predict_emotions(world, entry=None, **then):
    history = [(entry or {"A": "do"}) | {"then": then}]
    return run_agents_verb("predict", world | {"appraisal": {"floor": 0}}, "b", history, about="B")


def build_self_action_case(care=0, **changes):
    return build_two_agent_world({"wait": {}}, {"do": changes, "leave": {}}, care, turns="BA"), {
        "B": "do"
    }


EMOTION_CASES = {
    "joy": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(b_reward=1)), b_reward=1
    ),
    "distress": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(b_reward=-1)), b_reward=-1
    ),
    "hope": lambda: predict_emotions(build_two_agent_world(build_lottery_action(due=1)), due=1),
    "fear": lambda: predict_emotions(build_two_agent_world(build_lottery_action(due=-1)), due=-1),
    "anger": lambda: predict_emotions(build_two_agent_world(build_optional_action(b_reward=-1))),
    "sadness": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(b_reward=-1)), b_reward=-1
    ),
    "gratitude": lambda: predict_emotions(build_two_agent_world(build_optional_action(b_reward=1))),
    "pride": lambda: predict_emotions(*build_self_action_case(b_reward=1)),
    "guilt": lambda: predict_emotions(*build_self_action_case(care=1, a_reward=-1)),
    "regret": lambda: predict_emotions(*build_self_action_case(b_reward=-1)),
    "relief": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(b_reward=-1)), b_reward=0
    ),
    "disappointment": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(b_reward=1)), b_reward=0
    ),
    "happy-for": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(a_reward=1), care=1), a_reward=1
    ),
    "pity": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(a_reward=-1), care=1), a_reward=-1
    ),
    "resentment": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(a_reward=1), care=-1), a_reward=1
    ),
    "gloating": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(a_reward=-1), care=-1), a_reward=-1
    ),
    "surprise": lambda: predict_emotions(
        build_two_agent_world(build_lottery_action(0.1, b_reward=1)), b_reward=1
    ),
    "neutral": lambda: predict_emotions(build_two_agent_world({"do": {}})),
}
# These emotions are expected alongside the target emotion. Any other emotion is an error.
CO_OCCURRING_EMOTIONS = {
    "distress": "sadness",
    "anger": "distress sadness",
    "sadness": "distress",
    "gratitude": "joy",
    "pride": "joy",
    "guilt": "pity",
    "regret": "distress sadness",
    "surprise": "joy",
}


@pytest.mark.parametrize("emotion", DEFAULT_TABLE)
def test_each_default_emotion_has_minimal_trigger(emotion):
    active_emotions = {
        name for name, probability in EMOTION_CASES[emotion]().means.items() if probability > 0.02
    }
    assert active_emotions == {emotion, "neutral", *CO_OCCURRING_EMOTIONS.get(emotion, "").split()}


def test_each_paper_emotion_has_minimal_trigger():
    def predict_top_emotion(world, **then):
        world |= {"appraisal": {"utility": "immediate"}}
        means = run_agents_verb(
            "predict", world, "b", [{"A": "do", "then": then}], preset="paper", about="B"
        ).means
        return max(means, key=means.get)

    top_emotions = [
        predict_top_emotion(build_two_agent_world(build_optional_action(b_reward=1))),
        predict_top_emotion(
            build_two_agent_world(build_optional_action(b_reward=-1), {"mend": {"b_reward": 0}})
        ),
        predict_top_emotion(build_two_agent_world(build_optional_action(b_reward=-1))),
        predict_top_emotion(
            build_two_agent_world(build_lottery_action(0.3, b_reward=-1)), b_reward=-1
        ),
        predict_top_emotion(build_two_agent_world({"do": {}})),
    ]
    assert top_emotions == list(PAPER_TABLE)


def test_intentional_harm_angers_more_than_accidental_or_forced():
    intentional, accidental = (
        predict_emotions(build_two_agent_world(build_optional_action(b_reward=-1))),
        predict_emotions(build_two_agent_world(build_lottery_action(b_reward=-1)), b_reward=-1),
    )
    reckless = predict_emotions(
        build_two_agent_world(build_lottery_action(b_reward=-1) | {"leave": {}}), b_reward=-1
    )
    forced = predict_emotions(
        build_two_agent_world({"do": {"set": {"b_reward": -1}}, "leave": {"set": {"a_reward": -1}}})
    )
    assert intentional.appraisals["now"] == accidental.appraisals["now"] == forced.appraisals["now"]
    assert intentional["anger"] > reckless["anger"] > 0.05
    assert accidental["anger"] == forced["anger"] == pytest.approx(0)


def test_false_belief_causes_joy_until_corrected():
    scene = laytheory.Scene(EXAMPLES / "cake.world.yaml", ["hungry", "trusting"])
    scene.act("eat")
    assert scene.feelings("Kim")["guilt"] == 0  # Sam is away, so his reward has not changed yet.
    scene.act("walk")
    assert scene.state["cake"] == "eaten"
    assert scene.feelings("Sam")["joy"] > 0.2
    assert "wrongly believe that cake = there" in scene.predict("Sam").reasons[0].text
    scene.act("wait")
    scene.act("walk")
    corrected_feelings = scene.feelings("Sam")
    assert corrected_feelings["surprise"] > 0.5
    assert corrected_feelings["distress"] > 0.5 > corrected_feelings["joy"]


def test_history_does_not_reveal_hidden_features_to_observer():
    history = [{"Kim": "eat", "then": {"cake": "eaten"}}, {"Sam": "walk"}]
    prediction = run_agents_verb(
        "predict", EXAMPLES / "cake.world.yaml", "trusting", history, about="Sam"
    )
    assert prediction["joy"] > 0.2
    assert [note.split(",")[0] for note in prediction.notes] == [
        "trusting was not told cake",
        "trusting was not told what Kim did",
    ]


def test_terminal_outcome_causes_no_fear_or_hope():
    world = build_two_agent_world(build_lottery_action(b_reward=1)) | {"terminal": "b_reward"}
    assert predict_emotions(world, b_reward=1)["fear"] + predict_emotions(world, b_reward=0)[
        "hope"
    ] == pytest.approx(0)


def test_plan_omits_illegal_action():
    request, history = (
        {"goal": {"joy": 1}, "options": {"action": ["wait", "eat"]}},
        [{"Kim": "eat"}, {"Sam": "walk"}],
    )
    plan = run_agents_verb("plan", EXAMPLES / "cake.world.yaml", "hungry", history, plan=request)
    assert [option.values["action"] for option in plan.options] == ["wait"]
    assert plan.notes == ["eat was left out: it is not legal here."]


def test_assumption_guides_search_until_observation_corrects_it():
    world = laytheory.World(
        {"marble": ["box", "basket"], "at": ["door", "box", "basket"]}, ["Sally"]
    )
    world.action("Sally", name="look", place=["box", "basket"])(lambda _, place: {"at": place})
    hidden = {"marble": "at == door"}
    world.mind(
        "sally", "Sally", 1, {"find": "at == marble"}, hidden=hidden, assumes={"marble": "basket"}
    )
    scene = laytheory.Scene(world)
    assert scene.act() == "look basket"
    assert scene.feelings()["disappointment"] > 0
    assert scene.act() == "look box"
    assert (
        run_agents_verb(
            "decide", world, "sally", [{"Sally": "look basket", "then": {"marble": "box"}}]
        ).action
        == "look box"
    )


def test_custom_emotion_table_replaces_default():
    table = {"dread": lambda appraisal: -appraisal.later, "calm": "0.1 + max(later, 0)"}
    world = build_boss_worker_world(appraisal={"emotions": table})
    assert list(run_agents_verb("predict", world, "boss", FIRED_HISTORY)) == ["dread", "calm"]
    assert (
        infer_mind_posterior(world, "boss", FIRED_HISTORY, [{"looks": {"dread": 1}}])["loveswork"]
        > 0.8
    )
    predictions = laytheory.predict(
        [{"situation": {"world": content}} for content in (world, build_boss_worker_world())],
        theory="agents",
        situation={"observer": "boss", "history": FIRED_HISTORY},
    )
    assert [len(prediction.means) for prediction in predictions] == [2, 18]


def test_anger_cue_reveals_seller_limit():
    path, offer = EXAMPLES / "negotiation.world.yaml", [{"buyer": "offer 70"}]
    assert infer_mind_posterior(path, "buyer", offer)["limit80"] == pytest.approx(1 / 3)
    predictions = {
        mind: run_agents_verb("predict", path, "buyer", offer, mind=mind)
        for mind in infer_mind_posterior(path, "buyer", offer)
    }
    anger_scores = dict.fromkeys(predictions["limit80"], 0) | {"anger": 1}
    # Resentment has the expression of anger, and a classifier score of 0 counts as 0.01.
    likelihoods = {
        mind: 0.01 + 0.99 * (prediction["anger"] + prediction["resentment"])
        for mind, prediction in predictions.items()
    }
    posterior = infer_mind_posterior(path, "buyer", offer, [{"looks": anger_scores}])
    assert posterior["limit80"] == pytest.approx(likelihoods["limit80"] / sum(likelihoods.values()))
    assert posterior["limit80"] > 2 / 3


def test_explain_conditions_on_actions_and_cues():
    history = [*FIRED_HISTORY, {"worker": "argue"}]
    explanation = run_agents_verb("explain", build_boss_worker_world(), "boss", history)
    assert [candidate.prior for candidate in explanation.explanations] == pytest.approx([0.4, 0.6])
    assert [candidate.posterior for candidate in explanation.explanations] == pytest.approx([1, 0])
    assert explanation.notes == []
    history_cue_posterior = infer_mind_posterior(
        build_boss_worker_world(), "boss", [FIRED_HISTORY[0] | {"cues": [FEAR_CUE]}]
    )
    assert history_cue_posterior == pytest.approx(
        infer_mind_posterior(build_boss_worker_world(), "boss", FIRED_HISTORY, [FEAR_CUE])
    )
    no_event_explanation = run_agents_verb(
        "explain", build_boss_worker_world(), "boss", [], [FEAR_CUE]
    )
    assert no_event_explanation.explanations[0].posterior == pytest.approx(0.4)
    assert "Nothing has happened" in no_event_explanation.notes[0]


def test_one_of_supports_minds_and_histories():
    expected = infer_mind_posterior(build_boss_worker_world(), "boss", FIRED_HISTORY, [FEAR_CUE])[
        "loveswork"
    ]
    minds = {"one_of": ["loveswork", "hateswork"], "p": [0.4, 0.6]}
    assert infer_mind_posterior(
        build_boss_worker_world(), "boss", FIRED_HISTORY, [FEAR_CUE], mind=minds
    )["loveswork"] == pytest.approx(expected)
    assert (
        infer_mind_posterior(
            build_boss_worker_world(), "boss", [*FIRED_HISTORY, {"worker": "argue"}], mind=minds
        )["hateswork"]
        == 0
    )
    histories = {"one_of": [FIRED_HISTORY, [{"boss": "doNothing"}]]}
    situation = {"world": build_boss_worker_world(), "observer": "boss", "history": histories}
    explanation = laytheory.explain(
        theory="agents", situation=situation, cues=[{"looks": {"relief": 1}}]
    )
    assert explanation.best.values == {"history": [{"boss": "doNothing"}], "mind": "loveswork"}


ACTIONS = {"action": ["doNothing", "fire", "reduceWage"]}


def test_plan_trades_off_emotion_goal_against_reward():
    def rank_actions(**plan):
        return run_agents_verb(
            "plan",
            build_boss_worker_world(),
            "boss",
            plan=plan | {"options": ACTIONS},
            mind="loveswork",
        )

    emotion_plan = rank_actions(goal={"distress": -1, "joy": 1})
    assert emotion_plan.best.values == {"action": "doNothing"}
    for option in emotion_plan.options:
        prediction = run_agents_verb(
            "predict",
            build_boss_worker_world(),
            "boss",
            [{"boss": option.values["action"]}],
            mind="loveswork",
        )
        assert option.expected == pytest.approx(prediction["joy"] - prediction["distress"])
    reward_plan = rank_actions(goal={"distress": -1, "joy": 1}, interests={"reward": 1})
    assert reward_plan.best.values == {"action": "fire"}
    action_value = run_agents_verb("decide", build_boss_worker_world(), "boss", mind="loveswork").q[
        "fire"
    ]
    assert reward_plan.best.interests == {"reward": pytest.approx(action_value)}


def test_plan_conditions_mind_on_cues_before_options():
    history = [{"boss": "reduceWage"}, {"worker": "search"}]
    plan, cues = {"goal": {"joy": 1}, "options": ACTIONS}, [{"looks": {"pride": 0.9, "hope": 0.1}}]
    posterior = infer_mind_posterior(build_boss_worker_world(), "boss", history, cues)
    assert abs(posterior["loveswork"] - 0.4) > 0.02
    for option in run_agents_verb(
        "plan", build_boss_worker_world(), "boss", history, cues, plan=plan
    ).options:
        next_history = [*history, {"boss": option.values["action"]}]
        joy = sum(
            p
            * run_agents_verb(
                "predict", build_boss_worker_world(), "boss", next_history, mind=mind
            )["joy"]
            for mind, p in posterior.items()
        )
        assert option.expected == pytest.approx(joy)


def test_information_interest_equals_mutual_information():
    scene = laytheory.Scene(EXAMPLES / "negotiation.world.yaml")
    for option in scene.most_informative().options:
        history = [{"buyer": option.values["action"]}]
        rows = np.array(
            [
                list(
                    run_agents_verb(
                        "predict", scene.world, "buyer", history, mind=mind
                    ).means.values()
                )
                for mind in scene.beliefs["buyer"]["seller"]
            ]
        )
        bits = (rows * np.log2(rows / rows.mean(axis=0))).sum() / 3
        assert option.interests["information"] == pytest.approx(bits)
        assert bits > 0
