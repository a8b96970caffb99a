"""Time mixed models against the fastest peers.

Usage: python benchmarks/mixed.py [PYTHON]

PYTHON is an interpreter that has mixedlm and lme-python. Rscript with lmerTest and ordinal is also
required. Each time is the minimum CPU time of several single-threaded runs, including p-values.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

for pool in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "RAYON_NUM", "POLARS_MAX"):
    os.environ[f"{pool}_THREADS"] = "1"

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from timing import CLI_PATH, measure_process, print_table  # noqa: E402

import laytheory  # noqa: E402

BENCHMARK_DIRECTORY = Path(__file__).parent
PEER_TIMEOUT_SECONDS = 15  # A peer is stopped after this much CPU time.
CROSSED_INTERCEPTS = "(1 | rater) + (1 | item)"


class MixedBenchmark(NamedTuple):
    terms: str
    response_count: int
    rater_count: int
    item_count: int
    trials_per_rater: int
    repeat_count: int
    is_ordinal: bool = False

    @property
    def response_names(self):
        return [f"y{index}" for index in range(self.response_count)]

    @property
    def formula(self):
        return f"{' + '.join(self.response_names)} ~ x + z + {self.terms}"

    def __str__(self):
        kind = "ordinal " if self.is_ordinal else ""
        row_count = self.rater_count * self.trials_per_rater
        return f"{self.response_count} {kind}{self.terms}, {row_count:,} rows"

    def simulate_table(self):
        """Simulate a table in which each rater rates a random sample of the items."""
        rng = np.random.default_rng(0)
        rater = np.repeat(np.arange(self.rater_count), self.trials_per_rater)
        samples = [
            rng.choice(self.item_count, self.trials_per_rater, False)
            for _ in range(self.rater_count)
        ]
        item = np.concatenate(samples)
        x, z = rng.normal(size=(2, len(rater)))
        id_columns = {
            "rater": [f"r{code}" for code in rater],
            "item": [f"i{code}" for code in item],
        }
        table = pd.DataFrame({**id_columns, "x": x, "z": z})
        for name in self.response_names:
            by_rater = rng.normal(0, [[0.8], [0.4]], (2, self.rater_count))[:, rater]
            by_item = rng.normal(0, [[0.5], [0.3]], (2, self.item_count))[:, item]
            y = 4 + 0.5 * x + 0.2 * z + by_rater[0] + by_item[0] + rng.normal(size=len(x))
            if "x |" in self.terms:
                y += by_rater[1] * x + by_item[1] * z
            table[name] = y.round().clip(1, 7) if self.is_ordinal else y
        return table


BENCHMARKS = [
    MixedBenchmark(
        "(1 | rater)",
        response_count=8,
        rater_count=50,
        item_count=20,
        trials_per_rater=20,
        repeat_count=20,
    ),
    MixedBenchmark(
        "(1 + x | rater)",
        response_count=8,
        rater_count=100,
        item_count=20,
        trials_per_rater=20,
        repeat_count=10,
    ),
    MixedBenchmark(
        CROSSED_INTERCEPTS,
        response_count=8,
        rater_count=300,
        item_count=60,
        trials_per_rater=20,
        repeat_count=3,
    ),
    MixedBenchmark(
        "(1 + x | rater) + (1 + z | item)",
        response_count=8,
        rater_count=100,
        item_count=60,
        trials_per_rater=40,
        repeat_count=1,
    ),
    MixedBenchmark(
        CROSSED_INTERCEPTS,
        response_count=1,
        rater_count=3000,
        item_count=1500,
        trials_per_rater=20,
        repeat_count=2,
    ),
    MixedBenchmark(
        CROSSED_INTERCEPTS,
        response_count=1,
        rater_count=60,
        item_count=30,
        trials_per_rater=20,
        repeat_count=1,
        is_ordinal=True,
    ),
]
LARGE_BENCHMARK = MixedBenchmark(
    CROSSED_INTERCEPTS,
    response_count=1,
    rater_count=5000,
    item_count=5000,
    trials_per_rater=40,
    repeat_count=1,
)


def measure_laytheory(benchmark, table):
    options = {"family": "ordinal", "scale": "1..7"} if benchmark.is_ordinal else {}
    times = []
    for _ in range(benchmark.repeat_count):
        start = time.process_time()
        fit = laytheory.fit(table, benchmark.formula, **options)
        fit.to_records()
        times.append(time.process_time() - start)
    return min(times), -2 * fit.fits[0].log_likelihood


def measure_peer(peer, benchmark, path, deviance):
    """Return the peer's CPU time (inf on timeout), and check that its fit is not better."""
    is_r = peer in ("lmerTest", "clmm")
    program = (
        ["Rscript", BENCHMARK_DIRECTORY / "peer_mixed.R"]
        if is_r
        else [sys.argv[1], BENCHMARK_DIRECTORY / "peer_mixed.py"]
    )
    completed = subprocess.run(
        [
            *program,
            peer,
            path,
            f"x + z + {benchmark.terms}",
            str(benchmark.repeat_count),
            *benchmark.response_names,
        ],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_CPU, (PEER_TIMEOUT_SECONDS, PEER_TIMEOUT_SECONDS)
        ),
    )
    if completed.returncode < 0:
        return np.inf
    completed.check_returncode()
    seconds, peer_deviance = map(float, completed.stdout.split())
    assert deviance < peer_deviance + 0.01, (
        f"{peer} found a better fit: {peer_deviance} against {deviance}"
    )
    return seconds


