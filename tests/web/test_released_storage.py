"""Every view restores the browser storage that the released explorer wrote."""

import json

import pytest
from helpers import REPOSITORY_ROOT
from playwright.sync_api import expect

RELEASED_STORAGE = json.loads(
    (REPOSITORY_ROOT / "tests/saved/explorer-storage-1.json").read_text("utf-8")
)


def open_with_released_storage(explorer, view_name, server=None):
    """Open `view_name` with `RELEASED_STORAGE` as the browser's only stored data."""
    explorer.open_view(view_name, server).page.evaluate(
        "entries => { sessionStorage.clear(); Object.assign(localStorage, entries); }",
        RELEASED_STORAGE,
    )
    explorer.reload_page()
    assert explorer.page.evaluate("({ ...localStorage })") == RELEASED_STORAGE
    expect(explorer.page.locator(".error")).to_have_count(0)


def test_wheel_view_restores_custom_wheel_and_cues(explorer):
    open_with_released_storage(explorer, "wheel")
    expect(explorer["Prize 2"]).to_have_value("77")
    expect(explorer["Size of slice 1"]).to_have_value("45")
    expect(explorer["The pointer"]).to_have_attribute("aria-valuenow", "36")
    expect(explorer["Pleasant"]).to_have_value("0.9")
    expect(explorer["They say"].locator("option:checked")).to_have_text("“dang”")


def test_event_view_restores_custom_event_and_question(explorer):
    open_with_released_storage(explorer, "event")
    expect(explorer["Event"].locator("option:checked")).to_contain_text("I missed the train.")
    expect(explorer["own control"]).to_have_value("1")
    expect(explorer["fury"]).to_have_value("8")
    for label in ["Mixed feelings", "How must they see it?", "Judge as people do"]:
        expect(explorer[label]).to_be_checked()


def test_game_view_restores_custom_game_and_plan(explorer):
    open_with_released_storage(explorer, "game")
    expect(explorer["The player's action 1"]).to_have_value("share")
    expect(explorer["Opponent's payoff in row 1, column 2"]).to_have_value("10000")
    expect(explorer["First to move"].locator("option:checked")).to_have_text("the player")
    expect(explorer["Allow several changes at once"]).to_be_checked()
    expect(explorer.page.locator(".headline")).to_contain_text("For more guilt")


def test_agents_view_restores_custom_world_and_turns(explorer):
    open_with_released_storage(explorer, "agents")
    assert "[55, 70]" in explorer["The world file"].input_value()
    expect(explorer["How clearly"]).to_have_value("0.6")
    assert [row[0] for row in explorer.get_table_rows("Beliefs")][1:] == [
        "buyer: offer 70",
        "seller shows anger",
        "seller: refuse",
        "buyer: offer 55",
        "seller shows fear",
    ]
    explorer["World"].select_option("boss-worker")
    assert explorer.get_table_rows("Beliefs")[-1][0] == "worker shows joy"


def test_photo_view_restores_file_name_and_options(explorer, server_factory):
    pytest.importorskip("onnxruntime")
    with server_factory() as server:
        open_with_released_storage(explorer, "photo", server)
        expect(explorer["Box, in pixels"]).to_have_value("150, 210, 370, 480")
        expect(explorer["Emotions"].locator("option:checked")).to_have_text("8 of the wheel")
        expect(explorer.page.locator(".empty")).to_contain_text("000000013659.jpg")


def test_data_view_restores_imported_theory_and_study(explorer):
    open_with_released_storage(explorer, "data")
    expect(explorer["hopes"].locator("option:checked")).to_have_text("high")
    assert [row[0] for row in explorer.get_table_rows("Mean ratings")] == ["pride"]

    explorer["Study"].select_option("exams.csv")
    explorer.upload_files(REPOSITORY_ROOT / "examples/exams.csv")
    expect(explorer["Formula"]).to_have_value("pride ~ score * hopes + (1 | rater)")
    expect(explorer["Rating scale"]).to_have_value("1..7")
    expect(explorer["Compare means by"]).to_have_value("hopes")
    expect(explorer["Means no answer"]).to_have_value("99")
    expect(explorer["Role of hopes"].locator("option:checked")).to_have_text("not used")
