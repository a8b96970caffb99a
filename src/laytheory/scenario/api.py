"""The public verbs. Their overloads show a type checker which sources give a batch."""

# Without this, `inspect.signature` fails on annotations that are imported only for type checking.
from __future__ import annotations

import os
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, Unpack, overload

from laytheory.core.results.explanation import Explanation
from laytheory.core.results.plan import Plan
from laytheory.core.results.prediction import Prediction
from laytheory.core.results.result import Result, Results
from laytheory.scenario.resolver import CueSpec, ScenarioResolver, TheorySpec
from laytheory.scenario.verbs import (
    DECIDE_RUNNER,
    EXPLAIN_RUNNER,
    PLAN_RUNNER,
    PREDICT_RUNNER,
    VerbRunner,
)
from laytheory.tabular.formats import is_table_path
from laytheory.utils.documents import Document
from laytheory.utils.files import StrPath

if TYPE_CHECKING:
    import pandas as pd

    from laytheory.agents.planning.decision import Decision


class PolarsFrame(Protocol):
    """A Polars DataFrame, typed structurally because Polars is not a dependency."""

    def get_columns(self) -> Sequence[Any]:
        """Return the columns as series."""


type SingleSource = Mapping[str, Any] | None
type BatchSource = Sequence[Mapping[str, Any]] | pd.DataFrame | PolarsFrame
type ScenarioSource = SingleSource | BatchSource | StrPath


class CommonKeywords(TypedDict, total=False):
    """The keys of a scenario, followed by the options for reading a table."""

    theory: TheorySpec | None
    situation: Mapping[str, Any] | None
    mind: Mapping[str, Any] | str | None
    cues: Sequence[CueSpec] | None
    plan: Mapping[str, Any] | None
    judge: Literal["human"] | None
    readout: str | None
    preset: Literal["paper"] | None
    rename: Mapping[str, str]
    labels: Mapping[Any, float | Mapping[Any, float]]
    missing: Mapping[str, Any] | Sequence[str | float] | str | float
    verbatim: Sequence[str] | str
    summary_rows: int | None
    encoding: str | None
    decimal: Mapping[str, str] | Sequence[str] | str | None
    sheet: str | None
    quoting: Literal["strict", "none"] | None


class ScenarioKeywords(CommonKeywords, total=False):
    """The keyword arguments of the verbs."""

    keep: Collection[str] | str


@overload
def predict(source: SingleSource = None, /, **options: Unpack[ScenarioKeywords]) -> Prediction: ...
@overload
def predict(source: BatchSource, /, **options: Unpack[ScenarioKeywords]) -> Results[Prediction]: ...
@overload
def predict(
    source: StrPath, /, **options: Unpack[ScenarioKeywords]
) -> Prediction | Results[Prediction]: ...
def predict(
    source: ScenarioSource = None,
    /,
    *,
    theory: TheorySpec | None = None,
    situation: Mapping[str, Any] | None = None,
    mind: Mapping[str, Any] | str | None = None,
    cues: Sequence[CueSpec] | None = None,
    readout: str | None = None,
    preset: Literal["paper"] | None = None,
    **options: Any,
) -> Prediction | Results[Prediction]:
    """Predict how a person feels, from their situation and any cues.

    The keywords are the keys of a scenario. Without `source`, they form the scenario. With
    `source`, they apply to each of its scenarios: `cues` are appended, and the others are defaults.

    Args:
        source: A scenario as a dict, a list of them, the path of a YAML or JSON file, or a table
            with one situation in each row (a DataFrame, or the path of a file).
        theory: The name of a built-in theory, the path of a saved one, a fit, or your own theory.
        situation: The known facts. Its variables depend on the theory.
        mind: What is known of the person's beliefs and desires.
        cues: What was seen or heard of the person, such as `[{"said": "wow"}]`.
        readout: The name of the readout to use, if the theory has several.
        preset: `paper` selects the published model instead of the default.
        **options: For a table, `keep` and the reading options of `tabulate`.

    Returns:
        A `Prediction` for one scenario, or `Results` for a list or a table.

    Raises:
        InputError: If a scenario or a table is invalid. Its `place` locates the invalid value.
    """
    keys: dict[str, object] = {"theory": theory, "situation": situation, "mind": mind, "cues": cues}
    return _run_verb(
        PREDICT_RUNNER, source, keys | {"readout": readout, "preset": preset} | options
    )


@overload
def explain(source: SingleSource = None, /, **options: Unpack[ScenarioKeywords]) -> Explanation: ...
@overload
def explain(
    source: BatchSource, /, **options: Unpack[ScenarioKeywords]
) -> Results[Explanation]: ...
@overload
def explain(
    source: StrPath, /, **options: Unpack[ScenarioKeywords]
) -> Explanation | Results[Explanation]: ...
def explain(
    source: ScenarioSource = None,
    /,
    *,
    theory: TheorySpec | None = None,
    situation: Mapping[str, Any] | None = None,
    mind: Mapping[str, Any] | str | None = None,
    cues: Sequence[CueSpec] | None = None,
    judge: Literal["human"] | None = None,
    readout: str | None = None,
    preset: Literal["paper"] | None = None,
    **options: Any,
) -> Explanation | Results[Explanation]:
    """Infer what happened and what a person wants, from how they seem to feel.

    The keywords combine with `source` as they do in `predict`.

    Args:
        source: A scenario as a dict, a list of them, the path of a YAML or JSON file, or a table.
        theory: The name of a built-in theory, the path of a saved one, a fit, or your own theory.
        situation: The known facts. Variables that are omitted or given as `one_of` are inferred.
        mind: What is known of the person's beliefs and desires.
        cues: What was seen or heard of the person, such as `[{"said": "wow"}]`.
        judge: `human` neglects base rates and under-uses evidence, as people do. The default
            applies Bayes' rule.
        readout: The name of the readout to use, if the theory has several.
        preset: `paper` selects the published model instead of the default.
        **options: For a table, `keep` and the reading options of `tabulate`.

    Returns:
        An `Explanation` for one scenario, or `Results` for a list or a table.

    Raises:
        InputError: If a scenario or a table is invalid. Its `place` locates the invalid value.
    """
    keys: dict[str, object] = {"theory": theory, "situation": situation, "mind": mind, "cues": cues}
    keys |= {"judge": judge, "readout": readout, "preset": preset}
    return _run_verb(EXPLAIN_RUNNER, source, keys | options)


