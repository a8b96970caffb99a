"""Options that specify an everyday event on the command line, without a scenario file."""

from typing import Annotated, Any

import typer


def _build_option(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, help=help_text, rich_help_panel="Everyday events")


StoryOption = Annotated[
    str | None, _build_option("TEXT", "What happened, in English. It needs no FILE.")
]
FeltOption = Annotated[
    list[str] | None,
    _build_option("EMOTION[=LEVEL]", "What they are known to feel; by default fully."),
]
GoalOption = Annotated[
    list[str] | None,
    _build_option("EMOTION[=WEIGHT]", "For plan: what to raise, or with =-1 to lower."),
]
ReaderOption = Annotated[
    str | None,
    _build_option("NAME", "Of stories: accurate (the default, 1,364 MB) or light (134 MB)."),
]
ReadoutOption = Annotated[
    str | None, _build_option("NAME", "choice (the default), or ratings from 0 to 10.")
]


def build_event_scenario(
    story: str | None,
    felt: list[str] | None,
    goal: list[str] | None,
    reader: str | None,
    readout: str | None,
) -> dict[str, Any]:
    """Convert the values of the event options to scenario keys."""
    scenario: dict[str, Any] = {}
    story_options = {"story": story, "reader": reader}
    if situation := {name: value for name, value in story_options.items() if value is not None}:
        scenario |= {"theory": "event", "situation": situation}
    if felt:
        scenario["cues"] = [
            {"felt": _parse_emotion_values(felt, 10 if readout == "ratings" else 1)}
        ]
    if goal:
        scenario["plan"] = {"goal": _parse_emotion_values(goal, 1)}
    if readout is not None:
        scenario["readout"] = readout
    return scenario


def _parse_emotion_values(assignments: list[str], default: float) -> dict[str, Any]:
    """Parse `EMOTION[=VALUE]` arguments, leaving the values for the scenario schema to validate."""
    partitions = (assignment.partition("=") for assignment in assignments)
    return {
        emotion.strip(): raw_value if separator else default
        for emotion, separator, raw_value in partitions
    }
