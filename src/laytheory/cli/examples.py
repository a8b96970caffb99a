"""The command that lists and copies the bundled examples."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from laytheory.utils import examples as bundled


def run_examples_command(
    name: Annotated[str | None, typer.Argument(help="The one to copy, or `all`.")] = None,
    to: Annotated[Path, typer.Option(metavar="DIR", help="Where to copy it.")] = Path(),
) -> None:
    """List the bundled examples, or copy one out."""
    if name:
        print(*bundled.copy_example(name, to), sep="\n")
        return
    for file_name, summary in bundled.read_example_summaries().items():
        print(
            textwrap.fill(
                summary, 100, initial_indent=f"{file_name:26}", subsequent_indent=" " * 26
            )
        )
    print("\nCopy one with: laytheory examples NAME")
