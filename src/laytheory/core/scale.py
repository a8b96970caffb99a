"""Scales, which define a theory's emotions and their levels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laytheory.core import lexicon
from laytheory.core.notes import create_no_effect_note
from laytheory.utils.arrays import Floats, log, softmax
from laytheory.utils.errors import InputError, format_list, format_unknown_name


@dataclass(frozen=True)
class Scale:
    """A set of named emotions, each of which takes one of the same ascending levels.

    Attributes:
        emotions: The emotions' names.
        levels: The possible ratings, in ascending order.
        exclusive: Whether the emotions are the categories of one variable, so that exactly one is
            at level 1. Otherwise they are graded, and independent within a (world, trait) row.
    """

    emotions: tuple[str, ...]
    levels: tuple[float, ...]
    exclusive: bool = False

    @classmethod
    def from_categories(cls, *emotions: str) -> Scale:
        """Create a scale of mutually exclusive categories.

        Args:
            *emotions: The categories' names.

        Returns:
            An exclusive scale with the levels 0 and 1.
        """
        return cls(emotions, (0, 1), exclusive=True)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of emotions and of levels."""
        return len(self.emotions), len(self.levels)

    @property
    def span(self) -> float:
        """The difference between the highest level and the lowest."""
        return self.levels[-1] - self.levels[0]

    @cached_property
    def values(self) -> Floats:
        """The levels, as an array of floats."""
        return np.array(self.levels, dtype=float)

    @cached_property
    def positions(self) -> Floats:
        """The levels, rescaled to run from 0 to 1."""
        return (self.values - self.levels[0]) / self.span

    def find(self, word: str) -> int | None:
        """Look up an emotion by its name or a synonym.

        Args:
            word: The name or synonym.

        Returns:
            The index in `emotions`, or None if there is no match.
        """
        if word in self.emotions:
            return self.emotions.index(word)
        return self._index_by_canonical_name.get(lexicon.get_canonical_name(word))

    def index(self, word: str) -> int:
        """Look up an emotion by its name, a synonym or the name of a near neighbor.

        Args:
            word: The name to look up.

        Returns:
            The index in `emotions` of the exact match, or else of the nearest neighbor.

        Raises:
            InputError: The scale has neither the emotion nor a neighbor.
        """
        emotion_index = self.find(word)
        if emotion_index is None:
            emotion_index = self.match([word]).get(word)
        if emotion_index is None:
            raise InputError(self._format_unknown_emotion(word), word)
        return emotion_index

    def match(self, words: Collection[str]) -> dict[str, int]:
        """Pair another scale's emotions with those of this scale, one to one.

        Args:
            words: The other scale's emotions.

        Returns:
            The index in `emotions` for each word that has a synonym or a near neighbor here.

        Raises:
            InputError: Two of the words are synonyms of the same emotion.
        """
        word_by_index: dict[int, str] = {}
        for word in words:
            emotion_index = self.find(word)
            if emotion_index in word_by_index:
                raise InputError(
                    f"{word_by_index[emotion_index]} and {word} are one emotion. Keep one.", word
                )
            if emotion_index is not None:
                word_by_index[emotion_index] = word
        for word in words:
            for emotion_index in map(self.find, lexicon.get_neighbors(word)):
                if (
                    emotion_index is not None
                    and emotion_index not in word_by_index
                    and word not in word_by_index.values()
                ):
                    word_by_index[emotion_index] = word
        return {word: emotion_index for emotion_index, word in word_by_index.items()}

    def check_spelling(self, words: Collection[str]) -> None:
        """Check that each word names an emotion, on this scale or in the built-in vocabulary.

        Args:
            words: The words to check.

        Raises:
            InputError: A word is unknown.
        """
        for word in words:
            if self.find(word) is None and not lexicon.is_in_vocabulary(word):
                raise InputError(self._format_unknown_emotion(word), word)

    def require_any(self, words: Collection[str], used: Collection[str]) -> None:
        """Check that a cue has at least one word that this scale can use.

        Args:
            words: The cue's emotion words.
            used: The subset of `words` that has a counterpart on this scale.

        Raises:
            InputError: `used` is empty.
        """
        if not used:
            raise InputError(
                f"the theory has none of {format_list(words)}. "
                f"Its emotions are {format_list(self.emotions)}."
            )

    def note_stand_ins(self, pairs: Mapping[str, int]) -> tuple[str, ...]:
        """Report the words that `match` paired with a near neighbor.

        Args:
            pairs: The result of `match`.

        Returns:
            One note, or none if every word matched exactly.
        """
        substitutions = [
            f"{word} as {self.emotions[emotion_index]}"
            for word, emotion_index in pairs.items()
            if self.find(word) != emotion_index
        ]
        return format_substitution_notes(substitutions)

    def note_matches(self, words: Collection[str], pairs: Mapping[str, int]) -> tuple[str, ...]:
        """Report the words that `match` omitted or paired with a near neighbor.

        Args:
            words: The argument of `match`.
            pairs: The result of `match`.

        Returns:
            Up to two notes.

        Raises:
            InputError: No word was paired.
        """
        self.require_any(words, pairs)
        unused_words = [word for word in words if word not in pairs]
        return format_unused_notes(unused_words) + self.note_stand_ins(pairs)

    def update(self, marginals: Floats, log_likelihood: Floats) -> Floats:
        """Apply Bayes' rule to marginal distributions, without a joint table.

        Args:
            marginals: The prior, of shape `[..., emotion, level]`.
            log_likelihood: The log-likelihood, of a shape that broadcasts with `marginals`.

        Returns:
            The posterior, of shape `[..., emotion, level]`.
        """
        if not self.exclusive:
            return softmax(log(marginals) + log_likelihood)
        log_odds = log_likelihood[..., 1] - log_likelihood[..., 0]
        category_probabilities = softmax(log(marginals[..., 1]) + log_odds)
        return np.stack([1 - category_probabilities, category_probabilities], axis=-1)

    @cached_property
    def _index_by_canonical_name(self) -> dict[str, int]:
        return {
            lexicon.get_canonical_name(name): index
            for index, name in reversed([*enumerate(self.emotions)])
        }

    def _format_unknown_emotion(self, word: str) -> str:
        synonyms = [synonym for synonym in lexicon.EMOTION_WORDS if self.find(synonym) is not None]
        return format_unknown_name("emotion", word, self.emotions, aliases=synonyms)


def format_unused_notes(words: Collection[str]) -> tuple[str, ...]:
    """Return a note that `words` are not on the scale, or no note if `words` is empty."""
    return (
        (create_no_effect_note(format_list(words), "not on this theory's scale"),) if words else ()
    )


def format_substitution_notes(substitutions: Collection[str]) -> tuple[str, ...]:
    """Return a note that lists `substitutions`, each like "anger as fury", if there are any."""
    if not substitutions:
        return ()
    return (
        "emotions not on this theory's scale were read as the nearest: "
        f"{format_list(substitutions)}.",
    )
