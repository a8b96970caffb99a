"""The result of `integrate`."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from laytheory.core.results.result import Result
from laytheory.cues.rated_cue import RatedCue
from laytheory.fitting.integration.analysis import MEASURES, IntegrationAnalysis
from laytheory.fitting.integration.product_rule import PUBLISHED_MODELS
from laytheory.tabular.ratings import Ratings
from laytheory.utils.arrays import compute_entropy, normalize
from laytheory.utils.display import DisplayPart, TextTable
from laytheory.utils.files import StrPath

_MAX_DISPLAYED_CONFLICTS = 15


@dataclass(frozen=True, repr=False, eq=False)
class Integration(Result):
    """The result of `integrate`, whose `to_frame()` returns each model's held-out scores.

    Attributes:
        conflicts: The emotions on which the two sources disagree, keyed by (cue, situation) index.
    """

    analysis: IntegrationAnalysis
    situations: list[str]
    conflicts: dict[tuple[int, int], tuple[str, ...]]
    table: Ratings

    @cached_property
    def cue(self) -> RatedCue:
        """The cue, with its trust fitted to the study's raters."""
        grid = self.analysis.grid
        return replace(grid.cue, trust=grid.fit_trust())

    def save(self, path: StrPath) -> None:
        """Write the cue, with its fitted trust, to `path` as JSON."""
        self.cue.save(path)

    def to_records(self) -> list[dict[str, Any]]:
        names = [
            f"{measure.lower()}{suffix}" for measure in MEASURES for suffix in ("", "_low", "_high")
        ]
        return [
            {"model": model, **dict(zip(names, scores.ravel().tolist(), strict=True))}
            for model, scores in self.analysis.held_out_scores.items()
        ]

    def entropies(self) -> dict[str, dict[str, float]]:
        """Return the entropy of each cue value and situation, in mean bits per emotion."""
        grid = self.analysis.grid
        return {
            source: dict(
                zip(names, compute_entropy(probabilities).mean(axis=1).tolist(), strict=True)
            )
            for source, names, probabilities in [
                ("cue", grid.cue.values, grid.cue.probabilities),
                ("situation", self.situations, grid.predict_without_cue()),
            ]
        }

    def conflicting_cells(self) -> list[dict[str, Any]]:
        """Return the conflicting cells, with the means of the emotion that differs most."""
        grid, means = self.analysis.grid, self.analysis.means
        scale = grid.cue.scale
        observed = normalize(grid.counts) @ scale.values
        records = []
        for cell, emotions in self.conflicts.items():
            differences = abs(means["cue"][cell] - means["situation"][cell])
            emotion_index = max(
                map(scale.emotions.index, emotions), key=lambda emotion: differences[emotion]
            )
            records.append(
                {
                    "cue": grid.cue.values[cell[0]],
                    "situation": self.situations[cell[1]],
                    "emotions": list(emotions),
                    "widest": scale.emotions[emotion_index],
                    "means": {name: float(means[name][cell][emotion_index]) for name in means}
                    | {
                        "people": float(observed[cell][emotion_index])
                        if grid.counts[cell][emotion_index].any()
                        else None
                    },
                }
            )
        return sorted(
            records, key=lambda row: -abs(row["means"]["cue"] - row["means"]["situation"])
        )

    def to_data(self) -> dict[str, Any]:
        analysis = self.analysis
        return {
            "rows": len(self.table),
            "models": self.to_records(),
            "ceiling": dict(zip(["r", "rmse"], analysis.noise_ceiling, strict=True)),
            "as_published": [
                {"subset": subset, "model": model}
                | {
                    measure.lower(): analysis.get_score(measure, subset, model).tolist()
                    for measure in MEASURES
                }
                for subset in analysis.subsets
                for model in PUBLISHED_MODELS
            ],
            "trust": asdict(self.cue.trust),
            "entropy": self.entropies(),
            "conflicts": self.conflicting_cells(),
            "understood": self.table.notes,
        }

    def to_display_parts(self) -> list[DisplayPart]:
        analysis = self.analysis
        held_out_rows = [
            [model, *map(_format_interval, scores)]
            for model, scores in analysis.held_out_scores.items()
        ]
        held_out_rows.append(
            ["noise ceiling", *(f"{score:.3f}" for score in analysis.noise_ceiling)]
        )
        published_rows = [
            [
                subset,
                model,
                *(
                    _format_interval(analysis.get_score(measure, subset, model))
                    for measure in MEASURES
                ),
            ]
            for subset in analysis.subsets
            for model in PUBLISHED_MODELS
        ]
        entropy_rows = [
            [source, name, f"{bits:.2f}"]
            for source, bits_by_name in self.entropies().items()
            for name, bits in bits_by_name.items()
        ]
        parts: list[DisplayPart] = [
            "\n".join(self.table.notes),
            TextTable(
                "Held out, against raw means, with 95% intervals",
                ["model", *MEASURES],
                held_out_rows,
                (0, 1, 2),
            ),
            TextTable(
                "As in Ong et al. (2015): bootstrap medians against smoothed means",
                ["cells", "model", *MEASURES],
                published_rows,
                (0, 1),
            ),
            TextTable(
                "Entropy of each source alone", ["source", "value", "bits"], entropy_rows, (0, 1)
            ),
        ]
        cells, mean_names = self.conflicting_cells(), ["cue", "situation", "mixture", "people"]
        rows = [
            [cell["cue"], cell["situation"], cell["widest"]]
            + [
                "" if cell["means"][name] is None else f"{cell['means'][name]:.2f}"
                for name in mean_names
            ]
            for cell in cells[:_MAX_DISPLAYED_CONFLICTS]
        ]
        header = ["cue", "situation", "emotion", "cue alone", "situation alone", *mean_names[2:]]
        title = f"The sources conflict in {len(cells):,} cells, most of all in these"
        return [
            *parts,
            TextTable(title, header, rows, (0, 1, 2)) if cells else "No sources conflict.",
        ]


def _format_interval(score: Any) -> str:
    return "{:.3f} [{:.3f}, {:.3f}]".format(*score)
