"""The configuration that the page loads at start-up: vocabulary, examples and limits."""

from typing import Any

from laytheory.core import lexicon
from laytheory.core.appraisals import get_glossary
from laytheory.core.scale import Scale
from laytheory.cues.rated_cue import load_built_in_cue
from laytheory.theories import event, game, lottery
from laytheory.theories.game.games import BUILT_IN_GAMES, Game
from laytheory.theories.game.situations import MAX_ACTIONS
from laytheory.utils import examples
from laytheory.utils.extras import format_install_hint, is_extra_installed
from laytheory.web.messages import MAX_BODY_BYTES
from laytheory.web.option_labels import describe_options

_WORLD_SUFFIX = ".world.yaml"


def read_bundled_worlds() -> dict[str, str]:
    """Return the text of each bundled world, keyed by its file name."""
    paths = sorted(examples.get_examples_directory().glob(f"*{_WORLD_SUFFIX}"))
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def build_page_config() -> dict[str, Any]:
    """Return the content of `/offers.json`."""
    word_cue = load_built_in_cue("said", None)
    examples_directory = examples.get_examples_directory()
    return {
        "words": sorted(word_cue.values),
        "emotions": {"lottery": word_cue.scale.emotions, "game": lexicon.GAME_EMOTIONS},
        "glossaries": {
            "lottery": get_glossary(lottery.load_theory(None)).to_data(),
            "game": get_glossary(game.load_theory(None)).to_data(),
            "event": {"appraisals": _describe_event_appraisals()},
        },
        "event_scales": {
            readout: _describe_scale(event.load_theory(readout).scale) for readout in event.READOUTS
        },
        "games": {
            name: {role: _describe_game(table) for role, table in roles.items()}
            for name, roles in BUILT_IN_GAMES.items()
        },
        "most_actions": MAX_ACTIONS,
        "worlds": {
            name.removesuffix(_WORLD_SUFFIX): text for name, text in read_bundled_worlds().items()
        },
        "ratings": (examples_directory / "exams.csv").read_text(encoding="utf-8"),
        "missing": {
            extra: format_install_hint(extra)
            for extra in ("text", "vision", "vision-full")
            if not is_extra_installed(extra)
        },
        "largest_body": MAX_BODY_BYTES,
        "options": describe_options(),
    }


def _describe_game(table: Game) -> dict[str, Any]:
    """Return a game under the keys that the page uses and stores."""
    return {
        "actions": table.actions,
        "replies": table.replies,
        "own": table.player_payoffs,
        "other": table.opponent_payoffs,
        "first": table.first,
    }


def _describe_event_appraisals() -> dict[str, dict[str, str]]:
    """Return each appraisal's label and definition, and its phrases for high and low values."""
    return {
        name: {
            "label": appraisal.label,
            "definition": appraisal.definition,
            "higher": appraisal.as_driver(1),
            "lower": appraisal.as_driver(-1),
        }
        for name, appraisal in get_glossary(event.load_theory(event.READOUTS[0])).appraisals.items()
    }


def _describe_scale(scale: Scale) -> dict[str, Any]:
    return {"emotions": scale.emotions, "low": scale.levels[0], "high": scale.levels[-1]}
