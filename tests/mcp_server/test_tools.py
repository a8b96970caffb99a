"""Tests of the MCP tools through the SDK's client."""

import json
import os
import re
import sys

import anyio
import jsonschema
import pytest
from helpers import EXAMPLE_WHEEL, REPOSITORY_ROOT
from mcp import Client, MCPError, StdioServerParameters, types

import laytheory
from laytheory.mcp.registry import ContentRegistry
from laytheory.mcp.server import build_server
from laytheory.scenes.protocol import REQUEST_VERBS
from laytheory.utils.options import OPTION_FORMATTER, format_flag

BOSS_WORLD_PATH = REPOSITORY_ROOT / "examples/boss-worker.world.yaml"
PREDICT_SCENARIO = {
    "theory": "lottery",
    "situation": EXAMPLE_WHEEL | {"won": 60},
    "cues": [{"said": "meh"}],
}
EXPLAIN_SCENARIO = PREDICT_SCENARIO | {"situation": EXAMPLE_WHEEL}
PLAN_SCENARIO = EXPLAIN_SCENARIO | {
    "cues": [],
    "plan": {"goal": {"surprise": 1}, "options": {"won": [25, 60, 100]}},
}
FEAR_SCORES = {"fear": 0.7, "neutral": 0.3}


def approximate_rounded(expected):
    """Match `expected` within the four significant digits to which results are rounded."""
    return pytest.approx(expected, rel=1e-3)


def call_tool_in_process(tool_name, *setup_calls, **arguments):
    """Call a tool on an in-process server, after the `(name, arguments)` pairs in `setup_calls`."""

    async def run_client():
        async with Client(build_server(ContentRegistry())) as client:
            for setup_call in setup_calls:
                await client.call_tool(*setup_call)
            return await client.call_tool(tool_name, arguments)

    return anyio.run(run_client)


async def check_inference_tools(call_tool, fit):
    expected = laytheory.predict(PREDICT_SCENARIO)
    assert (await call_tool("predict", **PREDICT_SCENARIO))["emotions"] == approximate_rounded(
        expected.means
    )
    full_rating = (await call_tool("predict", **PREDICT_SCENARIO, full=True))["emotions"][
        "happiness"
    ]
    assert full_rating["probabilities"] == approximate_rounded(expected.probabilities[0].tolist())
    best, expected = (
        (await call_tool("explain", **EXPLAIN_SCENARIO))["explanations"][0],
        laytheory.explain(EXPLAIN_SCENARIO),
    )
    assert (best["values"], best["posterior"]) == (
        expected.best.values,
        approximate_rounded(expected.best.posterior),
    )
    best, expected = (
        (await call_tool("plan", **PLAN_SCENARIO))["options"][0],
        laytheory.plan(PLAN_SCENARIO),
    )
    assert (best["values"], best["expected"]) == (
        expected.best.values,
        approximate_rounded(expected.best.expected),
    )
    expected = laytheory.decide(
        theory="agents", situation={"world": BOSS_WORLD_PATH, "observer": "boss"}
    )
    actual = await call_tool(
        "decide", theory="agents", situation={"world": "boss-worker", "observer": "boss"}
    )
    assert (actual["action"], actual["q"]) == (expected.action, approximate_rounded(expected.q))
    event_scenario = {
        "theory": "event",
        "situation": {"pleasantness": 1, "others_responsibility": 5},
    }
    assert (await call_tool("predict", **event_scenario))["emotions"] == approximate_rounded(
        laytheory.predict(event_scenario).means
    )
    assert "score" in (await call_tool("describe", topic="exams"))["variables"]
    expected = laytheory.predict(theory=fit, situation={"score": 70})
    actual = await call_tool("predict", theory="exams", situation={"score": 70})
    assert actual["emotions"] == approximate_rounded(expected.means)


