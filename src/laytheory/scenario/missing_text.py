"""Handling of scenarios whose text is missing, which need other evidence to be answered."""

from collections.abc import Mapping
from typing import Any

from laytheory.core.notes import create_no_effect_note
from laytheory.text.preprocessing import is_missing_text
from laytheory.theories.registry import THEORIES, find_built_in_theory

TEXT_KEYS = ("story", "text", "said")
MISSING_STORY_NOTE = create_no_effect_note("story", "it is missing")


def has_evidence(*scenarios: Mapping[str, Any]) -> bool:
    """Return whether any of `scenarios` has a cue, a stated variable or stories to compare."""
    for scenario in scenarios:
        situation, cues, plan = map(scenario.get, ("situation", "cues", "plan"))
        if situation and not (isinstance(situation, Mapping) and situation.keys() == {"reader"}):
            return True
        if cues is not None and not (isinstance(cues, list | tuple) and not cues):
            return True
        options = plan.get("options") if isinstance(plan, Mapping) else None
        for option in options if isinstance(options, list) else [options]:
            if isinstance(option, Mapping) and "story" in option:
                return True
    return False


def remove_missing_story(scenario: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the situation without its story, if the story is missing and other evidence remains.

    Otherwise return None, in which case the event theory rejects a missing story.
    """
    situation = scenario.get("situation", {})
    if "story" not in situation or not is_missing_text(situation["story"]):
        return None
    remaining_situation = {name: value for name, value in situation.items() if name != "story"}
    is_event = find_built_in_theory(scenario["theory"]) is THEORIES["event"]
    return (
        remaining_situation
        if is_event and has_evidence({**scenario, "situation": remaining_situation})
        else None
    )
