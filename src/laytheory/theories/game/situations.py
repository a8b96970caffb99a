"""The schema and parser of game situations, which are grouped by setting."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict

import numpy as np
from pydantic import Field, with_config

from laytheory.core.cases import Situation
from laytheory.theories.game.games import BUILT_IN_GAMES, Game
from laytheory.utils.errors import (
    InputError,
    format_list,
    format_unknown_name,
    format_value,
    prefix_error_path,
)
from laytheory.utils.text import normalize_text, to_category_label
from laytheory.utils.validation import (
    FORBID_EXTRA_KEYS,
    Number,
    Proportion,
    build_range_validator,
    validate_input,
)

MAX_ACTIONS = 12
MAX_POT = 1e12
UNKNOWN_ACTION = -1

ActionList = Annotated[list[Any], Field(min_length=1, max_length=MAX_ACTIONS)]
PayoffRows = Annotated[list[Annotated[list[Number], Field(max_length=100)]], Field(max_length=100)]


@with_config(FORBID_EXTRA_KEYS)
class SidePayoffs(TypedDict):
    """One side's actions, and its payoffs: a row for each of the player's actions."""

    actions: ActionList
    payoffs: PayoffRows


@with_config(FORBID_EXTRA_KEYS)
class PayoffTables(TypedDict):
    """A custom game: each side's actions and payoffs, and who moves first."""

    player: SidePayoffs
    opponent: SidePayoffs
    first: NotRequired[Literal["player", "opponent"]]


@with_config(FORBID_EXTRA_KEYS)
class GameMind(TypedDict, total=False):
    """What the player wants and expects, where that is known or has been brought about."""

    money: Proportion
    aia: Proportion
    dia: Proportion
    reputation_money: Proportion
    reputation_aia: Proportion
    reputation_dia: Proportion
    belief: Proportion
    reference: Annotated[float, build_range_validator(-MAX_POT, MAX_POT)]
    when: Literal["before", "after"]


@with_config(FORBID_EXTRA_KEYS)
class GameSituation(TypedDict):
    """A game, its stake, and what each side did."""

    game: Any
    pot: NotRequired[Number]
    player: NotRequired[Any]
    opponent: NotRequired[Any]
    role: NotRequired[str]
    visibility: NotRequired[Proportion]
    lesion: NotRequired[Literal["social", "inverse-planning"]]
    mind: NotRequired[GameMind]


class GameSetting(NamedTuple):
    """The parts of a situation other than the pot and the actions.

    Attributes:
        mind: The specified values of the player's mind, as sorted (name, value) pairs.
        is_mind_post_choice: Whether `mind` affects only the appraisals, and not the choice.
        role: The player's role, if it was inferred from the actions.
    """

    game: Game
    visibility: float = 1.0
    lesion: str | None = None
    mind: tuple[tuple[str, float], ...] = ()
    is_mind_post_choice: bool = False
    role: str | None = None

    @property
    def is_rated_game(self) -> bool:
        """Whether the game is split-or-steal, the only game with human ratings."""
        return self.game.is_split_or_steal


class GamePlay(NamedTuple):
    """One parsed situation.

    Attributes:
        setting_index: An index into the batch's list of settings.
        action: The index of the player's action, or `UNKNOWN_ACTION`.
        reply: The index of the opponent's action, or `UNKNOWN_ACTION`.
        error: The error for a specified action that the game lacks. It is deferred, because among
            several alternative games it only rules out this one.
    """

    setting_index: int
    pot: float
    action: int
    reply: int
    error: InputError | None = None


def parse_plays(situations: Sequence[Situation]) -> tuple[list[GameSetting], list[GamePlay]]:
    """Validate `situations`, and return their distinct settings and one play for each."""
    settings: dict[GameSetting, int] = {}
    play_by_key: dict[str, GamePlay] = {}
    plays = []
    for index, situation in enumerate(validate_input(list[GameSituation], situations)):
        pot = situation.pop("pot", None)
        if (play := play_by_key.get(key := repr(situation))) is None:
            with prefix_error_path(index):
                setting, default_pot = _parse_setting(situation)
            setting_index = settings.setdefault(setting, len(settings))
            play = play_by_key[key] = GamePlay(
                setting_index, default_pot, *_parse_actions(situation, setting.game)
            )
        if pot is None and not play.pot:
            raise InputError("the key 'pot' is missing. Add it, in dollars.", index, "pot")
        pot = play.pot if pot is None else pot
        if not 0 < pot <= MAX_POT:
            raise InputError(
                f"{format_value(pot)} must be above 0, and at most {MAX_POT:g}.", index, "pot"
            )
        plays.append(GamePlay(play.setting_index, pot, play.action, play.reply, play.error))
    return list(settings), plays


