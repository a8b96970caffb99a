"""Tests of `tabulate`, with small blocks so that every table spans several."""

import datetime
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import (
    EXAMPLE_WHEEL,
    REPOSITORY_ROOT,
    build_lottery_scenario,
    generate_lottery,
    predict_lottery,
)

import laytheory
from laytheory import InputError, tabulate

READERS = {
    "csv": pd.read_csv,
    "tsv": lambda path: pd.read_csv(path, sep="\t"),
    "xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.read_json(path, lines=True, precise_float=True),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    for module in ["scenario_table", "streaming"]:
        monkeypatch.setattr(f"laytheory.scenario.tables.{module}.FIRST_BLOCK_SIZE", 5)
    monkeypatch.setattr("laytheory.scenario.tables.streaming._RESULTS_PER_BLOCK", 16)
    monkeypatch.chdir(tmp_path)


def save_input_table(frame, extension):
    path = f"in.{extension}"
    if extension == "parquet":
        frame.to_parquet(path)
    elif extension == "jsonl":
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        with open(path, "w") as stream:  # noqa: PTH123
            stream.writelines(json.dumps(row) + "\n" for row in rows)
    elif extension == "xlsx":
        frame.map(lambda cell: str(cell) if type(cell) is list else cell).to_excel(
            path, index=False
        )
    else:
        frame.to_csv(path, sep="\t" if extension == "tsv" else ",", index=False)
    return path


def tabulate_text(text, verb="predict", output_name="out.csv", input_name="in.csv", **options):
    with open(input_name, "wb") as stream:  # noqa: PTH123
        stream.write(text if isinstance(text, bytes) else text.encode())
    summary = tabulate(verb, input_name, output_name, **{"theory": "lottery"} | options)
    return summary, READERS[output_name.partition(".")[2]](output_name)


@pytest.mark.parametrize("output_format", READERS)
@pytest.mark.parametrize("input_format", READERS)
def test_tabulate_matches_predict_for_all_formats(input_format, output_format, rng):
    lotteries = pd.DataFrame([{"prizes": rng.integers(-50, 99, 3).tolist()} for _ in range(40)])
    lotteries["chances"] = [[0.2, 0.3, 0.5]] * len(lotteries)
    lotteries["won"] = [
        prizes[0] if row % 3 else None for row, prizes in enumerate(lotteries.prizes)
    ]
    lotteries["said"] = ["wow", None] * 20
    lotteries["felt.happy"] = [None, 2.5, 7, None] * 10
    expected = laytheory.predict(lotteries, theory="lottery").to_frame()
    lotteries.insert(0, "who", [f"é{row}" for row in range(len(lotteries))])

    summary = tabulate(
        "predict",
        save_input_table(lotteries, input_format),
        f"out.{output_format}",
        theory="lottery",
    )
    output = READERS[output_format](f"out.{output_format}")
    assert (summary.rows, summary.failed, summary.unread) == (40, 0, ["who"])
    assert list(output) == [*lotteries, *expected, "notes", "error"]
    assert output.who.tolist() == lotteries.who.tolist()
    np.testing.assert_allclose(output[list(expected)], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        'prizes,chances,won\n"25, 60, 100","45%, 35%, 20%",$60\n',
        "Prizes,Chances, Won \n25;60;100,.45;.35;.2,60\n",
        "prizes,chances,won\n[25 60 100],0.45|0.35|0.2,60.0\n",
        "prizes;chances;won\n25 60 100;0,45 0,35 0,2;60\n",
        "prize1,prize2,prize3,prize4,chance_1,chance_2,chance_3,won\n25,60,100,,.45,.35,.2,60\n",
        '\ufeffTitle\r\n\r\nwon,prizes,chances,said\r\n60,"25,60,100",".45,.35,.2",NA\r\n,,,\r\n',
        'situation\n"{prizes: [25, 60, 100], chances: [.45, .35, .2], won: 60}"\n',
    ],
)
def test_lottery_cell_formats_are_equivalent(text):
    summary, output = tabulate_text(text)
    assert (summary.rows, summary.failed) == (1, 0)
    assert output.happiness[0] == pytest.approx(predict_lottery(won=60)["happiness"])


def test_cue_heading_variants_map_to_cue_fields():
    _, output = tabulate_text(
        "won,Felt_Happy,Face.Valence,face arousal,face_id\n60,3,-0.5,0.2,a\n",
        situation=EXAMPLE_WHEEL,
    )
    cues = [{"felt": {"happy": 3}}, {"face": {"valence": -0.5, "arousal": 0.2}}]
    assert output.sadness[0] == pytest.approx(predict_lottery(cues, won=60)["sadness"])


