"""The settings of each method and ablation, and a resumable run of them on EMOTIC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from laytheory.datasets.emotic import EmoticPerson
from laytheory.perception.encoder import ImageEmbeddings
from laytheory.perception.image_sources import compute_source_fingerprint
from laytheory.perception.images import clamp_box, has_min_size, read_image
from laytheory.perception.perceiver import get_perceiver
from laytheory.perception.reasoner_scoring import fetch_endpoint_fingerprint
from laytheory.perception.result import get_evidence
from laytheory.perception.settings import PerceptionSettings, create_mapper, parse_settings
from laytheory.replications.findings import load_published
from laytheory.utils.arrays import Floats
from laytheory.utils.cache import compute_digest, create_cache_directory
from laytheory.utils.errors import InputError, ItemError, format_unknown_name
from laytheory.utils.extras import is_extra_installed
from laytheory.utils.files import write_bytes_atomically
from laytheory.utils.resumable_jobs import Journal, Record, run_resumable

type SettingsByVariant = dict[str, PerceptionSettings]

_FINISHED_SUFFIX = ".finished"
HUMAN_CAPTION = "written caption"

_NARRATIVE_OPTIONS = {"preset": "paper", "method": "narrative"}
_OPTIONS_BY_METHOD: dict[str, dict[str, Any]] = {
    "red box": {"preset": "paper", "method": "fast"},
    "action only": {"preset": "paper", "method": "action"},
    "direct": {"method": "direct"},
    "generic caption": {"method": "generic"},
    "narrative caption": _NARRATIVE_OPTIONS,
    "our fast": {"method": "fast"},
    "our narrative": {"method": "narrative"},
    "our fused": {"method": "fused"},
}


def build_method_variants(
    model_options: Mapping[str, Any], skip: Sequence[str]
) -> tuple[SettingsByVariant, list[str]]:
    """Return the settings of the methods that can run, and notes on those that cannot."""
    for name in skip:
        if name not in (*_OPTIONS_BY_METHOD, "ablations"):
            message = format_unknown_name("method", name, [*_OPTIONS_BY_METHOD, "ablations"])
            raise InputError(message, "skip", option="skip")
    variants, notes = {}, []
    # An endpoint may not support images, so it receives them only if it is the captioner.
    is_remote_captioner = model_options.get("captioner") == "endpoint"
    for name, method_options in _OPTIONS_BY_METHOD.items():
        base_options = dict(model_options)
        if name == "direct" and not is_remote_captioner:
            base_options |= {"endpoint": None, "parameters": None}
            base_options |= {"reasoner": "vision", "model": model_options.get("captioner")}
        if name in ("direct", "generic caption") and not (
            is_remote_captioner or is_extra_installed("vision-full")
        ):
            notes.append(
                f"{name} was not run: it needs the vision-full extra, or an endpoint that sees."
            )
        elif name not in skip:
            variants[name] = parse_settings(base_options | method_options)
    return variants, notes


def build_ablation_variants(model_options: Mapping[str, Any]) -> SettingsByVariant:
    """Return settings that each differ in one option from the paper's narrative caption."""

    def build_variant(**overrides: Any) -> PerceptionSettings:
        return parse_settings({**model_options, **_NARRATIVE_OPTIONS, **overrides})

    base_settings = build_variant()
    variants = {
        name: build_variant(signals=name) for name in load_published("etesam2023", "signals")
    }
    variants["every slot"] = base_settings
    for slot in base_settings.slots:
        variants[f"no {slot}"] = build_variant(
            slots=[other_slot for other_slot in base_settings.slots if other_slot != slot]
        )
    # The story reader and the sentence encoder take no prompt.
    if base_settings.endpoint or base_settings.reasoner not in (None, "reader", "sentences"):
        variants |= {
            name: build_variant(prompt=name) for name in load_published("etesam2023", "prompts")
        }
    return variants


@dataclass(frozen=True)
class ScoringRun:
    """The people who were scored, and each variant's `scores[person, label]`, or NaN if absent."""

    people: list[EmoticPerson]
    scores: dict[str, Floats]
    notes: list[str]
    journal_path: Path
    has_failures: bool


