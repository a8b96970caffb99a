"""Tests that untidy files give the clean file's fit, or an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import get_estimates, simulate_rating_study

import laytheory
from laytheory import InputError

FORMULA = "happy + sad ~ win + mood + (1 | rater)"
TABLE = simulate_rating_study(np.random.default_rng(2), rater_count=12, trial_count=4)
CLEAN_CSV = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN_CSV.splitlines()
SCALE_LABELS = ["Not at all", "b", "c", "d", "Some, I guess", "f", "g", "h", "Très"]


def join_lines(*lines):
    return "\n".join(lines)


def to_csv(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def build_wide_csv():
    table = TABLE.rename(columns={"happy": "q1"}).pivot(index="rater", columns="item")
    table.columns = [f"{name}.{trial}" for name, trial in table.columns]
    return to_csv(table.assign(**{"comment.1": "x", "q1.total": 30}), index=True)


def fit_text(tmp_path, text, options, formula=FORMULA):
    (tmp_path / "ratings.csv").write_bytes(text.encode(options.get("encoding", "utf-8")))
    return laytheory.fit(tmp_path / "ratings.csv", formula, **options)


def assert_matches_clean_fit(fit):
    assert fit.rows == len(TABLE)
    for statistic in ("estimate", "se"):
        assert get_estimates(fit, statistic) == pytest.approx(
            get_estimates(laytheory.fit(TABLE, FORMULA), statistic)
        )


QUALTRICS_IMPORT_ROW = ",".join(['"{""ImportId"":""QID""}"'] * 6)
EQUIVALENT_FILES = {
    "crlf": (CLEAN_CSV.replace("\n", "\r\n"), {}),
    "cr": (CLEAN_CSV.replace("\n", "\r"), {}),
    "bom": ("\ufeff" + CLEAN_CSV, {}),
    "tabs": (to_csv(TABLE, sep="\t"), {}),
    "decimal commas": (to_csv(TABLE, sep=";", decimal=","), {}),
    "quoted decimal commas": (to_csv(TABLE, decimal=","), {}),
    "title": (join_lines("Study 2: happy, sad", "Exported today,,,,,", "", CLEAN_CSV), {}),
    "empty rows": (join_lines(HEADER, "", ",,,,,", *ROWS, "  ", "END OF FILE"), {}),
    "joined files": (join_lines(HEADER, *ROWS[:9], HEADER, *ROWS[9:]), {}),
    "spaces and case": (join_lines(HEADER.upper(), *ROWS).replace(",", " , "), {}),
    "a level as a sentence": (CLEAN_CSV.replace("calm", "Calm.", 1), {}),
    "index column": (to_csv(TABLE, index=True), {}),
    "trailing commas": (CLEAN_CSV.replace("\n", ",\n"), {}),
    "qualtrics": (
        join_lines(
            HEADER, 'Who,Item,"Won, in $",Mood,"How\nhappy?",Sad?', QUALTRICS_IMPORT_ROW, *ROWS
        ),
        {},
    ),
    "old qualtrics": (
        join_lines(HEADER.replace("item", "V1"), "Who,ResponseID,Won,Mood,Happy?,Sad?", *ROWS),
        {},
    ),
    "blanks": (join_lines(CLEAN_CSV, "r1,0,NA,calm,1,1", "r1,0,5,,1,1", "r1,0,5,calm,n/a,"), {}),
    "missing codes": (
        join_lines(CLEAN_CSV, "r1,0,5,calm,-99,Don't know"),
        {"missing": [-99, "don't know"]},
    ),
    "labels": (
        to_csv(TABLE.assign(happy=[SCALE_LABELS[n - 1] for n in TABLE["happy"]])),
        {
            "labels": {word.lower(): n for n, word in enumerate(SCALE_LABELS, 1)},
            "encoding": "cp1252",
        },
    ),
    "identifiers": (
        to_csv(TABLE.assign(rater=["0" * int(r[1:]) + "7" for r in TABLE["rater"]])),
        {},
    ),
    "exclusions": (
        join_lines(CLEAN_CSV, "test,0,junk,calm,1,1", "r1,99,5,calm,1,1"),
        {"where": ["rater != 'test'", "item < 10"]},
    ),
    "codes as floats": (join_lines(CLEAN_CSV, "r1,0,5,calm,-99.0,-99.00"), {"missing": "-99"}),
    "a code that is a rater": (CLEAN_CSV.replace("r1,", "-9,"), {"missing": "-9"}),
    "a label that is a category": (CLEAN_CSV, {"labels": {"calm": 4}}),
    "rater spelling variants": (
        CLEAN_CSV.replace("r1,", "R1,", 2).replace("r2,", "2.0,", 2).replace("r2,", "2,"),
        {},
    ),
    "summary rows": (join_lines(CLEAN_CSV, "Mean,1.5,50,calm,4.1,3.9", "SD,1,18,calm,1.5,1.4"), {}),
    "true and false": (
        join_lines(to_csv(TABLE.assign(done=True)), "r1,0,5,calm,1,1,FALSE"),
        {"where": "done != False"},
    ),
    "conditions ignore case": (
        CLEAN_CSV.replace("calm", "CALM"),
        {"where": "mood in ['calm', 'Wry', 'tense']"},
    ),
    "wide": (build_wide_csv(), {"wide": "{name}.{trial}", "rename": {"Q1": "happy"}}),
}


@pytest.mark.parametrize(("text", "options"), EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_equivalent_file_matches_clean_fit(tmp_path, text, options):
    assert_matches_clean_fit(fit_text(tmp_path, text, options))


def test_workbook_parquet_and_dataframes_match_clean_fit(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as workbook:
        pd.DataFrame({"about": ["this study"]}).to_excel(workbook, sheet_name="Notes")
        TABLE.to_excel(workbook, sheet_name="Data", startrow=2, startcol=1, index=False)
    TABLE.to_parquet(tmp_path / "table.parquet")
    frames = [pl.from_pandas(TABLE), TABLE.convert_dtypes(), TABLE.set_index("rater")]
    for source in [tmp_path / "book.xlsx", tmp_path / "table.parquet", *frames]:
        assert_matches_clean_fit(laytheory.fit(source, FORMULA))


def test_multiple_files_are_stacked_with_source_column(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    files[0].write_text(to_csv(TABLE[:26][TABLE.columns[::-1]], sep=";", decimal=","))
    TABLE[26:].to_parquet(files[1])
    fit = laytheory.fit(files, FORMULA)
    assert_matches_clean_fit(fit)
    assert "1 values of rater occur in several files" in "\n".join(fit.frame.table.notes)
    per_file_fit = laytheory.fit(files, "happy ~ source + (1 | source:rater)")
    assert per_file_fit.to_data()["groups"] == {"source:rater": 13}


@pytest.mark.parametrize(
    "names", [["1.1", "1.10", "1.2"], ["20/20", "50/50", "80/20"], ["11", "1_1", "2"]]
)
def test_number_like_categories_preserve_labels(tmp_path, names):
    text = to_csv(TABLE.replace(dict(zip(["calm", "tense", "wry"], names, strict=True))))
    fit = fit_text(tmp_path, text, {}, "happy ~ 0 + C(mood)")
    assert [term for _, term in get_estimates(fit)] == [f"C(mood)[{name}]" for name in names]


def test_report_counts_rows_per_exclusion(tmp_path):
    text = join_lines(CLEAN_CSV, "r1,0,,calm,1,1", "", "r1,0,5,calm,,1")
    report = repr(fit_text(tmp_path, text, {"where": ["item != 3", "rater not in ['r0', 'r2']"]}))
    for note in [
        "Read 50 rows",
        "Skipped empty rows: 2",
        "Dropped 12 rows where item != 3 does not hold",
        "Dropped 6 rows where rater not in",
        "Dropped 1 row where win is blank (the first: ",
        "happy is blank in 1 rows",
        "mood is text: ",
    ]:
        assert note in report


INVALID_FILES = {
    "empty": ("", {}, "the table is empty"),
    "no rows": (HEADER, {}, "no rows under its header"),
    "word": (
        join_lines(CLEAN_CSV, "r1,0,5,calm,lots,1"),
        {},
        "row 51: happy: 'lots' is not a number",
    ),
    "typo": (
        join_lines(CLEAN_CSV, "r1,0,5o,calm,1,1"),
        {},
        "row 51: win: '5o' is text in a column of numbers",
    ),
    "infinity": (join_lines(CLEAN_CSV, "r1,0,inf,calm,1,1"), {}, "row 51: win: 'inf'"),
    "long row": (
        join_lines(CLEAN_CSV, "r1,0,5,5,calm,1,1"),
        {},
        "row 51: the row has 7 cells, but the header has 6",
    ),
    "short row": (join_lines(CLEAN_CSV, "r1,0,calm,1,1"), {}, "row 51: the row has 5 cells"),
    "open quote": (join_lines(HEADER, 'r1,0,5,"calm,1,1', *ROWS), {}, "row 2: a quotation mark"),
    "duplicate columns": (CLEAN_CSV.replace("item", "win"), {}, "columns 2, 3 are all called win"),
    "comma": ("rater;win;mood;happy;sad\na;1,250;x;1;1", {}, "decimals or thousands"),
    "point": ("rater;win;mood;happy;sad\na;1.250;x;1;1", {}, "decimals or thousands"),
    "pattern": (CLEAN_CSV, {"wide": "{name}_{trial}"}, "no requested column matches"),
    "condition": (CLEAN_CSV, {"where": "mood = calm"}, "where: .* cannot be read"),
    "bare word": (CLEAN_CSV, {"where": "mood == calm"}, "unknown column 'calm'"),
}


@pytest.mark.parametrize(("text", "options", "message"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_malformed_or_ambiguous_file_raises_input_error(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        fit_text(tmp_path, text, options)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.csv", "encoding='cp1251'"), ("a.xlsx", "cannot be read"), ("a.parquet", "cannot be read")],
)
def test_content_mismatching_extension_raises_input_error(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"happy,caf\x81\n1,2")
    with pytest.raises(InputError, match=message):
        laytheory.fit(tmp_path / name, FORMULA)


@pytest.mark.parametrize("library", [pd, pl])
def test_add_appraisals_supports_varying_prize_counts(library):
    columns = {"a": [0, 10], "b": [50, 20], "c": [100, None], "p": [0.5, 0.75], "q": [0.3, 0.25]}
    table = library.DataFrame(columns | {"r": [0.2, None], "won": [50, 10]})
    appraised = laytheory.add_appraisals(table, [*"abc"], [*"pqr"], "won")
    assert list(appraised["prediction_error"]) == pytest.approx([15, -2.5])
    with pytest.raises(InputError, match=r"row 1: won: 0\.5 is not on the wheel"):
        laytheory.add_appraisals(table, [*"abc"], [*"pqr"], "p")
