"""The API and the page perceive photographs with the real models."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest
from helpers import REPOSITORY_ROOT, build_lottery_scenario
from PIL import Image
from playwright.sync_api import expect

import laytheory

DISPLAY_TOLERANCE = 0.00501


@pytest.fixture(scope="module")
def server(full_vision_models, server_factory):
    with server_factory() as full_server:
        yield full_server


@pytest.fixture
def office_photo(data_directory, tmp_path):
    """Return a photograph of five people, whose file name must be escaped."""
    return shutil.copy(data_directory / "photos/000000013659.jpg", tmp_path / "<b>office.jpg")


def matches_person(explorer, person):
    scores = {name: score["mean"] for name, score in person["emotions"].items()}
    has_expected_caption = explorer.get_text("blockquote") == person["caption"]
    return has_expected_caption and explorer.get_numeric_column("Scores") == pytest.approx(
        scores, abs=DISPLAY_TOLERANCE
    )


def test_perceive_endpoint_matches_library(server, office_photo, monkeypatch):
    monkeypatch.chdir(office_photo.parent)
    options = {"box": "150,210,370,480", "labels": "lottery", "text": "She is crying."}
    actual = server.upload("perceive", office_photo, field="image", **options).json()
    assert actual == laytheory.perceive(office_photo.name, **options).to_data()

    invalid_file = ("notes.jpg", b"no picture")
    single_response = server.upload("perceive", invalid_file, field="image", whole=True)
    assert single_response.status_code == 422
    assert single_response.json()["error"].startswith("notes.jpg: the file is not an image")
    batch_records = server.upload(
        "perceive", invalid_file, office_photo, field="image", whole=True
    ).json()
    assert ["error" in record for record in batch_records] == [True, False]


def test_clicked_person_becomes_cue_in_other_views(explorer, office_photo):
    explorer.open_view("photo").upload_files(office_photo)
    (record,) = laytheory.perceive(office_photo).to_data()
    boxes = [person["box"] for person in record["people"]]
    areas = [(right - left) * (bottom - top) for left, top, right, bottom in boxes]
    largest_index = areas.index(max(areas))
    assert matches_person(explorer, record["people"][largest_index])
    person = record["people"][1 if largest_index == 2 else 2]
    left, top, right, _ = person["box"]
    image_overlay = explorer.page.locator(".picture svg")
    scale_factor = image_overlay.bounding_box()["width"] / record["size"][0]
    image_overlay.click(
        position={"x": scale_factor * (left + right) / 2, "y": scale_factor * (top + 10)}
    )
    assert matches_person(explorer, person)
    assert explorer.find_accessibility_violations() == []
    for person_number, selected_person in [
        *enumerate(record["people"], 1),
        (record["people"].index(person) + 1, person),
    ]:
        explorer.click_buttons(f"Person {person_number}")
        assert (selected_person["top"] or "No emotion stands out") in explorer.get_text(".headline")
    assert {detected_person["top"] is None for detected_person in record["people"]} == {True, False}

    explorer.click_buttons("Send to Your data")
    expect(explorer.page.get_by_text("Fit a theory in Your data first.")).to_be_visible()
    explorer.click_buttons("Send to Wheel")
    expect(explorer.page.locator(".portrait")).to_contain_text(office_photo.name)
    cues = [{"said": "dang"}, {"photo": {"path": office_photo, "box": person["box"]}}]
    expected = laytheory.predict(build_lottery_scenario(cues, won=100, landed_at=0.8)).means
    assert explorer.get_numeric_column("Mean ratings") == pytest.approx(
        expected, abs=DISPLAY_TOLERANCE
    )
    assert laytheory.predict(explorer.export_scenario()[0]).means == expected

    explorer.open_view("photo").click_buttons("Send to Agents")
    expect(explorer.page.locator(".portrait")).to_be_visible()
    assert "seller shows anger and a photo" in explorer.get_numeric_column("Beliefs")
    expect(explorer.page.locator("main b")).to_have_count(0)


def test_dragged_box_selects_person_without_detector(explorer, server_factory, office_photo):
    with server_factory("torch") as server:
        explorer.open_view("photo", server).upload_files(office_photo)
        assert matches_person(explorer, *laytheory.perceive(office_photo, whole=True).people)
        explorer.page.get_by_text("Find people automatically").click()
        assert 'pip install ".[vision-full]"' in explorer.get_text(".command")

        image_overlay = explorer.page.locator(".picture svg")
        start, end = {"x": 140, "y": 190}, {"x": 340, "y": 420}
        image_overlay.drag_to(image_overlay, source_position=start, target_position=end)
        box = explorer.wait_until_idle()["Box, in pixels"].input_value()
        scale_factor = image_overlay.bounding_box()["width"] / 640
        corners = [scale_factor * int(corner) for corner in box.split(",")]
        assert corners == pytest.approx([*start.values(), *end.values()], abs=2)
        explorer.select_radio("Paper's model")
        expected = laytheory.perceive(office_photo, box=box, preset="paper")
        assert matches_person(explorer, *expected.people)
        explorer.click_buttons("Export")
        namespace = {}
        exec(explorer.download_file("Download scenario.py").read_text(), namespace)
        assert namespace["seen"].people == expected.people


@pytest.fixture
def uploaded_tiff(explorer, tmp_path):
    """Open the Photo view on an image in a format that browsers cannot display."""
    Image.open(REPOSITORY_ROOT / "examples/smiling.png").save(path := tmp_path / "it's me.tiff")
    explorer.open_view("photo").upload_files(path).submit_text("Box, in pixels", "0, 0, 100, 120")
    return path


def test_tiff_is_displayed_and_export_reproduces_view(explorer, uploaded_tiff):
    assert explorer.page.locator(".picture img").evaluate("it => it.naturalWidth") > 0
    explorer["Emotions"].select_option("8 of the wheel")
    explorer.click_buttons("Export")
    script_path = explorer.download_file("Download command.sh")
    explorer.click_buttons("Close")
    _, verb, *arguments = shlex.split(script_path.read_text(), comments=True)
    command = [sys.executable, "-m", "laytheory", verb, "--json", *arguments]
    output = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    (person,) = (output[0] if isinstance(output, list) else output)["people"]
    assert matches_person(explorer, person)

    assert "base64" not in explorer.page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    explorer.submit_text("Box, in pixels", "0, 0, 50, 50")
    explorer.reload_page().import_file(script_path)
    assert explorer.dialog_types == ["beforeunload"]
    assert f"Drop in {uploaded_tiff.name} again" in explorer.get_text(".empty")
    assert matches_person(explorer.upload_files(uploaded_tiff), person)


def test_photo_transfer_awaits_result_and_preserves_other_cues(explorer, uploaded_tiff):
    explorer.wait_until_idle().page.route("**/api/perceive", lambda _: None)  # No response.
    explorer["Emotions"].select_option("8 of the wheel")
    expect(explorer.page.get_by_role("button", name="Send to Wheel")).to_be_disabled()
    explorer.page.unroute_all(behavior="ignoreErrors")
    explorer["Emotions"].select_option("26 of EMOTIC")

    explorer.click_buttons("Send to Wheel")
    expect(explorer.page.locator(".portrait")).to_be_in_viewport(ratio=1)
    explorer.open_view("photo").click_buttons("Send to Agents")
    expect(explorer.page.locator(".portrait")).to_be_in_viewport(ratio=1)
    explorer.click_buttons("Remove the photograph")
    assert "seller shows anger" in explorer.get_numeric_column("Beliefs")
