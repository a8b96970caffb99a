"""A small language of arithmetic and conditions over named values, evaluated without `eval`.

The syntax is Python's, parsed by `ast`. Only the nodes compiled below are allowed, and they operate
on whole arrays. A name that is not an identifier is written between backticks.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from laytheory.utils.errors import InputError, format_unknown_name, format_value

MAX_EXPRESSION_LENGTH = 2000

type CompiledExpression = Callable[[Mapping[str, Any]], Any]

_ARITHMETIC_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
COMPARISON_OPERATORS: dict[type, Any] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class MathFunction(NamedTuple):
    """A function's NumPy form, and its plain form, which is far faster on one world state."""

    array_function: Callable[..., Any]
    scalar_function: Callable[..., Any]


UNARY_FUNCTIONS = {
    "abs": MathFunction(np.abs, abs),
    "exp": MathFunction(np.exp, math.exp),
    "log": MathFunction(np.log, math.log),
    "log1p": MathFunction(np.log1p, math.log1p),
    "log2": MathFunction(np.log2, math.log2),
    "log10": MathFunction(np.log10, math.log10),
    "round": MathFunction(np.round, round),
    "sign": MathFunction(np.sign, lambda number: (number > 0) - (number < 0)),
    "sqrt": MathFunction(np.sqrt, math.sqrt),
}
VARIADIC_FUNCTIONS = {"min": MathFunction(np.minimum, min), "max": MathFunction(np.maximum, max)}
FUNCTION_NAMES = (*UNARY_FUNCTIONS, *VARIADIC_FUNCTIONS, "missing")
_QUOTED_OR_WHITESPACE = re.compile(r"""'[^']*'|"[^"]*"|`([^`]+)`|\s""")


class ComparedValue(NamedTuple):
    """A literal that a column is tested against, by `==`, `!=`, `in` or `not in`."""

    column: str
    value: str | float
    is_excluded: bool


class ExpressionParser:
    """A parser of one expression. A subclass compiles the syntax tree's nodes.

    Args:
        text: The expression's source.
        label: The text that error messages quote, if `text` was generated from the user's input.
    """

    example = "age >= 18 and group == 'a'"

    def __init__(self, text: str, label: str | None = None) -> None:
        self.text = text
        self._label = label
        self._backticked_names: dict[str, str] = {}

    def parse_and_compile[T](self, compile_node: Callable[[ast.expr], T]) -> T:
        """Parse `text` and pass its root to `compile_node`. A syntax error is an InputError."""
        if len(self.text) > MAX_EXPRESSION_LENGTH:
            raise InputError(
                f"an expression may have at most {MAX_EXPRESSION_LENGTH:,} characters, "
                f"not {len(self.text):,}."
            )
        try:
            tree = ast.parse(
                _QUOTED_OR_WHITESPACE.sub(self._substitute_placeholder, self.text).strip(),
                mode="eval",
            )
            return compile_node(tree.body)
        except SyntaxError, RecursionError, MemoryError, OverflowError:
            raise InputError(
                f"{format_value(self._label or self.text)} cannot be read. Write it like: "
                f"{self.example}. Put a name with spaces or symbols between backticks."
            ) from None

    def _substitute_placeholder(self, match: re.Match[str]) -> str:
        """Replace a backticked name with an identifier, and any whitespace with a space."""
        if match[1] is None:
            return " " if match[0].isspace() else match[0]
        placeholder = f"_backticked_{len(self._backticked_names)}"
        self._backticked_names[placeholder] = match[1]
        return placeholder

    def _get_name(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Attribute):  # A column's name may have dots, as in key_resp.rt.
            prefix = self._get_name(node.value)
            return prefix and f"{prefix}.{node.attr}"
        return self._backticked_names.get(node.id, node.id) if isinstance(node, ast.Name) else None

    def _unparse(self, node: ast.expr) -> str:
        """Return the source of `node`, with its backticked names restored."""
        return re.sub(
            r"\b_backticked_\d+\b",
            lambda match: f"`{self._backticked_names.get(match[0], match[0])}`",
            ast.unparse(node),
        )

    def _build_unsupported_error(self, node: ast.expr) -> InputError:
        return InputError(
            f"{format_value(self._label or self._unparse(node))} is not allowed. Use names, "
            "numbers, quoted text, arithmetic, comparisons, and, or, not, `in [...]` and "
            "`if ... else`."
        )


