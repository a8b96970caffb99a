"""The expressions of world files, compiled to functions of one state.

The syntax and functions are those of `utils.expressions`. A solver evaluates one state at a time,
for which plain Python is twenty times as fast as NumPy. Categorical values are distinguished from
numbers at compile time, so that type errors are reported before evaluation.
"""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

from laytheory.utils.errors import InputError, format_list, format_unknown_name, format_value
from laytheory.utils.expressions import (
    COMPARISON_OPERATORS,
    UNARY_FUNCTIONS,
    VARIADIC_FUNCTIONS,
    ExpressionParser,
)
from laytheory.utils.number_parsing import parse_number

_BINARY_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,  # Floats overflow immediately, whereas huge integer powers would hang.
}
_UNARY_OPERATORS: dict[type, Any] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
}
_FUNCTIONS = UNARY_FUNCTIONS | VARIADIC_FUNCTIONS
_BOOLEAN_LITERALS = {"true": 1, "false": 0}


class CompiledTerm(NamedTuple):
    """A compiled expression.

    Attributes:
        evaluate: The function from a state to the value.
        categories: The possible categorical values, or None if the value is a number.
        reads: The indices of the features that the value depends on.
    """

    evaluate: Callable[[Any], Any]
    categories: frozenset[str] | None = None
    reads: frozenset[int] = frozenset()


def build_constant_term(value: Any) -> CompiledTerm:
    """Build a term that evaluates to `value` in every state."""
    return CompiledTerm(
        _ConstantFunction(value), frozenset([value]) if isinstance(value, str) else None
    )


def compile_term(raw_value: object, names: Mapping[str, CompiledTerm]) -> CompiledTerm:
    """Compile `raw_value`, which is a number, a boolean or an expression over `names`."""
    if isinstance(raw_value, bool):
        return build_constant_term(int(raw_value))
    if isinstance(raw_value, str) and raw_value in names:
        return names[raw_value]
    with suppress(ValueError):
        return build_constant_term(parse_number(raw_value))
    if not isinstance(raw_value, str):
        raise InputError(
            f"expected a finite number or an expression, not {format_value(raw_value)}."
        )
    compiler = _TermCompiler(raw_value, names)
    return compiler.parse_and_compile(compiler.compile_node)


def multiply_terms(left: CompiledTerm, right: CompiledTerm) -> Callable[[Any], Any]:
    """Return a function of the state that multiplies the values of `left` and `right`."""
    return _compose_binary(operator.mul, left.evaluate, right.evaluate)


def require_numeric(term: CompiledTerm) -> Callable[[Any], Any]:
    """Return `term.evaluate`, or raise `InputError` if `term` is categorical."""
    if term.categories is not None:
        raise InputError(
            f"a named value ({format_list(sorted(term.categories))}) is used where a number or a "
            "condition is required. Compare it with ==."
        )
    return term.evaluate


