"""The `integrate` function, which applies the analysis of Experiments 3 and 4 to any study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from laytheory.core.cases import Case, Situation
from laytheory.core.feelings import DenseFeelings
from laytheory.core.results.sources import SourceComparator
from laytheory.core.rules import Mixture
from laytheory.core.scale import Scale
from laytheory.core.scale_parsing import DeclaredScale, to_level_indices
from laytheory.core.theory import Judge, Possibilities
from laytheory.cues.rated_cue import RatedCue, smooth_histograms
from laytheory.fitting.cue_fit import encode_stimuli
from laytheory.fitting.integration.analysis import StudySituations, analyze_integration
from laytheory.fitting.integration.result import Integration
from laytheory.fitting.integration.trials import CueTrials
from laytheory.fitting.rating_loader import RatingData, load_emotions, resolve_scale
from laytheory.stats.metrics import MAX_BOOTSTRAP_DRAWS, MIN_BOOTSTRAP_DRAWS, MIN_BOOTSTRAP_RATERS
from laytheory.stats.smoothing import smooth_with_kde
from laytheory.utils.arrays import Bools, Floats, Ints
from laytheory.utils.errors import InputError, format_list, format_value
from laytheory.utils.options import format_option

_MAX_HISTOGRAM_BINS = 2_000_000


@dataclass(frozen=True)
class _RatedSituationTheory:
    """A theory whose predictions are the ratings of each situation without a cue."""

    scale: Scale
    probabilities: Floats  # [situation, emotion, level]

    inferable = ()
    rule = Mixture()
    human = Judge()

    @property
    def base_rates(self) -> Floats:
        return self.probabilities.mean(axis=0)

    def possibilities(self, situations: Sequence[Situation]) -> Possibilities:
        situation_indices = np.array([situation["index"] for situation in situations])

        def build_feelings(worlds: Ints) -> DenseFeelings:
            return DenseFeelings(
                self.probabilities[situation_indices[worlds], None], np.ones((1, 1))
            )

        return Possibilities(
            np.arange(len(situation_indices)), np.ones(len(situation_indices)), build_feelings
        )


def integrate(
    data: RatingData,
    *,
    situation: str,
    cue: str,
    rater: str,
    emotions: Sequence[str] | str | None = None,
    scale: str | Sequence[float] | None = None,
    draws: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Integration:
    """Score models of how raters combine a situation with a cue.

    Args:
        data: A path, a pandas or Polars DataFrame, or a list of either.
        situation: The column of situations, which is blank on trials that showed the cue alone.
        cue: The column of cue values, which is blank on trials that showed the situation alone.
        rater: The column of raters, who are resampled in the bootstrap.
        emotions: The columns of ratings. By default, the columns that are named after emotions.
        scale: The rating scale, such as `1..9`. By default, the range of the ratings, provided that
            every level in it occurs.
        draws: The number of bootstrap samples.
        seed: The random seed for the bootstrap and the noise ceiling.
        **options: The fields of `ReadOptions`.

    Returns:
        The scores of each model, the conflicts between the sources, and the fitted cue.

    Raises:
        InputError: If an option is invalid, the table cannot be read, the raters are too few, or a
            situation or cue value is never shown alone.
    """
    if not MIN_BOOTSTRAP_DRAWS <= draws <= MAX_BOOTSTRAP_DRAWS:
        raise InputError(
            f"expected {MIN_BOOTSTRAP_DRAWS} to {MAX_BOOTSTRAP_DRAWS:,} draws, not "
            f"{format_value(draws)}.",
            "draws",
            option="draws",
        )
    table, names, _ = load_emotions(data, emotions, [situation, cue], options, [rater])
    table = table.drop_incomplete_rows([rater])
    is_empty_trial = (encode_stimuli(table, situation)[0] < 0) & (encode_stimuli(table, cue)[0] < 0)
    table = table.drop_rows(is_empty_trial, f"{situation} and {cue} are both blank")
    situations, situation_names = encode_stimuli(table, situation)
    cues, cue_values = encode_stimuli(table, cue)
    _require_all_trial_types(situations, situation_names, situation, cues, cue)
    _require_all_trial_types(cues, cue_values, cue, situations, situation)

    ratings = np.column_stack([table.get_numbers(name) for name in names])
    if scale is None:
        declared_scale = DeclaredScale.parse(np.nanquantile(ratings, [0, 1]).tolist())
        if not np.isin(declared_scale.to_discrete_scale(names).values, ratings).all():
            raise InputError(
                f"the scale cannot be inferred, since some levels of {declared_scale} never occur. "
                f"Give {format_option('scale')}, such as 1..9.",
                option="scale",
            )
        table = table.append_notes(
            f"The scale is taken to be {declared_scale}. If it is not, give "
            f"{format_option('scale')}."
        )
    else:
        declared_scale = DeclaredScale.parse(scale)
    rating_scale = resolve_scale(declared_scale, table, names, ratings, is_discrete=False)
    level_indices = to_level_indices(rating_scale, ratings)
    trials = CueTrials(
        rating_scale, table.encode_identifiers(rater)[0], situations, cues, level_indices
    )
    if trials.unit_weights.size < MIN_BOOTSTRAP_RATERS:
        raise InputError(
            f"intervals need at least {MIN_BOOTSTRAP_RATERS} raters to resample, and the column "
            f"has {trials.unit_weights.size}.",
            rater,
        )
    if (bin_count := np.prod([*trials.shape, *rating_scale.shape])) > _MAX_HISTOGRAM_BINS:
        raise InputError(
            f"cues x situations x emotions x levels is {bin_count:,}, and the limit is "
            f"{_MAX_HISTOGRAM_BINS:,}."
        )

    rated_cue = RatedCue.fit(
        rating_scale, cue_values, trials.count_cue_only(trials.unit_weights)[0]
    )
    theory = _RatedSituationTheory(
        rating_scale, smooth_histograms(trials.count_situation_only(trials.unit_weights)[0])
    )

    def smooth_situation_ratings(weights: Floats) -> tuple[Floats, Floats]:
        probabilities = smooth_with_kde(trials.count_situation_only(weights), rating_scale.values)
        return probabilities, probabilities.mean(axis=1, keepdims=True)

    is_observed: Bools = np.any(trials.count_joint(trials.unit_weights)[0], axis=(2, 3))
    conflicts = _find_conflicts(theory, rated_cue, is_observed)
    subsets = {"all": is_observed}
    if conflicts:
        subsets["conflicting"] = np.zeros_like(is_observed)
        subsets["conflicting"][tuple(zip(*conflicts, strict=True))] = True
    indexed_situations = [{"index": index} for index in range(len(situation_names))]
    rng = np.random.default_rng(seed)
    analysis = analyze_integration(
        trials,
        rated_cue,
        StudySituations(theory, indexed_situations, smooth_situation_ratings),
        subsets,
        draws,
        rng,
    )
    trial_counts = [
        ((situations >= 0) & (cues >= 0)).sum(),
        (cues < 0).sum(),
        (situations < 0).sum(),
    ]
    summary = (
        "Trials: {:,} with both sources, {:,} with the situation alone, {:,} with the cue alone."
    )
    return Integration(
        analysis, situation_names, conflicts, table.append_notes(summary.format(*trial_counts))
    )


def _find_conflicts(
    theory: _RatedSituationTheory, cue: RatedCue, is_observed: Bools
) -> dict[tuple[int, int], tuple[str, ...]]:
    """Return the emotions on which the sources conflict, for each observed (cue, situation)."""
    evidence = [cue.build_value_evidence(value, value, theory.scale) for value in cue.values]
    conflicts = {}
    for cue_index, situation_index in np.argwhere(is_observed).tolist():
        cases = [Case({}, [evidence[cue_index]])]
        compare_sources = SourceComparator(theory, theory.probabilities[[situation_index]], cases)
        if emotions := compare_sources(0)[0].conflicts:
            conflicts[cue_index, situation_index] = emotions
    return conflicts


def _require_all_trial_types(
    codes: Ints, values: list[str], name: str, other_codes: Ints, other_name: str
) -> None:
    """Raise an InputError unless joint trials exist and each of `values` is shown alone."""
    if not ((codes >= 0) & (other_codes >= 0)).any():
        raise InputError(
            f"no trial has both {name} and {other_name}, so there is nothing to score."
        )
    if len(missing_codes := np.setdiff1d(np.arange(len(values)), codes[other_codes < 0])):
        raise InputError(
            f"no trial shows {format_list(values[code] for code in missing_codes)} alone. Leave "
            f"{other_name} blank on the trials that did not show it, or exclude these values with "
            f"{format_option('where')}.",
            name,
        )
