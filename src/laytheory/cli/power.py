"""The command that estimates statistical power by simulation."""

from pathlib import Path
from typing import Annotated, Any

import typer

import laytheory
from laytheory.cli.fitting import (
    CodingOption,
    FamilyOption,
    LinkOption,
    ScaleOption,
    SignificanceTestOption,
)
from laytheory.cli.options import JsonOption, PlotOption, SeedOption
from laytheory.cli.output import print_result
from laytheory.cli.table_options import add_rating_and_appraisal_options
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.files import check_output_paths


@add_rating_and_appraisal_options
def run_power_command(
    group_options: dict[str, Any],
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="A saved theory, or ratings to fit with --formula."),
    ],
    term: Annotated[str, typer.Option(metavar="NAME", help="Such as hope or hope:audience.")],
    raters: Annotated[
        str, typer.Option(metavar="N,N,N", help="The sample sizes.")
    ] = "20,40,80,160",
    formula: Annotated[str | None, typer.Option(metavar="F", help="As for fit.")] = None,
    family: FamilyOption = "gaussian",
    link: LinkOption = "logit",
    scale: ScaleOption = None,
    coding: CodingOption = "treatment",
    response: Annotated[str | None, typer.Option(metavar="NAME", help="By default, each.")] = None,
    effect: Annotated[float, typer.Option(help="A multiple of the fitted effect.")] = 1.0,
    alpha: Annotated[float, typer.Option(help="The significance level.")] = 0.05,
    test: SignificanceTestOption = "satterthwaite",
    simulations: Annotated[
        int | None, typer.Option(metavar="N", help="1,000, or 200 if ordinal or binomial.")
    ] = None,
    rater: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The grouping to vary. By default the raters."),
    ] = None,
    design: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For a theory: a table of the planned trials."),
    ] = None,
    seed: SeedOption = 0,
    plot: PlotOption = None,
    as_json: JsonOption = False,
) -> None:
    """How many raters does my next study need?"""
    check_output_paths([plot], [*files, *group_options.get("join", ()), *filter(None, [design])])
    sample_sizes = _parse_sample_sizes(raters)
    source: Any = files[0]
    if formula:
        source = laytheory.fit(
            files, formula, family=family, link=link, scale=scale, coding=coding, **group_options
        )
    elif len(files) > 1 or files[0].suffix.lower() not in ("", ".json", ".yaml", ".yml"):
        raise InputError("give one saved theory, or rating files with the --formula to fit.")
    elif group_options or scale or (family, link, coding) != ("gaussian", "logit", "treatment"):
        raise InputError("a saved theory is already fitted, so it takes no option of fit.")
    result = laytheory.power(
        source,
        term,
        sample_sizes,
        response=response,
        effect=effect,
        alpha=alpha,
        test=test,
        simulations=simulations,
        rater=rater,
        design=design,
        seed=seed,
    )
    print_result(result, as_json, plot)


def _parse_sample_sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in text.split(",")]
    except ValueError:
        raise InputError(f"{format_value(text)} is not a list like 20,40,80.", "--raters") from None
