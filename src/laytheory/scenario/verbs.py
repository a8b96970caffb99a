"""Dispatch of scenarios to the verbs, in one batch for each theory among them."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from laytheory.core.cases import Case
from laytheory.core.evidence import Evidence
from laytheory.core.inference.explain import BAYESIAN_JUDGE, explain_cases
from laytheory.core.inference.plan import plan_cases
from laytheory.core.inference.predict import predict_cases
from laytheory.core.notes import Note, NoteKind, create_no_effect_note
from laytheory.core.results.explanation import Explanation
from laytheory.core.results.plan import Plan
from laytheory.core.results.prediction import Prediction
from laytheory.core.results.result import Result, Results
from laytheory.core.theory import Theory, get_decide_method, get_planner
from laytheory.scenario.missing_text import MISSING_STORY_NOTE, remove_missing_story
from laytheory.scenario.plan_parser import parse_objective
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.schema import Scenario
from laytheory.theories.registry import find_built_in_theory
from laytheory.utils.errors import (
    ErrorPath,
    InputError,
    format_value,
    map_error_path,
    prefix_error_path,
    remap_batch_index,
    strip_batch_index,
)
from laytheory.utils.validation import validate_input

if TYPE_CHECKING:
    from laytheory.agents.planning.decision import Decision

# An additional note for some of the results, by scenario index.
type ExtraNotes = Mapping[int, str] | None

_JSON_TYPES = (str, int, float, dict, list)
_IGNORED_KEYS_BY_VERB = {
    "predict": ("plan", "judge"),
    "explain": ("plan",),
    "plan": (),
    "decide": ("plan", "judge"),
}


@dataclass(frozen=True)
class VerbRunner[R: Result]:
    """A verb's name, and the function that runs it on a batch of scenarios."""

    name: str
    run_scenarios: Callable[[Sequence[Any], ScenarioResolver, ExtraNotes], list[R]]

    def run_content(
        self, content: object, resolver: ScenarioResolver, defaults: dict[str, Any] | None = None
    ) -> R | Results[R]:
        """Run the verb on a scenario or a list of them. A string is never read as a path."""
        if isinstance(content, list | tuple):
            return Results(self.run_batch(content, resolver, defaults))
        if not isinstance(content, Mapping):
            raise InputError(
                f"expected a scenario, such as `theory: lottery`, not {format_value(content)}."
            )
        with strip_batch_index():
            return self.run_batch([content], resolver, defaults)[0]

    def run_batch(
        self,
        scenarios: Sequence[Any],
        resolver: ScenarioResolver,
        defaults: dict[str, Any] | None,
        notes: ExtraNotes = None,
    ) -> list[R]:
        """Return a result for each of `scenarios`, after merging `defaults` into it."""
        return self.run_scenarios(_apply_defaults(defaults, scenarios), resolver, notes)


def _apply_defaults(defaults: dict[str, Any] | None, scenarios: Sequence[Any]) -> Sequence[Any]:
    """Return `scenarios` with the default cues appended and other missing values filled in."""
    if not defaults:
        return scenarios
    situation = validate_input(dict[str, Any], defaults.get("situation", {}))
    cues = validate_input(list[Any], defaults.get("cues") or [])

    def merge_defaults(scenario: Any) -> Any:
        merged = defaults | scenario
        if situation and isinstance(scenario.get("situation"), dict):
            merged["situation"] = situation | scenario["situation"]
        if cues and isinstance(scenario_cues := scenario.get("cues") or (), list | tuple):
            merged["cues"] = [*scenario_cues, *cues]
        return merged

    return [
        merge_defaults(scenario) if isinstance(scenario, dict) else scenario
        for scenario in scenarios
    ]


