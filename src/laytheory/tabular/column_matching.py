"""Matching of requested names to a file's columns, after renaming and across wide trials."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from laytheory.core import lexicon
from laytheory.tabular.json_cells import find_parent_columns
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.trial_selection import TrialKey, is_token_boundary, select_trials
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.options import format_option
from laytheory.utils.text import normalize_text

# The trial key of a column that has one value for all trials.
ALL_TRIALS: TrialKey = ()
# These columns are generated for every table that has none of the same name.
SOURCE_COLUMN, ROW_COLUMN = "source", "row"

_RATER_NAME_PATTERN = re.compile(
    r"(rater|participant|subj(ect)?|worker|respondent|observer)[\W_]*(private)?[\W_]*(id)?"
    r"|id|pid|prolific_pid|responseid"
)

# The (name, column index) of each matching heading, by trial.
type _MatchesByTrial = dict[TrialKey, list[tuple[str, int]]]


class ColumnLocations(NamedTuple):
    """The locations of the requested columns in a header.

    Attributes:
        column_indices: The index by name and then by trial. It is empty for an absent name.
        trials: The trials to stack, which are none for a long table.
        notes: A note on the matching headings that are not read as trials, if there are any.
    """

    column_indices: dict[str, dict[TrialKey, int]]
    trials: list[TrialKey]
    notes: list[str]


class ColumnMatcher:
    """A matcher of names to headings, which applies the options `rename`, `wide` and `trials`.

    Attributes:
        trial_fields: The wide pattern's fields other than `name`, which become columns.
        generated_columns: The columns that are available without being in the file.
    """

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._renames = {
            normalize_text(old_name): new_name for old_name, new_name in options.rename.items()
        }
        pattern_parts = re.split(r"\{(\w+)\}", options.wide or "")
        self._pattern_literals, self._pattern_fields = pattern_parts[::2], pattern_parts[1::2]
        self.trial_fields = [name for name in self._pattern_fields if name != "name"]
        if options.wide and (self._pattern_fields.count("name") != 1 or not self.trial_fields):
            raise InputError.from_option(
                "wide", f"the pattern must be like '{{name}}.{{trial}}', not {options.wide!r}."
            )
        self.generated_columns = [SOURCE_COLUMN, ROW_COLUMN, *self.trial_fields]

    def rename_heading(self, heading: str) -> str:
        """Return the name of the column `heading` after renaming."""
        return self._renames.get(normalize_text(heading), heading.strip())

    def count_matches(self, header: Sequence[str], requested_names: Sequence[str]) -> int:
        """Count the `requested_names` that `header` supplies."""
        exact_names = {normalize_text(self.rename_heading(heading)) for heading in header}
        wide_matches = self._match_wide_columns(header, requested_names)
        match_count = sum(
            normalize_text(name) in exact_names or normalize_text(name) in wide_matches
            for name in requested_names
        )
        return match_count + len(
            find_parent_columns([*requested_names, *self._options.rename], header)
        )

    def locate_columns(
        self, header: Sequence[str], requested_names: Sequence[str]
    ) -> ColumnLocations:
        """Find the column of each requested name in `header`, or its column for each trial.

        Raises:
            InputError: If a name matches several columns, or the trials are ambiguous.
        """
        exact_matches = self._match_exact_columns(header)
        wide_matches = self._match_wide_columns(header, requested_names)
        heading_by_trial = self._find_candidate_trials(header, wide_matches, exact_matches)
        separator = self._pattern_literals[1] if self._pattern_fields else ""
        trials = select_trials(heading_by_trial, separator, self._options.trials)

        column_indices = {}
        for name in requested_names:
            key = normalize_text(name)
            all_matches = wide_matches.get(key, {})
            trial_matches = {trial: all_matches[trial] for trial in trials if trial in all_matches}
            if trial_matches and key in exact_matches:
                raise InputError(
                    f"{name} is both one column and a column for each trial. Rename the one column."
                )
            column_indices[name] = _select_unique_columns(
                name, trial_matches or exact_matches.get(key, {})
            )

        notes = []
        excluded_headings = [
            heading for trial, heading in heading_by_trial.items() if trial not in trials
        ]
        if excluded_headings:
            notes.append(
                f"Not read as trials: {format_list(excluded_headings)}. To stack them, pass "
                f"{format_option('trials', 'all')}."
            )
        return ColumnLocations(column_indices, trials, notes)

    def list_column_names(self, header: Sequence[str]) -> list[str]:
        """Return every name that can be requested, with one for all trials of a wide column."""
        names = [self.rename_heading(heading) for heading in header if heading.strip()]
        splits = {name: split for name in names if (split := self._split_heading(name))}
        trials_by_stem: dict[str, set[TrialKey]] = {}
        for stem, trial in splits.values():
            trials_by_stem.setdefault(stem, set()).add(trial)
        trial_counts = Counter(trial for _, trial in splits.values())

        def score_trials(trials: set[TrialKey]) -> tuple[bool, int]:
            is_numbered = sum(trial[-1].isdigit() for trial in trials) > 1
            return is_numbered, sum(trial_counts[trial] for trial in trials)

        # `participant_id` also matches '{name}_{trial}', but `id` is not one of the study's trials.
        main_trials = max(trials_by_stem.values(), key=score_trials, default=set())
        stems = {
            name: stem for name, (stem, _) in splits.items() if trials_by_stem[stem] & main_trials
        }
        return list(
            dict.fromkeys(
                self.rename_heading(stems[name]) if name in stems else name for name in names
            )
        )

    def _match_exact_columns(self, header: Sequence[str]) -> dict[str, _MatchesByTrial]:
        """Return every column by its normalized name, under the trial key `ALL_TRIALS`."""
        exact_matches: dict[str, _MatchesByTrial] = {}
        for column_index, name in enumerate(map(self.rename_heading, header)):
            matches = exact_matches.setdefault(normalize_text(name), {ALL_TRIALS: []})
            matches[ALL_TRIALS].append((name, column_index))
        return exact_matches

    def _find_candidate_trials(
        self,
        header: Sequence[str],
        wide_matches: dict[str, _MatchesByTrial],
        exact_names: Collection[str],
    ) -> dict[TrialKey, str]:
        """Return the possible trials in order of appearance, each with an example heading."""
        # If `age` is a column itself, `age_group` is no evidence of a trial named `group`.
        single_columns = {*exact_names, *map(normalize_text, self.generated_columns)}
        wide_names = [name for name in wide_matches if name not in single_columns]
        if not wide_names:
            wide_names = [name for name in wide_matches if len(wide_matches[name]) > 1]
        heading_by_trial: dict[TrialKey, str] = {}
        for name in wide_names:
            for trial, matches in wide_matches[name].items():
                _, column_index = matches[0]
                heading_by_trial.setdefault(trial, header[column_index])
        return heading_by_trial

    def _compile_pattern(self, name_regex: str, trial_regex: str) -> re.Pattern[str]:
        groups = [
            f"({name_regex if field == 'name' else trial_regex})" for field in self._pattern_fields
        ]
        parts = zip(map(re.escape, self._pattern_literals), [*groups, ""], strict=True)
        return re.compile("".join(literal + group for literal, group in parts), re.IGNORECASE)

    def _split_match(self, match: re.Match[str]) -> tuple[str, TrialKey]:
        values = list(match.groups())
        return values.pop(self._pattern_fields.index("name")), tuple(values)

    def _split_heading(self, heading: str) -> tuple[str, TrialKey] | None:
        """Split `heading` into a name and a trial, preferring a numbered trial, or return None."""
        if not self._pattern_fields:
            return None
        match = self._compile_pattern(r".+?", r"\d+").fullmatch(heading)
        if not match and all(self._pattern_literals[1:-1]):
            match = self._compile_pattern(r".+", r".+?").fullmatch(heading)
        return self._split_match(match) if match else None

    def _match_wide_columns(
        self, header: Sequence[str], requested_names: Collection[str]
    ) -> dict[str, _MatchesByTrial]:
        """Return the headings that match the wide pattern, by normalized name.

        A heading belongs to the longest requested name that it matches.
        """
        if not self._pattern_fields:
            return {}
        keys = set(map(normalize_text, requested_names))
        spellings = [
            name
            for name in [*requested_names, *self._renames]
            if normalize_text(self.rename_heading(name)) in keys
        ]
        if not spellings:
            return {}
        sorted_spellings = sorted(map(_normalize_heading, spellings), key=len, reverse=True)
        pattern = self._compile_pattern("|".join(map(re.escape, sorted_spellings)), r".+?")
        delimited_matches: dict[str, _MatchesByTrial] = {}
        undelimited_matches: dict[str, _MatchesByTrial] = {}
        for column_index, match in self._iter_matches(header, keys, pattern):
            stem, trial = self._split_match(match)
            name = self.rename_heading(stem)
            target_matches = (
                delimited_matches if self._is_name_delimited(match) else undelimited_matches
            )
            target_matches.setdefault(normalize_text(name), {}).setdefault(trial, []).append(
                (name, column_index)
            )
        # `winner` counts as a trial of `win` only if no match ends at a word boundary.
        return delimited_matches or undelimited_matches

    def _iter_matches(
        self, header: Sequence[str], keys: set[str], pattern: re.Pattern[str]
    ) -> Iterator[tuple[int, re.Match[str]]]:
        for column_index, heading in enumerate(map(self.rename_heading, header)):
            if normalize_text(heading) not in keys and (
                match := pattern.fullmatch(_normalize_heading(heading))
            ):
                yield column_index, match

    def _is_name_delimited(self, match: re.Match[str]) -> bool:
        """Return whether the name ends at word boundaries, or between digits as in `q12`."""
        text = match.string
        boundary_indices = [
            index
            for index in match.span(self._pattern_fields.index("name") + 1)
            if 0 < index < len(text)
        ]
        return all(
            is_token_boundary(text, index) or text[index - 1 : index + 1].isdigit()
            for index in boundary_indices
        )


def is_rater_name(name: str) -> bool:
    """Return whether `name` is a usual heading for a column of participant identifiers."""
    return bool(_RATER_NAME_PATTERN.fullmatch(normalize_text(name)))


def is_emotion_name(name: str) -> bool:
    """Return whether `name` is an emotion word in the lexicon."""
    return lexicon.get_canonical_name(name) in lexicon.EMOTION_WORDS


def _normalize_heading(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _select_unique_columns(name: str, matches_by_trial: _MatchesByTrial) -> dict[TrialKey, int]:
    """Return one column index for each trial, preferring a heading spelled exactly as `name`."""
    column_indices = {}
    for trial, matches in matches_by_trial.items():
        exact_matches = [match for match in matches if match[0] == name] or matches
        if len(exact_matches) > 1:
            column_numbers = format_list(column_index + 1 for _, column_index in exact_matches)
            raise InputError(f"columns {column_numbers} are all called {name}. Rename all but one.")
        column_indices[trial] = exact_matches[0][1]
    return column_indices
