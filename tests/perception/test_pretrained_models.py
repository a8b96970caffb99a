"""The pretrained models, compared with transformers and with human ratings."""

import json
import subprocess
import sys

import numpy as np
import pytest
from fakes import AFRAID_IMAGE_PATH, SMILING_IMAGE_PATH, create_solid_image

import laytheory
from laytheory import InputError
from laytheory.perception.encoder import get_calibrated_encoder, load_encoder
from laytheory.perception.images import compute_iou, read_image
from laytheory.perception.questions import Question
from laytheory.perception.result import get_evidence
from laytheory.perception.settings import DEFAULT_REASONER_MODELS, PerceptionSettings
from laytheory.pretrained import hub
from laytheory.text.labels import resolve_label
from laytheory.training.perceived_cues import score_stimuli
from laytheory.training.perception import list_default_prompts
from laytheory.utils.parameters import load_parameters

pytestmark = pytest.mark.usefixtures("pretrained_models")
SMALL_MODELS = ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"]


def get_top_label(person):
    return max(person["emotions"], key=lambda name: person["emotions"][name]["mean"])


def test_siglip_towers_and_bundled_embeddings_match_transformers(full_vision_models):
    from laytheory.pretrained.contrastive import ContrastiveEncoder

    model_directory = hub.fetch_model(PerceptionSettings.encoder)
    reference_encoder = ContrastiveEncoder(model_directory)
    onnx_encoder = load_encoder(PerceptionSettings.encoder, "fp32")
    image = read_image(AFRAID_IMAGE_PATH).crop((10, 0, 200, 256))
    assert onnx_encoder.picture(image) == pytest.approx(reference_encoder.picture(image), abs=1e-5)
    unusual_phrases = ["A man's Doubt/Confusion!", "très  ému 😀", "very " * 100]
    assert onnx_encoder.phrases(unusual_phrases) == pytest.approx(
        reference_encoder.phrases(unusual_phrases), abs=1e-5
    )
    sampled_prompts = list_default_prompts()[::200]
    phrase_cache = get_calibrated_encoder(PerceptionSettings()).embed_phrases
    expected_embeddings = reference_encoder.phrases(sampled_prompts)
    assert phrase_cache(sampled_prompts) == pytest.approx(expected_embeddings, abs=5e-4)
    assert hub.get_max_input_tokens(PerceptionSettings.encoder, model_directory) == 64
    assert onnx_encoder.sharpness == pytest.approx(reference_encoder.sharpness)


def test_quantization_preserves_embeddings_and_scores(reference_photos):
    paths = [path for path, _ in reference_photos[::2]]
    int8_encoder, fp32_encoder = (
        load_encoder(PerceptionSettings.encoder, precision) for precision in ("int8", "fp32")
    )
    cosines = [
        int8_encoder.picture(image) @ fp32_encoder.picture(image)
        for image in map(read_image, paths)
    ]
    assert min(cosines) > 0.985
    people = [
        laytheory.perceive(paths, whole=True, precision=precision).people
        for precision in ("int8", "fp32")
    ]
    scores = np.array([list(map(get_evidence, records)) for records in people])
    assert 0 < np.abs(scores[0] - scores[1]).mean() < 0.1


@pytest.mark.parametrize("method", ["fast", "fused"])
def test_score_is_independent_of_batch_and_other_labels(method):
    options = {"whole": True, "method": method}
    batch_result = laytheory.perceive(
        [AFRAID_IMAGE_PATH, SMILING_IMAGE_PATH], labels="fear,nostalgic,happy", **options
    )
    single_image_result = laytheory.perceive(
        SMILING_IMAGE_PATH, labels="fear,nostalgic,happy", **options
    )
    assert single_image_result.items[0] == batch_result.items[1]
    assert list(map(get_top_label, batch_result.people)) == ["fear", "happy"]
    single_label_result = laytheory.perceive(SMILING_IMAGE_PATH, labels="nostalgic", **options)
    assert single_label_result.means["nostalgic"] == pytest.approx(
        single_image_result.means["nostalgic"], abs=1e-4
    )