async def check_scene_tools(call_tool):
    scene = laytheory.Scene(BOSS_WORLD_PATH, seed=1)
    assert (await call_tool("scene_start", world="boss-worker", seed=1))["legal"] == scene.legal
    assert (await call_tool("scene_decide"))["q"] == approximate_rounded(scene.decide().q)
    best = (await call_tool("scene_plan", goal={"joy": 1}))["options"][0]
    assert best["expected"] == approximate_rounded(scene.plan({"joy": 1}).best.expected)
    assert (await call_tool("scene_act"))["action"] == scene.act()
    scene.watch(FEAR_SCORES)
    await call_tool("scene_watch", frames=[FEAR_SCORES])
    scene.perceive({"said": "damn"})
    beliefs = (await call_tool("scene_perceive", cues=[{"said": "damn"}]))["beliefs"]
    assert beliefs["boss"]["worker"] == approximate_rounded(scene.beliefs["boss"]["worker"])
    assert (await call_tool("scene_predict"))["emotions"] == approximate_rounded(
        scene.predict().means
    )
    best = (await call_tool("scene_explain"))["explanations"][0]
    assert best["posterior"] == approximate_rounded(scene.explain().best.posterior)
    scene.wait()
    await call_tool("scene_wait")
    assert (await call_tool("scene_feelings", about="worker"))["feelings"] == approximate_rounded(
        scene.feelings("worker")
    )
    await call_tool("scene_fork", name="what if")
    assert (await call_tool("scene_observe", agent="worker", action="search", scene="what if"))[
        "turn"
    ] == 2
    assert (await call_tool("scene_set", state={"cut": 1}, scene="what if"))["state"]["cut"] == 1
    await call_tool("scene_close", scene="what if")
    assert (await call_tool("scene_status"))["state"] == scene.state
    assert [entry["turn"] for entry in (await call_tool("scene_timeline"))["timeline"]] == [1, 0]


async def check_free_turn_scene_tools(call_tool):
    scene = laytheory.Scene(REPOSITORY_ROOT / "examples/tavern.world.yaml")
    await call_tool("scene_start", world="tavern", scene="inn")
    agent, actions = next(iter(scene.legal.items()))
    scene.act(actions[-1], agent=agent)
    act_result = await call_tool("scene_act", scene="inn", agent=agent, action=actions[-1])
    assert act_result["changed"] == scene.changes.state
    feature = next(iter(scene.state))
    scene.set({feature: scene.state[feature]})
    await call_tool("scene_set", scene="inn", state={feature: scene.state[feature]})
    states_by_agent = (await call_tool("scene_feelings", scene="inn"))["everyone"]
    for name, character_state in scene.everyone().items():
        assert states_by_agent[name]["feelings"] == approximate_rounded(character_state["feelings"])


def test_every_tool_matches_library_through_sdk_client(tmp_path):
    fit = laytheory.fit(REPOSITORY_ROOT / "examples/exams.csv", "pride ~ score", scale="1..7")
    fit.save(tmp_path / "exams.json")
    server_arguments = ["-m", "laytheory", "mcp", "--theory", str(tmp_path / "exams.json")]
    server_parameters = StdioServerParameters(
        command=sys.executable, args=server_arguments, env=dict(os.environ)
    )

    async def run_client():
        async with Client(server_parameters) as client:
            schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            called_tools = set()

            async def call_tool(tool_name, **arguments):
                jsonschema.validate(arguments, schemas[tool_name])
                result = await client.call_tool(tool_name, arguments)
                assert not result.is_error, result.content[0].text
                assert json.loads(result.content[0].text) == result.structured_content
                called_tools.add(tool_name)
                return result.structured_content

            await check_inference_tools(call_tool, fit)
            await check_scene_tools(call_tool)
            await check_free_turn_scene_tools(call_tool)
            assert called_tools == set(schemas)
            assert {f"scene_{verb}" for verb in REQUEST_VERBS} - called_tools == {
                "scene_save",
                "scene_restore",
            }

    anyio.run(run_client)


def test_tool_list_is_short_and_examples_run():
    async def run_client():
        async with Client(build_server(ContentRegistry())) as client:
            tools = (await client.list_tools()).tools
            assert (
                len(json.dumps([[tool.description, tool.input_schema] for tool in tools])) < 20_000
            )
            assert "$ref" not in json.dumps([tool.input_schema for tool in tools])
            for tool in tools[:4]:
                example = json.loads(tool.description.partition("For example: ")[2])
                assert not (await client.call_tool(tool.name, example)).is_error
            for topic in tools[4].input_schema["properties"]["topic"]["enum"]:
                description = (
                    await client.call_tool("describe", {"topic": topic})
                ).structured_content
                assert "left_out" not in description
                if example := description.get("example"):
                    verb = "plan" if "plan" in example else "predict"
                    assert not (await client.call_tool(verb, example)).is_error

    anyio.run(run_client)


@pytest.mark.parametrize(("is_full", "max_length"), [(False, 6000), (True, 30_000)])
def test_truncation_keeps_most_probable_entries_and_reports_omissions(is_full, max_length):
    wheel = {"prizes": list(range(2000)), "chances": [1 / 2000] * 2000}
    scenario = {"theory": "lottery", "situation": wheel, "cues": [{"felt": {"happy": 9}}]}
    result = call_tool_in_process("explain", **scenario, full=is_full)
    assert len(result.content[0].text) <= max_length
    content = result.structured_content
    assert content["explanations"][0]["values"] == laytheory.explain(scenario).best.values
    assert "of 2,000" in content["left_out"][0]


