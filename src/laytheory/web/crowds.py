"""Every agent's feelings after an agents scenario, computed by replaying its history."""

from collections.abc import Iterator
from typing import Any, NamedTuple, NotRequired, TypedDict

from pydantic import with_config

from laytheory.agents.world.api import World
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.schema import Scenario
from laytheory.scenes.scene import Scene
from laytheory.scenes.settings import find_root_minds
from laytheory.theories.agents.schema import AgentsSituation
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.validation import FORBID_EXTRA_KEYS, validate_input
from laytheory.web.messages import RequestBody, serialize_json


@with_config(FORBID_EXTRA_KEYS)
class CrowdRequest(TypedDict):
    """A scenario, and optionally the `actor` whose legal moves to list when turns are free."""

    scenario: Scenario
    actor: NotRequired[str]


class SceneCall(NamedTuple):
    """A call of a `Scene` method, which can be executed or rendered as source code."""

    method: str
    arguments: list[Any]
    keywords: dict[str, Any]


def iter_scene_calls(scenario: Any, observer_agent: str) -> Iterator[SceneCall]:
    """Yield the `Scene` calls that replay a history whose cues `observer_agent` perceives."""
    with prefix_error_path("situation"):
        situation = validate_input(AgentsSituation, scenario.get("situation"))
    history = situation.get("history") or []
    for turn_number, turn in enumerate(history, 1):
        moves = [[key, value] for key, value in turn.items() if key not in ("then", "cues")]
        if len(moves) != 1:
            problem = f"a turn must name one agent with its action, but names {len(moves)}."
            raise InputError(problem, "history", turn_number - 1)
        yield SceneCall("observe", moves[0], {"then": turn["then"]} if turn.get("then") else {})
        if cues := (scenario if turn_number == len(history) else turn).get("cues"):
            yield SceneCall(
                "perceive", cues, {"about": situation.get("about"), "observer": observer_agent}
            )


def handle_crowd(body: RequestBody) -> str:
    """Return each agent's feelings as JSON, with the requested actor's legal moves."""
    request = validate_input(CrowdRequest, body.parse_content())
    scenario = request["scenario"]
    situation = validate_input(AgentsSituation, scenario.get("situation"))
    world = World.from_data(situation["world"])
    model = world.model
    observer_mind = model.get_mind(situation["observer"])
    observer_agent = model.agents[observer_mind.agent]
    minds_by_agent = {model.agents[mind.agent]: mind.name for mind in find_root_minds(model)}
    minds_by_agent[observer_agent] = observer_mind.name

    scene = Scene(world, list(minds_by_agent.values()), preset=scenario.get("preset"))
    scene.catalogue = ScenarioResolver(None)  # A resolver without a directory rejects every path.
    for call in iter_scene_calls(scenario, observer_agent):
        getattr(scene, call.method)(*call.arguments, **call.keywords)

    people: list[dict[str, Any]] = [
        {"agent": agent, **scene.portrait(agent)} for agent in minds_by_agent
    ]
    people += [
        {"agent": agent, "judged_by": observer_agent, **scene.portrait(agent, observer_agent)}
        for agent in scene.beliefs[observer_agent]
        if agent not in minds_by_agent
    ]
    response: dict[str, Any] = {"minds": list(minds_by_agent.values()), "people": people}
    if actor := request.get("actor"):
        response |= _describe_moves(scene, actor, has_mind=actor in minds_by_agent)
    return serialize_json(response)


def _describe_moves(scene: Scene, actor: str, has_mind: bool) -> dict[str, Any]:
    model, legal_actions = scene.world.model, scene.list_legal_actions(actor)
    actions = model.actions[model.get_agent_index(actor)]
    return {
        "moves": [
            {"name": action.name, "label": action.label}
            for action in actions
            if action.name in legal_actions
        ],
        "state": scene.state,
        "choice": scene.decide(actor).to_data() if has_mind and legal_actions else None,
    }
