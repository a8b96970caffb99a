"""Tests that random studies in every format give the clean fit, or an error that names the fix."""

import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import laytheory
from laytheory import InputError

SEED_COUNT = 15
RATER_NAMES = [
    "Max",
    "NA",
    "Min",
    "SD",
    "Nan",
    "None",
    "null",
    "007",
    "7",
    "1_1",
    "11",
    "Müller",
    "Total",
]
RATING_NAMES = ["happy", "q1", "Q5_1", "joy_2", "Max", "rating_a"]
PREDICTOR_NAMES = ["win", "x2", "dose_mg", "NA", "Mean", "pay_1"]
CONDITION_NAMES = ["NA", "null", "None", "mean", "Max", "win_10", "a b", "très", "1e3x"]
NAMED_TRIALS = ["win10", "win50", "lose", "big_win", "t1", "Max", "NA", "control"]
WIDE_PATTERNS = ["{name}.{trial}", "{name}_{trial}", "{name}{trial}", "{trial}_{name}"]
# For each error pattern, a function that returns the option that the message suggests.
OPTION_FIXES_BY_ERROR = {
    r"may be a blank, or a value.*verbatim='(.+)'": lambda match, options: {
        "verbatim": [*options.get("verbatim", ()), match[1]]
    },
    r"may be data, or a summary.*summary_rows=0": lambda *_: {"summary_rows": 0},
    r"may be trials like.*trials='all'": lambda *_: {"trials": "all"},
    r"decimals or thousands": lambda *_: {"decimal": ","},
}


def write_rds(table, path):
    string_dtypes = dict.fromkeys(table.select_dtypes(exclude="number"), pd.StringDtype("python"))
    rdata.write_rds(path, table.astype(string_dtypes).set_axis(range(1, len(table) + 1)))


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "semicolons.csv": lambda table, path: table.to_csv(
        path, sep=";", decimal=",", index=False, encoding="cp1252"
    ),
    "txt": lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16"),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "json": lambda table, path: table.to_json(path, orient="records"),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "sav": lambda table, path: pyreadstat.write_sav(table.rename(columns=str), path),
    "dta": lambda table, path: pyreadstat.write_dta(table.rename(columns=str), path),
    "rds": write_rds,
}


def generate_random_study(rng, file_format):
    """Return the table to save, the formula and options that read it, and the clean table."""
    rater_count, trial_count = rng.integers(6, 10), rng.choice([3, 4, 12])
    rating, predictor = rng.choice(RATING_NAMES), rng.choice(PREDICTOR_NAMES)
    # SPSS and Stata allow no name that starts with a digit, and Stata none with a point.
    pattern = rng.choice(WIDE_PATTERNS[1:3] if file_format in ("sav", "dta") else WIDE_PATTERNS)
    trials = np.arange(1, trial_count + 1).astype(str)
    if trial_count < 12 and "}{" not in pattern and rng.random() < 0.6:
        trials = rng.choice(NAMED_TRIALS, trial_count, replace=False)
    rater = np.repeat(np.arange(rater_count), trial_count)
    level = rater % 3
    x = rng.uniform(1, 99, len(rater)).round(rng.choice([0, 2, 3]))
    y = 1.5 + x / 30 + level / 2 + rng.normal(size=rater_count)[rater] + rng.normal(size=len(x))
    clean_table = pd.DataFrame({"rater": rater, "level": level, "x": x, "y": y.round()})
    clean_table.loc[rng.integers(len(clean_table)), "y"] = np.nan

    conditions = rng.choice(CONDITION_NAMES, 3, replace=False)
    rater_columns = {
        "rater_id": rng.choice(RATER_NAMES, rater_count, replace=False)[rater],
        "cond": conditions[level],
    }
    table = pd.DataFrame(
        rater_columns | {predictor: x, rating: clean_table.y, "trial": np.tile(trials, rater_count)}
    )
    options = {}
    if rng.random() < 0.6:
        options["wide"] = pattern
        wide_table = table.groupby("rater_id", sort=False)[["cond"]].first()
        for trial, rows in table.groupby("trial", sort=False):
            for name in [rating, predictor]:
                wide_table[pattern.format(name=name, trial=trial)] = rows[name].to_numpy()
        table = wide_table.reset_index().assign(cond_order=range(rater_count))
    formula = f"{rating} ~ {predictor} + cond + (1 | rater_id)"
    return table, formula, options, clean_table


@pytest.mark.parametrize("file_format", WRITERS)
def test_random_study_matches_clean_fit_after_suggested_options(tmp_path, file_format):
    for seed in range(SEED_COUNT):
        rng = np.random.default_rng([seed, *file_format.encode()])
        table, formula, options, clean_table = generate_random_study(rng, file_format)
        WRITERS[file_format](table, path := tmp_path / f"study.{file_format}")
        for attempt in range(len(OPTION_FIXES_BY_ERROR) + 2):
            try:
                actual = laytheory.fit(path, formula, **options)
                break
            except InputError as error:
                matches = [
                    (re.search(pattern, str(error)), build_options)
                    for pattern, build_options in OPTION_FIXES_BY_ERROR.items()
                ]
                fixes = [build_options(match, options) for match, build_options in matches if match]
                if not fixes or attempt > len(OPTION_FIXES_BY_ERROR):
                    raise
                options |= fixes[0]
        expected = laytheory.fit(clean_table, "y ~ x + C(level) + (1 | rater)")
        assert actual.rows == expected.rows, seed
        assert actual.to_data()["groups"] == {"rater_id": clean_table.rater.nunique()}, seed
        # The conditions' names change their order, which does not affect the slope.
        slopes = [fit.to_frame().loc[1, ["estimate", "se"]].tolist() for fit in (actual, expected)]
        assert slopes[0] == pytest.approx(slopes[1], rel=1e-5), seed
