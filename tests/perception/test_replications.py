"""The EMOTIC and story replications, on small files with the structure of the real data."""

import csv
import json
import re

import numpy as np
import pytest
from fakes import BLUE, GRAY, GREEN, RED, ColorEncoder, build_completion, create_solid_image
from scipy.io import savemat
from sklearn.metrics import average_precision_score

import laytheory
from laytheory import InputError
from laytheory.datasets.emotic import attach_captions, find_emotic, load_label_frequencies
from laytheory.replications.etesam2023 import replication
from laytheory.replications.etesam2023.precision import (
    bootstrap_precision,
    compute_average_precision,
    generate_baseline_scores,
    select_top_six,
)
from laytheory.replications.findings import load_published
from laytheory.replications.report import write_report
from laytheory.text.labels import EMOTIC_LABELS

LABELS_BY_COLOR = {
    RED: ["Anger"],
    GREEN: ["Happiness", "Doubt/Confusion"],
    BLUE: ["Sadness"],
    GRAY: [],
}
COLORS_BY_IMAGE = {
    "mscoco/images/a.png": [RED],
    "mscoco/images/b.png": [GREEN, BLUE],
    "framesdb/images/c.png": [BLUE, GRAY, RED],
    "emodb_small/images/d.png": [GREEN],
}


def build_box(position):
    return [20 * position, -2, 20 * position + 20, 25]  # EMOTIC's boxes overshoot the image.


def build_struct_array(entries):
    array = np.empty((1, len(entries)), [(name, object) for name in entries[0]])
    array[0] = [tuple(entry.values()) for entry in entries]
    return array


def build_mat_entry(image_path, colors):
    def build_person(position, color):
        labels = np.array([LABELS_BY_COLOR[color]], dtype=object)
        return {
            "body_bbox": np.array([build_box(position)], dtype=float),
            "annotations_categories": build_struct_array([{"categories": labels}] * 3),
            "combined_categories": labels,
            "combined_continuous": {"valence": np.nan, "arousal": 5, "dominance": 5},
            "gender": "Female",
            "age": "Adult",
        }

    directory, _, name = image_path.rpartition("/")
    people = build_struct_array(
        [build_person(*indexed_color) for indexed_color in enumerate(colors)]
    )
    return {
        "filename": name,
        "folder": directory,
        "image_size": {"n_col": 60, "n_row": 20},
        "person": people,
    }


