"""Tests on simulated or model-written files that are easy to misread."""

import json
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import EXAMPLE_WHEEL, REPOSITORY_ROOT, predict_lottery

import laytheory
from laytheory import InputError
from laytheory.fitting.column_profile import summarize_columns
from laytheory.tabular.options import ReadOptions

FORMULA = "pride ~ score + (1|rater)"
FIT_ARGUMENTS = f"--formula '{FORMULA}' --scale 1..7"
EXPECTED_SLOPE = pytest.approx(0.05774, abs=1e-5)
REVERSED_FIT_COMMAND = "fit reversed.csv --formula 'pride ~ dose + (1|rater)'"


def get_coefficients(output):
    return {row["term"]: row["estimate"] for row in output["coefficients"]}


def get_reading_notes(output):
    return "\n".join(output["understood"])


def get_happiness(rows):
    return [row["happiness"] for row in rows]


def format_reverse_labels(column_prefix):
    return " ".join(f"--label {column_prefix}{n}={8 - n}" for n in range(1, 8))


@pytest.mark.parametrize(
    "file_name",
    [
        "clean.csv",
        "jspsych.json",
        "stata.dta",
        "r.rds",
        "utf16.txt",
        "cp1252.csv",
        "merged-raters.xlsx",
        "r-write-table.tsv",
        "some-percent.csv " + " ".join(f"--label score:{n}%={n}" for n in range(5, 100, 10)),
    ],
)
def test_sample_file_yields_expected_slope(run_cli, file_name):
    assert get_coefficients(run_cli(f"fit {file_name} {FIT_ARGUMENTS}"))["score"] == EXPECTED_SLOPE


def test_converted_file_yields_expected_slope(run_cli):
    clean_table = pd.read_csv("clean.csv")
    Path("cr.jsonl").write_bytes(
        clean_table.to_json(orient="records", lines=True).replace("\n", "\r").encode()
    )
    clean_table.assign(log=["x" * 200_000, *[""] * (len(clean_table) - 1)]).to_csv("long.csv")
    pyreadstat.write_sav(clean_table, "spss.sav")
    for file_name in ["cr.jsonl", "long.csv", "spss.sav"]:
        assert (
            get_coefficients(run_cli(f"fit {file_name} {FIT_ARGUMENTS}"))["score"] == EXPECTED_SLOPE
        )


@pytest.mark.parametrize(
    ("file_name", "note"),
    [
        ("utf16.txt", "Its text is UTF-16."),
        ("cp1252.csv", "Its text is Windows-1252."),
        ("merged-raters.xlsx", "rater: filled 144 cells from merged ones."),
    ],
)
def test_reading_assumptions_are_reported(run_cli, file_name, note):
    assert note in get_reading_notes(run_cli(f"fit {file_name} {FIT_ARGUMENTS}"))


