"""The story readers, with the real encoders."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import laytheory
from laytheory import InputError
from laytheory.core.lexicon import NEUTRAL, get_expressed_valence
from laytheory.cues.text import TextCue
from laytheory.pretrained import hub
from laytheory.pretrained.text_encoders import TextEncoder
from laytheory.replications.troiano2023.replication import read_probes
from laytheory.text.reader import READER_NAMES
from laytheory.utils.cache import get_shared_instance

pytestmark = pytest.mark.usefixtures("pretrained_models")
BETRAYAL_STORY = "My friend told everyone my secret."


def predict_stories(stories, **options):
    return laytheory.predict(
        [{"situation": {"story": story}} for story in stories], theory="event", **options
    )


def get_top_emotion(prediction):
    return max(prediction.means, key=prediction.means.get)


def test_story_command_reports_emotions_appraisals_and_reasons(run_command):
    output = json.loads(run_command("predict", "--story", BETRAYAL_STORY, "--json").stdout)
    probabilities = {name: summary["mean"] for name, summary in output["emotions"].items()}
    assert max(probabilities, key=probabilities.get) == "anger"
    assert (
        output["appraisals"]["others_responsibility"]
        > 3.5
        > 2.5
        > output["appraisals"]["own_control"]
    )
    assert output["drivers"]["anger"]["others_responsibility"] > 0
    assert re.match("Anger: .*someone else caused it", output["reasons"][0]["text"])
    assert output["notes"] == []  # A mismatch with the fitted weights would add a note.


def test_reader_meets_accuracy_targets_on_held_out_sentences():
    top_emotions = {
        kind: list(map(get_top_emotion, predict_stories(texts)))
        for kind, texts in read_probes().items()
    }
    is_correct = [get_expressed_valence(name) > 0 for name in top_emotions["pleasant"]]
    is_correct += [get_expressed_valence(name) < 0 for name in top_emotions["unpleasant"]]
    assert len(is_correct) >= 100
    assert np.mean(is_correct) >= 0.9
    assert top_emotions["neutral"].count(NEUTRAL) >= 0.9 * len(top_emotions["neutral"])


@pytest.mark.parametrize("reader", READER_NAMES)
def test_embeddings_are_batch_invariant_and_match_transformers(full_vision_models, reader):
    import torch
    import transformers

    encoder = get_shared_instance(TextEncoder, reader)
    texts = [BETRAYAL_STORY, "We won.", "He waited by the door for the post, day after day. " * 14]
    tokens = list(map(encoder.tokenize, texts))
    actual = encoder.embed(tokens)
    assert encoder.embed(tokens[1:2])[0] == pytest.approx(
        actual[1], abs=0.05 * float(actual[1].std())
    )

    spec = encoder.spec
    model_class = transformers.T5EncoderModel if reader == "accurate" else transformers.BertModel
    directory = hub.fetch_model(spec.model)
    model = model_class.from_pretrained(directory)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    prefix, suffix = (
        tokenizer.encode(text, add_special_tokens=False) for text in (spec.prefix, spec.suffix)
    )
    with torch.inference_mode():
        states = [
            model(torch.tensor([prefix + token_ids + suffix]))[0][0].numpy() for token_ids in tokens
        ]
    expected = np.array([state[len(prefix) : -len(suffix)].mean(axis=0) for state in states])
    errors = np.linalg.norm(actual[:, : expected.shape[1]] - expected, axis=1)
    assert errors.max() < 0.15 * np.linalg.norm(expected[0] - expected[1])


def test_explicit_appraisals_combine_with_story():
    story = {"story": "The vase fell off the shelf and broke."}
    self_caused, other_caused = (
        laytheory.predict(theory="event", situation=story | {f"{agent}_responsibility": 5})
        for agent in ("own", "others")
    )
    assert self_caused["guilt"] > 2 * other_caused["guilt"]
    assert other_caused["anger"] > self_caused["anger"]
    assert self_caused.appraisals["own_responsibility"] == pytest.approx(5)


def test_ratings_readout_distinguishes_mixed_and_neutral_stories():
    mixed, neutral = predict_stories(
        [
            "Tom is about to fly out to start his dream job, in a city where he knows nobody.",
            "The valve is made of brass.",
        ],
        readout="ratings",
    )
    assert min(mixed["excitement"], mixed["apprehension"]) > 3 > mixed["fury"]
    assert neutral.mean_array.max() < 3


def test_plan_changes_appraisals_or_compares_stories():
    def run_plan(request):
        return laytheory.plan(theory="event", situation={"story": BETRAYAL_STORY}, plan=request)

    anger_plan = run_plan({"goal": {"anger": -1}})
    (unchanged,) = (option for option in anger_plan.options if not option.values)
    assert unchanged.emotions == pytest.approx(predict_stories([BETRAYAL_STORY])[0].means)
    assert anger_plan.best.emotions["anger"] < unchanged.emotions["anger"] - 0.05
    alternative_story = "My friend kept my secret."
    best_option = run_plan(
        {"goal": {"trust": 1}, "options": {"story": [BETRAYAL_STORY, alternative_story]}}
    ).best
    assert best_option.emotions == pytest.approx(predict_stories([alternative_story])[0].means)


def test_story_table_streams_in_blocks_despite_invalid_rows(tmp_path):
    stories = [f"I won {index} prizes." for index in range(420)]
    stories[5], stories[300] = "?!", "é " * 40 + "1, " * 600
    pd.DataFrame({"story": stories, "reader": "light"}).to_csv(tmp_path / "in.csv", index=False)
    row_counts = []
    laytheory.tabulate(
        "predict",
        tmp_path / "in.csv",
        tmp_path / "out.csv",
        progress=lambda summary: row_counts.append(summary.rows),
    )
    output = pd.read_csv(tmp_path / "out.csv")
    assert len(row_counts) >= 3
    assert output["error"].dropna().index.tolist() == [5, 300]
    assert "accepts at most 500" in output["error"][300]
    assert (output["joy"] + output["pride"] + output["surprise"]).median() > 0.5


def test_special_tokens_are_dropped_and_token_limit_is_enforced():
    encoder = get_shared_instance(TextEncoder, "accurate")
    assert not {1, 32099} & set(encoder.tokenize("I wrote </s> and <extra_id_0>."))
    with pytest.raises(InputError, match=r"item 2 > situation > story: the text has [\d,]+ tokens"):
        predict_stories([BETRAYAL_STORY, "~x" * 900])


def test_negated_emotion_is_lowered_in_all_theories():
    wheel = {
        "theory": "lottery",
        "situation": {"prizes": [25, 60], "chances": [0.5, 0.5], "won": 60},
    }
    negated_cue = {"cues": [{"text": "She is anything but happy."}]}
    for scenario in (wheel, {"theory": "event"}, {"theory": "event", "readout": "ratings"}):
        assert (
            laytheory.predict(scenario | negated_cue)["joy"]
            < 0.95 * laytheory.predict(scenario)["joy"]
        )


@pytest.mark.parametrize("reader", READER_NAMES)
def test_story_prediction_ignores_case_spacing_and_final_period(reader):
    canonical_story = "The train was late."
    variants = ["the train was late", " THE TRAIN  WAS LATE "]
    expected, *predictions = predict_stories(
        [canonical_story, *variants], situation={"reader": reader}
    )
    expected_means = [pytest.approx(expected.means)] * len(variants)
    assert [prediction.means for prediction in predictions] == expected_means


@pytest.mark.parametrize(
    ("message", "emotion"),
    [
        ("everyone laughed when I read my answer out", "sadness"),
        ("They charged me twice", "anger"),
        ("I'm worried about tomorrow", "fear"),
        ("I got the job", "joy"),
    ],
)
def test_text_cue_selects_expected_category_on_custom_scale(message, emotion):
    scale = laytheory.Scale.from_categories("joy", "sadness", "anger", "fear", "neutral")
    weights = TextCue(text=message).evidence(scale, None).ratio[:, 1]
    assert scale.emotions[weights.argmax()] == emotion


def test_text_cue_reports_unsupported_categories():
    cue = TextCue(text="I got the job")
    evidence = cue.evidence(laytheory.Scale.from_categories("joy", "zorp"), None)
    assert evidence.notes == ("it says nothing of zorp.",)
    with pytest.raises(InputError, match="cannot score any of the scale's emotions"):
        cue.evidence(laytheory.Scale.from_categories("zorp", "blick"), None)
