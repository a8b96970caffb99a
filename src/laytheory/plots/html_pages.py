"""Rendering of reports as self-contained HTML pages."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape

from laytheory.plots.figure import PlotFigure
from laytheory.utils.files import StrPath, write_bytes_atomically

_STYLESHEET = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 70rem; margin: 2rem auto;
       padding: 0 1rem }
h1 { font-size: 1.5rem }
table { border-collapse: collapse; margin: 1.5rem 0; font-size: .9rem;
        font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; padding-bottom: .3rem }
th, td { padding: .15rem .7rem; border-bottom: 1px solid #ddd }
figure { margin: 2rem 0 }
img { max-width: 100% }
"""


def render_figure_html(caption: str, figure: PlotFigure) -> str:
    """Return a captioned HTML figure that embeds `figure` as a PNG data URL."""
    data_url = f"data:image/png;base64,{b64encode(figure.to_bytes('png')).decode()}"
    return (
        f'<figure><img alt="{escape(caption)}" src="{data_url}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def write_html_page(path: StrPath, title: str, sections: Iterable[str]) -> None:
    """Write a page atomically. The `sections` are HTML, and `title` is escaped as plain text."""
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLESHEET}</style><h1>{escape(title)}</h1>",
        *sections,
        "</html>",
    ]
    write_bytes_atomically(path, "\n".join(page).encode(errors="replace"))
