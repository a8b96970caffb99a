"""The sentences of a report that describe the sample, the model and the results."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from laytheory.fitting.families.binomial import get_binary_labels
from laytheory.fitting.families.priors import RESIDUAL_KEY
from laytheory.fitting.inference.marginal_means import MarginalMeans
from laytheory.fitting.reports.protocols import ReportableFit
from laytheory.fitting.reports.tables import format_df, format_p_value
from laytheory.formulas.model_frame import ModelFrame
from laytheory.stats.bootstrap import BootstrapDistribution
from laytheory.stats.multiplicity import ADJUSTMENTS
from laytheory.utils.expressions import is_missing

_COUNTABLE_NOUNS = (
    "rater",
    "participant",
    "subject",
    "observer",
    "item",
    "trial",
    "scenario",
    "vignette",
)


def describe_sample(fit: ReportableFit) -> str:
    """Describe the numbers of analyzed rows and groups, and the exclusions with their reasons."""
    frame = fit.frame
    groupings = {block.term.name: block.term.grouping for block in frame.random_blocks}
    counts = _join_with_and(_format_group_count(count, name) for name, count in fit.groups.items())
    groups_clause = f" from {counts}" if counts else ""
    text = f"We analysed {_format_group_count(fit.rows, 'trial')}{groups_clause}."
    if exclusions := frame.table.exclusions:
        excluded_count = sum(exclusion.row_count for exclusion in exclusions)
        reasons = _join_with_and(
            f"{exclusion.row_count:,} where {exclusion.reason}" for exclusion in exclusions
        )
        total = _format_group_count(excluded_count + fit.rows, "trial")
        text += f" We excluded {excluded_count:,} of {total}: {reasons}."
        lost_counts = {
            name: _count_excluded_groups(frame, columns) for name, columns in groupings.items()
        }
        if lost_text := _join_with_and(
            _format_group_count(count, name) for name, count in lost_counts.items() if count
        ):
            text += f" This removed {lost_text} entirely."
    else:
        text += " No trials were excluded."
    if incomplete_clauses := [
        f"{name} was given in {response_fit.rating_count:,}"
        for name, response_fit in fit.named_fits
        if response_fit.rating_count < fit.rows
    ]:
        text += f" Of the analysed trials, {_join_with_and(incomplete_clauses)}."
    return text


def describe_model(fit: ReportableFit) -> str:
    """Describe the model, its coding, its estimation method and its tests."""
    settings, frame = fit.settings, fit.frame
    model_name = {
        "gaussian": "linear",
        "ordinal": f"cumulative {settings.link}",
        "binomial": f"binomial {settings.link}",
    }[settings.family]
    model_name += " mixed model" if frame.random_blocks else " model"
    right_side = frame.formula.text.rpartition("~")[2].strip()
    responses = [
        f"{response} (the probability of {labels[1]})"
        if settings.is_binomial and (labels := get_binary_labels(frame, response))
        else response
        for response in frame.responses
    ]
    target = responses[0] if len(responses) == 1 else f"each of {_join_with_and(responses)}"
    sentences = [
        f"We fitted a {model_name} to {target}, with the terms {right_side}, "
        f"{_describe_estimation(fit)}, using laytheory {version('laytheory')}."
    ]
    parts = [part for column in frame.design.columns for part in column.parts if part.level]
    codings = {"sum" if part.against else "treatment" for part in parts}
    if codings:
        sentences.append(f"Coefficients of factors use {_join_with_and(sorted(codings))} coding.")
    if settings.select:
        sentences.append("Terms were removed by backward selection until each had p ≤ .05.")
    return " ".join([*sentences, _describe_inference(fit)])


def describe_means(requested: Sequence[MarginalMeans]) -> list[str]:
    """Return a paragraph on the `requested` means and their adjustments, or [] if none."""
    sentences = []
    for means in requested:
        text = f"We estimated the marginal means of {means.title}"
        if means.adjustment != "none":
            text += f", and adjusted their contrasts by {ADJUSTMENTS[means.adjustment]}"
        sentences.append(f"{text}.")
    return [" ".join(sentences)] if sentences else []


def describe_tests(response: str, rows: Sequence[Mapping[str, Any]]) -> str:
    """Return a sentence that reports the tests of `response` in APA style."""
    clauses = []
    for row in rows:
        if "f" in row:
            statistic = f"F({row['df1']}, {format_df(row['df2'])}) = {row['f']:.2f}"
        else:
            statistic = f"χ²({row['df1']}) = {row['chi2']:.2f}"
        p = format_p_value(row["p"])
        clauses.append(f"{row['term']}, {statistic}, p {'= ' if p.startswith('.') else ''}{p}")
    return f"For {response}: {'; '.join(clauses)}."


def add_variance_column(variation: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return the rows of `Fit.variation`, with a `variance` added to each sd."""
    rows = []
    for row in variation:
        term = "sd(residual)" if row["term"] == RESIDUAL_KEY else row["term"]
        # A posterior mean's square is not the mean of the variance.
        has_variance = term.startswith("sd(") and "se" not in row
        rows.append(
            {**row, "term": term} | ({"variance": row["estimate"] ** 2} if has_variance else {})
        )
    return rows