@dataclass
class _ScenarioGroup:
    """Scenarios that share a theory, a preset and a judge, and so run as one batch."""

    resolver: ScenarioResolver
    theory: Theory
    preset: str | None
    judge: str | None
    extra_notes: Mapping[int, str] = field(default_factory=dict)
    scenario_indices: list[int] = field(default_factory=list)
    scenarios: list[Scenario] = field(default_factory=list)
    _evidence_cache: dict[str | int, Evidence] = field(default_factory=dict)

    def build_cases(self, verb: str) -> list[Case]:
        """Return a case for each scenario, with notes on the inputs that `verb` ignores."""
        cases = []
        for index, scenario in enumerate(self.scenarios):
            situation = scenario.get("situation", {})
            extra_note = self.extra_notes.get(self.scenario_indices[index])
            # Large batches mostly have only `theory` and `situation`, so those take a fast path.
            is_situation_only = len(scenario) == 2 and situation and not extra_note
            if is_situation_only and "story" not in situation:
                cases.append(Case(situation))
                continue
            cue_entries = enumerate(scenario.get("cues") or ())
            evidence = [
                self._get_evidence(entry, index, "cues", cue_index)
                for cue_index, entry in cue_entries
            ]
            notes: list[str] = [
                create_no_effect_note(key, f"{verb} does not use it")
                for key in _IGNORED_KEYS_BY_VERB[verb]
                if scenario.get(key)
            ]
            if extra_note:
                notes.insert(0, extra_note)
            if (remaining_situation := remove_missing_story(scenario)) is not None:
                situation = remaining_situation
                notes.append(MISSING_STORY_NOTE)
            if mind := scenario.get("mind"):
                if "mind" in situation and repr(situation["mind"]) != repr(mind):
                    notes.append(
                        create_no_effect_note("The situation's mind", "the scenario's replaces it")
                    )
                situation = {**situation, "mind": mind}
            if self.preset and not isinstance(scenario["theory"], str):
                notes.append(
                    Note(
                        "preset had no effect on the theory, which was given ready-made.",
                        NoteKind.NO_EFFECT,
                    )
                )
            if self.judge and verb == "explain" and self.theory.human == BAYESIAN_JUDGE:
                notes.append(
                    create_no_effect_note("judge", "nobody has measured how people judge here")
                )
            cases.append(Case(situation, evidence, notes))
        return cases

    def _get_evidence(self, entry: Any, *error_path: str | int) -> Evidence:
        # The repr of other objects, such as a pandas Series, is too abbreviated to be a cache key.
        is_json_like = isinstance(entry, dict) and all(
            isinstance(value, _JSON_TYPES) for value in entry.values()
        )
        key = repr(entry) if is_json_like else id(entry)
        if key not in self._evidence_cache:
            with prefix_error_path(*error_path):
                cue = self.resolver.resolve_cue(entry)
                self._evidence_cache[key] = cue.evidence(self.theory.scale, self.preset)
        return self._evidence_cache[key]


def predict_scenarios(
    scenarios: Sequence[Any], resolver: ScenarioResolver, notes: ExtraNotes = None
) -> list[Prediction]:
    """Return the prediction for each of `scenarios`."""
    return _run_groups(
        scenarios,
        resolver,
        notes,
        lambda group: predict_cases(group.theory, group.build_cases("predict")),
    )


def explain_scenarios(
    scenarios: Sequence[Any], resolver: ScenarioResolver, notes: ExtraNotes = None
) -> list[Explanation]:
    """Return the explanation of each of `scenarios`."""

    def run_group(group: _ScenarioGroup) -> list[Explanation]:
        judge = group.theory.human if group.judge else BAYESIAN_JUDGE
        return explain_cases(group.theory, group.build_cases("explain"), judge)

    return _run_groups(scenarios, resolver, notes, run_group)


def plan_scenarios(
    scenarios: Sequence[Any], resolver: ScenarioResolver, notes: ExtraNotes = None
) -> list[Plan]:
    """Return the plan for each of `scenarios`."""

    def run_group(group: _ScenarioGroup) -> list[Plan]:
        objectives = []
        for index, scenario in enumerate(group.scenarios):
            with prefix_error_path(index):
                objectives.append(parse_objective(scenario, get_planner(group.theory)))
        return plan_cases(
            group.theory, group.build_cases("plan"), objectives, use_human_biases=bool(group.judge)
        )

    return _run_groups(scenarios, resolver, notes, run_group)


