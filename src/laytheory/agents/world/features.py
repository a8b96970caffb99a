"""The features of a world's state, and compilation of expressions and functions of them."""

import math
from collections import ChainMap, namedtuple
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np

from laytheory.agents.world.expressions import (
    CompiledTerm,
    build_constant_term,
    compile_term,
    require_numeric,
)
from laytheory.utils.errors import (
    InputError,
    PathKey,
    format_list,
    format_unknown_name,
    format_value,
    prefix_error_path,
)
from laytheory.utils.number_parsing import simplify_number
from laytheory.utils.text import normalize_text

# The value of each feature, followed by the index in `turns` of the next turn.
type State = tuple[Any, ...]
type StateFunction = Callable[[State], float]
type KeyFunction = Callable[[State], Any]

MAX_MAGNITUDE = 1e100
_NUMERIC_TYPES = (float, int, Real, np.bool_)


class WorldError(InputError):
    """An error in a world. Its `place` is absolute, as it may be raised during a lookahead."""


class StateFeatures:
    """The named features of a state, each with its listed values, or None for any number."""

    def __init__(self, domains: Mapping[str, Sequence[Any] | None]) -> None:
        self.domains = domains
        self.names = list(domains)
        self._indices = {name: index for index, name in enumerate(domains)}

    @cached_property
    def terms(self) -> dict[str, CompiledTerm]:
        """The term for each name in an expression: a feature or a categorical value."""
        terms = {}
        for index, (name, values) in enumerate(self.domains.items()):
            categories = frozenset(value for value in values or () if isinstance(value, str))
            terms[name] = CompiledTerm(itemgetter(index), categories or None, frozenset([index]))
        for term in list(terms.values()):
            terms |= {
                category: build_constant_term(category)
                for category in sorted(term.categories or ())
            }
        return terms

    @cached_property
    def all_indices(self) -> frozenset[int]:
        return frozenset(range(len(self.names)))

    def require_distinct_names(self) -> None:
        for name, values in self.domains.items():
            for value in values or ():
                if value in self.domains:
                    raise InputError(f"{value} is both a feature and a value. Rename one.", name)

    def get_index(self, name: str) -> int:
        """Return the index of the feature `name`, or raise `InputError` if it is unknown."""
        if name not in self.domains:
            raise InputError(format_unknown_name("feature", name, self.names), str(name))
        return self._indices[name]

    def normalize_value(self, name: str, value: Any) -> Any:
        """Validate `value` for the feature `name`, and return its canonical form."""
        domain = self.domains[name]
        if type(value) is not int and isinstance(value, _NUMERIC_TYPES):
            number = float(value)
            # Rounding makes 0.1 + 0.2 and 0.3 the same state.
            value = simplify_number(number if number.is_integer() else float(f"{number:.14g}"))
        if domain is None:
            if not isinstance(value, int | float) or not abs(value) <= MAX_MAGNITUDE:
                raise InputError(
                    f"{name} must be a number up to {MAX_MAGNITUDE:g}, not {format_value(value)}."
                )
        elif value not in domain:
            raise InputError(format_unknown_name(f"value of {name}", value, map(str, domain)))
        return value

    def parse_values(self, raw_values: Mapping[str, Any]) -> dict[int, Any]:
        """Parse user-supplied values by feature name into canonical values by feature index."""
        values_by_index = {}
        for name, value in raw_values.items():
            index = self.get_index(name)
            with prefix_error_path(name):
                if categories := self.terms[name].categories:
                    categories_by_normalized_name = {
                        normalize_text(category): category for category in categories
                    }
                    value = (
                        categories_by_normalized_name.get(normalize_text(str(value)), value)
                        if str(value) not in categories
                        else value
                    )
                elif isinstance(value, str):
                    value = evaluate_constant(value)
                values_by_index[index] = self.normalize_value(name, value)
        return values_by_index

    def to_dict(self, state: State) -> dict[str, Any]:
        """Return the values in `state` by feature name."""
        return dict(zip(self.names, state, strict=False))

    def format_values(self, values: State | Mapping[int, Any]) -> str:
        """Format a state, or values by feature index, as a list of `name = value`."""
        indexed_values = values.items() if isinstance(values, Mapping) else enumerate(values)
        return format_list(
            f"{self.names[index]} = {value}"
            for index, value in indexed_values
            if index < len(self.names)
        )

    @cached_property
    def record_factory(self) -> Callable[[State], Any]:
        """A function that converts a state to the named tuple that user functions receive."""
        record_type = namedtuple("State", self.names, rename=True)  # type: ignore[misc]
        feature_count = len(self.names)
        return lambda state: tuple.__new__(record_type, state[:feature_count])


