"""A reader of Heffner and FeldmanHall (2022), where 715 people answered $1 ultimatum offers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from laytheory.datasets.downloads import ULTIMATUM
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath, translate_os_errors

# The responder's share, in cents.
OFFERS = tuple(range(50, 0, -5))
ANSWERS = ("accept", "reject")


@dataclass(frozen=True)
class UltimatumData:
    """Responders' answers and self-reported valence, which ranges from -250 to 250.

    Attributes:
        answer_counts: The number of trials, of shape `[person, answer, offer]`.
        valence: The mean valence over trials, of shape `[answer, offer]`.
        word_valences: The mean valence that people gave to each of 20 emotion words.
    """

    answer_counts: Ints
    valence: Floats
    word_valences: dict[str, float]

    @classmethod
    def read(cls, data_directory: StrPath | None = None) -> UltimatumData:
        """Read the data set from `data_directory`, or else download it."""
        paths = [
            ULTIMATUM.resolve_file(filename, data_directory)
            for filename in ("ug_data.csv", "emo_classify_all.csv")
        ]
        try:
            with translate_os_errors("read", paths[0].parent):
                trials, word_ratings = map(pd.read_csv, paths)
            trials["offer"] = (100 * (1 - trials["unfairness"])).round().map(OFFERS.index)
            participant_indices, participants = pd.factorize(trials["sub"])
            answer_counts = np.zeros((len(participants), len(ANSWERS), len(OFFERS)), dtype=np.intp)
            np.add.at(answer_counts, (participant_indices, trials["choice"], trials["offer"]), 1)
            valence = trials.pivot_table("valence", "choice", "offer").to_numpy()
            word_valences = word_ratings.groupby("emotion")["valence"].mean()
        except (KeyError, ValueError, IndexError, TypeError) as error:
            message = f"the data files cannot be read ({error}). Use the authors' files unmodified."
            raise InputError(message, source=str(paths[0].parent)) from None
        return cls(
            answer_counts, valence, {str(word): mean for word, mean in word_valences.items()}
        )


def compute_rejection_rates(answer_counts: Ints) -> Floats:
    """Compute each offer's rejection rate from `answer_counts[person, answer, offer]`."""
    accepted, rejected = answer_counts.sum(axis=0)
    return rejected / (accepted + rejected)
