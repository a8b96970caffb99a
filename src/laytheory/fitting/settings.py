"""The validated options of a fit, and the dispatch to each model family."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field

from laytheory.core.scale import Scale
from laytheory.core.scale_parsing import DeclaredScale
from laytheory.fitting.estimates import ResponseFit
from laytheory.fitting.families.bayesian import fit_bayes
from laytheory.fitting.families.binomial import encode_binary_responses, require_binary_responses
from laytheory.fitting.families.gaussian import fit_gaussian, fit_with_backward_selection
from laytheory.fitting.families.ordinal import (
    can_use_quadrature,
    fit_binomial_responses,
    fit_ordinal_responses,
)
from laytheory.fitting.rating_loader import resolve_scale
from laytheory.fitting.response_groups import ResponseGroup, iter_response_groups
from laytheory.formulas.model_frame import ModelFrame, build_model_frame
from laytheory.formulas.parser import Formula
from laytheory.tabular.ratings import Ratings
from laytheory.utils.errors import InputError, format_unknown_name, format_value
from laytheory.utils.options import format_option
from laytheory.utils.parallel import limit_blas_threads

SIGNIFICANCE_TESTS = ("satterthwaite", "wald")
_VALID_VALUES = {
    "family": ("gaussian", "ordinal", "binomial"),
    "link": ("logit", "probit"),
    "method": ("reml", "ml", "bayes", "laplace"),
    "test": SIGNIFICANCE_TESTS,
}
_GAUSSIAN_METHOD_LABELS = {"reml": "REML", "ml": "ML", "bayes": "Bayes"}
_BINARY_SCALE = DeclaredScale.parse("0..1")


@dataclass(frozen=True)
class FitSettings:
    """The options of `fit` that select a model and its estimation method.

    Ordinal and binomial models use maximum likelihood, even under the default `method` of `reml`.
    """

    family: str = "gaussian"
    link: str = "logit"
    method: str = "reml"
    declared_scale: DeclaredScale | None = None
    level: float = 0.95
    priors: Mapping[str, str] = field(default_factory=dict)
    select: bool = False
    test: str = "satterthwaite"

    def __post_init__(self) -> None:
        for name, choices in _VALID_VALUES.items():
            if getattr(self, name) not in choices:
                message = format_unknown_name(name, getattr(self, name), choices)
                raise InputError(message, option=name)
        if not 0 < self.level < 1 - 1e-12:
            raise InputError(
                f"{format_value(self.level)} must be between 0 and 1, such as 0.95.",
                "level",
                option="level",
            )
        self._validate_combination()

    def _validate_combination(self) -> None:
        """Raise an InputError if the options, each of which is valid, are incompatible."""
        if self.is_bayes and not self.is_gaussian:
            raise InputError(
                f"the {self.family} family has no Bayesian fit. Remove "
                f"{format_option('method', 'bayes')}, or use the gaussian family.",
                option="method",
            )
        if self.is_ordinal and not self.declared_scale:
            raise InputError(
                f"an ordinal model requires {format_option('scale')}, such as 1..9.", option="scale"
            )
        if self.is_binomial and self.declared_scale not in (None, _BINARY_SCALE):
            raise InputError(
                f"a binomial model's scale is always 0..1, not {self.declared_scale}. Remove "
                f"{format_option('scale')}.",
                option="scale",
            )
        if self.is_gaussian and (self.link != "logit" or self.method == "laplace"):
            option = "method" if self.link == "logit" else "link"
            raise InputError(
                f"{format_option(option, getattr(self, option))} requires "
                f"{format_option('family', 'ordinal')} or {format_option('family', 'binomial')}.",
                option=option,
            )
        if self.priors and not self.is_bayes:
            raise InputError(
                f"{format_option('priors')} requires {format_option('method', 'bayes')}.",
                option="priors",
            )
        if self.test == "wald" and (self.is_bayes or self.select):
            conflicting_option = (
                format_option("method", "bayes") if self.is_bayes else format_option("select", True)
            )
            raise InputError(
                f"{format_option('test', 'wald')} cannot be combined with {conflicting_option}.",
                option="test",
            )
        if self.select and not self.is_reml:
            raise InputError(
                f"{format_option('select', True)} requires the gaussian family and REML, not "
                f"{self.title}.",
                option="select",
            )

    @property
    def is_gaussian(self) -> bool:
        return self.family == "gaussian"

    @property
    def is_ordinal(self) -> bool:
        return self.family == "ordinal"

    @property
    def is_binomial(self) -> bool:
        return self.family == "binomial"

    @property
    def is_bayes(self) -> bool:
        return self.method == "bayes"

    @property
    def is_reml(self) -> bool:
        return self.is_gaussian and self.method == "reml"

    @property
    def title(self) -> str:
        variant = _GAUSSIAN_METHOD_LABELS[self.method] if self.is_gaussian else self.link
        return f"{self.family} ({variant})"

    def uses_laplace(self, frame: ModelFrame) -> bool:
        """Return whether Laplace's approximation is used, and not the more exact quadrature."""
        if self.is_gaussian or not frame.random_blocks:
            return False
        return self.method == "laplace" or not can_use_quadrature(
            [block.effects for block in frame.random_blocks]
        )

    def build_frame(self, formula: Formula, table: Ratings) -> ModelFrame:
        """Build the model frame of `formula`, checking its responses against the family."""
        if not self.is_binomial:
            if count_responses := [
                response.name for response in formula.responses if response.counts
            ]:
                raise InputError(
                    f"counts require {format_option('family', 'binomial')}, but the family is "
                    f"{self.family}. For several responses, join them with +.",
                    count_responses[0],
                    option="family",
                )
            return build_model_frame(formula, table)
        frame = build_model_frame(formula, encode_binary_responses(table, formula))
        require_binary_responses(frame)
        return frame

    def resolve_scale(self, frame: ModelFrame) -> Scale | None:
        """Return the scale of the frame's responses, or None if no scale was declared."""
        declared_scale = _BINARY_SCALE if self.is_binomial else self.declared_scale
        if declared_scale is None:
            return None
        # Proportions lie between the two levels of the binomial scale.
        y = frame.y.round() if frame.trial_counts else frame.y
        return resolve_scale(declared_scale, frame.table, frame.responses, y, not self.is_gaussian)

    def fit_responses(self, frame: ModelFrame, scale: Scale | None) -> list[ResponseFit]:
        """Return the fit of each response of `frame`, in the order of the formula."""
        fits: dict[int, ResponseFit] = {}
        for response_group in iter_response_groups(frame):
            with limit_blas_threads() if response_group.should_use_single_thread else nullcontext():
                fits.update(
                    zip(
                        response_group.responses,
                        self._fit_response_group(response_group, scale),
                        strict=True,
                    )
                )
        return [fits[response] for response in range(len(fits))]

    def _fit_response_group(
        self, response_group: ResponseGroup, scale: Scale | None
    ) -> Iterable[ResponseFit]:
        use_laplace = self.uses_laplace(response_group.frame)
        if self.is_binomial:
            return fit_binomial_responses(
                response_group, self.level, self.link, use_laplace, self.test
            )
        if scale is not None and self.is_ordinal:
            return fit_ordinal_responses(
                response_group, self.level, scale, self.link, use_laplace, self.test
            )
        if self.is_bayes:
            return fit_bayes(response_group, self.level, self.priors)
        if self.select:
            return fit_with_backward_selection(response_group, self.level)
        return fit_gaussian(response_group, self.level, self.is_reml, self.test)
