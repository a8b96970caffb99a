"""The `said` cue: an exclamation that people rated, or any other utterance."""

import re
from dataclasses import replace

from laytheory.core.evidence import Evidence
from laytheory.core.scale import Scale
from laytheory.cues.base import ScenarioCue
from laytheory.cues.rated_cue import load_built_in_cue
from laytheory.cues.text import build_text_evidence
from laytheory.text.emoji_words import replace_emoji_with_words
from laytheory.text.preprocessing import UnreadableTextError, clean_text
from laytheory.text.reader import DEFAULT_READER, ReaderName
from laytheory.utils.errors import (
    InputError,
    format_list,
    format_unknown_name,
    format_value,
    prefix_error_path,
)
from laytheory.utils.extras import format_install_hint, is_extra_installed
from laytheory.utils.text import normalize_text

_PUNCTUATION = re.compile(r"[\W_]+")


class SaidCue(ScenarioCue):
    """What the person said. Anything but the ten rated words needs the text extra."""

    said: str
    reader: ReaderName = DEFAULT_READER

    def compute_evidence(self, scale: Scale, preset: str | None) -> Evidence:
        word_cue = load_built_in_cue("said", preset)
        utterance = self.said
        if is_extra_installed("text"):
            with prefix_error_path("said"):
                utterance = clean_text(utterance)
        word = _PUNCTUATION.sub("", normalize_text(utterance))
        has_emoji = is_extra_installed("text") and replace_emoji_with_words(utterance) != utterance
        if word in word_cue.values and not has_emoji:
            return word_cue.build_value_evidence(word, f'said "{word}"', scale)
        with prefix_error_path("said"):
            rated_words = sorted(word_cue.values)
            if not (word or has_emoji):
                raise UnreadableTextError(
                    f"{format_value(self.said)} contains no word. "
                    f"Try one of {format_list(rated_words)}."
                )
            if not is_extra_installed("text"):
                install_advice = f"Other words need the text extra. {format_install_hint('text')}"
                raise InputError(
                    f"{format_unknown_name('word', self.said, rated_words)} {install_advice}"
                )
            evidence = build_text_evidence("said", self.said, self.reader, scale, preset)
        note = "people have not rated these words, so the story reader judged them."
        return replace(evidence, notes=(note, *evidence.notes))
