"""Detection of a person's head, if the face is frontal.

The detector is OpenCV's cascade of local binary patterns, which scikit-image bundles. It needs no
download and takes a quarter of the time of one encoder pass.
"""

import math
from typing import Any

import numpy as np

from laytheory.perception.images import Box, PillowImage, expand_to_square
from laytheory.utils.cache import cache_with_lock

# A head is at the top of a tall box, so the search region's height is at most this many widths.
_MAX_SEARCH_ASPECT_RATIO = 1.2
_SEARCH_AREA, _MAX_SCALE = 160**2, 1.25
_MIN_FACE_SIZE = 24  # The cascade detects no smaller face, in pixels after scaling.
_SCALE_STEP, _MIN_NEIGHBORS = 1.2, 3
_HEAD_TO_FACE_RATIO = 1.25
# A face centered within this fraction of the box's width from a side belongs to a neighbor.
_SIDE_MARGIN = 0.15


def detect_head(image: PillowImage, box: Box) -> Box | None:
    """Return a box around the largest face that could belong to the person in `box`, or None."""
    left, top, right, bottom = box
    width = right - left
    height = min(bottom - top, round(_MAX_SEARCH_ASPECT_RATIO * width))
    scale = min(math.sqrt(_SEARCH_AREA / (width * height)), _MAX_SCALE)
    size = (round(width * scale), round(height * scale))
    if min(size) < _MIN_FACE_SIZE:
        return None
    search_region = image.resize(size, box=(left, top, right, top + height), reducing_gap=2)
    faces = _load_cascade().detect_multi_scale(
        np.asarray(search_region.convert("L")),
        scale_factor=_SCALE_STEP,
        step_ratio=1,
        min_size=(_MIN_FACE_SIZE, _MIN_FACE_SIZE),
        max_size=(min(size), min(size)),
        min_neighbor_number=_MIN_NEIGHBORS,
    )
    for face in sorted(faces, key=lambda face: -face["width"]):
        x, y, side = left + face["c"] / scale, top + face["r"] / scale, face["width"] / scale
        if left + _SIDE_MARGIN * width <= x + side / 2 <= right - _SIDE_MARGIN * width:
            return expand_to_square([x, y, x + side, y + side], _HEAD_TO_FACE_RATIO, image)
    return None


@cache_with_lock
def _load_cascade() -> Any:
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    return Cascade(lbp_frontal_face_cascade_filename())  # type: ignore[no-untyped-call]
