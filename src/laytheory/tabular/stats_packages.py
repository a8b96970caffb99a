"""Reading of SPSS, Stata and R data files, with their value labels and missing codes."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from laytheory.tabular.dataframes import open_dataframe
from laytheory.tabular.formats import detect_format
from laytheory.tabular.header_detection import find_header
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.source import HeaderScorer, TableFile, TableSource
from laytheory.tabular.workbooks import list_candidate_sheets, select_best_sheet
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.extras import require_extra
from laytheory.utils.text import format_count, to_category_label


class _ColumnAnnotations(NamedTuple):
    """A column's value labels, and the values and ranges that it declares to be missing."""

    labels: Mapping[Any, str]
    missing: Sequence[Any]
    missing_ranges: Sequence[Sequence[float]]


class _RTable(NamedTuple):
    frame: Any
    annotations: Mapping[str, _ColumnAnnotations]


def open_spss_or_stata(file: TableFile, options: ReadOptions, _: HeaderScorer) -> TableSource:
    """Open an SPSS or Stata file, which is loaded into memory."""
    require_extra("formats", f"reading {file.name}", "Or save it as CSV.")
    import pyreadstat

    read_file: Any = (
        pyreadstat.read_sav if detect_format(file.name) == "spss" else pyreadstat.read_dta
    )
    with file.translate_parser_errors():
        frame, file_metadata = read_file(
            file.read_to_buffer(), user_missing=True, encoding=options.encoding
        )
    annotations = {}
    for name in frame.columns:
        ranges = [
            (bounds["lo"], bounds["hi"]) for bounds in file_metadata.missing_ranges.get(name, ())
        ]
        annotations[name] = _ColumnAnnotations(
            file_metadata.variable_value_labels.get(name, {}),
            [
                *file_metadata.missing_user_values.get(name, ()),
                *(low for low, high in ranges if low == high),
            ],
            [(low, high) for low, high in ranges if low != high],
        )
    float32_columns = [
        name
        for name, storage_type in file_metadata.readstat_variable_types.items()
        if storage_type == "float"
    ]
    return _build_annotated_source(file.name, frame, annotations, float32_columns)


def open_r_data(file: TableFile, options: ReadOptions, score_header: HeaderScorer) -> TableSource:
    """Open the data frame in an R file that `options.sheet` names, or that best matches."""
    require_extra("formats", f"reading {file.name}", "Or save it as CSV.")
    import pandas as pd
    import rdata

    annotations_by_id: dict[int, _ColumnAnnotations] = {}  # The key is the labeled vector's id.

    def construct_labeled_vector(vector: Any, attributes: Mapping[str, Any]) -> Any:
        labels = attributes.get("labels")
        annotations_by_id[id(vector)] = _ColumnAnnotations(
            {} if labels is None else {code: text for text, code in labels.to_series().items()},
            list(attributes.get("na_values", ())),
            [attributes["na_range"]] if "na_range" in attributes else [],
        )
        return vector

    def construct_data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> Any:
        frame = rdata.conversion.dataframe_constructor(columns, attributes)
        annotations = {
            str(name): annotations_by_id[id(vector)]
            for name, vector in columns.items()
            if id(vector) in annotations_by_id
        }
        return _RTable(frame, annotations)

    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "data.frame": construct_data_frame}
    constructors["haven_labelled"] = construct_labeled_vector
    constructors["Date"] = lambda days, _: pd.to_datetime(days, unit="D")
    constructors["POSIXct"] = lambda seconds, _: pd.to_datetime(seconds, unit="s")
    # The library warns about classes that it has no constructor for, such as tibble.
    with file.translate_parser_errors(), warnings.catch_warnings(action="ignore"):
        content = rdata.read_rds(
            file.read_to_buffer(), constructor_dict=constructors, default_encoding=options.encoding
        )
    objects = content if isinstance(content, dict) else {"": content}
    tables = {
        str(name): r_object for name, r_object in objects.items() if isinstance(r_object, _RTable)
    }
    if not tables:
        raise InputError(
            "the file contains no data frame. Save one with saveRDS().", source=file.name
        )
    names = list_candidate_sheets(file, list(tables), options.sheet)
    name = select_best_sheet(
        file, {name: find_header([tables[name].frame.columns], score_header) for name in names}
    )
    return _build_annotated_source(f"{file.name} ({name})" if name else file.name, *tables[name])


def _build_annotated_source(
    name: str,
    frame: Any,
    annotations: Mapping[str, _ColumnAnnotations],
    float32_columns: Sequence[str] = (),
) -> TableSource:
    """Open `frame` with its declared missing codes blanked and its value labels attached."""
    notes = {}
    for column, (_, missing_codes, missing_ranges) in annotations.items():
        is_missing = frame[column].isin(missing_codes)
        for low, high in missing_ranges:
            is_missing |= frame[column].between(low, high).fillna(False)
        if is_missing.any():
            code_list = format_list(
                map(to_category_label, frame[column][is_missing].unique().tolist())
            )
            cell_count_text = format_count(is_missing.sum(), "cell")
            notes[column] = [f"took its missing codes ({code_list}) as blank in {cell_count_text}"]
            frame[column] = frame[column].mask(is_missing).infer_objects()
    source = open_dataframe(name, frame.astype(dict.fromkeys(float32_columns, np.float32)))
    metadata = dict(source.metadata)
    for column_index, column in enumerate(source.header):
        if column in annotations:
            present_codes = (
                set(frame[column].dropna().tolist()) if annotations[column].labels else set()
            )
            labels = {
                float(code): str(text).strip()
                for code, text in annotations[column].labels.items()
                if code in present_codes and not isinstance(code, str)
            }
            metadata[column_index] = replace(
                source.get_metadata(column_index), value_labels=labels, notes=notes.get(column, ())
            )
    return replace(source, metadata=metadata)
