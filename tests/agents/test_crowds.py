"""Tests of pruning, casts and worlds with free turns."""

import io
import json
import random

import pytest
from worlds import EXAMPLES, infer_mind_posterior, run_agents_verb

from laytheory import InputError, Scene, World
from laytheory.agents.world.submodel_factory import SubmodelFactory
from laytheory.scenes.protocol import SceneSession

TAVERN = EXAMPLES / "tavern.world.yaml"


def generate_sparse_world(seed, has_hidden_state):
    """Generate a world whose actions use few features, so that most of it can be pruned."""
    rng = random.Random(seed)
    features, agents = [f"f{index}" for index in range(9)], ["A", "B", "C", "D"]

    def generate_action():
        target, source, extra_target = rng.sample(features, 3)
        spec = {"set": {target: rng.choice([f"1 - {target}", f"1 - {target}", source])}}
        if rng.random() < 0.3:
            spec["chance"] = [{"p": 0.7}, {"p": 0.3, "set": {extra_target: 1}}]
        if rng.random() < 0.2:
            spec["legal"] = f"not {source}"
        return spec

    minds = {}

    def generate_mind(agent, depth):
        other_agents = rng.sample(
            [candidate for candidate in agents if candidate != agent], 2 if depth == 2 else depth
        )
        believes = {}
        for other_agent in other_agents:
            names = [generate_mind(other_agent, rng.randrange(depth)) for _ in range(depth)]
            believes[other_agent] = dict.fromkeys(names, 1 / len(names))
        minds[name := f"{agent}{len(minds)}"] = {
            "agent": agent,
            "horizon": rng.randint(2, 5 - has_hidden_state) if depth == 2 else rng.randint(1, 2),
            "choice": {"softmax": 2},
            "believes": believes,
            "goals": {"g": {"weight": rng.uniform(-2, 2), "value": rng.choice(features)}},
            "hidden": rng.sample(features + other_agents, has_hidden_state and rng.random() < 0.6),
        }
        return name

    generate_mind("A", 2)
    return {
        "state": dict.fromkeys(features, 0),
        "turns": agents,
        "actions": {
            agent: {"wait": {}, "x": generate_action(), "y": generate_action()} for agent in agents
        },
        "minds": minds,
    }


def simulate_scene(content, seed):
    scene, rng, outputs = Scene(World.from_data(content), seed=seed), random.Random(seed), []
    for _ in range(6):
        if scene.mover == "A":
            outputs += scene.decide().q.values()
        scene.act(rng.choice(scene.legal))
        outputs += scene.predict("A").appraisals.values()
        outputs += [p for minds in scene.beliefs["A"].values() for p in minds.values()]
    return outputs, scene


@pytest.mark.parametrize("has_hidden_state", [False, True])
def test_pruned_lookahead_matches_full_lookahead(has_hidden_state, monkeypatch):
    worlds = [generate_sparse_world(seed, has_hidden_state) for seed in range(6)]
    pruned, scenes = zip(*map(simulate_scene, worlds, range(6), strict=True), strict=True)
    models = [model for scene in scenes for model in scene.world.solver.cache.workspace.lookaheads]
    assert sum(len(model.feature_indices) < 9 for model in models) > 10

    monkeypatch.setattr(
        SubmodelFactory, "get_lookahead_model", lambda self, model, name, order: model
    )
    monkeypatch.setattr(SubmodelFactory, "get_reward_model", SubmodelFactory.get_unpruned_model)
    for seed, world in enumerate(worlds):
        assert simulate_scene(world, seed)[0] == pytest.approx(pruned[seed], abs=1e-9)


def build_world_with_bystanders(bystander_count, horizon):
    role = {
        "members": bystander_count,
        "state": {"sits_$name": 0},
        "actions": {"$name": {"idle": {}, "flip": {"set": {"sits_$name": "1 - sits_$name"}}}},
    }
    return World(
        {"ale": 0},
        ["A", "extra"],
        actions={"A": {"idle": {}, "drink": {"set": {"ale": "ale + 1"}}}},
        minds={"A": {"horizon": horizon, "goals": {"thirst": {"value": "ale"}}}},
        cast={"extra": role},
    )


def test_irrelevant_agents_are_pruned_from_lookahead():
    scene = Scene(build_world_with_bystanders(40, horizon=42))
    assert scene.decide().q == {"idle": 1, "drink": 43}
    scene.act()
    assert scene.feelings()["joy"] > 0.25
    scene.act("flip")
    assert Scene.from_data(scene.to_data()).feelings() == scene.feelings()


def test_saving_succeeds_when_appraisal_exceeds_budget(monkeypatch):
    scene = Scene(build_world_with_bystanders(1, horizon=90))
    scene.act("drink")
    monkeypatch.setattr("laytheory.agents.planning.solver.MAX_STEPS", 100)
    monkeypatch.setattr("laytheory.agents.planning.solver._TRIAL_STEPS", 100)
    with pytest.raises(InputError, match="too large"):
        scene.feelings()
    saved = scene.to_data()
    monkeypatch.undo()
    assert Scene.from_data(saved).feelings()["joy"] > 0