def write_emotic(directory, file_format):
    for image_path, colors in COLORS_BY_IMAGE.items():
        canvas = create_solid_image(GRAY, (60, 20))
        for position, color in enumerate(colors):
            canvas.paste(color, build_box(position))
        (directory / image_path).parent.mkdir(parents=True, exist_ok=True)
        canvas.save(directory / image_path)
    splits = {"val": list(COLORS_BY_IMAGE.items())[1:2], "test": list(COLORS_BY_IMAGE.items())}
    if file_format == "mat":
        content = {
            name: build_struct_array([build_mat_entry(*entry) for entry in entries])
            for name, entries in splits.items()
        }
        return savemat(directory / "Annotations.mat", content)
    for name, entries in splits.items():
        rows = [
            [
                0,
                *image_path.rsplit("/", 1),
                [60, 20],
                build_box(position),
                LABELS_BY_COLOR[color],
                [5, 5, 5],
                "Male",
                "Kid",
            ]
            for image_path, colors in entries
            for position, color in enumerate(colors)
        ]
        header = (
            "Index,Folder,Filename,Image Size,BBox,Categorical_Labels,Continuous_Labels,Gender,Age"
        )
        with (directory / f"{name}.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([header.split(","), *rows])
    return None


@pytest.mark.parametrize("level_count", [2, 5, 10**6])
def test_average_precision_matches_scikit_learn(rng, level_count):
    truth, scores = rng.random((300, 8)) < 0.2, rng.integers(0, level_count, (300, 8)) * 1.0
    weights = np.vstack([np.ones(300), rng.poisson(1, 300)])
    expected = [
        average_precision_score(truth, scores, average=None, sample_weight=sample_weights)
        for sample_weights in weights
    ]
    assert compute_average_precision(truth, scores, weights) == pytest.approx(
        np.array(expected), abs=1e-12
    )
    result = bootstrap_precision(truth, scores, np.arange(300), 0)
    assert result.mean == pytest.approx(100 * average_precision_score(truth, scores), abs=1e-10)


def test_bootstrap_resamples_by_image(rng):
    truth, scores = rng.random((200, 5)) < 0.3, rng.random((200, 5))
    baseline = bootstrap_precision(truth, scores, np.arange(200), 0)
    copies = [np.repeat(array, 9, axis=0) for array in (truth, scores)]
    assert bootstrap_precision(
        *copies, np.repeat(np.arange(200), 9), 0
    ).standard_error == pytest.approx(baseline.standard_error)
    assert (
        bootstrap_precision(*copies, np.arange(1800), 0).standard_error
        < baseline.standard_error / 2
    )


def test_baselines_match_published_scores_given_emotic_base_rates(rng):
    base_rates, person_count = load_label_frequencies(None, "test"), 7203
    truth = rng.permuted(
        np.arange(person_count)[:, None] < np.rint(base_rates * person_count), axis=0
    )
    baseline_scores = generate_baseline_scores(person_count, load_label_frequencies(None, "val"), 0)
    is_selected = select_top_six(baseline_scores["majority"])[0]
    majority_labels = [
        name for name, selected in zip(EMOTIC_LABELS, is_selected, strict=True) if selected
    ]
    assert majority_labels == [
        "anticipation",
        "confidence",
        "engagement",
        "excitement",
        "happiness",
        "pleasure",
    ]
    for name, scores in baseline_scores.items():
        mean_precision = 100 * compute_average_precision(truth, select_top_six(scores)).mean()
        assert mean_precision == pytest.approx(load_published("etesam2023", "test")[name], abs=0.2)
    assert select_top_six(np.array([[2.0, 1, *[-0.5] * 24]])).sum() == 2


def test_replication_without_emotic_checks_only_random_baseline(run_command, tmp_path):
    process = run_command("replicate", "etesam2023", "--data", tmp_path, "--json")
    random_row, *other_rows = json.loads(process.stdout)
    assert (process.returncode, random_row["ok"]) == (0, True)
    assert round(random_row["computed"], 2) == 16.98
    assert {(row["computed"], row["ok"]) for row in other_rows} == {(None, None)}


def test_bundled_base_rates_match_emotic_totals(data_directory, tmp_path):
    for split in ("val", "test"):
        assert load_label_frequencies(tmp_path, split) == pytest.approx(
            load_label_frequencies(data_directory, split), abs=1e-6
        )


def test_mat_and_csv_annotations_load_identically(tmp_path):
    write_emotic(tmp_path / "one/emotic", "mat")
    write_emotic(tmp_path / "other", "csv")
    from_mat, from_csv = find_emotic(tmp_path / "one"), find_emotic(tmp_path / "other")
    assert (from_mat.validation, from_mat.test) == (from_csv.validation, from_csv.test)
    assert [len(person.labels) for person in from_mat.test] == [1, 2, 1, 1, 0, 1, 2]
    assert from_mat.test[2].box == (20, -2, 40, 25)


def test_corrupt_annotations_raise_input_error(tmp_path):
    write_emotic(tmp_path, "csv")
    path = tmp_path / "test.csv"
    path.write_text(path.read_text().replace("Sadness", "Sadnes"))
    with pytest.raises(InputError, match="line 4: unknown label 'Sadnes'"):
        find_emotic(tmp_path)
    (tmp_path / "Annotations.mat").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"not EMOTIC's Annotations\.mat"):
        find_emotic(tmp_path)


@pytest.mark.parametrize(
    ("row", "message"), [("b.png,,Hi", "2 test people"), ("a.png,,", "one caption")]
)
def test_ambiguous_or_empty_caption_row_is_rejected(tmp_path, row, message):
    write_emotic(tmp_path, "csv")
    (tmp_path / "captions.csv").write_text(f"Filename,BBox,Caption\n{row}\n")
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        attach_captions(find_emotic(tmp_path).test, tmp_path / "captions.csv")


