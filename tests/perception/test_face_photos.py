"""The default encoder on photographs of real people."""

import copy

import numpy as np
import pytest
from fakes import SMILING_IMAGE_PATH
from helpers import predict_lottery

import laytheory
from laytheory.perception import encoder, perceiver
from laytheory.perception.images import read_image
from laytheory.perception.result import get_evidence
from laytheory.perception.settings import PerceptionSettings
from laytheory.pretrained.phrase_cache import to_unit_length
from laytheory.training import augmentation, portraits
from laytheory.training.candid_faces import embed_candid_faces, read_lfw_faces
from laytheory.training.perception import iter_reference_photos, load_backgrounds

pytestmark = pytest.mark.usefixtures("pretrained_models")


@pytest.fixture(scope="module")
def posed_faces(data_directory):
    return portraits.PortraitSet.load(data_directory, load_backgrounds(data_directory))


def test_centering_fitted_on_subset_approximates_bundled_centering(posed_faces, data_directory):
    calibrated_encoder = encoder.get_calibrated_encoder(PerceptionSettings())
    subset_embeddings = portraits.PortraitSet(
        posed_faces.subjects[:12], posed_faces.backgrounds
    ).embed_pairs(calibrated_encoder, fold=0)
    street_embeddings = np.array(
        list(map(calibrated_encoder.encoder.picture, posed_faces.backgrounds))
    )
    paths = [path for path, _ in iter_reference_photos(data_directory)]
    candid = embed_candid_faces(calibrated_encoder.encoder, paths, read_lfw_faces())
    fitted = portraits.fit_centering(
        calibrated_encoder, subset_embeddings, street_embeddings, candid
    )
    bundled = calibrated_encoder.centering
    assert (
        to_unit_length(fitted.calm - fitted.street) @ to_unit_length(bundled.calm - bundled.street)
        > 0.9
    )
    assert to_unit_length(fitted.smile) @ to_unit_length(bundled.smile) > 0.85
    assert (
        to_unit_length(fitted.candid.calm - fitted.calm)
        @ to_unit_length(bundled.candid.calm - bundled.calm)
        > 0.9
    )


def test_candid_faces_have_no_sadness_bias():
    """This test uses the bundled centering. The benchmark holds out whole photographs."""
    result = laytheory.perceive(read_lfw_faces()[::3], whole=True, labels="sad,angry,surprised")
    sadness, anger, surprise = np.mean(list(map(get_evidence, result.people)), axis=0)
    assert sadness == pytest.approx(anger, abs=0.6)
    assert sadness == pytest.approx(surprise, abs=0.6)


def test_neutral_candid_faces_usually_have_no_top_label():
    faces = read_lfw_faces()
    # These indices are model-labeled.
    neutral_indices = [3, 4, 5, 6, 7, 12, 17, 20, 25, 26, 32, 35, 40, 42, 46, 57]
    people = laytheory.perceive([faces[index] for index in neutral_indices], whole=True).people
    assert sum(person["top"] is None for person in people) >= 11


def test_augmented_neutral_and_smiling_faces_meet_accuracy_targets(posed_faces):
    """This test uses the bundled centering. The benchmark cross-validates every augmentation."""
    pairs = [
        *posed_faces.iter_pairs("cropped", fold=0),
        *posed_faces.iter_pairs("on other backgrounds", fold=1),
    ]
    counts = portraits.count_portrait_results(perceiver.get_perceiver(PerceptionSettings()), pairs)
    assert counts.neutral_with_high_score <= 0.15 * len(pairs)
    assert counts.smiling_with_pleasant_top_label >= 0.88 * len(pairs)


def test_neutral_and_smiling_faces_get_expected_top_labels(posed_faces):
    pair = posed_faces.subjects[1]
    calm, smiling = laytheory.perceive(list(pair), whole=True).people
    assert calm["top"] is None
    assert calm["caption"].endswith("No emotion stands out.")
    assert smiling["top"] in ("happiness", "pleasure")
    assert "smiling" in smiling["caption"] or "grinning" in smiling["caption"]
    labels = "angry,neutral,sad,delighted"
    calm, smiling = laytheory.perceive(list(pair), whole=True, labels=labels).people
    assert (calm["top"], smiling["top"]) == ("neutral", "delighted")


