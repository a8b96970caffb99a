"""The base appraiser of the agents theory, which appraises an observer's filter state."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from laytheory.agents.appraisal.definitions import TurnAppraisal
from laytheory.agents.beliefs.filter import FilterState, ObservedEvent
from laytheory.agents.beliefs.observers import Observer
from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.agents.emotions import narration
from laytheory.agents.emotions.emotion_table import EmotionTable, WorldMinds
from laytheory.agents.emotions.planner import EmotionPlanner
from laytheory.agents.emotions.prediction import EmotionForecast
from laytheory.agents.planning.decision import compute_decision, require_agent_turn
from laytheory.agents.world.minds import Mind
from laytheory.core.appraisals import Glossary
from laytheory.core.cases import Case, Situation
from laytheory.core.composition import Appraised, ComposedTheory
from laytheory.core.theory import Planner
from laytheory.theories.agents.glossary import build_glossary, format_goal_key
from laytheory.utils.arrays import Floats, Ints, divide_or_zero
from laytheory.utils.errors import InputError, format_value, prefix_error_path

NO_EVENTS_NOTE = "Nothing has happened yet, so every mind is at rest, and no cue tells them apart."
# The exponential of this bound is still representable as a float.
_MIN_LOG_PROBABILITY = -600.0


class ReplayResult(NamedTuple):
    """The state that results from replaying a situation's history.

    Attributes:
        forecast: The emotions of the target agent, `about`, in each branch of the last turn.
        observer: The observer whose beliefs were updated.
        world_states: The distribution over the true state of the world.
        mind: The name of the target agent's mind, if the situation specifies it.
        notes: The notes on the history.
        log_probability: The log probability of the history under the observer's beliefs.
        belief_updates: Sentences that describe what changed the belief about the target's mind.
    """

    forecast: EmotionForecast
    observer: Observer
    world_states: WorldStateDistribution
    mind: str | None = None
    notes: Sequence[str] = ()
    log_probability: float = 0.0
    belief_updates: Sequence[str] = ()

    def prepare_observer_turn(self, filter_state: FilterState | None = None) -> FilterState:
        """Prepare `filter_state`, by default the forecast's, for the observer's own turn."""
        prepared_state = self.observer.prepare_for_turn(
            filter_state or self.forecast.filter_state, self.world_states, self.observer.mind.agent
        )
        require_agent_turn(prepared_state)
        return prepared_state

    def condition_on_mind(self) -> FilterState:
        """Return the filter state, conditioned on `mind` if the situation specifies it."""
        appraisals = self.forecast.appraisals
        if self.mind is None:
            return appraisals.filter_state
        is_match = [mind.name == self.mind for mind in appraisals.minds]
        if not (weights := appraisals.filter_state.weights * is_match).any():
            raise InputError(
                f"the mind {format_value(self.mind)} and the turns of `history` cannot all be "
                "true. Remove one of them.",
                "mind",
            )
        return appraisals.filter_state.replace_weights(weights)


class _BranchWorld(NamedTuple):
    """A possible world: one mind of the target agent, in one branch of the last turn.

    A mind that the history rules out has one placeholder world, which uses branch 0.
    """

    situation: int
    replay: ReplayResult
    mind: Mind
    branch: int
    is_placeholder: bool
    prior: float
    posterior: float


class AgentsAppraiser(ABC):
    """An appraiser whose possible worlds are the branches of a situation's last turn.

    A subclass defines how a situation is replayed. `table` serves as the readout.
    """

    inferable = ("mind",)
    outcomes = ("history",)

    def __init__(self, table: EmotionTable) -> None:
        self.table = table
        # This accumulates the goals of every mind appraised so far, for the glossary.
        self._goal_labels: dict[str, str] = {}
        self._cached_planner: tuple[object, EmotionPlanner] | None = None

    @abstractmethod
    def replay_situation(self, situation: Situation) -> ReplayResult:
        """Return the state after the situation's history and before its `action`."""

    @abstractmethod
    def absorb_cues(self, case: Case) -> Case:
        """Return `case` with its cues moved into the situation, as reactions to the last turn."""

    @property
    def glossary(self) -> Glossary:
        return build_glossary(self._goal_labels)

    @property
    def planner(self) -> Planner:
        return Planner(
            absorb_cues=self.absorb_cues,
            get_exclusion_reason=self._describe_illegal_action,
            interests={
                "reward": self._compute_reward,
                "information": self._compute_information_gain,
            },
            look_ahead=self._plan_ahead,
        )

    def to_theory(self) -> ComposedTheory:
        """Compose this appraiser and its emotion table into a theory."""
        return ComposedTheory(self, self.table, planner=self.planner)

    def appraise(self, situations: Sequence[Situation]) -> Appraised:
        """Return the possible worlds of `situations`, with their weights and appraisals."""
        worlds: list[_BranchWorld] = []
        notes: dict[str, Any] = {}
        errors: dict[int, InputError] = {}
        log_probabilities = np.zeros(len(situations))
        for index, situation in enumerate(situations):
            with prefix_error_path(index):
                try:
                    replay = self._replay_with_action(situation)
                except InputError as error:
                    if error.source or error.place[:1] != ("history",):
                        raise
                    # The history may be possible in another of the case's alternatives.
                    errors[index] = error
                    replay = self.replay_situation({**situation, "history": None})
                worlds += _iter_worlds(index, replay)
            log_probabilities[index] = -np.inf if index in errors else replay.log_probability
            if index in errors:
                continue
            filter_state = replay.forecast.filter_state
            situation_notes = [*replay.notes, *filter_state.notes]
            if filter_state.branches[0].action is None:
                situation_notes.append(NO_EVENTS_NOTE)
            for note in situation_notes:
                notes.setdefault(note, np.zeros(len(situations), dtype=bool))[index] = True
        for world in worlds:
            self._goal_labels |= world.mind.goal_labels
        prior = np.array([world.prior for world in worlds])
        return Appraised(
            situation=np.array([world.situation for world in worlds]),
            prior=prior,
            appraisals=_collect_appraisals(worlds),
            variables={"mind": np.array([world.mind.name for world in worlds], dtype=object)},
            notes=notes,
            support=_compute_support(situations, log_probabilities),
            refusal=errors.__getitem__,
            update=divide_or_zero(np.array([world.posterior for world in worlds]), prior),
            story=lambda index: narration.narrate_branch(
                worlds[index].replay.forecast, worlds[index].branch
            ),
            particulars=partial(_collect_world_variables, worlds),
            account=partial(_explain_belief, worlds),
            detail=_build_world_minds(worlds, len(self.table.formulas)),
        )

    def _replay_with_action(self, situation: Situation) -> ReplayResult:
        """Replay the situation's history, and then its `action` if it has one."""
        replay = self.replay_situation(situation)
        forecast = replay.forecast
        if "action" in situation:
            with prefix_error_path("action"):
                filter_state = replay.prepare_observer_turn()
                forecast = forecast.replace_filter_state(
                    filter_state.apply_event(
                        ObservedEvent(_get_action_index(filter_state, situation), {})
                    )
                )
        # Evaluating the intensities here gives any error the path of this situation.
        _ = forecast.intensities
        return replay._replace(forecast=forecast)

    def _describe_illegal_action(self, situation: Situation) -> str | None:
        """Return the reason for excluding the situation's `action` from a plan, or None."""
        # Appraisal raises the same error later, where its path is known.
        with suppress(InputError):
            filter_state = self.replay_situation(situation).prepare_observer_turn()
            legal_actions = filter_state.solver.run_job(
                lambda lookahead: lookahead.list_legal_actions(filter_state.belief),
                filter_state.mind,
            )
            if _get_action_index(filter_state, situation) not in legal_actions:
                return f"{situation['action']} was left out: it is not legal here."
        return None

    def _compute_reward(self, situation: Situation) -> float:
        replay = self.replay_situation(situation)
        filter_state = replay.prepare_observer_turn(replay.condition_on_mind())
        actions = filter_state.solver.model.actions[filter_state.mind.agent]
        return compute_decision(filter_state).q[
            actions[_get_action_index(filter_state, situation)].name
        ]

    def _compute_information_gain(self, situation: Situation) -> float:
        replay = self._replay_with_action(situation)
        return 0.0 if replay.mind else replay.forecast.compute_information_gain()

    def _plan_ahead(self, situation: Situation, goal: Floats, turns: int) -> tuple[float, str]:
        """Evaluate the situation's `action` against `goal` with a lookahead of `turns` turns."""
        replay = self.replay_situation(situation)
        filter_state = replay.prepare_observer_turn(replay.condition_on_mind())
        # The options of one plan share one search.
        key = replay.forecast, replay.mind, goal.tobytes(), turns
        if not self._cached_planner or self._cached_planner[0] != key:
            self._cached_planner = key, EmotionPlanner(replay.forecast, goal, filter_state)
        return self._cached_planner[1].evaluate_action(
            _get_action_index(filter_state, situation), turns
        )


