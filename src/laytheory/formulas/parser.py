"""Parsing of a formula into its responses, fixed terms and random terms, by R's rules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from laytheory.formulas.design import compile_expression
from laytheory.formulas.scaling import Scaling
from laytheory.formulas.syntax import (
    CATEGORICAL_FUNCTIONS,
    FormulaSyntaxError,
    ScalingWriter,
    SyntaxNode,
    SyntaxNodes,
    format_nodes,
    parse_nodes,
    split_nodes,
)
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.expressions import MAX_EXPRESSION_LENGTH, ArrayExpression

MAX_TERMS = 200
CODINGS = ("treatment", "sum")
_COMPARISON_OPERATORS = ("==", "!=", "<", "<=", ">", ">=")
_SYNTAX_HINT = "Write it like: happy + sad ~ win + (1 | rater)"


@dataclass(frozen=True)
class FormulaVariable:
    """A column, or a function of columns.

    Attributes:
        is_category: Whether the variable is wrapped in `C()`, which may specify a `reference` level
            or a `coding`.
        counts: The two arguments of `cbind(successes, failures)`, in which case `nodes` is their
            sum.
    """

    name: str
    nodes: SyntaxNodes = field(compare=False)
    is_category: bool = False
    reference: str | None = None
    coding: str | None = None
    counts: tuple[FormulaVariable, ...] = field(default=(), compare=False)

    def to_expression(self, write_scaling: ScalingWriter) -> ArrayExpression:
        """Compile the variable, with `write_scaling` replacing each call of `center` or `scale`.

        Substituting the data's means and standard deviations gives an expression that can be saved.
        """
        return compile_expression(format_nodes(self.nodes, write_scaling), format_nodes(self.nodes))

    @cached_property
    def unscaled_expression(self) -> ArrayExpression:
        """The expression without `center` and `scale`, which needs no data to compile."""
        return self.to_expression(lambda scaling: f"(+({scaling.operand}))")

    @cached_property
    def grouped_scalings(self) -> list[Scaling]:
        """The calls of `center` and `scale` that use per-group statistics."""
        scalings = []

        def collect_scaling(scaling: Scaling) -> str:
            scalings.append(scaling)
            return scaling.operand

        format_nodes(self.nodes, collect_scaling)
        return [scaling for scaling in scalings if scaling.by]

    @cached_property
    def column(self) -> str | None:
        """The name of the variable's column, or None if it is a function of columns."""
        return (
            self.unscaled_expression.names[0]
            if len(self.nodes) == 1 and self.nodes[0].is_name
            else None
        )

    @property
    def is_equality(self) -> bool:
        """Whether the variable is like `answer == correct`, which can compare two text columns."""
        nodes = self.nodes[0].children if self.nodes[0].text == "I" else self.nodes
        return len(nodes) == 3 and nodes[1].is_operator_in(["==", "!="])


# A product of variables. The empty product is the intercept.
type FormulaTerm = tuple[FormulaVariable, ...]


