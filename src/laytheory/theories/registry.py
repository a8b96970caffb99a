"""The registry of built-in theories, by name."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from laytheory.core.cases import Situation
from laytheory.core.composition import Appraiser
from laytheory.core.evidence import Cue
from laytheory.core.theory import Theory
from laytheory.theories import event, game, lottery
from laytheory.theories.agents.schema import AgentsSituation
from laytheory.theories.event.situations import EventSituation
from laytheory.theories.game.situations import GameSituation
from laytheory.theories.lottery.wheels import LotterySituation
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.files import FileResolver


class ResourceResolver(FileResolver, Protocol):
    """A resolver of the files and cues that a situation refers to."""

    def resolve_cue(self, entry: Any) -> Cue:
        """Return the cue that `entry`, one element of a list of cues, specifies."""


class TheoryRequest(NamedTuple):
    """The scenario settings that select a theory's variant, with the first situation."""

    preset: str | None
    readout: str | None
    situation: Situation
    resources: ResourceResolver


class BuiltInTheory(NamedTuple):
    """The schema and loaders of one built-in theory.

    Attributes:
        situation_schema: The TypedDict that validates the theory's situations.
        load: Builds the theory for a request.
        readouts: The valid values of a scenario's `readout`, or empty if there is only one readout.
        defining_variables: The variables that determine the theory itself, such as its emotions.
            Situations run in one batch only if they agree on these variables.
        load_appraiser: Returns the appraiser for a preset. None if users cannot fit their own
            readouts to this theory.
    """

    situation_schema: type
    load: Callable[[TheoryRequest], Theory]
    readouts: tuple[str, ...] = ()
    defining_variables: tuple[str, ...] = ()
    load_appraiser: Callable[[str | None], Appraiser] | None = None


def _load_agents_theory(request: TheoryRequest) -> Theory:
    from laytheory.theories.agents.history_appraiser import AgentsTheory, HistoryAppraiser

    resources = request.resources
    return AgentsTheory.from_appraiser(
        HistoryAppraiser(request.preset, request.situation, resources, resources.resolve_cue)
    )


def _load_event_theory(request: TheoryRequest) -> Theory:
    if request.preset:
        raise InputError(
            "the event theory has no published model, so preset "
            f"{format_value(request.preset)} does not apply. Remove `preset`.",
            "preset",
        )
    return event.load_theory(request.readout or event.READOUTS[0])


THEORIES = {
    "lottery": BuiltInTheory(
        LotterySituation,
        lambda request: lottery.load_theory(request.preset),
        load_appraiser=lambda preset: lottery.load_theory(preset).appraiser,
    ),
    "game": BuiltInTheory(
        GameSituation,
        lambda request: game.load_theory(request.preset),
        load_appraiser=lambda preset: game.load_theory(None).appraiser,
    ),
    "agents": BuiltInTheory(AgentsSituation, _load_agents_theory, defining_variables=("world",)),
    "event": BuiltInTheory(
        EventSituation,
        _load_event_theory,
        readouts=event.READOUTS,
        load_appraiser=lambda preset: event.load_theory("choice").appraiser,
    ),
}


def find_built_in_theory(name: object) -> BuiltInTheory | None:
    """Return the registry entry for `name`, ignoring case, or None if there is none."""
    return THEORIES.get(name.strip().casefold()) if isinstance(name, str) else None
