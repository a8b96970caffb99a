"""Generation of perception's bundled files: prompt embeddings, centering and calibrations."""

import json
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from laytheory.core.lexicon import LOTTERY_EMOTIONS
from laytheory.datasets.downloads import PHOTOS
from laytheory.datasets.emotic import SPLITS, load_label_frequencies
from laytheory.perception import captions, presence, similarity_scoring, vocabulary
from laytheory.perception.encoder import (
    CENTERING_PARAMETERS_FILE,
    ENCODER_PARAMETERS_FILE,
    CalibratedEncoder,
    Encoder,
    ImageEmbeddings,
    get_calibrated_encoder,
)
from laytheory.perception.images import Box, PillowImage, compute_iou, get_full_box, read_image
from laytheory.perception.reference import ReferenceDistribution
from laytheory.perception.settings import PerceptionSettings
from laytheory.pretrained.phrase_cache import PhraseCache
from laytheory.text.labels import EMOTIC_LABELS, load_emotion_labels
from laytheory.training.candid_faces import embed_candid_faces, read_lfw_faces
from laytheory.training.perceived_cues import score_stimuli
from laytheory.training.portraits import FOLD_COUNT, PortraitSet, fit_centering
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath, translate_os_errors
from laytheory.utils.parameters import get_parameters_filename

# A person whose box is shorter than this is not embedded.
_MIN_PERSON_PIXELS = 60
# A photograph is a background only if each person's box covers less than this share of it.
_MAX_BYSTANDER_OVERLAP = 0.25


def list_default_prompts() -> list[str]:
    """Return every phrase that the default encoder embeds for the built-in labels and presets."""
    slots = ("age", *vocabulary.WORD_LIST_BY_SLOT)
    prompts = [
        *(
            phrase
            for label in load_emotion_labels().values()
            for phrase in similarity_scoring.build_prompt_ensemble(label)
        ),
        *map(similarity_scoring.build_red_box_prompt, (*EMOTIC_LABELS, *LOTTERY_EMOTIONS)),
        *(
            prompt
            for preset in (None, "paper")
            for slot in slots
            for prompt in captions.build_slot_prompts(slot, PerceptionSettings(preset=preset))
        ),
        *captions.BASELINE_PROMPTS,
        *presence.PRESENCE_PROMPTS,
    ]
    return list(dict.fromkeys(prompts))


def iter_reference_photos(data_directory: StrPath | None) -> Iterator[tuple[Path, list[Box]]]:
    """Yield the path of each reference photograph, with the boxes of its people."""
    index_path = PHOTOS.resolve_file("index.json", data_directory)
    with translate_os_errors("read", index_path):
        content = index_path.read_bytes()
    try:
        for entry in json.loads(content):
            yield index_path.parent / entry["file"], list(map(tuple, entry["person_boxes"]))
    except LookupError, TypeError, ValueError:
        problem = "expected a list of entries, each with file and person_boxes."
        raise InputError(problem, source=str(index_path)) from None


def load_backgrounds(data_directory: StrPath | None) -> list[PillowImage]:
    """Return the photographs in which no person is large enough to rival a pasted portrait."""
    images = []
    for path, boxes in sorted(iter_reference_photos(data_directory)):
        image = read_image(path)
        if all(compute_iou(box, get_full_box(image)) < _MAX_BYSTANDER_OVERLAP for box in boxes):
            images.append(image)
    return images


def embed_reference_photos(encoder: Encoder, data_directory: StrPath | None) -> list[Floats]:
    """Return embeddings of shape `[view, dimension]` for each reference photograph."""
    return [
        np.array(list(_iter_view_embeddings(encoder, read_image(path), boxes)))
        for path, boxes in iter_reference_photos(data_directory)
    ]


def fit_parameter_files(
    data_directory: StrPath | None,
) -> Iterator[tuple[str, dict[str, Any] | bytes]]:
    """Yield the name and content of each perception parameter file.

    Each step reads the installed versions of the earlier files, so the order matters.
    """
    calibrated_encoder = get_calibrated_encoder(PerceptionSettings())
    portrait_set = PortraitSet.load(data_directory, load_backgrounds(data_directory))
    street_embeddings = embed_reference_photos(calibrated_encoder.encoder, data_directory)
    yield (
        ENCODER_PARAMETERS_FILE,
        _build_encoder_file(calibrated_encoder.encoder, street_embeddings),
    )
    paths = [path for path, _ in iter_reference_photos(data_directory)]
    candid_embeddings = embed_candid_faces(calibrated_encoder.encoder, paths, read_lfw_faces())
    yield (
        CENTERING_PARAMETERS_FILE,
        _build_centering_file(
            calibrated_encoder, portrait_set, street_embeddings, candid_embeddings
        ),
    )
    for kind, stimulus_set in score_stimuli(data_directory).items():
        yield get_parameters_filename(kind, None), stimulus_set.fit_calibration().to_data()
    yield (
        get_parameters_filename("emotic", None),
        {split: load_label_frequencies(data_directory, split).round(6) for split in SPLITS},
    )


def _build_encoder_file(encoder: Encoder, street_embeddings: list[Floats]) -> bytes:
    # Every photograph has the same total weight, however many people it shows.
    weights = np.array([1 / len(views) for views in street_embeddings for _ in views])
    reference = ReferenceDistribution.fit(np.concatenate(street_embeddings), weights)
    prompts = list_default_prompts()
    return _serialize_arrays(
        identity=encoder.identity,
        phrases="\n".join(prompts),
        embeddings=PhraseCache(encoder.identity, encoder.phrases)(prompts).astype(np.float16),
        mean=reference.mean,
        factors=reference.factors.astype(np.float16),
        floor=reference.floor,
    )


def _build_centering_file(
    encoder: CalibratedEncoder,
    portrait_set: PortraitSet,
    street_embeddings: list[Floats],
    candid_embeddings: Floats,
) -> bytes:
    portrait_embeddings = np.concatenate(
        [portrait_set.embed_pairs(encoder, fold) for fold in range(FOLD_COUNT)]
    )
    centering = fit_centering(
        encoder, portrait_embeddings, np.concatenate(street_embeddings), candid_embeddings
    )
    return _serialize_arrays(**centering.to_arrays())


def _serialize_arrays(**arrays: Any) -> bytes:
    buffer = BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _iter_view_embeddings(
    encoder: Encoder, image: PillowImage, boxes: list[Box]
) -> Iterator[Floats]:
    """Yield the views that occur in use: a boxed person, a cropped person and a portrait."""
    image_embeddings = ImageEmbeddings(image)
    yield image_embeddings.embed_person(encoder, get_full_box(image)).combined
    for x1, y1, x2, y2 in boxes:
        if y2 - y1 >= _MIN_PERSON_PIXELS:
            person_embeddings = image_embeddings.embed_person(encoder, (x1, y1, x2, y2))
            yield person_embeddings.combined
            yield person_embeddings.person
            side = min(x2 - x1, (y2 - y1) // 2)
            if side >= _MIN_PERSON_PIXELS:
                left = (x1 + x2 - side) // 2
                yield encoder.picture(image.crop((left, y1, left + side, y1 + side)))
