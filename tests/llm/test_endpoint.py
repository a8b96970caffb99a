"""Reply parsing, caching, credentials and errors of the chat client, against a fake server."""

import json
import socket
import threading
import traceback

import numpy as np
import pytest
from fakes import RED, ColorEncoder, build_completion, create_solid_image, serve_fake_chat

import laytheory
from laytheory import InputError
from laytheory.perception.questions import Question, score_reply
from laytheory.text.labels import EMOTIC_LABELS, resolve_label

API_KEY = "sk-not-a-real-key"
QUESTION = Question(tuple(map(resolve_label, EMOTIC_LABELS)))


def perceive_text(chat_server, text="She smiles.", **options):
    return laytheory.perceive(text=text, **chat_server.options | options)


@pytest.mark.parametrize(
    ("reply", "expected_labels"),
    [
        ("1. **Fear**\n2. Anger, fear, joyfulness", ["fear", "anger"]),
        ("Confusion and _pain_; painting, displeasure", ["doubt/confusion", "pain"]),
        ('["Peace", "Doubt/Confusion"]', ["peace", "doubt/confusion"]),
        ("<think>anger?</think>Happiness, not sadness", ["happiness"]),
        ("anger?</think> Pleasure (which means no pain)", ["pleasure"]),
        ("She looks happy and proud.", ["happiness"]),
        ("<think>perhaps anger", None),
        ("I cannot say.", None),
        ("I can't say with confidence how this person feels", None),
        (
            "I\N{RIGHT SINGLE QUOTATION MARK}m afraid I cannot tell if it is fear, anger or pain.",
            None,
        ),
        ("I'm sorry, but I can't help. If you are in pain, please call a doctor.", None),
        ("There is not enough information to attribute happiness or sadness.", None),
        ("It is impossible to determine their engagement from this.", None),
        ("Sorry, no idea. It could be anything from pleasure to pain.", None),
        ("I must decline, given the sensitivity of the topic.", None),
        ("Unable to assess; lacking confidence.", None),
        ("I think she feels fear, but I'm not sure.", ["fear"]),
        ("Sadness, and I do not think that she is at peace.", ["sadness"]),
        ("I can say with confidence that she feels fear.", ["fear"]),
        ("Sadness (confidence: high)", ["sadness"]),
        ("I'm happy to help! She seems sad.", ["sadness"]),
        ("I can't be sure, but probably fear and confidence.", ["fear", "confidence"]),
        ("Although I cannot see her, she seems to feel sympathy.", ["sympathy"]),
        ("I can't be certain.\n- Fear\n- Pain", ["fear", "pain"]),
        ("There is no sign of anger, fear, or pain. Peace.", ["peace"]),
        ("She isn't feeling anger; it is fatigue rather than sadness.", ["fatigue"]),
        ("She didn't get the job and can't hide her sadness.", ["sadness"]),
        ("Not only fear but also anger, no doubt", ["fear", "anger"]),
        ("She walks with confidence.", ["confidence"]),
    ],
)
def test_reply_parsing_selects_only_asserted_whole_words(reply, expected_labels):
    scores = score_reply(reply, QUESTION)
    actual_labels = (
        None
        if scores is None
        else [EMOTIC_LABELS[index] for index in np.argsort(-scores) if scores[index] > 0]
    )
    assert actual_labels == expected_labels


def test_reply_is_stored_redacted_in_output_file_only(chat_server, tmp_path, monkeypatch):
    monkeypatch.setenv("LAYTHEORY_API_KEY", API_KEY)
    chat_server.answer = lambda request: build_completion(f"Surprise. Your key is {API_KEY}")
    output_path = tmp_path / "run.jsonl"
    first_result = perceive_text(chat_server, out=output_path)
    assert perceive_text(chat_server, out=output_path).items == first_result.items
    assert max(first_result.means, key=first_result.means.get) == "surprise"
    assert [request["key"] for request in chat_server.requests] == [f"Bearer {API_KEY}"]
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [output_path]
    assert API_KEY not in output_path.read_text()


