"""Another theory's appraiser as the source of some of a formula's predictors."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_type_hints

import numpy as np
from pydantic_core import to_json

from laytheory.core.cases import Situation
from laytheory.core.composition import Appraised, Appraiser
from laytheory.core.theory import get_variable_names
from laytheory.theories.registry import THEORIES, find_built_in_theory
from laytheory.utils.arrays import Ints
from laytheory.utils.errors import InputError, format_unknown_name, remap_batch_index


@dataclass(frozen=True, eq=False)
class AppraisalSource:
    """An appraiser with the variables that all the rated situations shared.

    Attributes:
        theory: The name of the appraiser's built-in theory. A source without one cannot be saved.
        shared_variables: The default values of variables that a situation omits.
    """

    appraiser: Appraiser
    theory: str | None = None
    preset: Literal["paper"] | None = None
    shared_variables: Situation = field(default_factory=dict)

    @classmethod
    def from_theory(
        cls, theory: Any, preset: Literal["paper"] | None, shared_variables: Situation
    ) -> AppraisalSource:
        """Build a source from a built-in theory's name, an appraiser, or a theory that has one."""
        # Users' objects need not inherit from any class, so they are recognized by attribute.
        appraiser = getattr(theory, "appraiser", theory)
        if hasattr(appraiser, "appraise"):
            return cls(appraiser, shared_variables=shared_variables)
        entry = find_built_in_theory(theory)
        if entry is None or entry.load_appraiser is None:
            names = [name for name, candidate in THEORIES.items() if candidate.load_appraiser]
            raise InputError(
                format_unknown_name("theory to take appraisals from", theory, names), "theory"
            )
        return cls(
            entry.load_appraiser(preset), theory.strip().casefold(), preset, shared_variables
        )

    @property
    def variables(self) -> Sequence[str]:
        """The names of the situation variables that the appraiser accepts."""
        if self.theory:
            return list(get_type_hints(THEORIES[self.theory].situation_schema))
        return get_variable_names(self.appraiser) or ()

    def to_stored(self) -> dict[str, Any]:
        """Return the `appraisals_from` entry of a saved theory."""
        situation = json.loads(
            to_json(self.shared_variables, fallback=lambda array: array.tolist())
        )
        return {"theory": self.theory, "preset": self.preset, "situation": situation}

    def appraise(self, situations: Sequence[Situation], predictors: Collection[str]) -> Appraised:
        """Appraise `situations`, skipping those whose keys are exactly the `predictors`."""
        variables, predictor_names = set(self.variables), set(predictors)
        rows = [
            row for row, situation in enumerate(situations) if situation.keys() != predictor_names
        ]
        if not rows:
            return build_single_worlds(len(situations))
        source_situations = [
            {
                **self.shared_variables,
                **{name: value for name, value in situations[row].items() if name in variables},
            }
            for row in rows
        ]
        with remap_batch_index(rows):
            appraised = self.appraiser.appraise(source_situations)
        return (
            appraised
            if len(rows) == len(situations)
            else _expand_to_batch(appraised, rows, len(situations))
        )


def build_single_worlds(situation_count: int) -> Appraised:
    """Return one world without appraisals for each of `situation_count` situations."""
    return Appraised(
        situation=np.arange(situation_count), prior=np.ones(situation_count), appraisals={}
    )


def _expand_to_batch(appraised: Appraised, rows: list[int], situation_count: int) -> Appraised:
    """Expand the result for `rows` to the batch, with one empty world for each other row."""
    other_rows = np.setdiff1d(np.arange(situation_count), rows)
    situation_indices: Ints = np.concatenate([np.array(rows)[appraised.situation], other_rows])
    order = np.argsort(situation_indices, kind="stable")

    def expand_worlds(values: Any, fill_value: Any) -> Any:
        return np.concatenate([values, np.full(len(other_rows), fill_value)])[order]

    def expand_situations(values: Any, fill_value: Any) -> Any:
        expanded = np.full(situation_count, fill_value)
        expanded[rows] = values
        return expanded

    def expand_arrays(arrays: Mapping[str, Any], expand: Any, fill_value: Any) -> dict[str, Any]:
        return {name: expand(values, fill_value) for name, values in arrays.items()}

    build_error = appraised.refusal
    return Appraised(
        situation=situation_indices[order],
        prior=expand_worlds(appraised.prior, 1.0),
        appraisals=expand_arrays(appraised.appraisals, expand_worlds, np.nan),
        variables=expand_arrays(appraised.variables, expand_worlds, None),
        notes=expand_arrays(appraised.notes, expand_situations, False),
        support=None if appraised.support is None else expand_situations(appraised.support, 1.0),
        refusal=build_error and (lambda row: build_error(rows.index(row))),
        update=None if appraised.update is None else expand_worlds(appraised.update, 1.0),
    )
