"""Fitting of the default and transfer readouts: first the means, then the distributions."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from laytheory.readouts.particles import AnchoredRegression
from laytheory.readouts.sliders import TILT_STEP, TILTS, distribute_to_nodes, locate_between_nodes
from laytheory.theories.game.readout import EMOTIONS, SCALE
from laytheory.theories.game.relative_appraisals import RELATIVE_APPRAISALS
from laytheory.training.game.cells import RatedCells, compute_feature_sds
from laytheory.utils.arrays import Floats, log_softmax, logistic, normalize, softmax

_RIDGE_PER_TRIAL = 0.011
_SIGNED_RIDGE = 30.0
STYLE_COUNT = 8
_PARTICLE_COUNT = 32
_MAX_ITERATIONS = 120
# This change of tilt moves a mid-scale mean about as far as a change of one logit.
_TILT_PER_LOGIT = 4.0
_SPREAD_PENALTY, _STYLE_BIAS_PENALTY = 0.005, 0.0005

# These relative appraisals raise (+) or lower (-) each emotion, and the others have no effect. The
# table is model-written, from appraisal theory. The effect of `stake` is unconstrained.
EFFECT_SIGNS = {
    "joy excitement": "+gain +better_than_expected -shortfall",
    "amusement": "+gain -frustration",
    "relief": "+gain +better_than_expected -frustration",
    "pride": "+gain -frustration -wrongdoing",
    "gratitude": "+gain +kindness_received -mistreatment -wrongdoing",
    "respect": "+kindness_received -frustration -wrongdoing",
    "annoyance": "+frustration",
    "fury contempt disgust": "+frustration +mistreatment +disadvantage",
    "disappointment devastation": "+shortfall -better_than_expected",
    "regret": "+shortfall -better_than_expected",
    "envy": "+disadvantage",
    "guilt": "+wrongdoing +shortfall",
    "embarrassment": "+shortfall +wrongdoing",
    "surprise": "+unexpectedness",
    "confusion": "+unexpectedness +frustration",
    "sympathy": "+advantage +kindness_shown -frustration",
}
# No rated outcome has these appraisals, so their effects on the logit are set by design.
UNRATED_EFFECTS = {
    "no_choice": {"regret": -2.5, "guilt": -2.5, "embarrassment": -2.5, "pride": -1.0},
    "no_opponent_choice": {"gratitude": -2.5, "fury": -2.5, "respect": -2.0, "contempt": -2.0}
    | {"surprise": -1.5, "confusion": -1.0, "disgust": -1.0, "relief": -0.5},
    "missed_chance": {"regret": 1.2, "embarrassment": 0.4},
    "spared": {"relief": 1.0},
    "privacy": {"embarrassment": -1.5},
}
# Every listed effect has at least this size, so that the orderings it implies hold in any game.
_MIN_EFFECT = 0.1


def fit_means(cells: RatedCells) -> AnchoredRegression:
    """Fit a ridge logistic regression of each emotion's cell means, with a placeholder spread."""
    sd = compute_feature_sds(cells.mean_features)
    shape = len(EMOTIONS), len(sd)
    unbounded = np.full(shape, np.inf)
    ridge = _RIDGE_PER_TRIAL * len(cells.cell_indices)
    return _fit_bounded_regression(cells, sd, np.zeros(shape), -unbounded, unbounded, ridge)


def fit_signed_means(cells: RatedCells, typical_effect: float) -> AnchoredRegression:
    """Fit like `fit_means`, with `EFFECT_SIGNS` enforced and shrinkage to `typical_effect`."""
    signs = np.zeros((len(EMOTIONS), len(RELATIVE_APPRAISALS)))
    for emotions, effects in EFFECT_SIGNS.items():
        for emotion in emotions.split():
            for effect in effects.split():
                index = EMOTIONS.index(emotion), RELATIVE_APPRAISALS.index(effect[1:])
                signs[index] = 1 if effect[0] == "+" else -1
    low = np.select([signs > 0, signs < 0], [_MIN_EFFECT, -np.inf], 0.0)
    high = np.select([signs > 0, signs < 0], [np.inf, -_MIN_EFFECT], 0.0)
    stake_index = RELATIVE_APPRAISALS.index("stake")
    low[:, stake_index], high[:, stake_index] = -np.inf, np.inf
    for appraisal, sizes in UNRATED_EFFECTS.items():
        for emotion, size in sizes.items():
            index = EMOTIONS.index(emotion), RELATIVE_APPRAISALS.index(appraisal)
            low[index] = high[index] = size
    prior = np.clip(typical_effect * signs, low, high)
    return _fit_bounded_regression(
        cells, np.ones(len(RELATIVE_APPRAISALS)), prior, low, high, _SIGNED_RIDGE
    )


