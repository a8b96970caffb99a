"""The handlers that the page uses to validate a world and step through its turns."""

from collections import Counter
from typing import Any

from laytheory.agents.world.api import World
from laytheory.core.cases import Case
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.schema import Scenario
from laytheory.theories.agents.history_appraiser import AgentsTheory
from laytheory.utils.documents import Document
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.validation import validate_input
from laytheory.web.messages import RequestBody, serialize_json


def handle_world(body: RequestBody) -> str:
    """Validate the world in `body`, and return its description as JSON."""
    document = Document("the world", body.content)
    with document.attach_error_source():
        return serialize_json(describe_world(document.content))


def describe_world(content: Any) -> dict[str, Any]:
    """Return a world's content, and each mind's agent and the agents that it models.

    If turns are free, `actors` lists the agents that can act.
    """
    model = World.from_data(content).model
    minds = [
        {
            "name": name,
            "agent": model.agents[mind.agent],
            "models": [
                model.agents[agent_index]
                for agent_index, believed_minds in enumerate(mind.believes)
                if believed_minds
            ],
        }
        for name, mind in model.minds.items()
    ]
    actors = (
        [model.agents[agent_index] for agent_index in model.turns]
        if model.full_model.has_free_turns
        else None
    )
    return {"world": content, "minds": minds, "actors": actors}


def handle_turn(body: RequestBody) -> str:
    """Return the next mover, its legal actions and the observer's belief about each feature."""
    scenario = validate_input(Scenario, body.parse_content())
    situation = scenario.get("situation", {})
    resolver, preset = ScenarioResolver(None), scenario.get("preset")
    theory = resolver.resolve_theory(scenario["theory"], preset, situation)
    if not isinstance(theory, AgentsTheory):
        raise InputError("only the agents theory has turns.", "theory")
    with prefix_error_path("cues"):
        cues = [
            resolver.resolve_cue(cue).evidence(theory.scale, preset)
            for cue in scenario.get("cues") or ()
        ]
    with prefix_error_path("situation"):
        observed_situation = theory.appraiser.absorb_cues(Case(situation, cues)).situation
        replay_result = theory.appraiser.replay_situation(observed_situation)
        filter_state = replay_result.forecast.filter_state
        if replay_result.world_states.actor is None:  # Turns are free, so the observer moves.
            filter_state = replay_result.observer.prepare_for_turn(
                filter_state, replay_result.world_states, replay_result.observer.mind.agent
            )
    model, belief_state = filter_state.solver.model, filter_state.belief
    legal_actions = filter_state.solver.run_job(
        lambda lookahead: lookahead.list_legal_actions(belief_state), filter_state.mind
    )
    feature_distributions: dict[str, Any] = {name: Counter() for name in model.features.names}
    for state, probability in belief_state.compute_state_marginal().items():
        for name, value in model.features.to_dict(state).items():
            feature_distributions[name][value] += probability
    return serialize_json(
        {
            "mover": model.agents[filter_state.actor],
            "legal": [
                model.actions[filter_state.actor][action_index].name
                for action_index in legal_actions
            ],
            "state": [
                {
                    "feature": name,
                    "values": [
                        {"value": value, "probability": probability}
                        for value, probability in distribution.items()
                    ],
                }
                for name, distribution in feature_distributions.items()
            ],
        }
    )
