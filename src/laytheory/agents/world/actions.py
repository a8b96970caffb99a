"""Actions and lotteries, compiled to functions from a state to its successors."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple

from laytheory.agents.world.expressions import CompiledTerm, build_constant_term
from laytheory.agents.world.features import CompilationScope, KeyFunction, State, build_key_function
from laytheory.agents.world.schema import ActionSpec, OutcomeSpec
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.probabilities import SUM_TOLERANCE
from laytheory.utils.text import to_category_label

MAX_ACTIONS = 10_000
_REMAINDER_KEYWORD = "rest"

# Each outcome's probability, with its assignments as (feature index, value) pairs.
type ChangeLottery = Sequence[tuple[float, Sequence[tuple[int, Any]]]]
type Effect = Callable[[State], ChangeLottery]
type StateLottery = Sequence[tuple[float, State]]
# A probability, a selector and new values. The next state is `selector(state + new_values)`.
type CompiledOutcome = tuple[float, Callable[[State], State], State]

NO_CHANGE: ChangeLottery = ((1.0, ()),)
CERTAIN_LOTTERY: list[OutcomeSpec] = [{"p": 1}]
_ALWAYS_TRUE = build_constant_term(1.0)


@dataclass(frozen=True, eq=False)
class TransitionRule:
    """The components of an action, from which its effect on any subset of features is built.

    Attributes:
        probabilities: A term that evaluates to the probability of each outcome.
        setters: For each outcome, the term for the new value of each changed feature.
        python_effect: A user-defined function that replaces `probabilities` and `setters`.
    """

    probabilities: CompiledTerm
    setters: Sequence[Mapping[int, CompiledTerm]]
    legal: CompiledTerm = _ALWAYS_TRUE
    applies: CompiledTerm = _ALWAYS_TRUE
    python_effect: Effect | None = None

    @cached_property
    def writes(self) -> Mapping[int, frozenset[int]]:
        """The features that the rule may change, each with the features that it depends on."""
        common_reads = self.legal.reads | self.applies.reads | self.probabilities.reads
        if self.python_effect:
            return dict.fromkeys(common_reads, common_reads)
        dependencies: dict[int, frozenset[int]] = {}
        for outcome in self.setters:
            for feature, term in outcome.items():
                dependencies[feature] = dependencies.get(feature, common_reads) | term.reads
        return dependencies

    @cached_property
    def reads(self) -> frozenset[int]:
        return self.legal.reads.union(*set(self.writes.values()))

    def compile_effect(self, index_map: Mapping[int, int] | None = None) -> Effect:
        """Compile a function from a state to the outcomes, which are empty if illegal.

        Args:
            index_map: The features to include, each with its output index. None includes all.
        """
        is_legal, applies = self.legal.evaluate, self.applies.evaluate
        unconditional_effect = self.compile_unconditional_effect(index_map)
        if index_map is not None and not any(feature in index_map for feature in self.writes):
            return lambda state: NO_CHANGE if is_legal(state) else ()
        return lambda state: (
            (unconditional_effect(state) if applies(state) else NO_CHANGE)
            if is_legal(state)
            else ()
        )

    def compile_unconditional_effect(self, index_map: Mapping[int, int] | None = None) -> Effect:
        """Compile the effect like `compile_effect`, but ignoring `legal` and `applies`."""
        if self.python_effect:
            return self.python_effect
        compute_probabilities = self.probabilities.evaluate
        setters = [
            [
                (feature if index_map is None else index_map[feature], term.evaluate)
                for feature, term in outcome.items()
                if index_map is None or feature in index_map
            ]
            for outcome in self.setters
        ]
        return lambda state: [
            (probability, [(feature, compute_value(state)) for feature, compute_value in changes])
            for probability, changes in zip(compute_probabilities(state), setters, strict=True)
            if probability
        ]


def build_assignment_rule(values: Mapping[int, Any]) -> TransitionRule:
    """Build a deterministic rule that assigns `values`, which are keyed by feature index."""
    return TransitionRule(
        build_constant_term([1.0]),
        [{feature: build_constant_term(value) for feature, value in values.items()}],
    )


NO_OP_RULE = build_assignment_rule({})


class Action(NamedTuple):
    """A compiled action.

    Attributes:
        rule: The rule, which uses the feature indices of the full model even in a submodel.
        effect: A function from a state to the outcomes, which are empty if the action is illegal.
        key: A function of the state. States with equal keys have equal outcomes.
    """

    name: str
    label: str
    rule: TransitionRule
    effect: Effect
    key: KeyFunction

    @classmethod
    def from_rule(cls, name: str, label: str, rule: TransitionRule) -> Action:
        """Compile `rule` to an action of the full model."""
        return cls(name, label, rule, rule.compile_effect(), build_key_function(rule.reads))


def compile_outcomes(
    changes: ChangeLottery, state_size: int, next_turn: int
) -> list[CompiledOutcome]:
    """Compile `changes` for fast application to states of length `state_size`."""
    compiled_outcomes: list[CompiledOutcome] = []
    for probability, assignments in changes:
        source_indices = list(range(state_size))
        for offset, (feature, _) in enumerate([*assignments, (state_size - 1, next_turn)]):
            source_indices[feature] = state_size + offset
        # With a single index, `itemgetter` would return a value instead of a tuple.
        select_state = itemgetter(*source_indices) if state_size > 1 else itemgetter(slice(1, None))
        compiled_outcomes.append(
            (probability, select_state, (*[value for _, value in assignments], next_turn))
        )
    return compiled_outcomes


def apply_changes(changes: ChangeLottery, state: State, next_turn: int) -> StateLottery:
    """Return the successors of `state` under `changes`, with the turn index `next_turn`."""
    return apply_compiled_outcomes(compile_outcomes(changes, len(state), next_turn), state)


def apply_compiled_outcomes(
    compiled_outcomes: Sequence[CompiledOutcome], state: State
) -> StateLottery:
    """Return the successor of `state` under each outcome, with its probability."""
    return [
        (probability, select_state(state + new_values))
        for probability, select_state, new_values in compiled_outcomes
    ]


def compile_actions(
    specs: Mapping[str, ActionSpec | None], scope: CompilationScope
) -> list[Action]:
    """Compile one agent's actions, with one action per combination of parameter values."""
    grids = [(spec or {}).get("parameters", {}).values() for spec in specs.values()]
    if (action_count := sum(math.prod(map(len, grid)) for grid in grids)) > MAX_ACTIONS:
        raise scope.build_error(
            f"an agent may have {MAX_ACTIONS:,} actions, not {action_count:,}. List fewer values "
            "in `parameters`."
        )
    actions = [
        action
        for name, spec in specs.items()
        for action in _expand_parameters(name, spec or {}, scope.descend(name))
    ]
    for name, name_count in Counter(action.name for action in actions).items():
        if name_count > 1:
            raise scope.build_error(
                f"two actions are named {format_value(name)}. Rename one, or remove the repeated "
                "value from `parameters`."
            )
    return actions