def _get_action_index(filter_state: FilterState, situation: Situation) -> int:
    return filter_state.solver.model.get_action_index(
        filter_state.mind.agent, situation.get("action")
    )


def _iter_worlds(situation_index: int, replay: ReplayResult) -> Iterator[_BranchWorld]:
    """Yield the worlds of one situation, dividing each mind's prior among its branches."""
    appraisals = replay.forecast.appraisals
    by_mind = (appraisals.membership * appraisals.filter_state.weights).tolist()
    for (mind, prior), weights in zip(appraisals.candidates.items(), by_mind, strict=True):
        if replay.mind not in (None, mind.name):
            continue
        # A specified mind is certain. Dividing its weights by its prior keeps it comparable with
        # the other minds that a `one_of` may list.
        mind_prior, weight_scale = (1.0, 1 / (prior or 1)) if replay.mind else (prior, 1.0)
        create_world = partial(_BranchWorld, situation=situation_index, replay=replay, mind=mind)
        if not (total := sum(weights)):
            yield create_world(branch=0, is_placeholder=True, prior=mind_prior, posterior=0.0)
        for branch_index, weight in enumerate(weights):
            if weight:
                yield create_world(
                    branch=branch_index,
                    is_placeholder=False,
                    prior=mind_prior * weight / total,
                    posterior=weight * weight_scale,
                )


