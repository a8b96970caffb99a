"""The glossary of a fitted theory, whose appraisals are the columns of its regression."""

from collections.abc import Iterable

from laytheory.core.appraisals import Appraisal, Glossary
from laytheory.formulas.design import ColumnFactor, DesignColumn


def build_glossary(columns: Iterable[DesignColumn], source: Glossary | None) -> Glossary:
    """Describe each non-intercept column, reusing the declaration in `source` if there is one."""
    declared = source.appraisals if source else {}
    return Glossary(
        declared.get(column.name) or _declare_appraisal(column)
        for column in columns
        if column.parts
    )


def _declare_appraisal(column: DesignColumn) -> Appraisal:
    conditions = [part for part in column.parts if part.level is not None and part.against is None]
    product = " times ".join(_format_part(part) for part in column.parts if part not in conditions)
    condition = " and ".join(f"{_format_part(part)} is {part.level}" for part in conditions)
    if not product:
        is_single = len(column.parts) == 1
        first_part = column.parts[0]
        negation = (
            f"{_format_part(first_part)} is not {first_part.level}"
            if is_single
            else f"not ({condition})"
        )
        definition = f"1 if {condition}, and otherwise 0."
        return Appraisal(column.name, condition, definition, (0, 1), condition, negation)
    label = f"{product} where {condition}" if condition else product
    definition = (
        f"The value of {label}, and otherwise 0." if condition else f"The value of {label}."
    )
    return Appraisal(
        column.name,
        label,
        definition,
        higher=f"{label} above average",
        lower=f"{label} below average",
    )


def _format_part(part: ColumnFactor) -> str:
    name = part.expression.replace("`", "")
    return name if part.against is None else f"{name} ({part.level} against {part.against})"
