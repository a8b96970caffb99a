"""Agreement of the reasoners with people on the emotion items of Gandhi et al. (2024)."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from laytheory.core.results.result import format_notes
from laytheory.datasets.stories import (
    StoryItem,
    compute_agreement,
    compute_base_rate_scores,
    compute_human_agreement,
    read_stories,
)
from laytheory.perception.questions import Question
from laytheory.perception.settings import (
    DEFAULT_REASONER_MODELS,
    PerceptionSettings,
    create_mapper,
    parse_settings,
)
from laytheory.replications.findings import Finding, Replication
from laytheory.stats.metrics import resample_groups
from laytheory.text.labels import resolve_label
from laytheory.utils.cache import compute_digest
from laytheory.utils.display import DisplayPart, TextTable
from laytheory.utils.errors import ItemError
from laytheory.utils.extras import format_install_hint, is_extra_installed, require_extra
from laytheory.utils.files import StrPath
from laytheory.utils.resumable_jobs import Journal, Record, run_resumable

_TITLE = "Gandhi et al. (2024), how does the person in the story feel?"
_SECTION_TITLE = "Agreement with the human majority, against a person's"
# The target applies to the default local language model.
_AGREEMENT_TARGET = 0.55
_BOOTSTRAP_DRAWS = 2000


class AgreementEstimate(NamedTuple):
    """A mean agreement, with a standard error from resampling the items' base stories."""

    mean: float
    standard_error: float


def replicate(
    data_directory: StrPath | None,
    seed: int,
    limit: int | None = None,
    answers: StrPath | None = None,
    **model_options: Any,
) -> Replication:
    """Score the specified reasoner, or else the default reasoner and the local language model."""
    require_extra("vision", "judging the stories")
    stories = read_stories(data_directory)
    stories = [
        stories[index]
        for index in sorted(np.random.default_rng(seed).permutation(len(stories))[:limit])
    ]
    estimate_agreement = partial(_bootstrap_agreement, stories, seed)
    agreements = {
        "chance": estimate_agreement([1 / len(story["answers"]) for story in stories]),
        "the usual answer": estimate_agreement(
            list(map(compute_agreement, stories, compute_base_rate_scores(stories), strict=True))
        ),
        "a person": estimate_agreement(list(map(compute_human_agreement, stories))),
    }
    journal = Journal(answers, {}) if answers else None
    reasoner_settings, notes = _select_reasoners(model_options)
    findings = []
    for settings in reasoner_settings:
        name, records = _collect_answers(stories, settings, journal)
        agreements[name] = estimate_agreement(
            [
                compute_agreement(story, record.get("scores"))
                for story, record in zip(stories, records, strict=True)
            ]
        )
        errors = [record["error"] for record in records if "error" in record]
        unparsable_count = sum(record.get("scores") is None for record in records) - len(errors)
        note = f"chance is {agreements['chance'].mean:.2f}"
        if settings.endpoint:
            note += f"; {unparsable_count} of {len(records)} replies were unparsable"
        ok = None
        is_default_language_model = (
            settings.reasoner == "language" and name == DEFAULT_REASONER_MODELS["language"]
        )
        if is_default_language_model and not limit:
            ok = agreements[name].mean >= _AGREEMENT_TARGET
            note += f"; the target is {_AGREEMENT_TARGET:g}"
        if errors:
            ok, note = False, f"{note}; {len(errors)} failed"
            notes.append(f"Failures count as disagreements. For example, {errors[0]}")
        findings.append(
            Finding(
                _SECTION_TITLE, name, agreements["a person"].mean, agreements[name].mean, ok, note
            )
        )
    rows = [
        [name, f"{estimate.mean:.3f}", f"{estimate.standard_error:.3f}"]
        for name, estimate in agreements.items()
    ]
    tables: list[DisplayPart] = [
        TextTable(f"{len(stories)} items", ["judge", "agreement", "SE"], rows),
        *format_notes(notes),
    ]
    return Replication("gandhi2024", _TITLE, findings, tables, agreements)


def _select_reasoners(
    model_options: Mapping[str, Any],
) -> tuple[list[PerceptionSettings], list[str]]:
    """Return the settings of each reasoner to run, and notes on any that cannot run."""
    if model_options.keys() & {"reasoner", "model", "endpoint"}:
        return [parse_settings(model_options)], []
    if is_extra_installed("vision-full"):
        return [parse_settings(model_options), PerceptionSettings(reasoner="language")], []
    return [parse_settings(model_options)], [
        f"The language model was not run. {format_install_hint('vision-full')}"
    ]


def _collect_answers(
    stories: list[StoryItem], settings: PerceptionSettings, journal: Journal | None
) -> tuple[str, list[Record]]:
    """Return the reasoner's model name and its record for each story."""
    from laytheory.perception.reasoner_scoring import (
        fetch_endpoint_fingerprint,
        get_model_name,
        get_reasoner,
    )

    reasoner, name = get_reasoner(settings), get_model_name(settings)
    identity = reasoner.identity + (fetch_endpoint_fingerprint(settings) or "")

    def judge_story(story: StoryItem) -> Record:
        labels = tuple(map(resolve_label, story["answers"]))
        question = Question(labels, story["story"], choice=story["question"])
        record: Record = {"id": story["id"], "model": name, "answers": story["answers"]}
        try:
            answer = reasoner.judge(question)
        except ItemError as error:
            return record | {"error": error.problem}
        scores = None if answer.scores is None else answer.scores.tolist()
        prompt = answer.prompt or question.build_prompt("open")
        if answer.fault:
            record |= {"parsed": False, "fault": answer.fault}
        return record | {"scores": scores, "prompt": prompt, "reply": answer.reply}

    def compute_cache_key(story: StoryItem) -> str:
        return compute_digest(identity, story)

    return name, run_resumable(
        judge_story, stories, compute_cache_key, journal, create_mapper(settings), progress=True
    )


def _bootstrap_agreement(
    stories: list[StoryItem], seed: int, agreements: list[float]
) -> AgreementEstimate:
    base_story_ids = [f"{story['domain']} {story['scenario']}" for story in stories]
    unique_ids, base_indices = np.unique(base_story_ids, return_inverse=True)
    rng = np.random.default_rng(seed)
    weights = resample_groups(len(unique_ids), _BOOTSTRAP_DRAWS, rng)[:, base_indices]
    return AgreementEstimate(
        float(np.mean(agreements)), float((weights @ agreements / weights.sum(axis=1)).std())
    )
