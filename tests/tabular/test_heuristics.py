"""Tests that each heuristic drops or changes data only with evidence, and reports the change."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from helpers import EXAMPLE_WHEEL, get_estimates, predict_lottery, simulate_rating_study

import laytheory
from laytheory import InputError
from laytheory.fitting.column_profile import summarize_columns
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.source import TableFile

TABLE = simulate_rating_study(np.random.default_rng(3), rater_count=8, trial_count=4)
FORMULA = "happy ~ win + mood + (1 | rater)"
CLEAN_ESTIMATES = get_estimates(laytheory.fit(TABLE, FORMULA))
WIDE_TABLE = TABLE.pivot(index="rater", columns="item", values=["happy", "win", "mood"])
WIDE_TABLE.columns = [f"{name}_{item + 1}" for name, item in WIDE_TABLE.columns]
WIDE_OPTIONS = {"wide": "{name}_{trial}"}


def make_table_file(table, name="t.csv", footer="", **options):
    text = table if isinstance(table, str) else table.to_csv(**{"index": False} | options)
    return TableFile(name, (text + footer).encode())


def get_reading_notes(fit):
    return "\n".join(fit.to_data()["understood"])


def matches_clean_fit(fit):
    return get_estimates(fit) == pytest.approx(CLEAN_ESTIMATES)


def test_summary_row_is_skipped_only_when_verified():
    total_row = f"Total,,{TABLE.win.sum():.2f},,{TABLE.happy.sum()},\n"
    assert matches_clean_fit(laytheory.fit(make_table_file(TABLE, footer=total_row), FORMULA))
    ambiguous_file = make_table_file(TABLE, footer="Mean,1,50,calm,4,4\n")
    with pytest.raises(InputError, match=r"row 34: the row 'Mean'.*summary_rows=1"):
        laytheory.fit(ambiguous_file, FORMULA)
    assert matches_clean_fit(laytheory.fit(ambiguous_file, FORMULA, summary_rows=1))
    assert laytheory.fit(ambiguous_file, FORMULA, summary_rows=0).rows == len(TABLE) + 1
    with pytest.raises(InputError, match="the row 'Max' may be data"):
        laytheory.describe(make_table_file("name,happy,sad\nAnn,7,1\nBo,2,7\nCy,3,3\nMax,7,7\n"))


def test_first_row_of_text_is_read_as_data():
    text = "ResponseId,cond,happy\n" + "R_a,win,Very\nR_b,lose,No\nR_c,win,No\n" * 2
    assert (
        laytheory.fit(make_table_file(text), "happy ~ cond", labels={"No": 1, "Very": 5}).rows == 6
    )


def test_na_is_missing_only_with_evidence():
    table = TABLE.replace({"wry": "NA"})
    with pytest.raises(InputError, match=r"mood: 'NA' may be a blank.*verbatim='mood'"):
        laytheory.fit(make_table_file(table), FORMULA)
    expected_row_count = (table.mood != "NA").sum()
    r_export = table.to_csv(index=False, quoting=2).replace('"NA"', "NA")
    assert laytheory.fit(make_table_file(r_export), FORMULA).rows == expected_row_count
    assert (
        laytheory.fit(make_table_file(table, footer="r1,0,NA,calm,1,1\n"), FORMULA).rows
        == expected_row_count
    )
    assert (
        laytheory.fit(make_table_file(table), FORMULA, missing={"mood": "NA"}).rows
        == expected_row_count
    )
    assert laytheory.fit(make_table_file(table), FORMULA, verbatim="mood").rows == len(table)


def test_invalid_unused_cells_are_ignored():
    invalid_columns = {
        "cost": "1,250",
        "langs": "1,3",
        "error": "#REF!",
        "share": ["5%", "70"] * 16,
    }
    table = make_table_file(
        TABLE.assign(**invalid_columns), footer='test,0,"1,250",NA,#REF!,1,,,,\n'
    )
    assert matches_clean_fit(laytheory.fit(table, FORMULA, where="rater != 'test'"))
    assert {
        column["name"] for column in summarize_columns(table, ReadOptions())["columns"]
    } > invalid_columns.keys()
    extra_columns = {"happy_rt_1": 0, "happy_rt_2": 0, "happy_total": 0, "rater_age": 0, "sad_1": 0}
    wide_file = make_table_file(WIDE_TABLE.assign(**extra_columns, sad_2=0, sad_why=0), index=True)
    assert matches_clean_fit(laytheory.fit(wide_file, FORMULA, **WIDE_OPTIONS))
    assert summarize_columns(wide_file, ReadOptions(**WIDE_OPTIONS))["rows"] == len(TABLE)


def test_text_label_among_numbered_trials_is_ambiguous():
    table = WIDE_TABLE.assign(happy_practice=1, win_practice=5, mood_practice="calm")
    with pytest.raises(InputError, match="happy_practice may be trials like happy_1"):
        laytheory.fit(
            table.rename(columns={"win_practice": "a", "mood_practice": "b"}),
            FORMULA,
            **WIDE_OPTIONS,
        )
    assert matches_clean_fit(laytheory.fit(table, FORMULA, trials="certain", **WIDE_OPTIONS))
    assert laytheory.fit(table, FORMULA, trials="all", **WIDE_OPTIONS).rows == 40
    assert laytheory.fit(table, FORMULA, trials=[1, 2, 4], **WIDE_OPTIONS).rows == 24


@pytest.mark.parametrize(
    ("headings", "pattern", "expected"),
    [
        ("q1_10 q1_50 q1_none", "{name}_{trial}", ["10", "50", "none"]),
        ("q1_win q1_big_win q1_lose", "{name}_{trial}", ["win", "big_win", "lose"]),
        ("q1_1 q1_2 q1_2_TEXT q1_mean", "{name}_{trial}", [1, 2]),
        ("q11 q12 q13 q21", "{name}{trial}", [1, 2, 3]),
        ("q11 q12 q101 q102", "{name}{trial}", "q101, q102 may be trials"),
        ("q11 q12 q111 q112", "{name}{trial}", "q111, q112 may be trials"),
        ("q1.1 q1.1.5 q1.2", "{name}.{trial}", r"q1\.1\.5 may be trials"),
        ("q1_10 q1_50 q1_lose_10 q1_lose_50", "{name}_{trial}", "q1_lose_50 may be trials"),
        ("q1_kind q1_rude q1_mean", "{name}_{trial}", "q1_mean may be trials"),
    ],
)
def test_wide_pattern_selects_expected_trials(rng, headings, pattern, expected):
    table = pd.DataFrame({heading: rng.integers(1, 8, 6) for heading in headings.split()})
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            laytheory.fit(table, "q1 ~ trial", wide=pattern)
    else:
        assert list(laytheory.fit(table, "q1 ~ trial", wide=pattern).tidy.trial[::6]) == expected


def test_wide_table_counts_people_and_recodes_per_trial():
    table = WIDE_TABLE.assign(happy_2=10 - WIDE_TABLE.happy_2)
    reversed_labels = {"happy_2": {n: 10 - n for n in range(1, 10)}}
    assert matches_clean_fit(laytheory.fit(table, FORMULA, labels=reversed_labels, **WIDE_OPTIONS))
    table.loc["r1", ["happy_1", "happy_3"]] = -9
    fit = laytheory.fit(table, FORMULA, where="rater != 'r0'", missing=-9, **WIDE_OPTIONS)
    assert "happy: took -9 as blank in 2 cells of 1 person." in get_reading_notes(fit)
    assert "They come from 1 person, of whom 1 has no row left." in get_reading_notes(fit)
    assert "They come from 1 person, of whom 0 have no row left." in get_reading_notes(fit)


@pytest.mark.parametrize(
    ("cells", "delimiter", "is_ambiguous"),
    [
        ("1 2 3 1,3", ";", True),
        ("0 1 2 0,2", ",", True),
        ("21 25 21,25 25", "\t", True),
        ("1,2 2,3 1,3 3,1", ",", True),
        ("1 1,5 2 2,5", ";", False),
        ("0,5 1 1,5 2", ",", False),
        ("1 2 1,3 2,05", ",", False),
    ],
)
def test_decimal_commas_are_distinguished_from_multiselect(cells, delimiter, is_ambiguous):
    table = make_table_file(TABLE.assign(x=cells.split() * 8), sep=delimiter)
    if is_ambiguous:
        with pytest.raises(InputError, match="or the choices"):
            laytheory.fit(table, "happy ~ x")
    else:
        expected = list(map(float, cells.replace(",", ".").split()))
        assert list(laytheory.fit(table, "happy ~ x").tidy.x[:4]) == expected


def test_conflicting_value_labels_raise_input_error(tmp_path):
    table = pd.DataFrame({"x_1": [1, 2] * 3, "x_2": [2, 1] * 3, "y_1": range(6), "y_2": 1})
    labels = {"x_1": {1: "win", 2: "lose"}, "x_2": {1: "lose", 2: "win"}}
    pyreadstat.write_sav(table, path := tmp_path / "t.sav", variable_value_labels=labels)
    with pytest.raises(InputError, match="x: 2 is labelled both 'lose' and 'win'"):
        laytheory.fit(path, "y ~ x", **WIDE_OPTIONS)
    assert summarize_columns(path, ReadOptions(**WIDE_OPTIONS))["rows"] == 12


def test_decimal_mark_is_configurable_per_column():
    table = TABLE.assign(a=[f"{n},250" for n in TABLE.sad], b=[f"{n},500" for n in TABLE.item + 1])
    with pytest.raises(InputError, match=r"'a:\.' if it is \d250, or .*'a:,' if it is \d\.250"):
        laytheory.fit(make_table_file(table), "happy ~ a + b")
    tidy = laytheory.fit(make_table_file(table), "happy ~ a + b", decimal=["a:,", "b:."]).tidy
    assert (list(tidy.a), tidy.b[0]) == (list(TABLE.sad + 0.25), 1500)
    float_table = TABLE.assign(win=TABLE.win + 1.001).round(3).astype({"win": object})
    assert list(laytheory.fit(float_table, FORMULA, decimal=",").tidy.win) == list(float_table.win)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (
            "abs(win - mean(win)) <= 1.2 * sd(win)",
            lambda w, _: (w - w.mean()).abs() <= 1.2 * w.std(),
        ),
        (
            "abs(win - mean(win, rater)) < sd(win, rater)",
            lambda w, by: (w - by.transform("mean")).abs() < by.transform("std"),
        ),
        ("log(win) > median(log(win))", lambda w, _: w > w.median()),
    ],
)
def test_where_filters_by_column_statistics(where, expected):
    prefiltered = TABLE[TABLE.item > 0]
    expected_wins = prefiltered.win[expected(prefiltered.win, prefiltered.groupby("rater").win)]
    fit = laytheory.fit(make_table_file(TABLE), "happy ~ win", where=["item > 0", where])
    assert 3 < len(expected_wins) < len(prefiltered)
    assert list(fit.tidy.win) == list(expected_wins)


def test_join_matches_rows_and_rejects_ambiguity():
    people = pd.DataFrame({"rater": [f"R{n}" for n in range(7)], "age": range(20, 27)})
    fit = laytheory.fit(TABLE, "happy ~ age + (1 | rater)", join=people)
    assert list(fit.tidy.age) == list(np.repeat(range(20, 27), 4))
    assert "1 value of rater, in 4 rows, is not in the table" in get_reading_notes(fit)
    for table, message in [
        (pd.concat([people, people[:1]]), "R0 is also in row 1"),
        (people.assign(rater=range(7)), "none of the table's keys"),
        (people.rename(columns={"age": "ages"}), "Did you mean 'ages'"),
        (people.assign(win=1), r"own\.win .* joined\.win"),
    ]:
        with pytest.raises(InputError, match=message):
            laytheory.fit(TABLE, "happy ~ age + win", join=table, on="rater")
    prefixed_fit = laytheory.fit(
        TABLE, "happy ~ own.win + joined.win", join=people.assign(win=people.age), on="rater"
    )
    assert (prefixed_fit.tidy["own.win"][0], prefixed_fit.tidy["joined.win"][0]) == (
        TABLE.win[0],
        20,
    )
    items = pd.DataFrame({"n": [1, 2, 3, 4], "size": [5, 1, 9, 2]})
    fit = laytheory.fit(
        WIDE_TABLE,
        "happy ~ size + age",
        join=[people, items],
        on=["rater", "trial=n"],
        **WIDE_OPTIONS,
    )
    assert list(fit.tidy["size"]) == list(np.repeat([5, 1, 9, 2], 7))


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_value_labels_and_missing_codes_are_applied(tmp_path, extension):
    table = TABLE.assign(mood=TABLE.mood.map({"wry": 1, "calm": 2, "tense": 3}))
    table = pd.concat([table, table[:1].assign(happy=99 if extension == "sav" else "a")])
    labels = {"mood": {1: "wry", 2: "calm", 3: "tense"}, "happy": {1: "Not at all", 9: "Very"}}
    write_file, missing_options = {
        "sav": (pyreadstat.write_sav, {"missing_ranges": {"happy": [{"lo": 90, "hi": 99}]}}),
        "dta": (pyreadstat.write_dta, {"missing_user_values": {"happy": ["a"]}}),
    }[extension]
    write_file(
        table, path := tmp_path / f"t.{extension}", variable_value_labels=labels, **missing_options
    )
    fit = laytheory.fit(path, FORMULA)
    expected = laytheory.fit(TABLE, "happy ~ win + C(mood, 'wry') + (1 | rater)")
    assert list(fit.to_frame().term[2:]) == ["mood[calm]", "mood[tense]"]
    assert list(fit.to_frame().estimate) == pytest.approx(list(expected.to_frame().estimate))
    assert "happy: took its missing codes" in get_reading_notes(fit)
    for where in ["mood == 'calm'", "mood == 2"]:
        assert laytheory.fit(path, "happy ~ win", where=where).rows == (TABLE.mood == "calm").sum()
    assert len(laytheory.fit(path, "happy ~ I(mood)").to_records()) == 2


def test_r_workspace_reads_factor_and_labeled_vector(run_cli):
    """The workspace has a number, and a six-row tibble that base R saved with haven's classes."""
    output = run_cli("fit labelled.RData --formula 'joy ~ hope'")
    assert [(row["term"], row["estimate"]) for row in output["coefficients"]] == [
        ("Intercept", pytest.approx(2)),
        ("hope[high]", pytest.approx(4.5)),
    ]
    assert "joy: took its missing codes (99) as blank in 1 cell." in output["understood"]


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_json(),
        json.dumps(TABLE.to_dict("list")),
        json.dumps({"trials": TABLE.to_dict("records")}),
        TABLE.to_json(orient="table"),
    ],
)
def test_json_layouts_match_clean_fit(text):
    assert matches_clean_fit(laytheory.fit(make_table_file(text, "t.json"), FORMULA))


