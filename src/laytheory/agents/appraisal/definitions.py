"""The appraisal variables, and the settings that control their computation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from laytheory.agents.world.expressions import CompiledTerm
from laytheory.agents.world.features import CompilationScope, StateFeatures
from laytheory.agents.world.mind_parsing import parse_bounded_number
from laytheory.agents.world.schema import AppraisalSpec


class TurnAppraisal(NamedTuple):
    """The appraisals of one turn by one mind, as defined in docs/appraisal.md."""

    relevance: float = 0.0
    congruence: float = 0.0
    control: float = 0.0
    probability: float = 1.0
    novelty: float = 0.0
    accountability: float = 0.0
    own_accountability: float = 0.0
    now: float = 0.0
    later: float = 0.0
    prospect: float = 0.0
    feared: float = 0.0
    hoped: float = 0.0
    friends_gain: float = 0.0
    friends_loss: float = 0.0
    rivals_gain: float = 0.0
    rivals_loss: float = 0.0
    harm_done: float = 0.0
    gain: float = 0.0
    loss: float = 0.0
    good_ahead: float = 0.0
    bad_ahead: float = 0.0
    dashed: float = 0.0
    spared: float = 0.0
    wronged: float = 0.0
    helped: float = 0.0
    achieved: float = 0.0
    blunder: float = 0.0
    shock: float = 0.0


# Each of these appraisals targets another agent, as does any emotion that it contributes to.
DIRECTED_APPRAISALS = (
    "accountability",
    "friends_gain",
    "friends_loss",
    "rivals_gain",
    "rivals_loss",
    "harm_done",
    "wronged",
    "helped",
)

_PRESETS: dict[str | None, AppraisalSpec] = {
    None: {
        "utility": "immediate",
        "baseline": "expected",
        "relevance": "spread",
        "probability": "own",
        "floor": 0.1,
    },
    "paper": {
        "utility": "lookahead",
        "baseline": "expected",
        "relevance": "size",
        "probability": "joint",
        "floor": 0.5,
    },
}
_SCOPE = CompilationScope(StateFeatures(dict.fromkeys(TurnAppraisal._fields)), ("appraisal",))


@dataclass(frozen=True, eq=False, kw_only=True)
class AppraisalStyle:
    """The settings that control how turns are appraised.

    The last four settings differ from their defaults only for the last turn of a scene that was
    saved in format version 1.

    Attributes:
        floor: The share of probability that is distributed uniformly over the emotions.
        emotion_terms: The world's custom emotion table, compiled from `emotion_spec`, or None.
        skips_unused_appraisals: Whether to skip appraisals that cannot affect the built-in table.
        repeats_terminal_reward: Whether `prospect` counts a terminal state's reward at every
            remaining turn of the horizon.
        compares_others_to_baseline: Whether another agent's outcome is measured from its baseline
            reward instead of its previous reward. Only the mind's own harm is then attributed.
        ignores_wrongs: Whether `friends_gain` and `friends_loss` apply even when the mind was
            wronged.
        forces_full_round: Whether `uses_full_round` is true for every `utility`.
    """

    utility: str
    baseline: str
    relevance: str
    probability: str
    floor: float
    emotion_terms: Mapping[str, CompiledTerm] | None
    emotion_spec: Mapping[str, Any] | None
    skips_unused_appraisals: bool = False
    repeats_terminal_reward: bool = True
    compares_others_to_baseline: bool = False
    ignores_wrongs: bool = False
    forces_full_round: bool = False

    @property
    def uses_full_round(self) -> bool:
        """Whether `control` simulates all turns up to the mind's next, beyond its horizon."""
        return self.utility == "lookahead" or self.forces_full_round

    @property
    def has_migration_settings(self) -> bool:
        """Whether any of the four migration settings differs from its default."""
        return (
            not self.repeats_terminal_reward
            or self.compares_others_to_baseline
            or self.ignores_wrongs
            or self.forces_full_round
        )


def parse_appraisal_style(spec: AppraisalSpec, preset: str | None) -> AppraisalStyle:
    """Return the settings of `preset`, overridden by the world's `spec`."""
    settings = _PRESETS[preset] | spec
    return AppraisalStyle(
        utility=settings["utility"],
        baseline=settings["baseline"],
        relevance=settings["relevance"],
        probability=settings["probability"],
        floor=parse_bounded_number(_SCOPE.descend("floor"), settings["floor"], 0, 1),
        emotion_terms=compile_emotion_terms(spec["emotions"]) if "emotions" in spec else None,
        emotion_spec=spec.get("emotions"),
    )


def compile_emotion_terms(emotion_spec: Mapping[str, Any]) -> dict[str, CompiledTerm]:
    """Compile each emotion's expression to a function of a `TurnAppraisal`."""
    return {
        name: _SCOPE.descend("emotions", name).compile_numeric(expression)
        for name, expression in emotion_spec.items()
    }
