"""Parsing of YAML and JSON files, and lookup of the line that an error's path refers to."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from laytheory.utils.errors import InputError, PathKey
from laytheory.utils.files import StrPath, read_with_limit, translate_os_errors

if TYPE_CHECKING:
    from ruamel.yaml import YAML

STDIN_PATH = "-"
MAX_FILE_BYTES = 64 * 2**20
MAX_VALUES = 10_000_000
MAX_DEPTH = 50
# Finding a line needs a second, slow parse, so errors in larger files give only the key path.
_MAX_LINE_SEARCH_BYTES = 2**20
_COMMA_BETWEEN_DIGITS = re.compile(rb"\d\0?,\0?\d")  # The null bytes allow for UTF-16.
_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


class Document:
    """A YAML or JSON file, parsed into lists, dicts, numbers and strings.

    Args:
        path: The file to read, or "-" for standard input.
        content: The file's bytes, if they are already read. `path` is then only a name for
            messages.
    """

    def __init__(self, path: StrPath, content: bytes | None = None) -> None:
        if content is not None:
            self.name, self._bytes = str(path), content
        elif str(path) == STDIN_PATH:
            self.name = "standard input"
            self._bytes = read_with_limit(sys.stdin.buffer, MAX_FILE_BYTES, self.name)
        else:
            self.name = str(path)
            with translate_os_errors("read", path), Path(path).open("rb") as stream:
                self._bytes = read_with_limit(stream, MAX_FILE_BYTES, self.name)
        with self.attach_error_source():
            self.content = self._parse_content()
            if _ESCAPED_SURROGATE.search(self._bytes):
                _reject_unpaired_surrogates(self.content)

    @contextmanager
    def attach_error_source(self) -> Iterator[None]:
        """Set this file and the line as the `source` of an InputError that has none."""
        try:
            yield
        except InputError as error:
            if not error.source:
                error.line = line_number = self._find_line_number(error.place)
                error.source = f"{self.name}, line {line_number}" if line_number else self.name
            raise

    def _parse_content(self) -> Any:
        # JSON is a subset of YAML, but the JSON parser is hundreds of times faster.
        with suppress(ValueError, RecursionError):
            return json.loads(self._bytes, object_pairs_hook=_build_unique_key_dict)
        from ruamel.yaml.error import MarkedYAMLError, YAMLError

        try:
            # The values are counted before construction, which expands merge keys.
            nodes = list(_create_yaml_parser().compose_all(self._bytes))
            _count_values(nodes, {}, 0)
            if _COMMA_BETWEEN_DIGITS.search(self._bytes):
                self._reject_split_numbers(nodes)
            constructed = map(_create_yaml_parser().constructor.construct_document, nodes)
            documents = [document for document in constructed if document is not None]
        except InputError:
            raise
        except MarkedYAMLError as error:
            raise self._build_syntax_error(error) from None
        except YAMLError:
            raise InputError(
                "the document is not UTF-8 text. Save it as plain text in UTF-8."
            ) from None
        except RecursionError:
            raise InputError(f"the document nests more than {MAX_DEPTH} levels deep.") from None
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(f"a value cannot be read ({error}). Put it in quotes.") from None
        if not documents:
            raise InputError("the document is empty.")
        return documents if len(documents) > 1 else documents[0]

    def _reject_split_numbers(self, documents: list[Any]) -> None:
        """Reject a number such as 10,000 in a flow collection, where its comma ends the entry."""
        pending_nodes, visited_ids = list(documents), set()
        while pending_nodes:
            node = pending_nodes.pop()
            if node.id == "scalar" or id(node) in visited_ids:
                continue
            visited_ids.add(id(node))
            is_mapping = node.id == "mapping"
            children = (
                [child for pair in node.value for child in pair] if is_mapping else node.value
            )
            pending_nodes += children
            for index, (left, right) in enumerate(pairwise(children)):
                if not (node.flow_style and _is_comma_split_number(left, right)):
                    continue
                # In a list, 25,100 is two numbers, but no number is written 000.
                is_bare_key = is_mapping and index % 2 == 1 and children[index + 2].value == ""
                if is_bare_key or re.match(r"0\d\d", right.value):
                    raw_text = f"{left.value},{right.value}"
                    raise InputError(
                        f"the comma in {raw_text} splits it into two entries. Write the number "
                        "without a comma, and with a point before any decimals.",
                        source=f"{self.name}, line {left.start_mark.line + 1}",
                        line=left.start_mark.line + 1,
                    )

    def _build_syntax_error(self, error: Any) -> InputError:
        mark = error.problem_mark or error.context_mark
        problem = str(error.problem or error.context).partition(" with value")[0]
        hint = "Check the brackets, colons and spaces (no tabs or no-break spaces)."
        if "duplicate key" in problem:
            hint = "Keep one."
        source = f"{self.name}, line {mark.line + 1}"
        return InputError(
            f"the document is not valid YAML or JSON: {problem}. {hint}",
            source=source,
            line=mark.line + 1,
        )

    def _find_line_number(self, error_path: Sequence[PathKey]) -> int | None:
        if not error_path or len(self._bytes) > _MAX_LINE_SEARCH_BYTES:
            return None
        from ruamel.yaml.error import YAMLError

        line_number = None
        with suppress(YAMLError, LookupError, TypeError, ValueError, RecursionError):
            node = _create_yaml_parser().compose(self._bytes)
            for path_key in error_path:
                if node.id == "sequence":
                    key_node = node = node.value[path_key]
                else:
                    key_node, node = {pair[0].value: pair for pair in node.value}[path_key]
                line_number = key_node.start_mark.line + 1
        return line_number


def _is_comma_split_number(left: Any, right: Any) -> bool:
    """Return whether only a comma separates two plain scalars, with a digit on each side."""
    if any(node.id != "scalar" or node.style for node in (left, right)):
        return False
    is_adjacent = right.start_mark.index == left.end_mark.index + 1
    return is_adjacent and left.value[-1:].isdigit() and right.value[:1].isdigit()


def _create_yaml_parser() -> YAML:
    from ruamel.yaml import YAML

    # The optional C parser follows YAML 1.1 for some syntax, so the pure parser is used.
    return YAML(typ="safe", pure=True)


def _reject_unpaired_surrogates(content: Any) -> None:
    try:
        json.dumps(content, ensure_ascii=False, skipkeys=True, default=str).encode()
    except UnicodeEncodeError as error:
        surrogate = ascii(error.object[error.start])
        raise InputError(
            f"{surrogate} is half of a character (an unpaired surrogate). "
            "Type the character itself."
        ) from None


def _build_unique_key_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict, or raise ValueError so that the YAML parser locates the duplicate key."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError
    return mapping


def _count_values(nodes: Any, count_by_id: dict[int, int], depth: int) -> int:
    """Count the values with aliases expanded, and reject an excessive count, depth or cycle."""
    if not isinstance(nodes, list):  # The value of a scalar node is its text.
        return 1
    if depth > MAX_DEPTH:
        raise InputError(
            f"the document nests more than {MAX_DEPTH} levels deep, or an alias contains itself."
        )
    if id(nodes) not in count_by_id:
        values = [node[1] if isinstance(node, tuple) else node for node in nodes]
        keys = [node[0] for node in nodes if isinstance(node, tuple) and node[0].id != "scalar"]
        count_by_id[id(nodes)] = 1 + sum(
            _count_values(node.value, count_by_id, depth + 1) for node in keys + values
        )
    if count_by_id[id(nodes)] > MAX_VALUES:
        raise InputError(f"the document expands to over {MAX_VALUES:,} values. Split it up.")
    return count_by_id[id(nodes)]
