"""The agents theory for scenarios, whose situation gives a world, an observer and a history."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from laytheory.agents.appraisal.definitions import AppraisalStyle
from laytheory.agents.appraisal.reactions import BranchAppraisals
from laytheory.agents.beliefs.filter import FilterState, ObservedEvent
from laytheory.agents.beliefs.observers import create_observer
from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.agents.emotions import narration
from laytheory.agents.emotions.prediction import EmotionForecast, build_emotion_table
from laytheory.agents.planning.decision import Decision, compute_decision
from laytheory.agents.world.api import World
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import WorldModel
from laytheory.core.cases import Case, Situation, collect_cue_notes
from laytheory.core.composition import ComposedTheory
from laytheory.core.evidence import Cue, Evidence
from laytheory.core.unknowns import has_no_alternatives
from laytheory.theories.agents.appraiser import NO_EVENTS_NOTE, AgentsAppraiser, ReplayResult
from laytheory.theories.agents.schema import AgentsSituation
from laytheory.utils.errors import (
    InputError,
    format_list,
    format_unknown_name,
    format_value,
    prefix_error_path,
)
from laytheory.utils.files import FileResolver
from laytheory.utils.validation import validate_input

_MAX_CACHED_REPLAYS = 64
# This replaces the zero probability that the observer gave to a turn that corrects a false belief.
_CORRECTED_EVENT_PROBABILITY = 1e-9


class HistoryAppraiser(AgentsAppraiser):
    """An appraiser that replays the `history` of each situation.

    The emotion table comes from the world of `first_situation`, and the other situations' worlds
    must have the same table.
    """

    def __init__(
        self,
        preset: str | None,
        first_situation: Situation,
        file_resolver: FileResolver,
        resolve_cue: Callable[[Any], Cue],
    ) -> None:
        self._preset = preset
        self._file_resolver = file_resolver
        self._resolve_cue = resolve_cue
        self._worlds: dict[object, World] = {}
        # A plan's options share one history, whose `id` is part of the key. Each entry holds a
        # reference to the history so that the `id` cannot be reused.
        self._replay_cache: dict[object, tuple[object, ReplayResult]] = {}
        with prefix_error_path("situation", "world"):
            world = self._load_world(_find_first_world(first_situation))
            self._style = world.model.get_appraisal_style(preset)
            super().__init__(build_emotion_table(world, self._style, preset))

    def replay_situation(self, situation: Situation) -> ReplayResult:
        spec = validate_input(AgentsSituation, situation)
        with prefix_error_path("world"):
            world = self._load_world(spec["world"])
        model = world.model
        if not _has_same_emotion_table(model.get_appraisal_style(self._preset), self._style):
            raise InputError(
                "the situations' worlds define different emotions. Give them the same table.",
                "world",
            )
        with prefix_error_path("observer"):
            observer_mind = model.get_mind(spec["observer"])
        with prefix_error_path("about"):
            about = _resolve_target_agent(model, observer_mind, spec.get("about"))
        history = situation.get("history")
        key = world, observer_mind, about, id(history), repr(spec.get("start"))
        if key not in self._replay_cache:
            if len(self._replay_cache) >= _MAX_CACHED_REPLAYS:
                self._replay_cache.clear()
            self._replay_cache[key] = (
                history,
                self._replay_history(world, observer_mind, about, spec),
            )
        replay = self._replay_cache[key][1]
        if "mind" not in spec:
            return replay
        with prefix_error_path("mind"):
            return replay._replace(mind=_validate_mind_name(replay, spec["mind"]))

    def absorb_cues(self, case: Case) -> Case:
        has_events = case.situation.get("history") or "one_of" in case.situation
        no_event_notes = [NO_EVENTS_NOTE] if case.evidence and not has_events else []
        return Case(
            _append_cues_to_history(case.situation, case.evidence),
            (),
            [*case.notes, *no_event_notes],
        )

    def decide(self, case: Case) -> Decision:
        """Compute the observer's decision after the history and the cues of `case`."""
        with prefix_error_path("situation"):
            if not has_no_alternatives(case.situation):
                raise InputError(
                    "decide does not accept `one_of`. Express the uncertainty in the world's minds."
                )
            if "action" in case.situation:
                raise InputError(
                    f"decide chooses the action itself. "
                    f"Remove {format_value(case.situation['action'])}.",
                    "action",
                )
            case = self.absorb_cues(case)
            replay = self.replay_situation(case.situation)
            filter_state = replay.condition_on_mind()
            with prefix_error_path("history"):
                return compute_decision(
                    replay.prepare_observer_turn(filter_state), [*case.notes, *replay.notes]
                )

    def _load_world(self, source: Any) -> World:
        if isinstance(source, World):
            return source
        is_path = isinstance(source, str | os.PathLike)
        if (key := str(source) if is_path else id(source)) not in self._worlds:
            world = (
                World.load(self._file_resolver.resolve_path(source))
                if is_path
                else World.from_data(source)
            )
            self._worlds[key] = world
        return self._worlds[key]

    def _replay_history(
        self, world: World, observer_mind: Mind, about: str, spec: AgentsSituation
    ) -> ReplayResult:
        """Update the observer's belief with each turn of the history, and with that turn's cues."""
        model, observer = world.model, create_observer(world.solver, observer_mind)
        with prefix_error_path("start"):
            world_states = WorldStateDistribution.from_start(
                world.solver, model.features.parse_values(spec.get("start", {}))
            )
            filter_state = observer.create_initial_state(world_states)
        forecast = EmotionForecast(
            BranchAppraisals(filter_state, about, model.get_appraisal_style(self._preset)),
            self.table,
        )
        notes, log_probability, update_log = [], 0.0, _BeliefUpdateLog(filter_state, about)
        for turn_index, entry in enumerate(spec.get("history") or ()):
            with prefix_error_path("history", turn_index):
                actor, reported_event = _parse_event(model, world_states.actor, entry)
                filter_state = observer.prepare_for_turn(filter_state, world_states, actor)
                world_states = world_states.apply_action(
                    actor, reported_event.action, reported_event.features
                )
                observed_event = observer.observe_turn(
                    filter_state.solver.model, world_states, actor, reported_event.action
                )
                notes += _list_hidden_detail_notes(
                    filter_state, model.agents[actor], reported_event, observed_event
                )
                filter_state = filter_state.apply_event(observed_event)
                update_log.add(filter_state, narration.describe_turn(filter_state))
                log_probability += math.log(
                    filter_state.event_probability or _CORRECTED_EVENT_PROBABILITY
                )
                if filter_state.was_corrected:
                    notes.append(
                        f"{observer_mind.name} had thought turn {turn_index + 1} impossible."
                    )
                if cues := self._parse_cues(entry.get("cues")):
                    turn_forecast = forecast.replace_filter_state(filter_state)
                    log_probability += turn_forecast.compute_log_likelihood(cues)
                    filter_state = turn_forecast.condition_on_cues(cues)
                    update_log.add(
                        filter_state, narration.describe_cues(about, [cue.label for cue in cues])
                    )
                    notes += collect_cue_notes(cues, self.table.rule)
        return ReplayResult(
            forecast=forecast.replace_filter_state(filter_state),
            observer=observer,
            world_states=world_states,
            notes=list(dict.fromkeys(notes)),
            log_probability=log_probability,
            belief_updates=update_log.sentences,
        )

    def _parse_cues(self, entries: Any) -> list[Evidence]:
        with prefix_error_path("cues"):
            evidence = validate_input(list[Any], entries or [])
            for index, entry in enumerate(evidence):
                if not isinstance(entry, Evidence):
                    with prefix_error_path(index):
                        cue = self._resolve_cue(entry)
                        evidence[index] = cue.evidence(self.table.scale, self._preset)
        return evidence


