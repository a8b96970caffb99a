"""The fitted models of one formula, which are the input to tests, means, reports and power."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from laytheory.core.scale import Scale
from laytheory.fitting.estimates import ResponseFit
from laytheory.fitting.settings import FitSettings
from laytheory.formulas.design import INTERCEPT
from laytheory.formulas.hypotheses import HypothesisBuilder
from laytheory.formulas.model_frame import ModelFrame
from laytheory.formulas.term_coding import format_term
from laytheory.stats.wald import JointTest, WaldInference
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import format_list


@dataclass(frozen=True, repr=False, eq=False)
class FittedModels:
    """The fitted models of one formula, with one element of `fits` per response of `frame`."""

    frame: ModelFrame
    settings: FitSettings
    scale: Scale | None
    fits: list[ResponseFit]

    @property
    def named_fits(self) -> Iterator[tuple[str, ResponseFit]]:
        """The pairs of each response's name and its fit."""
        return zip(self.frame.responses, self.fits, strict=True)

    @property
    def groups(self) -> dict[str, int]:
        """The number of groups in each grouping."""
        return {block.term.name: len(block.groups) for block in self.frame.random_blocks}

    def build_hypotheses(self) -> dict[str, Floats]:
        """Return the Type III hypothesis of each term and the intercept.

        Each hypothesis has the shape `[hypothesis, column]`.
        """
        frame = self.frame
        weights = HypothesisBuilder(
            frame.design, frame.x, frame.categories, frame.boolean_expressions
        ).build_hypotheses()
        return {
            format_term(term): term_weights
            for term, term_weights in zip(frame.terms, weights, strict=True)
        }

    def compute_term_tests(self) -> list[dict[str, Any]]:
        """Return the Type III tests, omitting dropped terms and Bayesian or bootstrap fits."""
        hypotheses = self.build_hypotheses()
        hypotheses.pop(INTERCEPT, None)
        columns = {
            format_term(term): term_columns for term, term_columns in self.frame.terms.items()
        }
        return [
            {"response": response, "term": term}
            | _to_test_record(fit.inference.compute_joint_test(weights @ fit.column_transform))
            for response, fit in self.named_fits
            for term, weights in hypotheses.items()
            if isinstance(fit.inference, WaldInference)
            and fit.column_transform[columns[term]].any()
        ]

    def describe_uncentered_interactions(self) -> list[str]:
        """Return a note if a main effect is tested where an uncentered numeric predictor is 0."""
        frame, columns = self.frame, self.frame.design.columns
        uncentered: dict[str, None] = {}
        for term, term_columns in frame.terms.items():
            for variable, part in zip(term, columns[term_columns[0]].parts, strict=True):
                other_variables = set(term) - {variable}
                is_number = part.level is None and part.expression not in frame.boolean_expressions
                if (
                    is_number
                    and other_variables
                    and any(other_variables == set(other) for other in frame.terms)
                ):
                    values = frame.design.expressions[part.expression](frame.values)
                    if abs(values.mean()) > 0.1 * values.std():
                        uncentered[variable.name] = None
        if not uncentered:
            return []
        example_name = next(iter(uncentered))
        return [
            f"Terms that interact with {format_list(uncentered)} are tested where that is 0. To "
            f"test them at its mean, write center({example_name}), or C({example_name}) if its "
            "values are categories."
        ]


def _to_test_record(test: JointTest) -> dict[str, Any]:
    if test.df2 is None:
        return {"chi2": test.statistic, "df1": test.df1, "p": test.p}
    return {"f": test.statistic, "df1": test.df1, "df2": test.df2, "p": test.p}
