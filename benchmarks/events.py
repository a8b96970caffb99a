"""Benchmark of the event theory against the same encoder in transformers.

Run `python benchmarks/events.py`. It needs the vision-full extra and the event data set. Times are
CPU seconds on one thread, with each backend in a separate process.
"""

import json
import os
import resource
import sys
import time

import numpy as np
from timing import CLI_PATH, get_peak_memory_mb, print_table, run_subprocess

import laytheory

STORY_COUNT, SITUATION_COUNT, TRANSFORMERS_BATCH_SIZE = 96, 10_000, 16


def measure_cpu_seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def measure_laytheory(stories, reader):
    def predict_stories(texts):
        situations = [{"situation": {"story": text, "reader": reader}} for text in texts]
        return laytheory.predict(situations, theory="event").to_frame()

    predict_stories(["It rained."])
    return measure_cpu_seconds(lambda: predict_stories(stories))


def measure_transformers(stories, precision):
    """Time the same prompt in transformers, in padded batches of stories sorted by length."""
    import torch
    from transformers import AutoTokenizer, T5EncoderModel

    from laytheory.pretrained import hub
    from laytheory.pretrained.text_encoders import TEXT_ENCODER_SPECS

    spec = TEXT_ENCODER_SPECS["accurate"]
    model_directory = hub.fetch_model(spec.model)
    tokenizer = AutoTokenizer.from_pretrained(model_directory)
    model = T5EncoderModel.from_pretrained(model_directory, dtype=getattr(torch, precision)).eval()

    def encode_stories(texts):
        for start in range(0, len(texts), TRANSFORMERS_BATCH_SIZE):
            prompts = [
                spec.prefix + text + spec.suffix for text in texts[start:][:TRANSFORMERS_BATCH_SIZE]
            ]
            inputs = tokenizer(prompts, padding=True, add_special_tokens=False, return_tensors="pt")
            with torch.inference_mode():
                model(**inputs)

    encode_stories(["It rained."])
    return measure_cpu_seconds(lambda: encode_stories(sorted(stories, key=len)))


TIMER_BY_BACKEND = {
    "transformers, float32": lambda stories: measure_transformers(stories, "float32"),
    "transformers, bfloat16": lambda stories: measure_transformers(stories, "bfloat16"),
    "accurate": lambda stories: measure_laytheory(stories, "accurate"),
    "light": lambda stories: measure_laytheory(stories, "light"),
}


def measure_startup(reader):
    """Return the CPU seconds of one command, with the encoder already downloaded and built."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run_subprocess(CLI_PATH, "predict", "--story", "I missed the train.", "--reader", reader)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_stories():
    from laytheory.datasets.events import EventData

    texts = np.random.default_rng(0).choice(
        EventData.read().test.masked_text, STORY_COUNT, replace=False
    )
    measurements = {
        backend: json.loads(
            run_subprocess(sys.executable, __file__, backend, json.dumps(texts.tolist()))
        )
        for backend in TIMER_BY_BACKEND
    }
    baseline_seconds = measurements["transformers, float32"][0]
    rows = [
        [
            backend,
            f"{STORY_COUNT / elapsed:.1f}",
            f"{baseline_seconds / elapsed:.1f}",
            f"{peak:,.0f}",
            "" if backend.startswith("transformers") else f"{measure_startup(backend):.1f}",
        ]
        for backend, (elapsed, peak) in measurements.items()
    ]
    header = ["", "stories a second", "times faster", "peak MB", "seconds to a first answer"]
    print_table(f"{STORY_COUNT} real events", header, rows)


def measure_appraisals():
    from laytheory.theories.event.glossary import APPRAISALS

    rng, rows = np.random.default_rng(0), []
    for name, select_appraisals in {
        "all 21": lambda: APPRAISALS,
        "the same 6": lambda: APPRAISALS[3:9],
        "any subset, at random": lambda: rng.permutation(APPRAISALS)[: rng.integers(1, 22)],
    }.items():
        batch = [
            {
                "theory": "event",
                "situation": {
                    str(appraisal): int(rng.integers(1, 6)) for appraisal in select_appraisals()
                },
            }
            for _ in range(SITUATION_COUNT)
        ]
        times = []
        for readout in ("choice", "ratings"):
            scenarios = [scenario | {"readout": readout} for scenario in batch]
            times.append(
                min(
                    measure_cpu_seconds(lambda scenarios=scenarios: laytheory.predict(scenarios))
                    for _ in range(3)
                )
            )
        rows.append([name, *(f"{elapsed:.2f}" for elapsed in times)])
    print_table(
        f"Seconds for {SITUATION_COUNT:,} situations", ["appraisals", "choice", "ratings"], rows
    )


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(
            json.dumps(
                [TIMER_BY_BACKEND[sys.argv[1]](json.loads(sys.argv[2])), get_peak_memory_mb()]
            )
        )
    elif os.environ.get("OMP_NUM_THREADS") != "1":
        os.execve(
            sys.executable, [sys.executable, *sys.argv], os.environ | {"OMP_NUM_THREADS": "1"}
        )
    else:
        for benchmark_name in sys.argv[1:] or ["appraisals", "stories"]:
            {"appraisals": measure_appraisals, "stories": measure_stories}[benchmark_name]()
