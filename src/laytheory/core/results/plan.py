"""The result of `plan`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from laytheory.core.appraisals import Glossary
from laytheory.core.objectives import Conditions
from laytheory.core.results.result import Result, format_notes
from laytheory.utils.display import DisplayPart, TextTable, format_mapping, render_bar

_MAX_DISPLAYED_OPTIONS = 40
_MAX_DISPLAYED_CHANGES = 2


class Option(NamedTuple):
    """One evaluated option of a plan.

    The baseline of `effects` and `moved` is the option that changes nothing if there is one, and
    otherwise the average option.

    Attributes:
        values: The changes to the situation, as they were specified.
        expected: The goal's weighted sum of mean emotions, in the scale's units, plus the value of
            meeting the conditions.
        probability: The probability that a softmax-rational planner chooses the option.
        cost: The option's cost, in the goal's units.
        met: The probability that all the conditions hold, or None if there are none.
        emotions: The mean of each emotion.
        effects: The difference of each emotion's mean from the baseline.
        moved: The difference of each appraisal from the baseline.
        interests: The planner's own payoff for each requested interest.
    """

    values: dict[str, Any]
    expected: float
    probability: float
    cost: float
    met: float | None
    emotions: dict[str, float]
    effects: dict[str, float]
    moved: dict[str, float]
    interests: dict[str, float]


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Result):
    """The options for reaching an emotional goal, ranked from best to worst.

    Attributes:
        goal: The weight of each emotion in the goal.
        conditions: The level that each emotion must be `above`, `below`, or both.
        interests: The weight of each of the planner's other payoffs.
        options: The evaluated options, best first.
        notes: Notes on the inputs and the result.
        glossary: The labels and definitions of the appraisals.
    """

    goal: dict[str, float]
    conditions: Conditions
    interests: Mapping[str, float]
    options: list[Option]
    notes: list[str]
    glossary: Glossary

    @property
    def best(self) -> Option:
        """The option with the highest net value."""
        return self.options[0]

    @property
    def marginals(self) -> dict[str, list[dict[str, Any]]]:
        """The probability that each value is chosen, for each variable that an option changes."""
        marginals: dict[str, dict[str, dict[str, Any]]] = {}
        for option in self.options:
            for name, value in option.values.items():
                entries = marginals.setdefault(name, {})
                entry = entries.setdefault(repr(value), {"value": value, "probability": 0.0})
                entry["probability"] += option.probability
        return {name: list(values.values()) for name, values in marginals.items()}

    @property
    def goal_description(self) -> str:
        """The goal, interests and conditions as one expression, such as "joy - 2 fear"."""
        terms = [
            f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} '}{name}"
            for name, weight in [*self.goal.items(), *self.interests.items()]
        ]
        condition_labels = [
            f"{emotion} {direction} {level:g}"
            for emotion, bounds in self.conditions.items()
            for direction, level in bounds.items()
        ]
        condition_terms = (
            [f"+ the chance of {' and '.join(condition_labels)}"] if condition_labels else []
        )
        return " ".join(terms + condition_terms).removeprefix("+ ")

    def to_data(self) -> dict[str, Any]:
        """Convert the plan to JSON-compatible values.

        Returns:
            A dict with the keys `options`, `goal`, `marginals` and `notes`.
        """
        return {
            "options": [option._asdict() for option in self.options],
            "goal": self.goal,
            "marginals": self.marginals,
            "notes": self.notes,
        }

    def to_records(self) -> list[dict[str, Any]]:
        """Convert the plan to the rows of `to_frame`.

        Returns:
            One dict per option, with its mean emotions, changes, expected value and probability.
        """
        return [
            {
                **option.emotions,
                **option.values,
                "expected": option.expected,
                "probability": option.probability,
            }
            for option in self.options
        ]

    def to_display_parts(self) -> list[DisplayPart]:
        """Format the plan for display.

        Returns:
            The tables of the options and of their effects, and the notes.
        """
        displayed = self.options[:_MAX_DISPLAYED_OPTIONS]
        omitted_count = len(self.options) - _MAX_DISPLAYED_OPTIONS
        truncation_notes = (
            [f"{omitted_count:,} worse options are not shown. The JSON has them all."]
            if omitted_count > 0
            else []
        )
        labels = [format_mapping(option.values) or "change nothing" for option in displayed]
        has_costs = any(option.cost for option in displayed)
        rows = [
            [
                label,
                f"{option.expected:.2f}",
                *([f"{option.cost:g}"] if has_costs else []),
                *(f"{amount:.3g}" for amount in option.interests.values()),
                f"{option.probability:.3f}",
                render_bar(option.probability),
            ]
            for label, option in zip(labels, displayed, strict=True)
        ]
        header = [
            "option",
            "expected",
            *(["cost"] if has_costs else []),
            *self.interests,
            "probability",
            "",
        ]
        # Appraisals have different units, so each change is ranked relative to its maximum.
        max_changes = {
            name: max(abs(option.moved[name]) for option in displayed) for name in self.best.moved
        }
        other_emotions = {name: 1.0 for name in self.best.effects if name not in self.goal}
        changes = [
            [
                label,
                _format_largest_changes(option.moved, max_changes, self._get_appraisal_label),
                _format_largest_changes(option.effects, other_emotions),
            ]
            for label, option in zip(labels, displayed, strict=True)
            if option.values
        ]
        has_noop = any(not option.values for option in self.options)
        baseline = "changing nothing" if has_noop else "the average option"
        return [
            TextTable(
                f"What would raise: {self.goal_description}", header, rows, (0, len(header) - 1)
            ),
            TextTable(
                f"Against {baseline}",
                ["option", "appraisals", "other emotions"],
                changes,
                (0, 1, 2),
            ),
            *format_notes(self.notes + truncation_notes),
        ]

    def _get_appraisal_label(self, appraisal: str) -> str:
        return self.glossary.appraisal(appraisal).label


def _format_largest_changes(
    changes: dict[str, float], scales: dict[str, float], get_label: Callable[[str], str] = str
) -> str:
    """Format the `changes` that are largest relative to their `scales`."""
    magnitudes = {
        name: (round(abs(changes[name]) / scale, 6), abs(changes[name]))
        for name, scale in scales.items()
        if abs(changes[name]) >= 0.005
    }
    ranked = sorted(magnitudes, key=magnitudes.__getitem__, reverse=True)[:_MAX_DISPLAYED_CHANGES]
    return ", ".join(f"{get_label(name)} {changes[name]:+.2f}" for name in ranked)
