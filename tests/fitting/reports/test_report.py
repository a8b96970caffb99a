"""Tests of number formatting, and of HTML and Markdown reports."""

import re

import numpy as np
import pytest
from helpers import simulate_factorial_study

import laytheory
from laytheory import InputError
from laytheory.fitting.reports.tables import format_df, format_p_value, format_significant_digits


@pytest.fixture(scope="module")
def table():
    return simulate_factorial_study(np.random.default_rng(6))


@pytest.mark.parametrize(
    ("p", "expected"),
    [(0, "< .001"), (0.00099, "< .001"), (0.0214, ".021"), (0.04996, ".0499"), (1, "> .999")],
)
def test_p_values_use_apa_format(p, expected):
    assert format_p_value(p) == expected


def test_formatted_numbers_have_no_exponent():
    assert [format_df(df) for df in (13580.4, 23.46, 9.0)] == ["13580", "23.5", "9"]
    assert [format_significant_digits(x, 3) for x in (123456.7, -0.00001234, 0)] == [
        "123457",
        "-0.0000123",
        "0",
    ]


def test_report_contains_methods_results_and_figure(table, tmp_path):
    formula = "y ~ hope * audience + (1 | rater) + (1 | item)"
    fit = laytheory.fit(table, formula, where=["rater != 'r3'", "x > 0"], means="hope")
    fit.report(tmp_path / "my paper.md")
    text = (tmp_path / "my paper.md").read_text(encoding="utf-8")
    row_count, test = ((table["rater"] != "r3") & (table["x"] > 0)).sum(), fit.tests().iloc[0]
    for expected in [
        f"We analysed {row_count} trials from 23 raters and 12 items. "
        f"We excluded {288 - row_count} of 288",
        "This removed 1 rater entirely.",
        "restricted maximum likelihood",
        "Tukey's method",
        f"hope, F(2, {format_df(test['df2'])}) = {test['f']:.2f}, p ",
        "| sd(item) |",
        "| high - low |",
        "![Figure](my%20paper-figure.png)",
    ]:
        assert expected in text
    assert not re.search(r"\de[-+]\d|p = 0|nan", text)
    assert (tmp_path / "my paper-figure.png").read_bytes().startswith(b"\x89PNG")


def test_report_escapes_markup_in_labels(table):
    table_with_markup = table.replace({"low": "<img src=x>|[a](b)"})
    report = laytheory.fit(table_with_markup, "choice ~ hope", family="binomial").report()
    assert report.html().count("<img") == 1
    assert "the probability of joy" in report.html()
    assert r"| &lt;img src=x>\|\[a\](b) |" in report.markdown()


def test_report_rejects_unknown_file_suffix(table, tmp_path):
    with pytest.raises(InputError, match=r"must end in \.html or \.md"):
        laytheory.fit(table, "y ~ x").report(tmp_path / "report.docx")
