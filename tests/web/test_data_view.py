"""The Your data view reads files in the formats that researchers use."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import REPOSITORY_ROOT
from playwright.sync_api import expect

import laytheory

EXAM_RATINGS = pd.read_csv(REPOSITORY_ROOT / "examples/exams.csv")
EXAMPLE_BUTTON_NAME = "Simulated ratings of exam results"


@pytest.fixture
def upload_table(explorer, tmp_path):
    def save_and_upload(table, file_name="study.csv"):
        table.to_csv(path := tmp_path / file_name, index=False)
        explorer.open_view("data").upload_files(path)
        return path

    return save_and_upload


def test_explain_offers_only_observed_column_values(explorer, upload_table, tmp_path):
    path = upload_table(EXAM_RATINGS[["rater", "pride"]].assign(won=EXAM_RATINGS.score > 60))
    explorer.click_buttons("Fit")
    explorer.wait_until_idle().select_radio("What happened?")
    fit = laytheory.fit(path, "pride ~ won + (1 | rater)", scale="1..7")
    situation, cues = {"won": {"one_of": [0, 1]}}, [{"felt": {"pride": 7}}]
    win_posterior = (
        laytheory.explain(theory=fit, situation=situation, cues=cues).explanations[1].posterior
    )
    expected = pytest.approx({"won: 0": 1 - win_posterior, "won: 1": win_posterior}, abs=0.000501)
    assert explorer.get_numeric_column("Explanations", 2) == expected

    legacy_theory = fit.theory.to_data() | {"variables": {"won": {"range": [0, 1]}}}
    (theory_path := tmp_path / "theory.json").write_text(json.dumps(legacy_theory))
    explorer.upload_files(theory_path).select_radio("What happened?")
    assert explorer.get_numeric_column("Explanations", 2) == expected


def test_workbook_fit_uses_selected_sheet(explorer, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as workbook:
        pilot = EXAM_RATINGS[:70].drop(columns="disappointment")
        pilot.assign(age=np.arange(70)).to_excel(workbook, sheet_name="pilot", index=False)
        EXAM_RATINGS.to_excel(workbook, sheet_name="main", index=False)
    explorer.open_view("data").upload_files(path)["Formula"].fill("pride ~ score + age")
    explorer.click_buttons("Fit")
    assert "age" in explorer.get_text("#fit [role=alert]")
    explorer["Sheet to fit"].select_option("pilot")
    explorer.click_buttons("Fit")
    assert "Fitted 70 rows" in explorer.get_text("#fit")


def test_read_options_use_labels_and_reset_per_file(explorer, upload_table):
    upload_table(EXAM_RATINGS.astype(str).replace({"pride": {"7": "top"}}), "exams.csv")
    explorer.click_buttons("Fit")
    error = explorer.get_text(".error")
    assert ("“Means no answer”" in error, "--" in explorer.get_text("main")) == (True, False)
    expect(explorer.page.locator(".error")).to_be_in_viewport(ratio=1)

    explorer.expand_section("Reading options")
    explorer["Means no answer"].fill("top; 7")
    explorer.page.get_by_role("button", name="Fit", exact=True).click(delay=50)
    expect(explorer.page.get_by_role("heading", name="The fit")).to_be_in_viewport()
    assert "In use. Means no answer: top; 7" in explorer.get_text("main")
    explorer.click_buttons(EXAMPLE_BUTTON_NAME)
    assert "blank" not in str(explorer.get_table_rows("Columns"))
    upload_table(EXAM_RATINGS, "next.csv")
    assert "blank" not in str(explorer.get_table_rows("Columns"))


def test_suggestions_ignore_missing_codes_metadata_and_duplicate_columns(explorer, upload_table):
    table = EXAM_RATINGS.assign(**{"Duration (in seconds)": np.arange(168) + 300, "a": 1, "b": 2})
    table.loc[:2, "pride"] = 99
    upload_table(table.rename(columns={"a": "mood", "b": "mood"}))
    expect(explorer["Rating scale"]).to_have_value("1..7")
    expect(explorer["Formula"]).to_have_value(
        "pride + disappointment ~ score + hopes + (1 | rater)"
    )
    assert explorer.get_table_rows("Columns")[-1][::2] == ["mood", "cannot be used"]
    explorer.click_buttons("Treat 99 as no answer in pride", "Fit")
    assert len(explorer.get_table_rows("Coefficients")) == 6


def test_fit_shows_statistics_and_is_marked_stale(explorer, upload_table):
    path = upload_table(EXAM_RATINGS)
    explorer["Formula"].fill(formula := "pride ~ score + hopes + (1 | rater)")
    fit = laytheory.fit(path, formula, scale="1..7")
    path.write_text("saved again, with other content")
    explorer.click_buttons("Fit")
    assert "168 rows, 24 of rater" in explorer.get_text("#fit")
    *_, df, p_value = explorer.get_table_rows("Coefficients")[1]
    assert (float(df), p_value) == (pytest.approx(fit.to_records()[1]["df"], rel=1e-3), "< .001")
    displayed_sds = {
        term: float(sd) for _, term, sd in explorer.get_table_rows("Variance components")
    }
    assert displayed_sds == pytest.approx(
        dict(fit.variation()[["term", "estimate"]].values), rel=1e-3
    )

    expect(explorer.page.locator(".stale")).to_have_count(0)
    explorer["Formula"].fill("pride ~ score + (1 | rater)")
    assert "out of date" in explorer.get_text(".stale")
    explorer.select_radio("Ordinal")
    assert len(explorer.get_trace_data("The coefficients for pride")[0]) == 1  # No thresholds.
    expect(explorer.page.locator(".stale")).to_have_count(0)


def test_tests_means_contrasts_and_report_match_library(explorer, upload_table):
    path = upload_table(
        EXAM_RATINGS.assign(passed=EXAM_RATINGS.score > 60, proud=EXAM_RATINGS.pride > 4)
    )
    explorer["Formula"].fill(formula := "pride ~ passed * hopes + (1 | rater)")

    def matches_records(table_label, records, *columns):
        displayed = [
            list(map(float, row[2 : 2 + len(columns)]))
            for row in explorer.get_table_rows(table_label)
        ]
        return displayed == [
            pytest.approx([record[column] for column in columns], rel=1e-3) for record in records
        ]

    for input_text, means in [("", ["passed", "hopes"]), ("hopes | passed", "hopes | passed")]:
        explorer["Compare means by"].fill(input_text)
        explorer.click_buttons("Fit")
        fit = laytheory.fit(path, formula, scale="1..7", means=means)
        expected = fit.to_data()
        assert matches_records("Type III tests", expected["tests"], "f", "df1", "df2")
        assert matches_records("Means", expected["means"], "estimate", "se", "low", "high")
        assert matches_records("Contrasts", expected["contrasts"], "estimate", "se")
    report = explorer.download_file("Download the report").read_text(encoding="utf-8")
    assert report == fit.report().html()

    explorer["Compare means by"].fill("")
    explorer["Formula"].fill(formula := "proud ~ hopes + (1 | rater)")
    explorer.select_radio("Yes or no")
    assert matches_records(
        "Coefficients", laytheory.fit(path, formula, family="binomial").to_records(), "estimate"
    )
    assert "proud" in explorer.get_numeric_column("Mean ratings")
