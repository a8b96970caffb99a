"""A reader of crowd-enVENT (Troiano, Oberländer & Klinger, 2023): 6,600 appraised events."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from laytheory.core.lexicon import EVENT_EMOTIONS, NEUTRAL
from laytheory.datasets.downloads import EVENTS
from laytheory.theories.event.glossary import APPRAISALS
from laytheory.utils.arrays import Bools, Floats, Ints
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath, translate_os_errors

# The authors' column names, where they differ from the names in `APPRAISALS`.
_COLUMN_BY_APPRAISAL = {
    "predictability": "predict_event",
    "own_responsibility": "self_responsblt",
    "others_responsibility": "other_responsblt",
    "chance_responsibility": "chance_responsblt",
    "own_control": "self_control",
    "others_control": "other_control",
    "foreseeable_consequences": "predict_conseq",
    "acceptance": "accept_conseq",
    "clashes_with_standards": "standards",
    "violates_norms": "social_norms",
    "avoidance": "not_consider",
}


@dataclass(frozen=True)
class Events:
    """Events as parallel arrays of shape `[event, ...]`. A mask or indices select a subset.

    Attributes:
        text_id: The authors' ID of the text.
        writer: The index of the writer.
        text: The writer's description of the event.
        masked_text: The text with its emotion words replaced by dots.
        emotion: The index of the writer's emotion in `EVENT_EMOTIONS`.
        appraisals: The writer's ratings from 1 to 5, of shape `[event, appraisal]`.
    """

    text_id: Ints
    writer: Ints
    text: NDArray[Any]
    masked_text: NDArray[Any]
    emotion: Ints
    appraisals: Floats

    def __len__(self) -> int:
        return len(self.text_id)

    def __getitem__(self, selection: Bools | Ints) -> Self:
        return type(self)(
            **{field.name: getattr(self, field.name)[selection] for field in fields(self)}
        )


@dataclass(frozen=True)
class EventData:
    """All the events, and five readers' judgments of each of 1,200 of them.

    Attributes:
        events: All the events.
        test: The 1,200 judged events, which are the test set.
        reader_emotions: The readers' emotion indices, of shape `[test event, reader]`.
        reader_appraisals: The readers' ratings, of shape `[test event, reader, appraisal]`.
    """

    events: Events
    test: Events
    reader_emotions: Ints
    reader_appraisals: Floats

    @property
    def training(self) -> Events:
        """The events whose writers wrote no test event."""
        return self.events[~np.isin(self.events.writer, self.test.writer)]

    @classmethod
    def read(cls, data_directory: StrPath | None = None) -> Self:
        """Read the data set from `data_directory`, or else download it."""
        paths = [EVENTS.resolve_file(filename, data_directory) for filename in EVENTS.checksums]
        try:
            with translate_os_errors("read", paths[0].parent):
                writer_table, reader_table = (
                    pd.read_csv(path, encoding="cp1252") for path in paths
                )
            writer_table, reader_table = (
                table.sort_values("text_id", kind="stable")
                for table in (writer_table, reader_table)
            )
            events = Events(
                text_id=writer_table["text_id"].to_numpy(),
                writer=pd.factorize(writer_table["prolific_id"])[0],
                text=writer_table["generated_text"].to_numpy(dtype=object),
                masked_text=writer_table["hidden_emo_text"].to_numpy(dtype=object),
                emotion=_encode_emotions(writer_table["emotion"]),
                appraisals=_extract_appraisals(writer_table),
            )
            test = events[np.isin(events.text_id, reader_table["text_id"])]
            return cls(
                events,
                test,
                _encode_emotions(reader_table["annotator_emotion"]).reshape(len(test), -1),
                _extract_appraisals(reader_table).reshape(len(test), -1, len(APPRAISALS)),
            )
        except (KeyError, ValueError, TypeError) as error:
            message = (
                f"the data files cannot be read ({error}). Use the published files unmodified."
            )
            raise InputError(message, source=str(paths[0].parent)) from None


def _encode_emotions(labels: pd.Series[str]) -> Ints:
    return np.array(
        [EVENT_EMOTIONS.index(NEUTRAL if label == "no-emotion" else label) for label in labels]
    )


def _extract_appraisals(table: pd.DataFrame) -> Floats:
    return table[[_COLUMN_BY_APPRAISAL.get(name, name) for name in APPRAISALS]].to_numpy(
        dtype=float
    )
