"""Table III of Alfonso et al. (2015), computed from the boss-worker world."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from laytheory.agents.world.api import World
from laytheory.core.results.explanation import Explanation
from laytheory.replications.findings import Finding, PaperSection, Replication, load_published
from laytheory.scenario.api import decide, explain, predict
from laytheory.utils import examples
from laytheory.utils.display import TextTable
from laytheory.utils.files import StrPath

_STUDY = "alfonso2015"
_PARAMETER_SOURCE_NOTE = "the world's numbers are ours: the paper gives none"
_ROUNDING_TOLERANCE = 0.005
_FACE_SCORES = {
    "the paper's": {"fear": 0.6, "anger": 0.4},
    "frightened": {"fear": 0.96, "joy": 0.01, "anger": 0.01, "sadness": 0.01, "neutral": 0.01},
    "beaming": {"joy": 0.96, "fear": 0.01, "anger": 0.01, "sadness": 0.01, "neutral": 0.01},
}

_load_published_table = partial(load_published, _STUDY)


def replicate(data_directory: StrPath | None = None, seed: int = 0) -> Replication:
    """Replicate Table III. The arguments are unused, as it needs no data or random draws."""
    world = World.load(examples.get_examples_directory() / "boss-worker.world.yaml")
    fired_situation = {"world": world, "observer": "boss", "history": [{"boss": "fire"}]}

    def explain_face(scores: dict[str, float], preset: Any) -> Explanation:
        return explain(
            theory="agents", preset=preset, situation=fired_situation, cues=[{"looks": scores}]
        )

    explanation = explain_face(_load_published_table("perception"), "paper")
    section = PaperSection("Table III, updated beliefs")
    posterior = {
        candidate.values["mind"]: candidate.posterior for candidate in explanation.explanations
    }
    findings = [
        *_compare_best_actions(world),
        *_compare_emotions(fired_situation),
        *(
            section.compare(
                mind, probability, posterior[mind], _ROUNDING_TOLERANCE, note=_PARAMETER_SOURCE_NOTE
            )
            for mind, probability in _load_published_table("posterior").items()
        ),
    ]
    rows = [
        [
            face,
            *(
                f"{explain_face(scores, preset).explanations[0].posterior:.3f}"
                for preset in ["paper", None]
            ),
        ]
        for face, scores in _FACE_SCORES.items()
    ]
    comparison_table = TextTable(
        "P(loveswork) after a face, from .4", ["face", "their rule", "default"], rows
    )
    caveat = (
        "The paper gives no rewards or dynamics. The world's numbers are ours, chosen so that "
        "Table III follows: this shows that the model is consistent, and does not recover theirs."
    )
    title = "Alfonso, Pynadath, Lhommet & Marsella (2015)"
    details = decide(theory="agents", situation=fired_situation | {"history": []}), explanation
    return Replication(_STUDY, title, findings, [comparison_table, caveat], details)


def _compare_best_actions(world: World) -> Iterator[Finding]:
    section = PaperSection("Table III, the probability of each starred action")

    def compute_policy(mind: str, history: list[Any]) -> dict[str, float]:
        situation = {"world": world, "observer": mind, "history": history}
        return decide(theory="agents", situation=situation).policy

    best_action = _load_published_table("boss")
    yield section.compare(f"boss: {best_action}", 1, compute_policy("boss", [])[best_action], 0)
    for mind, replies in _load_published_table("worker").items():
        for action, reply in replies.items():
            # The worker observes the outcome of being fired, so each one is a separate decision.
            outcomes = ["notice", "out", "barred"] if action == "fire" else ["employed"]
            histories = [[{"boss": action, "then": {"job": job}}] for job in outcomes]
            min_probability = min(compute_policy(mind, history)[reply] for history in histories)
            yield section.compare(f"{mind} after {action}: {reply}", 1, min_probability, 0)


def _compare_emotions(fired_situation: dict[str, Any]) -> Iterator[Finding]:
    for mind, probabilities in _load_published_table("emotions").items():
        section = PaperSection(f"Table III, the emotions of {mind}")
        prediction = predict(
            theory="agents", preset="paper", situation=fired_situation | {"mind": mind}
        )
        for emotion, probability in probabilities.items():
            yield section.compare(emotion, probability, prediction[emotion], 1e-9)
