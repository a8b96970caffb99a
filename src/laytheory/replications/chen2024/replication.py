"""The results of Chen et al. (2024), and a held-out comparison with the default theory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from laytheory.core.composition import ComposedTheory
from laytheory.datasets.split_or_steal import GameData
from laytheory.replications.chen2024 import ratings
from laytheory.replications.findings import Finding, PaperSection, Replication
from laytheory.replications.held_out_scores import (
    HeldOutScore,
    build_score_table,
    iter_score_findings,
)
from laytheory.stats.metrics import compute_concordance, compute_correlation
from laytheory.theories import game
from laytheory.theories.game.players import PlayerPopulation
from laytheory.training.game import planning_tasks
from laytheory.training.game.fitting import (
    LESIONS,
    build_single_readout_theory,
    build_theory,
    compute_model_and_human_means,
    fit_default_readout,
    fit_paper_readout,
    fit_transfer_readout,
    predict_task_means,
)
from laytheory.training.game.planning_tasks import (
    POTS,
    ChoiceShares,
    LapseChoiceModel,
    compute_kl_divergence,
)
from laytheory.training.game.priors import sample_population
from laytheory.utils import parameters
from laytheory.utils.arrays import Floats
from laytheory.utils.display import TextTable
from laytheory.utils.files import StrPath

# Each value is the target and the noise limit.
_CHOICE_TARGETS = {
    "Counterfactual choices, r": (0.86, None),
    "Design choices, r": (0.87, 0.97),
    "Design choices, KL": (0.15, 0.044),
    "Jackpot choice, KL": (0.06, 0.015),
}
# Each value is the r of both experiments, the KL divergence, and its correction if misprinted.
_PUBLISHED_SCORES = {
    "paper_full": (0.86, 0.78, 0.049, None),
    "paper_social_lesion": (0.46, 0.16, 0.12, 0.136),
    "paper_unconditional": (0.12, 0.40, 0.29, 0.098),
}
# The paper's model on `_CHOICE_TARGETS`, for use when the human choices are unavailable.
_PAPER_PLANNER_SCORES = (0.857, 0.777, 0.197, 0.250)


class Chen2024Details(NamedTuple):
    """The human choice shares, or None if they are unavailable, and each model's shares."""

    human_shares: ChoiceShares | None
    shares_by_model: dict[str, ChoiceShares]


def replicate(data_directory: StrPath | None, seed: int) -> Replication:
    """Replicate the published scores, and score each model on held-out choices and ratings."""
    dataset = GameData(data_directory)
    published_shares = planning_tasks.read_choice_shares(data_directory)
    population = sample_population(dataset)
    default_theory = build_single_readout_theory(
        population, fit_default_readout(dataset.exp7, population)
    )
    means_by_model = _predict_means_by_model(dataset, population, default_theory)

    human_shares = published_shares["human"] if published_shares else None
    shares_by_model = {
        name: _predict_choice_shares(means, human_shares) for name, means in means_by_model.items()
    }
    scores = list(_iter_rating_scores(dataset, population, default_theory))
    tables = []
    score_columns: Iterable[tuple[float, float | None, float | None]]
    if published_shares and human_shares:
        bundled_theory = game.load_theory(None)
        shares_by_model["as shipped"] = planning_tasks.predict_choice_shares(
            predict_task_means(bundled_theory), bundled_theory.planner.rationality
        )
        shares_by_model["unconditional"] = planning_tasks.compute_unconditional_shares(human_shares)
        shares_by_model["the paper's own"] = published_shares["paper_full"]
        scores_by_model = {
            name: _score_choices(human_shares, model_shares)
            for name, model_shares in shares_by_model.items()
        }
        rows = [
            [name, *(f"{value:.3f}" for value in model_scores)]
            for name, model_scores in scores_by_model.items()
        ]
        tables = [TextTable("Every planner against people", ["model", *_CHOICE_TARGETS], rows)]
        score_columns = zip(
            scores_by_model["the paper's own"],
            scores_by_model["default"],
            scores_by_model["regression"],
            strict=True,
        )
    else:
        score_columns = [(paper_score, None, None) for paper_score in _PAPER_PLANNER_SCORES]
    for (name, (target, noise_limit)), (paper_score, default_score, baseline_score) in zip(
        _CHOICE_TARGETS.items(), score_columns, strict=True
    ):
        task, measure = name.split(", ")
        scores.append(
            HeldOutScore(
                task, measure, paper_score, default_score, target, noise_limit, baseline_score
            )
        )
    return Replication(
        "chen2024",
        "Chen et al. (2024), Intervening on emotions by planning over a theory of mind",
        [*_compare_published_scores(published_shares), *iter_score_findings(scores)],
        [build_score_table(scores, "regression"), *tables],
        Chen2024Details(human_shares, shares_by_model),
    )


def _predict_means_by_model(
    dataset: GameData, population: PlayerPopulation, default_theory: ComposedTheory
) -> dict[str, Floats]:
    """Return each model's emotion means for the tasks, of shape `[pot, outcome, emotion]`."""
    means_by_model = {"default": predict_task_means(default_theory)}
    for lesion in filter(None, LESIONS):
        lesioned_theory = build_single_readout_theory(
            population, fit_default_readout(dataset.exp7, population, lesion, with_spread=False)
        )
        means_by_model[f"{lesion} lesion"] = predict_task_means(lesioned_theory, lesion)
    means_by_model["preset: paper"] = predict_task_means(game.load_theory("paper"))
    regression_means = ratings.BaselineRegression(dataset.exp7).predict_means(
        POTS.repeat(4), np.tile(np.arange(4), 4)
    )
    means_by_model["regression"] = regression_means.reshape(4, 4, -1)
    return means_by_model


