"""The event appraiser, which infers all 21 appraisals from a story or from a subset.

Each situation has 13 worlds, one for each emotion that a writer might have named for the event. The
unspecified appraisals differ between the worlds, so a cue to the emotion is also evidence about
them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from laytheory.core.cases import Situation
from laytheory.core.composition import Appraised
from laytheory.core.lexicon import EVENT_EMOTIONS, NEUTRAL
from laytheory.core.notes import create_no_effect_note
from laytheory.core.theory import UnlistedVariable
from laytheory.stats.tilting import TiltedDistributions
from laytheory.text.reader import get_reader
from laytheory.theories.event.beliefs import EventBeliefs, ReaderGroup
from laytheory.theories.event.glossary import APPRAISALS, GLOSSARY, LEVELS, RATING_SCALE
from laytheory.theories.event.interventions import apply_interventions, extract_baselines
from laytheory.theories.event.profiles import AppraisalProfiles
from laytheory.theories.event.situations import EventSituation, ParsedEvents, parse_situations
from laytheory.utils.arrays import Bools, Floats, Ints, normalize
from laytheory.utils.errors import ErrorPath, map_error_path, prefix_error_path

_MAX_NARRATED_APPRAISALS = 3
# These appraisals restate an emotion's valence and say little about its cause.
VALENCE_APPRAISALS = ("pleasantness", "unpleasantness")


class EventDetail(NamedTuple):
    """The intermediate results that the event theory's own readouts need.

    Attributes:
        beliefs: The posterior over emotions and appraisals.
        story_offsets: The story's offsets to the rating logits, of shape `[situation, rated
            emotion]`. They are 0 without a story.
        is_observed: Whether each appraisal was specified or read from a story, of shape
            `[situation, appraisal]`.
    """

    beliefs: EventBeliefs
    story_offsets: Floats
    is_observed: Bools


class LazyAppraisalColumns(Mapping[str, Floats]):
    """A mapping from appraisal name to `[world]` values, computed on first access."""

    def __init__(self, compute_table: Callable[[], Floats]) -> None:
        self._compute_table = cache(compute_table)

    def __getitem__(self, name: str) -> Floats:
        return self._compute_table()[:, _INDEX_BY_APPRAISAL[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(APPRAISALS)

    def __len__(self) -> int:
        return len(APPRAISALS)


_INDEX_BY_APPRAISAL = {name: index for index, name in enumerate(APPRAISALS)}


@dataclass(frozen=True, eq=False)
class EventAppraiser:
    """An appraiser fitted on events that their writers described and rated.

    Attributes:
        base_rates: The proportion of events with each emotion, of shape `[emotion]`.
        histograms: The distribution of the writers' ratings, of shape `[emotion, appraisal,
            level]`.
        profiles: The appraisal profiles for situations without a story.
        profiles_by_reader: The profiles for situations with a story, by reader name.
    """

    base_rates: Floats
    histograms: Floats
    profiles: AppraisalProfiles
    profiles_by_reader: Mapping[str, AppraisalProfiles]

    glossary = GLOSSARY
    inferable = ()
    outcomes = unlisted = APPRAISALS
    variables = tuple(EventSituation.__annotations__)

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        """Build the appraiser from the content of the event parameter file."""
        return cls(
            base_rates=np.array(data["base_rates"]),
            histograms=normalize(np.array(data["histograms"])),
            profiles=AppraisalProfiles.from_data(data["profiles"]),
            profiles_by_reader={
                name: AppraisalProfiles.from_data(profiles)
                for name, profiles in data["with_story"].items()
            },
        )

    @cached_property
    def appraisal_means(self) -> Floats:
        """The mean over all events, of shape `[appraisal]`."""
        return self.base_rates @ self.profiles.means

    @cached_property
    def appraisal_sds(self) -> Floats:
        """The standard deviation over all events, of shape `[appraisal]`."""
        second_moments = self.base_rates @ (self.histograms @ np.square(LEVELS))
        return np.sqrt(second_moments - self.appraisal_means**2)

    def appraise(self, situations: Sequence[Situation]) -> Appraised:
        """Enumerate one world per emotion for each of `situations`."""
        situations, baselines = extract_baselines(situations)
        parsed = parse_situations(situations)
        beliefs, story_offsets, notes = self._infer_beliefs(parsed)
        if baselines:
            beliefs = apply_interventions(beliefs, baselines)
        is_observed = ~np.isnan(beliefs.specified)
        is_observed[list(parsed.stories)] = True
        has_unused_reader = np.array(
            ["reader" in situation and "story" not in situation for situation in situations]
        )
        notes[create_no_effect_note("reader", "there is no story")] = has_unused_reader
        return Appraised(
            situation=np.repeat(np.arange(len(situations)), len(EVENT_EMOTIONS)),
            prior=beliefs.emotion_probabilities.ravel(),
            appraisals=LazyAppraisalColumns(
                lambda: beliefs.appraisals_by_emotion.reshape(-1, len(APPRAISALS))
            ),
            unlisted=partial(self._compute_unlisted_distributions, beliefs),
            notes=notes,
            support=beliefs.support,
            story=partial(self._describe_world, beliefs),
            detail=EventDetail(beliefs, story_offsets, is_observed),
        )

    def _infer_beliefs(self, parsed: ParsedEvents) -> tuple[EventBeliefs, Floats, dict[str, Bools]]:
        """Return the beliefs, the story offsets and a situation mask for each reader note."""
        situation_count, stories = len(parsed.appraisals), parsed.stories
        log_prior = np.tile(np.log(self.base_rates), (situation_count, 1))
        shifts = np.zeros(parsed.appraisals.shape)
        story_offsets = np.zeros((situation_count, len(RATING_SCALE.emotions)))
        rows_without_story = np.delete(np.arange(situation_count), list(stories))
        groups = [ReaderGroup(rows_without_story, self.profiles)] if len(rows_without_story) else []
        notes: dict[str, Bools] = {}
        for reader_name in dict.fromkeys(story.reader for story in stories.values()):
            rows = [index for index, story in stories.items() if story.reader == reader_name]
            with prefix_error_path(rows[0], "story"):
                reader = get_reader(reader_name)
            with map_error_path(partial(_to_story_error_path, rows)):
                predictions = reader.read([stories[index].text for index in rows])
            log_prior[rows], shifts[rows] = (
                predictions.log_probabilities,
                predictions.appraisal_shifts,
            )
            story_offsets[rows] = predictions.rating_residuals
            groups.append(ReaderGroup(np.array(rows), self.profiles_by_reader[reader_name]))
            notes |= dict.fromkeys(reader.notes, np.isin(np.arange(situation_count), rows))
        return EventBeliefs(parsed.appraisals, log_prior, shifts, groups), story_offsets, notes

    @cached_property
    def _tilted_histograms(self) -> TiltedDistributions:
        return TiltedDistributions(
            self.histograms.reshape(-1, len(LEVELS)), np.array(LEVELS, dtype=float)
        )

    def _compute_unlisted_distributions(
        self, beliefs: EventBeliefs, world_indices: Ints
    ) -> dict[str, UnlistedVariable]:
        """Return each appraisal's distribution over its levels in the selected worlds."""
        situations, emotions = np.divmod(world_indices, len(EVENT_EMOTIONS))
        rows = emotions[:, None] * len(APPRAISALS) + np.arange(len(APPRAISALS))
        probabilities = self._tilted_histograms.interpolate_at_means(
            rows, beliefs.appraisals_by_emotion[situations, emotions]
        )
        return {
            name: UnlistedVariable(LEVELS, probabilities[:, index])
            for name, index in _INDEX_BY_APPRAISAL.items()
        }

    def _describe_world(self, beliefs: EventBeliefs, world: int) -> str:
        """Name the world's emotion and the appraisals that deviate most in its direction."""
        situation, emotion = divmod(world, len(EVENT_EMOTIONS))
        departures = (
            beliefs.appraisals_by_emotion[situation, emotion] - self.appraisal_means
        ) / self.appraisal_sds
        emotion_departures = (
            self.profiles.means[emotion] - self.appraisal_means
        ) / self.appraisal_sds
        ranked_indices = [
            index
            for index in np.argsort(-departures * emotion_departures)
            if APPRAISALS[index] not in VALENCE_APPRAISALS
        ]
        phrases = [
            GLOSSARY.appraisal(APPRAISALS[index]).as_driver(departures[index])
            for index in ranked_indices
        ]
        emotion_label = (
            "No emotion"
            if EVENT_EMOTIONS[emotion] == NEUTRAL
            else EVENT_EMOTIONS[emotion].capitalize()
        )
        return f"{emotion_label}: {'; '.join(phrases[:_MAX_NARRATED_APPRAISALS])}."


def _to_story_error_path(rows: Sequence[int], error_path: ErrorPath) -> ErrorPath:
    """Map an index into one reader's texts to the path of that situation's `story`."""
    return rows[int(error_path[0])], "story"
