"""Commands that analyze rating files. Imports are lazy, to keep start-up fast."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import laytheory
from laytheory.cli.options import JsonOption, PlotOption, SeedOption
from laytheory.cli.output import print_result
from laytheory.cli.table_options import (
    add_rating_and_appraisal_options,
    add_rating_options,
    parse_key_value_pairs,
)
from laytheory.tabular.formats import require_writable_format
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.files import check_output_paths, require_json_suffix

RatingFilesArgument = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="CSV, Excel, JSON, Parquet, SPSS, Stata or R."),
]
ScaleOption = Annotated[
    str | None, typer.Option("--scale", metavar="LOW..HIGH", help="Such as 1..9 or '0..1 by 0.1'.")
]
EmotionsOption = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help="Their columns. By default, those named after emotions."),
]
LinkOption = Annotated[
    str, typer.Option(metavar="logit|probit", help="For the ordinal and binomial families.")
]
FamilyOption = Annotated[str, typer.Option(metavar="gaussian|ordinal|binomial")]
SignificanceTestOption = Annotated[
    str,
    typer.Option(metavar="satterthwaite|wald", help="Small-sample t and F, or z and chi-squared."),
]
CodingOption = Annotated[str, typer.Option(metavar="treatment|sum", help="Of the categories.")]


def _build_column_option(help_text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help_text)


def _build_file_option(help_text: str) -> Any:
    return typer.Option(metavar="FILE", help=help_text)


def _parse_contrasts(definitions: list[str]) -> dict[str, str]:
    """Parse `NAME=EXPRESSION` arguments. An unnamed contrast is named by its expression."""
    contrasts = {}
    for definition in definitions:
        name, _, expression = (part.strip() for part in definition.partition("="))
        if name in contrasts:
            message = f"the name {format_value(name)} is given twice. Give each a unique name."
            raise InputError(message, "--contrast")
        contrasts[name] = expression or name
    return contrasts


def _validate_output_paths(
    input_paths: list[Path],
    read_options: dict[str, Any],
    plot_path: Path | None,
    json_path: Path | None = None,
    table_paths: Sequence[Path | None] = (),
    report_paths: Sequence[Path] = (),
) -> None:
    """Validate all output paths in advance, so that an invalid one leaves every file unchanged."""
    check_output_paths(
        [json_path, *table_paths, *report_paths, plot_path],
        [*input_paths, *read_options.get("join", ())],
    )
    if json_path:
        require_json_suffix(json_path)
    for path in filter(None, table_paths):
        require_writable_format(path)


@add_rating_and_appraisal_options
def run_fit_command(
    group_options: dict[str, Any],
    files: RatingFilesArgument,
    formula: Annotated[
        str | None, typer.Option(metavar="F", help="Such as 'happy + sad ~ win + (1 | rater)'.")
    ] = None,
    family: FamilyOption = "gaussian",
    link: LinkOption = "logit",
    method: Annotated[str, typer.Option(metavar="reml|ml|bayes|laplace")] = "reml",
    scale: ScaleOption = None,
    level: Annotated[float, typer.Option(help="The mass of the intervals.")] = 0.95,
    test: SignificanceTestOption = "satterthwaite",
    coding: CodingOption = "treatment",
    means: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FACTOR",
            help="Add its marginal means and contrasts. Also 'a, b' or 'a | b'. Repeatable.",
        ),
    ] = None,
    contrast: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SUM",
            help="In place of all pairs, such as 'extreme=high - (low + mid) / 2'. Repeatable.",
        ),
    ] = None,
    adjust: Annotated[
        str | None, typer.Option(metavar="tukey|holm|bonferroni|sidak|fdr|none")
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=A,B", help="Take the means at these values. Repeatable."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="F", help="A nested formula, for a likelihood ratio.")
    ] = None,
    report: Annotated[
        Path | None, _build_file_option("Save a report for a paper, as .html or .md.")
    ] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PRIOR", help="Such as 'win=normal(0, 1)'. Repeatable."),
    ] = None,
    select: Annotated[bool, typer.Option("--select", help="Drop terms until p <= 0.05.")] = False,
    bootstrap: Annotated[int, typer.Option(metavar="DRAWS", help="Resample every grouping.")] = 0,
    rater: Annotated[
        str | None, _build_column_option("The raters, for a Gaussian --bootstrap.")
    ] = None,
    seed: SeedOption = 0,
    cue: Annotated[str | None, _build_column_option("Learn this cue instead of a formula.")] = None,
    emotions: EmotionsOption = None,
    situation: Annotated[
        str | None, _build_column_option("With --cue: blank on cue-only trials.")
    ] = None,
    out: Annotated[Path | None, _build_file_option("Save the theory or cue as JSON.")] = None,
    tidy: Annotated[
        Path | None, _build_file_option("Save the rows that were fitted as a table.")
    ] = None,
    raters: Annotated[
        Path | None, _build_file_option("Save each rater's estimates as a table.")
    ] = None,
    draws: Annotated[Path | None, _build_file_option("Save posterior draws as a table.")] = None,
    plot: PlotOption = None,
    plot_kind: Annotated[
        str | None, typer.Option(metavar="coefficients|means|posteriors|predicted")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """What theory do my raters hold?"""
    from laytheory.fitting.reports.report import list_report_files
    from laytheory.tabular.writer import save_dataframe

    report_paths = list_report_files(report) if report else []
    _validate_output_paths(files, group_options, plot, out, [tidy, raters, draws], report_paths)
    if bool(formula) == bool(cue):
        raise InputError("give either --formula or --cue.")
    if scale is None and (cue or (out and family != "binomial")):
        raise InputError("a theory or a cue needs its rating scale. Give --scale, like 1..9.")
    result: Any
    if cue:
        regression_options = [
            prior,
            select,
            bootstrap,
            raters,
            draws,
            means,
            contrast,
            adjust,
            at,
            against,
            report,
            test != "satterthwaite",
        ]
        if any(regression_options) or (family, method, coding) != ("gaussian", "reml", "treatment"):
            raise InputError("--cue takes none of the options of a regression.")
        result = laytheory.fit_cue(
            files, cue, scale=scale or "", emotions=emotions, situation=situation, **group_options
        )
    else:
        if emotions or situation:
            raise InputError("--emotions and --situation go with --cue.")
        result = laytheory.fit(
            files,
            formula or "",
            family=family,
            link=link,
            method=method,
            scale=scale,
            level=level,
            test=test,
            priors=parse_key_value_pairs(prior, "--prior"),
            select=select,
            bootstrap=bootstrap,
            rater=rater,
            seed=seed,
            coding=coding,
            means=means or (),
            contrasts=_parse_contrasts(contrast) if contrast else None,
            adjust=adjust,
            at={
                name: [value.strip() for value in values.split(",")]
                for name, values in parse_key_value_pairs(at, "--at").items()
            },
            against=against,
            **group_options,
        )
    table_builders: dict[Path | None, Callable[[], Any]] = {
        tidy: lambda: result.tidy,
        raters: lambda: result.raters(),
        draws: lambda: result.draws(seed=seed).reset_index(),
    }
    # All tables are built before any is saved, so that an error leaves no partial output.
    tables_by_path = {path: build_table() for path, build_table in table_builders.items() if path}
    for path, table in tables_by_path.items():
        save_dataframe(table, path)
    if out:
        result.save(out)
    if report:
        result.report(report)
    print_result(result, as_json, plot, plot_kind)
    if not (tidy or as_json):
        print("\nTo check the rows that were fitted, save them with --tidy FILE.csv.")


@add_rating_and_appraisal_options
def run_compare_command(
    group_options: dict[str, Any],
    files: RatingFilesArgument,
    formula: Annotated[list[str], typer.Option(metavar="F", help="Repeatable.")],
    by: Annotated[str, _build_column_option("The raters, or the items, to hold out.")],
    scale: ScaleOption = None,
    family: Annotated[
        list[str] | None, typer.Option(metavar="gaussian|ordinal|binomial", help="Repeatable.")
    ] = None,
    link: LinkOption = "logit",
    item: Annotated[
        str | None, _build_column_option("The items. By default, the predictors' values.")
    ] = None,
    folds: int = 10,
    seed: SeedOption = 0,
    plot: PlotOption = None,
    as_json: JsonOption = False,
) -> None:
    """Which formula or family best predicts ratings that it has not seen?"""
    _validate_output_paths(files, group_options, plot)
    result = laytheory.compare(
        files,
        formula,
        scale=scale,
        by=by,
        families=family or ["gaussian"],
        link=link,
        item=item,
        folds=folds,
        seed=seed,
        **group_options,
    )
    print_result(result, as_json, plot)


@add_rating_options
def run_describe_command(
    group_options: dict[str, Any],
    files: RatingFilesArgument,
    emotions: EmotionsOption = None,
    by: Annotated[
        list[str] | None,
        _build_column_option("Also give the means at each of its values. Repeatable."),
    ] = None,
    plot: PlotOption = None,
    as_json: JsonOption = False,
) -> None:
    """Means, correlations, the top emotion and principal components."""
    _validate_output_paths(files, group_options, plot)
    print_result(laytheory.describe(files, emotions, by=by or (), **group_options), as_json, plot)


@add_rating_options
def run_integrate_command(
    group_options: dict[str, Any],
    files: RatingFilesArgument,
    situation: Annotated[str, _build_column_option("Blank where the cue was shown alone.")],
    cue: Annotated[str, _build_column_option("Blank where the situation was shown alone.")],
    rater: Annotated[str, _build_column_option("Who gave the ratings.")],
    emotions: EmotionsOption = None,
    scale: ScaleOption = None,
    draws: Annotated[int, typer.Option(help="For the bootstrap.")] = 1000,
    seed: SeedOption = 0,
    out: Annotated[
        Path | None, _build_file_option("Save the cue, with its fitted trust, as JSON.")
    ] = None,
    plot: PlotOption = None,
    as_json: JsonOption = False,
) -> None:
    """How do my raters combine a situation with a cue?"""
    _validate_output_paths(files, group_options, plot, out)
    if out and scale is None:
        raise InputError("a saved cue needs its rating scale. Give --scale, like 1..9.")
    columns: dict[str, Any] = {"situation": situation, "cue": cue, "rater": rater}
    result = laytheory.integrate(
        files, **columns, emotions=emotions, scale=scale, draws=draws, seed=seed, **group_options
    )
    if out:
        result.save(out)
    print_result(result, as_json, plot)
