"""The members of `Fit` that a report reads. `Fit` imports the reports, so they cannot import it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from laytheory.fitting.estimates import ResponseFit
from laytheory.fitting.inference.contrasts import NamedContrasts
from laytheory.fitting.inference.likelihood_ratio import LikelihoodRatio
from laytheory.fitting.inference.marginal_means import MarginalMeans
from laytheory.fitting.settings import FitSettings
from laytheory.formulas.model_frame import ModelFrame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ReportableFit(Protocol):
    """A fit that can be reported. `Fit` documents each member."""

    @property
    def frame(self) -> ModelFrame: ...
    @property
    def settings(self) -> FitSettings: ...
    @property
    def fits(self) -> Sequence[ResponseFit]: ...
    @property
    def named_fits(self) -> Iterator[tuple[str, ResponseFit]]: ...
    @property
    def groups(self) -> dict[str, int]: ...
    @property
    def rows(self) -> int: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def added_means(self) -> Sequence[MarginalMeans]: ...
    @property
    def added_test(self) -> LikelihoodRatio | None: ...
    def means(self, factors: str, contrasts: NamedContrasts | None = None) -> MarginalMeans: ...
    def plot(self) -> Figure: ...
    def to_data(self) -> dict[str, Any]: ...
