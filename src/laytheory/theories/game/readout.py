"""The game readout, which selects a regression for each node and interpolates the results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

import numpy as np

from laytheory.core.composition import Appraised, Emotions
from laytheory.core.lexicon import GAME_EMOTIONS
from laytheory.core.rules import Mixture
from laytheory.core.scale import Scale
from laytheory.core.theory import MindTraits
from laytheory.readouts.particle_feelings import ParticleFeelings, ParticleRows
from laytheory.readouts.particles import AnchoredRegression, ParticlePrediction, ParticleRegression
from laytheory.readouts.sliders import SLIDER_LEVELS
from laytheory.theories.game.appraisals import APPRAISALS, get_appraisal_indices
from laytheory.theories.game.inference_cache import InferenceNode
from laytheory.theories.game.notes import build_extrapolation_notes
from laytheory.theories.game.situations import GameSetting
from laytheory.theories.game.worlds import TRUSTED_POT_RANGE, GameWorlds
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError

EMOTIONS = GAME_EMOTIONS
SCALE = Scale(EMOTIONS, tuple(SLIDER_LEVELS.tolist()))


@dataclass(frozen=True, eq=False)
class GameReadout:
    """A readout of 20 slider ratings from the appraisals of a game.

    Attributes:
        regressions: The regressions, by name: `full`, the name of a lesion, or `transfer` for
            unrated games.
        base_rates: The distribution in an unknown situation, of shape `[emotion, level]`.
    """

    regressions: Mapping[str, ParticleRegression]
    base_rates: Floats
    rule: Mixture = field(default_factory=Mixture)

    @property
    def scale(self) -> Scale:
        return SCALE

    def read(self, appraised: Appraised) -> Emotions:
        """Predict each world's emotions by interpolating between its nodes' predictions."""
        worlds: GameWorlds = appraised.detail
        self._require_regressions(worlds)
        predictions = [_predict_node(self, node) for node in worlds.nodes]
        drivers = np.concatenate([prediction.drivers for prediction in predictions])
        style_weights = self.regressions["full"].sliders.style_weights

        def build_feelings(world_indices: Ints) -> ParticleFeelings:
            return ParticleFeelings(
                worlds.interpolate_lazily(
                    lambda node, outcome: _compute_marginals(self, node, outcome), world_indices
                ),
                worlds.interpolate_outcomes(drivers, world_indices),
                lambda: [
                    _build_particle_rows(self, *worlds.get_exact_outcome(world))
                    for world in world_indices.tolist()
                ],
            )

        def build_mind_traits(world: int) -> MindTraits:
            players = worlds.get_exact_outcome(world)[0].players
            by_trait = {
                name: values.repeat(len(style_weights))
                for name, values in players.values_by_name.items()
            }
            return MindTraits(by_trait, np.tile(style_weights, len(players)) / len(players))

        typical = zip(appraised.appraisals.items(), self._typical_appraisals.tolist(), strict=True)
        return Emotions(
            feelings=build_feelings,
            departures={name: values - center for (name, values), center in typical},
            notes=build_extrapolation_notes(worlds.settings, worlds.setting_of_play, worlds.pots),
            means=worlds.interpolate_outcomes(
                np.concatenate([prediction.means for prediction in predictions])
            ),
            minds=build_mind_traits,
            width=len(style_weights) * len(worlds.nodes[0].population.public) * len(EMOTIONS),
            summary_width=2 * self.base_rates.size,
        )

    def get_regression(self, setting: GameSetting) -> ParticleRegression:
        """Return the regression that applies to the game and lesion of `setting`."""
        return self.regressions[(setting.lesion or "full") if setting.is_rated_game else "transfer"]

    def _require_regressions(self, worlds: GameWorlds) -> None:
        """Raise an InputError for an unrated game if there is no transfer regression."""
        is_rated = np.array([setting.is_rated_game for setting in worlds.settings])
        if "transfer" not in self.regressions and not is_rated.all():
            raise InputError(
                "the paper's model was fitted to split-or-steal, and does not apply to other "
                "games. Remove `preset: paper` to use the default model.",
                int(is_rated[worlds.setting_of_play].argmin()),
                "game",
            )

    @cached_property
    def _typical_appraisals(self) -> Floats:
        """The appraisals in the average rated situation, of shape `[appraisal]`."""
        typical = np.zeros(len(APPRAISALS))
        for name in ("transfer", "full"):
            if regression := self.regressions.get(name):
                appraisal_indices, feature_indices = np.unique(
                    get_appraisal_indices(regression.features), return_index=True
                )
                typical[appraisal_indices] = regression.centre[feature_indices]
        return typical


@lru_cache(maxsize=512)
def _predict_node(readout: GameReadout, node: InferenceNode) -> ParticlePrediction:
    """Predict the emotions for every outcome of `node`.

    The split-or-steal regression is accurate on the rated situations and extrapolates badly. It is
    therefore evaluated at the nearest rated situation, and the transfer regression adds the effect
    of a different pot, visibility or mind.
    """
    setting = node.setting
    regression, transfer = readout.get_regression(setting), readout.regressions.get("transfer")
    nearest = (
        GameSetting(setting.game, lesion=setting.lesion),
        float(np.clip(node.pot, *TRUSTED_POT_RANGE)),
    )
    needs_transfer = regression is not transfer and nearest != (setting, node.pot)
    if not (
        needs_transfer
        and isinstance(regression, AnchoredRegression)
        and isinstance(transfer, AnchoredRegression)
    ):
        return regression.predict_outcomes(node, _build_feature_indicator(regression.features))
    rated_node = node.get_variant(*nearest)
    transfer_terms = transfer.compute_terms(node) - transfer.compute_terms(rated_node)
    difference = transfer_terms @ _build_feature_indicator(transfer.features)
    indicator = _build_feature_indicator(regression.features)
    rated_terms = regression.compute_terms(rated_node) @ indicator
    return regression.predict_from_terms(rated_terms + difference, rated_node, node)


@lru_cache(maxsize=64)
def _build_particle_rows(readout: GameReadout, node: InferenceNode, outcome: int) -> ParticleRows:
    positions = _predict_node(readout, node).compute_positions(outcome)
    return ParticleRows(
        node.weights[outcome], positions, readout.get_regression(node.setting).sliders
    )


@lru_cache(maxsize=2048)
def _compute_marginals(readout: GameReadout, node: InferenceNode, outcome: int) -> Floats:
    """Return one outcome's rating distributions, of shape `[emotion, level]`."""
    rows = _build_particle_rows(readout, node, outcome)
    return rows.sliders.compute_marginals(rows.positions)


@cache
def _build_feature_indicator(feature_set: str) -> Floats:
    """Return a `[feature, appraisal]` matrix with a 1 at each feature's appraisal."""
    return np.eye(len(APPRAISALS))[get_appraisal_indices(feature_set)]
