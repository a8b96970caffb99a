"""Display, conversion and plotting of results."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from helpers import build_lottery_scenario, predict_lottery

import laytheory

UNSAFE_LABEL = "<script>\x1b[2J$\\frac$"


def build_all_results():
    cues = [{"said": "wow"}, {"face": {"valence": -1, "arousal": 1}}]
    plan_request = {"goal": {"happy": 1, "sad": -2}, "options": {"won": np.array([25, 100])}}
    scenario = build_lottery_scenario(cues) | {"plan": plan_request}
    verbs = [laytheory.predict, laytheory.explain, laytheory.plan]
    return [verb(scenario_input) for verb in verbs for scenario_input in (scenario, [scenario] * 2)]


@pytest.mark.parametrize("result", build_all_results(), ids=lambda result: type(result).__name__)
def test_results_support_repr_conversion_and_plotting(result, tmp_path):
    assert "─" in repr(result)
    assert "<table>" in result._repr_html_()
    assert json.loads(result.to_json()) == result.to_data()
    assert not result.to_frame().isna().any(axis=None)
    figure = result.plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert any(axes.patches for axes in figure.axes)


def test_plot_bars_match_probabilities():
    result = predict_lottery(won=60)
    bars = result.plot().axes[0].patches
    assert [bar.get_height() for bar in bars] == pytest.approx(result.probabilities[0])


def test_unpickled_result_plots_in_new_process_and_imports_matplotlib_lazily():
    script = (
        "import pickle, sys\n"
        "result = pickle.load(sys.stdin.buffer)\n"
        "assert 'matplotlib' not in sys.modules\n"
        "assert result.plot().axes\n"
    )
    pickled_result = pickle.dumps(predict_lottery(won=60))
    subprocess.run([sys.executable, "-c", script], input=pickled_result, check=True)


def test_failed_plot_preserves_existing_file(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(laytheory.InputError, match=r"must end in one of \.png"):
        predict_lottery(won=60).plot(tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_user_labels_are_escaped_in_output(tmp_path):
    class UnsafeLabelCue:
        def evidence(self, scale, preset):
            return laytheory.Evidence(UNSAFE_LABEL, np.ones(scale.shape), np.ones(8))

    result = predict_lottery([UnsafeLabelCue()])
    assert "<script>" not in result._repr_html_()
    assert "\x1b" not in repr(result)
    result.plot(tmp_path / "plot.svg")


def test_large_batch_repr_is_truncated():
    assert "and 95 more" in repr(laytheory.predict([build_lottery_scenario(won=25)] * 100))
