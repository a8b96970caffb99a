"""The schemas of the forms that upload files, and their parser."""

import asyncio
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    Required,
    TypedDict,
    get_origin,
    get_type_hints,
)

from pydantic import Field, Json, PlainValidator, WithJsonSchema, with_config

from laytheory.utils.errors import InputError, format_value
from laytheory.utils.validation import FORBID_EXTRA_KEYS, Number, validate_input
from laytheory.web.messages import MAX_BODY_BYTES, RequestBody

FORM_MEDIA_TYPES = ("multipart/form-data", "application/x-www-form-urlencoded")
MAX_FORM_PARTS = 1000


class UploadedFile(NamedTuple):
    """The name and content of a file in a multipart form."""

    name: str
    content: bytes


def _validate_upload(value: object) -> UploadedFile:
    if not isinstance(value, UploadedFile):
        raise ValueError(
            f"{format_value(value)} is text, and no path is followed here. Upload the file "
            "itself, as curl does with -F NAME=@FILE."
        )
    return value


FileField = Annotated[
    Any, PlainValidator(_validate_upload), WithJsonSchema({"type": "string", "format": "binary"})
]


@with_config(FORBID_EXTRA_KEYS)
class RatingsForm(TypedDict, total=False):
    """Rating files, and the options for reading them."""

    file: Required[list[FileField]]
    where: list[str]
    rename: Json[dict[str, str]]
    wide: str
    trials: str
    labels: Json[dict[str, Number]]
    missing: list[str]
    verbatim: list[str]
    join: list[FileField]
    on: list[str]
    summary_rows: int
    encoding: Annotated[str, Field(pattern=r"^[\w .-]+$")]
    decimal: list[str]
    sheet: list[str]
    fill: list[str]
    quoting: str


@with_config(FORBID_EXTRA_KEYS)
class FitForm(RatingsForm, total=False):
    """The keywords of `laytheory.fit`, and `include`, which requests further outputs.

    `include` can add what the command saves in files, and the `means` of every factor.
    """

    formula: Required[str]
    family: str
    link: str
    method: str
    scale: str
    level: Number
    test: str
    priors: Json[dict[str, str]]
    select: bool
    bootstrap: int
    rater: str
    seed: Annotated[int, Field(ge=0)]
    coding: str
    means: list[str]
    contrasts: Json[dict[str, str | dict[str, Number]]]
    adjust: str
    at: Json[dict[str, list[str | Number] | str | Number]]
    against: str
    wheel: Json[dict[str, Any]]
    include: list[Literal["theory", "csv", "html", "markdown", "means"]]


@with_config(FORBID_EXTRA_KEYS)
class PerceiveForm(TypedDict, total=False):
    """The keywords of `laytheory.perceive` that name no other model, file or URL."""

    image: list[FileField]
    text: list[str]
    box: str
    whole: bool
    labels: str
    preset: Literal["paper"]
    method: Literal["fused", "fast", "narrative", "action"]
    slow_share: Number
    slots: str
    signals: str
    unsure: bool
    threshold: Number


@with_config(FORBID_EXTRA_KEYS)
class ImageForm(TypedDict):
    """One uploaded image."""

    image: FileField


@with_config(FORBID_EXTRA_KEYS)
class ImportForm(TypedDict):
    """A scenario, a world, a theory, or a script or command that the page exported."""

    file: FileField


def parse_form(schema: Any, body: RequestBody) -> dict[str, Any]:
    """Parse `body` as a form and validate it. Only the list fields of `schema` may repeat."""
    if not body.media_type.startswith(FORM_MEDIA_TYPES):
        raise InputError(
            f"the Content-Type is {format_value(body.media_type)}, but the request must be a form "
            "(multipart/form-data), as curl sends with -F."
        )
    list_field_names = {
        name
        for name, annotation in get_type_hints(schema).items()
        if get_origin(annotation) is list
    }
    fields: dict[str, Any] = {}
    for name, value in asyncio.run(_parse_form_parts(body)):
        if name in list_field_names:
            fields.setdefault(name, []).append(value)
        elif name in fields:
            raise InputError(f"the field {name} is given twice. Keep one.", name)
        else:
            fields[name] = value
    return validate_input(schema, fields)


async def _parse_form_parts(body: RequestBody) -> list[tuple[str, str | UploadedFile]]:
    from starlette.formparsers import MultiPartException, MultiPartParser
    from starlette.requests import Request

    async def receive_body() -> dict[str, Any]:
        return {"type": "http.request", "body": body.content}

    MultiPartParser.spool_max_size = MAX_BODY_BYTES  # Uploads are never written to disk.
    scope = {"type": "http", "headers": [(b"content-type", body.media_type.encode("latin-1"))]}
    try:
        async with Request(scope, receive_body).form(
            max_files=MAX_FORM_PARTS, max_fields=MAX_FORM_PARTS
        ) as form:
            return [
                (
                    name,
                    part
                    if isinstance(part, str)
                    else UploadedFile(part.filename or name, await part.read()),
                )
                for name, part in form.multi_items()
            ]
    except (MultiPartException, ValueError) as error:
        raise InputError(f"the form cannot be read: {str(error).rstrip('.')}.") from None
