"""Centering on simulated embeddings, head detection, and results without a top label."""

import numpy as np
import pytest
from fakes import GRAY, RED, SMILING_IMAGE_PATH, ColorEncoder, create_solid_image

import laytheory
from laytheory.perception.annotation import _format_legend
from laytheory.perception.centering import Centering
from laytheory.perception.face_detection import detect_head
from laytheory.perception.images import compute_iou, read_image
from laytheory.perception.result import Perception

DIMENSION = 12
STREET, CALM, SMILE, IDENTITY, FROWN = np.eye(DIMENSION)[:5]


@pytest.fixture
def neutral_embeddings(rng):
    identities = np.outer(rng.normal(0, 0.3, 500), IDENTITY)
    return CALM + identities + rng.normal(0, 0.01, (500, DIMENSION))


@pytest.fixture
def centering(neutral_embeddings):
    # This smile has a component along the identity axis, which damping would otherwise remove.
    smiling = neutral_embeddings + 0.2 * SMILE + 0.1 * IDENTITY
    return Centering.fit(
        STREET, neutral_embeddings, smiling, background_covariance=np.zeros((DIMENSION, DIMENSION))
    )


def test_calm_face_and_mean_scene_have_zero_deviation(centering):
    for embedding, expected_weight in [(centering.calm, 1), (STREET, 0)]:
        assert centering.compute_close_up_weight(embedding) == expected_weight
        assert centering.compute_deviation(embedding) == pytest.approx(np.zeros(DIMENSION))
    deviation = centering.compute_deviation(0.7 * STREET + 0.3 * centering.calm)
    assert deviation @ FROWN == pytest.approx(0, abs=1e-3)


def test_close_up_deviation_damps_identity_and_preserves_expression(centering):
    def compute_deviation(change):
        return centering.compute_deviation(centering.calm + change)

    assert np.linalg.norm(compute_deviation(0.3 * IDENTITY)) < 0.03
    assert compute_deviation(centering.smile) == pytest.approx(centering.smile)
    assert compute_deviation(0.2 * FROWN) == pytest.approx(0.2 * FROWN, abs=0.01)


def test_scene_deviation_removes_only_face_axis(centering):
    deviation = centering.compute_deviation(0.9 * STREET + 0.1 * centering.calm + 0.3 * IDENTITY)
    assert deviation == pytest.approx(0.3 * IDENTITY, abs=0.01)


def test_damping_matches_explicit_matrix_inverse(centering, neutral_embeddings, rng):
    inverse = np.linalg.inv(np.eye(DIMENSION) + 200 * np.cov(neutral_embeddings.T))
    change, damped_smile = rng.normal(size=DIMENSION), inverse @ centering.smile
    change -= centering.smile * (change @ damped_smile) / (centering.smile @ damped_smile)
    assert centering.compute_expression(centering.calm + change) == pytest.approx(inverse @ change)


CANDID_MEAN = 0.5 * STREET + 0.5 * CALM + 0.6 * np.eye(DIMENSION)[5] - 0.2 * FROWN


@pytest.fixture
def candid_centering(centering, rng):
    faces = CANDID_MEAN + rng.normal(0, 0.01, (500, DIMENSION))
    faces[:75] += centering.smile
    return centering.fit_candid(faces, np.zeros((DIMENSION, DIMENSION)))


def test_candid_deviation_is_relative_to_calm_candid_mean(centering, candid_centering):
    assert centering.compute_deviation(CANDID_MEAN) @ FROWN < -0.15
    for change in (np.zeros(DIMENSION), 0.2 * FROWN, centering.smile):
        assert candid_centering.compute_deviation(CANDID_MEAN + change) == pytest.approx(
            change, abs=0.01
        )


def test_candid_centering_preserves_posed_and_scene_deviations(centering, candid_centering):
    for embedding in (CALM + 0.2 * FROWN, CALM + centering.smile, STREET + 0.2 * FROWN):
        assert candid_centering.compute_deviation(embedding) == pytest.approx(
            centering.compute_deviation(embedding)
        )


def test_centering_round_trips_through_arrays(candid_centering):
    restored = Centering.from_arrays(candid_centering.to_arrays())
    for embedding in (CALM + 0.2 * FROWN, CANDID_MEAN + 0.2 * FROWN):
        expected = candid_centering.compute_deviation(embedding)
        assert restored.compute_deviation(embedding) == pytest.approx(expected, abs=1e-3)


def test_head_is_detected_only_in_its_person_box():
    image = create_solid_image("white", (900, 800))
    image.paste(read_image(SMILING_IMAGE_PATH), (500, 100))
    assert compute_iou(detect_head(image, (490, 90, 770, 800)), (500, 100, 756, 356)) > 0.5
    for box in [(0, 90, 280, 800), (0, 90, 700, 800), (0, 0, 4, 4), (0, 0, 900, 5), (0, 0, 5, 800)]:
        assert detect_head(image, box) is None


@pytest.fixture
def perceive_images(tmp_path, rng):
    for index, color in enumerate(rng.integers(60, 120, (30, 3))):
        create_solid_image(tuple(color)).save(tmp_path / f"{index}.png")
    options = {"encoder": ColorEncoder(), "reference": tmp_path, "labels": "sad,angry,happy"}
    return lambda images, **overrides: laytheory.perceive(images, whole=True, **options | overrides)


def test_missing_top_label_is_reported_in_all_outputs(perceive_images):
    result = perceive_images([create_solid_image(GRAY)] * 21)
    person, displayed_text = result.people[0], " ".join(str(result).split())
    assert person["top"] is None
    assert person["caption"].endswith("No emotion stands out.")
    assert _format_legend(person)[0] == "No emotion stands out."
    assert result.to_frame()["top"].isna().all()
    assert "No emotion stands out. sad 0." in displayed_text
    assert "image 21 1 no emotion stands out" in displayed_text
    assert "A score of 0.5 is typical" in displayed_text


def test_score_above_threshold_sets_top_label(perceive_images):
    result = perceive_images(create_solid_image(RED))
    assert result.people[0]["top"] == result.to_frame()["top"][0] == "angry"
    assert "No emotion stands out" not in str(result)


def test_uncentered_scores_have_no_top_key(perceive_images):
    for options in ({"preset": "paper"}, {"reference": None}):
        result = perceive_images(create_solid_image(GRAY), **options)
        assert "top" not in result.people[0]
        assert "stands out" not in str(result)


def test_legacy_record_without_top_key_is_displayed(perceive_images):
    (record,) = perceive_images(create_solid_image(RED)).items
    del record["people"][0]["top"]
    assert "angry" in str(Perception([record]))
    assert len(Perception([record]).to_frame()) == 1
