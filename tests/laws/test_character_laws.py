"""Laws 17 to 22, on worlds with random stakes, horizons, bystanders and turn orders."""

import random

import pytest

from laytheory import Scene, World

pytestmark = pytest.mark.parametrize("seed", range(12))


class RandomSimulation:
    """A scene in which B acts and A appraises. Agents also have goal-irrelevant actions."""

    def __init__(self, seed, actions, state, believes=None, **mind):
        self.rng = rng = random.Random(seed)
        self.has_free_turns = seed % 2
        actions = {"B": {}, "A": {}, "C": {}} | actions
        for agent, agent_actions in actions.items():
            toggle = {"set": {f"toggle{agent}": f"1 - toggle{agent}"}}
            actions[agent] = (
                agent_actions
                if "go" in agent_actions
                else {"wait": {}, "toggle": toggle} | agent_actions
            )
        value = f"{rng.uniform(0.1, 50)} * a_reward + {rng.uniform(-9, 9)}"
        modeled_minds = {
            name: {"agent": agent, "horizon": 1, "choice": {"softmax": rng.uniform(0.5, 3)}}
            | {"goals": {"own": {"value": goal_expression}}}
            for agent, minds in (believes or {}).items()
            for name, goal_expression in minds.items()
        }
        observer_mind = {
            "horizon": rng.randint(1, 4),
            "goals": {"own": {"value": value}},
            "believes": {
                agent: dict.fromkeys(minds, 1 / len(minds))
                for agent, minds in (believes or {}).items()
            },
        }
        self.content = {
            "state": {"a_reward": 0} | {f"toggle{agent}": 0 for agent in actions} | state,
            "turns": "free" if self.has_free_turns else ["B", "C", "A"],
            "actions": actions,
            "minds": modeled_minds | {"A": observer_mind | mind},
        }

    def start_scene(self, **kwargs):
        # With `fade=1`, the emotions depend only on the latest turn.
        self.scene = Scene(World.from_data(self.content | kwargs), fade=1)
        return self

    def play_action(self, agent, action, **then):
        while self.scene.mover not in (None, agent):
            self.scene.act("wait")
        self.scene.act(action, then, agent=agent)
        portrait = self.scene.portrait("A")
        self.toward = portrait["toward"]
        return portrait["feelings"]


ROB_ACTION = {"rob": {"set": {"a_reward": "a_reward - 1", "b_reward": "b_reward + 1"}}}
SUSPECT_MINDS = {"B": {"honest": "-b_reward", "thief": "b_reward"}}


def test_17_18_repeated_harm_causes_anger_and_cessation_only_relief(seed):
    simulation = RandomSimulation(
        seed, {"B": ROB_ACTION}, {"b_reward": 0}, SUSPECT_MINDS, cares={"B": 1}
    ).start_scene()
    anger_levels = []
    for _ in range(5):
        feelings = simulation.play_action("B", "rob")
        anger_levels.append(feelings["anger"])
        assert simulation.toward == {"B": {"anger": feelings["anger"]}}
        assert feelings["happy-for"] == 0
    assert min(anger_levels) > feelings["neutral"]
    assert anger_levels[-1] == pytest.approx(anger_levels[0])
    feelings = simulation.play_action("B", "wait")
    assert feelings["relief"] > 0.1
    assert feelings["gratitude"] == feelings["pity"] == feelings["hope"] == feelings["anger"] == 0


def test_17_discovered_harm_causes_anger_toward_perpetrator(seed):
    actions = {"B": ROB_ACTION, "C": {"tell": {"set": {"told": 1}}}}
    actions["B"] = {"rob": ROB_ACTION["rob"] | {"legal": "not b_reward"}}
    hidden = {"a_reward": "not told", "b_reward": "not told", "B": True}
    simulation = RandomSimulation(
        seed,
        actions,
        {"b_reward": 0, "told": 0},
        SUSPECT_MINDS if seed % 3 else None,
        hidden=hidden,
    )
    anger_before_discovery = simulation.start_scene().play_action("B", "rob")["anger"]
    assert simulation.play_action("C", "tell")["anger"] > max(anger_before_discovery, 0.5)
    assert list(simulation.toward) == ["B"]


def test_17_harm_to_friend_causes_anger(seed):
    actions = {"B": {"hit": {"set": {"c_reward": -1}}}}
    care = random.Random(seed).uniform(0.3, 1)
    simulation = RandomSimulation(
        seed, actions, {"c_reward": 0}, {"C": {"friend": "c_reward"}}, cares={"C": care}
    ).start_scene()
    simulation.play_action("B", "hit")
    assert simulation.toward["B"]["anger"] >= care == pytest.approx(simulation.toward["C"]["pity"])


def test_17_forced_harm_causes_no_anger(seed):
    simulation = RandomSimulation(
        seed, {"B": ROB_ACTION}, {"b_reward": 0}, {"B": {"desperate": "b_reward"}}
    )
    simulation.content["actions"]["B"] = ROB_ACTION | {
        "starve": {"set": {"b_reward": "b_reward - 1"}}
    }
    feelings = simulation.start_scene().play_action("B", "rob")
    assert feelings["anger"] == 0 < feelings["distress"]


