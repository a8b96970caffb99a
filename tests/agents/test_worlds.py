"""Tests of the syntax and the validation of world files."""

import json
import re

import jsonschema
import pytest
from helpers import REPOSITORY_ROOT
from reference_worlds import build_reference_world
from worlds import (
    EXAMPLES,
    FIRED_HISTORY,
    build_boss_worker_world,
    infer_mind_posterior,
    run_agents_verb,
)

import laytheory
from laytheory import InputError, World
from laytheory.agents.planning import backward_induction
from laytheory.agents.world.features import CompilationScope, StateFeatures
from laytheory.agents.world.schema import build_world_schema
from laytheory.utils.documents import Document
from laytheory.utils.expressions import UNARY_FUNCTIONS, ArrayExpression


def build_modified_world(path, value):
    world = node = build_boss_worker_world()
    *steps, last_step = [int(step) if step.isdigit() else step for step in path.split(".")]
    for step in steps:
        node = node[step]
    node[last_step] = value
    return world


def test_published_schema_is_current_and_validates_examples():
    schema = json.loads((REPOSITORY_ROOT / "docs/world.schema.json").read_text())
    assert schema == build_world_schema()
    validator = jsonschema.Draft202012Validator(schema)
    for path in EXAMPLES.glob("*.world.yaml"):
        validator.validate(Document(path).content)
    assert not validator.is_valid(build_modified_world("minds.boss.choice", {"softmx": 1}))


@pytest.mark.parametrize(
    "text",
    [
        "a + b * 2 - a / 4",
        "a // 2 + a % 2 + 2 ** -b",
        "0 < a <= 3 != b",
        "a and b or 7",
        "not a or 1 / (a - 3 or 1)",
        "1 / b if b else -a",
        "max(a, b, 1) - min(a, b) + abs(-a) + round(a / 2)",
        "(a > b) + (a == 3) + True",
        "a in [1, 3] and b not in (2,)",
    ],
)
def test_expressions_match_python_evaluation(text):
    compiled = (
        CompilationScope(StateFeatures({"a": None, "b": None})).compile_numeric(text).evaluate
    )
    for a, b in [(0, 0), (3, 0), (3, 2), (-1.5, 4)]:
        assert compiled((a, b, 0)) == eval(text, {"a": a, "b": b})


