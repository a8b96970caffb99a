"""Predict, explain and plan, compared with the full joint table of small random theories."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest

import laytheory
from laytheory import Bayes, DenseFeelings, Evidence, InputError, Judge, Possibilities, Scale

CAUSE_COUNT, SETTING_COUNT, TRAIT_COUNT = 3, 2, 2
GRADED_SCALE = Scale(("joy", "fear", "pride"), (0, 2, 3))
CATEGORICAL_SCALE = Scale.from_categories("joy", "fear", "pride")


class RandomTheory:
    """A theory with random parameters, in which `setting` is required and `cause` has a prior."""

    inferable = ("cause",)
    rule = Bayes()
    human = Judge(0.3, 0.5, 0.1)

    def __init__(self, scale, rng, width=1):
        self.scale, self.width = scale, width
        self.prior = rng.dirichlet(np.ones(CAUSE_COUNT), SETTING_COUNT)
        self.traits = rng.dirichlet(np.ones(TRAIT_COUNT), (SETTING_COUNT, CAUSE_COUNT))
        row_shape = (SETTING_COUNT, CAUSE_COUNT, TRAIT_COUNT)
        if scale.exclusive:
            category_probabilities = rng.dirichlet(np.ones(3), row_shape)
            self.probabilities = np.stack(
                [1 - category_probabilities, category_probabilities], axis=-1
            )
        else:
            self.probabilities = rng.dirichlet(np.ones(3), (*row_shape, 3))
        self.base_rates = self.probabilities.mean((0, 1, 2))

    def possibilities(self, situations):
        worlds = [
            (
                situation_index,
                situation["setting"],
                cause,
                1 if "cause" in situation else self.prior[situation["setting"], cause],
            )
            for situation_index, situation in enumerate(situations)
            for cause in ([situation["cause"]] if "cause" in situation else range(CAUSE_COUNT))
        ]
        situation_index, setting, cause, prior = map(np.array, zip(*worlds, strict=True))
        return Possibilities(
            situation_index,
            prior * 1.0,
            lambda indices: DenseFeelings(
                self.probabilities[setting[indices], cause[indices]],
                self.traits[setting[indices], cause[indices]],
            ),
            appraisals={"size": cause * 10.0},
            variables={"cause": cause},
            width=self.width,
        )

    def list_states(self):
        return np.eye(3, dtype=int) if self.scale.exclusive else list(np.ndindex(3, 3, 3))

    def compute_joint(self, cues):
        """Return P(cause, trait, state, cues | setting), as `[setting, cause, trait, state]`."""
        table = np.zeros((SETTING_COUNT, CAUSE_COUNT, TRAIT_COUNT, len(self.list_states())))
        for row, (state_index, state) in itertools.product(
            np.ndindex(SETTING_COUNT, CAUSE_COUNT, TRAIT_COUNT), enumerate(self.list_states())
        ):
            level_probabilities = self.probabilities[row][range(3), state]
            probability = (
                level_probabilities[state.argmax()]
                if self.scale.exclusive
                else level_probabilities.prod()
            )
            for cue in cues:
                probability *= cue.ratio[range(3), state].prod()
            table[row][state_index] = self.prior[row[:2]] * self.traits[row] * probability
        return table

    def compute_marginals(self, state_weights):
        one_hot_levels = np.eye(len(self.scale.levels))[np.array(self.list_states())]
        return np.tensordot(state_weights / state_weights.sum(), one_hot_levels, axes=1)


@dataclass
class FixedRatioCue:
    ratio: np.ndarray

    def evidence(self, scale, preset):
        return Evidence("hint", self.ratio, np.ones(3))


@pytest.fixture(params=itertools.product([GRADED_SCALE, CATEGORICAL_SCALE], [0, 1, 3], range(3)))
def theory_and_cues(request):
    scale, cue_count, seed = request.param
    rng = np.random.default_rng(seed)
    return RandomTheory(scale, rng), [
        FixedRatioCue(rng.gamma(1, size=scale.shape)) for _ in range(cue_count)
    ]


def test_predict_matches_joint_table(theory_and_cues):
    theory, cues = theory_and_cues
    joint = theory.compute_joint(cues)[1]
    prediction = laytheory.predict(theory=theory, situation={"setting": 1}, cues=cues)
    assert prediction.probabilities == pytest.approx(theory.compute_marginals(joint.sum((0, 1))))
    assert prediction.appraisals["size"] == pytest.approx(
        joint.sum((1, 2)) @ [0, 10, 20] / joint.sum()
    )


def test_explain_combines_specified_and_theory_priors(theory_and_cues):
    theory, cues = theory_and_cues
    situation = {"setting": {"one_of": [0, 1], "p": [0.2, 0.8]}, "cause": {"one_of": [0, 2]}}
    weights = np.array([[0.2], [0.8]]) / theory.prior[:, [0, 2]].sum(1, keepdims=True)
    # Restricting the cause to two values is evidence about the setting.
    expected = np.array([[0.2], [0.8]]) * theory.compute_joint(cues).sum((2, 3))[:, [0, 2]]
    candidates = laytheory.explain(theory=theory, situation=situation, cues=cues).explanations
    assert [candidate.values for candidate in candidates] == [
        {"setting": setting, "cause": cause} for setting in (0, 1) for cause in (0, 2)
    ]
    assert [candidate.prior for candidate in candidates] == pytest.approx(
        (weights * theory.prior[:, [0, 2]]).ravel()
    )
    assert [candidate.posterior for candidate in candidates] == pytest.approx(
        expected.ravel() / expected.sum()
    )


def test_explain_applies_human_judge_parameters(theory_and_cues):
    theory, cues = theory_and_cues
    likelihood = theory.compute_joint(cues)[0].sum((1, 2)) / theory.prior[0]
    weights = theory.prior[0] ** 0.3 * likelihood**0.5
    explanation = laytheory.explain(
        theory=theory, situation={"setting": 0}, cues=cues, judge="human"
    )
    expected = 0.9 * weights / weights.sum() + 0.1 / 3
    assert [candidate.posterior for candidate in explanation.explanations] == pytest.approx(
        expected
    )


def test_plan_transfers_only_trait_posterior(theory_and_cues):
    theory, cues = theory_and_cues
    trait_factors = theory.compute_joint(cues)[0].sum((0, 2)) / theory.compute_joint([])[0].sum(
        (0, 2)
    )
    expected = []
    for cause in range(CAUSE_COUNT):
        state_weights = trait_factors @ theory.compute_joint([])[1, cause]
        expected.append(
            theory.compute_marginals(state_weights) @ theory.scale.values @ [1, -0.5, 0]
        )
    choice_weights = np.exp(3 * np.array(expected) / theory.scale.span)
    plan_request = {
        "goal": {"happy": 1, "afraid": -0.5},
        "options": {"setting": [1], "cause": [0, 1, 2]},
        "rationality": 3,
    }
    options = laytheory.plan(
        theory=theory, situation={"setting": 0}, cues=cues, plan=plan_request
    ).options
    order = np.argsort(expected)[::-1]
    assert [option.values["cause"] for option in options] == order.tolist()
    assert [option.expected for option in options] == pytest.approx(np.array(expected)[order])
    assert [option.probability for option in options] == pytest.approx(
        choice_weights[order] / choice_weights.sum()
    )


def test_plan_scores_conditions_on_joint_distribution(theory_and_cues):
    theory, cues = theory_and_cues
    state_weights = theory.compute_joint(cues)[0].sum((0, 2)) / theory.compute_joint([])[0].sum(
        (0, 2)
    )
    state_weights = state_weights @ theory.compute_joint([])[1, 2]
    meets_conditions = [state[0] == 0 and state[2] > 0 for state in theory.list_states()]
    plan_request = {
        "conditions": {"joy": {"below": 0.5}, "pride": {"above": 0.5}},
        "options": [{"setting": 1, "cause": 2}],
    }
    plan = laytheory.plan(theory=theory, situation={"setting": 0}, cues=cues, plan=plan_request)
    assert plan.best.met == pytest.approx(state_weights @ meets_conditions / state_weights.sum())


@pytest.mark.parametrize("width", [1, 300_000, 10**7])
@pytest.mark.parametrize("verb", [laytheory.predict, laytheory.explain, laytheory.plan])
def test_ragged_batch_matches_individual_runs(verb, width, rng):
    theory = RandomTheory(GRADED_SCALE, rng, width)
    situations = [{"setting": 0}, {"setting": 1, "cause": 2}, {"setting": {"one_of": [0, 1]}}]
    scenarios = [
        {
            "theory": theory,
            "situation": situation,
            "cues": [FixedRatioCue(rng.gamma(1, size=(3, 3))) for _ in range(cue_count)],
            "plan": {"goal": {"joy": 1}, "options": [{}, {"cause": 1}]},
        }
        for situation in situations
        for cue_count in (2, 0, 1)
    ]
    for batched, scenario in zip(verb(scenarios), scenarios, strict=True):
        individual = verb(scenario)
        assert batched.to_records() == [pytest.approx(row) for row in individual.to_records()]
        assert batched.notes == individual.notes


@pytest.mark.parametrize("verb", [laytheory.predict, laytheory.explain, laytheory.plan])
def test_impossible_evidence_raises_input_error(verb, rng):
    low_cue, high_cue = (FixedRatioCue(np.tile(np.eye(3)[level], (3, 1))) for level in (0, 2))
    scenario = {
        "theory": RandomTheory(GRADED_SCALE, rng),
        "situation": {"setting": 0},
        "plan": {"goal": {"joy": 1}, "options": [{}]},
    }
    with pytest.raises(InputError, match=r"item 2 > cues: .*probability zero"):
        verb([scenario, scenario | {"cues": [low_cue, high_cue]}])


def test_tempering_weakens_multiple_ratings_only(rng):
    baseline, tempered = (RandomTheory(GRADED_SCALE, np.random.default_rng(0)) for _ in range(2))
    tempered.rule = Bayes(redundancy=0.5)

    def compute_log_odds(theory, **ratings):
        explanation = laytheory.explain(
            theory=theory, situation={"setting": 0}, cues=[{"felt": ratings}]
        )
        return np.diff(
            [
                np.log(candidate.posterior / candidate.prior)
                for candidate in explanation.explanations
            ]
        )

    assert compute_log_odds(tempered, joy=3) == pytest.approx(compute_log_odds(baseline, joy=3))
    three_ratings = {"joy": 3, "fear": 0, "pride": 2}
    assert compute_log_odds(tempered, **three_ratings) == pytest.approx(
        compute_log_odds(baseline, **three_ratings) / 2
    )

    tempered.rule = Bayes(carelessness=0.2)
    baseline_candidates, tempered_candidates = (
        laytheory.explain(
            theory=theory, situation={"setting": 0}, cues=[{"felt": three_ratings}]
        ).explanations
        for theory in (baseline, tempered)
    )
    expected = [
        0.8 * candidate.posterior + 0.2 * candidate.prior for candidate in baseline_candidates
    ]
    assert [candidate.posterior for candidate in tempered_candidates] == pytest.approx(expected)


def test_tiny_likelihoods_do_not_underflow(rng):
    theory, tiny_cue = (
        RandomTheory(GRADED_SCALE, rng),
        FixedRatioCue(np.tile([1e-200, 2e-200, 1e-200], (3, 1))),
    )
    prediction = laytheory.predict(theory=theory, situation={"setting": 0}, cues=[tiny_cue] * 60)
    assert prediction.probabilities[:, 1] == pytest.approx(1)


def test_looks_cue_is_virtual_evidence_on_categories(rng):
    theory = RandomTheory(CATEGORICAL_SCALE, rng)
    cue = {"looks": {"happy": 60, "afraid": 40}, "base": {"happy": 0.75, "fear": 0.25}}
    situation = {"setting": 0, "cause": 1}
    prior = laytheory.predict(theory=theory, situation=situation).probabilities[:, 1]
    posterior = laytheory.predict(theory=theory, situation=situation, cues=[cue]).probabilities[
        :, 1
    ]
    expected = prior * [0.6 / 0.75, 0.4 / 0.25, 0.6 / 0.75]  # Pride has the expression of joy.
    assert posterior == pytest.approx(expected / expected.sum())


@pytest.mark.parametrize("scale", [GRADED_SCALE, CATEGORICAL_SCALE])
@pytest.mark.parametrize(
    "cue",
    [
        {"said": "yay"},
        {"face": {"valence": 0.9, "arousal": 0.7}},
        {"looks": {"happy": 0.8, "fear": 0.05, "sad": 0.05, "neutral": 0.1}},
        {"felt": {"happy": "top", "guilt": 0}},
    ],
)
def test_built_in_cues_work_on_custom_scale(scale, cue, rng):
    if "felt" in cue:
        cue = {"felt": cue["felt"] | {"happy": scale.levels[-1]}}
    scenario = {"theory": RandomTheory(scale, rng), "situation": {"setting": 0}}
    prediction = laytheory.predict(scenario, cues=[cue])
    assert prediction["joy"] > laytheory.predict(scenario)["joy"]
    assert "not on this theory's scale" in prediction.notes[0]
    assert "NaN" not in prediction.to_json()
