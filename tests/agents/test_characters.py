"""Tests of relationships, mood, masked emotions, multi-turn plans and explanations."""

import itertools
import re
import runpy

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

from laytheory import InputError, Scene, World

TAVERN = EXAMPLES / "tavern.world.yaml"
NEGOTIATION = EXAMPLES / "negotiation.world.yaml"


def test_anger_lowers_care_changes_decision_and_decays():
    scene = Scene(TAVERN)
    assert scene.decide("Bors").action == "drink"
    cares = []
    for _ in range(2):
        scene.act("shove_Bors", agent="player")
        cares.append(scene.portrait("Bors")["cares"]["player"])
    assert cares[1] < cares[0] == pytest.approx(-0.5)
    assert scene.state["Bors.anger.player"] == 1
    assert scene.decide("Bors").action == "glare"
    scene.wait(10)
    later_portrait = scene.portrait("Bors")
    assert later_portrait["feelings"]["anger"] < 0.001
    assert later_portrait["mood"] < -0.05
    assert later_portrait["cares"]["player"] == pytest.approx(cares[1] * 0.98**10)
    assert scene.decide("Bors").action == "drink"
    scene.act("treat_Edda", agent="player")
    assert scene.portrait("Edda")["cares"]["player"] == pytest.approx(0.4 * 0.5)


def build_victim_scene(**kwargs):
    world = World({"gold": 1000, "b_health": 0}, "free")
    actions = {"wait": {}, "rob": {"set": {"gold": "gold - 1"}}, "trip": {"set": {"b_health": -1}}}
    world.content["actions"] = {"B": actions, "A": {"wait": {}}}
    world.mind("rogue", "B", 1, {"health": "b_health"}, choice={"softmax": 1})
    world.mind("A", "A", 1, {"wealth": "gold"}, believes={"B": "rogue"}, **kwargs)
    return Scene(world)


def test_negative_care_replaces_pity_with_gloating():
    scene = build_victim_scene(cares={"B": 0.3}, bonds={"anger": 1})
    control_scene = scene.fork()
    scene.act("rob", agent="B")
    for variant in scene, control_scene:
        variant.act("trip", agent="B")
    assert control_scene.portrait("A")["toward"]["B"] == {"pity": pytest.approx(0.3)}
    assert scene.feelings("A")["pity"] == 0 < scene.portrait("A")["toward"]["B"]["gloating"]


def test_mind_overrides_stakes_and_fade_rates():
    scene = build_victim_scene(stakes=100, fade={"angry": 0.1})
    scene.act("rob", agent="B")
    initial_feelings = scene.feelings("A")
    assert initial_feelings["anger"] == pytest.approx(0.02 / 1.01)
    scene.wait(2)
    assert scene.feelings("A")["anger"] == pytest.approx(initial_feelings["anger"] * 0.81)
    assert scene.feelings("A")["distress"] == pytest.approx(initial_feelings["distress"] / 4)
    with pytest.raises(InputError, match=r"A > fade > angre: .*Did you mean 'anger'"):
        build_victim_scene(fade={"angre": 0.1})


def test_misspelled_emotion_feature_is_rejected():
    with pytest.raises(InputError, match=r"A.angre: .*Did you mean 'anger'"):
        build_victim_scene(hides="A.angre")


def test_fear_synonym_is_exempt_from_decay():
    content = build_boss_worker_world(
        appraisal={"emotions": {"afraid": "bad_ahead", "mad": "wronged"}}
    )
    scene = Scene(World.from_data(content), ["boss", "loveswork"])
    scene.act("fire", {"job": "out"})
    initial_feelings = scene.feelings("worker")
    scene.wait()
    assert scene.feelings("worker") == {
        "afraid": initial_feelings["afraid"],
        "mad": initial_feelings["mad"] / 2,
    }
    assert min(initial_feelings.values()) > 0


def build_masking_world(mask_probability):
    content = build_boss_worker_world()
    content["minds"]["loveswork"]["hides"] = mask_probability
    return content


def test_masked_emotion_posterior_follows_bayes_rule():
    means_by_mind = {
        mind: run_agents_verb(
            "predict", build_masking_world(0.8), "boss", FIRED_HISTORY, mind=mind
        ).means
        for mind in infer_mind_posterior(build_masking_world(0), "boss")
    }
    assert means_by_mind["loveswork"] == pytest.approx(
        run_agents_verb(
            "predict", build_masking_world(0), "boss", FIRED_HISTORY, mind="loveswork"
        ).means
    )
    # A neutral face has half the likelihood under any other emotion that it has under neutral.
    likelihood = np.array([1 if name == "neutral" else 0.5 for name in means_by_mind["loveswork"]])
    joint = {
        "loveswork": 0.4
        * np.array(list(means_by_mind["loveswork"].values()))
        * (0.2 * likelihood + 0.8),
        "hateswork": 0.6 * np.array(list(means_by_mind["hateswork"].values())) * likelihood,
    }
    total, neutral_cues = sum(joint.values()), [{"looks": {"neutral": 1}}]
    posterior = infer_mind_posterior(build_masking_world(0.8), "boss", FIRED_HISTORY, neutral_cues)[
        "loveswork"
    ]
    assert posterior == pytest.approx(joint["loveswork"].sum() / total.sum())
    means = run_agents_verb(
        "predict", build_masking_world(0.8), "boss", FIRED_HISTORY, neutral_cues
    ).means
    assert list(means.values()) == pytest.approx(total / total.sum())
    assert (
        posterior
        > 0.5
        > infer_mind_posterior(build_masking_world(0), "boss", FIRED_HISTORY, neutral_cues)[
            "loveswork"
        ]
    )


