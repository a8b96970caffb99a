"""The `photo` cue: an image of the person."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict

import numpy as np
from pydantic import WithJsonSchema, with_config

from laytheory.core.evidence import Evidence
from laytheory.core.lexicon import get_valence
from laytheory.core.scale import Scale
from laytheory.cues.base import ScenarioCue
from laytheory.cues.score_calibration import PerceivedScores, build_calibrated_evidence
from laytheory.perception.input_parsing import BOX_SCHEMA, decode_base64, is_path, parse_box
from laytheory.perception.result import get_evidence
from laytheory.utils.errors import InputError, format_value, prefix_error_path
from laytheory.utils.files import FileResolver
from laytheory.utils.validation import FORBID_EXTRA_KEYS, validate_input

# People read a calm face as a sign of a worse outcome than usual, and above all as a lack of
# pleasure. A visible face's scores are therefore shifted by this many standard deviations.
_CALM_FACE_SHIFT_BY_VALENCE = {1: -1.0, 0: 0.0, -1: 0.75}
_MULTIPLE_PEOPLE_NOTE = "several people seem to be in it, and were judged as one. Give a box."
_STRING_SCHEMA = {"type": "string"}
_PHOTO_SCHEMA = {
    "type": ["string", "object"],
    "properties": {"path": _STRING_SCHEMA, "data": _STRING_SCHEMA, "box": BOX_SCHEMA},
    "additionalProperties": False,
}


@with_config(FORBID_EXTRA_KEYS)
class _PhotoSpec(TypedDict, total=False):
    path: Any
    data: Any
    box: Any


class PhotoCue(ScenarioCue):
    """A photo of one person: a path or a data: URL, alone or as `path` beside a `box`.

    `data`, which holds base64, may replace `path`. This cue needs the vision extra.
    """

    photo: Annotated[Any, WithJsonSchema(_PHOTO_SCHEMA)]

    def resolve_files(self, resolver: FileResolver) -> Self:
        with prefix_error_path("photo"):
            source, box = self._parse_source_and_box()
            source = resolver.resolve_path(source) if is_path(source) else source
        return self.model_copy(update={"photo": {"path": source, "box": box}})

    def compute_evidence(self, scale: Scale, preset: str | None) -> Evidence:
        with prefix_error_path("photo"):
            source, box = self._parse_source_and_box()
            label = f"photo {Path(source).name}" if is_path(source) else "photo"
            try:
                return build_calibrated_evidence(
                    "photo", label, scale, preset, partial(score_photo, source, box)
                )
            except InputError as error:
                # Moving the image's path into the message lets the scenario's line be attached.
                raise InputError(str(error), option=error.option) from None

    def _parse_source_and_box(self) -> tuple[Any, tuple[float, ...] | None]:
        spec = validate_input(
            _PhotoSpec, self.photo if isinstance(self.photo, dict) else {"path": self.photo}
        )
        if ("path" in spec) == ("data" in spec):
            raise InputError("give the image as either path or data.")
        source = spec.get("path", spec.get("data"))
        if "data" in spec and isinstance(source, str | os.PathLike):
            source = decode_base64(str(source))
        if not (isinstance(source, str | os.PathLike | bytes) or hasattr(source, "getexif")):
            raise InputError(f"expected a path or a data: URL, not {format_value(source)}.")
        with prefix_error_path("box"):
            return source, None if spec.get("box") is None else parse_box(spec["box"])


def score_photo(
    source: Any, box: tuple[float, ...] | None, emotions: tuple[str, ...]
) -> PerceivedScores:
    """Score `emotions` as `perceive` does, with a shift for how people read a calm face."""
    from laytheory.perception.encoder import ImageEmbeddings
    from laytheory.perception.images import get_full_box, read_image, validate_box
    from laytheory.perception.perceiver import get_perceiver
    from laytheory.perception.presence import contains_person, format_no_person_note
    from laytheory.perception.settings import PerceptionSettings

    embeddings = ImageEmbeddings(read_image(source))
    perceiver = get_perceiver(PerceptionSettings(labels=emotions))
    person_box = validate_box(box, embeddings.image) if box else get_full_box(embeddings.image)
    notes = perceiver.calibrated_encoder.notes
    if not contains_person(perceiver.calibrated_encoder, embeddings, person_box):
        no_person_note = (
            f"{format_no_person_note(embeddings, person_box)} The picture is no evidence."
        )
        return PerceivedScores(np.zeros(len(emotions)), strength=0, notes=(no_person_note, *notes))
    person = perceiver.score_person(embeddings, person_box)
    if not box and any(part["slot"] == "together" for part in person["parts"]):
        notes = (_MULTIPLE_PEOPLE_NOTE, *notes)
    scores = np.array(get_evidence(person))
    if appearance := perceiver.measure_appearance(embeddings, person_box):
        scores += appearance.face_visibility * np.array(
            [_CALM_FACE_SHIFT_BY_VALENCE[get_valence(name)] for name in emotions]
        )
    return PerceivedScores(scores, notes=notes)
