"""Benchmark of `laytheory run` on a tavern of 200 characters.

Usage: python benchmarks/crowds.py [EVENTS]
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from timing import print_table

PATRONS_PER_TABLE = 10  # A `round` action serves all patrons of one table.


def build_tavern_world(patron_count):
    """Build a world where each patron cares for one neighbor and is uncertain about the other."""
    goals = {
        "ale": {"value": "ale_$name"},
        "skin": {"weight": -2, "value": "bruise_$name"},
    }
    modeled_mind = {"agent": "$name", "horizon": 1, "choice": {"softmax": 2}}
    role = {
        "members": {f"p{patron}": get_neighbors(patron) for patron in range(patron_count)},
        "state": {"ale_$name": 0, "bruise_$name": 0},
        "actions": {
            "$name": {
                "rest": {"set": {"bruise_$name": 0, "ale_$name": "max(ale_$name - 1, 0)"}},
                "drink": {"set": {"ale_$name": "min(ale_$name + 1, 2)"}},
                "treat": {"set": {"ale_$left": "min(ale_$left + 1, 2)"}},
                "shove": {"set": {"bruise_$right": 1}},
            },
            "player": {"treat_$name": {"set": {"ale_$name": "min(ale_$name + 1, 2)"}}},
        },
        "minds": {
            "$name": {
                "horizon": 2,
                "choice": {"softmax": 2},
                "goals": goals,
                "believes": {
                    "$right": "calm_$right",
                    "$left": {"calm_$left": 0.8, "bully_$left": 0.2},
                },
                "cares": {"$right": 0.7},
                "drift": 0.05,
            },
            "calm_$name": modeled_mind | {"goals": goals},
            "bully_$name": modeled_mind | {"goals": goals | {"spite": {"value": "bruise_$right"}}},
        },
    }
    rounds = {
        f"round_{table_start}": {
            "set": {
                f"ale_p{patron}": f"min(ale_p{patron} + 1, 2)"
                for patron in range(table_start, table_start + PATRONS_PER_TABLE)
            }
        }
        for table_start in range(0, patron_count, PATRONS_PER_TABLE)
    }
    return {"turns": "free", "actions": {"player": rounds}, "cast": {"patron": role}}


def get_neighbors(patron):
    table_start = patron - patron % PATRONS_PER_TABLE
    return {
        "left": f"p{table_start + (patron - 1) % PATRONS_PER_TABLE}",
        "right": f"p{table_start + (patron + 1) % PATRONS_PER_TABLE}",
    }


def generate_events(patron_count, seed=0):
    rng = random.Random(seed)
    while True:
        patron, random_value = rng.randrange(patron_count), rng.random()
        if random_value < 0.1:
            yield {
                "do": "act",
                "agent": "player",
                "action": f"round_{patron - patron % PATRONS_PER_TABLE}",
            }
        elif random_value < 0.25:
            yield {"do": "act", "agent": "player", "action": f"treat_p{patron}"}
        elif random_value < 0.35:
            yield {"do": "set", "state": {f"ale_p{patron}": rng.randrange(3)}}
        else:
            action = rng.choice(["rest", "rest", "drink", "treat", "shove"])
            yield {"do": "act", "agent": f"p{patron}", "action": action}


@contextmanager
def start_scene_process(patron_count):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "tavern.json"
        path.write_text(json.dumps(build_tavern_world(patron_count)))
        command = [sys.executable, "-m", "laytheory", "run", path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

            def send_request(request):
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
                reply = json.loads(process.stdout.readline())
                assert reply["ok"], reply
                return reply

            send_request({"do": "status"})
            yield send_request, process.pid
            process.stdin.close()


def read_cpu_milliseconds(pid):
    """Read the CPU time of `pid` from the Linux scheduler, which excludes other processes."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6


def measure_events(patron_count, event_count):
    """Return the CPU ms and affected mind count per event, and the memory in MB at 3 points."""
    cpu_times, affected_counts, memory = [], [], {}
    with start_scene_process(patron_count) as (send_request, pid):
        for event_number, event in zip(
            range(1, event_count + 1), generate_events(patron_count), strict=False
        ):
            start = read_cpu_milliseconds(pid)
            affected_agents = send_request(event)["concerned"]
            send_request({"do": "feelings", "about": affected_agents})
            time.sleep(0)  # The scheduler updates a process's CPU time only when it is descheduled.
            cpu_times.append(read_cpu_milliseconds(pid) - start)
            affected_counts.append(len(affected_agents))
            if event_number in (event_count // 10, event_count // 2, event_count):
                memory[event_number] = psutil.Process(pid).memory_info().rss / 2**20
    return np.array(cpu_times), np.array(affected_counts), memory


def main(event_count):
    rows, memory_rows = [], []
    for patron_count, run_length in [(10, min(event_count, 5000)), (200, event_count)]:
        cpu_times, affected_counts, memory = measure_events(patron_count, run_length)
        for name, times in [
            ("any", cpu_times),
            ("10 concerned", cpu_times[affected_counts == PATRONS_PER_TABLE]),
        ]:
            rows.append(
                [str(patron_count), name, *(f"{ms:.1f}" for ms in np.percentile(times, [50, 99]))]
            )
        memory_rows = [
            [f"{completed_count:,}", f"{megabytes:.0f}"]
            for completed_count, megabytes in memory.items()
        ]
    print_table("An event with its feelings, CPU ms", ["patrons", "events", "median", "99th"], rows)
    print_table("Memory with 200 patrons", ["events", "MB"], memory_rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
