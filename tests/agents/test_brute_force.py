"""Comparison of small random worlds with an enumeration that has no merging or caching."""

import itertools

import numpy as np
import pytest
from worlds import infer_mind_posterior, run_agents_verb

import laytheory
from laytheory.agents.planning import backward_induction

STATES = list(itertools.product(range(3), range(2)))  # (position, secret)


class BruteForceWorld:
    def __init__(self, seed, has_hidden_state, has_terminal_state=True):
        self.rng = rng = np.random.default_rng(seed)
        self.turns = [["A", "B"], ["A", "B", "C"], ["A", "B", "B"]][seed % 3]
        self.agents = sorted(set(self.turns))
        self.has_hidden_state = has_hidden_state
        self.terminal_states = {STATES[-1]} if has_terminal_state and seed % 2 else set()
        self.start = {(0, 0): 0.3, (0, 1): 0.7} if has_hidden_state else {(0, 0): 1.0}
        self.transitions = {}
        for agent, state, action in itertools.product(self.agents, STATES, range(2)):
            # Legality depends only on the position, which every mind observes.
            if action == 0 or (state[0] + ord(agent) + seed) % 4:
                successor_indices = rng.choice(len(STATES), rng.integers(1, 3), replace=False)
                probabilities = rng.dirichlet(np.ones(len(successor_indices)))
                self.transitions[agent, state, action] = dict(
                    zip([STATES[index] for index in successor_indices], probabilities, strict=True)
                )
        self.minds = {}
        self.root_mind = self.generate_mind("A", depth=3)

    def generate_mind(self, agent, depth):
        rng, believes = self.rng, {}
        for other_agent in self.agents:
            if other_agent != agent and depth > 1 and (other_agent != "C" or rng.random() < 0.5):
                candidate_count = (
                    2
                    if other_agent == "B" and depth == 3
                    else 1 + (self.has_hidden_state and other_agent == "A")
                )
                names = [self.generate_mind(other_agent, depth - 1) for _ in range(candidate_count)]
                believes[other_agent] = dict(
                    zip(names, rng.dirichlet(np.ones(candidate_count)), strict=True)
                )
        hidden = ["secret"] * (rng.random() < 0.6) + ["B"] * (agent != "B" and rng.random() < 0.3)
        self.minds[name := f"{agent}{len(self.minds)}"] = {
            "agent": agent,
            "horizon": 3 if depth == 3 else int(rng.integers(1, 4)),
            "rewards": dict(zip(STATES, rng.normal(size=len(STATES)), strict=True)),
            "beta": None if depth == 3 and rng.random() < 0.7 else rng.uniform(0.5, 3),
            "discount": rng.choice([1, 0.8]),
            "tremble": rng.choice([0, 0.1]),
            "hidden": hidden * self.has_hidden_state,
            "believes": believes,
        }
        return name

    def to_world(self, transform_reward=lambda mind, reward: reward):
        def to_changes(state):
            return dict(zip(["position", "secret"], state, strict=True))

        world = laytheory.World(
            {"position": 0, "secret": 0},
            self.turns,
            start=[{"p": p, "set": to_changes(state)} for state, p in self.start.items()],
            terminal=lambda state: state in self.terminal_states,
        )
        for agent in self.agents:
            world.action(
                agent,
                name="do",
                legal=lambda state, n, agent=agent: (agent, state, n) in self.transitions,
                n=[0, 1],
            )(
                lambda state, n, agent=agent: [
                    (p, to_changes(next_state))
                    for next_state, p in self.transitions[agent, state, n].items()
                ]
            )
        for name, mind in self.minds.items():
            world.mind(
                name,
                goals={
                    "reward": lambda state, mind=mind: transform_reward(
                        mind, mind["rewards"][state]
                    )
                },
                choice={"softmax": mind["beta"]} if mind["beta"] else "max",
                cares=dict.fromkeys(mind["believes"], 0.5),
                **{key: value for key, value in mind.items() if key not in ("rewards", "beta")},
            )
        return world

    # A belief is (mind, [(state, {agent: belief}, probability)]).
    def build_initial_belief(self, name, true_state):
        mind, rows = self.minds[name], []
        for state, p in self.start.items():
            if "secret" in mind["hidden"] or state == true_state:
                for combination in itertools.product(
                    *(prior.items() for prior in mind["believes"].values())
                ):
                    nested_beliefs = {
                        self.minds[mind_name]["agent"]: self.build_initial_belief(mind_name, state)
                        for mind_name, _ in combination
                    }
                    rows.append((state, nested_beliefs, p * np.prod([q for _, q in combination])))
        return mind, [
            (state, nested_beliefs, p / sum(row[2] for row in rows))
            for state, nested_beliefs, p in rows
        ]

    def get_observation(self, mind, actor, action, state):
        visible_state = state[0] if "secret" in mind["hidden"] else state
        return (
            None if actor in mind["hidden"] else action,
            visible_state,
            state in self.terminal_states,
        )

    def enumerate_observations(self, belief, turn, turns_left, update=True):
        (mind, rows), actor, rows_by_observation = belief, self.turns[turn % len(self.turns)], {}
        for state, nested_beliefs, p in rows:
            legal = [
                action for action in range(2) if (actor, state, action) in self.transitions
            ] * (state not in self.terminal_states)
            weights = dict.fromkeys(legal, 1 if actor == mind["agent"] else 1 / max(len(legal), 1))
            if actor in nested_beliefs and legal:
                policy = self.compute_policy(
                    nested_beliefs[actor],
                    turn,
                    min(turns_left, nested_beliefs[actor][0]["horizon"]),
                )
                weights = {
                    action: policy[action] + mind["tremble"] * (weights[action] - policy[action])
                    for action in legal
                }
            for action, weight in weights.items():
                for next_state, probability in self.transitions[actor, state, action].items():
                    next_nested_beliefs = {
                        agent: self.enumerate_observations(
                            nested_belief, turn, min(turns_left, nested_belief[0]["horizon"])
                        )[self.get_observation(nested_belief[0], actor, action, next_state)][1]
                        for agent, nested_belief in nested_beliefs.items()
                        if update
                    }
                    row = next_state, next_nested_beliefs, p * weight * probability
                    rows_by_observation.setdefault(
                        self.get_observation(mind, actor, action, next_state), []
                    ).append(row)
        totals = {
            observation: sum(row[2] for row in rows)
            for observation, rows in rows_by_observation.items()
        }
        return {
            observation: (
                totals[observation],
                (
                    mind,
                    [
                        (state, nested_beliefs, p / totals[observation])
                        for state, nested_beliefs, p in rows
                    ],
                ),
            )
            for observation, rows in rows_by_observation.items()
        }

    def compute_q(self, belief, turn, turns_left):
        action_values, mind = {}, belief[0]
        for (action, *_), (probability, next_belief) in self.enumerate_observations(
            belief, turn, turns_left, turns_left > 1
        ).items():
            action_value = sum(p * mind["rewards"][state] for state, _, p in next_belief[1])
            if turns_left > 1:
                next_q = self.compute_q(next_belief, turn + 1, turns_left - 1)
                is_actor = self.turns[(turn + 1) % len(self.turns)] == mind["agent"] and next_q
                weights = (
                    self.apply_choice_rule(mind, next_q) if is_actor else dict.fromkeys(next_q, 1)
                )
                action_value += mind["discount"] * sum(
                    weights[action] * next_q[action] for action in next_q
                )
            action_values[action] = action_values.get(action, 0) + probability * action_value
        return action_values

    def compute_policy(self, belief, turn, turns_left):
        return self.apply_choice_rule(belief[0], self.compute_q(belief, turn, turns_left))

    def apply_choice_rule(self, mind, q):
        best = max(q, key=q.get)
        weights = {
            action: np.exp(mind["beta"] * q[action]) if mind["beta"] else action == best
            for action in q
        }
        return {action: weights[action] / sum(weights.values()) for action in q}


