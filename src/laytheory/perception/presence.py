"""A check that a region shows a person, which uses the encoder and needs no detector."""

from laytheory.perception.encoder import CalibratedEncoder, ImageEmbeddings
from laytheory.perception.images import Box, expand_to_square, get_full_box
from laytheory.utils.arrays import Floats, softmax

_PEOPLE = (
    "a person, a man, a woman, a child, a baby, an elderly person, a group of people, a crowd, "
    "a human face, a computer-generated human face, a drawing of a person, a cartoon face, "
    "a portrait, a person seen from behind, a blurry person, people in the distance, "
    "a person playing a sport, people at a table, a person at work, a person in uniform"
)
# Each background also appears in a prompt with a person, so that its effect cancels out.
_BACKGROUNDS = (
    "a room, a kitchen, a bathroom, a bed, a sofa, a desk, a computer, a shop, a street, "
    "a building, a road sign, a car, a bus, a train, a motorcycle, a bicycle, a boat, "
    "an aeroplane, a machine, a field, a landscape, a beach, the sea, a forest, mountains, snow, "
    "flowers, a wall, food, a drink, a toy, a cat, a dog, a bird, a horse, "
    "farm animals, a wild animal"
)
_NON_PERSON_SUBJECTS = (
    "an empty room, an empty street, an object, the sky, stars, grass, a floor, a page of text, "
    "a chart, a logo, a texture, an abstract pattern, a plain colour, a blank image, "
    "a colour gradient, random noise, a microscope slide"
)
_PERSON_SUBJECTS = [
    *_PEOPLE.split(", "),
    *(f"a person and {background}" for background in _BACKGROUNDS.split(", ")),
]
PRESENCE_PROMPTS = [
    f"a photo of {subject}"
    for subject in [*_PERSON_SUBJECTS, *f"{_BACKGROUNDS}, {_NON_PERSON_SUBJECTS}".split(", ")]
]
_MIN_PERSON_PROBABILITY = 0.4
_CONTEXT_SCALE = 1.5  # The context crop's side is this multiple of the box's longer side.


def format_no_person_note(embeddings: ImageEmbeddings, box: Box) -> str:
    """Return the note for a `box` that appears to contain no person."""
    if box == get_full_box(embeddings.image):
        return "nobody seems to be in it. If they are small, give a box."
    return f"nobody seems to be in the box {','.join(map(str, box))}."


def contains_person(
    calibrated_encoder: CalibratedEncoder, embeddings: ImageEmbeddings, box: Box
) -> bool:
    """Return whether `box` appears to contain a person.

    A tight crop of a small person is blurred, so a box that fails is checked again with its
    surroundings.
    """
    context_box = expand_to_square(box, _CONTEXT_SCALE, embeddings.image)
    return any(
        _compute_person_probability(
            calibrated_encoder, embeddings.embed_region(calibrated_encoder.encoder, region)
        )
        >= _MIN_PERSON_PROBABILITY
        for region in (box, context_box)
    )


def _compute_person_probability(calibrated_encoder: CalibratedEncoder, embedding: Floats) -> float:
    cosines = (calibrated_encoder.embed_phrases(PRESENCE_PROMPTS) @ embedding).astype(float)
    probabilities = softmax(calibrated_encoder.encoder.sharpness * cosines)
    return float(probabilities[: len(_PERSON_SUBJECTS)].sum())
