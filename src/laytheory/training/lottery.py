"""Fitting of the lottery theory and its cues, for both held-out scoring and `refit`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from laytheory.core.cases import Case
from laytheory.core.inference.explain import compute_judged_posterior, explain_cases
from laytheory.core.theory import Judge, Theory
from laytheory.cues.felt import FeltCue
from laytheory.cues.rated_cue import RatedCue
from laytheory.datasets.wheel import (
    CUE_WORDS,
    ESTIMATE_COLUMNS,
    HIDDEN_CUE,
    WheelData,
    WheelTrials,
    factorize_labels,
)
from laytheory.fitting.integration.trials import CueTrials
from laytheory.fitting.integration.trust_fit import CueSituationGrid
from laytheory.fitting.rule_calibration import calibrate_mixture_rule
from laytheory.stats.metrics import ItemRatings
from laytheory.stats.smoothing import smooth_with_kde
from laytheory.theories.lottery import build_theory
from laytheory.theories.lottery.appraisals import SCALE
from laytheory.theories.lottery.paper import PaperReadout
from laytheory.theories.lottery.readout import LotteryReadout
from laytheory.utils.arrays import Floats, Segments, log, normalize
from laytheory.utils.parameters import get_parameters_filename


def fit_default_readout(trials: WheelTrials) -> LotteryReadout:
    """Fit the default ordinal readout to `trials`, without calibrating its rule."""
    return LotteryReadout.fit(trials.situations, trials.levels)


def fit_paper_readout(trials: WheelTrials) -> PaperReadout:
    """Fit the paper's linear mixed models to `trials`."""
    return PaperReadout.fit(trials.situations, trials.levels, trials.raters)


class ReverseTask:
    """Experiment 2, in which people saw eight emotion ratings and rated each slice's likelihood.

    The profile shown on each trial was not recorded, so Experiment 1's means are used instead, as
    in the paper.
    """

    def __init__(self, data: WheelData) -> None:
        self.scenarios = data.reverse.deduplicate_scenarios()
        self.profiles = ItemRatings(data.forward.scenarios, data.forward.ratings).means
        self.estimates = ItemRatings(
            data.reverse.scenarios, data.reverse.table[ESTIMATE_COLUMNS].to_numpy(float)
        )
        self.human_probabilities = to_probabilities(self.estimates.means)
        self._cases = []
        for spin, means in zip(
            self.scenarios.situations_without_outcome, self.profiles, strict=True
        ):
            cue = FeltCue(felt=dict(zip(SCALE.emotions, means, strict=True)))
            self._cases.append(Case(spin, [cue.compute_evidence(SCALE, None)]))

    def compute_posteriors(self, theory: Theory, judge: Judge) -> Floats:
        """Return the posteriors of `judge` under `theory`, of shape `[scenario, slice]`."""
        results = explain_cases(theory, self._cases, judge)
        return np.array(
            [[candidate.posterior for candidate in result.explanations] for result in results]
        )

    def fit_judge(self, theory: Theory, scenarios: Any = slice(None)) -> Judge:
        """Fit a judge by least squares to people's estimates in the selected `scenarios`."""
        log_likelihood = log(self.compute_posteriors(theory, Judge(prior_power=0))[scenarios])
        prior = self.scenarios.probabilities[scenarios]
        targets = self.human_probabilities[scenarios]
        segments = Segments(np.full(len(targets), targets.shape[1]))

        def compute_residuals(parameters: Floats) -> Floats:
            return (
                compute_judged_posterior(
                    Judge(*parameters), prior.ravel(), log_likelihood.ravel(), segments
                )
                - targets.ravel()
            )

        solution = least_squares(compute_residuals, [0.5, 0.5, 0.1], bounds=([0, 0, 0], [2, 5, 1]))
        return Judge(*solution.x.tolist())


def to_probabilities(estimates: Floats) -> Floats:
    """Convert mean likelihood ratings from 1 to 9, of shape `[..., slice]`, to probabilities."""
    return normalize(estimates - 1)


