"""Tests of `Scene`, its saved format and its JSON Lines protocol."""

import gc
import json
import runpy
import subprocess
import sys
import tracemalloc

import pytest
from helpers import REPOSITORY_ROOT
from reference_worlds import build_reference_world
from worlds import (
    EXAMPLES,
    FEAR_CUE,
    FIRED_HISTORY,
    build_boss_worker_world,
    infer_mind_posterior,
    run_agents_verb,
)

from laytheory import InputError, Scene, World, decide

BOSS_WORLD_PATH = EXAMPLES / "boss-worker.world.yaml"


def build_fired_scene(**kwargs):
    scene = Scene(BOSS_WORLD_PATH, **kwargs)
    scene.observe("boss", "fire")
    return scene


def get_loveswork_probability(scene):
    return scene.beliefs["boss"]["worker"]["loveswork"]


@pytest.mark.parametrize("preset", [None, "paper"])
def test_scene_verbs_match_scenario_verbs(preset):
    scene = build_fired_scene(preset=preset)
    assert scene.state == {"job": None, "cut": 0, "evaluation": 0, "lead": 0}
    scene.perceive(FEAR_CUE)
    posterior = infer_mind_posterior(BOSS_WORLD_PATH, "boss", FIRED_HISTORY, [FEAR_CUE], preset)
    assert get_loveswork_probability(scene) == pytest.approx(posterior["loveswork"])
    assert scene.explain().best.posterior == pytest.approx(get_loveswork_probability(scene))
    assert scene.predict().means == pytest.approx(
        run_agents_verb("predict", BOSS_WORLD_PATH, "boss", FIRED_HISTORY, [FEAR_CUE], preset).means
    )
    scene.observe("worker", None)
    history = [FIRED_HISTORY[0] | {"cues": [FEAR_CUE]}, {"worker": None}]
    assert scene.decide().q == pytest.approx(
        run_agents_verb("decide", BOSS_WORLD_PATH, "boss", history, preset=preset).q
    )
    expected = run_agents_verb(
        "predict", BOSS_WORLD_PATH, "boss", [*history, {"boss": "fire"}], preset=preset
    )
    assert scene.predict(action="fire").means == pytest.approx(expected.means)


def test_frames_aggregate_into_one_observation():
    scene, single_cue_scene = build_fired_scene(), build_fired_scene()
    assert scene.watch(None, {}, {"fear": 0, "joy": 0}) == []
    assert get_loveswork_probability(scene) == pytest.approx(0.4)
    for _ in range(50):
        scene.watch({"fear": 0.9, "joy": 0.1}, None, {"fear": 0.5, "joy": 0.1, "anger": 0.4})
    single_cue_scene.perceive({"looks": {"fear": 0.7, "joy": 0.1, "anger": 0.2}})
    assert get_loveswork_probability(scene) == pytest.approx(
        get_loveswork_probability(single_cue_scene)
    )
    assert 0.5 < get_loveswork_probability(scene) < 0.9


def test_emotions_decay_except_prospect_emotions():
    scene = Scene(BOSS_WORLD_PATH, ["boss", "loveswork"])
    scene.act("fire", then={"job": "out"})
    initial_feelings = scene.feelings("worker")
    scene.wait(2)
    assert scene.feelings("worker")["anger"] == pytest.approx(initial_feelings["anger"] / 4)
    assert scene.feelings("worker")["fear"] == initial_feelings["fear"] > 0
    scene.act("argue", then={"job": "employed"})
    later_feelings = scene.feelings("worker")
    assert later_feelings["anger"] == pytest.approx(initial_feelings["anger"] / 8)
    assert later_feelings["fear"] < initial_feelings["fear"] / 4
    assert later_feelings["joy"] > 0.5


def test_deferred_appraisal_preserves_decayed_intensity():
    scene = Scene(BOSS_WORLD_PATH, ["boss", "loveswork"], fade=0.01)
    scene.act("fire", then={"job": "barred"})
    anger = scene.fork().feelings("worker")["anger"]
    for _ in range(40):
        scene.act(then={"job": "barred"})
        scene.act("doNothing")
    assert scene.feelings("worker")["anger"] == pytest.approx(anger * 0.99**80)


