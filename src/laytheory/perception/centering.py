"""Centering of an image embedding on a typical image of its kind: a street scene or a calm face.

Relative to a street scene, the encoder scores every portrait as stern, and identity and background
outweigh expression. So a close-up is centered on a calm face, and the directions in which calm
faces differ from each other are damped. No emotion labels are used.

The encoder scores a posed neutral portrait as sadder than a calm candid face, and as less angry and
surprised. Candid faces therefore have their own centering, selected by the embedding itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from laytheory.utils.arrays import Floats

# On the axis from the street mean (0) to the calm mean (1), an image is a scene up to the first
# position, and a close-up from the posed or the candid threshold. The candid one is lower, because
# a candid close-up is less like a studio portrait.
_MAX_SCENE_POSITION, _CLOSE_UP_THRESHOLDS = 0.15, (0.5, 0.3)
# This is the inverse of the assumed variance of an expression along any axis.
_EXPRESSION_PRECISION = 200
_AXIS_COUNT = 160
# The weight of the candid centering rises from 0 to 1 over this interval of the line from the posed
# mean (0) to the candid mean (1).
_CANDID_INTERVAL = (0.25, 0.5)
# This fraction of the unlabeled candid faces, those that smile least, is assumed to be calm.
_CALM_FRACTION = 0.85
_CANDID_PREFIX = "candid_"


@dataclass(frozen=True)
class Centering:
    """The parameters that center embeddings. All except `damping` are in the encoder's space.

    Attributes:
        street: The mean of people in ordinary photographs, of shape `[dimension]`.
        calm: The mean of neutral portraits, of shape `[dimension]`.
        smile: The mean effect of a smile on a portrait, of shape `[dimension]`.
        axes: The principal axes of variation without expression, of shape `[axis, dimension]`.
        damping: The discarded fraction of a close-up's deviation, of shape `[axis]`.
        candid: The same parameters for candid faces, if they have been fitted.
    """

    street: Floats
    calm: Floats
    smile: Floats
    axes: Floats
    damping: Floats
    candid: Centering | None = None

    @classmethod
    def fit(
        cls, street: Floats, neutral: Floats, smiling: Floats, background_covariance: Floats
    ) -> Centering:
        """Fit a centering to neutral and smiling portraits of the same people.

        A deviation is damped by multiplying it by (I + 200 N)^-1, where N is the covariance of
        `neutral` plus `background_covariance`.

        Args:
            street: The mean of people in ordinary photographs, of shape `[dimension]`.
            neutral: The embeddings of the neutral portraits, of shape `[image, dimension]`.
            smiling: The embeddings of the smiling portraits, of the same shape.
            background_covariance: The covariance of backgrounds, of shape `[dimension, dimension]`.
        """
        variances, axes = np.linalg.eigh(np.cov(neutral.T) + background_covariance)
        scaled_variances = _EXPRESSION_PRECISION * variances[::-1][:_AXIS_COUNT]
        calm_mean = neutral.mean(axis=0)
        return cls(
            street=street,
            calm=calm_mean,
            smile=smiling.mean(axis=0) - calm_mean,
            axes=axes.T[::-1][:_AXIS_COUNT],
            damping=scaled_variances / (1 + scaled_variances),
        )

    def fit_candid(self, faces: Floats, covariance: Floats) -> Centering:
        """Return a copy with a centering for the unlabeled candid `faces[image, dimension]`.

        `covariance[dimension, dimension]` is damped in addition to that of the calm faces.
        """
        smile_scores = faces @ self._apply_damping(self.smile)
        calm_faces = faces[smile_scores <= np.quantile(smile_scores, _CALM_FRACTION)]
        candid = Centering.fit(self.street, calm_faces, calm_faces + self.smile, covariance)
        return replace(self, candid=candid)

    def to_arrays(self) -> dict[str, Floats]:
        """Return the parameters by name, with the large `axes` in half precision."""
        names = [field.name for field in fields(self) if field.name != "candid"]
        arrays = {name: getattr(self, name) for name in names}
        arrays["axes"] = self.axes.astype(np.float16)
        candid = self.candid.to_arrays() if self.candid else {}
        return arrays | {_CANDID_PREFIX + name: values for name, values in candid.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Centering:
        """Return the centering that `to_arrays` serialized as `arrays`."""
        posed: dict[str, Floats] = {}
        candid: dict[str, Floats] = {}
        for name, values in arrays.items():
            group = candid if name.startswith(_CANDID_PREFIX) else posed
            group[name.removeprefix(_CANDID_PREFIX)] = values.astype(float)
        return cls(**posed, candid=cls.from_arrays(candid) if candid else None)

    def compute_close_up_weight(self, embedding: Floats) -> float:
        """Return a weight from 0 for a scene to 1 for a close-up of a face."""
        candid_weight = self._compute_candid_weight(embedding)
        close_up_threshold = np.interp(candid_weight, [0, 1], _CLOSE_UP_THRESHOLDS)
        position = self._project_onto_face_axis(embedding)
        return float(np.interp(position, [_MAX_SCENE_POSITION, close_up_threshold], [0, 1]))

    def compute_deviation(self, embedding: Floats) -> Floats:
        """Return the deviation `[dimension]`, which is 0 for a typical scene or a calm face."""
        close_up_weight = self.compute_close_up_weight(embedding)
        position = self._project_onto_face_axis(embedding)
        scene_deviation = embedding - self.street - position * (self.calm - self.street)
        return (
            close_up_weight * self.compute_expression(embedding)
            + (1 - close_up_weight) * scene_deviation
        )

    def compute_expression(self, embedding: Floats) -> Floats:
        """Return the offset `[dimension]` from a calm face, with identity and background damped."""
        offset, damped_smile = embedding - self.calm, self._apply_damping(self.smile)
        # Damping also removes part of a smile, which is informative, so that part is restored.
        smile_coefficient = (offset @ damped_smile) / (self.smile @ damped_smile)
        expression = self._apply_damping(offset) + smile_coefficient * (self.smile - damped_smile)
        if not self.candid:
            return expression
        weight = self._compute_candid_weight(embedding)
        return (1 - weight) * expression + weight * self.candid.compute_expression(embedding)

    def _compute_candid_weight(self, embedding: Floats) -> float:
        """Return the weight of the candid centering, from 0 for a studio portrait to 1."""
        if not self.candid:
            return 0.0
        direction = self.candid.calm - self.calm
        position = (embedding - self.calm) @ direction / (direction @ direction)
        return float(np.interp(position, _CANDID_INTERVAL, [0, 1]))

    def _apply_damping(self, vector: Floats) -> Floats:
        return vector - (self.damping * (self.axes @ vector)) @ self.axes

    def _project_onto_face_axis(self, embedding: Floats) -> Floats:
        """Return the position on the line from the street mean (0) to the calm mean (1)."""
        direction = self.calm - self.street
        return (embedding - self.street) @ direction / (direction @ direction)
