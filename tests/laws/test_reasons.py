"""Laws 23 and 24: drivers are bounded and additive, and notes are accurate."""

import numpy as np
import pytest
from helpers import (
    REPOSITORY_ROOT,
    build_lottery_scenario,
    generate_lottery,
    predict_lottery,
    simulate_rating_study,
)

import laytheory
from laytheory.agents.appraisal.definitions import TurnAppraisal as AgentsAppraisal
from laytheory.readouts.drivers import apportion_shift
from laytheory.theories.agents.glossary import APPRAISALS

parametrize_presets = pytest.mark.parametrize("preset", [None, "paper"])
FIRED_SCENARIO_PATH = REPOSITORY_ROOT / "examples/fired.yaml"


@pytest.fixture(scope="module")
def fitted_theory():
    ratings = simulate_rating_study(np.random.default_rng(3))
    return laytheory.fit(ratings, "happy + sad ~ win * mood + (win | rater)", scale="1..9").theory


def assert_drivers_consistent(predictions):
    """Assert that drivers are within the span, and that mean minus drivers is constant."""
    scale = predictions[0].scale
    drivers = np.array(
        [[list(row.values()) for row in prediction.drivers.values()] for prediction in predictions]
    )
    cue_shifts = [
        [prediction.cue_shifts.get(emotion, 0) for emotion in prediction]
        for prediction in predictions
    ]
    typical_means = (
        np.array([prediction.mean_array for prediction in predictions])
        - drivers.sum(axis=-1)
        - cue_shifts
    )
    assert np.abs(drivers).max() <= scale.span
    assert np.ptp(typical_means, axis=0).max() < 1e-9


def get_no_effect_notes(result):
    return [note for note in result.notes if "had no effect" in note]


def run_plan(scenario, options, goal=None, **plan_request):
    goal = goal or {"happy": 1}
    return laytheory.plan(scenario, plan={"goal": goal, "options": options, **plan_request})


@pytest.mark.parametrize("span", [0.01, 1, 100])
def test_drivers_are_bounded_and_sum_to_shift(span, rng):
    terms = rng.normal(size=(2000, 3, 5)) * 10 ** rng.uniform(-12, 12, (2000, 3, 1))
    terms[::4, :, 0] = -terms[::4, :, 1:].sum(axis=-1)  # These terms sum to zero.
    terms[1, 0], terms[1, 1], terms[1, 2, :2] = 0, 1e308, [np.inf, -np.inf]
    shift = rng.uniform(-span, span, (2000, 3)) * rng.choice([0, 1e-9, 1, 1], (2000, 3))
    drivers = apportion_shift(terms, shift, span)
    assert np.abs(drivers).max() <= span
    assert drivers.sum(axis=-1) == pytest.approx(shift, abs=1e-12 * span)
    has_aligned_term = (terms * np.sign(shift)[..., None] > 0).any(axis=-1)
    assert (np.sign(drivers) * np.sign(terms) >= 0)[has_aligned_term].all()


def test_drivers_are_proportional_to_moderate_terms():
    drivers = apportion_shift(np.array([[[2.0, -1.0, 0.0, 1.0]]]), np.array([[0.3]]))
    assert drivers.ravel() == pytest.approx([0.3, -0.15, 0, 0.15])


@parametrize_presets
def test_lottery_drivers_are_bounded_and_additive(preset, rng):
    scenarios = []
    for _ in range(300):
        wheel = generate_lottery(rng)
        outcome = {"won": wheel["prizes"][0]} if rng.random() < 0.7 else {}
        cues = [{"said": "meh"}] if rng.random() < 0.3 else []
        scenarios.append(build_lottery_scenario(cues, preset, **wheel, **outcome))
    assert_drivers_consistent(laytheory.predict(scenarios))


def test_fitted_theory_drivers_are_bounded_and_additive(fitted_theory, rng):
    wins = rng.normal(size=200) * 10 ** rng.uniform(0, 8, 200)
    situations = [{"win": win, "mood": rng.choice(["calm", "tense", "wry"])} for win in wins]
    assert_drivers_consistent(
        laytheory.predict(
            [{"theory": fitted_theory, "situation": situation} for situation in situations]
        )
    )


def test_unknown_drivers_are_omitted():
    assert laytheory.predict(FIRED_SCENARIO_PATH).to_data()["drivers"] == {}