@pytest.mark.parametrize("function", UNARY_FUNCTIONS)
def test_world_functions_match_table_functions(function):
    compiled = (
        CompilationScope(StateFeatures({"a": None}))
        .compile_numeric(text := f"{function}(a)")
        .evaluate
    )
    for a in [0.5, 2.5, 100]:
        assert compiled((a, 0)) == pytest.approx(ArrayExpression(text)({"a": a}))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (
            "minds.plainBoss.believes",
            {"worker": "loveswork"},
            "cycle: loveswork > plainBoss > loveswork",
        ),
        ("minds.boss.believes.worker.loveswork", 0.5, "believes > worker: .* sum to 1.1"),
        ("minds.boss.believes.worker", "lovswork", "believes > worker: .*Did you mean 'loveswork'"),
        ("minds.boss.believes.worker", "plainBoss", "a mind of boss, not of worker"),
        ("minds.boss.believes", {"wroker": "loveswork"}, "unknown agent 'wroker'"),
        ("minds.boss.horizon", 2.5, "horizon: .*whole number"),
        ("minds.plainBoss.ties", "uniform", "`ties` applies only to `choice: max`"),
        ("minds.boss.believes.worker.loveswork", "cut", "cannot depend on the state"),
        ("minds.boss.horizon", 0, "horizon: 0 must be between 1"),
        ("minds.boss.horizn", 2, "horizn: unknown key.*Did you mean 'horizon'"),
        ("minds.boss.choice", "softmax", "choice: expected max"),
        ("minds.boss.choice", {"fixed": {"fier": 1}}, "unknown action 'fier'"),
        ("minds.boss.hidden", ["jbo"], "hidden > jbo: unknown"),
        ("minds.plainBoss.cares", {"worker": 1}, "requires a model of the goals of worker"),
        ("minds.boss.goals.wage.value", "9**9**9", "wage > value: .*too large"),
        ("minds.boss.goals.wage.value", "(9 + cut)**9**9", "wage > value: .*too large.*job = "),
        ("minds.boss.goals.wage.value", "1 / cut", "wage > value: .*divides by zero.*cut = 0"),
        ("minds.boss.goals.wage.value", "(cut - 1) ** 0.5", "has no value"),
        ("minds.boss.goals.wage.value", "job", "wage > value: a named value"),
        ("minds.boss.goals.wage.value", "job < out", "a named value"),
        ("minds.boss.goals.wage.value", "job == 1", "a named value"),
        ("minds.boss.goals.wage.value", "job == 'fired'", "unknown value 'fired'"),
        ("minds.boss.goals.wage.value", "job == employd", "Did you mean 'employed'"),
        ("minds.boss.goals.wage.value", "job = employed", "cannot be read"),
        ("minds.boss.goals.wage.value", "__import__('os')", "named value|unknown function"),
        ("minds.boss.goals.wage.value", "[x for x in job]", "not allowed"),
        ("minds.boss.goals.wage.value", "-" * 1500 + "1", "cannot be read"),
        ("minds.boss.goals.wage.value", lambda state: None, "expected a number.*None"),
        ("actions.boss.fire.chance.0.p", 0.5, "fire > chance: .*sum to 1.1"),
        ("actions.worker.argue.chance.1.p", 0.1, "argue > chance: .*sum to 0.25.*job = out"),
        ("actions.worker.argue.chance.0.p", 1.5, "argue > chance: .*sum to 1.5"),
        ("actions.worker.argue.chance.0.p", -0.5, "below 0"),
        ("actions.worker.argue.chance.0.p", "rest", "only one"),
        ("actions.boss.fire.chance.0.set", {"jbo": "out"}, "item 1 > set > jbo: unknown feature"),
        ("actions.boss.reduceWage.set", {"job": 3}, "reduceWage > set > job: unknown value"),
        ("actions.boss.reduceWage.set", {"cut": "out"}, "cut must be a number"),
        ("actions.boss.fire.wehn", 1, "Did you mean 'when'"),
        ("actions.boss.fire", {"effect": "print(1)"}, "for functions in Python"),
        ("actions.boss.fire", {"effect": lambda state: 3}, "fire: the `effect` .* returned 3"),
        ("actions.boss.fire", {"effect": lambda state: {"jbo": 1}}, "fire: unknown feature"),
        (
            "actions.boss.fire",
            {"parameters": {name: [*range(9)] for name in "abcde"}},
            "10,000 actions",
        ),
        ("actions.worker", {"quit": {"legal": "job == out"}}, "no action is legal.*job = "),
        ("turns", ["boss", "wroker"], "turns > item 2: unknown agent"),
        ("turns", ["boss"], "never moves"),
        ("state.job", "employed", r"list all its values"),
        ("state.job", ["employed", 1], "only names or only numbers"),
        ("state.out", 0, "both a feature and a value"),
        ("appraisal", {"emotions": {"joy": "nwo", "calm": 1}}, "emotions > joy: .*'now'"),
    ],
)
def test_invalid_world_error_names_key_path(path, value, message):
    with pytest.raises(InputError, match=message):
        run_agents_verb("decide", build_modified_world(path, value), "boss")


