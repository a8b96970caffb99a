"""The bootstrap, which refits a model to samples in which every random effect varies.

Ordinal and binomial samples are simulated from the fitted model. A Gaussian sample multiplies each
rater's residuals, which include that rater's random effects, by a random sign (the wild cluster
bootstrap), and draws new random effects for every grouping that is not nested in the raters.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from laytheory.fitting.estimates import ResponseFit
from laytheory.fitting.families.ordinal import fit_simulated_study
from laytheory.fitting.fitted_models import FittedModels
from laytheory.fitting.power.population import RaterPopulation, draw_random_effects
from laytheory.fitting.response_groups import ResponseGroup, iter_response_groups
from laytheory.stats.bootstrap import BootstrapDistribution
from laytheory.stats.metrics import MIN_BOOTSTRAP_RATERS
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.model import MixedModel
from laytheory.stats.mixed.reml import MixedFit
from laytheory.stats.wald import WaldInference
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.options import format_option

_MAX_BATCH_VALUES = 10**6
_MAX_BATCH_DRAWS = 250
_MAX_STORED_VALUES = 2 * 10**8
_MAX_FAILURE_RATE = 0.1
# An ordinal sample that lacks a level of the data has other thresholds, so it is simulated again.
_MAX_ATTEMPTS_PER_DRAW = 200

# A refit is one sample's coefficients and their covariance matrix, or None if the fit failed.
type Refit = tuple[Floats, Floats] | None


def bootstrap_models(
    models: FittedModels, raters: Ints | None, draw_count: int, rng: np.random.Generator
) -> list[ResponseFit]:
    """Return each response's estimates with bootstrap standard errors and intervals.

    Args:
        raters: The rater index of each row of the frame, or None unless the family is Gaussian.
    """
    fits = list(models.fits)
    for response_group in iter_response_groups(models.frame):
        for index, response in enumerate(response_group.responses):
            fit, single_response = fits[response], response_group.select_response(index)
            with prefix_error_path("bootstrap", response_group.names[index]):
                if draw_count * len(fit.terms) ** 2 > _MAX_STORED_VALUES:
                    raise InputError(
                        f"{draw_count:,} draws of {len(fit.terms)} coefficients need too much "
                        f"memory. Give at most {_MAX_STORED_VALUES // len(fit.terms) ** 2:,}.",
                        option="bootstrap",
                    )
                if raters is None:
                    refits = _refit_cumulative(models, single_response, draw_count, rng)
                else:
                    refits = _refit_gaussian(fit, single_response, raters, draw_count, rng)
                fits[response] = _summarize_refits(fit, refits, draw_count, models.settings.level)
    return fits


def _summarize_refits(
    fit: ResponseFit, refits: Iterator[Refit], draw_count: int, level: float
) -> ResponseFit:
    successful_refits, failure_count = [], 0
    for refit in refits:
        if refit is not None:
            successful_refits.append(refit)
            continue
        failure_count += 1
        if failure_count > _MAX_FAILURE_RATE * draw_count:
            raise InputError(
                f"more than {_MAX_FAILURE_RATE:.0%} of the {draw_count:,} samples could not be "
                f"fitted. Simplify the model, or remove {format_option('bootstrap')}.",
                option="bootstrap",
            )
    assert isinstance(fit.inference, WaldInference)
    draws, covariances = map(np.array, zip(*successful_refits, strict=True))
    reference = fit.inference.covariance if fit.ml_covariance is None else fit.ml_covariance
    distribution = BootstrapDistribution(fit.inference, reference, draws, covariances)
    notes = list(fit.notes)
    if failure_count:
        notes.append(f"{failure_count:,} bootstrap samples could not be fitted and are left out.")
    coefficients = distribution.estimate_combinations(np.eye(len(fit.terms)), level)
    return replace(fit, coefficients=coefficients, inference=distribution, notes=notes)


def _refit_gaussian(
    fit: ResponseFit,
    response_group: ResponseGroup,
    raters: Ints,
    draw_count: int,
    rng: np.random.Generator,
) -> Iterator[Refit]:
    """Yield the refits of wild cluster bootstrap samples, with crossed effects redrawn."""
    is_rated = ~np.isnan(response_group.frame.y[:, response_group.responses[0]])
    raters = np.unique(raters[is_rated], return_inverse=True)[1]
    _check_raters(response_group.x, raters)
    assert fit.residual_sd is not None
    mean = response_group.x @ fit.slopes
    residuals = response_group.y[:, 0] - mean
    redrawn_effects, covariances, lost_variance = [], [], np.zeros(len(raters))
    terms = zip(
        response_group.effects, response_group.groups, fit.covariances, fit.modes, strict=True
    )
    for effects, groups, covariance, modes in terms:
        if not effects.is_constant_within_groups(raters):
            redrawn_effects.append(effects)
            covariances.append(covariance)
            residuals -= np.vecdot(effects.z, modes[groups][effects.codes])
            lost_variance += _compute_mode_variance(effects, covariance, fit.residual_sd)

    batch_size = int(np.clip(_MAX_BATCH_VALUES // len(raters), 1, _MAX_BATCH_DRAWS))
    for start in range(0, draw_count, batch_size):
        count = min(batch_size, draw_count - start)
        signs = rng.choice([-1.0, 1.0], (raters.max() + 1, count))
        y = mean[:, None] + signs[raters] * residuals[:, None]
        if redrawn_effects:
            y += draw_random_effects(redrawn_effects, covariances, count, rng)
            y += np.sqrt(lost_variance)[:, None] * rng.standard_normal(y.shape)
        batch = MixedFit(MixedModel(response_group.x, y, response_group.effects))
        for index, converged in enumerate(batch.converged):
            yield (batch.coefficients[index], batch.covariance[index]) if converged else None


def _compute_mode_variance(
    effects: RandomEffects, covariance: Floats, residual_sd: float
) -> Floats:
    """Return each row's residual variance that subtracting this term's modes removes."""
    inflation = (
        np.eye(effects.width) + covariance @ effects.sum_by_group(effects.z) / residual_sd**2
    )
    conditional = np.linalg.solve(inflation, covariance[None])[effects.codes]
    return np.maximum(np.einsum("ri,rij,rj->r", effects.z, conditional, effects.z), 0)


def _check_raters(x: Floats, raters: Ints) -> None:
    """Raise an InputError if the raters are too few, or one rater alone determines a term."""
    if (rater_count := int(raters.max()) + 1) < MIN_BOOTSTRAP_RATERS:
        raise InputError(
            f"{rater_count} raters are too few to resample: at least {MIN_BOOTSTRAP_RATERS} are "
            f"needed. Name another column with {format_option('rater')}, or remove "
            f"{format_option('bootstrap')}.",
            option="rater",
        )
    basis = np.linalg.qr(x).Q
    if np.linalg.eigvalsh(RandomEffects(raters, basis).sum_by_group(basis)).max() > 1 - 1e-9:
        raise InputError(
            "a term has data from only one rater, so its error cannot be resampled. "
            f"Drop the term, or remove {format_option('bootstrap')}.",
            option="bootstrap",
        )


def _refit_cumulative(
    models: FittedModels, response_group: ResponseGroup, draw_count: int, rng: np.random.Generator
) -> Iterator[Refit]:
    """Yield the refits of parametric bootstrap samples of an ordinal or binomial model."""
    response, settings = response_group.responses[0], models.settings
    population = RaterPopulation.from_fit(models, response)
    used_levels = models.fits[response].used_levels
    use_laplace = settings.uses_laplace(response_group.frame)
    for _ in range(draw_count):
        for _ in range(_MAX_ATTEMPTS_PER_DRAW):
            y = population.simulate_ratings(
                response_group.x, response_group.effects, 1, rng, response_group.trials
            )[:, 0]
            if used_levels is None or len(np.unique(y)) == len(used_levels):
                break
        else:
            raise InputError(
                "some levels of the scale are too rare to occur in every sample. "
                f"Merge those levels, or remove {format_option('bootstrap')}.",
                option="bootstrap",
            )
        study = response_group.x, y, response_group.effects, response_group.trials
        refit = fit_simulated_study(*study, settings.is_ordinal, settings.link, use_laplace, "wald")
        yield None if refit is None else (refit.coefficients, refit.covariance)
