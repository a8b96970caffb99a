"""The impact of a turn on a mind, and its conversion to appraisals given relationships.

An impact depends only on the mind's belief, so it can be cached. Relationships change during a
scene, so they are applied afterward.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from laytheory.agents.appraisal.definitions import TurnAppraisal
from laytheory.agents.appraisal.expectation import compute_weighted_mean, subtract_with_tolerance
from laytheory.agents.appraisal.responsibility import Attribution
from laytheory.agents.beliefs.belief_state import BeliefState
from laytheory.agents.planning.lookahead import BeliefTransition


class AgentOutcome(NamedTuple):
    """Another agent's scaled reward change, under a candidate mind of that `probability`."""

    agent: str
    probability: float
    change: float
    attribution: Attribution


class DirectedAppraisal(NamedTuple):
    """An appraisal, with its directed components as `by_target[agent][appraisal]`."""

    appraisal: TurnAppraisal
    by_target: Mapping[str, Mapping[str, float]]


class TurnImpact(NamedTuple):
    """The effect of one turn on one mind, with agents identified by name.

    Attributes:
        appraisal: The appraisals that do not depend on the mind's relationships.
        unexpectedness: A value from 0 to 1, independent of the turn's relevance.
        reward_change: The unscaled change in the mind's reward.
        previous_belief: The belief before the turn.
        belief: The belief after the turn.
    """

    appraisal: TurnAppraisal
    agent: str
    actor: str
    unexpectedness: float
    reward_change: float
    attribution: Attribution
    other_outcomes: Sequence[AgentOutcome]
    previous_belief: BeliefState
    baseline: Sequence[BeliefTransition]
    belief: BeliefState

    @classmethod
    def create_empty(cls, belief: BeliefState) -> TurnImpact:
        """Return the impact for a mind with `belief` before any turn has occurred."""
        return cls(
            appraisal=TurnAppraisal(),
            agent="",
            actor="",
            unexpectedness=0.0,
            reward_change=0.0,
            attribution=Attribution(harm={}, help={}),
            other_outcomes=(),
            previous_belief=belief,
            baseline=[BeliefTransition(1.0, 0.0, belief)],
            belief=belief,
        )

    def compute_goal_prediction_errors(self) -> dict[str, float]:
        """Compute each goal's current reward minus its baseline reward."""
        return {
            goal: subtract_with_tolerance(
                _compute_goal_reward(goal, self.belief),
                compute_weighted_mean(
                    (p, _compute_goal_reward(goal, next_belief))
                    for p, _, next_belief in self.baseline
                ),
            )
            for goal in self.belief.mind.goals
        }

    def compute_goal_changes(self) -> dict[str, float]:
        """Compute each goal's current reward minus its previous reward."""
        goals = self.belief.mind.goals
        return {
            goal: subtract_with_tolerance(
                _compute_goal_reward(goal, self.belief),
                _compute_goal_reward(goal, self.previous_belief),
            )
            for goal in goals
        }

    def apply_relationships(
        self, cares: Mapping[str, float], owed: Mapping[str, float], ignore_wrongs: bool = False
    ) -> DirectedAppraisal:
        """Complete the appraisal with the components that depend on relationships.

        Args:
            cares: The mind's care for each agent, from -1 to 1.
            owed: The reward that each agent has taken from the mind and not repaid.
            ignore_wrongs: Whether `friends_gain` and `friends_loss` apply even when the mind was
                wronged.
        """
        base_appraisal, accumulator = self.appraisal, _AppraisalAccumulator()
        achieved, spared = self.attribution.help.get(self.agent, 0.0), base_appraisal.spared
        for agent, harm in self.attribution.harm.items():
            if agent != self.agent:
                accumulator.add(agent, "wronged", harm)
        for agent, amount in self.attribution.help.items():
            if agent != self.agent:
                # Help that repays an earlier harm counts as `spared` instead of `helped`.
                repaid_share = (
                    min(owed.get(agent, 0.0) / self.reward_change, 1.0)
                    if self.reward_change > 0
                    else 0.0
                )
                accumulator.add(agent, "helped", amount * subtract_with_tolerance(1, repaid_share))
                spared = max(spared, amount * repaid_share)
        was_wronged = not ignore_wrongs and any(
            agent != self.agent for agent in self.attribution.harm
        )
        for outcome in self.other_outcomes:
            made_restitution = outcome.agent == self.actor and outcome.agent in owed
            is_culpable = made_restitution or outcome.agent in self.attribution.harm
            suppress_pity = is_culpable and not ignore_wrongs
            if care := outcome.probability * cares.get(outcome.agent, 0.0):
                self._add_agent_outcome(
                    accumulator, outcome, care, was_wronged=was_wronged, suppress_pity=suppress_pity
                )
        totals = {name: min(total, 1.0) for name, total in accumulator.totals.items()}
        accumulator.add(self.actor, "accountability", base_appraisal.accountability)
        magnitudes = [
            base_appraisal.gain,
            base_appraisal.loss,
            base_appraisal.good_ahead,
            base_appraisal.bad_ahead,
            base_appraisal.dashed,
            spared,
        ]
        shock = self.unexpectedness * max(magnitudes + list(totals.values()))
        appraisal = base_appraisal._replace(achieved=achieved, spared=spared, shock=shock, **totals)
        return DirectedAppraisal(appraisal, accumulator.by_agent)

    def _add_agent_outcome(
        self,
        accumulator: _AppraisalAccumulator,
        outcome: AgentOutcome,
        care: float,
        was_wronged: bool,
        suppress_pity: bool,
    ) -> None:
        magnitude = abs(care * outcome.change)
        if care < 0:
            accumulator.add(
                outcome.agent, "rivals_gain" if outcome.change > 0 else "rivals_loss", magnitude
            )
            return
        if outcome.change > 0 and not was_wronged:
            accumulator.add(outcome.agent, "friends_gain", magnitude)
        if outcome.change < 0 and not suppress_pity:
            accumulator.add(outcome.agent, "friends_loss", magnitude)
        for agent, harm in outcome.attribution.harm.items():
            if agent == self.agent:
                accumulator.add(outcome.agent, "harm_done", care * harm)
            elif agent != outcome.agent:
                accumulator.add(agent, "wronged", care * harm)
        for agent, amount in outcome.attribution.help.items():
            if agent not in (self.agent, outcome.agent) and agent not in self.attribution.harm:
                accumulator.add(agent, "helped", care * amount)


class _AppraisalAccumulator:
    """Sums of directed appraisals, per agent (capped at 1) and in total (uncapped)."""

    def __init__(self) -> None:
        self.by_agent: dict[str, dict[str, float]] = {}
        self.totals: dict[str, float] = {}

    def add(self, agent: str, appraisal: str, amount: float) -> None:
        if amount:
            agent_amounts = self.by_agent.setdefault(agent, {})
            agent_amounts[appraisal] = min(agent_amounts.get(appraisal, 0.0) + amount, 1.0)
            self.totals[appraisal] = self.totals.get(appraisal, 0.0) + amount


def _compute_goal_reward(goal: str, belief: BeliefState) -> float:
    return compute_weighted_mean(
        (probability, belief.mind.goals[goal](state)) for state, _, probability in belief.rows
    )
