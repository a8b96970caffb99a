"""The immutable state of a scene: the true world state, and each real mind's state."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, NotRequired, Self, TypedDict

import numpy as np

from laytheory.agents.appraisal.definitions import AppraisalStyle
from laytheory.agents.appraisal.reactions import BranchAppraisals
from laytheory.agents.beliefs.filter import FilterState
from laytheory.agents.beliefs.observers import Observer
from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.agents.emotions.emotion_table import EmotionTable
from laytheory.agents.emotions.prediction import EmotionForecast, compute_mask_probabilities
from laytheory.agents.world.features import WorldError
from laytheory.core.evidence import Evidence
from laytheory.core.scale import Scale
from laytheory.scenes.affect import Affect, AffectDynamics
from laytheory.scenes.frame_aggregation import FrameAggregate
from laytheory.scenes.timeline import BeliefsByObserver

# The appraisal of a turn is deferred until its emotions are requested, for at most this many turns.
_MAX_PENDING_TURNS = 32
_MAX_PENDING_FREE_TURNS = 6


class EmotionModel(NamedTuple):
    """An appraisal style, with the table that maps its appraisals to emotions."""

    style: AppraisalStyle
    table: EmotionTable


class ObservedReaction(NamedTuple):
    """The observations of one agent's reaction to the last turn.

    Attributes:
        cues: The evidence of each cue passed to `Scene.perceive`.
        frames: The aggregate of the frames passed to `Scene.watch`.
        frame_evidence: The evidence of `frames`, which is empty or has one element.
    """

    cues: Sequence[Evidence] = ()
    frames: FrameAggregate = FrameAggregate()
    frame_evidence: Sequence[Evidence] = ()

    @property
    def evidence(self) -> list[Evidence]:
        return [*self.cues, *self.frame_evidence]

    def replace_frames(
        self, frames: FrameAggregate, scale: Scale, preset: str | None
    ) -> ObservedReaction:
        """Return a copy with the aggregate `frames` and its evidence on `scale`."""
        frame_evidence = [frames.cue.evidence(scale, preset)] if frames.weight else []
        return ObservedReaction(cues=self.cues, frames=frames, frame_evidence=frame_evidence)


class Character:
    """The properties of a real mind that are constant during a scene.

    Attributes:
        affect_dynamics: By agent name, the dynamics of this mind and those of the mind with the
            highest prior for each agent that it models.
    """

    def __init__(self, observer: Observer, emotion_model: EmotionModel, fade: float) -> None:
        self.observer, self.mind, self.emotion_model = observer, observer.mind, emotion_model
        agents = observer.solver.model.full_model.agents
        self.agent = agents[observer.mind.agent]
        minds = {observer.mind.agent: observer.mind}
        for agent in observer.mind.modeled_agents:
            prior = observer.mind.believes[agent]
            minds[agent] = max(prior, key=prior.__getitem__)
        self.affect_dynamics = {
            agents[agent]: AffectDynamics(minds[agent], agents, emotion_model.table.scale, fade)
            for agent in sorted(minds)
        }


class PendingTurn(NamedTuple):
    """A turn that has not been appraised yet, and the time in turns from it to the next."""

    forecast: EmotionForecast
    elapsed: float


class AffectHistory(NamedTuple):
    """An agent's affect just before the last turn, as an earlier affect and the turns since."""

    affect: Affect
    pending_turns: Sequence[PendingTurn] = ()

    def apply_pending_turns(self, dynamics: AffectDynamics) -> Affect:
        """Appraise the pending turns in order, and return the resulting affect."""
        affect = self.affect
        for forecast, elapsed in self.pending_turns:
            affect = dynamics.decay_affect(dynamics.apply_turn(affect, forecast), elapsed)
        return affect


