"""Timing and reporting helpers for the benchmarks."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

CLI_PATH = str(Path(sys.executable).with_name("laytheory"))


def measure_median_seconds(function, repeat_count=5):
    """Return the median wall time of `function()`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def run_subprocess(*command, stdin=None):
    process = subprocess.run(command, input=stdin, check=True, capture_output=True, text=True)
    return process.stdout


def measure_process(*command, stdin=None):
    """Return the wall time in seconds and the peak memory in MB of a process.

    A small intermediate process starts it, because a child's peak memory starts at its parent's
    size.
    """
    return tuple(
        map(float, run_subprocess(sys.executable, __file__, *command, stdin=stdin).split())
    )


def get_peak_memory_mb(of_children=False):
    import resource

    units_per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    usage_target = resource.RUSAGE_CHILDREN if of_children else resource.RUSAGE_SELF
    return resource.getrusage(usage_target).ru_maxrss / units_per_megabyte


def print_table(title, header, rows):
    from laytheory.utils.display import TextTable

    print(TextTable(title, header, rows).to_text(), end="\n\n", flush=True)


if __name__ == "__main__":
    elapsed_seconds = measure_median_seconds(
        lambda: subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL), 1
    )
    print(elapsed_seconds, get_peak_memory_mb(of_children=True))