@parametrize_presets
def test_driver_label_states_appraisal_direction(preset):
    best_output, worst_output = (
        repr(predict_lottery([], preset, won=prize)) for prize in (100, 25)
    )
    assert "a good prize +" in best_output.splitlines()[3]
    assert "a poor prize -" in worst_output.splitlines()[3]
    assert "prediction_error" not in best_output
    assert "prediction_error" not in repr(
        run_plan(build_lottery_scenario(preset=preset), {"won": [25, 100]})
    )


def test_low_regret_is_reported_as_happiness_driver():
    assert (
        "less regret than usual +"
        in repr(predict_lottery(prizes=[0, 10, 60], won=60)).splitlines()[3]
    )


def test_built_in_appraisals_have_definitions_and_ranges(fitted_theory, rng):
    assert tuple(appraisal.name for appraisal in APPRAISALS) == AgentsAppraisal._fields
    wheels = [generate_lottery(rng) for _ in range(50)]
    predictions = [
        *(predict_lottery([], preset, **wheel) for wheel in wheels for preset in (None, "paper")),
        laytheory.predict(FIRED_SCENARIO_PATH),
        laytheory.predict(theory=fitted_theory, situation={"win": 5, "mood": "tense"}),
    ]
    for prediction in predictions:
        for name, value in prediction.appraisals.items():
            declared = prediction.glossary.appraisals[name]
            assert declared.definition
            assert declared.range[0] - 1e-9 <= value <= declared.range[1] + 1e-9
    assert "win where mood is tense" in repr(predictions[-1])


@pytest.mark.parametrize(
    ("word", "substitute", "expects_note"),
    [("fury", "anger", True), ("anxiety", "fear", True), ("Angry", "anger", False)],
)
def test_plan_notes_neighbor_substitution_but_not_synonym(word, substitute, expects_note):
    options = {"won": [25, 100]}
    goal_plan = run_plan(build_lottery_scenario(), options, {word: -1})
    condition_plan = run_plan(build_lottery_scenario(), options, conditions={word: {"below": 3}})
    for plan in (goal_plan, condition_plan):
        assert (
            any(f"{substitute} stands in for {word}" in note for note in plan.notes) == expects_note
        )


@parametrize_presets
def test_pointer_no_effect_note_matches_actual_effect(preset, rng):
    for _ in range(60):
        prizes = rng.choice([10, 90], 2).tolist()
        wheel = {"prizes": prizes, "chances": [0.4, 0.6], "won": prizes[0]}
        with_pointer = predict_lottery([], preset, **wheel, landed_at=rng.random())
        assert bool(get_no_effect_notes(with_pointer)) == (
            with_pointer.means == predict_lottery([], preset, **wheel).means
        )


def test_partially_unused_input_gets_qualified_note():
    wheels, situation = [[50, 50], [0, 50]], {"chances": [0.5, 0.5], "won": 50, "landed_at": 0.99}
    (note,) = get_no_effect_notes(predict_lottery(**situation, prizes={"one_of": wheels}))
    assert note.startswith("In some alternatives: landed_at")
    (note,) = get_no_effect_notes(
        run_plan({"theory": "lottery", "situation": situation}, {"prizes": wheels})
    )
    assert note.startswith("Under some options: landed_at")


def test_replaced_variable_is_noted_unless_evidence():
    options = {"won": [25, 100]}
    assert (
        "won had no effect"
        in get_no_effect_notes(run_plan(build_lottery_scenario(won=60), options))[0]
    )
    assert not get_no_effect_notes(run_plan(build_lottery_scenario(won=60), options, change="one"))
    wheels = {"one_of": [[0.1, 0.8, 0.1], [0.8, 0.1, 0.1]]}
    assert not get_no_effect_notes(
        run_plan(build_lottery_scenario(won=60, chances=wheels), options)
    )


def test_other_unused_inputs_are_reported(fitted_theory):
    assert "chance is 0" in get_no_effect_notes(predict_lottery(chances=[0.5, 0.5, 0]))[0]
    fitted_scenario = {"theory": fitted_theory, "situation": {"win": 5, "mood": "calm"}}
    with pytest.raises(laytheory.InputError, match="a fitted theory has no preset"):
        laytheory.predict(fitted_scenario, preset="paper")
    game_scenario = {
        "theory": "game",
        "situation": {"game": "split-or-steal", "pot": 100},
        "judge": "human",
    }
    assert (
        "judge" in get_no_effect_notes(run_plan(game_scenario, {"player": ["split", "steal"]}))[0]
    )
    assert not any("judge" in note for note in run_plan(game_scenario, {"pot": [100, 1000]}).notes)
