"""A batch of cases, expanded into worlds by a theory and split into tables of bounded size."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from heapq import nlargest
from typing import Any

import numpy as np

from laytheory.core.cases import Case, CaseNotes, Situation
from laytheory.core.evidence import CueBatch
from laytheory.core.joint_table import JointTable
from laytheory.core.notes import is_no_effect_note
from laytheory.core.priors import PriorCalculator
from laytheory.core.results.reasons import Reason
from laytheory.core.theory import Possibilities, Theory, UnlistedVariable
from laytheory.core.unknowns import (
    SAMPLE_SIZE,
    Alternative,
    expand_alternatives,
    has_no_alternatives,
)
from laytheory.utils.arrays import Bools, Floats, Ints, Segments
from laytheory.utils.errors import InputError, format_value, prefix_error_path, strip_batch_index
from laytheory.utils.number_parsing import simplify_number

_MAX_TABLE_ELEMENTS = 1_000_000
_MAX_NARRATED_WORLDS = 12
_MAX_REASONS = 4
_SAMPLING_NOTE = (
    f"The unknowns have too many combinations to list, so these results are estimated from an even "
    f"sample of {SAMPLE_SIZE:,}."
)
_IMPOSSIBLE_OPTION_NOTE = (
    "An option cannot happen in some alternatives, and is judged on the others alone."
)


class CaseBatch:
    """The worlds of many cases, from one call to the theory.

    Args:
        theory: The theory that expands the situations.
        cases: The cases, whose situations may contain `one_of`.
        fixed_alternatives: The alternatives of some cases, by case index. Their weights are final,
            so the specified outcomes do not update them.

    Raises:
        InputError: A case is invalid. The error's `place` starts with its index.
    """

    def __init__(
        self,
        theory: Theory,
        cases: Sequence[Case],
        fixed_alternatives: Mapping[int, Sequence[Alternative]] | None = None,
    ) -> None:
        fixed_alternatives = fixed_alternatives or {}
        self.theory = theory
        self.cases = cases
        self._situations: list[Situation] = []
        self._alternatives: dict[int, Alternative] = {}  # The keys are indices in `_situations`.
        self._case_of_situation = np.array(self._expand_alternatives(fixed_alternatives))
        self.possibilities = self._enumerate_possibilities()
        calculator = PriorCalculator(
            theory,
            self.possibilities,
            self._alternatives,
            self._case_of_situation,
            self._attribute_errors,
        )
        self.initial_prior, self.prior, is_allowed = calculator.compute_priors(fixed_alternatives)
        self._allowed_worlds = np.flatnonzero(is_allowed)
        case_of_world = self._case_of_situation[self.possibilities.situation[self._allowed_worlds]]
        self._segments = Segments(np.bincount(case_of_world, minlength=len(cases)))
        self.notes = CaseNotes(
            cases,
            self._collect_theory_notes(fixed_alternatives),
            self._case_of_situation,
            theory.rule,
        )

    @cached_property
    def appraisals(self) -> Floats:
        """The appraisals' values, of shape `[world, appraisal]`."""
        columns = self.possibilities.appraisals
        return np.array(list(columns.values())).reshape(len(columns), len(self.prior)).T

    @cached_property
    def departures(self) -> Floats:
        """The differences from a typical situation, or 0 if unknown, as `[world, appraisal]`."""
        departures = np.zeros(self.appraisals.shape)
        for column_index, name in enumerate(self.possibilities.appraisals):
            departures[:, column_index] = self.possibilities.departures.get(name, 0.0)
        return departures

    @cached_property
    def origin_indices(self) -> Ints:
        """The `origin_index` of each alternative, or 0 if there is none, as `[situation]`."""
        indices = np.zeros(len(self._situations), dtype=np.intp)
        indices[list(self._alternatives)] = [
            alternative.origin_index for alternative in self._alternatives.values()
        ]
        return indices

    def get_alternative(self, situation_index: int) -> Alternative:
        """Return a situation's alternative. A situation without `one_of` is its own."""
        return self._alternatives.get(situation_index) or Alternative(
            self._situations[situation_index], 1, {}, {}
        )

    def average_over_worlds(self, world_values: Floats) -> Floats:
        """Average `world_values[world, ...]` under the prior, to shape `[case, ...]`."""
        return self._segments.average(
            world_values[self._allowed_worlds], self.prior[self._allowed_worlds]
        )

    def iter_tables(self, needs_rows: bool = False) -> Iterator[JointTable]:
        """Yield tables that cover each case once.

        Cases without cues are in separate tables, since they need far less computation.

        Args:
            needs_rows: Whether the caller reads individual rows even for cases without cues.
        """
        has_cues = np.array([bool(case.evidence) for case in self.cases])
        for group in filter(len, [np.flatnonzero(~has_cues), np.flatnonzero(has_cues)]):
            width = self.possibilities.width
            if not (needs_rows or has_cues[group[0]]):
                width = self.possibilities.summary_width or width
            chunk_ids = self._segments.sizes[group].cumsum() * width // _MAX_TABLE_ELEMENTS
            for case_indices in np.split(group, np.flatnonzero(np.diff(chunk_ids)) + 1):
                world_indices = self._allowed_worlds[
                    self._segments.get_element_indices(case_indices)
                ]
                evidence = (
                    [self.cases[index].evidence for index in case_indices.tolist()]
                    if has_cues[case_indices[0]]
                    else []
                )
                yield JointTable(
                    self.theory,
                    case_indices,
                    world_indices,
                    Segments(self._segments.sizes[case_indices]),
                    self.prior[world_indices],
                    self.possibilities.feelings(world_indices),
                    CueBatch(evidence),
                )

    def get_unknown_values(self, world_index: int) -> dict[str, Any]:
        """Return a world's values of the variables that its case does not specify."""
        situation_index = self.possibilities.situation[world_index]
        alternative = self._alternatives.get(situation_index)
        values = dict(alternative.assignments) if alternative else {}
        for name, column in self.possibilities.variables.items():
            value = column.item(world_index)
            if value is None:
                values.pop(name, None)
            elif name not in self._situations[situation_index] or name in values:
                values[name] = simplify_number(value) if isinstance(value, float) else value
        return values

    def get_unlisted_variables(self, world_indices: Ints) -> dict[str, UnlistedVariable]:
        """Return the unspecified unlisted variables of some worlds, which belong to one case."""
        if self.possibilities.unlisted is None:
            return {}
        situation = self._situations[self.possibilities.situation[world_indices[0]]]
        variables = self.possibilities.unlisted(world_indices)
        return {name: variable for name, variable in variables.items() if name not in situation}

    def build_reasons(self, table: JointTable, weights: Floats) -> dict[int, list[Reason]]:
        """Describe each case's likeliest worlds under `weights[world]`, if there is a `story`."""
        if (describe_world := self.possibilities.story) is None:
            return {}
        reasons_by_case = {}
        for table_index, case_index in enumerate(table.case_indices.tolist()):
            world_slice = table.segments.get_slice(table_index)
            case_weights, world_indices = weights[world_slice], table.world_indices[world_slice]
            top_offsets = np.argsort(-case_weights, kind="stable")[:_MAX_NARRATED_WORLDS]
            probability_by_text = defaultdict[str, float](float)
            for offset in top_offsets.tolist():
                if probability := case_weights.item(offset):
                    probability_by_text[describe_world(world_indices.item(offset))] += probability
            top_texts = nlargest(_MAX_REASONS, probability_by_text, probability_by_text.__getitem__)
            reasons_by_case[case_index] = [
                Reason(probability_by_text[text], text) for text in top_texts
            ]
        return reasons_by_case

    def _enumerate_possibilities(self) -> Possibilities:
        try:
            return self.theory.possibilities(self._situations)
        except InputError as error:
            if error.source:
                raise
            if error.place and isinstance(situation_index := error.place[0], int):
                with self._attribute_errors(situation_index), strip_batch_index():
                    raise
            # The error has no situation index, so each situation is retried separately to find it.
            for situation_index, situation in enumerate(self._situations):
                with self._attribute_errors(situation_index):
                    self.theory.possibilities([situation])
            with self._attribute_errors(0):
                raise

    @contextmanager
    def _attribute_errors(self, situation_index: int) -> Iterator[None]:
        """Prefix an error's path with the situation's case, and name the alternative."""
        try:
            with prefix_error_path(int(self._case_of_situation[situation_index]), "situation"):
                yield
        except InputError as error:
            # A name that starts with an underscore is internal to the theory.
            assignments = self.get_alternative(situation_index).assignments
            if assignments := {
                name: value for name, value in assignments.items() if not str(name).startswith("_")
            }:
                error.problem += (
                    f" This is for {format_value(assignments)}. To list values that only occur "
                    "together, put one_of directly under situation."
                )
            raise

    def _expand_alternatives(
        self, fixed_alternatives: Mapping[int, Sequence[Alternative]]
    ) -> list[int]:
        """Fill `_situations` and `_alternatives`, and return each situation's case index."""
        case_of_situation = []
        for case_index, case in enumerate(self.cases):
            case_alternatives = fixed_alternatives.get(case_index)
            if case_alternatives is None and has_no_alternatives(case.situation):
                case_of_situation.append(case_index)
                self._situations.append(case.situation)
                continue
            if case_alternatives is None:
                with prefix_error_path(case_index, "situation"):
                    case_alternatives = expand_alternatives(case.situation, self.theory.inferable)
            for alternative in case_alternatives:
                case_of_situation.append(case_index)
                self._alternatives[len(self._situations)] = alternative
                self._situations.append(alternative.situation)
        return case_of_situation

    def _collect_theory_notes(self, fixed_weight_cases: Collection[int]) -> dict[str, Bools]:
        """Return each note's mask `[situation]`, with the text qualified to fit the whole case."""
        possibilities = self.possibilities
        if not self._alternatives:
            return dict(possibilities.notes)
        note_masks = {}
        for note, mask in possibilities.notes.items():
            if is_no_effect_note(note):
                counterexample_counts = np.bincount(self._case_of_situation, ~mask)
                applies_to_all = counterexample_counts[self._case_of_situation] == 0
                note_masks[f"In some alternatives: {note}"] = mask & ~applies_to_all
                mask = mask & applies_to_all
            note_masks[note] = mask
        sampled_indices = [
            index for index, alternative in self._alternatives.items() if alternative.is_sampled
        ]
        note_masks[_SAMPLING_NOTE] = np.zeros(len(self._situations), dtype=bool)
        note_masks[_SAMPLING_NOTE][sampled_indices] = True
        if fixed_weight_cases and possibilities.support is not None:
            note_masks[_IMPOSSIBLE_OPTION_NOTE] = (possibilities.support == 0) & np.isin(
                self._case_of_situation, list(fixed_weight_cases)
            )
        return note_masks