def mark_finished(scoring_runs: Sequence[ScoringRun]) -> None:
    """Record that `scoring_runs` need no resuming, unless one of them has failures to retry."""
    if not any(scoring_run.has_failures for scoring_run in scoring_runs):
        for scoring_run in scoring_runs:
            write_bytes_atomically(scoring_run.journal_path.with_suffix(_FINISHED_SUFFIX), b"")


def score_people(
    people: Sequence[EmoticPerson], image_directory: Path, variants: SettingsByVariant
) -> ScoringRun:
    """Score `people` with every variant, resuming from a journal in the cache directory.

    A finished run on an endpoint is never reused, since the server may have changed its weights.
    """
    people_by_image: dict[str, list[EmoticPerson]] = {}
    for person in people:
        people_by_image.setdefault(person.image, []).append(person)
    serialized_variants = {name: settings.to_data() for name, settings in variants.items()}
    endpoint_settings = next(
        (settings for settings in variants.values() if settings.endpoint), None
    )
    fingerprint = endpoint_settings and fetch_endpoint_fingerprint(endpoint_settings)
    run_id = compute_digest(version("laytheory"), serialized_variants, fingerprint)[:16]
    journal_path = create_cache_directory("runs") / f"etesam2023-{run_id}.jsonl"
    if endpoint_settings and (marker_path := journal_path.with_suffix(_FINISHED_SUFFIX)).exists():
        journal_path.unlink(missing_ok=True)
        marker_path.unlink()

    def compute_cache_key(group: list[EmoticPerson]) -> str:
        image_path = image_directory / group[0].image
        return compute_digest(
            str(image_path),
            compute_source_fingerprint(image_path),
            [(person.box, person.caption) for person in group],
        )

    job = partial(_score_image, variants, image_directory)
    mapper = create_mapper(*variants.values())
    records = run_resumable(
        job,
        list(people_by_image.values()),
        compute_cache_key,
        Journal(journal_path, {}),
        mapper,
        progress=True,
    )
    scored_people = [
        (person, scores)
        for group, record in zip(people_by_image.values(), records, strict=True)
        for person, scores in zip(group, record.get("people", ()), strict=False)
        if scores
    ]
    failures = [record["error"] for record in records if "error" in record]
    if not any(person.labels for person, _ in scored_people):
        raise InputError(
            f"nobody could be judged. {' '.join(failures[:1])}", source=str(image_directory)
        )
    notes = []
    if skipped_count := len(people) - len(scored_people):
        example_reason = failures[0] if failures else "a box lies off its picture."
        notes.append(
            f"{skipped_count:,} of {len(people):,} people were left out. "
            f"For example, {example_reason}"
        )
    parse_flags = [is_parsed for record in records for is_parsed in record.get("parsed", ())]
    if parse_flags:
        notes.append(
            f"{parse_flags.count(False):,} of {len(parse_flags):,} replies were unparsable."
        )
    missing_scores = [np.nan] * len(PerceptionSettings.labels)
    scores_by_variant = {
        name: np.array([scores.get(name, missing_scores) for _, scores in scored_people])
        for name in [*variants, HUMAN_CAPTION]
    }
    notes.append(f"The scores are in {journal_path}.")
    return ScoringRun(
        [person for person, _ in scored_people],
        scores_by_variant,
        notes,
        journal_path,
        bool(failures),
    )


def _score_image(
    variants: SettingsByVariant, image_directory: Path, group: list[EmoticPerson]
) -> Record:
    """Score the people in one image with every variant, sharing the image's embeddings."""
    record: Record = {"image": group[0].image, "people": [], "parsed": []}
    try:
        embeddings = ImageEmbeddings(read_image(image_directory / group[0].image))
        for person in group:
            box, results_by_variant = clamp_box(person.box, embeddings.image), {}
            if has_min_size(box):
                results_by_settings = {
                    settings: get_perceiver(settings).score_person(embeddings, box)
                    for settings in dict.fromkeys(variants.values())
                }
                results_by_variant = {
                    name: results_by_settings[settings] for name, settings in variants.items()
                }
                if person.caption:
                    results_by_variant[HUMAN_CAPTION] = get_perceiver(
                        variants["narrative caption"]
                    ).score_text(person.caption)
            record["parsed"] += [
                result["parsed"] for result in results_by_variant.values() if "parsed" in result
            ]
            record["people"].append(
                {name: get_evidence(result) for name, result in results_by_variant.items()}
            )
    except ItemError as error:
        return {"image": group[0].image, "error": str(error)}
    return record
