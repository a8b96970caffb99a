"""The tables of Etesam et al. (2023), recomputed if EMOTIC is available and else printed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from laytheory.core.results.result import format_notes
from laytheory.datasets.emotic import (
    EmoticData,
    EmoticPerson,
    attach_captions,
    build_label_matrix,
    find_emotic,
    load_label_frequencies,
)
from laytheory.replications.etesam2023.precision import (
    AveragePrecision,
    bootstrap_precision,
    generate_baseline_scores,
    select_top_six,
)
from laytheory.replications.findings import Finding, PaperSection, Replication, load_published
from laytheory.text.labels import EMOTIC_LABELS
from laytheory.utils.arrays import Bools, Floats
from laytheory.utils.display import DisplayPart, TextTable
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.extras import require_extra
from laytheory.utils.files import StrPath
from laytheory.utils.options import format_option

STUDY = "etesam2023"
_TITLE = "Etesam, Yalcin, Zhang & Lim (2023), emotions in context, fast and slow"
_SECTION_TITLES = {
    "test": "Table 4, test set",
    "signals": "Table 3, choosing signals",
    "slots": "Table 5, slots",
    "prompts": "Prompts",
    "one person": "Table 6, one person",
    "two people": "Table 6, two people",
    "more people": "Table 6, more people",
    "emodb": "EmoDB subset",
    "written": "Captions by people",
}
_ABLATION_SECTIONS = ("signals", "slots", "prompts")
_MAX_VALIDATION_PEOPLE = 1000
_MIN_FULL_TEST_SIZE = 7200
_BASELINES = ("random", "majority", "weighted random")
# The paper's sample differs slightly from both annotation files, and two baselines are random.
_BASELINE_TOLERANCE = 0.2


class MethodPrecision(NamedTuple):
    """One method's average precision on a subset of `person_count` people."""

    person_count: int
    top_six: AveragePrecision
    continuous: AveragePrecision


# The keys are the section and then the method.
type PrecisionBySection = dict[str, dict[str, MethodPrecision]]


def replicate(
    data_directory: StrPath | None,
    seed: int,
    limit: int | None = None,
    captions: StrPath | None = None,
    skip: Sequence[str] = (),
    **model_options: Any,
) -> Replication:
    """Run the methods on EMOTIC and compare them with the paper. See docs/replications.md."""
    emotic = find_emotic(data_directory)
    results: PrecisionBySection = {}
    notes = ["EMOTIC was not found, so no method was run. Its owners give it out on request."]
    if emotic:
        require_extra("vision", "running the methods")
        if captions:
            emotic = replace(emotic, test=attach_captions(emotic.test, captions))
        results, notes = _evaluate_methods(emotic, model_options, skip, limit, seed)
    elif model_options or captions or limit or skip:
        options = {**model_options, "captions": captions, "limit": limit, "skip": skip}
        names = [name for name, value in options.items() if value or name in model_options]
        raise InputError(
            f"EMOTIC is required by {format_list(map(format_option, names))}. "
            f"Set {format_option('data')} to the directory that contains it.",
            option="data",
        )
    prevalence_finding = PaperSection("Chance").compare(
        "mean prevalence of the test labels",
        load_published(STUDY, "test")["majority"],
        100 * load_label_frequencies(data_directory, "test").mean(),
        0.005,
    )
    findings = [
        prevalence_finding,
        *(
            finding
            for section in _SECTION_TITLES
            for finding in _iter_findings(section, results.get(section, {}))
        ),
    ]
    return Replication(
        STUDY, _TITLE, findings, [*_iter_tables(results), *format_notes(notes)], results
    )


