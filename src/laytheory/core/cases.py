"""The inputs of `predict`, `explain` and `plan`, and the notes that their results include."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from laytheory.core.evidence import Evidence
from laytheory.core.joint_table import Rule, get_rule_caveats
from laytheory.core.notes import create_no_effect_note
from laytheory.utils.arrays import Bools, Ints

type Situation = Mapping[str, Any]


class Case(NamedTuple):
    """One query: a partly known situation, and the evidence observed about the person.

    Attributes:
        situation: The specified variables, which may contain `one_of`.
        evidence: The evidence of each cue.
        notes: Notes to include in the result.
    """

    situation: Situation
    evidence: Sequence[Evidence] = ()
    notes: Sequence[str] = ()


class CaseNotes:
    """A callable that returns all the notes on the case with a given index."""

    def __init__(
        self,
        cases: Sequence[Case],
        theory_notes: Mapping[str, Bools],
        case_of_situation: Ints,
        rule: Rule,
    ) -> None:
        self._cases = cases
        self._rule = rule
        self._theory_notes: dict[int, list[str]] = defaultdict(list)
        for note, situation_mask in theory_notes.items():
            for case_index in np.unique(case_of_situation[situation_mask]).tolist():
                self._theory_notes[case_index].append(note)

    def __call__(self, case_index: int) -> list[str]:
        _, evidence, input_notes = self._cases[case_index]
        cue_notes = collect_cue_notes(evidence, self._rule) if evidence else []
        return list(
            dict.fromkeys([*input_notes, *self._theory_notes.get(case_index, []), *cue_notes])
        )


def collect_cue_notes(evidence: Sequence[Evidence], rule: Rule) -> list[str]:
    """Return each cue's notes and caveats, and a note for each cue that had no effect."""
    label_counts = Counter(cue.label for cue in evidence)
    notes = []
    for cue_number, cue in enumerate(evidence, start=1):
        rule_notes = get_rule_caveats(rule, cue)
        notes += [f"{cue.label}: {note}" for note in [*cue.notes, *rule_notes]]
        # Under a rule that has caveats for a cue, even a flat likelihood may have an effect.
        if cue.is_flat and not rule_notes:
            name = cue.label if label_counts[cue.label] == 1 else f"cue {cue_number} ({cue.label})"
            notes.append(create_no_effect_note(name))
    return notes
