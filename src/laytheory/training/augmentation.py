"""Image augmentations that make studio portraits resemble photographs taken elsewhere.

The portraits share one backdrop, lighting and framing. The augmentations prevent the centering from
overfitting to the studio, and are used to test for such overfitting.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage

from laytheory.perception.images import Box, PillowImage

_BACKDROP_TOLERANCE = 14  # The unit is 8-bit intensity levels.
_MAX_BACKDROP_GRADIENT = 1.2  # The unit is intensity levels per pixel.
_EDGE_COLUMNS = 8  # This many pixel columns at each side contain only the backdrop.
_FIGURE_WIDTH, _FIGURE_HEIGHT, _GROUP_HEIGHT = 180, 420, 500


def crop_randomly(image: PillowImage, rng: np.random.Generator) -> PillowImage:
    """Crop to a random region between the face alone and the head and neck, slightly off center."""
    height = rng.uniform(0.42, 0.8)
    half_size = np.array([height * rng.uniform(0.75, 1), height]) / 2
    center = np.array([0.5, 0.52]) + rng.uniform(-0.03, 0.03, 2)
    left, top = (center - half_size) * image.size
    right, bottom = (center + half_size) * image.size
    return image.crop((left, top, right, bottom))


def apply_tint(image: PillowImage, rng: np.random.Generator) -> PillowImage:
    """Simulate dimmer, colored lighting."""
    gains = rng.uniform(0.7, 1.1, 3) * rng.uniform(0.7, 1)
    return Image.fromarray((np.asarray(image) * gains).clip(0, 255).astype(np.uint8))


def to_grayscale(image: PillowImage, rng: np.random.Generator) -> PillowImage:
    """Convert `image` to grayscale with a random contrast."""
    gray = ImageOps.grayscale(image).convert("RGB")
    return ImageEnhance.Contrast(gray).enhance(rng.uniform(0.8, 1.3))


def reduce_resolution(image: PillowImage, rng: np.random.Generator) -> PillowImage:
    """Downsample `image` to the resolution of a head in a group photograph."""
    return ImageOps.contain(image, (int(rng.uniform(48, 128)),) * 2)


def replace_background(
    backgrounds: Sequence[PillowImage], image: PillowImage, rng: np.random.Generator
) -> PillowImage:
    """Paste the subject onto a larger random crop of one of the `backgrounds`."""
    source = backgrounds[int(rng.integers(len(backgrounds)))]
    width, height = (np.array(image.size) * rng.uniform(1, [1.6, 1.25])).astype(int).tolist()
    background = ImageOps.fit(source, (2 * width, 2 * height))
    left, top = rng.integers([width, height]).tolist()
    background = background.crop((left, top, left + width, top + height))
    corner = (int(rng.integers(width - image.width + 1)), height - image.height)
    background.paste(image, corner, compute_foreground_mask(image))
    return background


def compose_group_photo(
    images: Sequence[PillowImage], background: PillowImage
) -> tuple[PillowImage, list[Box]]:
    """Paste the subjects side by side onto `background`, and return the image and their boxes."""
    group = ImageOps.fit(background, (_FIGURE_WIDTH * (len(images) + 1), _GROUP_HEIGHT))
    boxes = []
    for index, image in enumerate(images):
        bust = image.copy()
        bust.putalpha(compute_foreground_mask(image))
        bust = bust.resize((_FIGURE_WIDTH, _FIGURE_WIDTH))
        # The portraits end at the chest, so their last pixel row is stretched to form a body.
        last_row = bust.crop((0, _FIGURE_WIDTH - 1, _FIGURE_WIDTH, _FIGURE_WIDTH))
        figure = last_row.resize((_FIGURE_WIDTH, _FIGURE_HEIGHT))
        figure.paste(bust)
        left, top = _FIGURE_WIDTH // 2 + index * _FIGURE_WIDTH, _GROUP_HEIGHT - _FIGURE_HEIGHT
        group.paste(figure, (left, top), figure)
        boxes.append((left, top, left + _FIGURE_WIDTH, _GROUP_HEIGHT))
    return group, boxes


def compute_foreground_mask(image: PillowImage) -> PillowImage:
    """Return a mask of everything except the uniform backdrop connected to the top edge."""
    pixels = np.asarray(image, dtype=float)  # [row, column, channel]
    upper_half = pixels[: image.height // 2]
    backdrop = np.median(
        np.hstack([upper_half[:, :_EDGE_COLUMNS], upper_half[:, -_EDGE_COLUMNS:]]), axis=(0, 1)
    )
    brightness, color_difference = pixels.mean(axis=-1), np.ptp(pixels - backdrop, axis=-1)
    # The backdrop darkens toward the corners, and the subjects' white shirts are brighter than it.
    brightness_difference = brightness - backdrop.mean()
    matches_backdrop = (color_difference < _BACKDROP_TOLERANCE) & (
        np.abs(brightness_difference) < 2 * _BACKDROP_TOLERANCE
    )
    is_smooth = ndimage.gaussian_gradient_magnitude(brightness, 1) < _MAX_BACKDROP_GRADIENT
    regions, _ = ndimage.label(matches_backdrop & is_smooth)
    is_backdrop = np.isin(regions, regions[0][regions[0] > 0])
    foreground = ndimage.binary_erosion(~is_backdrop, iterations=2, border_value=1)
    return Image.fromarray(ndimage.gaussian_filter(255 * foreground.astype(np.uint8), 1))
