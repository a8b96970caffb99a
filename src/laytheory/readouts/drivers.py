"""Attribution of an emotion's mean to the appraisals whose weighted sum it depends on."""

import numpy as np

from laytheory.utils.arrays import Floats, divide_or_zero

# Larger terms are clipped to this size, so that their sum cannot overflow.
_MAX_TERM = 1e150
# No logit or probit moves a mean by more than this fraction of the scale per unit of intensity.
_MAX_RELATIVE_SLOPE = 0.5
_ROUNDING_TOLERANCE = 1e-9


def compute_linear_drivers(x: Floats, slopes: Floats, shift: Floats, span: float = 1.0) -> Floats:
    """Divide each mean's shift among the terms, according to their contributions to intensity.

    Args:
        x: The terms' values, of shape `[world, term]`, which are 0 in a typical situation.
        slopes: The coefficients, of shape `[emotion, term]`.
        shift: The mean minus the mean at intensity 0, of shape `[world, emotion]`.
        span: The difference between the scale's highest level and its lowest.

    Returns:
        The drivers, of shape `[world, emotion, term]`, which sum over terms to `shift`.
    """
    return apportion_shift(x[:, None] * slopes, shift, span)


def apportion_shift(terms: Floats, shift: Floats, span: float = 1.0) -> Floats:
    """Rescale `terms[world, emotion, term]` into drivers that sum to `shift[world, emotion]`.

    The drivers are proportional to the terms, unless large terms cancel. In that case both the
    terms that oppose the shift and those aligned with it are scaled down until every driver is
    within the scale's `span`.
    """
    direction = np.where(shift < 0, -1.0, 1.0)[..., None]
    magnitude = np.abs(shift)[..., None]
    signed_terms = np.clip(terms, -_MAX_TERM, _MAX_TERM, dtype=float) * direction
    aligned, opposing = np.maximum(signed_terms, 0), np.maximum(-signed_terms, 0)
    aligned_sum, opposing_sum = _sum_last_axis(aligned), _sum_last_axis(opposing)

    max_slope = _MAX_RELATIVE_SLOPE * span
    slope = (magnitude + _ROUNDING_TOLERANCE * max_slope) / (
        np.abs(aligned_sum - opposing_sum) + _ROUNDING_TOLERANCE
    )
    max_canceled = np.maximum(span - magnitude, 0) / 2
    canceled = np.minimum(opposing_sum * np.minimum(slope, max_slope), max_canceled)
    aligned_factor = divide_or_zero(magnitude + canceled, aligned_sum)
    opposing_factor = divide_or_zero(canceled, opposing_sum)
    drivers = aligned * aligned_factor - opposing * opposing_factor

    # A readout that averages over minds can shift a little against all of its terms.
    is_unexplained = aligned_sum[..., 0] == 0
    if is_unexplained.any():
        weights = np.where(opposing_sum[is_unexplained] > 0, opposing[is_unexplained], 1.0)
        drivers[is_unexplained] = magnitude[is_unexplained] * divide_or_zero(
            weights, _sum_last_axis(weights)
        )
    return drivers * direction + 0.0  # Adding 0 converts -0.0 to 0.0.


def _sum_last_axis(terms: Floats) -> Floats:
    # A product with ones is several times faster than a sum over a short last axis.
    return (terms @ np.ones(terms.shape[-1]))[..., None]
