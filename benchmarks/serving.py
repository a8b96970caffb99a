"""Time the HTTP server on the loopback interface: `python benchmarks/serving.py`."""

import json
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import count, cycle
from pathlib import Path

import numpy as np
import psutil
import requests
from timing import measure_median_seconds, print_table

import laytheory

IMAGE_PATH = Path(__file__).parent.parent / "examples" / "smiling.png"
CLIENT_COUNT, LOAD_TEST_SECONDS = 20, 30


@contextmanager
def start_server(**kwargs):
    """Run `laytheory serve` on a free port, and yield the port and the process."""
    command = [sys.executable, "-m", "laytheory", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **kwargs) as process:
        try:
            yield int(re.search(r":(\d+)/", process.stdout.readline())[1]), process
        finally:
            process.terminate()


def generate_lottery_scenario(rng):
    prizes = rng.uniform(0, 100, 3).tolist()
    wheel = {"prizes": prizes, "chances": rng.dirichlet([3] * 3).tolist(), "won": prizes[0]}
    return {"theory": "lottery", "situation": wheel}


def generate_game_scenario(rng):
    situation = {"game": "split-or-steal", "player": "split", "opponent": "steal"}
    return {"theory": "game", "situation": situation | {"pot": 10 ** rng.uniform(0.3, 5.3)}}


def request_prediction(connection, body):
    connection.request("POST", "/api/predict", body)
    response = connection.getresponse()
    response_body = response.read()
    if response.status != 200:
        raise RuntimeError(response_body)
    return response_body


def measure_latencies(port, scenario_generators, should_continue, seed=0):
    """Return the latency in milliseconds of each request from one client, all of them unique."""
    rng, latencies_ms = np.random.default_rng([seed, time.time_ns()]), []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for generate_scenario in cycle(scenario_generators):
            if not should_continue():
                return latencies_ms
            body = json.dumps(generate_scenario(rng)).encode()
            latencies_ms.append(
                1000 * measure_median_seconds(partial(request_prediction, connection, body), 1)
            )
    return latencies_ms


def build_count_condition(max_count):
    counter = count()
    return lambda: next(counter) < max_count


def build_deadline_condition(duration_seconds):
    deadline = time.perf_counter() + duration_seconds
    return lambda: time.perf_counter() < deadline


def summarize_latencies(latencies_ms):
    return [
        f"{len(latencies_ms):,}",
        *(f"{ms:.1f}" for ms in np.percentile(latencies_ms, [50, 99, 100])),
    ]


def measure_memory_mb(process):
    server = psutil.Process(process.pid)
    return sum(member.memory_info().rss for member in [server, *server.children()]) / 2**20


def run_load_test(port, process):
    """Return the latencies of concurrent clients, and print the memory use. Errors propagate."""
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        # Warm up each worker's cache of pots for the game theory.
        run_warmup = partial(
            measure_latencies, port, [generate_game_scenario], build_count_condition(2500)
        )
        list(pool.map(run_warmup, range(CLIENT_COUNT)))
        should_continue = build_deadline_condition(LOAD_TEST_SECONDS)
        memory_samples = [f"{measure_memory_mb(process):.0f}"]
        run_client = partial(
            measure_latencies,
            port,
            [generate_lottery_scenario, generate_game_scenario],
            should_continue,
        )
        futures = [pool.submit(run_client, seed) for seed in range(CLIENT_COUNT)]
        while should_continue():
            time.sleep(LOAD_TEST_SECONDS / 6)
            memory_samples.append(f"{measure_memory_mb(process):.0f}")
    print(
        f"MB in all processes, every {LOAD_TEST_SECONDS / 6:g} s of the load test: "
        f"{', '.join(memory_samples)}\n"
    )
    return [ms for future in futures for ms in future.result()]


def measure_latency_during(port, endpoint_name, fields, files):
    """Return a table row with the latency of predictions during one long-running request."""
    post_request = partial(
        requests.post, f"http://127.0.0.1:{port}/api/{endpoint_name}", fields, files=files
    )
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(measure_median_seconds, lambda: post_request().raise_for_status(), 1)
        latencies_ms = measure_latencies(
            port, [generate_lottery_scenario], lambda: not future.done()
        )
    return [
        f"a lottery, during a {endpoint_name} of {future.result():.0f} s",
        *summarize_latencies(latencies_ms),
    ]


def generate_ratings_csv(row_count=200_000):
    rng = np.random.default_rng(0)
    win, rater = rng.uniform(0, 100, row_count), np.arange(row_count) // 20
    happy = np.clip(2 + win / 20 + rng.normal(size=row_count) + rater % 3, 1, 9).round()
    lines = (
        f"r{rater_id},{prize:.1f},{rating:g}\n"
        for rater_id, prize, rating in zip(rater, win, happy, strict=True)
    )
    return "rater,win,happy\n" + "".join(lines)


def compare_with_python(port):
    rng, rows = np.random.default_rng(0), []
    for scenario_count, repeat_count in [(1, 501), (10_000, 3), (100_000, 1)]:
        scenarios = [generate_lottery_scenario(rng) for _ in range(scenario_count)]
        body = json.dumps(scenarios if scenario_count > 1 else scenarios[0]).encode()
        python_seconds = measure_median_seconds(
            lambda request_body=body: (
                laytheory.predict(json.loads(request_body)).to_json().encode()
            ),
            repeat_count,
        )
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            http_seconds = measure_median_seconds(
                partial(request_prediction, connection, body), repeat_count
            )
        rows.append(
            [
                f"{scenario_count:,}",
                f"{python_seconds:.4f}",
                f"{http_seconds:.4f}",
                f"{http_seconds / python_seconds:.1f}",
            ]
        )
    print_table("From JSON to JSON, in seconds", ["lotteries", "Python", "HTTP", "ratio"], rows)


def main():
    startup_times = []
    for _ in range(3):
        start_time = time.perf_counter()
        with start_server():
            startup_times.append(time.perf_counter() - start_time)
    print(f"Ready after {statistics.median(startup_times):.1f} s\n")

    with start_server() as (port, process):
        rows = [
            [
                "a new lottery",
                *summarize_latencies(
                    measure_latencies(
                        port, [generate_lottery_scenario], build_count_condition(1000)
                    )
                ),
            ],
            [
                "a game at a new pot",
                *summarize_latencies(
                    measure_latencies(port, [generate_game_scenario], build_count_condition(300))
                ),
            ],
            [
                f"both, {CLIENT_COUNT} clients for {LOAD_TEST_SECONDS} s",
                *summarize_latencies(run_load_test(port, process)),
            ],
        ]
        fit_fields = {"formula": "happy ~ win + (1 | rater)", "family": "ordinal", "scale": "1..9"}
        rows.append(
            measure_latency_during(
                port, "fit", fit_fields, {"file": ("ratings.csv", generate_ratings_csv())}
            )
        )
        rows.append(
            measure_latency_during(
                port, "perceive", {}, {"image": (IMAGE_PATH.name, IMAGE_PATH.read_bytes())}
            )
        )
        print_table("Milliseconds", ["predicting", "requests", "median", "99%", "longest"], rows)
        compare_with_python(port)


if __name__ == "__main__":
    main()
