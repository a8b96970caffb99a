"""Time tables of lotteries and the replications: `python benchmarks/batches.py`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lottery import generate_lotteries
from timing import CLI_PATH, measure_median_seconds, measure_process, print_table

import laytheory

TABLE_WRITERS = {
    "csv": partial(pd.DataFrame.to_csv, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "jsonl": partial(pd.DataFrame.to_json, orient="records", lines=True, double_precision=15),
    "xlsx": lambda frame, path: frame.astype(str).to_excel(path, index=False),
}


def measure_tables():
    lottery_table, rows = pd.DataFrame(generate_lotteries(1_000_000, np.random.default_rng())), []
    cases = [
        ("predict", file_format, row_count)
        for file_format in TABLE_WRITERS
        for row_count in [100_000, 1_000_000]
    ]
    cases[-2:] = [("predict", "xlsx", 10_000), ("predict", "xlsx", 100_000)]
    with tempfile.TemporaryDirectory() as directory:
        for verb, file_format, row_count in [
            *cases,
            ("explain", "csv", 10_000),
            ("explain", "csv", 100_000),
        ]:
            input_path = Path(directory) / f"in.{file_format}"
            output_path = Path(directory) / f"out.{file_format}"
            subset = lottery_table[:row_count]
            TABLE_WRITERS[file_format](
                subset if verb == "predict" else subset.drop(columns="won").assign(said="wow"),
                input_path,
            )
            elapsed_seconds, peak_mb = measure_process(
                CLI_PATH, verb, input_path, "--theory", "lottery", "--out", output_path
            )
            rows.append(
                [
                    f"{verb}, {file_format}",
                    f"{row_count:,}",
                    f"{elapsed_seconds:.1f}",
                    f"{peak_mb:.0f}",
                ]
            )
    print_table("Tables, in and out, as a whole process", ["", "rows", "seconds", "peak MB"], rows)


def measure_replications():
    rows = []
    for study in ["ong2015", "arici2024", "chen2024", "alfonso2015", "gandhi2024"]:
        elapsed_seconds, peak_mb = measure_process(CLI_PATH, "replicate", study, "--json")
        python_seconds = measure_median_seconds(partial(laytheory.replicate, study), 1)
        rows.append([study, f"{python_seconds:.1f}", f"{elapsed_seconds:.1f}", f"{peak_mb:.0f}"])
    print_table("Replications, in seconds", ["", "Python", "the command", "peak MB"], rows)


if __name__ == "__main__":
    measure_tables()
    measure_replications()
