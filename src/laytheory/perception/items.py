"""Conversion of the inputs of `perceive` to a list of items."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from laytheory.perception.annotation import assign_annotation_paths
from laytheory.perception.image_sources import compute_source_fingerprint, list_image_paths
from laytheory.perception.images import PillowImage
from laytheory.perception.input_parsing import is_path, parse_box
from laytheory.perception.perceiver import PerceptionItem
from laytheory.utils.cache import compute_digest
from laytheory.utils.errors import InputError, format_value, prefix_error_path
from laytheory.utils.files import StrPath
from laytheory.utils.options import format_option
from laytheory.utils.validation import validate_input


def is_single_input(value: object) -> bool:
    """Return whether `value` is one image source or text, and not a collection of them."""
    return isinstance(value, str | os.PathLike | bytes | PillowImage)


def build_image_items(
    images: Any, box: Any, is_full_image: bool, annotate: StrPath | None
) -> list[PerceptionItem]:
    """Return one item for each image in `images`, expanding directories."""
    if box is not None and is_full_image:
        raise InputError(
            f"{format_option('box')} and {format_option('whole', True)} are mutually exclusive. "
            "Specify only one.",
            option="box",
        )
    with prefix_error_path("box"):
        corners = None if box is None else parse_box(box)
    # The paths are absolute, because a cluster's workers have their own working directories.
    named_sources = [
        (name, str(Path(source).absolute()) if is_path(source) else source)
        for name, source in _iter_named_sources(_to_list(images))
    ]
    annotation_paths: list[str | None] = [None] * len(named_sources)
    if annotate:
        annotation_paths = list(
            map(str, assign_annotation_paths(named_sources, Path(annotate).absolute()))
        )
    return [
        PerceptionItem(name, source, corners, is_full_image, annotation_path)
        for (name, source), annotation_path in zip(named_sources, annotation_paths, strict=True)
    ]


def build_text_items(texts: Any) -> list[PerceptionItem]:
    """Return one item for each description in `texts`, which may be a single string or None."""
    with prefix_error_path("text"):
        return [PerceptionItem(text) for text in validate_input(list[str], _to_list(texts))]


def compute_item_key(item: PerceptionItem) -> str:
    """Return a key that identifies `item` when a run resumes, and changes if its image does."""
    source_fingerprint = (
        None if item.image_source is None else compute_source_fingerprint(item.image_source)
    )
    return compute_digest(item.name, source_fingerprint, item.box, item.is_full_image)[:24]


def _to_list(inputs: Any) -> list[Any]:
    if inputs is None:
        return []
    if is_single_input(inputs) or not hasattr(inputs, "__iter__"):
        return [inputs]
    return list(inputs)


def _iter_named_sources(sources: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for index, source in enumerate(sources):
        if not is_single_input(source):
            raise InputError(
                f"{format_value(source)} is not a path, bytes or a Pillow image.", index
            )
        if not is_path(source):
            yield f"image {index + 1}", source
        elif os.path.isdir(source):  # noqa: PTH112
            yield from ((str(path), str(path)) for path in list_image_paths(Path(source)))
        else:
            yield os.fspath(source), os.fspath(source)
