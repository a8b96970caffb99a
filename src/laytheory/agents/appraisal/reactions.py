"""An observer's prediction of an agent's appraisal in each branch of the last turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laytheory.agents.appraisal.definitions import AppraisalStyle
from laytheory.agents.appraisal.evaluation import appraise_turn
from laytheory.agents.appraisal.impact import DirectedAppraisal, TurnImpact
from laytheory.agents.beliefs.filter import FilterState, TurnBranch
from laytheory.agents.planning.lookahead import Lookahead
from laytheory.agents.world.minds import Mind
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError


@dataclass(frozen=True, eq=False)
class BranchAppraisals:
    """The appraisals by the agent named `about`, which may be the observer itself."""

    filter_state: FilterState
    about: str
    style: AppraisalStyle

    def __post_init__(self) -> None:
        if self.about not in self.filter_state.appraisable_agents:
            raise InputError(
                f"{self.filter_state.mind.name} has no model of {self.about}, so it cannot predict "
                f"the emotions of {self.about}. Give it `believes: {{{self.about}: MIND}}`.",
                "about",
            )

    @property
    def agent(self) -> int:
        return self.filter_state.solver.model.agent_indices[self.about]

    @cached_property
    def candidates(self) -> dict[Mind, float]:
        """The observer's candidate minds for the agent, with their prior probabilities."""
        mind = self.filter_state.mind
        return dict(mind.believes[self.agent]) or {mind: 1.0}

    @cached_property
    def minds(self) -> list[Mind]:
        """The agent's mind in each branch."""
        return self.filter_state.list_branch_minds(self.agent)

    @cached_property
    def membership(self) -> Floats:
        """The indicator, of shape `[candidate, branch]`, that a branch has a given mind."""
        return np.array(
            [[mind is candidate for mind in self.minds] for candidate in self.candidates],
            dtype=float,
        )

    @cached_property
    def impacts(self) -> Sequence[TurnImpact]:
        """The impact of the turn on the agent in each branch."""
        max_horizon_mind = max(self.candidates, key=lambda mind: mind.horizon)
        return self.filter_state.solver.run_job(self._appraise_branches, max_horizon_mind)

    @cached_property
    def directed_appraisals(self) -> Sequence[DirectedAppraisal]:
        """The appraisal in each branch, computed once per distinct impact."""
        by_impact_id: dict[int, DirectedAppraisal] = {}
        for impact in self.impacts:
            if id(impact) not in by_impact_id:
                by_impact_id[id(impact)] = self._apply_relationships(impact)
        return [by_impact_id[id(impact)] for impact in self.impacts]

    def _apply_relationships(self, impact: TurnImpact) -> DirectedAppraisal:
        filter_state, mind = self.filter_state, impact.belief.mind
        agents = filter_state.solver.model.full_model.agents
        cares = {agents[agent]: care for agent, care in mind.cares.items()}
        if mind is filter_state.mind:
            cares |= filter_state.relationships.cares
        directed = impact.apply_relationships(
            cares,
            filter_state.relationships.owed.get(mind.name, {}),
            ignore_wrongs=self.style.ignores_wrongs,
        )
        if self.style.probability == "own":
            return directed
        joint_probability = (
            directed.appraisal.probability
            * filter_state.previous_belief.compute_mind_marginal(self.agent)[mind]
        )
        return directed._replace(
            appraisal=directed.appraisal._replace(probability=joint_probability)
        )

    def _appraise_branches(self, lookahead: Lookahead) -> list[TurnImpact]:
        return [self._appraise_branch(lookahead, branch) for branch in self.filter_state.branches]

    def _appraise_branch(self, lookahead: Lookahead, branch: TurnBranch) -> TurnImpact:
        belief = lookahead.belief_cache.resolve_nested_belief(
            branch.previous_nested_beliefs[self.agent] or self.filter_state.previous_belief,
            branch.previous_state,
        )
        if branch.action is None:
            return TurnImpact.create_empty(belief)
        observation = lookahead.dynamics.get_observation(belief.mind, branch.action, branch.state)
        return appraise_turn(lookahead, belief, observation, self.style)
