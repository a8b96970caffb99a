"""The pipeline that converts one image or description to a JSON-compatible record."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from laytheory.perception import similarity_scoring
from laytheory.perception.annotation import write_annotated_image
from laytheory.perception.appearance import Appearance, compute_appearance
from laytheory.perception.captions import CaptionPart, SlotFiller, format_caption
from laytheory.perception.encoder import CalibratedEncoder, ImageEmbeddings, get_calibrated_encoder
from laytheory.perception.images import (
    Box,
    ImageSource,
    draw_red_box,
    get_full_box,
    read_image,
    validate_box,
)
from laytheory.perception.presence import contains_person, format_no_person_note
from laytheory.perception.questions import Answer
from laytheory.perception.reasoner_scoring import (
    ReasonerScorer,
    apply_text_defaults,
    get_captioner,
    get_reasoner,
)
from laytheory.perception.result import (
    MIN_TOP_FACE_SCORE,
    MIN_TOP_SCORE,
    NO_TOP_LABEL_MESSAGE,
    get_top_emotions,
    has_no_top_label,
)
from laytheory.perception.settings import PerceptionSettings
from laytheory.text.labels import EMOTIC_LABELS, resolve_label
from laytheory.text.preprocessing import UnreadableTextError, prepare_text
from laytheory.utils.arrays import Floats, logistic
from laytheory.utils.cache import get_shared_instance
from laytheory.utils.errors import ItemError, format_list
from laytheory.utils.extras import require_extra
from laytheory.utils.options import format_option
from laytheory.utils.parameters import load_parameters

type Record = dict[str, Any]

_DECIMAL_DIGITS = 5


@dataclass(frozen=True)
class PerceptionItem:
    """One input: an image or a description.

    Attributes:
        name: The image's name, or the text of the description.
        image_source: The image, or None for a description.
        box: The box around the one person to score.
        is_full_image: Whether the whole image is the person. With neither this nor `box`, people
            are detected.
        annotation_path: The output path of the annotated image, if one is requested.
    """

    name: str
    image_source: ImageSource | None = None
    box: tuple[float, ...] | None = None
    is_full_image: bool = False
    annotation_path: str | None = None

    @property
    def input_fields(self) -> Record:
        """The fields that identify this input in its record."""
        return {"text" if self.image_source is None else "image": self.name}


def perceive_item(settings: PerceptionSettings, item: PerceptionItem) -> Record:
    """Return the record for `item`, which has an `error` key if the item is invalid."""
    try:
        return get_perceiver(settings).perceive(item)
    except ItemError as error:
        return item.input_fields | {"error": error.problem}


@lru_cache(64)
def get_perceiver(settings: PerceptionSettings) -> Perceiver:
    """Return a shared perceiver for `settings`, so that a process loads its models only once."""
    return Perceiver(settings)


class Perceiver:
    """The models that one set of settings requires, each loaded on first use."""

    def __init__(self, settings: PerceptionSettings) -> None:
        self.settings = settings
        self.labels = tuple(map(resolve_label, settings.labels))

    def perceive(self, item: PerceptionItem) -> Record:
        """Return the record for `item`, and write its annotated image if one is requested.

        Raises:
            ItemError: The item is invalid, or its request to an endpoint failed.
        """
        notes = []
        if undescribed_labels := [label.name for label in self.labels if not label.meaning]:
            notes.append(
                f"{format_list(undescribed_labels)}: not among the emotions described, "
                "so judged by name alone."
            )
        if item.image_source is None:
            return item.input_fields | {"people": [self.score_text(item.name)], "notes": notes}

        embeddings = ImageEmbeddings(read_image(item.image_source))
        confidence_by_box = self._locate_people(embeddings, item)
        used_detector = not (item.is_full_image or item.box)
        people = []
        for box, confidence in confidence_by_box.items():
            other_boxes = [other_box for other_box in confidence_by_box if other_box != box]
            scores = self.score_person(embeddings, box, other_boxes if used_detector else None)
            people.append({"box": list(box), "detected": confidence} | scores)
        notes += self._build_image_notes(embeddings, list(confidence_by_box))
        if item.annotation_path:
            write_annotated_image(
                Path(item.annotation_path), item.name, item.image_source, embeddings.image, people
            )
        return item.input_fields | {
            "size": list(embeddings.image.size),
            "people": people,
            "notes": notes,
        }

    def _build_image_notes(self, embeddings: ImageEmbeddings, boxes: Sequence[Box]) -> list[str]:
        if not boxes:
            whole_option = format_option("whole", True)
            return [f"nobody was found in it. For a close-up or a drawing, try {whole_option}."]
        notes = list(self.calibrated_encoder.notes)
        if not (self.calibrated_encoder.reference or self.settings.preset):
            notes.append(
                f"the encoder's scores are not centred. Give {format_option('reference')}."
            )
        return notes + [
            f"{format_no_person_note(embeddings, box)} The scores may mean nothing."
            for box in boxes
            if not contains_person(self.calibrated_encoder, embeddings, box)
        ]

    def score_person(
        self, embeddings: ImageEmbeddings, box: Box, other_boxes: Sequence[Box] | None = None
    ) -> Record:
        """Return the caption and the scores of the person in `box`.

        `other_boxes` are the other detected people, or None if no detector was run.
        """
        method, encoder = self.settings.method, self.calibrated_encoder.encoder
        appearance = self.measure_appearance(embeddings, box)
        parts: list[CaptionPart] = []
        if method == "generic":
            caption = self._generate_generic_caption(embeddings)
        else:
            other_people = (
                None
                if other_boxes is None
                else [embeddings.embed_person(encoder, other_box) for other_box in other_boxes]
            )
            parts = self._slot_filler.fill_slots(
                embeddings.embed_person(encoder, box), other_people, appearance
            )
            caption = format_caption(parts)
        answer = None
        if method == "direct":
            is_boxed = box != get_full_box(embeddings.image)
            image = draw_red_box(embeddings.image, box) if is_boxed else embeddings.image
            answer = self._reasoner_scorer("", image, is_boxed)
        elif method != "fast":
            answer = self._reasoner_scorer(caption, is_caption=True)
        fast_scores = (
            self.similarity_scorer(embeddings, box) if method in ("fast", "fused") else None
        )
        part_records = [
            asdict(part) | {"confidence": round(part.confidence, _DECIMAL_DIGITS)} for part in parts
        ]
        is_face_scored = (
            fast_scores is not None and appearance is not None and appearance.has_visible_face
        )
        score_record = self._build_score_record(
            fast_scores, answer, MIN_TOP_FACE_SCORE if is_face_scored else MIN_TOP_SCORE
        )
        if has_no_top_label(score_record):
            caption = f"{caption} {NO_TOP_LABEL_MESSAGE}"
        return {"caption": caption, "parts": part_records} | score_record

    def score_text(self, description: str) -> Record:
        """Return the scores of the person in `description`, which is also the caption."""
        person: Record = {"box": None, "caption": description, "parts": []}
        return person | self._build_score_record(None, self._query_text_reasoner(description))

    def _query_text_reasoner(self, description: str) -> Answer:
        settings = self.settings
        english_only = not settings.endpoint and settings.reasoner in (None, "reader", "sentences")
        try:
            text = prepare_text(description, english_only=english_only)
        except UnreadableTextError as error:
            raise ItemError(f"the description cannot be read: {error.problem}") from None
        return self._text_scorer(text)

    def measure_appearance(self, embeddings: ImageEmbeddings, box: Box) -> Appearance | None:
        """Return the person's appearance, or None without centering, as in the paper's methods."""
        if self.settings.preset or not self.calibrated_encoder.centering:
            return None
        return compute_appearance(
            embeddings, box, self.calibrated_encoder.encoder, self.calibrated_encoder.centering
        )

    @cached_property
    def calibrated_encoder(self) -> CalibratedEncoder:
        return get_calibrated_encoder(self.settings)

    @cached_property
    def similarity_scorer(
        self,
    ) -> similarity_scoring.CenteredScorer | similarity_scoring.RedBoxScorer:
        if self.settings.preset:
            return similarity_scoring.RedBoxScorer(self.calibrated_encoder, self.labels)
        return similarity_scoring.CenteredScorer(self.calibrated_encoder, self.labels)

    @cached_property
    def _slot_filler(self) -> SlotFiller:
        settings = self.settings
        if settings.method == "action":
            settings = replace(settings, slots=("action",))
        return SlotFiller(self.calibrated_encoder, settings)

    @cached_property
    def _reasoner_scorer(self) -> ReasonerScorer:
        return ReasonerScorer(get_reasoner(self.settings), self.labels, self.settings.prompt)

    @cached_property
    def _text_scorer(self) -> ReasonerScorer:
        reasoner = get_reasoner(apply_text_defaults(self.settings))
        return ReasonerScorer(reasoner, self.labels, self.settings.prompt)

    @cached_property
    def _prior_log_odds(self) -> Floats | None:
        """The log odds of each label in EMOTIC's validation set, or None for other labels."""
        if self.settings.labels != EMOTIC_LABELS:
            return None
        base_rates = np.array(load_parameters("emotic", None)["val"])
        return np.log(base_rates / (1 - base_rates))

    def _locate_people(
        self, embeddings: ImageEmbeddings, item: PerceptionItem
    ) -> dict[Box, float | None]:
        """Return the detector's confidence by box, which is None for a box that the user chose."""
        if item.box:
            return {validate_box(item.box, embeddings.image): None}
        if item.is_full_image:
            return {get_full_box(embeddings.image): None}
        require_detector()
        from laytheory.perception.person_detection import PersonDetector

        detector = get_shared_instance(PersonDetector, self.settings.detector)
        confidence_by_box = detector.detect_people(embeddings.image, self.settings.threshold)
        return {
            box: round(confidence, _DECIMAL_DIGITS) for box, confidence in confidence_by_box.items()
        }

    def _generate_generic_caption(self, embeddings: ImageEmbeddings) -> str:
        captioner = get_captioner(self.settings)
        if captioner not in embeddings.cache:
            embeddings.cache[captioner] = captioner.generate_caption(embeddings.image)
        return embeddings.cache[captioner]

    def _build_score_record(
        self,
        fast_scores: Floats | None,
        answer: Answer | None,
        min_top_score: float = MIN_TOP_SCORE,
    ) -> Record:
        """Fuse the fast path's scores with the reasoner's, and select the top label."""
        optional_scores = {"fast": fast_scores, "slow": answer.scores if answer else None}
        scores_by_path = {
            path: scores for path, scores in optional_scores.items() if scores is not None
        }
        evidence = next(iter(scores_by_path.values()), np.zeros(len(self.labels)))
        if len(scores_by_path) == 2:
            evidence = evidence + self.settings.slow_share * (
                scores_by_path["slow"] - scores_by_path["fast"]
            )
        log_odds = similarity_scoring.LOG_ODDS_PER_SD * evidence
        columns = {"mean": logistic(log_odds), "evidence": evidence, **scores_by_path}
        if self._prior_log_odds is not None and not self.settings.preset:
            columns["with_prior"] = logistic(log_odds + self._prior_log_odds)
        emotions = {
            label.name: {
                key: round(float(values[index]), _DECIMAL_DIGITS) for key, values in columns.items()
            }
            for index, label in enumerate(self.labels)
        }
        record: Record = {"emotions": emotions}
        if answer is not None and answer.reply is not None:
            is_parsed = answer.scores is not None
            record |= {"prompt": answer.prompt, "reply": answer.reply, "parsed": is_parsed}
            if answer.fault:
                record["fault"] = answer.fault
        # The paper's softmax and an uncentered encoder have no typical score to use as a threshold.
        if fast_scores is None or (self.calibrated_encoder.reference and not self.settings.preset):
            ((label, score),) = get_top_emotions(record, 1)
            record["top"] = label if score["mean"] >= min_top_score else None
        return record


def require_detector() -> None:
    """Raise InputError unless the extra for person detection is installed."""
    hint = f"{format_option('whole', True)} and {format_option('box')} work without it."
    require_extra("vision-full", "detecting people", hint)
