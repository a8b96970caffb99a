"""Image-text encoders, with their phrase caches and reference distributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from laytheory.perception.centering import Centering
from laytheory.perception.face_detection import detect_head
from laytheory.perception.image_sources import compute_source_fingerprint, list_image_paths
from laytheory.perception.images import Box, PillowImage, get_full_box, read_image
from laytheory.perception.reference import ReferenceDistribution
from laytheory.perception.settings import PerceptionSettings
from laytheory.pretrained import hub
from laytheory.pretrained.phrase_cache import PhraseCache
from laytheory.utils.arrays import Floats
from laytheory.utils.cache import cache_with_lock, read_cache, write_cache
from laytheory.utils.errors import InputError, ItemError, format_value
from laytheory.utils.extras import require_extra
from laytheory.utils.options import format_option
from laytheory.utils.parameters import PARAMETERS_DIRECTORY
from laytheory.utils.progress import open_progress_bar

ENCODER_PARAMETERS_FILE, CENTERING_PARAMETERS_FILE = "siglip.npz", "siglip-centring.npz"
MIN_REFERENCE_IMAGES = 10
SCENE_WEIGHT = 1 / 3


@runtime_checkable
class Encoder(Protocol):
    """A model that embeds images and phrases in one space, as unit vectors.

    Attributes:
        identity: An identifier of the weights, which is used in cache keys.
        sharpness: The factor that converts a cosine to a logit.
    """

    identity: str
    sharpness: float

    def picture(self, image: PillowImage) -> Floats:
        """Return the embedding of `image`, of shape `[dimension]`."""

    def phrases(self, phrases: Sequence[str]) -> Floats:
        """Return the embeddings of `phrases`, of shape `[phrase, dimension]`."""


@dataclass(frozen=True)
class PersonEmbeddings:
    """The embeddings of a person's crop and of the scene, which all scores and slots share."""

    person: Floats
    scene: Floats

    @property
    def combined(self) -> Floats:
        return (1 - SCENE_WEIGHT) * self.person + SCENE_WEIGHT * self.scene


class ImageEmbeddings:
    """One image, with a cache of its regions' embeddings, its head boxes and its caption."""

    def __init__(self, image: PillowImage) -> None:
        self.image = image
        self.cache: dict[Any, Any] = {}

    def embed_person(self, encoder: Encoder, box: Box) -> PersonEmbeddings:
        """Return the embeddings of the crop `box` and of the whole image."""
        return PersonEmbeddings(
            self.embed_region(encoder, box), self.embed_region(encoder, get_full_box(self.image))
        )

    def find_head_box(self, box: Box) -> Box | None:
        """Return the box of the head of the person in `box`, or None if no face is detected."""
        if ("head", box) not in self.cache:
            self.cache["head", box] = detect_head(self.image, box)
        return self.cache["head", box]

    def embed_region(self, encoder: Encoder, box: Box) -> Floats:
        """Return the embedding of the crop `box`, of shape `[dimension]`."""
        if (encoder, box) not in self.cache:
            crop = self.image if box == get_full_box(self.image) else self.image.crop(box)
            self.cache[encoder, box] = encoder.picture(crop)
        return self.cache[encoder, box]


@dataclass(frozen=True)
class CalibratedEncoder:
    """An encoder with the parameters that calibrate its scores.

    Attributes:
        encoder: The image-text model.
        embed_phrases: A function that returns the encoder's cached phrase embeddings.
        reference: The reference distribution, or None if none is bundled or specified.
        centering: The centering, which only the default encoder with the bundled reference has.
        notes: Notes for the user that apply to every score from this encoder.
    """

    encoder: Encoder
    embed_phrases: PhraseCache
    reference: ReferenceDistribution | None
    centering: Centering | None = None
    notes: tuple[str, ...] = ()


def get_calibrated_encoder(settings: PerceptionSettings) -> CalibratedEncoder:
    """Return the calibrated encoder for `settings`, which is loaded once per process."""
    return _load_calibrated_encoder(settings.encoder, settings.precision, settings.reference)