def test_json_objects_in_cells_expand_to_columns():
    nested = TABLE.assign(happy=[{"scales": {"joy": n}} for n in TABLE.happy])
    for source in [
        nested,
        make_table_file(nested.to_json(orient="records", lines=True), "t.jsonl"),
    ]:
        assert matches_clean_fit(
            laytheory.fit(source, FORMULA, rename={"happy.scales.joy": "happy", "happy": "raw"})
        )
    malformed_file = make_table_file('x,response\n1,"{""joy"": 1}"\n2,"{""joy"": "\n')
    with pytest.raises(InputError, match=r"row 3: response\.joy"):
        laytheory.fit(malformed_file, "response.joy ~ x")
    assert "response.joy" in [
        column["term"] for column in summarize_columns(malformed_file, ReadOptions())["columns"]
    ]


def test_space_delimited_r_export_matches_clean_fit():
    text = TABLE.to_csv(sep=" ", index_label=False, quoting=2)
    assert matches_clean_fit(laytheory.fit(make_table_file(text, "t.txt"), FORMULA))


@pytest.mark.parametrize("name", ["t.sas7bdat", "t.mat", "t.csv.gz", "t.feather"])
def test_unsupported_format_raises_input_error(name):
    with pytest.raises(InputError, match=r"files .* are not supported"):
        laytheory.fit(make_table_file("", name), FORMULA)


