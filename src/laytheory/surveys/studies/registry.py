"""The built-in surveys, by name."""

from collections.abc import Callable

from laytheory.surveys.design import Survey
from laytheory.surveys.studies import events, games, stories, wheel
from laytheory.utils.files import StrPath

# Each builder takes the directory of data sets.
SURVEY_BUILDERS: dict[str, Callable[[StrPath | None], Survey]] = {
    "wheel": wheel.build_forward_survey,
    "wheel-backwards": wheel.build_reverse_survey,
    "wheel-words": wheel.build_words_survey,
    "split-or-steal": games.build_emotions_survey,
    "interventions": games.build_interventions_survey,
    "designs": games.build_designs_survey,
    "jackpots": games.build_jackpots_survey,
    "events": events.build_events_survey,
    "vignettes": events.build_vignettes_survey,
    "stories": stories.build_stories_survey,
}