@pytest.mark.parametrize(
    ("role", "message"),
    [
        ({"members": 0}, "from 1 to"),
        ({"members": 10**9}, "from 1 to"),
        ({"members": ["a", "a"]}, "listed twice"),
        ({"members": 2, "state": {"x_$nmae": 0}}, "patron > state.*Did you mean 'name'"),
        ({"members": {"a": {"n": 1}, "b": {"n": 2}}, "state": {"x": "$n"}}, "x is defined twice"),
    ],
)
def test_invalid_cast_error_names_cause(role, message):
    with pytest.raises(InputError, match=message):
        World.from_data(World.load(TAVERN).content | {"cast": {"patron": role}})


def build_tavern_scene(patron_count):
    content = World.load(TAVERN).content
    content["cast"]["patron"]["members"] = patron_count
    return Scene(World.from_data(content))


def send_requests(scene, *requests):
    lines = io.BytesIO("\n".join(map(json.dumps, requests)).encode())
    return list(SceneSession(scene).iter_replies(lines))


def test_event_replies_are_independent_of_crowd_size():
    requests = [
        {"do": "act", "agent": "player", "action": "shove_patron2"},
        {"do": "set", "state": {"ale_patron3": 2, "ale_patron2": 0}},
        {"do": "decide", "agent": "patron2"},
        {"do": "feelings", "about": ["patron1", "patron2", "patron3"]},
    ]
    scenes = build_tavern_scene(5), build_tavern_scene(60)
    small_replies, large_replies = (send_requests(scene, *requests) for scene in scenes)
    assert small_replies == large_replies
    assert small_replies[0]["concerned"] == ["patron1", "patron2"]
    anger_levels = {"patron1.anger.player": 0.82, "patron2.anger.player": 1}
    assert small_replies[0]["changed"] == {"bruises_patron2": 1} | anger_levels
    assert small_replies[1]["changed"] == {"ale_patron3": 2}
    assert small_replies[3]["everyone"]["patron3"]["toward"] == {}
    assert small_replies[3]["everyone"]["patron3"]["feelings"]["joy"] == 1
    assert len(send_requests(scenes[1], {"do": "feelings"})[0]["everyone"]) == 61
    assert send_requests(scenes[1], {"do": "status"})[0]["legal"]["patron9"] == [
        "sit",
        "drink",
        "glare",
    ]


def test_shared_feature_does_not_notify_unrelated_agents():
    content = World.load(TAVERN).content
    role = content["cast"]["patron"]
    content["state"]["gold"], role["members"] = 100, 40
    role["actions"]["player"]["treat_$name"] |= {"legal": "gold > 0 and ale_$name < 2"}
    role["actions"]["player"]["treat_$name"]["set"]["gold"] = "gold - 1"
    role["minds"]["$name"]["believes"]["player"] = "friendly"
    scene = Scene(World.from_data(content))
    scene.act("treat_patron7", agent="player")
    assert scene.changes.concerned == ["patron6", "patron7"]
    assert scene.portrait("patron7")["toward"]["player"]["gratitude"] == 0.5


def build_robbery_world(turns):
    thief = {"agent": "B", "horizon": 1, "choice": {"softmax": 2}}
    return {
        "state": {"gold": 5, "b_gold": 0},
        "turns": turns,
        "actions": {
            "B": {"wait": {}, "rob": {"set": {"gold": "gold - 1", "b_gold": "b_gold + 1"}}},
            "A": {"wait": {}, "earn": {"set": {"gold": "gold + 1"}}},
        },
        "minds": {
            "A": {
                "horizon": 3,
                "goals": {"wealth": {"value": "gold"}},
                "believes": {"B": {"honest": 0.9, "thief": 0.1}},
            },
            "honest": thief | {"goals": {"loot": {"value": "-b_gold"}}},
            "thief": thief | {"goals": {"loot": {"value": "b_gold"}}},
        },
    }


def test_ordered_free_turns_match_fixed_rounds():
    free_scene, ordered_scene = (
        Scene(World.from_data(build_robbery_world(turns))) for turns in ("free", ["B", "A"])
    )
    history = []
    for action in ["wait", "rob", "rob", "wait"]:
        for scene in free_scene, ordered_scene:
            scene.act(action, agent="B")
        assert free_scene.beliefs["A"]["B"] == pytest.approx(ordered_scene.beliefs["A"]["B"])
        assert free_scene.feelings("A") == pytest.approx(ordered_scene.feelings("A"))
        assert free_scene.decide("A").q == pytest.approx(ordered_scene.decide().q)
        history += [{"B": action}, {"A": free_scene.act(agent="A")}]
        ordered_scene.act()
    assert infer_mind_posterior(build_robbery_world("free"), "A", history) == pytest.approx(
        free_scene.beliefs["A"]["B"]
    )
    assert (
        run_agents_verb("decide", build_robbery_world("free"), "A", [{"B": "rob"}] * 2).action
        == "earn"
    )


