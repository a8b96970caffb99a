"""Validation of users' data with pydantic, with its errors converted to InputErrors."""

from collections.abc import Sequence
from functools import cache
from types import NoneType
from typing import Annotated, Any, get_args, get_type_hints, is_typeddict

from pydantic import (
    BaseModel,
    ConfigDict,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, ErrorDetails, core_schema

from laytheory.utils.errors import InputError, PathKey, format_unknown_name, format_value
from laytheory.utils.number_parsing import parse_number

FORBID_EXTRA_KEYS = ConfigDict(extra="forbid")
_NUMBER_ERROR_TYPE = "number"


def build_range_validator(low: float, high: float) -> GetPydanticSchema:
    """Return the annotation of a float from `low` to `high` that may be given as text."""

    def parse_bounded_number(value: object) -> float:
        number = parse_number(value)
        if not low <= number <= high:
            raise ValueError
        return number

    def build_core_schema(*_: object) -> CoreSchema:
        # Plain numbers match the first schema without a call into Python, which keeps batches fast.
        return core_schema.union_schema(
            [
                core_schema.float_schema(strict=True, allow_inf_nan=False, ge=low, le=high),
                core_schema.no_info_plain_validator_function(parse_bounded_number),
            ],
            mode="left_to_right",
            custom_error_type=_NUMBER_ERROR_TYPE,
            custom_error_message=f"must be between {low:g} and {high:g}",
        )

    limits = {"minimum": low, "maximum": high}
    json_schema = WithJsonSchema({"type": ["number", "string"], **limits})
    return GetPydanticSchema(build_core_schema, json_schema.__get_pydantic_json_schema__)


# The bounds keep sums and products of users' numbers far from overflow.
Number = Annotated[float, build_range_validator(-1e100, 1e100)]
NonNegativeNumber = Annotated[float, build_range_validator(0, 1e100)]
Proportion = Annotated[float, build_range_validator(0, 1)]


def validate_input[T](schema: type[T], data: object) -> T:
    """Return `data` validated as `schema`, or raise an InputError for its first error."""
    try:
        return _get_type_adapter(schema).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as validation_error:
        errors = validation_error.errors(include_url=False)
    # A misspelled key is also reported as a missing key, but the misspelling is the cause.
    extra_key_errors = [error for error in errors if error["type"] == "extra_forbidden"]
    primary_error = next(
        (error for error in extra_key_errors if error["loc"][:-1] == errors[0]["loc"][:-1]),
        errors[0],
    )
    raise InputError(
        _format_validation_error(primary_error, schema),
        *(key for key in primary_error["loc"] if key != "[key]"),
    )


@cache
def _get_type_adapter(schema: Any) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def _format_validation_error(error: ErrorDetails, schema: Any) -> str:
    value = error["input"]
    match error["type"]:
        case "extra_forbidden":
            return format_unknown_name(
                "key", error["loc"][-1], _get_valid_keys(schema, error["loc"][:-1])
            )
        case "missing":
            return f"the key {format_value(error['loc'][-1])} is missing. Add it."
        case "value_error":
            return str(error["ctx"]["error"])
        case _ if value is None:
            return "the value is empty. Give a value, or remove the key."
        case "number":
            try:
                parse_number(value)
            except ValueError as reason:
                return f"{format_value(value)} {reason}."
            return f"{format_value(value)} {error['msg']}."
        case "list_type":
            return f"expected a list such as [a, b], not {format_value(value)}."
        case "dict_type" | "model_type":
            return f"expected keys and values such as {{key: value}}, not {format_value(value)}."
        case "string_type":
            return f"expected text, not {format_value(value)}. Put it in quotes."
        case "too_short":
            return "the value is empty. Give it at least one entry."
        case "too_long":
            return f"at most {error['ctx']['max_length']:,} entries are allowed here."
    return f"{error['msg'].removeprefix('Input ')}, not {format_value(value)}."


def _get_valid_keys(schema: Any, error_path: Sequence[PathKey]) -> list[str]:
    for key in error_path:
        schema = _get_field_types(schema).get(str(key)) or get_args(schema)[-1]
        if NoneType in get_args(schema):
            schema = get_args(schema)[0]
    return list(_get_field_types(schema))


def _get_field_types(schema: Any) -> dict[str, Any]:
    if is_typeddict(schema):
        return get_type_hints(schema)
    if BaseModel in getattr(schema, "__mro__", ()):
        return {name: field.annotation for name, field in schema.model_fields.items()}
    return {}
