"""A reader of stories with emotion questions, and measures of agreement with human answers."""

import json
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TypedDict

import numpy as np
from pydantic import Field

from laytheory.datasets.downloads import STORIES, resolve_data_directory
from laytheory.utils.arrays import Floats, normalize
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.files import StrPath, translate_os_errors
from laytheory.utils.text import normalize_text
from laytheory.utils.validation import validate_input

_ANSWERS_FILENAME = "participant_data.json"
_STORIES_PER_DOMAIN = 10  # The batches number the second domain's stories from 10.


class StoryItem(TypedDict):
    """A story with a multiple-choice question, and the number of people who chose each answer."""

    id: str
    domain: str
    scenario: int
    story: str
    question: str
    answers: Annotated[list[str], Field(min_length=2)]
    human_counts: list[Annotated[int, Field(ge=0)]]


def read_stories(data_directory: StrPath | None) -> list[StoryItem]:
    """Read the authors' files, or `items.jsonl` if the data directory has that instead."""
    local_directory = resolve_data_directory(data_directory)
    if (
        local_directory
        and not (Path(local_directory).expanduser() / STORIES.name / _ANSWERS_FILENAME).is_file()
    ):
        return _read_items_file(STORIES.resolve_file("items.jsonl", data_directory))
    return _read_batches(
        {filename: STORIES.resolve_file(filename, data_directory) for filename in STORIES.checksums}
    )


def _read_batches(paths: Mapping[str, Path]) -> list[StoryItem]:
    """Join the batches of stimuli with the human answers, which are by condition and scenario."""
    directory = paths[_ANSWERS_FILENAME].parent
    stories: dict[str, dict[str, Any]] = {}
    try:
        with translate_os_errors("read", directory):
            contents = {filename: json.loads(path.read_bytes()) for filename, path in paths.items()}
        answers = contents.pop(_ANSWERS_FILENAME)
        for item in chain.from_iterable(contents.values()):
            domain, _, task = item["condition"].partition("/")
            if not task.startswith("emotion"):
                continue
            scenario = item["scenario_id"] % _STORIES_PER_DOMAIN
            story_id = f"{item['condition']}/{scenario}"
            human_answers = answers[item["condition"]][scenario]
            # One item recurs as an attention check, and only its first occurrence is used.
            stories.setdefault(
                story_id,
                {
                    "id": story_id,
                    "domain": domain,
                    "scenario": scenario,
                    **{key: item[key] for key in ("story", "question", "answers")},
                    "human_counts": list(map(human_answers.count, item["answers"])),
                },
            )
        return [_validate_story(stories[story_id]) for story_id in sorted(stories)]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        message = f"the data files cannot be read ({error}). Use the authors' files unmodified."
        raise InputError(message, source=str(directory)) from None


def _read_items_file(path: Path) -> list[StoryItem]:
    stories = []
    with translate_os_errors("read", path):
        lines = path.read_bytes().splitlines()
    for line_number, line in enumerate(lines, 1):
        try:
            if not line.strip():
                continue
            item = json.loads(line)
            if normalize_text(item["task"]).startswith("emotion"):
                stories.append(_validate_story(item))
        except InputError as error:
            raise InputError(
                error.problem, *error.place, source=f"{path}, line {line_number}"
            ) from None
        except LookupError, TypeError, ValueError:
            message = "expected a UTF-8 JSON object with the key `task`."
            raise InputError(message, source=f"{path}, line {line_number}") from None
    if not stories:
        raise InputError("the file has no item whose `task` is emotion.", source=str(path))
    return stories


def _validate_story(item: Any) -> StoryItem:
    story = validate_input(StoryItem, item)
    if len(story["human_counts"]) != len(story["answers"]) or sum(story["human_counts"]) < 2:
        raise InputError(
            f"expected a count for each of {len(story['answers'])} answers, with a total of at "
            f"least 2, not {format_value(story['human_counts'])}.",
            "human_counts",
        )
    return story


def _compute_argmax_weights(values: Any) -> Floats:
    """Return the distribution of the argmax of `values` when ties are broken uniformly."""
    return normalize((np.asarray(values) == np.max(values)) * 1.0)


def compute_agreement(story: StoryItem, scores: Floats | None) -> float:
    """Compute the probability that the top of `scores` is the human majority's answer.

    `scores` is None for an answer that could not be parsed, whose agreement is 0.
    """
    if scores is None:
        return 0.0
    return float(_compute_argmax_weights(scores) @ _compute_argmax_weights(story["human_counts"]))


def compute_human_agreement(story: StoryItem) -> float:
    """Compute the mean agreement of one participant with the majority of the others."""
    counts = np.array(story["human_counts"])
    agreement_by_answer = [
        _compute_argmax_weights(counts - one_hot)[index]
        for index, one_hot in enumerate(np.eye(len(counts)))
    ]
    return float(normalize(counts * 1.0) @ agreement_by_answer)


def compute_base_rate_scores(stories: list[StoryItem]) -> list[Floats]:
    """Compute baseline scores: how often each answer is the majority's across all `stories`."""
    majority_counts: dict[str, float] = {}
    for story in stories:
        for answer, share in zip(
            story["answers"], _compute_argmax_weights(story["human_counts"]), strict=True
        ):
            majority_counts[answer] = majority_counts.get(answer, 0) + share
    return [np.array([majority_counts[answer] for answer in story["answers"]]) for story in stories]
