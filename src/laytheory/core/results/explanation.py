"""The result of `explain`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from laytheory.core.appraisals import Glossary
from laytheory.core.marginals import (
    Marginal,
    Marginals,
    VariableMeans,
    compute_variable_means,
    marginalize_candidates,
)
from laytheory.core.results.reasons import Reason, format_reasons, serialize_reasons
from laytheory.core.results.result import Result, format_notes
from laytheory.core.results.sources import (
    EvidenceSource,
    format_sources,
    has_conflict,
    serialize_sources,
)
from laytheory.utils.display import DisplayPart, TextTable, format_mapping, render_bar

_MAX_DISPLAYED_EXPLANATIONS = 40
_MAX_DISPLAYED_VALUES = 5
_MIN_DESCRIBED_CHANGE = 0.25  # A smaller change of a mean gets no label.


class Candidate(NamedTuple):
    """One assignment of values to the unknown variables, with its probability.

    Attributes:
        values: The value of each unknown variable.
        prior: The probability before the cues and the specified outcomes.
        posterior: The probability given the cues and the specified outcomes.
        by_cue: The posterior given each cue alone, in the order of the cues.
    """

    values: dict[str, Any]
    prior: float
    posterior: float
    by_cue: list[float]


class MotiveEstimate(NamedTuple):
    """The mean of a belief or desire: a priori, given the actions, and also given the cues."""

    before: float
    given_actions: float
    after: float


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """The posterior over what happened, given how a person appears to feel.

    Attributes:
        explanations: Each assignment of the unknown variables, with its prior and posterior.
        mind: The estimate of each belief and desire, if the theory has any.
        reasons: Descriptions of the most probable worlds, if the theory provides them.
        notes: Notes on the inputs and the result.
        glossary: The labels and definitions of the appraisals and motives.
        joint: The explanations, subdivided by every other uncertain fact, such as a world's hidden
            state.
        why: Sentences on how the observations changed the belief, if the theory provides them.
    """

    explanations: list[Candidate]
    mind: dict[str, MotiveEstimate]
    reasons: list[Reason]
    notes: list[str]
    glossary: Glossary
    joint: list[Candidate]
    why: list[str]
    _unlisted: Marginals
    _compare_sources: Callable[[], list[EvidenceSource]]

    @property
    def best(self) -> Candidate:
        """The explanation with the highest posterior."""
        return max(self.explanations, key=lambda candidate: candidate.posterior)

    @property
    def marginals(self) -> Marginals:
        """The prior and posterior of each value, for each unknown variable."""
        listed_marginals = marginalize_candidates(self.explanations)
        joint_marginals = {
            name: distribution
            for name, distribution in marginalize_candidates(self.joint).items()
            if name not in listed_marginals
        }
        return listed_marginals | joint_marginals | self._unlisted

    @property
    def means(self) -> dict[str, VariableMeans]:
        """The prior and posterior mean of each numeric unknown that `explanations` omits."""
        return compute_variable_means(self._unlisted)

    @property
    def sources(self) -> list[EvidenceSource]:
        """The emotions predicted from the situation alone, and then from each cue alone."""
        return self._compare_sources()

    @property
    def conflict(self) -> bool:
        """Whether any two `sources` contradict each other on an emotion."""
        return has_conflict(self.sources)

    def to_data(self) -> dict[str, Any]:
        """Convert the explanation to JSON-compatible values.

        Returns:
            A dict with the keys `explanations`, `marginals`, `mind`, `sources`, `conflict` and
            `notes`, and with `means`, `joint`, `why` and `reasons` unless they are empty.
        """
        means = self.means
        return {
            "explanations": [candidate._asdict() for candidate in self.explanations],
            "marginals": {
                name: [marginal._asdict() for marginal in distribution]
                for name, distribution in self.marginals.items()
            },
            **({"means": {name: mean._asdict() for name, mean in means.items()}} if means else {}),
            "mind": {name: estimate._asdict() for name, estimate in self.mind.items()},
            **self._serialize_joint_and_rationale(),
            **serialize_reasons(self.reasons),
            **serialize_sources(self.sources),
            "notes": self.notes,
        }

    def _serialize_joint_and_rationale(self) -> dict[str, Any]:
        joint = [
            {"values": candidate.values, "prior": candidate.prior, "posterior": candidate.posterior}
            for candidate in self.joint
        ]
        return {key: value for key, value in [("joint", joint), ("why", self.why)] if value}

    def to_records(self) -> list[dict[str, Any]]:
        """Convert the explanation to the rows of `to_frame`.

        Returns:
            One dict per explanation, or one per variable if every unknown is in `means`.
        """
        if self.means and not self.best.values:
            return [{"variable": name, **mean._asdict()} for name, mean in self.means.items()]
        means = {name: mean.posterior for name, mean in self.means.items()}
        return [
            {
                **candidate.values,
                **means,
                "prior": candidate.prior,
                "posterior": candidate.posterior,
            }
            for candidate in self.explanations
        ]

    def to_display_parts(self) -> list[DisplayPart]:
        """Format the explanation for display.

        Returns:
            The tables and paragraphs that are not empty, followed by the notes.
        """
        sources, marginals = self.sources, self.marginals
        means = self.means
        has_only_means = means and not self.best.values
        parts = [] if has_only_means else self._format_explanations(sources)
        categorical = {
            name: distribution for name, distribution in marginals.items() if name not in means
        }
        if len(categorical) > 1 or categorical.keys() & self._unlisted:
            parts.append(self._build_marginals_table(categorical))
        if means:
            parts.append(self._build_means_table(means))
        if self.mind:
            parts.append(self._build_mind_table())
        if self.why:
            parts.append("\n".join(["How the belief moved", *self.why]))
        parts += format_reasons(self.reasons)
        if has_conflict(sources):
            parts += format_sources(sources)
        return [*parts, *format_notes(self.notes)]

    def _format_explanations(self, sources: list[EvidenceSource]) -> list[DisplayPart]:
        displayed = self.explanations
        if len(displayed) > _MAX_DISPLAYED_EXPLANATIONS:
            ranked = sorted(displayed, key=lambda candidate: -candidate.posterior)
            displayed = ranked[:_MAX_DISPLAYED_EXPLANATIONS]
        cue_headers = [f"{cue.label} alone" for cue in sources[1:]] if len(sources) > 2 else []
        rows = [
            [
                format_mapping(candidate.values) or "as stated",
                *(f"{p:.3f}" for p in [candidate.prior, *candidate.by_cue[: len(cue_headers)]]),
                f"{candidate.posterior:.3f}",
                render_bar(candidate.posterior),
            ]
            for candidate in displayed
        ]
        header = ["explanation", "prior", *cue_headers, "posterior", ""]
        parts: list[DisplayPart] = [
            TextTable("What probably happened", header, rows, (0, len(header) - 1))
        ]
        if omitted_count := len(self.explanations) - len(displayed):
            parts.append(
                f"{omitted_count:,} less likely explanations are not shown. The JSON has them all."
            )
        return parts

    def _build_marginals_table(self, marginals: Marginals) -> TextTable:
        def format_distribution(distribution: list[Marginal]) -> str:
            ranked = sorted(distribution, key=lambda marginal: -marginal.posterior)
            return ", ".join(
                f"{'none' if value is None else value} {posterior:.0%} ({prior:.0%})"
                for value, prior, posterior in ranked[:_MAX_DISPLAYED_VALUES]
            )

        rows = [
            [name, format_distribution(distribution)] for name, distribution in marginals.items()
        ]
        header = ["variable", "likeliest values, with their priors in brackets"]
        return TextTable("Each unknown on its own", header, rows, (0, 1))

    def _build_means_table(self, means: dict[str, VariableMeans]) -> TextTable:
        rows = []
        for name in sorted(means, key=lambda name: -round(abs(means[name].change), 2)):
            mean, appraisal = means[name], self.glossary.appraisal(name)
            change_label = (
                appraisal.as_driver(mean.change)
                if abs(mean.change) >= _MIN_DESCRIBED_CHANGE
                else ""
            )
            cells = f"{mean.prior:.2f}", f"{mean.posterior:.2f}", f"{mean.change:+.2f}"
            rows.append([appraisal.label, *cells, change_label])
        header = ["mean of", "prior", "posterior", "change", "more likely that"]
        return TextTable("How they probably see it", header, rows, (0, 4))

    def _build_mind_table(self) -> TextTable:
        header = ["", "anyone", "given the actions", "and the cues"]
        rows = [
            [self.glossary.motive(name).label, *(f"{value:.2f}" for value in estimate)]
            for name, estimate in self.mind.items()
        ]
        definitions = [self.glossary.motive(name).definition for name in self.mind]
        if any(definitions):
            header.append("meaning")
            rows = [[*row, definition] for row, definition in zip(rows, definitions, strict=True)]
        return TextTable("What they probably want and believe", header, rows, (0, 4))
