"""The entry point of the replication of Ong, Zaki & Goodman (2015)."""

from typing import NamedTuple

import numpy as np

from laytheory.core.theory import Judge
from laytheory.datasets.wheel import WheelData, WheelTrials
from laytheory.fitting.integration.analysis import IntegrationAnalysis
from laytheory.replications.findings import Replication
from laytheory.replications.held_out_scores import iter_score_findings
from laytheory.replications.ong2015 import (
    cue_integration,
    forward_inference,
    held_out,
    reverse_inference,
)
from laytheory.theories.lottery import build_theory
from laytheory.training.lottery import (
    ReverseTask,
    build_cue_experiments,
    fit_default_readout,
    fit_paper_readout,
)
from laytheory.utils.arrays import Floats
from laytheory.utils.files import StrPath


class Ong2015Details(NamedTuple):
    """The data for the figures. The posteriors are from Experiment 2, as `[scenario, slice]`."""

    forward_trials: WheelTrials
    model_posterior: Floats
    human_posterior: Floats
    faces: IntegrationAnalysis
    words: IntegrationAnalysis


def replicate(data_directory: StrPath | None, seed: int) -> Replication:
    """Replicate all four experiments, and compare the models on held-out ratings."""
    dataset = WheelData(data_directory)
    task, experiments = ReverseTask(dataset), build_cue_experiments(dataset)
    rngs = iter(np.random.default_rng(seed).spawn(4))
    theory = build_theory(fit_default_readout(dataset.outcome_only))
    analyses = {
        experiment.number: cue_integration.analyze_experiment(experiment, theory, next(rngs))
        for experiment in experiments
    }
    face_analysis, word_analysis = analyses.values()
    scores = held_out.compute_scores(dataset, task, analyses, next(rngs))
    return Replication(
        "ong2015",
        "Ong, Zaki & Goodman (2015), Affective cognition: exploring lay theories of emotion",
        [
            *forward_inference.iter_findings(dataset),
            *reverse_inference.iter_findings(task, dataset.forward, next(rngs)),
            *cue_integration.iter_findings(experiments[0], face_analysis),
            *cue_integration.iter_findings(experiments[1], word_analysis),
            *cue_integration.compare_dang_example(experiments[1], word_analysis),
            *iter_score_findings(scores),
        ],
        [forward_inference.build_distinct_raters_table(dataset), *held_out.build_tables(scores)],
        Ong2015Details(
            dataset.forward,
            task.compute_posteriors(build_theory(fit_paper_readout(dataset.forward)), Judge()),
            task.human_probabilities,
            face_analysis,
            word_analysis,
        ),
    )
