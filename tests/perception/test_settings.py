"""Labels, word lists, captions and the validation of settings, with fake models."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from fakes import BLUE, GRAY, GREEN, RED, ColorEncoder, KeywordReasoner, create_solid_image
from helpers import REPOSITORY_ROOT

import laytheory
from laytheory import InputError
from laytheory.core import lexicon
from laytheory.perception import vocabulary
from laytheory.perception.captions import (
    CaptionPart,
    SlotFiller,
    build_slot_prompts,
    format_caption,
)
from laytheory.perception.encoder import (
    ENCODER_PARAMETERS_FILE,
    ImageEmbeddings,
    get_calibrated_encoder,
)
from laytheory.perception.reference import ReferenceDistribution
from laytheory.perception.settings import parse_settings
from laytheory.text.labels import EMOTIC_LABELS, load_emotion_labels
from laytheory.training.perception import list_default_prompts
from laytheory.utils.parameters import PARAMETERS_DIRECTORY

COLOR_ENCODER = ColorEncoder()
ACTION_WORDS = {"action": ["shouting", "dancing", "mourning"]}


def perceive_person(image, **options):
    options = {"whole": True, "encoder": COLOR_ENCODER} | options
    return laytheory.perceive(image, **options).people[0]


def test_all_lexicon_emotions_have_label_phrases():
    assert set(load_emotion_labels()) == set(map(lexicon.get_canonical_name, lexicon.EMOTION_WORDS))
    assert set(map(lexicon.get_family, load_emotion_labels())) <= set(load_emotion_labels())
    assert len(EMOTIC_LABELS) == 26
    assert set(map(lexicon.get_canonical_name, EMOTIC_LABELS)) <= set(load_emotion_labels())


def test_all_default_prompts_have_bundled_embeddings():
    assert (
        str(np.load(PARAMETERS_DIRECTORY / ENCODER_PARAMETERS_FILE)["phrases"]).splitlines()
        == list_default_prompts()
    )


def test_reference_gives_z_scores_in_any_direction(rng):
    embeddings = rng.normal(size=(4000, 6)) @ rng.normal(size=(6, 6)) + 5
    directions = rng.normal(size=(3, 6))
    weights, offsets = ReferenceDistribution.fit(embeddings).standardize_directions(directions)
    sample_covariance = np.cov(embeddings.T, bias=True)
    shrunk_covariance = (sample_covariance + np.trace(sample_covariance) / 6 * np.eye(6)) / 2
    expected = (embeddings - embeddings.mean(0)) @ directions.T
    expected /= np.sqrt(np.diag(directions @ shrunk_covariance @ directions.T))
    assert embeddings @ weights.T + offsets == pytest.approx(expected)


def test_reference_directory_centers_scores(tmp_path, rng):
    for index, color in enumerate(rng.integers(0, 255, (12, 3))):
        create_solid_image(tuple(color)).save(tmp_path / f"{index}.png")
    result = laytheory.perceive(tmp_path, whole=True, encoder=COLOR_ENCODER, reference=tmp_path)
    assert abs(result.to_frame()["anger"].mean() - 0.5) < 0.02 < result.to_frame()["anger"].std()
    uncentered = laytheory.perceive(create_solid_image(RED), whole=True, encoder=COLOR_ENCODER)
    assert "not centred" in " ".join(uncentered.items[0]["notes"])
    (tmp_path / "few").mkdir()
    create_solid_image(RED).save(tmp_path / "few/a.png")
    with pytest.raises(InputError, match="at least 10 different images"):
        perceive_person(create_solid_image(RED), reference=tmp_path / "few")


def test_person_crop_outweighs_scene():
    image = create_solid_image(BLUE, (200, 200))
    image.paste(RED, (0, 0, 20, 20))
    person = perceive_person(image, whole=False, box=(0, 0, 20, 20), labels="angry,sad,happy")
    scores = person["emotions"]
    assert scores["angry"]["mean"] > scores["sad"]["mean"] > scores["happy"]["mean"]


def test_paper_preset_applies_softmax_to_red_box_prompts():
    person = perceive_person(create_solid_image(GREEN), preset="paper", labels="anger,happiness")
    scores = person["emotions"]
    marked = create_solid_image(GREEN)
    for side in [(0, 0, 40, 2), (0, 29, 40, 30), (0, 0, 2, 30), (39, 0, 40, 30)]:
        marked.paste(RED, side)
    label_prompts = [f"The person in the red bounding box is feeling {label}" for label in scores]
    logits = (
        COLOR_ENCODER.sharpness
        * COLOR_ENCODER.phrases(label_prompts)
        @ COLOR_ENCODER.picture(marked)
    )
    assert scores["anger"]["evidence"] / 2 == pytest.approx(logits[0] - logits[1], abs=1e-3)
    assert sum(score["mean"] for score in scores.values()) == pytest.approx(1)


def test_fused_evidence_is_weighted_mean_of_both_paths():
    image = create_solid_image(GREEN)
    options = {"labels": "happiness,anger", "words": ACTION_WORDS}

    def compute_evidence(**overrides):
        return perceive_person(image, **options | overrides)["emotions"]["happiness"]["evidence"]

    fast_evidence = compute_evidence()
    options["reasoner"] = KeywordReasoner()
    slow_evidence = compute_evidence(method="narrative")
    fused_evidence = compute_evidence(slow_share=0.4)
    assert slow_evidence > 1
    assert fused_evidence == pytest.approx(0.6 * fast_evidence + 0.4 * slow_evidence, abs=1e-4)
    action_caption = perceive_person(image, method="action", **options)["caption"]
    assert action_caption == "This person is dancing."


@pytest.mark.parametrize("signals", ["top1", "top5", "1sd", "2.5sd", "30sd"])
def test_signal_selection_matches_paper_rule(signals):
    settings = parse_settings({"preset": "paper", "signals": signals})
    weights = np.exp(
        30
        * COLOR_ENCODER.phrases(build_slot_prompts("signals", settings))
        @ COLOR_ENCODER.picture(create_solid_image(GRAY))
    )
    ranked = sorted(
        zip(weights / weights.sum(), settings.get_phrases("signals"), strict=True), reverse=True
    )
    if signals.endswith("sd"):
        min_probability = 1 / len(weights) + float(signals[:-2]) * (weights / weights.sum()).std()
        expected = [phrase for probability, phrase in ranked if probability > min_probability]
    else:
        expected = [phrase for _, phrase in ranked[: int(signals[3:])]]
    parts = perceive_person(create_solid_image(GRAY), preset="paper", signals=signals)["parts"]
    assert [part["text"] for part in parts if part["slot"] == "signals"] == (expected or [None])


def test_low_confidence_slot_is_omitted_from_caption():
    confident, uncertain = (
        perceive_person(create_solid_image(color), slots="action", words=ACTION_WORDS)
        for color in (BLUE, "black")
    )
    assert confident["caption"] == "This person is mourning."
    assert (uncertain["caption"], uncertain["parts"][0]["text"]) == ("This is a person.", None)
    assert perceive_person(
        create_solid_image("black"), slots="action", words=ACTION_WORDS, unsure=False
    )["parts"][0]["text"]


@pytest.mark.parametrize(
    ("slots", "expected"),
    [
        (None, {"age", "action", "place", "signals", "company"}),
        ("+gender,-age,-company", {"gender", "action", "place", "signals", "together"}),
        (["place"], {"place"}),
    ],
)
def test_slots_option_selects_caption_parts(slots, expected):
    assert {
        part["slot"] for part in perceive_person(create_solid_image(RED), slots=slots)["parts"]
    } == expected


@pytest.mark.parametrize(
    ("text_by_slot", "caption"),
    [
        ({"age": "an adult", "gender": "female", "action": "skiing"}, "a woman who is skiing"),
        ({"gender": "male", "place": "in a bar"}, "male and is in a bar"),
        ({"age": "a child", "action": None}, "a child"),
        (
            {"company": "with a team", "together": "training"},
            "with a team. Together they are training",
        ),
    ],
)
def test_caption_parts_are_formatted_as_sentences(text_by_slot, caption):
    assert (
        format_caption([CaptionPart(*pair, 1) for pair in text_by_slot.items()])
        == f"This person is {caption}."
    )


@pytest.mark.parametrize(
    ("other_count", "text"),
    [
        (0, "alone"),
        (1, "with another person"),
        (5, "with five other people"),
        (6, "among many people"),
    ],
)
def test_company_slot_counts_other_people(other_count, text):
    settings = parse_settings({"encoder": COLOR_ENCODER, "slots": "company"})
    embeddings = ImageEmbeddings(create_solid_image(RED)).embed_person(COLOR_ENCODER, (0, 0, 9, 9))
    slot_filler = SlotFiller(get_calibrated_encoder(settings), settings)
    assert slot_filler.fill_slots(embeddings, [embeddings] * other_count)[0].text == text


def test_custom_phrases_are_normalized_for_their_slot(tmp_path):
    path = tmp_path / "places.txt"
    path.write_text(
        "\ufeff# mine\r\n/m/market/outdoor 222\r\n\r\n ski_resort \r\non a roof\r\n", "utf-8"
    )
    assert vocabulary.read_phrases("place", path) == (
        "at an outdoor market",
        "at a ski resort",
        "on a roof",
    )
    assert vocabulary.parse_phrases("signals", ["nodding", "has a grin"]) == (
        "is nodding",
        "has a grin",
    )
    path.write_text("in a bar\nin a café", "utf-16")
    with pytest.raises(InputError, match=r"places\.txt: the file is not UTF-8"):
        vocabulary.read_phrases("place", path)


def test_kinetics_and_places365_class_files_are_parsed(data_directory):
    directory = data_directory / "class-names"
    assert len(vocabulary.read_phrases("action", directory / "kinetics700.txt")) == 700
    assert len(vocabulary.read_phrases("place", directory / "places365.txt")) == 365


def test_settings_are_hashable_and_picklable():
    settings = parse_settings({"words": ACTION_WORDS, "labels": ["a", "b"]})
    assert {settings} == {pickle.loads(pickle.dumps(settings))}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lables": "sad"}, "unknown key 'lables'. Did you mean 'labels'"),
        ({"labels": " , "}, "labels: expected emotic, lottery"),
        ({"labels": "sad,Sad"}, "'Sad' is a duplicate label"),
        ({"labels": list(map(str, range(201)))}, "1 to 200 comma-separated labels, not 201"),
        ({"method": "quick"}, "unknown method 'quick'"),
        ({"slots": "+mood"}, "unknown slot 'mood'"),
        ({"signals": "top0"}, "such as top3 or 9sd"),
        ({"words": {"action": ["only one"]}}, "2 to 5,000 phrases"),
        ({"words": {"action": "absent.txt"}}, "absent.txt: cannot read it"),
        ({"box": (1, 2, 30, 20)}, "`box` and whole=True are mutually exclusive"),
        ({"whole": False, "box": "1,2,3"}, "box: .* not four numbers"),
        ({"whole": False, "box": "30,20,10,10"}, "not a width and a height"),
        ({"endpoint": "http://127.0.0.1:9/v1"}, "`endpoint` requires `model`"),
        ({"endpoint": "http://me:secret@127.0.0.1/v1", "model": "m"}, "^(?!.*secret).*no password"),
        ({"method": "direct", "reasoner": "sentences"}, "'direct' requires reasoner='vision'"),
        ({"method": "generic", "captioner": "endpoint"}, "'endpoint' requires `endpoint`"),
        ({"encoder": 3}, "3 is not a model name"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        perceive_person(create_solid_image(RED), **options)


@pytest.mark.parametrize(("text", "message"), [(" ?! ", "no word"), ("a" * 2001, "at most 2,000")])
def test_wordless_or_overlong_text_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        laytheory.perceive(text=text, reasoner=KeywordReasoner())


@pytest.mark.parametrize(
    ("missing_module", "call", "message"),
    [
        ("PIL", "perceive('a.png', whole=True)", 'pip install ".[vision]"'),
        ("torch", "perceive('a.png')", "whole=True and `box` work without it"),
        (
            "PIL",
            "predict(wheel, cues=[{'photo': 'a.png'}])",
            "the photo cue needs the vision extra",
        ),
        ("tokenizers", "predict(wheel, cues=[{'said': 'no'}])", "unknown word 'no'"),
    ],
)
def test_missing_dependency_raises_error_with_advice(missing_module, call, message):
    code = f"import sys; sys.modules[{missing_module!r}] = None; wheel = sys.argv[1];"
    code += f"import laytheory; laytheory.{call}"
    process = subprocess.run(
        [sys.executable, "-c", code, REPOSITORY_ROOT / "examples/wheel.yaml"],
        capture_output=True,
        text=True,
    )
    assert "InputError" in process.stderr.splitlines()[-1]
    assert message in process.stderr.splitlines()[-1]