@pytest.mark.parametrize(
    ("history", "situation", "message"),
    [
        ([{"worker": "argue"}], {}, "history > item 1: boss moves here, not worker"),
        ([{"boss": "fier"}], {}, "item 1 > boss: .*Did you mean 'fire'"),
        ([{"boss": "fire", "worker": "argue"}], {}, "alone in its entry"),
        ([{"boss": "fire", "thne": {}}], {}, "Did you mean 'then'"),
        ([{"boss": "fire", "then": {"job": "employed"}}], {}, "then: job = employed cannot follow"),
        ([{"boss": "fire", "then": {"job": "gone"}}], {}, "then > job: unknown value"),
        ([{"boss": "fire", "cues": [{"look": {}}]}], {}, "item 1 > cues > item 1: unknown cue"),
        ([*FIRED_HISTORY, {"worker": "argue"}], {"mind": "hateswork"}, "cannot all be true"),
        (FIRED_HISTORY, {"mind": "boss"}, "mind: unknown mind"),
        (FIRED_HISTORY, {"about": "bos"}, "about: unknown agent"),
        (FIRED_HISTORY, {"action": "fire"}, "worker moves next, not boss"),
        (FIRED_HISTORY, {"start": {"cut": 1}}, "start: the world cannot start with cut = 1"),
    ],
)
def test_invalid_history_is_rejected(history, situation, message):
    with pytest.raises(InputError, match=message):
        run_agents_verb("explain", build_boss_worker_world(), "boss", history, **situation)


def test_unanswerable_decide_and_predict_requests_are_rejected():
    with pytest.raises(InputError, match="worker moves next"):
        run_agents_verb("decide", build_boss_worker_world(), "boss", FIRED_HISTORY)
    with pytest.raises(InputError, match="cannot all be true"):
        run_agents_verb(
            "decide",
            build_boss_worker_world(),
            "boss",
            [*FIRED_HISTORY, {"worker": "argue"}],
            mind="hateswork",
        )
    with pytest.raises(InputError, match="only the agents theory"):
        laytheory.decide(EXAMPLES / "wheel.yaml")
    with pytest.raises(InputError, match="has no model of worker"):
        run_agents_verb("predict", build_boss_worker_world(), "plainBoss", about="worker")


@pytest.mark.parametrize("tremble", [0, 0.01])
def test_action_impossible_for_all_minds_preserves_prior(tremble):
    history = [{"boss": "reduceWage"}, {"worker": "argue"}]
    explanation = run_agents_verb(
        "explain", build_modified_world("minds.boss.tremble", tremble), "boss", history
    )
    assert explanation.explanations[0].posterior == pytest.approx(0.4)
    assert explanation.notes == ([] if tremble else ["boss had thought turn 2 impossible."])


def test_lookahead_error_names_world_file_and_line(run_command, tmp_path):
    text = (EXAMPLES / "boss-worker.world.yaml").read_text().replace("{p: rest}", "{p: 0.1}")
    (tmp_path / "boss-worker.world.yaml").write_text(text)
    (tmp_path / "fired.yaml").write_text((EXAMPLES / "fired.yaml").read_text())
    process = run_command("explain", "fired.yaml")
    assert process.returncode == 2
    assert re.search(
        r"boss-worker.world.yaml, line \d+: actions > worker > argue > chance", process.stderr
    )


@pytest.mark.parametrize(
    ("world", "params", "depth"),
    [("bargain", {"K": 9, "M": 16}, 4), ("tiger", {"M": 2}, 3), ("chase", {"N": 1000, "M": 4}, 2)],
)
def test_oversized_problem_error_suggests_feasible_horizon(world, params, depth, monkeypatch):
    monkeypatch.setattr("laytheory.agents.planning.solver.MAX_STEPS", 250_000)
    with pytest.raises(InputError, match=r"top > horizon: .*too large") as exc_info:
        run_agents_verb("decide", build_reference_world(world, params, 40, depth)[0], "top")
    feasible_horizon = int(re.search(r"horizon of (\d+) fits", str(exc_info.value))[1])
    assert feasible_horizon > 4
    assert run_agents_verb(
        "decide", build_reference_world(world, params, feasible_horizon, depth)[0], "top"
    ).q


