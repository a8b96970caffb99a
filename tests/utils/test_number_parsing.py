from fractions import Fraction

import numpy as np
import pytest

from laytheory.utils.number_parsing import parse_number


@pytest.mark.parametrize(
    ("raw_value", "expected"),
    [
        ("45%", 0.45),
        ("45 %", 0.45),
        ("1/4", 0.25),
        ("0,45", 0.45),
        ("0,125", 0.125),
        ("$1,000,000", 1e6),
        ("$10,000", 10_000),
        ("1,250.50", 1250.5),
        ("-$5", -5),
        ("\N{MINUS SIGN}5 €", -5),
        (Fraction(1, 8), 0.125),
        (np.int64(3), 3),
    ],
)
def test_parse_number_accepts_common_formats(raw_value, expected):
    assert parse_number(raw_value) == expected


@pytest.mark.parametrize(
    ("raw_value", "message"),
    [
        ("1,000", "two ways"),
        ("€10.000", "two ways"),
        ("10,000 €", "two ways"),
        ("nan", "finite"),
        ("1/0", "finite"),
        (10**400, "finite"),
        (True, "not a number"),
        ("1,2,3", "not a number"),
        ("25 60", "not a number"),
        ("", "not a number"),
    ],
)
def test_parse_number_rejects_invalid_input(raw_value, message):
    with pytest.raises(ValueError, match=message):
        parse_number(raw_value)
