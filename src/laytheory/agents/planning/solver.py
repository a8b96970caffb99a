"""Execution of lookahead jobs within time and memory limits."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from laytheory.agents.planning.dynamics import BudgetExceededError
from laytheory.agents.planning.lookahead import Lookahead, SolverWorkspace
from laytheory.agents.world.features import WorldError
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import FullModel, WorldModel
from laytheory.agents.world.submodel_factory import SubmodelFactory
from laytheory.utils.errors import InputError

type _ErrorContextFactory = Callable[[], AbstractContextManager[None]]

# These limits are in steps of about one microsecond.
MAX_STEPS = 6_000_000
_TRIAL_STEPS = 120_000
_CACHE_CAPACITY_STEPS = 200_000
# These factors convert the size of the cache to steps.
_STEPS_PER_STATE = 10
_STATES_PER_MODEL = 10
# A job is aborted once it exceeds `MAX_STEPS` by this factor, which allows for a low estimate.
_ESTIMATE_SAFETY_FACTOR = 2.5


class Solver:
    """A job runner that caches lookaheads between jobs and rejects oversized jobs early.

    Args:
        model: The model that jobs run on.
        cache: The cache, which the solvers of a world's submodels share.
        attach_error_source: A context manager factory that adds the world's file to a `WorldError`.
    """

    def __init__(
        self, model: WorldModel, cache: SolverCache, attach_error_source: _ErrorContextFactory
    ) -> None:
        self.model = model
        self.cache = cache
        self.attach_error_source = attach_error_source

    @classmethod
    def from_model(cls, full_model: FullModel, attach_error_source: _ErrorContextFactory) -> Solver:
        """Create a solver of `full_model` with an empty cache."""
        return cls(full_model, SolverCache(SubmodelFactory(full_model)), attach_error_source)

    def bind_model(self, model: WorldModel) -> Solver:
        """Return a solver of `model` that shares this solver's cache."""
        return self if model is self.model else Solver(model, self.cache, self.attach_error_source)

    def clear_cache(self) -> None:
        self.cache.clear()

    def run_job[T](self, job: Callable[[Lookahead], T], mind: Mind) -> T:
        """Call `job` with the lookahead. `mind` has the longest horizon that `job` uses."""
        cache, workspace = self.cache, self.cache.workspace
        if cache.is_in_use:
            # A nested job runs within the budget of the enclosing job.
            return job(workspace.lookaheads[self.model])
        cache.trim()
        start_steps, cache.is_in_use = workspace.budget.spent, True
        try:
            result = self._run_within_budget(job, mind, workspace)
        except WorldError:
            with self.attach_error_source():
                raise
        finally:
            cache.is_in_use = False
        workspace.max_job_steps = max(workspace.max_job_steps, workspace.budget.spent - start_steps)
        return result

    def _run_within_budget[T](
        self, job: Callable[[Lookahead], T], mind: Mind, workspace: SolverWorkspace
    ) -> T:
        budget, lookahead = workspace.budget, workspace.lookaheads[self.model]
        start_steps = budget.spent
        with suppress(BudgetExceededError):
            # A scene's jobs have similar costs, so a limit based on past jobs avoids an estimate.
            budget.limit = start_steps + min(
                max(_TRIAL_STEPS, 2 * workspace.max_job_steps), 4 * _TRIAL_STEPS
            )
            return job(lookahead)
        feasible_horizon = self._estimate_feasible_horizon(job, mind.horizon)
        if feasible_horizon >= mind.horizon:
            with suppress(BudgetExceededError):
                budget.limit = start_steps + _ESTIMATE_SAFETY_FACTOR * MAX_STEPS
                return job(lookahead)
            feasible_horizon = self._estimate_feasible_horizon(job, mind.horizon // 2)
        self.clear_cache()
        if feasible_horizon:
            advice = f"A horizon of {feasible_horizon} fits: lower this and any longer one to that."
        else:
            advice = "Give the agents fewer actions, or fewer minds."
        raise WorldError(
            f"looking {mind.horizon} turns ahead is too large a problem to solve. {advice}",
            *("minds", mind.name, "horizon"),
        )

    def _estimate_feasible_horizon[T](self, job: Callable[[Lookahead], T], horizon: int) -> int:
        """Estimate the longest horizon, up to `horizon`, at which `job` is within budget.

        The job is run with increasing horizons, and the growth of its step count is extrapolated.
        """
        trial_workspace = SolverWorkspace(self.cache.submodel_factory)
        trial_workspace.budget.limit = _TRIAL_STEPS
        step_counts: list[float] = []
        tree_step_counts: list[float] = []
        with suppress(BudgetExceededError):
            for trial_workspace.max_horizon in range(1, horizon + 1):
                for lookahead in trial_workspace.lookaheads.values():
                    lookahead.derived_cache.clear()
                # A shorter horizon may make the observed action impossible. Only cost matters here.
                with suppress(InputError):
                    job(trial_workspace.lookaheads[self.model])
                step_counts.append(trial_workspace.budget.spent + 1)
                tree_step_counts.append(trial_workspace.budget.spent_in_trees)
        branching_factor = max(2, *map(len, self.model.actions))
        extra_turns = [
            _estimate_turns_to_limit(series, len(self.model.turns), branching_factor)
            for series in [
                step_counts or [_TRIAL_STEPS * branching_factor],
                list(filter(None, tree_step_counts)),
            ]
            if series
        ]
        return min(max(len(step_counts) + math.floor(min(extra_turns)), 1), horizon)


class SolverCache:
    """A solver workspace whose caches are discarded when they exceed a capacity.

    Args:
        factory: The source of the submodels.
        capacity_share: The fraction of the standard capacity, for use when each of many observers
            has its own cache.
    """

    def __init__(self, factory: SubmodelFactory, capacity_share: float = 1.0) -> None:
        self.submodel_factory = factory
        self._capacity_share = capacity_share
        self.workspace = SolverWorkspace(factory)
        self.is_in_use = False

    def clear(self) -> None:
        self.workspace.clear_all_caches()
        self.workspace.budget.spent = self.workspace.max_job_steps = 0.0

    def trim(self) -> None:
        """Evict beliefs if over capacity, and then states, which recur more often."""
        workspace = self.workspace
        capacity = self._capacity_share * _CACHE_CAPACITY_STEPS
        if workspace.budget.spent > capacity + 4 * workspace.max_job_steps:
            workspace.clear_belief_caches()
            workspace.budget.spent = 0.0
            cached_dynamics = workspace.dynamics.values()
            state_count = sum(
                len(dynamics.successors) + _STATES_PER_MODEL for dynamics in cached_dynamics
            )
            if state_count * _STEPS_PER_STATE > capacity:
                self.clear()


def _estimate_turns_to_limit(
    step_counts: list[float], round_length: int, branching_factor: int
) -> float:
    """Estimate the extra turns that reach `MAX_STEPS` at the last round's growth rate."""
    span = min(round_length, len(step_counts) - 1)
    log_growth_rate = (
        math.log(step_counts[-1] / step_counts[-1 - span]) / span
        if span
        else math.log(branching_factor)
    )
    return math.log(MAX_STEPS / step_counts[-1]) / max(log_growth_rate, 1e-9)