@dataclass(frozen=True)
class RandomTerm:
    """A term `(terms | grouping)`, whose effects vary over the combinations of some columns.

    Attributes:
        is_correlated: False for `||`, which gives each column a variance but no covariances.
    """

    terms: tuple[FormulaTerm, ...]
    grouping: tuple[str, ...]
    is_correlated: bool = True

    @property
    def name(self) -> str:
        """The grouping as it is written, such as `rater:item`."""
        return ":".join(self.grouping)


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `coding` is the default for categories that do not specify their own."""

    text: str
    responses: tuple[FormulaVariable, ...]
    terms: tuple[FormulaTerm, ...]
    random_terms: tuple[RandomTerm, ...]
    coding: str = "treatment"

    @cached_property
    def variables(self) -> list[FormulaVariable]:
        """The distinct variables of the fixed and random terms."""
        terms = [
            *self.terms,
            *(term for random_term in self.random_terms for term in random_term.terms),
        ]
        return list(dict.fromkeys(variable for term in terms for variable in term))

    @property
    def predictor_columns(self) -> list[str]:
        """The columns that `variables` use."""
        return list(
            dict.fromkeys(
                name for variable in self.variables for name in variable.unscaled_expression.names
            )
        )

    @cached_property
    def grouped_scalings(self) -> list[Scaling]:
        """The calls of `center` and `scale` that use per-group statistics, on either side."""
        variables = [*self.responses, *self.variables]
        return list(
            dict.fromkeys(
                scaling for variable in variables for scaling in variable.grouped_scalings
            )
        )

    @property
    def statistic_columns(self) -> list[str]:
        """The derived columns of per-group statistics that the predictors use."""
        scalings = (scaling for variable in self.variables for scaling in variable.grouped_scalings)
        return list(
            dict.fromkeys(
                name for scaling in scalings for name in scaling.statistic_columns.values()
            )
        )

    @property
    def grouping_columns(self) -> list[str]:
        """The columns that define groups, in random terms and in `center` or `scale`."""
        groupings = [
            *(random_term.grouping for random_term in self.random_terms),
            *(scaling.by for scaling in self.grouped_scalings),
        ]
        return list(dict.fromkeys(name for grouping in groupings for name in grouping))

    @property
    def columns(self) -> list[str]:
        """All the columns that the formula uses."""
        response_columns = [
            name for response in self.responses for name in response.unscaled_expression.names
        ]
        return list(
            dict.fromkeys([*response_columns, *self.predictor_columns, *self.grouping_columns])
        )


@lru_cache(maxsize=64)
def parse_formula(text: str, coding: str = "treatment") -> Formula:
    """Parse `text`, with `coding` as the default coding of categories."""
    if coding not in CODINGS:
        raise InputError(format_unknown_name("coding", coding, CODINGS), option="coding")
    with prefix_error_path("formula"):
        if len(text) > MAX_EXPRESSION_LENGTH:
            raise InputError(
                f"the formula has {len(text):,} characters, and may have at most "
                f"{MAX_EXPRESSION_LENGTH:,}."
            )
        try:
            formula = _parse_sides(text, coding)
        except FormulaSyntaxError as error:
            raise InputError(
                f"{format_value(text)} cannot be read ({error}). {_SYNTAX_HINT}"
            ) from None
        for variable in (*formula.responses, *formula.variables):
            if not variable.unscaled_expression.names:
                raise InputError(f"{variable.name} uses no column.")
        if duplicates := set(formula.responses) & set(formula.variables):
            raise InputError(
                f"{duplicates.pop().name} is on both sides of the ~. Remove it from one."
            )
        return formula


def parse_with_default_responses(formula: Formula, text: str) -> Formula:
    """Parse `text`, which may omit its left side to reuse the responses of `formula`."""
    left, tilde, right = text.partition("~")
    if not (tilde and left.strip() not in ("", ".")):
        text = f"{formula.text.partition('~')[0]}~ {(right if tilde else left).strip()}"
    return parse_formula(text, formula.coding)


def _parse_sides(text: str, coding: str) -> Formula:
    sides = [nodes for _, nodes in split_nodes(parse_nodes(text), "~")]
    if len(sides) != 2:
        raise FormulaSyntaxError("there is no ~" if len(sides) == 1 else "there is more than one ~")
    fixed_summands = []
    random_terms: list[RandomTerm] = []
    for sign, operand in _split_summands(sides[1]):
        is_parenthesized = len(operand) == 1 and operand[0].kind == "brackets"
        if (
            sign == "+"
            and is_parenthesized
            and len(split_nodes(operand[0].children, "|", "||")) > 1
        ):
            random_terms += _parse_random_terms(operand[0].children)
        else:
            fixed_summands.append((sign, operand))
    terms = _parse_terms_with_intercept(fixed_summands)
    return Formula(
        text, _parse_responses(sides[0]), terms, tuple(dict.fromkeys(random_terms)), coding
    )


def _parse_responses(nodes: SyntaxNodes) -> tuple[FormulaVariable, ...]:
    if _is_comparison(nodes):
        if any(node.is_operator_in(["+"]) for node in nodes):
            raise FormulaSyntaxError(
                "beside a +, a comparison needs brackets, as in (a > 4) + (b > 4)"
            )
        return (FormulaVariable(format_nodes(nodes), nodes),)
    responses = []
    for sign, operand in _split_summands(nodes):
        node = operand[0] if len(operand) == 1 else None
        if node and node.kind == "brackets" and _is_comparison(node.children):
            responses.append(FormulaVariable(format_nodes(node.children), node.children))
        elif node and sign == "+":
            is_counts = node.kind == "call" and node.text == "cbind"
            responses.append(_parse_counts(node) if is_counts else _parse_variable(node))
        else:
            raise FormulaSyntaxError("responses are joined by +, and arithmetic goes inside I()")
    if len(set(responses)) < len(responses) or any(variable.is_category for variable in responses):
        raise FormulaSyntaxError("the responses must be different numbers joined by +")
    return tuple(responses)


def _parse_counts(call: SyntaxNode) -> FormulaVariable:
    """Parse `cbind(successes, failures)`."""
    arguments = [nodes for _, nodes in split_nodes(call.children, ",")]
    if len(arguments) != 2 or not all(arguments):
        raise FormulaSyntaxError(
            "cbind() takes the numbers of successes and of failures, as in cbind(k, n - k)"
        )
    successes, failures = (FormulaVariable(format_nodes(nodes), nodes) for nodes in arguments)
    success_node, failure_node = (SyntaxNode("brackets", "(", tuple(nodes)) for nodes in arguments)
    name = f"cbind({successes.name}, {failures.name})"
    return FormulaVariable(
        name,
        [success_node, SyntaxNode("operator", "+"), failure_node],
        counts=(successes, failures),
    )


def _is_comparison(nodes: SyntaxNodes) -> bool:
    return any(node.is_operator_in(_COMPARISON_OPERATORS) for node in nodes)


def _parse_random_terms(nodes: SyntaxNodes) -> Iterator[RandomTerm]:
    (_, left), (operator, right), *extra_segments = split_nodes(nodes, "|", "||")
    terms = _parse_terms_with_intercept(_split_summands(left))
    for grouping in _parse_sum(right):
        if extra_segments or not terms or not all(variable.column for variable in grouping):
            raise FormulaSyntaxError(
                "a random term needs effects on the left of | and columns on the right"
            )
        yield RandomTerm(
            terms, tuple(str(variable.column) for variable in grouping), operator == "|"
        )


def _split_summands(nodes: SyntaxNodes) -> list[tuple[str, SyntaxNodes]]:
    """Return each summand with its sign. A sign may also start the sum, or follow a plus."""
    segments = split_nodes(nodes, "+", "-")
    for (sign, operand), (next_sign, _) in zip(segments, [*segments[1:], ("", ())], strict=True):
        precedes_sign = (sign == "" and next_sign) or (sign, next_sign) == ("+", "-")
        if not operand and not precedes_sign:
            raise FormulaSyntaxError("a term is missing")
    return [(sign or "+", operand) for sign, operand in segments if operand]


def _parse_terms_with_intercept(summands: list[tuple[str, SyntaxNodes]]) -> tuple[FormulaTerm, ...]:
    """Return the intercept, unless it is removed, and then the other terms by increasing order."""
    has_intercept, term_summands = True, []
    for sign, operand in summands:
        if len(operand) == 1 and operand[0].kind == "number" and operand[0].text in ("0", "1"):
            has_intercept = (sign == "+") == (operand[0].text == "1")
        else:
            term_summands.append((sign, operand))
    terms = sorted(_combine_summands(term_summands), key=len)
    return ((), *terms) if has_intercept else tuple(terms)


# Each of the following functions parses operators of higher precedence than the one before it.


def _parse_sum(nodes: SyntaxNodes) -> list[FormulaTerm]:
    return _combine_summands(_split_summands(nodes))


def _combine_summands(summands: list[tuple[str, SyntaxNodes]]) -> list[FormulaTerm]:
    terms: list[FormulaTerm] = []
    for sign, operand in summands:
        operand_terms = _parse_crossing(operand)
        if sign == "+":
            terms = _deduplicate_terms([*terms, *operand_terms])
        else:
            removed = set(map(frozenset, operand_terms))
            terms = [term for term in terms if frozenset(term) not in removed]
    return terms


def _parse_crossing(nodes: SyntaxNodes) -> list[FormulaTerm]:
    """Expand `a * b` to `a + b + a:b`, and `a / b` to `a + a:b`."""
    (_, first_operand), *segments = split_nodes(nodes, "*", "/")
    terms = _parse_interaction(first_operand)
    for operator, operand in segments:
        right_terms = _parse_interaction(operand)
        if operator == "*":
            terms = _deduplicate_terms([*terms, *right_terms, *_multiply_terms(terms, right_terms)])
        else:
            outer_variables = tuple(variable for term in terms for variable in term)
            terms = _deduplicate_terms([*terms, *_multiply_terms([outer_variables], right_terms)])
    return terms


def _parse_interaction(nodes: SyntaxNodes) -> list[FormulaTerm]:
    terms: list[FormulaTerm] = [()]
    for _, operand in split_nodes(nodes, ":"):
        terms = _multiply_terms(terms, _parse_power(operand))
    return terms


def _parse_power(nodes: SyntaxNodes) -> list[FormulaTerm]:
    """Expand a power such as `(a + b + c)^2` to every interaction of up to that order."""
    if not nodes:
        raise FormulaSyntaxError("a term is missing")
    first_node, *trailing_nodes = nodes
    base_terms: list[FormulaTerm] = (
        _parse_sum(first_node.children)
        if first_node.kind == "brackets"
        else [(_parse_variable(first_node),)]
    )
    if not trailing_nodes:
        return base_terms
    if trailing_nodes[0].is_operator_in(["|", "||"]):
        raise FormulaSyntaxError("a random term must be in its own brackets")
    if not trailing_nodes[0].is_operator_in(["**"]):
        raise FormulaSyntaxError(f"unexpected token {trailing_nodes[0].text!r}")
    if len(trailing_nodes) != 2 or trailing_nodes[1].text not in list("123456789"):
        raise FormulaSyntaxError("^ takes a whole number from 1 to 9")
    if first_node.kind != "brackets":
        raise FormulaSyntaxError(
            f"for a power of a column, write I({first_node.text}^{trailing_nodes[1].text})"
        )
    terms = base_terms
    for _ in range(int(trailing_nodes[1].text) - 1):
        terms = _deduplicate_terms([*terms, *_multiply_terms(terms, base_terms)])
    return terms


def _multiply_terms(left: list[FormulaTerm], right: list[FormulaTerm]) -> list[FormulaTerm]:
    return _deduplicate_terms(tuple(dict.fromkeys(a + b)) for a in left for b in right)


def _deduplicate_terms(terms: Iterable[FormulaTerm]) -> list[FormulaTerm]:
    unique_terms: dict[frozenset[FormulaVariable], FormulaTerm] = {}
    for term in terms:
        unique_terms.setdefault(frozenset(term), term)
        if len(unique_terms) > MAX_TERMS:
            raise InputError(f"the formula expands to over {MAX_TERMS} terms. Simplify it.")
    return list(unique_terms.values())


def _parse_variable(node: SyntaxNode) -> FormulaVariable:
    if node.is_name:
        name = node.text.strip("`")
        return FormulaVariable(name, [SyntaxNode("quoted_name", f"`{name}`")])
    if node.kind in ("number", "text"):
        raise FormulaSyntaxError(f"expected a column, not the literal {node.text}")
    if node.kind != "call":
        raise FormulaSyntaxError(f"unexpected token {node.text!r}")
    if node.text in CATEGORICAL_FUNCTIONS:
        return _parse_categorical(node)
    return FormulaVariable(format_nodes([node]), [node])


def _parse_categorical(call: SyntaxNode) -> FormulaVariable:
    """Parse `C(x)`, `C(x, 'reference')`, `C(x, sum)` or R's `C(x, contr.sum)`."""
    operand, *options = (nodes for _, nodes in split_nodes(call.children, ","))
    name = f"C({format_nodes(operand)})"
    if operand and not options:
        return FormulaVariable(name, operand, is_category=True)
    if operand and len(options) == len(options[0]) == 1:
        option = options[0][0]
        coding = option.text.lower().removeprefix("contr.")
        if option.kind in ("text", "number"):
            reference = option.text[1:-1] if option.kind == "text" else option.text
            return FormulaVariable(name, operand, is_category=True, reference=reference)
        if option.kind == "name" and coding in CODINGS:
            return FormulaVariable(name, operand, is_category=True, coding=coding)
    raise FormulaSyntaxError(
        "C() takes a column, and then a quoted reference level or the word sum"
    )
