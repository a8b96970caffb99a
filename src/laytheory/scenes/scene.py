"""`Scene`, the public interface for running a world turn by turn."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from laytheory.agents.beliefs.world_state import sample_outcome
from laytheory.agents.planning.decision import Decision, compute_decision
from laytheory.agents.world.api import World
from laytheory.core.evidence import Cue
from laytheory.core.results.explanation import Explanation
from laytheory.core.results.plan import Plan
from laytheory.core.results.prediction import Prediction
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenes import deserialization, queries, serialization
from laytheory.scenes.agent_resolution import (
    get_character_state,
    list_observer_target_pairs,
    normalize_agent_name,
    require_legal_action,
    resolve_actor,
    resolve_observer_target,
)
from laytheory.scenes.runner import SceneChanges, SceneRunner
from laytheory.scenes.settings import SceneSettings
from laytheory.scenes.state import Portrait, build_portrait
from laytheory.scenes.timeline import BeliefsByObserver, Timeline
from laytheory.utils.documents import Document
from laytheory.utils.errors import prefix_error_path
from laytheory.utils.files import StrPath
from laytheory.utils.serialization import write_json
from laytheory.utils.validation import NonNegativeNumber, validate_input


class Scene:
    """A running world in which some agents have a real mind and the caller moves the others.

    A real mind decides, feels and keeps beliefs about other agents. A call that raises leaves the
    scene unchanged. In every method, `observer` is an agent with a real mind and `about` is the
    agent that it observes. Either may be omitted if only one pair of agents matches.

    Args:
        world: A `World`, or the path of a world file.
        minds: The names of the real minds, at most one per agent. The default is every mind that
            no other mind models.
        seed: The random seed. The same seed and the same calls reproduce a scene exactly.
        preset: `"paper"` for the appraisal and belief update of Alfonso et al. (2015).
        fade: The fraction of an emotion's intensity that is lost at each turn, from 0 to 1.
        start: Values for the features whose starting value is random in the world.

    Attributes:
        world: A frozen copy of the world.
        settings: The validated `seed`, `preset` and `fade`.
        catalogue: The resolver that parses the cues of `perceive` and locates their files.

    Raises:
        InputError: If the world or another argument is invalid.
    """

    def __init__(
        self,
        world: World | StrPath,
        minds: Sequence[str] | str | None = None,
        *,
        seed: int = 0,
        preset: str | None = None,
        fade: float = 0.5,
        start: Mapping[str, object] | None = None,
    ) -> None:
        self.world = (world if isinstance(world, World) else World.load(world)).frozen()
        self._model = self.world.model
        self.settings = validate_input(
            SceneSettings, {"seed": seed, "preset": preset, "fade": fade}
        )
        self.catalogue = ScenarioResolver(Path())
        self._runner = SceneRunner(self.world, minds, self.settings, start)

    @property
    def turn(self) -> int:
        """The number of turns taken so far."""
        return self._runner.state.turn

    @property
    def state(self) -> dict[str, Any]:
        """The value of each feature, or None where the observed turns leave it uncertain."""
        world_states = self._runner.state.world_states
        return {
            name: world_states.get_feature_value(index)
            for index, name in enumerate(self._model.features.names)
        }

    @property
    def mover(self) -> str | None:
        """The agent whose turn it is, or None if turns are free."""
        actor = self._runner.state.world_states.actor
        return None if actor is None else self._model.agents[actor]

    @property
    def legal(self) -> Any:
        """The mover's legal actions, or with free turns a dict of each agent's legal actions.

        No action is legal once the world has ended.
        """
        if (actor := self.mover) is not None:
            return self.list_legal_actions(actor)
        actors = [self._model.agents[agent] for agent in self._model.turns]
        return {agent: self.list_legal_actions(agent) for agent in actors}

    @property
    def beliefs(self) -> BeliefsByObserver:
        """The beliefs of the real minds, as `{observer: {agent: {mind: probability}}}`."""
        return self._runner.state.copy_beliefs()

    @property
    def changes(self) -> SceneChanges:
        """The changes that the last event made: its `state`, `concerned` and `beliefs`."""
        return self._runner.changes

    @property
    def timeline(self) -> Timeline:
        """The beliefs after each of the last 1,000 turns."""
        return self._runner.log.to_timeline()

    def list_legal_actions(self, agent: str) -> list[str]:
        """List the actions of one agent that are legal in the current state.

        Args:
            agent: The name of any agent.

        Returns:
            The names of the actions.

        Raises:
            InputError: If `agent` is unknown.
        """
        agent_index = self._model.get_agent_index(agent)
        return [
            self._model.actions[agent_index][action].name
            for action in self._runner.state.world_states.list_legal_actions(agent_index)
        ]

    def decide(self, agent: str | None = None) -> Decision:
        """Compute the decision of an agent's real mind, without taking the turn.

        Args:
            agent: The agent that decides. The default is the mover.

        Returns:
            The value and probability of each legal action, with the reasons.

        Raises:
            InputError: If the world has ended, or `agent` cannot act now or has no real mind.
        """
        world_states = self._runner.state.world_states
        world_states.require_nonterminal()
        actor = resolve_actor(world_states, agent)
        character_state = get_character_state(self._runner.state, self._model.agents[actor])
        require_legal_action(world_states, actor)
        observer = character_state.character.observer
        return compute_decision(
            observer.prepare_for_turn(character_state.filter_state, world_states, actor)
        )

    def act(
        self,
        action: str | None = None,
        then: Mapping[str, object] | None = None,
        *,
        agent: str | None = None,
    ) -> str:
        """Take one turn, and sample its outcome.

        Args:
            action: The name of the action. By default it is sampled from the policy of the
                agent's real mind.
            then: Feature values that the outcome must have.
            agent: The agent that acts. It is required only if turns are free.

        Returns:
            The name of the action that was taken.

        Raises:
            InputError: If `agent` cannot act now, `action` is unknown or illegal, no outcome
                matches `then`, or `action` is omitted for an agent with no real mind.
        """
        actor = resolve_actor(self._runner.state.world_states, agent)
        if action is None:
            policy = self.decide(agent).policy
            action = sample_outcome(policy, self.settings["seed"], self.turn, "action")
        action_index = self._model.get_action_index(actor, action)
        self._runner.take_turn(actor, action_index, then, samples_outcome=True)
        return self._model.actions[actor][action_index].name

    def observe(
        self, agent: str, action: str | None, then: Mapping[str, object] | None = None
    ) -> None:
        """Record a turn that happened elsewhere, such as in a game engine, without sampling.

        Args:
            agent: The agent that acted.
            action: The name of the action, or None if it is unknown.
            then: The known feature values after the turn. The other features stay uncertain.

        Raises:
            InputError: If `agent` cannot act now, `action` is unknown or illegal, or no outcome
                matches `then`.
        """
        actor = resolve_actor(self._runner.state.world_states, agent)
        action_index = None if action is None else self._model.get_action_index(actor, action)
        self._runner.take_turn(actor, action_index, then, samples_outcome=False)

    def set(self, state: Mapping[str, object]) -> None:
        """Change features externally. The change takes no turn, and no agent is responsible.

        Args:
            state: The new value of each feature to change.

        Raises:
            InputError: If a feature or value is unknown, or a feature is computed from an emotion.
        """
        self._runner.set_features(state)

    def perceive(
        self,
        *cues: Cue | Mapping[str, object],
        about: str | None = None,
        observer: str | None = None,
    ) -> list[str]:
        """Update an observer's beliefs from cues to an agent's reaction to the last turn.

        Args:
            *cues: Cues of any kind, written as in a scenario, such as `{"said": "damn"}`.
            about: The agent that reacted.
            observer: The agent that perceives the reaction.

        Returns:
            Notes on the cues, such as those that had no effect.

        Raises:
            InputError: If a cue is invalid, the reaction has too many cues, or `about` and
                `observer` do not identify one pair of agents.
        """
        character_state, about = resolve_observer_target(self._runner.state, observer, about)
        scale, preset = self._runner.emotion_table.scale, self.settings["preset"]
        evidence = []
        for index, cue in enumerate(cues):
            with prefix_error_path("cues", index):
                evidence.append(self.catalogue.resolve_cue(cue).evidence(scale, preset))
        return self._runner.add_cues(character_state, about, evidence)

    def watch(
        self,
        *frames: object,
        about: str | None = None,
        observer: str | None = None,
        base: object = None,
        reliability: float = 1.0,
    ) -> list[str]:
        """Update an observer's beliefs from a classifier's output for video frames.

        All the frames between two turns count as one observation: a `looks` cue of their mean.
        Frames with no face are skipped.

        Args:
            *frames: The classifier's output for each frame, in any format that `looks` accepts.
            about: The agent in the frames.
            observer: The agent that perceives the frames.
            base: The classifier's base rates, or the agent's resting scores, in the same format.
            reliability: The weight of these frames, from 0 to 1.

        Returns:
            Notes on the frames, such as labels that had no effect.

        Raises:
            InputError: If a frame or `reliability` is invalid, `base` differs from that of the
                reaction's earlier frames, or `about` and `observer` do not identify one pair of
                agents.
        """
        character_state, about = resolve_observer_target(self._runner.state, observer, about)
        return self._runner.add_frames(character_state, about, frames, base, reliability)

    def wait(self, turns: float = 1.0) -> None:
        """Advance time with no event, so that emotions decay.

        Args:
            turns: The duration in turns, which may be fractional.

        Raises:
            InputError: If `turns` is not a non-negative number.
        """
        with prefix_error_path("turns"):
            turns = validate_input(NonNegativeNumber, turns)
        self._runner.advance_time(turns)

    def feelings(self, about: str | None = None, observer: str | None = None) -> dict[str, float]:
        """Return an agent's current emotions, including what remains from earlier turns.

        Args:
            about: The agent whose emotions are returned.
            observer: The agent whose estimate is returned. If it is omitted and `about` has a real
                mind, the result is the emotions of that mind.

        Returns:
            The intensity of each emotion.

        Raises:
            InputError: If `about` and `observer` do not identify one pair of agents.
        """
        return self.portrait(about, observer)["feelings"]

    def portrait(self, about: str | None = None, observer: str | None = None) -> Portrait:
        """Return an agent's current emotions, with their targets and the agent's mood.

        Args:
            about: The agent to describe.
            observer: The agent whose estimate is returned. If it is omitted and `about` has a real
                mind, the result describes that mind.

        Returns:
            A dict with `feelings`, `toward` and `mood`. For an agent's own mind it also has
            `cares`, and `shows` if that mind hides emotions.

        Raises:
            InputError: If `about` and `observer` do not identify one pair of agents.
        """
        scene_state = self._runner.state
        if (
            observer is None
            and about
            and normalize_agent_name(scene_state, about) in scene_state.character_states
        ):
            observer = about
        character_state, about = resolve_observer_target(scene_state, observer, about)
        return build_portrait(character_state, about, scene_state.world_states)

    def everyone(self, among: Sequence[str] | None = None) -> dict[str, Portrait]:
        """Return the `portrait` of several agents.

        Args:
            among: The names of the agents. The default is every agent with a real mind.

        Returns:
            The portrait of each agent, by name.

        Raises:
            InputError: If an agent in `among` is unknown, or has no real mind and is not modeled
                by exactly one.
        """
        scene_state = self._runner.state
        agents = (
            scene_state.character_states
            if among is None
            else (normalize_agent_name(scene_state, name) for name in among)
        )
        return {agent: self.portrait(agent) for agent in agents}

    def has_one_subject(self) -> bool:
        """Check whether both `about` and `observer` may be omitted.

        Returns:
            True if exactly one pair of an observer and an observed agent exists.
        """
        return len(list_observer_target_pairs(self._runner.state, None, None)) == 1

    def predict(
        self, about: str | None = None, observer: str | None = None, action: str | None = None
    ) -> Prediction:
        """Predict an agent's reaction to the last turn, or to the observer's next action.

        Args:
            about: The agent that reacts.
            observer: The agent whose beliefs are used.
            action: An action that the observer could take next. By default, the prediction is for
                the last turn.

        Returns:
            The predicted emotions.

        Raises:
            InputError: If the observer cannot take `action` now, or `about` and `observer` do not
                identify one pair of agents.
        """
        scene_state = self._runner.state
        character_state, about = resolve_observer_target(scene_state, observer, about)
        return queries.predict_reaction(character_state, scene_state.world_states, about, action)

    def explain(self, about: str | None = None, observer: str | None = None) -> Explanation:
        """Explain an observer's belief about an agent's mind and about the hidden state.

        Args:
            about: The agent whose mind is inferred.
            observer: The agent whose beliefs are explained.

        Returns:
            The posterior over minds and hidden features, with the events that changed it.

        Raises:
            InputError: If `about` and `observer` do not identify one pair of agents.
        """
        scene_state = self._runner.state
        character_state, about = resolve_observer_target(scene_state, observer, about)
        return queries.explain_belief(
            character_state, scene_state.world_states, about, self._runner.log.entries
        )

    def plan(
        self,
        goal: Mapping[str, float] | None = None,
        about: str | None = None,
        agent: str | None = None,
        **keys: object,
    ) -> Plan:
        """Rank an agent's legal actions by the emotions that they would cause.

        Args:
            goal: The weight of each emotion: positive to increase it, negative to decrease it.
            about: The agent whose emotions count.
            agent: The agent that acts. The default is the mover.
            **keys: Other keys of a scenario's `plan`, such as `turns=2`.

        Returns:
            The actions, best first.

        Raises:
            InputError: If the world has ended, `agent` cannot act now or has no real mind, `about`
                is ambiguous or not modeled by `agent`, or `goal` or another key is invalid.
        """
        scene_state = self._runner.state
        world_states = scene_state.world_states
        world_states.require_nonterminal()
        actor = resolve_actor(world_states, agent)
        actor_name = self._model.agents[actor]
        character_state, about = resolve_observer_target(scene_state, actor_name, about)
        require_legal_action(world_states, actor)
        options = {"action": self.list_legal_actions(actor_name)}
        raw_request = {"goal": goal or {}, "options": options, **keys}
        return queries.plan_actions(character_state, world_states, about, raw_request)

    def most_informative(self, about: str | None = None, agent: str | None = None) -> Plan:
        """Rank an agent's legal actions by how much the reaction would reveal about a mind.

        Args:
            about: The agent whose mind is uncertain.
            agent: The agent that acts. The default is the mover.

        Returns:
            The actions, in descending order of expected information gain in bits.

        Raises:
            InputError: If the world has ended, `agent` cannot act now or has no real mind, or
                `about` is ambiguous or not modeled by `agent`.
        """
        return self.plan(about=about, agent=agent, interests={"information": 1})

    def warm_up(self) -> None:
        """Fill the caches that each mind's first events will need, if turns are free."""
        self._runner.warm_caches()

    def fork(self) -> Self:
        """Copy the scene.

        Returns:
            A scene in the same state, which changes independently of this one.
        """
        clone = copy.copy(self)
        clone._runner = self._runner.fork()
        return clone

    def to_data(self) -> dict[str, Any]:
        """Serialize the scene.

        Returns:
            JSON-compatible data for `from_data`. It includes the world, unless the world has
            Python functions.
        """
        return serialization.serialize_scene(
            self.world, self.settings, self._runner.state, self._runner.log
        )

    def save(self, path: StrPath) -> None:
        """Write the scene to a JSON file, which `load` reads.

        Args:
            path: The path of the file.

        Raises:
            InputError: If the file cannot be written.
        """
        write_json(path, self.to_data())

    @classmethod
    def from_data(cls, content: Mapping[str, object], world: World | StrPath | None = None) -> Self:
        """Restore a scene from the result of `to_data`.

        Args:
            content: The serialized scene.
            world: The world or its path, in place of the saved world. Pass it if the world has
                been updated, or has Python functions, which are not saved.

        Returns:
            The restored scene.

        Raises:
            InputError: If `content` is not a saved scene, is corrupt or has a newer format version,
                or if it contains no world and `world` is omitted.
        """
        if world is not None and not isinstance(world, World):
            world = World.load(world)
        if world is not None and deserialization.needs_format_upgrade(content, world):
            content = cls.from_data(content).to_data()
        loader = deserialization.SceneLoader(content, world)
        scene = cls(loader.world, loader.minds, **loader.settings)
        scene._runner.restore_state(loader)
        return scene

    @classmethod
    def load(cls, path: StrPath, world: World | StrPath | None = None) -> Self:
        """Restore a scene from a file that `save` wrote.

        Args:
            path: The path of the file.
            world: The world or its path, in place of the saved world. Pass it if the world has
                been updated, or has Python functions, which are not saved.

        Returns:
            The restored scene.

        Raises:
            InputError: If the file cannot be read, or `from_data` rejects its content.
        """
        document = Document(path)
        with document.attach_error_source():
            return cls.from_data(document.content, world)
