"""Benchmarks of the accuracy of `perceive`, and of its speed against transformers.

    python benchmarks/perception.py [speed|accuracy|portraits|candid]

They need the vision-full extra, and LAYTHEORY_DATA with photos/, portraits/ and wheel/. Times are
CPU seconds on one thread, after the models have loaded. Each implementation runs in its own
process.
"""

import json
import os
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import CLI_PATH, get_peak_memory_mb, measure_median_seconds, print_table, run_subprocess

import laytheory
from laytheory.perception.images import compute_iou, read_image
from laytheory.perception.result import get_evidence
from laytheory.perception.settings import PerceptionSettings
from laytheory.text.labels import EMOTIC_LABELS

EXAMPLE_IMAGE_PATH = Path(__file__).parent.parent / "examples" / "smiling.png"
MIN_PERSON_HEIGHT = 100
TIMED_FACE_COUNT, FACE_BOX = 8, (60, 20, 390, 448)
TIMED_PROMPT_COUNT, IMAGES_PER_RUN = 32, 1000
CANDID_EMOTIONS = ("happiness", "sadness", "anger", "surprise")
# These are model-labeled indices of faces with a clear expression. No parameter is fitted to them.
# fmt: off
LFW_LABELS = {
    "neutral": [3, 4, 5, 6, 7, 12, 17, 20, 25, 26, 32, 35, 40, 42, 46, 57, 60, 62, 66, 70, 72, 73,
                76, 80, 83, 88, 89, 90, 92, 98],
    "smiling": [1, 11, 18, 19, 21, 23, 27, 31, 36, 37, 38, 45, 50, 52, 53, 61, 69, 74, 75, 79, 81,
                85, 91, 94, 96],
}
# fmt: on
COCO_LABELS = {"neutral": [1, 3, 4, 5, 7, 8, 9, 11, 12, 13, 14], "smiling": [0, 10, 16, 18, 19, 21]}


def load_photo_boxes():
    """Return each reference photograph's path, with the boxes of its tall people."""
    from laytheory.training.perception import iter_reference_photos

    return [
        (str(path), [box for box in boxes if box[3] - box[1] > MIN_PERSON_HEIGHT])
        for path, boxes in iter_reference_photos(None)
    ]


def measure_time_per_person(job, photo_boxes):
    """Return the seconds per person when `job` scores everyone in an image, and only one person."""
    job(photo_boxes[0][0], photo_boxes[0][1][:1])
    times = []
    for max_people in (None, 1):
        selected_photos = [(path, boxes[:max_people]) for path, boxes in photo_boxes if boxes]
        start = time.process_time()
        for path, boxes in selected_photos:
            job(path, boxes)
        times.append(
            (time.process_time() - start) / sum(len(boxes) for _, boxes in selected_photos)
        )
    return np.array(times)


def measure_laytheory(photo_boxes, **settings):
    """Return laytheory's seconds per person, with the given `settings`."""
    from laytheory.perception.encoder import ImageEmbeddings
    from laytheory.perception.perceiver import Perceiver

    perceiver = Perceiver(PerceptionSettings(**settings))

    def score_photo(path, boxes):
        embeddings = ImageEmbeddings(read_image(path))
        return [perceiver.score_person(embeddings, tuple(box)) for box in boxes]

    return measure_time_per_person(score_photo, photo_boxes)


