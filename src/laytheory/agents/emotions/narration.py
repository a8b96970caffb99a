"""Plain-language descriptions of reactions and belief updates, for display to a player."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from laytheory.agents.beliefs.belief_state import BeliefState
from laytheory.agents.beliefs.filter import FilterState, TurnBranch
from laytheory.agents.emotions.prediction import EmotionForecast
from laytheory.agents.world.actions import Action
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import WorldModel
from laytheory.core.lexicon import NEUTRAL, get_family
from laytheory.utils.errors import format_list

_MIN_REPORTED_INTENSITY = 0.05
_MAX_EMOTIONS = 4
_MAX_GOALS = 2
_MAX_MINDS = 3
MAX_BELIEF_UPDATES = 5


def describe_hypothesis(agent: str, mind: Mind) -> str:
    """Describe the hypothesis that `agent` has `mind`, using the mind's label if it has one."""
    return f"{agent} {mind.label}" if mind.label else f"{agent} is {mind.name}"


def describe_branch_action(model: WorldModel, branch: TurnBranch) -> str:
    """Describe the action or the external change in `branch`."""
    actor = model.get_actor(branch.previous_state)
    if actor == model.external_agent:
        return "things change"
    return describe_action(model.agents[actor], model.actions[actor][branch.action or 0])


def describe_action(agent: str, action: Action) -> str:
    """Describe `agent` taking `action`, using the action's label if it has one."""
    return f"{agent} {action.label}" if action.label else f"{agent} chooses {action.name}"


def describe_turn(filter_state: FilterState) -> str:
    """Describe the last action, or only its actor if the branches differ in the action."""
    model, (first_branch, *other_branches) = filter_state.solver.model, filter_state.branches
    if all(branch.action == first_branch.action for branch in other_branches):
        return describe_branch_action(model, first_branch)
    return f"the result of {model.agents[model.get_actor(first_branch.previous_state)]}'s turn"


def narrate_branch(forecast: EmotionForecast, branch_index: int) -> str:
    """Describe the mind, the action, the appraisals and the emotions in one branch."""
    appraisals = forecast.appraisals
    model = appraisals.filter_state.solver.model
    branch = appraisals.filter_state.branches[branch_index]
    hypothesis = f"If {describe_hypothesis(appraisals.about, appraisals.minds[branch_index])}"
    if branch.action is None:
        return f"{hypothesis}: nothing has happened yet."
    state_changes = _describe_state_changes(model, branch.previous_state, branch.state)
    changes_clause = f", leaving {state_changes}" if state_changes else ""
    appraisal_text = (
        "; ".join(_list_appraisal_clauses(forecast, branch_index))
        or "that touches none of their goals"
    )
    return (
        f"{hypothesis} and {describe_branch_action(model, branch)}{changes_clause}: "
        f"{appraisal_text}. That brings {describe_emotions(forecast, branch_index)}."
    )


def _list_appraisal_clauses(forecast: EmotionForecast, branch_index: int) -> list[str]:
    appraisals = forecast.appraisals
    impact = appraisals.impacts[branch_index]
    appraisal = appraisals.directed_appraisals[branch_index].appraisal
    model, states = appraisals.filter_state.solver.model, impact.belief.compute_state_marginal()
    clauses = []
    believed_state = max(states, key=states.__getitem__)
    false_belief = _describe_state_changes(
        model, appraisals.filter_state.branches[branch_index].state, believed_state
    )
    if false_belief and states[believed_state] > 0.5:
        clauses.append(f"they wrongly believe that {false_belief}")
    labels, goal_changes = impact.belief.mind.goal_labels, impact.compute_goal_changes()
    for sign, verb in [(1, "gain"), (-1, "lose")]:
        if goals := _format_top_goals(goal_changes, sign, labels):
            clauses.append(f"they {verb} on {goals}")
    prediction_errors = {
        goal: prediction_error
        for goal, prediction_error in impact.compute_goal_prediction_errors().items()
        if not goal_changes[goal]
    }
    if appraisal.dashed >= _MIN_REPORTED_INTENSITY:
        goals = _format_top_goals(prediction_errors, -1, labels)
        clauses.append(f"a gain that they expected{f' on {goals}' if goals else ''} is not coming")
    if appraisal.spared >= _MIN_REPORTED_INTENSITY:
        goals = _format_top_goals(prediction_errors, 1, labels)
        clauses.append(f"they are spared a loss{f' on {goals}' if goals else ''}")
    if appraisal.good_ahead >= _MIN_REPORTED_INTENSITY:
        clauses.append("their prospects are better")
    if appraisal.bad_ahead >= _MIN_REPORTED_INTENSITY:
        clauses.append("their prospects are worse")
    changes_by_agent: dict[str, float] = {}
    for outcome in impact.other_outcomes:
        changes_by_agent[outcome.agent] = (
            changes_by_agent.get(outcome.agent, 0.0) + outcome.probability * outcome.change
        )
    for agent, change in changes_by_agent.items():
        if abs(change) >= _MIN_REPORTED_INTENSITY:
            clauses.append(f"{agent} is {'better' if change > 0 else 'worse'} off")
    return clauses


