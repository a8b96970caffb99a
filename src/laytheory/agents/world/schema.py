"""The schema of a world file. In Python, a function of the state may replace any expression."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field, TypeAdapter, WithJsonSchema, with_config
from pydantic.json_schema import SkipJsonSchema

from laytheory.utils.validation import FORBID_EXTRA_KEYS

MAX_AGENTS = 2000
MAX_FEATURES = 20_000
MAX_MINDS = 10_000

_EXPRESSION_SCHEMA = {"type": ["number", "boolean", "string"]}


def _build_union_schema(*schemas: dict[str, Any]) -> WithJsonSchema:
    """Document a union that the parser validates, as pydantic's errors name every branch."""
    return WithJsonSchema({"anyOf": list(schemas)})


def _build_mapping_schema(value_schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": value_schema}


def _build_single_key_schema(key: str, value_schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": {key: value_schema}, "additionalProperties": False}


ExpressionSpec = Annotated[Any, WithJsonSchema(_EXPRESSION_SCHEMA)]
ExpressionsByName = dict[str, ExpressionSpec]


@with_config(FORBID_EXTRA_KEYS)
class OutcomeSpec(TypedDict):
    """One outcome of a lottery: its probability and the features that it sets."""

    p: ExpressionSpec
    set: NotRequired[ExpressionsByName | None]


LotterySpec = Annotated[list[OutcomeSpec], Field(min_length=1)]


@with_config(FORBID_EXTRA_KEYS)
class ActionSpec(TypedDict, total=False):
    """An action: its parameters, its conditions and its effect on the state."""

    label: str
    parameters: dict[str, Annotated[list[ExpressionSpec], Field(min_length=1)]]
    legal: ExpressionSpec
    when: ExpressionSpec
    set: ExpressionsByName | None
    chance: LotterySpec
    effect: SkipJsonSchema[Any]


@with_config(FORBID_EXTRA_KEYS)
class GoalSpec(TypedDict):
    """A goal, which adds `weight` times `value` to a mind's reward."""

    label: NotRequired[str]
    weight: NotRequired[ExpressionSpec]
    value: ExpressionSpec


@with_config(FORBID_EXTRA_KEYS)
class ChoiceSpec(TypedDict, total=False):
    """A stochastic choice rule: a softmax of the action values, or fixed action weights."""

    softmax: ExpressionSpec
    fixed: Annotated[ExpressionsByName, Field(min_length=1)]


@with_config(FORBID_EXTRA_KEYS)
class BondsSpec(TypedDict, total=False):
    """The rates at which anger and gratitude change a mind's care, and the decay rate."""

    anger: ExpressionSpec
    gratitude: ExpressionSpec
    fade: ExpressionSpec


NumberOrByEmotion = Annotated[
    Any, _build_union_schema(_EXPRESSION_SCHEMA, _build_mapping_schema(_EXPRESSION_SCHEMA))
]


@with_config(FORBID_EXTRA_KEYS)
class MindSpec(TypedDict):
    """A mind: an agent's goals, beliefs, observability, choice rule and temperament."""

    agent: NotRequired[str]
    label: NotRequired[str]
    horizon: NotRequired[ExpressionSpec]
    goals: NotRequired[dict[str, GoalSpec]]
    choice: NotRequired[
        Annotated[
            Any,
            _build_union_schema(
                {"const": "max"},
                _build_single_key_schema("softmax", _EXPRESSION_SCHEMA),
                _build_single_key_schema("fixed", _build_mapping_schema(_EXPRESSION_SCHEMA)),
            ),
        ]
    ]
    ties: NotRequired[Literal["first", "uniform"]]
    discount: NotRequired[ExpressionSpec]
    believes: NotRequired[
        dict[
            str,
            Annotated[
                Any,
                _build_union_schema({"type": "string"}, _build_mapping_schema(_EXPRESSION_SCHEMA)),
            ],
        ]
        | None
    ]
    tremble: NotRequired[ExpressionSpec]
    drift: NotRequired[ExpressionSpec]
    hidden: NotRequired[
        Annotated[
            Any,
            _build_union_schema(
                {"type": "array", "items": {"type": "string"}},
                _build_mapping_schema(_EXPRESSION_SCHEMA),
            ),
        ]
    ]
    assumes: NotRequired[
        Annotated[
            Any,
            _build_union_schema(
                _build_mapping_schema(_EXPRESSION_SCHEMA),
                {"type": "array", "items": _build_mapping_schema({})},
            ),
        ]
    ]
    cares: NotRequired[ExpressionsByName]
    attends: NotRequired[list[str]]
    stakes: NotRequired[ExpressionSpec]
    fade: NotRequired[NumberOrByEmotion]
    mood: NotRequired[ExpressionSpec]
    bonds: NotRequired[BondsSpec]
    hides: NotRequired[NumberOrByEmotion]
    reads_faces: NotRequired[ExpressionSpec]


@with_config(FORBID_EXTRA_KEYS)
class AppraisalSpec(TypedDict, total=False):
    """The settings that control how turns are appraised and mapped to emotions."""

    utility: Literal["immediate", "lookahead"]
    baseline: Literal["expected", "idle"]
    relevance: Literal["spread", "size"]
    probability: Literal["own", "joint"]
    floor: ExpressionSpec
    emotions: Annotated[ExpressionsByName, Field(min_length=2, max_length=200)]


StartValueSpec = Annotated[
    Any,
    _build_union_schema(
        _EXPRESSION_SCHEMA, {"type": "array", "items": _EXPRESSION_SCHEMA, "minItems": 1}
    ),
]


_NAME_LIST_SCHEMA = {"type": "array", "items": {"type": "string"}, "minItems": 1}


@with_config(FORBID_EXTRA_KEYS)
class RoleSpec(TypedDict):
    """A template of state, actions and minds that is copied for each of its members."""

    members: Annotated[
        Any, _build_union_schema({"type": "integer"}, _NAME_LIST_SCHEMA, {"type": "object"})
    ]
    state: NotRequired[dict[str, Any]]
    actions: NotRequired[dict[str, dict[str, Any]]]
    minds: NotRequired[dict[str, Any]]


@with_config(FORBID_EXTRA_KEYS)
class WorldSpec(TypedDict):
    """A laytheory world: its state, what each agent can do, and the minds that they may have."""

    state: Annotated[dict[str, StartValueSpec], Field(min_length=1, max_length=MAX_FEATURES)]
    start: NotRequired[LotterySpec]
    turns: Annotated[Any, _build_union_schema(_NAME_LIST_SCHEMA, {"const": "free"})]
    terminal: NotRequired[ExpressionSpec]
    actions: dict[str, dict[str, ActionSpec | None]]
    minds: Annotated[dict[str, MindSpec], Field(min_length=1, max_length=MAX_MINDS)]
    cast: NotRequired[dict[str, RoleSpec]]
    appraisal: NotRequired[AppraisalSpec]


def build_world_schema() -> dict[str, Any]:
    """Build the JSON Schema of a world file."""
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema = TypeAdapter(WorldSpec).json_schema()
    # A cast may supply all of the state, the actions or the minds.
    required = [{"required": schema.pop("required")}, {"required": ["turns", "cast"]}]
    return draft | schema | {"anyOf": required}