def test_oversized_file_is_rejected_before_reading(tmp_path):
    with (tmp_path / "t.csv").open("wb") as stream:
        stream.truncate(2**30 + 1)
    with pytest.raises(InputError, match="over 1,024 MB"):
        laytheory.fit(tmp_path / "t.csv", FORMULA)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_encoding_detection_finds_late_non_ascii_text(encoding):
    text = TABLE.assign(note="x" * 40_000).to_csv(index=False) + "r1,0,5,€ Müller,1,1,\n"
    fit = laytheory.fit(TableFile("t.csv", text.encode(encoding)), FORMULA)
    assert ("happy", "mood[€ Müller]") in get_estimates(fit)


def predict_happiness(source, **kwargs):
    predictions = laytheory.predict(source, theory="lottery", situation=EXAMPLE_WHEEL, **kwargs)
    return [prediction["happy"] for prediction in predictions]


def test_workbook_reads_offset_table_and_cached_formulas(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("C2", ["won", "id", "unused"])
        sheet.merge_range("C3:C4", "")
        sheet.write_formula("C3", "=50*2", value=100)
        sheet.write_column("D3", ["a", "b"])
        sheet.write_formula("E3", "=1+1", value="")
    assert predict_happiness(path) == pytest.approx([predict_lottery(won=100)["happy"]] * 2)


def test_horizontally_merged_cells_are_filled(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("A1:D1", "Games that were played")
        sheet.write_row("A2", ["player", "opponent"])
        sheet.merge_range("C2:D2", "pot")
        sheet.merge_range("A3:B3", "steal")
        sheet.merge_range("C3:D3", "1.250,50")
    game = {"game": "split-or-steal"}
    situation = game | {"pot": 1250.5, "player": "steal", "opponent": "steal"}
    (prediction,) = laytheory.predict(path, theory="game", situation=game)
    assert prediction.means == pytest.approx(
        laytheory.predict(theory="game", situation=situation).means
    )


def test_ods_merged_cells_are_filled(tmp_path):
    def format_cell(text, attributes=""):
        start_tag = f'<table:table-cell office:value-type="string" {attributes}>'
        return f"{start_tag}<text:p>{text}</text:p></table:table-cell>"

    rows = [
        format_cell("won") + format_cell("id"),
        format_cell(100, 'table:number-rows-spanned="2"') + format_cell("a"),
        "<table:covered-table-cell/>" + format_cell("b"),
    ]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ["office", "table", "text"]
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as workbook:
        workbook.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        workbook.writestr("META-INF/manifest.xml", "<manifest/>")
        workbook.writestr(
            "content.xml",
            f'<office:document-content {namespaces}><table:table table:name="s">{body}'
            "</table:table></office:document-content>",
        )
    assert predict_happiness(path) == pytest.approx([predict_lottery(won=100)["happy"]] * 2)


def test_predict_applies_codes_and_skips_footer(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,won,said\na,top,\nb,-9,\nc,25,\nEND OF FILE\n")
    happiness = predict_happiness(path, labels={"top": 100}, missing={"won": -9})
    assert happiness == pytest.approx(
        [
            predict_lottery(won=100)["happy"],
            predict_lottery()["happy"],
            predict_lottery(won=25)["happy"],
        ]
    )
    with pytest.raises(InputError, match="-9 may be a real value in any of won, said"):
        predict_happiness(path, missing=-9)
    with pytest.raises(InputError, match=r"t\.csv, row 3: situation > won: -9 is not on the wheel"):
        predict_happiness(path, labels={"top": 100})


def test_outcome_specified_after_first_block_is_accepted():
    table = pd.DataFrame({"won": [None] * 150 + [25], "best": 100})
    assert predict_happiness(table)[-1] == pytest.approx(predict_lottery(won=25)["happy"])


def test_predictor_named_mind_preserves_zero_values():
    table = TABLE.assign(mind=TABLE.item)
    fit = laytheory.fit(table, "happy ~ mind", scale="1..9")
    results = laytheory.predict(pd.DataFrame({"mind": [0, 3]}), theory=fit)
    for result, mind in zip(results, [0, 3], strict=True):
        expected = laytheory.predict(theory=fit, situation={"mind": mind})
        assert result.means == pytest.approx(expected.means)


@pytest.mark.parametrize("verb", [laytheory.predict, laytheory.explain])
def test_dataframe_results_note_unknown_outcomes(verb):
    table = pd.DataFrame({"won": [25, None], "said": ["meh", "yay"]})
    results = verb(table, theory="lottery", situation=EXAMPLE_WHEEL)
    note = "won is not given, and taken as unknown."
    assert [note in result.notes for result in results] == [False, True]
    assert results.notes == ["In 1 row, won is not given, and taken as unknown."]


def test_unknown_outcomes_depend_on_row_theory():
    game = {"game": "split-or-steal", "pot": 1000, "player": "split"}
    table = pd.DataFrame(
        [{"theory": "lottery", "won": 25, **EXAMPLE_WHEEL}, {"theory": "game", **game}]
    )
    assert laytheory.predict(table).notes == [
        "In 1 row, opponent is not given, and taken as unknown."
    ]


def test_polars_lazy_frame_matches_clean_fit():
    assert matches_clean_fit(laytheory.fit(pl.from_pandas(TABLE).lazy(), FORMULA))


@pytest.mark.parametrize("index", [True, False])
def test_split_orient_json_matches_clean_fit(index):
    text = TABLE.to_json(orient="split", index=index, double_precision=15)
    assert matches_clean_fit(laytheory.fit(make_table_file(text, "t.json"), FORMULA))


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"lines": True}])
def test_json_in_text_file_raises_rename_hint(layout):
    text = TABLE.to_json(orient="records", **layout)
    with pytest.raises(InputError, match=r"contains JSON. Rename it to end in \.jsonl"):
        laytheory.fit(make_table_file(text, "jatos_results.txt"), FORMULA)


