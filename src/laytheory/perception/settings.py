"""The settings of `perceive`, and their validation."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from pydantic import with_config

from laytheory.llm.connection import (
    ChatConnection,
    Concurrency,
    Retries,
    Timeout,
    parse_base_url,
    serialize_parameters,
)
from laytheory.perception import vocabulary
from laytheory.text.labels import EMOTIC_LABELS, parse_label_names
from laytheory.text.reader import DEFAULT_READER, READER_NAMES
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.options import format_option
from laytheory.utils.parallel import Mapper, create_thread_mapper
from laytheory.utils.validation import (
    FORBID_EXTRA_KEYS,
    Proportion,
    build_range_validator,
    validate_input,
)

METHODS = ("fast", "fused", "narrative", "action", "generic", "direct")
# Each kind of local reasoner maps to its default model.
DEFAULT_REASONER_MODELS = {
    "reader": DEFAULT_READER,
    "sentences": "Xenova/all-MiniLM-L6-v2",
    "language": "google/flan-t5-large",
    "vision": "HuggingFaceTB/SmolVLM-256M-Instruct",
}
PROMPT_NAMES = ("open", "plain", "six", "definitions")

_SIGNAL_SELECTION_PATTERN = re.compile(r"top *([1-9]\d?)|(\d\d?(?:\.\d+)?) *sd")
_PAPER_DEFAULTS: dict[str, Any] = {
    "slots": ("age", "gender", "action", "place", "signals"),
    "signals": "9sd",
    "unsure": False,
}


@dataclass(frozen=True)
class PerceptionSettings:
    """The settings of `perceive`, which are hashable and can be pickled for a cluster's workers.

    Each attribute is a keyword of `perceive` and an option of the command `laytheory perceive`.

    Attributes:
        labels: The emotions to score. The keyword accepts "emotic", "lottery", a comma-separated
            string or a list.
        method: One of "fast", "fused", "narrative", "action", "generic" and "direct". The default
            becomes "fused" if `reasoner`, `model`, `endpoint`, `prompt` or `slow_share` is given.
        preset: "paper" for the prompts, slots and scoring of Etesam et al. (2023), or None.
        slow_share: The reasoner's weight in the method "fused", from 0 to 1.
        slots: The parts of the caption. Names that all start with + or - modify the default list.
        signals: The rule that selects body signals: a maximum count such as "top2", or a number of
            standard deviations above the mean probability, such as "9sd".
        unsure: Whether a slot stays empty when the confidence in its phrase is low.
        words: Replacement phrase lists. The keyword maps a slot to a file path or a list.
        encoder: The image-text model: a name on the model hub, a directory or an `Encoder`.
        precision: "int8" or "fp32", for the default encoder.
        reference: A directory of typical images, on which the fast path's scores are centered.
        detector: The person detector: a name on the model hub, or a directory.
        threshold: The minimum confidence of a detection, from 0.05 to 1.
        reasoner: "reader", "sentences", "language", "vision" or a `Reasoner`. The default is
            "reader" for descriptions and "sentences" for captions.
        model: The name or directory of the reasoner's model, or a model's name at `endpoint`.
        captioner: For the method "generic", a vision model's name or directory, or "endpoint".
        prompt: "open", "plain", "six" or "definitions", or None for the reasoner's default.
        endpoint: The base URL of an OpenAI-compatible chat server, to use as the reasoner.
        parameters: Extra request parameters for `endpoint`, as JSON text. The keyword accepts a
            dictionary, in which a value of None suppresses a default parameter.
        timeout: The timeout of a request to `endpoint`, in seconds.
        retries: The maximum number of retries after a transient error from `endpoint`.
        concurrency: The maximum number of simultaneous requests to `endpoint`.
    """

    labels: tuple[str, ...] = EMOTIC_LABELS
    method: str = "fast"
    preset: str | None = None
    slow_share: float = 0.25
    slots: tuple[str, ...] = ("age", "action", "place", "signals", "company", "together")
    signals: str = "top2"
    unsure: bool = True
    words: tuple[tuple[str, tuple[str, ...]], ...] = ()
    encoder: Any = "google/siglip-base-patch16-224"
    precision: str = "int8"
    reference: str | None = None
    detector: str = "facebook/detr-resnet-50"
    threshold: float = 0.8
    reasoner: Any = None
    model: str | None = None
    captioner: str | None = None
    prompt: str | None = None
    endpoint: str | None = None
    parameters: str = ChatConnection.parameters_json
    timeout: float = ChatConnection.timeout
    retries: int = ChatConnection.retries
    concurrency: int = ChatConnection.concurrency

    @property
    def connection(self) -> ChatConnection:
        """The settings of the connection to `endpoint`."""
        return ChatConnection(
            base_url=parse_base_url(str(self.endpoint)),
            model=str(self.model),
            parameters_json=self.parameters,
            timeout=self.timeout,
            retries=self.retries,
            concurrency=self.concurrency,
        )

    @property
    def signal_selection(self) -> tuple[int, float | None]:
        """The maximum number of signals, and the threshold in standard deviations or None."""
        match = _SIGNAL_SELECTION_PATTERN.fullmatch(self.signals)
        if not match:
            raise InputError(
                f"{format_value(self.signals)} is not a selection rule such as top3 or 9sd.",
                "signals",
                option="signals",
            )
        return (int(match[1]), None) if match[1] else (vocabulary.MAX_PHRASES, float(match[2]))

    def get_phrases(self, slot: str) -> tuple[str, ...]:
        """Return the candidate phrases for `slot`.

        Args:
            slot: The name of a caption slot, other than "age" and "gender".

        Returns:
            The user's phrases for the slot, or else the built-in ones.
        """
        return dict(self.words).get(slot) or vocabulary.load_built_in_phrases(slot)

    def to_data(self) -> dict[str, Any]:
        """Return the settings that affect the scores and differ from the defaults.

        Returns:
            The values by name, with a custom encoder or reasoner replaced by its `identity`.
        """
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: getattr(value, "identity", value)
            for name, value in values.items()
            if value != getattr(PerceptionSettings, name)
            and name not in ("timeout", "retries", "concurrency")
        }


@with_config(FORBID_EXTRA_KEYS)
class _RawSettings(TypedDict, total=False):
    labels: Any
    method: str
    preset: Literal["paper"]
    slow_share: Proportion
    slots: Any
    signals: str
    unsure: bool
    words: dict[str, Any]
    encoder: Any
    precision: Literal["int8", "fp32"]
    reference: str
    detector: str
    threshold: Annotated[float, build_range_validator(0.05, 1)]
    reasoner: Any
    model: str
    captioner: str
    prompt: str
    endpoint: str
    parameters: Any
    timeout: Timeout
    retries: Retries
    concurrency: Concurrency


def parse_settings(options: Mapping[str, Any]) -> PerceptionSettings:
    """Validate the user's `options`, and return the settings. None selects an option's default."""
    specified = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if value is not None
    }
    values: dict[str, Any] = dict(validate_input(_RawSettings, specified))
    for name, choices in {
        "method": METHODS,
        "reasoner": DEFAULT_REASONER_MODELS,
        "prompt": PROMPT_NAMES,
    }.items():
        if isinstance(values.get(name), str) and values[name] not in choices:
            raise InputError(format_unknown_name(name, values[name], choices), name, option=name)
    parsers = {
        "labels": _parse_labels,
        "slots": _parse_slots,
        "words": _parse_word_lists,
        "parameters": serialize_parameters,
    }
    for name, parse in parsers.items():
        if name in values:
            with prefix_error_path(name):
                values[name] = parse(values[name])
    if values.keys() & {"reasoner", "model", "endpoint", "prompt", "slow_share"}:
        values.setdefault("method", "fused")  # The fast path alone would ignore these options.
    settings = PerceptionSettings(**(_PAPER_DEFAULTS if values.get("preset") else {}) | values)
    _ = settings.signal_selection  # The property validates `signals`.
    return _validate_combination(settings)


def resolve_paths(settings: PerceptionSettings) -> PerceptionSettings:
    """Return `settings` with absolute directory paths, for a worker in another directory."""
    models = {"encoder": settings.encoder, "detector": settings.detector}
    if settings.captioner != "endpoint":
        models["captioner"] = settings.captioner
    if not settings.endpoint and settings.model not in READER_NAMES:
        models["model"] = settings.model
    paths: dict[str, Any] = {
        key: str(Path(name).absolute())
        for key, name in models.items()
        if isinstance(name, str) and Path(name).is_dir()
    }
    if settings.reference:
        paths["reference"] = str(Path(settings.reference).absolute())
    return replace(settings, **paths)


def _validate_combination(settings: PerceptionSettings) -> PerceptionSettings:
    """Reject incompatible settings, and select the vision reasoner for the method `direct`."""
    if settings.endpoint:
        parse_base_url(settings.endpoint)
        if settings.reasoner:
            raise InputError(
                f"{format_option('endpoint')} and {format_option('reasoner')} are mutually "
                "exclusive, because an endpoint is a reasoner. Specify only one.",
                "reasoner",
                option="reasoner",
            )
        if not settings.model:
            raise InputError(
                f"{format_option('endpoint')} requires {format_option('model')}, the name of the "
                "model that the server runs.",
                "model",
                option="model",
            )
    elif settings.parameters != PerceptionSettings.parameters:
        raise InputError(
            f"request parameters require {format_option('endpoint')}, the server's URL.",
            "parameters",
            option="parameters",
        )
    elif settings.method == "direct" and settings.reasoner in (None, "vision"):
        return replace(settings, reasoner="vision")
    elif settings.method == "direct" and isinstance(settings.reasoner, str):
        raise InputError(
            f"{format_option('method', 'direct')} requires {format_option('reasoner', 'vision')} "
            f"or {format_option('endpoint')}, not {format_option('reasoner', settings.reasoner)}.",
            "reasoner",
            option="reasoner",
        )
    return settings


def _parse_labels(raw_labels: Any) -> tuple[str, ...]:
    return parse_label_names(
        raw_labels if isinstance(raw_labels, str) else validate_input(list[str], raw_labels)
    )


def _parse_slots(raw_slots: Any) -> tuple[str, ...]:
    """Parse slot names, which replace the default list, or modify it if all start with + or -."""
    names = (
        raw_slots.replace(",", " ").split()
        if isinstance(raw_slots, str)
        else validate_input(list[str], raw_slots)
    )
    selected_slots = set(
        PerceptionSettings.slots if all(name[:1] in "+-" for name in names) else ()
    )
    for name in names:
        if (slot := name.lstrip("+-")) not in vocabulary.SLOTS:
            raise InputError(format_unknown_name("slot", slot, vocabulary.SLOTS), option="slots")
        if name.startswith("-"):
            selected_slots.discard(slot)
        else:
            selected_slots.add(slot)
    return tuple(slot for slot in vocabulary.SLOTS if slot in selected_slots)


def _parse_word_lists(sources: dict[str, Any]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    phrases_by_slot = {}
    for slot, source in sources.items():
        if slot not in vocabulary.WORD_LIST_BY_SLOT:
            message = format_unknown_name("slot", slot, vocabulary.WORD_LIST_BY_SLOT)
            raise InputError(message, option="words")
        with prefix_error_path(slot):
            if isinstance(source, str | os.PathLike):
                phrases_by_slot[slot] = vocabulary.read_phrases(slot, source)
            else:
                phrases_by_slot[slot] = vocabulary.parse_phrases(
                    slot, validate_input(list[str], source)
                )
    return tuple(sorted(phrases_by_slot.items()))


def create_mapper(*settings: PerceptionSettings) -> Mapper:
    """Return a threaded mapper for an endpoint, or `map`, as local models use every core."""
    thread_count = max((variant.concurrency for variant in settings if variant.endpoint), default=1)
    return create_thread_mapper(thread_count) if thread_count > 1 else map
