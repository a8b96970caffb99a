"""Benchmark of the lottery theory's Python API and CLI: `python benchmarks/lottery.py`."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import (
    CLI_PATH,
    get_peak_memory_mb,
    measure_median_seconds,
    measure_process,
    print_table,
    run_subprocess,
)

import laytheory

EXAMPLE_PATH = str(Path(__file__).parent.parent / "examples" / "wheel.yaml")


def generate_lotteries(lottery_count, rng):
    """Yield lotteries of two to six prizes, at stakes from cents to millions of dollars."""
    for _ in range(lottery_count):
        size = rng.integers(2, 7)
        prizes = (rng.uniform(-0.2, 1, size) * 10 ** rng.uniform(-2, 6)).tolist()
        probabilities = rng.dirichlet(np.ones(size)).tolist()
        yield {"prizes": prizes, "chances": probabilities, "won": prizes[0]}


def build_jobs(situations):
    predict_scenarios = [{"theory": "lottery", "situation": situation} for situation in situations]
    explain_scenarios = [
        {
            "theory": "lottery",
            "situation": {"prizes": situation["prizes"], "chances": situation["chances"]},
            "cues": [{"felt": {"happy": 1 + 8 * situation["chances"][0]}}],
        }
        for situation in situations
    ]
    plan_scenarios = [
        scenario
        | {"plan": {"goal": {"happy": 1}, "options": {"won": scenario["situation"]["prizes"]}}}
        for scenario in predict_scenarios
    ]
    frame = pd.DataFrame(situations)
    return {
        "predict, list": partial(laytheory.predict, predict_scenarios),
        "predict, DataFrame in and out": lambda: laytheory.predict(
            frame, theory="lottery"
        ).to_frame(),
        "predict with a word": partial(
            laytheory.predict, predict_scenarios, cues=[{"said": "wow"}]
        ),
        "predict, preset paper": partial(laytheory.predict, predict_scenarios, preset="paper"),
        "explain, a different rating each": partial(laytheory.explain, explain_scenarios),
        "plan over the prizes": partial(laytheory.plan, plan_scenarios),
    }


def measure_large_plans():
    """Time plans with every prize as an option. Memory should grow only with the result."""
    rows = []
    for size in (1000, 3000):
        prizes = list(range(size))
        scenario = {
            "theory": "lottery",
            "situation": {"prizes": prizes, "chances": [1 / size] * size},
            "plan": {"goal": {"happy": 1}, "options": {"won": prizes}},
        }
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "plan.json"
            path.write_text(json.dumps(scenario))
            elapsed, megabytes = measure_process(CLI_PATH, "plan", str(path), "--json")
        rows.append([f"{size:,}", f"{elapsed:.2f}", f"{megabytes:.0f}"])
    print_table("plan --json", ["prizes, and options", "seconds", "peak MB"], rows)


def main():
    rng = np.random.default_rng(0)
    batch = list(generate_lotteries(10_000, rng))
    laytheory.predict(pd.DataFrame(batch), theory="lottery")
    print(f"Peak memory after 10,000 predictions: {get_peak_memory_mb():.0f} MB\n")

    repeats_by_size = {1: 200, 10_000: 5, 100_000: 1}
    times = [
        {
            name: measure_median_seconds(job, repeats)
            for name, job in build_jobs(list(generate_lotteries(size, rng))).items()
        }
        for size, repeats in repeats_by_size.items()
    ]
    rows = [[name, *(f"{by_job[name]:.4f}" for by_job in times)] for name in times[0]]
    print_table("Python, seconds", ["lotteries", *(f"{size:,}" for size in repeats_by_size)], rows)

    numpy_seconds = measure_median_seconds(
        partial(run_subprocess, sys.executable, "-c", "import numpy"), 15
    )
    with tempfile.TemporaryDirectory() as directory:
        batch_path = Path(directory) / "many.json"
        batch_path.write_text(
            json.dumps([{"theory": "lottery", "situation": situation} for situation in batch])
        )
        commands = {
            "predict, one scenario": (15, "predict", EXAMPLE_PATH),
            "predict --json, 10,000 scenarios": (3, "predict", batch_path, "--json"),
            "replicate ong2015": (3, "replicate", "ong2015"),
        }
        rows = [["python -c 'import numpy'", f"{numpy_seconds:.3f}", "1.0"]]
        for name, (repeats, *arguments) in commands.items():
            elapsed = measure_median_seconds(partial(run_subprocess, CLI_PATH, *arguments), repeats)
            rows.append([name, f"{elapsed:.3f}", f"{elapsed / numpy_seconds:.1f}"])
    print_table("The command", ["whole process", "seconds", "times numpy's import"], rows)
    measure_large_plans()


if __name__ == "__main__":
    main()
