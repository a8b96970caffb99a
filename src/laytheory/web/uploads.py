"""The handlers for uploaded files. Their imports are lazy, since most workers need none."""

import base64
import io
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import laytheory
from laytheory.utils.errors import InputError
from laytheory.utils.extras import require_extra
from laytheory.web.forms import FitForm, ImageForm, PerceiveForm, RatingsForm, parse_form
from laytheory.web.messages import RequestBody, serialize_json

if TYPE_CHECKING:
    from laytheory.fitting.result import Fit

_MAX_COMPARED_LEVELS = 12
_MAX_PREVIEW_SIZE = (1400, 1400)


def handle_fit(body: RequestBody) -> str:
    """Fit a model to the uploaded ratings, and return the requested outputs as JSON."""
    from laytheory.tabular.writer import format_dataframe_as_csv

    fields = parse_form(FitForm, body)
    include = fields.pop("include", ())
    result = laytheory.fit(_pop_rating_files(fields), **fields)
    if "means" in include and not fields.get("means"):
        result, compared_factors = _add_factor_means(result)
        response = result.to_data() | {"means_of": compared_factors}
    else:
        response = result.to_data()
    if "theory" in include:
        response["theory"] = result.theory.to_data()
    if "csv" in include:
        response["csv"] = format_dataframe_as_csv(result.to_frame())
    report = result.report()
    if "html" in include:
        response["html"] = report.html()
    if "markdown" in include:
        response["markdown"] = report.markdown()
    return serialize_json(response)


def _add_factor_means(result: Fit) -> tuple[Fit, list[str]]:
    """Return the fit with the marginal means of each estimable factor, and those factors."""
    from laytheory.formulas.reference_grid import list_factor_columns

    means_by_factor = {}
    for column_name in list_factor_columns(result.frame):
        if len(set(result.frame.values[column_name].tolist())) <= _MAX_COMPARED_LEVELS:
            with suppress(InputError):
                factor_term = column_name if column_name.isidentifier() else f"`{column_name}`"
                means_by_factor[factor_term] = result.means(factor_term)
    return replace(result, added_means=list(means_by_factor.values())), list(means_by_factor)


def handle_outline(body: RequestBody) -> str:
    """Return a summary of the columns and sheets of the uploaded rating files as JSON."""
    from laytheory.fitting.column_profile import summarize_columns
    from laytheory.tabular.options import ReadOptions

    fields = parse_form(RatingsForm, body)
    files = _pop_rating_files(fields)
    column_profile = summarize_columns(files, ReadOptions(**fields))
    return serialize_json(column_profile | _describe_sheets(files, column_profile["sources"]))


def _describe_sheets(files: list[Any], sources: list[str]) -> dict[str, Any]:
    """Return the `sheet` that was read (a list if files differ), and a workbook's `sheets`."""
    from python_calamine import CalamineWorkbook

    from laytheory.tabular.formats import detect_format

    # A source that is a sheet is named "FILE (SHEET)".
    sheet_names = [
        source[len(file.name) + 2 : -1] for file, source in zip(files, sources, strict=True)
    ]
    if len(set(sheet_names)) > 1:
        # A file without sheets ignores its entry, which must still not be blank in a form.
        return {"sheet": [name or "none" for name in sheet_names], "sheets": []}
    sheet = sheet_names[0]
    if not sheet or detect_format(files[0].name) != "workbook":
        return {"sheet": sheet or None, "sheets": []}
    return {
        "sheet": sheet,
        "sheets": CalamineWorkbook.from_filelike(files[0].read_to_buffer()).sheet_names,
    }


def handle_preview(body: RequestBody) -> str:
    """Return the uploaded image, decoded as for the models, as a JPEG data URL with its size."""
    require_extra("vision", "reading a picture")
    from laytheory.perception.images import read_image

    image = read_image(parse_form(ImageForm, body)["image"].content)
    original_size, buffer = image.size, io.BytesIO()
    image.thumbnail(_MAX_PREVIEW_SIZE)
    image.save(buffer, "JPEG", quality=85)
    data_url = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return serialize_json({"size": original_size, "preview": data_url})


def handle_perceive(body: RequestBody) -> str:
    """Perceive the uploaded images and texts, and return their records as JSON."""
    fields = parse_form(PerceiveForm, body)
    images, texts = fields.pop("image", []), fields.pop("text", [])
    # Images are passed as bytes, because a string would be interpreted as a path.
    records = laytheory.perceive(
        [image.content for image in images], text=texts, **fields
    ).to_data()
    for record, image in zip(records, images, strict=False):
        record["image"] = image.name
    if len(records) == 1 and "error" in records[0]:
        raise InputError(records[0]["error"], source=records[0].get("image", ""))
    return serialize_json(records)


def _pop_rating_files(fields: dict[str, Any]) -> list[Any]:
    """Remove and return the rating files of `fields`, and convert its `join` files in place."""
    from laytheory.tabular.source import TableFile

    fields["join"] = [TableFile(*file) for file in fields.get("join", ())]
    return [TableFile(*file) for file in fields.pop("file")]
