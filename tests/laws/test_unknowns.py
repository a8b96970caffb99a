"""Law 6: specified values are evidence about the unknowns, and a plan's options are not."""

import copy

import numpy as np
import pytest
from helpers import REPOSITORY_ROOT, compute_posterior, predict_lottery

import laytheory
from laytheory import InputError

parametrize_presets = pytest.mark.parametrize("preset", [None, "paper"])
PRIZES = [0, 40, 100]
SKEWED_WHEELS = {"prizes": [0, 100], "chances": {"one_of": [[0.999, 0.001], [0.001, 0.999]]}}
TWO_WHEELS = {"prizes": {"one_of": [[0, 20, 40], [40, 70, 100]]}, "chances": [0.5, 0.3, 0.2]}


def build_scenario(situation, preset=None, **kwargs):
    return {"theory": "lottery", "situation": situation, "preset": preset, **kwargs}


def generate_wheels(rng):
    """Return a prior `[wheel]`, probabilities `[wheel, prize]` with one 0, and their situation."""
    prior, probabilities = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(3), 3)
    probabilities[0, rng.integers(3)] = 0
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    wheels = {"one_of": probabilities.tolist(), "p": prior.tolist()}
    return prior, probabilities, {"prizes": PRIZES, "chances": wheels}


def normalize_weights(weights):
    return (weights / weights.sum()).ravel()


def evaluate_options(scenario, **grid):
    plan = laytheory.plan(scenario | {"plan": {"goal": {"happy": 1}, "options": grid}})
    return {tuple(option.values.values()): option.expected for option in plan.options}, plan.notes


@parametrize_presets
def test_specified_prize_updates_wheel_posterior(preset, rng):
    for _ in range(30):
        prior, probabilities, situation = generate_wheels(rng)
        prize_index = rng.integers(3)
        scenario = build_scenario(situation | {"won": PRIZES[prize_index]}, preset)
        expected = normalize_weights(prior * probabilities[:, prize_index])
        candidates = laytheory.explain(scenario).explanations
        assert [candidate.prior for candidate in candidates] == pytest.approx(prior)
        assert [candidate.posterior for candidate in candidates] == pytest.approx(expected)
        expected_means = sum(
            weight
            * predict_lottery(
                [], preset, prizes=PRIZES, chances=wheel, won=PRIZES[prize_index]
            ).mean_array
            for weight, wheel in zip(expected, probabilities, strict=True)
            if weight
        )
        assert laytheory.predict(scenario).mean_array == pytest.approx(expected_means)


@parametrize_presets
def test_specified_prize_equals_conditioning_with_cues(preset, rng):
    for _ in range(20):
        situation, prize_index = generate_wheels(rng)[2], rng.integers(3)
        cues = [{"felt": {"happy": rng.uniform(1, 9)}}]
        joint = compute_posterior(build_scenario(situation, preset, cues=cues)).reshape(3, 3)
        conditional = compute_posterior(
            build_scenario(situation | {"won": PRIZES[prize_index]}, preset, cues=cues)
        )
        assert conditional == pytest.approx(normalize_weights(joint[:, prize_index]))


def test_prize_list_is_evidence_unless_weighted(rng):
    for _ in range(30):
        prior, probabilities, situation = generate_wheels(rng)
        joint = prior[:, None] * probabilities[:, :2]
        unweighted = compute_posterior(build_scenario(situation | {"won": {"one_of": PRIZES[:2]}}))
        assert unweighted == pytest.approx(normalize_weights(joint))
        prize_prior = rng.dirichlet([1, 1])
        weighted = compute_posterior(
            build_scenario(situation | {"won": {"one_of": PRIZES[:2], "p": prize_prior.tolist()}})
        )
        assert weighted == pytest.approx(normalize_weights(joint / joint.sum(axis=0) * prize_prior))


def test_alternatives_with_different_outcomes_keep_weights():
    rows = [{"chances": [0.9, 0.1], "won": 100}, {"chances": [0.2, 0.8], "won": 100}]
    situation = {"prizes": [0, 100], "one_of": rows}
    assert compute_posterior(build_scenario(situation)) == pytest.approx([1 / 9, 8 / 9])
    situation |= {"one_of": [*rows, {"chances": [0.2, 0.8], "won": 0}], "p": [0.5, 0.3, 0.2]}
    assert compute_posterior(build_scenario(situation)) == pytest.approx([0.5, 0.3, 0.2])


@parametrize_presets
def test_prize_identifies_skewed_wheel(preset):
    explanation = laytheory.explain(build_scenario(SKEWED_WHEELS | {"won": 100}, preset))
    assert [candidate.posterior for candidate in explanation.explanations] == pytest.approx(
        [0.001, 0.999]
    )
    assert "There are no cues to learn from." not in explanation.notes


@parametrize_presets
def test_wheel_without_prize_has_zero_posterior(preset):
    assert compute_posterior(build_scenario(TWO_WHEELS | {"won": 70}, preset)).tolist() == [0, 1]
    explanation = laytheory.explain(
        build_scenario(TWO_WHEELS | {"won": {"one_of": [20, 70]}}, preset)
    )
    assert {
        candidate.values["won"]: candidate.posterior for candidate in explanation.explanations
    } == {20: 0.5, 70: 0.5}


@pytest.mark.parametrize(
    ("won", "message"),
    [
        (55, "55 is not on the wheel"),
        ({"one_of": [40, 55], "p": [0.5, 0.5]}, "55 is not on the wheel"),
        ({"one_of": [40, 55]}, "55 cannot happen"),
    ],
)
def test_impossible_prize_raises_input_error(won, message):
    with pytest.raises(InputError, match=f"item 2 > situation > won.*{message}"):
        laytheory.explain([build_scenario(TWO_WHEELS), build_scenario(TWO_WHEELS | {"won": won})])


