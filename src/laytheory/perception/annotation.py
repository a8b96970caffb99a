"""Annotated images: their rendering, their file names, and whether a file is current.

The JPEG comment of an annotated image stores hashes of its source's identity and of its content.
With these, a later run replaces only the files of its own sources, and only if they differ.
"""

import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from itertools import count, cycle
from os.path import lexists, realpath
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from laytheory.perception.image_sources import ANNOTATED_SUFFIX, compute_source_fingerprint
from laytheory.perception.images import ImageSource, PillowImage, read_image
from laytheory.perception.input_parsing import is_path
from laytheory.perception.result import NO_TOP_LABEL_MESSAGE, get_top_emotions, has_no_top_label
from laytheory.utils.cache import compute_digest
from laytheory.utils.display import escape_control_characters
from laytheory.utils.files import write_bytes_atomically

type PersonRecords = Sequence[Mapping[str, Any]]

_BOX_COLORS = ("#0072B2", "#D55E00", "#009E73", "#A8508A", "#9A6A00", "#444444")
_CANVAS_WIDTH, _MAX_IMAGE_HEIGHT = 960, 960
_FONT_SIZE, _LINE_HEIGHT, _MARGIN, _MAX_LINE_LENGTH = 17, 23, 12, 104
_TAG_WIDTH = 26


def assign_annotation_paths(
    sources: Iterable[tuple[str, ImageSource]], directory: Path
) -> Iterator[Path]:
    """Yield a path in `directory` for each pair of a name and a source.

    A source keeps the file that an earlier run wrote for it. Otherwise it gets the first numbered
    name that neither exists nor is assigned to another source.
    """
    counters: defaultdict[str, Iterator[int]] = defaultdict(lambda: count(1))
    path_by_hash = {
        comment[0]: path
        for path in sorted(directory.glob(f"*{ANNOTATED_SUFFIX}*.jpg"))
        if (comment := _read_comment(path))
    }
    for name, source in sources:
        stem = Path(name).stem
        if (source_hash := _hash_source(stem, source)) not in path_by_hash:
            # Some file systems ignore differences of case and of Unicode normalization.
            counter = counters[unicodedata.normalize("NFC", stem).casefold()]
            path_by_hash[source_hash] = _find_unused_path(directory, stem, counter)
        yield path_by_hash[source_hash]


def write_annotated_image(
    path: Path, name: str, source: ImageSource, image: PillowImage, people: PersonRecords
) -> None:
    """Write `image`, the decoded `source`, to `path` with the results for `people` drawn on."""
    buffer = BytesIO()
    comment = " ".join(_build_comment(name, source, people))
    _render_annotations(image, people).save(buffer, "JPEG", quality=90, comment=comment)
    write_bytes_atomically(path, buffer.getvalue())


def update_annotated_image(
    path: Path, name: str, source: ImageSource, people: PersonRecords
) -> None:
    """Write the annotated image at `path` from stored results, unless it is already current."""
    if _read_comment(path) != _build_comment(name, source, people):
        write_annotated_image(path, name, source, read_image(source), people)


def _render_annotations(image: PillowImage, people: PersonRecords) -> PillowImage:
    """Return `image` with a numbered box around each person, above a legend of the results."""
    scale = min(_CANVAS_WIDTH / image.width, _MAX_IMAGE_HEIGHT / image.height)
    resized = image.resize(
        (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    )
    legends = list(map(_format_legend, people))
    legend_height = (
        sum(_LINE_HEIGHT * len(lines) + _MARGIN for lines in legends) or _LINE_HEIGHT + _MARGIN
    )
    canvas = Image.new("RGB", (_CANVAS_WIDTH, resized.height + _MARGIN + legend_height), "white")
    left, top = (_CANVAS_WIDTH - resized.width) // 2, resized.height + _MARGIN
    canvas.paste(resized, (left, 0))
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(_FONT_SIZE)

    def draw_tag(person_number: int, x: float, y: float, color: str) -> None:
        draw.rectangle((x, y, x + _TAG_WIDTH, y + _LINE_HEIGHT - 1), fill=color)
        draw.text(
            (x + _TAG_WIDTH / 2, y + _LINE_HEIGHT / 2),
            str(person_number),
            "white",
            font,
            anchor="mm",
        )

    for person_number, (person, lines, color) in enumerate(
        zip(people, legends, cycle(_BOX_COLORS)), 1
    ):
        x1, y1, x2, y2 = (scale * coordinate for coordinate in person["box"])
        draw.rectangle((left + x1, y1, left + x2, y2), outline=color, width=3)
        draw_tag(person_number, left + x1, max(y1 - _LINE_HEIGHT, 0), color)
        draw_tag(person_number, _MARGIN, top, color)
        for line_index, line in enumerate(lines):
            draw.text((2 * _MARGIN + _TAG_WIDTH, top), line, "black" if line_index else color, font)
            top += _LINE_HEIGHT
        top += _MARGIN
    if not people:
        draw.text((_MARGIN, top), "Nobody was found.", "black", font)
    return canvas


def _format_legend(person: Mapping[str, Any]) -> list[str]:
    """Return the wrapped lines of one person's top scores and caption."""
    score_text = ", ".join(
        f"{name} {score['mean']:.2f}" for name, score in get_top_emotions(person, 4)
    )
    if has_no_top_label(person):
        score_text = NO_TOP_LABEL_MESSAGE
    return [
        line
        for text in (score_text, person["caption"].removesuffix(NO_TOP_LABEL_MESSAGE))
        for line in textwrap.wrap(escape_control_characters(text), _MAX_LINE_LENGTH)
    ]


def _find_unused_path(directory: Path, stem: str, counter: Iterator[int]) -> Path:
    suffixes = ("" if number == 1 else f"-{number}" for number in counter)
    paths = (directory / f"{stem}{ANNOTATED_SUFFIX}{suffix}.jpg" for suffix in suffixes)
    return next(path for path in paths if not lexists(path))


def _hash_source(stem: str, source: ImageSource) -> str:
    return compute_digest(
        stem, realpath(str(source)) if is_path(source) else compute_source_fingerprint(source)
    )


def _build_comment(name: str, source: ImageSource, people: PersonRecords) -> list[str]:
    return [
        _hash_source(Path(name).stem, source),
        compute_digest(compute_source_fingerprint(source), people),
    ]


def _read_comment(path: Path) -> list[str]:
    """Return the words of the JPEG comment, or none if the file is missing or unreadable."""
    try:
        with Image.open(path, formats=["JPEG"]) as image:
            return image.info.get("comment", b"").decode(errors="replace").split()
    except OSError, ValueError, Image.DecompressionBombError:
        return []