def _parse_setting(situation: GameSituation) -> tuple[GameSetting, float]:
    """Return the setting and its default pot, which is 0 for a built-in game."""
    with prefix_error_path("game"):
        raw_game = situation["game"]
        roles, pot = (
            (_find_built_in_game(raw_game), 0.0)
            if isinstance(raw_game, str)
            else _parse_payoff_tables(raw_game)
        )
    role = _resolve_role(roles, situation)
    game, is_role_inferred = roles[role], "role" not in situation and "player" not in roles
    mind: dict[str, Any] = dict(situation.get("mind", {}))
    is_post_choice = mind.pop("when", "before") == "after"
    setting = GameSetting(
        game,
        situation.get("visibility", 1.0),
        situation.get("lesion"),
        tuple(sorted(mind.items())),
        is_post_choice,
        role if is_role_inferred else None,
    )
    if setting.lesion and not setting.is_rated_game:
        raise InputError(
            f"lesion {format_value(setting.lesion)} was fitted for split-or-steal only. "
            "Remove `lesion`.",
            "lesion",
        )
    return setting, pot


def _parse_actions(situation: GameSituation, game: Game) -> tuple[int, int, InputError | None]:
    try:
        action = (
            _parse_action(situation["player"], game.actions, "player")
            if "player" in situation
            else UNKNOWN_ACTION
        )
        if "opponent" not in situation:
            return action, UNKNOWN_ACTION, None
        return action, _parse_action(situation["opponent"], game.replies, "opponent"), None
    except InputError as error:
        return 0, 0, error


@lru_cache(maxsize=64)
def _find_built_in_game(name: str) -> dict[str, Game]:
    normalized_name = re.sub(
        r"[\s_]+", "-", re.sub("['\N{RIGHT SINGLE QUOTATION MARK}]", "", normalize_text(name))
    )
    if normalized_name not in BUILT_IN_GAMES:
        raise InputError(
            f"{format_unknown_name('game', name, BUILT_IN_GAMES)} Or give payoff tables."
        )
    return BUILT_IN_GAMES[normalized_name]


def _parse_payoff_tables(raw_game: Any) -> tuple[dict[str, Game], float]:
    """Return the game by role, and its default pot: the largest sum of absolute payoffs."""
    tables = validate_input(PayoffTables, raw_game)
    sides = {"player": tables["player"], "opponent": tables["opponent"]}
    actions, replies = (tuple(map(to_category_label, side["actions"])) for side in sides.values())
    for (name, side), names in zip(sides.items(), [actions, replies], strict=True):
        if len(set(map(normalize_text, names))) < len(names):
            raise InputError(
                f"two actions have the same name in {format_list(names)}. Rename one.",
                name,
                "actions",
            )
        row_lengths = [len(row) for row in side["payoffs"]]
        if row_lengths != [len(replies)] * len(actions):
            raise InputError(
                f"expected {len(actions)} rows ({format_list(actions)}) of {len(replies)} numbers "
                f"({format_list(replies)}), but the row lengths are {row_lengths}.",
                name,
                "payoffs",
            )
    payoffs = np.array([side["payoffs"] for side in sides.values()])
    pot = float(np.abs(payoffs).sum(axis=0).max())
    if pot == 0:
        raise InputError("every payoff is 0, so nothing is at stake.")
    player_payoffs, opponent_payoffs = (
        tuple(map(tuple, table)) for table in (payoffs / pot).tolist()
    )
    game = Game(actions, replies, player_payoffs, opponent_payoffs, tables.get("first"))
    return {"player": game, "opponent": game.swapped}, pot


def _resolve_role(roles: dict[str, Game], situation: GameSituation) -> str:
    """Return the specified role, or else the first role that best matches the actions."""
    if "role" in situation:
        if normalize_text(situation["role"]) not in roles:
            raise InputError(format_unknown_name("role", situation["role"], roles), "role")
        return normalize_text(situation["role"])

    def count_matching_actions(role: str) -> int:
        game = roles[role]
        sides = [(situation.get("player"), game.actions), (situation.get("opponent"), game.replies)]
        return sum(
            normalize_text(to_category_label(action)) in map(normalize_text, options)
            for action, options in sides
        )

    return "player" if "player" in roles else max(roles, key=count_matching_actions)


def _parse_action(raw_action: object, options: Sequence[str], side: str) -> int:
    normalized_options = [normalize_text(option) for option in options]
    if normalize_text(to_category_label(raw_action)) not in normalized_options:
        raise InputError(format_unknown_name("action", raw_action, options), side)
    return normalized_options.index(normalize_text(to_category_label(raw_action)))
