"""The `@appraiser` decorator, which converts a function of one situation into an appraiser."""

import inspect
import logging
import math
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from types import SimpleNamespace
from typing import Any, NotRequired, TypedDict, get_type_hints

import numpy as np
from pydantic import with_config

from laytheory.core.appraisals import Appraisal, Glossary
from laytheory.core.cases import Situation
from laytheory.core.composition import Appraised
from laytheory.utils.errors import InputError, format_list, format_value, prefix_error_path
from laytheory.utils.validation import FORBID_EXTRA_KEYS, Number, validate_input

type AppraisalFunction = Callable[..., Mapping[str, float]]
type VariablePriors = Mapping[str, Mapping[Any, float]]

_logger = logging.getLogger(__name__)


class FunctionAppraiser:
    """An appraiser that validates a situation against a function's annotated parameters."""

    def __init__(
        self, function: AppraisalFunction, appraisals: Sequence[Appraisal], priors: VariablePriors
    ) -> None:
        self._function = function
        self._priors = priors
        self._situation_schema = _build_situation_schema(function, optional_names=list(priors))
        self.glossary = Glossary(appraisals)
        self.inferable = tuple(priors)
        self.variables = tuple(_get_parameters(function))

    def appraise(self, situations: Sequence[Situation]) -> Appraised:
        """Call the function for each situation and each combination of its unknown values."""
        situation_indices, world_priors, worlds, appraisal_rows = [], [], [], []
        support = np.ones(len(situations))
        for index, situation in enumerate(situations):
            with prefix_error_path(index):
                specified = validate_input(self._situation_schema, situation)
                support[index] = self._compute_prior_probability(specified)
                unknown_names = [name for name in self._priors if name not in specified]
                for values in product(*(self._priors[name] for name in unknown_names)):
                    assignments = dict(zip(unknown_names, values, strict=True))
                    situation_indices.append(index)
                    world_priors.append(self._compute_prior_probability(assignments))
                    worlds.append(specified | assignments)
                    appraisal_rows.append(self._evaluate_appraisals(worlds[-1]))
        return Appraised(
            situation=np.array(situation_indices),
            prior=np.array(world_priors),
            appraisals=dict(
                zip(self.glossary.appraisals, np.transpose(appraisal_rows), strict=True)
            ),
            variables={
                name: np.fromiter((world[name] for world in worlds), object)
                for name in self._priors
            },
            support=support,
        )

    def _compute_prior_probability(self, values: Mapping[str, Any]) -> float:
        """Return the joint probability of the `values` that have priors, which are independent."""
        probability = 1.0
        for name in values.keys() & self._priors.keys():
            prior = self._priors[name]
            if values[name] not in prior:
                value = format_value(values[name])
                problem = f"{value} cannot happen. Choose from: {format_list(prior)}."
                raise InputError(problem, name)
            probability *= prior[values[name]] / sum(prior.values())
        return probability

    def _evaluate_appraisals(self, situation: Situation) -> list[float]:
        appraisals, declared = self._function(**situation), self.glossary.appraisals
        if appraisals.keys() != declared.keys():
            raise InputError(
                f"the appraiser returned {format_list(appraisals)}, "
                f"but declares {format_list(declared)}."
            )
        for name, value in appraisals.items():
            low, high = declared[name].range
            if not (math.isfinite(value) and low <= value <= high):
                raise InputError(
                    f"the appraiser gives {name} the value {format_value(value)} here, "
                    f"which is not a number from {low:g} to {high:g}."
                )
        return [float(appraisals[name]) for name in declared]


def appraiser(
    *appraisals: Appraisal, priors: VariablePriors | None = None
) -> Callable[[AppraisalFunction], FunctionAppraiser]:
    """Create a decorator that converts a function into an appraiser.

    The function takes a situation's keys as parameters, whose annotations are validated, and
    returns the value of each appraisal by name.

    Args:
        *appraisals: The declaration of each appraisal that the function returns.
        priors: For each key that may be omitted and inferred, the probability of each of its
            values.

    Returns:
        A decorator whose result is an `Appraiser`.

    Raises:
        InputError: `priors` names a key that is not a parameter of the decorated function.
    """
    return lambda function: FunctionAppraiser(function, appraisals, priors or {})


def _get_parameters(function: AppraisalFunction) -> Mapping[str, inspect.Parameter]:
    """Return the parameters, with a forward reference for each undefined name in an annotation."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def _resolve_annotation(function: AppraisalFunction, parameter: inspect.Parameter) -> Any:
    """Return the type of `parameter`, or `Any` if it has none or names an undefined type.

    A name that is imported only under `TYPE_CHECKING` is undefined at run time. Each annotation is
    resolved separately, so that the other parameters are still validated.
    """
    if parameter.annotation is parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        return get_type_hints(holder, namespace)[parameter.name]
    except NameError as error:
        _logger.debug("Parameter %r is not validated: %s.", parameter.name, error)
        return Any


def _build_situation_schema(function: AppraisalFunction, optional_names: Sequence[str]) -> Any:
    """Return a TypedDict of the function's parameters, for `validate_input`."""
    parameters = _get_parameters(function)
    if unknown_names := [name for name in optional_names if name not in parameters]:
        raise InputError(f"the function has no parameter called {unknown_names[0]}.", "priors")
    fields: dict[str, Any] = {}
    for name, parameter in parameters.items():
        annotation = _resolve_annotation(function, parameter)
        field_type: Any = Number if annotation is float else annotation
        is_required = parameter.default is parameter.empty and name not in optional_names
        fields[name] = field_type if is_required else NotRequired[field_type]
    return with_config(FORBID_EXTRA_KEYS)(TypedDict("Situation", fields))  # type: ignore[operator]