@pytest.mark.parametrize(
    ("arguments", "row_count", "expected"),
    [
        (
            "twelve-trials.csv --wide '{name}{trial}' --formula 'happy ~ trial + (1|id)'",
            240,
            {"trial": 0.029196},
        ),
        (
            "loop-and-merge.csv --wide '{trial}_{name}' --rename Q5_1=joy "
            "--formula 'joy ~ trial + (1|ResponseId)'",
            240,
            {"trial": 0.01958},
        ),
        (
            "jspsych.csv --formula 'response.joy ~ hope + (1|subject)' "
            "--where \"trial_type == 'survey-likert'\"",
            96,
            {"Intercept": 3.96875, "hope[low]": -0.59375, "hope[mid]": -0.5625},
        ),
        ("first-row.csv --formula 'happy ~ cond'", 10, {"Intercept": 5, "cond[win]": 0.6}),
    ],
)
def test_fit_includes_all_data_rows(run_cli, arguments, row_count, expected):
    output = run_cli(f"fit {arguments}")
    assert output["rows"] == row_count
    assert {term: get_coefficients(output)[term] for term in expected} == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            f"{REVERSED_FIT_COMMAND} {format_reverse_labels('')}",
            r"rating pride.*dose.*--label pride:\d=\d",
        ),
        (
            f"fit missing-99.csv {FIT_ARGUMENTS} --missing 99",
            "rating pride.*score.*--missing pride:99",
        ),
        (f"fit missing-99.csv {FIT_ARGUMENTS} --missing prid:99", "unknown column 'prid'"),
        ("fit multi-select.csv --formula 'joy ~ cond + langs'", r"1\.3, or .*1 and 3.*C\(langs\)"),
        ("fit multi-select.csv --formula 'joy ~ cond + langs' --decimal .", r"'1,3'.*C\(langs\)"),
        (f"fit some-percent.csv {FIT_ARGUMENTS}", r"row 3: score: '85%' may be 0\.85 or 85"),
        ("fit chords.csv --formula 'pride ~ geno'", "always 'aa'.*--verbatim geno"),
        ("predict outcome-column.csv --theory lottery", "--rename outcome=won"),
        ("predict uncalculated.xlsx --theory lottery", "won: '=C2.2'.*never been calculated"),
        ("predict placeholder-zero.xlsx --theory lottery", "never been calculated"),
        ("explain sad-column.csv --theory lottery", "--rename sad=felt.sad"),
        ("predict pot-with-comma.yaml", "line 2: the comma in 10,000"),
        (f"fit clean.csv {FIT_ARGUMENTS} --out merged-prize.xlsx", "must end in .json"),
        (f"fit clean.csv {FIT_ARGUMENTS} --tidy t.sav", "a table can be saved as"),
    ],
)
def test_ambiguous_input_raises_without_modifying_files(run_cli, command, message):
    original_contents = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=message):
        run_cli(command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_contents


def test_suggested_options_resolve_ambiguous_input(run_cli):
    assert get_coefficients(run_cli(f"{REVERSED_FIT_COMMAND} {format_reverse_labels('pride:')}"))[
        "dose"
    ] == pytest.approx(0.577, abs=1e-3)
    output = run_cli(f"fit missing-99.csv {FIT_ARGUMENTS} --missing pride:99")
    assert output["rows"] == 167
    assert "pride: took 99 as blank in 1 cell." in get_reading_notes(output)
    output = run_cli("fit multi-select.csv --formula 'joy ~ cond + C(langs)'")
    assert sum("langs" in term for term in get_coefficients(output)) == 4
    assert "C(langs)[1,3]" in get_coefficients(output)
    output = run_cli("predict outcome-column.csv --theory lottery --rename outcome=won")
    assert get_happiness(output) == pytest.approx(
        [predict_lottery(won=100)["happy"], predict_lottery(won=25)["happy"]]
    )
    output = run_cli("predict outcome-column.csv --theory lottery --keep outcome")
    assert output[0]["notes"] == "won is not given, and taken as unknown."


@pytest.mark.parametrize(
    ("text", "keywords", "flags"),
    [
        ("payout\n25\n60\n", {"rename": {"payout": "won"}}, "--rename payout=won"),
        ("Amount won\n25\n", {"rename": {"Amount won": "won"}}, "--rename 'Amount won=won'"),
        ("wonn,said\n25,oh\n", {"keep": "wonn"}, "--keep wonn"),
        ("won;said\n25.000;oh\n", {"decimal": "won:."}, "--decimal won:."),
    ],
)
def test_suggested_option_works_as_keyword_and_flag(run_cli, text, keywords, flags):
    Path("t.csv").write_text(text)
    scenario = {"theory": "lottery", "situation": EXAMPLE_WHEEL}
    ((keyword, value),) = keywords.items()
    with pytest.raises(InputError, match=re.escape(f"{keyword}={value!r}")):
        laytheory.predict("t.csv", **scenario)
    expected = laytheory.predict("t.csv", **scenario, **keywords).to_frame().happiness

    command = "predict t.csv --scenario wheel.yaml"
    try:
        message = run_cli(command)[0]["error"]
    except InputError as error:  # An error in a heading rejects the whole table.
        message = str(error)
    assert flags in message
    assert get_happiness(run_cli(f"{command} {flags}")) == pytest.approx(list(expected))


def test_statistic_like_rater_and_text_trial_are_data(run_cli):
    output = run_cli(
        "fit rater-named-max.csv --wide '{name}.{trial}' --formula 'pride ~ score + (1|name)'"
    )
    assert output["groups"] == {"name": 7}
    output = run_cli(
        "fit named-conditions.csv --wide '{name}_{trial}' --formula 'happy ~ trial + (1|id)'"
    )
    assert list(get_coefficients(output)) == ["Intercept", "trial[win10]", "trial[win50]"]


def test_spelling_merges_are_reported_and_disabled_by_verbatim(run_cli):
    command = "fit chords.csv --formula 'pride ~ score + chord + (1|rater)'"
    merged, verbatim = run_cli(command), run_cli(f"{command} --verbatim chord")
    assert all(
        fragment in get_reading_notes(merged) for fragment in ["merged 'C", "--verbatim chord"]
    )
    assert len(get_coefficients(verbatim)) == len(get_coefficients(merged)) + 1
    merged, verbatim = (
        run_cli(f"fit case-sensitive-ids.csv {FIT_ARGUMENTS} {extra_arguments}")
        for extra_arguments in ["", "--verbatim rater"]
    )
    assert "--verbatim rater" in get_reading_notes(merged)
    assert (merged["groups"], verbatim["groups"]) == ({"rater": 23}, {"rater": 24})


def test_declared_categories_preserve_order(run_cli):
    table = pd.read_csv("clean.csv").assign(dose=lambda t: t.index % 3 + 1)
    means = table.groupby("dose").pride.mean()
    expected = {
        "Intercept": means[3],
        "dose[1]": means[1] - means[3],
        "dose[2]": means[2] - means[3],
    }
    text_table = table.astype({"dose": str})
    text_table.assign(dose=pd.Categorical(text_table.dose, [*"312"])).to_parquet("dose.parquet")
    for source in [
        table.assign(dose=pd.Categorical(table.dose, [3, 9, 1, 2])),
        pl.from_pandas(text_table).cast({"dose": pl.Enum([*"312"])}),
        "dose.parquet",
    ]:
        fit = laytheory.fit(source, "pride ~ dose", scale="1..7", where="dose < 4")
        assert list(get_coefficients(fit.to_data())) == list(expected)
        assert get_coefficients(fit.to_data()) == pytest.approx(expected)
    assert laytheory.predict(theory=fit, situation={"dose": 3})["pride"] > 1


def test_column_profile_preserves_underscored_identifier(run_cli):
    profile = summarize_columns("underscored-id.csv", ReadOptions(wide="{name}_{trial}"))
    roles = {column["name"]: column["role"] for column in profile["columns"]}
    assert roles.keys() == {"participant_id", "happy", "win", "trial"}
    assert roles["participant_id"] == "rater"


@pytest.mark.parametrize("heading", ["prize", "winnings", "Win", "payout"])
def test_misnamed_outcome_column_raises_rename_hint(run_cli, heading):
    table = pd.read_csv("outcome-column.csv").rename(columns={"outcome": heading})
    for frame in [table, table.assign(won=None)]:
        with pytest.raises(InputError, match=f"rename={{'{heading}': 'won'}}"):
            laytheory.predict(frame, theory="lottery")
    results = laytheory.predict(table.assign(**{heading: [1, 2]}), theory="lottery")
    assert results.notes == ["In 2 rows, won is not given, and taken as unknown."]


def test_misnamed_opponent_column_raises_rename_hint(run_cli):
    Path("games.csv").write_text("game,pot,player,partner\nsplit-or-steal,100,split,steal\n")
    with pytest.raises(InputError, match="--rename partner=opponent"):
        run_cli("predict games.csv --theory game")


def test_merged_prize_cell_is_filled(run_cli):
    output = run_cli("predict merged-prize.xlsx --scenario wheel.yaml")
    assert output[1]["happiness"] == pytest.approx(
        predict_lottery([{"said": output[1]["said"]}], won=100)["happy"]
    )


def test_thousands_separator_is_unambiguous_only_for_dollars(run_cli):
    unitless, dollars, cents, euros = run_cli("predict currency.csv --theory game")
    situation = {"game": "split-or-steal", "pot": 10_000, "player": "split", "opponent": "steal"}
    expected = laytheory.predict(theory="game", situation=situation).means
    for row in [dollars, cents]:
        assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert all("decimals or thousands" in row["error"] for row in [unitless, euros])


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!"])
@pytest.mark.parametrize("column", ["pride", "rater"])
def test_spreadsheet_error_is_rejected_in_csv_and_xlsx(run_cli, error, column):
    table = pd.read_csv("clean.csv").astype(object)
    table.loc[3, column] = error
    table.to_csv("t.csv", index=False)
    table.to_excel("t.xlsx", index=False, engine="openpyxl")
    for file_name in ["t.csv", "t.xlsx"]:
        with pytest.raises(InputError, match=f"row 5: {column}: '{error}' is a spreadsheet error"):
            run_cli(f"fit {file_name} {FIT_ARGUMENTS}")


def test_parquet_widens_float32_and_rejects_lists(run_cli):
    table = pd.read_csv("clean.csv").assign(x=np.float32([0.1, 0.2] * 84), tags=[[1, 2]] * 168)
    table.to_parquet("t.parquet")
    assert run_cli(f"fit t.parquet {FIT_ARGUMENTS} --where 'x == 0.1'")["rows"] == 84
    assert laytheory.fit(table, FORMULA, where="x == 0.1").rows == 84
    with pytest.raises(InputError, match=r"row 1: tags: .* holds several values"):
        run_cli("fit t.parquet --formula 'pride ~ tags'")


def test_psychopy_none_is_read_as_missing(run_cli):
    output = run_cli("fit psychopy.csv --formula 'slider.response ~ score + (1|participant)'")
    assert output["rows"] == pd.read_csv("psychopy.csv")["slider.response"].count()
    assert "took None as blank" in get_reading_notes(output)


def test_participant_join_matches_pandas_merge(run_cli):
    output = run_cli(
        "fit factorial.csv --join participants.csv --on 'rater=Participant id' "
        "--where \"Status == 'APPROVED'\" --formula 'joy ~ Age + (1|rater)'"
    )
    assert (output["rows"], output["groups"]) == (240, {"rater": 20})
    people = pd.read_csv("participants.csv").query("Status == 'APPROVED'")
    merged = pd.read_csv("factorial.csv").merge(people, left_on="rater", right_on="Participant id")
    expected = laytheory.fit(merged, "joy ~ Age + (1|rater)").to_data()
    assert get_coefficients(output) == pytest.approx(get_coefficients(expected))


@pytest.mark.parametrize("load_table", [pd.read_csv, pl.read_csv, Path])
def test_dataframe_and_file_give_equal_predictions(run_cli, load_table):
    path = REPOSITORY_ROOT / "examples/spins.csv"
    predictions = laytheory.predict(load_table(path), theory="lottery").to_frame()
    assert list(predictions.happiness) == get_happiness(run_cli(f"predict {path} --theory lottery"))


def test_output_format_follows_extension(run_cli):
    run_cli(f"fit clean.csv {FIT_ARGUMENTS} --tidy t.xlsx --raters r.xlsx")
    run_cli(f"fit clean.csv {FIT_ARGUMENTS} --tidy t.parquet --raters r.json")
    expected = pd.read_csv("clean.csv")[["pride", "score", "rater"]]
    for actual in [pd.read_excel("t.xlsx", engine="openpyxl"), pd.read_parquet("t.parquet")]:
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False)
    assert openpyxl.load_workbook("r.xlsx").active.max_row == 25
    assert len(json.loads(Path("r.json").read_text())) == 24


