"""Computation of a turn's appraisals from a mind's lookahead."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from laytheory.agents.appraisal.definitions import AppraisalStyle, TurnAppraisal
from laytheory.agents.appraisal.expectation import (
    TurnExpectation,
    Welfare,
    compute_weighted_mean,
    subtract_with_tolerance,
)
from laytheory.agents.appraisal.impact import AgentOutcome, TurnImpact
from laytheory.agents.appraisal.responsibility import Attribution, ResponsibilityEvaluator
from laytheory.agents.beliefs.belief_state import BeliefState, NestedBeliefs
from laytheory.agents.planning.dynamics import Observation, get_visible_features
from laytheory.agents.planning.lookahead import BeliefTransition, Lookahead, Transition
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind

# The weight in `bad_ahead` of a loss that persists, relative to a loss that is yet to occur.
_ONGOING_LOSS_WEIGHT = 0.75


def appraise_turn(
    lookahead: Lookahead, belief: BeliefState, observation: Observation, style: AppraisalStyle
) -> TurnImpact:
    """Return the impact of a turn on the mind of `belief`, given its `observation`."""
    cache = lookahead.derived_cache
    if (key := (belief, observation, style)) not in cache:
        if (belief, style) not in cache:
            cache[belief, style] = TurnExpectation(lookahead, belief, style)
        lookahead.dynamics.spend_steps(60)
        cache[key] = _TurnEvaluator(cache[belief, style], observation).compute_impact()
    return cache[key]


class _TurnEvaluator:
    """The comparison of one observation with the mind's expectation of the turn."""

    def __init__(self, expectation: TurnExpectation, observation: Observation) -> None:
        self._expectation = expectation
        self._observation = observation
        self._lookahead = lookahead = expectation.lookahead
        self._mind = expectation.mind
        self._next_belief = lookahead.update_belief(
            expectation.belief, observation, expectation.horizon
        )
        self._predicted_transitions = self._select_matching_observation(expectation.transitions)
        self._possible_transitions = (
            self._predicted_transitions or self._select_matching_observation(self._all_transitions)
        )
        transitions = self._possible_transitions or lookahead.iter_corrected_transitions(
            expectation.belief, observation[0], get_visible_features(observation[1])
        )
        self._responsibility = ResponsibilityEvaluator(
            expectation, list(transitions), not self._possible_transitions
        )
        self._actual_welfare = expectation.compute_welfare(self._next_belief)
        self._no_op_welfare = expectation.compute_welfare(expectation.no_op_belief)
        self._actor = lookahead.model.agents[expectation.actor]

    def compute_impact(self) -> TurnImpact:
        expectation, mind = self._expectation, self._mind
        next_belief, actual = self._next_belief, self._actual_welfare
        now = expectation.scale_change(
            mind, subtract_with_tolerance(actual.present, expectation.baseline_reward)
        )
        loss = self._compute_weighted_change(-1, now)
        good_ahead, bad_ahead = self._compute_prospect_changes()
        needs_control = loss or not expectation.style.skips_unused_appraisals
        appraisal = TurnAppraisal(
            control=_compute_control(expectation, next_belief, actual.present)
            if needs_control
            else 0.0,
            now=now,
            prospect=expectation.scale_change(
                mind, subtract_with_tolerance(actual.future, actual.present)
            ),
            gain=self._compute_weighted_change(1, now),
            loss=loss,
            good_ahead=good_ahead,
            bad_ahead=bad_ahead,
            dashed=self._compute_disconfirmation(1),
            spared=self._compute_disconfirmation(-1),
            blunder=self._compute_blunder(),
        )
        if not expectation.style.skips_unused_appraisals:
            appraisal = self._add_baseline_appraisals(appraisal)
        return TurnImpact(
            appraisal=appraisal,
            agent=self._lookahead.model.agents[mind.agent],
            actor=self._actor,
            unexpectedness=self._compute_unexpectedness(),
            reward_change=subtract_with_tolerance(actual.present, expectation.previous_reward),
            attribution=self._attribute_with_future_effects(),
            other_outcomes=[
                self._compute_agent_outcome(agent, *weighted_mind)
                for agent, weighted_mind in self._list_cared_for_minds()
            ],
            previous_belief=expectation.belief,
            baseline=expectation.baseline,
            belief=next_belief,
        )

    def _add_baseline_appraisals(self, appraisal: TurnAppraisal) -> TurnAppraisal:
        """Add the appraisals that only the paper's table and custom tables use."""
        expectation, mind, next_belief = self._expectation, self._mind, self._next_belief
        change = subtract_with_tolerance(
            expectation.compute_utility(self._actual_welfare.present, next_belief),
            expectation.baseline_utility,
        )
        unit = expectation.relevance_scale
        accountability = later = 0.0
        if expectation.actor != self._lookahead.model.external_agent:
            accountability = self._responsibility.compute_accountability(mind)
        if expectation.is_nonterminal(next_belief):
            value_difference = subtract_with_tolerance(
                expectation.compute_value(next_belief), expectation.baseline_value
            )
            later = expectation.scale_change(mind, value_difference / expectation.discount_sum)
        if not expectation.style.repeats_terminal_reward:
            future_advantage = subtract_with_tolerance(
                expectation.compute_value(next_belief) / expectation.discount_sum,
                self._actual_welfare.present,
            )
            prospect = (
                expectation.scale_change(mind, future_advantage)
                if expectation.is_nonterminal(next_belief)
                else 0.0
            )
            appraisal = appraisal._replace(prospect=prospect)
        feared, hoped = expectation.change_probabilities
        return appraisal._replace(
            relevance=min(abs(change) / unit, 1.0) if unit else float(bool(change)),
            congruence=float((change > 0) - (change < 0)),
            probability=self._compute_probability(),
            novelty=self._compute_novelty(),
            accountability=0.0 if expectation.is_actor else accountability,
            own_accountability=accountability if expectation.is_actor else 0.0,
            later=later,
            feared=feared,
            hoped=hoped,
        )

    def _compute_weighted_change(self, sign: int, now: float) -> float:
        """Compute the gain (`sign` 1) or the loss (`sign` -1) relative to the previous reward.

        The unexpected part of the change, given by `now`, has weight 1, and the rest has 0.5.
        """
        expectation = self._expectation
        change = sign * expectation.scale_change(
            self._mind,
            subtract_with_tolerance(self._actual_welfare.present, expectation.previous_reward),
        )
        return (change + min(max(sign * now, 0), change)) / 2 if change > 0 else 0.0

    def _compute_prospect_changes(self) -> tuple[float, float]:
        """Compute `good_ahead` and `bad_ahead`, relative to a turn that changes nothing."""
        compute_increase = self._expectation.compute_scaled_increase
        actual, no_op = self._actual_welfare, self._no_op_welfare
        if not subtract_with_tolerance(actual.future, actual.present):
            return 0.0, 0.0
        future_advantage = actual.future - actual.present
        no_op_advantage = no_op.future - no_op.present
        good = min(
            compute_increase(future_advantage, max(no_op_advantage, 0)),
            compute_increase(actual.future, no_op.future),
        )
        bad = min(
            compute_increase(min(no_op_advantage, 0), future_advantage),
            compute_increase(no_op.future, actual.future),
        )
        ongoing_loss = compute_increase(no_op.present, max(actual.present, actual.future))
        return good, max(bad, _ONGOING_LOSS_WEIGHT * ongoing_loss)

    @cached_property
    def _anticipated_transitions(self) -> Sequence[BeliefTransition]:
        """The baseline, or the observed action's outcomes if the actor is not modeled."""
        expectation = self._expectation
        if expectation.has_actor_model or expectation.style.baseline == "idle":
            return expectation.baseline
        return (
            expectation.group_by_action(expectation.belief_transitions).get(self._observation[0])
            or expectation.baseline
        )

    def _compute_disconfirmation(self, sign: int) -> float:
        """Compute the anticipated gain (`sign` 1) or loss (`sign` -1) that did not occur."""
        expectation, actual = self._expectation, self._actual_welfare

        def compute_shortfall(anticipated: Welfare) -> float:
            initial_reward = sign * expectation.previous_reward
            return max(
                expectation.compute_scaled_increase(
                    sign * anticipated.present, max(sign * actual.present, initial_reward)
                ),
                expectation.compute_scaled_increase(
                    sign * anticipated.overall, max(sign * actual.overall, initial_reward)
                ),
            )

        disconfirmation = compute_shortfall(self._anticipated_welfare)
        if disconfirmation:
            # The weight reaches 1 when the anticipated change had a probability of 0.5 or more.
            anticipated_probability = compute_weighted_mean(
                [
                    (p, compute_shortfall(expectation.compute_welfare(next_belief)) > 0)
                    for p, _, next_belief in self._anticipated_transitions
                ]
            )
            disconfirmation *= min(2 * anticipated_probability, 1)
        if expectation.has_actor_model:
            return disconfirmation
        return max(disconfirmation, compute_shortfall(self._no_op_welfare))

    @cached_property
    def _anticipated_welfare(self) -> Welfare:
        return self._expectation.compute_mean_welfare(self._anticipated_transitions)

    @cached_property
    def _welfare_by_action(self) -> dict[int | None, float]:
        """The mind's expected overall welfare after each legal action of the actor."""
        expectation = self._expectation
        belief_transitions = expectation.belief_transitions
        if expectation.has_actor_model:
            belief_transitions = self._lookahead.get_belief_transitions(
                expectation.belief, expectation.horizon, ignore_policy=True
            )
        legal_actions = self._lookahead.list_legal_actions(expectation.belief)
        return {
            action: expectation.compute_mean_welfare(action_transitions).overall
            for action, action_transitions in expectation.group_by_action(
                belief_transitions
            ).items()
            if action in legal_actions
        }

    @cached_property
    def _counterfactual_welfare(self) -> float:
        """The overall welfare had the turn changed nothing, under the updated belief."""
        transitions, lookahead = self._responsibility.revised_transitions, self._lookahead
        if all(transition.state[:-1] == transition.next_state[:-1] for transition in transitions):
            return self._actual_welfare.overall
        rows: dict[tuple[State, NestedBeliefs], float] = {}
        for transition in transitions:
            row = transition.state, transition.nested_beliefs
            rows[row] = rows.get(row, 0.0) + transition.probability
        belief = lookahead.belief_cache.intern_belief(self._mind, rows)
        return self._expectation.compute_welfare(
            lookahead.shift_to_turn(belief, belief.turn + 1)
        ).overall

    def _attribute_with_future_effects(self) -> Attribution:
        """Attribute harm and help to agents, including effects on future rewards."""
        expectation, actual, actor = self._expectation, self._actual_welfare.overall, self._actor
        attribution = self._responsibility.attribute_outcome(self._mind)
        action = self._observation[0]
        change = subtract_with_tolerance(actual, self._counterfactual_welfare)
        if (
            action is None
            or not change
            or not subtract_with_tolerance(
                self._actual_welfare.future, self._actual_welfare.present
            )
        ):
            return attribution
        intended_welfare = self._welfare_by_action.get(action, actual)
        transition = max(
            self._responsibility.revised_transitions, key=lambda transition: transition.probability
        )
        if not any(
            subtract_with_tolerance(intended_welfare, alternative_welfare) * change > 0
            and self._responsibility.is_unforced(transition, alternative_action)
            for alternative_action, alternative_welfare in self._welfare_by_action.items()
            if alternative_action is not None
        ):
            return attribution
        if change < 0:
            amounts = attribution.harm
            amount = expectation.compute_scaled_increase(
                self._counterfactual_welfare, max(actual, intended_welfare)
            )
        else:
            reference_level = self._counterfactual_welfare
            # Removing a threat does not count as help if the actor can reinstate the threat.
            if reference_level < expectation.previous_reward and self._responsibility.can_undo(
                transition
            ):
                reference_level = expectation.previous_reward
            amounts = attribution.help
            amount = expectation.compute_scaled_increase(
                min(actual, intended_welfare), reference_level
            )
        if amount > amounts.get(actor, 0.0):
            amounts[actor] = amount
        return attribution

    def _compute_blunder(self) -> float:
        """Compute the harm of the mind's own action, capped by the best alternative's gain."""
        expectation, actual = self._expectation, self._actual_welfare
        if not expectation.is_actor:
            return 0.0
        rewards = expectation.dynamics.rewards[self._mind]
        previous_reward = compute_weighted_mean(
            [
                (transition.probability, rewards[transition.state])
                for transition in self._responsibility.revised_transitions
            ]
        )
        harm = max(
            expectation.compute_scaled_increase(previous_reward, actual.present),
            expectation.compute_scaled_increase(self._counterfactual_welfare, actual.overall),
        )
        alternative_welfares = [
            welfare
            for action, welfare in self._welfare_by_action.items()
            if action != self._observation[0]
        ]
        if not (harm and alternative_welfares):
            return 0.0
        discounted_turn_count = 1 + self._mind.discount * expectation.discount_sum
        return min(
            harm,
            expectation.compute_scaled_increase(
                discounted_turn_count * max(alternative_welfares),
                discounted_turn_count * actual.overall,
            ),
        )

    def _list_cared_for_minds(self) -> list[tuple[int, tuple[Mind, float]]]:
        """List `(agent, (mind, probability))` for agents that the mind does or may care for."""
        model, mind = self._lookahead.model, self._mind
        cared_for = {model.full_model.agents[agent] for agent in mind.cares}
        return [
            (agent, weighted_mind)
            for agent in mind.modeled_agents
            if mind.temperament.bonds or model.agents[agent] in cared_for
            for weighted_mind in self._next_belief.compute_mind_marginal(agent).items()
            if weighted_mind[1]
        ]

    def _compute_agent_outcome(self, agent: int, mind: Mind, probability: float) -> AgentOutcome:
        """Compute and attribute the reward change of `agent`, assuming that it has `mind`."""
        expectation, responsibility = self._expectation, self._responsibility
        name = self._lookahead.model.agents[agent]
        reward = expectation.compute_expected_reward(mind, self._next_belief)
        if expectation.style.compares_others_to_baseline:
            change = expectation.scale_change(
                mind, subtract_with_tolerance(reward, expectation.compute_baseline_reward(mind))
            )
            harm = (
                max(-change, 0) * responsibility.compute_accountability(mind)
                if expectation.is_actor
                else 0.0
            )
            attribution = Attribution(harm={self._actor: harm}, help={})
        else:
            change = expectation.scale_change(
                mind,
                subtract_with_tolerance(
                    reward, expectation.compute_expected_reward(mind, expectation.belief)
                ),
            )
            attribution = (
                responsibility.attribute_outcome(mind) if change else Attribution(harm={}, help={})
            )
        return AgentOutcome(
            agent=name, probability=probability, change=change, attribution=attribution
        )

    def _select_matching_observation(self, transitions: Iterable[Transition]) -> list[Transition]:
        get_observation = self._lookahead.dynamics.get_observation
        return [
            transition
            for transition in transitions
            if get_observation(self._mind, transition.action, transition.next_state)
            == self._observation
        ]

    @cached_property
    def _all_transitions(self) -> list[Transition]:
        return list(
            self._lookahead.iter_transitions(self._expectation.belief, 0, ignore_policy=True)
        )

    def _select_matching_action(self, transitions: list[Transition]) -> list[Transition]:
        return [
            transition
            for transition in transitions
            if self._observation[0] in (None, transition.action)
        ]

    def _compute_probability(self) -> float:
        """Compute the probability of the observation, given the observed action."""
        transitions = (
            self._expectation.transitions if self._predicted_transitions else self._all_transitions
        )
        return _compute_probability_share(
            self._possible_transitions, self._select_matching_action(transitions)
        )

    def _compute_novelty(self) -> float:
        """Compute 1 minus the predicted probability of another agent's observed action."""
        transitions = self._expectation.transitions
        if not self._predicted_transitions:
            return 1.0
        if self._expectation.is_actor:
            return 0.0
        return 1 - _compute_probability_share(
            self._select_matching_action(transitions), transitions
        )

    def _compute_unexpectedness(self) -> float:
        """Compute 1 minus the product of the action's and outcome's relative probabilities.

        Each probability is relative to that of the most probable alternative.
        """
        expectation = self._expectation
        if expectation.actor == self._lookahead.model.external_agent:
            return 0.0
        if not self._predicted_transitions:
            return 1.0
        by_action = expectation.group_by_action(expectation.belief_transitions)
        outcome_probabilities = [
            belief_transition.probability for belief_transition in by_action[self._observation[0]]
        ]
        relative_probability = expectation.belief_transitions[self._observation].probability / max(
            outcome_probabilities
        )
        if expectation.has_actor_model:
            max_action_probability = max(
                sum([belief_transition.probability for belief_transition in belief_transitions])
                for belief_transitions in by_action.values()
            )
            relative_probability *= sum(outcome_probabilities) / max_action_probability
        return max(subtract_with_tolerance(1, relative_probability), 0.0)


