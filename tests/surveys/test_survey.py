"""Tests of `survey` on users' tables, against a fake chat server on the loopback interface."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from fake_raters import (
    answer_randomly,
    answer_with_lottery_theory,
    get_prompt,
    get_schema_properties,
)
from fakes import build_completion
from helpers import REPOSITORY_ROOT

import laytheory
from laytheory import InputError

TRIALS = pd.DataFrame({"score": [35, 60, 90], "note": ["=1+1", "{x}", None]})
QUESTIONNAIRE = {"question": "She scored {score}.", "emotions": "pride,shame,fear", "scale": "1..7"}


def run_survey(chat_server, trials=TRIALS, **options):
    return laytheory.survey(trials, **chat_server.options | QUESTIONNAIRE | options)


def test_survey_and_fit_recover_lottery_theory(chat_server, rng, tmp_path):
    prizes = np.sort([rng.choice(21, 3, replace=False) * 5 for _ in range(90)])
    probabilities = (rng.multinomial(14, [1 / 3] * 3, 90) + 2) / 20
    spins = pd.DataFrame(np.hstack([prizes, probabilities]), columns=list("abcpqr"))
    spins["won"] = prizes[np.arange(90), np.arange(90) % 3]
    question = "The wheel has ${a} ({p:.0%}), ${b} ({q:.0%}), ${c} ({r:.0%}). It stops on ${won}."
    chat_server.answer = answer_with_lottery_theory
    emotions = ["happiness", "sadness", "disappointment", "anger"]
    output_path = tmp_path / "ratings.csv"
    run_survey(
        chat_server,
        spins[:60],
        question=question,
        emotions=emotions,
        scale="1..9",
        samples=4,
        out=output_path,
    )

    appraisals = ["amount", "prediction_error", "regret", "relief"]
    formula = f"{' + '.join(emotions)} ~ {' + '.join(appraisals)}"
    wheel_columns = {"prizes": list("abc"), "chances": list("pqr"), "won": "won"}
    fitted = laytheory.fit(
        output_path, formula, family="ordinal", scale="1..9", wheel=wheel_columns
    )
    held_out = laytheory.add_appraisals(spins[60:], **wheel_columns)[appraisals]
    predicted = laytheory.predict(held_out, theory=fitted).to_frame()[emotions].to_numpy()
    situations = [
        {
            "situation": {
                "prizes": [spin.a, spin.b, spin.c],
                "chances": [spin.p, spin.q, spin.r],
                "won": spin.won,
            }
        }
        for spin in spins[60:].itertuples()
    ]
    expected = laytheory.predict(situations, theory="lottery").to_frame()[emotions].to_numpy()
    centered = [(means - means.mean(axis=0)).ravel() for means in (predicted, expected)]
    assert fitted.rows == 240
    assert np.corrcoef(centered)[0, 1] > 0.95
    assert np.sqrt(np.mean((predicted - expected) ** 2)) < 0.6


def test_survey_command_counts_requests_writes_ratings_and_resumes(
    chat_server, run_command, tmp_path
):
    TRIALS.to_csv(tmp_path / "trials.csv", index=False)
    options = [f"--{name}={value}" for name, value in (chat_server.options | QUESTIONNAIRE).items()]
    chat_server.answer = answer_randomly
    process = run_command("survey", "trials.csv", *options, "--samples=2", "--out=r.csv")
    assert (process.returncode, process.stderr.split(" to ")[0]) == (0, "Making 6 requests")
    assert "Unusable replies: 0 of 6." in process.stdout
    initial_ratings = pd.read_csv(tmp_path / "r.csv")
    assert list(initial_ratings) == ["rater", "score", "note", "pride", "shame", "fear", "unusable"]
    assert (initial_ratings.rater.nunique(), initial_ratings.note[0]) == (2, "'=1+1")
    resumed_ratings = run_survey(
        chat_server, tmp_path / "trials.csv", samples=3, out=tmp_path / "r.csv"
    ).to_frame()
    assert len(chat_server.requests) == 9
    assert resumed_ratings.pride[:6].tolist() == initial_ratings.pride.tolist()
    with pytest.raises(InputError, match=r"other settings \(model\)"):
        run_survey(chat_server, model="another", out=tmp_path / "r.csv")


def test_request_count_is_logged_only_with_progress(chat_server, caplog):
    chat_server.answer = answer_randomly
    run_survey(chat_server, samples=1, progress=False)
    assert not caplog.messages
    run_survey(chat_server, samples=1)
    assert caplog.messages[0].startswith("Making 3 requests to ")


def test_resume_rejects_changed_model_fingerprint(chat_server, tmp_path):
    chat_server.answer, output_path = answer_randomly, tmp_path / "r.csv"
    chat_server.models = [{"id": "alias", "created": 1, "meta": {"n_params": 100}}]
    run_survey(chat_server, out=output_path)
    chat_server.models[0]["created"] = 2
    run_survey(chat_server, out=output_path)
    assert len(chat_server.requests) == 15
    chat_server.models[0]["meta"]["n_params"] = 200
    with pytest.raises(InputError, match="came from a different model"):
        run_survey(chat_server, out=output_path)


def test_prompt_and_schema_share_shuffled_label_order(chat_server):
    chat_server.answer = lambda request: build_completion('{"pride": 1, "shame": 2, "fear": 3}')
    frame = run_survey(chat_server, samples=20).to_frame()
    orders = Counter(tuple(get_schema_properties(request)) for request in chat_server.requests)
    assert len(orders) == 6
    assert all(
        json.dumps(list(get_schema_properties(request)))[1:-1] in get_prompt(request)
        for request in chat_server.requests
    )
    assert (frame[["pride", "shame", "fear"]] == [1, 2, 3]).all(axis=None)


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (400, "This response_format type is unavailable now"),
        (400, "Bad request"),
        (500, "response_format.type: Input should be 'text' or 'json_object'"),
    ],
)
def test_survey_falls_back_without_structured_output(chat_server, status, reason):
    chat_server.answer = lambda request: (
        (status, {"error": {"message": reason}})
        if "response_format" in request
        else build_completion("Pride: 6\nShame: 1\nFear: 2")
    )
    responses = run_survey(chat_server, concurrency=1, retries=0)
    assert (responses.unusable, len(chat_server.requests)) == ({}, 16)
    assert "no structured output" in repr(responses)


def test_unusable_replies_are_counted_and_only_unfinished_retried(chat_server, tmp_path):
    valid_reply = build_completion('{"pride": 1, "shame": 2, "fear": 3}')
    replies = [
        valid_reply,
        build_completion('{"pride": 1', "length"),
        build_completion("I can't rate that."),
    ]
    replies += [
        build_completion('{"pride": 9, "shame": 2, "fear": 3}'),
        (500, {}),
        build_completion("Hm"),
    ]
    chat_server.answer = lambda request: replies.pop(0)
    options = {"samples": 2, "concurrency": 1, "retries": 0, "out": tmp_path / "r.xlsx"}
    responses = run_survey(chat_server, **options)
    reasons = ["cut off", "refused", "off the scale", "failed", "unparsable"]
    assert (responses.unusable, responses.ok) == (dict.fromkeys(reasons, 1), False)
    assert responses.to_frame().pride.count() == 1
    replies += [valid_reply] * 3
    resumed = run_survey(chat_server, **options, parameters={"max_tokens": 9000})
    assert (resumed.unusable, replies) == ({"off the scale": 1, "unparsable": 1}, [])


def test_aborted_survey_resumes_from_saved_replies(chat_server, tmp_path):
    quota_error = 429, {"error": {"type": "insufficient_quota"}}
    chat_server.answer = lambda request: (
        answer_randomly(request) if len(chat_server.requests) != 5 else quota_error
    )
    with pytest.raises(InputError, match="is spent"):
        run_survey(chat_server, concurrency=1, out=tmp_path / "r.csv")
    assert run_survey(chat_server, out=tmp_path / "r.csv").ok
    assert len(chat_server.requests) == 16


def test_survey_aborts_after_consecutive_failures(chat_server):
    chat_server.answer = lambda request: (500, {"error": "overloaded"})
    with pytest.raises(InputError, match=r"20 requests in a row failed.*overloaded"):
        run_survey(chat_server, samples=100, retries=0, concurrency=1)


def test_blank_cells_omit_lines_and_output_suits_integrate(chat_server, tmp_path):
    chat_server.answer = answer_randomly
    question = "What happened: {event}.\nTheir posture is {posture}.\nHow do they feel?"
    ratings_path, output_path = REPOSITORY_ROOT / "examples/postures.csv", tmp_path / "r.csv"
    emotions = [
        name for name in pd.read_csv(ratings_path) if name not in ("rater", "event", "posture")
    ]
    run_survey(chat_server, ratings_path, question=question, emotions=emotions, out=output_path)
    newline_counts = Counter(
        get_prompt(request).split("\n\n")[0].count("\n") for request in chat_server.requests
    )
    assert set(newline_counts) == {1, 2}
    columns = {"situation": "event", "cue": "posture", "rater": "rater"}
    assert len(laytheory.integrate(output_path, **columns, scale="1..7", draws=20).to_frame())


def test_survey_output_excludes_participant_columns(chat_server):
    chat_server.answer = answer_randomly
    human_ratings = pd.DataFrame({"ip": list("abcd"), "score": [1, 1, 2, 2], "pride": [1, 2, 3, 4]})
    frame = run_survey(chat_server, human_ratings, emotions="pride", samples=1).to_frame()
    assert (list(frame), len(frame)) == (["rater", "score", "pride", "unusable"], 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"question": "She scored {scroe}."}, "scroe"),
        ({"question": "She scored."}, "names no column"),
        ({"question": "She scored {score."}, "do not pair up"),
        ({"question": "{score!r}"}, "write each column like"),
        ({"question": "{score:>999999999}"}, "write each column like"),
        ({"question": "{score.__class__}"}, "score.__class__"),
        ({"question": "{note:.0%}"}, "is not a number"),
        ({"question": "{score} {note}"}, "row 3: note: the cell is blank"),
        ({"emotions": "score"}, "Rename it"),
        ({"emotions": "joy,Joy"}, "distinct labels, not 'joy,Joy'"),
        ({"scale": None}, "need their scale"),
        ({"scale": "-3..3"}, "negative levels, so its ends need labels"),
        ({"choices": "a,b"}, "either `emotions`"),
        ({"samples": 0}, "^samples"),
        ({"samples": 10**6}, "over 1,000,000 requests"),
        ({"out": "ratings.docx"}, "can be saved as"),
        ({"trials": "whel"}, "Did you mean 'wheel'"),
        ({"trials": "wheel"}, "built-in survey does not take"),
    ],
)
def test_invalid_options_raise_before_any_request(chat_server, options, message):
    with pytest.raises(InputError, match=message):
        run_survey(chat_server, **options)
    assert not chat_server.requests