def build_fuse_scene():
    world = World({"fuse": 0}, ["foe"], terminal="fuse == 4")
    world.action("foe", name="wait")(
        lambda state: {"fuse": state.fuse + 1} if state.fuse else [(0.1, {"fuse": 1}), (0.9, None)]
    )
    world.action("foe", name="snuff", legal="fuse == 2")(
        lambda state: [(0.2, {"fuse": 0}), (0.8, {"fuse": 3})]
    )
    world.mind("me", "foe", 5, {"life": (-1, "fuse == 4")})
    return Scene(world)


def test_fear_persists_until_threat_resolves():
    scene, fears = build_fuse_scene(), []
    for fuse_step in range(1, 5):
        fork = scene.fork()
        scene.act("wait", then={"fuse": fuse_step})
        fears.append(scene.feelings()["fear"])
        if fuse_step == 3:
            fork.act("snuff", then={"fuse": 0})
            assert fork.feelings()["fear"] < fears[0] / 3
    assert fears[0] > 0.1
    assert min(fears[1:3]) >= fears[0]
    assert fears[3] == scene.feelings()["hope"] == 0
    with pytest.raises(InputError, match="has ended"):
        scene.act()


def test_frames_are_normalized_and_weighted_by_reliability():
    scene, single_cue_scene = build_fired_scene(), build_fired_scene()
    scene.watch(*[{"joy": 1}] * 50, reliability=0)
    scene.watch({"fear": 60, "anger": 40}, {"joy": 0.5, "fear": 0.5})
    scene.watch({"joy": 1}, reliability=0.5)
    single_cue_scene.perceive({"looks": {"fear": 1.1 / 2.5, "anger": 0.4 / 2.5, "joy": 1 / 2.5}})
    assert get_loveswork_probability(scene) == pytest.approx(
        get_loveswork_probability(single_cue_scene)
    )
    with pytest.raises(InputError, match="earlier frames' base"):
        scene.watch({"joy": 1}, base={"joy": 0.5})
    assert "Nothing has happened" in Scene(BOSS_WORLD_PATH).watch({"joy": 1})[0]


def test_belief_is_coarsened_only_above_row_limit(monkeypatch):
    content, _ = build_reference_world("tiger", {"M": 2}, horizon=1)

    def simulate_listening(turn_count):
        scene = Scene(World.from_data(content))
        for turn in range(turn_count):
            scene.observe("A", "listen", {"a": ["left", "right"][turn % 2]})
            scene.observe("B", "listen")
        return scene

    exact = simulate_listening(12)
    assert exact.decide().notes == []
    monkeypatch.setattr("laytheory.agents.beliefs.filter.MAX_BELIEF_ROWS", 40)
    coarse = simulate_listening(12)
    assert len(coarse.to_data()["views"]) < len(exact.to_data()["views"])
    assert "approximate" in Scene.from_data(coarse.to_data()).decide().notes[0]
    assert coarse.beliefs["A"]["B"] == pytest.approx(exact.beliefs["A"]["B"], abs=0.01)


def play_turns(scene, turn_count=12):
    return [(scene.act(), scene.state, scene.beliefs) for _ in range(turn_count)]


def test_seed_is_reproducible_and_fork_is_independent():
    def create_scene(seed):
        return Scene(BOSS_WORLD_PATH, ["boss", "loveswork"], seed=seed)

    assert play_turns(create_scene(1)) == play_turns(create_scene(1))
    assert len({repr(play_turns(create_scene(seed))) for seed in range(6)}) > 2
    scene = create_scene(3)
    play_turns(scene, 2)
    fork, snapshot = scene.fork(), scene.to_data()
    fork_trace = play_turns(fork)
    assert scene.to_data() == snapshot
    assert play_turns(scene) == fork_trace


def test_sampled_outcomes_match_world_probabilities():
    world, jobs = World.load(BOSS_WORLD_PATH), []
    for seed in range(600):
        (scene := Scene(world, seed=seed)).act("fire")
        jobs.append(scene.state["job"])
    assert jobs.count("notice") / len(jobs) == pytest.approx(0.4, abs=0.06)


def test_scene_saved_during_reaction_resumes_identically(tmp_path):
    scene = Scene(BOSS_WORLD_PATH, ["boss", "hateswork"], seed=5)
    scene.act("reduceWage"), scene.act(), scene.act("fire")
    scene.watch({"fear": 0.7, "joy": 0.3}, about="worker")
    scene.perceive({"said": "damn"}, about="worker")
    scene.save(tmp_path / "scene.json")
    restored = Scene.load(tmp_path / "scene.json")
    assert restored.timeline.to_data() == scene.timeline.to_data()
    for variant in scene, restored:
        variant.watch({"joy": 1}, about="worker")
    assert restored.feelings("worker") == scene.feelings("worker")
    assert play_turns(restored) == play_turns(scene)