@pytest.mark.parametrize(
    ("has_hidden_state", "min_tree_size"), [(False, 1), (False, 1e99), (True, 1)]
)
@pytest.mark.parametrize("seed", range(12))
def test_scene_values_and_beliefs_match_brute_force(
    seed, has_hidden_state, min_tree_size, monkeypatch
):
    monkeypatch.setattr(backward_induction, "MIN_VECTORIZED_TREE_SIZE", min_tree_size)
    reference = BruteForceWorld(seed, has_hidden_state)
    root_mind, scene = (
        reference.minds[reference.root_mind],
        laytheory.Scene(reference.to_world(), seed=seed, start={"secret": 0}),
    )
    belief = reference.build_initial_belief(reference.root_mind, (0, 0))
    expected = {f"do {action}": q for action, q in reference.compute_q(belief, 0, 3).items()}
    decision = scene.decide()
    assert decision.q == pytest.approx(expected, abs=1e-10)
    assert sum(decision.goals[decision.action].values()) == pytest.approx(expected[decision.action])

    for turn in range(2):
        if scene.legal:
            actor, action = scene.mover, scene.act(scene.legal[-1])
            observation = reference.get_observation(
                root_mind, actor, int(action[-1]), tuple(scene.state.values())
            )
            belief = reference.enumerate_observations(belief, turn, 3)[observation][1]
    for name, probability in scene.beliefs["A"]["B"].items():
        expected_probability = sum(
            p
            for _, nested_beliefs, p in belief[1]
            if nested_beliefs["B"][0] is reference.minds[name]
        )
        assert probability == pytest.approx(expected_probability, abs=1e-10)


