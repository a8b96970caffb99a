"""Expansion of a world's `cast`, a template of state, actions and minds for many agents."""

from collections import Counter
from collections.abc import Mapping
from string import Template
from typing import Any

from laytheory.agents.world.schema import MAX_AGENTS, RoleSpec
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.validation import validate_input


def expand_cast(content: Any) -> Any:
    """Return `content` with `cast` replaced by one copy of each role per member."""
    if not isinstance(content, Mapping) or "cast" not in content:
        return content
    with prefix_error_path("cast"):
        roles = validate_input(dict[str, RoleSpec], content["cast"])
    world = {key: value for key, value in content.items() if key != "cast"}
    for key in ("state", "actions", "minds"):
        with prefix_error_path(key):
            world[key] = dict(validate_input(dict[str, Any], world.get(key, {})))
    members: dict[str, list[str]] = {}
    for role, spec in roles.items():
        with prefix_error_path("cast", role):
            with prefix_error_path("members"):
                substitutions_by_member = _build_substitutions(role, spec["members"])
            members[role] = list(substitutions_by_member)
            for substitutions in substitutions_by_member.values():
                _add_member(world, spec, substitutions)
    if isinstance(turns := world.get("turns"), list):
        world["turns"] = [
            agent
            for turn in turns
            for agent in (members.get(turn, [turn]) if isinstance(turn, str) else [turn])
        ]
    return world


def _build_substitutions(role: str, members: Any) -> dict[str, dict[str, Any]]:
    """Return each member's values for `$name`, `$next`, `$previous` and custom placeholders."""
    if type(members) is int:
        member_count = members
        members = [f"{role}{index + 1}" for index in range(min(member_count, MAX_AGENTS))]
    elif isinstance(members, list | Mapping):
        member_count = len(members)
    else:
        raise InputError(
            f"expected a count, a list of names or a mapping, not {format_value(members)}."
        )
    if not 1 <= member_count <= MAX_AGENTS:
        raise InputError(f"a role may have from 1 to {MAX_AGENTS:,} members, not {member_count:,}.")
    if isinstance(members, list):
        name_counts = Counter(validate_input(list[str], members))
        for name, name_count in name_counts.items():
            if name_count > 1:
                raise InputError(f"{format_value(name)} is listed twice. Remove one.")
        members = dict.fromkeys(name_counts)
    custom_substitutions = validate_input(dict[str, dict[str, Any] | None], members)
    names = list(custom_substitutions)
    return {
        name: {
            "name": name,
            "next": names[(index + 1) % member_count],
            "previous": names[index - 1],
        }
        | (custom_substitutions[name] or {})
        for index, name in enumerate(names)
    }


def _add_member(world: dict[str, Any], role: RoleSpec, substitutions: Mapping[str, Any]) -> None:
    with prefix_error_path("state"):
        world["state"] = _merge_definitions(
            world["state"], _substitute_placeholders(role.get("state", {}), substitutions)
        )
    with prefix_error_path("minds"):
        world["minds"] = _merge_definitions(
            world["minds"], _substitute_placeholders(role.get("minds", {}), substitutions)
        )
    with prefix_error_path("actions"):
        for agent, actions in _substitute_placeholders(
            role.get("actions", {}), substitutions
        ).items():
            existing_actions = validate_input(dict[str, Any], world["actions"].get(agent) or {})
            world["actions"][agent] = _merge_definitions(existing_actions, actions)


def _merge_definitions(existing: dict[str, Any], additions: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in additions.items():
        if existing.setdefault(name, value) != value:
            raise InputError(f"{name} is defined twice. Put $name into its name, or keep one.")
    return existing


def _substitute_placeholders(node: Any, substitutions: Mapping[str, Any]) -> Any:
    if isinstance(node, Mapping):
        substituted = {}
        for key, value in node.items():
            with prefix_error_path(key):
                substituted[_substitute_in_text(key, substitutions)] = _substitute_placeholders(
                    value, substitutions
                )
        return substituted
    if isinstance(node, list):
        return [_substitute_placeholders(element, substitutions) for element in node]
    if isinstance(node, str) and node.startswith("$") and node[1:] in substitutions:
        # A placeholder that is the whole string may expand to a number, a list or a mapping.
        return substitutions[node[1:]]
    return _substitute_in_text(node, substitutions)


def _substitute_in_text(text: Any, substitutions: Mapping[str, Any]) -> Any:
    if not isinstance(text, str) or "$" not in text:
        return text
    try:
        return Template(text).substitute(substitutions)
    except KeyError as error:
        problem = format_unknown_name("placeholder", error.args[0], substitutions)
        raise InputError(f"{problem} Write ${{name}} where letters or _ follow it.") from None
    except ValueError:
        raise InputError(
            f"a name must follow $ in {format_value(text)}. Write $$ for a literal $."
        ) from None