def test_photo_cue_matches_human_ratings_and_bundled_calibration(data_directory):
    stimuli_by_cue = score_stimuli(data_directory)
    assert stimuli_by_cue["photo"].compute_correlations().mean() >= 0.78
    errors_with_face, errors_without_face = stimuli_by_cue["photo"].compute_test_rmse()
    assert (errors_with_face <= [1.16, 1.09]).all()
    assert errors_without_face.min() > 1.38
    for kind, scored_stimuli in stimuli_by_cue.items():
        fitted = scored_stimuli.fit_calibration().to_data()
        assert fitted["slope"] == pytest.approx(load_parameters(kind, None)["slope"], rel=0.03)
        assert fitted["trust"] == pytest.approx(load_parameters(kind, None)["trust"], rel=0.1)


def test_detector_recall_meets_threshold(full_vision_models, reference_photos):
    from laytheory.perception.person_detection import PersonDetector

    detector, is_detected = PersonDetector(PerceptionSettings.detector), []
    for path, boxes in reference_photos:
        detections = detector.detect_people(read_image(path), PerceptionSettings.threshold)
        tall_boxes = [box for box in boxes if box[3] - box[1] > 100]
        is_detected += [
            any(compute_iou(box, detected_box) >= 0.5 for detected_box in detections)
            for box in tall_boxes
        ]
    assert len(is_detected) == 35
    assert np.mean(is_detected) >= 0.9


def test_image_without_people_gives_no_detections(full_vision_models, reference_photos):
    bus_image = read_image(next(path for path, _ in reference_photos if "10239" in path.name))
    empty_images = [
        create_solid_image("white", (300, 200)),
        bus_image.crop((0, 0, 230, 200)),
        create_solid_image("grey", (2000, 1)),
    ]
    for record in laytheory.perceive(empty_images).items:
        assert (record["people"], record["notes"]) == (
            [],
            ["nobody was found in it. For a close-up or a drawing, try whole=True."],
        )


def test_caption_includes_action_and_company(full_vision_models, reference_photos):
    people = laytheory.perceive(
        next(path for path, _ in reference_photos if "13291" in path.name)
    ).people
    assert len(people) == 4
    for words in ("frisbee", "This person is with", "Together they are playing"):
        assert words in people[1]["caption"]


def test_descriptions_get_expected_top_labels():
    texts = [
        "Her mother has died.",
        "He is not happy.",
        "A bear is charging at her.",
        "I got the job!",
    ]
    people = laytheory.perceive(text=texts, labels="sad,afraid,happy").people
    assert list(map(get_top_label, people)) == ["sad", "sad", "afraid", "happy"]


@pytest.mark.parametrize("name", SMALL_MODELS)
def test_batched_log_likelihoods_match_per_label_passes(full_vision_models, name):
    import torch

    from laytheory.perception.reasoners.language_models import (
        LanguageModelReasoner,
        compute_log_likelihoods,
    )

    reasoner = LanguageModelReasoner(name)
    model, tokenizer = reasoner._model, reasoner._tokenizer
    prompt = tokenizer("Her dog has died. She feels", return_tensors="pt")["input_ids"]
    words = ["sad", "disconsolate", "not at all well"] * 5
    answers = tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    expected, inputs = [], {"input_ids": prompt}
    for answer in map(torch.tensor, answers[:3]):
        if model.config.is_encoder_decoder:
            inputs["decoder_input_ids"] = torch.tensor([[0]])
            loss = model(prompt, labels=answer[None]).loss
        else:
            labels = torch.cat([prompt * 0 - 100, answer[None]], dim=1)
            loss = model(torch.cat([prompt, answer[None]], dim=1), labels=labels).loss
        expected.append(-float(loss) * len(answer))
    assert compute_log_likelihoods(model, inputs, answers) == pytest.approx(expected * 5, abs=1e-3)

    labels = (resolve_label("sad"), resolve_label("happy"))
    texts = ["Her dog has died and she is crying.", "He has won a prize and is smiling."]
    sad_text_scores, happy_text_scores = (
        reasoner.judge(Question(labels, text)).scores for text in texts
    )
    assert sad_text_scores[0] - sad_text_scores[1] > happy_text_scores[0] - happy_text_scores[1]
    choice_labels = tuple(map(resolve_label, ["devastated", "surprised", "relieved", "resigned"]))
    choice_scores = reasoner.judge(
        Question(choice_labels, texts[0], choice="How does she feel?")
    ).scores
    assert np.exp(choice_scores).sum() == pytest.approx(1)


