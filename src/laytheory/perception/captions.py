"""Narrative captions, with slots for a person's age, gender, action, place, signals and company."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from laytheory.perception.appearance import Appearance
from laytheory.perception.encoder import CalibratedEncoder, PersonEmbeddings
from laytheory.perception.settings import PerceptionSettings
from laytheory.utils.arrays import Floats, softmax

# Each age maps to its female, male and plural nouns.
_NOUNS_BY_AGE = {
    "a baby": ("a baby girl", "a baby boy", "babies"),
    "a child": ("a little girl", "a little boy", "children"),
    "an adult": ("a woman", "a man", "adults"),
    "an elderly person": ("an elderly woman", "an elderly man", "elderly people"),
}
_GENDERS = ("female", "male")
_NUMBER_WORDS = ("two", "three", "four", "five")
ALONE = "alone"

_PROMPT_TEMPLATES = {
    "age": "a photo of {}",
    "action": "a photo of a person {}",
    "place": "a photo taken {}",
    "signals": "a photo of a person who {}",
    "company": "a photo of a person {}",
    "together": "a photo of people {} together",
}
_PAPER_PROMPT_TEMPLATES = _PROMPT_TEMPLATES | {
    "age": "The person in the image is {}",
    "action": "The person in the image is {}",
    "place": "The image is happening {}",
    "signals": "The person in the image {}",
}
# A slot stays empty unless its best phrase has at least this probability within its list.
_MIN_PROBABILITY_BY_SLOT = {
    "age": 0.6,
    "gender": 0.8,
    "action": 0.2,
    "place": 0.2,
    "signals": 0.3,
    "signals of a face": 0.2,  # Many similar phrases share the probability of a smile or a frown.
    "company": 0.4,
    "together": 0.3,
}
# A phrase must also match the image better than these uninformative prompts. Unless it has most of
# its list's probability, it must exceed them by `_MIN_LOGIT_MARGIN`.
BASELINE_PROMPTS = ("a photo", "a photo of a person", "a photo of a face")
_MAJORITY_PROBABILITY, _MIN_LOGIT_MARGIN = 0.5, 6.0
_EXPRESSION_WEIGHT = 1.5  # This is the extra weight of a face's expression when selecting signals.


@dataclass(frozen=True)
class CaptionPart:
    """The phrase that fills one slot of a caption.

    Attributes:
        slot: The slot's name.
        text: The phrase, or None if the confidence is too low.
        confidence: The phrase's probability within its list.
    """

    slot: str
    text: str | None
    confidence: float


def build_slot_prompts(slot: str, settings: PerceptionSettings) -> list[str]:
    """Return the encoder prompt for each candidate phrase of `slot`."""
    person_nouns = [
        name for age, (female, male, _) in _NOUNS_BY_AGE.items() for name in (age, female, male)
    ]
    template = (_PAPER_PROMPT_TEMPLATES if settings.preset else _PROMPT_TEMPLATES)[slot]
    return [
        template.format(phrase)
        for phrase in (person_nouns if slot == "age" else settings.get_phrases(slot))
    ]


class SlotFiller:
    """A zero-shot classifier for the caption slots that the settings select."""

    def __init__(self, encoder: CalibratedEncoder, settings: PerceptionSettings) -> None:
        self._encoder, self._settings = encoder, settings
        prompted_slots = {"age", *settings.slots} - {"gender"}
        self._prompt_embeddings = {
            slot: encoder.embed_phrases(build_slot_prompts(slot, settings))
            for slot in prompted_slots
        }
        self._baseline_embeddings = encoder.embed_phrases(BASELINE_PROMPTS)

    def fill_slots(
        self,
        embeddings: PersonEmbeddings,
        other_people: Sequence[PersonEmbeddings] | None,
        appearance: Appearance | None = None,
    ) -> list[CaptionPart]:
        """Return the parts of one person's caption.

        Args:
            embeddings: The person's embeddings.
            other_people: The other detected people, or None if no detector was run.
            appearance: The person's centered appearance, which refines the signals.
        """
        slots = self._settings.slots
        parts = [part for part in self._classify_age_and_gender(embeddings) if part.slot in slots]
        # The paper classifies the action from the scene, so everyone in an image gets the same one.
        action_embedding = embeddings.scene if self._settings.preset else embeddings.combined
        if "action" in slots:
            parts += self._select_phrases("action", action_embedding)
        if "place" in slots:
            parts += self._select_phrases("place", embeddings.scene)
        if "signals" in slots:
            parts += self._select_signals(embeddings, appearance)
        if "company" in slots:
            if other_people is None:
                parts += self._select_phrases("company", embeddings.scene)
            else:
                parts.append(self._describe_company(other_people))
        has_company = [part.text not in (None, ALONE) for part in parts if part.slot == "company"]
        if "together" in slots and all(has_company) and other_people != []:
            parts += self._select_phrases("together", embeddings.scene)
        return parts

    def _compute_probabilities(self, slot: str, embedding: Floats) -> Floats:
        cosines = (self._prompt_embeddings[slot] @ embedding).astype(float)
        return softmax(self._encoder.encoder.sharpness * cosines)

    def _select_signals(
        self, embeddings: PersonEmbeddings, appearance: Appearance | None
    ) -> list[CaptionPart]:
        max_count, min_sds = self._settings.signal_selection
        if not (appearance and appearance.has_visible_face):
            return self._select_phrases("signals", embeddings.person, max_count, min_sds)
        # Expression has little effect on the embedding, so many smiles would be classed as blank.
        adjusted_embedding = embeddings.person + _EXPRESSION_WEIGHT * appearance.expression
        return self._select_phrases(
            "signals",
            adjusted_embedding,
            max_count,
            min_sds,
            _MIN_PROBABILITY_BY_SLOT["signals of a face"],
        )

    def _build_part(
        self, slot: str, text: str, confidence: float, is_confident: bool
    ) -> CaptionPart:
        return CaptionPart(
            slot, text if is_confident or not self._settings.unsure else None, float(confidence)
        )

    def _select_phrases(
        self,
        slot: str,
        embedding: Floats,
        max_count: int = 1,
        min_sds: float | None = None,
        min_probability: float | None = None,
    ) -> list[CaptionPart]:
        """Return the best phrases for `slot`, or one empty part if none is accepted.

        Args:
            slot: The slot's name.
            embedding: The image embedding to classify.
            max_count: The maximum number of phrases.
            min_sds: If given, a phrase's probability must exceed the mean by this many standard
                deviations. This is the paper's rule, and it replaces the other thresholds.
            min_probability: A replacement for the slot's usual minimum probability.
        """
        probabilities = self._compute_probabilities(slot, embedding)
        phrases = self._settings.get_phrases(slot)
        top_indices = np.argsort(-probabilities, kind="stable")[:max_count]
        if min_sds is not None:
            threshold = probabilities.mean() + min_sds * probabilities.std()
            top_indices = top_indices[probabilities[top_indices] > threshold]
        top_probabilities = probabilities[top_indices]

        # Even a portrait has a place, so a place is compared only with "a photo".
        baseline_embeddings = (
            self._baseline_embeddings[:1] if slot == "place" else self._baseline_embeddings
        )
        baseline_cosine = (baseline_embeddings @ embedding).max()
        margins = self._prompt_embeddings[slot][top_indices] @ embedding - baseline_cosine
        min_margins = np.where(top_probabilities > _MAJORITY_PROBABILITY, 0, _MIN_LOGIT_MARGIN)
        has_margin = self._encoder.encoder.sharpness * margins > min_margins
        is_probable = top_probabilities >= (min_probability or _MIN_PROBABILITY_BY_SLOT[slot])
        is_accepted = (has_margin & is_probable) | (min_sds is not None)
        parts = [
            self._build_part(slot, phrases[index], float(probabilities[index]), bool(is_confident))
            for index, is_confident in zip(top_indices, is_accepted, strict=True)
        ]
        return [part for part in parts if part.text] or [
            CaptionPart(slot, None, float(probabilities.max()))
        ]

    def _classify_age_and_gender(self, embeddings: PersonEmbeddings) -> list[CaptionPart]:
        # Each row is an age, and the columns are the ungendered, female and male nouns.
        probabilities = self._compute_probabilities("age", embeddings.person)
        probabilities = probabilities.reshape(len(_NOUNS_BY_AGE), -1)
        age_probabilities = probabilities.sum(axis=1)
        gender_probabilities = probabilities[:, 1:].sum(axis=0) / probabilities[:, 1:].sum()
        top_by_slot = {
            "age": (list(_NOUNS_BY_AGE)[age_probabilities.argmax()], age_probabilities.max()),
            "gender": (_GENDERS[gender_probabilities.argmax()], gender_probabilities.max()),
        }
        return [
            self._build_part(
                slot, text, float(probability), bool(probability >= _MIN_PROBABILITY_BY_SLOT[slot])
            )
            for slot, (text, probability) in top_by_slot.items()
        ]

    def _describe_company(self, other_people: Sequence[PersonEmbeddings]) -> CaptionPart:
        """Describe `other_people` by their ages if all are known, and otherwise by their count."""
        if not other_people or len(other_people) > len(_NUMBER_WORDS) + 1:
            return CaptionPart("company", "among many people" if other_people else ALONE, 1.0)
        ages = [self._classify_age_and_gender(other_person)[0] for other_person in other_people]
        if "age" not in self._settings.slots or not all(age.text for age in ages):
            group_phrase = f"{_NUMBER_WORDS[len(other_people) - 2]} other people"
            return CaptionPart(
                "company", f"with {group_phrase if other_people[1:] else 'another person'}", 1.0
            )
        age_phrases = [
            age if count == 1 else f"{_NUMBER_WORDS[count - 2]} {_NOUNS_BY_AGE[age][2]}"
            for age, count in Counter(str(age.text) for age in ages).most_common()
        ]
        return CaptionPart(
            "company", f"with {' and '.join(age_phrases)}", min(age.confidence for age in ages)
        )


def format_caption(parts: Sequence[CaptionPart]) -> str:
    """Join the non-empty `parts` into sentences."""
    text_by_slot = {part.slot: part.text for part in parts if part.text}
    subject = text_by_slot.get("age") or text_by_slot.get("gender")
    if "age" in text_by_slot and "gender" in text_by_slot:
        subject = _NOUNS_BY_AGE[text_by_slot["age"]][_GENDERS.index(text_by_slot["gender"])]
    activity = " ".join(text_by_slot[slot] for slot in ("action", "place") if slot in text_by_slot)
    conjunction = " who is " if "age" in text_by_slot else " and is "
    first_clause = conjunction.join(filter(None, [subject, activity]))
    sentences = [
        f"This person is {first_clause}." if first_clause else "",
        *(f"This person {part.text}." for part in parts if part.slot == "signals" and part.text),
        f"This person is {text_by_slot['company']}." if "company" in text_by_slot else "",
        f"Together they are {text_by_slot['together']}." if "together" in text_by_slot else "",
    ]
    return " ".join(filter(None, sentences)) or "This is a person."


def generate_baseline_captions(count: int) -> list[str]:
    """Return `count` captions with random phrases, which are the same on every call."""
    default_settings = PerceptionSettings()
    rng = np.random.RandomState(0)  # Unlike Generator, its stream is fixed across NumPy versions.
    slots = ("action", "place", "signals", "signals", "company")
    return [
        format_caption(
            [
                CaptionPart("age", "an adult", 1),
                *(
                    CaptionPart(slot, str(rng.choice(default_settings.get_phrases(slot))), 1)
                    for slot in slots
                ),
            ]
        )
        for _ in range(count)
    ]
