"""Reading of Excel and OpenDocument workbooks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from typing import Any
from zipfile import ZipFile, is_zipfile

from laytheory.tabular.header_detection import HeaderRow, RawRecord, find_header, open_grid
from laytheory.tabular.options import ReadOptions, to_list
from laytheory.tabular.source import (
    DeclaredMetadata,
    HeaderScorer,
    TableFile,
    TableSource,
    infer_arrow_type,
)
from laytheory.tabular.workbook_xml import (
    CellIndex,
    CellRange,
    find_ods_merged_ranges,
    find_uncalculated_formulas,
)
from laytheory.utils.errors import InputError, format_list, format_unknown_name
from laytheory.utils.number_parsing import simplify_number
from laytheory.utils.options import format_option
from laytheory.utils.text import format_count

_UNCALCULATED_MESSAGE = (
    "is a formula that has never been calculated, so the file holds no value for it. Open the "
    "workbook in a spreadsheet, recalculate it, and save it."
)


def open_workbook(file: TableFile, options: ReadOptions, score_header: HeaderScorer) -> TableSource:
    """Open the sheet that `options.sheet` names, or the one with the most requested columns."""
    from python_calamine import CalamineWorkbook

    content = file.read_to_buffer()
    is_ods = file.name.lower().endswith(".ods")
    with file.translate_parser_errors():
        workbook = CalamineWorkbook.from_filelike(content)

        @lru_cache(maxsize=1)
        def load_sheet(sheet_name: str) -> Any:
            return workbook.get_sheet_by_name(sheet_name, load_merged_cells=not is_ods)

        sheet_names = list_candidate_sheets(file, workbook.sheet_names, options.sheet)
        headers = {
            sheet_name: find_header(_iter_sheet_rows(load_sheet(sheet_name)), score_header)
            for sheet_name in sheet_names
        }
        sheet_name = select_best_sheet(file, headers)
        sheet = load_sheet(sheet_name)
        merged_ranges = (
            find_ods_merged_ranges(ZipFile(content), sheet_name)
            if is_ods
            else sheet.merged_cell_ranges
        )
        formulas = (
            find_uncalculated_formulas(ZipFile(content), sheet_name) if is_zipfile(content) else {}
        )

    grid = _SheetGrid(sheet, merged_ranges, formulas)
    header_index = find_header((cells for _, cells in grid.iter_records()), score_header).row_index
    source = open_grid(
        f"{file.name} ({sheet_name})",
        partial(grid.iter_records, header_index),
        header_index,
        options,
    )

    def get_types() -> list[Any]:
        types_by_column: list[set[type]] = [set() for _ in source.header]
        for block in source.scan_columns(range(len(types_by_column))):
            for cell_types, column in zip(types_by_column, block.columns, strict=True):
                cell_types.update(map(type, column))
        return list(map(infer_arrow_type, types_by_column))

    return replace(source, get_types=get_types, metadata=grid.build_metadata(header_index))


def list_candidate_sheets(
    file: TableFile, sheet_names: Sequence[str], sheet_option: Sequence[str] | str | None
) -> Sequence[str]:
    """Return the sheet that `sheet_option` selects, or all of `sheet_names` if it selects none."""
    selected = to_list(sheet_option)
    if len(selected) > 1:
        message = f"expected one sheet for each file, not {format_list(selected)}."
        raise InputError.from_option("sheet", message, source=file.name)
    if selected and selected[0] not in sheet_names:
        message = format_unknown_name("sheet", selected[0], sheet_names)
        raise InputError(message, source=file.name, option="sheet")
    return selected or sheet_names


def select_best_sheet(file: TableFile, headers: Mapping[str, HeaderRow]) -> str:
    """Return the name of the sheet with the most requested columns, and reject a tie."""
    best_name = max(headers, key=lambda name: headers[name].score)
    tied_names = [
        name for name in headers if headers[name].match_count == headers[best_name].match_count > 0
    ]
    if len(tied_names) > 1:
        raise InputError(
            f"the sheets {format_list(tied_names)} all have the requested columns. Choose one, as "
            f"in {format_option('sheet', tied_names[0])}.",
            source=file.name,
            option="sheet",
        )
    return best_name


def _iter_sheet_rows(sheet: Any) -> Iterator[list[Any]]:
    """Yield the rows from the sheet's first row, but from its first nonempty column."""
    # Error values are preserved, so that they are not mistaken for empty cells.
    return sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.height else iter(())


