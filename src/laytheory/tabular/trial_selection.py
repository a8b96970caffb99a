"""Selection of the trials among the headings that match a wide pattern."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from laytheory.tabular.options import to_list
from laytheory.tabular.summary_rows import SUMMARY_STATISTICS
from laytheory.utils.errors import InputError, format_list, format_unknown_name
from laytheory.utils.options import format_option
from laytheory.utils.text import normalize_text

CERTAIN_TRIALS = "certain"

# The values of the pattern's fields other than `name`.
type TrialKey = tuple[str, ...]


def is_token_boundary(text: str, index: int) -> bool:
    """Return whether a word or a number starts or ends just before `text[index]`."""
    before, after = text[index - 1], text[index]
    if not (before.isalnum() and after.isalnum()):
        return True
    return before.isdigit() != after.isdigit() or (before.islower() and after.isupper())


def select_trials(
    headings: Mapping[TrialKey, str], separator: str, trials_option: Any
) -> list[TrialKey]:
    """Return the trials to stack.

    Args:
        headings: An example heading for each possible trial.
        separator: The literal text after the wide pattern's first field.
        trials_option: The value of the option `trials`.

    Raises:
        InputError: If a label is ambiguous and `trials_option` does not resolve it.
    """
    trial_by_label = {separator.join(trial): trial for trial in headings}
    heading_by_label = {label: headings[trial] for label, trial in trial_by_label.items()}
    if trial_by_label and trials_option and trials_option != CERTAIN_TRIALS:
        return [
            trial_by_label[label] for label in _parse_trials_option(trial_by_label, trials_option)
        ]

    candidate_labels, ambiguous_labels = _classify_labels(heading_by_label, separator)
    certain_labels = [
        label for label in candidate_labels if label not in ambiguous_labels
    ] or candidate_labels
    if len(certain_labels) < len(candidate_labels) and trials_option != CERTAIN_TRIALS:
        ambiguous_headings = [
            heading_by_label[label] for label in candidate_labels if label in ambiguous_labels
        ]
        raise InputError(
            f"{format_list(ambiguous_headings)} may be trials like "
            f"{heading_by_label[certain_labels[0]]}, or columns of another kind. Pass "
            f"{format_option('trials', 'all')} to stack them, or "
            f"{format_option('trials', CERTAIN_TRIALS)} to leave them out.",
            option="trials",
        )
    return [trial_by_label[label] for label in certain_labels]


def _classify_labels(
    heading_by_label: Mapping[str, str], separator: str
) -> tuple[list[str], set[str]]:
    """Return the labels that may be trials, and the subset of those that is ambiguous."""
    labels = list(heading_by_label)
    modifiers = {
        label: modifier
        for label in labels
        if (modifier := _find_modifier(label, heading_by_label, separator))
    }
    summary_labels = {label for label in labels if normalize_text(label) in SUMMARY_STATISTICS}
    base_labels = [
        label for label in labels if label not in modifiers and label not in summary_labels
    ]
    template, numbered_labels = _find_numbered_series(base_labels)
    if not separator and _has_ambiguous_digit_boundary(heading_by_label):
        return base_labels, set(base_labels) - set(_find_first_consecutive_run(base_labels))
    if not numbered_labels:
        # Among named trials, a modified label is another trial unless its modifier is repeated.
        modifier_counts = Counter(modifiers.values())
        return labels, summary_labels | {
            label for label, modifier in modifiers.items() if modifier_counts[modifier] > 1
        }
    # Beside happy_1 and happy_2, happy_rt_1 is another column, and happy_total a summary.
    ambiguous_labels = set(base_labels) - set(numbered_labels) if template == "0" else set()
    if separator == ".":  # However, happy.1.5 may be a trial between two others.
        ambiguous_labels |= {label for label, modifier in modifiers.items() if modifier.isdecimal()}
    candidate_labels = ambiguous_labels.union(base_labels)
    return [label for label in labels if label in candidate_labels], ambiguous_labels


def _parse_trials_option(labels: Collection[str], trials_option: Any) -> list[str]:
    if trials_option == "all":
        return list(labels)
    requested_labels = [
        part.strip() for entry in to_list(trials_option) for part in str(entry).split(",")
    ]
    for label in requested_labels:
        if label not in labels:
            raise InputError.from_option("trials", format_unknown_name("trial", label, labels))
    return list(dict.fromkeys(requested_labels))


def _find_modifier(label: str, labels: Collection[str], separator: str) -> str | None:
    """Return the text that `label` adds to another label, as `rt_1` adds `rt` to `1`, or None."""
    for index in range(1, len(label)):
        if label.startswith(separator, index) and is_token_boundary(label, index):
            head, tail = label[:index], label[index + len(separator) :]
            if tail in labels:
                return head
            if head in labels and separator:
                return tail
    return None


def _find_numbered_series(labels: list[str]) -> tuple[str, list[str]]:
    """Return the most frequent numbered template, such as `t0`, and its labels if consecutive."""
    templates = {label: re.sub(r"\d+", "0", label) for label in labels if re.search(r"\d", label)}
    if not templates:
        return "", []
    template = Counter(templates.values()).most_common(1)[0][0]
    series_labels = [label for label in templates if templates[label] == template]
    numbers = {int(re.findall(r"\d+", label)[-1]) for label in series_labels}
    is_consecutive = len(series_labels) > 1 and max(numbers) - min(numbers) == len(numbers) - 1
    return template, series_labels if is_consecutive else []


def _has_ambiguous_digit_boundary(heading_by_label: Mapping[str, str]) -> bool:
    """Return whether a numeric label follows a digit, as in q102, which may belong to q1 or q10."""
    return any(
        label.isdecimal() and heading.strip().removesuffix(label)[-1:].isdecimal()
        for label, heading in heading_by_label.items()
        if heading.strip().endswith(label)
    )


def _find_first_consecutive_run(labels: list[str]) -> list[str]:
    """Return the numeric labels from the lowest up to the first gap, in their shortest spelling."""
    numeric_labels = sorted(
        filter(str.isdecimal, labels), key=lambda label: (int(label), len(label))
    )
    run = numeric_labels[:1]
    for label in numeric_labels:
        if int(label) == int(run[-1]) + 1:
            run.append(label)
    return run
