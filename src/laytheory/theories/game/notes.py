"""Notes on a game play: assumptions, extrapolations and inputs that had no effect."""

from collections.abc import Iterator

import numpy as np

from laytheory.core.notes import Note, NoteKind, create_no_effect_note
from laytheory.theories.game.players import REPUTATIONS
from laytheory.theories.game.situations import UNKNOWN_ACTION, GamePlay, GameSetting
from laytheory.utils.arrays import Bools, Floats, Ints

_RATED_POT_RANGE = (2, 207_365)


def collect_play_notes(settings: list[GameSetting], plays: list[GamePlay]) -> dict[str, Bools]:
    """Return a `[play]` mask for each note about the settings and moves of `plays`."""
    index_by_key: dict[tuple[int, int, int], int] = {}
    inverse_indices = np.array(
        [
            index_by_key.setdefault(
                (play.setting_index, play.action, play.reply), len(index_by_key)
            )
            for play in plays
        ]
    )
    masks: dict[str, Bools] = {}
    for key_index, (setting_index, action, reply) in enumerate(index_by_key):
        for note in [
            *_iter_setting_notes(settings[setting_index]),
            *_iter_move_notes(settings[setting_index], action, reply),
        ]:
            if note not in masks:
                masks[note] = np.zeros(len(index_by_key), dtype=bool)
            masks[note][key_index] = True
    return {note: mask[inverse_indices] for note, mask in masks.items()}


def build_extrapolation_notes(
    settings: list[GameSetting], setting_of_play: Ints, pots: Floats
) -> dict[str, Bools]:
    """Return a `[play]` mask for each way in which a play differs from the rated ones."""
    by_setting = {
        "only split-or-steal, so these emotions are untested": [
            not setting.is_rated_game for setting in settings
        ],
        "only games played in public": [setting.visibility < 1 for setting in settings],
        "only players whose minds they were not told": [bool(setting.mind) for setting in settings],
    }
    masks = {
        description: np.array(mask)[setting_of_play] for description, mask in by_setting.items()
    }
    low, high = _RATED_POT_RANGE
    masks[f"pots from ${low} to ${high:,}"] = (pots < low) | (pots > high)
    return {
        f"Extrapolated: people rated {description}.": mask for description, mask in masks.items()
    }


def _iter_setting_notes(setting: GameSetting) -> Iterator[str]:
    mind = dict(setting.mind)
    if setting.role:
        yield f"The player is taken to be the {setting.role}."
    if "belief" in mind and not setting.game.has_opponent_choice.any():
        yield create_no_effect_note("belief", "the opponent has no choice")
    if setting.visibility == 0:
        for name in filter(mind.__contains__, REPUTATIONS):
            yield Note(
                f"{name} had no effect on the choice or the emotions: nobody is watching.",
                NoteKind.NO_EFFECT,
            )


def _iter_move_notes(setting: GameSetting, action: int, reply: int) -> Iterator[str]:
    game = setting.game
    if UNKNOWN_ACTION in (action, reply):
        return
    if not game.opponent_moves[action, reply]:
        yield create_no_effect_note(
            "opponent", f"{game.actions[action]} leaves them no move to make"
        )
    if not game.player_moves[action, reply]:
        yield create_no_effect_note("player", f"{game.replies[reply]} leaves them no move to make")
