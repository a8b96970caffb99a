"""Planning: the choice among options is a softmax of each option's expected goal value."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from laytheory.core.appraisals import get_glossary
from laytheory.core.cases import Case, Situation
from laytheory.core.inference.option_evaluation import OptionEvaluator, OptionOutcomes
from laytheory.core.inference.plan_posterior import infer_plan_posteriors
from laytheory.core.notes import create_no_effect_note, is_no_effect_note
from laytheory.core.objectives import PlanObjective
from laytheory.core.results.plan import Option, Plan
from laytheory.core.scale import Scale
from laytheory.core.theory import Planner, Theory, get_planner
from laytheory.core.unknowns import apply_changes, has_no_alternatives, is_fully_replaced
from laytheory.utils.arrays import Floats, Segments, log
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path


class _OptionValues(NamedTuple):
    """The utilities of the options.

    Attributes:
        expected: The expected value of the goal and the conditions, of shape `[option]`.
        net: `expected`, plus the planner's interests and minus the cost, of shape `[option]`.
        utility_scale: The divisor of `net` in the softmax, of shape `[case]`.
    """

    expected: Floats
    net: Floats
    utility_scale: Floats


def plan_cases(
    theory: Theory,
    cases: Sequence[Case],
    objectives: Sequence[PlanObjective],
    use_human_biases: bool = False,
) -> list[Plan]:
    """Rank each case's options. `use_human_biases` adds people's goal-independent biases."""
    planner = get_planner(theory)
    goal_weights, allowed_levels = [], []
    for case_index, objective in enumerate(objectives):
        with prefix_error_path(case_index, "plan"):
            goal_weights.append(objective.compute_goal_weights(theory.scale))
            allowed_levels.append(objective.compute_allowed_levels(theory.scale))
            _check_interests(objective, planner)
    if planner.absorb_cues:
        cases = list(map(planner.absorb_cues, cases))
    if planner.hold:
        cases = planner.hold(cases)
    if planner.get_exclusion_reason:
        filter_options = partial(
            _filter_available_options, planner.get_exclusion_reason, planner.merges
        )
        cases, objectives = zip(*map(filter_options, cases, objectives, strict=True), strict=True)
    segments = Segments(np.array([len(objective.options) for objective in objectives]))
    posteriors = infer_plan_posteriors(theory, cases)
    outcomes = OptionEvaluator(
        theory, cases, objectives, posteriors, allowed_levels
    ).evaluate_options()
    compute_bias = planner.compute_bias if use_human_biases else None
    interest_values = _compute_interest_values(objectives, planner, outcomes.situations, segments)
    future_values, next_steps = _evaluate_future_turns(
        objectives, goal_weights, planner, outcomes.situations, segments
    )
    values = _compute_option_values(
        theory.scale,
        objectives,
        np.array(goal_weights),
        outcomes,
        interest_values,
        future_values,
        segments,
    )
    biases = np.zeros(len(outcomes.situations))
    if compute_bias:
        biases[:] = [compute_bias(situation) for situation in outcomes.situations]
    log_odds = biases + log(
        np.array([option.prior for objective in objectives for option in objective.options])
    )
    rationalities = [
        planner.rationality if objective.rationality is None else objective.rationality
        for objective in objectives
    ]
    probabilities = segments.softmax(
        (rationalities / values.utility_scale)[segments.segment_ids] * values.net + log_odds
    )
    options = _build_options(
        theory.scale,
        objectives,
        outcomes,
        values.expected,
        probabilities,
        interest_values,
        segments,
    )
    ranked_options = [
        options[index] for index in np.lexsort((-values.net, segments.segment_ids)).tolist()
    ]

    plans, glossary = [], get_glossary(theory)
    for case_index, (case, objective, weights) in enumerate(
        zip(cases, objectives, goal_weights, strict=True)
    ):
        option_slice, posterior = segments.get_slice(case_index), posteriors.get(case_index)
        notes = [
            *case.notes,
            *objective.format_substitution_notes(theory.scale),
            *(posterior.notes if posterior else []),
        ]
        notes += _merge_option_notes(outcomes.notes[option_slice])
        if next_step := next_steps[option_slice][int(values.net[option_slice].argmax())]:
            notes.append(next_step)
        if not posterior:
            notes += _format_replacement_notes(case.situation, objective, planner.merges)
        if use_human_biases and not compute_bias:
            notes.append(create_no_effect_note("judge", "this theory plans as it is"))
        elif use_human_biases and np.ptp(biases[option_slice]) == 0:
            notes.append(
                create_no_effect_note("judge", "people lean towards none of these options")
            )
        weight_by_emotion = {
            name: weight
            for name, weight in zip(theory.scale.emotions, weights.tolist(), strict=True)
            if weight
        }
        notes = list(dict.fromkeys(notes))
        plans.append(
            Plan(
                weight_by_emotion,
                objective.conditions,
                objective.interests,
                ranked_options[option_slice],
                notes,
                glossary,
            )
        )
    return plans


def _merge_option_notes(notes_by_option: Sequence[Sequence[str]]) -> list[str]:
    """Deduplicate the notes, and qualify a no-effect note that applies to only some options."""
    return [
        f"Under some options: {note}"
        if is_no_effect_note(note)
        and not all(note in option_notes for option_notes in notes_by_option)
        else note
        for note in dict.fromkeys(chain.from_iterable(notes_by_option))
    ]


def _format_replacement_notes(
    situation: Situation, objective: PlanObjective, merged_variables: Collection[str]
) -> list[str]:
    """Return a no-effect note for each variable of `situation` that every option replaces."""
    return [
        create_no_effect_note(f"The situation's {name}", "every option replaces it")
        for name in objective.options[0].changes
        if name in situation
        and all(
            is_fully_replaced(situation, option.changes, name, merged_variables)
            for option in objective.options
        )
    ]


def _check_interests(objective: PlanObjective, planner: Planner) -> None:
    for name in objective.interests:
        if not planner.interests:
            raise InputError(
                f"the theory's planner has only emotional goals, so {format_value(name)} cannot be "
                "an interest.",
                "interests",
            )
        if name not in planner.interests:
            raise InputError(
                format_unknown_name("interest", name, planner.interests), "interests", name
            )


def _filter_available_options(
    get_exclusion_reason: Callable[[Situation], str | None],
    merged_variables: Collection[str],
    case: Case,
    objective: PlanObjective,
) -> tuple[Case, PlanObjective]:
    """Remove the impossible options. If all are, keep them so that the theory raises its error."""
    reasons = [
        get_exclusion_reason(apply_changes(case.situation, option.changes, merged_variables))
        for option in objective.options
    ]
    available_options = [
        option for option, reason in zip(objective.options, reasons, strict=True) if not reason
    ]
    notes = [*case.notes, *filter(None, reasons)]
    return case._replace(notes=notes), objective._replace(
        options=available_options or objective.options
    )


def _compute_interest_values(
    objectives: Sequence[PlanObjective],
    planner: Planner,
    situations: Sequence[Situation],
    segments: Segments,
) -> list[dict[str, float]]:
    """Return each option's payoff for each of the interests in its objective."""
    interest_values: list[dict[str, float]] = [{} for _ in situations]
    for option_index, case_index in enumerate(segments.segment_ids.tolist()):
        for name in objectives[case_index].interests:
            with prefix_error_path(case_index, "plan", "interests"):
                if not has_no_alternatives(situation := situations[option_index]):
                    raise InputError(
                        f"the interest {format_value(name)} needs a situation without one_of. "
                        "Remove either."
                    )
                interest_values[option_index][name] = planner.interests[name](situation)
    return interest_values


