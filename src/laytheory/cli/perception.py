"""The command that scores emotions in photographs and descriptions."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from laytheory.cli.options import JsonOption, SchedulerOption
from laytheory.tabular.formats import require_writable_format
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.files import check_output_paths, require_suffix


def _build_option(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, help=help_text)


EncoderOption = Annotated[
    str | None, _build_option("NAME|DIR", "Another image-text model, such as CLIP.")
]
ReasonerOption = Annotated[
    str | None, _build_option("KIND", "For the slow path: reader, sentences, language or vision.")
]
ModelOption = Annotated[
    str | None, _build_option("NAME|DIR", "The reasoner's model, or the endpoint's.")
]
CaptionerOption = Annotated[
    str | None, _build_option("NAME|DIR|endpoint", "What writes generic captions.")
]
EndpointOption = Annotated[
    str | None,
    _build_option(
        "URL", "An OpenAI-compatible server to reason with. Its key is read from LAYTHEORY_API_KEY."
    ),
]
RequestParametersOption = Annotated[
    list[str] | None,
    typer.Option(
        "--param",
        metavar="NAME=VALUE",
        help="Send this to the endpoint, such as reasoning_effort=low. It may be repeated.",
    ),
]
TimeoutOption = Annotated[
    float | None, _build_option("SECONDS", "For each request. By default 300.")
]
RetriesOption = Annotated[int | None, _build_option("N", "Of a failed request. By default 3.")]
ConcurrencyOption = Annotated[int | None, _build_option("N", "Requests at once. By default 4.")]
WordFilesOption = Annotated[
    list[str] | None, _build_option("SLOT=FILE", "Your own phrases for a slot, one a line.")
]


def run_perceive_command(
    images: Annotated[
        list[str] | None, typer.Argument(metavar="IMAGE...", help="Files or directories.")
    ] = None,
    text: Annotated[
        list[str] | None, _build_option("DESCRIPTION", "Judge this. It may be repeated.")
    ] = None,
    box: Annotated[
        str | None, _build_option("X1,Y1,X2,Y2", "The person, in pixels of the upright image.")
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Each image is of one person.")] = False,
    labels: Annotated[
        str | None, _build_option("emotic|lottery|WORD,...", "By default emotic.")
    ] = None,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None,
        _build_option("FILE.jsonl", "Write results as they come, and resume from them."),
    ] = None,
    csv: Annotated[
        Path | None, _build_option("FILE", "Also write a table, with a row for each person.")
    ] = None,
    annotate: Annotated[
        Path | None, _build_option("DIR", "Write the images with results drawn on.")
    ] = None,
    method: Annotated[
        str | None,
        _build_option("NAME", "fast (the default), fused, narrative, action, generic or direct."),
    ] = None,
    preset: Annotated[
        str | None, _build_option("paper", "The published prompts and captions.")
    ] = None,
    slow_share: Annotated[
        float | None, _build_option("0..1", "The slow path's weight when fused.")
    ] = None,
    slots: Annotated[
        str | None,
        _build_option("SLOT,...", "The caption's slots, or changes such as +gender,-place."),
    ] = None,
    signals: Annotated[
        str | None, _build_option("topK|Ksd", "How body signals are chosen. By default top2.")
    ] = None,
    unsure: Annotated[
        bool | None, typer.Option("--unsure/--no-unsure", help="Leave out doubtful slots.")
    ] = None,
    words: WordFilesOption = None,
    encoder: EncoderOption = None,
    precision: Annotated[str | None, _build_option("int8|fp32", "Of the default encoder.")] = None,
    reference: Annotated[
        Path | None, _build_option("DIR", "Center the fast path on these images.")
    ] = None,
    detector: Annotated[str | None, _build_option("NAME|DIR", "Another detector.")] = None,
    threshold: Annotated[
        float | None, _build_option("0..1", "The minimum confidence of a detection.")
    ] = None,
    reasoner: ReasonerOption = None,
    model: ModelOption = None,
    captioner: CaptionerOption = None,
    prompt: Annotated[str | None, _build_option("NAME", "open, plain, six or definitions.")] = None,
    endpoint: EndpointOption = None,
    parameters: RequestParametersOption = None,
    timeout: TimeoutOption = None,
    retries: RetriesOption = None,
    concurrency: ConcurrencyOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """What does this photograph or description suggest?

    People are detected unless --box or --whole is given. Nothing leaves this machine unless
    --endpoint or --scheduler is given. Exits with 1 if any of several inputs failed.
    """
    options = {
        name: value for name, value in locals().items() if name not in ("images", "as_json", "csv")
    }
    from laytheory.perception import api

    check_output_paths([out, csv], list(map(Path, images or ())))
    if out:
        require_suffix(out, "JSON Lines", ".jsonl", ".ndjson")
    if csv:
        require_writable_format(csv)
    image_input = images[0] if images and len(images) == 1 else images
    options |= {
        "text": text[0] if text and len(text) == 1 else text,
        "words": parse_word_files(words),
    }
    options["parameters"] = parse_request_parameters(parameters)
    perception = api.perceive(image_input, progress=True, **options)
    print(perception.to_json() if as_json else perception)
    if as_json and (perception.failures or perception.unparsable):
        typer.echo(perception.summary, err=True)
    if csv:
        from laytheory.tabular.writer import save_dataframe

        save_dataframe(perception.to_frame(), csv)
    if perception.failures:
        raise typer.Exit(1)


def parse_request_parameters(assignments: list[str] | None) -> dict[str, Any] | None:
    """Parse `--param NAME=VALUE` arguments. A value that is not valid JSON stays a string."""
    parameters = {}
    for assignment in assignments or ():
        name, separator, raw_value = assignment.partition("=")
        if not (name and separator):
            raise InputError(
                f"write {format_value(assignment)} as NAME=VALUE, such as top_p=0.9.", "--param"
            )
        try:
            parameters[name] = json.loads(raw_value)
        except ValueError:
            parameters[name] = raw_value
    return parameters or None


def parse_word_files(assignments: list[str] | None) -> dict[str, str] | None:
    """Parse `--words SLOT=FILE` arguments into a mapping from slot to path."""
    for assignment in assignments or ():
        if "=" not in assignment:
            raise InputError(
                f"write {format_value(assignment)} as SLOT=FILE, such as action=actions.txt.",
                "--words",
            )
    return dict(assignment.split("=", 1) for assignment in assignments) if assignments else None
