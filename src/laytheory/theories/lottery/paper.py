"""The lottery's `paper` preset: the regression of Table A2 and the two inference rules."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, cast

import numpy as np

from laytheory.core.cases import Situation
from laytheory.core.composition import Appraised, Emotions
from laytheory.core.cue_bounds import clamp_to_source_range
from laytheory.core.evidence import CueBatch
from laytheory.core.feelings import DenseFeelings
from laytheory.core.joint_table import JointTable, Rule
from laytheory.core.notes import create_no_effect_note
from laytheory.core.scale import Scale
from laytheory.readouts.drivers import compute_linear_drivers
from laytheory.theories.lottery.appraisals import SCALE, AppraisedSpins, appraise_spins
from laytheory.theories.lottery.appraiser import build_extrapolation_notes
from laytheory.utils.arrays import Floats, Ints, Segments, log, log_softmax, logsumexp, softmax

# The regression's terms are the intercept and the first three appraisals.
TERM_COUNT = 4
PUBLISHED_ZETA = 3.2
# Beyond this magnitude a prediction changes no result, and its square loses precision.
_MAX_PREDICTION = 1e4


def build_design_matrix(spins: AppraisedSpins) -> Floats:
    """Return the intercept and all seven appraisals, of shape `[slice, term]`."""
    return np.stack([np.ones(len(spins.edge_distance)), *spins.appraisals], axis=1)


def compute_log_density(ratings: Floats, mean: Floats, sd: Floats) -> Floats:
    """Return the Gaussian log density, up to a constant that depends only on `sd`."""
    return -(((ratings - mean) / sd) ** 2) / 2


@dataclass(frozen=True)
class _PaperFeelings(DenseFeelings):
    """Gaussians discretized at the scale's levels, with the inputs of `PaperRule`.

    Attributes:
        means: The regression's predictions, of shape `[world, emotion]`, which may lie outside the
            scale.
        log_densities: The Gaussian log densities around `means`, of shape `[world, emotion,
            level]`.
        wheel_log_marginals: The log of P(level) over each world's whole wheel, of shape `[world,
            emotion, level]`.
        rating_sd: The standard deviation of the likelihood of a specified rating, of shape
            `[emotion]`.
    """

    means: Floats
    log_densities: Floats
    wheel_log_marginals: Floats
    rating_sd: Floats
    driver_values: Floats

    def drivers(self) -> Floats:
        return self.driver_values


class PaperRule:
    """Equations 3 to 5: each emotion separately, with a rated cue divided by P(level | wheel)."""

    def compute_log_likelihood(self, table: JointTable) -> Floats:
        """Return log P(cues | world), of shape `[world, 1]`."""
        feelings, cues = cast(_PaperFeelings, table.feelings), table.cues
        # Every world is paired with each cue of its case.
        pairs = Segments(cues.segments.sizes[table.segments.segment_ids])
        world_indices = pairs.segment_ids
        cue_indices = cues.segments.get_element_indices(table.segments.segment_ids)
        missing_ratings = np.full(len(SCALE.emotions), np.nan)
        ratings = np.array(
            [
                missing_ratings if evidence.ratings is None else evidence.ratings
                for evidence in cues.evidence
            ]
        )

        rating_log_ratios = compute_log_density(
            np.nan_to_num(ratings[cue_indices]), feelings.means[world_indices], feelings.rating_sd
        )
        # Like any other likelihood ratio, this one is scaled to average about 1 over the scale.
        rating_log_ratios += np.log(SCALE.span / (np.sqrt(2 * np.pi) * feelings.rating_sd))
        log_likelihood = _temper_log_ratio(rating_log_ratios, cues.strength[cue_indices])
        cue_lacks_ratings = np.array([evidence.ratings is None for evidence in cues.evidence])
        is_unrated = cue_lacks_ratings[cue_indices]
        if is_unrated.any():
            world_indices, cue_indices = world_indices[is_unrated], cue_indices[is_unrated]
            log_ratios = cues.power[cue_indices] * _compute_log_ratios(
                cues, cue_indices, feelings.wheel_log_marginals[world_indices]
            )
            log_likelihood[is_unrated] = logsumexp(
                log_softmax(feelings.log_densities[world_indices]) + log_ratios
            )
        return pairs.sum(log_likelihood.sum(-1))[:, None]

    def predict_emotions(self, table: JointTable) -> Floats:
        """Return P(level | situation, cues), of shape `[case, emotion, level]`."""
        is_informative = table.cues.is_informative.astype(float)
        informative_count = table.cues.segments.sum(is_informative)[:, None, None]
        if (informative_count <= 1).all():
            return _apply_published_rule(table)
        return np.where(
            informative_count <= 1, _apply_published_rule(table), _combine_multiple_cues(table)
        )


def _apply_published_rule(table: JointTable) -> Floats:
    """Return P(level | outcome) P(level | cue) / P(level | wheel) as `[case, emotion, level]`."""
    feelings, cues = cast(_PaperFeelings, table.feelings), table.cues
    log_prior = log(table.prior)[:, None, None]
    log_marginals = table.segments.logsumexp(log_prior + log_softmax(feelings.log_densities))
    # The paper sums over prizes before normalizing, whereas `log_marginals` sums afterward. The
    # two differ if the prize is unknown, and the divisor corrects for the difference, so that a
    # rated cue then yields its own distribution.
    paper_log_marginals = log_softmax(table.segments.logsumexp(log_prior + feelings.log_densities))
    log_divisor = (
        table.segments.logsumexp(log_prior + feelings.wheel_log_marginals)
        + log_marginals
        - paper_log_marginals
    )
    log_ratios = _compute_log_ratios(
        cues, np.arange(len(cues.evidence)), log_divisor[cues.segments.segment_ids]
    )
    return softmax(log_marginals + cues.segments.sum(log_ratios))


def _combine_multiple_cues(table: JointTable) -> Floats:
    """Return `[case, emotion, level]` distributions for cases with several cues.

    The paper showed one cue at a time, and has no rule for several. Dividing by P(level | wheel)
    once per cue would favor the levels that the wheel nearly rules out, so each cue is divided by
    its own base rates, as in the default theory.
    """
    cues = table.cues
    product = SCALE.update(table.marginals, cues.segments.sum(cues.log_ratio))
    return clamp_to_source_range(product, table.marginals, table)


def _compute_log_ratios(cues: CueBatch, cue_indices: Ints, log_divisor: Floats) -> Floats:
    """Return the log likelihood ratios of `cue_indices[pair]`, of shape `[pair, emotion, level]`.

    The distribution of a cue that people rated is divided by `log_divisor[pair]`, in log space.
    """
    is_cue_rated = np.array([evidence.measured is not None for evidence in cues.evidence])
    is_rated = is_cue_rated[cue_indices, None, None]
    measured = np.array(
        [
            evidence.ratio if evidence.measured is None else evidence.measured
            for evidence in cues.evidence
        ]
    )
    return _temper_log_ratio(
        log(measured)[cue_indices] - is_rated * log_divisor, cues.strength[cue_indices, :, None]
    )


def _temper_log_ratio(log_ratio: Floats, strength: Floats) -> Floats:
    """Return the log of `strength * ratio + (1 - strength)`."""
    return np.logaddexp(log(strength) + log_ratio, log(1 - strength))


@dataclass(frozen=True, eq=False)
class PaperReadout:
    """The paper's readout, with one linear mixed model per emotion.

    Attributes:
        coefficients: The fixed effects, of shape `[emotion, term]`.
        sd: The residual standard deviations, of shape `[emotion]`.
        rater_sd: The standard deviations of the raters' intercepts, of shape `[emotion]`.
        centre: The design row of a typical spin, of shape `[term]`, from which drivers are
            measured.
        zeta: The ratio of a specified rating's standard deviation to `sd`.
    """

    coefficients: Floats
    sd: Floats
    rater_sd: Floats
    centre: Floats
    base_rates: Floats
    zeta: float = PUBLISHED_ZETA

    scale: ClassVar[Scale] = SCALE
    rule: ClassVar[Rule] = PaperRule()

    @classmethod
    def fit(cls, situations: Sequence[Situation], ratings: Ints, raters: Ints) -> PaperReadout:
        """Fit to level indices `ratings[trial, emotion]`, with random intercepts for `raters`."""
        # The import is deferred because prediction must not load SciPy.
        from laytheory.stats.mixed.reml import fit_random_intercepts

        spins = appraise_spins(situations)
        x = build_design_matrix(spins)[spins.possible_slices, :TERM_COUNT]
        fit = fit_random_intercepts(x, SCALE.values[ratings], [raters])
        means = x @ fit.coefficients.T
        distributions = softmax(
            compute_log_density(SCALE.values, means[..., None], fit.residual_sd[:, None])
        )
        return cls(
            fit.coefficients, fit.residual_sd, fit.group_sd[:, 0], x.mean(0), distributions.mean(0)
        )

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> PaperReadout:
        """Build the readout from the content of the `paper` preset's parameter file."""
        arrays = {
            name: np.array(values) for name, values in data.items() if isinstance(values, list)
        }
        return cls(**arrays, zeta=data["zeta"])

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    def predict_means(self, x: Floats) -> Floats:
        """Map rows of `build_design_matrix` to predictions of shape `[row, emotion]`."""
        return np.clip(x[:, :TERM_COUNT] @ self.coefficients.T, -_MAX_PREDICTION, _MAX_PREDICTION)

    def read(self, appraised: Appraised) -> Emotions:
        """Predict each world's emotions as discretized Gaussians."""
        spins = appraised.detail.spins
        wheels, x = spins.wheels, build_design_matrix(spins)
        padding = ((0, 0), (0, x.shape[1] - TERM_COUNT))
        slopes = np.pad(self.coefficients, padding)[:, 1:]
        centered = np.pad(x[:, :TERM_COUNT] - self.centre, padding)[:, 1:]
        typical_means = softmax(self._compute_log_densities(self.centre[None])) @ SCALE.values

        def build_feelings(world_indices: Ints) -> _PaperFeelings:
            slices = spins.possible_slices[world_indices]
            wheel_indices, inverse_indices = np.unique(
                wheels.slices.segment_ids[slices], return_inverse=True
            )
            wheel_slices = wheels.slices.get_element_indices(wheel_indices)
            log_prior = log(wheels.probabilities[wheel_slices])[:, None, None]
            log_joint = log_prior + self._compute_log_densities(x[wheel_slices])
            log_densities = self._compute_log_densities(x[slices])
            distributions = softmax(log_densities)
            return _PaperFeelings(
                probabilities=distributions[:, None],
                traits=np.ones((1, 1)),
                means=self.predict_means(x[slices]),
                log_densities=log_densities,
                wheel_log_marginals=log_softmax(
                    Segments(wheels.slices.sizes[wheel_indices]).logsumexp(log_joint)
                )[inverse_indices],
                rating_sd=self.zeta * self.sd,
                driver_values=compute_linear_drivers(
                    centered[slices],
                    slopes,
                    distributions @ SCALE.values - typical_means,
                    SCALE.span,
                ),
            )

        unused_pointer_note = create_no_effect_note(
            "landed_at", "the paper's model leaves near misses out"
        )
        return Emotions(
            feelings=build_feelings,
            departures=dict(
                zip(appraised.appraisals, centered[spins.possible_slices].T, strict=True)
            ),
            notes=build_extrapolation_notes(spins)
            | {unused_pointer_note: ~np.isnan(wheels.landed_at)},
        )

    def _compute_log_densities(self, x: Floats) -> Floats:
        return compute_log_density(SCALE.values, self.predict_means(x)[..., None], self.sd[:, None])
