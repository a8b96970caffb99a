"""The log of a scene's events, and the timeline of beliefs that is built from it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from laytheory.core.results.result import Result
from laytheory.utils.display import DisplayPart, TextTable

MAX_LOG_ENTRIES = 1000

# The keys are, from the outside in: the observer, the observed agent, and that agent's mind.
BeliefsByObserver = dict[str, dict[str, dict[str, float]]]


class TimelineEntry(NamedTuple):
    """One event, with the beliefs after its observed reactions. Turn 0 is the start.

    Attributes:
        turn: The number of turns taken, including this one.
        agent: The agent that acted, or None for the start and for an external change.
        action: The action's name or the external change. It is None if unknown, and at the start.
        seen: The labels of the cues that were perceived after the event.
        beliefs: The observers' beliefs.
    """

    turn: int
    agent: str | None
    action: str | None
    seen: list[str]
    beliefs: BeliefsByObserver

    @property
    def label(self) -> str:
        """The event and its cues, as one line of text."""
        action_text = (
            f"{self.agent}: {self.action or '?'}" if self.agent else self.action or "start"
        )
        return ", ".join([action_text, *self.seen])


class TimelineLog:
    """The latest `MAX_LOG_ENTRIES` entries of a scene.

    The first entry has the beliefs of every real mind. Each later entry has only those of the minds
    that observed its event.
    """

    def __init__(self, entries: Iterable[TimelineEntry]) -> None:
        self.entries = deque(entries)
        # `add` mutates the first entry's beliefs, so they must not be shared with another log.
        self.entries[0] = self.entries[0]._replace(beliefs=dict(self.entries[0].beliefs))

    def add(self, entry: TimelineEntry) -> None:
        """Append `entry`, and merge the oldest entry into the next if the log is full."""
        self.entries.append(entry)
        if len(self.entries) > MAX_LOG_ENTRIES:
            beliefs = self.entries.popleft().beliefs
            beliefs.update(self.entries[0].beliefs)
            self.entries[0] = self.entries[0]._replace(beliefs=beliefs)

    def amend_last_entry(self, cue_labels: list[str], beliefs: BeliefsByObserver) -> None:
        """Replace the cue labels of the last entry, and merge `beliefs` into its beliefs."""
        last_entry = self.entries[-1]
        self.entries[-1] = last_entry._replace(
            seen=cue_labels, beliefs=last_entry.beliefs | beliefs
        )

    def to_timeline(self) -> Timeline:
        """Return a timeline in which every entry has the beliefs of every real mind."""
        entries: list[TimelineEntry] = []
        beliefs: BeliefsByObserver = {}
        for entry in self.entries:
            beliefs = beliefs | entry.beliefs
            entries.append(entry._replace(beliefs=beliefs))
        return Timeline(entries)


@dataclass(frozen=True, repr=False, eq=False)
class Timeline(Result):
    """The beliefs of each real mind about the other agents' minds, turn by turn."""

    entries: list[TimelineEntry]

    @property
    def series(self) -> dict[tuple[str, str], dict[str, list[float]]]:
        """The probabilities of each mind over time, by `(observer, agent)`.

        Agents with only one candidate mind are omitted.
        """
        return {
            (observer, agent): {
                mind: [
                    entry.beliefs.get(observer, {}).get(agent, {}).get(mind, 0.0)
                    for entry in self.entries
                ]
                for mind in minds
            }
            for observer, agents in self.entries[-1].beliefs.items()
            for agent, minds in agents.items()
            if len(minds) > 1
        }

    def to_data(self) -> list[dict[str, Any]]:
        return [entry._asdict() for entry in self.entries]

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {
                "turn": entry.turn,
                "event": entry.label,
                "observer": observer,
                "about": target,
                "mind": mind,
                "probability": probability,
            }
            for entry in self.entries
            for observer, agents in entry.beliefs.items()
            for target, minds in agents.items()
            for mind, probability in minds.items()
        ]

    def to_display_parts(self) -> list[DisplayPart]:
        columns = {
            f"{observer}: {mind}": probabilities
            for (observer, _), minds in self.series.items()
            for mind, probabilities in minds.items()
        }
        rows = [
            [
                str(entry.turn),
                entry.label,
                *(f"{probabilities[index]:.3f}" for probabilities in columns.values()),
            ]
            for index, entry in enumerate(self.entries)
        ]
        return [TextTable("Beliefs over time", ["turn", "event", *columns], rows, (1,))]
