"""Principal component analysis."""

from typing import NamedTuple

import numpy as np

from laytheory.utils.arrays import Floats


class PrincipalComponents(NamedTuple):
    """The components' `sd[component]`, `loadings[variable, component]` and row `scores`."""

    sd: Floats
    loadings: Floats
    scores: Floats

    @property
    def proportion(self) -> Floats:
        return self.sd**2 / (self.sd**2).sum()


def compute_principal_components(values: Floats) -> PrincipalComponents:
    """Return the principal components of the covariance of `values[row, variable]`.

    Signs are chosen so that the first variable's loadings are non-negative.
    """
    centered = values - values.mean(0)
    variances, loadings = np.linalg.eigh(centered.T @ centered / len(values))
    loadings = (loadings * np.where(loadings[0] < 0, -1, 1))[:, ::-1]
    return PrincipalComponents(
        np.sqrt(np.maximum(variances[::-1], 0)), loadings, centered @ loadings
    )
