"""Formatting of options for each interface, and the structured fields of InputError."""

import pickle

import pytest

from laytheory import InputError
from laytheory.utils.documents import Document
from laytheory.utils.errors import prefix_error_path
from laytheory.utils.options import OPTION_FORMATTER, format_flag, format_option
from laytheory.utils.parallel import create_thread_mapper


@pytest.mark.parametrize(
    ("name", "value", "expected_keyword", "expected_flag"),
    [
        ("means", None, "`means`", "--means"),
        ("method", "bayes", "method='bayes'", "--method bayes"),
        ("header_row", 0, "header_row=0", "--header-row 0"),
        ("header_row", 1, "header_row=1", "--header-row 1"),
        ("wide", True, "wide=True", "--wide"),
        ("where", "age > 18", "where='age > 18'", "--where 'age > 18'"),
        ("contrasts", ["a", "b"], "contrasts=['a', 'b']", "--contrast a --contrast b"),
        ("labels", {"low": 1}, "labels={'low': 1}", "--label low=1"),
    ],
)
def test_format_option_uses_current_formatter(name, value, expected_keyword, expected_flag):
    with OPTION_FORMATTER.set(format_flag):
        assert format_option(name, value) == expected_flag
    assert format_option(name, value) == expected_keyword


def test_worker_threads_inherit_formatter():
    with OPTION_FORMATTER.set(format_flag):
        assert list(create_thread_mapper(2)(format_option, ["a", "b"])) == ["--a", "--b"]


def test_from_option_names_option_for_current_interface():
    error = InputError.from_option("sheet", "no such sheet.", source="book.xlsx")
    assert (error.option, error.place, error.line) == ("sheet", (), None)
    assert str(error) == "book.xlsx: `sheet`: no such sheet."
    with OPTION_FORMATTER.set(format_flag):
        assert str(InputError.from_option("sheet", "no such sheet.")) == "--sheet: no such sheet."


def test_error_fields_survive_pickling():
    error = InputError("too large.", "cues", 0, source="a.yaml, line 3", line=3, option="limit")
    restored = pickle.loads(pickle.dumps(error))
    assert vars(restored) == vars(error)
    assert str(restored) == "a.yaml, line 3: cues > item 1: too large."


def test_attach_error_source_sets_line_and_preserves_option():
    document = Document("a.yaml", b"theory: lottery\nsituation:\n  won: 3\n")
    with (
        pytest.raises(InputError) as caught,
        document.attach_error_source(),
        prefix_error_path("situation"),
    ):
        raise InputError("not a prize.", "won", option="won")
    error = caught.value
    assert (error.place, error.line, error.option) == (("situation", "won"), 3, "won")
    assert error.source == "a.yaml, line 3"


@pytest.mark.parametrize("content", [b"a: 1\n\tb: 2", b"a: 1\nb: [10,000]"])
def test_document_parse_error_has_line(content):
    with pytest.raises(InputError) as caught:
        Document("a.yaml", content)
    assert caught.value.line == 2
