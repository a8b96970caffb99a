"""An observer's prediction of an agent's emotions, and its update on an observed reaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from laytheory.agents.appraisal.definitions import (
    DIRECTED_APPRAISALS,
    AppraisalStyle,
    TurnAppraisal,
    compile_emotion_terms,
)
from laytheory.agents.appraisal.impact import DirectedAppraisal
from laytheory.agents.appraisal.reactions import BranchAppraisals
from laytheory.agents.beliefs.filter import FilterState
from laytheory.agents.emotions.emotion_table import (
    DEFAULT_TABLE,
    PAPER_TABLE,
    EmotionTable,
    WorldMinds,
)
from laytheory.agents.emotions.expression_rules import MaskedFeelings
from laytheory.agents.planning.lookahead import Lookahead
from laytheory.agents.world.api import World
from laytheory.agents.world.expressions import CompiledTerm
from laytheory.agents.world.features import State, WorldError
from laytheory.agents.world.minds import ALL_EMOTIONS, Mind
from laytheory.core.evidence import CueBatch, Evidence
from laytheory.core.joint_table import JointTable
from laytheory.core.scale import Scale
from laytheory.utils.arrays import (
    Floats,
    Segments,
    compute_entropy,
    divide_or_zero,
    log,
    logsumexp,
    normalize,
)
from laytheory.utils.errors import InputError, format_unknown_name, strip_batch_index

_ZERO_DIRECTED_APPRAISALS = dict.fromkeys(DIRECTED_APPRAISALS, 0.0)


def build_emotion_table(world: World, style: AppraisalStyle, preset: str | None) -> EmotionTable:
    """Build the world's custom emotion table, or else the built-in table of `preset`."""
    terms = style.emotion_terms or _compile_builtin_terms(preset)
    table = EmotionTable(
        formulas={emotion: term.evaluate for emotion, term in terms.items()},
        appraisals=TurnAppraisal._fields,
        floor=style.floor,
        uses_paper_rule=preset == "paper",
    )
    with world.solver.attach_error_source():
        for mind in world.model.minds.values():
            for key, by_emotion in [("hides", mind.hides), ("fade", mind.temperament.fade)]:
                for name in by_emotion:
                    if name != ALL_EMOTIONS and table.scale.find(name) is None:
                        raise WorldError(
                            format_unknown_name("emotion", name, terms),
                            "minds",
                            mind.name,
                            key,
                            name,
                        )
    return table


@cache
def _compile_builtin_terms(preset: str | None) -> dict[str, CompiledTerm]:
    return compile_emotion_terms(PAPER_TABLE if preset else DEFAULT_TABLE)


def to_emotion_array(values: Mapping[str, float], scale: Scale, default: float = 0.0) -> Floats:
    """Convert `values`, keyed by emotion name or `ALL_EMOTIONS`, to shape `[emotion]`."""
    array = np.full(len(scale.emotions), values.get(ALL_EMOTIONS, default))
    for name, value in values.items():
        if name != ALL_EMOTIONS:
            array[scale.index(name)] = value
    return array


def compute_mask_probabilities(mind: Mind, state: State, scale: Scale) -> Floats:
    """Compute the probability that `mind` masks each emotion in `state`, of shape `[emotion]`."""
    return to_emotion_array(
        {name: term.evaluate(state) for name, term in mind.hides.items()}, scale
    ).clip(0, 1)