def _predict_choice_shares(means: Floats, human_shares: ChoiceShares | None) -> ChoiceShares:
    """Predict choice shares from emotion means, fitting the choice model if data are given.

    The stakes bias affects only the jackpot choice, and is fitted with each emotion held out in
    turn.
    """
    if human_shares is None:
        stored_parameters = parameters.load_parameters("game", None)
        choice_model = LapseChoiceModel(stored_parameters["rationality"])
        stakes = np.array(stored_parameters["stakes"])
    else:
        choice_model = planning_tasks.fit_choice_model(means, human_shares)
        emotion_indices = range(means.shape[-1])
        stakes = np.array(
            [
                planning_tasks.fit_stakes_bias(means, human_shares, choice_model, emotion_index)
                for emotion_index in emotion_indices
            ]
        )
    unbiased_shares = choice_model.predict_shares(means, 0.0)
    biased_shares = choice_model.predict_shares(means, stakes)
    return ChoiceShares(
        unbiased_shares.counterfactual, unbiased_shares.outcomes, biased_shares.jackpots
    )


def _score_choices(human_shares: ChoiceShares, model_shares: ChoiceShares) -> list[float]:
    """Return the scores in the order of `_CHOICE_TARGETS`.

    As in the paper, the counterfactual r excludes the options that nobody chose.
    """
    mask = human_shares.counterfactual > 0
    return [
        float(
            compute_correlation(
                human_shares.counterfactual[mask], model_shares.counterfactual[mask]
            )
        ),
        float(compute_correlation(human_shares.outcomes.ravel(), model_shares.outcomes.ravel())),
        compute_kl_divergence(human_shares.outcomes, model_shares.outcomes),
        compute_kl_divergence(human_shares.jackpots, model_shares.jackpots),
    ]


def _compare_published_scores(
    published_shares: dict[str, ChoiceShares] | None,
) -> Iterator[Finding]:
    section = PaperSection("From the points in the paper's figures")
    for source, (exp1_r, exp2_r, kl, corrected) in _PUBLISHED_SCORES.items():
        name = source.removeprefix("paper_").replace("_", " ")
        quantities = {"Exp 1, r": exp1_r, "Exp 2, r": exp2_r, "Exp 2, KL per option": kl}
        computed = (
            _score_choices(published_shares["human"], published_shares[source])
            if published_shares
            else None
        )
        for index, (quantity, published) in enumerate(quantities.items()):
            if computed is None:
                yield Finding(section.title, f"{name}, {quantity}", published, None, None)
            elif index < 2:
                yield section.compare(f"{name}, {quantity}", published, computed[index], 0.005)
            else:
                yield section.compare(
                    f"{name}, {quantity}", published, computed[index] / 4, 0.001, corrected
                )
    yield Finding("Trial by trial", "the regression of choices on the model", 2.36, None, None)


def _iter_rating_scores(
    dataset: GameData, population: PlayerPopulation, default_theory: ComposedTheory
) -> Iterator[HeldOutScore]:
    paper_readout = fit_paper_readout(dataset.exp7, population)
    # Experiment 7 includes small pots, whose predictions also depend on the transfer readout.
    exp11_readouts = {
        "full": fit_default_readout(dataset.exp11, population, with_spread=False),
        "transfer": fit_transfer_readout(dataset.exp11, population, with_spread=False),
    }
    exp11_theories = [
        build_single_readout_theory(population, fit_paper_readout(dataset.exp11, population)),
        build_theory(population, exp11_readouts),
    ]
    for task, theories, train, test, target in [
        (
            "Means, exp7 to exp11",
            [build_single_readout_theory(population, paper_readout), default_theory],
            dataset.exp7,
            dataset.exp11,
            0.955,
        ),
        (
            "Means, exp11 to exp7",
            exp11_theories,
            dataset.exp11,
            dataset.exp7,
            0.91,
        ),
    ]:
        paper_score, default_score = (
            compute_concordance(*compute_model_and_human_means(theory, test)) for theory in theories
        )
        baseline_score = compute_concordance(
            *ratings.BaselineRegression(train).compute_model_and_human_means(test)
        )
        yield HeldOutScore(
            task,
            "CCC",
            paper_score,
            default_score,
            target,
            ratings.compute_noise_ceiling(test),
            baseline_score,
        )
    paper_score = ratings.compute_paper_log_likelihood(paper_readout, population, dataset.exp11)
    default_score = ratings.compute_log_likelihood(default_theory, dataset.exp11)
    yield HeldOutScore(
        "Ratings, exp7 to exp11", "log-likelihood", paper_score, default_score, -2.60
    )
    paper_score = ratings.evaluate_held_out_outcomes(
        dataset,
        lambda fold_train, fold_test: compute_model_and_human_means(
            build_single_readout_theory(population, fit_paper_readout(fold_train, population)),
            fold_test,
        ),
    )
    baseline_score = ratings.evaluate_held_out_outcomes(
        dataset,
        lambda fold_train, fold_test: ratings.BaselineRegression(
            fold_train, is_additive=True
        ).compute_model_and_human_means(fold_test),
    )
    default_score = ratings.evaluate_transfer_readout(dataset, population)
    yield HeldOutScore(
        "One outcome left out, transfer readout",
        "CCC",
        paper_score,
        default_score,
        0.72,
        None,
        baseline_score,
    )
