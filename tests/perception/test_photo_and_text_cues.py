"""The photo and text cues, on every theory and verb."""

import base64

import numpy as np
import pytest
from fakes import AFRAID_IMAGE_PATH, SMILING_IMAGE_PATH, create_solid_image
from helpers import REPOSITORY_ROOT, build_lottery_scenario, predict_lottery, simulate_rating_study
from PIL import Image

import laytheory
from laytheory import InputError, Scale
from laytheory.cues import PhotoCue
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.utils.documents import Document

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"
CUE_PAIRS = [
    ({"photo": SMILING_IMAGE_PATH}, {"photo": AFRAID_IMAGE_PATH}),
    ({"text": "She is beaming and jumps for joy."}, {"text": "She bursts into tears."}),
    ({"said": "This is the best day of my life"}, {"said": "Oh no, I'm ruined"}),
]
GAME_SCENARIO = {
    "theory": "game",
    "situation": {"game": "split-or-steal", "pot": 1000, "player": "split"},
}
FIRED_SCENARIO = Document(EXAMPLES_DIRECTORY / "fired-photo.yaml").content[0]
FIRED_SCENARIO = {
    "theory": "agents",
    "situation": FIRED_SCENARIO["situation"]
    | {"world": EXAMPLES_DIRECTORY / "boss-worker.world.yaml"},
}


@pytest.mark.parametrize("preset", [None, "paper"])
@pytest.mark.parametrize("pair", CUE_PAIRS)
@pytest.mark.parametrize(
    ("scenario", "positive_emotion", "positive_outcome"),
    [
        (build_lottery_scenario(), "happiness", {"won": 100}),
        (GAME_SCENARIO, "joy", {"opponent": "split"}),
        (FIRED_SCENARIO, "joy", {"mind": "hateswork"}),
    ],
)
def test_positive_and_negative_cues_order_predictions_and_posteriors(
    pretrained_models, scenario, positive_emotion, positive_outcome, pair, preset
):
    scenarios = [scenario | {"cues": [cue], "preset": preset} for cue in pair]
    with_positive_cue, with_negative_cue = (
        result[positive_emotion] for result in laytheory.predict(scenarios)
    )
    assert with_positive_cue > with_negative_cue
    with_positive_cue, with_negative_cue = (
        next(
            candidate.posterior
            for candidate in result.explanations
            if candidate.values == positive_outcome
        )
        for result in laytheory.explain(scenarios)
    )
    assert with_positive_cue > with_negative_cue


def test_photo_cue_affects_plans_and_fitted_theories(pretrained_models, rng):
    plan = build_lottery_scenario(won=60) | {
        "plan": {"goal": {"happy": 1}, "options": {"won": [25, 100]}}
    }
    positive_result, negative_result = (
        laytheory.plan(plan | {"cues": [cue]}).to_records() for cue in CUE_PAIRS[0]
    )
    assert positive_result != negative_result
    fit = laytheory.fit(
        simulate_rating_study(rng).rename(columns={"sad": "q2"}),
        "happy + q2 ~ win + (1 | rater)",
        scale="1..9",
    )
    positive_result, negative_result = (
        laytheory.predict(theory=fit, situation={"win": 50}, cues=[cue]) for cue in CUE_PAIRS[0]
    )
    assert positive_result["happy"] > negative_result["happy"]
    assert any("says nothing of q2" in note for note in positive_result.notes)


def test_photo_examples_give_documented_results(pretrained_models):
    assert (
        laytheory.predict(EXAMPLES_DIRECTORY / "face-and-wheel.yaml")["happiness"]
        > predict_lottery(won=60)["happiness"]
    )
    afraid, smiling = laytheory.explain(EXAMPLES_DIRECTORY / "fired-photo.yaml")
    assert (afraid.best.values, smiling.best.values) == (
        {"mind": "loveswork"},
        {"mind": "hateswork"},
    )


