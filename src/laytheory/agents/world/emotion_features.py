"""Features that expose an agent's emotions to goals and conditions.

`Mara.anger`, `Mara.anger.Finn`, `Mara.cares.Finn` and `Mara.mood` need no declaration. Each such
name in an expression becomes a feature, which a scene updates.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

CARES, MOOD = "cares", "mood"
_DOTTED_NAME_PATTERN = re.compile(r"`([^`]+\.[^`]+)`|([^\W\d]\w*(?:\.[^\W\d]\w*)+)")


class EmotionFeature(NamedTuple):
    """A parsed feature name, whose `feeling` is an emotion, `cares` or `mood`."""

    agent: str
    feeling: str
    toward: str | None


def find_emotion_features(node: Any, agents: Collection[str]) -> dict[str, EmotionFeature]:
    """Find the emotion features of `agents` in the nested specification `node`, by name."""
    features = {}
    for text in _iter_dotted_strings(node):
        for quoted_name, bare_name in _DOTTED_NAME_PATTERN.findall(text):
            agent, feeling, *rest = (quoted_name or bare_name).split(".", 2)
            toward = rest[0] if rest else None
            if agent in agents and (toward in agents if rest else feeling != CARES):
                features[quoted_name or bare_name] = EmotionFeature(agent, feeling, toward)
    return features


def _iter_dotted_strings(node: Any) -> Iterator[str]:
    if isinstance(node, str) and "." in node:
        yield node
    elif isinstance(node, list | tuple):
        for element in node:
            yield from _iter_dotted_strings(element)
    elif isinstance(node, Mapping):
        for key, value in node.items():
            if key != "label":
                yield from _iter_dotted_strings(value)
