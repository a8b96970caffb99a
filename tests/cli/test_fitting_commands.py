import json

import pandas as pd
import pytest
from helpers import REPOSITORY_ROOT, simulate_rating_study

import laytheory

FORMULA_ARGUMENTS = ["--formula", "happy + sad ~ win + (1 | rater)"]
POSTURES_PATH = REPOSITORY_ROOT / "examples/postures.csv"


@pytest.fixture
def rating_table(tmp_path, rng):
    ratings = simulate_rating_study(rng).replace({"r0": "=SUM(A1)"})
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    return ratings


def test_fit_saves_tables_and_loadable_theory(run_command, rating_table, tmp_path):
    output_options = ["--out", "t.json", "--tidy", "tidy.csv"]
    output_options += ["--raters", "raters.csv", "--draws", "d.csv"]
    options = ["--method", "bayes", "--prior", "win=normal(0.5, 0.001)", "--scale", "1..9"]
    process = run_command(
        "fit",
        "ratings.csv",
        *FORMULA_ARGUMENTS,
        *options,
        *output_options,
        "--where",
        "item > 0",
        "--json",
    )
    fit_record = json.loads(process.stdout)
    assert (fit_record["rows"], process.stderr) == (210, "")
    intercept, slope = fit_record["coefficients"][:2]
    assert intercept.keys() == {"response", "term", "estimate", "se", "low", "high"}
    assert (intercept["term"], slope["estimate"]) == ("Intercept", pytest.approx(0.5, abs=0.01))
    assert list(pd.read_csv(tmp_path / "tidy.csv").iloc[0])[3] == "'=SUM(A1)"
    assert len(pd.read_csv(tmp_path / "raters.csv")) == 60
    assert len(pd.read_csv(tmp_path / "d.csv")) == 8000
    predict_process = run_command(
        "predict", "-", "--json", stdin="{theory: t.json, situation: {win: 90}}"
    )
    assert list(json.loads(predict_process.stdout)["emotions"]) == ["happy", "sad"]


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (
            ["fit", "ratings.csv", *FORMULA_ARGUMENTS, "--family", "ordinal", "--scale", "1..9"],
            "sd(rater)",
        ),
        (
            [
                "compare",
                "ratings.csv",
                *FORMULA_ARGUMENTS,
                "--scale",
                "1..9",
                "--by",
                "rater",
                "--item",
                "item",
            ],
            "ceiling",
        ),
        (["describe", "ratings.csv"], "is a tie"),
        (
            ["fit", POSTURES_PATH, "--cue", "posture", "--situation", "event", "--scale", "1..7"],
            "slumped",
        ),
        (
            [
                "integrate",
                POSTURES_PATH,
                "--cue",
                "posture",
                "--situation",
                "event",
                "--rater",
                "rater",
            ],
            "mixture",
        ),
    ],
)
def test_fitting_commands_print_and_plot(
    run_command, rating_table, tmp_path, arguments, expected_text
):
    assert expected_text in run_command(*arguments, "--plot", "out.png").stdout
    assert (tmp_path / "out.png").stat().st_size > 5000


@pytest.mark.parametrize("kind", ["coefficients", "posteriors", "predicted"])
def test_fit_plot_kinds_have_expected_titles(rating_table, kind):
    fit = laytheory.fit(rating_table, FORMULA_ARGUMENTS[1], method="bayes")
    titles = [axes.get_title() for axes in fit.plot(kind=kind).axes]
    assert titles[1].startswith("sad" if kind == "predicted" else "win")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "t.json"], "Give --scale"),
        (["--tidy", "./ratings.csv"], "already uses that file"),
        (["--rename", "q1"], "NAME=VALUE"),
        (["--tidy", "t.csv", "--draws", "d.csv"], "only a Bayesian fit"),
    ],
)
def test_invalid_fit_options_write_no_files(run_command, rating_table, tmp_path, options, message):
    original_bytes = (tmp_path / "ratings.csv").read_bytes()
    process = run_command("fit", "ratings.csv", *FORMULA_ARGUMENTS, *options)
    assert (process.returncode, process.stdout, message in process.stderr) == (2, "", True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [original_bytes]