@dataclass(frozen=True, eq=False)
class EmotionForecast:
    """The emotions that `table` predicts from the `appraisals` in each branch."""

    appraisals: BranchAppraisals
    table: EmotionTable

    @property
    def filter_state(self) -> FilterState:
        return self.appraisals.filter_state

    def replace_filter_state(self, filter_state: FilterState) -> EmotionForecast:
        """Return the forecast for the same agent under another `filter_state`."""
        return EmotionForecast(replace(self.appraisals, filter_state=filter_state), self.table)

    @cached_property
    def intensities(self) -> Floats:
        """The intensities, of shape `[branch, emotion]`."""
        return np.array(
            [
                self._compute_intensities(directed.appraisal)
                for directed in self.appraisals.directed_appraisals
            ]
        )

    @cached_property
    def mean_intensities(self) -> Floats:
        """The intensities averaged over the branches, of shape `[emotion]`."""
        return self.filter_state.weights @ self.intensities

    @cached_property
    def mean_directed_intensities(self) -> dict[str, Floats]:
        """The mean intensities directed at each other agent, of shape `[emotion]`."""
        by_target: dict[str, Floats] = {}
        weights = self.filter_state.weights.tolist()
        for weight, directed in zip(weights, self.appraisals.directed_appraisals, strict=True):
            for agent, intensities in self.compute_directed_intensities(directed).items():
                by_target[agent] = by_target.get(agent, 0.0) + weight * intensities
        return by_target

    def compute_directed_intensities(self, directed: DirectedAppraisal) -> dict[str, Floats]:
        """Compute the increase in intensity due to each target agent, of shape `[emotion]`."""
        if not directed.by_target:
            return {}
        undirected = directed.appraisal._replace(**_ZERO_DIRECTED_APPRAISALS)
        base_intensities = np.array(self._compute_intensities(undirected))
        return {
            agent: np.maximum(
                self._compute_intensities(undirected._replace(**components)) - base_intensities, 0
            )
            for agent, components in directed.by_target.items()
        }

    @cached_property
    def prospects(self) -> tuple[float, float]:
        """The means of the positive and negative parts of the `prospect` appraisal."""
        weights, better, worse = self.filter_state.weights.tolist(), 0.0, 0.0
        for weight, directed in zip(weights, self.appraisals.directed_appraisals, strict=True):
            better += weight * max(directed.appraisal.prospect, 0)
            worse += weight * max(-directed.appraisal.prospect, 0)
        return better, worse

    @cached_property
    def mask_probabilities(self) -> Floats | None:
        """The masking probabilities, of shape `[branch, emotion]`, or None without masking."""
        if not any(mind.hides for mind in self.appraisals.candidates):
            return None
        with self.filter_state.solver.attach_error_source():
            rows = [
                compute_mask_probabilities(mind, branch.state, self.table.scale)
                for mind, branch in zip(
                    self.appraisals.minds, self.filter_state.branches, strict=True
                )
            ]
        return np.array(rows)

    @cached_property
    def feelings(self) -> MaskedFeelings:
        """The emotion distributions, with one possible world per branch."""
        mind_ids = self.appraisals.membership.argmax(axis=0)
        world_minds = WorldMinds(
            mind_ids=mind_ids,
            weights=self.filter_state.weights,
            mask_probabilities=self.mask_probabilities,
        )
        return self.table.compute_feelings(self.intensities, world_minds)

    def condition_on_cues(self, cues: Sequence[Evidence]) -> FilterState:
        """Return the filter state conditioned on `cues`, by the same rule as `explain`."""
        table = self._build_joint_table(cues)
        with strip_batch_index():
            return self.filter_state.replace_weights(
                table.compute_posterior(table.log_likelihood)[:, 0]
            )

    def compute_log_likelihood(self, cues: Sequence[Evidence]) -> float:
        """Compute the log likelihood of `cues`, up to a constant that depends only on them."""
        table = self._build_joint_table(cues)
        return float(logsumexp(log(table.prior) + table.compute_world_log_likelihood()))

    def compute_information_gain(self) -> float:
        """Compute the mutual information, in bits, of mind and expression, given the turn."""
        bits = 0.0
        for weights in split_weights_by_observation(self.filter_state):
            mind_weights = self.appraisals.membership * weights  # [mind, branch]
            joint = mind_weights @ self.feelings.expressed  # [mind, emotion]
            conditional_entropy = joint.sum(axis=1) @ compute_entropy(normalize(joint))
            marginal = divide_or_zero(joint.sum(axis=0), weights.sum())
            bits += weights.sum() * compute_entropy(marginal) - conditional_entropy
        return max(float(bits), 0.0)

    def _compute_intensities(self, appraisal: TurnAppraisal) -> list[float]:
        try:
            return self.table.compute_intensities(appraisal)
        except InputError:
            with self.filter_state.solver.attach_error_source():
                raise

    def _build_joint_table(self, cues: Sequence[Evidence]) -> JointTable:
        weights = self.filter_state.weights
        return JointTable(
            theory=self.table,  # Cue likelihoods need only a readout.
            case_indices=np.array([0]),
            world_indices=np.arange(len(weights)),
            segments=Segments(np.array([len(weights)])),
            prior=weights,
            feelings=self.feelings,
            cues=CueBatch([cues]),
        )


def split_weights_by_observation(filter_state: FilterState) -> list[Floats]:
    """Split the branch weights into one `[branch]` array per observation of the last turn."""

    def list_observations(lookahead: Lookahead) -> list[object]:
        get_observation = lookahead.dynamics.get_observation
        return [
            get_observation(filter_state.mind, branch.action or 0, branch.state)
            for branch in filter_state.branches
        ]

    observations = filter_state.solver.run_job(list_observations, filter_state.mind)
    return [
        filter_state.weights
        * [branch_observation == observation for branch_observation in observations]
        for observation in dict.fromkeys(observations)
    ]
