"""Parsing of what calamine omits from a workbook: uncalculated formulas and ODS merged cells."""

import re
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

# The row and column indices, from 0.
type CellIndex = tuple[int, int]
# The top left and bottom right cells.
type CellRange = tuple[CellIndex, CellIndex]

_FORMULA_TAG_PATTERN = re.compile(rb"f(?<=[<:]f)[ >/]")
_ODS_TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def find_uncalculated_formulas(archive: ZipFile, sheet_name: str) -> dict[CellIndex, str]:
    """Return the formulas that were saved with no value, or with 0 in place of every value."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    sheet_path = _find_sheet_path(archive, workbook, sheet_name)
    if not _has_formulas(archive, sheet_path):
        return {}

    empty_formulas, zero_formulas, has_calculated_value = {}, {}, False
    with archive.open(sheet_path) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.endswith("}row"):
                for cell in element.iterfind("{*}c[@r]"):
                    if (formula := cell.findtext("{*}f")) is None:
                        continue
                    cell_index = _parse_cell_reference(cell.attrib["r"])
                    value = cell.findtext("{*}v")
                    if value is None or (not value and cell.get("t") != "str"):
                        empty_formulas[cell_index] = f"={formula}"
                    elif value == "0":
                        zero_formulas[cell_index] = f"={formula}"
                    else:
                        has_calculated_value = True
                element.clear()
    requires_recalculation = any(
        settings.get("fullCalcOnLoad") in ("1", "true")
        for settings in workbook.iterfind("{*}calcPr")
    )
    return (
        empty_formulas | zero_formulas
        if requires_recalculation and not has_calculated_value
        else empty_formulas
    )


def _has_formulas(archive: ZipFile, sheet_path: str) -> bool:
    """Search the sheet's bytes for a formula tag, which is many times faster than parsing them."""
    with archive.open(sheet_path) as stream:
        overlap = b""
        while chunk := stream.read(2**22):
            if _FORMULA_TAG_PATTERN.search(overlap + chunk):
                return True
            overlap = chunk[-16:]
    return False


def _find_sheet_path(archive: ZipFile, workbook: ElementTree.Element, sheet_name: str) -> str:
    sheet_element = next(
        element for element in workbook.iterfind(".//{*}sheet") if element.get("name") == sheet_name
    )
    relationship_id = next(value for key, value in sheet_element.items() if key.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(
        element.attrib["Target"]
        for element in relationships
        if element.get("Id") == relationship_id
    )
    return str(PurePosixPath("/xl") / target).lstrip("/")


def _parse_cell_reference(reference: str) -> CellIndex:
    """Parse a reference such as AB12."""
    letters = reference.rstrip("0123456789")
    column_number = 0
    for letter in letters:
        column_number = column_number * 26 + ord(letter) - ord("A") + 1
    return int(reference.removeprefix(letters)) - 1, column_number - 1


def find_ods_merged_ranges(archive: ZipFile, sheet_name: str) -> list[CellRange]:
    """Return the merged ranges of the sheet `sheet_name` in an OpenDocument workbook."""
    content = archive.read("content.xml")
    if b"-spanned" not in content:
        return []

    def read_count(element: ElementTree.Element, attribute: str) -> int:
        return int(element.get(f"{_ODS_TABLE_NAMESPACE}number-{attribute}", 1))

    tables = ElementTree.fromstring(content).iter(f"{_ODS_TABLE_NAMESPACE}table")
    table = next(
        element for element in tables if element.get(f"{_ODS_TABLE_NAMESPACE}name") == sheet_name
    )
    merged_ranges, top = [], 0
    for row in table.iter(f"{_ODS_TABLE_NAMESPACE}table-row"):
        left = 0
        for cell in row:
            height, width = read_count(cell, "rows-spanned"), read_count(cell, "columns-spanned")
            if height * width > 1:
                merged_ranges.append(((top, left), (top + height - 1, left + width - 1)))
            left += read_count(cell, "columns-repeated")
        top += read_count(row, "rows-repeated")
    return merged_ranges