# The probability of loveswork and the boss's estimate of fear, as computed by the saving release.
SAVED_SCENE_RESULTS = {
    "scene-1": (0.9229429435139747, 0.39007285838658606),
    "scene-1-pooled": (0.40096552500295957, 0.165920452613211),
    "scene-1-base": (0.7017177080556594, 0.2903723947998742),
    "scene-1-reliability": (0.9086441169828586, 0.3759990167558963),
    "scene-1-paper": (0.8, 0.7999999999999962),
    "scene-2": (0.9229429435139747, 0.39007285838658606),
}


@pytest.mark.parametrize("name", SAVED_SCENE_RESULTS)
def test_saved_scene_restores_recorded_beliefs(name):
    path = REPOSITORY_ROOT / f"tests/saved/{name}.json"
    loaded = Scene.load(path)
    for scene in loaded, Scene.from_data(json.loads(json.dumps(loaded.to_data()))):
        fear = scene.feelings("worker", observer="boss")["fear"]
        assert (get_loveswork_probability(scene), fear) == pytest.approx(
            SAVED_SCENE_RESULTS[name], abs=1e-9
        )
        assert scene.timeline.to_data() == json.loads(path.read_text())["timeline"]
        scene.observe("worker", None)
        assert get_loveswork_probability(scene) == pytest.approx(
            SAVED_SCENE_RESULTS[name][0], abs=1e-9
        )


def test_version_1_scene_resumes():
    scene = Scene.load(REPOSITORY_ROOT / "tests/saved/scene-1.json")
    assert (scene.turn, scene.state["job"], scene.mover) == (3, "barred", "worker")
    assert scene.act() == "search"
    assert get_loveswork_probability(scene) == 0


def test_new_frames_aggregate_with_version_1_frames():
    scene = Scene.load(REPOSITORY_ROOT / "tests/saved/scene-1-base.json")
    reference_scene = Scene(BOSS_WORLD_PATH, seed=1)
    reference_scene.act("fire")
    base, new_frame = {"joy": 30, "fear": 10, "neutral": 60}, {"happy": 0.9, "fearful": 0.1}
    reference_scene.watch(
        *[{"happy": 0.25, "fearful": 0.45, "neutral": 0.3}] * 2, new_frame, base=base
    )
    scene.watch(new_frame, base=base)
    assert get_loveswork_probability(scene) == pytest.approx(
        get_loveswork_probability(reference_scene)
    )


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda saved: saved.update(version=3), "newer"),
        (lambda saved: saved.update(format="other"), "not a saved scene"),
        (lambda saved: saved.update(world=None), "Pass `world`"),
        (lambda saved: saved.update(turn=2), "does not fit the world"),
        (lambda saved: saved["views"].pop(), "does not fit the world"),
        (lambda saved: saved["truth"][0][0].pop("cut"), "does not fit the world"),
        (lambda saved: saved["timeline"][0].update(beliefs={}), "does not fit the world"),
    ],
)
def test_corrupt_saved_scene_is_rejected(corrupt, message):
    saved = build_fired_scene().to_data()
    corrupt(saved)
    with pytest.raises(InputError, match=message):
        Scene.from_data(saved)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda scene: scene.act(), "worker has no real mind"),
        (lambda scene: scene.act("fire"), "unknown action of worker"),
        (lambda scene: scene.act("search", then={"cut": 1}), "cannot follow"),
        (lambda scene: scene.observe("boss", "fire"), "worker moves next"),
        (lambda scene: scene.perceive(FEAR_CUE, {"looks": {"fera": 1}}), "item 2.*fera"),
        (lambda scene: scene.watch({"fear": 1}, {"fear": "x"}), "frames > item 2"),
        (lambda scene: scene.wait(-1), "turns"),
        (lambda scene: scene.plan({"joy": 1}), "worker has no real mind"),
    ],
)
def test_rejected_call_leaves_scene_unchanged(call, message):
    scene = Scene(BOSS_WORLD_PATH)
    scene.act("doNothing")
    snapshot = scene.to_data()
    with pytest.raises(InputError, match=message):
        call(scene)
    assert scene.to_data() == snapshot


