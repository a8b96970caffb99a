"""Tests of parsing replies in the formats that language models produce."""

import pytest

from laytheory.core.scale_parsing import DeclaredScale
from laytheory.surveys.forms import (
    ChoiceForm,
    RatingForm,
    UnusableReplyError,
    build_identity_labels,
)

RATING_FORM = RatingForm(build_identity_labels(["joy", "fear"]), DeclaredScale.parse("1..9"))
CHOICE_FORM = ChoiceForm(build_identity_labels(["joy", "fear", "no emotion"]))


def parse_values_or_error(form, reply):
    try:
        return list(form.parse_reply(reply).values())
    except UnusableReplyError as error:
        return str(error)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"fear": 2, "joy": 7}', [7, 2]),
        ('Sure!\n```json\n{"Joy": "7", "FEAR": 2.0, "why": "a {win}"}\n```', [7, 2]),
        ('{"ratings": {"joy": 7, "fear": "2/9"}}', [7, 2]),
        ('{"joy": 1, "fear": 1} On reflection: {"joy": 7, "fear": 2}', "unparsable"),
        ('{"joy": 1, "fear": 2, "joy": 7}', "unparsable"),
        ("{'joy': 7, 'fear': 2,}", [7, 2]),
        ("1. **Fear**: 2\n2. Joy - 7 out of 9", [7, 2]),
        ("| joy | 7 |\n| fear | 2 |", [7, 2]),
        ("joy=7, fear=2.", [7, 2]),
        ('{"joy": 7}', "incomplete"),
        ('{"joy": 7, "fear": null}', "incomplete"),
        ("joy: 6-7\nfear: 2", "incomplete"),
        ("joy: 7,5\nfear: 2", "incomplete"),
        ("enjoy: 7\nfear: 2", "incomplete"),
        ('{"joy": 0, "fear": 2}', "off the scale"),
        ('{"joy": 7.5, "fear": 2}', "off the scale"),
        ('{"joy": true, "fear": 2}', "off the scale"),
        ('{"joy": NaN, "fear": 2}', "off the scale"),
        ("joy: 7/10\nfear: 2/10", "off the scale"),
        ("joy: -7\nfear: 2", "off the scale"),
        ('{"joy": "high", "fear": 2}', "unparsable"),
        ("joy: 7, fear: 2, or perhaps joy: 3", "unparsable"),
        ("7 and 2", "unparsable"),
    ],
)
def test_rating_form_parses_or_rejects_reply(reply, expected):
    assert parse_values_or_error(RATING_FORM, reply) == expected


@pytest.mark.parametrize(
    ("scale", "reply", "expected"),
    [
        ("-250..250", "\N{MINUS SIGN}120", [-120]),
        ("-1..1", "valence: -0.3", [-0.3]),
        ("0..1", "valence: .35", [0.35]),
        ("0..1 by 0.1", '{"valence": 0.3}', [0.3]),
        ("0..1 by 0.1", '{"valence": 0.35}', "off the scale"),
    ],
)
def test_rating_form_supports_negative_and_fractional_scales(scale, reply, expected):
    assert (
        parse_values_or_error(
            RatingForm(build_identity_labels(["valence"]), DeclaredScale.parse(scale)), reply
        )
        == expected
    )


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"choice": "Fear", "why": "not joy"}', ["fear"]),
        ("No emotion.", ["no emotion"]),
        ("It is joy rather than fear.", ["joy"]),
        ('{"joy": false, "fear": true}', ["fear"]),
        ("joy: 0", "unparsable"),
        ("joy: 0\nfear: 9", ["fear"]),
        ('{"joy": false}', "unparsable"),
        ('{"choice": "joy"} {"choice": "fear"}', "unparsable"),
        ("Joy or fear.", "unparsable"),
        ("I cannot tell whether it is joy.", "unparsable"),
        ('{"choice": "pride"}', "off the scale"),
    ],
)
def test_choice_form_parses_or_rejects_reply(reply, expected):
    assert parse_values_or_error(CHOICE_FORM, reply) == expected
