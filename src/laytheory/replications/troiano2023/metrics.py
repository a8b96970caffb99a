"""Classification metrics for predictions of the writers' emotions."""

import numpy as np

from laytheory.utils.arrays import Floats, Ints, divide_or_zero

_BIN_COUNT = 10


def compute_confusion_matrix(true_labels: Ints, predicted_labels: Ints, class_count: int) -> Floats:
    """Return the counts, of shape `[true label, predicted label]`."""
    counts = np.bincount(true_labels * class_count + predicted_labels, minlength=class_count**2)
    return counts.reshape(class_count, class_count).astype(float)


def compute_macro_f1(true_labels: Ints, predicted_labels: Ints) -> float:
    """Return the mean F1 of the labels that occur in either array."""
    counts = compute_confusion_matrix(
        true_labels, predicted_labels, int(max(true_labels.max(), predicted_labels.max())) + 1
    )
    totals = counts.sum(axis=0) + counts.sum(axis=1)
    return float(divide_or_zero(2 * np.diag(counts), totals)[totals > 0].mean())


def compute_log_loss(true_labels: Ints, probabilities: Floats) -> float:
    """Return the mean negative log probability of the true labels."""
    return float(-np.log(probabilities[np.arange(len(true_labels)), true_labels]).mean())


def compute_calibration_error(true_labels: Ints, probabilities: Floats) -> float:
    """Return the expected calibration error of the top label, over ten confidence bins."""
    confidence, is_correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == true_labels
    bin_indices = np.minimum(confidence * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
    return float(np.abs(np.bincount(bin_indices, confidence - is_correct)).sum() / len(true_labels))
