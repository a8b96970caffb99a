"""The schema and parser of event situations: any of the appraisals, a story, or both."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, NamedTuple, TypedDict

import numpy as np
from pydantic import with_config

from laytheory.core.cases import Situation
from laytheory.text.reader import DEFAULT_READER, ReaderName, prepare_story
from laytheory.theories.event.glossary import APPRAISALS, LEVELS
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import prefix_error_path
from laytheory.utils.validation import FORBID_EXTRA_KEYS, build_range_validator, validate_input

AppraisalRating = Annotated[float, build_range_validator(LEVELS[0], LEVELS[-1])]


@with_config(FORBID_EXTRA_KEYS)
class EventSituation(TypedDict, total=False):
    """What happened to them, and how they see it, from 1 (not at all) to 5 (extremely)."""

    story: str
    reader: ReaderName
    suddenness: AppraisalRating
    familiarity: AppraisalRating
    predictability: AppraisalRating
    pleasantness: AppraisalRating
    unpleasantness: AppraisalRating
    goal_relevance: AppraisalRating
    goal_support: AppraisalRating
    own_responsibility: AppraisalRating
    others_responsibility: AppraisalRating
    chance_responsibility: AppraisalRating
    own_control: AppraisalRating
    others_control: AppraisalRating
    chance_control: AppraisalRating
    foreseeable_consequences: AppraisalRating
    urgency: AppraisalRating
    acceptance: AppraisalRating
    clashes_with_standards: AppraisalRating
    violates_norms: AppraisalRating
    attention: AppraisalRating
    avoidance: AppraisalRating
    effort: AppraisalRating


class EventStory(NamedTuple):
    """A preprocessed story and the name of the reader that scores it."""

    text: str
    reader: str


class ParsedEvents(NamedTuple):
    """A validated batch of event situations.

    Attributes:
        appraisals: The specified values, of shape `[situation, appraisal]`, NaN elsewhere.
        stories: The story of each situation that has one, by situation index.
    """

    appraisals: Floats
    stories: dict[int, EventStory]


def parse_situations(situations: Sequence[Situation]) -> ParsedEvents:
    """Validate `situations` and collect their appraisals and stories."""
    validated = validate_input(list[EventSituation], situations)
    stories = {}
    for index, situation in enumerate(validated):
        if "story" in situation:
            with prefix_error_path(index, "story"):
                text = prepare_story(situation["story"])
            stories[index] = EventStory(text, situation.get("reader", DEFAULT_READER))
    defaults = (np.nan,) * len(APPRAISALS)
    values = chain.from_iterable(
        map(situation.get, APPRAISALS, defaults, strict=True) for situation in validated
    )
    return ParsedEvents(np.fromiter(values, float).reshape(-1, len(APPRAISALS)), stories)