class ArrayExpression(ExpressionParser):
    """A compiled expression, which is called with a scalar or an array for each of its `names`.

    Attributes:
        names: The variables that the expression reads, in order of first use.
        text_names: The variables that it compares with a string literal.
        string_literals: Its string literals.
        compared_values: The literals that it tests variables against for equality.
    """

    def __init__(self, text: str, label: str | None = None) -> None:
        super().__init__(text, label)
        self.names: list[str] = []
        self.text_names: set[str] = set()
        self.string_literals: set[str] = set()
        self.compared_values: list[ComparedValue] = []
        self._is_negated = False
        self._compiled = self.parse_and_compile(self._compile_node)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self._compiled(values)
        except TypeError, ValueError:
            label = format_value(self._label or self.text)
            raise InputError(f"{label} uses text where it needs a number.") from None

    def _compile_node(self, node: ast.expr) -> CompiledExpression:
        if (name := self._get_name(node)) is not None:
            if name not in self.names:
                self.names.append(name)
            return operator.itemgetter(name)
        match node:
            case ast.Constant(str(text)):
                self.string_literals.add(text)
                return lambda _: text
            case ast.Constant(int(number) | float(number)):
                constant = float(number)  # A huge power overflows a float, but hangs on an int.
                return lambda _: constant
            case ast.BinOp(left, operator_node, right) if (
                type(operator_node) in _ARITHMETIC_OPERATORS
            ):
                return self._compile_application(
                    _wrap_with_float_cast(_ARITHMETIC_OPERATORS[type(operator_node)]), left, right
                )
            case ast.UnaryOp(ast.Not(), operand):
                self._is_negated = not self._is_negated
                negation = self._compile_application(lambda value: ~is_truthy(value), operand)
                self._is_negated = not self._is_negated
                return negation
            case ast.UnaryOp(operator_node, operand) if (
                type(operator_node) in _ARITHMETIC_OPERATORS
            ):
                return self._compile_application(
                    _wrap_with_float_cast(_ARITHMETIC_OPERATORS[type(operator_node)]), operand
                )
            case ast.BoolOp(operator_node, operands):
                self._reject_literal_operands(node, operands)
                combine = np.logical_and if isinstance(operator_node, ast.And) else np.logical_or
                return self._compile_application(
                    lambda *values: reduce(combine, map(is_truthy, values)), *operands
                )
            case ast.IfExp(test, body, else_body):
                return self._compile_application(
                    lambda condition, if_true, if_false: np.where(
                        is_truthy(condition), if_true, if_false
                    ),
                    test,
                    body,
                    else_body,
                )
            case ast.Compare(left, operator_nodes, comparators):
                comparisons = list(
                    map(
                        self._compile_comparison,
                        [left, *comparators],
                        operator_nodes,
                        comparators,
                        strict=False,
                    )
                )
                return lambda values: reduce(
                    np.logical_and, (comparison(values) for comparison in comparisons)
                )
            case ast.Call(function, arguments, []) if function_name := self._get_name(function):
                return self._compile_call(function_name, arguments)
        raise self._build_unsupported_error(node)

    def _compile_application(
        self, function: Callable[..., Any], *arguments: ast.expr
    ) -> CompiledExpression:
        operands = [self._compile_node(argument) for argument in arguments]
        return lambda values: function(*[operand(values) for operand in operands])

    def _compile_comparison(
        self, left: ast.expr, operator_node: ast.cmpop, right: ast.expr
    ) -> CompiledExpression:
        is_membership_test = isinstance(right, ast.List | ast.Tuple) and isinstance(
            operator_node, ast.In | ast.NotIn
        )
        operands = [left, *(right.elts if is_membership_test else [right])]  # type: ignore[attr-defined]
        if any(
            isinstance(operand, ast.Constant) and isinstance(operand.value, str)
            for operand in operands
        ):
            self.text_names.update(filter(None, map(self._get_name, operands)))
        if isinstance(operator_node, ast.Eq | ast.NotEq) or is_membership_test:
            is_excluded = isinstance(operator_node, ast.NotEq | ast.NotIn) != self._is_negated
            self._record_compared_values(operands, is_excluded)
        if is_membership_test:
            expects_member = isinstance(operator_node, ast.In)
            return self._compile_application(
                lambda value, *candidates: _is_member(value, candidates) == expects_member,
                *operands,
            )
        if type(operator_node) not in COMPARISON_OPERATORS:
            raise self._build_unsupported_error(ast.Compare(left, [operator_node], [right]))
        return self._compile_application(COMPARISON_OPERATORS[type(operator_node)], left, right)

    def _record_compared_values(self, operands: list[ast.expr], is_excluded: bool) -> None:
        left, *comparators = operands
        for right in comparators:
            for name_node, value_node in [(left, right), (right, left)]:
                name, value = self._get_name(name_node), _get_literal(value_node)
                if name is not None and value is not None:
                    self.compared_values.append(ComparedValue(name, value, is_excluded))

    def _reject_literal_operands(self, node: ast.expr, operands: list[ast.expr]) -> None:
        """Raise an error for `trial == 1 or 2`, in which the 2 alone would count as true."""
        literals = [operand for operand in operands if _get_literal(operand) is not None]
        if not literals:
            return
        example = "trial in [1, 2]"
        match operands[0]:
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator_node], [right]) if (
                not self._label
            ):
                values = ", ".join(map(self._unparse, [right, *literals]))
                keyword = "in" if isinstance(operator_node, ast.Eq) else "not in"
                example = f"{self._unparse(left)} {keyword} [{values}]"
        raise InputError(
            f"in {format_value(self._label or self._unparse(node))}, "
            f"{self._unparse(literals[0])} is a value and not a condition. "
            f"Give each side its own comparison, or write {example}."
        )

    def _compile_call(self, name: str, arguments: list[ast.expr]) -> CompiledExpression:
        if name not in FUNCTION_NAMES:
            raise InputError(format_unknown_name("function", name, FUNCTION_NAMES))
        if name in VARIADIC_FUNCTIONS and len(arguments) > 1:
            binary_function = _wrap_with_float_cast(VARIADIC_FUNCTIONS[name].array_function)
            return self._compile_application(
                lambda *values: reduce(binary_function, values), *arguments
            )
        if name in VARIADIC_FUNCTIONS or len(arguments) != 1:
            expected_arity = "two or more values" if name in VARIADIC_FUNCTIONS else "one value"
            raise InputError(f"{name}() takes {expected_arity}.")
        function = (
            is_missing
            if name == "missing"
            else _wrap_with_float_cast(UNARY_FUNCTIONS[name].array_function)
        )
        return self._compile_application(function, *arguments)


def _get_literal(node: ast.expr) -> str | float | None:
    """Return the value of a text or number literal, or None for any other node."""
    match node:
        case ast.Constant(str(value) | int(value) | float(value)):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return -number
    return None


def is_truthy(value: Any) -> Any:
    """Return elementwise whether `value` is nonzero. A missing value is false."""
    return np.nan_to_num(np.asarray(value, dtype=float)) != 0


def is_missing(value: Any) -> Any:
    """Return elementwise whether `value` is NaN in a float array, or None in any other."""
    array = np.asarray(value)
    return np.isnan(array) if array.dtype.kind == "f" else array == None  # noqa: E711


def _is_member(value: Any, options: tuple[Any, ...]) -> Any:
    return reduce(np.logical_or, (value == option for option in options), np.False_)


def _wrap_with_float_cast(function: Any) -> Callable[..., Any]:
    return lambda *values: function(*[np.asarray(value, dtype=float) for value in values])
