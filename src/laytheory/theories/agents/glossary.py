"""The glossary of the agents theory's appraisals. The wording is model-written."""

import math
from collections.abc import Mapping

from laytheory.core.appraisals import Appraisal, Glossary

_UNIT_RANGE, _SIGNED_RANGE, _NONNEGATIVE_RANGE = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf)

APPRAISALS = (
    Appraisal("relevance", "how much it matters", "The size of the change for them.", _UNIT_RANGE),
    Appraisal("congruence", "good or bad", "1 if the change suits them, -1 if not.", _SIGNED_RANGE),
    Appraisal("control", "control", "Their best chance of putting things right next.", _UNIT_RANGE),
    Appraisal(
        "probability", "likelihood", "The chance they gave this result of the action.", _UNIT_RANGE
    ),
    Appraisal("novelty", "unexpectedness", "1 less the chance they gave the action.", _UNIT_RANGE),
    Appraisal(
        "accountability",
        "another's doing",
        "The share of the change that another freely caused.",
        _UNIT_RANGE,
    ),
    Appraisal(
        "own_accountability",
        "their own doing",
        "The share of the change that they freely caused.",
        _UNIT_RANGE,
    ),
    Appraisal("now", "gain now", "Their reward less the expected, as a share of its range."),
    Appraisal("later", "gain in prospect", "The same for the rewards that they foresee."),
    Appraisal("prospect", "outlook", "How much better the future looks than the present."),
    Appraisal(
        "feared", "loss feared", "The chance they gave to their reward falling.", _UNIT_RANGE
    ),
    Appraisal(
        "hoped", "gain hoped for", "The chance they gave to their reward rising.", _UNIT_RANGE
    ),
    Appraisal(
        "friends_gain", "friends' gain", "What those they care for gained.", _NONNEGATIVE_RANGE
    ),
    Appraisal(
        "friends_loss", "friends' loss", "What those they care for lost.", _NONNEGATIVE_RANGE
    ),
    Appraisal(
        "rivals_gain", "rivals' gain", "What those they wish ill gained.", _NONNEGATIVE_RANGE
    ),
    Appraisal("rivals_loss", "rivals' loss", "What those they wish ill lost.", _NONNEGATIVE_RANGE),
    Appraisal(
        "harm_done", "harm done", "The part of friends' loss that they caused.", _NONNEGATIVE_RANGE
    ),
    Appraisal("gain", "gain", "How much better off they are, with half if foreseen.", _UNIT_RANGE),
    Appraisal("loss", "loss", "How much worse off they are, with half if foreseen.", _UNIT_RANGE),
    Appraisal("good_ahead", "good ahead", "The good that the turn put in prospect.", _UNIT_RANGE),
    Appraisal("bad_ahead", "bad ahead", "The bad that the turn put in prospect.", _UNIT_RANGE),
    Appraisal("dashed", "hope dashed", "The good that was coming, and now is not.", _UNIT_RANGE),
    Appraisal("spared", "harm spared", "The bad that was coming, and now is not.", _UNIT_RANGE),
    Appraisal("wronged", "wronged", "The harm freely done to them or their friends.", _UNIT_RANGE),
    Appraisal("helped", "helped", "The good freely done to them or their friends.", _UNIT_RANGE),
    Appraisal("achieved", "achievement", "The good that they did for themselves.", _UNIT_RANGE),
    Appraisal(
        "blunder", "own fault", "The harm of a choice that had a better option.", _UNIT_RANGE
    ),
    Appraisal(
        "shock", "shock", "How unexpected the turn was, times how much it mattered.", _UNIT_RANGE
    ),
)


def format_goal_key(goal: str) -> str:
    """Return the name of the appraisal that holds the prediction error of `goal`."""
    return f"goal {goal}"


def build_glossary(goal_labels: Mapping[str, str]) -> Glossary:
    """Build the glossary, with one more appraisal for each goal in `goal_labels`."""
    definition = "What this goal paid, less the expected, in its reward's units."
    goal_appraisals = [
        Appraisal(format_goal_key(goal), format_goal_key(label), definition)
        for goal, label in goal_labels.items()
    ]
    return Glossary([*APPRAISALS, *goal_appraisals])