def simulate_history(reference, seed, turn_count):
    """Return a scene, its history and its start, as observed by the root mind."""
    scene = laytheory.Scene(reference.to_world(), seed=seed, start={"secret": 0})
    hidden, history = reference.minds[reference.root_mind]["hidden"], []
    for _ in range(turn_count):
        actor, action = scene.mover, scene.act(scene.legal[-1])
        visible_features = {
            name: value for name, value in scene.state.items() if name not in hidden
        }
        history.append({actor: None if actor in hidden else action, "then": visible_features})
        history[-1]["cues"] = [{"looks": {"joy": 0.5, "fear": 0.3, "pride": 0.2}}]
        scene.perceive(*history[-1]["cues"], about="B")
    return scene, history, {} if "secret" in hidden else {"secret": 0}


@pytest.mark.parametrize("has_hidden_state", [False, True])
@pytest.mark.parametrize("seed", range(9))
def test_scene_matches_scenario_and_restored_copy(seed, has_hidden_state):
    reference = BruteForceWorld(seed, has_hidden_state, has_terminal_state=False)
    scene, history, start = simulate_history(reference, seed, 4)
    posterior = infer_mind_posterior(
        reference.to_world(), reference.root_mind, history, about="B", start=start
    )
    assert posterior == pytest.approx(scene.beliefs["A"]["B"], abs=1e-12)
    restored = laytheory.Scene.from_data(scene.to_data(), reference.to_world())
    assert restored.act(scene.legal[0]) == scene.act(scene.legal[0])
    assert restored.beliefs["A"]["B"] == pytest.approx(scene.beliefs["A"]["B"], abs=1e-12)
    assert restored.feelings("B") == pytest.approx(scene.feelings("B"), abs=1e-9)


@pytest.mark.parametrize("has_hidden_state", [False, True])
@pytest.mark.parametrize("seed", range(9))
def test_emotions_are_invariant_to_affine_reward_transform(seed, has_hidden_state):
    reference = BruteForceWorld(seed, has_hidden_state, has_terminal_state=False)
    for name in reference.minds[reference.root_mind]["believes"]["B"]:
        reference.minds[name]["beta"], reference.minds[reference.root_mind]["tremble"] = None, 0.1
    _, history, start = simulate_history(reference, seed, 1 + seed % 3)
    del history[-1]["cues"]

    def predict_means(transform_reward):
        return run_agents_verb(
            "predict",
            reference.to_world(transform_reward),
            reference.root_mind,
            history,
            about="B",
            start=start,
        ).means

    baseline = predict_means(lambda mind, reward: reward)
    assert baseline["neutral"] < 0.9
    assert predict_means(lambda mind, reward: reward + 100) == pytest.approx(baseline, abs=1e-8)
    assert predict_means(
        lambda mind, reward: reward * (1 if mind["beta"] else 37)
    ) == pytest.approx(baseline, abs=1e-8)
