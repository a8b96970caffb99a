"""Input on the page survives reloads and selections, and exported files can be imported."""

import json

import pytest
from helpers import REPOSITORY_ROOT
from playwright.sync_api import expect

import laytheory

EXAMS_PATH = REPOSITORY_ROOT / "examples/exams.csv"
FORMULA = "pride ~ score * hopes + (1 | rater)"


def test_custom_wheel_and_game_persist_across_reload(explorer):
    explorer.open_view("wheel")["Prize 2"].fill("77")
    explorer.click_buttons("$25 as the best prize")
    explorer["Prize 1"].fill("5")  # This creates a second wheel and preserves the first.
    explorer.open_view("game").click_buttons("Edit this game")
    explorer["The player's action 1"].fill("share")
    explorer["Game"].select_option("ultimatum")
    explorer.click_buttons("The thief")

    with explorer.page.expect_popup() as popup:
        explorer.page.get_by_role("link", name="HTTP API").click()
    popup.value.close()
    explorer.reload_page()["Game"].select_option("your own")
    expect(explorer["The player's action 1"]).to_have_value("share")
    expect(explorer.open_view("wheel")["Prize 1"]).to_have_value("5")
    explorer["Wheel"].select_option("your own")
    expect(explorer["Prize 2"]).to_have_value("77")
    assert explorer.dialog_types == []

    explorer.click_buttons("Delete")
    assert "your own 2" in explorer["Wheel"].inner_text()
    with explorer.page.expect_navigation():
        explorer.click_buttons("Forget my work")
    assert explorer.dialog_types == ["confirm", "confirm"]
    assert "your own" not in explorer["Wheel"].inner_text()


def test_unapplied_world_edits_persist_across_reload(explorer):
    explorer.open_view("agents").expand_section("Edit the world")
    edited_text = explorer["The world file"].input_value().replace("[50, 70, 90]", "[55, 70]")
    explorer["The world file"].fill(edited_text)
    explorer["World"].select_option("cake")
    explorer.click_buttons("Fired, and glad")
    explorer.reload_page()["World"].select_option("your own")
    expect(explorer["The world file"]).to_have_value(edited_text)
    explorer.click_buttons("Use this world", "refuse", "offer 55")
    assert "seller shows anger" in explorer.get_numeric_column("Beliefs")


def test_reload_keeps_formula_and_confirms_discarding_ratings(explorer):
    explorer.open_view("data").upload_files(EXAMS_PATH)["Formula"].fill(FORMULA)
    explorer["Role of hopes"].select_option("not used")
    expect(explorer["Formula"]).to_have_value(FORMULA)
    expect(explorer.upload_files(EXAMS_PATH)["Formula"]).to_have_value(FORMULA)
    explorer.click_buttons("Use the suggestion")
    expect(explorer["Formula"]).to_have_value("pride + disappointment ~ score + (1 | rater)")
    explorer.click_buttons("Use your own", "Simulated ratings of exam results")
    explorer["Study"].select_option("exams.csv")
    explorer.click_buttons("Fit")
    assert len(explorer.get_table_rows("Coefficients")) == 4

    assert "p01" not in explorer.page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    expect(explorer.reload_page()["Formula"]).to_have_value(FORMULA)
    assert explorer.dialog_types == ["beforeunload"]
    assert "Drop in exams.csv again" in explorer.get_text(".empty")


def test_data_view_loads_saved_theory(explorer, tmp_path):
    fit = laytheory.fit(EXAMS_PATH, FORMULA, scale="1..7")
    fit.save(theory_path := tmp_path / "theory.json")
    explorer.open_view("data").upload_files(theory_path)["hopes"].select_option("high")
    expected = laytheory.predict(theory=fit, situation={"score": 65, "hopes": "high"}).means
    assert explorer.get_numeric_column("Mean ratings") == pytest.approx(expected, abs=0.00501)
    assert explorer.reload_page().get_numeric_column("Mean ratings") == pytest.approx(
        expected, abs=0.00501
    )


@pytest.mark.parametrize(
    ("view", "button_names", "extension"),
    [
        ("wheel", ["Smiling at a loss", "Add a slice"], "py"),
        ("game", ["Make them feel guilty", "Edit this game", "Add a row"], "yaml"),
        ("event", ["Angry, not sad"], "yaml"),
        ("agents", ["A scowl at an offer", "refuse", "fear"], "yaml"),
        ("data", ["Simulated ratings of exam results", "Fit"], "yaml"),
    ],
)
def test_view_export_round_trips(explorer, view, button_names, extension):
    explorer.open_view(view).click_buttons(*button_names, "Export")
    exported_path = explorer.download_file(f"Download scenario.{extension}")
    explorer.click_buttons("Close")
    original_text = explorer.get_text(".live .content")
    if view != "data":
        explorer.page.locator(".examples button").first.click()
    explorer.open_view("photo").import_file(exported_path)
    assert explorer.get_text(".live .content") == original_text
    assert explorer.get_text("#notice") == ""


def test_import_notice_names_unsupported_content(explorer, tmp_path):
    def import_and_get_notice(content):
        (path := tmp_path / "mine.yaml").write_text(json.dumps(content))
        return explorer.import_file(path).get_text("#notice")

    explorer.open_view("wheel")
    lottery = {"prizes": [1, 9], "chances": [0.5, 0.5], "won": 9}
    cues = [{"said": "wow", "reliability": 0.5}]
    assert "cues > item 1 > reliability." in import_and_get_notice(
        {"theory": "lottery", "situation": lottery, "cues": cues}
    )
    original_headline = explorer.get_text(".headline")
    for situation in [lottery | {"prizes": {"one_of": [[1, 2]]}}, {"won": 1}]:
        assert "cannot show mine.yaml" in import_and_get_notice(
            {"theory": "lottery", "situation": situation}
        )
    assert "cannot show" in import_and_get_notice(
        {"theory": "game", "situation": {"game": "chess"}}
    )
    assert "Did you mean 'lottery'?" in import_and_get_notice({"theory": "lotery"})
    assert "not a scenario" in import_and_get_notice("hello")
    assert explorer.get_text(".headline") == original_headline
    assert (
        explorer.import_file(REPOSITORY_ROOT / "examples/negotiation.yaml").get_text("#notice")
        == ""
    )
    assert "Read 168 rows" in explorer.import_file(EXAMS_PATH).get_text("main")
