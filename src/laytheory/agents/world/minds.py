"""Minds, which define an agent's goals, observability, beliefs and choice rule."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from laytheory.agents.world.actions import Effect
from laytheory.agents.world.expressions import CompiledTerm
from laytheory.agents.world.features import KeyFunction, State, StateFunction
from laytheory.utils.arrays import Bools, Floats

# Beliefs and softmax probabilities have this lower bound, so that underflow excludes nothing.
MIN_PROBABILITY = 1e-150
_MIN_LOG_PROBABILITY = math.log(MIN_PROBABILITY)
_TIE_TOLERANCE = 1e-12

NO_MINDS: Mapping[Mind, float] = {}
ALL_EMOTIONS = "*"


class ChoiceRule(NamedTuple):
    """The mapping from action values to a policy. The default takes the first best action.

    Attributes:
        fixed: A weight function for each action, which replaces the action's value.
        weighted_actions: The actions that have an explicit weight in the world's definition.
    """

    softmax: float | None = None
    uniform_ties: bool = False
    fixed: Sequence[StateFunction] | None = None
    weighted_actions: frozenset[int] = frozenset()

    def compute_policy(self, scores: Mapping[int, float], action_count: int) -> list[float]:
        """Compute the action probabilities in one state from the legal actions' `scores`.

        This is the scalar equivalent of `compute_policy_array`.
        """
        policy = [0.0] * action_count
        if not scores:
            return policy
        best_score = max(scores.values())
        if self.fixed:
            weights = {
                action: max(score, 0) if best_score > 0 else 1 for action, score in scores.items()
            }
        elif self.softmax is not None:
            weights = {
                action: math.exp(max(self.softmax * (score - best_score), _MIN_LOG_PROBABILITY))
                for action, score in scores.items()
            }
        else:
            tie_threshold = best_score - _TIE_TOLERANCE * max(abs(best_score), 1)
            tied_actions = [action for action, score in scores.items() if score >= tie_threshold]
            weights = dict.fromkeys(tied_actions if self.uniform_ties else [min(tied_actions)], 1)
        total = sum(weights.values())
        for action, weight in weights.items():
            policy[action] = weight / total
        return policy

    def compute_policy_array(self, values: Floats, legal: Bools) -> Floats:
        """Compute policies, of shape `[action, ...]`, which are 0 where no action is legal."""
        weights: Any
        if self.fixed:
            weights = np.maximum(values, 0) * legal
            weights = np.where(weights.any(axis=0), weights, legal)
        else:
            masked_values = values if legal.all() else np.where(legal, values, -1e250)
            best_values = masked_values.max(axis=0)
            if self.softmax is not None:
                weights = np.exp(
                    np.maximum(self.softmax * (masked_values - best_values), _MIN_LOG_PROBABILITY)
                )
                weights = weights if masked_values is values else weights * legal
            else:
                tie_thresholds = best_values - _TIE_TOLERANCE * np.maximum(np.abs(best_values), 1)
                weights = legal & (masked_values >= tie_thresholds)
                if not self.uniform_ties:
                    weights &= weights.cumsum(axis=0) == 1
        return weights / np.maximum(weights.sum(axis=0), 1e-300)


class BondRates(NamedTuple):
    """The rates at which emotions change a mind's care for another agent.

    Attributes:
        anger: The decrease in care at an anger intensity of 1.
        gratitude: The increase in care at a gratitude intensity of 1.
        fade: The fraction of the change that decays at each turn.
    """

    anger: float
    gratitude: float
    fade: float


class Temperament(NamedTuple):
    """The parameters of a mind's emotion dynamics.

    Attributes:
        stakes: The reward change that scales to 1, or None for the reachable reward range.
        fade: The fraction that decays at each turn, by emotion or under `ALL_EMOTIONS`.
        mood: The rate at which mood moves toward the valence of each event.
        reads_faces: The reliability with which the mind perceives the expressions of modeled
            agents.
    """

    stakes: float | None = None
    fade: Mapping[str, float] = {}
    mood: float = 0.1
    bonds: BondRates | None = None
    reads_faces: float = 0.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mind:
    """One hypothesis about an agent. Agents and features are identified by index.

    `cares` and the attributes after it use the indices of the full model, even in a submodel.

    Attributes:
        goals: Each goal's contribution to the reward, as a function of the state.
        key: A function of the state. States with equal keys have equal rewards.
        believes: For each agent, the prior over its minds. An agent with none acts at random.
        tremble: The probability that the mind assigns to another agent acting at random.
        drift: The rate at which beliefs about other minds return to the prior at each real turn.
        hidden_features: The condition that hides each feature, evaluated on the state after a turn.
        hidden_agents: The condition that hides each agent's action, evaluated likewise.
        assumes: The effect that turns the world's initial state into the mind's initial belief.
        hides: The probability of masking each emotion, or `ALL_EMOTIONS`, with a neutral
            expression.
        cares: The weight, from -1 to 1, of each other agent's outcomes in the mind's appraisals.
        attends: The agents whose turns the mind simulates when turns are free.
        goal_reads: The features that `goals` depend on.
        reads: The features that `goals`, a fixed policy, `hides` and `hidden_agents` depend on.
        uncertain_features: The features about which the mind may have a false belief.
    """

    name: str
    label: str
    agent: int
    horizon: int
    goals: Mapping[str, StateFunction]
    goal_labels: Mapping[str, str]
    key: KeyFunction
    believes: Sequence[Mapping[Mind, float]]
    choice: ChoiceRule = field(default_factory=ChoiceRule)
    discount: float = 1.0
    tremble: float = 0.0
    drift: float = 0.0
    hidden_features: Mapping[int, CompiledTerm] = field(default_factory=dict)
    hidden_agents: Mapping[int, CompiledTerm] = field(default_factory=dict)
    assumes: Effect | None = None
    hides: Mapping[str, CompiledTerm] = field(default_factory=dict)
    temperament: Temperament = field(default_factory=Temperament)
    cares: Mapping[int, float] = field(default_factory=dict)
    attends: Sequence[int] = ()
    goal_reads: frozenset[int] = frozenset()
    reads: frozenset[int] = frozenset()
    uncertain_features: frozenset[int] = frozenset()

    def __repr__(self) -> str:
        return f"<mind {self.name}>"

    def compute_reward(self, state: State) -> float:
        """Compute the sum of the goals in `state`."""
        total = 0.0
        for goal in self.goals.values():
            total += goal(state)
        return total

    @cached_property
    def modeled_agents(self) -> list[int]:
        """The agents for which the mind has at least one candidate mind."""
        return [agent for agent, minds in enumerate(self.believes) if minds]

    @cached_property
    def uncertain_agents(self) -> list[int]:
        return [agent for agent in self.modeled_agents if len(self.believes[agent]) > 1]

    @property
    def modeled_minds(self) -> list[Mind]:
        return [mind for agent in self.modeled_agents for mind in self.believes[agent]]

    @cached_property
    def has_full_observability(self) -> bool:
        return not (self.hidden_features or self.hidden_agents)

    @property
    def may_hold_false_belief(self) -> bool:
        """Whether the mind's belief about the state can be false."""
        return bool(self.assumes) or not self.has_full_observability

    @cached_property
    def are_others_fully_informed(self) -> bool:
        return all(mind.is_fully_informed for mind in self.modeled_minds)

    @cached_property
    def is_fully_informed(self) -> bool:
        """Whether the mind has no uncertainty, so that the state determines its belief."""
        return (
            not self.uncertain_agents
            and not self.may_hold_false_belief
            and self.are_others_fully_informed
        )