def _evaluate_future_turns(
    objectives: Sequence[PlanObjective],
    goal_weights: Sequence[Floats],
    planner: Planner,
    situations: Sequence[Situation],
    segments: Segments,
) -> tuple[Floats, list[str]]:
    """Return the value `[option]` that later turns add to the goal, and each best next step."""
    future_values, next_steps = np.zeros(len(situations)), [""] * len(situations)
    for case_index, objective in enumerate(objectives):
        if objective.turns == 1:
            continue
        with prefix_error_path(case_index, "plan"):
            if not planner.look_ahead:
                raise InputError(
                    f"the theory's plans are for one turn, not {objective.turns}. Remove turns.",
                    "turns",
                )
            for option_index in range(len(situations))[segments.get_slice(case_index)]:
                if not (has_no_alternatives(situations[option_index]) and objective.goal):
                    raise InputError(
                        f"a plan of {objective.turns} turns needs a goal, and a situation without "
                        "one_of.",
                        "turns",
                    )
                future_values[option_index], next_steps[option_index] = planner.look_ahead(
                    situations[option_index], goal_weights[case_index], objective.turns
                )
    return future_values, next_steps


def _compute_option_values(
    scale: Scale,
    objectives: Sequence[PlanObjective],
    goal_weights: Floats,
    outcomes: OptionOutcomes,
    interest_values: Sequence[Mapping[str, float]],
    future_values: Floats,
    segments: Segments,
) -> _OptionValues:
    # Meeting the conditions has the same utility as the whole span of one emotion.
    utility_scale = np.array(
        [scale.span if objective.goal else 1 for objective in objectives], dtype=float
    )
    condition_value = utility_scale * [bool(objective.conditions) for objective in objectives]
    expected = np.vecdot(outcomes.emotion_means, goal_weights[segments.segment_ids]) + future_values
    expected += condition_value[segments.segment_ids] * outcomes.condition_probabilities
    net = expected - [option.cost for objective in objectives for option in objective.options]
    for option_index, (value_by_interest, case_index) in enumerate(
        zip(interest_values, segments.segment_ids.tolist(), strict=True)
    ):
        for name, amount in value_by_interest.items():
            net[option_index] += objectives[case_index].interests[name] * amount
    return _OptionValues(expected, net, utility_scale)


