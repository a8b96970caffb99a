"""Attribution of harm and help to agents, for the current turn and newly discovered ones."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from laytheory.agents.appraisal.expectation import (
    TurnExpectation,
    compute_weighted_mean,
    subtract_with_tolerance,
)
from laytheory.agents.beliefs.belief_state import BeliefState, get_nested_mind
from laytheory.agents.planning.dynamics import override_features
from laytheory.agents.planning.lookahead import Transition
from laytheory.agents.world.actions import ChangeLottery, TransitionRule
from laytheory.agents.world.features import State, WorldError
from laytheory.agents.world.minds import Mind

# Likelihood factors for the hypothesis that an agent caused a newly discovered change.
_MISMATCH_LIKELIHOOD = 0.01  # Applies per feature that is inconsistent with the action.
_VISIBLE_ACTOR_LIKELIHOOD = 0.05  # Applies if the mind would have observed the action.
_GOAL_CONFLICT_LIKELIHOOD = 0.05  # Applies if the change lowers the agent's own reward.


class Attribution(NamedTuple):
    """The unforced and foreseen harm and help that each agent, by name, caused one mind."""

    harm: dict[str, float]
    help: dict[str, float]


class ResponsibilityEvaluator:
    """The attribution of one turn, given the `transitions` that match the observation.

    Attributes:
        revised_transitions: The transitions, with their previous states made consistent with the
            observation if `was_corrected` is true.
    """

    def __init__(
        self, expectation: TurnExpectation, transitions: Sequence[Transition], was_corrected: bool
    ) -> None:
        self._expectation = expectation
        self._dynamics = expectation.dynamics
        self._model = expectation.lookahead.model
        self._actor = expectation.actor
        self._transitions = transitions
        self._total_probability = sum([transition.probability for transition in transitions])
        self.revised_transitions = (
            list(map(self._revise_previous_state, transitions)) if was_corrected else transitions
        )

    def compute_accountability(self, affected_mind: Mind) -> float:
        """Compute the actor's share in the deviation of a mind's reward from its baseline."""
        compute_baseline = self._expectation.compute_state_baseline
        return compute_weighted_mean(
            [
                (
                    transition.probability,
                    self._compute_causal_share(
                        affected_mind, transition, compute_baseline(affected_mind, transition.state)
                    ),
                )
                for transition in self._transitions
            ]
        )

    def attribute_outcome(self, affected_mind: Mind) -> Attribution:
        """Attribute the harm and help to `affected_mind` that the turn caused or revealed."""
        attribution = Attribution(harm={}, help={})
        self._attribute_current_turn(affected_mind, attribution)
        if (
            self._expectation.mind.may_hold_false_belief
            or len(self._expectation.belief.compute_state_marginal()) > 1
        ):
            self._attribute_discoveries(affected_mind, attribution)
        return attribution

    def is_unforced(self, transition: Transition, alternative_action: int) -> bool:
        """Return whether `alternative_action` would not have lowered the actor's own reward."""
        expectation = self._expectation
        actor_mind = (
            expectation.mind
            if expectation.is_actor
            else get_nested_mind(transition.nested_beliefs[self._actor])
        )
        if actor_mind is None:
            return True
        current_reward = self._dynamics.rewards[actor_mind][transition.state]
        alternative_reward = self._compute_action_reward(
            actor_mind, transition.state, alternative_action
        )
        return subtract_with_tolerance(alternative_reward, current_reward) >= 0

    def can_undo(self, transition: Transition) -> bool:
        """Return whether the actor has an action that reverses a change in `transition`."""
        full_model = self._model.full_model
        current_state = self._to_full_state(transition.next_state)
        previous_state = self._to_full_state(transition.state)
        changed_features = [
            feature
            for feature in self._model.feature_indices
            if current_state[feature] != previous_state[feature]
        ]
        action_set = self._expectation.lookahead.workspace.submodel_factory.get_full_action_set(
            full_model.get_agent_index(self._model.agents[self._actor])
        )
        return any(
            feature in changed_features
            and _is_toward_target(current_state[feature], value, previous_state[feature])
            for action in action_set.find_writers(changed_features)
            for _, changes in _simulate_rule(action_set.rules[action], current_state)
            for feature, value in changes
        )

    def _attribute_current_turn(self, affected_mind: Mind, attribution: Attribution) -> None:
        if self._actor == self._model.external_agent:
            return
        rewards, actor = self._dynamics.rewards[affected_mind], self._model.agents[self._actor]
        changes = [
            (
                transition,
                subtract_with_tolerance(rewards[transition.next_state], rewards[transition.state]),
            )
            for transition in self.revised_transitions
        ]
        for sign, amounts in ((-1, attribution.harm), (1, attribution.help)):
            amount = confidence = 0.0
            for transition, change in changes:
                if sign * change > 0:
                    share = self._compute_causal_share(
                        affected_mind, transition, rewards[transition.state], require_foresight=True
                    )
                    amount += (
                        transition.probability / self._total_probability * sign * change * share
                    )
                    confidence += transition.probability / self._total_probability
            if amount:
                # An uncertain change is discounted below its expected magnitude.
                amounts[actor] = confidence * self._expectation.scale_change(affected_mind, amount)

    def _compute_causal_share(
        self,
        affected_mind: Mind,
        transition: Transition,
        baseline: float,
        require_foresight: bool = False,
    ) -> float:
        """Compute the share of the reward's change from `baseline` that the action caused.

        The share is 0 if the actor had no unforced alternative that mitigates the change. With
        `require_foresight`, it is capped by the change that the actor could foresee.
        """
        state = transition.state
        if not (
            change := subtract_with_tolerance(
                self._dynamics.rewards[affected_mind][transition.next_state], baseline
            )
        ):
            return 0.0
        intended_reward = self._compute_action_reward(affected_mind, state, transition.action)
        share = subtract_with_tolerance(intended_reward, baseline) / change
        if require_foresight and (belief := self._get_actor_belief(transition)):
            rewards = self._dynamics.rewards[affected_mind]
            foreseen_change = compute_weighted_mean(
                (
                    probability,
                    subtract_with_tolerance(
                        self._compute_action_reward(
                            affected_mind, believed_state, transition.action
                        ),
                        rewards[believed_state],
                    ),
                )
                for believed_state, probability in belief.compute_state_marginal().items()
            )
            share = min(share, foreseen_change / change)
        if share <= 0:
            return 0.0
        outcomes_by_action = self._dynamics.successors[state]
        self._dynamics.spend_steps(3 * len(outcomes_by_action))
        for alternative_action, outcomes in enumerate(outcomes_by_action):
            is_mitigating = (
                outcomes
                and subtract_with_tolerance(
                    intended_reward,
                    self._compute_action_reward(affected_mind, state, alternative_action),
                )
                * change
                > 0
            )
            if is_mitigating and self.is_unforced(transition, alternative_action):
                return min(share, 1.0)
        return 0.0

    def _get_actor_belief(self, transition: Transition) -> BeliefState | None:
        """Return the actor's belief if it may be false, and otherwise None."""
        belief = (
            self._expectation.belief
            if self._expectation.is_actor
            else transition.nested_beliefs[self._actor]
        )
        return (
            belief
            if isinstance(belief, BeliefState) and belief.mind.may_hold_false_belief
            else None
        )

    def _compute_action_reward(self, mind: Mind, state: State, action: int) -> float:
        rewards = self._dynamics.rewards[mind]
        return compute_weighted_mean(
            [
                (p, rewards[next_state])
                for p, next_state in self._dynamics.get_outcomes(state, action)
            ]
        )

    def _revise_previous_state(self, transition: Transition) -> Transition:
        """Move observed values that the action cannot explain into the previous state."""
        discrepancies = [
            {
                feature: value
                for feature, value in enumerate(transition.next_state)
                if value != predicted_state[feature]
            }
            for _, predicted_state in self._dynamics.get_outcomes(
                transition.state, transition.action
            )
        ]
        return transition._replace(
            state=override_features(transition.state, min(discrepancies, key=len))
        )

    @cached_property
    def _believed_states(self) -> dict[State, float]:
        return self._expectation.belief.compute_state_marginal()

    def _attribute_discoveries(self, affected_mind: Mind, attribution: Attribution) -> None:
        """Add to `attribution` the earlier changes that the observation has revealed."""
        expectation, rewards = self._expectation, self._dynamics.rewards[affected_mind]
        actual_reward = compute_weighted_mean(
            [
                (transition.probability, rewards[transition.state])
                for transition in self.revised_transitions
            ]
        )
        if not (
            reward_revision := subtract_with_tolerance(
                actual_reward,
                expectation.compute_expected_reward(affected_mind, expectation.belief),
            )
        ):
            return
        # These are the believed states whose reward the observation contradicts.
        refuted_states = {
            state: p
            for state, p in self._believed_states.items()
            if subtract_with_tolerance(actual_reward, rewards[state]) * reward_revision > 0
        }
        revealing_transitions = [
            transition
            for transition in self.revised_transitions
            if subtract_with_tolerance(rewards[transition.state], actual_reward) * reward_revision
            >= 0
        ]
        if not (refuted_states and revealing_transitions):
            return
        magnitude = abs(
            expectation.scale_change(affected_mind, reward_revision / sum(refuted_states.values()))
        )
        believed_state = max(refuted_states, key=refuted_states.__getitem__)
        weight = sum(transition.probability for transition in revealing_transitions)
        amounts = attribution.harm if reward_revision < 0 else attribution.help
        for transition in revealing_transitions:
            for agent, share in self._infer_responsible_agents(
                affected_mind, believed_state, transition
            ).items():
                amounts[agent] = min(
                    amounts.get(agent, 0.0) + magnitude * share * transition.probability / weight,
                    1.0,
                )

    def _infer_responsible_agents(
        self, affected_mind: Mind, believed_state: State, transition: Transition
    ) -> dict[str, float]:
        """Infer which agents changed `believed_state` into the state before `transition`.

        Each agent is scored by the likelihood of its best-fitting action, and the scores are
        normalized to a posterior. An agent's responsibility is its posterior times the probability
        that the action has such an effect. An agent with only one action has no responsibility.

        Returns:
            The nonzero responsibilities, by agent name.
        """
        full_model = self._model.full_model
        old_state = self._to_full_state(believed_state)
        new_state = self._to_full_state(transition.state)
        changed_features = [
            feature
            for feature in self._model.feature_indices
            if old_state[feature] != new_state[feature]
        ]
        full_affected_mind = full_model.minds[affected_mind.name]
        new_reward = full_affected_mind.compute_reward(new_state)
        reward_change = new_reward - full_affected_mind.compute_reward(old_state)
        hidden_agents = full_model.minds[self._expectation.mind.name].hidden_agents
        factory = self._expectation.lookahead.workspace.submodel_factory

        likelihoods: dict[str, float] = {}
        effect_probabilities: dict[str, float] = {}
        for agent, rule in factory.iter_writers(changed_features):
            name = full_model.agents[agent]
            effect_probability, likelihood = self._score_candidate_action(
                rule, full_affected_mind, old_state, new_state, reward_change
            )
            if agent not in hidden_agents:
                likelihood *= _VISIBLE_ACTOR_LIKELIHOOD
            if self._is_against_goals(name, believed_state, transition):
                likelihood *= _GOAL_CONFLICT_LIKELIHOOD
            if likelihood > likelihoods.get(name, 0.0):
                likelihoods[name] = likelihood
                had_choice = len(full_model.actions[agent]) > 1
                effect_probabilities[name] = effect_probability if had_choice else 0.0

        total_likelihood = sum(likelihoods.values())
        return {
            name: effect_probability * likelihoods[name] / total_likelihood
            for name, effect_probability in effect_probabilities.items()
            if effect_probability
        }

    def _score_candidate_action(
        self,
        rule: TransitionRule,
        affected_mind: Mind,
        old_state: State,
        new_state: State,
        reward_change: float,
    ) -> tuple[float, float]:
        """Score `rule` as the cause of the change between two states of the full model.

        Returns:
            The probability that `rule` moves the reward of `affected_mind` in the direction of
            `reward_change`, and that probability penalized for each feature that does not match.
        """
        self._dynamics.spend_steps(20 + len(old_state) / 8)
        effect_probability = likelihood = 0.0
        for probability, assignments in _simulate_rule(rule, old_state):
            changes = dict(assignments)
            # The reward may be undefined after an action that is illegal in `old_state`.
            with suppress(WorldError):
                outcome_reward = affected_mind.compute_reward(override_features(old_state, changes))
                outcome_change = outcome_reward - affected_mind.compute_reward(old_state)
                if outcome_change * reward_change > 0:
                    effect_probability += probability
                    mismatch_count = self._count_mismatches(changes, old_state, new_state)
                    likelihood += probability * _MISMATCH_LIKELIHOOD**mismatch_count
        return effect_probability, likelihood

    def _count_mismatches(
        self, changes: Mapping[int, Any], old_state: State, new_state: State
    ) -> int:
        """Count the `changes` to tracked features that do not move toward `new_state`."""
        tracked_features = self._model.local_feature_indices
        return sum(
            feature in tracked_features
            and value != new_state[feature]
            and not _is_toward_target(old_state[feature], value, new_state[feature])
            for feature, value in changes.items()
        )

    def _is_against_goals(self, agent: str, believed_state: State, transition: Transition) -> bool:
        """Return whether the discovered change lowers the modeled reward of `agent`."""
        agent_index = self._model.agent_indices.get(agent)
        if agent_index is None or not (
            mind := get_nested_mind(transition.nested_beliefs[agent_index])
        ):
            return False
        rewards = self._dynamics.rewards[mind]
        return subtract_with_tolerance(rewards[transition.state], rewards[believed_state]) < 0

    def _to_full_state(self, state: State) -> State:
        """Expand `state` to the full model, with initial values for the omitted features."""
        values = dict(zip(self._model.feature_indices, state, strict=False))
        return override_features(self._model.full_model.start[0][1], values)


def _simulate_rule(rule: TransitionRule, state: State) -> ChangeLottery:
    """Return the outcomes of `rule` regardless of legality, or none if they are undefined."""
    if rule.python_effect:
        # A user-defined function is called only in states where its action is legal.
        return rule.compile_effect()(state)
    try:
        return rule.compile_unconditional_effect()(state)
    except WorldError:
        return ()


def _is_toward_target(old_value: Any, new_value: Any, target: Any) -> bool:
    """Return whether a change from `old_value` to `new_value` moves toward `target`."""
    if isinstance(new_value, str):
        return bool(new_value == target != old_value)
    return bool((new_value - old_value) * (target - old_value) > 0)