def compile_lottery(
    lottery: Sequence[OutcomeSpec], shared_changes: Mapping[str, Any], scope: CompilationScope
) -> TransitionRule:
    """Compile `lottery`, with `shared_changes` as the default assignments of every outcome."""
    shared_setters = _compile_setters(
        shared_changes, replace(scope, key_path=(*scope.key_path[:-1], "set"))
    )
    setters = [
        shared_setters | _compile_setters(outcome.get("set") or {}, scope.descend(index, "set"))
        for index, outcome in enumerate(lottery)
    ]
    probabilities = _compile_probabilities(
        [(outcome["p"], scope.descend(index, "p")) for index, outcome in enumerate(lottery)], scope
    )
    return TransitionRule(probabilities, setters)


def evaluate_constant_probabilities(
    raw_probabilities: Mapping[str, Any], scope: CompilationScope
) -> list[float]:
    """Evaluate and normalize `raw_probabilities`, which must not depend on the state."""
    term = _compile_probabilities(
        [(p, scope.descend(name)) for name, p in raw_probabilities.items()], scope
    )
    if term.reads:
        raise scope.build_error(
            f"the probabilities {format_value(raw_probabilities)} must be numbers, since they "
            "cannot depend on the state."
        )
    return term.evaluate(())


def _normalize_probabilities(
    probabilities: Sequence[float], scope: CompilationScope, state: State | None = None
) -> list[float]:
    """Validate `probabilities`, and divide them by their sum."""
    total = sum(probabilities)
    if min(probabilities, default=0) < 0:
        raise scope.build_error(
            f"a probability is {format_value(min(probabilities))}, below 0.", state
        )
    if not abs(total - 1) <= SUM_TOLERANCE:
        problem = f"the probabilities sum to {format_value(round(total, 9))}, not 1. Correct them."
        raise scope.build_error(problem, state)
    return [probability / total for probability in probabilities]


