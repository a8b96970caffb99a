"""Tests of classifiers' output formats, in the `looks` cue and in `Scene.watch`."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import build_lottery_scenario, compute_posterior, predict_lottery
from worlds import EXAMPLES, FIRED_HISTORY, build_boss_worker_world, run_agents_verb

import laytheory
from laytheory import InputError, Scene

BOSS_WORLD_PATH = EXAMPLES / "boss-worker.world.yaml"
SCORES = {"angry": 0.625, "happy": 0.0, "sad": 0.25, "neutral": 0.125}
PERCENTAGES = {label: 100 * score for label, score in SCORES.items()}
PIPELINE = [{"label": label, "score": score} for label, score in SCORES.items()]
DEEPFACE = {"emotion": PERCENTAGES, "dominant_emotion": "angry", "face_confidence": 0.9, "age": 31}
REKOGNITION = [
    {"Type": label, "Confidence": score}
    for label, score in {"ANGRY": 62.5, "HAPPY": 0, "SAD": 25, "CALM": 12.5}.items()
]
HUME = {
    "frame": 0,
    "prob": 0.99,
    "emotions": [
        {"name": label, "score": score}
        for label, score in {"Anger": 0.625, "Joy": 0, "Sadness": 0.25, "Calmness": 0.125}.items()
    ],
}
HUME_JOB = {"models": {"face": {"grouped_predictions": [{"id": "0", "predictions": [HUME]}]}}}
HUME_CAMEL_CASE_JOB = {
    "file": "a.png",
    "models": {"face": {"groupedPredictions": [{"id": "0", "predictions": [HUME]}]}},
}
REKOGNITION_VIDEO = {
    "JobStatus": "SUCCEEDED",
    "VideoMetadata": {"Codec": "h264", "FrameRate": 30.0},
    "Faces": [{"Timestamp": 0, "Face": {"Confidence": 99.9, "Emotions": REKOGNITION}}],
}
OUTPUTS = {
    "Rekognition's video job": REKOGNITION_VIDEO,
    "Rekognition's video frame": REKOGNITION_VIDEO["Faces"][0],
    "Rekognition in snake_case": {"face_details": [{"emotions": REKOGNITION}]},
    "Hume's job in camelCase": [
        {"error": None, "results": {"predictions": [HUME_CAMEL_CASE_JOB], "errors": []}}
    ],
    "DeepFace": [DEEPFACE | {"region": {"x": 1, "y": 2, "w": 30, "h": 40}}],
    "DeepFace's server": {"results": [DEEPFACE]},
    "fer": [{"box": np.array([1, 2, 30, 40]), "emotions": SCORES}],
    "Rekognition": {"FaceDetails": [{"Confidence": 99.9, "Emotions": REKOGNITION}]},
    "Rekognition's emotions": REKOGNITION,
    "a pipeline": PIPELINE,
    "a pipeline's batch of one": [PIPELINE],
    "a zero-shot pipeline": {"sequence": "No!", "labels": [*SCORES], "scores": [*SCORES.values()]},
    "Hume's stream": {"face": {"predictions": [HUME]}},
    "Hume's job": [{"source": {"type": "url"}, "results": {"predictions": [HUME_JOB]}}],
    "pairs": list(SCORES.items()),
    "a Series": pd.Series(PERCENTAGES, dtype="float32"),
    "a row with other columns": pd.Series(SCORES | {"age": 31, "file": "a.png", "fear": np.nan}),
    "a detector's confidence": SCORES | {"confidence": 0.99},
    "a DataFrame": pd.DataFrame(PIPELINE),
    "single precision": {label: np.float32(score) for label, score in PERCENTAGES.items()},
}
NO_FACE_OUTPUTS = [
    None,
    [],
    [[]],
    {},
    (None, None),
    dict.fromkeys(SCORES),
    dict.fromkeys(SCORES, 0),
    dict.fromkeys(SCORES) | {"frame": 12},
    [{"box": [0, 0, 0, 0], "emotions": None}],
    pd.Series(np.nan, index=list(SCORES)),
    {"FaceDetails": [], "ResponseMetadata": {"HTTPStatusCode": 200}},
    {"face": {"warning": "No faces detected.", "code": "W0103"}},
    REKOGNITION_VIDEO | {"Faces": []},
    {"results": {"predictions": [{"models": {"face": {"groupedPredictions": []}}}], "errors": []}},
    [DEEPFACE | {"face_confidence": 0}],
    [{"Type": "UNKNOWN", "Confidence": 100}],
]
GO_EMOTIONS = """admiration amusement anger annoyance approval caring confusion curiosity desire
disappointment disapproval disgust embarrassment excitement fear gratitude grief joy love
nervousness optimism pride realization relief remorse sadness surprise neutral"""
HUME_LABELS = """Admiration, Adoration, Aesthetic Appreciation, Amusement, Anger, Annoyance,
Anxiety, Awe, Awkwardness, Boredom, Calmness, Concentration, Confusion, Contemplation, Contempt,
Contentment, Craving, Desire, Determination, Disappointment, Disapproval, Disgust, Distress, Doubt,
Ecstasy, Embarrassment, Empathic Pain, Enthusiasm, Entrancement, Envy, Excitement, Fear, Gratitude,
Guilt, Horror, Interest, Joy, Love, Nostalgia, Pain, Pride, Realization, Relief, Romance, Sadness,
Sarcasm, Satisfaction, Shame, Surprise (negative), Surprise (positive), Sympathy, Tiredness,
Triumph"""


def compute_looks_posterior(scores):
    return compute_posterior(build_lottery_scenario([{"looks": scores}]))


def compute_watch_belief(*frames, **options):
    scene = Scene(BOSS_WORLD_PATH)
    scene.act("fire")
    scene.watch(*frames, **options)
    return scene.beliefs["boss"]["worker"]["loveswork"]


@pytest.mark.parametrize("output", OUTPUTS.values(), ids=OUTPUTS)
def test_classifier_output_matches_equivalent_score_dict(output):
    assert compute_looks_posterior(output) == pytest.approx(compute_looks_posterior(SCORES))
    assert compute_looks_posterior(output)[0] > 0.5
    assert compute_watch_belief(output, SCORES) == pytest.approx(compute_watch_belief(SCORES))
    assert compute_watch_belief(SCORES, base=output) == pytest.approx(0.4)


@pytest.mark.parametrize("output", [{"label": "joy", "score": 0.9}, ("happy", 0.9), {"hap": 0.9}])
def test_single_class_output_is_parsed(output):
    assert compute_looks_posterior(output) == pytest.approx(compute_looks_posterior({"happy": 0.9}))


@pytest.mark.parametrize("output", NO_FACE_OUTPUTS, ids=range(len(NO_FACE_OUTPUTS)))
def test_output_without_face_is_skipped(output):
    assert compute_watch_belief(SCORES, output) == compute_watch_belief(SCORES) > 0.6
    result = predict_lottery([{"looks": output}])
    assert result.means == pytest.approx(predict_lottery().means)
    assert "looks had no effect." in result.notes


@pytest.mark.parametrize(
    "labels", [GO_EMOTIONS.split(), [label.strip() for label in HUME_LABELS.split(",")]]
)
def test_all_goemotions_and_hume_labels_are_accepted(labels):
    for label in labels:
        assert compute_looks_posterior({label: 0.9}).sum() == pytest.approx(1)
    low_scores = dict.fromkeys(labels, 0.03)
    for label in labels:
        top_prize_probability = compute_looks_posterior(low_scores | {label: 0.8})[2]
        if label.casefold() in ("admiration", "ecstasy", "optimism", "triumph", "joy"):
            assert top_prize_probability > 0.3
        if label.casefold() in ("grief", "remorse", "horror", "embarrassment", "contempt"):
            assert top_prize_probability < 0.17


HUME_ERRORS = [{"file": "a.png", "message": "Corrupt file"}]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ([{"results": {"predictions": [], "errors": HUME_ERRORS}}], "failed.*Corrupt file"),
        ({"results": {"predictions": [HUME_JOB], "errors": HUME_ERRORS}}, "failed.*Corrupt file"),
        ([{"source": {"type": "url"}, "results": None, "error": "Bad URL"}], "failed.*Bad URL"),
        ({"jobId": "1", "state": {"status": "FAILED", "message": "No credit"}}, "failed.*credit"),
        ({"error": "Invalid payload", "code": "E0101"}, "failed.*Invalid payload"),
        ({"job_id": "1", "state": {"status": "QUEUED"}}, "not finished.*QUEUED"),
        ({"jobId": "1", "state": {"status": "IN_PROGRESS"}}, "not finished.*IN_PROGRESS"),
        ({"job_id": "1", "state": {"status": "COMPLETED"}}, "Pass the job's predictions"),
        ({"JobStatus": "IN_PROGRESS", "Faces": []}, "not finished.*IN_PROGRESS"),
        ({"JobStatus": "FAILED", "StatusMessage": "Bad codec", "Faces": []}, "failed.*Bad codec"),
        ({"JobStatus": "FAILED"}, "job failed"),
        ({"Error": {"Code": "AccessDenied", "Message": "No access"}}, "failed.*No access"),
    ],
)
def test_failed_or_unfinished_job_raises_input_error(output, expected):
    for read_output in (compute_looks_posterior, compute_watch_belief):
        with pytest.raises(InputError, match=expected):
            read_output(output)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ({"fault": {"faultstring": "Invalid ApiKey"}}, "failed: 'Invalid ApiKey'"),
        ({"status": 404, "message": "Job not found"}, "failed: 'Job not found'"),
        ({"__type": "InvalidImageFormatException", "Message": "Bad image"}, "failed: 'Bad image'"),
        ({"FaceDetails": [{"Confidence": 99.9, "BoundingBox": {"Top": 0.1}}]}, "no Emotions"),
    ],
)
def test_response_without_scores_raises_error_with_cause(output, expected):
    with pytest.raises(InputError, match=expected):
        compute_looks_posterior(output)


def test_watch_aggregates_rekognition_video_frames():
    video = REKOGNITION_VIDEO | {"Faces": REKOGNITION_VIDEO["Faces"] * 3}
    assert compute_watch_belief(*video["Faces"]) == pytest.approx(compute_watch_belief(SCORES))
    with pytest.raises(InputError, match="3 faces, frames or texts"):
        compute_looks_posterior(video)


def test_ignored_label_counts_toward_percentage_detection():
    assert compute_looks_posterior({"UNKNOWN": 99, "HAPPY": 1}) == pytest.approx([0.45, 0.35, 0.2])
    assert compute_looks_posterior({"frame": 250, "happy": 1}) == pytest.approx(
        compute_looks_posterior({"happy": 1})
    )


def test_single_low_score_lowers_category_probability():
    with_cue, baseline = (
        run_agents_verb("predict", build_boss_worker_world(), "boss", FIRED_HISTORY, cues)
        for cues in ([{"looks": {"joy": 0.05}}], [])
    )
    assert with_cue["joy"] < baseline["joy"]


def test_sad_face_weights_fear_no_lower_than_joy():
    cue = {"looks": {"sad": 0.7, "happy": 0.3}}
    before, after = (
        run_agents_verb("predict", build_boss_worker_world(), "boss", FIRED_HISTORY, cues)
        for cues in ([], [cue])
    )
    assert after["fear"] / before["fear"] >= after["joy"] / before["joy"] - 1e-9


def test_series_with_identical_repr_give_different_predictions():
    padding = {f"unit {index}": 0.0 for index in range(80)}
    happy_scores, sad_scores = (
        pd.Series(
            padding | {"happy": score, "sad": 1 - score} | {f"x{index}": 0.0 for index in range(9)}
        )
        for score in (1.0, 0.0)
    )
    happy_prediction, sad_prediction = laytheory.predict(
        [
            build_lottery_scenario([{"looks": happy_scores}]),
            build_lottery_scenario([{"looks": sad_scores}]),
        ]
    )
    assert happy_prediction["happy"] > sad_prediction["happy"] + 1


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ({"hapy": 0.9, "sad": 0.1}, "hapy'. Did you mean 'happy'"),
        ({"happy": 0.1, "Suprized": 0.9}, "Did you mean 'surprised'"),
        ([{"label": "nuetral", "score": 0.5}, {"label": "joy", "score": 0.5}], "'neutral'"),
        ({"joy": 0.5, "admiraton": 0.5}, "Did you mean 'admiration'"),
        ([{"label": "LABEL_0", "score": 1}], "unknown emotion 'LABEL_0'.*Choose from"),
        ({"FaceDetails": [{"Pose": {}, "Confidence": 99.9}]}, "unknown emotion 'Pose'"),
        ([DEEPFACE, DEEPFACE], "2 faces"),
        ([PIPELINE, PIPELINE], "2 faces"),
        (PIPELINE + PIPELINE, "angry is scored twice"),
        ([0.9, 0.1], "expected scores such as"),
        ("happy", "expected scores such as"),
        ({0: 0.9}, "expected the name of an emotion"),
        ({"happy": 2.4, "sad": -0.2}, "sad: a score cannot be negative.*logits"),
        ({"happy": "high"}, "happy: 'high' is not a number"),
        ({"labels": ["joy"], "scores": []}, "1 labels but 0 scores"),
    ],
)
def test_invalid_output_raises_input_error(output, message):
    with pytest.raises(InputError, match=message):
        compute_looks_posterior(output)
    with pytest.raises(InputError, match=f"frames > item 2.*{message}"):
        compute_watch_belief(SCORES, output)


def test_off_scale_disgust_lowers_joy():
    scores = {"angry": 0.004, "disgust": 0.95, "fear": 0.001, "happy": 0.035, "sad": 0.003}
    cue = {"looks": scores | {"surprise": 0.002, "neutral": 0.005}}
    result = run_agents_verb("predict", build_boss_worker_world(), "boss", FIRED_HISTORY, [cue])
    assert (
        result["joy"]
        < 0.03
        < 0.1
        < run_agents_verb("predict", build_boss_worker_world(), "boss", FIRED_HISTORY)["joy"]
    )
    assert [note.endswith("disgust as unpleasant.") for note in result.notes] == [True]


def test_sad_face_raises_distress():
    scores = dict.fromkeys(["happy", "angry", "fear", "disgust", "surprise"], 0.02)
    cue = {"looks": scores | {"sad": 0.86, "neutral": 0.04}}
    before, after = (
        run_agents_verb(
            "predict", build_boss_worker_world(), "boss", FIRED_HISTORY, cues, mind="loveswork"
        )
        for cues in ([], [cue])
    )
    assert after["distress"] > before["distress"] > 0.1


def test_neutral_face_leaves_posterior_near_prior():
    assert compute_looks_posterior({"CALM": 98, "HAPPY": 1, "SAD": 1}) == pytest.approx(
        [0.45, 0.35, 0.2], abs=0.03
    )


def test_multilabel_scores_and_rounding_errors_are_accepted():
    joy = compute_looks_posterior({"joy": 0.9})[2]
    assert (
        compute_looks_posterior({"joy": 0.9, "amusement": 0.8, "excitement": 0.8, "love": 0.6})[2]
        >= joy
        > 0.3
    )
    assert compute_looks_posterior({"admiration": 0.2, "joy": 0.7, "UNKNOWN": 0.1})[2] > 0.3
    assert compute_looks_posterior({"happy": 100.000007629, "sad": 0}) == pytest.approx(
        compute_looks_posterior({"happy": 1})
    )


def test_run_command_unwraps_frames_and_skips_empty_ones(run_command):
    requests = [
        {"do": "act"},
        {"do": "watch", "frames": [[DEEPFACE]], "base": [DEEPFACE]},
        {"do": "observe", "agent": "worker", "action": "search"},
        {"do": "act"},
        {"do": "watch", "frames": [dict.fromkeys(SCORES), [], [{"emotions": SCORES}]]},
    ]
    process = run_command(
        "run", BOSS_WORLD_PATH, "--seed", 1, stdin="\n".join(map(json.dumps, requests))
    )
    replies = list(map(json.loads, process.stdout.splitlines()))
    assert [reply["ok"] for reply in replies] == [True] * 5
    assert replies[1]["beliefs"]["boss"]["worker"]["loveswork"] == pytest.approx(0.4)
    assert replies[1]["notes"] == ["looks anger had no effect."]


@pytest.mark.parametrize(
    ("cue", "fraction_cue"),
    [
        ({"looks": {"happy": "3.1%", "sad": "0.2%"}}, {"looks": {"happy": 0.031, "sad": 0.002}}),
        ({"looks": {"happy": 35}}, {"looks": {"happy": 0.35}}),
        ({"looks": {"happy": 3, "UNKNOWN": 97}}, {"looks": {"happy": 0.03}}),
        (
            {"looks": {"happy": 12}, "base": {"happy": 2}},
            {"looks": {"happy": 0.12}, "base": {"happy": 0.02}},
        ),
    ],
)
def test_small_percentages_are_not_rejected_as_logits(cue, fraction_cue):
    actual, expected = laytheory.predict(
        [build_lottery_scenario() | {"cues": [variant]} for variant in (cue, fraction_cue)]
    )
    assert actual.means == pytest.approx(expected.means)


@pytest.mark.parametrize(
    "logits",
    [{"happy": 3.1, "sad": 0.2}, [{"label": label, "score": 7.5} for label in SCORES]],
)
def test_positive_logits_raise_input_error(logits):
    for read_output in (compute_looks_posterior, compute_watch_belief):
        with pytest.raises(InputError, match=r"% sign. If they are logits, apply a softmax"):
            read_output(logits)


def test_low_score_frame_among_percentage_frames_is_accepted():
    belief = compute_watch_belief(PERCENTAGES, {"happy": 3.1, "sad": 0.2})
    assert belief == pytest.approx(compute_watch_belief(SCORES, {"happy": 0.031, "sad": 0.002}))