def _fit_bounded_regression(
    cells: RatedCells, sd: Floats, prior: Floats, low: Floats, high: Floats, ridge: float
) -> AnchoredRegression:
    """Fit slopes from `low` to `high` on features divided by `sd`, shrunk toward `prior`."""
    center = cells.mean_features.mean(axis=0)
    x = np.column_stack([np.ones(len(cells.mean_features)), (cells.mean_features - center) / sd])
    counts, means = cells.human_ratings.counts, cells.human_ratings.means
    prior, penalty = np.pad(prior, ((0, 0), (1, 0))), ridge * (np.arange(x.shape[1]) > 0)

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        weights = parameters.reshape(prior.shape)
        logits, penalty_gradient = x @ weights.T, penalty * (weights - prior)
        log_loss = (counts * (np.logaddexp(0, logits) - means * logits)).sum()
        loss = log_loss + (penalty_gradient * (weights - prior)).sum() / 2
        return loss, ((counts * (logistic(logits) - means)).T @ x + penalty_gradient).ravel()

    bounds = (
        np.pad(bound, ((0, 0), (1, 0)), constant_values=fill_value).ravel()
        for bound, fill_value in [(low, -np.inf), (high, np.inf)]
    )
    solution = minimize(
        compute_loss,
        prior.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=list(zip(*bounds, strict=True)),
        options={"ftol": 1e-13, "maxiter": 2000},
    )
    weights = solution.x.reshape(prior.shape)
    slopes = weights[:, 1:] / sd
    default_styles = np.ones(1), np.zeros((1, len(SCALE.levels))), np.zeros((1, len(EMOTIONS)))
    return AnchoredRegression(
        cells.feature_set, center, weights[:, 0], slopes, np.zeros_like(slopes), *default_styles
    )


