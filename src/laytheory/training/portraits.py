"""Fitting of the close-up centering to portraits, and its evaluation on held-out subjects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import ImageOps

from laytheory.core.lexicon import get_valence
from laytheory.datasets.portraits import PortraitPair, list_portrait_pairs
from laytheory.perception import captions, presence
from laytheory.perception.centering import Centering
from laytheory.perception.encoder import CalibratedEncoder, ImageEmbeddings
from laytheory.perception.images import PillowImage, get_full_box, read_image
from laytheory.perception.perceiver import Perceiver, Record
from laytheory.perception.result import get_top_emotions
from laytheory.perception.settings import PerceptionSettings
from laytheory.training import augmentation
from laytheory.utils.arrays import Floats
from laytheory.utils.files import StrPath

type Augmentation = Callable[[PillowImage, np.random.Generator], PillowImage]

FOLD_COUNT = 2
_IMAGE_SIZE = 448
_HIGH_SCORE_THRESHOLD = 0.7


def build_augmentations(backgrounds: Sequence[PillowImage]) -> dict[str, Augmentation]:
    """Return the augmentations by the names that the result tables show."""
    return {
        "as taken": lambda image, rng: image,
        "cropped": augmentation.crop_randomly,
        "tinted": augmentation.apply_tint,
        "on other backgrounds": partial(augmentation.replace_background, backgrounds),
        "cropped, in grey": lambda image, rng: augmentation.to_grayscale(
            augmentation.crop_randomly(image, rng), rng
        ),
        "cropped, tinted and coarse": lambda image, rng: augmentation.reduce_resolution(
            augmentation.apply_tint(augmentation.crop_randomly(image, rng), rng), rng
        ),
    }


@dataclass(frozen=True)
class PortraitSet:
    """Subjects and backgrounds, which alternate between the folds so that folds share neither."""

    subjects: Sequence[PortraitPair]
    backgrounds: Sequence[PillowImage]

    @classmethod
    def load(
        cls, data_directory: StrPath | None, backgrounds: Sequence[PillowImage]
    ) -> PortraitSet:
        """List the portrait pairs in `data_directory`, and combine them with `backgrounds`."""
        return cls(list_portrait_pairs(data_directory), backgrounds)

    def iter_pairs(self, name: str, fold: int) -> Iterator[list[PillowImage]]:
        """Yield each subject's neutral and smiling images in `fold`, augmented identically."""
        augmentations = build_augmentations(self.backgrounds[fold::FOLD_COUNT])
        for index in range(fold, len(self.subjects), FOLD_COUNT):
            seed = [list(augmentations).index(name), index]
            yield [
                augmentations[name](
                    ImageOps.contain(read_image(path), (_IMAGE_SIZE, _IMAGE_SIZE)),
                    np.random.default_rng(seed),
                )
                for path in self.subjects[index]
            ]

    def embed_pairs(self, encoder: CalibratedEncoder, fold: int) -> Floats:
        """Embed `fold` under every augmentation, as `[pair, neutral or smiling, dimension]`."""
        pairs = (pair for name in build_augmentations(()) for pair in self.iter_pairs(name, fold))
        return np.array([list(map(encoder.encoder.picture, pair)) for pair in pairs], dtype=float)


def fit_centering(
    encoder: CalibratedEncoder, portraits: Floats, street: Floats, candid: Floats
) -> Centering:
    """Fit the centering of close-ups for posed and for candid faces.

    Args:
        encoder: The encoder, which must have a reference distribution.
        portraits: Embeddings of studio portraits, of shape `[pair, neutral or smiling, dimension]`.
        street: Embeddings of ordinary photographs, of shape `[view, dimension]`.
        candid: Embeddings of unlabeled candid faces, of shape `[image, dimension]`.
    """
    assert encoder.reference
    # Fifteen photographs cover few settings, so phrases for locations and objects add variation.
    phrases = encoder.embed_phrases(
        [*captions.build_slot_prompts("place", PerceptionSettings()), *presence.PRESENCE_PROMPTS]
    )
    nuisance_covariance = np.cov(street.T) + np.cov(phrases.T)
    neutral, smiling = portraits[:, 0], portraits[:, 1]
    posed = Centering.fit(encoder.reference.mean, neutral, smiling, nuisance_covariance)
    # The candid sample is small, so the portraits supply more of the variation between people.
    return posed.fit_candid(candid, nuisance_covariance + np.cov(neutral.T))


def build_perceiver(centering: Centering | None) -> Perceiver:
    """Build a default perceiver whose encoder uses `centering`."""
    perceiver = Perceiver(PerceptionSettings())
    perceiver.calibrated_encoder = replace(perceiver.calibrated_encoder, centering=centering)
    return perceiver


class PortraitCounts(NamedTuple):
    """Counts of subjects, each of whom was scored once neutral and once smiling."""

    neutral_with_high_score: int
    smiling_with_pleasant_top_label: int
    neutral_with_salient_label: int
    smiling_with_salient_label: int


def count_portrait_results(
    perceiver: Perceiver, pairs: Sequence[Sequence[PillowImage]]
) -> PortraitCounts:
    """Score each (neutral, smiling) pair of images, and count the results."""
    neutral, smiling = (
        [perceiver.score_person(ImageEmbeddings(image), get_full_box(image)) for image in images]
        for images in zip(*pairs, strict=True)
    )
    return PortraitCounts(
        neutral_with_high_score=sum(
            get_top_emotions(person, 1)[0][1]["mean"] > _HIGH_SCORE_THRESHOLD for person in neutral
        ),
        smiling_with_pleasant_top_label=sum(map(has_pleasant_top_label, smiling)),
        neutral_with_salient_label=sum(bool(person["top"]) for person in neutral),
        smiling_with_salient_label=sum(bool(person["top"]) for person in smiling),
    )


def has_pleasant_top_label(person: Record) -> bool:
    """Return whether the highest-scoring emotion of `person` has positive valence."""
    ((label, _),) = get_top_emotions(person, 1)
    return get_valence(label) > 0
