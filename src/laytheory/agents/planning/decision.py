"""A mind's choice of action, and the contribution of each goal to that choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from laytheory.agents.beliefs.belief_state import BeliefState
from laytheory.agents.beliefs.filter import FilterState
from laytheory.agents.planning.lookahead import Lookahead
from laytheory.core.results.result import Result, format_notes
from laytheory.utils.display import DisplayPart, TextTable, render_bar
from laytheory.utils.errors import InputError, format_list

_MAX_DISPLAYED_ACTIONS = 20
_UNATTRIBUTED_LABEL = "(further ahead)"
# The decomposition by goal enumerates every branch, so it stops at this branch count.
_MAX_BRANCHES = 300


@dataclass(frozen=True, repr=False, eq=False)
class Decision(Result):
    """The action that a mind would take, with the action values that explain it.

    Attributes:
        action: The name of the most probable action.
        q: The expected reward of each legal action, discounted and summed over the horizon.
        policy: The probability of each legal action.
        notes: Notes about approximations and about input that had no effect.
    """

    action: str
    q: dict[str, float]
    policy: dict[str, float]
    notes: list[str]
    _filter_state: FilterState

    @cached_property
    def runner_up(self) -> str | None:
        """The action other than `action` with the highest value, or None if there is none."""
        return max(
            (action for action in self.q if action != self.action),
            key=self.q.__getitem__,
            default=None,
        )

    @cached_property
    def goals(self) -> dict[str, dict[str, float]]:
        """The contribution of each goal to `q`, for `action` and for `runner_up`."""
        filter_state = self._filter_state
        names = filter_state.solver.model.list_action_names(filter_state.mind.agent)
        return {
            name: filter_state.solver.run_job(
                partial(
                    _decompose_value_by_goal, belief=filter_state.belief, action=names.index(name)
                ),
                filter_state.mind,
            )
            for name in filter(None, [self.action, self.runner_up])
        }

    @property
    def why(self) -> str:
        """A short explanation that compares `action` with `runner_up`, goal by goal."""
        mind = self._filter_state.mind
        if self.runner_up is None:
            return f"{mind.name} can only do {self.action}."
        if mind.choice.fixed:
            return f"{mind.name} follows a fixed policy, which favours {self.action}."
        best_contributions = self.goals[self.action]
        runner_up_contributions = self.goals[self.runner_up]
        differences = {
            goal: best_contributions.get(goal, 0) - runner_up_contributions.get(goal, 0)
            for goal in best_contributions | runner_up_contributions
        }
        labeled_differences = [
            (mind.goal_labels.get(goal, goal), difference)
            for goal, difference in differences.items()
        ]
        ranked = sorted(labeled_differences, key=lambda pair: -abs(pair[1]))
        gains = format_list(
            f"{goal} ({difference:+.3g})" for goal, difference in ranked if difference > 1e-9
        )
        losses = format_list(
            f"{goal} ({difference:+.3g})" for goal, difference in ranked if difference < -1e-9
        )
        horizon_text = "1 turn" if mind.horizon == 1 else f"{mind.horizon} turns"
        sentences = [
            f"Over {horizon_text}, {mind.name} expects {self.q[self.action]:.3g} from "
            f"{self.action} and {self.q[self.runner_up]:.3g} from {self.runner_up}, the next best."
        ]
        if gains:
            sentences.append(f"It gains on {gains}.")
        if losses:
            sentences.append(f"It loses on {losses}.")
        return " ".join(sentences)

    def summary(self) -> dict[str, Any]:
        """Return the decision without its explanation, which is slower to compute.

        Returns:
            A dict with the keys `action`, `q` and `policy`.
        """
        return {"action": self.action, "q": self.q, "policy": self.policy}

    def to_data(self) -> dict[str, Any]:
        """Return the decision and its explanation as JSON-compatible data.

        Returns:
            The keys of `summary`, with `goals`, `why` and `notes`.
        """
        return self.summary() | {"goals": self.goals, "why": self.why, "notes": self.notes}

    def to_records(self) -> list[dict[str, Any]]:
        """Return one record per legal action, with `action` first and the rest by value.

        Returns:
            Dicts with the keys `action`, `q` and `probability`.
        """
        ranked = sorted(self.q, key=lambda action: (action != self.action, -self.q[action]))
        return [
            {"action": action, "q": self.q[action], "probability": self.policy[action]}
            for action in ranked
        ]

    def to_display_parts(self) -> list[DisplayPart]:
        """Return the parts of the printed decision.

        Returns:
            A table of at most 20 actions, the explanation and the notes.
        """
        rows = [
            [
                record["action"],
                f"{record['q']:.4g}",
                f"{record['probability']:.3f}",
                render_bar(record["probability"]),
            ]
            for record in self.to_records()[:_MAX_DISPLAYED_ACTIONS]
        ]
        omitted_count = len(self.q) - len(rows)
        truncation_notes = (
            [f"{omitted_count:,} worse actions are not shown. The JSON has them all."]
            if omitted_count
            else []
        )
        title = f"What {self._filter_state.mind.name} would do"
        table = TextTable(title, ["action", "worth", "probability", ""], rows, (0, 3))
        return [table, self.why, *format_notes(self.notes + truncation_notes)]


def compute_decision(filter_state: FilterState, notes: Sequence[str] = ()) -> Decision:
    """Compute the decision of the mind of `filter_state`, with `notes` attached."""
    require_agent_turn(filter_state)
    belief, mind = filter_state.belief, filter_state.mind

    def evaluate_actions(lookahead: Lookahead) -> tuple[dict[int, float], Any]:
        turns = lookahead.get_horizon(mind)
        lookahead.vectorized_solver.set_root_hint(belief.compute_state_marginal(), turns)
        return lookahead.compute_q(belief, turns), lookahead.compute_policy(belief, turns)

    action_values, policy = filter_state.solver.run_job(evaluate_actions, mind)
    if not action_values:
        raise InputError("the world has ended, so there is nothing to decide.")
    actions = filter_state.solver.model.actions[mind.agent]
    return Decision(
        action=actions[max(action_values, key=policy.__getitem__)].name,
        q={actions[action].name: action_value for action, action_value in action_values.items()},
        policy={actions[action].name: policy[action] for action in action_values},
        notes=[*notes, *filter_state.notes],
        _filter_state=filter_state,
    )


def require_agent_turn(filter_state: FilterState) -> None:
    """Raise `InputError` unless the agent of `filter_state` acts next."""
    model = filter_state.solver.model
    agent = filter_state.mind.agent
    if agent not in model.turns:
        raise InputError(f"{model.agents[agent]} only watches, and has no actions.")
    if filter_state.actor != agent:
        raise InputError(
            f"{model.agents[filter_state.actor]} moves next, not {model.agents[agent]}. Report "
            "that turn first, with null for the action if it was not observed."
        )


def _decompose_value_by_goal(
    lookahead: Lookahead, belief: BeliefState, action: int
) -> dict[str, float]:
    """Compute the contribution of each goal to the value of `action` over the horizon."""
    horizon = lookahead.get_horizon(belief.mind)
    lookahead, belief = lookahead.prune_belief(belief, horizon)
    mind = belief.mind
    contributions = dict.fromkeys(mind.goals, 0.0)
    frontier = {belief: 1.0}  # Maps each belief to its discounted probability.
    for turns_left in range(horizon, 0, -1):
        if len(frontier) > _MAX_BRANCHES / len(lookahead.model.actions[mind.agent]) > 1:
            remainder = lookahead.compute_q(belief, horizon)[action] - sum(contributions.values())
            return contributions | {_UNATTRIBUTED_LABEL: remainder}
        next_weights: dict[BeliefState, float] = {}
        for current_belief, weight in frontier.items():
            transitions = lookahead.get_belief_transitions(current_belief, turns_left)
            for (observed_action, _), (probability, _, next_belief) in transitions.items():
                if turns_left == horizon:
                    probability *= observed_action == action
                elif observed_action is not None and lookahead.is_actor(current_belief):
                    policy = lookahead.compute_policy(current_belief, turns_left)
                    probability *= policy[observed_action]
                if probability:
                    next_weights[next_belief] = (
                        next_weights.get(next_belief, 0.0) + weight * probability
                    )
        for next_belief, weight in next_weights.items():
            for name, goal in mind.goals.items():
                contributions[name] += weight * sum(
                    p * goal(state) for state, _, p in next_belief.rows
                )
        frontier = {
            next_belief: weight * mind.discount for next_belief, weight in next_weights.items()
        }
    return contributions
