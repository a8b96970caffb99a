"""The command that runs a scene over a JSON Lines protocol."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from pydantic_core import to_json

from laytheory.utils.errors import InputError
from laytheory.utils.files import check_output_paths


def run_scene_command(
    world: Annotated[Path, typer.Argument(metavar="WORLD", help="A world file.")],
    mind: Annotated[
        list[str] | None,
        typer.Option(help="A real mind; repeat it. By default, those that no other imagines."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed and lines give the same scene.")] = 0,
    preset: Annotated[str | None, typer.Option(metavar="paper")] = None,
    fade: Annotated[float, typer.Option(help="The share of an emotion lost at each turn.")] = 0.5,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="At the end, draw the beliefs over time.")
    ] = None,
) -> None:
    """Run a scene: a line of JSON in, such as {"do": "act"}, and a line of JSON out."""
    from laytheory.scenes.protocol import DEFAULT_SCENE_NAME, SceneSession, configure_low_latency
    from laytheory.scenes.scene import Scene

    if str(world) == "-":
        raise InputError("WORLD cannot be '-': standard input carries the requests. Give a file.")
    check_output_paths([plot], [world])
    initial_scene = Scene(world, mind or None, seed=seed, preset=preset, fade=fade)
    session = SceneSession(initial_scene)
    configure_low_latency(initial_scene)
    for reply in session.iter_replies(sys.stdin.buffer):
        print(to_json(reply, ensure_ascii=True, inf_nan_mode="null").decode(), flush=True)
    if plot:
        session.scenes.get(DEFAULT_SCENE_NAME, initial_scene).timeline.plot(plot)
