"""Custom theories that are composed from an appraiser and a readout."""

import itertools

import numpy as np
import pytest

import laytheory
from laytheory import Appraisal, Appraised, ComposedTheory, InputError, linear_readout
from laytheory.core.theory import UnlistedVariable
from laytheory.theories import game, lottery


@laytheory.appraiser(
    Appraisal("success", "success", "Whether they passed.", (-1, 1)),
    Appraisal("effort", "effort", "How hard they worked.", (0, 1)),
    priors={"passed": {True: 0.7, False: 0.3}, "hours": {0: 1, 10: 1, 40: 2}},
)
def appraise_exam(passed: bool, hours: float, marks: float = 1):
    return {"success": marks if passed else -1, "effort": hours / 40}


READOUT = linear_readout({"pride": {"success": 2, "effort": 1}, "shame": {"success": -2}})
EXAM_THEORY = ComposedTheory(appraise_exam, READOUT)


def test_composed_theory_supports_predict_explain_and_plan():
    prediction = laytheory.predict(theory=EXAM_THEORY, situation={"passed": True, "hours": "40"})
    assert prediction["pride"] > 6 > 2.5 > prediction["shame"]
    assert prediction.appraisals == {"success": 1, "effort": 1}
    assert sum(prediction.drivers["pride"].values()) == pytest.approx(prediction["pride"] - 4)
    assert prediction.drivers["shame"]["effort"] == 0

    explanation = laytheory.explain(theory=EXAM_THEORY, cues=[{"felt": {"shame": 7}}])
    assert explanation.best.values == {"passed": False, "hours": 40}
    plan_request = {"goal": {"pride": 1}, "options": {"hours": [0, 40]}}
    assert laytheory.plan(theory=EXAM_THEORY, plan=plan_request).best.values == {"hours": 40}


def test_marginals_sum_out_other_unknowns():
    explanation = laytheory.explain(theory=EXAM_THEORY, cues=[{"felt": {"pride": 7}}])
    for name, distribution in explanation.marginals.items():
        for value, prior, posterior in distribution:
            matching = [
                candidate
                for candidate in explanation.explanations
                if candidate.values[name] == value
            ]
            assert prior == pytest.approx(sum(candidate.prior for candidate in matching))
            assert posterior == pytest.approx(sum(candidate.posterior for candidate in matching))
    assert [marginal.prior for marginal in explanation.marginals["hours"]] == pytest.approx(
        [0.25, 0.25, 0.5]
    )
    assert explanation.to_data()["marginals"]["passed"][0]["value"] is True
    assert "Each unknown on its own" in repr(explanation)


@pytest.mark.parametrize(
    ("situation", "message"),
    [
        ({"pased": True}, "item 2 > situation > pased: unknown key 'pased'. Did you mean 'passed'"),
        ({"hours": "long"}, "item 2 > situation > hours: 'long' is not a number"),
        ({"hours": 7}, "item 2 > situation > hours: 7 cannot happen"),
        ({"marks": 3}, "item 2 > situation: the appraiser gives success the value 3"),
    ],
)
def test_invalid_situation_error_includes_key_path(situation, message):
    with pytest.raises(InputError, match=message):
        laytheory.predict([{}, {"situation": situation}], theory=EXAM_THEORY)


class IncompleteTheory:
    scale, inferable, base_rates, rule = (
        EXAM_THEORY.scale,
        (),
        EXAM_THEORY.base_rates,
        EXAM_THEORY.rule,
    )

    def possibilities(self, situations):
        if not all(situations):
            raise InputError("give passed")
        return EXAM_THEORY.possibilities(situations)


