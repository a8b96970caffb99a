"""The roles of a formula's groupings, and how each predictor varies over them."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from laytheory.formulas.model_frame import ModelFrame
from laytheory.utils.errors import InputError, format_list, format_unknown_name
from laytheory.utils.options import format_option

_RATER_WORDS = frozenset(
    """
    annotator child coder judge listener observer participant patient person pid player pp ppt
    prolific rater reader record respondent response sid student sub subj subject user viewer worker
    """.split()  # noqa: SIM905
)
_ITEM_WORDS = frozenset(
    """
    block clip face image item photo picture question scenario scene sentence session situation stim
    stimuli stimulus story target text trial video vignette wheel word
    """.split()  # noqa: SIM905
)
_WORD_PATTERN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def find_rater_grouping(groupings: Sequence[str]) -> str | None:
    """Return the grouping that identifies the raters, or None if the names do not determine it."""
    words = {name: _split_words(name) for name in groupings}
    candidates = [name for name in words if not words[name] & _ITEM_WORDS]
    rater_like = [
        name for name in candidates if words[name] & _RATER_WORDS or words[name] == {"id"}
    ]
    # The outermost is chosen among nested groupings, such as rater and rater:day.
    candidates = rater_like or candidates
    columns = {name: set(name.split(":")) for name in candidates}
    outermost = [a for a in candidates if not any(columns[b] < columns[a] for b in candidates)]
    return outermost[0] if len(outermost) == 1 else None


def select_rater_grouping(requested: str | None, groupings: Sequence[str]) -> str:
    """Return the grouping whose size a power analysis varies, or `row` if there is none."""
    if requested is not None:
        if requested not in groupings:
            raise InputError(
                format_unknown_name("grouping", requested, groupings), "rater", option="rater"
            )
        return requested
    if not groupings:
        return "row"
    if (grouping := find_rater_grouping(groupings)) is None:
        raise InputError(
            f"the names of the groupings ({format_list(dict.fromkeys(groupings))}) do not show "
            "which one identifies the raters. Name the grouping whose size varies with "
            f"{format_option('rater')}.",
            option="rater",
        )
    return grouping


@lru_cache(maxsize=256)
def _split_words(name: str) -> frozenset[str]:
    words = {word.lower() for word in _WORD_PATTERN.findall(name)}
    stems = {word.removesuffix("s").removesuffix("id") or word for word in words}
    return frozenset(words | stems)


def describe_predictor_variation(frame: ModelFrame) -> list[str]:
    """Return sentences that say whether each predictor varies within or between each grouping."""
    codes = {
        name: pd.factorize(values)[0] if values.dtype == object else values
        for name, values in frame.values.items()
    }
    groupings = {block.term.name: block for block in frame.random_blocks}
    rater_grouping = find_rater_grouping(list(groupings))
    sentences = []
    for grouping, block in groupings.items():
        groups, group_count = block.effects.codes, len(block.groups)
        names_by_role: dict[str, list[str]] = {}
        hints = []
        for name, values in codes.items():
            group_values = np.empty(group_count, dtype=values.dtype)
            group_values[groups] = values
            varying_count = np.count_nonzero(np.bincount(groups, values != group_values[groups]))
            role = "within" if varying_count else "between"
            if 0 < varying_count < group_count:
                role = f"within {varying_count:,} of"
            names_by_role.setdefault(role, []).append(name)
            # A file that is sorted by condition may restart its rater numbers in each condition.
            run_count = np.count_nonzero(values[1:] != values[:-1]) + 1
            is_blocked = run_count <= group_count and run_count == len(np.unique(values))
            if varying_count and grouping == rater_grouping and is_blocked:
                hints.append(
                    f"If the numbering of {grouping} starts again for each value of {name}, "
                    f"write {name}:{grouping} in its place."
                )
        clauses = [
            f"{format_list(names)} {'is' if len(names) == 1 else 'are'} taken to vary {role} the "
            f"{group_count:,} levels of {grouping}."
            for role, names in names_by_role.items()
        ]
        if clauses:
            sentences.append(" ".join([*clauses, *hints]))
    return sentences