@overload
def plan(source: SingleSource = None, /, **options: Unpack[ScenarioKeywords]) -> Plan: ...
@overload
def plan(source: BatchSource, /, **options: Unpack[ScenarioKeywords]) -> Results[Plan]: ...
@overload
def plan(source: StrPath, /, **options: Unpack[ScenarioKeywords]) -> Plan | Results[Plan]: ...
def plan(
    source: ScenarioSource = None,
    /,
    *,
    theory: TheorySpec | None = None,
    situation: Mapping[str, Any] | None = None,
    mind: Mapping[str, Any] | str | None = None,
    cues: Sequence[CueSpec] | None = None,
    plan: Mapping[str, Any] | None = None,
    judge: Literal["human"] | None = None,
    readout: str | None = None,
    preset: Literal["paper"] | None = None,
    **options: Any,
) -> Plan | Results[Plan]:
    """Rank options by how well they would make a person feel a certain way.

    The keywords combine with `source` as they do in `predict`.

    Args:
        source: A scenario as a dict, a list of them, the path of a YAML or JSON file, or a table.
        theory: The name of a built-in theory, the path of a saved one, a fit, or your own theory.
        situation: The known facts, which each option modifies.
        mind: What is known of the person's beliefs and desires.
        cues: What was seen or heard of the person, such as `[{"said": "wow"}]`.
        plan: The `goal` and the `options`, as in `{"goal": {"happy": 1}, "options": {"won": [25,
            100]}}`.
        judge: `human` adds the biases that people show, whatever their goal.
        readout: The name of the readout to use, if the theory has several.
        preset: `paper` selects the published model instead of the default.
        **options: For a table, `keep` and the reading options of `tabulate`.

    Returns:
        A `Plan` for one scenario, or `Results` for a list or a table.

    Raises:
        InputError: If a scenario or a table is invalid. Its `place` locates the invalid value.
    """
    keys: dict[str, object] = {"theory": theory, "situation": situation, "mind": mind, "cues": cues}
    keys |= {"plan": plan, "judge": judge, "readout": readout, "preset": preset}
    return _run_verb(PLAN_RUNNER, source, keys | options)


@overload
def decide(source: SingleSource = None, /, **options: Unpack[ScenarioKeywords]) -> Decision: ...
@overload
def decide(source: BatchSource, /, **options: Unpack[ScenarioKeywords]) -> Results[Decision]: ...
@overload
def decide(
    source: StrPath, /, **options: Unpack[ScenarioKeywords]
) -> Decision | Results[Decision]: ...
def decide(
    source: ScenarioSource = None,
    /,
    *,
    theory: TheorySpec | None = None,
    situation: Mapping[str, Any] | None = None,
    mind: Mapping[str, Any] | str | None = None,
    cues: Sequence[CueSpec] | None = None,
    preset: Literal["paper"] | None = None,
    **options: Any,
) -> Decision | Results[Decision]:
    """Compute the observer's own best action. Only the `agents` theory supports this.

    The keywords combine with `source` as they do in `predict`.

    Args:
        source: A scenario as a dict, a list of them, the path of a YAML or JSON file, or a table.
        theory: The theory, which must be `agents`.
        situation: The known facts, such as the `world`, the `observer` and the `history`.
        mind: What is known of the person's beliefs and desires.
        cues: What was seen or heard of the person, such as `[{"said": "wow"}]`.
        preset: `paper` selects the published model instead of the default.
        **options: For a table, `keep` and the reading options of `tabulate`.

    Returns:
        A `Decision` for one scenario, or `Results` for a list or a table.

    Raises:
        InputError: If a scenario or a table is invalid, or the theory cannot decide.
    """
    keys: dict[str, object] = {"theory": theory, "situation": situation, "mind": mind, "cues": cues}
    return _run_verb(DECIDE_RUNNER, source, keys | {"preset": preset} | options)


def _run_verb[R: Result](
    runner: VerbRunner[R], source: ScenarioSource, keywords: Mapping[str, Any]
) -> R | Results[R]:
    """Run a verb on any kind of `source`, with the `keywords` that are not None as defaults."""
    defaults = {name: value for name, value in keywords.items() if value is not None}
    path = source if isinstance(source, str | os.PathLike) else None
    if _is_dataframe(source) or (path is not None and is_table_path(path)):
        # The table readers are imported lazily, to keep them out of start-up.
        from laytheory.scenario.tables.in_memory import run_table

        return run_table(runner, source, defaults)
    if path is not None:
        document, resolver = Document(path), ScenarioResolver(Path(path).parent)
        with document.attach_error_source():
            return runner.run_content(document.content, resolver, defaults)
    return runner.run_content({} if source is None else source, ScenarioResolver(Path()), defaults)


def _is_dataframe(value: object) -> bool:
    """Return whether `value` is a pandas or Polars DataFrame, without importing either library."""
    libraries = filter(None, map(sys.modules.get, ["pandas", "polars"]))
    return any(isinstance(value, library.DataFrame) for library in libraries)