@dataclass(frozen=True)
class CompilationScope:
    """The context for compiling the value at one key path of a world.

    Attributes:
        reads: The accumulated features that terms compiled in this scope or its children depend on.
    """

    features: StateFeatures
    key_path: tuple[PathKey, ...] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    reads: set[int] = field(default_factory=set)

    def descend(self, *steps: PathKey) -> CompilationScope:
        """Return the child scope whose key path is extended by `steps`."""
        return CompilationScope(
            self.features, (*self.key_path, *steps), self.parameters, self.reads
        )

    def build_error(self, problem: str, state: State | None = None) -> WorldError:
        """Build an error at this key path, which names `state` if one is given."""
        state_suffix = f" The state is {self.features.format_values(state)}." if state else ""
        return WorldError(problem + state_suffix, *self.key_path)

    def compile_expression(self, raw_value: Any) -> CompiledTerm:
        """Compile a constant, an expression or a Python function, without range checks."""
        if callable(raw_value):
            all_indices = self.features.all_indices
            to_record, parameters = self.features.record_factory, self.parameters
            return CompiledTerm(
                lambda state: raw_value(to_record(state), **parameters), None, all_indices
            )
        names: Mapping[str, CompiledTerm] = self.features.terms
        if self.parameters:
            parameter_terms = {
                name: build_constant_term(value) for name, value in self.parameters.items()
            }
            names = ChainMap(parameter_terms, self.features.terms)
        with prefix_error_path(*self.key_path):
            return compile_term(raw_value, names)

    def compile_numeric(self, raw_value: Any) -> CompiledTerm:
        """Compile a number or a condition, with a check that its value is finite."""
        term = self.compile_expression(raw_value)
        with prefix_error_path(*self.key_path):
            require_numeric(term)
        return self._add_validation(raw_value, term, _require_finite)

    def compile_feature_value(self, name: str, raw_value: Any) -> CompiledTerm:
        """Compile the value assigned to the feature `name`, with a check of its domain."""
        with prefix_error_path(*self.key_path):
            self.features.get_index(name)
        scope, normalize_value = self.descend(name), self.features.normalize_value
        return scope._add_validation(
            raw_value,
            scope.compile_expression(raw_value),
            lambda value: normalize_value(name, value),
        )

    def _add_validation(
        self, raw_value: Any, term: CompiledTerm, validate: Callable[[Any], Any]
    ) -> CompiledTerm:
        compute = term.evaluate
        # An exception in a user-defined function propagates with its traceback.
        caught_errors = (
            InputError if callable(raw_value) else (ArithmeticError, ValueError, RecursionError)
        )

        def evaluate_validated(state: State) -> Any:
            try:
                return validate(compute(state))
            except caught_errors as error:
                raise self.build_error(
                    _describe_evaluation_error(raw_value, error), state
                ) from None

        self.reads.update(term.reads)
        return (
            term._replace(evaluate=evaluate_validated)
            if term.reads
            else build_constant_term(evaluate_validated(()))
        )


def build_key_function(reads: Collection[int]) -> KeyFunction:
    """Build a function whose result is equal for states that agree on the features `reads`."""
    return itemgetter(*reads) if reads else len


def evaluate_constant(raw_value: Any) -> float:
    """Evaluate a number, or an expression that does not depend on the state."""
    if callable(raw_value):
        raise InputError(
            f"expected a number, not the function {format_value(raw_value)}, since the value "
            "cannot depend on the state."
        )
    return _STATELESS_SCOPE.compile_numeric(raw_value).evaluate(())


def _require_finite(value: Any) -> float:
    if not isinstance(value, _NUMERIC_TYPES) or not math.fabs(value) <= MAX_MAGNITUDE:
        raise InputError(f"expected a number up to {MAX_MAGNITUDE:g}, not {format_value(value)}.")
    return float(value)


def _describe_evaluation_error(raw_value: Any, error: Exception) -> str:
    if isinstance(error, InputError):
        return error.problem
    reasons: dict[type, str] = {
        ZeroDivisionError: "divides by zero",
        OverflowError: "is too large a number",
        RecursionError: "nests too deep",
    }
    return f"{format_value(raw_value)} {reasons.get(type(error), 'has no value')}."


_STATELESS_SCOPE = CompilationScope(StateFeatures({}))
