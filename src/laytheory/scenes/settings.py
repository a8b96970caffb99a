"""The settings of a scene, and the selection of its real minds."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from pydantic import with_config

from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import WorldModel
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.validation import FORBID_EXTRA_KEYS, Proportion, validate_input


@with_config(FORBID_EXTRA_KEYS)
class SceneSettings(TypedDict):
    """The arguments of `Scene` that are saved with it."""

    seed: int
    preset: Literal["paper"] | None
    fade: Proportion


def find_root_minds(model: WorldModel) -> list[Mind]:
    """Return the minds of `model` that no other mind models."""
    nested_minds = {
        nested_mind for mind in model.minds.values() for nested_mind in mind.modeled_minds
    }
    return [mind for mind in model.minds.values() if mind not in nested_minds]


def select_real_minds(model: WorldModel, names: Sequence[str] | str | None) -> list[Mind]:
    """Return the minds in `names`, or the root minds if `names` is None."""
    with prefix_error_path("minds"):
        if names is None:
            minds = find_root_minds(model)
        else:
            names = [names] if isinstance(names, str) else validate_input(list[str], names)
            minds = [model.get_mind(name) for name in names]
        by_agent: dict[int, Mind] = {}
        for mind in minds:
            if (existing_mind := by_agent.setdefault(mind.agent, mind)) is not mind:
                raise InputError(
                    f"{existing_mind.name} and {mind.name} are both minds of "
                    f"{model.agents[mind.agent]}. Name the real minds, at most one for each agent."
                )
        if not by_agent:
            raise InputError("no real mind is selected. Name at least one.")
    return list(by_agent.values())