@parametrize_presets
@pytest.mark.parametrize("specified", [{}, {"won": 40}])
def test_plan_conditions_on_situation_but_not_options(preset, specified, rng):
    for _ in range(10):
        prior, probabilities = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(3), 3)
        wheels = {
            "prizes": PRIZES,
            "chances": {"one_of": probabilities.tolist(), "p": prior.tolist()},
        }
        belief = normalize_weights(prior * probabilities[:, 1]) if specified else prior
        option_values, _ = evaluate_options(build_scenario(wheels | specified, preset), won=PRIZES)
        for prize in PRIZES:
            wheel_means = [
                predict_lottery([], preset, prizes=PRIZES, chances=wheel, won=prize)["happy"]
                for wheel in probabilities
            ]
            assert option_values[prize,] == pytest.approx(belief @ wheel_means)


def test_plan_uses_cues_to_infer_wheel():
    # The paper's model has no traits, so the cues are evidence only about the wheel.
    scenario = build_scenario(SKEWED_WHEELS, "paper", cues=[{"felt": {"happy": 8.5}}])
    belief = compute_posterior(scenario).reshape(2, 2).sum(axis=1)
    wheels = SKEWED_WHEELS["chances"]["one_of"]
    wheel_means = [
        predict_lottery([], "paper", prizes=[0, 100], chances=wheel, won=0)["happy"]
        for wheel in wheels
    ]
    option_values, notes = evaluate_options(scenario, won=[0])
    assert option_values[0,] == pytest.approx(belief @ wheel_means)
    assert not any("had no effect" in note for note in notes)


def test_plan_accepts_completing_and_partly_possible_options():
    scenario = build_scenario({"chances": SKEWED_WHEELS["chances"], "won": 100})
    result = laytheory.plan(
        scenario, plan={"goal": {"happy": 1}, "options": [{"prizes": [0, 100]}]}
    )
    assert result.best.emotions == pytest.approx(predict_lottery(**SKEWED_WHEELS, won=100).means)
    result, notes = evaluate_options(build_scenario(TWO_WHEELS), won=[40, 70])
    assert result[70,] == pytest.approx(predict_lottery(**TWO_WHEELS, won=70)["happy"])
    assert any("cannot happen in some alternatives" in note for note in notes)


def build_workplace_world(notice_probability):
    """Return the example's world, with the given probability that a fired worker gets notice."""
    content = copy.deepcopy(
        laytheory.World.load(REPOSITORY_ROOT / "examples/boss-worker.world.yaml").content
    )
    content["actions"]["boss"]["fire"]["chance"] = [
        {"p": notice_probability, "set": {"job": "notice"}},
        {"p": 1 - notice_probability, "set": {"job": "out"}},
    ]
    return content


def compute_world_posterior(worlds, history):
    situation = {"world": {"one_of": worlds}, "observer": "boss", "history": history}
    return (
        compute_posterior({"theory": "agents", "situation": situation})
        .reshape(len(worlds), -1)
        .sum(1)
    )


def test_history_updates_world_posterior(rng):
    history = [{"boss": "fire", "then": {"job": "notice"}}]
    for _ in range(5):
        probabilities = np.append(rng.random(2), 0)
        world_posterior = compute_world_posterior(
            [build_workplace_world(probability) for probability in probabilities.tolist()], history
        )
        assert world_posterior == pytest.approx(normalize_weights(probabilities))
    with pytest.raises(InputError, match="history > item 1 > then: job = notice cannot follow"):
        compute_world_posterior([build_workplace_world(0), build_workplace_world(0)], history)


def test_history_reaction_is_equivalent_to_cue():
    worlds, cues = (
        [build_workplace_world(0.95), build_workplace_world(0.05)],
        [{"looks": {"fear": 0.9, "joy": 0.1}}],
    )
    situation = {"world": {"one_of": worlds}, "observer": "boss", "history": [{"boss": "fire"}]}
    expected = compute_posterior({"theory": "agents", "situation": situation, "cues": cues})
    world_posterior = compute_world_posterior(worlds, [{"boss": "fire", "cues": cues}])
    assert world_posterior == pytest.approx(expected.reshape(2, -1).sum(1))
    assert world_posterior != pytest.approx([0.5, 0.5], abs=1e-3)


def test_typo_in_alternative_history_raises_input_error():
    histories = {"one_of": [[{"boss": "fire"}], [{"boss": "fier"}]]}
    situation = {"world": build_workplace_world(0.5), "observer": "boss", "history": histories}
    with pytest.raises(InputError, match="Did you mean 'fire'"):
        laytheory.explain(theory="agents", situation=situation)


@pytest.mark.parametrize("specified", [{}, {"player": "split"}])
def test_option_merges_into_each_alternative_mind(specified):
    game = {"game": "split-or-steal", "pot": 1000, **specified}
    minds = [{"money": 0}, {"money": 1}]
    scenario = {"theory": "game", "situation": game, "mind": {"one_of": minds}}
    beliefs = np.zeros(2)
    for candidate in laytheory.explain(scenario).explanations:
        beliefs[minds.index(candidate.values["mind"])] += candidate.posterior
    mind_means = [
        laytheory.predict(scenario | {"mind": mind | {"belief": 0.9}})["joy"] for mind in minds
    ]
    plan = laytheory.plan(
        scenario, plan={"goal": {"joy": 1}, "options": [{"mind": {"belief": 0.9}}]}
    )
    assert plan.best.expected == pytest.approx(beliefs @ mind_means)
    assert not any("mind had no effect" in note for note in plan.notes)
