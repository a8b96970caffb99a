"""The slow path, in which a reasoner scores a caption, a description or an image."""

from dataclasses import astuple, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from laytheory.perception.captions import generate_baseline_captions
from laytheory.perception.images import PillowImage
from laytheory.perception.questions import Answer, Question
from laytheory.perception.settings import DEFAULT_REASONER_MODELS, PerceptionSettings
from laytheory.text.labels import EmotionLabel, load_emotion_labels
from laytheory.text.reader import READER_NAMES
from laytheory.utils.arrays import Floats
from laytheory.utils.cache import get_shared_instance, read_cache, write_cache
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.extras import require_extra
from laytheory.utils.options import format_option
from laytheory.utils.progress import open_progress_bar

_DEFAULT_BASELINE_SIZE = 24


@runtime_checkable
class Reasoner(Protocol):
    """A model that scores emotion labels for a `Question`.

    Attributes:
        identity: An identifier of the model, which is used in cache keys.
    """

    identity: str

    def judge(self, question: Question) -> Answer:
        """Return the scores of the labels in `question`."""


@runtime_checkable
class ReasonerWithBaselineSize(Reasoner, Protocol):
    """A reasoner that overrides the default number of baseline texts.

    Attributes:
        baseline_size: The number of typical texts against which its scores are standardized.
    """

    baseline_size: int


class Captioner(Protocol):
    """A model that describes a whole image, for the method `generic`."""

    def generate_caption(self, image: PillowImage) -> str:
        """Return one sentence that describes `image`."""


def get_reasoner(settings: PerceptionSettings) -> Reasoner:
    """Return the reasoner that `settings` select, which by default is the sentence encoder."""
    if settings.endpoint:
        return _get_endpoint_reasoner(settings)
    if isinstance(settings.reasoner, Reasoner):
        return settings.reasoner
    kind = settings.reasoner or "sentences"
    if not isinstance(kind, str):
        raise InputError(
            f"{format_value(kind)} is not a Reasoner, which needs `identity` and `judge`.",
            "reasoner",
            option="reasoner",
        )
    return _load_local_reasoner(kind, get_model_name(settings))


def apply_text_defaults(settings: PerceptionSettings) -> PerceptionSettings:
    """Default to the story reader, which is better than the sentence encoder on free text."""
    if settings.reasoner or settings.endpoint or settings.model not in (None, *READER_NAMES):
        return settings
    return replace(settings, reasoner="reader")


def get_model_name(settings: PerceptionSettings) -> str:
    """Return the name of the reasoner's model, or a custom reasoner's identity."""
    if isinstance(settings.reasoner, Reasoner):
        return settings.reasoner.identity
    return settings.model or DEFAULT_REASONER_MODELS[settings.reasoner or "sentences"]


def get_captioner(settings: PerceptionSettings) -> Captioner:
    """Return the captioner. An endpoint receives images only if `settings.captioner` names it."""
    if settings.captioner == "endpoint":
        if not settings.endpoint:
            raise InputError(
                f"{format_option('captioner', 'endpoint')} requires {format_option('endpoint')}, "
                "the server's URL.",
                "captioner",
                option="captioner",
            )
        return _get_endpoint_reasoner(settings)
    return _load_local_reasoner("vision", settings.captioner or DEFAULT_REASONER_MODELS["vision"])


def fetch_endpoint_fingerprint(settings: PerceptionSettings) -> str | None:
    """Return the fingerprint of the model that `settings.endpoint` now serves, if it has one."""
    from laytheory.llm.chat import ChatClient

    return ChatClient(settings.connection).fetch_model_fingerprint() if settings.endpoint else None


def _get_endpoint_reasoner(settings: PerceptionSettings) -> Any:
    from laytheory.perception.reasoners.endpoint import EndpointReasoner

    return get_shared_instance(EndpointReasoner, settings.connection)


def _load_local_reasoner(kind: str, model_name: str) -> Any:
    if kind == "reader":
        from laytheory.perception.reasoners.story_reader import StoryReasoner

        return get_shared_instance(StoryReasoner, model_name)
    if kind == "sentences":
        from laytheory.perception.reasoners.sentence_similarity import SentenceReasoner

        return get_shared_instance(SentenceReasoner, model_name)
    require_extra("vision-full", f"a local {kind} model")
    from laytheory.perception.reasoners import language_models

    if kind == "vision":
        return get_shared_instance(language_models.VisionLanguageReasoner, model_name)
    return get_shared_instance(language_models.LanguageModelReasoner, model_name)


class ReasonerScorer:
    """A scorer that standardizes a reasoner's scores against its scores for typical texts.

    Without standardization, a model's prior preference for some words would outweigh its input.
    """

    def __init__(
        self, reasoner: Reasoner, labels: tuple[EmotionLabel, ...], prompt: str | None
    ) -> None:
        self._reasoner, self._question_template = reasoner, Question(labels, prompt=prompt)
        self._baselines: dict[bool, Floats] = {}

    def __call__(
        self,
        description: str,
        image: PillowImage | None = None,
        is_boxed: bool = False,
        *,
        is_caption: bool = False,
    ) -> Answer:
        """Return the reasoner's answer, with its scores as evidence in standard deviations.

        Args:
            description: The text to score.
            image: The image, for a vision model.
            is_boxed: Whether `image` has a red box around the person.
            is_caption: Whether to standardize against typical captions, instead of descriptions.
        """
        question = replace(
            self._question_template, description=description, picture=image, boxed=is_boxed
        )
        answer = self._reasoner.judge(question)
        if answer.scores is None or answer.reply is not None:
            return answer
        if is_caption not in self._baselines:
            self._baselines[is_caption] = self._compute_baseline(is_caption)
        mean, sd = self._baselines[is_caption]
        return Answer((answer.scores - mean) / np.maximum(sd, 1e-9))

    def _compute_baseline(self, is_caption: bool) -> Floats:
        """Return the mean and standard deviation over typical texts, of shape `[2, label]`."""
        text_count = (
            self._reasoner.baseline_size
            if isinstance(self._reasoner, ReasonerWithBaselineSize)
            else _DEFAULT_BASELINE_SIZE
        )
        texts = (
            generate_baseline_captions(text_count)
            if is_caption
            else _select_baseline_descriptions(text_count)
        )
        labels = list(map(astuple, self._question_template.labels))
        key = [self._reasoner.identity, self._question_template.build_prompt("open"), labels, texts]
        if (baseline := read_cache("baselines", key)) is None:
            scores = []
            with open_progress_bar("Typical answers", text_count, enabled=True) as advance:
                for text in texts:
                    question = replace(self._question_template, description=text)
                    scores.append(self._reasoner.judge(question).scores)
                    advance(1)
            score_matrix = np.array(scores)
            baseline = write_cache(
                "baselines",
                key,
                [score_matrix.mean(axis=0).tolist(), score_matrix.std(axis=0).tolist()],
            )
        return np.array(baseline)


def _select_baseline_descriptions(count: int) -> list[str]:
    """Return `count` evenly spaced example sentences of the built-in emotion labels."""
    texts = [
        f"{text}."
        for label in load_emotion_labels().values()
        for text in (*label.events, *label.says)
    ]
    return [texts[index] for index in np.linspace(0, len(texts) - 1, count).astype(int)]