def test_emotic_replication_computes_all_tables_and_resumes_only_unfinished_runs(
    tmp_path, chat_server
):
    def answer_request(request):
        text = str(request["messages"][0]["content"])
        reply_by_action = {
            "shouting": "anger",
            "dancing": "happiness, doubt",
            "mourning": "sadness",
        }
        return build_completion(
            next(
                (reply for action, reply in reply_by_action.items() if f"is {action}" in text),
                "peace",
            )
        )

    write_emotic(tmp_path, "mat")
    (tmp_path / "framesdb/images/c.png").rename(tmp_path / "aside.png")
    (tmp_path / "captions.csv").write_text(
        'Filename,BBox,Caption\na.png,,He is shouting.\nb.png,"[20, -2, 40, 25]",She is mourning.\n'
    )
    chat_server.answer, encoder = answer_request, ColorEncoder()
    options = chat_server.options | {"encoder": encoder, "captioner": "endpoint"}
    options |= {"captions": tmp_path / "captions.csv"}
    assert "3 of 7 people were left out" in repr(
        laytheory.replicate("etesam2023", tmp_path, **options)
    )
    (tmp_path / "aside.png").rename(tmp_path / "framesdb/images/c.png")
    first_request_count = len(chat_server.requests)
    result = laytheory.replicate("etesam2023", tmp_path, **options)
    resumed_request_count = len(chat_server.requests) - first_request_count
    assert all(row["computed"] is not None for row in result.to_data())
    assert [row["ok"] for row in result.to_data()] == [True] + [None] * 41
    results = result.details
    person_counts = [
        results[section]["red box"].person_count
        for section in replication._SECTION_TITLES
        if "red box" in results[section]
    ]
    assert person_counts == [7, 2, 2, 3, 1, 2]
    assert results["written"]["written caption"].top_six.mean == 100
    assert results["test"]["our fast"].continuous.by_label[EMOTIC_LABELS.index("anger")] == 100
    assert results["test"]["majority"].top_six.mean == pytest.approx(100 * 2 / 7)
    chat_server.requests.clear()
    assert repr(laytheory.replicate("etesam2023", tmp_path, **options)) == repr(result)
    assert len(chat_server.requests) > resumed_request_count
    assert (tmp_path / "cache/runs").stat().st_mode & 0o077 == 0
    assert "continuous mAP" in write_report(result, tmp_path).read_text(encoding="utf-8")


def test_story_replication_scores_against_majority_answer(tmp_path, chat_server):
    counts = {"sad": [9, 1, 0], "glad": [5, 5, 0], "angry": [8, 1, 1], "mumble": [1, 1, 8]}
    items = [
        {
            "id": reply,
            "task": "emotion",
            "domain": "d",
            "scenario": index,
            "story": f"Say {reply}.",
        }
        | {"question": "How?", "answers": ["sad", "glad", "angry"], "human_counts": human_counts}
        for index, (reply, human_counts) in enumerate(counts.items())
    ]
    (tmp_path / "stories").mkdir()
    (tmp_path / "stories/items.jsonl").write_text(
        "\n".join(map(json.dumps, [*items, {"task": "goal"}]))
    )
    chat_server.answer = lambda request: build_completion(re.search(r"Say (\w+)", str(request))[1])
    result = laytheory.replicate(
        "gandhi2024", tmp_path, answers=tmp_path / "a.jsonl", **chat_server.options
    )
    (row,) = result.to_data()
    assert (row["computed"], row["published"]) == pytest.approx(
        (1.5 / 4, (0.9 + 0 + 0.8 + 0.8) / 4)
    )
    assert "1 of 4 replies were unparsable" in row["note"]
    assert [json.loads(line)["reply"] for line in (tmp_path / "a.jsonl").open()] == list(counts)
    assert "a person" in write_report(result, tmp_path).read_text(encoding="utf-8")