def decide_scenarios(
    scenarios: Sequence[Any], resolver: ScenarioResolver, notes: ExtraNotes = None
) -> list[Decision]:
    """Return the observer's decision in each of `scenarios`."""

    def run_group(group: _ScenarioGroup) -> list[Decision]:
        decide = get_decide_method(group.theory)
        if decide is None:
            raise InputError("only the agents theory can decide. Try plan.", 0, "theory")
        decisions = []
        for index, case in enumerate(group.build_cases("decide")):
            with prefix_error_path(index):
                decisions.append(decide(case))
        return decisions

    return _run_groups(scenarios, resolver, notes, run_group)


def _run_groups[R](
    scenarios: Sequence[Any],
    resolver: ScenarioResolver,
    notes: ExtraNotes,
    run_group: Callable[[_ScenarioGroup], list[R]],
) -> list[R]:
    """Validate and group `scenarios`, run each group, and return the results in input order.

    The `place` of an `InputError` starts with the scenario's index.
    """
    results: dict[int, R] = {}
    for group in _group_scenarios(validate_input(list[Scenario], scenarios), resolver):
        group.extra_notes = notes or {}
        with remap_batch_index(group.scenario_indices), map_error_path(_remap_mind_error_path):
            results.update(zip(group.scenario_indices, run_group(group), strict=True))
    return [results[scenario_index] for scenario_index in range(len(scenarios))]


def _remap_mind_error_path(error_path: ErrorPath) -> ErrorPath:
    """Map `situation > mind`, which the theory receives, to `mind`, which the user wrote."""
    if error_path[1:3] == ("situation", "mind"):
        return (error_path[0], *error_path[2:])
    return error_path


def _group_scenarios(scenarios: list[Scenario], resolver: ScenarioResolver) -> list[_ScenarioGroup]:
    """Group `scenarios` by theory, preset, judge, readout and the theory's defining variables."""
    groups: dict[tuple[object, ...], _ScenarioGroup] = {}
    intern_value = _ValueInterner()
    for scenario_index, scenario in enumerate(scenarios):
        theory_spec, situation = scenario["theory"], scenario.get("situation", {})
        preset, judge = scenario.get("preset"), scenario.get("judge")
        readout = scenario.get("readout")
        if type(theory_spec) is not str:
            theory_spec = intern_value(theory_spec)
        theory_key = theory_spec if type(theory_spec) is str else id(theory_spec)
        key: tuple[object, ...] = (theory_key, preset, judge, readout)
        if entry := find_built_in_theory(theory_spec):
            for name in filter(situation.__contains__, entry.defining_variables):
                situation[name] = intern_value(situation[name])
                key += (id(situation[name]),)
        if (group := groups.get(key)) is None:
            with prefix_error_path(scenario_index):
                theory = resolver.resolve_theory(theory_spec, preset, situation, readout)
            group = groups[key] = _ScenarioGroup(resolver, theory, preset, judge)
        group.scenario_indices.append(scenario_index)
        group.scenarios.append(scenario)
    return list(groups.values())


class _ValueInterner:
    """A callable that maps equal JSON values to one object.

    Over HTTP, each scenario has its own copy of a theory or a world, which should be loaded once.
    """

    def __init__(self) -> None:
        self._by_content: dict[str, Any] = {}
        # Each entry also references the original object, so that its id cannot be reused.
        self._by_id: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._by_id:
            canonical = value
            # A value that is not JSON data is its own canonical object.
            with suppress(TypeError, ValueError, RecursionError):
                canonical = self._by_content.setdefault(json.dumps(value, default=os.fspath), value)
            self._by_id[id(value)] = value, canonical
        return self._by_id[id(value)][1]


PREDICT_RUNNER = VerbRunner("predict", predict_scenarios)
EXPLAIN_RUNNER = VerbRunner("explain", explain_scenarios)
PLAN_RUNNER = VerbRunner("plan", plan_scenarios)
DECIDE_RUNNER = VerbRunner("decide", decide_scenarios)