def measure_transformers(photo_boxes, pass_count):
    """Return the seconds per person of transformers, with the prompts encoded once per run.

    The paper describes one pass per slot, which is a `pass_count` of 4. With 2, the slots and the
    scores share the embeddings of the crop and the scene.
    """
    import torch
    from PIL import Image
    from transformers import AutoModel, AutoProcessor

    from laytheory.perception import captions, similarity_scoring

    torch.set_grad_enabled(False)
    model = AutoModel.from_pretrained(PerceptionSettings.encoder)
    processor = AutoProcessor.from_pretrained(PerceptionSettings.encoder)
    slot_prompts = [
        captions.build_slot_prompts(slot_name, PerceptionSettings(preset="paper"))
        for slot_name in ("age", "action", "signals", "place")
    ]
    prompts = [
        *map(similarity_scoring.build_red_box_prompt, EMOTIC_LABELS),
        *(prompt for slot in slot_prompts for prompt in slot),
    ]
    start = time.process_time()
    inputs = processor(text=prompts[:TIMED_PROMPT_COUNT], padding="max_length", return_tensors="pt")
    text_embeddings = model.get_text_features(**inputs).pooler_output
    encoding_seconds = (
        (time.process_time() - start) * len(prompts) / TIMED_PROMPT_COUNT / IMAGES_PER_RUN
    )

    def score_photo(path, boxes):
        image = Image.open(path).convert("RGB")
        for box in boxes:
            for region in [image.crop(box), image] * (pass_count // 2):
                image_features = model.get_image_features(
                    **processor(images=region, return_tensors="pt")
                )
                (image_features.pooler_output @ text_embeddings.T).softmax(-1).argmax()

    return measure_time_per_person(score_photo, photo_boxes) + encoding_seconds


IMPLEMENTATIONS = {
    "transformers, a pass a slot": lambda photo_boxes: measure_transformers(photo_boxes, 4),
    "transformers, two passes": lambda photo_boxes: measure_transformers(photo_boxes, 2),
    "laytheory": measure_laytheory,
    "laytheory, fused": lambda photo_boxes: measure_laytheory(photo_boxes, method="fused"),
    "laytheory, fp32": lambda photo_boxes: measure_laytheory(photo_boxes, precision="fp32"),
}


def report_speed():
    """Print each implementation's time and peak memory, and the command's start-up time."""
    from laytheory.datasets.portraits import list_portrait_pairs

    startup_seconds = measure_median_seconds(
        lambda: run_subprocess(CLI_PATH, "perceive", EXAMPLE_IMAGE_PATH, "--whole")
    )
    os.environ["OMP_NUM_THREADS"] = "1"
    photo_boxes_json = json.dumps(load_photo_boxes())
    measurements = {
        implementation: json.loads(
            run_subprocess(sys.executable, __file__, implementation, photo_boxes_json)
        )
        for implementation in IMPLEMENTATIONS
    }
    baseline = next(iter(measurements.values()))
    rows = [
        [
            implementation,
            *(
                f"{figures[index]:.2f} ({baseline[index] / figures[index]:.1f}x)"
                for index in (0, 1)
            ),
            f"{figures[2]:.0f}",
        ]
        for implementation, figures in measurements.items()
    ]
    print_table(
        "From file to caption and scores, for each person",
        ["", "everyone", "one a picture", "peak MB"],
        rows,
    )
    faces = [
        (str(pair.smiling), [FACE_BOX]) for pair in list_portrait_pairs(None)[:TIMED_FACE_COUNT]
    ]
    head_seconds = json.loads(
        run_subprocess(sys.executable, __file__, "laytheory", json.dumps(faces))
    )[1]
    print(
        f"Alone in a portrait, with the head: {head_seconds:.2f} "
        f"({baseline[1] / head_seconds:.1f}x)"
    )
    print(f"A later start, to the first result: {startup_seconds:.2f} s\n")


def report_description_accuracy():
    """Print the correlation of two reasoners' scores with human ratings of vignettes."""
    from laytheory.datasets.vignettes import Vignettes
    from laytheory.stats.metrics import compute_correlation
    from laytheory.theories.event.glossary import RATING_SCALE

    vignettes, rows = Vignettes.read(), []
    for reasoner in ("reader", "sentences"):
        options = {"labels": RATING_SCALE.emotions, "reasoner": reasoner}
        people = laytheory.perceive(text=vignettes.stories[::2], **options).people
        scores = np.array(list(map(get_evidence, people)))
        rows.append(
            [reasoner, f"{compute_correlation(scores.T, vignettes.means[::2].T).mean():.3f}"]
        )
    print_table("80 vignettes, as descriptions", ["reasoner", "mean r"], rows)


def report_accuracy():
    """Print the accuracy of each method, the cues, the detector and the quantized encoder."""
    from laytheory.perception.encoder import load_encoder
    from laytheory.perception.person_detection import PersonDetector
    from laytheory.training.perceived_cues import score_faces, score_stimuli

    rows = []
    for name, settings in {
        "default": {},
        "fp32": {"precision": "fp32"},
        "the paper's red box": {"preset": "paper"},
        "fused": {"method": "fused"},
        "narrative": {"method": "narrative"},
        "narrative, reader": {"method": "narrative", "reasoner": "reader"},
        "narrative, language": {"method": "narrative", "reasoner": "language"},
        "direct": {"method": "direct"},
    }.items():
        rows.append([name, f"{score_faces(None, **settings).compute_correlations().mean():.3f}"])
    print_table("The 18 faces alone", ["method", "mean r"], rows)
    report_description_accuracy()
    rows = [
        [
            kind,
            *(
                f"{figure:.3f}"
                for figure in (
                    scored_stimuli.compute_correlations().mean(),
                    *scored_stimuli.compute_test_rmse().ravel(),
                )
            ),
        ]
        for kind, scored_stimuli in score_stimuli(None).items()
    ]
    print_table(
        "As cues, each face or word held out",
        ["cue", "r alone", "RMSE", "smoothed", "outcome alone", "smoothed"],
        rows,
    )

    detector, is_detected, cosines = PersonDetector(PerceptionSettings.detector), [], []
    int8_encoder, fp32_encoder = (
        load_encoder(PerceptionSettings.encoder, precision) for precision in ("int8", "fp32")
    )
    for path, boxes in load_photo_boxes():
        image = read_image(path)
        detections = detector.detect_people(image, PerceptionSettings.threshold)
        is_detected += [
            any(compute_iou(box, detected_box) >= 0.5 for detected_box in detections)
            for box in boxes
        ]
        cosines.append(int8_encoder.picture(image) @ fp32_encoder.picture(image))
    print(f"Detected: {sum(is_detected)} of {len(is_detected)} people over {MIN_PERSON_HEIGHT} px")
    paths = [path for path, _ in load_photo_boxes()]
    scores = [
        list(map(get_evidence, laytheory.perceive(paths, whole=True, precision=precision).people))
        for precision in ("int8", "fp32")
    ]
    print(
        f"int8 against fp32: cosine {np.mean(cosines):.4f}, at worst {min(cosines):.4f}; "
        f"evidence differs by {np.abs(np.subtract(*scores)).mean():.3f} on average"
    )


def evaluate_posed_faces():
    """Score each half of the portraits with a centering that was fitted on the other half."""
    from laytheory.perception.encoder import get_calibrated_encoder
    from laytheory.training import portraits as fitting
    from laytheory.training.candid_faces import embed_candid_faces, read_lfw_faces
    from laytheory.training.perception import embed_reference_photos, load_backgrounds

    calibrated_encoder = get_calibrated_encoder(PerceptionSettings())
    posed_faces = fitting.PortraitSet.load(None, load_backgrounds(None))
    street_embeddings = np.concatenate(embed_reference_photos(calibrated_encoder.encoder, None))
    paths = [Path(path) for path, _ in load_photo_boxes()]
    candid = embed_candid_faces(calibrated_encoder.encoder, paths, read_lfw_faces())
    fold_perceivers = [
        fitting.build_perceiver(
            fitting.fit_centering(
                calibrated_encoder,
                posed_faces.embed_pairs(calibrated_encoder, training_fold),
                street_embeddings,
                candid,
            )
        )
        for training_fold in (1, 0)
    ]
    rows = []
    for name in fitting.build_augmentations(()):
        fold_counts = [
            fitting.count_portrait_results(perceiver, list(posed_faces.iter_pairs(name, fold)))
            for fold, perceiver in enumerate(fold_perceivers)
        ]
        rows.append([name, *map(str, np.sum(fold_counts, axis=0))])
    columns = [field.replace("_", " ") for field in fitting.PortraitCounts._fields]
    print_table(f"{len(posed_faces.subjects)} people, held out", ["", *columns], rows)
    evaluate_group_images(posed_faces, fold_perceivers)


def evaluate_group_images(posed_faces, fold_perceivers):
    """Score a neutral person between two smiling people, and the reverse."""
    from laytheory.core.lexicon import get_valence
    from laytheory.perception.encoder import ImageEmbeddings
    from laytheory.training.augmentation import compose_group_photo

    pleasant_counts = Counter()
    for fold, perceiver in enumerate(fold_perceivers):
        pairs = list(posed_faces.iter_pairs("as taken", fold))
        scenes = posed_faces.backgrounds[fold::2]
        for index in range(len(pairs) // 3):
            left, middle, right = pairs[3 * index : 3 * index + 3]
            for target_smiles, neighbors_smile in [(0, 1), (1, 0)]:
                people = [left[neighbors_smile], middle[target_smiles], right[neighbors_smile]]
                image, (_, box, _) = compose_group_photo(people, scenes[index % len(scenes)])
                without_head = ImageEmbeddings(image)
                without_head.find_head_box = lambda box: None
                for condition, embeddings in {
                    "with the head": ImageEmbeddings(image),
                    "without": without_head,
                }.items():
                    top = perceiver.score_person(embeddings, box)["top"]
                    pleasant_counts[condition, target_smiles] += bool(top) and get_valence(top) > 0
    rows = [
        [condition, str(pleasant_counts[condition, 0]), str(pleasant_counts[condition, 1])]
        for condition in ("with the head", "without")
    ]
    title = (
        f"A pleasant emotion stands out, in {len(posed_faces.subjects) // 3} groups of each kind"
    )
    print_table(title, ["", "neutral among smiles", "smiling among neutrals"], rows)


def evaluate_candid_faces():
    """Score each candid face with a centering that was fitted without its photograph."""
    from laytheory.perception.encoder import get_calibrated_encoder
    from laytheory.training import portraits as fitting
    from laytheory.training.candid_faces import crop_faces, embed_candid_faces, read_lfw_faces
    from laytheory.training.perception import embed_reference_photos, load_backgrounds

    calibrated_encoder = get_calibrated_encoder(PerceptionSettings())
    posed_faces = fitting.PortraitSet.load(None, load_backgrounds(None))
    posed = np.concatenate(
        [posed_faces.embed_pairs(calibrated_encoder, fold) for fold in range(fitting.FOLD_COUNT)]
    )
    street_embeddings = embed_reference_photos(calibrated_encoder.encoder, None)
    paths, lfw = [Path(path) for path, _ in load_photo_boxes()], read_lfw_faces()
    candid = [embed_candid_faces(calibrated_encoder.encoder, [path], []) for path in paths]
    lfw_embeddings = embed_candid_faces(calibrated_encoder.encoder, [], lfw)

    def fit_centering_excluding(photograph_index, other_faces):
        indices = [index for index in range(len(paths)) if index != photograph_index]
        faces = [candid[index] for index in indices if len(candid[index])]
        street_rows = np.concatenate([street_embeddings[index] for index in indices])
        return fitting.fit_centering(
            calibrated_encoder, posed, street_rows, np.concatenate([*faces, other_faces])
        )

    halves = [fit_centering_excluding(None, lfw_embeddings[start::2]) for start in (1, 0)]
    coco_only = fit_centering_excluding(None, lfw_embeddings[:0])
    coco = []
    for index, path in enumerate(paths):
        if faces := crop_faces(path):
            centering = fit_centering_excluding(index, lfw_embeddings)
            coco += [(crops, centering) for crops in faces]
    samples = {
        "LFW": ([(face, halves[index % 2]) for index, face in enumerate(lfw)], LFW_LABELS),
        "LFW, fitted on COCO": ([(face, coco_only) for face in lfw], LFW_LABELS),
        "COCO heads": ([(crops[0], centering) for crops, centering in coco], COCO_LABELS),
        "COCO thumbnails": ([(crops[2], centering) for crops, centering in coco], COCO_LABELS),
    }
    rows = []
    for name, (faces, labels) in samples.items():
        posed_only = [(face, replace(centering, candid=None)) for face, centering in faces]
        rows.append([name, "posed", *summarize_faces(posed_only, labels)])
        rows.append([name, "both", *summarize_faces(faces, labels)])
    columns = ["faces", "centring", *CANDID_EMOTIONS, "neutral: calm", "smiling: happiness highest"]
    print_table("Candid faces, held out", [*columns, "smiling: stands out"], rows)


def summarize_faces(faces, labels):
    """Return the table cells for pairs of a face and a centering, with `labels` as face indices."""
    from laytheory.perception.encoder import ImageEmbeddings
    from laytheory.perception.images import get_full_box
    from laytheory.training.portraits import build_perceiver

    people = [
        build_perceiver(centering).score_person(ImageEmbeddings(face), get_full_box(face))
        for face, centering in faces
    ]
    label_indices = list(map(EMOTIC_LABELS.index, CANDID_EMOTIONS))
    evidence = np.array(list(map(get_evidence, people)))[:, label_indices]
    outcomes = [
        [people[index]["top"] is None for index in labels["neutral"]],
        [evidence[index].argmax() == 0 for index in labels["smiling"]],
        [people[index]["top"] is not None for index in labels["smiling"]],
    ]
    means = [f"{mean:.2f}" for mean in evidence.mean(axis=0)]
    return [*means, *(f"{sum(outcome)} of {len(outcome)}" for outcome in outcomes)]


if __name__ == "__main__":
    if len(sys.argv) == 3:
        times = IMPLEMENTATIONS[sys.argv[1]](json.loads(sys.argv[2]))
        print(json.dumps([*times, get_peak_memory_mb()]))
    else:
        parts = {
            "speed": report_speed,
            "accuracy": report_accuracy,
            "portraits": evaluate_posed_faces,
            "candid": evaluate_candid_faces,
        }
        for part in sys.argv[1:] or parts:
            parts[part]()