@dataclass(frozen=True)
class CueExperiment:
    """Experiment 3 (faces) or Experiment 4 (words).

    Attributes:
        cue: The cue's key in scenarios.
        values: The names of the cue's values.
        positive: The numbers of the pleasant cues in the data files.
        negative: The numbers of the unpleasant cues in the data files.
    """

    number: int
    cue: str
    rows: WheelTrials
    values: Sequence[str]
    positive: Sequence[int]
    negative: Sequence[int]

    @cached_property
    def scenarios(self) -> WheelTrials:
        return self.rows.deduplicate_scenarios()

    @cached_property
    def cue_numbers(self) -> list[int]:
        return sorted(set(self.rows.get_column("cue").tolist()) - {HIDDEN_CUE})

    @cached_property
    def trials(self) -> CueTrials:
        is_outcome_visible = self.rows.get_column("outcome_shown")
        situations = np.where(is_outcome_visible, self.rows.scenarios, -1)
        cues = factorize_labels(self.rows.get_column("cue")) - 1
        return CueTrials(SCALE, self.rows.raters, situations, cues, self.rows.levels)

    @cached_property
    def default_cue(self) -> RatedCue:
        return RatedCue.fit(
            SCALE, self.values, self.trials.count_cue_only(self.trials.unit_weights)[0]
        )

    @cached_property
    def paper_cue(self) -> RatedCue:
        counts = self.trials.count_cue_only(self.trials.unit_weights)[0]
        return RatedCue(SCALE, tuple(self.values), smooth_with_kde(counts, SCALE.values))

    def build_crossing(self, theory: Theory, cue: RatedCue) -> CueSituationGrid:
        """Cross every value of `cue` with every scenario, with the observed rating counts."""
        counts = self.trials.count_joint(self.trials.unit_weights)[0]
        return CueSituationGrid(theory, self.scenarios.situations, cue, counts)


def build_cue_experiments(data: WheelData) -> list[CueExperiment]:
    """Return Experiments 3 and 4."""
    faces = [
        str(number) for number in np.unique(data.faces.get_column("cue")) if number != HIDDEN_CUE
    ]
    return [
        CueExperiment(3, "face", data.faces, faces, (7, 13, 19, 27, 35), (1, 9, 17, 23, 29)),
        CueExperiment(4, "said", data.words, CUE_WORDS, (1, 2, 3, 4), (5, 7, 8, 10)),
    ]


def fit_calibrated_readout(trials: WheelTrials) -> LotteryReadout:
    """Fit the default readout to `trials`, and calibrate its mixture rule."""
    readout = fit_default_readout(trials)
    # A likelihood power suffices here, and the human judge's own power absorbs it exactly.
    rule = calibrate_mixture_rule(
        build_theory(readout), trials.situations, trials.ratings, carelessness_grid=[0]
    )
    return replace(readout, rule=rule)


def fit_human_judge(data: WheelData) -> Judge:
    """Fit how people's causal judgments depart from Bayes' rule, under the default theory."""
    return ReverseTask(data).fit_judge(build_theory(fit_calibrated_readout(data.outcome_only)))


def fit_parameter_files(data: WheelData) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and content of each parameter file, fitted on all the data."""
    reverse = ReverseTask(data)
    default, paper = fit_calibrated_readout(data.outcome_only), fit_paper_readout(data.forward)
    readouts: dict[str | None, LotteryReadout | PaperReadout] = {None: default, "paper": paper}
    for preset, readout in readouts.items():
        human = reverse.fit_judge(build_theory(readout))
        yield (
            get_parameters_filename("lottery", preset),
            readout.to_data() | {"human": asdict(human)},
        )
    for experiment in build_cue_experiments(data):
        trust = experiment.build_crossing(build_theory(default), experiment.default_cue).fit_trust()
        for preset, cue in [(None, experiment.default_cue), ("paper", experiment.paper_cue)]:
            yield (
                get_parameters_filename(experiment.cue, preset),
                replace(cue, trust=trust).to_data(),
            )