def test_vision_language_model_scores_and_captions_images(full_vision_models):
    options = {"whole": True, "labels": "happy,afraid,disconsolate"}
    smiling, afraid = laytheory.perceive(
        [SMILING_IMAGE_PATH, AFRAID_IMAGE_PATH], method="direct", **options
    ).people
    assert get_top_label(smiling) == "happy" != get_top_label(afraid)
    (person,) = laytheory.perceive(SMILING_IMAGE_PATH, method="generic", **options).people
    assert any(word in person["caption"].lower() for word in ("man", "boy", "person", "cartoon"))
    assert person["parts"] == []


def test_paper_preset_with_clip_matches_transformers_probabilities(full_vision_models, tmp_path):
    """The architecture is CLIP's, with small random weights."""
    import torch
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    from laytheory.perception.images import draw_red_box
    from laytheory.perception.similarity_scoring import build_red_box_prompt

    letters = sorted(ByteLevel.alphabet())
    tokens = [
        *letters,
        *(f"{letter}</w>" for letter in letters),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    tokenizer = transformers.CLIPTokenizer({token: index for index, token in enumerate(tokens)}, [])
    size_config = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    text_config = size_config | {"vocab_size": len(tokens), "eos_token_id": len(tokens) - 1}
    torch.manual_seed(0)
    model = transformers.CLIPModel(
        transformers.CLIPConfig(text_config=text_config, vision_config=size_config)
    ).eval()
    processor = transformers.CLIPProcessor(transformers.CLIPImageProcessorPil(), tokenizer)
    for component in (model, processor):
        component.save_pretrained(tmp_path)

    labels = ["fear", "doubt/confusion", "peace"]
    marked = draw_red_box(read_image(AFRAID_IMAGE_PATH), (50, 9, 200, 220))
    inputs = processor(
        text=list(map(build_red_box_prompt, labels)),
        images=marked,
        padding=True,
        return_tensors="pt",
    )
    expected = model(**inputs).logits_per_image.softmax(-1)[0].tolist()
    result = laytheory.perceive(
        AFRAID_IMAGE_PATH,
        box=(50, 9, 200, 220),
        labels=labels,
        preset="paper",
        encoder=tmp_path,
        slots="age",
    )
    assert list(result.means.values()) == pytest.approx(expected, abs=1e-4)


def test_local_models_load_without_network_or_pytorch(tmp_path, monkeypatch):
    (tmp_path / "siglip-base-patch16-224").symlink_to(hub.fetch_model(PerceptionSettings.encoder))
    (tmp_path / "all-MiniLM-L6-v2").symlink_to(
        hub.fetch_model(DEFAULT_REASONER_MODELS["sentences"], ["tokenizer.json", "onnx/model.onnx"])
    )
    monkeypatch.setenv("LAYTHEORY_MODELS", str(tmp_path))
    code = (
        "import sys; sys.modules.update(torch=None, transformers=None);"
        "sys.addaudithook(lambda event, _: event == 'socket.connect' and sys.exit(event));"
        "import laytheory.cli; laytheory.cli.main()"
    )
    arguments = ["perceive", SMILING_IMAGE_PATH, "--whole", "--method", "fused", "--json"]
    process = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, check=True
    )
    assert (
        json.loads(process.stdout)
        == laytheory.perceive(SMILING_IMAGE_PATH, whole=True, method="fused").items
    )


def test_invalid_model_directory_raises_input_error(full_vision_models, tmp_path):
    with pytest.raises(InputError, match=r"has no \*.safetensors"):
        laytheory.perceive(SMILING_IMAGE_PATH, whole=True, encoder=tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(InputError, match="cannot be loaded"):
        laytheory.perceive(SMILING_IMAGE_PATH, whole=True, encoder=tmp_path)


def test_default_language_model_exceeds_chance_on_stories(full_vision_models, data_directory):
    details = laytheory.replicate(
        "gandhi2024", data_directory, limit=24, reasoner="language"
    ).details
    model_agreement = details[DEFAULT_REASONER_MODELS["language"]]
    assert model_agreement.mean - model_agreement.standard_error > details["chance"].mean == 0.25


def test_human_story_agreement_is_two_thirds(data_directory):
    details = laytheory.replicate("gandhi2024", data_directory, reasoner="sentences").details
    assert details["a person"].mean == pytest.approx(0.66, abs=0.005)


def test_language_model_rejects_input_over_token_limit(full_vision_models):
    with pytest.raises(InputError, match=r"tokens, and the model accepts at most 512\. Shorten"):
        laytheory.perceive(text="1 a, " * 400, reasoner="language", model=SMALL_MODELS[0])
