"""A support bot that infers what happened from a user's message. It needs the text extra."""

from pathlib import Path

import laytheory

initial_scene = laytheory.Scene(Path(__file__).with_name("support.world.yaml"))
GOAL = {"joy": 1, "distress": -1, "anger": -1}


def choose_reply(message):
    scene = initial_scene.fork()
    scene.observe("life", None)  # An event happened that the bot did not observe.
    scene.perceive({"text": message}, about="user")
    event_type = max(
        scene.explain("user").marginals["news"], key=lambda candidate: candidate.posterior
    )
    # With a two-turn lookahead, the bot asks a question first if a wrong guess is too likely.
    action = scene.plan(GOAL, about="user", turns=2).best.values["action"]
    print(f"{message!r}: probably {event_type.value} ({event_type.posterior:.0%}), so {action}.")
    return event_type.value, action


replies = [
    choose_reply(message)
    for message in [
        "I failed my driving test and I can't stop crying.",
        "My landlord lied to me and kept the whole deposit.",
        "There is someone following me down the street.",
        "I got the job!",
        "Hello, it's me again.",
    ]
]
