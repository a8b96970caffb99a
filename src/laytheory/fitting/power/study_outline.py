"""The study outline that a saved theory stores, and synthetic trials that match it.

The outline contains counts and quantiles, and no individual rater's trials.
"""

from typing import Any

import numpy as np
import pandas as pd

from laytheory.fitting.groupings import find_rater_grouping
from laytheory.formulas.model_frame import ModelFrame
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.theories.fitted.schema import StoredStudy, StoredTheory
from laytheory.utils.arrays import Ints
from laytheory.utils.options import format_option

_QUANTILES = (np.arange(24) + 0.5) / 24
_PILOT_RATER_COUNT = 240
_MAX_TRIALS_PER_RATER = 2000


def build_study_outline(frame: ModelFrame) -> StoredStudy | None:
    """Return the outline of a study with raters and at most one crossed grouping, or None."""
    groupings = {block.term.grouping: block.effects for block in frame.random_blocks}
    id_columns = list(
        dict.fromkeys(
            column for names in groupings for column in names if column not in frame.values
        )
    )
    if not groupings:
        row_effects = RandomEffects.create_intercepts(np.arange(len(frame.y)))
        return None if frame.trial_counts else _summarize_design(frame, row_effects, None)
    first_grouping = frame.random_blocks[0].term.name
    unit = find_rater_grouping([block.term.name for block in frame.random_blocks]) or first_grouping
    if unit not in id_columns or any((name,) not in groupings for name in id_columns):
        return None
    raters, items = groupings[(unit,)], [groupings[(name,)] for name in id_columns if name != unit]
    if len(items) > 1 or any(
        raters.is_constant_within_groups(item_effects.codes)
        or item_effects.is_constant_within_groups(raters.codes)
        for item_effects in items
    ):
        return None
    study = _summarize_design(frame, raters, items[0] if items else None)
    if unit != first_grouping:
        study["unit"] = unit
    return study


def _summarize_design(
    frame: ModelFrame, raters: RandomEffects, items: RandomEffects | None
) -> StoredStudy:
    codes = {name: pd.factorize(values)[0] for name, values in frame.values.items()}
    between_raters = [name for name in codes if raters.is_constant_within_groups(codes[name])]
    between_items = [
        name for name in codes if items and items.is_constant_within_groups(codes[name])
    ]
    trial_count = max(
        (counts.sum() for counts in frame.trial_counts.values()), default=len(frame.y)
    )
    return {
        "trials": round(trial_count / raters.group_count),
        "items": items.group_count if items else None,
        "between_raters": between_raters,
        "between_items": between_items,
        "quantiles": {
            name: _select_representative_values(values)
            for name, values in frame.values.items()
            if values.dtype != object
        },
    }


def _select_representative_values(values: Any) -> list[float]:
    unique_values = np.unique(values)
    if len(unique_values) <= len(_QUANTILES) / 2:
        return unique_values.tolist()
    return np.quantile(values, _QUANTILES, method="inverted_cdf").tolist()


def generate_balanced_trials(stored: StoredTheory, study: StoredStudy) -> tuple[pd.DataFrame, str]:
    """Return the trials of a balanced study that matches `study`, and a description of them."""
    groupings = [name for term in stored["random"] for name in term["grouping"].split(":")]
    id_columns = [name for name in dict.fromkeys(groupings) if name not in stored["variables"]]
    id_columns.sort(key=lambda name: name != study.get("unit"))
    trial_count = min(study["trials"], _MAX_TRIALS_PER_RATER)
    rater, trial = np.divmod(np.arange(_PILOT_RATER_COUNT * trial_count), trial_count)
    item = (rater * trial_count + trial) % (study["items"] or trial_count)
    columns: dict[str, Any] = dict(zip(id_columns, [rater, item], strict=False))

    values_by_name = {
        name: variable.get("values") or study["quantiles"].get(name, [0.0])
        for name, variable in stored["variables"].items()
    }
    between_raters, between_items = study["between_raters"], study["between_items"]
    within = [name for name in values_by_name if name not in between_raters + between_items]
    rng = np.random.default_rng(0)
    rater_cell_count = _assign_predictor_values(columns, values_by_name, between_raters, rater, rng)
    item_cell_count = _assign_predictor_values(columns, values_by_name, between_items, item, rng)
    # Conditions rotate over the raters, as in a Latin square.
    _assign_predictor_values(
        columns,
        values_by_name,
        within,
        item // item_cell_count + rater // rater_cell_count,
        rng,
        by_row=True,
    )

    count_phrases = [f"{trial_count:,} trials for each {name}" for name in id_columns[:1]]
    count_phrases += [
        f"{study['items'] or trial_count:,} levels of {name}" for name in id_columns[1:]
    ]
    counts_clause = f", with {' and '.join(count_phrases)}" if count_phrases else ""
    description = (
        f"The simulated study is balanced{counts_clause}. Its predictors are independent, and vary "
        "between or within groups as they did in the fitted study. For other trials, give "
        f"{format_option('design')}."
    )
    return pd.DataFrame(columns, index=range(len(rater))), description


def _assign_predictor_values(
    columns: dict[str, Any],
    values_by_name: dict[str, Any],
    names: list[str],
    unit_ids: Ints,
    rng: np.random.Generator,
    by_row: bool = False,
) -> int:
    """Add the predictors `names` to `columns`, and return the number of factorial cells.

    Factors are fully crossed over `unit_ids[row]`. Continuous predictors take their quantiles in a
    random order, once per unit, or once per row if `by_row`.
    """
    factors = [name for name in names if len(values_by_name[name]) < len(_QUANTILES)]
    cell_count = 1
    for name in factors:
        columns[name] = np.array(values_by_name[name])[
            unit_ids // cell_count % len(values_by_name[name])
        ]
        cell_count *= len(values_by_name[name])
    owner_ids = np.arange(len(unit_ids)) if by_row else unit_ids
    for name in names:
        if name not in factors:
            ranks = rng.permutation(owner_ids.max() + 1)[owner_ids] + 0.5
            positions = ranks * len(values_by_name[name]) / (owner_ids.max() + 1)
            columns[name] = np.array(values_by_name[name])[positions.astype(np.intp)]
    return cell_count