class AgentsTheory(ComposedTheory):
    """The agents theory, which supports `decide` in addition to the other verbs."""

    appraiser: HistoryAppraiser

    @classmethod
    def from_appraiser(cls, appraiser: HistoryAppraiser) -> Self:
        """Compose `appraiser` with its emotion table and its planner."""
        return cls(appraiser, appraiser.table, planner=appraiser.planner)

    def decide(self, case: Case) -> Decision:
        """Compute the observer's decision in `case`."""
        return self.appraiser.decide(case)


class _BeliefUpdateLog:
    """Sentences that describe the latest events that changed the belief about one agent's mind."""

    def __init__(self, filter_state: FilterState, about: str) -> None:
        self._about = about
        self._marginal = self._compute_marginal(filter_state)
        self.sentences: list[str] = []

    def add(self, filter_state: FilterState, description: str) -> None:
        """Add a sentence if the event in `description` changed the belief to `filter_state`."""
        if len(self._marginal) > 1:
            previous_marginal, self._marginal = self._marginal, self._compute_marginal(filter_state)
            if sentence := narration.describe_belief_update(
                self._about, description, previous_marginal, self._marginal
            ):
                self.sentences = [*self.sentences, sentence][-narration.MAX_BELIEF_UPDATES :]

    def _compute_marginal(self, filter_state: FilterState) -> dict[Mind, float]:
        model = filter_state.solver.model
        marginal = filter_state.belief.compute_mind_marginal(model.get_agent_index(self._about))
        return {
            model.full_model.minds[mind.name]: probability for mind, probability in marginal.items()
        }


