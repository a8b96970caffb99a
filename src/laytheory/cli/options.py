"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]
PlotOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also draw the result: .png, .svg or .pdf.")
]
DataDirectoryOption = Annotated[
    Path | None,
    typer.Option(
        "--data",
        metavar="DIR",
        help="A directory of data sets. By default LAYTHEORY_DATA, or else a verified download.",
    ),
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")
]
SeedOption = Annotated[int, typer.Option(min=0, help="For the resampling.")]
