"""The prediction from the situation alone and from each cue alone, and their conflicts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from laytheory.core.cases import Case
from laytheory.core.evidence import Evidence
from laytheory.core.scale import Scale
from laytheory.core.theory import Theory
from laytheory.utils.arrays import Bools, Floats, compute_entropy, divide_or_zero
from laytheory.utils.display import DisplayPart, TextTable

SITUATION_LABEL = "situation"

# Two sources conflict on an emotion if their probability of agreeing is below this fraction of that
# of two unrelated sources.
_CONFLICT_THRESHOLD = 0.4
_BATCH_SIZE = 128
_MIN_COVERAGE = 1e-12  # This keeps the mean entropy of an uninformative cue defined.


class EvidenceSource(NamedTuple):
    """The prediction from one source of evidence alone: the situation or one cue.

    Attributes:
        label: "situation", or the cue's label.
        scale: The emotions and their levels.
        probabilities: The distributions, of shape `[emotion, level]`.
        entropy: The mean entropy in bits of the emotions that the source covers. A source with
            lower entropy is more reliable.
        conflicts: The emotions on which another source contradicts this one.
        means: The mean of each emotion.
    """

    label: str
    scale: Scale
    probabilities: Floats
    entropy: float
    conflicts: tuple[str, ...]
    means: dict[str, float]

    def to_data(self) -> dict[str, Any]:
        return {
            "source": self.label,
            "entropy": self.entropy,
            "means": self.means,
            "conflicts": list(self.conflicts),
        }


class SourceComparator:
    """A callable that maps a case index to its sources: the situation, and then each cue.

    The sources are computed lazily, for a block of adjacent cases at a time.

    Args:
        theory: The theory that supplies the scale and the base rates.
        situation_marginals: The distributions before any cue, of shape `[case, emotion, level]`.
        cases: The cases, with their cues.
        contextual_marginals: The distributions to report for cues that need their situation, by
            case index and cue. Entropy and conflict are still computed without the situation, which
            would otherwise be compared with itself.
    """

    def __init__(
        self,
        theory: Theory,
        situation_marginals: Floats,
        cases: Sequence[Case],
        contextual_marginals: Mapping[tuple[int, Evidence], Floats] | None = None,
    ) -> None:
        self._scale, self._base_rates = theory.scale, theory.base_rates
        self._situation_marginals = situation_marginals
        self._cases = cases
        self._contextual_marginals = contextual_marginals or {}
        self._cache: dict[int, list[EvidenceSource]] = {}

    def __call__(self, case_index: int) -> list[EvidenceSource]:
        if case_index not in (cache := self._cache):
            start, cases_by_cue_count = case_index - case_index % _BATCH_SIZE, defaultdict(list)
            for index in range(start, min(start + _BATCH_SIZE, len(self._cases))):
                cases_by_cue_count[len(self._cases[index].evidence)].append(index)
            self._cache = cache = dict(
                chain.from_iterable(map(self._compare_sources, cases_by_cue_count.values()))
            )
        return cache[case_index]

    def _compare_sources(
        self, case_indices: list[int]
    ) -> Iterator[tuple[int, list[EvidenceSource]]]:
        """Yield the index and the sources of each case. The cases must have equally many cues."""
        cues_by_case = [self._cases[case_index].evidence for case_index in case_indices]
        marginals, coverage = self._stack_sources(case_indices, cues_by_case)
        entropies = self._compute_entropies(marginals, coverage).tolist()
        conflicts = self._find_conflicts(marginals).tolist()
        if self._contextual_marginals:
            self._substitute_contextual_marginals(marginals, case_indices)
        means, emotions = (marginals @ self._scale.values).tolist(), self._scale.emotions
        for row, case_index in enumerate(case_indices):
            labels = [SITUATION_LABEL, *(cue.label for cue in cues_by_case[row])]
            sources = [
                EvidenceSource(
                    label,
                    self._scale,
                    marginals[row, column],
                    entropies[row][column],
                    tuple(compress(emotions, conflicts[row][column])),
                    dict(zip(emotions, means[row][column], strict=True)),
                )
                for column, label in enumerate(labels)
            ]
            yield case_index, sources

    def _stack_sources(
        self, case_indices: list[int], cues_by_case: Sequence[Sequence[Evidence]]
    ) -> tuple[Floats, Floats]:
        """Return the marginals `[case, source, emotion, level]` and each emotion's coverage."""
        marginals = self._situation_marginals[case_indices, None]
        coverage = np.ones(marginals.shape[:-1])
        if not cues_by_case[0]:
            return marginals, coverage
        unique_cues = dict.fromkeys(chain.from_iterable(cues_by_case))
        marginals_by_cue = {cue: cue.alone(self._scale, self._base_rates) for cue in unique_cues}
        cue_marginals = [[marginals_by_cue[cue] for cue in cues] for cues in cues_by_case]
        cue_coverage = [[cue.strength + _MIN_COVERAGE for cue in cues] for cues in cues_by_case]
        return np.hstack([marginals, cue_marginals]), np.hstack([coverage, cue_coverage])

    def _compute_entropies(self, marginals: Floats, coverage: Floats) -> Floats:
        """Return the entropies `[case, source]`, averaged over emotions by their `coverage`."""
        if self._scale.exclusive:
            return compute_entropy(marginals[..., 1])
        return (compute_entropy(marginals) * coverage).sum(-1) / coverage.sum(-1)

    def _find_conflicts(self, marginals: Floats) -> Bools:
        """Return whether any source contradicts each one, of shape `[case, source, emotion]`."""
        ratios = divide_or_zero(marginals, self._base_rates)
        # The agreement of two sources is the sum over levels of p * q / base rate.
        min_agreement = [
            np.einsum("cev,cbev->cbe", source_marginals, ratios).min(axis=1)
            for source_marginals in marginals.swapaxes(0, 1)
        ]
        return np.stack(min_agreement, axis=1) < _CONFLICT_THRESHOLD

    def _substitute_contextual_marginals(self, marginals: Floats, case_indices: list[int]) -> None:
        """Overwrite, in place, the marginals of the cues that need their situation."""
        for row, case_index in enumerate(case_indices):
            for column, cue in enumerate(self._cases[case_index].evidence, start=1):
                if (case_index, cue) in self._contextual_marginals:
                    marginals[row, column] = self._contextual_marginals[case_index, cue]


def has_conflict(sources: Sequence[EvidenceSource]) -> bool:
    """Return whether any two sources contradict each other on an emotion."""
    return any(source.conflicts for source in sources)


def serialize_sources(sources: Sequence[EvidenceSource]) -> dict[str, Any]:
    """Return the `sources` and `conflict` entries of a result's JSON."""
    return {"sources": [source.to_data() for source in sources], "conflict": has_conflict(sources)}


def format_sources(sources: Sequence[EvidenceSource]) -> list[DisplayPart]:
    """Return a table that compares the sources, or no table if there are no cues."""
    if len(sources) < 2:
        return []
    means = [source.means for source in sources]
    rows = [
        [
            emotion,
            *(f"{mean[emotion]:.2f}" for mean in means),
            "conflict" if any(emotion in source.conflicts for source in sources) else "",
        ]
        for emotion in sources[0].scale.emotions
    ]
    rows.append(["entropy (bits)", *(f"{source.entropy:.2f}" for source in sources), ""])
    header = ["emotion", *(source.label for source in sources), ""]
    return [TextTable("What each source alone would say", header, rows)]
