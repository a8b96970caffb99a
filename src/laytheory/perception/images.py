"""Decoding of images in common formats to upright RGB, and operations on boxes."""

import warnings
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageDraw, ImageOps, UnidentifiedImageError

from laytheory.perception.input_parsing import decode_base64, is_path
from laytheory.utils.errors import InputError, ItemError, format_list, format_value
from laytheory.utils.files import StrPath, translate_os_errors

MAX_IMAGE_BYTES = 64 * 2**20
MAX_IMAGE_PIXELS = 64_000_000
IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM")

PillowImage = Image.Image
type ImageSource = StrPath | bytes | PillowImage
# The coordinates are left, top, right and bottom, in pixels.
type Box = tuple[int, int, int, int]

_MIN_BOX_SIDE = 4
# Other detectors' boxes overshoot the edge slightly. More implies the wrong coordinate system.
_MAX_OVERSHOOT = 0.05
_TOO_LARGE_MESSAGE = (
    f"the image has over {MAX_IMAGE_PIXELS // 10**6} million pixels. Scale it down."
)

register_heif_opener()


def read_image(source: ImageSource) -> PillowImage:
    """Decode a path, a `data:` URL, a file's bytes or a Pillow image to upright RGB.

    Raises:
        ItemError: The image is unreadable, corrupt or too large.
    """
    try:
        return _decode_image(source if isinstance(source, PillowImage) else _read_bytes(source))
    except InputError as error:
        raise ItemError(error.problem, source=str(source) if is_path(source) else "") from None


def has_image_header(path: Path) -> bool:
    """Return whether the file at `path` starts like an image in one of `IMAGE_FORMATS`."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=IMAGE_FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except Exception:  # Each decoder raises its own exception types for a malformed header.
        return False


def _read_bytes(source: StrPath | bytes) -> bytes:
    if isinstance(source, bytes):
        return source
    if not is_path(source):
        return decode_base64(str(source))
    with translate_os_errors("read", source), Path(source).open("rb") as stream:
        return stream.read(MAX_IMAGE_BYTES + 1)


def _decode_image(content: bytes | PillowImage) -> PillowImage:
    if isinstance(content, bytes) and len(content) > MAX_IMAGE_BYTES:
        raise InputError(f"the file is over {MAX_IMAGE_BYTES // 2**20} MB. Scale the image down.")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = (
                Image.open(BytesIO(content), formats=IMAGE_FORMATS)
                if isinstance(content, bytes)
                else content
            )
        if 0 < image.width * image.height <= MAX_IMAGE_PIXELS:
            return _to_rgb(ImageOps.exif_transpose(image))
        message = _TOO_LARGE_MESSAGE if image.width and image.height else "the image has no pixels."
    except Image.DecompressionBombError:
        message = _TOO_LARGE_MESSAGE
    except UnidentifiedImageError:
        message = f"the file is not an image in a supported format: {format_list(IMAGE_FORMATS)}."
    except Exception as error:  # Each decoder raises its own exception types for a corrupt file.
        message = f"the image is truncated or damaged ({error}). Copy or save it again."
    raise InputError(message)


def _to_rgb(image: PillowImage) -> PillowImage:
    if image.mode[0] in "IF":
        # Pillow would clip these modes at 255, so scale from the narrowest usual range that fits.
        pixels = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white_level = next(
            (level for level in (1, 255, 4095, 65535) if pixels.max() <= level), pixels.max()
        )
        scaled_pixels = (pixels * (255 / white_level)).round()
        image = Image.fromarray(scaled_pixels.clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def get_full_box(image: PillowImage) -> Box:
    """Return the box that covers all of `image`."""
    return 0, 0, image.width, image.height


def clamp_box(box: Sequence[float], image: PillowImage) -> Box:
    """Return `box` clipped to `image` and rounded to whole pixels."""
    x1, y1, x2, y2 = map(round, np.clip(box, 0, image.size * 2))
    return x1, y1, x2, y2


def expand_to_square(box: Sequence[float], scale: float, image: PillowImage) -> Box:
    """Return a concentric square of `scale` times the longer side of `box`, clipped to `image`."""
    left, top, right, bottom = box
    x, y = (left + right) / 2, (top + bottom) / 2
    half_side = scale * max(right - left, bottom - top) / 2
    return clamp_box([x - half_side, y - half_side, x + half_side, y + half_side], image)


def has_min_size(box: Box) -> bool:
    """Return whether `box` is wide and tall enough to be scored."""
    return min(box[2] - box[0], box[3] - box[1]) >= _MIN_BOX_SIDE


def validate_box(box: Sequence[float], image: PillowImage) -> Box:
    """Return a user's `box` in whole pixels, clipped to `image`.

    Raises:
        ItemError: The box extends too far outside the image, or is too small.
    """
    clamped_box = clamp_box(box, image)
    box_label = f"the box {','.join(format_value(float(coordinate)) for coordinate in box)}"
    advice = "Specify left, top, right and bottom in pixels of the upright image."
    overshoots = np.abs(np.subtract(box, clamped_box))
    max_overshoots = 1 + _MAX_OVERSHOOT * np.array(image.size * 2)
    if (overshoots > max_overshoots).any():
        size = f"{image.width} x {image.height}"
        raise ItemError(f"{box_label} extends outside the image, which is {size}. {advice}")
    if not has_min_size(clamped_box):
        raise ItemError(f"{box_label} is under {_MIN_BOX_SIDE} pixels wide or tall. {advice}")
    return clamped_box


def compute_iou(a: Sequence[float], b: Sequence[float]) -> float:
    """Return the intersection over union of the boxes `a` and `b`."""
    intersection = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    area_sum = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return float(intersection / (area_sum - intersection))


def draw_red_box(image: PillowImage, box: Box) -> PillowImage:
    """Return a copy of `image` with `box` outlined in red."""
    marked = image.copy()
    ImageDraw.Draw(marked).rectangle(box, outline="red", width=max(max(image.size) // 160, 2))
    return marked


def encode_image(image: PillowImage, image_format: str) -> bytes:
    """Encode the pixels of `image` in `image_format`, without any metadata."""
    buffer = BytesIO()
    Image.fromarray(np.asarray(image)).save(buffer, image_format, quality=90)
    return buffer.getvalue()