@pytest.mark.parametrize("turns", ["free", ["B", "A"]])
def test_external_change_is_not_attributed_to_any_agent(turns):
    scene = Scene(World.from_data(build_robbery_world(turns)))
    actor = scene.mover
    scene.set({"gold": 0})
    portrait = scene.portrait("A")
    assert (scene.turn, scene.mover, scene.state["gold"]) == (0, actor, 0)
    assert portrait["feelings"]["distress"] > 0.4
    assert portrait["feelings"]["anger"] == portrait["feelings"]["surprise"] == 0
    assert scene.beliefs["A"]["B"]["thief"] == pytest.approx(0.1)
    restored = Scene.from_data(json.loads(json.dumps(scene.to_data())))
    for variant in scene, restored:
        variant.act("rob", agent="B")
    assert restored.portrait("A") == scene.portrait("A")
    assert scene.decide("A").q["earn"] < 3


@pytest.mark.parametrize("turns", ["free", ["B", "A"]])
def test_external_change_to_hidden_feature_is_unobserved(turns):
    content = build_robbery_world(turns)
    content["minds"]["A"]["hidden"] = ["gold"]
    scene = Scene(World.from_data(content))
    scene.set({"gold": -100})
    assert (scene.changes.concerned, scene.feelings("A")["distress"]) == ([], 0)
    scene.act("wait", agent="B")
    assert scene.decide("A").q["earn"] > 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda scene: scene.act("sit"), "say who acts"),
        (lambda scene: scene.act(agent="player"), "player has no real mind"),
        (lambda scene: scene.act("give_back", agent="player"), "not legal here"),
        (lambda scene: scene.set({"purse": "gone"}), "state > purse: unknown value"),
        (lambda scene: scene.set({"Bors.anger.player": 1}), "only events can change"),
    ],
)
def test_rejected_free_turn_call_leaves_scene_unchanged(call, message):
    scene = Scene(TAVERN)
    snapshot = scene.to_data()
    with pytest.raises(InputError, match=message):
        call(scene)
    assert scene.to_data() == snapshot


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.world.yaml")), ids=lambda path: path.stem)
def test_every_legal_action_succeeds_in_example_worlds(path):
    initial_scene, rng = Scene(path), random.Random(0)
    scene = initial_scene.fork()
    for _ in range(12):
        legal_by_agent = scene.legal if scene.mover is None else {scene.mover: scene.legal}
        legal_pairs = [
            (agent, action) for agent, actions in legal_by_agent.items() for action in actions
        ]
        forks = [initial_scene.fork()]
        for agent, action in legal_pairs:
            forks.append(scene.fork())
            forks[-1].act(action, agent=agent)
            assert forks[-1].everyone()
        scene = rng.choice(forks[1:] or forks)
        restored = Scene.from_data(json.loads(json.dumps(scene.to_data())), scene.world)
        assert (restored.everyone(), restored.beliefs) == (scene.everyone(), scene.beliefs)


@pytest.mark.parametrize("turns", ["free", ["B", "A"]])
def test_saved_scene_migrates_to_updated_world(turns):
    scene = Scene(World.from_data(build_robbery_world(turns)))
    scene.act("rob", agent="B")
    scene.perceive({"looks": {"joy": 1}}, about="B")
    content = build_robbery_world(turns if turns == "free" else ["C", "B", "A"])
    content["state"] = {"rain": 3, **content["state"]}
    content["actions"]["C"] = {"pray": {"set": {"rain": 0}}}
    content["minds"]["C"] = {"horizon": 1, "goals": {"dry": {"value": "gold - rain"}}}
    updated = Scene.from_data(scene.to_data(), World.from_data(content))
    assert updated.state == {"rain": 3, "gold": 4, "b_gold": 1}
    assert (updated.turn, updated.mover) == (1, scene.mover)
    assert updated.beliefs["A"]["B"] == pytest.approx(scene.beliefs["A"]["B"])
    assert updated.portrait("A") == scene.portrait("A")
    updated.act(agent="A")
    assert updated.decide("C").q == {"pray": 5}
    assert Scene.from_data(updated.to_data()).everyone() == updated.everyone()

    content["minds"]["saint"] = content["minds"]["honest"]
    content["minds"]["A"]["believes"]["B"] = {"honest": 0.7, "thief": 0.1, "saint": 0.2}
    posterior = Scene.from_data(scene.to_data(), World.from_data(content)).beliefs["A"]["B"]
    assert posterior["saint"] == pytest.approx(0.2)
    assert posterior["thief"] == pytest.approx(0.8 * scene.beliefs["A"]["B"]["thief"])
