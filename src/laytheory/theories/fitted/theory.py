"""A theory fitted to a user's ratings, built from its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from laytheory.core.composition import ComposedTheory
from laytheory.core.rules import Mixture
from laytheory.core.scale import Scale
from laytheory.core.scale_parsing import deserialize_scale
from laytheory.core.theory import Planner, get_merged_names
from laytheory.formulas.design import ColumnFactor, Design, DesignColumn
from laytheory.readouts.binary_choice import BinaryChoiceReadout
from laytheory.readouts.mixed import DesignRows, MixedReadout
from laytheory.stats.copula import RatingStyles
from laytheory.theories import lottery
from laytheory.theories.fitted.appraiser import FittedAppraiser
from laytheory.theories.fitted.schema import KIND, VERSION, StoredColumn, StoredTheory
from laytheory.theories.fitted.source import AppraisalSource
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.files import StrPath
from laytheory.utils.serialization import (
    build_corrupt_file_error,
    build_format_header,
    deserialize_array,
    validate_saved_content,
    write_json,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedTheory(ComposedTheory):
    """A theory that predicts a new rater's judgments from a fitted regression."""

    appraiser: FittedAppraiser
    readout: MixedReadout | BinaryChoiceReadout
    stored: StoredTheory

    @classmethod
    def from_stored(
        cls, stored: StoredTheory, source: AppraisalSource | None = None
    ) -> FittedTheory:
        """Build the theory. `source` is needed only for an appraiser that is not built in."""
        if stored_source := stored.get("appraisals_from"):
            with prefix_error_path("appraisals_from"):
                source = AppraisalSource.from_theory(
                    stored_source["theory"], stored_source["preset"], stored_source["situation"]
                )
        designs = [
            _build_design(stored["columns"]),
            *(_build_design(term["columns"]) for term in stored["random"]),
        ]
        return cls(
            appraiser=FittedAppraiser(stored["variables"], designs, stored["categories"], source),
            readout=_wrap_binary_readout(stored, _build_readout(stored, designs)),
            # Human causal judgment has been measured only on the lottery.
            human=lottery.load_theory(None).human,
            planner=Planner(merges=get_merged_names(source.appraiser) if source else ()),
            stored=stored,
        )

    @classmethod
    def from_data(cls, content: Any) -> FittedTheory:
        """Validate the `content` of a saved theory file and build the theory."""
        return cls.from_stored(validate_saved_content(KIND, VERSION, StoredTheory, content))

    @property
    def appraisals_from(self) -> str | None:
        """The name of the built-in theory that supplies appraisals, if any."""
        return self.appraiser.source.theory if self.appraiser.source else None

    @property
    def regression(self) -> MixedReadout:
        """The mixed-model readout, without any binary-choice wrapper."""
        return (
            self.readout.second_answer_readout
            if isinstance(self.readout, BinaryChoiceReadout)
            else self.readout
        )

    def to_data(self) -> dict[str, Any]:
        """Return the content of the saved theory file."""
        if self.appraiser.source and "appraisals_from" not in self.stored:
            raise InputError(
                "a theory fitted on your own appraiser cannot be saved, because a theory file "
                "cannot contain code. Fit the theory again in the program that uses it."
            )
        return {**build_format_header(KIND, VERSION), **self.stored}

    def save(self, path: StrPath) -> None:
        """Write the theory to `path` as JSON."""
        write_json(path, self.to_data())

    def __repr__(self) -> str:
        return f"<theory fitted as {self.stored['formula']}>"

    def compute_cumulative_probabilities(self, values: Mapping[str, Any], row_count: int) -> Floats:
        """Return a new rater's P(rating <= level), of shape `[row, emotion, level - 1]`.

        `values` has one array per predictor.
        """
        return self.regression.compute_cumulative(
            self.appraiser.build_design_rows(values, row_count)
        )


def _build_design(columns: list[StoredColumn]) -> Design:
    return Design(
        tuple(
            DesignColumn(column["name"], tuple(ColumnFactor(**part) for part in column["parts"]))
            for column in columns
        )
    )


def _wrap_binary_readout(
    stored: StoredTheory, readout: MixedReadout
) -> MixedReadout | BinaryChoiceReadout:
    if "answers" not in stored:
        return readout
    if readout.scale.shape != (1, 2) or len(set(stored["answers"])) < 2:
        raise build_corrupt_file_error("answers")
    return BinaryChoiceReadout(Scale.from_categories(*stored["answers"]), readout)


def _build_readout(stored: StoredTheory, designs: list[Design]) -> MixedReadout:
    fixed_design, *random_designs = designs
    scale = deserialize_scale(stored["emotions"], stored["levels"])
    emotion_count, level_count = scale.shape
    center = deserialize_array(stored["centre"], "centre", len(fixed_design.columns))
    center_by_column = dict(zip(fixed_design.names, center.tolist(), strict=True))

    def build_typical_row(design: Design) -> list[float]:
        return [
            center_by_column.get(column.name, 0.0) if column.parts else 1.0
            for column in design.columns
        ]

    random_centers = [np.array([build_typical_row(design)]) for design in random_designs]
    style_weights = np.array(stored["styles"]["shares"])
    readout = MixedReadout(
        scale=scale,
        columns=[index for index, column in enumerate(fixed_design.columns) if column.parts],
        typical_rows=DesignRows(center[None], random_centers),
        coefficients=deserialize_array(
            stored["coefficients"], "coefficients", emotion_count, len(center)
        ),
        thresholds=deserialize_array(
            stored["thresholds"], "thresholds", emotion_count, level_count - 1
        ),
        noise=deserialize_array(stored["noise"], "noise", emotion_count),
        covariances=[
            deserialize_array(
                term["covariances"], "random", emotion_count, *[len(term["columns"])] * 2
            )
            for term in stored["random"]
        ],
        link=stored["link"],
        rating_count=stored["ratings"],
        styles=RatingStyles(
            style_weights,
            deserialize_array(
                stored["styles"]["bands"], "styles", len(style_weights), emotion_count, -1
            ),
        ),
        base_rates=deserialize_array(
            stored["base_rates"], "base_rates", emotion_count, level_count
        ),
        rule=Mixture(stored["redundancy"], stored["carelessness"]),
    )
    if (np.diff(readout.thresholds) < 0).any() or (readout.noise < 1e-100).any():
        raise build_corrupt_file_error("thresholds")
    if not readout.styles.has_uniform_marginals():
        raise build_corrupt_file_error("styles")
    return readout