def test_long_scene_has_bounded_memory(monkeypatch, request):
    monkeypatch.setattr("laytheory.agents.planning.solver._CACHE_CAPACITY_STEPS", 5000)
    monkeypatch.setattr("laytheory.scenes.timeline.MAX_LOG_ENTRIES", 10)
    content = build_boss_worker_world()
    content["state"]["day"] = 0
    content["actions"]["boss"]["doNothing"] = {"set": {"day": "day + 1"}}
    scene, peak_sizes = Scene(World.from_data(content), ["boss", "loveswork"]), []
    # Dropped caches are cyclic, so each turn needs a full collection, which `gc.freeze` speeds up.
    gc.freeze()
    request.addfinalizer(gc.unfreeze)
    tracemalloc.start()
    for _ in range(2):
        tracemalloc.reset_peak()
        for _ in range(150):
            scene.act("doNothing")
            scene.watch({"joy": 0.5, "fear": 0.5}, about="worker")
            scene.act()
            gc.collect()
        peak_sizes.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peak_sizes[1] < 1.25 * peak_sizes[0]


def test_companion_example_reduces_player_anger(capsys):
    scene = runpy.run_path(EXAMPLES / "companion.py")["scene"]
    assert scene.beliefs["companion"]["player"]["frustrated"] > 0.6
    assert "offer hint. Anger goes 0.74 to 0.37." in capsys.readouterr().out


def test_run_command_serves_json_lines_protocol(tmp_path):
    command = [
        sys.executable,
        "-m",
        "laytheory",
        "run",
        BOSS_WORLD_PATH,
        "--plot",
        tmp_path / "beliefs.png",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def send_request(line=None, **request):
            process.stdin.write((line or json.dumps(request).encode()) + b"\r\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        reply = send_request(do="decide", id=7)
        assert (reply["ok"], reply["id"], reply["action"]) == (True, 7, "fire")
        assert "fire" in send_request(do="decide", why=True)["why"]
        plan_reply = send_request(do="plan", goal={"joy": 1}, interests={"information": 1})
        assert plan_reply["options"][0]["values"]
        observe_reply = send_request(do="observe", agent="boss", action="fire")
        assert observe_reply["legal"] == ["argue", "search"]
        saved = send_request(do="save")["saved"]
        for invalid_line in [
            b"{",
            b"[1]",
            rb'{"do": "status", "id": "\ud83d"}',
            b"\xff",
            b'{"do": "dance"}',
            b'{"do": "act", "acton": 1}',
            b"[" * 10**5,
        ]:
            assert set(send_request(invalid_line)) == {"ok", "error"}
        assert send_request(do="act", action="fly", id="x")["id"] == "x"
        assert send_request(do="save")["saved"] == saved

        assert send_request(do="fork", name="what if")["turn"] == 1
        expected = infer_mind_posterior(BOSS_WORLD_PATH, "boss", FIRED_HISTORY, [FEAR_CUE])
        perceive_reply = send_request(do="perceive", cues=[FEAR_CUE])
        assert perceive_reply["beliefs"]["boss"]["worker"] == pytest.approx(expected)
        watch_reply = send_request(do="watch", scene="what if", frames=[None, FEAR_CUE["looks"]])
        assert watch_reply["beliefs"]["boss"]["worker"] == pytest.approx(expected)
        assert send_request(do="close", scene="what if")["ok"]
        assert not send_request(do="status", scene="what if")["ok"]
        restore_reply = send_request(do="restore", scene="old", saved=saved)
        assert restore_reply["beliefs"]["boss"]["worker"]["loveswork"] == pytest.approx(0.4)
        for request in ["wait", "feelings", "predict", "explain", "timeline"]:
            assert send_request(do=request)["ok"]
        process.stdin.close()
    assert process.returncode == 0
    assert (tmp_path / "beliefs.png").stat().st_size > 5000


def test_decide_command_and_prediction_write_plots(run_command, tmp_path):
    process = run_command("decide", EXAMPLES / "negotiation.yaml", "--json", "--plot", "why.png")
    assert json.loads(process.stdout)["q"] == decide(EXAMPLES / "negotiation.yaml").q
    run_agents_verb("predict", BOSS_WORLD_PATH, "boss", FIRED_HISTORY, [FEAR_CUE]).plot(
        tmp_path / "feels.svg"
    )
    assert "goal job" in (tmp_path / "feels.svg").read_text()
    assert (tmp_path / "why.png").stat().st_size > 5000
