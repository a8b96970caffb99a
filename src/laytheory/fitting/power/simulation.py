"""The `power` function, which fits simulated studies and counts the significant tests."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betaincinv

from laytheory.fitting.families.ordinal import can_use_quadrature, fit_simulated_study
from laytheory.fitting.fitted_models import FittedModels
from laytheory.fitting.groupings import describe_predictor_variation, select_rater_grouping
from laytheory.fitting.power.population import RaterPopulation
from laytheory.fitting.power.result import PowerAnalysis
from laytheory.fitting.power.study_outline import generate_balanced_trials
from laytheory.fitting.power.study_plan import StudyPlan
from laytheory.fitting.rating_loader import RatingData, load_ratings
from laytheory.fitting.settings import SIGNIFICANCE_TESTS
from laytheory.formulas.design import INTERCEPT
from laytheory.formulas.model_frame import add_group_statistics
from laytheory.formulas.parser import parse_formula
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.model import MixedModel
from laytheory.stats.mixed.reml import MixedFit
from laytheory.tabular.cleaner import ColumnRoles
from laytheory.theories.fitted.theory import FittedTheory
from laytheory.utils.arrays import Floats
from laytheory.utils.documents import Document
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.files import StrPath
from laytheory.utils.options import format_option

MAX_SIMULATIONS = 100_000
_MIN_SIMULATIONS = 20
_MAX_SAMPLE_SIZES = 20
_MAX_EFFECT_MULTIPLE = 100
_MAX_DESIGN_VALUES = 5 * 10**7
_RATINGS_PER_BATCH = 2 * 10**6


def power(
    source: FittedModels | FittedTheory | StrPath,
    term: str,
    raters: int | Sequence[int] = (20, 40, 80, 160),
    *,
    response: str | None = None,
    effect: float = 1.0,
    alpha: float = 0.05,
    test: str | None = None,
    simulations: int | None = None,
    rater: str | None = None,
    design: RatingData | None = None,
    seed: int = 0,
) -> PowerAnalysis:
    """Estimate the power of a term's Type III test by simulating studies of several sizes.

    Args:
        source: A fit, a fitted theory, or the path of a saved theory. Its estimates are taken as
            the true parameters.
        term: The term as `Fit.tests` names it, such as `hope` or `hope:audience`.
        raters: The sample sizes.
        response: The response to analyze. By default, every response.
        effect: A multiple of the term's fitted effect. With 0, the power is the Type I error rate.
        alpha: The significance level.
        test: `satterthwaite` or `wald`, as for `fit`. The default is the test of the fit, and
            `satterthwaite` for a theory.
        simulations: The number of simulated studies of each size. The default is 1,000, or 200 for
            ordinal and binomial models.
        rater: The grouping whose size varies. The default is the one whose name identifies raters.
        design: For a theory, a table of the planned trials, with a column for each predictor and
            grouping. Its raters are copied to reach each sample size.
        seed: The random seed of the simulations.

    Returns:
        The power and its 95% interval, for each response and sample size.

    Raises:
        InputError: If an argument is invalid, a theory has no study outline and no `design` is
            given, or the model cannot be estimated at one of the sample sizes.
    """
    sizes = _validate_arguments(
        [raters] if np.ndim(raters) == 0 else raters, effect, alpha, simulations
    )
    studies = _prepare_studies(source, response, rater, design)
    if test is None:
        test = source.settings.test if isinstance(source, FittedModels) else "satterthwaite"
    if test not in SIGNIFICANCE_TESTS:
        raise InputError(format_unknown_name("test", test, SIGNIFICANCE_TESTS), option="test")
    rows = []
    notes = describe_predictor_variation(source.frame) if isinstance(source, FittedModels) else []
    for name, (population, plan) in studies.items():
        term_index = _find_term_index(term, list(plan.hypotheses))
        hypotheses = list(plan.hypotheses.values())
        designs = {size: _build_design(plan, size) for size in sizes}
        population = population.scale_term_effect(hypotheses, term_index, effect)
        study_count = simulations or (1000 if population.family == "gaussian" else 200)
        for size, study in designs.items():
            rng = np.random.default_rng([seed, size])
            p_values = _simulate_p_values(
                population, *study, hypotheses[term_index], test, study_count, rng
            )
            rows.append(
                {"response": name, "raters": size, **_estimate_rejection_rate(p_values, alpha)}
            )
            if failure_count := int(np.isnan(p_values).sum()):
                notes.append(
                    f"{name}: at {size:,}, {failure_count:,} of {study_count:,} simulated studies "
                    "could not be fitted. They count as not significant."
                )
        notes.append(plan.description)
    if effect == 1:
        notes.append(
            "The intervals allow for the simulation's error alone. The fitted effect is itself an "
            "estimate, and one that was chosen for being significant is too large on average: try "
            f"{format_option('effect', 0.7)}."
        )
    term_name = list(plan.hypotheses)[term_index]
    return PowerAnalysis(term_name, plan.unit, alpha, effect, rows, list(dict.fromkeys(notes)))


def _validate_arguments(
    sizes: Any, effect: float, alpha: float, simulations: int | None
) -> list[int]:
    """Validate the numeric arguments of `power`, and return the distinct `sizes`, sorted."""
    if not 0 < len(sizes) <= _MAX_SAMPLE_SIZES or any(not _is_sample_size(size) for size in sizes):
        raise InputError(
            f"expected 1 to {_MAX_SAMPLE_SIZES} whole numbers, each at least 2, not "
            f"{format_value(sizes)}.",
            "raters",
            option="raters",
        )
    if not 0 < alpha < 1:
        raise InputError(
            f"{format_value(alpha)} must be between 0 and 1, such as 0.05.", "alpha", option="alpha"
        )
    if not abs(effect) <= _MAX_EFFECT_MULTIPLE:
        raise InputError(
            f"{format_value(effect)} must be a multiple of the fitted effect, such as 0.5, of "
            f"magnitude at most {_MAX_EFFECT_MULTIPLE}.",
            "effect",
            option="effect",
        )
    if simulations is not None and not _MIN_SIMULATIONS <= simulations <= MAX_SIMULATIONS:
        raise InputError(
            f"expected {_MIN_SIMULATIONS} to {MAX_SIMULATIONS:,}, not {format_value(simulations)}.",
            "simulations",
            option="simulations",
        )
    return sorted(set(map(int, sizes)))


def _is_sample_size(value: Any) -> bool:
    return isinstance(value, int | np.integer) and bool(value >= 2)


def _prepare_studies(
    source: FittedModels | FittedTheory | StrPath,
    response: str | None,
    unit: str | None,
    design: RatingData | None,
) -> dict[str, tuple[RaterPopulation, StudyPlan]]:
    """Return the population and the study plan of each requested response."""
    if isinstance(source, FittedModels):
        if design is not None:
            raise InputError(
                "a fit is simulated with its own trials. For other trials, pass its theory.",
                "design",
                option="design",
            )
        return {
            name: (RaterPopulation.from_fit(source, index), StudyPlan.from_fit(source, index, unit))
            for name, index in _select_responses(source.frame.responses, response).items()
        }
    theory = source if isinstance(source, FittedTheory) else _load_theory(source)
    plan = _build_study_plan(theory, unit, design)
    response_indices = _select_responses(theory.stored["emotions"], response)
    return {
        name: (RaterPopulation.from_theory(theory, index), plan)
        for name, index in response_indices.items()
    }


def _load_theory(path: StrPath) -> FittedTheory:
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            "`source` must be a fit, a fitted theory, or the path of a saved theory, not "
            f"{format_value(path)}."
        )
    document = Document(path)
    with document.attach_error_source():
        return FittedTheory.from_data(document.content)


def _select_responses(names: Sequence[str], response: str | None) -> dict[str, int]:
    if response is not None and response not in names:
        raise InputError(format_unknown_name("response", response, names), option="response")
    return {name: index for index, name in enumerate(names) if response in (None, name)}


def _build_study_plan(
    theory: FittedTheory, unit: str | None, design: RatingData | None
) -> StudyPlan:
    """Return the plan for `design`, or for trials generated from the theory's study outline."""
    stored = theory.stored
    groupings = [term["grouping"] for term in stored["random"]]
    identifiers = [
        column
        for name in groupings
        for column in name.split(":")
        if column not in stored["variables"]
    ]
    formula = parse_formula(stored["formula"])
    scalings = [scaling for variable in formula.variables for scaling in variable.grouped_scalings]
    columns = list(
        dict.fromkeys(
            [
                *formula.predictor_columns,
                *identifiers,
                *(column for scaling in scalings for column in scaling.by),
            ]
        )
    )
    description = "The simulated study is made of copies of the design's trials."
    if design is None:
        outline_unit = (
            stored["study"].get("unit", next(iter(groupings), "row")) if "study" in stored else None
        )
        if select_rater_grouping(unit, groupings) != outline_unit:
            raise InputError(
                "the theory has no outline of a study for this grouping. Give the planned trials "
                f"with {format_option('design')}, as a table with the columns "
                f"{', '.join(columns)}.",
                option="design",
            )
        design, description = generate_balanced_trials(stored, stored["study"])
    with prefix_error_path("design"):
        trials = load_ratings(
            design, columns, {}, ColumnRoles(identifiers=identifiers)
        ).drop_incomplete_rows(columns)
        return StudyPlan.from_trials(
            theory, add_group_statistics(scalings, trials), unit, description
        )


