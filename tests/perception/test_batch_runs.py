"""Runs over many images: directory search, error records, resumption and annotated images."""

import json
import os
import shutil
from itertools import islice

import pytest
from fakes import BLUE, GREEN, RED, ColorEncoder, create_solid_image
from helpers import REPOSITORY_ROOT
from PIL import Image

import laytheory
from laytheory import InputError
from laytheory.perception.images import read_image


@pytest.fixture
def image_directory(tmp_path):
    directory = tmp_path / "album"
    (directory / "more").mkdir(parents=True)
    for name, color in {
        "a.png": RED,
        "c.JPG": GREEN,
        "more/a.png": BLUE,
        ".hidden.png": RED,
    }.items():
        create_solid_image(color).save(directory / name)
    (directory / "b.jpg").write_bytes(b"not an image")
    (directory / "notes.txt").write_text("not an image either")
    return directory


def perceive_images(images, encoder, **options):
    return laytheory.perceive(images, whole=True, encoder=encoder, labels="angry,sad", **options)


def test_invalid_image_gives_one_error_record(image_directory):
    result = perceive_images(image_directory, ColorEncoder())
    names = [os.path.relpath(record["image"], image_directory) for record in result.items]
    assert names == ["a.png", "b.jpg", "c.JPG", os.path.normpath("more/a.png")]
    assert [list(record) for record in result.failures] == [["image", "error"]]
    assert json.loads(result.to_json()) == result.items
    assert result.to_frame()["angry"].isna().tolist() == [False, True, False, False]
    assert "Failed: 1" in repr(result)


@pytest.mark.parametrize("truncated_bytes", [0, 1, 40])
def test_interrupted_run_resumes_without_repeating_work(
    image_directory, tmp_path, truncated_bytes, monkeypatch
):
    def map_then_interrupt(job, items):
        yield from islice(map(job, items), 3)
        raise KeyboardInterrupt

    output_path, encoder = tmp_path / "run.jsonl", ColorEncoder()
    with monkeypatch.context() as patch:
        patch.setattr("laytheory.perception.api.create_mapper", lambda _: map_then_interrupt)
        with pytest.raises(KeyboardInterrupt):
            perceive_images(image_directory, encoder, out=output_path)
    assert len(output_path.read_text().splitlines()) == 3
    output_path.write_bytes(output_path.read_bytes()[: -truncated_bytes or None])
    assert (
        perceive_images(image_directory, encoder, out=output_path).items
        == perceive_images(image_directory, ColorEncoder()).items
    )
    assert encoder.image_count == 3 + bool(truncated_bytes)
    assert all("image" in json.loads(line) for line in output_path.read_text().splitlines())


def test_modified_image_is_reprocessed_on_resume(image_directory, tmp_path):
    encoder = ColorEncoder()
    perceive_images(image_directory, encoder, out=tmp_path / "run.jsonl")
    create_solid_image(BLUE, (50, 50)).save(image_directory / "a.png")
    create_solid_image(RED).save(image_directory / "b.jpg")
    assert (
        perceive_images(image_directory, encoder, out=tmp_path / "run.jsonl").items
        == perceive_images(image_directory, ColorEncoder()).items
    )
    assert encoder.image_count == 5


@pytest.mark.parametrize("content", [b"my notes", b'{"image": "a"}\n', b"[1]\n", b"\xff\xd8"])
def test_unrelated_output_file_is_rejected_unmodified(image_directory, tmp_path, content):
    (tmp_path / "mine").write_bytes(content)
    with pytest.raises(InputError, match="does not hold the results of a run"):
        perceive_images(image_directory, ColorEncoder(), out=tmp_path / "mine")
    assert (tmp_path / "mine").read_bytes() == content


def test_resume_with_changed_settings_raises_input_error(image_directory, tmp_path):
    perceive_images(image_directory, ColorEncoder(), out=tmp_path / "run.jsonl")
    with pytest.raises(InputError, match=r"other settings \(signals\)"):
        perceive_images(image_directory, ColorEncoder(), out=tmp_path / "run.jsonl", signals="top3")


def test_annotated_images_get_unique_names_and_are_not_inputs(image_directory):
    first_result = perceive_images(image_directory, ColorEncoder(), annotate=image_directory)
    annotated_names = sorted(path.name for path in image_directory.glob("*.annotated*"))
    assert annotated_names == ["a.annotated-2.jpg", "a.annotated.jpg", "c.annotated.jpg"]
    assert Image.open(image_directory / annotated_names[0]).getpixel((400, 300)) == pytest.approx(
        BLUE, abs=3
    )
    assert perceive_images(image_directory, ColorEncoder()).items == first_result.items