def test_18_perpetrator_ending_harm_causes_no_gratitude(seed):
    harm_actions = {
        "seize": {"set": {"a_reward": -1, "b_reward": 1}},
        "release": {"set": {"a_reward": 0, "b_reward": 0}},
    }
    actions = {"B": harm_actions, "C": {"rescue": harm_actions["release"]}}
    for agent, action in [("B", "release"), ("C", "rescue")]:
        simulation = RandomSimulation(
            seed, actions, {"b_reward": 0}, SUSPECT_MINDS, cares={"B": 1}
        ).start_scene()
        simulation.play_action("B", "seize")
        feelings = simulation.play_action(agent, action)
        if agent == "B":
            assert feelings["gratitude"] == feelings["pity"] == 0 < feelings["relief"]
        else:
            assert simulation.toward["C"]["gratitude"] > 0.5


def test_19_self_inflicted_harm_causes_regret_given_better_alternative(seed):
    simulation = RandomSimulation(seed, {"A": {"smash": {"set": {"a_reward": -1}}}}, {})
    assert simulation.start_scene().play_action("A", "smash")["regret"] > 0.5
    simulation.content["actions"]["A"] = {
        "smash": {"set": {"a_reward": -1}},
        "burn": {"set": {"a_reward": -2}},
    }
    feelings = simulation.start_scene().play_action("A", "smash")
    assert feelings["regret"] == 0 < feelings["distress"]


@pytest.mark.parametrize("sign", [1, -1])
def test_20_disconfirmed_prospect_causes_disappointment_or_relief(seed, sign):
    probability = random.Random(seed).uniform(0.6, 0.95)
    lottery = [
        {"p": "0.5 * (stage == 0)", "set": {"stage": 1}},
        {"p": f"{probability} * (stage == 1)", "set": {"stage": 2, "a_reward": sign}},
        {"p": "rest", "set": {"stage": 2}},
    ]
    prospect_emotion, disconfirmation_emotion = (
        ("hope", "disappointment") if sign > 0 else ("fear", "relief")
    )
    feelings_by_ending = []
    for ending in [{}, {"terminal": "stage == 2"}]:
        simulation = RandomSimulation(
            seed, {"B": {"go": {"chance": lottery}}}, {"stage": 0}, horizon=4
        ).start_scene(**ending)
        assert simulation.play_action("B", "go", stage=1)[prospect_emotion] > 0.05
        feelings_by_ending.append(feelings := simulation.play_action("B", "go", a_reward=0))
        assert feelings[disconfirmation_emotion] == pytest.approx(probability)
        assert feelings["hope"] == feelings["fear"] == 0
    assert feelings_by_ending[0] == pytest.approx(feelings_by_ending[1])


def test_21_goal_irrelevant_action_causes_no_emotion(seed):
    actions = {"B": ROB_ACTION | {"treat": {"set": {"a_reward": 3}}}}
    simulation = RandomSimulation(
        seed, actions, {"b_reward": 0}, {"C": {"idler": "toggleC"}}
    ).start_scene()
    for agent in "BCABC":
        feelings = simulation.play_action(agent, simulation.rng.choice(["wait", "toggle"]))
        assert {name for name, level in feelings.items() if level > 1e-9} == {"neutral"}


def test_21_equally_likely_actions_cause_no_surprise(seed):
    believes = {"B": {"indifferent": "0"}} if seed % 3 else None
    simulation = RandomSimulation(
        seed, {"B": ROB_ACTION | {"treat": {"set": {"a_reward": 3}}}}, {"b_reward": 0}, believes
    ).start_scene()
    for action in ["rob", "treat", "wait"]:
        assert simulation.play_action("B", action)["surprise"] == 0


@pytest.mark.parametrize("is_immediate", [True, False])
def test_22_net_valence_is_monotonic_in_offer(seed, is_immediate):
    shares = sorted(random.Random(seed).sample(range(-4, 10), 4))
    offer = {
        "parameters": {"share": shares},
        "set": {"a_reward" if is_immediate else "offered": "share"},
    }
    actions = {"B": {"offer": offer}, "A": {"accept": {"set": {"a_reward": "offered"}}}}
    believes = {"B": {"keen": "-0.2 * (a_reward + offered)"}} if seed % 3 else None
    simulation = RandomSimulation(seed, actions, {"offered": 0}, believes, horizon=2 + seed % 2)
    pleasant = ["joy", "hope", "gratitude", "relief"]
    unpleasant = ["distress", "fear", "anger", "sadness", "disappointment"]
    net_valences = []
    for share in shares:
        feelings = simulation.start_scene().play_action("B", f"offer {share}")
        net_valences.append(
            round(sum(map(feelings.get, pleasant)) - sum(map(feelings.get, unpleasant)), 9)
        )
    assert net_valences == sorted(net_valences)
    assert net_valences[0] < net_valences[-1]