def _describe_estimation(fit: ReportableFit) -> str:
    settings, is_mixed = fit.settings, bool(fit.frame.random_blocks)
    if settings.is_bayes:
        specified_priors = _join_with_and(
            f"{name} ~ {prior}" for name, prior in settings.priors.items()
        )
        priors = f"the priors {specified_priors}, and otherwise " if specified_priors else ""
        return f"by numerical integration of the posterior, with {priors}priors scaled to the data"
    if settings.is_reml:
        return "by restricted maximum likelihood" if is_mixed else "by least squares"
    if settings.is_gaussian or not is_mixed:
        return "by maximum likelihood"
    if settings.uses_laplace(fit.frame):
        return "by maximum likelihood with Laplace's approximation"
    return "by maximum likelihood with adaptive Gauss-Hermite quadrature"


def _describe_inference(fit: ReportableFit) -> str:
    inference, level_text = fit.fits[0].inference, f"{fit.settings.level * 100:g}%"
    if fit.settings.is_bayes:
        return f"We report posterior means, with central {level_text} credible intervals."
    if isinstance(inference, BootstrapDistribution):
        samples = "parametric bootstrap samples"
        if fit.settings.is_gaussian:
            samples = "wild cluster bootstrap samples of the raters"
            if len(fit.groups) > 1:
                samples += ", with new random effects for groupings not nested in them"
        return (
            f"Standard errors and {level_text} bootstrap-t intervals are from "
            f"{len(inference.draws):,} {samples}. No interval is narrower than the model's own."
        )
    if fit.fits[0].coefficients.df is None:
        return (
            f"Terms were tested by Type III Wald tests, and intervals are {level_text} Wald "
            "intervals."
        )
    if not fit.settings.is_gaussian:
        return (
            f"Terms were tested by Type III F tests, and intervals are {level_text} t intervals, "
            "with a REML correction of the standard errors and Satterthwaite's degrees of freedom, "
            "both from the linearised model."
        )
    df = " with Satterthwaite's degrees of freedom" if fit.frame.random_blocks else ""
    return (
        f"Terms were tested by Type III F tests{df}, and intervals are {level_text} confidence "
        "intervals."
    )


def _count_excluded_groups(frame: ModelFrame, columns: Sequence[str]) -> int:
    """Count the groups, defined by `columns`, all of whose rows were excluded."""

    def collect_groups(table: Mapping[str, Any]) -> set[tuple[Any, ...]]:
        is_complete = ~np.logical_or.reduce([is_missing(table[name]) for name in columns])
        return set(zip(*(table[name][is_complete].tolist() for name in columns), strict=True))

    dropped = [
        exclusion.columns
        for exclusion in frame.table.exclusions
        if exclusion.columns.keys() >= {*columns}
    ]
    return len(set().union(*map(collect_groups, dropped)) - collect_groups(frame.table.columns))


def _format_group_count(count: int, name: str) -> str:
    """Format a count of groups, pluralizing `name` only if it is a known countable noun."""
    if name.lower() in _COUNTABLE_NOUNS:
        return f"{count:,} {name.lower()}{'' if count == 1 else 's'}"
    return f"{count:,} {'level' if count == 1 else 'levels'} of {name}"


def _join_with_and(items: Iterable[str]) -> str:
    *leading, last = [*items] or [""]
    return f"{', '.join(leading)} and {last}" if leading else last
