"""The interface that a theory implements for `predict`, `explain` and `plan`.

A theory expands each situation into *worlds*: the ways that the situation might have turned out.
Each world is crossed with the same *traits*: whatever persists from one situation to the next, such
as the person's desires or the rater's style. Each (world, trait) pair is a *row*, and has its own
distribution over emotions.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

from numpy.typing import NDArray

from laytheory.core.cases import Case, Situation
from laytheory.core.feelings import Feelings
from laytheory.core.joint_table import Rule
from laytheory.core.scale import Scale
from laytheory.utils.arrays import Bools, Floats, Ints
from laytheory.utils.errors import InputError


class MindTraits(NamedTuple):
    """The beliefs and desires that one world's traits attribute to the person.

    Attributes:
        values: The values of each belief or desire, of shape `[trait]`, by name.
        prior: The traits' distribution before any action is observed, of shape `[trait]`.
    """

    values: Mapping[str, Floats]
    prior: Floats


class UnlistedVariable(NamedTuple):
    """An unknown variable that has a distribution in each world instead of a single value.

    Attributes:
        values: The variable's possible values.
        probabilities: Their probabilities, of shape `[world, value]`.
    """

    values: Sequence[Any]
    probabilities: Floats


@dataclass(frozen=True)
class Possibilities:
    """The worlds of a batch of situations.

    Attributes:
        situation: The index of each world's situation, of shape `[world]`. The indices ascend and
            skip no situation.
        prior: P(world | situation), of shape `[world]`.
        feelings: Builds the distributions of the worlds with the given indices. It is called for
            one chunk of worlds at a time.
        appraisals: The values of each appraisal, of shape `[world]`, by name.
        variables: The values of each of the theory's `inferable` variables, of shape `[world]`, by
            name. A value is None in a world where the variable is undefined, as for a move that is
            never made.
        notes: For each note, a mask of shape `[situation]` that selects where the note applies.
        support: The probability of the specified outcomes given the rest of the situation, of shape
            `[situation]`. It reweights a case's alternatives, as a cue would. A situation whose
            support is 0 still needs one placeholder world.
        means: The emotions' means, of shape `[world, emotion]`, if they are much cheaper to compute
            than the distributions.
        minds: Returns the beliefs and desires of the world with the given index, if the theory has
            any.
        width: The approximate number of array elements that processing one world takes. It sets the
            chunk size.
        summary_width: The equivalent of `width` for the marginals alone, if that is much smaller.
        update: The factor by which a specified history multiplies each world's prior, of shape
            `[world]`.
        story: Returns a description of the world with the given index.
        particulars: Returns a world's other facts by name, for the joint posterior of `explain`, or
            None for a placeholder world.
        account: Returns sentences that explain the change in a case's belief. Its arguments are the
            case's world indices, their weights before and after the cues, and the cues' labels.
        departures: The difference between each appraisal and its value in a typical situation, of
            shape `[world]` and in any unit, by name. Its sign selects a driver's label, as in "less
            regret than usual".
        refusal: Returns the error for the situation with the given index. It is called if the
            support is 0 in every alternative of that situation's case.
        unlisted: Returns, for the worlds with the given indices, the unknowns that have too many
            combinations to enumerate as worlds. These unknowns must affect the emotions only
            through the world.
    """

    situation: Ints
    prior: Floats
    feelings: Callable[[Ints], Feelings]
    appraisals: Mapping[str, Floats] = field(default_factory=dict)
    variables: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    notes: Mapping[str, Bools] = field(default_factory=dict)
    support: Floats | None = None
    means: Floats | None = None
    minds: Callable[[int], MindTraits] | None = None
    width: int = 1000
    summary_width: int | None = None
    update: Floats | None = None
    story: Callable[[int], str] | None = None
    particulars: Callable[[int], Mapping[str, Any] | None] | None = None
    account: Callable[[Ints, Floats, Floats, Sequence[str]], list[str]] | None = None
    departures: Mapping[str, Floats] = field(default_factory=dict)
    refusal: Callable[[int], InputError] | None = None
    unlisted: Callable[[Ints], Mapping[str, UnlistedVariable]] | None = None


@dataclass(frozen=True)
class Judge:
    """The deviations from Bayes' rule in judgments of causes. The defaults are Bayesian.

    Attributes:
        prior_power: The exponent of the prior. A value below 1 models base-rate neglect.
        likelihood_power: The exponent of the likelihood. A value below 1 underweights evidence.
        lapse: The fraction of the posterior that is uniform over all possible explanations.
    """

    prior_power: float = 1.0
    likelihood_power: float = 1.0
    lapse: float = 0.0


class Planner(NamedTuple):
    """A model of how people choose among options.

    Attributes:
        rationality: The inverse temperature that multiplies the goal's value, once that is rescaled
            to run from 0 to 1. The default is implied by the choices in Chen et al. (2024).
        compute_bias: Returns the log odds that people add to an option's situation for any goal.
        absorb_cues: Moves a case's cues into its situation, where they are evidence about more than
            the traits.
        get_exclusion_reason: Returns why an option's situation is impossible, if that excludes only
            the option, or else None.
        interests: Functions that compute the planner's other payoffs from an option's situation, by
            name.
        look_ahead: Takes an option's situation, the goal's weights and the planner's `turns`.
            Returns the value that the later turns add to the goal, and a description of the best
            next step.
        merges: The variables whose mappings an option updates. An option replaces any other.
        levers: The values that each variable may be changed to, for a plan that lists no options.
        hold: Fixes, in a batch of cases, the inferred values that no option should change.
    """

    rationality: float = 5.0
    compute_bias: Callable[[Situation], float] | None = None
    absorb_cues: Callable[[Case], Case] | None = None
    get_exclusion_reason: Callable[[Situation], str | None] | None = None
    interests: Mapping[str, Callable[[Situation], float]] = {}
    look_ahead: Callable[[Situation, Floats, int], tuple[float, str]] | None = None
    merges: Sequence[str] = ()
    levers: Mapping[str, Sequence[Any]] = {}
    hold: Callable[[Sequence[Case]], Sequence[Case]] | None = None


@runtime_checkable
class Theory(Protocol):
    """A lay theory of some kind of situation. `ComposedTheory` is the usual implementation.

    A theory may also have the members that `HasPlanner`, `HasGlossary`, `HasOutcomes`,
    `HasVariables`, `HasUnlisted`, `HasAppraisalsFrom` and `SupportsDecide` declare. Without
    `variables`, every column of a table is read as a variable.
    """

    @property
    def scale(self) -> Scale:
        """The emotions and their levels."""

    @property
    def inferable(self) -> Sequence[str]:
        """The variables that the theory has a prior for, which a situation may therefore omit."""

    @property
    def base_rates(self) -> Floats:
        """The distribution of emotions when nothing is known, of shape `[emotion, level]`."""

    @property
    def rule(self) -> Rule:
        """The rule that combines cues with the situation."""

    @property
    def human(self) -> Judge:
        """The model of how people judge causes in such situations."""

    def possibilities(self, situations: Sequence[Situation]) -> Possibilities:
        """Expand situations into worlds.

        Args:
            situations: The specified variables of each situation, without any `one_of`.

        Returns:
            The worlds of all the situations, in order.

        Raises:
            InputError: A situation is invalid. The error's `place` starts with its index.
        """


# Read the optional members below through their accessors. `isinstance` with a protocol is slower,
# and does not detect a member that a user's class supplies through `__getattr__`.


@runtime_checkable
class HasPlanner(Protocol):
    """A theory with its own model of how people choose among options."""

    @property
    def planner(self) -> Planner | None:
        """The settings and hooks that `plan` uses."""


@runtime_checkable
class HasOutcomes(Protocol):
    """A theory or appraiser whose outcome variables differ from its `inferable` variables."""

    @property
    def outcomes(self) -> Sequence[str]:
        """The variables whose probability `Possibilities.support` gives."""


@runtime_checkable
class HasVariables(Protocol):
    """A theory or appraiser that declares its situations' variables."""

    @property
    def variables(self) -> Sequence[str] | None:
        """The variables' names. If None, every column of a table is read as a variable."""