@pytest.mark.parametrize("face", [{"neutral": 0.97, "happy": 0.02, "angry": 0.01}, {"CALM": 99}])
def test_neutral_face_is_weak_evidence_in_scene(face):
    for apply_cue in [
        lambda scene: scene.watch(*[face] * 30),
        lambda scene: scene.perceive({"looks": face}),
    ]:
        scene = Scene(NEGOTIATION)
        scene.act("offer 50")  # Only the seller with the lowest limit would stay neutral.
        apply_cue(scene)
        assert 1 / 3 < scene.explain().explanations[0].posterior < 0.5


def test_reads_faces_updates_belief_unless_masked():
    def run_firing(mask_probability, reliability):
        content = build_masking_world(0)
        content["minds"]["boss"]["reads_faces"] = reliability
        content["minds"]["real"] = content["minds"]["loveswork"] | {"hides": mask_probability}
        scene = Scene(World.from_data(content))
        scene.act("fire", {"job": "out"})
        return scene.beliefs["boss"]["worker"]["loveswork"], scene.portrait("worker")

    assert run_firing(0, 0)[0] == pytest.approx(0.4)
    assert run_firing(0, 1)[0] > run_firing(0, 0.5)[0] > 0.5
    posterior, portrait = run_firing(1, 1)
    assert posterior == pytest.approx(0.4, abs=0.03)
    assert portrait["shows"]["anger"] == 0 < portrait["feelings"]["anger"]


def build_consolation_world(turns):
    """Build a world where each action helps one mind and harms the other, and `ask` informs."""
    world = World({"said": ["nothing", "ask", "hug", "space"]}, turns)
    for action in ["ask", "hug", "space"]:
        world.action("me", name=action)(lambda _, action=action: {"said": action})
    world.action("friend", name="sigh")(lambda _: None)
    sad_mind = world.mind(
        "sad", "friend", 1, {"reward": "(said == hug) - (said == space) + (said == ask) / 5"}
    )
    angry_mind = world.mind(
        "cross", "friend", 1, {"reward": "(said == space) - (said == hug) - (said == ask) / 5"}
    )
    world.mind("me", "me", 1, {}, believes={"friend": {sad_mind: 0.5, angry_mind: 0.5}})
    table = {"joy": "max(4 * gain, 0)", "anger": "max(4 * loss, 0)", "neutral": 0.05}
    world.content["appraisal"] = {"emotions": table}
    return world


@pytest.mark.parametrize("turns", ["free", ["me", "friend"]])
def test_two_turn_plan_matches_enumeration(turns):
    world, goal = build_consolation_world(turns), {"joy": 1, "anger": -3}
    scene = Scene(world)
    plan = scene.plan(goal, agent="me", turns=2)
    emotions = ["joy", "anger", "neutral"]

    def predict_means(history, mind):
        return run_agents_verb("predict", world, "me", history, mind=mind).means

    def compute_goal_value(means):
        return sum(weight * means[name] for name, weight in goal.items())

    for option in plan.options:
        first_history = [{"me": option.values["action"]}]
        second_history = [*first_history, {"friend": "sigh"}]
        expected = sum(
            compute_goal_value(predict_means(history, mind)) / 2
            for history in (first_history, second_history)
            for mind in ("sad", "cross")
        )
        for expressions in itertools.product(emotions, repeat=2):
            joint = {
                mind: predict_means(first_history, mind)[expressions[0]]
                * predict_means(second_history, mind)[expressions[1]]
                / 2
                for mind in ("sad", "cross")
            }
            expected += max(
                sum(
                    p
                    * compute_goal_value(
                        predict_means([*second_history, {"me": next_action}], mind)
                    )
                    for mind, p in joint.items()
                )
                for next_action in ["ask", "hug", "space"]
            )
        assert option.expected == pytest.approx(expected)
    assert plan.best.values == {"action": "ask"}
    assert re.search(r"After ask, .* hug \(\d+%, mostly after a look of happiness", plan.notes[-1])