def _compute_support(situations: Sequence[Situation], log_probabilities: Floats) -> Floats:
    """Compute each history's probability relative to the likeliest history of the same length.

    The result has shape `[situation]`. The absolute probability of a long history underflows, and
    only histories of equal length are comparable.
    """
    possible_indices = np.flatnonzero(np.isfinite(log_probabilities))
    lengths = np.array(
        [len(situations[index].get("history") or ()) for index in possible_indices.tolist()]
    )
    support = np.zeros(len(situations))
    for length in set(lengths.tolist()):
        group_indices = possible_indices[lengths == length]
        group_log_probabilities = log_probabilities[group_indices]
        log_ratios = group_log_probabilities - group_log_probabilities.max()
        support[group_indices] = np.exp(np.maximum(log_ratios, _MIN_LOG_PROBABILITY))
    return support


def _collect_appraisals(worlds: Sequence[_BranchWorld]) -> dict[str, Floats]:
    """Return each appraisal and each goal's prediction error, as arrays of shape `[world]`."""
    rows, by_goal = [], []
    for world in worlds:
        appraisals = world.replay.forecast.appraisals
        rows.append(appraisals.directed_appraisals[world.branch].appraisal)
        by_goal.append(appraisals.impacts[world.branch].compute_goal_prediction_errors())
    goals = dict.fromkeys(goal for world in worlds for goal in world.mind.goals)
    return dict(zip(TurnAppraisal._fields, np.array(rows).T, strict=True)) | {
        format_goal_key(goal): np.array(
            [prediction_errors.get(goal, 0.0) for prediction_errors in by_goal]
        )
        for goal in goals
    }


def _build_world_minds(worlds: Sequence[_BranchWorld], emotion_count: int) -> WorldMinds:
    mind_ids: dict[tuple[int, Mind], int] = {}
    mask_probabilities = np.zeros((len(worlds), emotion_count))
    for index, world in enumerate(worlds):
        mind_ids.setdefault((world.situation, world.mind), len(mind_ids))
        if (branch_probabilities := world.replay.forecast.mask_probabilities) is not None:
            mask_probabilities[index] = branch_probabilities[world.branch]
    return WorldMinds(
        mind_ids=np.array([mind_ids[world.situation, world.mind] for world in worlds]),
        weights=np.array([world.prior for world in worlds]),
        mask_probabilities=mask_probabilities if mask_probabilities.any() else None,
    )


def _collect_world_variables(worlds: Sequence[_BranchWorld], index: int) -> dict[str, Any] | None:
    world = worlds[index]
    if world.is_placeholder:
        return None
    return narration.collect_branch_variables(world.replay.forecast, world.branch)


def _explain_belief(
    worlds: Sequence[_BranchWorld],
    world_indices: Ints,
    prior_weights: Floats,
    posterior_weights: Floats,
    cues: Sequence[str],
) -> list[str]:
    """Return sentences that explain the belief about the target agent's mind.

    `prior_weights` and `posterior_weights` are the weights of the worlds at `world_indices` before
    and after the case's `cues`.
    """
    case_worlds = [worlds[index] for index in world_indices.tolist()]
    replay = case_worlds[0].replay
    if any(world.replay.forecast is not replay.forecast for world in case_worlds):
        return []  # The case's alternatives have different histories.
    agent = replay.forecast.appraisals.about
    prior, posterior = dict[Mind, float](), dict[Mind, float]()
    for world, prior_weight, posterior_weight in zip(
        case_worlds, prior_weights.tolist(), posterior_weights.tolist(), strict=True
    ):
        prior[world.mind] = prior.get(world.mind, 0.0) + prior_weight
        posterior[world.mind] = posterior.get(world.mind, 0.0) + posterior_weight
    sentences = list(replay.belief_updates)
    if cues and len(prior) > 1:
        cue_text = narration.describe_cues(agent, cues)
        no_update_text = (
            f"Seen: {cue_text}. That fits each mind about equally, so the belief did not move."
        )
        sentences.append(narration.describe_expected_emotions(replay.forecast))
        sentences.append(
            narration.describe_belief_update(agent, cue_text, prior, posterior) or no_update_text
        )
    return sentences
