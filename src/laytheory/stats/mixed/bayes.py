"""The exact posterior of a regression with up to two random intercepts, without sampling.

Given the sds, the coefficients are Gaussian and the marginal likelihood is in closed form. So the
posterior is a mixture over a grid of sds, which is narrowed adaptively around the posterior mass.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from laytheory.stats.mixed.model import MixedModel
from laytheory.stats.wald import CombinationEstimates
from laytheory.utils.arrays import Floats, log, logsumexp, softmax

_MAX_NATS_BELOW_PEAK = 18.0
_SD_NODE_COUNT = 41
_RATIO_NODE_COUNTS = {0: 1, 1: 61, 2: 25}
_SEARCH_NODE_COUNT = 13
_MAX_PARAMETER = 16.0
_COMBINATION_BATCH_SIZE = 50


class SdPrior(NamedTuple):
    """The density `exp(-rate * sd - (sd / width)**2 / 2)` from `low` to `high`."""

    rate: float = 0.0
    width: float = np.inf
    low: float = 0.0
    high: float = np.inf

    def compute_log_density(self, sd: Floats) -> Floats:
        """Return the unnormalized log density at `sd`."""
        is_in_support = (sd >= self.low) & (sd <= self.high)
        return np.where(is_in_support, -self.rate * sd - (sd / self.width) ** 2 / 2, -np.inf)


class RegressionPriors(NamedTuple):
    """The priors of one response's model.

    Attributes:
        mean: The prior mean of the coefficients, of shape `[term]`.
        root: A matrix of shape `[term, term]` such that the coefficients are `mean + root @ z`, for
            a standard normal `z`.
        residual: The prior on the residual sd.
        groups: The prior on each grouping's sd. None ties that sd to the residual sd.
    """

    mean: Floats
    root: Floats
    residual: SdPrior
    groups: Sequence[SdPrior | None]


@dataclass(frozen=True)
class GridPosterior:
    """A mixture over grid nodes, each with fixed sds and Gaussian coefficients.

    Attributes:
        weights: The posterior mass of each node, of shape `[ratio node, sd node]`.
        sds: The residual sd and then each grouping's sd, `[ratio node, sd node, 1 + grouping]`.
        means: The conditional means of the coefficients, of shape `[ratio node, sd node, term]`.
        axes: The independent directions of the coefficients, of shape `[ratio node, term, axis]`.
        axis_sds: The conditional sds along `axes`, of shape `[ratio node, sd node, axis]`.
    """

    weights: Floats
    sds: Floats
    means: Floats
    axes: Floats
    axis_sds: Floats

    @property
    def covariance(self) -> Floats:
        """The posterior covariance matrix of the coefficients, of shape `[term, term]`."""
        offsets = self.means - np.tensordot(self.weights, self.means, axes=2)
        between = np.tensordot(offsets * self.weights[..., None], offsets, axes=([0, 1], [0, 1]))
        weighted_variances: Floats = self.weights[..., None] * self.axis_sds**2
        axis_variances: Floats = weighted_variances.sum(axis=1)  # [ratio node, axis]
        scaled_axes: Floats = self.axes * axis_variances[:, None]
        within = np.tensordot(scaled_axes, self.axes, axes=([0, 2], [0, 2]))
        return between + within

    def estimate_combinations(self, weights: Floats, level: float) -> CombinationEstimates:
        """Return the posterior mean, sd and central interval of `weights[combination, term]`."""
        summaries = []
        for weight_batch in np.split(
            weights, range(_COMBINATION_BATCH_SIZE, len(weights), _COMBINATION_BATCH_SIZE)
        ):
            combined = replace(
                self, means=self.means @ weight_batch.T, axes=weight_batch @ self.axes
            )
            summaries.append(
                [
                    *combined._compute_coefficient_moments(),
                    *combined._compute_quantiles(_compute_tail_probabilities(level)),
                ]
            )
        mean, sd, low, high = np.hstack(summaries)
        return CombinationEstimates(estimate=mean, se=sd, low=low, high=high)

    def estimate_sds(self, level: float) -> CombinationEstimates:
        """Return the posterior mean, sd and central interval of each sd in `sds`."""
        mean, sd = self._compute_moments(self.sds, 0.0)
        low, high = self._compute_sd_quantiles(_compute_tail_probabilities(level))
        return CombinationEstimates(estimate=mean, se=sd, low=low, high=high)

    def _compute_coefficient_moments(self) -> tuple[Floats, Floats]:
        return self._compute_moments(self.means, self._compute_node_variances())

    def _compute_quantiles(self, probabilities: Floats) -> Floats:
        """Return the coefficients' quantiles, of shape `[probability, term]`.

        Newton's method runs on the probit scale, where the CDF is nearly linear.
        """
        is_relevant = self.weights > 1e-10
        weights, means = self.weights[is_relevant], self.means[is_relevant]
        sds = np.sqrt(self._compute_node_variances()[is_relevant])
        mean, sd = self._compute_coefficient_moments()
        target_z = ndtri(probabilities)[:, None]
        quantiles = mean + target_z * sd
        for _ in range(50):
            z = (quantiles[:, None] - means) / sds
            current_z = ndtri(np.clip(weights @ ndtr(z), 1e-15, 1 - 1e-15))
            slope = weights @ (np.exp(-(z**2) / 2) / sds) / np.exp(-(current_z**2) / 2)
            quantiles += np.clip((target_z - current_z) / slope, -sd / 2, sd / 2)
            if np.abs(target_z - current_z).max() < 1e-4:
                break
        return quantiles

    def _compute_sd_quantiles(self, probabilities: Floats) -> Floats:
        """Return the sds' quantiles, of shape `[probability, 1 + grouping]`.

        The mass of each node is centered on the node.
        """
        quantiles = []
        for values in self.sds.reshape(self.weights.size, -1).T:
            order = np.argsort(values)
            mass = self.weights.ravel()[order]
            quantiles.append(np.interp(probabilities, mass.cumsum() - mass / 2, values[order]))
        return np.transpose(quantiles)

    def draw_samples(self, draw_count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return independent draws of the coefficients, `[draw, term]`, and of the sds."""
        node = rng.choice(self.weights.size, draw_count, p=self.weights.ravel())
        ratio_index, sd_index = np.unravel_index(node, self.weights.shape)
        noise = self.axis_sds[ratio_index, sd_index] * rng.standard_normal(
            (draw_count, self.axes.shape[-1])
        )
        # Jitter within the node's grid cell makes the residual sd continuous.
        step = self.sds[ratio_index, 1, :1] / self.sds[ratio_index, 0, :1]
        sds = self.sds[ratio_index, sd_index] * step ** rng.uniform(-0.5, 0.5, (draw_count, 1))
        deviations = np.vecdot(self.axes[ratio_index], noise[:, None])
        return self.means[ratio_index, sd_index] + deviations, sds

    def _compute_node_variances(self) -> Floats:
        return self.axis_sds**2 @ self.axes.mT**2

    def _compute_moments(
        self, values: Floats, node_variances: Floats | float
    ) -> tuple[Floats, Floats]:
        mean = np.tensordot(self.weights, values, axes=2)
        return mean, np.sqrt(
            np.tensordot(self.weights, (values - mean) ** 2 + node_variances, axes=2)
        )


