"""Encoding and validating binomial responses: 0 and 1, comparisons, two labels, or counts."""

from collections import Counter
from dataclasses import replace

import numpy as np

from laytheory.formulas.design import list_levels
from laytheory.formulas.model_frame import ModelFrame
from laytheory.formulas.parser import Formula
from laytheory.tabular.label_normalization import merge_spellings, normalize_category
from laytheory.tabular.ratings import ColumnMetadata, Ratings
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.expressions import is_missing
from laytheory.utils.number_parsing import try_parse_number
from laytheory.utils.options import format_option


def encode_binary_responses(table: Ratings, formula: Formula) -> Ratings:
    """Recode each response that has two text labels as 0 and 1. As in R, the second is 1."""
    for name in filter(None, (response.column for response in formula.responses)):
        cells, metadata = table.columns[name], table.get_metadata(name)
        if cells.dtype != object and not table.get_levels(name):
            continue
        texts = table.get_texts(name)
        if not (metadata.is_verbatim or table.get_levels(name)):
            texts, merges = merge_spellings(name, texts, normalize_category)
            table = table.append_notes(*merges)
        answers = texts[~is_missing(texts)]
        labels = list_levels(answers, table.get_levels(name))
        if all(
            try_parse_number(label) is not None or label.casefold() in ("true", "false")
            for label in labels
        ):
            continue
        if len(labels) != 2:
            counts = format_list(
                f"{answer} ({count:,})" for answer, count in Counter(answers.tolist()).most_common()
            )
            raise InputError(
                f"a binary response requires exactly two answers, and the column has {counts}. "
                f"List any that mean no answer in {format_option('missing')}, or write a "
                f"comparison, such as {name} == {labels[0]!r}.",
                name,
            )
        encoded = np.where(is_missing(texts), np.nan, texts == labels[1])
        label_metadata = ColumnMetadata(value_labels={0.0: labels[0], 1.0: labels[1]})
        table = replace(
            table,
            columns=table.columns | {name: encoded},
            metadata={**table.metadata, name: label_metadata},
        ).append_notes(
            f"{name} is modelled as the probability of {labels[1]}, against {labels[0]}."
        )
    return table


def require_binary_responses(frame: ModelFrame) -> None:
    """Raise an InputError if a response that is not a count has a value other than 0 or 1."""
    for index, (name, column) in enumerate(zip(frame.responses, frame.y.T, strict=True)):
        if index in frame.trial_counts:
            continue
        values = column[~np.isnan(column)]
        if np.isin(values, (0, 1)).all():
            continue
        if (values >= 0).all() and (values <= 1).all():
            advice = (
                "For a proportion, write the numbers of successes and of failures as the "
                "response, such as cbind(k, n - k)."
            )
        else:
            advice = f"For a count of successes in n trials, write cbind({name}, n - {name})."
            if len(answers := np.unique(values)) == 2:
                comparison = f"{name} == {answers[1]:g}"
                advice += f" For two coded answers, write a comparison, such as {comparison}."
            else:
                advice += f" For a rating, use {format_option('family', 'ordinal')}."
        is_invalid = ~np.isnan(column) & (column != 0) & (column != 1)
        frame.table.reject_invalid_rows(is_invalid, name, column, f"is neither 0 nor 1. {advice}")


def get_binary_labels(frame: ModelFrame, response: str) -> list[str]:
    """Return the labels of the values 0 and 1 of `response`, or [] if they have none."""
    labels = frame.table.get_metadata(response).value_labels
    return [labels[0], labels[1]] if labels.keys() == {0, 1} else []