def _find_term_index(term: str, terms: list[str]) -> int:
    """Return the index of `term` in `terms`, ignoring the order within an interaction."""
    parts = [sorted(part.strip() for part in name.split(":")) for name in [term, *terms]]
    if term == INTERCEPT or parts[0] not in parts[1:]:
        raise InputError(
            format_unknown_name("term", term, [name for name in terms if name != INTERCEPT]),
            option="term",
        )
    return parts[1:].index(parts[0])


def _build_design(
    plan: StudyPlan, rater_count: int
) -> tuple[Floats, list[RandomEffects], Floats | None]:
    if rater_count * plan.x.size / (plan.raters.max() + 1) > _MAX_DESIGN_VALUES:
        raise InputError(
            f"a study of {rater_count:,} is too large to simulate.", "raters", option="raters"
        )
    x, effects, trials = plan.build_design(rater_count)
    observation_count = len(x) if trials is None else trials.sum()
    matrices = [x, *(term.z for term in effects)]
    if observation_count < x.shape[1] + 2 or any(
        np.linalg.matrix_rank(matrix) < matrix.shape[1] for matrix in matrices
    ):
        raise InputError(
            f"in a study of {rater_count:,}, the design matrix is rank deficient or has too few "
            "rows. Try a larger study, or check that the design has every condition.",
            "raters",
            option="raters",
        )
    if any(
        term.group_count < 2 or term.group_count * term.width >= observation_count
        for term in effects
    ):
        raise InputError(
            f"in a study of {rater_count:,}, the random effects cannot be distinguished from "
            "noise. Each grouping needs several groups, and each group more trials than effects.",
            "raters",
            option="raters",
        )
    return x, effects, trials


