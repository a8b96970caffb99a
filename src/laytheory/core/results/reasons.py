"""Descriptions of a case's most probable worlds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from laytheory.utils.display import DisplayPart


class Reason(NamedTuple):
    """A description of some worlds, with their total probability."""

    probability: float
    text: str


def serialize_reasons(reasons: Sequence[Reason]) -> dict[str, Any]:
    """Return the `reasons` entry of a result's JSON, or no entry if there are no reasons."""
    return {"reasons": [reason._asdict() for reason in reasons]} if reasons else {}


def format_reasons(reasons: Sequence[Reason]) -> list[DisplayPart]:
    """Format the reasons whose probability does not round to 0%."""
    displayed = [reason for reason in reasons if round(reason.probability, 2)]
    lines = [f"{reason.probability:4.0%}  {reason.text}" for reason in displayed]
    return ["\n".join(["Why", *lines])] if lines else []