def test_invalid_custom_theory_raises_descriptive_errors():
    theory = IncompleteTheory()
    with pytest.raises(InputError, match="IncompleteTheory is not a whole theory: it has no human"):
        laytheory.predict(theory=theory)
    theory.human = EXAM_THEORY.human
    with pytest.raises(InputError, match=r"^item 2 > situation: give passed"):
        laytheory.predict([{"situation": {"passed": True}}, {}], theory=theory)
    with pytest.raises(InputError, match="an appraiser, and not a whole theory"):
        laytheory.predict(theory=appraise_exam)


@pytest.mark.parametrize(
    ("theory_module", "appraisal", "situation"),
    [
        (lottery, "prediction_error", {"prizes": [0, 2], "chances": [0.5, 0.5]}),
        (game, "gain", {"game": "dictator", "pot": 10, "role": "recipient"}),
    ],
)
def test_linear_readout_composes_with_built_in_appraisers(theory_module, appraisal, situation):
    theory = ComposedTheory(
        theory_module.load_theory(None).appraiser, linear_readout({"glee": {appraisal: 3}})
    )
    explanation = laytheory.explain(
        theory=theory, situation=situation, cues=[{"felt": {"glee": 7}}]
    )
    assert explanation.best.values in ({"won": 2}, {"player": "receive", "opponent": "share"})
    assert explanation.best.posterior > explanation.best.prior + 0.1


def test_sampled_combinations_approximate_exact_marginals():
    weights = dict(zip("abcdefgh", np.linspace(-0.4, 0.9, 8), strict=True))

    @laytheory.appraiser(Appraisal("total", "total"))
    def appraise_weighted_sum(a, b, c, d, e, f, g, h):
        return {"total": np.dot([a, b, c, d, e, f, g, h], list(weights.values()))}

    theory = ComposedTheory(appraise_weighted_sum, linear_readout({"joy": {"total": 1}}))
    points = [-2, -1, 0, 1, 2]
    situation = {name: {"one_of": points} for name in weights}
    explanation = laytheory.explain(theory=theory, situation=situation, cues=[{"felt": {"joy": 7}}])
    assert "estimated from an even sample" in explanation.notes[0]

    combinations = np.array(list(itertools.product(points, repeat=8)))
    model, kernel = theory.readout.model, np.exp(-(((np.arange(1, 8) - 7) / 0.48) ** 2) / 2)
    intensity = (combinations @ list(weights.values()))[:, None]
    likelihood = model.compute_probabilities(intensity)[:, 0] @ kernel
    for column_index, name in enumerate(weights):
        expected = np.bincount(combinations[:, column_index] + 2, likelihood) / likelihood.sum()
        _, priors, posteriors = zip(*sorted(explanation.marginals[name]), strict=True)
        assert priors == pytest.approx([0.2] * 5)
        assert posteriors == pytest.approx(expected, abs=0.01)


def test_unlisted_marginals_follow_world_posterior():
    class SleepAppraiser:
        glossary, inferable = appraise_exam.glossary, appraise_exam.inferable

        def appraise(self, situations):
            appraised = appraise_exam.appraise(situations)
            sleep_probability = np.where(appraised.variables["passed"], 0.9, 0.2)
            probabilities = np.column_stack([sleep_probability, 1 - sleep_probability])

            def get_unlisted(world_indices):
                return {"sleep": UnlistedVariable(["well", "badly"], probabilities[world_indices])}

            return Appraised(**vars(appraised) | {"unlisted": get_unlisted})

    theory = ComposedTheory(SleepAppraiser(), READOUT)
    for judge in (laytheory.Judge(), laytheory.Judge(0.3, 0.5, 0.1)):
        judged_theory = ComposedTheory(theory.appraiser, READOUT, judge)
        explanation = laytheory.explain(
            theory=judged_theory, judge="human", cues=[{"felt": {"shame": 6}}]
        )
        _, prior, posterior = explanation.marginals["passed"][0]
        slept_well, _ = explanation.marginals["sleep"]
        assert (slept_well.prior, slept_well.posterior) == pytest.approx(
            0.2 + 0.7 * np.array([prior, posterior])
        )
