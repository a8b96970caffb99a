"""Comparison with PsychSim, memo and the figures of Alfonso et al. (2015)."""

import numpy as np
import pytest
from reference_worlds import build_reference_world
from worlds import (
    AGENT_REFERENCES,
    FEAR_CUE,
    FIRED_HISTORY,
    build_boss_worker_world,
    infer_mind_posterior,
    run_agents_verb,
)

import laytheory
from laytheory.agents.planning import backward_induction

WORKERS = AGENT_REFERENCES["boss_worker"]["workers"]


def format_case_id(case):
    return f"{case.get('world')}{[*case['params'].values()]}-{case['horizon']}-{case.get('depth')}"


@pytest.mark.parametrize("min_tree_size", [1, 1e99], ids=["arrays", "memoized"])
@pytest.mark.parametrize(
    "case", AGENT_REFERENCES["psychsim"] + AGENT_REFERENCES["unconfirmed"], ids=format_case_id
)
def test_values_and_posteriors_match_psychsim(case, min_tree_size, monkeypatch):
    monkeypatch.setattr(backward_induction, "MIN_VECTORIZED_TREE_SIZE", min_tree_size)
    world, history = build_reference_world(**case)
    assert run_agents_verb("decide", world, "top").q == pytest.approx(case["Q"], abs=1e-9, rel=0)
    if "type_posterior" in case:
        posterior = list(infer_mind_posterior(world, "top", history).values())
        assert posterior == pytest.approx(case["type_posterior"], abs=1e-9, rel=0)


@pytest.mark.parametrize("case", AGENT_REFERENCES["memo"], ids=format_case_id)
def test_posteriors_match_memo(case):
    world, history = build_reference_world("chase", **case)
    posterior = list(infer_mind_posterior(world, "top", history).values())
    assert posterior == pytest.approx(case["type_posterior"], abs=1e-5, rel=0)


def test_boss_action_values_match_reference():
    decision = run_agents_verb("decide", build_boss_worker_world(), "boss")
    assert decision.action == "fire"
    assert decision.q == pytest.approx(AGENT_REFERENCES["boss_worker"]["boss_Q"], abs=1e-12)
    for action, contributions in decision.goals.items():
        assert sum(contributions.values()) == pytest.approx(decision.q[action])


@pytest.mark.parametrize("mind", WORKERS)
@pytest.mark.parametrize("branch_index", range(3))
def test_firing_branch_appraisals_match_reference(mind, branch_index):
    branch, immediate = WORKERS[mind]["branches"][branch_index], WORKERS[mind]["immediate"]
    history = [{"boss": "fire", "then": {"job": branch["job"]}}]
    assert run_agents_verb("decide", build_boss_worker_world(), mind, history).q == pytest.approx(
        branch["Q"]
    )

    paper = run_agents_verb(
        "predict", build_boss_worker_world(), "boss", history, preset="paper", mind=mind
    )
    assert paper[branch["emotion"]] == pytest.approx(0.6)
    for key in "relevance", "control":
        assert paper.appraisals[key] == pytest.approx(branch[key])

    default = run_agents_verb(
        "predict", build_boss_worker_world(), "boss", history, mind=mind
    ).appraisals
    assert default["control"] == pytest.approx(immediate["control"][branch_index])
    assert default["novelty"] == pytest.approx(immediate["novelty"])
    assert default["probability"] == pytest.approx(branch["p"])
    goal_change = sum(change for key, change in default.items() if key.startswith("goal "))
    assert goal_change == pytest.approx({"loveswork": 0, "hateswork": 2}[mind] - immediate["R0"])


@pytest.mark.parametrize("mind", WORKERS)
def test_paper_table_with_immediate_utility_matches_reference(mind):
    world = build_boss_worker_world(appraisal={"utility": "immediate", "floor": 0})
    prediction = run_agents_verb("predict", world, "boss", FIRED_HISTORY, preset="paper", mind=mind)
    assert prediction.means == pytest.approx(WORKERS[mind]["immediate"]["raw"], abs=1e-12)