def test_tabulate_reports_workbook_errors_and_widens_float32():
    workbook = openpyxl.Workbook()
    for row in [["won"], [25], ["#DIV/0!"]]:
        workbook.active.append(row)
    workbook.save("in.xlsx")
    summary = tabulate("predict", "in.xlsx", "out.csv", theory="lottery", situation=EXAMPLE_WHEEL)
    assert "#DIV/0!" in summary.errors[3]
    frame = pd.DataFrame(
        {"prizes": [np.float32([0.1, 2.5])], "chances": [[0.5, 0.5]], "won": [0.1]}
    )
    assert not tabulate(
        "predict", save_input_table(frame, "parquet"), "out.parquet", theory="lottery"
    ).failed


def test_invalid_world_in_first_row_fails_only_that_row():
    world_path = REPOSITORY_ROOT / "examples/boss-worker.world.yaml"
    text = f"world,observer\nmissing.yaml,boss\n{world_path},boss\n"
    summary, _ = tabulate_text(text, "explain", theory="agents")
    assert (summary.rows, list(summary.errors)) == (2, [2])


def test_point_in_semicolon_file_requires_decimal_option():
    text = "prizes;chances;won\n500 1.000;0,5 0,5;1.000\n"
    assert "decimal='prizes:,'" in tabulate_text(text)[0].errors[2]
    output = tabulate_text(text, decimal=",")[1]
    assert output.happiness[0] == pytest.approx(
        predict_lottery(prizes=[500, 1000], chances=[0.5, 0.5], won=1000)["happy"]
    )


def test_invalid_rows_are_reported_without_affecting_others(rng):
    wins = rng.choice(
        ["25", "60", "7", "x", "25,extra", "{one_of: [25"], 200, p=[0.4, 0.4, *[0.05] * 4]
    )
    rows = "".join(f"{row},{won}\n" for row, won in enumerate(wins))
    summary, output = tabulate_text("id,won\n" + rows, situation=EXAMPLE_WHEEL)
    is_invalid = ~np.isin(wins, ["25", "60"])
    assert output.id.tolist() == list(range(200))
    assert output.error.notna().tolist() == output.happiness.isna().tolist() == is_invalid.tolist()
    assert (summary.failed, list(summary.errors)) == (
        is_invalid.sum(),
        (np.flatnonzero(is_invalid)[:20] + 2).tolist(),
    )
    assert output.happiness[wins == "60"].tolist() == pytest.approx(
        [predict_lottery(won=60)["happy"]] * sum(wins == "60")
    )
    assert "Left over: ['extra']" in output.error[wins == "25,extra"].iloc[0]


def test_jsonl_accepts_scenarios_and_reports_malformed_lines():
    lines = [
        json.dumps(build_lottery_scenario([{"said": "yay"}], won=25)),
        "{oops",
        "[1]",
        "",
        json.dumps({"theory": "game"}),
    ]
    with open("in.jsonl", "w") as stream:  # noqa: PTH123
        stream.write("\n".join(lines))
    summary = tabulate("predict", "in.jsonl", "out.parquet")
    assert list(summary.errors) == [2, 3, 5]
    assert "one theory" in summary.errors[5]
    assert (
        pd.read_parquet("out.parquet").happiness[0]
        == predict_lottery([{"said": "yay"}], won=25)["happy"]
    )


def test_explain_and_plan_output_one_row_per_candidate():
    _, output = tabulate_text("id,felt.happy\na,9\nb,1\nc,11\n", "explain", situation=EXAMPLE_WHEEL)
    assert output.id.tolist() == [*"aaabbbc"]
    expected = laytheory.explain(build_lottery_scenario([{"felt": {"happy": 1}}])).to_frame()
    np.testing.assert_allclose(output[list(expected)][3:6], expected)

    text = "pot,plan.goal.joy\n100,0\n5000,-9\n"
    _, output = tabulate_text(
        text,
        "plan",
        "out.jsonl",
        theory="game",
        scenario=REPOSITORY_ROOT / "examples/guilt.yaml",
        keep=["pot"],
    )
    expected_plan = laytheory.plan(REPOSITORY_ROOT / "examples/guilt.yaml").to_frame()
    assert output.probability[: len(expected_plan)].tolist() == pytest.approx(
        expected_plan.probability.tolist()
    )
    assert output.expected[len(expected_plan) :].max() < 0