def _build_options(
    scale: Scale,
    objectives: Sequence[PlanObjective],
    outcomes: OptionOutcomes,
    expected: Floats,
    probabilities: Floats,
    interest_values: Sequence[dict[str, float]],
    segments: Segments,
) -> list[Option]:
    option_specs = [option for objective in objectives for option in objective.options]
    # The baseline is changing nothing if that is an option, and else the average option.
    is_noop = np.array([not option.changes for option in option_specs], dtype=float)
    baseline = segments.normalize(np.where(segments.max(is_noop)[segments.segment_ids], is_noop, 1))

    def to_named_rows(names: Collection[str], values: Floats) -> Iterator[dict[str, float]]:
        return (dict(zip(names, row, strict=True)) for row in values.tolist())

    def subtract_baseline(values: Floats) -> Floats:
        return values - segments.average(values, baseline)[segments.segment_ids]

    emotions, appraisal_columns = scale.emotions, outcomes.appraisals
    appraisals = np.reshape(
        list(appraisal_columns.values()), (len(appraisal_columns), len(option_specs))
    ).T
    has_conditions = (
        bool(objective.conditions) for objective in objectives for _ in objective.options
    )
    condition_probabilities = (
        probability if is_conditional else None
        for probability, is_conditional in zip(
            outcomes.condition_probabilities.tolist(), has_conditions, strict=True
        )
    )
    return list(
        map(
            Option,
            (dict(option.changes) for option in option_specs),
            expected.tolist(),
            probabilities.tolist(),
            (option.cost for option in option_specs),
            condition_probabilities,
            to_named_rows(emotions, outcomes.emotion_means),
            to_named_rows(emotions, subtract_baseline(outcomes.emotion_means)),
            to_named_rows(appraisal_columns, subtract_baseline(appraisals)),
            interest_values,
            strict=True,
        )
    )
