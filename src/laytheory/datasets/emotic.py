"""A reader of EMOTIC (Kosti et al. 2019), which is available on request, and of its captions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from laytheory.datasets.downloads import EMOTIC, resolve_data_directory
from laytheory.perception.input_parsing import parse_box
from laytheory.tabular.loader import open_table
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.source import format_cell
from laytheory.text.labels import EMOTIC_LABELS
from laytheory.utils.arrays import Bools, Floats
from laytheory.utils.errors import InputError, format_list, format_unknown_name
from laytheory.utils.files import StrPath
from laytheory.utils.parameters import load_parameters
from laytheory.utils.text import normalize_text

SPLITS = ("val", "test")
_ROOT_CANDIDATES = ("emotic", ".")
_ANNOTATION_SUBDIRECTORIES = (".", "Annotations", "emotic_pre")
_LIST_ITEM_PATTERN = re.compile(r"""[^\s\[\]'",;]+""")
_NUMBER_PATTERN = re.compile(r"-?\d+(?:\.\d*)?(?:e[+-]?\d+)?")


@dataclass(frozen=True)
class EmoticPerson:
    """One annotated person.

    Attributes:
        image: The image's path, relative to `EmoticData.image_directory`.
        box: The person's bounding box.
        labels: The annotated emotion categories.
        caption: A caption written by a human, if there is one.
    """

    image: str
    box: tuple[float, ...]
    labels: frozenset[str]
    caption: str | None = None


@dataclass(frozen=True)
class EmoticData:
    """The people of EMOTIC's validation and test splits, and the directory of their images."""

    image_directory: Path
    validation: list[EmoticPerson]
    test: list[EmoticPerson]


def build_label_matrix(people: Sequence[EmoticPerson]) -> Bools:
    """Build a matrix of shape `[person, label]` that marks each person's labels."""
    return np.array([[label in person.labels for label in EMOTIC_LABELS] for person in people])


def find_emotic(data_directory: StrPath | None) -> EmoticData | None:
    """Read Annotations.mat, or else val.csv and test.csv. Return None if neither is found."""
    if not (configured_directory := resolve_data_directory(data_directory)):
        return None
    if not (directory := Path(configured_directory).expanduser()).is_dir():
        raise InputError(
            "the data path is not a directory.", source=str(configured_directory), option="data"
        )
    for root in (directory / name for name in _ROOT_CANDIDATES):
        for annotation_directory in (root / name for name in _ANNOTATION_SUBDIRECTORIES):
            if (annotation_directory / "Annotations.mat").is_file():
                validation, test = read_mat_annotations(annotation_directory / "Annotations.mat")
            elif (annotation_directory / "test.csv").is_file():
                validation, test = (
                    read_csv_annotations(annotation_directory / f"{split}.csv") for split in SPLITS
                )
            else:
                continue
            return EmoticData(_find_image_directory(root, test[0].image), validation, test)
    return None


def _find_image_directory(root: Path, image: str) -> Path:
    top_level_name = Path(image).parts[0]
    for directory in (root, root / "emotic"):
        if (directory / top_level_name).is_dir():
            return directory
    raise InputError(
        f"the directory has annotations, but no {top_level_name}/. Unpack the images there.",
        source=str(root),
    )


def read_mat_annotations(path: Path) -> list[list[EmoticPerson]]:
    """Read the people of each of `SPLITS` from the Annotations.mat file at `path`."""
    try:
        splits = loadmat(path, simplify_cells=True, variable_names=SPLITS)
        people_by_split = [
            [person for entry in _ensure_list(splits[split]) for person in _parse_people(entry)]
            for split in SPLITS
        ]
    except InputError as error:
        raise InputError(error.problem, source=str(path)) from None
    except Exception as error:  # A corrupt file can raise many types of exception.
        message = f"the file is not EMOTIC's Annotations.mat ({type(error).__name__}: {error})."
        raise InputError(message, source=str(path)) from None
    return [_require_labeled_people(people, path) for people in people_by_split]


def _ensure_list(value: Any) -> list[Any]:
    """Return `value` as a list, since `loadmat` unwraps lists of one element."""
    return [value] if isinstance(value, str | dict) else list(value)


def _parse_people(entry: dict[str, Any]) -> Iterator[EmoticPerson]:
    for person in _ensure_list(entry["person"]):
        box = tuple(map(float, person["body_bbox"]))
        labels = _parse_labels(_ensure_list(person["combined_categories"]))
        yield EmoticPerson(f"{entry['folder']}/{entry['filename']}", box, labels)


def _parse_labels(names: Sequence[str]) -> frozenset[str]:
    for name in names:
        if normalize_text(name) not in EMOTIC_LABELS:
            raise InputError(format_unknown_name("label", name, EMOTIC_LABELS))
    return frozenset(map(normalize_text, names))


def _require_labeled_people(people: list[EmoticPerson], path: Path) -> list[EmoticPerson]:
    if not any(person.labels for person in people):
        raise InputError("a split has no person with a label.", source=str(path))
    return people


def read_csv_annotations(path: Path) -> list[EmoticPerson]:
    """Read the people of one split from the CSV file at `path`."""
    people = []
    for location, row in _iter_rows(path, ["Folder", "Filename", "BBox", "Categorical_Labels"]):
        directory, filename, box, labels = row
        try:
            parsed_labels = _parse_labels(_LIST_ITEM_PATTERN.findall(labels))
            people.append(EmoticPerson(f"{directory}/{filename}", _parse_box(box), parsed_labels))
        except InputError as error:
            raise InputError(error.problem, source=location) from None
    return _require_labeled_people(people, path)


def _parse_box(cell: str) -> tuple[float, ...]:
    """Parse a box, allowing zero area so that it invalidates one person and not the file."""
    # NumPy 2 writes the numbers of a list as np.int32(7).
    numbers = _NUMBER_PATTERN.findall(re.sub(r"np\.\w+", "", cell))
    return tuple(map(float, numbers)) if len(numbers) == 4 else parse_box(cell)


def attach_captions(people: Sequence[EmoticPerson], path: StrPath) -> list[EmoticPerson]:
    """Return `people` with the captions of the table at `path`.

    The table has the columns Filename, BBox and Caption. BBox may be empty if the image has only
    one person.
    """
    captioned, indices_by_filename = list(people), dict[str, list[int]]()
    for index, person in enumerate(people):
        indices_by_filename.setdefault(Path(person.image).name, []).append(index)
    for location, (filename, box, caption) in _iter_rows(
        Path(path), ["Filename", "BBox", "Caption"]
    ):
        try:
            matches = [
                index
                for index in indices_by_filename.get(Path(filename).name, ())
                if not box or np.allclose(people[index].box, _parse_box(box), atol=1)
            ]
            if len(matches) != 1:
                raise InputError(
                    f"{len(matches)} test people match Filename {filename!r} and BBox {box!r}. "
                    "Each row must identify exactly one."
                )
            if captioned[matches[0]].caption or not caption:
                raise InputError(
                    f"Caption is empty or repeated for {filename!r}. Give each person one caption."
                )
        except InputError as error:
            raise InputError(error.problem, source=location) from None
        captioned[matches[0]] = replace(people[matches[0]], caption=caption)
    if not any(person.caption for person in captioned):
        raise InputError("the table has no caption.", source=str(path))
    return captioned


def load_label_frequencies(data_directory: StrPath | None, split: str) -> Floats:
    """Return the fraction of people with each label, from label_counts.csv or bundled values."""
    try:
        path = EMOTIC.resolve_file("label_counts.csv", data_directory)
    except InputError:
        return np.array(load_parameters("emotic", None)[split])
    totals = {
        normalize_text(label): count for _, (label, count) in _iter_rows(path, ["label", split])
    }
    try:
        return np.array(
            [float(totals[label]) / float(totals["(people)"]) for label in EMOTIC_LABELS]
        )
    except ArithmeticError, KeyError, ValueError:
        message = f"the column {split} needs a number for (people) and for each of the 26 labels."
        raise InputError(message, source=str(path)) from None


def _iter_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield the file and line of each row that is not blank, with its cells in `columns`."""
    required_columns = list(map(normalize_text, columns))
    sheet = open_table(
        path, ReadOptions(), lambda row: len(set(required_columns) & set(map(normalize_text, row)))
    )
    header = list(map(normalize_text, sheet.header))
    if missing_columns := [name for name in columns if normalize_text(name) not in header]:
        raise InputError(
            f"the table has no column {format_list(missing_columns)}.", source=str(path)
        )
    for block in sheet.scan_columns([header.index(name) for name in required_columns]):
        for index, (line_number, *row) in enumerate(
            zip(block.line_numbers, *block.columns, strict=True)
        ):
            if index in block.errors:
                raise InputError(block.errors[index], source=f"{path}, line {line_number}")
            if any(texts := list(map(format_cell, row))):
                yield f"{path}, line {line_number}", texts
