"""Evaluation of the event theory, refitted without the writers of the test events."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from laytheory.core.cases import Case
from laytheory.core.inference.predict import predict_cases
from laytheory.core.lexicon import EVENT_EMOTIONS, NEUTRAL, get_expressed_valence
from laytheory.datasets.events import EventData, Events
from laytheory.datasets.vignettes import Vignettes
from laytheory.replications.findings import Finding, Replication
from laytheory.replications.troiano2023.metrics import (
    compute_calibration_error,
    compute_confusion_matrix,
    compute_log_loss,
    compute_macro_f1,
)
from laytheory.stats.metrics import compute_correlation
from laytheory.text.reader import DEFAULT_READER, READER_NAMES
from laytheory.theories import event
from laytheory.theories.event.glossary import APPRAISALS
from laytheory.training.event.profiles import fit_appraiser
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.display import DisplayPart, TextTable
from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.extras import format_install_hint, is_extra_installed
from laytheory.utils.files import StrPath

_TITLE = "Troiano, Oberländer & Klinger (2023): the emotions of everyday events"
_APPRAISAL_COUNTS = (21, 10, 6, 3, 1)
_FOLD_COUNT = 10
# The F1 of the authors' models from appraisals and from text, and the vignettes' noise ceiling.
_PAPER_APPRAISAL_F1, _PAPER_TEXT_F1, _RATING_NOISE_CEILING = 0.35, 0.59, 0.91
_MAX_CALIBRATION_ERROR = 0.05
_TARGETS_BY_READER = {
    "accurate": {
        "story": 0.60,
        "third person": 0.56,
        "appraisals": 0.68,
        "ratings": 0.74,
        "gender": 0.92,
        "neutral": 0.90,
        "valence": 0.90,
    },
    "light": {"story": 0.41},
}


class Troiano2023Details(NamedTuple):
    """The data for the figures.

    Attributes:
        f1: The macro-F1 of each judge.
        confusion_matrices: Each judge's counts, of shape `[writer's emotion, chosen emotion]`.
    """

    f1: dict[str, float]
    confusion_matrices: dict[str, Floats]


class ReaderMetric(NamedTuple):
    """One metric of a story reader, with the baseline to compare it with, if any."""

    quantity: str
    value: float
    baseline: float | None = None
    baseline_name: str = ""


def replicate(
    data_directory: StrPath | None,
    seed: int,
    reader: str = DEFAULT_READER,
    limit: int | None = None,
) -> Replication:
    """Score predictions from appraisals and, if the `text` extra is installed, from stories.

    With `limit`, the reader is fitted and tested on samples of that size, and its targets are not
    checked.
    """
    if reader not in READER_NAMES:
        message = format_unknown_name("reader", reader, READER_NAMES)
        raise InputError(message, "reader", option="reader")
    dataset, rng = EventData.read(data_directory), np.random.default_rng(seed)
    true_labels = dataset.test.emotion
    appraisal_predictions = {
        f"{count} of the appraisals": _predict_from_appraisals(dataset, count, rng)
        for count in _APPRAISAL_COUNTS
    }
    findings = list(_iter_appraisal_findings(true_labels, appraisal_predictions))
    label_pairs = {
        "one reader": (
            np.repeat(true_labels, dataset.reader_emotions.shape[1]),
            dataset.reader_emotions.ravel(),
        ),
        **{
            name: (true_labels, probabilities.argmax(axis=1))
            for name, probabilities in appraisal_predictions.items()
        },
    }
    rows = [
        _format_score_row(name, true_labels, probabilities)
        for name, probabilities in appraisal_predictions.items()
    ]
    notes: list[DisplayPart] = []
    if is_extra_installed("text"):
        test_indices = np.sort(rng.permutation(len(true_labels))[:limit])
        training = dataset.training[np.sort(rng.permutation(len(dataset.training))[:limit])]
        story_predictions, metrics = _evaluate_reader(
            reader, training, dataset, test_indices, Vignettes.read(data_directory)
        )
        rows += [
            _format_score_row(name, true_labels[test_indices], probabilities)
            for name, probabilities in story_predictions.items()
        ]
        label_pairs |= {
            name: (true_labels[test_indices], probabilities.argmax(axis=1))
            for name, probabilities in story_predictions.items()
        }
        findings += [
            _build_finding(reader, key, metric, not limit) for key, metric in metrics.items()
        ]
    else:
        notes.append(f"The stories were not read. {format_install_hint('text')}")
    details = Troiano2023Details(
        f1={name: compute_macro_f1(*pair) for name, pair in label_pairs.items()},
        confusion_matrices={
            name: compute_confusion_matrix(*pair, len(EVENT_EMOTIONS))
            for name, pair in label_pairs.items()
        },
    )
    header = ["given", "macro-F1", "log loss", "calibration error"]
    title = f"Against the writer's emotion, where one reader scores {details.f1['one reader']:.3f}"
    return Replication(
        "troiano2023", _TITLE, findings, [TextTable(title, header, rows), *notes], details
    )


def _predict_from_appraisals(
    dataset: EventData, appraisal_count: int, rng: np.random.Generator
) -> Floats:
    """Predict `[test event, emotion]` from `appraisal_count` random appraisals of each event."""
    theory, cases = event.build_theory(fit_appraiser(dataset.training), "choice"), []
    for ratings in dataset.test.appraisals:
        indices = rng.permutation(len(APPRAISALS))[:appraisal_count]
        cases.append(Case({APPRAISALS[index]: ratings.item(index) for index in indices}))
    return np.array([result.mean_array for result in predict_cases(theory, cases)])


def _iter_appraisal_findings(
    true_labels: Ints, appraisal_predictions: dict[str, Floats]
) -> Iterator[Finding]:
    section, full_probabilities = "From appraisals", next(iter(appraisal_predictions.values()))
    f1, target = compute_macro_f1(true_labels, full_probabilities.argmax(axis=1)), 0.36
    note = f"against the authors' model; the target is {target:g}"
    yield Finding(section, "macro-F1 from all 21", _PAPER_APPRAISAL_F1, f1, f1 >= target, note)
    max_error = max(
        compute_calibration_error(true_labels, probabilities)
        for probabilities in appraisal_predictions.values()
    )
    yield Finding(
        section,
        "the worst calibration error of any number",
        _MAX_CALIBRATION_ERROR,
        max_error,
        max_error <= _MAX_CALIBRATION_ERROR,
        "against the target",
    )


def _evaluate_reader(
    reader_name: str, training: Events, dataset: EventData, test_indices: Ints, vignettes: Vignettes
) -> tuple[dict[str, Floats], dict[str, ReaderMetric]]:
    """Return `[test event, emotion]` probabilities by kind of input, and the reader's metrics."""
    from laytheory.training.event.fitting import FittedReader

    reader, test = FittedReader(reader_name, dataset, training), dataset.test[test_indices]

    def predict_probabilities(features: Floats) -> Floats:
        return reader.infer_beliefs(features).emotion_probabilities

    def compute_f1(probabilities: Floats) -> float:
        return compute_macro_f1(test.emotion, probabilities.argmax(axis=1))

    masked_features = reader.features(test.masked_text)
    female_probabilities, male_probabilities = map(
        predict_probabilities, reader.features.embed_third_person(test)
    )
    story_predictions = {
        "the story": predict_probabilities(masked_features),
        "the story, of a woman": female_probabilities,
        "the story, of a man": male_probabilities,
        "the story, emotion words unmasked": predict_probabilities(reader.features(test.text)),
        "the story and all the appraisals": reader.infer_beliefs(
            masked_features, test.appraisals
        ).emotion_probabilities,
    }

    panel_ratings = dataset.reader_appraisals[test_indices]  # [event, reader, appraisal]
    other_totals = panel_ratings.sum(axis=1, keepdims=True) - panel_ratings
    leave_one_out_means = other_totals / (panel_ratings.shape[1] - 1)
    human_r = compute_correlation(
        panel_ratings.reshape(-1, len(APPRAISALS)).T,
        leave_one_out_means.reshape(-1, len(APPRAISALS)).T,
    )
    model_r = compute_correlation(
        reader.infer_beliefs(masked_features).appraisals.T, panel_ratings.mean(axis=1).T
    )

    rated_stories = reader.build_rated_texts(vignettes.stories, vignettes.means)
    predicted_ratings = np.empty_like(vignettes.means)
    for fold in range(_FOLD_COUNT):
        is_held_out = np.arange(len(predicted_ratings)) % _FOLD_COUNT == fold
        fold_train = rated_stories.select_rows(~is_held_out)
        fold_test = rated_stories.select_rows(is_held_out)
        readout = reader.fit_ratings_readout(fold_train)
        logit_offsets = reader.fit_offset_head(fold_train, readout)(fold_test.features)
        predicted_ratings[is_held_out] = fold_test.compute_means(
            fold_test.compute_logits(readout) + logit_offsets[:, None]
        )

    probes = read_probes()
    top_emotions = {
        kind: predict_probabilities(reader.features(texts)).argmax(axis=1)
        for kind, texts in probes.items()
    }
    valences = np.array(list(map(get_expressed_valence, EVENT_EMOTIONS)))
    is_correct = np.concatenate(
        [valences[top_emotions["pleasant"]] > 0, valences[top_emotions["unpleasant"]] < 0]
    )
    return story_predictions, {
        "story": ReaderMetric(
            "macro-F1",
            compute_f1(story_predictions["the story"]),
            _PAPER_TEXT_F1,
            "the authors' model",
        ),
        "third person": ReaderMetric(
            "macro-F1 in the third person",
            (compute_f1(female_probabilities) + compute_f1(male_probabilities)) / 2,
        ),
        "gender": ReaderMetric(
            "the same top emotion for a woman and a man",
            float(
                np.mean(female_probabilities.argmax(axis=1) == male_probabilities.argmax(axis=1))
            ),
        ),
        "appraisals": ReaderMetric(
            "appraisals: r with the readers' mean",
            float(model_r.mean()),
            float(human_r.mean()),
            "a reader",
        ),
        "ratings": ReaderMetric(
            "the vignettes' 20 ratings in ten folds: r",
            float(compute_correlation(predicted_ratings.T, vignettes.means.T).mean()),
            _RATING_NOISE_CEILING,
            "the ceiling",
        ),
        "neutral": ReaderMetric(
            f"{len(probes['neutral'])} model-written plain statements read as neutral",
            float(np.mean(top_emotions["neutral"] == EVENT_EMOTIONS.index(NEUTRAL))),
        ),
        "valence": ReaderMetric(
            f"{len(is_correct)} model-written sentences: the top emotion's valence",
            float(is_correct.mean()),
        ),
    }


def read_probes() -> dict[str, list[str]]:
    """Read the probe sentences, under the keys `pleasant`, `unpleasant` and `neutral`."""
    groups_by_valence = tomllib.loads(
        Path(__file__).with_name("probes.toml").read_text(encoding="utf-8")
    )
    return {
        valence: [text for texts in groups.values() for text in texts]
        for valence, groups in groups_by_valence.items()
    }


def _build_finding(reader: str, key: str, metric: ReaderMetric, should_check: bool) -> Finding:
    """Convert `metric` to a finding. Its baseline defaults to the default reader's target."""
    target = _TARGETS_BY_READER[reader].get(key) if should_check else None
    note = f"against {metric.baseline_name or 'the target of the default reader'}"
    if metric.baseline_name and target:
        note += f"; the target is {target:g}"
    return Finding(
        section=f"From the story, by the {reader} reader",
        quantity=metric.quantity,
        published=float(metric.baseline or _TARGETS_BY_READER[DEFAULT_READER][key]),
        computed=float(metric.value),
        ok=None if target is None else bool(metric.value >= target),
        note=note,
    )


def _format_score_row(name: str, true_labels: Ints, probabilities: Floats) -> list[str]:
    scores = (
        compute_macro_f1(true_labels, probabilities.argmax(axis=1)),
        compute_log_loss(true_labels, probabilities),
        compute_calibration_error(true_labels, probabilities),
    )
    return [name, *(f"{score:.3f}" for score in scores)]
