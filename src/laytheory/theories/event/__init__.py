"""The event theory: emotions about an everyday event, from a story or from appraisals."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from laytheory.core.composition import ComposedTheory
from laytheory.core.theory import Planner
from laytheory.theories.event.appraiser import VALENCE_APPRAISALS, EventAppraiser
from laytheory.theories.event.glossary import APPRAISALS, LEVELS
from laytheory.theories.event.interventions import pin_appraisals
from laytheory.theories.event.readouts import ChoiceReadout, RatingsReadout
from laytheory.utils.parameters import load_parameters

READOUTS = ("choice", "ratings")
# Valence is excluded: "find it more pleasant" would be the best option in every plan, and is not
# actionable.
_DEFAULT_PLAN_OPTIONS = {name: LEVELS for name in APPRAISALS if name not in VALENCE_APPRAISALS}


def build_theory(parameters: Mapping[str, Any], readout_name: str) -> ComposedTheory:
    """Build the event theory from fitted `parameters`, with one of the `READOUTS`."""
    appraiser = EventAppraiser.from_data(parameters)
    readout = (
        ChoiceReadout(appraiser)
        if readout_name == "choice"
        else RatingsReadout.from_data(appraiser, parameters["ratings"])
    )
    planner = Planner(
        hold=partial(pin_appraisals, ComposedTheory(appraiser, readout)),
        levers=_DEFAULT_PLAN_OPTIONS,
    )
    return ComposedTheory(appraiser, readout, planner=planner)


@cache
def load_theory(readout_name: str) -> ComposedTheory:
    """Return the event theory with the bundled parameters and one of the `READOUTS`."""
    return build_theory(load_parameters("event", None), readout_name)
