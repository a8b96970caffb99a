"""Printing and plotting of a command's result."""

from pathlib import Path
from typing import Any

from laytheory.core.results.result import Result, Results
from laytheory.utils.display import render_text
from laytheory.utils.errors import InputError


def print_result(
    result: Result | Results[Any],
    as_json: bool,
    plot_path: Path | None,
    plot_kind: str | None = None,
) -> None:
    """Print `result` as JSON or text, after saving its plot to `plot_path` if given."""
    if plot_kind and not plot_path:
        raise InputError("--plot-kind needs --plot FILE.")
    if plot_path:
        result.plot(plot_path, plot_kind)
    if as_json:
        print(result.to_json())
    elif isinstance(result, Results):
        print(render_text(result.to_display_parts(max_results=None)))
    else:
        print(render_text(result.to_display_parts()))