def _compute_tail_probabilities(level: float) -> Floats:
    return np.array([1 - level, 1 + level]) / 2


def integrate_posteriors(
    model: MixedModel, priors: Sequence[RegressionPriors]
) -> list[GridPosterior]:
    """Return each response's posterior, for a model whose random effects are all intercepts."""
    return [
        _PosteriorIntegrator(model, index, response_priors).compute_posterior()
        for index, response_priors in enumerate(priors)
    ]


class _PosteriorIntegrator:
    """An adaptive grid over one response's residual sd and the groupings' ratios to that sd."""

    def __init__(self, model: MixedModel, response_index: int, priors: RegressionPriors) -> None:
        self._model, self._response_index, self._priors = model, response_index, priors
        self._free_groupings = [
            index for index, prior in enumerate(priors.groups) if prior is not None
        ]
        self._inner_root = np.linalg.solve(model.term_transform, priors.root)
        self._inner_mean = (
            np.linalg.solve(model.term_transform, priors.mean)
            - model.ols_coefficients[response_index]
        )

    def compute_posterior(self) -> GridPosterior:
        free_count = len(self._free_groupings)

        def compute_profiles(nodes: Floats) -> Floats:
            log_mass = logsumexp(self._evaluate_grid(nodes)[0]).reshape(
                (nodes.shape[1],) * free_count
            )
            reduction_axes = [tuple(set(range(free_count)) - {axis}) for axis in range(free_count)]
            return np.array([log_mass.max(axis=axes) for axes in reduction_axes])

        bounds: tuple[Floats, Floats] = np.zeros(free_count), np.full(free_count, _MAX_PARAMETER)
        bounds = _narrow_intervals(compute_profiles, *bounds) if free_count else bounds
        log_weights, build_posterior = self._evaluate_grid(
            _compute_midpoints(*bounds, _RATIO_NODE_COUNTS[free_count])
        )
        return build_posterior(softmax(log_weights.ravel()).reshape(log_weights.shape))

    def _evaluate_grid(self, nodes: Floats) -> tuple[Floats, Callable[[Floats], GridPosterior]]:
        """Evaluate the posterior at every combination of `nodes[free grouping, node]`.

        Returns:
            The unnormalized log mass, of shape `[ratio node, sd node]`, and a function that builds
            the posterior from the normalized weights.
        """
        model, priors = self._model, self._priors
        grid = [axis.ravel() for axis in np.meshgrid(*nodes, indexing="ij")]
        points = model.variances.compute_points_from_sds(
            np.ones((nodes.shape[1] ** len(nodes), len(priors.groups)))
        )
        for index, values in zip(self._free_groupings, grid, strict=True):
            points[:, index] = values
        variances = [
            covariance[:, 0, 0] for covariance in model.variances.compute_covariances(points)
        ]
        ratios = np.sqrt(np.column_stack([np.ones(len(points)), *variances]))
        log_det, cholesky = model.factorize_at_points(self._response_index, points)

        # In the prior's whitened coordinates, the SVD factorizes the likelihood by axis.
        upper = cholesky[:, :-1, :-1].mT
        left, singular_values, right = np.linalg.svd(upper @ self._inner_root)
        offset = ((cholesky[:, -1, :-1] - upper @ self._inner_mean)[:, None] @ left)[:, 0]
        residual_ss = cholesky[:, -1, -1:] ** 2
        constant = np.log(np.cosh(points[:, self._free_groupings])).sum(axis=1) - log_det / 2
        # The exponent of the residual sd includes the Jacobians of the change of variables.
        exponent = model.term_count - model.row_count + 1 + len(self._free_groupings)

        def compute_log_density(log_sd: Floats) -> Floats:
            sd = np.exp(log_sd)
            total_variance = sd[..., None] ** 2 + singular_values[:, None] ** 2
            log_terms = (
                exponent * log_sd
                - residual_ss / (2 * sd**2)
                + priors.residual.compute_log_density(sd)
            )
            for index, prior in enumerate(priors.groups, 1):
                if prior is not None:
                    log_terms += prior.compute_log_density(sd * ratios[:, index, None])
            return (
                log_terms
                - (np.log(total_variance) + offset[:, None] ** 2 / total_variance).sum(-1) / 2
            )

        residual_df = model.row_count - model.term_count
        margin = 3 * np.sqrt(_MAX_NATS_BELOW_PEAK / residual_df) + 1e-3
        total_ss = residual_ss[:, 0] + (offset**2).sum(1)
        low = np.log(residual_ss[:, 0] / model.row_count) / 2 - margin
        high = np.log(total_ss / residual_df) / 2 + margin
        low, high = _narrow_intervals(
            compute_log_density, *self._clamp_to_prior_support(low, high, ratios)
        )
        log_sd = _compute_midpoints(low, high, _SD_NODE_COUNT)

        def build_posterior(weights: Floats) -> GridPosterior:
            sd = np.exp(log_sd)[..., None]
            total_variance = sd**2 + singular_values[:, None] ** 2
            axes = priors.root @ right.mT
            means = priors.mean + ((singular_values * offset)[:, None] / total_variance) @ axes.mT
            return GridPosterior(
                weights, sd * ratios[:, None], means, axes, sd / np.sqrt(total_variance)
            )

        log_factors = constant + np.log(high - low)
        return compute_log_density(log_sd) + log_factors[:, None], build_posterior

    def _clamp_to_prior_support(
        self, low: Floats, high: Floats, ratios: Floats
    ) -> tuple[Floats, Floats]:
        """Return bounds on the log residual sd that lie within every uniform prior's support."""
        min_log_sd, max_log_sd = np.full(len(low), -np.inf), np.full(len(low), np.inf)
        for ratio, prior in zip(
            ratios.T, [self._priors.residual, *self._priors.groups], strict=True
        ):
            if prior is not None:
                min_log_sd = np.maximum(min_log_sd, log(prior.low / ratio))
                max_log_sd = np.minimum(max_log_sd, np.log(prior.high / ratio))
        # Each interval is widened before clamping, so that it overlaps the support.
        widened_low: Floats = np.minimum(low - 2, max_log_sd - 2)
        widened_high: Floats = np.maximum(high, min_log_sd + 2)
        clamped_low: Floats = np.maximum(widened_low, min_log_sd)
        clamped_high: Floats = np.minimum(widened_high, max_log_sd)
        min_high: Floats = clamped_low + 1e-9
        return clamped_low, np.maximum(clamped_high, min_high)


def _compute_midpoints(low: Floats, high: Floats, node_count: int) -> Floats:
    return low[:, None] + (high - low)[:, None] * (np.arange(node_count) + 0.5) / node_count


def _narrow_intervals(
    log_density: Callable[[Floats], Floats], low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """Narrow each interval to where `log_density`, `[interval, node]`, is not negligible."""
    for _ in range(30):
        nodes = _compute_midpoints(low, high, _SEARCH_NODE_COUNT)
        log_densities = log_density(nodes)
        is_relevant = (
            log_densities >= log_densities.max(axis=1, keepdims=True) - _MAX_NATS_BELOW_PEAK
        )
        step = (high - low) / _SEARCH_NODE_COUNT
        low = np.maximum(low, np.where(is_relevant, nodes, np.inf).min(axis=1) - step)
        high = np.minimum(high, np.where(is_relevant, nodes, -np.inf).max(axis=1) + step)
        if (is_relevant.sum(axis=1) > _SEARCH_NODE_COUNT // 2).all():
            break
    return low, high