@runtime_checkable
class HasUnlisted(Protocol):
    """A theory or appraiser with unknowns that it does not enumerate as worlds."""

    @property
    def unlisted(self) -> Sequence[str]:
        """The names of the variables that `Possibilities.unlisted` returns."""


@runtime_checkable
class HasMerges(Protocol):
    """An appraiser with variables that a plan's option updates instead of replacing."""

    @property
    def merges(self) -> Sequence[str]:
        """The names of those variables, as in `Planner.merges`."""


@runtime_checkable
class HasAppraisalsFrom(Protocol):
    """A fitted theory that may take its appraisals from a built-in theory."""

    @property
    def appraisals_from(self) -> str | None:
        """The name of the built-in theory whose situations it accepts, if any."""


@runtime_checkable
class SupportsDecide[R](Protocol):
    """A theory that predicts which action an agent chooses."""

    def decide(self, case: Case) -> R:
        """Return the agent's decision in `case`."""


def get_planner(theory: object) -> Planner:
    """Return `theory.planner`, or the default planner."""
    try:
        return cast(HasPlanner, theory).planner or Planner()
    except AttributeError:
        return Planner()


def get_outcome_names(theory: Any) -> Sequence[str]:
    """Return the `outcomes` of a theory or appraiser, which default to its `inferable`."""
    inferable: Sequence[str] = theory.inferable
    try:
        return cast(HasOutcomes, theory).outcomes
    except AttributeError:
        return inferable


def get_variable_names(theory: object) -> Sequence[str] | None:
    """Return the `variables` of a theory or appraiser, or None if it does not declare them."""
    try:
        return cast(HasVariables, theory).variables
    except AttributeError:
        return None


def get_unlisted_names(theory: object) -> Sequence[str]:
    """Return the `unlisted` variables of a theory or appraiser, which default to none."""
    try:
        return cast(HasUnlisted, theory).unlisted
    except AttributeError:
        return ()


def get_merged_names(appraiser: object) -> Sequence[str]:
    """Return the variables that `appraiser.merges` names, which default to none."""
    try:
        return cast(HasMerges, appraiser).merges
    except AttributeError:
        return ()


def get_appraisal_source_name(theory: object) -> str | None:
    """Return `theory.appraisals_from`, or None if there is no such member."""
    try:
        return cast(HasAppraisalsFrom, theory).appraisals_from
    except AttributeError:
        return None


def get_decide_method(theory: object) -> Callable[[Case], Any] | None:
    """Return the bound method `theory.decide`, or None if there is none."""
    try:
        return cast(SupportsDecide[Any], theory).decide
    except AttributeError:
        return None
