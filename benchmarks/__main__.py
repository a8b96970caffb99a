"""Run each benchmark in a separate process: `python benchmarks [PART...]`.

The benchmarks require the data sets, R, and the vision-full and web extras.
"""

import argparse
import subprocess
import sys
from pathlib import Path

BENCHMARK_NAMES = [
    "interfaces",
    "batches",
    "lottery",
    "games",
    "fitting",
    "mixed",
    "agents",
    "crowds",
    "events",
    "perception",
    "serving",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(BENCHMARK_NAMES))
parser.add_argument("--nutpie", metavar="PYTHON", help="an interpreter with nutpie and PyMC")
parser.add_argument("--memo", metavar="PYTHON", help="an interpreter with memo-lang")
parser.add_argument("--mixedlm", metavar="PYTHON", help="an interpreter with mixedlm, lme-python")
options = parser.parse_args()
peer_interpreters = {"fitting": options.nutpie, "mixed": options.mixedlm, "agents": options.memo}

failed_benchmarks = []
for benchmark_name in options.parts or BENCHMARK_NAMES:
    print(f"# {benchmark_name}\n", flush=True)
    script = Path(__file__).with_name(f"{benchmark_name}.py")
    peer_arguments = filter(None, [peer_interpreters.get(benchmark_name)])
    if subprocess.run([sys.executable, script, *peer_arguments]).returncode:
        failed_benchmarks.append(benchmark_name)
sys.exit(f"Failed benchmarks: {', '.join(failed_benchmarks)}" if failed_benchmarks else 0)
