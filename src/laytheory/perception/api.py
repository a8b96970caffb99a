"""The function `laytheory.perceive`.

This module can be imported without the `vision` extra, so that a call can report the missing extra.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from laytheory.perception.result import Perception
from laytheory.perception.settings import create_mapper, parse_settings, resolve_paths
from laytheory.utils.errors import InputError
from laytheory.utils.extras import require_extra
from laytheory.utils.files import StrPath
from laytheory.utils.options import format_option
from laytheory.utils.parallel import open_mapper
from laytheory.utils.resumable_jobs import Journal, run_resumable

if TYPE_CHECKING:
    from distributed import Client

    from laytheory.perception.images import ImageSource

# These aliases are evaluated lazily, so the signature can be inspected without the extras.
type ImageInputs = ImageSource | Iterable[ImageSource]
type Scheduler = str | Client


def perceive(
    images: ImageInputs | None = None,
    *,
    text: str | Sequence[str] | None = None,
    box: Sequence[float] | str | None = None,
    whole: bool = False,
    out: StrPath | None = None,
    annotate: StrPath | None = None,
    progress: bool = False,
    scheduler: Scheduler | None = None,
    **settings: object,
) -> Perception:
    """Score the apparent emotions of the people in images or descriptions.

    Args:
        images: One or several images. Each is a file path, a directory to search recursively, the
            bytes of a file, a `data:` URL or a Pillow image.
        text: One or several descriptions, each of one person.
        box: The person's left, top, right and bottom edges, in pixels of the upright image.
        whole: Whether each image shows just one person. With neither `whole` nor `box`, people are
            detected, which needs the `vision-full` extra.
        out: A JSON Lines file to which records are written during the run. A later call with the
            same file resumes the run.
        annotate: A directory for copies of the images with the results drawn on them.
        progress: Whether to show a progress bar.
        scheduler: A Dask scheduler's address or a `distributed.Client`, to run on a cluster.
        **settings: `labels`, `method` or any other attribute of
            `laytheory.perception.settings.PerceptionSettings`. None selects the default.

    Returns:
        One record for each image, and then one for each description. In a list or a directory, an
        invalid input gets a record with an `error` key.

    Raises:
        InputError: A single input or a setting is invalid, a required extra is not installed, a
            model cannot be loaded, or every request to the endpoint would fail.
    """
    require_extra("vision", "perceiving")
    from laytheory.perception.annotation import update_annotated_image
    from laytheory.perception.items import (
        build_image_items,
        build_text_items,
        compute_item_key,
        is_single_input,
    )
    from laytheory.perception.perceiver import perceive_item, require_detector
    from laytheory.perception.reasoner_scoring import fetch_endpoint_fingerprint

    parsed_settings = parse_settings(settings)
    image_items = build_image_items(images, box, whole, annotate)
    items = [*image_items, *build_text_items(text)]
    if not items:
        raise InputError(
            "there is no input to perceive. "
            f"Specify an image, a directory or {format_option('text')}."
        )
    if not image_items and (box is not None or annotate):
        option = "annotate" if box is None else "box"
        raise InputError(
            f"{format_option(option)} applies only to images, and no image was specified.",
            option=option,
        )
    if image_items and box is None and not whole:
        require_detector()
    journal = Journal(out, parsed_settings.to_data()) if out else None
    # Records from another model that was served under the same name are not resumed.
    fingerprint = (fetch_endpoint_fingerprint(parsed_settings) if out else None) or ""
    with open_mapper(scheduler, local_mapper=create_mapper(parsed_settings)) as mapper:
        worker_settings = parsed_settings if scheduler is None else resolve_paths(parsed_settings)
        job = partial(perceive_item, worker_settings)
        records = run_resumable(
            job, items, lambda item: compute_item_key(item) + fingerprint, journal, mapper, progress
        )
        perception = Perception(records)
    if journal:
        # A resumed record's annotated image may have been deleted, replaced or never requested.
        for item, record in zip(items, perception.items, strict=True):
            if item.annotation_path and item.image_source is not None and "error" not in record:
                update_annotated_image(
                    Path(item.annotation_path), item.name, item.image_source, record["people"]
                )
    is_single_item = len(items) == 1 and (is_single_input(images) or is_single_input(text))
    if is_single_item and perception.failures:
        (failure,) = perception.failures
        raise InputError(failure["error"], source=failure.get("image", ""))
    return perception
