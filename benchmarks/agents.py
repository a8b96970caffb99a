"""Benchmark of the agent solver against PsychSim and memo.

Usage: python benchmarks/agents.py [PYTHON WITH memo-lang]
"""

import itertools
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from reference_worlds import build_reference_world
from timing import get_peak_memory_mb, measure_median_seconds, print_table, run_subprocess

import laytheory
from laytheory.agents.planning.backward_induction import BackwardInduction
from laytheory.agents.planning.dynamics import CachedDynamics
from laytheory.agents.planning.region import ReachableRegion

ROOT = Path(__file__).parent.parent
BOSS_WORLD_PATH = ROOT / "examples/boss-worker.world.yaml"


def format_case_label(case):
    size = ", ".join(map(str, case["params"].values()))
    return f"{case['world']}({size}), horizon {case['horizon']}, depth {case.get('depth', 2)}"


def run_decision(world):
    world.solver.clear_cache()
    return laytheory.decide(theory="agents", situation={"world": world, "observer": "top"}).q


def run_belief_update(world, history):
    world.solver.clear_cache()
    scene = laytheory.Scene(world, "top")
    for entry, agent in zip(history, "AB", strict=True):
        scene.observe(agent, entry[agent], entry.get("then"))
    return scene.beliefs


def compare_with_psychsim():
    rows = []
    for case in json.loads((ROOT / "tests/reference/agents.json").read_text())["psychsim"]:
        content, history = build_reference_world(**case)
        world = laytheory.World.from_data(content)
        for job_name, run_job in [
            ("decide", partial(run_decision, world)),
            ("update", partial(run_belief_update, world, history)),
        ]:
            if (peer_seconds := case.get(f"{job_name}_cpu_s", 0)) > 1:
                elapsed_seconds = measure_median_seconds(run_job, 9)
                rows.append(
                    [
                        f"{job_name} {format_case_label(case)}",
                        f"{peer_seconds:.1f}",
                        f"{elapsed_seconds:.4f}",
                        f"{peer_seconds / elapsed_seconds:,.0f}",
                    ]
                )
    print_table(
        "Against PsychSim's recorded times, with caches empty",
        ["", "its seconds", "ours", "times faster"],
        rows,
    )


def compute_policy_tables(dynamics, region, horizon):
    induction = BackwardInduction(dynamics, region)
    minds = dynamics.model.minds["top"].believes[1]
    return [induction.policies[mind, 1, horizon] for mind in minds]


def compare_with_memo(python):
    rows = []
    for size, type_count, horizon in [(4, 2, 3), (6, 4, 10), (8, 4, 10)]:
        case = {"world": "chase", "params": {"N": size, "M": type_count}, "horizon": horizon}
        with tempfile.TemporaryDirectory() as directory:
            peer_script = Path(__file__).with_name("peer_memo.py")
            output_path = Path(directory) / "tables.npy"
            peer_timings = json.loads(
                run_subprocess(
                    python, peer_script, *map(str, [size, type_count, horizon, output_path])
                )
            )
            peer_policies = np.load(output_path)
        start = time.perf_counter()
        dynamics = CachedDynamics(
            laytheory.World.from_data(build_reference_world(**case)[0]).solver.model
        )
        states = [(*coordinates, 1) for coordinates in itertools.product(range(size), repeat=4)]
        compute_tables = partial(
            compute_policy_tables, dynamics, ReachableRegion(dynamics, states, horizon), horizon
        )
        policies = np.transpose(compute_tables(), (0, 2, 1))
        timings = time.perf_counter() - start, measure_median_seconds(compute_tables, 15)
        max_error = np.abs(policies - peer_policies).max()
        for call, peer_seconds, elapsed_seconds in zip(
            ["first call", "repeated"], peer_timings, timings, strict=True
        ):
            rows.append(
                [
                    f"{format_case_label(case)}, {call}",
                    f"{peer_seconds:.4f}",
                    f"{elapsed_seconds:.4f}",
                    f"{peer_seconds / elapsed_seconds:.1f}",
                    f"{max_error:.0e}",
                ]
            )
    print_table(
        "Every type's policy in every state, against memo",
        ["", "its seconds", "ours", "times faster", "largest gap"],
        rows,
    )


def measure_single_jobs():
    initial_scene = laytheory.Scene(BOSS_WORLD_PATH)

    def run_turn():
        scene = initial_scene.fork()
        scene.act(scene.decide().action)
        scene.watch({"fear": 0.6, "anger": 0.4})
        return scene.beliefs, scene.feelings()

    def run_oversized_case(case):
        try:
            run_decision(laytheory.World.from_data(build_reference_world(*case)[0]))
        except laytheory.InputError:
            return
        raise AssertionError(f"the oversized case {case} was solved instead of rejected")

    rows = [
        [
            "decide, act, appraise and update on the warm boss-worker world",
            f"{measure_median_seconds(run_turn, 300):.5f}",
        ]
    ]
    for case in [
        ("bargain", {"K": 9, "M": 16}, 8, 4),
        ("tiger", {"M": 2}, 30, 4),
        ("chase", {"N": 1000, "M": 4}, 40),
    ]:
        rows.append(
            [
                f"refusing {case[0]} at horizon {case[2]}",
                f"{measure_median_seconds(partial(run_oversized_case, case), 3):.2f}",
            ]
        )
    print_table("Single jobs", ["", "seconds"], rows)


def measure_long_scene(turn_count=100_000):
    """Measure time and memory in a scene whose day counter makes every state unique."""
    content = laytheory.World.load(BOSS_WORLD_PATH).content
    content["state"]["day"] = 0
    content["actions"]["worker"]["search"]["set"]["day"] = "day + 1"
    content["minds"]["boss"] |= {"tremble": 0.01, "drift": 0.01}
    scene = laytheory.Scene(laytheory.World.from_data(content))
    rows, start = [], time.perf_counter()
    while scene.turn < turn_count:
        scene.act()
        scene.watch({"fear": 0.5, "joy": 0.5})
        scene.act("search")
        if scene.turn in (turn_count // 100, turn_count // 10, turn_count):
            rows.append(
                [
                    f"{scene.turn:,}",
                    f"{time.perf_counter() - start:.0f}",
                    f"{get_peak_memory_mb():.0f}",
                ]
            )
    print_table("A long scene", ["turns", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    measure_long_scene()
    compare_with_psychsim()
    measure_single_jobs()
    if sys.argv[1:]:
        compare_with_memo(sys.argv[1])