def test_fitted_and_agents_theories_read_declared_columns():
    fit = laytheory.fit(
        REPOSITORY_ROOT / "examples/exams.csv", "pride ~ score + (1 | rater)", scale="1..7"
    )
    fit.theory.save("mine.json")
    summary = tabulate(
        "predict", REPOSITORY_ROOT / "examples/exams.csv", "out.csv", theory="mine.json"
    )
    output = pd.read_csv("out.csv")
    assert summary.read == ["score"]
    assert np.corrcoef(output.pride, output.predict_pride)[0, 1] > 0.5

    text = "history,looks.fear,looks.joy\n[{boss: fire}],1,\n[{boss: fire}],,1\n"
    _, output = tabulate_text(
        text,
        "explain",
        theory="agents",
        scenario={
            "situation": {
                "observer": "boss",
                "world": REPOSITORY_ROOT / "examples/boss-worker.world.yaml",
            }
        },
    )
    assert (output.posterior[output.mind == "loveswork"] > 0.5).tolist() == [True, False]


def test_passthrough_columns_preserve_text_and_types():
    text = 'won,id,comment\n25,007,"=1+1"\n60,12345678901234567890,"a ""b"",\nc"\n'
    tabulate_text(text, situation=EXAMPLE_WHEEL)
    output = pd.read_csv("out.csv", dtype=str)
    assert output.id.tolist() == ["007", "12345678901234567890"]
    assert output["comment"].tolist() == ["'=1+1", 'a "b",\nc']
    tabulate_text(text, output_name="out.xlsx", situation=EXAMPLE_WHEEL)
    cell = openpyxl.load_workbook("out.xlsx").active["C2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")

    timestamp = pd.Timestamp("2020-01-02 03:04:05.123456789", tz="Asia/Tokyo")
    frame = pd.DataFrame(
        {"won": [25], "when": [timestamp], "big": [2**62 + 1], "day": [datetime.date(2020, 1, 2)]}
    )
    frame["kind"] = pd.Categorical(["a"])
    for extension in READERS:
        tabulate(
            "predict",
            save_input_table(frame, "parquet"),
            f"out.{extension}",
            theory="lottery",
            situation=EXAMPLE_WHEEL,
        )
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[list(frame)], frame)
    assert str(2**62 + 1) == openpyxl.load_workbook("out.xlsx").active["C2"].value


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("wonn,said\n25,oh\n", {}, "wonn looks like won.*keep='wonn'"),
        ("Amount won,said\n25,oh\n", {}, "Amount won looks like won"),
        ("said,reliability\noh,1\n", {}, "reliability column is not read"),
        ("won,WON\n25,25\n", {}, "specify the same value"),
        ("a,b\n1,2\n", {}, "none of the columns"),
        ("won\n", {}, "no rows"),
        ("", {}, "empty"),
        ("won\n25\n", {"keep": ["who"]}, "unknown column"),
        ("won\n25\n", {"theory": "lotery"}, "Did you mean 'lottery'"),
        ("won\n25\n", {"cues": [{"sayd": "oh"}]}, "unknown cue"),
        ("won\n25\n", {"output_name": "in.csv"}, "already uses that file"),
        ("won\n25\n", {"output_name": "out.ods"}, "can be saved as"),
        ("won\n" + "25\n" * 9, {"situation": {}}, "first 5 rows all have the same error.*prizes"),
        ("won,a\n" + "25,b\n" * 99 + '25,"c\n', {}, "row 101.*quotation mark"),
        (b"won,a\n" + b"25,b\n" * 99 + b"25,\x81\n", {}, "not UTF-8.*encoding="),
        ("won\n25\n", {"input_name": "in.parquet"}, "cannot be read as a .parquet"),
        ("won\n25\n", {"input_name": "in.xlsx"}, "cannot be read as a .xlsx"),
        ("won\n25\n", {"input_name": "in.jsonl"}, "no line can be read"),
    ],
)
def test_invalid_table_preserves_existing_output(text, options, message, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError, match=message):
        tabulate_text(text, **{"situation": EXAMPLE_WHEEL} | options)
    assert (tmp_path / "out.csv").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_cli_tabulates_and_reports_row_errors(run_command, rng, tmp_path):
    lotteries = pd.DataFrame([generate_lottery(rng) for _ in range(3)]).assign(won=[None, None, -1])
    path = save_input_table(lotteries, "csv")
    process = run_command("predict", path, "--theory", "lottery")
    assert process.returncode == 1
    assert "in.csv, row 4: situation > won: -1 is not on the wheel" in process.stderr
    output = pd.read_csv(io.StringIO(process.stdout))
    assert output.happiness.notna().tolist() == [True, True, False]
    assert (
        len(json.loads(run_command("predict", path, "--theory", "lottery", "--json").stdout)) == 3
    )
    process = run_command("predict", path, "--theory", "lottery", "--json", "--out", "out.xlsx")
    assert json.loads(process.stdout)["failed"] == 1
    assert "no theory is named" in run_command("predict", path).stderr
    assert "--out is for tables" in run_command("predict", "wheel.yaml", "--out", "x.csv").stderr
