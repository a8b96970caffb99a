"""The three worlds on which PsychSim and memo were run, as the content of world files.

A and B alternate. A maximizes, and has a uniform prior over M types of B. At depth d, A has level
d. Each nested mind is certain of one mind at the next lower level, and level 0 acts at random.
"""

from typing import NamedTuple

# The keys are the symbols that tests/reference/agents.json uses.
PARAMETER_NAMES = {"K": "offer_count", "M": "type_count", "N": "grid_size"}


class ReferenceCase(NamedTuple):
    """A world without minds, the settings of those minds, and a history of one round."""

    content: dict
    top_reward: str
    type_rewards: list[str]
    softmax: float
    hidden: dict
    history: list[dict]


def build_bargain_world(offer_count, type_count):
    share = f"(offer / {offer_count + 1})"
    actions = {"accept": {"when": "offer > 0", "set": {"deal": 1}}}
    actions |= {
        f"offer{k}": {"when": "not deal", "set": {"offer": k}} for k in range(1, offer_count + 1)
    }
    world = {"state": {"offer": 0, "deal": 0}, "actions": {"A": actions, "B": actions}}
    reward_expressions = [
        f"(1 - {share} - {2 * j / type_count} * max(0, 2 * {share} - 1)) * deal"
        for j in range(type_count)
    ]
    return ReferenceCase(
        content=world,
        top_reward=f"{share} * deal",
        type_rewards=reward_expressions,
        softmax=3,
        hidden={},
        history=[{"A": f"offer{offer_count}"}, {"B": "offer1"}],
    )


def build_chase_world(grid_size, type_count):
    def build_actions(x, y):
        steps = {
            "east": {x: f"min({x} + 1, {grid_size - 1})"},
            "north": {y: f"min({y} + 1, {grid_size - 1})"},
            "south": {y: f"max({y} - 1, 0)"},
            "west": {x: f"max({x} - 1, 0)"},
        }
        return {
            direction: {"chance": [{"p": 0.8, "set": changes}, {"p": "rest"}]}
            for direction, changes in steps.items()
        }

    world = {
        "state": {"ax": 0, "ay": 1, "bx": grid_size // 2, "by": grid_size // 2},
        "actions": {"A": build_actions("ax", "ay"), "B": build_actions("bx", "by")},
    }
    distance = "(abs(ax - bx) + abs(ay - by))"
    targets = [
        divmod(grid_size * grid_size - 1 - j * (grid_size * grid_size // type_count), grid_size)
        for j in range(type_count)
    ]
    reward_expressions = [
        f"{2 * grid_size} + {distance} / 2 - abs(bx - {x}) - abs(by - {y})" for y, x in targets
    ]
    return ReferenceCase(
        content=world,
        top_reward=f"{2 * grid_size} - {distance}",
        type_rewards=reward_expressions,
        softmax=1,
        hidden={},
        history=[{"A": "east", "then": {"ax": 1}}, {"B": "north"}],
    )


def build_tiger_world(type_count):
    def build_actions(agent_feature, other_feature):
        def build_door_action(side):
            result = {
                agent_feature: f"eaten if tiger == {side} else prize",
                other_feature: "nothing",
            }
            return {"set": result, "chance": reset_lottery}

        listen_outcomes = [
            {"p": 0.85, "set": {agent_feature: "tiger"}},
            {"p": 0.15, "set": {agent_feature: "right if tiger == left else left"}},
        ]
        listen = {"set": {other_feature: "nothing"}, "chance": listen_outcomes}
        return {
            "listen": listen,
            "openL": build_door_action("left"),
            "openR": build_door_action("right"),
        }

    def build_reward_expression(agent_feature, loss):
        return (
            f"10 * ({agent_feature} == prize) - {loss} * ({agent_feature} == eaten) "
            f"- ({agent_feature} in [left, right])"
        )

    reset_lottery = [{"p": 0.5, "set": {"tiger": side}} for side in ["left", "right"]]
    results = ["nothing", "left", "right", "prize", "eaten"]
    world = {
        "state": {"tiger": ["left", "right"], "a": results, "b": results},
        "start": reset_lottery,
        "actions": {"A": build_actions("a", "b"), "B": build_actions("b", "a")},
    }
    hidden = {"A": {"hidden": ["tiger", "b"]}, "B": {"hidden": ["tiger", "a"]}}
    history = [{"A": "listen", "then": {"a": "left"}}, {"B": "listen"}]
    return ReferenceCase(
        content=world,
        top_reward=build_reward_expression("a", 20),
        type_rewards=[build_reward_expression("b", 20 * (1 + j)) for j in range(type_count)],
        softmax=0.5,
        hidden=hidden,
        history=history,
    )


def build_reference_world(world, params, horizon, depth=2, discount=1, **_):
    """Return a world whose root mind is `top`, and the history for its reference posterior."""
    builders = {
        "bargain": build_bargain_world,
        "chase": build_chase_world,
        "tiger": build_tiger_world,
    }
    arguments = {PARAMETER_NAMES[symbol]: value for symbol, value in params.items()}
    content, top_reward, type_rewards, softmax, hidden, history = builders[world](**arguments)

    def build_mind(agent, reward, level):
        other_agent = "A" if agent == "B" else "B"
        return hidden.get(agent, {}) | {
            "agent": agent,
            "horizon": horizon,
            "discount": discount,
            "goals": {"pay": {"value": reward}},
            "choice": {"softmax": softmax},
            "believes": {other_agent: f"level{level - 1}"} if level > 1 else {},
        }

    minds = {
        f"type{j}": build_mind("B", reward, depth - 1) for j, reward in enumerate(type_rewards)
    }
    prior = {"B": dict.fromkeys(minds, 1 / len(type_rewards))}
    minds["top"] = build_mind("A", top_reward, depth) | {"choice": "max", "believes": prior}
    for level in range(1, depth - 1):
        agent, reward = ("B", type_rewards[0]) if (depth - level) % 2 else ("A", top_reward)
        minds[f"level{level}"] = build_mind(agent, reward, level)
    return content | {"turns": ["A", "B"], "minds": minds}, history
