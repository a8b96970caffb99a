"""The Face Research Lab London Set (DeBruine & Jones 2017): 102 people, neutral and smiling."""

from pathlib import Path
from typing import NamedTuple

from laytheory.datasets.downloads import PORTRAITS
from laytheory.utils.files import StrPath

_FIRST_PORTRAIT = "neutral/001_03.jpg"


class PortraitPair(NamedTuple):
    """The paths of one person's neutral and smiling portraits."""

    neutral: Path
    smiling: Path


def list_portrait_pairs(data_directory: StrPath | None) -> list[PortraitPair]:
    """List each person's portraits in `data_directory`, in order of their IDs."""
    neutral_directory = PORTRAITS.resolve_file(_FIRST_PORTRAIT, data_directory).parent
    return [
        PortraitPair(
            path, PORTRAITS.resolve_file(f"smiling/{path.name[:3]}_08.jpg", data_directory)
        )
        for path in sorted(neutral_directory.glob("[0-9][0-9][0-9]_03.jpg"))
    ]
