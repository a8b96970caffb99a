"""`predict`, `explain` and `plan`, applied to the current state of a scene."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from laytheory.agents.appraisal.reactions import BranchAppraisals
from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.agents.emotions import narration
from laytheory.agents.emotions.prediction import EmotionForecast
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import WorldModel
from laytheory.core.cases import Case, Situation
from laytheory.core.composition import ComposedTheory
from laytheory.core.inference.explain import explain_cases
from laytheory.core.inference.plan import plan_cases
from laytheory.core.inference.predict import predict_cases
from laytheory.core.results.explanation import Explanation
from laytheory.core.results.plan import Plan
from laytheory.core.results.prediction import Prediction
from laytheory.core.theory import get_planner
from laytheory.scenario.plan_parser import parse_objective
from laytheory.scenario.schema import PlanRequest
from laytheory.scenes.state import CharacterState
from laytheory.scenes.timeline import TimelineEntry
from laytheory.theories.agents.appraiser import AgentsAppraiser, ReplayResult
from laytheory.utils.errors import map_error_path
from laytheory.utils.validation import validate_input


class SceneAppraiser(AgentsAppraiser):
    """An appraiser whose situations contain a precomputed `ReplayResult`."""

    def replay_situation(self, situation: Situation) -> ReplayResult:
        """Return the replay stored in `situation`."""
        return situation["replay"].replay

    def absorb_cues(self, case: Case) -> Case:
        """Return `case` unchanged, because a scene conditions on its cues before it plans."""
        return case


class _OpaqueReplay:
    """A wrapper that stops inference from treating a `ReplayResult` tuple as a list of values."""

    def __init__(self, replay: ReplayResult) -> None:
        self.replay = replay


def predict_reaction(
    character_state: CharacterState,
    world_states: WorldStateDistribution,
    about: str,
    action: str | None,
) -> Prediction:
    """Predict the reaction of `about` to the observer's `action`, or if None to the last turn."""
    with _strip_scenario_error_path():
        if action is None:
            case = _build_case(character_state, world_states, about)
        else:
            character_state = _absorb_reactions(character_state)
            situation = _build_case(character_state, world_states, about).situation
            case = Case({**situation, "action": action})
        return predict_cases(_build_theory(character_state), [case])[0]


def explain_belief(
    character_state: CharacterState,
    world_states: WorldStateDistribution,
    about: str,
    log_entries: Sequence[TimelineEntry],
) -> Explanation:
    """Explain the observer's belief about `about`, citing the `log_entries` that changed it."""
    belief_updates = _describe_belief_updates(log_entries, character_state, about)
    case = _build_case(character_state, world_states, about, belief_updates)
    with _strip_scenario_error_path():
        return explain_cases(_build_theory(character_state), [case])[0]


def plan_actions(
    character_state: CharacterState,
    world_states: WorldStateDistribution,
    about: str,
    raw_request: Mapping[str, object],
) -> Plan:
    """Rank the observer's actions by `raw_request`, which has the keys of a scenario's `plan`."""
    request = validate_input(PlanRequest, raw_request)
    with _strip_scenario_error_path():
        character_state = _absorb_reactions(character_state)
        case = _build_case(character_state, world_states, about)
        theory = _build_theory(character_state)
        objective = parse_objective({"theory": theory, "plan": request}, get_planner(theory))
        return plan_cases(theory, [case], [objective])[0]


def _build_theory(character_state: CharacterState) -> ComposedTheory:
    return SceneAppraiser(character_state.emotion_model.table).to_theory()


def _absorb_reactions(character_state: CharacterState) -> CharacterState:
    """Return the state for a query about future turns, conditioned on every observed reaction."""
    return replace(
        character_state,
        pre_cue_state=character_state.filter_state,
        reactions={},
        emotion_model=character_state.character.emotion_model,
    )


def _build_case(
    character_state: CharacterState,
    world_states: WorldStateDistribution,
    about: str,
    belief_updates: Sequence[str] = (),
) -> Case:
    """Build the case of the last turn, with the observed reaction of `about` as its cues."""
    # A result lists every appraisal, including those that the emotion table does not use.
    style = replace(character_state.emotion_model.style, skips_unused_appraisals=False)
    replay = ReplayResult(
        forecast=EmotionForecast(
            BranchAppraisals(character_state.condition_on_reactions(about), about, style),
            character_state.emotion_model.table,
        ),
        observer=character_state.character.observer,
        world_states=world_states,
        belief_updates=belief_updates,
    )
    return Case({"replay": _OpaqueReplay(replay)}, character_state.get_reaction(about).evidence)


def _describe_belief_updates(
    entries: Sequence[TimelineEntry], character_state: CharacterState, about: str
) -> list[str]:
    """Describe the latest turns that changed the belief about the mind of `about`.

    The reaction of `about` to the last turn is excluded, because it forms the case's cues.
    """
    model = character_state.pre_cue_state.solver.model.full_model
    observer = character_state.character.agent
    relevant_entries = [entry for entry in entries if about in entry.beliefs.get(observer, {})]
    if not relevant_entries:
        return []
    beliefs = [entry.beliefs[observer][about] for entry in relevant_entries]
    filter_state = character_state.condition_on_reactions(about)
    latest_marginal = filter_state.belief.compute_mind_marginal(
        filter_state.solver.model.get_agent_index(about)
    )
    beliefs[-1] = {mind.name: probability for mind, probability in latest_marginal.items()}
    marginals = [
        {model.minds[mind]: marginal.get(mind, 0.0) for mind in beliefs[-1]} for marginal in beliefs
    ]
    sentences = []
    for entry, prior, posterior in zip(
        relevant_entries[1:], marginals, marginals[1:], strict=False
    ):
        observation_text = _describe_entry(model, character_state.character.mind, entry)
        if entry.seen and entry is not relevant_entries[-1]:
            observation_text = (
                f"{observation_text}, and {narration.describe_cues(about, entry.seen)}"
            )
        if sentence := narration.describe_belief_update(about, observation_text, prior, posterior):
            sentences.append(sentence)
    return sentences[-narration.MAX_BELIEF_UPDATES :]


def _describe_entry(model: WorldModel, observer_mind: Mind, entry: TimelineEntry) -> str:
    """Describe the event of `entry` as far as `observer_mind` could observe it."""
    if entry.agent not in model.agent_indices:
        return "things change"
    actor = model.get_agent_index(entry.agent)
    actions = [action for action in model.actions[actor] if action.name == entry.action]
    if not actions or actor in observer_mind.hidden_agents:
        return f"the result of {entry.agent}'s turn"
    return narration.describe_action(model.agents[actor], actions[0])


def _strip_scenario_error_path() -> AbstractContextManager[None]:
    """Remove from error paths the batch index and scenario keys, which a scene does not have."""
    return map_error_path(
        lambda key_path: tuple(
            step for step in key_path if isinstance(step, str) and step not in ("situation", "plan")
        )
    )