def compare_with_peers(benchmark, path):
    table = benchmark.simulate_table()
    table.to_csv(path, index=False)
    seconds, deviance = measure_laytheory(benchmark, table)
    python_peers = ["mixedlm", "lme-python"] if len(sys.argv) > 1 else []
    peers = ["clmm"] if benchmark.is_ordinal else [*python_peers, "lmerTest"]
    times = {peer: measure_peer(peer, benchmark, path, deviance) for peer in peers}
    peer_summary = ", ".join(
        f"{peer} {'stopped' if duration == np.inf else f'{duration:.3g}'}"
        for peer, duration in times.items()
    )
    return [str(benchmark), peer_summary, f"{seconds:.4f}", f"{min(times.values()) / seconds:.1f}"]


def get_child_cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure_process_seconds(*command):
    times = []
    for _ in range(5):
        start = get_child_cpu_seconds()
        subprocess.run(command, check=True, capture_output=True)
        times.append(get_child_cpu_seconds() - start)
    return min(times)


def compare_process_times(benchmark, path):
    benchmark.simulate_table().to_csv(path, index=False)
    script = (
        f"library(lmerTest); d <- read.csv('{path}'); for (y in names(d)[-(1:4)]) "
        f"{{ m <- lmer(paste(y, '~ x + z + {benchmark.terms}'), d); print(coef(summary(m))); "
        "print(anova(m)) }"
    )
    peer_seconds = measure_process_seconds("Rscript", "-e", script)
    laytheory_seconds = measure_process_seconds(
        CLI_PATH, "fit", path, "--formula", benchmark.formula
    )
    return [
        f"{benchmark}, as a whole process",
        f"Rscript {peer_seconds:.3g}",
        f"{laytheory_seconds:.2f}",
        f"{peer_seconds / laytheory_seconds:.1f}",
    ]


def main():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "ratings.csv"
        rows = [
            *(compare_with_peers(benchmark, path) for benchmark in BENCHMARKS),
            compare_process_times(BENCHMARKS[0], path),
        ]
        print_table(
            "CPU seconds", ["responses and terms", "peers", "ours", "times the fastest"], rows
        )
        LARGE_BENCHMARK.simulate_table().to_csv(path, index=False)
        start = get_child_cpu_seconds()
        _, peak_mb = measure_process(CLI_PATH, "fit", path, "--formula", LARGE_BENCHMARK.formula)
        row = [str(LARGE_BENCHMARK), f"{get_child_cpu_seconds() - start:.1f}", f"{peak_mb:.0f}"]
        print_table("5,000 raters by 5,000 items", ["the command", "CPU seconds", "peak MB"], [row])


if __name__ == "__main__":
    main()
