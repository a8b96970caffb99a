"""Fuzz tests: malformed input must succeed or raise InputError, and never crash.

The environment variable LAYTHEORY_FUZZ multiplies the number of iterations.
"""

import copy
import json
import os
import random
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from helpers import REPOSITORY_ROOT, simulate_rating_study

import laytheory
from laytheory import InputError
from laytheory.agents.world.features import CompilationScope, StateFeatures
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.verbs import DECIDE_RUNNER, EXPLAIN_RUNNER, PLAN_RUNNER, PREDICT_RUNNER
from laytheory.utils.documents import Document
from laytheory.utils.expressions import ArrayExpression

FUZZ_MULTIPLIER = int(os.environ.get("LAYTHEORY_FUZZ", "1"))
EDGE_CASE_VALUES = [
    None,
    True,
    0,
    -1,
    0.5,
    2,
    1e308,
    10**400,
    float("nan"),
    "",
    "rest",
    "x",
    "1/0",
    "a\0",
    [],
    [[]],
    [0],
    ["x"],
    {},
    {"x": 1},
    {1: 1},
    {"one_of": []},
    {"one_of": [None]},
    {"one_of": [[], {}]},
]


OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "<", "==", "and", "or", "in", "is", "@", "&", ","]
EXPRESSION_TEMPLATES = [f"({{}} {operator} {{}})" for operator in OPERATORS]
EXPRESSION_TEMPLATES += [
    f"{name}({{}})" for name in ["abs", "log", "exp", "sqrt", "round", "min", "missing", "a"]
]
EXPRESSION_TEMPLATES += [
    "-{}",
    "not {}",
    "({} if {} else {})",
    "{} in [{}, {}]",
    "{} < {} < {}",
    "max({}, {})",
]
EXPRESSION_TEMPLATES += ["{}[{}]", "{}.{}", "{}{}"]