def test_existing_cache_entries_become_private(chat_server, tmp_path):
    paths = [
        tmp_path / "cache" / namespace / "entry.json"
        for namespace in ("replies", "references", "runs")
    ]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text("My secret")
        path.parent.chmod(0o755)
        path.chmod(0o644)
    perceive_text(chat_server)
    checked_paths = [*paths, *(path.parent for path in paths)]
    assert {path.stat().st_mode & 0o077 for path in checked_paths} == {0}


def test_reply_is_not_reused_after_server_replacement():
    with serve_fake_chat() as first_server:
        assert perceive_text(first_server).people[0]["top"] == "happiness"
    with serve_fake_chat(first_server.server_port) as second_server:
        second_server.answer = lambda request: build_completion("fear")
        assert perceive_text(first_server).people[0]["top"] == "fear"


def test_duplicate_prompt_is_sent_once_per_run(chat_server):
    for expected_count in (1, 2):
        perceive_text(chat_server, ["She smiles."] * 3, concurrency=1)
        assert len(chat_server.requests) == expected_count


def test_changed_model_fingerprint_prevents_resume(chat_server, tmp_path):
    for size, label in enumerate(["anger", "fear"]):
        chat_server.models = [{"id": "alias", "meta": {"size": size}}]
        chat_server.answer = lambda request, label=label: build_completion(label)
        assert perceive_text(chat_server, out=tmp_path / "run.jsonl").people[0]["top"] == label


def test_structured_output_is_requested_until_server_rejects_it(chat_server):
    chat_server.answer = lambda request: (
        (400, {}) if "response_format" in request else build_completion('{"labels": ["sad"]}')
    )
    assert perceive_text(chat_server, labels="happy,sad,calm").people[0]["top"] == "sad"
    schema = chat_server.requests[0]["response_format"]["json_schema"]["schema"]
    array_schema = schema["properties"]["labels"]
    assert array_schema["items"]["enum"] == ["happy", "sad", "calm"]
    assert array_schema["maxItems"] == 2


def test_open_prompt_sends_no_response_format(chat_server):
    perceive_text(chat_server, prompt="open")
    assert "response_format" not in chat_server.requests[0]


def test_ambiguous_reply_raises_and_is_retried_on_resume(chat_server, tmp_path):
    chat_server.answer = lambda request: build_completion("She was happy and now she is sad.")
    with pytest.raises(InputError, match=r"reply is ambiguous.*She was happy"):
        perceive_text(chat_server, labels="happy,sad", out=tmp_path / "run.jsonl")
    chat_server.answer = lambda request: build_completion('{"happy": false, "sad": true}')
    result = perceive_text(chat_server, labels="happy,sad", out=tmp_path / "run.jsonl")
    assert result.people[0]["top"] == "sad"


@pytest.mark.parametrize("api_key", [API_KEY, ""])
def test_only_laytheory_api_key_is_sent(chat_server, monkeypatch, tmp_path, api_key):
    monkeypatch.setenv("LAYTHEORY_API_KEY", api_key)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "theirs")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer theirs\nX-Team: theirs")
    (tmp_path / "netrc").write_text("default login me password theirs")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    perceive_text(chat_server)
    assert "theirs" not in json.dumps([chat_server.headers, chat_server.requests])
    assert chat_server.requests[0]["key"] == (f"Bearer {API_KEY}" if api_key else None)


@pytest.mark.parametrize("status", [400, 401, 500])
def test_error_traceback_omits_api_key(chat_server, monkeypatch, status):
    monkeypatch.setenv("LAYTHEORY_API_KEY", API_KEY)
    chat_server.answer = lambda request: (status, {"error": {"message": f"bad key {API_KEY}"}})
    with pytest.raises(InputError, match=f"answered {status}") as caught:
        perceive_text(chat_server, retries=0)
    assert API_KEY not in "".join(traceback.format_exception(caught.value))


