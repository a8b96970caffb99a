"""Image decoding and box validation."""

import base64
import struct
import zlib
from io import BytesIO

import numpy as np
import pytest
from fakes import BLUE, RED, SMILING_IMAGE_PATH, ColorEncoder, create_solid_image
from PIL import Image

import laytheory
from laytheory import InputError
from laytheory.perception.images import MAX_IMAGE_BYTES, encode_image, read_image

FACE_IMAGE = Image.open(SMILING_IMAGE_PATH).convert("RGB").crop((0, 0, 200, 256))
GRAYSCALE_IMAGE = FACE_IMAGE.convert("L")


def save_to_bytes(image, image_format, **options):
    buffer = BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def compute_pixel_difference(actual, expected):
    assert (actual.mode, actual.size) == ("RGB", expected.size)
    return np.abs(np.asarray(actual, float) - np.asarray(expected.convert("RGB"))).mean()


def build_png_with_declared_size(width, height):
    content = save_to_bytes(create_solid_image(RED), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("image", "image_format", "expected"),
    [
        (GRAYSCALE_IMAGE, "PNG", GRAYSCALE_IMAGE),
        (GRAYSCALE_IMAGE.convert("LA"), "PNG", GRAYSCALE_IMAGE),
        (FACE_IMAGE.convert("RGBA"), "PNG", FACE_IMAGE),
        (FACE_IMAGE.convert("CMYK"), "JPEG", FACE_IMAGE),
        (FACE_IMAGE.convert("CMYK"), "TIFF", FACE_IMAGE),
        (FACE_IMAGE.quantize(), "GIF", FACE_IMAGE),
        (FACE_IMAGE, "WEBP", FACE_IMAGE),
        (FACE_IMAGE, "BMP", FACE_IMAGE),
        (Image.fromarray(np.asarray(GRAYSCALE_IMAGE, np.uint16) * 257), "PNG", GRAYSCALE_IMAGE),
        (Image.fromarray(np.asarray(GRAYSCALE_IMAGE, np.uint16) * 257), "TIFF", GRAYSCALE_IMAGE),
        (Image.fromarray(np.asarray(GRAYSCALE_IMAGE, np.float32) / 255), "TIFF", GRAYSCALE_IMAGE),
    ],
)
def test_all_formats_and_modes_decode_to_same_pixels(image, image_format, expected, tmp_path):
    path = tmp_path / f"portrait é 写真.{image_format.lower()}"
    path.write_bytes(save_to_bytes(image, image_format))
    assert compute_pixel_difference(read_image(path), expected) < 3


def test_transparent_pixels_become_white():
    image = read_image(Image.new("RGBA", (9, 9), (*RED, 0)))
    assert compute_pixel_difference(image, create_solid_image("white", (9, 9))) == 0


@pytest.mark.parametrize(
    ("orientation", "transposition"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_exif_orientation_is_applied(orientation, transposition):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = save_to_bytes(
        FACE_IMAGE.transpose(Image.Transpose[transposition]), "JPEG", exif=exif, quality=95
    )
    assert compute_pixel_difference(read_image(content), FACE_IMAGE) < 3


def test_all_image_input_types_give_equal_records(tmp_path):
    content = save_to_bytes(create_solid_image(BLUE), "PNG")
    (tmp_path / "a.png").write_bytes(content)
    url = f"data:image/png;base64,{base64.b64encode(content).decode()}"
    sources = [
        tmp_path / "a.png",
        str(tmp_path / "a.png"),
        tmp_path,
        content,
        url,
        create_solid_image(BLUE),
    ]
    expected, *other_records = laytheory.perceive(
        sources, whole=True, encoder=ColorEncoder()
    ).people
    assert other_records == [expected] * 5


def test_encoded_image_has_no_metadata():
    exif = Image.Exif()
    exif[0x013B] = "the photographer"
    image = read_image(save_to_bytes(FACE_IMAGE, "JPEG", exif=exif, comment="the photographer"))
    assert b"photographer" not in encode_image(image, "JPEG")


@pytest.mark.parametrize(
    ("content", "box", "message"),
    [
        (save_to_bytes(FACE_IMAGE, "JPEG")[:2000], None, "truncated or damaged"),
        (save_to_bytes(FACE_IMAGE, "PNG")[:2000], None, "truncated or damaged"),
        (b"", None, "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", None, "not an image"),
        (build_png_with_declared_size(9000, 9000), None, "over 64 million pixels"),
        (build_png_with_declared_size(12_000, 12_000), None, "over 64 million pixels"),
        (build_png_with_declared_size(90_000, 90_000), None, "over 64 million pixels"),
        (
            save_to_bytes(FACE_IMAGE, "PNG"),
            "300,300,400,400",
            "outside the image, which is 200 x 256",
        ),
        (save_to_bytes(FACE_IMAGE, "PNG"), "0,0,256,200", "outside the image"),
        (save_to_bytes(FACE_IMAGE, "PNG"), "0.1,0.1,0.9,0.9", "under 4 pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_image_error_names_file(content, box, message, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.jpg: .*{message}"):
        laytheory.perceive(tmp_path / "bad.jpg", box=box, whole=not box, encoder=ColorEncoder())


def test_oversized_file_is_rejected(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as stream:
        stream.truncate(MAX_IMAGE_BYTES + 1)
    with pytest.raises(InputError, match="over 64 MB"):
        read_image(tmp_path / "huge.jpg")


def test_box_with_small_overshoot_is_clamped():
    result = laytheory.perceive(FACE_IMAGE, box=[-3, 10.4, 204, 100], encoder=ColorEncoder())
    assert result.people[0]["box"] == [0, 10, 200, 100]
