"""Listing and copying of the bundled examples."""

import re
from pathlib import Path

from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.files import write_bytes_atomically
from laytheory.utils.options import format_option

_TABLE_SUMMARIES = {
    "exams.csv": "Simulated ratings of pride and disappointment after an exam, for fit.",
    "postures.csv": "Simulated trials with a posture, an outcome or both, for integrate.",
    "prizes.csv": "A simulated factorial study of raters and items, for fit and power.",
    "spins.csv": "A table of lottery scenarios, for predict, explain or plan.",
}
_HEADER_COMMENT = re.compile(r'(?:(?:#|//).*\n)+|""".*')


def get_examples_directory() -> Path:
    """Return the examples' directory: inside the package in a wheel, or at a checkout's root."""
    package_directory = Path(__file__).parent.parent
    bundled_directory = package_directory / "examples"
    if bundled_directory.is_dir():
        return bundled_directory
    return package_directory.parents[1] / "examples"


def read_example_summaries() -> dict[str, str]:
    """Return each example's summary by file name, usually taken from its header comment."""
    summaries = {}
    for path in sorted(filter(Path.is_file, get_examples_directory().iterdir())):
        header = _HEADER_COMMENT.match(path.read_bytes().decode(errors="replace"))
        words = re.sub(r'#|//|"""', "", header[0]).split() if header else []
        summaries[path.name] = (
            _TABLE_SUMMARIES.get(path.name) or " ".join(words) or "A picture that others use."
        )
    return summaries


def copy_example(name: str, destination: Path) -> list[Path]:
    """Copy an example and the files that it references, and return the copies' paths.

    Raises:
        InputError: `name` is unknown, or a file with different content exists in `destination`.
    """
    names = list(read_example_summaries())
    matching_names = [
        filename
        for filename in names
        if name in (filename, Path(filename).stem, filename.partition(".")[0], "all")
    ]
    if not matching_names:
        raise InputError(format_unknown_name("example", name, names))
    combined_content = b"".join(
        (get_examples_directory() / filename).read_bytes() for filename in matching_names
    )
    required_names = dict.fromkeys(
        matching_names
        + [filename for filename in names if f": {filename}".encode() in combined_content]
    )
    contents = {
        destination / filename: (get_examples_directory() / filename).read_bytes()
        for filename in required_names
    }
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                f"the file exists already. Move it, or give another {format_option('to')}.",
                source=str(path),
                option="to",
            )
    for path, content in contents.items():
        write_bytes_atomically(path, content)
    return list(contents)