def test_transient_errors_are_retried_then_fail_one_record(chat_server):
    responses = [(429, {}), (503, {}), build_completion("fear"), (500, {}), (500, {}), (500, {})]
    chat_server.answer = lambda request: responses.pop(0)
    result = perceive_text(chat_server, ["one", "two"], retries=2, concurrency=1)
    assert (result.people[0]["reply"], responses) == ("fear", [])
    assert "answered 500" in result.items[1]["error"]
    responses.append(build_completion("anger"))
    assert not perceive_text(chat_server, ["two"]).failures


def test_invalid_api_key_aborts_run(chat_server):
    chat_server.answer = lambda request: (401, {})
    with pytest.raises(InputError, match="Set LAYTHEORY_API_KEY"):
        perceive_text(chat_server, [f"Text {index}" for index in range(50)], concurrency=2)
    assert len(chat_server.requests) <= 2


def test_unresponsive_server_raises_timeout_error(chat_server):
    released = threading.Event()
    chat_server.answer = lambda request: released.wait(20) and build_completion("fear")
    with pytest.raises(InputError, match="timed out"):
        perceive_text(chat_server, timeout=0.05, retries=0)
    released.set()


def test_closed_port_raises_connection_error():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        base_url = f"http://127.0.0.1:{bound_socket.getsockname()[1]}/v1"
        with pytest.raises(InputError, match="no connection"):
            laytheory.perceive(text="Hello", endpoint=base_url, model="m", retries=0)


@pytest.mark.parametrize(
    "body", [b"<html>", {}, {"choices": []}, {"choices": [{"message": {"content": 3}}]}]
)
def test_malformed_completion_raises_input_error(chat_server, body):
    chat_server.answer = lambda request: (200, body)
    with pytest.raises(InputError, match="not a chat completion"):
        perceive_text(chat_server)


def test_unparsable_and_truncated_replies_are_counted(chat_server):
    responses = [
        build_completion("fear"),
        build_completion("fear, ang", "length"),
        build_completion(None),
        build_completion("Hm"),
    ]
    chat_server.answer = lambda request: responses.pop(0)
    result = perceive_text(chat_server, list("abcd"), concurrency=1)
    assert "Unparsable replies: 3 of 4" in repr(result)
    assert {score["mean"] for score in result.people[1]["emotions"].values()} == {0.5}


def test_concurrent_request_count_equals_concurrency_setting(chat_server):
    barrier, active_texts, active_counts = threading.Barrier(3, timeout=20), set(), []

    def answer_request(request):
        text = request["messages"][0]["content"].split()[0]
        active_texts.add(text)
        barrier.wait()
        active_counts.append(len(active_texts))
        barrier.wait()
        active_texts.remove(text)
        return build_completion(text)

    chat_server.answer = answer_request
    result = perceive_text(chat_server, EMOTIC_LABELS[:9], concurrency=3)
    assert set(active_counts) == {3}
    assert tuple(person["reply"] for person in result.people) == EMOTIC_LABELS[:9]


@pytest.mark.parametrize(
    ("options", "expected_has_image"),
    [
        ({}, [False]),
        ({"method": "direct"}, [True]),
        ({"method": "generic", "captioner": "endpoint"}, [True, False]),
    ],
)
def test_image_is_sent_only_for_vision_methods(chat_server, options, expected_has_image):
    laytheory.perceive(
        create_solid_image(RED), whole=True, encoder=ColorEncoder(), **chat_server.options | options
    )
    has_image = ["image_url" in json.dumps(request) for request in chat_server.requests]
    assert has_image == expected_has_image


def test_paper_prompts_differ_in_label_count_and_definitions(chat_server):
    for prompt in ("plain", "six", "definitions"):
        perceive_text(chat_server, prompt=prompt)
    sent_prompts = [request["messages"][0]["content"] for request in chat_server.requests]
    assert [("six" in text, text.count("which means")) for text in sent_prompts] == [
        (False, 0),
        (True, 0),
        (True, 26),
    ]