def _expand_parameters(name: str, spec: ActionSpec, scope: CompilationScope) -> Iterator[Action]:
    grid = spec.get("parameters", {})
    for parameter, values in grid.items():
        if parameter in scope.features.terms and (
            "effect" not in spec or isinstance(spec.get("legal"), str)
        ):
            raise scope.descend("parameters", parameter).build_error(
                f"parameter {format_value(parameter)} is also a name in `state`. Rename one."
            )
        if not all(isinstance(value, str | int | float) for value in values):
            raise scope.descend("parameters", parameter).build_error(
                f"expected only numbers and strings, not {format_value(values)}."
            )
    for combination in product(*grid.values()):
        arguments = dict(zip(grid, combination, strict=True))
        full_name = " ".join([name, *map(to_category_label, combination)])
        action_label = spec.get("label", "")
        for parameter, value in arguments.items():
            action_label = action_label.replace(f"{{{parameter}}}", to_category_label(value))
        yield Action.from_rule(
            full_name, action_label, _compile_rule(spec, replace(scope, parameters=arguments))
        )


def _compile_rule(spec: ActionSpec, scope: CompilationScope) -> TransitionRule:
    legal = scope.descend("legal").compile_numeric(spec.get("legal", True))
    applies = scope.descend("when").compile_numeric(spec.get("when", True))
    if "effect" in spec:
        opaque_legal = legal._replace(reads=scope.features.all_indices)
        return TransitionRule(
            _ALWAYS_TRUE, [], opaque_legal, applies, _wrap_python_effect(spec["effect"], scope)
        )
    lottery = compile_lottery(
        spec.get("chance", CERTAIN_LOTTERY), spec.get("set") or {}, scope.descend("chance")
    )
    return TransitionRule(lottery.probabilities, lottery.setters, legal, applies)


def _compile_setters(
    changes: Mapping[str, Any], scope: CompilationScope
) -> dict[int, CompiledTerm]:
    terms = {
        name: scope.compile_feature_value(name, raw_value) for name, raw_value in changes.items()
    }
    return {scope.features.get_index(name): term for name, term in terms.items()}


def _compile_probabilities(
    entries: list[tuple[Any, CompilationScope]], scope: CompilationScope
) -> CompiledTerm:
    remainder_indices = [
        index
        for index, (p, _) in enumerate(entries)
        if isinstance(p, str) and p == _REMAINDER_KEYWORD
    ]
    if len(remainder_indices) > 1:
        raise entries[remainder_indices[1]][1].build_error("only one probability may be `rest`.")
    terms = [
        entry_scope.compile_numeric(p)
        for index, (p, entry_scope) in enumerate(entries)
        if index not in remainder_indices
    ]

    def compute_probabilities(state: State) -> list[float]:
        probabilities = [term.evaluate(state) for term in terms]
        if remainder_indices:
            if (remainder := 1 - sum(probabilities)) < -SUM_TOLERANCE:
                problem = (
                    f"the probabilities sum to {format_value(1 - remainder)}, leaving less than 0 "
                    "for `rest`."
                )
                raise scope.build_error(problem, state)
            probabilities.insert(remainder_indices[0], remainder if remainder > 1e-15 else 0.0)
        return _normalize_probabilities(probabilities, scope, state)

    reads = frozenset().union(*(term.reads for term in terms))
    return (
        CompiledTerm(compute_probabilities, None, reads)
        if reads
        else build_constant_term(compute_probabilities(()))
    )


def _wrap_python_effect(function: Any, scope: CompilationScope) -> Effect:
    """Wrap a function that returns None, changes, or a list of (probability, changes)."""
    if not callable(function):
        raise scope.descend("effect").build_error(
            f"`effect` is for functions in Python, not {format_value(function)}. Use `set` and "
            "`chance`."
        )
    call_function, features = scope.compile_expression(function).evaluate, scope.features

    def compute_changes(state: State) -> ChangeLottery:
        returned = call_function(state)
        lottery = returned if isinstance(returned, list) else [(1.0, returned)]
        try:
            probabilities = _normalize_probabilities(
                [float(probability) for probability, _ in lottery], scope
            )
            return [
                (
                    p,
                    [
                        (features.get_index(name), features.normalize_value(name, value))
                        for name, value in (changes or {}).items()
                    ],
                )
                for p, (_, changes) in zip(probabilities, lottery, strict=True)
                if p
            ]
        except InputError as error:
            raise scope.build_error(error.problem, state) from None
        except AttributeError, TypeError, ValueError:
            advice = "Return None, a dict of changes, or a list of (probability, changes)."
            raise scope.build_error(
                f"the `effect` function returned {format_value(returned)}. {advice}", state
            ) from None

    return compute_changes
