"""The schema of a saved theory, from which a fitted theory is built."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field, with_config

from laytheory.core.scale_parsing import MAX_LEVELS
from laytheory.utils.validation import (
    FORBID_EXTRA_KEYS,
    NonNegativeNumber,
    Number,
    Proportion,
    build_range_validator,
)

# Version 2 adds only optional keys, so every version 1 file is also a valid version 2 file.
KIND, VERSION = "theory", 2


@with_config(FORBID_EXTRA_KEYS)
class StoredPart(TypedDict):
    """One factor of a design column.

    Attributes:
        against: The level that is coded as -1 under sum coding.
    """

    expression: str
    level: str | None
    against: NotRequired[str]


@with_config(FORBID_EXTRA_KEYS)
class StoredColumn(TypedDict):
    """A design column, which is the product of its `parts`."""

    name: str
    parts: Annotated[list[StoredPart], Field(max_length=20)]


StoredColumns = Annotated[list[StoredColumn], Field(max_length=500)]


@with_config(FORBID_EXTRA_KEYS)
class StoredVariable(TypedDict):
    """The levels of a categorical predictor, or the range of a numeric one.

    Attributes:
        taken: The distinct numbers in the column, or None if there are many. Older files lack this
            key.
        default: The value for a situation that omits the predictor. Per-group statistics have a
            default.
    """

    values: NotRequired[list[str]]
    range: NotRequired[tuple[Number, Number]]
    taken: NotRequired[list[Number] | None]
    default: NotRequired[Number]


@with_config(FORBID_EXTRA_KEYS)
class StoredRandomTerm(TypedDict):
    """The grouping factor, columns and covariances of one random term."""

    grouping: str
    columns: StoredColumns
    covariances: list[list[list[Number]]]  # [emotion, column, column]


@with_config(FORBID_EXTRA_KEYS)
class StoredStyles(TypedDict):
    """The weights and bands of the rating styles, which correlate the emotions."""

    shares: Annotated[list[Proportion], Field(min_length=1, max_length=100)]
    bands: list[list[Annotated[list[Proportion], Field(min_length=1, max_length=100)]]]


@with_config(FORBID_EXTRA_KEYS)
class StoredSource(TypedDict):
    """The built-in theory whose appraisals the formula uses, with the shared variables."""

    theory: str
    preset: Literal["paper"] | None
    situation: dict[str, Any]


@with_config(FORBID_EXTRA_KEYS)
class StoredStudy(TypedDict):
    """The design of the fitted study, from which `power` simulates similar studies.

    Attributes:
        unit: The grouping factor that identifies raters, if it is not the first.
        trials: The number of trials per rater.
        between_raters: The variables that were constant within each rater.
        between_items: The variables that were constant within each item.
    """

    unit: NotRequired[str]
    trials: Annotated[int, Field(ge=1, le=2**53)]
    items: Annotated[int, Field(ge=1, le=2**53)] | None
    between_raters: list[str]
    between_items: list[str]
    quantiles: dict[str, Annotated[list[Number], Field(min_length=1, max_length=100)]]


@with_config(FORBID_EXTRA_KEYS)
class StoredTheory(TypedDict):
    """The content of a saved theory file.

    P(rating <= level) = F((threshold[level] - x . coefficients - random effects) / noise)

    Attributes:
        answers: The labels of the responses 0 and 1, for a binary forced choice.
        categories: The levels of each categorical expression.
        centre: The design row of a typical situation, of shape `[column]`.
    """

    formula: str
    ratings: Annotated[int, Field(le=2**53)]
    emotions: Annotated[list[str], Field(min_length=1, max_length=500)]
    levels: Annotated[list[Number], Field(min_length=2, max_length=MAX_LEVELS)]
    answers: NotRequired[tuple[str, str]]
    variables: dict[str, StoredVariable]
    appraisals_from: NotRequired[StoredSource]
    columns: StoredColumns
    categories: dict[str, list[str]]
    centre: list[Number]
    coefficients: list[list[Number]]  # [emotion, column]
    link: Literal["logit", "probit"]
    thresholds: list[list[Number]]  # [emotion, level - 1]
    noise: list[NonNegativeNumber]  # [emotion]
    random: Annotated[list[StoredRandomTerm], Field(max_length=500)]
    study: NotRequired[StoredStudy]
    base_rates: list[list[Proportion]]  # [emotion, level]
    styles: StoredStyles
    redundancy: Proportion
    carelessness: Annotated[float, build_range_validator(0, 0.9)]
