"""Regeneration of the parameter files that are bundled with the package."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from laytheory.datasets.events import EventData
from laytheory.datasets.split_or_steal import GameData
from laytheory.datasets.ultimatum import UltimatumData
from laytheory.datasets.vignettes import Vignettes
from laytheory.datasets.wheel import WheelData
from laytheory.training import lottery
from laytheory.training.game import fitting as game
from laytheory.training.game import planning_tasks
from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.extras import require_extra
from laytheory.utils.files import StrPath, write_bytes_atomically
from laytheory.utils.serialization import write_json

type ParameterFiles = Iterator[tuple[str, dict[str, Any] | bytes]]


def _fit_lottery(data_directory: StrPath | None) -> ParameterFiles:
    return lottery.fit_parameter_files(WheelData(data_directory))


def _fit_game(data_directory: StrPath | None) -> ParameterFiles:
    shares = planning_tasks.read_choice_shares(data_directory)
    # Human causal judgment has been measured only on the lottery.
    judge = lottery.fit_human_judge(WheelData(data_directory))
    human_shares = shares["human"] if shares else None
    return game.fit_parameter_files(
        GameData(data_directory), UltimatumData.read(data_directory), human_shares, judge
    )


def _fit_perception(data_directory: StrPath | None) -> ParameterFiles:
    require_extra("vision", "refitting perception")
    from laytheory.training.perception import fit_parameter_files

    return fit_parameter_files(data_directory)


def _fit_event(data_directory: StrPath | None) -> ParameterFiles:
    require_extra("text", "refitting the event theory")
    from laytheory.training.event.fitting import fit_parameter_files

    return fit_parameter_files(EventData.read(data_directory), Vignettes.read(data_directory))


_FITTER_BY_THEORY = {
    "lottery": _fit_lottery,
    "game": _fit_game,
    "event": _fit_event,
    "perception": _fit_perception,
}


def refit_parameters(
    output_directory: StrPath, data_directory: StrPath | None = None, theory: str | None = None
) -> list[Path]:
    """Fit built-in theories on all the data, and return the paths of the files written.

    Args:
        output_directory: The directory that receives the parameter files.
        data_directory: The directory of the data sets, or None for the default.
        theory: The theory to fit. None fits the lottery, with its rated cues, and the game. `event`
            and `perception` run pretrained models, and are fitted only when named.
    """
    if theory and theory not in _FITTER_BY_THEORY:
        raise InputError(format_unknown_name("theory", theory, _FITTER_BY_THEORY))
    paths = []
    for fit in [_FITTER_BY_THEORY[theory]] if theory else [_fit_lottery, _fit_game]:
        for name, content in fit(data_directory):
            paths.append(Path(output_directory) / name)
            if isinstance(content, bytes):
                write_bytes_atomically(paths[-1], content)
            else:
                write_json(paths[-1], content)
    return paths
