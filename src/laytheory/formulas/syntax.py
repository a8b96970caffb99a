"""Parsing of a formula's text into a syntax tree, and formatting of that tree as an expression.

Nothing here is evaluated. The arguments of a call are translated to the library's expression
language, which allows only columns, numbers and a short list of functions.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from laytheory.formulas.scaling import Scaling
from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.expressions import FUNCTION_NAMES
from laytheory.utils.number_parsing import try_parse_number

CATEGORICAL_FUNCTIONS = ("C", "factor", "as.factor")
_SCALING_PARAMETERS = {"center": ("center",), "scale": ("center", "scale")}
_SCALING_USAGE = {
    "center": "Write center(x), center(x, 50), or center(x, rater) to center within groups.",
    "scale": (
        "Write scale(x), scale(x, center=FALSE), scale(x, center=50, scale=10), or "
        "scale(x, rater) to standardize within groups."
    ),
}
_KEYWORDS = ("and", "or", "not", "in", "if", "else")
_BOOLEAN_LITERALS = {"TRUE": "1", "True": "1", "FALSE": "0", "False": "0"}
# Inside a call, R's logical operators are read as the expression language's.
_LOGICAL_OPERATORS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"}
_CLOSING_BRACKETS = {"(": ")", "[": "]"}
_MAX_NESTING_DEPTH = 50
_TOKEN_PATTERN = re.compile(
    r"""\s*(?:
        (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
      | (?P<name>(?:[^\W\d]|\.)[\w.]*)
      | (?P<quoted_name>`[^`]+`)
      | (?P<text>'[^']*'|"[^"]*")
      | (?P<operator>\*\*|\|\||&&|//|[<>=!]=|\S)
    )""",
    re.VERBOSE,
)

# A function that returns the expression source to replace a call of `center` or `scale`.
type ScalingWriter = Callable[[Scaling], str]


class FormulaSyntaxError(Exception):
    """A violation of the formula grammar. The message is a clause for use in an `InputError`."""


@dataclass(frozen=True)
class SyntaxNode:
    """A token, or a `call`, `brackets` or `list` with its `children`. A call's text is its name."""

    kind: str
    text: str
    children: tuple[SyntaxNode, ...] = ()

    @property
    def is_name(self) -> bool:
        """Whether the node is a name, with or without backticks."""
        return self.kind in ("name", "quoted_name")

    def is_operator_in(self, operators: Collection[str]) -> bool:
        """Return whether the node is one of `operators`."""
        return self.kind == "operator" and self.text in operators


type SyntaxNodes = Sequence[SyntaxNode]


def parse_nodes(text: str) -> SyntaxNodes:
    """Tokenize `text`, and nest the tokens inside brackets and calls as their children."""
    node_stack: list[list[SyntaxNode]] = [[]]
    open_brackets: list[str] = []
    for match in _TOKEN_PATTERN.finditer(text):
        kind = str(match.lastgroup)
        token = SyntaxNode(kind, "**" if match[kind] == "^" else match[kind])
        if token.is_operator_in(_CLOSING_BRACKETS):
            if len(open_brackets) == _MAX_NESTING_DEPTH:
                raise FormulaSyntaxError("the brackets are nested too deeply")
            open_brackets.append(token.text)
            node_stack.append([])
        elif token.is_operator_in(_CLOSING_BRACKETS.values()):
            if not open_brackets or _CLOSING_BRACKETS[open_brackets.pop()] != token.text:
                raise FormulaSyntaxError(f"a {token.text} closes nothing")
            _close_bracket(token.text, tuple(node_stack.pop()), node_stack[-1])
        else:
            node_stack[-1].append(token)
    if open_brackets:
        raise FormulaSyntaxError(f"a {open_brackets[-1]} is never closed")
    return node_stack[0]


def _close_bracket(
    bracket: str, children: tuple[SyntaxNode, ...], siblings: list[SyntaxNode]
) -> None:
    if bracket == "]":
        siblings.append(SyntaxNode("list", "[", children))
    elif siblings and siblings[-1].kind == "name" and siblings[-1].text not in _KEYWORDS:
        siblings.append(SyntaxNode("call", siblings.pop().text, children))
    else:
        siblings.append(SyntaxNode("brackets", "(", children))


def split_nodes(nodes: SyntaxNodes, *operators: str) -> list[tuple[str, SyntaxNodes]]:
    """Split `nodes` at `operators`, pairing each segment with the operator before it, or ""."""
    segments: list[tuple[str, list[SyntaxNode]]] = [("", [])]
    for node in nodes:
        if node.is_operator_in(operators):
            segments.append((node.text, []))
        else:
            segments[-1][1].append(node)
    return list(segments)


def format_nodes(nodes: SyntaxNodes, write_scaling: ScalingWriter | None = None) -> str:
    """Format `nodes` as expression source, or as a label if `write_scaling` is None."""
    source, follows_operand = "", False
    for index, node in enumerate(nodes):
        if node.is_operator_in([","]):
            source += ", "
        elif node.kind == "operator" or (node.text in _KEYWORDS and len(nodes) > 1):
            operator = _LOGICAL_OPERATORS.get(node.text, node.text) if write_scaling else node.text
            if follows_operand:
                source += f" {operator} "
            else:  # A prefix operator needs a space only if it is a word, such as `not`.
                source += f"{operator} " if operator.isalpha() else operator
        else:
            source += " " if follows_operand else ""
            operand = _format_operand(node, write_scaling)
            if (
                write_scaling
                and node.text in _BOOLEAN_LITERALS
                and _is_logical_operand(nodes, index)
            ):
                operand = f"{operand} == 1"  # The expression language rejects a bare number here.
            source += operand
            follows_operand = True
            continue
        follows_operand = False
    return source


def _is_logical_operand(nodes: SyntaxNodes, index: int) -> bool:
    """Return whether `nodes[index]` has neighbors, all of which are logical operators."""
    neighbors = [*nodes[max(index - 1, 0) : index], *nodes[index + 1 : index + 2]]
    operators = {*_LOGICAL_OPERATORS, *_LOGICAL_OPERATORS.values()}
    return bool(neighbors) and all(node.text in operators for node in neighbors)


def _format_operand(node: SyntaxNode, write_scaling: ScalingWriter | None) -> str:
    match node.kind:
        case "name" if write_scaling:
            return _BOOLEAN_LITERALS.get(node.text, f"`{node.text}`")
        case "text":
            return repr(node.text[1:-1])
        case "number" if not node.text.isdigit():
            return repr(float(node.text))
        case "brackets" | "list":
            content = format_nodes(node.children, write_scaling)
            return node.text + content + _CLOSING_BRACKETS[node.text]
        case "call":
            return _format_call(node, write_scaling)
    return node.text


def _format_call(call: SyntaxNode, write_scaling: ScalingWriter | None) -> str:
    allowed_functions = ("I", *CATEGORICAL_FUNCTIONS, *_SCALING_PARAMETERS, *FUNCTION_NAMES)
    if call.text not in allowed_functions:
        raise InputError(format_unknown_name("function", call.text, allowed_functions))
    if write_scaling and call.text in _SCALING_PARAMETERS:
        return write_scaling(_parse_scaling(call, write_scaling))
    name = "" if write_scaling and call.text == "I" else call.text
    return f"{name}({format_nodes(call.children, write_scaling)})"


def _parse_scaling(call: SyntaxNode, write_scaling: ScalingWriter) -> Scaling:
    """Parse `center(x, by)` or `scale(x, center, scale, by)`.

    A positional argument that names columns is `by`, wherever it stands.
    """
    parameters = _SCALING_PARAMETERS[call.text]
    error = InputError(f"{format_nodes([call])} cannot be read. {_SCALING_USAGE[call.text]}")
    operand, *arguments = (nodes for _, nodes in split_nodes(call.children, ","))
    options: dict[str, bool | float] = {}
    by: list[str] = []
    for argument in arguments:
        has_keyword = len(argument) > 1 and argument[1].is_operator_in(["="])
        keyword, value = (argument[0].text, argument[2:]) if has_keyword else (None, argument)
        constant = _parse_constant(value)
        columns = [nodes for _, nodes in split_nodes(value, ":")]
        unset_parameters = [
            name for name in parameters if name not in options and keyword in (None, name)
        ]
        if constant is not None and unset_parameters:
            options[unset_parameters[0]] = constant
        elif (
            constant is None
            and keyword in (None, "by")
            and all(len(nodes) == 1 and nodes[0].is_name for nodes in columns)
        ):
            by += [nodes[0].text.strip("`") for nodes in columns]
        else:
            raise error
    center, scale = options.get("center", True), options.get("scale", call.text == "scale")
    if not operand or (by and options) or (scale is not False and scale <= 0):
        raise error

    def reject_nested_scaling(_: Scaling) -> str:
        raise InputError(
            f"{format_nodes([call])} cannot have center() or scale() in its first argument. "
            "Center within groups first, as in scale(center(x, rater))."
        )

    source = format_nodes(operand, reject_nested_scaling if by else write_scaling)
    return Scaling(source, format_nodes(operand), center, scale, tuple(by))


def _parse_constant(nodes: SyntaxNodes) -> bool | float | None:
    """Return the value of a logical or numeric literal, or None for anything else."""
    text = format_nodes(nodes)
    if boolean_digit := (_BOOLEAN_LITERALS | {"T": "1", "F": "0"}).get(text):
        return boolean_digit == "1"
    return try_parse_number(text) if nodes and nodes[-1].kind == "number" else None
