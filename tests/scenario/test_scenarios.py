"""Tests of scenario keys, defaults, batches and files, and of the published schema."""

import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import jsonschema
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import (
    EXAMPLE_WHEEL,
    REPOSITORY_ROOT,
    build_lottery_scenario,
    compute_posterior,
    predict_lottery,
)

import laytheory
from laytheory.scenario.schema import build_scenario_schema
from laytheory.utils.documents import Document


@pytest.mark.parametrize(
    "probabilities",
    [["1/3"] * 3, [0.33] * 3, ["33.3%"] * 3, [33.3] * 3, np.full(3, 1 / 3, "float32")],
)
def test_probability_formats_are_equivalent(probabilities):
    expected = predict_lottery(won=60, chances=[1 / 3] * 3).probabilities
    assert predict_lottery(won="$60", chances=probabilities).probabilities == pytest.approx(
        expected
    )


def test_one_of_priors_follow_precedence_order():
    def compute_priors(**situation):
        return [
            (candidate.values, candidate.prior)
            for candidate in laytheory.explain(build_lottery_scenario(**situation)).explanations
        ]

    def approximate_priors(*pairs):
        return [(values, pytest.approx(prior)) for values, prior in pairs]

    assert compute_priors(won={"one_of": [25, "$100"]}) == approximate_priors(
        ({"won": 25}, 0.45 / 0.65), ({"won": 100}, 0.2 / 0.65)
    )
    assert compute_priors(
        won={"one_of": [25, 100, 25.0], "p": ["10%", 0.7, 0.2]}
    ) == approximate_priors(({"won": 25}, 0.3), ({"won": 100}, 0.7))
    assert compute_priors(won=60, landed_at={"one_of": [0.1, 0.9]}) == approximate_priors(
        ({"landed_at": 0.1}, 0.5), ({"landed_at": 0.9}, 0.5)
    )


def test_one_of_accepts_complete_situations():
    wheels = [{"prizes": [0, 40], "won": 40}, {"prizes": [40, 90], "won": 40}]
    situation = {"one_of": wheels, "chances": [0.5, 0.5]}
    explanation = laytheory.explain(theory="lottery", situation=situation, cues=[{"said": "yay"}])
    assert explanation.best.values == {"prizes": [0, 40]}
    assert explanation.best.prior == 0.5


def test_human_judge_neglects_base_rates():
    scenario = build_lottery_scenario([{"felt": {"happy": 6}}], chances=[0.9, 0.05, 0.05])
    assert (
        compute_posterior(scenario | {"judge": "human"})[0] < 0.5 < compute_posterior(scenario)[0]
    )


def test_ignored_inputs_produce_notes():
    request = {"goal": {"happy": 1}, "options": {"won": [25, 60]}}
    scenario = build_lottery_scenario(won=25) | {"plan": request, "judge": "human"}
    assert [note.split()[0] for note in laytheory.predict(scenario).notes] == ["plan", "judge"]
    assert "Nothing is unknown" in laytheory.explain(scenario).notes[-1]
    cued_plan = laytheory.plan(scenario | {"preset": "paper", "cues": [{"said": "oh"}]})
    assert [note.partition(" had no")[0] for note in cued_plan.notes] == ["The cues", "judge"]


def test_keywords_append_cues_and_supply_situation_defaults():
    scenarios = [{"situation": {"won": 25}, "cues": [{"said": "oh"}]}]
    (prediction,) = laytheory.predict(
        scenarios, theory="lottery", situation=EXAMPLE_WHEEL, cues=[{"said": "wow"}]
    )
    assert prediction.means == predict_lottery([{"said": "oh"}, {"said": "wow"}], won=25).means


def test_plan_option_overrides_variable_in_all_alternatives():
    request = {"goal": {"happy": 1}, "options": {"won": [100]}}
    plan = laytheory.plan(build_lottery_scenario(one_of=[{"won": 25}, {"won": 60}]), plan=request)
    assert plan.best.expected == pytest.approx(predict_lottery(won=100)["happy"])


def test_prediction_is_picklable_across_processes():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert (
            pool.submit(predict_lottery, won=60).result().to_data()
            == predict_lottery(won=60).to_data()
        )


def test_batch_preserves_order_across_presets():
    scenarios = [
        build_lottery_scenario([], preset, won=won)
        for won in (25, 100)
        for preset in (None, "paper")
    ]
    batch_means = [result.means for result in laytheory.predict(scenarios)]
    assert batch_means == [
        pytest.approx(laytheory.predict(scenario).means) for scenario in scenarios
    ]
    assert laytheory.predict([]).to_data() == []


@pytest.mark.parametrize("library", [pd, pl])
def test_dataframe_predictions_match_single_scenarios(library):
    columns = {
        "prizes": [EXAMPLE_WHEEL["prizes"]] * 3,
        "won": [25, None, 100],
        "said": [None, "oh", "wow"],
    }
    results = laytheory.predict(
        library.DataFrame(columns),
        theory="lottery",
        situation={"chances": EXAMPLE_WHEEL["chances"]},
    )
    expected = [
        predict_lottery(won=25),
        predict_lottery([{"said": "oh"}]),
        predict_lottery([{"said": "wow"}], won=100),
    ]
    assert results.to_frame().to_dict("records") == [
        pytest.approx(prediction.means) for prediction in expected
    ]


def test_results_preserve_dataframe_index():
    frame = pd.DataFrame([EXAMPLE_WHEEL, EXAMPLE_WHEEL], index=["x", "y"])
    assert list(laytheory.predict(frame, theory="lottery").to_frame().index) == ["x", "y"]
    assert list(laytheory.explain(frame, theory="lottery").to_frame().index) == [*"xxxyyy"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_scenario_file_accepts_crlf_and_unicode_encodings(encoding, tmp_path):
    text = (REPOSITORY_ROOT / "examples/wheel.yaml").read_text().replace("\n", "\r\n")
    (tmp_path / "é.yaml").write_bytes(text.encode(encoding))
    assert (
        laytheory.predict(tmp_path / "é.yaml").means
        == predict_lottery([{"said": "dang"}], won=100).means
    )


def test_published_schema_is_current_and_validates_examples():
    schema = json.loads((REPOSITORY_ROOT / "docs/scenario.schema.json").read_text())
    assert schema == build_scenario_schema()
    validator = jsonschema.Draft202012Validator(schema)
    for path in set((REPOSITORY_ROOT / "examples").glob("*.yaml")) - set(
        REPOSITORY_ROOT.glob("examples/*.world.yaml")
    ):
        validator.validate(Document(path).content)
    validator.validate([build_lottery_scenario([], won={"one_of": [25, 60], "p": ["1/4", 0.75]})])
    for invalid_scenario in (
        build_lottery_scenario([], wno=25),
        build_lottery_scenario([{"sayd": "oh"}]),
        build_lottery_scenario([], landed_at=2),
    ):
        assert not validator.is_valid(invalid_scenario)


def test_predict_avoids_heavy_imports():
    code = (
        "import sys, laytheory.cli; print(laytheory.predict(sys.argv[1]).to_json());"
        "sys.exit(bool({'scipy', 'pandas', 'matplotlib'} & set(sys.modules)))"
    )
    example = REPOSITORY_ROOT / "examples/wheel.yaml"
    subprocess.run([sys.executable, "-c", code, example], check=True, capture_output=True)