def fit_spread(
    readout: AnchoredRegression, cells: RatedCells, tied: bool = False
) -> AnchoredRegression:
    """Fit the rating styles and the particles' tilts by the likelihood of whole trials.

    The model is a mixture over styles and particles. Its own means are discarded afterward, because
    the regression's means generalize better.

    Args:
        readout: The regression of the means.
        cells: The rated cells.
        tied: Whether the tilts are proportional to the slopes of `readout`, so that only the styles
            are fitted.
    """
    particles = cells.resample_particles(_PARTICLE_COUNT)
    tied_spread = tied * _TILT_PER_LOGIT * readout.slopes
    offsets = (particles - cells.mean_features[:, None]) @ tied_spread.T
    if tied:
        particles = np.broadcast_to(cells.mean_features[:, None], particles.shape)
    sd = compute_feature_sds(particles)
    x = (particles - particles.mean(axis=(0, 1))) / sd
    x = np.concatenate([np.ones((*x.shape[:2], 1)), x], axis=2)
    levels, emotion_count = SCALE.values, len(EMOTIONS)
    ratings, is_filled = cells.pad_by_cell(cells.trials.ratings)
    histograms, _ = cells.pad_by_cell(np.eye(len(levels))[cells.trials.levels].sum(axis=1))
    trial_count = is_filled.sum()

    extremity = np.linspace(-2, 2, STYLE_COUNT)[:, None] * (4 * (levels - 0.5) ** 2 - 0.5)
    initial_parts = [
        np.zeros((x.shape[2], emotion_count)),
        np.random.default_rng(0).normal(0, 0.1, (STYLE_COUNT, emotion_count)),
        np.log(normalize(histograms.sum(axis=(0, 1)) + 1)) + extremity,
        np.zeros(STYLE_COUNT),
    ]
    part_sizes = [part.size for part in initial_parts]
    # The optimizer converges much faster in units of these approximate standard errors.
    units = np.repeat([1, 3, 3, 1], part_sizes)
    penalty = _SPREAD_PENALTY * (np.arange(x.shape[2]) > 0)[:, None]

    def unpack_parameters(parameters: Floats) -> list[Floats]:
        """Return the tilt weights, style biases, log histograms and style logits."""
        parts = np.split(parameters * units, np.cumsum(part_sizes)[:-1])
        return [
            part.reshape(template.shape)
            for part, template in zip(parts, initial_parts, strict=True)
        ]

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        weights, style_biases, log_histograms, logits = unpack_parameters(parameters)

        # Tabulate each style's log normalizer on the grid of tilts, and interpolate it.
        table = log_histograms[:, None] + TILTS[:, None] * levels  # [style, node, level]
        normalizers = (table - log_softmax(table))[..., 0]
        tilts = x @ weights + offsets  # [cell, particle, emotion]
        positions = np.clip(
            (tilts + style_biases[:, None, None] - TILTS[0]) / TILT_STEP, 0, len(TILTS) - 1
        )
        lower_indices, upper_weights = locate_between_nodes(positions)
        lower_indices += (np.arange(STYLE_COUNT) * len(TILTS))[:, None, None, None]
        increments = np.diff(normalizers, append=0).take(lower_indices)
        interpolated_normalizers = normalizers.take(lower_indices) + upper_weights * increments
        row_normalizers = interpolated_normalizers.sum(-1).transpose(1, 0, 2)

        # Compute each trial's likelihood, and its posterior over styles and particles.
        style_scores = (
            histograms @ log_histograms.T + ratings @ style_biases.T + log_softmax(logits)
        )
        log_joint = (
            style_scores[..., None] + (ratings @ tilts.mT)[:, :, None] - row_normalizers[:, None]
        )
        log_max = log_joint.max(axis=(2, 3), keepdims=True)
        responsibilities = np.exp(log_joint - log_max)  # [cell, slot, style, particle]
        total = responsibilities.sum(axis=(2, 3), keepdims=True)
        trial_log_likelihoods = is_filled * (np.log(total) + log_max)[..., 0, 0]
        histogram_log_prior = 0.5 * log_softmax(log_histograms).sum()
        log_likelihood = trial_log_likelihoods.sum() + histogram_log_prior
        responsibilities *= is_filled[..., None, None] / total

        # Each gradient is an observed statistic minus its expectation, plus the prior's gradient.
        style_posterior = responsibilities.sum(axis=3)
        mass = responsibilities.sum(axis=1).transpose(1, 0, 2)[..., None]
        expected_ratings = mass * increments / TILT_STEP
        node_mass = distribute_to_nodes(
            positions.reshape(STYLE_COUNT, -1),
            np.broadcast_to(mass, positions.shape).reshape(STYLE_COUNT, -1),
        )
        tilt_gradient = responsibilities.sum(axis=2).mT @ ratings - expected_ratings.sum(axis=0)
        weight_gradient = (
            np.tensordot(x, tilt_gradient, axes=((0, 1), (0, 1)))
            - 2 * trial_count * penalty * weights
        )
        bias_gradient = (
            np.tensordot(style_posterior, ratings, axes=((0, 1), (0, 1)))
            - expected_ratings.sum(axis=(1, 2))
            - 2 * trial_count * _STYLE_BIAS_PENALTY * style_biases
        )
        histogram_gradient = (
            np.tensordot(style_posterior, histograms, axes=((0, 1), (0, 1)))
            - (node_mass[:, None] @ softmax(table))[:, 0]
            + 0.5 * (1 - len(levels) * softmax(log_histograms))
        )
        logit_gradient = style_posterior.sum(axis=(0, 1)) - trial_count * softmax(logits)
        gradients = [weight_gradient, bias_gradient, histogram_gradient, logit_gradient]
        flat_gradient = np.concatenate([gradient.ravel() for gradient in gradients])
        loss = (
            (penalty * weights**2).sum()
            + _STYLE_BIAS_PENALTY * (style_biases**2).sum()
            - log_likelihood / trial_count
        )
        return loss, -flat_gradient * units / trial_count

    initial = np.concatenate([part.ravel() for part in initial_parts]) / units
    solution = minimize(
        compute_loss, initial, jac=True, method="L-BFGS-B", options={"maxiter": _MAX_ITERATIONS}
    )
    weights, style_biases, log_histograms, logits = unpack_parameters(solution.x)
    style_weights = softmax(logits)
    return replace(
        readout,
        spread=tied_spread if tied else weights[1:].T / sd,
        shares=style_weights,
        shapes=log_softmax(log_histograms),
        leanings=style_biases,
    )