@dataclass(frozen=True, eq=False, kw_only=True)
class CharacterState:
    """The beliefs and affect of one real mind, as of the last turn that it observed.

    Attributes:
        character: The mind's constant properties.
        emotion_model: The model with which that turn is appraised.
        pre_cue_state: The filter state after that turn, before conditioning on any reaction.
        affect_histories: The history of this agent and of each agent that it models, by name.
        reactions: The observed reactions to that turn, by agent name.
        elapsed_turns: The time since that turn, in turns.
    """

    character: Character
    emotion_model: EmotionModel
    pre_cue_state: FilterState
    affect_histories: Mapping[str, AffectHistory]
    reactions: Mapping[str, ObservedReaction] = field(default_factory=dict)
    elapsed_turns: float = 0.0

    @classmethod
    def from_start(cls, character: Character, filter_state: FilterState) -> Self:
        """Return the state before any turn, in which every agent has its initial affect."""
        histories = {
            about: AffectHistory(dynamics.initial_affect)
            for about, dynamics in character.affect_dynamics.items()
        }
        return cls(
            character=character,
            emotion_model=character.emotion_model,
            pre_cue_state=filter_state,
            affect_histories=histories,
        )

    @property
    def has_last_turn(self) -> bool:
        """Whether there is a turn to appraise. A new or just migrated scene has none."""
        return self.pre_cue_state.branches[0].action is not None

    @cached_property
    def filter_state(self) -> FilterState:
        """The filter state conditioned on every observed reaction."""
        return self.condition_on_reactions(None)

    @cached_property
    def beliefs(self) -> dict[str, dict[str, float]]:
        """The probability of each mind of each modeled agent, as `{agent: {mind: probability}}`."""
        belief, agents = self.filter_state.belief, self.filter_state.solver.model.agents
        return {
            agents[agent]: {
                mind.name: probability
                for mind, probability in belief.compute_mind_marginal(agent).items()
            }
            for agent in belief.mind.modeled_agents
        }

    @property
    def cares(self) -> dict[str, float]:
        """This mind's current care for each agent, including the effect of its bonds."""
        dynamics = self.character.affect_dynamics[self.character.agent]
        if not self.character.mind.temperament.bonds:
            return dynamics.compute_cares(dynamics.initial_affect)
        return dynamics.compute_cares(self.compute_affect(self.character.agent))

    def get_reaction(self, about: str) -> ObservedReaction:
        """Return the observed reaction of `about`, which is empty if none was observed."""
        return self.reactions.get(about, ObservedReaction())

    def condition_on_reactions(self, excluded_agent: str | None) -> FilterState:
        """Return the filter state conditioned on every reaction except that of `excluded_agent`."""
        filter_state = self.pre_cue_state
        for about, reaction in self.reactions.items():
            if about != excluded_agent:
                forecast = self.forecast_emotions(about, filter_state)
                filter_state = forecast.condition_on_cues(reaction.evidence)
        return filter_state

    def forecast_emotions(self, about: str, filter_state: FilterState) -> EmotionForecast:
        """Return the emotions of `about` in each branch of the last turn of `filter_state`."""
        return EmotionForecast(
            BranchAppraisals(filter_state, about, self.emotion_model.style),
            self.emotion_model.table,
        )

    def compute_affect(self, about: str) -> Affect:
        """Compute the current affect of `about`, appraising any pending turns."""
        dynamics = self.character.affect_dynamics[about]
        if about not in self._affect_cache:
            previous_affect = self.affect_histories[about].apply_pending_turns(dynamics)
            forecast = self.forecast_emotions(about, self.filter_state)
            if self.has_last_turn:
                self._affect_cache[about] = dynamics.apply_turn(previous_affect, forecast)
            else:
                # With no turn to appraise, the previous affect is only raised to the resting level.
                levels = np.maximum(previous_affect.levels, forecast.mean_intensities)
                self._affect_cache[about] = replace(previous_affect, levels=levels)
        return dynamics.decay_affect(self._affect_cache[about], self.elapsed_turns)

    def advance_time(self, turns: float) -> Self:
        """Return the state after `turns` more turns of time with no event."""
        next_state = replace(self, elapsed_turns=self.elapsed_turns + turns)
        # These cached properties do not depend on the elapsed time, so the copy shares them.
        vars(next_state).update(
            filter_state=self.filter_state, beliefs=self.beliefs, _affect_cache=self._affect_cache
        )
        return next_state

    def advance_turn(self, filter_state: FilterState, elapsed: float) -> CharacterState:
        """Return the state after a new turn, which took `elapsed` turns and gave `filter_state`."""
        if self.character.mind.temperament.bonds:
            filter_state = replace(
                filter_state, relationships=filter_state.relationships._replace(cares=self.cares)
            )
        histories = {
            about: self._advance_history(about, self.elapsed_turns + elapsed)
            for about in self.affect_histories
        }
        return CharacterState(
            character=self.character,
            emotion_model=self.character.emotion_model,
            pre_cue_state=filter_state,
            affect_histories=histories,
        )

    def _advance_history(self, about: str, elapsed: float) -> AffectHistory:
        """Return the history of `about`, extended by the last turn and `elapsed` turns of decay.

        Appraisal is expensive, so a turn whose emotions were never requested is queued.
        """
        dynamics, history = self.character.affect_dynamics[about], self.affect_histories[about]
        if (appraised_affect := self._affect_cache.get(about)) is not None:
            return AffectHistory(dynamics.decay_affect(appraised_affect, elapsed))
        if not self.has_last_turn:
            return AffectHistory(dynamics.decay_affect(history.affect, elapsed))

        last_turn = PendingTurn(self.forecast_emotions(about, self.filter_state), elapsed)
        history = AffectHistory(history.affect, [*history.pending_turns, last_turn])
        max_pending_turns = _MAX_PENDING_FREE_TURNS if self._has_free_turns else _MAX_PENDING_TURNS
        if len(history.pending_turns) > max_pending_turns:
            return self._dequeue_oldest_turn(about, history)
        return history

    def _dequeue_oldest_turn(self, about: str, history: AffectHistory) -> AffectHistory:
        """Remove the oldest pending turn from `history`, and advance its affect past that turn."""
        dynamics, affect = self.character.affect_dynamics[about], history.affect
        oldest_turn, *later_turns = history.pending_turns
        if self._needs_appraisal(about, later_turns):
            # An error in the world is reported when the emotions are requested, and not here.
            with suppress(WorldError):
                affect = dynamics.apply_turn(affect, oldest_turn.forecast)
        return AffectHistory(dynamics.decay_affect(affect, oldest_turn.elapsed), later_turns)

    def _needs_appraisal(self, about: str, later_turns: Sequence[PendingTurn]) -> bool:
        """Return whether the dequeued turn before `later_turns` is appraised, and not skipped.

        The mind's own turns are always appraised. Those of another agent are skipped if turns are
        free, which bounds the cost in a crowd, or if their emotions have decayed to nothing.
        """
        if about == self.character.agent:
            return True
        if self._has_free_turns:
            return False
        elapsed = sum(turn.elapsed for turn in later_turns)
        return not self.character.affect_dynamics[about].is_negligible_after(elapsed)

    @property
    def _has_free_turns(self) -> bool:
        return self.pre_cue_state.solver.model.full_model.has_free_turns

    @cached_property
    def _affect_cache(self) -> dict[str, Affect]:
        """The affect just after the last turn, for each agent whose affect has been computed."""
        return {}


