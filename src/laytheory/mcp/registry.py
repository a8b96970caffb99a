"""The worlds and saved theories that tool calls refer to by name, since paths are rejected."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from laytheory.agents.world.api import World
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.theories.registry import THEORIES, find_built_in_theory
from laytheory.utils import examples
from laytheory.utils.documents import STDIN_PATH, Document
from laytheory.utils.errors import InputError, format_unknown_name, format_value


class ContentRegistry:
    """The bundled worlds, and the world and theory files that are loaded at server start-up."""

    def __init__(self, world_paths: Sequence[Path] = (), theory_paths: Sequence[Path] = ()) -> None:
        bundled_paths = sorted(examples.get_examples_directory().glob("*.world.yaml"))
        self.worlds = {_derive_name(path): Document(path).content for path in bundled_paths}
        self.worlds |= {
            name: World.load(path).content
            for name, path in _index_paths_by_name(world_paths).items()
        }
        self._theories = {}
        for name, path in _index_paths_by_name(theory_paths).items():
            if find_built_in_theory(name):
                message = f"{format_value(name)} is the name of a built-in theory. Rename the file."
                raise InputError(message, source=str(path))
            self._theories[name] = ScenarioResolver(Path()).resolve_theory(path, None, {})

    @property
    def theory_names(self) -> list[str]:
        return [*THEORIES, *self._theories]

    def resolve_theory(self, raw_theory: Any) -> Any:
        """Return the saved theory named `raw_theory`, or `raw_theory` if built in or inline."""
        if not isinstance(raw_theory, str) or find_built_in_theory(raw_theory):
            return raw_theory
        if raw_theory not in self._theories:
            raise InputError(format_unknown_name("theory", raw_theory, self.theory_names), "theory")
        return self._theories[raw_theory]

    def resolve_world(self, raw_world: Any) -> Any:
        """Return the content of the world named `raw_world`. Non-strings pass through."""
        if not isinstance(raw_world, str):
            return raw_world
        if raw_world not in self.worlds:
            advice = "Or give a world's content, since no file is read here."
            raise InputError(
                f"{format_unknown_name('world', raw_world, self.worlds)} {advice}", "world"
            )
        return self.worlds[raw_world]


def _derive_name(path: Path) -> str:
    return path.stem.removesuffix(".world")


def _index_paths_by_name(paths: Sequence[Path]) -> dict[str, Path]:
    paths_by_name: dict[str, Path] = {}
    for path in paths:
        if str(path) == STDIN_PATH:
            raise InputError(
                "'-' is not allowed: standard input carries the protocol. Give a file."
            )
        name = _derive_name(path)
        if paths_by_name.setdefault(name, path) != path:
            message = f"another file also has the name {format_value(name)}. Rename one of them."
            raise InputError(message, source=str(path))
    return paths_by_name
