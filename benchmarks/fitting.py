"""Time Bayesian fits and large tables.

Usage: python benchmarks/fitting.py [PYTHON]

PYTHON is an interpreter that has nutpie and PyMC. The comparison with it needs the wheel data.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import CLI_PATH, measure_median_seconds, measure_process, print_table, run_subprocess

import laytheory
from laytheory.datasets.wheel import EMOTION_COLUMNS, WheelData
from laytheory.fitting.wheel_columns import WHEEL_APPRAISALS
from laytheory.replications.arici2024.replication import fit_per_worker, fit_pooled

BENCHMARK_DIRECTORY = Path(__file__).parent
ALL_RESPONSES = " + ".join(EMOTION_COLUMNS)


def build_appraisal_table(trials):
    table = trials.table.assign(rater=trials.raters).reset_index(drop=True)
    return table.assign(**dict(zip(WHEEL_APPRAISALS, trials.design.T[1:], strict=True)))


def compare_with_nutpie(path):
    table = build_appraisal_table(WheelData().forward)
    table.to_csv(path)
    nutpie_seconds = float(
        run_subprocess(sys.argv[1], BENCHMARK_DIRECTORY / "peer_nutpie.py", path, *EMOTION_COLUMNS)
    )
    exact_seconds = measure_median_seconds(lambda: (fit_pooled(table), fit_per_worker(table)), 15)
    return [
        "Arıcı's 16 models, nutpie",
        f"{nutpie_seconds:.3f}",
        f"{exact_seconds:.4f}",
        f"{nutpie_seconds / exact_seconds:.1f}",
    ]


def measure_large_fit(row_count, path):
    """Time a fit of eight emotions on three predictors, with one rater per 20 rows."""
    rng = np.random.default_rng(row_count)
    rater, x = (
        rng.integers(row_count // 20, size=row_count),
        rng.normal(size=(row_count, 3)).round(4),
    )
    y = x @ rng.normal(size=(3, 8)) + rng.normal(5, 1, (row_count // 20, 8))[rater]
    y = (y + rng.normal(size=y.shape)).round().clip(1, 9).astype(int)
    table = pd.DataFrame(y, columns=EMOTION_COLUMNS).assign(
        a=x[:, 0], b=x[:, 1], c=x[:, 2], rater=rater
    )
    table.to_csv(path, index=False)
    formula = f"{ALL_RESPONSES} ~ a + b + c + (1 | rater)"
    command_seconds, peak_mb = measure_process(CLI_PATH, "fit", path, "--formula", formula)
    python_seconds = measure_median_seconds(partial(laytheory.fit, table, formula), 3)
    return [f"{row_count:,}", f"{python_seconds:.2f}", f"{command_seconds:.1f}", f"{peak_mb:.0f}"]


def main():
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        if len(sys.argv) > 1:
            header = ["work, and the peer", "peer", "ours", "times faster"]
            print_table("Seconds", header, [compare_with_nutpie(directory / "wheels.csv")])
        rows = [
            measure_large_fit(row_count, directory / "large.csv")
            for row_count in (10**5, 10**6, 2 * 10**6)
        ]
        print_table(
            "Large tables", ["rows", "Python, s", "command on CSV, s", "its peak, MB"], rows
        )


if __name__ == "__main__":
    main()