class _SheetGrid:
    """A sheet's cells, with merged cells filled in and uncalculated formulas as their text."""

    def __init__(
        self, sheet: Any, merged_ranges: Sequence[CellRange], formulas: Mapping[CellIndex, str]
    ) -> None:
        self._sheet = sheet
        self._first_column = sheet.start[1] if sheet.height else 0
        self._last_column = self._first_column + sheet.width - 1
        self._merged_ranges_by_row: dict[int, list[CellRange]] = defaultdict(list)
        for (top, left), (bottom, right) in merged_ranges:
            if self._first_column <= left <= self._last_column:
                self._merged_ranges_by_row[top].append(
                    ((top, left), (bottom, min(right, self._last_column)))
                )
        self._formulas_by_row: dict[int, dict[int, str]] = defaultdict(dict)
        for (row, column), text in formulas.items():
            if self._first_column <= column <= self._last_column:
                self._formulas_by_row[row][column - self._first_column] = text

    def iter_records(self, header_index: int | None = None) -> Iterator[RawRecord]:
        """Yield each record. Merged cells are filled horizontally only below `header_index`."""
        return (
            (line_number, cells) for line_number, cells, _ in self._iter_filled_rows(header_index)
        )

    def build_metadata(self, header_index: int) -> dict[int, DeclaredMetadata]:
        """Return notes on filled cells, and the uncalculated formulas, by column index."""
        filled_counts: Counter[int] = Counter()
        if self._merged_ranges_by_row:
            for _, _, column_indices in islice(
                self._iter_filled_rows(header_index), header_index + 1, None
            ):
                filled_counts.update(column_indices)
        invalid_cells: dict[int, dict[str, str]] = defaultdict(dict)
        for formulas in self._formulas_by_row.values():
            for column_index, text in formulas.items():
                invalid_cells[column_index][text] = _UNCALCULATED_MESSAGE
        notes = {
            column_index: [f"filled {format_count(count, 'cell')} from merged ones"]
            for column_index, count in filled_counts.items()
        }
        return {
            column_index: DeclaredMetadata(
                notes=notes.get(column_index, ()), invalid_cells=invalid_cells[column_index]
            )
            for column_index in {*filled_counts, *invalid_cells}
        }

    def _iter_filled_rows(
        self, header_index: int | None
    ) -> Iterator[tuple[int, list[Any], list[int]]]:
        """Yield each row's number, its cells, and the indices of those that were filled."""
        from python_calamine import CellError

        converters: dict[type, Any] = {float: simplify_number, CellError: str}
        # The value and last row index of each active merged range, by column index.
        merged: dict[int, tuple[Any, int]] = {}
        for row_index, raw_cells in enumerate(_iter_sheet_rows(self._sheet)):
            cells = [
                converters[type(cell)](cell) if type(cell) in converters else cell
                for cell in raw_cells
            ]
            if "" in cells:
                cells = [None if cell == "" else cell for cell in cells]
            for column_index, text in self._formulas_by_row.get(row_index, {}).items():
                cells[column_index] = text
            for (_, left), (bottom, right) in self._merged_ranges_by_row.get(row_index, ()):
                value = cells[left - self._first_column]
                # A heading, or a note that has a row to itself, is not copied across the columns.
                is_data = header_index is not None and row_index > header_index
                last_column = right if is_data and cells.count(None) < len(cells) - 1 else left
                for column in range(left, last_column + 1):
                    merged[column - self._first_column] = value, bottom
            merged = {
                column_index: (value, last_row)
                for column_index, (value, last_row) in merged.items()
                if last_row >= row_index
            }
            filled_indices = [
                column_index
                for column_index in merged
                if cells[column_index] is None and merged[column_index][0] is not None
            ]
            for column_index in filled_indices:
                cells[column_index] = merged[column_index][0]
            yield row_index + 1, cells, filled_indices
