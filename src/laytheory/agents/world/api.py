"""The public `World` class, which defines a world from a file or in Python."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any, Self

from laytheory.agents.planning.solver import Solver
from laytheory.agents.world.features import WorldError
from laytheory.agents.world.model import FullModel
from laytheory.utils.documents import Document
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath


class World:
    """A state, the agents that change it, and the minds that those agents may have.

    The arguments are the keys of a world file, and a function of the state may replace any
    expression. `action` and `mind` add to the world, which is validated when it is first used. A
    world caches its lookahead results, so it is not thread-safe.

    Args:
        state: The initial value of each feature, or a list of its values with the initial one
            first.
        turns: The agents in the order in which they act, or `"free"` for any order.
        **keys: The other keys of a world file, such as `actions`, `minds` and `terminal`.

    Attributes:
        content: The specification, in the structure of a world file.
    """

    def __init__(self, state: Mapping[str, Any], turns: Sequence[str] | str, **keys: Any) -> None:
        self.content: Any = {"state": state, "turns": turns, "actions": {}, "minds": {}} | keys
        self._document: Document | None = None

    @classmethod
    def from_data(cls, content: object, document: Document | None = None) -> Self:
        """Create a world from the content of a world file, and validate it immediately.

        Args:
            content: A mapping with the keys of a world file.
            document: The file that `content` was read from, used to locate errors.

        Returns:
            The compiled world.

        Raises:
            InputError: If `content` is not a valid world.
        """
        world = cls({}, [])
        world.content, world._document = content, document
        world.solver = Solver.from_model(FullModel(content), world._attach_source_to_world_errors)
        return world

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Load and validate a world file.

        Args:
            path: The path of a YAML or JSON file.

        Returns:
            The compiled world.

        Raises:
            InputError: If the file cannot be read or is not a valid world.
        """
        document = Document(path)
        with document.attach_error_source():
            return cls.from_data(document.content, document)

    @cached_property
    def solver(self) -> Solver:
        """The solver, which is compiled from `content` on first access."""
        with self._attach_error_source():
            return Solver.from_model(FullModel(self.content), self._attach_source_to_world_errors)

    @property
    def model(self) -> FullModel:
        """The compiled model of the whole world."""
        return self.solver.model.full_model

    def action[F: Callable[..., Any]](
        self,
        agent: str,
        *,
        name: str = "",
        legal: str | float | Callable[..., object] | None = None,
        **parameters: Iterable[str | float],
    ) -> Callable[[F], F]:
        """Return a decorator that registers a function as an action of `agent`.

        The function receives the state, with one attribute per feature, and one value of each of
        the `parameters`. It returns None, a dict of changes, or a list of (probability, changes).

        Args:
            agent: The name of the agent that can take the action.
            name: The name of the action. The default is the name of the function.
            legal: The condition under which the action is legal, as an expression or a function
                with the same arguments. By default, the action is always legal.
            **parameters: The values of each parameter. Each combination is a separate action.

        Returns:
            A decorator that returns its function unchanged.
        """

        def register_action(function: F) -> F:
            spec: dict[str, object] = {
                "effect": function,
                "parameters": {parameter: list(values) for parameter, values in parameters.items()},
            }
            if legal is not None:
                spec["legal"] = legal
            agent_actions = self.content["actions"].get(agent, {}) | {
                name or function.__name__: spec
            }
            self._set_entry("actions", agent, agent_actions)
            return function

        return register_action

    def mind(
        self, name: str, agent: str, horizon: int, goals: Mapping[str, object], **keys: Any
    ) -> str:
        """Add a mind, or replace the mind with the same name.

        Args:
            name: The name of the mind.
            agent: The name of the agent that may have the mind.
            horizon: The number of turns that the mind looks ahead.
            goals: Each goal by name, as `value`, `(weight, value)` or a mapping as in a world file.
                A value is an expression or a function of the state.
            **keys: The other keys of a mind in a world file, such as `believes` and `choice`.

        Returns:
            `name`, for use in the `believes` of other minds.
        """
        goal_specs = {goal: _to_goal_spec(raw_goal) for goal, raw_goal in goals.items()}
        self._set_entry(
            "minds", name, {"agent": agent, "horizon": horizon, "goals": goal_specs} | keys
        )
        return name

    def _set_entry(self, section: str, name: str, value: Any) -> None:
        # The dict is copied because scenes and the caller may still refer to the old one.
        self.content = self.content | {section: self.content[section] | {name: value}}
        self._document = None
        vars(self).pop("solver", None)

    def frozen(self) -> Self:
        """Return a snapshot that later calls of `action` and `mind` do not affect.

        Returns:
            A shallow copy that shares the compiled solver.

        Raises:
            InputError: If the world is not valid.
        """
        _ = self.solver
        return copy.copy(self)

    @contextmanager
    def _attach_source_to_world_errors(self) -> Iterator[None]:
        """Add the world's file to a `WorldError`. Other errors are about the query."""
        try:
            yield
        except WorldError:
            with self._attach_error_source():
                raise

    @contextmanager
    def _attach_error_source(self) -> Iterator[None]:
        try:
            with self._document.attach_error_source() if self._document else nullcontext():
                yield
        except InputError as error:
            error.source = error.source or "the world"
            raise


def _to_goal_spec(goal: Any) -> Any:
    if isinstance(goal, tuple) and len(goal) == 2:
        return {"weight": goal[0], "value": goal[1]}
    return goal if isinstance(goal, Mapping) else {"value": goal}
