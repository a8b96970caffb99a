"""Scenario builders and simulated studies that several test modules share."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import laytheory

REPOSITORY_ROOT = Path(__file__).parent.parent
EXAMPLE_WHEEL = {"prizes": [25, 60, 100], "chances": [0.45, 0.35, 0.20]}
WHEEL_REFERENCE = json.loads((REPOSITORY_ROOT / "tests/reference/wheel.json").read_text())


def skip_unless_ci(reason):
    """Skip the test for a missing prerequisite, or fail it in CI, which must have them all."""
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


def build_lottery_scenario(cues=(), preset=None, **situation):
    """Return a scenario on the paper's example wheel, with `situation` overriding its keys."""
    return {
        "theory": "lottery",
        "situation": EXAMPLE_WHEEL | situation,
        "cues": cues,
        "preset": preset,
    }


def predict_lottery(cues=(), preset=None, **situation):
    return laytheory.predict(build_lottery_scenario(cues, preset, **situation))


def compute_posterior(scenario):
    return np.array([candidate.posterior for candidate in laytheory.explain(scenario).explanations])


def generate_lottery(rng):
    prize_count = rng.integers(2, 8)
    shift = rng.choice([0, 0, -0.5, -1, 50])
    prizes = (rng.random(prize_count) + shift) * 10 ** rng.uniform(-2, 9)
    probabilities = rng.dirichlet(np.full(prize_count, rng.choice([0.3, 3]))) + 1e-9
    return {"prizes": prizes.tolist(), "chances": (probabilities / probabilities.sum()).tolist()}


def require_r():
    packages = "c('emmeans', 'jsonlite', 'lmerTest', 'ordinal')"
    probe = ["Rscript", "-e", f"invisible(find.package({packages})[[4]])"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        skip_unless_ci("needs R with emmeans, jsonlite, lmerTest and ordinal")


def simulate_factorial_study(rng, rater_count=24, retained_fraction=1.0):
    """Simulate a study in which hope and audience vary within raters and group between raters.

    Each of the 12 items has one level of hope. A `retained_fraction` below 1 drops rows at random,
    which unbalances the design.
    """
    import pandas as pd

    rater, item = np.divmod(np.arange(rater_count * 12), 12)
    hope, is_public, is_old = item % 3, (item // 3 + rater) % 2, rater % 4 < 2
    x = rng.normal(2, 1, len(rater))
    rater_intercept, audience_slope, x_slope = rng.normal(
        0, [[0.8], [0.7], [0.3]], (3, rater_count)
    )[:, rater]
    y = 2.5 + 0.3 * hope + (0.3 + audience_slope + 0.25 * hope) * is_public + (0.3 + x_slope) * x
    y += rater_intercept + 0.4 * is_old + rng.normal(0, 0.6, 12)[item] + rng.normal(size=len(x))
    table = pd.DataFrame(
        {
            "rater": [f"r{index}" for index in rater],
            "item": [f"i{index}" for index in item],
            "hope": np.array(["low", "mid", "high"])[hope],
            "audience": np.array(["alone", "public"])[is_public],
            "group": np.where(is_old, "old", "young"),
            "x": x,
            "y": y,
            "joy": y.round().clip(2, 6).astype(int) - 1,
            "choice": np.where(y > 4, "joy", "anger"),
        }
    )
    return table[rng.random(len(table)) < retained_fraction].reset_index(drop=True)


def simulate_rating_study(rng, rater_count=30, trial_count=8):
    """Simulate ratings from 1 to 9, with a random intercept and slope for each rater."""
    import pandas as pd

    row_count = rater_count * trial_count
    rater = np.repeat(np.arange(rater_count), trial_count)
    win = rng.uniform(0, 100, row_count).round(2)
    mood = rng.choice(["calm", "tense", "wry"], row_count)
    offset, slope = rng.normal(0, [[0.8], [0.01]], (2, rater_count))[:, rater]
    shared_noise = rng.normal(size=row_count)
    happy = 2.5 + (0.05 + slope) * win + offset - (mood == "tense") + shared_noise
    sad = 6 - 0.03 * win - 0.8 * shared_noise + rng.normal(0, 0.8, row_count)
    ratings = {"happy": happy, "sad": sad}
    return pd.DataFrame(
        {
            "rater": [f"r{index}" for index in rater],
            "item": np.tile(range(trial_count), rater_count),
            "win": win,
        }
        | {"mood": mood}
        | {name: values.round().clip(1, 9).astype(int) for name, values in ratings.items()}
    )


def get_estimates(fit, column="estimate"):
    return {(row["response"], row["term"]): row[column] for row in fit.to_records()}
