"""The population of simulated raters, which is defined by one response's fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from laytheory.fitting.fitted_models import FittedModels
from laytheory.stats.cumulative import LINK_FUNCTIONS
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.theories.fitted.theory import FittedTheory
from laytheory.utils.arrays import Floats


@dataclass(frozen=True)
class RaterPopulation:
    """A model in which a rating is x . slopes + random effects + noise.

    Attributes:
        covariances: The covariance matrix of each random term, of shape `[effect, effect]`.
        thresholds: The cut points between levels, or None for a Gaussian model.
    """

    family: str
    link: str
    slopes: Floats
    covariances: Sequence[Floats]
    residual_sd: float
    thresholds: Floats | None

    @classmethod
    def from_fit(cls, models: FittedModels, response_index: int) -> RaterPopulation:
        """Return the population that the fit of one response describes."""
        fit, settings = models.fits[response_index], models.settings
        return cls(
            family=settings.family,
            link=settings.link,
            slopes=fit.slopes,
            covariances=fit.covariances,
            residual_sd=fit.residual_sd or 1.0,
            thresholds=fit.thresholds,
        )

    @classmethod
    def from_theory(cls, theory: FittedTheory, response_index: int) -> RaterPopulation:
        """Return the population that one response of a fitted theory describes."""
        readout = theory.regression
        thresholds = readout.thresholds[response_index]
        # A saved theory does not record its family, but only a Gaussian model estimates its noise.
        is_gaussian = readout.noise[response_index] != 1
        discrete_family = "binomial" if np.array_equal(thresholds, [0]) else "ordinal"
        return cls(
            family="gaussian" if is_gaussian else discrete_family,
            link=readout.link,
            slopes=readout.coefficients[response_index],
            covariances=[covariances[response_index] for covariances in readout.covariances],
            residual_sd=float(readout.noise[response_index]),
            thresholds=None if is_gaussian else thresholds,
        )

    def scale_term_effect(
        self, hypotheses: Sequence[Floats], term_index: int, factor: float
    ) -> RaterPopulation:
        """Multiply one term's Type III effect by `factor`, leaving the others unchanged."""
        change = [
            (factor - 1) * weights @ self.slopes if index == term_index else np.zeros(len(weights))
            for index, weights in enumerate(hypotheses)
        ]
        shift = np.linalg.lstsq(np.vstack(hypotheses), np.concatenate(change))[0]
        return replace(self, slopes=self.slopes + shift)

    def simulate_ratings(
        self,
        x: Floats,
        effects: Sequence[RandomEffects],
        study_count: int,
        rng: np.random.Generator,
        trials: Floats | None = None,
    ) -> Floats:
        """Return ratings or level indices, of shape `[row, study]`, with new groups per study.

        With `trials[row]`, a binomial model returns the proportions of successes.
        """
        latent = np.tile((x @ self.slopes)[:, None], study_count)
        latent += draw_random_effects(effects, self.covariances, study_count, rng)
        if self.thresholds is None:
            return latent + rng.normal(0, self.residual_sd, latent.shape)
        if trials is not None:
            sizes = trials.astype(np.int64)[:, None]
            return rng.binomial(sizes, LINK_FUNCTIONS[self.link].cdf(latent)) / sizes
        latent += LINK_FUNCTIONS[self.link].quantile(rng.random(latent.shape))
        return np.searchsorted(self.thresholds, latent) * 1.0


def draw_random_effects(
    effects: Sequence[RandomEffects],
    covariances: Sequence[Floats],
    study_count: int,
    rng: np.random.Generator,
) -> Floats:
    """Return the sum of newly drawn random effects, `[row, study]`, or 0 if there are none."""
    total = np.zeros((1, 1))
    for term, covariance in zip(effects, covariances, strict=True):
        variances, axes = np.linalg.eigh(covariance)
        sds: Floats = np.sqrt(np.maximum(variances, 0))
        root = axes * sds
        draws = root @ rng.standard_normal((term.group_count, term.width, study_count))
        for z, by_group in zip(term.z.T, draws.swapaxes(0, 1), strict=True):
            total = total + z[:, None] * by_group[term.codes]
    return total