class SceneState(NamedTuple):
    """The state of a whole scene.

    Attributes:
        turn: The number of turns taken so far.
        world_states: The distribution over the true state of the world.
        character_states: The state of each real mind, by agent name.
    """

    turn: int
    world_states: WorldStateDistribution
    character_states: Mapping[str, CharacterState]

    def copy_beliefs(self) -> BeliefsByObserver:
        """Return a deep copy of the beliefs of every real mind."""
        return {
            agent: {about: dict(marginal) for about, marginal in character_state.beliefs.items()}
            for agent, character_state in self.character_states.items()
        }


class Portrait(TypedDict):
    """An agent's affect, keyed by names. Only the agent's own mind provides `cares` and `shows`.

    Attributes:
        feelings: The intensity of each emotion.
        toward: For each other agent, the intensities of the emotions directed at that agent.
        mood: The mood, from -1 to 1.
        cares: The care for each agent, from -1 to 1.
        shows: The intensities that the agent's face expresses, if its mind has `hides`.
    """

    feelings: dict[str, float]
    toward: dict[str, dict[str, float]]
    mood: float
    cares: NotRequired[dict[str, float]]
    shows: NotRequired[dict[str, float]]


def build_portrait(
    character_state: CharacterState, agent: str, world_states: WorldStateDistribution
) -> Portrait:
    """Build the portrait of `agent` according to the mind of `character_state`."""
    affect = character_state.compute_affect(agent)
    table, mind = character_state.emotion_model.table, character_state.character.mind
    emotions = table.scale.emotions
    toward = {
        target: {
            name: level for name, level in zip(emotions, levels.tolist(), strict=True) if level
        }
        for target, levels in affect.toward.items()
    }
    portrait = Portrait(
        feelings=dict(zip(emotions, affect.levels.tolist(), strict=True)),
        toward={target: levels for target, levels in toward.items() if levels},
        mood=affect.mood,
    )
    if agent == character_state.character.agent:
        portrait["cares"] = character_state.cares
        if mind.hides:
            with world_states.solver.attach_error_source():
                mask_probabilities = sum(
                    probability * compute_mask_probabilities(mind, state, table.scale)
                    for state, probability in world_states.states.items()
                )
            masked = affect.levels * mask_probabilities
            expressed = affect.levels - masked + masked.max() * table.masked_expression
            portrait["shows"] = dict(zip(emotions, expressed.clip(max=1).tolist(), strict=True))
    return portrait