def generate_expression(rng, atoms, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(atoms)
    return rng.choice(EXPRESSION_TEMPLATES).format(
        *(generate_expression(rng, atoms, depth - 1) for _ in "abc")
    )


def test_random_expressions_evaluate_or_raise_input_error():
    rng, success_count = random.Random(FUZZ_MULTIPLIER), 0
    atoms = [
        "a",
        "b",
        "job",
        "out",
        "0",
        "9",
        "1e308",
        "1e999",
        "9" * 400,
        "'out'",
        "`a`",
        "True",
        "1j",
        "()",
    ]
    scope = CompilationScope(StateFeatures({"a": None, "b": None, "job": ("in", "out")}))
    columns = {
        "a": np.array([0.0, -2]),
        "b": np.array([np.nan, 3]),
        "job": np.array(["in", None]),
        "out": 1.0,
    }
    for _ in range(4000 * FUZZ_MULTIPLIER):
        text = generate_expression(rng, atoms[: rng.randint(2, len(atoms))], rng.randint(1, 4))
        with suppress(InputError):
            assert np.isfinite(scope.compile_numeric(text).evaluate((0, -2.5, "out", 0)))
            success_count += 1
        with suppress(InputError):
            compiled = ArrayExpression(text)
            compiled({name: columns.get(name, 1.0) for name in compiled.names})
    assert success_count > 400 * FUZZ_MULTIPLIER


def test_random_formulas_fit_or_raise_input_error():
    rng, success_count = random.Random(FUZZ_MULTIPLIER), 0
    ratings = simulate_rating_study(np.random.default_rng(0), 8, 4)
    terms = [
        "win",
        "mood",
        "item",
        "1",
        "0",
        "(1 | rater)",
        "(win | rater)",
        "(1 | item)",
        "log(win)",
        "C(item)",
        "I(win ** 2)",
        "`win`",
        "(1 | rater/item)",
        "(0 + mood || rater)",
        "sad",
        "happy",
        "(",
        ")",
        "|",
        "'a'",
        "win ** 99999",
        "I(9 ** 9 ** 9)",
        "log(mood)",
        "C()",
        "{win}",
        ".",
        "",
        "~",
        "win[1]",
        "(win + mood) ** 3",
    ]
    for _ in range(250 * FUZZ_MULTIPLIER):
        selected_terms = rng.choices(terms[: rng.randint(8, len(terms))], k=rng.randint(1, 4))
        right_side = "".join(f" {rng.choice('++++++*:-/')} {term}" for term in selected_terms)[2:]
        with suppress(InputError):
            laytheory.fit(
                ratings,
                f"{rng.choice(['happy', 'happy + sad', *selected_terms[:1]])} ~{right_side}",
            ).to_json()
            success_count += 1
    assert success_count > 25 * FUZZ_MULTIPLIER


def mutate_content(content, rng):
    """Return a copy of `content` with one nested value replaced, removed or wrapped in a list."""
    content = container = copy.deepcopy(content)
    while True:
        key = rng.choice(list(container) if isinstance(container, dict) else range(len(container)))
        if not (isinstance(container[key], dict | list) and container[key] and rng.random() < 0.85):
            break
        container = container[key]
    if (mutation_draw := rng.random()) < 0.15:
        del container[key]
    else:
        container[key] = [container[key]] if mutation_draw < 0.25 else rng.choice(EDGE_CASE_VALUES)
    return content


def load_inlined_scenario(file_name):
    content = json.loads(json.dumps(Document(REPOSITORY_ROOT / "examples" / file_name).content))
    if world := content["situation"].get("world"):
        content["situation"]["world"] = json.loads(
            json.dumps(Document(REPOSITORY_ROOT / "examples" / world).content)
        )
    return content


@pytest.mark.parametrize(
    "name",
    ["wheel", "hidden-spin", "consolation", "guilt", "chicken", "fired", "cake", "negotiation"],
)
def test_mutated_scenarios_run_or_raise_input_error(name):
    rng, rejection_count = random.Random(FUZZ_MULTIPLIER), 0
    content = load_inlined_scenario(f"{name}.yaml")
    verbs = [PLAN_RUNNER] if "plan" in content else [PREDICT_RUNNER, EXPLAIN_RUNNER]
    verbs += [DECIDE_RUNNER] * (name == "negotiation")
    for _ in range(120 * FUZZ_MULTIPLIER):
        scenario = mutate_content(content, rng)
        if any(
            isinstance(cue, dict) and "said" in cue
            for cue in np.ravel(np.array(scenario.get("cues"), object))
        ):
            # Any other utterance would load a language model.
            scenario["cues"] = content["cues"]
        try:
            assert (
                "NaN"
                not in rng.choice(verbs).run_content(scenario, ScenarioResolver(None)).to_json()
            )
        except InputError as error:
            rejection_count += bool(str(error))
    assert rejection_count > 30 * FUZZ_MULTIPLIER


@pytest.mark.parametrize("name", ["theory-1", "ordinal-1", "scene-1", "scene-2"])
def test_mutated_saved_files_load_or_raise_input_error(name):
    rng, rejection_count = random.Random(FUZZ_MULTIPLIER), 0
    content = Document(REPOSITORY_ROOT / f"tests/saved/{name}.json").content
    variables = content.get("variables", {})
    situation = {
        key: (variable.get("range") or variable["values"])[0] for key, variable in variables.items()
    }
    for _ in range(120 * FUZZ_MULTIPLIER):
        try:
            if name.startswith("scene"):
                scene = laytheory.Scene.from_data(mutate_content(content, rng))
                scene.feelings("worker")
                scene.explain("worker").to_json()
                scene.act()
                repr(scene.timeline)
            else:
                laytheory.predict(
                    theory=mutate_content(content, rng), situation=situation
                ).to_json()
        except InputError:
            rejection_count += 1
    assert rejection_count > 60 * FUZZ_MULTIPLIER


def build_alias_expansion_yaml(depth, use_merge_keys=False):
    reference_template = "{{<<: [*a{0}, *a{0}]}}" if use_merge_keys else "[*a{0}, *a{0}]"
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{index + 1}: &a{index + 1} {reference_template.format(index)}\n"
        for index in range(depth)
    )


OVERSIZED_INPUTS = {
    "aliases": build_alias_expansion_yaml(45),
    "merges": build_alias_expansion_yaml(45, use_merge_keys=True),
    "cycle": "a: &a [*a]",
    "nested lists": "[" * 100_000 + "]" * 100_000,
    "nested JSON": json.dumps({"theory": "lottery"})[:-1]
    + ', "situation": {"won": '
    + "[" * 900
    + "]" * 900
    + "}}",
    "long number": "theory: " + "9" * 100_000,
    "combinations": json.dumps(
        {"theory": "game", "situation": {name: {"one_of": [1, 2] * 500} for name in "abcd"}}
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on memory and time")
@pytest.mark.parametrize("kind", OVERSIZED_INPUTS)
def test_oversized_input_is_rejected_within_memory_limit(kind):
    import resource

    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (600 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    process = subprocess.run(
        [sys.executable, "-m", "laytheory", "predict", "-"],
        input=OVERSIZED_INPUTS[kind],
        text=True,
        capture_output=True,
        preexec_fn=set_resource_limits,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