def get_relative_paths(result, directory):
    return [os.path.relpath(record["image"], directory) for record in result.items]


def read_annotation_colors(directory):
    """Return the index of the strongest color channel of each annotated image, by file name."""
    pixels = {path.name: read_image(path).getpixel((400, 300)) for path in directory.iterdir()}
    return {name: pixel.index(max(pixel)) for name, pixel in pixels.items()}


def test_linked_directories_are_searched_once_despite_cycles(image_directory, tmp_path):
    (external := tmp_path / "external").mkdir()
    create_solid_image(RED).save(external / "d.png")
    (image_directory / "linked").symlink_to(external)
    (image_directory / "alias").symlink_to(image_directory / "more")
    (external / "cycle").symlink_to(image_directory)
    (image_directory / "unmounted").symlink_to(tmp_path / "missing")
    result = perceive_images(image_directory, ColorEncoder())
    expected = ["a.png", "b.jpg", "c.JPG", "linked/d.png", "more/a.png", "unmounted"]
    assert get_relative_paths(result, image_directory) == expected
    assert "error" in result.items[-1]


def test_unreadable_directory_gives_error_record(image_directory, monkeypatch):
    list_directory = type(image_directory).iterdir

    def deny_subdirectory(path):
        if path.name == "more":
            raise PermissionError
        return list_directory(path)

    monkeypatch.setattr(type(image_directory), "iterdir", deny_subdirectory)
    assert perceive_images(image_directory, ColorEncoder()).failures[-1]["image"] == str(
        image_directory / "more"
    )


def test_all_images_in_directory_are_read_or_reported(tmp_path):
    for name in ("a.HEIC", "b.heif", "c.hif"):
        shutil.copy(REPOSITORY_ROOT / "tests/perception/rotated.heic", tmp_path / name)
    create_solid_image(RED).save(tmp_path / "download", "JPEG")
    (tmp_path / "e.jxl").write_bytes(b"\xff\x0a")
    (tmp_path / "notes").write_text("P1 was late")
    result = perceive_images(tmp_path, ColorEncoder())
    expected = ["a.HEIC", "b.heif", "c.hif", "download", "e.jxl"]
    assert get_relative_paths(result, tmp_path) == expected
    # The file stores 96 x 64 pixels and a rotation of 90 degrees.
    assert [record["size"] for record in result.items[:3]] == [[64, 96]] * 3
    assert [record["image"] for record in result.failures] == [str(tmp_path / "e.jxl")]


def test_later_run_preserves_annotations_of_other_images(image_directory, tmp_path):
    output_directory = tmp_path / "annotated"
    for source in ("more", "a.png", "more", "a.png"):
        perceive_images(image_directory / source, ColorEncoder(), annotate=output_directory)
    for color in (RED, GREEN):
        perceive_images(create_solid_image(color), ColorEncoder(), annotate=output_directory)
    assert read_annotation_colors(output_directory) == {
        "a.annotated.jpg": 2,
        "a.annotated-2.jpg": 0,
        "image 1.annotated.jpg": 0,
        "image 1.annotated-2.jpg": 1,
    }


def test_resume_restores_annotations_without_running_encoder(image_directory, tmp_path):
    encoder, output_directory = ColorEncoder(), tmp_path / "annotated"
    options = {"out": tmp_path / "run.jsonl", "annotate": output_directory}
    perceive_images(image_directory, encoder, **options)
    expected = {path: path.read_bytes() for path in output_directory.iterdir()}
    (output_directory / "a.annotated.jpg").unlink()
    perceive_images(
        image_directory / "c.JPG", ColorEncoder(), annotate=output_directory, slots="age"
    )
    perceive_images(image_directory, encoder, **options)
    assert {path: path.read_bytes() for path in output_directory.iterdir()} == expected
    assert encoder.image_count == 3


def test_exit_status_distinguishes_single_and_batch_failures(run_command, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"")
    single_process = run_command("perceive", "bad.jpg", "--whole", "--json")
    assert (single_process.returncode, single_process.stdout) == (2, "")
    assert single_process.stderr.startswith("laytheory: bad.jpg: the file is not an image")
    batch_process = run_command(
        "perceive", "bad.jpg", "=absent.jpg", "--whole", "--json", "--csv", "a.csv"
    )
    assert batch_process.returncode == 1
    assert [record["image"] for record in json.loads(batch_process.stdout)] == [
        "bad.jpg",
        "=absent.jpg",
    ]
    assert "'=absent.jpg" in (tmp_path / "a.csv").read_text()
