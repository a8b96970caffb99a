"""The `face` cue: an expression, interpolated by valence and arousal among rated faces."""

from functools import cache
from typing import Annotated, TypedDict

import numpy as np
from pydantic import with_config

from laytheory.core.evidence import Evidence
from laytheory.core.scale import Scale
from laytheory.cues.base import ScenarioCue
from laytheory.cues.rated_cue import load_built_in_cue
from laytheory.utils.arrays import Floats, normalize
from laytheory.utils.validation import FORBID_EXTRA_KEYS, Proportion, build_range_validator

# The valence (-3 to 3) and arousal (0 to 4) of the faces of Experiment 3, by face ID.
# The experiment's other six faces are blends, which have no coordinates.
FACE_COORDINATES = {
    "1": (-3, 0),
    "4": (0, 0),
    "7": (3, 0),
    "9": (-2, 1),
    "13": (2, 1),
    "17": (-1, 2),
    "19": (1, 2),
    "23": (-2, 3),
    "27": (2, 3),
    "29": (-3, 4),
    "32": (0, 4),
    "35": (3, 4),
}
_FACE_POINTS = np.array(list(FACE_COORDINATES.values()), dtype=float)
_AXIS_SCALES = np.array([3.0, 4.0])


@with_config(FORBID_EXTRA_KEYS)
class FaceExpression(TypedDict):
    """Valence from unpleasant (-1) to pleasant (1), and arousal from calm (0) to aroused (1)."""

    valence: Annotated[float, build_range_validator(-1, 1)]
    arousal: Proportion


class FaceCue(ScenarioCue):
    """The person's expression: unpleasant (-1) to pleasant (1), and calm (0) to aroused (1)."""

    face: FaceExpression

    def compute_evidence(self, scale: Scale, preset: str | None) -> Evidence:
        face_cue = load_built_in_cue("face", preset)
        valence, arousal = self.face["valence"], self.face["arousal"]
        face_probabilities = face_cue.probabilities[
            [face_cue.values.index(face_id) for face_id in FACE_COORDINATES]
        ]
        point: Floats = _AXIS_SCALES * np.array([valence, arousal], dtype=float)
        weights = np.asarray(_compute_interpolation_weights(point), dtype=np.float64)
        probabilities = np.tensordot(
            weights, np.asarray(face_probabilities, dtype=np.float64), axes=1
        )
        return face_cue.build_evidence(probabilities, f"face ({valence:.2g}, {arousal:.2g})", scale)


def _compute_interpolation_weights(point: Floats) -> Floats:
    """Compute weights on the rated faces that are continuous in `point` and one-hot at a face.

    The weights are those of linear radial interpolation, clipped so that the blend is a
    distribution.
    """
    distances = np.linalg.norm(_FACE_POINTS - point, axis=1)
    weights = (_invert_distance_matrix() @ np.append(distances, 1))[:-1]
    return normalize(np.where(weights > 1e-9, weights, 0))


@cache
def _invert_distance_matrix() -> Floats:
    """Invert the matrix of distances between faces, bordered so that the weights sum to 1."""
    distances = np.linalg.norm(_FACE_POINTS[:, None] - _FACE_POINTS, axis=-1)
    system = np.pad(distances, (0, 1), constant_values=1)
    system[-1, -1] = 0
    return np.linalg.inv(system).astype(float)