def _format_top_goals(changes: Mapping[str, float], sign: int, labels: Mapping[str, str]) -> str:
    changed_goals = [goal for goal, change in changes.items() if sign * change > 0]
    changed_goals.sort(key=lambda goal: -abs(changes[goal]))
    return " and ".join(labels[goal] for goal in changed_goals[:_MAX_GOALS])


def _describe_state_changes(model: WorldModel, old_state: State, new_state: State) -> str:
    changed = {
        feature: value
        for feature, value in enumerate(new_state[:-1])
        if value != old_state[feature]
    }
    return model.features.format_values(changed)


def describe_emotions(forecast: EmotionForecast, branch_index: int) -> str:
    """Describe the strongest emotions in one branch, each with its target agents."""
    intensities, names = forecast.intensities[branch_index], forecast.table.scale.emotions
    toward = forecast.compute_directed_intensities(
        forecast.appraisals.directed_appraisals[branch_index]
    )
    descriptions = []
    for emotion in np.argsort(-intensities, kind="stable").tolist():
        if (
            intensities[emotion] >= _MIN_REPORTED_INTENSITY
            and get_family(names[emotion]) != NEUTRAL
        ):
            targets = [
                agent
                for agent, levels in toward.items()
                if levels[emotion] >= _MIN_REPORTED_INTENSITY
            ]
            target_suffix = f" toward {' and '.join(targets)}" if targets else ""
            descriptions.append(f"{names[emotion]}{target_suffix}")
    return format_list(descriptions[:_MAX_EMOTIONS]) or "no emotion"


def describe_belief_update(
    agent: str, observation_text: str, prior: Mapping[Mind, float], posterior: Mapping[Mind, float]
) -> str | None:
    """Describe how an observation changed `prior` to `posterior`, or return None if negligible."""
    ratios = {
        mind: posterior[mind] / probability for mind, probability in prior.items() if probability
    }
    if max(abs(posterior[mind] - prior[mind]) for mind in ratios) < 0.005:
        return None
    ranked = sorted(ratios, key=ratios.__getitem__, reverse=True)
    best_mind, worst_mind = ranked[0], ranked[-1]
    if ratios[best_mind] > 1000 * ratios[worst_mind]:
        comparison = f"That is to be expected if {describe_hypothesis(agent, best_mind)}, but not"
    else:
        likelihood_ratio = ratios[best_mind] / ratios[worst_mind]
        ratio_text = (
            f"{likelihood_ratio:.1f}" if likelihood_ratio < 10 else f"{likelihood_ratio:.0f}"
        )
        comparison = (
            f"That is {ratio_text} times as likely if {describe_hypothesis(agent, best_mind)} as"
        )
    change_text = f"from {prior[best_mind]:.0%} to {posterior[best_mind]:.0%}"
    return (
        f"Seen: {observation_text}. {comparison} if {describe_hypothesis(agent, worst_mind)}, "
        f"so the belief that {describe_hypothesis(agent, best_mind)} rose {change_text}."
    )


def describe_expected_emotions(forecast: EmotionForecast) -> str:
    """Describe the predicted emotions of each of the most probable minds."""
    appraisals, sentences = forecast.appraisals, []
    weights = appraisals.membership * appraisals.filter_state.weights  # [mind, branch]
    minds = list(appraisals.candidates)
    for row in np.argsort(-weights.sum(axis=1), kind="stable")[:_MAX_MINDS].tolist():
        if weights[row].any():
            emotions = describe_emotions(forecast, int(weights[row].argmax()))
            masking_suffix = (
                ", which they may hide" if minds[row].hides and emotions != "no emotion" else ""
            )
            hypothesis = describe_hypothesis(appraisals.about, minds[row])
            sentences.append(f"If {hypothesis}, expect {emotions}{masking_suffix}.")
    return " ".join(sentences)


def collect_branch_variables(forecast: EmotionForecast, branch_index: int) -> dict[str, Any]:
    """Collect the resulting state, the action and the agent's prior beliefs in one branch."""
    appraisals = forecast.appraisals
    model = appraisals.filter_state.solver.model
    branch = appraisals.filter_state.branches[branch_index]
    variables = model.features.to_dict(branch.state)
    if (
        branch.action is not None
        and (actor := model.get_actor(branch.previous_state)) != model.external_agent
    ):
        variables[f"{model.agents[actor]} did"] = model.actions[actor][branch.action].name
    uncertain_features = frozenset().union(
        *(mind.uncertain_features for mind in appraisals.candidates)
    )
    for global_index in sorted(uncertain_features & model.local_feature_indices.keys()):
        feature = model.local_feature_indices[global_index]
        name = f"{appraisals.about} believed {model.features.names[feature]}"
        variables[name] = _find_believed_value(
            appraisals.impacts[branch_index].previous_belief, feature
        )
    return variables


def _find_believed_value(belief: BeliefState, feature: int) -> Any:
    probabilities: dict[Any, float] = {}
    for state, probability in belief.compute_state_marginal().items():
        probabilities[state[feature]] = probabilities.get(state[feature], 0.0) + probability
    mode = max(probabilities, key=probabilities.__getitem__)
    return mode if probabilities[mode] > 0.5 + 1e-9 else "unsure"


def describe_cues(agent: str, labels: Sequence[str]) -> str:
    """Describe the reaction of `agent` by the `labels` of its cues."""
    return f"{agent}'s reaction ({format_list(labels)})"
