"""The kind of a note, which is independent of its text."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import predict_lottery

import laytheory
from laytheory.core.notes import Note, NoteKind, create_no_effect_note, is_no_effect_note


@laytheory.appraiser(laytheory.Appraisal("effort", "effort"))
def appraise_effort(hours: float):
    return {"effort": hours}


class NotingAppraiser:
    """An appraiser that adds `note` to each situation in which `hours` is 0."""

    glossary, inferable = appraise_effort.glossary, ()

    def __init__(self, note):
        self.note = note

    def appraise(self, situations):
        mask = np.array([situation["hours"] == 0 for situation in situations])
        return replace(appraise_effort.appraise(situations), notes={self.note: mask})


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda note: pickle.loads(pickle.dumps(note))])
def test_note_kind_survives_copying_and_pickling(clone):
    note = clone(create_no_effect_note("judge", "there is only one explanation"))
    assert note == "judge had no effect: there is only one explanation."
    assert is_no_effect_note(note)


def test_note_kind_survives_pickling_of_result():
    prediction = predict_lottery(prizes=[5, 5], chances=[0.5, 0.5], won=5, landed_at=0.9)
    assert any(map(is_no_effect_note, pickle.loads(pickle.dumps(prediction)).notes))


@pytest.mark.parametrize(
    ("note", "is_qualified"),
    [(Note("The hours were ignored.", NoteKind.NO_EFFECT), True), ("hours had no effect.", False)],
)
def test_note_is_qualified_by_kind_not_wording(note, is_qualified):
    readout = laytheory.linear_readout({"pride": {"effort": 1}})
    theory = laytheory.ComposedTheory(NotingAppraiser(note), readout)
    prediction = laytheory.predict(theory=theory, situation={"hours": {"one_of": [0, 1]}})
    assert prediction.notes == [f"In some alternatives: {note}" if is_qualified else note]
    plan = laytheory.plan(theory=theory, plan={"goal": {"pride": 1}, "options": {"hours": [0, 1]}})
    assert plan.notes == [f"Under some options: {note}" if is_qualified else note]