def test_photo_cue_bounds_neutral_shift_and_smile_raises_happiness(posed_faces):
    baseline = predict_lottery(won=60)
    calm, smiling = (
        [predict_lottery([{"photo": path}], won=60) for path in paths]
        for paths in zip(*posed_faces.subjects[:6], strict=True)
    )
    # Human ratings of a neutral face shift happiness by 1.5 points.
    rated = predict_lottery([{"face": {"valence": 0, "arousal": 0}}], won=60)
    for emotion, mean in baseline.means.items():
        shift = np.mean([prediction[emotion] for prediction in calm]) - mean
        assert abs(shift) < baseline["happy"] - rated["happy"]
    assert np.median([prediction["happy"] for prediction in smiling]) > baseline["happy"]
    assert all(
        with_smile["happy"] > without_smile["happy"]
        for with_smile, without_smile in zip(smiling, calm, strict=True)
    )


def test_head_crop_reduces_influence_of_smiling_neighbors(posed_faces):
    default_perceiver, happiness = perceiver.get_perceiver(PerceptionSettings()), []
    for index, background in enumerate(posed_faces.backgrounds[:4]):
        left, middle, right = posed_faces.subjects[3 * index : 3 * index + 3]
        people = list(map(read_image, [left.smiling, middle.neutral, right.smiling]))
        image, (_, box, _) = augmentation.compose_group_photo(people, background)
        headless_embeddings = encoder.ImageEmbeddings(image)
        headless_embeddings.find_head_box = lambda box: None
        records = [
            default_perceiver.score_person(embeddings, box)
            for embeddings in (encoder.ImageEmbeddings(image), headless_embeddings)
        ]
        happiness.append([person["emotions"]["happiness"]["evidence"] for person in records])
    with_head, without_head = np.transpose(happiness)
    assert (with_head < without_head).all()


def test_caption_omits_low_confidence_phrases(full_vision_models, data_directory):
    path = data_directory / "photos/000000019402.jpg"
    people = laytheory.perceive(path).people + laytheory.perceive(path, whole=True).people
    for person in people:
        assert "in the snow" in person["caption"]
        assert not any(word in person["caption"] for word in ("snarling", "kissing", "reading"))


@pytest.mark.parametrize(
    ("box", "has_person"),
    [((56, 142, 107, 174), True), ((188, 43, 200, 63), True), ((20, 300, 100, 400), False)],
)
def test_perceive_and_photo_cue_agree_on_person_presence(data_directory, box, has_person):
    """The first two boxes are small people that the detector finds, and the third is grass."""
    path = data_directory / "photos/000000014439.jpg"
    prediction = predict_lottery([{"photo": {"path": path, "box": box}}], won=60)
    assert (prediction.means != pytest.approx(predict_lottery(won=60).means)) == has_person
    for notes in (prediction.notes, laytheory.perceive(path, box=box).items[0]["notes"]):
        assert ("nobody seems to be in the box" not in " ".join(notes)) == has_person
        assert "give a box" not in " ".join(notes).lower()


def test_changed_weights_add_note_and_keep_centering(monkeypatch):
    expected = laytheory.perceive(SMILING_IMAGE_PATH, whole=True)
    original = encoder.get_calibrated_encoder(PerceptionSettings())
    retrained = copy.copy(original.encoder)
    retrained.identity, retrained.picture = "retrained", original.encoder.picture
    retrained.phrases = original.embed_phrases
    monkeypatch.setattr(encoder, "load_encoder", lambda *_: retrained)
    monkeypatch.setattr(
        encoder, "_load_calibrated_encoder", encoder._load_calibrated_encoder.__wrapped__
    )
    monkeypatch.setattr(perceiver, "get_perceiver", perceiver.Perceiver)
    result = laytheory.perceive(SMILING_IMAGE_PATH, whole=True)
    assert result.means == pytest.approx(expected.means, abs=1e-3)
    for notes in (result.items[0]["notes"], predict_lottery([{"photo": SMILING_IMAGE_PATH}]).notes):
        assert "differ from those that laytheory's parameters were fitted on" in notes[0]
