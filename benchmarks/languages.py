"""A benchmark of the language check: python benchmarks/languages.py.

It reads the English data sets in LAYTHEORY_DATA, and the model-written sentences of the tests. The
thresholds were chosen on the even-numbered texts of each source, and validated on the odd ones.
"""

import json
import os
import tomllib
from pathlib import Path

import pandas as pd

from laytheory.datasets.events import EventData
from laytheory.datasets.vignettes import Vignettes
from laytheory.text.language_check import detect_foreign_language
from laytheory.text.preprocessing import MAX_TEXT_LENGTH, clean_text


def read_english_sources(directory):
    """Return the texts of each English data set in `directory`, by name."""
    comments = "".join(
        (directory / "comments" / name).read_text("utf-8") for name in ("train.tsv", "dev.tsv")
    )
    stories = pd.read_json(directory / "stories/items.jsonl", lines=True)["story"]
    scenes = json.loads((directory / "two-characters/chiaro_full.json").read_text("utf-8"))
    return {
        "events": list(EventData.read(directory).events.text),
        "comments": [line.split("\t")[0] for line in comments.split("\n") if line],
        "vignettes": Vignettes.read(directory).stories,
        "stories": sorted(set(stories)),
        "two characters": [scene["sentence"] for scene in scenes],
    }


def detect_language(text):
    """Return the language of the cleaned `text`, or None if it may be English."""
    return detect_foreign_language(clean_text(text[:MAX_TEXT_LENGTH]))


def main():
    """Print the numbers of English and foreign texts that the check rejects, for each split."""
    path = Path(__file__).parents[1] / "tests/laws/languages.toml"
    sentences_by_language = {
        name: lines.strip().splitlines()
        for name, lines in tomllib.loads(path.read_text("utf-8")).items()
    }
    english = read_english_sources(Path(os.environ["LAYTHEORY_DATA"]))
    english["model-written English"] = sentences_by_language.pop("English")
    for start, split_name in enumerate(["Tuning", "Checking"]):
        print(split_name)
        for name, texts in english.items():
            rejected_texts = list(filter(detect_language, texts[start::2]))
            print(
                f"  {name}: {len(rejected_texts)} of {len(texts[start::2]):,} refused",
                *rejected_texts,
                sep=" | ",
            )
        detected = [
            (name, detect_language(text))
            for name in sentences_by_language
            for text in sentences_by_language[name][start::2]
        ]
        rejected_count = sum(language is not None for _, language in detected)
        correct_name_count = sum(language == name for name, language in detected)
        print(
            f"  {len(sentences_by_language)} other languages: {rejected_count} of {len(detected)} "
            f"refused, {correct_name_count} with the correct name"
        )


if __name__ == "__main__":
    main()