def test_idle_baseline_matches_reference():
    world = build_boss_worker_world(appraisal={"baseline": "idle"})
    history = [{"boss": "fire", "then": {"job": "out"}}]
    prediction = run_agents_verb(
        "predict", world, "boss", history, preset="paper", mind="loveswork"
    )
    baseline, utility = (
        AGENT_REFERENCES["boss_worker"]["idle_U0"],
        WORKERS["loveswork"]["branches"][1]["U"],
    )
    assert prediction.appraisals["relevance"] == pytest.approx(1 - utility / baseline["loveswork"])
    assert infer_mind_posterior(world, "boss", FIRED_HISTORY, [FEAR_CUE], "paper")[
        "loveswork"
    ] == pytest.approx(8 / 11)


@pytest.mark.parametrize(
    "case", AGENT_REFERENCES["update_rules"].values(), ids=AGENT_REFERENCES["update_rules"]
)
def test_product_and_bayes_updates_match_reference(case):
    cues = [{"looks": case["perception"]}]
    product = run_agents_verb(
        "explain", build_boss_worker_world(), "boss", FIRED_HISTORY, cues, "paper"
    )
    assert product.explanations[0].posterior == pytest.approx(case["product"])
    assert any("ignores their weights" in note for note in product.notes) == (
        len(cues[0]["looks"]) == 5
    )

    # The default rule is tested on an emotion table that reproduces the rows of Table III.
    emotion_spec = {"joy": "max(congruence, 0)", "anger": 0, "sadness": 0}
    emotion_spec |= {"fear": "0.6 * (now < 0)", "neutral": "0.4 * (now < 0)"}
    world = build_boss_worker_world(appraisal={"emotions": emotion_spec, "floor": 0.5})
    # A missing score counts as 0.01.
    scores = np.array([case["perception"].get(emotion, 0.01) for emotion in emotion_spec])
    loveswork_joint = 0.4 * scores @ [0.1, 0.1, 0.1, 0.4, 0.3]
    hateswork_joint = 0.6 * scores @ [0.6, 0.1, 0.1, 0.1, 0.1]
    expected = (
        case["virtual"]
        if len(case["perception"]) == len(emotion_spec)
        else loveswork_joint / (loveswork_joint + hateswork_joint)
    )
    assert infer_mind_posterior(world, "boss", FIRED_HISTORY, cues)["loveswork"] == pytest.approx(
        expected
    )


def test_revised_fear_probability_matches_reference():
    prediction = run_agents_verb(
        "predict", build_boss_worker_world(), "boss", FIRED_HISTORY, [FEAR_CUE], "paper"
    )
    assert prediction["fear"] == pytest.approx(0.7674418604651164)


@pytest.mark.parametrize(
    ("fear_cue", "joy_cue"),
    [
        (FEAR_CUE, {"looks": {"happy": 1}}),
        (
            {
                "looks": {
                    "fear": 70,
                    "surprise": 10,
                    "neutral": 10,
                    "sad": 6,
                    "angry": 2,
                    "happy": 2,
                }
            },
            {"looks": {"fear": 1, "surprise": 4, "neutral": 3, "sad": 1, "angry": 1, "happy": 90}},
        ),
        ({"face": {"valence": -1, "arousal": 1}}, {"face": {"valence": 1, "arousal": 1}}),
    ],
)
def test_face_cues_shift_boss_posterior(fear_cue, joy_cue):
    assert (
        infer_mind_posterior(build_boss_worker_world(), "boss", FIRED_HISTORY, [fear_cue])[
            "loveswork"
        ]
        > 0.6
    )
    assert (
        infer_mind_posterior(build_boss_worker_world(), "boss", FIRED_HISTORY, [joy_cue])[
            "loveswork"
        ]
        < 0.2
    )


def test_alfonso_replication_passes_and_writes_report(run_command, tmp_path):
    replication = laytheory.replicate("alfonso2015")
    assert [finding.ok for finding in replication.findings] == [True] * 19
    assert "numbers are ours" in repr(replication)
    assert run_command("replicate", "alfonso2015", "--out", "report").returncode == 0
    assert "<img" in (tmp_path / "report/alfonso2015.html").read_text()
