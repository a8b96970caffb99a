"""Fitting of the event theory and its readers to the event and vignette data sets."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np

from laytheory.core.lexicon import NEUTRAL
from laytheory.datasets.events import EventData, Events
from laytheory.datasets.vignettes import Vignettes
from laytheory.pretrained.text_encoders import TextEncoder
from laytheory.text.reader import DEFAULT_READER, READER_NAMES, get_parameters_file_name
from laytheory.theories.event.beliefs import EventBeliefs, ReaderGroup
from laytheory.theories.event.glossary import RATING_SCALE
from laytheory.theories.event.profiles import AppraisalProfiles
from laytheory.training.event.heads import LinearHead
from laytheory.training.event.profiles import fit_appraiser
from laytheory.training.event.ratings import (
    RatedTexts,
    fit_histograms,
    fit_readout,
    fit_story_offsets,
)
from laytheory.training.event.reader_heads import (
    TextFeatures,
    fit_emotion_head,
    fit_label_scores,
    fit_shift_head,
)
from laytheory.training.event.synthetic_texts import load_labeled_texts
from laytheory.utils.arrays import Floats, log_softmax
from laytheory.utils.cache import get_shared_instance
from laytheory.utils.parameters import get_parameters_filename

_THIRD_PERSON_STRIDE = 3
# Every vignette is emotional and written in one style, so two kinds of anchor text regularize the
# fit elsewhere. A neutral statement has this target rating on every emotion.
_NEUTRAL_RATING = 0.5
_ANCHOR_COUNT, _ANCHOR_WEIGHT = 200, 0.1


class FittedReader:
    """A reader's heads, fitted on `events`, a subset of `data`.

    Converting an event to the third person costs two more embeddings. Only a third of the training
    events are therefore converted, with the test events, which the replication converts in any
    case.
    """

    def __init__(self, name: str, data: EventData, events: Events) -> None:
        training_ids = data.training.text_id
        third_person_ids = np.concatenate(
            [training_ids[training_ids % _THIRD_PERSON_STRIDE == 0], data.test.text_id]
        )
        self.features = TextFeatures(name, events)
        self.emotion_head = fit_emotion_head(
            self.features, np.isin(events.text_id, third_person_ids)
        )
        self.shift_head, self.profiles = fit_shift_head(self.features)

    def infer_beliefs(self, features: Floats, specified: Floats | None = None) -> EventBeliefs:
        """Return the beliefs that the theory would infer from texts with these `features`."""
        shifts = self.shift_head(features)
        return EventBeliefs(
            specified=np.full(shifts.shape, np.nan) if specified is None else specified,
            log_prior=log_softmax(self.emotion_head(features).astype(float)),
            shifts=shifts,
            groups=[
                ReaderGroup(np.arange(len(features)), AppraisalProfiles.from_data(self.profiles))
            ],
        )

    def build_rated_texts(
        self, texts: Sequence[str], targets: Floats | float, weight: float = 1.0
    ) -> RatedTexts:
        """Embed and appraise `texts`, and pair them with `targets` and a loss `weight`."""
        features = self.features(texts)
        beliefs = self.infer_beliefs(features)
        return RatedTexts(
            features=features,
            probabilities=beliefs.emotion_probabilities,
            appraisals=beliefs.appraisals_by_emotion,
            targets=np.broadcast_to(targets, (len(texts), len(RATING_SCALE.emotions))),
            weights=np.full(len(texts), weight),
        )

    def fit_ratings_readout(self, vignettes: RatedTexts) -> dict[str, Any]:
        """Fit the ratings readout to `vignettes` and the neutral anchors."""
        return fit_readout(vignettes.concatenate(self._neutral_anchors))

    def fit_offset_head(self, vignettes: RatedTexts, readout: dict[str, Any]) -> LinearHead:
        """Fit the story offsets, with some events as anchors whose offsets should be near 0."""
        anchor_logits = self._event_anchors.compute_logits(readout)
        anchor_targets = self._event_anchors.compute_means(anchor_logits)
        anchors = self._event_anchors._replace(targets=anchor_targets)
        return fit_story_offsets(
            vignettes.concatenate(self._neutral_anchors).concatenate(anchors), readout
        )

    @cached_property
    def _neutral_anchors(self) -> RatedTexts:
        texts = [text for text, emotions in load_labeled_texts().items() if emotions == (NEUTRAL,)]
        return self.build_rated_texts(texts, _NEUTRAL_RATING, _ANCHOR_WEIGHT)

    @cached_property
    def _event_anchors(self) -> RatedTexts:
        texts = self.features.events.masked_text
        return self.build_rated_texts(
            list(texts[:: max(len(texts) // _ANCHOR_COUNT, 1)]), 0.0, _ANCHOR_WEIGHT
        )


def fit_parameter_files(
    data: EventData, vignettes: Vignettes
) -> Iterator[tuple[str, dict[str, Any] | bytes]]:
    """Yield the name and content of each reader's file, and then of the event theory's."""
    readers = {name: FittedReader(name, data, data.events) for name in READER_NAMES}
    rated = {
        name: reader.build_rated_texts(vignettes.stories, vignettes.means)
        for name, reader in readers.items()
    }
    parameters = fit_appraiser(data.events)
    readout = readers[DEFAULT_READER].fit_ratings_readout(rated[DEFAULT_READER])
    for name, reader in readers.items():
        parameters["with_story"][name] = reader.profiles
        offset_head = reader.fit_offset_head(rated[name], readout)
        yield (
            get_parameters_file_name(name),
            _build_reader_file(reader, offset_head, parameters["base_rates"]),
        )
    means = rated[DEFAULT_READER].compute_means(rated[DEFAULT_READER].compute_logits(readout))
    parameters["ratings"] = readout | {"histograms": fit_histograms(vignettes.counts, means)}
    yield get_parameters_filename("event", None), parameters


def _build_reader_file(reader: FittedReader, offset_head: LinearHead, base_rates: Floats) -> bytes:
    features = reader.features
    # The order must match the fields of `ReaderOutputs`.
    feature_heads = [
        reader.emotion_head,
        reader.shift_head,
        offset_head,
        fit_label_scores(features, reader.emotion_head),
    ]
    heads, buffer = list(map(features.to_embedding_space, feature_heads)), BytesIO()
    np.savez_compressed(
        buffer,
        identity=get_shared_instance(TextEncoder, features.reader).identity,
        weights=np.hstack([head.weights for head in heads]).astype(np.float32),
        offsets=np.hstack([head.offsets for head in heads]),
        sizes=[len(head.offsets) for head in heads],
        base_rates=base_rates,
    )
    return buffer.getvalue()
