"""The labels and definitions of a theory's appraisals and motives.

A name is the key in results, for programs to use. A label is displayed to people.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable


class Appraisal(NamedTuple):
    """The declaration of one dimension on which a situation is evaluated.

    Attributes:
        name: The key of the appraisal in results.
        label: A short name for display, such as "regret".
        definition: One sentence that says how the appraisal is measured, with its unit if any.
        range: The minimum and maximum values.
        higher: The driver's label when the value is above that of a typical situation, as in "more
            regret than usual". If empty, `label` is used.
        lower: The driver's label when the value is below that of a typical situation. If empty,
            `label` is used.
    """

    name: str
    label: str
    definition: str = ""
    range: tuple[float, float] = (-math.inf, math.inf)
    higher: str = ""
    lower: str = ""

    def as_driver(self, departure: float) -> str:
        """Return the label of this appraisal as a driver of an emotion.

        Args:
            departure: The value minus that of a typical situation, or 0 if that is unknown.

        Returns:
            `higher`, `lower` or `label`, according to the sign of `departure`.
        """
        if departure > 0 and self.higher:
            return self.higher
        if departure < 0 and self.lower:
            return self.lower
        return self.label


class Motive(NamedTuple):
    """The declaration of one of a mind's desires or beliefs.

    Attributes:
        name: The key of the motive in results.
        label: A short name for display.
        definition: One sentence that says how the motive is measured.
        range: The minimum and maximum values.
    """

    name: str
    label: str
    definition: str = ""
    range: tuple[float, float] = (0.0, 1.0)


class Glossary:
    """The declarations of a theory's appraisals and motives.

    An undeclared appraisal or motive is displayed by its name.

    Args:
        appraisals: The declarations of the appraisals.
        motives: The declarations of the desires and beliefs.

    Attributes:
        appraisals: Each `Appraisal`, by name.
        motives: Each `Motive`, by name.
    """

    def __init__(
        self, appraisals: Iterable[Appraisal] = (), motives: Iterable[Motive] = ()
    ) -> None:
        self.appraisals = {appraisal.name: appraisal for appraisal in appraisals}
        self.motives = {motive.name: motive for motive in motives}

    def appraisal(self, name: str) -> Appraisal:
        """Look up an appraisal.

        Args:
            name: The appraisal's name.

        Returns:
            Its declaration, or a default declaration whose label is `name`.
        """
        return self.appraisals.get(name) or Appraisal(name, name)

    def motive(self, name: str) -> Motive:
        """Look up a motive.

        Args:
            name: The motive's name.

        Returns:
            Its declaration, or a default declaration whose label is `name`.
        """
        return self.motives.get(name) or Motive(name, name)

    def to_data(self) -> dict[str, Any]:
        """Convert the glossary to JSON-compatible values.

        Returns:
            The label and definition of each entry, by name, under `appraisals` and `motives`.
        """

        def serialize_entries(entries: Iterable[Appraisal | Motive]) -> dict[str, dict[str, str]]:
            return {
                entry.name: {"label": entry.label, "definition": entry.definition}
                for entry in entries
            }

        return {
            "appraisals": serialize_entries(self.appraisals.values()),
            "motives": serialize_entries(self.motives.values()),
        }


@runtime_checkable
class HasGlossary(Protocol):
    """A theory that labels and defines its appraisals and motives."""

    @property
    def glossary(self) -> Glossary | None:
        """The labels and definitions that results display."""


def get_glossary(theory: object) -> Glossary:
    """Return `theory.glossary`, or an empty glossary."""
    try:
        return cast(HasGlossary, theory).glossary or Glossary()
    except AttributeError:
        return Glossary()
