"""Tests of cues on a categorical scale, on which exactly one emotion holds."""

import pytest

from laytheory import Scale
from laytheory.cues import FaceCue, FeltCue, SaidCue

SCALE = Scale.from_categories("joy", "anger", "sadness", "neutral", "pride", "resentment", "awe")


def compute_category_weights(cue):
    ratio = cue.evidence(SCALE, None).ratio
    return dict(zip(SCALE.emotions, ratio[:, 1] / ratio[:, 0], strict=True))


def build_face_cue(valence, arousal):
    return FaceCue(face={"valence": valence, "arousal": arousal})


@pytest.mark.parametrize(
    ("cue", "expected_category"),
    [
        (SaidCue(said="yay"), "joy"),
        (build_face_cue(1, 1), "joy"),
        (build_face_cue(-1, 1), "anger"),
        (build_face_cue(0, 0), "neutral"),
    ],
)
def test_rated_cue_gives_highest_weight_to_expected_category(cue, expected_category):
    weights = compute_category_weights(cue)
    assert max(weights, key=weights.get) == expected_category


def test_unrated_category_takes_weight_of_its_expression():
    weights = compute_category_weights(SaidCue(said="damn"))
    assert (
        weights["pride"]
        == weights["joy"]
        < weights["awe"]
        < weights["anger"]
        == weights["resentment"]
    )


def test_felt_cue_splits_remaining_probability_among_unrated_categories():
    weights = compute_category_weights(FeltCue(felt={"joy": 0.6, "anger": 0.3}))
    assert [weight / 7 for weight in weights.values()] == pytest.approx([0.6, 0.3, *[0.02] * 5])
