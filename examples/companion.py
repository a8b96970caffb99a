"""A companion that reads a player's face from a stream of classifier scores, and calms them."""

import random

import laytheory

world = laytheory.World(
    state={"tries": 0, "help": ["none", "hint", "joke"]},
    turns=["player", "companion"],
    # The game's own emotions, in place of the built-in table.
    appraisal={
        "baseline": "idle",
        "emotions": {"anger": "min(-4 * now, 1)", "joy": "min(4 * now, 1)", "neutral": 0.25},
    },
)


@world.action("player")
def attempt(state):
    probability = 0.7 if state.help == "hint" else 0.2
    return [(probability, {"tries": 0}), (1 - probability, {"tries": min(state.tries + 1, 3)})]


@world.action("companion", kind=["none", "hint", "joke"])
def offer(state, kind):
    return {"help": kind}


# The frustrated player dislikes failing and values a hint. The absorbed player resents a hint.
world.mind(
    "frustrated",
    agent="player",
    horizon=2,
    goals={
        "progress": (-1, "tries"),
        "support": lambda state: state.tries * {"none": 0, "hint": 0.8, "joke": -0.2}[state.help],
    },
)
world.mind(
    "absorbed",
    agent="player",
    horizon=2,
    goals={"independence": (-1, "help == hint"), "company": (0.3, "help == joke")},
)
world.mind(
    "companion",
    agent="companion",
    horizon=2,
    goals={"progress": (-1, "tries")},
    believes={"player": {"frustrated": 0.3, "absorbed": 0.7}},
    drift=0.05,  # The player's mind may change between turns.
)


def simulate_camera(expression, frame_count=30):
    """Yield a simulated face classifier's noisy scores, or None for a frame with no face."""
    for _ in range(frame_count):
        scores = {name: random.random() / 5 for name in ["anger", "joy", "neutral"]}
        scores[expression] += 0.4
        yield None if random.random() < 0.2 else scores


random.seed(0)
scene = laytheory.Scene(world)
for tries, expression in [(1, "neutral"), (2, "anger"), (3, "anger")]:
    scene.observe("player", "attempt", then={"tries": tries})
    for scores in simulate_camera(expression):
        scene.watch(scores)
    anger_before = scene.feelings("player")["anger"]
    action = scene.act(scene.plan({"joy": 1, "anger": -1}).best.values["action"])
    anger_after = scene.feelings("player")["anger"]
    print(
        f"Failure {tries}, looks {expression}: {action}. "
        f"Anger goes {anger_before:.2f} to {anger_after:.2f}."
    )

print(scene.timeline)