class _TermCompiler(ExpressionParser):
    example = "2 * wage if job == employed else 0"

    def __init__(self, text: str, names: Mapping[str, CompiledTerm]) -> None:
        super().__init__(text)
        self._names = names
        self._read_features: list[int] = []

    def compile_node(self, node: ast.expr) -> CompiledTerm:
        start_index = len(self._read_features)
        term = self._dispatch_node(node)
        self._read_features += term.reads
        return CompiledTerm(
            term.evaluate, term.categories, frozenset(self._read_features[start_index:])
        )

    def _compile_numeric(self, node: ast.expr) -> Callable[[Any], Any]:
        return require_numeric(self.compile_node(node))

    def _dispatch_node(self, node: ast.expr) -> CompiledTerm:
        if (name := self._get_name(node)) is not None:
            if name not in self._names and name not in _BOOLEAN_LITERALS:
                raise InputError(format_unknown_name("name", name, self._names))
            return self._names.get(name) or build_constant_term(_BOOLEAN_LITERALS[name])
        match node:
            case ast.Constant(str(text)):
                return build_constant_term(text)
            case ast.Constant(int(number) | float(number)):
                return build_constant_term(float(number))
            case ast.BinOp(left, op, right) if type(op) in _BINARY_OPERATORS:
                return CompiledTerm(
                    _compose_binary(
                        _BINARY_OPERATORS[type(op)],
                        self._compile_numeric(left),
                        self._compile_numeric(right),
                    )
                )
            case ast.UnaryOp(op, operand) if type(op) in _UNARY_OPERATORS:
                return CompiledTerm(
                    _compose_unary(_UNARY_OPERATORS[type(op)], self._compile_numeric(operand))
                )
            case ast.BoolOp(op, operands):
                return CompiledTerm(
                    _compose_boolean(op, [self._compile_numeric(operand) for operand in operands])
                )
            case ast.IfExp(test, body, orelse):
                return self._compile_conditional(
                    self._compile_numeric(test), self.compile_node(body), self.compile_node(orelse)
                )
            case ast.Compare(left, ops, comparators):
                links = map(
                    self._compile_comparison,
                    [left, *comparators[:-1]],
                    ops,
                    comparators,
                    strict=True,
                )
                return CompiledTerm(_compose_boolean(ast.And(), list(links)))
            case ast.Call(callee, arguments, []):
                return self._compile_call(
                    self._unparse(callee),
                    [self._compile_numeric(argument) for argument in arguments],
                )
        raise self._build_unsupported_error(node)

    def _compile_conditional(
        self, test: Callable[[Any], Any], true_term: CompiledTerm, false_term: CompiledTerm
    ) -> CompiledTerm:
        if (true_term.categories is None) != (false_term.categories is None):
            names = sorted(true_term.categories or false_term.categories or ())
            raise InputError(
                f"one branch of `if` is a named value ({format_list(names)}) and the other "
                "is a number."
            )
        evaluate_true, evaluate_false = true_term.evaluate, false_term.evaluate
        categories = (
            true_term.categories
            and false_term.categories
            and true_term.categories | false_term.categories
        )
        return CompiledTerm(
            lambda state: evaluate_true(state) if test(state) else evaluate_false(state), categories
        )

    def _compile_comparison(
        self, left: ast.expr, op: ast.cmpop, right: ast.expr
    ) -> Callable[[Any], Any]:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple):
            element_op, join_op = (
                (ast.Eq(), ast.Or()) if isinstance(op, ast.In) else (ast.NotEq(), ast.And())
            )
            if right.elts:
                return _compose_boolean(
                    join_op,
                    [self._compile_comparison(left, element_op, element) for element in right.elts],
                )
        if type(op) not in COMPARISON_OPERATORS:
            raise self._build_unsupported_error(ast.Compare(left, [op], [right]))
        left_term, right_term = self.compile_node(left), self.compile_node(right)
        if not (
            isinstance(op, ast.Eq | ast.NotEq) and left_term.categories and right_term.categories
        ):
            return _compose_binary(
                COMPARISON_OPERATORS[type(op)],
                require_numeric(left_term),
                require_numeric(right_term),
            )
        if not left_term.categories & right_term.categories:
            unknown_term, reference_term = (
                (right_term, left_term) if left_term.reads else (left_term, right_term)
            )
            raise InputError(
                format_unknown_name(
                    "value",
                    min(unknown_term.categories or ""),
                    sorted(reference_term.categories or ""),
                )
            )
        return _compose_binary(
            COMPARISON_OPERATORS[type(op)], left_term.evaluate, right_term.evaluate
        )

    def _compile_call(self, name: str, arguments: list[Callable[[Any], Any]]) -> CompiledTerm:
        if name not in _FUNCTIONS:
            raise InputError(format_unknown_name("function", name, _FUNCTIONS))
        function = _FUNCTIONS[name].scalar_function
        if not arguments or (len(arguments) == 1) != (name in UNARY_FUNCTIONS):
            expected_arity = "one value" if name in UNARY_FUNCTIONS else "two or more values"
            raise InputError(f"{name}() takes {expected_arity}, not {len(arguments)}.")
        if len(arguments) == 1:
            return CompiledTerm(_compose_unary(function, arguments[0]))
        return CompiledTerm(reduce(partial(_compose_binary, function), arguments))


@dataclass(frozen=True, slots=True)
class _ConstantFunction:
    value: Any

    def __call__(self, _: Any) -> Any:
        return self.value


def _compose_unary(function: Any, operand: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda state: function(operand(state))


def _compose_binary(
    function: Any, left: Callable[[Any], Any], right: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    # Most operations have a constant operand, and inlining it saves a third of their time.
    if isinstance(right, _ConstantFunction):
        right_value = right.value
        return lambda state: function(left(state), right_value)
    if isinstance(left, _ConstantFunction):
        left_value = left.value
        return lambda state: function(left_value, right(state))
    return lambda state: function(left(state), right(state))


def _compose_boolean(op: ast.boolop, operands: list[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    """Compose `and` or `or`, which short-circuit and return an operand, as in Python."""
    if len(operands) == 1:
        return operands[0]
    midpoint = len(operands) // 2
    left = _compose_boolean(op, operands[:midpoint])
    right = _compose_boolean(op, operands[midpoint:])
    if isinstance(op, ast.And):
        return lambda state: left(state) and right(state)
    return lambda state: left(state) or right(state)
