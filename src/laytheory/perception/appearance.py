"""A person's deviation from a typical one, combined from the head, the body and the scene."""

from dataclasses import dataclass

import numpy as np

from laytheory.perception.centering import Centering
from laytheory.perception.encoder import SCENE_WEIGHT, Encoder, ImageEmbeddings
from laytheory.perception.images import Box
from laytheory.utils.arrays import Floats

_HEAD_WEIGHT = 2 / 3
# A head's weight rises from zero to its maximum over this range of widths, in pixels.
_HEAD_WIDTH_RANGE = (16, 48)


@dataclass(frozen=True)
class Appearance:
    """A person's centered embeddings, in the encoder's space.

    Attributes:
        deviation: The difference from a typical person in the same kind of image.
        expression: The deviation of the face alone.
        face_visibility: How clearly the face is visible, from 0 to 1.
    """

    deviation: Floats
    expression: Floats
    face_visibility: float

    @property
    def has_visible_face(self) -> bool:
        return self.face_visibility > 0.5


def compute_appearance(
    embeddings: ImageEmbeddings, box: Box, encoder: Encoder, centering: Centering
) -> Appearance:
    """Compute the appearance of the person in `box`, using the head too if one is detected."""
    person_embeddings = embeddings.embed_person(encoder, box)
    body_deviation = centering.compute_deviation(person_embeddings.person)
    scene_deviation = centering.compute_deviation(person_embeddings.scene)
    deviation = (1 - SCENE_WEIGHT) * body_deviation + SCENE_WEIGHT * scene_deviation
    close_up_weight = centering.compute_close_up_weight(person_embeddings.person)
    if head_box := embeddings.find_head_box(box):
        head_embedding = embeddings.embed_region(encoder, head_box)
        size_weight = float(np.interp(head_box[2] - head_box[0], _HEAD_WIDTH_RANGE, [0, 1]))
        # The close-up weight suppresses the face detector's false positives.
        head_visibility = centering.compute_close_up_weight(head_embedding) * size_weight
        if head_visibility:
            expression = centering.compute_expression(head_embedding)
            head_weight = _HEAD_WEIGHT * head_visibility
            deviation = (1 - head_weight) * deviation + head_weight * expression
            return Appearance(deviation, expression, max(head_visibility, close_up_weight))
    return Appearance(
        deviation, centering.compute_expression(person_embeddings.person), close_up_weight
    )
