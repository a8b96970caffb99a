"""The chat client against a fake server that uses hosted providers' documented responses."""

import pytest
from fakes import build_completion

import laytheory
from laytheory import InputError

BATCH_TEXTS = [f"Text {index}" for index in range(30)]


def perceive_text(chat_server, text="She smiles.", **options):
    return laytheory.perceive(text=text, **chat_server.options | {"concurrency": 1} | options)


def build_error_response(status, message, **details):
    return status, {"error": {"message": message, **details}}


def build_message_response(finish_reason="stop", **fields):
    return 200, {"choices": [{"finish_reason": finish_reason, "message": fields}]}


def simulate_reasoning_model(request):
    if "max_tokens" in request:
        return build_error_response(400, "Unsupported parameter: 'max_tokens'.", param="max_tokens")
    if request.get("temperature", 1) != 1:
        return build_error_response(
            400, "Unsupported value: 'temperature' does not support 0 with this model."
        )
    if request.get("max_completion_tokens", 10**5) < 5000:
        return build_completion("", "length")
    return build_completion("fear")


def test_rejected_default_temperature_is_sent_only_once(chat_server):
    chat_server.answer = simulate_reasoning_model
    people = perceive_text(chat_server, list("abc")).people
    assert [person["reply"] for person in people] == ["fear"] * 3
    has_temperature = ["temperature" in request for request in chat_server.requests]
    assert has_temperature == [True, False, False, False]


def test_param_option_overrides_request_parameters(chat_server, run_command):
    perceive_text(chat_server)
    options = [f"--{name}={value}" for name, value in chat_server.options.items()]
    options += ["--param", "temperature=null", "--param", "reasoning_effort=low"]
    options += ["--param", 'thinking={"budget": 9}']
    assert run_command("perceive", "--text", "She smiles.", *options).returncode == 0
    default_request, custom_request = chat_server.requests
    assert default_request["temperature"] == 0
    assert "temperature" not in custom_request
    assert custom_request["reasoning_effort"] == "low"
    assert custom_request["thinking"] == {"budget": 9}


def test_rejected_user_parameter_aborts_run(chat_server):
    chat_server.answer = simulate_reasoning_model
    with pytest.raises(InputError, match="Change the parameter temperature"):
        perceive_text(chat_server, BATCH_TEXTS, parameters={"temperature": 0.2})
    assert len(chat_server.requests) == 1


@pytest.mark.parametrize("parameters", [{"stream": True}, {"seed": float("nan")}, ["seed"]])
def test_invalid_parameters_raise_input_error(chat_server, parameters):
    with pytest.raises(InputError, match=r"^parameters"):
        perceive_text(chat_server, parameters=parameters)


@pytest.mark.parametrize(
    ("response", "error_kind"),
    [
        (build_completion("", "length"), "cut off"),
        (build_completion("fear, ang", "model_length"), "cut off"),
        (build_completion("fear", "content_filter"), "filtered"),
        ((200, {"choices": [{"finish_reason": "content_filter: OTHER"}]}), "filtered"),
        (build_error_response(400, "The response was filtered", code="content_filter"), "filtered"),
        (
            build_error_response(403, "This model requires moderation and your input was flagged"),
            "filtered",
        ),
        (build_message_response(content=None, refusal="No fear, I won't."), "refused"),
        (build_message_response(content=[{"type": "refusal", "refusal": "No."}]), "refused"),
        (build_completion("I can't say with confidence how this person feels"), "refused"),
        (build_message_response(content=None, reasoning_content="fear?"), "empty"),
        (build_completion("<think>fear?"), "empty"),
    ],
)
def test_unusable_reply_is_classified_and_retried_on_resume(
    chat_server, tmp_path, response, error_kind
):
    chat_server.answer = lambda request: response
    result = perceive_text(chat_server, out=tmp_path / "run.jsonl")
    assert result.people[0]["fault"] == error_kind
    assert f"the reply was {error_kind}" in repr(result)
    assert (set(result.means.values()), result.people[0]["top"]) == ({0.5}, None)
    chat_server.answer = lambda request: build_completion("fear")
    assert perceive_text(chat_server, out=tmp_path / "run.jsonl").people[0]["reply"] == "fear"


def test_list_content_joins_text_parts(chat_server):
    thinking_part = {"type": "thinking", "thinking": [{"type": "text", "text": "anger?"}]}
    text_parts = [{"type": "text", "text": "fear, "}, {"type": "text", "text": "pain"}]
    chat_server.answer = lambda request: build_message_response(
        content=[thinking_part, *text_parts]
    )
    assert perceive_text(chat_server).people[0]["reply"] == "fear, pain"


@pytest.mark.parametrize(
    "response",
    [
        build_error_response(400, "too long"),
        (400, {"error": "too long"}),
        (400, [{"error": {"code": 400, "message": "too long"}}]),
        (400, {"object": "error", "message": "too long"}),
        (422, {"detail": [{"loc": ["body"], "msg": "too long", "input": "twice per day"}]}),
        (500, {"oops": "too long"}),
        (502, b"<html><h1>too long</h1></html>"),
        build_error_response(200, "too long", code=502),
        build_error_response(502, "Provider returned error", metadata={"raw": "too long"}),
        (200, {"choices": [{"finish_reason": "error", "error": {"message": "too long"}}]}),
    ],
)
def test_request_error_fails_one_record_with_server_message(chat_server, response):
    chat_server.answer = lambda request: response
    failures = perceive_text(chat_server, ["one", "two"], retries=0).failures
    assert ["too long" in failure["error"] for failure in failures] == [True, True]


@pytest.mark.parametrize(
    ("response", "advice"),
    [
        (
            build_error_response(401, "Incorrect API key provided: sk-no*****-key."),
            "provided: .key.*Set LAY",
        ),
        ((400, [{"error": {"message": "API key not valid."}}]), "not valid.*Set LAYTHEORY"),
        (
            build_error_response(429, "Check your plan.", type="insufficient_quota"),
            "your plan.*is spent",
        ),
        (
            build_error_response(429, "Quota exceeded", details=["RequestsPerDayPerProject"]),
            "is spent",
        ),
        (build_error_response(400, "Your credit balance is too low."), "too low.*is spent"),
        (build_error_response(402, "Add more."), "is spent"),
        (build_error_response(200, "Add more.", code=402), "is spent"),
        (build_error_response(404, "No such model."), "No such model.*Check the model's name"),
        ((308, b""), "Redirects are not followed"),
    ],
)
def test_fatal_error_aborts_run_after_one_request(chat_server, response, advice):
    chat_server.answer = lambda request: response
    with pytest.raises(InputError, match=advice):
        perceive_text(chat_server, BATCH_TEXTS)
    assert len(chat_server.requests) == 1


def test_per_minute_quota_error_is_retried(chat_server):
    rate_limit_response = build_error_response(
        429, "You exceeded your current quota", details=["RequestsPerMinutePerProject"]
    )
    responses = [rate_limit_response, build_completion("fear")]
    chat_server.answer = lambda request: responses.pop(0)
    assert perceive_text(chat_server).people[0]["reply"] == "fear"
