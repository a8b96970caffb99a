"""Cues: observations of a person's reaction. Each type is a pydantic model of a scenario entry."""

from laytheory.cues.base import ScenarioCue
from laytheory.cues.face import FaceCue
from laytheory.cues.felt import FeltCue
from laytheory.cues.looks import LooksCue
from laytheory.cues.photo import PhotoCue
from laytheory.cues.rated import RatedValueCue
from laytheory.cues.said import SaidCue
from laytheory.cues.text import TextCue

CUE_TYPES: dict[str, type[ScenarioCue]] = {
    "said": SaidCue,
    "face": FaceCue,
    "looks": LooksCue,
    "felt": FeltCue,
    "rated": RatedValueCue,
    "photo": PhotoCue,
    "text": TextCue,
}