def _has_same_emotion_table(style: AppraisalStyle, other_style: AppraisalStyle) -> bool:
    return style.emotion_spec == other_style.emotion_spec and style.floor == other_style.floor


def _list_hidden_detail_notes(
    filter_state: FilterState,
    actor: str,
    reported_event: ObservedEvent,
    observed_event: ObservedEvent,
) -> list[str]:
    """List a note for each detail of `reported_event` that is hidden from the observer."""
    model = filter_state.solver.model
    hidden_details = [
        model.full_model.features.names[index]
        for index in reported_event.features
        if index in model.local_feature_indices
        and model.local_feature_indices[index] not in observed_event.features
    ]
    if reported_event.action is not None and observed_event.action is None:
        hidden_details.append(f"what {actor} did")
    return [
        f"{filter_state.mind.name} was not told {detail}, which is hidden from it."
        for detail in hidden_details
    ]


def _parse_event(
    model: WorldModel, actor: int | None, entry: Mapping[str, Any]
) -> tuple[int, ObservedEvent]:
    """Return the actor and event of a history `entry`. `actor` is None if turns are free."""
    agents = [key for key in entry if key not in ("then", "cues")]
    for key in agents:
        if key not in model.agent_indices:
            raise InputError(format_unknown_name("key", key, [*model.agents, "then", "cues"]), key)
    if actor is None:
        if len(agents) != 1:
            raise InputError(
                f"expected one agent and its action in the entry, not {format_value(dict(entry))}."
            )
        actor = model.get_agent_index(agents[0])
    expected_agent = model.agents[actor]
    if agents != [expected_agent]:
        mismatch_text = f"not {format_list(agents)}" if len(agents) == 1 else "alone in its entry"
        order = format_list(model.agents[agent] for agent in model.turns)
        raise InputError(
            f"{expected_agent} moves here, {mismatch_text}. Turns go {order}; write "
            f"{{{expected_agent}: null}} for an action that was not seen."
        )
    with prefix_error_path(expected_agent):
        action = (
            None
            if entry[expected_agent] is None
            else model.get_action_index(actor, entry[expected_agent])
        )
    with prefix_error_path("then"):
        observed_features = model.features.parse_values(
            validate_input(dict[str, Any], entry.get("then") or {})
        )
    return actor, ObservedEvent(action, observed_features)


def _append_cues_to_history(situation: Situation, cues: Sequence[Evidence]) -> Situation:
    """Append `cues` to the last entry of the history, in every alternative of `situation`.

    Malformed values are left unchanged, so that `replay_situation` rejects them.
    """

    def map_alternatives(value: Any, transform: Callable[[Any], Any]) -> Any:
        if isinstance(value, dict) and isinstance(value.get("one_of"), list):
            value = value | {
                "one_of": [
                    map_alternatives(alternative, transform) for alternative in value["one_of"]
                ]
            }
        return transform(value)

    def update_history(history: Any) -> Any:
        if not (isinstance(history, list | tuple) and history and isinstance(history[-1], dict)):
            return history
        existing_cues = history[-1].get("cues") or []
        cue_list = [*existing_cues, *cues] if type(existing_cues) is list else existing_cues
        return [*history[:-1], history[-1] | {"cues": cue_list}]

    def update_situation(alternative: Any) -> Any:
        if not isinstance(alternative, dict) or "history" not in alternative:
            return alternative
        return alternative | {"history": map_alternatives(alternative["history"], update_history)}

    return map_alternatives(dict(situation), update_situation) if cues else situation


def _find_first_world(situation: Any) -> Any:
    """Return the situation's `world`, taking the first alternative of any `one_of`."""
    world = situation.get("world", situation) if isinstance(situation, dict) else None
    if isinstance(world, dict) and isinstance(world.get("one_of"), list) and world["one_of"]:
        first_alternative = world["one_of"][0]
        return _find_first_world(first_alternative) if world is situation else first_alternative
    if world is None or world is situation:
        raise InputError(
            "the key `world` is missing. Give the path of a world file, or the world itself."
        )
    return world


def _resolve_target_agent(model: WorldModel, observer_mind: Mind, name: object) -> str:
    """Return the agent `name`, or by default the first modeled agent, or else the observer."""
    if name is not None:
        return model.agents[model.get_agent_index(name)]
    return model.agents[next(iter(observer_mind.modeled_agents), observer_mind.agent)]


def _validate_mind_name(replay: ReplayResult, name: object) -> str:
    candidates = [mind.name for mind in replay.forecast.appraisals.candidates]
    if not isinstance(name, str):
        raise InputError(f"expected the name of a mind, not {format_value(name)}.")
    if name not in candidates:
        raise InputError(format_unknown_name("mind", name, candidates))
    return name
