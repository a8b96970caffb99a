"""The unlabeled candid faces on which the candid centering is fitted."""

import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from skimage.data import lfw_subset

from laytheory.perception.encoder import Encoder
from laytheory.perception.images import PillowImage, expand_to_square, read_image
from laytheory.utils.arrays import Floats

_BOXES_PATH = Path(__file__).with_suffix(".toml")
_LFW_FACE_COUNT = 100  # The remaining images of the subset are backgrounds.
_TIGHT_CROP_SCALE = 0.78
_THUMBNAIL_SIZE = (48, 48)


def read_lfw_faces() -> list[PillowImage]:
    """Return scikit-image's 25-pixel grayscale faces from Labeled Faces in the Wild."""
    pixels = (255 * lfw_subset()[:_LFW_FACE_COUNT]).round().astype(np.uint8)  # type: ignore[no-untyped-call]
    return [Image.fromarray(face).convert("RGB") for face in pixels]


def crop_faces(path: Path) -> list[list[PillowImage]]:
    """Return three crops of each face in a reference photograph: head, face and gray thumbnail."""
    boxes = tomllib.loads(_BOXES_PATH.read_text(encoding="utf-8")).get(path.name, [])
    image, faces = read_image(path), []
    for box in boxes:
        face = image.crop(expand_to_square(box, _TIGHT_CROP_SCALE, image))
        thumbnail = face.convert("L").resize(_THUMBNAIL_SIZE).convert("RGB")
        faces.append([image.crop(box), face, thumbnail])
    return faces


def embed_candid_faces(
    encoder: Encoder, paths: Iterable[Path], faces: Iterable[PillowImage]
) -> Floats:
    """Embed the faces in the photographs at `paths`, and then `faces`, as `[image, dimension]`.

    The photographs have few faces, so each of their crops is also mirrored.
    """
    return np.array(list(map(encoder.picture, [*_augment_faces(paths), *faces])), dtype=float)


def _augment_faces(paths: Iterable[Path]) -> Iterator[PillowImage]:
    for path in paths:
        for crops in crop_faces(path):
            yield from crops
            yield from map(ImageOps.mirror, crops)