@cache_with_lock
def _load_calibrated_encoder(
    encoder_spec: Any, precision: str, reference_directory: str | None
) -> CalibratedEncoder:
    encoder = load_encoder(encoder_spec, precision)
    parameters = _load_parameter_arrays(ENCODER_PARAMETERS_FILE)
    fitted_identity = str(parameters["identity"])
    bundled_embeddings = None
    if encoder.identity == fitted_identity:
        bundled_embeddings = dict(
            zip(str(parameters["phrases"]).splitlines(), parameters["embeddings"], strict=True)
        )
    phrase_cache = PhraseCache(encoder.identity, encoder.phrases, bundled_embeddings)
    if reference_directory:
        return CalibratedEncoder(
            encoder, phrase_cache, _fit_reference(reference_directory, encoder)
        )
    if encoder.identity != fitted_identity and encoder_spec != PerceptionSettings.encoder:
        return CalibratedEncoder(encoder, phrase_cache, reference=None)
    # Other weights under the default name are probably similar enough for the centering to help.
    notes = hub.format_weight_mismatch_notes(
        PerceptionSettings.encoder, encoder.identity, fitted_identity
    )
    reference = ReferenceDistribution(
        parameters["mean"], parameters["factors"].astype(float), float(parameters["floor"])
    )
    return CalibratedEncoder(
        encoder,
        phrase_cache,
        reference,
        Centering.from_arrays(_load_parameter_arrays(CENTERING_PARAMETERS_FILE)),
        notes,
    )


@cache_with_lock
def load_encoder(encoder_spec: Any, precision: str) -> Encoder:
    """Return the encoder for a model name, a directory or an `Encoder` instance."""
    if isinstance(encoder_spec, Encoder):
        return encoder_spec
    if not isinstance(encoder_spec, str):
        raise InputError(
            f"{format_value(encoder_spec)} is not a model name, a directory or an Encoder.",
            "encoder",
            option="encoder",
        )
    directory = hub.fetch_model(encoder_spec)
    if (
        encoder_spec == PerceptionSettings.encoder
        or hub.compute_fingerprint(directory)
        == _load_parameter_arrays(ENCODER_PARAMETERS_FILE)["identity"]
    ):
        from laytheory.pretrained.siglip import SiglipEncoder

        return SiglipEncoder(directory, is_quantized=precision == "int8")
    require_extra("vision-full", "another encoder")
    from laytheory.pretrained.contrastive import ContrastiveEncoder

    return ContrastiveEncoder(directory)


@cache
def _load_parameter_arrays(file_name: str) -> dict[str, Any]:
    with np.load(PARAMETERS_DIRECTORY / file_name, allow_pickle=False) as arrays:
        return dict(arrays)


def _fit_reference(directory: str, encoder: Encoder) -> ReferenceDistribution:
    """Fit a reference distribution to the images in `directory`, caching their embeddings."""
    paths = list_image_paths(Path(directory))
    key = [encoder.identity, [(path.name, compute_source_fingerprint(path)) for path in paths]]
    if (embeddings := read_cache("references", key)) is None:
        embeddings = []
        with open_progress_bar("Reference", len(paths), enabled=True) as advance:
            for path in paths:
                embeddings.append(encoder.picture(_read_reference_image(path)).tolist())
                advance(1)
        write_cache("references", key, embeddings)
    if (distinct_count := len(set(map(tuple, embeddings)))) < MIN_REFERENCE_IMAGES:
        raise InputError(
            f"{format_option('reference')} needs at least {MIN_REFERENCE_IMAGES} different "
            f"images, and the directory has {distinct_count}.",
            source=directory,
            option="reference",
        )
    return ReferenceDistribution.fit(np.array(embeddings))


def _read_reference_image(path: Path) -> PillowImage:
    try:
        return read_image(path)
    except ItemError as error:
        # An invalid reference image must abort the run, whereas an ItemError fails only one record.
        raise InputError(error.problem, source=error.source, option="reference") from None
