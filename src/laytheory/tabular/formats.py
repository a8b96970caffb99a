"""Table formats by file extension. This module loads at start-up, so its imports must be light."""

from pathlib import Path

from laytheory.utils.errors import InputError, format_list
from laytheory.utils.files import StrPath

FORMAT_BY_EXTENSION = {
    **dict.fromkeys([".csv", ".tsv"], "text"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    ".parquet": "parquet",
    ".json": "json",
    **dict.fromkeys([".jsonl", ".ndjson"], "lines"),
    **dict.fromkeys([".sav", ".zsav"], "spss"),
    ".dta": "stata",
    **dict.fromkeys([".rds", ".rda", ".rdata"], "r"),
}
WRITABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".ndjson")
_UNSUPPORTED_FORMATS = {
    **dict.fromkeys([".sas7bdat", ".xpt"], "SAS"),
    **dict.fromkeys([".feather", ".arrow"], "Arrow"),
    **dict.fromkeys([".h5", ".hdf5"], "HDF5"),
    **dict.fromkeys([".pkl", ".pickle", ".psydat"], "Pickle"),
    **dict.fromkeys([".npy", ".npz"], "NumPy"),
    **dict.fromkeys([".zip", ".gz", ".bz2", ".xz", ".7z", ".zst"], "Compressed"),
    **dict.fromkeys([".db", ".sqlite", ".mdb", ".accdb"], "Database"),
    **dict.fromkeys([".doc", ".docx"], "Word"),
    **dict.fromkeys([".htm", ".html"], "HTML"),
    **dict.fromkeys([".edat2", ".edat3"], "E-Prime"),
    ".por": "SPSS portable",
    ".mat": "MATLAB",
    ".jasp": "JASP",
    ".omv": "jamovi",
    ".numbers": "Numbers",
    ".pdf": "PDF",
    ".xml": "XML",
}


def is_table_path(path: StrPath) -> bool:
    """Return whether the extension of `path` implies a table. JSON may contain scenarios."""
    extension = Path(path).suffix.lower()
    return extension != ".json" and (
        extension in FORMAT_BY_EXTENSION or extension in _UNSUPPORTED_FORMATS
    )


def detect_format(path: StrPath) -> str:
    """Return the format of `path`. An unknown extension, such as .txt, means delimited text."""
    extension = Path(path).suffix.lower()
    if extension in _UNSUPPORTED_FORMATS:
        raise InputError(
            f"{_UNSUPPORTED_FORMATS[extension]} files ({extension}) are not supported. Save the "
            f"table as one of {format_list(FORMAT_BY_EXTENSION)}.",
            source=str(path),
        )
    return FORMAT_BY_EXTENSION.get(extension, "text")


def require_writable_format(path: StrPath) -> None:
    """Raise an `InputError` unless a table can be saved with the extension of `path`."""
    if Path(path).suffix.lower() not in WRITABLE_EXTENSIONS:
        raise InputError(
            f"a table can be saved as {format_list(WRITABLE_EXTENSIONS)}. Use one of those "
            "extensions.",
            source=str(path),
        )
