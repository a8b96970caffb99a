"""Resolution of the `agent`, `observer` and `about` arguments of a scene's methods."""

from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.scenes.state import CharacterState, SceneState
from laytheory.utils.errors import InputError, format_list


def resolve_actor(world_states: WorldStateDistribution, agent: str | None) -> int:
    """Return the index of the acting agent: `agent`, or by default the one whose turn it is."""
    model, next_actor = world_states.model, world_states.actor
    if agent is None:
        if next_actor is None:
            raise InputError("turns are free, so say who acts.", "agent")
        return next_actor
    agent_index = model.get_agent_index(agent)
    if not model.actions[agent_index]:
        raise InputError(f"{agent} only watches, and has no actions.", "agent")
    if next_actor is not None and next_actor != agent_index:
        raise InputError(
            f"{model.agents[next_actor]} moves next, not {agent}. "
            "With `turns: free`, any agent may act."
        )
    return agent_index


def require_legal_action(world_states: WorldStateDistribution, actor: int) -> None:
    """Raise InputError if turns are free and `actor` has no legal action."""
    model = world_states.model
    if model.has_free_turns and not world_states.list_legal_actions(actor):
        raise InputError(f"no action of {model.agents[actor]} is legal now.")


def normalize_agent_name(scene_state: SceneState, name: str) -> str:
    """Return the world's spelling of the agent `name`."""
    model = scene_state.world_states.model
    return model.agents[model.get_agent_index(name)]


def get_character_state(scene_state: SceneState, agent: str) -> CharacterState:
    """Return the state of the real mind of `agent`, or raise InputError if it has none."""
    character_states = scene_state.character_states
    character_state = character_states.get(normalize_agent_name(scene_state, agent))
    if character_state is None:
        raise InputError(
            f"{agent} has no real mind in this scene. "
            f"Agents with a real mind: {format_list(character_states)}."
        )
    return character_state


def list_observer_target_pairs(
    scene_state: SceneState, observer: str | None, about: str | None
) -> list[tuple[CharacterState, str]]:
    """List the pairs of an observer's state and a target agent that match the arguments.

    An argument of None matches any agent. Pairs in which an agent observes itself are listed only
    if no other pair matches.
    """
    requested_target = None if about is None else normalize_agent_name(scene_state, about)
    character_states = (
        scene_state.character_states.values()
        if observer is None
        else [get_character_state(scene_state, observer)]
    )
    pairs = [
        (character_state, target)
        for character_state in character_states
        for target in character_state.affect_histories
        if requested_target in (None, target)
    ]
    two_agent_pairs = [
        (character_state, target)
        for character_state, target in pairs
        if target != character_state.character.agent
    ]
    return two_agent_pairs or pairs


def resolve_observer_target(
    scene_state: SceneState, observer: str | None, about: str | None
) -> tuple[CharacterState, str]:
    """Return the only matching observer's state and target agent, or raise InputError."""
    pairs = list_observer_target_pairs(scene_state, observer, about)
    if len(pairs) > 1:
        raise InputError(
            f"{len(pairs)} pairs of agents could be meant. Give both `observer` and `about`."
        )
    if not pairs:
        subject = "no real mind has a" if observer is None else f"{observer} has no"
        raise InputError(f"{subject} model of {about}. Add {about} to the observer's `believes`.")
    return pairs[0]