def test_oversized_plan_error_suggests_feasible_turn_count(monkeypatch):
    monkeypatch.setattr("laytheory.agents.emotions.planner.MAX_SIMULATED_REACTIONS", 60)
    scene = Scene(build_consolation_world(["me", "friend"]))
    with pytest.raises(InputError, match="Lower `turns` to 2"):
        scene.plan({"joy": 1}, turns=10)
    assert scene.plan({"joy": 1}, turns=2).options


def test_support_example_classifies_messages_and_asks_when_uncertain(pretrained_models):
    replies = runpy.run_path(EXAMPLES / "support.py")["replies"]
    assert [event_type for event_type, _ in replies[:4]] == [
        "mishap",
        "wronged",
        "threat",
        "success",
    ]
    assert (replies[2][1], replies[4][1]) == ("reassure", "ask")


def test_support_world_plans_ask_then_comfort():
    scene, goal = Scene(EXAMPLES / "support.world.yaml"), {"joy": 1, "distress": -1, "anger": -1}
    scene.act("go_on", {"news": "mishap"})
    assert scene.act(scene.plan(goal, "user", turns=2).best.values["action"]) == "ask"
    scene.act("talk")
    scene.act("go_on")
    assert scene.plan(goal, "user").best.values == {"action": "comfort"}


def build_parcel_world():
    """Build a world where Ann opens a parcel whose content only she may already know."""
    ann = {"agent": "Ann", "horizon": 1, "hidden": {"gift": "not (opened or peeked)"}}
    return {
        "state": {"gift": ["book", "socks"], "peeked": 0, "opened": 0},
        "start": [
            {"p": p / 2, "set": {"gift": gift, "peeked": peeked}}
            for gift, p in [("book", 0.7), ("socks", 0.3)]
            for peeked in (0, 1)
        ],
        "turns": ["Ann"],
        "actions": {"Ann": {"open": {"label": "opens it", "set": {"opened": 1}}}},
        "minds": {
            "watcher": {
                "believes": {"Ann": {"reader": 0.5, "cold": 0.5}},
                "hidden": ["gift", "peeked"],
            },
            "reader": ann
            | {"label": "wants a book", "goals": {"reward": {"value": "opened * (gift == book)"}}},
            "cold": ann
            | {"label": "wants socks", "goals": {"reward": {"value": "opened * (gift == socks)"}}},
        },
    }


def test_explain_jointly_infers_state_desire_and_belief():
    cues = [{"looks": {"happy": 0.1, "surprise": 0.9}}]
    explanation = run_agents_verb(
        "explain", build_parcel_world(), "watcher", [{"Ann": "open"}], cues
    )
    assert len(explanation.joint) == 8
    assert sum(candidate.prior for candidate in explanation.joint) == pytest.approx(1)
    best = explanation.joint[0].values
    assert (best["gift"], best["peeked"], best["Ann believed gift"]) == ("socks", 0, "book")
    assert set(explanation.marginals) == {"mind", "gift", "peeked", "Ann believed gift"}
    for name, by_value in explanation.marginals.items():
        for value, _, posterior in by_value:
            posteriors = [
                candidate.posterior
                for candidate in explanation.joint
                if candidate.values[name] == value
            ]
            assert posterior == pytest.approx(sum(posteriors))
    scene = Scene(World.from_data(build_parcel_world()))
    scene.observe("Ann", "open")
    scene.perceive(*cues)
    assert scene.explain().joint[0].posterior == pytest.approx(explanation.joint[0].posterior)
    with pytest.raises(InputError, match="only watches"):
        scene.decide("watcher")


def test_reasons_use_labels_and_describe_only_actual_events():
    explanation = run_agents_verb(
        "explain", build_boss_worker_world(), "boss", FIRED_HISTORY, [FEAR_CUE]
    )
    assert "If worker loves the job, expect anger toward boss" in explanation.why[0]
    expected_suffix = (
        f"the belief that worker loves the job rose from 40% to {explanation.best.posterior:.0%}."
    )
    assert explanation.why[1].startswith("Seen: worker's reaction (looks fear).")
    assert explanation.why[1].endswith(expected_suffix)
    assert "boss fires the worker" in explanation.reasons[0].text
    assert "they lose on job security" in explanation.reasons[0].text
    prediction = run_agents_verb(
        "predict", NEGOTIATION, "buyer", [{"buyer": "offer 70"}], mind="limit60"
    )
    assert prediction.reasons[0].text == (
        "If seller would sell at 60 and buyer offers 70, leaving offer = 70: their prospects are "
        "better. That brings hope, gratitude toward buyer."
    )


@pytest.mark.parametrize("offer", [50, 70, 90])
def test_joy_at_offer_favors_seller_with_largest_gain(offer):
    posterior = infer_mind_posterior(
        NEGOTIATION, "buyer", [{"buyer": f"offer {offer}"}], [{"looks": {"joy": 1}}]
    )
    assert max(posterior, key=posterior.get) == "limit40"