@pytest.mark.parametrize(
    ("tool_name", "arguments", "message"),
    [
        ("predict", {}, "theory: the key 'theory' is missing"),
        ("predict", {"theory": "lotery"}, "Did you mean 'lottery'"),
        ("predict", PREDICT_SCENARIO | {"situation": {"prises": [1]}}, "'prizes'.*describe"),
        ("predict", PREDICT_SCENARIO | {"situation": '{"won": 1}'}, "expected keys and values"),
        ("predict", PREDICT_SCENARIO | {"cues": [{"felt": {"hapy": 1}}]}, "Did you mean 'happy'"),
        ("describe", {"topic": ["game"]}, "Choose from: lottery"),
        ("scene_act", {}, "Call scene_start first"),
        ("scene_start", {"world": {"state": {}}}, "world > state: the value is empty"),
    ],
)
def test_invalid_arguments_return_actionable_error(tool_name, arguments, message):
    result = call_tool_in_process(tool_name, **arguments)
    assert result.is_error
    assert re.search(message, result.content[0].text)


def test_errors_name_keywords_when_command_formats_flags(monkeypatch):
    def raise_option_error(*_):
        raise laytheory.InputError.from_option("summary_rows", "invalid.")

    monkeypatch.setattr("laytheory.mcp.inference_tools._run_inference", raise_option_error)
    with OPTION_FORMATTER.set(format_flag):
        result = call_tool_in_process("predict", **PREDICT_SCENARIO)
    assert result.content[0].text == "`summary_rows`: invalid."


CUE_PATH = str(REPOSITORY_ROOT / "tests/saved/cue-1.json")
IMAGE_PATH = str(REPOSITORY_ROOT / "examples/smiling.png")


@pytest.mark.parametrize(
    ("tool_name", "arguments"),
    [
        ("predict", {"theory": str(REPOSITORY_ROOT / "tests/saved/theory-1.json")}),
        ("predict", {"theory": "agents", "situation": {"world": str(BOSS_WORLD_PATH)}}),
        ("predict", {"theory": "Agents", "situation": {"world": str(BOSS_WORLD_PATH)}}),
        ("predict", PREDICT_SCENARIO | {"cues": [{"photo": IMAGE_PATH}]}),
        ("predict", PREDICT_SCENARIO | {"cues": [{"rated": {"cue": CUE_PATH, "is": "slumped"}}]}),
        ("predict", PREDICT_SCENARIO | {"endpoint": "anywhere"}),
        (
            "predict",
            {"theory": "event", "situation": {"story": "I won.", "reader": str(REPOSITORY_ROOT)}},
        ),
        ("scene_start", {"world": str(BOSS_WORLD_PATH)}),
        ("scene_perceive", {"cues": [{"photo": IMAGE_PATH}]}),
        ("scene_perceive", {"cues": [{"rated": {"cue": CUE_PATH, "is": "slumped"}}]}),
    ],
)
def test_tools_reject_paths_and_urls(tool_name, arguments):
    result = call_tool_in_process(
        tool_name, ("scene_start", {"world": "boss-worker"}), ("scene_act", {}), **arguments
    )
    assert result.is_error
    assert re.search(
        "none is followed|unknown (theory|world|key)|should be 'accurate'", result.content[0].text
    )


def test_unknown_tool_raises_protocol_error():
    async def run_client():
        async with Client(build_server(ContentRegistry())) as client:
            with pytest.raises(MCPError, match="Did you mean 'predict'") as raised:
                await client.call_tool("predikt", {})
            assert raised.value.code == types.INVALID_PARAMS
            assert not (await client.call_tool("predict", PREDICT_SCENARIO)).is_error

    anyio.run(run_client)


def test_annotations_mark_mutating_and_destructive_tools():
    async def list_annotations():
        async with Client(build_server(ContentRegistry())) as client:
            return {tool.name: tool.annotations for tool in (await client.list_tools()).tools}

    annotations = anyio.run(list_annotations)
    destructive = {f"scene_{verb}" for verb in ("start", "close", "fork", "set")}
    additive = {f"scene_{verb}" for verb in ("act", "observe", "perceive", "watch", "wait")}
    assert {name for name, hints in annotations.items() if hints.destructive_hint} == destructive
    mutating = {name for name, hints in annotations.items() if not hints.read_only_hint}
    assert mutating == destructive | additive