def test_all_photo_input_types_give_equal_means(pretrained_models):
    base64_text = base64.b64encode(SMILING_IMAGE_PATH.read_bytes()).decode()
    inline_photos = [
        f"data:image/png;base64,{base64_text}",
        {"data": base64_text},
        SMILING_IMAGE_PATH.read_bytes(),
        Image.open(SMILING_IMAGE_PATH),
    ]
    expected = predict_lottery(
        [{"photo": {"path": str(SMILING_IMAGE_PATH), "box": [0, 0, 256, 256]}}]
    ).means
    for photo in inline_photos:
        assert (
            predict_lottery([ScenarioResolver(None).resolve_cue({"photo": photo})]).means
            == expected
        )


def test_photo_box_selects_person(pretrained_models):
    image = Image.new("RGB", (512, 256))
    image.paste(Image.open(SMILING_IMAGE_PATH))
    image.paste(Image.open(AFRAID_IMAGE_PATH), (256, 0))
    left, right = (
        predict_lottery([{"photo": {"data": image, "box": [x, 0, x + 256, 256]}}]) for x in (0, 256)
    )
    assert left["happiness"] > right["happiness"] + 1


def test_photo_without_person_gives_note_and_no_evidence(pretrained_models, rng):
    noise = Image.fromarray(rng.integers(0, 255, (99, 99, 3), dtype=np.uint8))
    for image in (create_solid_image("white"), noise):
        result = predict_lottery([{"photo": image}], won=60)
        assert result.probabilities == pytest.approx(predict_lottery(won=60).probabilities)
        assert "nobody seems to be in it" in result.notes[0]


def test_all_reference_photos_pass_presence_check(pretrained_models, reference_photos):
    scale = Scale(("happiness",), (0, 1))
    assert all(
        PhotoCue(photo=path).evidence(scale, None).strength.all() for path, _ in reference_photos
    )


@pytest.mark.parametrize(
    ("cue", "message"),
    [
        ({"photo": "absent.png"}, "item 1 > photo: .*absent.png: cannot read it"),
        ({"photo": 3}, "expected a path or a data: URL"),
        ({"photo": {"box": [0, 0, 9, 9]}}, "either path or data"),
        ({"photo": {"path": "a.png", "encoder": "mine"}}, "unknown key 'encoder'"),
        ({"photo": {"data": "/etc/a.png"}}, "not base64"),
        ({"photo": "data:image/png;base64,AAAA"}, "not an image"),
        ({"photo": {"path": SMILING_IMAGE_PATH, "box": [0, 0, 900, 900]}}, "outside the image"),
        ({"photo": {"path": SMILING_IMAGE_PATH, "box": [0, 0]}}, "photo > box: .*four numbers"),
        ({"text": "..."}, "item 1 > text: the text contains no word"),
        ({"said": "word " * 500}, "said: the text has 2,500 characters, and at most 2,000"),
    ],
)
def test_invalid_cue_raises_input_error(cue, message):
    with pytest.raises(InputError, match=message):
        predict_lottery([cue])


@pytest.mark.parametrize(
    "photo", [str(SMILING_IMAGE_PATH), {"path": str(SMILING_IMAGE_PATH)}, SMILING_IMAGE_PATH]
)
def test_photo_path_is_rejected_without_file_access(photo):
    with pytest.raises(InputError, match="none is followed here"):
        ScenarioResolver(None).resolve_cue({"photo": photo})


@pytest.mark.parametrize(
    ("text", "direction"),
    [
        ("She is sobbing, devastated.", -1),
        ("This is the worst day of my life", -1),
        ("I am not happy.", -1),
        ("I've never been so angry", -1),
        ("I have never been so happy", 1),
        ("He grins from ear to ear.", 1),
        ("She is wearing a blue shirt.", 0),
        ("The car is parked outside.", 0),
    ],
)
def test_text_cue_shifts_happiness_by_valence(pretrained_models, text, direction):
    shift = predict_lottery([{"text": text}], won=60)["happy"] - predict_lottery(won=60)["happy"]
    assert shift * direction > 0.3 if direction else abs(shift) < 0.1