def _simulate_p_values(
    population: RaterPopulation,
    x: Floats,
    effects: list[RandomEffects],
    trials: Floats | None,
    hypothesis: Floats,
    test: str,
    study_count: int,
    rng: np.random.Generator,
) -> Floats:
    """Return the p-value of each simulated study, or NaN where the fit failed."""
    p_values, batch_size = [], max(_RATINGS_PER_BATCH // len(x), 1)
    for start in range(0, study_count, batch_size):
        y = population.simulate_ratings(
            x, effects, min(batch_size, study_count - start), rng, trials
        )
        if population.family == "gaussian":
            fit = MixedFit(MixedModel(x, y, effects))
            batch_p_values = [
                inference.compute_joint_test(hypothesis).p
                for inference in fit.infer_coefficients(test)
            ]
            p_values += np.where(fit.converged, batch_p_values, np.nan).tolist()
            continue
        is_ordinal, use_laplace = population.family == "ordinal", not can_use_quadrature(effects)
        # An ordinal model's thresholds replace its intercept, which no hypothesis involves.
        slopes = hypothesis[:, 1:] if is_ordinal else hypothesis
        for levels in y.T:
            inference = fit_simulated_study(
                x, levels, effects, trials, is_ordinal, population.link, use_laplace, test
            )
            if inference is None:
                p_values.append(np.nan)
            else:
                threshold_count = len(inference.coefficients) - slopes.shape[1]
                p_values.append(
                    inference.compute_joint_test(np.pad(slopes, ((0, 0), (0, threshold_count)))).p
                )
    return np.array(p_values)


def _estimate_rejection_rate(p_values: Floats, alpha: float) -> dict[str, Any]:
    """Return the share of `p_values` below `alpha`, with its 95% Clopper-Pearson interval."""
    rejections, count = int((p_values < alpha).sum()), len(p_values)
    return {
        "power": rejections / count,
        "low": float(betaincinv(rejections, count - rejections + 1, 0.025)) if rejections else 0.0,
        "high": float(betaincinv(rejections + 1, count - rejections, 0.975))
        if rejections < count
        else 1.0,
        "simulations": count,
        "failed": int(np.isnan(p_values).sum()),
    }