def _evaluate_methods(
    emotic: EmoticData,
    model_options: Mapping[str, Any],
    skip: Sequence[str],
    limit: int | None,
    seed: int,
) -> tuple[PrecisionBySection, list[str]]:
    """Score the methods on the test set and the ablations on the validation set, with notes."""
    from laytheory.replications.etesam2023 import methods

    variants, notes = methods.build_method_variants(model_options, skip)
    if "narrative caption" not in variants and any(person.caption for person in emotic.test):
        raise InputError(
            "captions by people are compared with the narrative caption. "
            f"Remove {format_option('skip', ['narrative caption'])}.",
            option="skip",
        )
    test_run = methods.score_people(
        _sample_people(emotic.test, limit, seed), emotic.image_directory, variants
    )
    baseline_scores = generate_baseline_scores(
        len(test_run.people), build_label_matrix(emotic.validation).mean(axis=0), seed
    )
    person_counts = Counter(person.image for person in emotic.test)
    group_sizes = np.array([person_counts[person.image] for person in test_run.people])
    subset_masks = {
        "test": group_sizes > 0,
        "one person": group_sizes == 1,
        "two people": group_sizes == 2,
        "more people": group_sizes > 2,
        "emodb": np.array(["emodb" in person.image.lower() for person in test_run.people]),
        "written": np.array([bool(person.caption) for person in test_run.people]),
    }
    results = {
        section: _evaluate_subset(test_run.people, baseline_scores | test_run.scores, mask, seed)
        for section, mask in subset_masks.items()
    }
    notes += test_run.notes
    present_labels = {label for person in test_run.people for label in person.labels}
    if missing_labels := [label for label in EMOTIC_LABELS if label not in present_labels]:
        notes.append(f"Nobody in the test set has {format_list(missing_labels)}.")
    notes.append("Each mean is over the labels that someone in its subset has.")

    scoring_runs = [test_run]
    if "ablations" not in skip:
        validation_people = _sample_people(
            emotic.validation, min(limit or _MAX_VALIDATION_PEOPLE, _MAX_VALIDATION_PEOPLE), seed
        )
        validation_run = methods.score_people(
            validation_people,
            emotic.image_directory,
            methods.build_ablation_variants(model_options),
        )
        scoring_runs.append(validation_run)
        ablation_results = _evaluate_subset(
            validation_run.people,
            validation_run.scores,
            np.ones(len(validation_run.people), dtype=bool),
            seed,
        )
        results |= {
            section: {
                name: ablation_results[name]
                for name in load_published(STUDY, section)
                if name in ablation_results
            }
            for section in _ABLATION_SECTIONS
        }
        notes += [f"Validation: {note}" for note in validation_run.notes]
        if not results["prompts"]:
            notes.append("The prompts were not compared: a sentence encoder reads none.")
    methods.mark_finished(scoring_runs)
    return results, notes


def _sample_people(people: list[EmoticPerson], limit: int | None, seed: int) -> list[EmoticPerson]:
    indices = np.random.default_rng(seed).permutation(len(people))[:limit]
    return [people[index] for index in sorted(indices)]


def _evaluate_subset(
    people: list[EmoticPerson], scores_by_method: Mapping[str, Floats], mask: Bools, seed: int
) -> dict[str, MethodPrecision]:
    """Return the precision of each method that scored every person selected by `mask`."""
    true_labels = build_label_matrix(people)[mask]
    image_ids = np.array([person.image for person in people])[mask]
    return {
        name: MethodPrecision(
            len(true_labels),
            *(
                bootstrap_precision(true_labels, predictions, image_ids, seed)
                for predictions in (select_top_six(method_scores[mask]), method_scores[mask])
            ),
        )
        for name, method_scores in scores_by_method.items()
        if true_labels.any() and not np.isnan(method_scores[mask]).any()
    }


def _iter_findings(
    section: str, precision_by_method: Mapping[str, MethodPrecision]
) -> Iterator[Finding]:
    """Yield a section's findings.

    Only the baselines are checked, because the paper's models and word lists are unavailable.
    """
    title = f"{_SECTION_TITLES[section]}, top-6 mAP"
    for name, published_value in load_published(STUDY, section).items():
        if (precision := precision_by_method.get(name)) is None:
            yield Finding(title, name, published_value, None, None, "not checked")
        elif name in _BASELINES and precision.person_count >= _MIN_FULL_TEST_SIZE:
            yield PaperSection(title).compare(
                name, published_value, precision.top_six.mean, _BASELINE_TOLERANCE
            )
        else:
            reason = "other people" if name in _BASELINES else "other models"
            note = (
                f"{reason}; SE {precision.top_six.standard_error:.2f}; "
                f"continuous {precision.continuous.mean:.2f}"
            )
            yield Finding(title, name, published_value, precision.top_six.mean, None, note)


def _iter_tables(results: PrecisionBySection) -> Iterator[DisplayPart]:
    for section, title in _SECTION_TITLES.items():
        rows = [
            [
                name,
                f"{precision.person_count:,}",
                f"{precision.top_six.mean:.2f}",
                f"{precision.top_six.standard_error:.2f}",
                f"{precision.continuous.mean:.2f}",
                f"{precision.continuous.standard_error:.2f}",
            ]
            for name, precision in results.get(section, {}).items()
        ]
        if rows:
            yield TextTable(
                title, ["method", "people", "top-6 mAP", "SE", "continuous mAP", "SE"], rows
            )
    yield _build_label_table("Table 4 as published, top-6 AP", load_published(STUDY, "labels"))
    if results:
        test_results = results["test"].items()
        yield _build_label_table(
            "Table 4 as computed, top-6 AP",
            {name: precision.top_six.by_label for name, precision in test_results},
        )
        yield _build_label_table(
            "Table 4 as computed, continuous AP",
            {name: precision.continuous.by_label for name, precision in test_results},
        )


def _build_label_table(title: str, columns: Mapping[str, Any]) -> TextTable:
    rows = [
        [label, *("" if np.isnan(value) else f"{value:.2f}" for value in values)]
        for label, *values in zip(EMOTIC_LABELS, *columns.values(), strict=True)
    ]
    return TextTable(title, ["label", *columns], rows)
