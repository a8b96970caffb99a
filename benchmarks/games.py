"""Benchmark of the game theory.

Run `python benchmarks/games.py`. The refitting step needs the split-or-steal data set.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from timing import CLI_PATH, get_peak_memory_mb, measure_median_seconds, print_table, run_subprocess

import laytheory

RNG = np.random.default_rng(0)
ACTIONS = ["split", "steal"]
# WebPPL's time for one pot was recorded on another machine, and is not measured here.
WEBPPL_SECONDS = 65


def sample_pot_situation(**actions):
    return {"game": "split-or-steal", "pot": 10 ** RNG.uniform(0.3, 5.3), **actions}


def sample_game_situation():
    sides = ({"actions": [*"abc"], "payoffs": RNG.integers(100, size=(3, 3))} for _ in range(2))
    return {"game": dict(zip(["player", "opponent"], sides, strict=True))}


def build_batch(scenario_count):
    action_indices = RNG.integers(2, size=(scenario_count, 2))
    situations = (
        sample_pot_situation(player=ACTIONS[a], opponent=ACTIONS[b]) for a, b in action_indices
    )
    return [{"theory": "game", "situation": situation} for situation in situations]


def main():
    cold = measure_median_seconds(partial(laytheory.predict, build_batch(10_000)), 1)
    warm = measure_median_seconds(partial(laytheory.predict, build_batch(10_000)), 3)
    print(f"10,000 pots: {cold:.2f} s at first, then {warm:.2f} s; {get_peak_memory_mb():.0f} MB\n")

    def predict_with_cue():
        scenarios = [{"situation": sample_pot_situation(player="split")} for _ in range(200)]
        laytheory.predict(scenarios, theory="game", cues=[{"said": "wow"}]).to_json()

    seconds_per_pot = measure_median_seconds(predict_with_cue, 3) / 200
    print(f"200 new pots with a cue: {seconds_per_pot * 1000:.1f} ms each\n")

    cues = [{"felt": {"guilt": 0.8}}]
    options = {"player": ACTIONS, "opponent": ACTIONS}
    request = {"goal": {"joy": 1}, "options": options}
    jobs = {
        "predict, a new pot": lambda: laytheory.predict(
            theory="game", situation=sample_pot_situation()
        ),
        "predict, a new 3 x 3 game": lambda: laytheory.predict(
            theory="game", situation=sample_game_situation()
        ),
        "plan, a new pot": lambda: laytheory.plan(
            theory="game", situation=sample_pot_situation(), plan=request
        ),
        "explain, a new pot": lambda: laytheory.explain(
            theory="game", situation=sample_pot_situation(), cues=cues
        ),
    }
    seconds_by_job = {name: measure_median_seconds(job, 31) for name, job in jobs.items()}
    rows = [
        [name, f"{elapsed:.4f}", f"{WEBPPL_SECONDS / elapsed:,.0f}"]
        for name, elapsed in seconds_by_job.items()
    ]
    print_table("Python", ["work", "seconds", "times WebPPL's speed"], rows)

    numpy_seconds = measure_median_seconds(
        partial(run_subprocess, sys.executable, "-c", "import numpy"), 9
    )
    command_seconds = measure_median_seconds(
        partial(
            run_subprocess, CLI_PATH, "plan", Path(__file__).parent.parent / "examples/guilt.yaml"
        ),
        9,
    )
    ratio = command_seconds / numpy_seconds
    print(f"laytheory plan: {command_seconds:.2f} s, {ratio:.1f} times numpy's import")

    from laytheory.datasets.split_or_steal import GameData
    from laytheory.training.game.fitting import fit_default_readout
    from laytheory.training.game.priors import sample_population

    def refit_readout():
        data = GameData()
        fit_default_readout(data.exp7 + data.exp11, sample_population(data))

    print(f"Refitting the default readout: {measure_median_seconds(refit_readout, 1):.1f} s")


if __name__ == "__main__":
    main()