@pytest.mark.skipif(os.name != "posix", reason="needs permissions")
@pytest.mark.parametrize(
    "command", [f"fit clean.csv {FIT_ARGUMENTS}", "predict merged-prize.xlsx --scenario wheel.yaml"]
)
def test_output_permissions_are_preserved_and_enforced(run_cli, command):
    (output_path := Path("out.json")).write_text("old")
    output_path.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        run_cli(f"{command} --out out.json")
    assert output_path.read_text() == "old"
    output_path.chmod(0o600)
    run_cli(f"{command} --out out.json")
    assert json.loads(output_path.read_text())
    assert stat.S_IMODE(output_path.stat().st_mode) == 0o600


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("output_arguments", [[], ["--out", "x.xlsx"], ["--out", "x.parquet"]])
def test_write_failure_prints_single_error_line(run_cli, output_arguments):
    import resource

    command = [
        sys.executable,
        "-m",
        "laytheory",
        "predict",
        REPOSITORY_ROOT / "examples/spins.csv",
        *output_arguments,
    ]
    with Path("printed").open("w") as stdout_file:
        process = subprocess.run(
            [*command, "--theory", "lottery"],
            stdout=stdout_file,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        )
    assert (process.returncode, len(process.stderr.splitlines())) == (2, 1), process.stderr
    assert "cannot write" in process.stderr
    assert not [*Path().glob("x.*"), *Path().glob(".x.*")]