def test_small_world_solves_at_max_horizon():
    world = build_modified_world("minds.plainBoss.horizon", 100)
    assert run_agents_verb("decide", world, "plainBoss").action == "fire"


def test_saved_scene_with_excessive_horizon_loads():
    scene = laytheory.Scene(
        laytheory.World.from_data(build_modified_world("minds.loveswork.horizon", 100))
    )
    saved = scene.to_data()
    saved["world"]["minds"]["loveswork"]["horizon"] = 1000
    assert laytheory.Scene.from_data(saved).decide().q == pytest.approx(scene.decide().q)


@pytest.mark.parametrize("horizon", [0, 101, 10**6, "20 * 20"])
def test_out_of_range_horizon_is_rejected_on_load(horizon):
    with pytest.raises(InputError, match=r"plainBoss > horizon: \d+ must be between 1 and 100\."):
        laytheory.World.from_data(build_modified_world("minds.plainBoss.horizon", horizon))


def build_walk_world(**kwargs):
    world = World({"x": 0}, ["A", "B"], terminal="x == 2")
    world.action("A", name="step", legal="x + by >= 0", by=[-1, 0, 1])(
        lambda state, by: {"x": state.x + by}
    )
    world.action("B", name="push", by=[0, 1])(lambda state, by: {"x": state.x + by})
    world.mind("script", "B", 1, {}, choice={"fixed": {"push 0": 3, "push 1": "x"}})
    world.mind(
        "a", "A", 4, **{"goals": {"end": (10, "x == 2")}, "believes": {"B": "script"}} | kwargs
    )
    return world


@pytest.mark.parametrize("min_tree_size", [1, 1e99])
def test_q_respects_legality_terminal_discount_and_fixed_policy(min_tree_size, monkeypatch):
    monkeypatch.setattr(backward_induction, "MIN_VECTORIZED_TREE_SIZE", min_tree_size)
    # The terminal reward counts once. B pushes with probability 1/4 at x = 1, and 0 at x = 0.
    q = run_agents_verb("decide", build_walk_world(discount=0.5), "a").q
    assert q == pytest.approx({"step 0": 10 / 8 / 4, "step 1": 10 / 2 / 4 + 10 / 4 * 3 / 4})
    with pytest.raises(InputError, match=r"step -1 is not legal here. A can do: step 0, step 1"):
        run_agents_verb("predict", build_walk_world(), "a", [{"A": "step -1"}])
    with pytest.raises(InputError, match="ended"):
        run_agents_verb("decide", build_walk_world(), "a", [{"A": "step 1"}, {"B": "push 1"}])


def test_ties_select_first_action_unless_uniform():
    assert run_agents_verb("decide", build_walk_world(goals={}), "a").policy == {
        "step 0": 1,
        "step 1": 0,
    }
    assert run_agents_verb("decide", build_walk_world(goals={}, ties="uniform"), "a").policy == {
        "step 0": 0.5,
        "step 1": 0.5,
    }


def test_float_rounding_does_not_split_states():
    world = build_modified_world("actions.boss.reduceWage.set", {"cut": "0.1 + 0.2"})
    assert infer_mind_posterior(world, "boss", [{"boss": "reduceWage", "then": {"cut": 0.3}}])[
        "loveswork"
    ] == pytest.approx(0.4)


def test_belief_recovers_after_extreme_evidence():
    world = World({"x": 0}, ["B", "A"])
    world.action("B", name="go", x_=[0, 1])(lambda _, x_: {"x": x_})
    world.action("A", name="wait")(lambda _: None)
    minds = {
        world.mind(f"b{x}", "B", 1, {"x": f"x == {x}"}, choice={"softmax": 2000}): 0.5
        for x in (0, 1)
    }
    world.mind("a", "A", 1, {}, believes={"B": minds})
    history = [step for x in [0] * 9 + [1] * 9 for step in ({"B": f"go {x}"}, {"A": "wait"})]
    assert infer_mind_posterior(world, "a", history)["b1"] > 0.49
