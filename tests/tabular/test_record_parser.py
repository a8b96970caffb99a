"""Tests of quoted cells and of stray quotation marks in delimited text."""

import csv
import io
import random
from itertools import product

import pandas as pd
import pytest

import laytheory
from laytheory import InputError
from laytheory.tabular.loader import open_table
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.source import TableFile


def read_rows(text, name="table.csv", **options):
    source = open_table(
        TableFile(name, text.encode()), ReadOptions(**options), lambda row: "story" in row
    )
    blocks = list(source.scan_columns(range(len(source.header))))
    assert not any(block.errors for block in blocks)
    return [list(row) for block in blocks for row in zip(*block.columns, strict=True)]


LITERAL_QUOTE_CASES = {
    "last column": 'id,story\n1,ok\n2,"I won\n3,I lost\n4,I fell\n5,it was 5"\n',
    "first column": 'story,id\nok,1\n"I won,2\nI lost,3\nI fell,4\nit was 5",5\n',
    "text identifiers": 'id,story\na,ok\nb,"I won\nc,I lost\nd,I fell\ne,it was 5"\n',
    "adjacent rows": 'id,story,n\n1,ok,1\n2,"I won,2\n3,I lost",3\n4,a,4\n5,b,5\n',
    "different columns": 'id,story,note\n1,ok,x\n2,"I won,x\n3,I lost,x\n4,a,5"\n5,b,x\n',
    "blank cells": 'id,story,note\n1,ok,\n2,"I won,\n\n3,I lost,\n4,a,\n5,b",\n',
    "semicolons and crlf": 'id;story\r\n1;ok\r\n2;"I won, yes\r\n3;a\r\n4;b\r\n5;c"\r\n',
    "spaces after commas": 'id, story\n1, ok\n2, "I won\n3, a\n4, b\n5, c"\n',
    "one column": 'story\nok\n"I won\nI lost\nI fell\nit was 5"\n',
}


@pytest.mark.parametrize("text", LITERAL_QUOTE_CASES.values(), ids=LITERAL_QUOTE_CASES)
def test_ambiguous_quotes_require_quoting_option(text):
    with pytest.raises(InputError, match=r"row 3: .* opens a cell on line 3 .*quoting='strict'"):
        read_rows(text)
    assert len(read_rows(text, quoting="none")) == 5


@pytest.mark.parametrize("header", ["id,story", "id,story,"])
def test_multiline_cell_parses_before_trailing_delimiter(header):
    assert [row[1] for row in read_rows(f'{header}\n1,"a\nb",\n2,c,\n')] == ["a\nb", "c"]


def test_strict_quoting_preserves_row_like_cell():
    assert read_rows('id,story\n1,"a\n2,b"\n', quoting="strict") == [["1", "a\n2,b"]]


@pytest.mark.parametrize(
    "stories",
    [
        ['"Stop," she said.', "ok"],
        ['"Stop', "ok", "fine"],
        ['"Stop," she said, "now"', '"Go" he said'],
        ['"I won', "I lost, sadly", 'it was 5"', '"Again'],
    ],
)
@pytest.mark.parametrize("template", ["{0}\t{1}\n", "{1}\t{0}\n", "\t{1}\t{0}\n"])
def test_tsv_cells_preserve_leading_quotes(stories, template):
    lines = [template.format(*row) for row in enumerate(stories)]
    rows = read_rows(template.format("id", "story") + "".join(lines), "table.tsv")
    assert rows == [line[:-1].split("\t") for line in lines]


def test_literal_quotes_are_preserved_in_malformed_cells():
    assert read_rows('story\n"Stop," she said.\n', "t.tsv") == [['"Stop," she said.']]
    assert read_rows('story\tsize\n"a\t5"\n', "t.tsv") == [['"a', '5"']]
    assert read_rows('story,id\n"Stop" she said,"1,5" \n') == [['"Stop" she said', "1,5"]]


@pytest.mark.parametrize(
    ("delimiter", "header"),
    [
        *product(",\t", [["story"]]),
        *product(",;\t", [["id", "story"], ["story", "id"], ["id", "story", "n"]]),
    ],
    ids=str,
)
def test_multiline_cells_survive_round_trip(delimiter, header):
    rng = random.Random(0)
    lines = ["Well, no", 'She said "go"', "", "I won $1,000", "Roses are red,", "a; b", "The end."]
    stories = [
        "\n".join(["Dear Al, hi", *rng.choices(lines, k=rng.randrange(4))]) for _ in range(200)
    ]
    stories.append('A "quoted" line')
    rows = [
        [story if name == "story" else str(index) for name in header]
        for index, story in enumerate(stories)
    ]
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows([header, *rows])
    assert read_rows(stream.getvalue(), "t.tsv" if delimiter == "\t" else "t.csv") == rows


def test_fit_and_tabulate_reject_ambiguous_quotes(tmp_path):
    path, output_path = tmp_path / "table.csv", tmp_path / "output.csv"
    path.write_text('won,note\n25,a\n60,"b\n25,c\n100,d\n60,e"\n')
    wheel = {"prizes": [25, 60, 100], "chances": [0.3, 0.4, 0.3]}
    keywords = {"theory": "lottery", "situation": wheel}
    with pytest.raises(InputError, match="line 3"):
        laytheory.fit(path, "won ~ 1")
    with pytest.raises(InputError, match="line 3"):
        laytheory.tabulate("predict", path, output_path, **keywords)
    assert laytheory.fit(path, "won ~ 1", quoting="none").rows == 5
    laytheory.tabulate("predict", path, output_path, quoting="none", **keywords)
    assert pd.read_csv(output_path)["note"].tolist() == ["a", '"b', "c", "d", 'e"']


@pytest.mark.parametrize(
    ("body", "expected_lines"),
    [
        ('1\n"2\n3"\n4\n', "3-4"),
        ('"1\r\n\r\n2\r\n3"\r\n', "2-5"),
        ('"1"\n"2\n3\n4"\n"5\n6"\n', "3-5, 6-7"),
    ],
)
def test_multiline_cells_in_single_column_file_are_reported(tmp_path, body, expected_lines):
    path, output_path = tmp_path / "table.csv", tmp_path / "output.csv"
    path.write_text(f"effort\n{body}", newline="")
    summary = laytheory.tabulate("predict", path, output_path, {"theory": "event"})
    assert f"(lines {expected_lines})" in " ".join(str(summary).split())
    summary = laytheory.tabulate(
        "predict", path, output_path, {"theory": "event"}, quoting="strict"
    )
    assert "span several lines" not in str(summary)


@pytest.mark.parametrize(
    ("rows", "is_reported"),
    [('Ann,"I won\nAnn,ok\nBo Li,I lost"\n', True), ('Ann,"Well, no\nYes, but"\n', False)],
)
def test_multiline_record_is_reported_only_if_lines_have_row_width(rows, is_reported):
    file = TableFile("table.csv", f"name,story\n{rows}".encode())
    cursor = open_table(file, ReadOptions(), lambda row: "story" in row).open_cursor([0])
    list(cursor.iter_blocks(10))
    assert any("(lines 2-" in note for note in cursor.format_skip_notes()) == is_reported