def test_blank_cells_preserve_prize_probability_alignment():
    header = "prize1,prize2,prize3,chance1,chance2,chance3,won\n"
    with pytest.raises(InputError, match="item 2 is given for only one of prizes and chances"):
        laytheory.predict(pd.read_csv(io.StringIO(header + "0,,100,.5,.5,,0")), theory="lottery")
    rows = header + "0,,100,.5,,.5,0\n0,60,100,,,,0"
    results = laytheory.predict(
        pd.read_csv(io.StringIO(rows)), theory="lottery", situation=EXAMPLE_WHEEL
    )
    assert results[0].means == pytest.approx(
        predict_lottery(prizes=[0, 100], chances=[0.5, 0.5], won=0).means
    )
    assert results[1].means == pytest.approx(predict_lottery(prizes=[0, 60, 100], won=0).means)


@pytest.mark.parametrize("name", ["photo", "said", "trial", "Amount won"])
def test_dataframe_index_is_not_read_as_input(name):
    table = pd.DataFrame({"face.valence": 0.8, "face.arousal": 0.6}, pd.Index([25, 60], name=name))
    assert predict_happiness(table) == pytest.approx(
        predict_happiness(table.reset_index(drop=True))
    )


def test_index_named_after_variable_is_read():
    table = pd.DataFrame({"won": [25, 100], "said": ["meh", "yay"]})
    assert predict_happiness(table.set_index("won")) == pytest.approx(predict_happiness(table))
    renamed = table.set_index("won").rename_axis("payout")
    assert predict_happiness(renamed, rename={"payout": "won"}) == pytest.approx(
        predict_happiness(table)
    )


def test_full_width_digits_parse_as_numbers():
    to_full_width = {ord(character): ord(character) + 0xFEE0 for character in "0123456789.-"}
    full_width_table = TABLE.assign(
        win=[f"{-win:.10f}".translate(to_full_width) for win in TABLE.win]
    )
    expected = get_estimates(laytheory.fit(TABLE.assign(win=-TABLE.win), FORMULA))
    assert get_estimates(
        laytheory.fit(make_table_file(full_width_table), FORMULA)
    ) == pytest.approx(expected)
