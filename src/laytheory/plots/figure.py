"""The figure class, the color palette, and helpers for axes and labels."""

from io import BytesIO
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from laytheory.utils.display import escape_control_characters
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.files import StrPath, write_bytes_atomically

# These colors are from the palette of Okabe and Ito, which color-blind readers can distinguish.
BLUE, ORANGE, GREEN, PINK, RED, SKY_BLUE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#D55E00",
    "#56B4E9",
)
GRAY = "#8C8C8C"
COLORS = [BLUE, ORANGE, GREEN, PINK, RED, SKY_BLUE]

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_MAX_LABEL_LENGTH = 60


class PlotFigure(Figure):
    """A figure that a notebook displays even if pyplot has never been imported."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), dpi=110, layout="constrained")

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png")

    def to_bytes(self, file_format: str) -> bytes:
        """Render the figure in `file_format`, such as "png"."""
        buffer = BytesIO()
        self.savefig(buffer, format=file_format)
        return buffer.getvalue()

    def save(self, path: StrPath) -> None:
        """Write the figure atomically to `path`, in the format that its suffix names."""
        file_format = Path(path).suffix.removeprefix(".").lower()
        if file_format not in _FORMATS:
            suffixes = format_list(f".{extension}" for extension in _FORMATS)
            raise InputError(f"a plot's name must end in one of {suffixes}.", source=str(path))
        write_bytes_atomically(path, self.to_bytes(file_format))


def hide_spines(axes: Axes) -> Axes:
    """Hide the top and right spines, and return `axes`."""
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def escape_label(text: str) -> str:
    """Truncate a user's text for a label, and escape its control characters and dollar signs."""
    truncated = text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"
    return escape_control_characters(truncated).replace("$", r"\$")
