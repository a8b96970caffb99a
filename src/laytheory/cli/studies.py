"""Commands that use the published data sets. Imports are lazy, to keep start-up fast."""

import json
from pathlib import Path
from typing import Annotated

import typer

from laytheory.cli import event_options, perception
from laytheory.cli.options import DataDirectoryOption, JsonOption, SeedOption

_COMMON_PARAMETER_NAMES = ("study", "data_directory", "as_json", "out", "seed")


def run_replicate_command(
    study: Annotated[
        str | None,
        typer.Argument(
            help="ong2015, arici2024, chen2024, heffner2022, alfonso2015 or etesam2023, by default "
            "all of them; or gandhi2024 or troiano2023."
        ),
    ] = None,
    data_directory: DataDirectoryOption = None,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write an HTML report with figures here.")
    ] = None,
    seed: SeedOption = 0,
    reasoner: perception.ReasonerOption = None,
    model: perception.ModelOption = None,
    endpoint: perception.EndpointOption = None,
    parameters: perception.RequestParametersOption = None,
    timeout: perception.TimeoutOption = None,
    retries: perception.RetriesOption = None,
    concurrency: perception.ConcurrencyOption = None,
    encoder: perception.EncoderOption = None,
    captioner: perception.CaptionerOption = None,
    words: perception.WordFilesOption = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Judge only a sample of N.")
    ] = None,
    reader: event_options.ReaderOption = None,
    captions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Captions that people wrote for EMOTIC.")
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="METHOD", help="Leave this out of etesam2023.")
    ] = None,
    answers: Annotated[
        Path | None,
        typer.Option(metavar="FILE.jsonl", help="Save gandhi2024's prompts and replies."),
    ] = None,
) -> None:
    """Recompute a paper's figures from its data. Exits with 1 if any misses its tolerance.

    The options from --reasoner on are for the studies that run pretrained models.
    """
    options = {
        name: value for name, value in locals().items() if name not in _COMMON_PARAMETER_NAMES
    }
    options["words"] = perception.parse_word_files(words)
    options["parameters"] = perception.parse_request_parameters(parameters)
    from laytheory.replications import registry

    results = []
    for name in [study] if study else registry.DEFAULT_STUDIES:
        results.append(registry.replicate(name, data_directory, seed, **options))
        if out:
            from laytheory.replications.report import write_report

            typer.echo(f"Wrote {write_report(results[-1], out)}", err=True)
    if as_json:
        print(json.dumps([row for replication in results for row in replication.to_data()]))
    else:
        print(*results, sep="\n\n")
    if not all(replication.ok for replication in results):
        raise typer.Exit(1)


def run_data_command(
    name: Annotated[
        str,
        typer.Argument(
            help="wheel, faces, split-or-steal, ultimatum, events, vignettes or stories"
        ),
    ],
    data_directory: DataDirectoryOption = None,
) -> None:
    """Fetch and verify a data set, and print where its files are."""
    from laytheory.datasets.downloads import fetch_dataset

    print(*fetch_dataset(name, data_directory), sep="\n")


def run_refit_command(
    out: Annotated[Path, typer.Argument(help="Where to write the parameter files.")],
    data_directory: DataDirectoryOption = None,
    theory: Annotated[
        str | None, typer.Option(metavar="lottery|game|event|perception", help="Only this.")
    ] = None,
) -> None:
    """Fit the built-in theories and cues again, on all the data."""
    from laytheory.training import refit

    print(*refit.refit_parameters(out, data_directory, theory), sep="\n")
