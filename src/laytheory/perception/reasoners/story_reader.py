"""A story reader as the slow path's reasoner."""

import numpy as np

from laytheory.core.lexicon import get_canonical_name
from laytheory.perception.questions import Answer, Question
from laytheory.text.labels import EmotionLabel, load_emotion_labels
from laytheory.text.reader import READER_NAMES, get_reader, prepare_story
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, ItemError, format_unknown_name


class StoryReasoner:
    """A reasoner that scores a description with a `StoryReader`."""

    baseline_size = 100

    def __init__(self, name: str) -> None:
        if name not in READER_NAMES:
            message = format_unknown_name("reader", name, READER_NAMES)
            raise InputError(message, "model", option="model")
        self._reader = get_reader(name)
        self.identity = self._reader.identity

    def judge(self, question: Question) -> Answer:
        """Return the reader's score of the description for each label."""
        scores = self._score_text(question.description)
        return Answer(
            np.array([self._compute_label_weights(label) @ scores for label in question.labels])
        )

    def _compute_label_weights(self, label: EmotionLabel) -> Floats:
        """Return the weights of the built-in emotions in `label`, of shape `[emotion]`.

        A label that is not built in is weighted by the reader's scores for a sentence that names
        it.
        """
        is_match = np.array(list(load_emotion_labels())) == get_canonical_name(label.name)
        if is_match.any():
            return is_match.astype(float)
        similarities = self._score_text(label.sentences[0])
        return similarities / np.abs(similarities).sum()

    def _score_text(self, text: str) -> Floats:
        try:
            return self._reader.read([prepare_story(text)]).scores[0]
        except InputError as error:
            raise ItemError(f"the description cannot be read: {error.problem}") from None
