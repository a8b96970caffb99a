"""The self-contained HTML report of a replication."""

from importlib import import_module
from pathlib import Path

from laytheory.plots.html_pages import render_figure_html, write_html_page
from laytheory.replications.findings import Replication
from laytheory.utils.display import render_html
from laytheory.utils.files import StrPath


def write_report(replication: Replication, output_directory: StrPath) -> Path:
    """Write the report to `output_directory`, and return the file's path."""
    figures_module = import_module(f"laytheory.replications.{replication.study}.figures")
    figures = figures_module.draw_figures(replication.details)
    sections = [render_html([replication.verdict]), "<h2>Figures</h2>"]
    sections += [render_figure_html(caption, figure) for caption, figure in figures]
    if replication.tables:
        sections += ["<h2>Beyond the paper</h2>", render_html(replication.tables)]
    sections += [
        "<h2>Published beside computed</h2>",
        render_html(replication.build_section_tables()),
    ]
    path = Path(output_directory) / f"{replication.study}.html"
    write_html_page(path, replication.title, sections)
    return path
