"""Calibration of photo and text scores as cues, on the data of Ong, Zaki & Goodman (2015)."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.optimize import minimize_scalar

from laytheory.core.evidence import Evidence
from laytheory.core.scale import Scale
from laytheory.cues.face import FACE_COORDINATES
from laytheory.cues.photo import score_photo
from laytheory.cues.rated_cue import RatedCue
from laytheory.cues.score_calibration import ScoreCalibration
from laytheory.cues.text import score_text
from laytheory.datasets.downloads import FACES
from laytheory.datasets.wheel import WheelData
from laytheory.fitting.integration.trust_fit import CueSituationGrid
from laytheory.perception.api import perceive
from laytheory.perception.result import get_evidence
from laytheory.perception.similarity_scoring import LOG_ODDS_PER_SD
from laytheory.stats.metrics import compute_correlation, compute_rmse
from laytheory.stats.smoothing import smooth_with_kde
from laytheory.theories import lottery
from laytheory.theories.lottery.appraisals import SCALE
from laytheory.training.lottery import CueExperiment, build_cue_experiments
from laytheory.utils.arrays import Bools, Floats, divide_or_zero, logistic
from laytheory.utils.files import StrPath

_FIRST_BLENDED_FACE = 36
_MAX_SLOPE = 10


@dataclass(frozen=True)
class _ScoredCue:
    """A substitute for `RatedCue` that has model scores for each value instead of ratings.

    It implements the two members that `CueSituationGrid` uses: `values` and `build_value_evidence`.
    """

    scores: Floats
    clarity: Floats
    calibration: ScoreCalibration

    @property
    def values(self) -> list[str]:
        return list(map(str, range(len(self.scores))))

    def build_value_evidence(self, value: str, label: str, scale: Scale) -> Evidence:
        """Build the evidence of the stimulus whose index is `value`."""
        index = int(value)
        return self.calibration.build_evidence(
            label, self.scores[index], scale, self.clarity.item(index)
        )


@dataclass(frozen=True)
class ScoredStimuli:
    """An experiment's faces or words, with a model's scores of each.

    Attributes:
        scores: The scores, of shape `[value, emotion]`.
        clarity: The strength of each value's evidence, of shape `[value]`.
    """

    experiment: CueExperiment
    scores: Floats
    clarity: Floats

    def compute_correlations(self) -> Floats:
        """Return each emotion's correlation of `perceive`'s means with the cue-only ratings."""
        return compute_correlation(
            logistic(LOG_ODDS_PER_SD * self.scores).T, _compute_means(self._cue_only_counts).T
        )

    def fit_calibration(self, is_included: Bools | None = None) -> ScoreCalibration:
        """Fit the slope to the cue-only trials, and the trust to the trials with an outcome."""
        is_included = np.ones(len(self.scores), dtype=bool) if is_included is None else is_included
        counts = self._cue_only_counts[is_included]
        base_rates = lottery.load_theory(None).base_rates

        def compute_log_loss(slope: float) -> float:
            cue = self._build_cue(ScoreCalibration(slope), is_included)
            evidences = (cue.build_value_evidence(value, "", SCALE) for value in cue.values)
            distributions = [evidence.alone(SCALE, base_rates) for evidence in evidences]
            return -float((counts * np.log(distributions)).sum())

        calibration = ScoreCalibration(
            float(minimize_scalar(compute_log_loss, bounds=(0, _MAX_SLOPE)).x)
        )
        return replace(
            calibration, trust=self._build_crossing(calibration, is_included).fit_trust()
        )

    def compute_test_rmse(self) -> Floats:
        """Return the RMSE on trials with both a cue and an outcome, of shape `[model, target]`.

        The first model uses each cue value with a calibration fitted on the other values, and the
        second ignores the cue. The targets are people's raw means and the paper's smoothed means.
        """
        fold_masks = np.eye(len(self.scores), dtype=bool)
        fits = [(self.fit_calibration(~test_mask), test_mask) for test_mask in fold_masks]
        joint = np.array(
            [
                self._build_crossing(fit, test_mask).predict_cells(fit.trust)
                for fit, test_mask in fits
            ]
        )
        crossing = self._build_crossing(fits[0][0], np.ones(len(fold_masks), dtype=bool))
        predictions = (
            np.array(np.broadcast_arrays(joint, crossing.predict_without_cue())) @ SCALE.values
        )
        targets = _compute_means(
            np.array([crossing.counts, smooth_with_kde(crossing.counts, SCALE.values)])
        )
        is_rated = crossing.counts.any(axis=-1)
        return compute_rmse(predictions[:, is_rated][:, None], targets[:, is_rated])

    @property
    def _cue_only_counts(self) -> Floats:
        trials = self.experiment.trials
        return trials.count_cue_only(trials.unit_weights)[0]

    def _build_cue(self, calibration: ScoreCalibration, is_included: Bools) -> _ScoredCue:
        return _ScoredCue(self.scores[is_included], self.clarity[is_included], calibration)

    def _build_crossing(
        self, calibration: ScoreCalibration, is_included: Bools
    ) -> CueSituationGrid:
        cue = cast(RatedCue, self._build_cue(calibration, is_included))
        crossing = self.experiment.build_crossing(lottery.load_theory(None), cue)
        return replace(crossing, counts=crossing.counts[is_included])


def _compute_means(counts: Floats) -> Floats:
    return divide_or_zero(counts @ SCALE.values, counts.sum(axis=-1))


def get_face_path(number: str) -> str:
    """Return the path, relative to the data set, of the face with this `number`."""
    if number in FACE_COORDINATES:
        return "faces/face_{}_{}_1.bmp".format(*FACE_COORDINATES[number])
    return f"faces/aface_{int(number) - _FIRST_BLENDED_FACE + 1}.bmp"


def score_faces(data_directory: StrPath | None, **options: Any) -> ScoredStimuli:
    """Score the faces of Experiment 3 with `perceive`, which receives `options`."""
    experiment = build_cue_experiments(WheelData(data_directory))[0]
    image_paths = [
        FACES.resolve_file(get_face_path(number), data_directory) for number in experiment.values
    ]
    perceptions = (perceive(path, whole=True, labels="lottery", **options) for path in image_paths)
    scores = np.array([get_evidence(perception.people[0]) for perception in perceptions])
    return ScoredStimuli(experiment, scores, np.ones(len(scores)))


def score_photos(data_directory: StrPath | None) -> ScoredStimuli:
    """Score the faces of Experiment 3 as the `photo` cue does."""
    experiment = build_cue_experiments(WheelData(data_directory))[0]
    image_paths = [
        FACES.resolve_file(get_face_path(number), data_directory) for number in experiment.values
    ]
    impressions = [score_photo(path, None, SCALE.emotions) for path in image_paths]
    scores = [face_impression.scores for face_impression in impressions]
    clarity = [face_impression.strength for face_impression in impressions]
    return ScoredStimuli(experiment, np.array(scores), np.array(clarity))


def score_words(data_directory: StrPath | None) -> ScoredStimuli:
    """Score the words of Experiment 4 as the `text` cue does."""
    experiment = build_cue_experiments(WheelData(data_directory))[1]
    impressions = [score_text(word, SCALE.emotions) for word in experiment.values]
    scores = np.array([word_impression.scores for word_impression in impressions])
    return ScoredStimuli(
        experiment, scores, np.array([word_impression.strength for word_impression in impressions])
    )


def score_stimuli(data_directory: StrPath | None) -> dict[str, ScoredStimuli]:
    """Return the scored stimuli of the `photo` and `text` cues, by cue name."""
    return {"photo": score_photos(data_directory), "text": score_words(data_directory)}
