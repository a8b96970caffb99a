"""Tests of `where`, of `where` on a joined table, of `fill`, and of a sheet for each file."""

from pathlib import Path

import pandas as pd
import pytest

import laytheory
from laytheory import InputError

CASES_DIRECTORY = Path(__file__).parent / "cases"
BASE_TABLE = pd.read_csv(CASES_DIRECTORY / "base.csv")
CHECKS_TABLE = pd.read_csv(CASES_DIRECTORY / "join_long_checks.csv")
REDCAP_TABLE = pd.read_csv(CASES_DIRECTORY / "redcap_repeating.csv")
TEXT_ID_TABLE = BASE_TABLE.assign(rater=BASE_TABLE["rater"].map("p{:02}".format))
FORMULA = "joy ~ stake + (1 | rater)"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("trial == 1 or 2", r"trial in \[1, 2\]"),
        ("stake > 0 and (trial == 1 or 2 or -3)", r"trial in \[1, 2, -3\]"),
        ("`mood` != 'sad' and 'calm'", r"`mood` not in \['sad', 'calm'\]"),
        ("trial == (1 or 2)", "not a condition"),
        ("'mood' != 'sad'", "uses no column"),
        ("mood in ['calm', 'sad', 'tnese']", "Did you mean 'tense'"),
        ("mood == 'calm' or 'tnese' == mood", "Did you mean 'tense'"),
        ("mood != 'tnese'", "Did you mean 'tense'"),
        ("mood not in ['sad', 'Clam']", "Did you mean 'calm'"),
        ("mood in ['calm', 'angry']", "unknown value 'angry'"),
        ("mood != ''", r"missing\(mood\)"),
        ("rater not in [3, 'test']", "quotation marks around every value"),
    ],
)
def test_invalid_where_condition_raises_input_error(where, message):
    with pytest.raises(InputError, match=message):
        laytheory.fit(BASE_TABLE, FORMULA, where=where)


def test_misspelled_predictor_value_raises_input_error():
    with pytest.raises(InputError, match="Did you mean 'tense'"):
        laytheory.fit(BASE_TABLE, "joy ~ I(mood == 'sad' | mood == 'tnese')")


@pytest.mark.parametrize(
    ("table", "where", "row_count", "note"),
    [
        (BASE_TABLE, "rater not in [3, 99]", 66, "rater equal to 99."),
        (TEXT_ID_TABLE, "rater not in ['P03', 'p99', 'pO4']", 66, "rater equal to 'p99', 'pO4'."),
        (TEXT_ID_TABLE, "rater in ['p01', 'p02', 'p99']", 12, "rater equal to 'p99'."),
        (BASE_TABLE, "not mood == 'practice'", 72, "mood equal to 'practice'."),
        (BASE_TABLE, ["mood != 'sad'", "mood in ['Calm', 'sad']"], 24, None),
        (BASE_TABLE, ["rater > 3", "rater != 2"], 54, None),
    ],
)
def test_unmatched_compared_values_are_reported(table, where, row_count, note):
    fit = laytheory.fit(table, FORMULA, where=where)
    notes = [line for line in fit.to_data()["understood"] if line.startswith("No row")]
    assert (fit.rows, notes) == (row_count, [f"No row has {note}"] if note else [])


@pytest.mark.parametrize(
    "where",
    [
        ["word == 'neutral'", "abs(valence) <= 50"],
        ["abs(valence) <= 50", "word == 'Neutral'"],
        ["word != 'happy'", "stake > 0", "valence > mean(valence) - 50"],
        ["word == 'neutral' and rater != 2"],
    ],
)
def test_where_filters_lookup_table_before_join(where):
    fit = laytheory.fit(
        BASE_TABLE, "joy ~ valence + (1 | rater)", join=CHECKS_TABLE, on="rater", where=where
    )
    columns = fit.frame.table.columns
    pairs = set(zip(map(int, columns["rater"]), fit.frame.values["valence"], strict=True))
    assert (fit.rows, pairs) == (18, {(1, 3), (3, 10), (4, 0)})


@pytest.mark.parametrize(
    ("where", "message"),
    [("valence > 0", "counted twice"), ("word == 'nuetral'", "Did you mean 'neutral'")],
)
def test_join_rejects_where_without_unique_match(where, message):
    with pytest.raises(InputError, match=message):
        laytheory.fit(BASE_TABLE, FORMULA, join=CHECKS_TABLE, on="rater", where=where)


def test_fill_copies_value_within_key_group(run_cli):
    command = "fit redcap_repeating.csv --formula 'joy ~ group + (1 | record_id)'"
    with pytest.raises(InputError, match="--fill group:KEY"):
        run_cli(command)
    result = run_cli(f"{command} --fill group:record_id")
    assert result["rows"] == 72
    assert result["coefficients"][1]["se"] == pytest.approx(0.657, abs=5e-4)
    assert "group: filled 72 cells within each record_id." in result["understood"]


def test_fill_runs_before_join_and_where():
    doses = pd.DataFrame({"group": ["a", "b"], "dose": [1, 2]})
    options = {"fill": {"group": "record_id"}, "join": doses, "where": "dose == 2"}
    fit = laytheory.fit(REDCAP_TABLE.sample(frac=1, random_state=0), "joy ~ 1", **options)
    assert fit.fits[0].slopes == pytest.approx([BASE_TABLE.query("group == 'b'")["joy"].mean()])


@pytest.mark.parametrize(
    ("fill", "message"),
    [
        ("stake:record_id", "record_id 1 has 1.6 here and 154.6 in the table, row 2"),
        ("group", "COLUMNS:KEY"),
        ("grop:record_id", "Did you mean 'group'"),
    ],
)
def test_invalid_fill_raises_input_error(fill, message):
    with pytest.raises(InputError, match=message):
        laytheory.fit(REDCAP_TABLE, "joy ~ 1", fill=fill)


def test_sheet_option_applies_per_workbook(run_cli):
    for name, rows in [("first", BASE_TABLE[:36]), ("second", BASE_TABLE[36:])]:
        with pd.ExcelWriter(f"{name}.xlsx") as workbook:
            BASE_TABLE[:6].to_excel(workbook, sheet_name="pilot", index=False)
            rows.to_excel(workbook, sheet_name=name, index=False)
    command = f"fit first.xlsx second.xlsx --formula '{FORMULA}' --sheet first --sheet second"
    assert run_cli(command)["rows"] == 72
    with pytest.raises(InputError, match="one sheet for each file"):
        run_cli(f"{command} --sheet pilot")
