"""The schema of a scenario's `situation` for the agents theory."""

from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import Field, WithJsonSchema, with_config

from laytheory.utils.validation import FORBID_EXTRA_KEYS

MAX_HISTORY_TURNS = 100_000

Name = Annotated[Any, WithJsonSchema({"type": ["string", "number"]})]


@with_config(FORBID_EXTRA_KEYS)
class AgentsSituation(TypedDict):
    """A world, the mind that observes it, and the turns taken so far."""

    world: Annotated[Any, WithJsonSchema({"type": ["string", "object"]})]
    observer: Name
    about: NotRequired[Name]
    start: NotRequired[dict[str, Any]]
    history: NotRequired[
        Annotated[list[dict[str, Any]], Field(max_length=MAX_HISTORY_TURNS)] | None
    ]
    action: NotRequired[Name]
    mind: NotRequired[Name]
