"""A theory in two parts: situation → appraiser → appraisals → readout → emotions.

An appraiser models a kind of situation and is independent of any emotions. A readout models a scale
of emotions and is independent of any situations. `ComposedTheory` combines them into a `Theory`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy.typing import NDArray

from laytheory.core.appraisals import Glossary
from laytheory.core.cases import Situation
from laytheory.core.feelings import Feelings
from laytheory.core.joint_table import Rule
from laytheory.core.scale import Scale
from laytheory.core.theory import (
    Judge,
    MindTraits,
    Planner,
    Possibilities,
    UnlistedVariable,
    get_outcome_names,
    get_unlisted_names,
    get_variable_names,
)
from laytheory.utils.arrays import Bools, Floats, Ints
from laytheory.utils.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Appraised:
    """The worlds of a batch of situations, with their appraisals.

    Every field except `detail` is copied to `Possibilities`, which documents it in full.

    Attributes:
        situation: The index of each world's situation, of shape `[world]`.
        prior: P(world | situation), of shape `[world]`.
        appraisals: The values of each appraisal, of shape `[world]`, by name.
        variables: The values of each inferable variable, of shape `[world]`, by name.
        unlisted: Returns the unknowns that are not enumerated as worlds.
        notes: For each note, a mask of shape `[situation]` that selects where the note applies.
        support: The probability of the specified outcomes, of shape `[situation]`.
        refusal: Returns the error for a situation whose support is 0.
        update: The factor by which a history multiplies each world's prior, of shape `[world]`.
        story: Returns a description of a world.
        particulars: Returns a world's other facts by name.
        account: Returns sentences that explain the change in a case's belief.
        detail: Additional data for a readout that is specific to this appraiser. Other readouts
            ignore it.
    """

    situation: Ints
    prior: Floats
    appraisals: Mapping[str, Floats]
    variables: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    unlisted: Callable[[Ints], Mapping[str, UnlistedVariable]] | None = None
    notes: Mapping[str, Bools] = field(default_factory=dict)
    support: Floats | None = None
    refusal: Callable[[int], InputError] | None = None
    update: Floats | None = None
    story: Callable[[int], str] | None = None
    particulars: Callable[[int], Mapping[str, Any] | None] | None = None
    account: Callable[[Ints, Floats, Floats, Sequence[str]], list[str]] | None = None
    detail: Any = None


@dataclass(frozen=True, kw_only=True)
class Emotions:
    """A readout's output for some appraised worlds.

    Every field is copied to `Possibilities`, which documents it in full.

    Attributes:
        feelings: Builds the distributions of the worlds with the given indices.
        departures: The difference of each appraisal from a typical situation, of shape `[world]`,
            by name.
        notes: For each note, a mask of shape `[situation]` that selects where the note applies.
        means: The emotions' means, of shape `[world, emotion]`, if they are cheap to compute.
        minds: Returns a world's beliefs and desires.
        width: The approximate number of array elements that processing one world takes.
        summary_width: The equivalent of `width` for the marginals alone.
    """

    feelings: Callable[[Ints], Feelings]
    departures: Mapping[str, Floats] = field(default_factory=dict)
    notes: Mapping[str, Bools] = field(default_factory=dict)
    means: Floats | None = None
    minds: Callable[[int], MindTraits] | None = None
    width: int = 1000
    summary_width: int | None = None


class Appraiser(Protocol):
    """A mapping from partly known situations to appraisals.

    An appraiser may also have the members that `HasOutcomes`, `HasVariables`, `HasUnlisted` and
    `HasMerges` declare.
    """

    @property
    def glossary(self) -> Glossary:
        """The name, label, range and definition of each appraisal."""

    @property
    def inferable(self) -> Sequence[str]:
        """The variables that the appraiser has a prior for, which a situation may omit."""

    def appraise(self, situations: Sequence[Situation]) -> Appraised:
        """Expand situations into worlds, and compute each world's appraisals.

        Args:
            situations: The specified variables of each situation, without any `one_of`.

        Returns:
            The worlds of all the situations, in order.

        Raises:
            InputError: A situation is invalid. The error's `place` starts with its index.
        """


class Readout(Protocol):
    """A mapping from appraisals to distributions over emotions."""

    @property
    def scale(self) -> Scale:
        """The emotions and their levels."""

    @property
    def base_rates(self) -> Floats:
        """The distribution of emotions when nothing is known, of shape `[emotion, level]`."""

    @property
    def rule(self) -> Rule:
        """The rule that combines cues with the situation."""

    def read(self, appraised: Appraised) -> Emotions:
        """Compute the distributions over emotions from appraisals.

        Args:
            appraised: The appraiser's output for a batch of situations.

        Returns:
            The distributions of the worlds in `appraised`.
        """


@dataclass(frozen=True, eq=False)
class ComposedTheory:
    """A `Theory` that consists of an appraiser and a readout.

    Attributes:
        appraiser: Maps situations to appraisals.
        readout: Maps appraisals to distributions over emotions.
        human: The model of how people judge causes.
        planner: The model of how people choose among options.
    """

    appraiser: Appraiser
    readout: Readout
    human: Judge = field(default_factory=Judge)
    planner: Planner = field(default_factory=Planner)

    @property
    def scale(self) -> Scale:
        """The readout's emotions and levels."""
        return self.readout.scale

    @property
    def base_rates(self) -> Floats:
        """The readout's base rates, of shape `[emotion, level]`."""
        return self.readout.base_rates

    @property
    def rule(self) -> Rule:
        """The readout's rule for combining cues with the situation."""
        return self.readout.rule

    @property
    def glossary(self) -> Glossary:
        """The appraiser's labels and definitions."""
        return self.appraiser.glossary

    @property
    def inferable(self) -> Sequence[str]:
        """The variables that the appraiser has a prior for."""
        return self.appraiser.inferable

    @property
    def outcomes(self) -> Sequence[str]:
        """The variables whose probability `Appraised.support` gives."""
        return get_outcome_names(self.appraiser)

    @property
    def variables(self) -> Sequence[str] | None:
        """The names of a situation's variables, or None if the appraiser does not declare them."""
        return get_variable_names(self.appraiser)

    @property
    def unlisted(self) -> Sequence[str]:
        """The unknowns that the appraiser does not enumerate as worlds."""
        return get_unlisted_names(self.appraiser)

    def possibilities(self, situations: Sequence[Situation]) -> Possibilities:
        """Apply the appraiser and then the readout.

        Args:
            situations: The specified variables of each situation, without any `one_of`.

        Returns:
            The worlds of all the situations, in order.

        Raises:
            InputError: A situation is invalid. The error's `place` starts with its index.
        """
        appraised = self.appraiser.appraise(situations)
        emotions = self.readout.read(appraised)
        fields: dict[str, Any] = vars(appraised) | vars(emotions)
        fields["notes"] = {**appraised.notes, **emotions.notes}
        del fields["detail"]
        return Possibilities(**fields)