def _compute_probability_share(subset: list[Transition], transitions: list[Transition]) -> float:
    return min(
        sum([transition.probability for transition in subset])
        / sum([transition.probability for transition in transitions]),
        1.0,
    )


def _compute_control(
    expectation: TurnExpectation, next_belief: BeliefState, reward: float
) -> float:
    """Compute how far the mind can restore its baseline at its next turn, from 0 to 1.

    If that turn is beyond the mind's horizon, the intervening turns are skipped unless the style
    has `uses_full_round`.
    """
    lookahead, mind = expectation.lookahead, expectation.mind
    turns = lookahead.model.turns
    if mind.agent not in turns:
        return 0.0
    wait_turns = [*turns[next_belief.turn :], *turns].index(mind.agent)
    if wait_turns > expectation.horizon and not expectation.style.uses_full_round:
        next_belief = lookahead.shift_to_turn(next_belief, next_belief.turn + wait_turns)
        wait_turns = 0
    if wait_turns:
        lookahead, next_belief = lookahead.prune_belief(
            next_belief, wait_turns + expectation.horizon
        )
    return _ControlSearch(expectation, lookahead).get_control(next_belief, reward, mind.discount)


class _ControlSearch:
    """A memoized search over the other agents' turns, up to the mind's next turn."""

    def __init__(self, expectation: TurnExpectation, lookahead: Lookahead) -> None:
        self._expectation = expectation
        self._lookahead = lookahead
        self._is_immediate = expectation.style.utility == "immediate"
        self._cache: dict[tuple[BeliefState, float, float], float] = {}

    def get_control(self, belief: BeliefState, accumulated_utility: float, weight: float) -> float:
        """Return the control at `belief`, computing it on a cache miss.

        `accumulated_utility` and the discount `weight` both accumulate from the appraised turn.
        """
        key = (belief, 0.0, 0.0) if self._is_immediate else (belief, accumulated_utility, weight)
        if key not in self._cache:
            self._cache[key] = self._search_control(belief, accumulated_utility, weight)
        return self._cache[key]

    def _search_control(
        self, belief: BeliefState, accumulated_utility: float, weight: float
    ) -> float:
        lookahead, expectation = self._lookahead, self._expectation
        lookahead.dynamics.spend_steps(
            len(lookahead.model.actions[lookahead.model.turns[belief.turn]])
        )
        if not lookahead.is_actor(belief):
            next_weight = weight * belief.mind.discount
            return compute_weighted_mean(
                (
                    probability,
                    self.get_control(
                        next_belief, accumulated_utility + weight * reward, next_weight
                    ),
                )
                for probability, reward, next_belief in lookahead.get_belief_transitions(
                    belief, expectation.horizon
                ).values()
            )
        if not self._is_immediate:
            utilities = [
                accumulated_utility + weight * q
                for q in lookahead.compute_q(belief, expectation.horizon).values()
            ]
            return compute_weighted_mean(
                (1, subtract_with_tolerance(utility, expectation.baseline_utility) > 0)
                for utility in utilities
            )
        restore_probabilities = {0: 0.0}
        for action, reward, probability in lookahead.list_next_rewards(belief):
            if subtract_with_tolerance(reward, expectation.baseline_reward) >= 0:
                restore_probabilities[action] = restore_probabilities.get(action, 0.0) + probability
        return min(max(restore_probabilities.values()), 1.0)
