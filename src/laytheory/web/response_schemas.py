"""The response keys that the OpenAPI document guarantees. Responses may have other keys."""

from types import GenericAlias
from typing import Any, NotRequired, TypedDict, get_type_hints

from laytheory.core.results.explanation import Candidate
from laytheory.core.results.plan import Option


class ErrorResponse(TypedDict):
    """An error message, with the keys and indices (from 0) that lead to the invalid value.

    `line` is its line in a YAML or JSON document, and `option` names an invalid option.
    """

    error: str
    place: list[Any]
    line: NotRequired[int]
    option: NotRequired[str]


class RatingRecord(TypedDict):
    """The mean of one emotion, and the probability of each level."""

    mean: float
    probabilities: list[float]


class PredictionResponse(TypedDict):
    """The result of `predict`."""

    emotions: dict[str, RatingRecord]
    levels: list[float]
    appraisals: dict[str, float]
    notes: list[str]


def _build_ranking_schema(schema_name: str, list_key: str, record_type: type) -> Any:
    """Return the schema of a response that lists `record_type` records under `list_key`."""
    record_schema = TypedDict(record_type.__name__, get_type_hints(record_type))  # type: ignore[misc]
    return TypedDict(schema_name, {list_key: GenericAlias(list, record_schema), "notes": list[str]})  # type: ignore[operator]


ExplanationResponse = _build_ranking_schema("ExplanationResponse", "explanations", Candidate)
PlanResponse = _build_ranking_schema("PlanResponse", "options", Option)


class DecisionResponse(TypedDict):
    """The result of `decide`."""

    action: str
    q: dict[str, float]
    why: str
    notes: list[str]


class CoefficientRecord(TypedDict):
    """One coefficient, with its standard error and interval."""

    response: str
    term: str
    estimate: float
    se: float
    low: float
    high: float


class FitResponse(TypedDict):
    """The result of `fit`."""

    rows: int
    coefficients: list[CoefficientRecord]
    understood: list[str]
    notes: list[str]
    tests: list[dict[str, Any]]
    means: NotRequired[list[dict[str, Any]]]
    contrasts: NotRequired[list[dict[str, Any]]]
    likelihood_ratio: NotRequired[list[dict[str, Any]]]
    theory: NotRequired[dict[str, Any]]
    csv: NotRequired[str]
    html: NotRequired[str]
    markdown: NotRequired[str]


class PersonRecord(TypedDict):
    """The emotions perceived in one person."""

    box: list[float] | None
    caption: str
    top: NotRequired[str | None]
    emotions: dict[str, dict[str, float]]


class PerceptionRecord(TypedDict, total=False):
    """One `image` or `text`, with either its `people` or an `error`."""

    image: str
    text: str
    people: list[PersonRecord]
    error: str
    notes: list[str]
