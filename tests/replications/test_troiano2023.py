import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import laytheory
from laytheory.datasets.downloads import STORIES
from laytheory.datasets.events import EventData
from laytheory.datasets.stories import read_stories
from laytheory.datasets.vignettes import Vignettes
from laytheory.replications.report import write_report
from laytheory.replications.troiano2023.metrics import compute_calibration_error, compute_macro_f1
from laytheory.replications.troiano2023.replication import read_probes
from laytheory.training.event.heads import fit_multinomial
from laytheory.training.event.person_conversion import to_third_person
from laytheory.training.event.profiles import fit_appraiser
from laytheory.training.event.synthetic_texts import load_labeled_texts
from laytheory.utils.arrays import softmax
from laytheory.utils.parameters import load_parameters


@pytest.fixture(scope="module")
def event_data(data_directory):
    return EventData.read(data_directory)


def test_split_sizes_and_reader_f1_match_paper(event_data):
    sizes = len(event_data.events), len(event_data.training), len(event_data.test)
    assert sizes == (6600, 3152, 1200)
    reader_f1 = compute_macro_f1(
        np.repeat(event_data.test.emotion, 5), event_data.reader_emotions.ravel()
    )
    assert reader_f1 == pytest.approx(0.49, abs=0.01)


def test_bundled_appraiser_matches_refit_on_all_events(event_data):
    refitted = fit_appraiser(event_data.events)["profiles"]
    stored = load_parameters("event", None)["profiles"]
    for key in ("means", "covariances", "power"):
        assert refitted[key] == pytest.approx(np.array(stored[key]), abs=2e-4)


def test_sampled_replication_beats_chance_and_meets_appraisal_targets(
    pretrained_models, data_directory, tmp_path
):
    replication = laytheory.replicate("troiano2023", data_directory, reader="light", limit=300)
    assert [finding.ok for finding in replication.findings[:2]] == [True, True]
    assert replication.details.f1["the story"] > 0.25  # Random guessing scores 0.08.
    assert "<img" in write_report(replication, tmp_path).read_text()


def test_vignettes_exclude_every_fifth_story(data_directory, tmp_path):
    shutil.copytree(
        data_directory / "vignettes", tmp_path / "vignettes", copy_function=shutil.copyfile
    )
    path = tmp_path / "vignettes/NDE_stims.csv"
    stories = pd.read_csv(path)
    stories.loc[4::5, "cause"] = "Set aside."
    stories.to_csv(path, index=False)
    vignettes = Vignettes.read(tmp_path)
    assert vignettes.means.shape == (160, 20)
    assert "Set aside." not in vignettes.stories


def test_read_stories_parses_original_batch_files(data_directory, tmp_path):
    expected, answers, items = read_stories(data_directory), {}, []
    for story in expected:
        condition = story["id"].rpartition("/")[0]
        human_answers = np.repeat(story["answers"], story["human_counts"]).tolist()
        answers.setdefault(condition, []).append(human_answers)
        scenario_id = story["scenario"] + (10 if story["domain"] == "safety_expected" else 0)
        fields = {key: story[key] for key in ("story", "question", "answers")}
        items.append({"condition": condition, "scenario_id": scenario_id, **fields})
    items.append(items[0] | {"condition": "goal_control/outcome_joyful_0"})
    (tmp_path / "stories").mkdir()
    contents = [answers, *(items[batch::16] for batch in range(16))]
    for name, content in zip(STORIES.checksums, contents, strict=True):
        (tmp_path / "stories" / name).write_text(json.dumps(content))
    assert read_stories(tmp_path) == expected


def test_probes_are_disjoint_from_training_texts():
    probes = {text.casefold() for texts in read_probes().values() for text in texts}
    assert not probes & set(map(str.casefold, load_labeled_texts()))


def test_third_person_conversion_rewrites_pronouns_and_verbs():
    text = "My dog bit me. I'm sure I have a scar, and we left."
    assert to_third_person(text, "man", 0) == (
        "David's dog bit him. He is sure he has a scar, and they left."
    )


def test_multinomial_head_and_metrics_match_scikit_learn(rng):
    x = rng.normal(size=(4000, 6))
    true_probabilities = softmax(x @ rng.normal(size=(6, 4)))
    true_labels = rng.multinomial(1, true_probabilities).argmax(axis=1)
    probabilities = softmax(fit_multinomial(x, np.eye(4)[true_labels], 50 * np.eye(6))(x))
    reference_model = LogisticRegression(C=1 / 50, tol=1e-8).fit(x, true_labels)
    assert probabilities == pytest.approx(reference_model.predict_proba(x), abs=0.005)
    predicted_labels = probabilities.argmax(axis=1)
    assert compute_macro_f1(true_labels, predicted_labels) == pytest.approx(
        f1_score(true_labels, predicted_labels, average="macro")
    )
    assert compute_calibration_error(true_labels, true_probabilities) < 0.03
    assert compute_calibration_error(true_labels, softmax(3 * np.log(true_probabilities))) > 0.1
