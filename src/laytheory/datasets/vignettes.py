"""A reader of Skerry & Saxe (2015): short stories, with ratings of 20 emotions from 0 to 10."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from laytheory.datasets.downloads import VIGNETTES
from laytheory.theories.event.glossary import RATING_SCALE
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath, translate_os_errors

# The authors' emotion words, in the order of `RATING_SCALE`.
_EMOTION_WORDS = """
Impressed Annoyed Apprehensive Content Devastated Disappointed Disgusted Embarrassed Excited Furious
Grateful Guilty Hopeful Jealous Joyful Lonely Nostalgic Proud Surprised Terrified
"""
# Every fifth story is held out for evaluating the product, and is never loaded.
_HOLDOUT_INTERVAL = 5
# The attention check is the question of whether the story is about its main character.
_MIN_ATTENTION_RATING = 7


@dataclass(frozen=True)
class Vignettes:
    """The `stories`, and the `counts` of observers' ratings, of shape `[story, emotion, level]`."""

    stories: list[str]
    counts: Floats

    @property
    def means(self) -> Floats:
        """The mean ratings, of shape `[story, emotion]`."""
        return self.counts @ RATING_SCALE.values / self.counts.sum(axis=-1)

    @classmethod
    def read(cls, data_directory: StrPath | None = None) -> Self:
        """Read the data set from `data_directory`, or else download it."""
        paths = [VIGNETTES.resolve_file(name, data_directory) for name in VIGNETTES.checksums]
        try:
            with translate_os_errors("read", paths[0].parent):
                stories, trials = (pd.read_csv(path, encoding_errors="replace") for path in paths)
            trials = trials[
                pd.to_numeric(trials["main_character"], errors="coerce") >= _MIN_ATTENTION_RATING
            ]
            columns = [f"{word}_extent" for word in _EMOTION_WORDS.split()]
            ratings = trials[columns].apply(pd.to_numeric, errors="coerce").to_numpy()
            one_hot = ratings[:, :, None] == RATING_SCALE.values  # [trial, emotion, level]
            story_labels = trials["expectedness_qlabel"].to_numpy()
            texts, counts = [], []
            for story_number, text in enumerate(stories["cause"], start=1):
                if story_number % _HOLDOUT_INTERVAL:
                    texts.append(text.replace("NAMEVAR", "Anna").replace("!!!", "'"))
                    counts.append(one_hot[story_labels == f"q{story_number}"].sum(axis=0))
        except (KeyError, ValueError, AttributeError) as error:
            message = f"the data files cannot be read ({error}). Use the authors' files unmodified."
            raise InputError(message, source=str(paths[0].parent)) from None
        return cls(texts, np.array(counts, dtype=float))
