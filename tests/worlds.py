"""World fixtures and query helpers for the agent tests."""

import copy
import json

from helpers import REPOSITORY_ROOT

import laytheory
from laytheory.utils.documents import Document

AGENT_REFERENCES = json.loads((REPOSITORY_ROOT / "tests/reference/agents.json").read_text())
EXAMPLES = REPOSITORY_ROOT / "examples"
_BOSS_WORKER = Document(EXAMPLES / "boss-worker.world.yaml").content
FIRED_HISTORY = [{"boss": "fire"}]
FEAR_CUE = {"looks": {"fear": 0.6, "anger": 0.4}}


def build_boss_worker_world(**kwargs):
    # The JSON round trip unshares the objects that the file shares through YAML aliases.
    return json.loads(json.dumps(_BOSS_WORKER)) | copy.deepcopy(kwargs)


def run_agents_verb(
    verb, world, observer, history=(), cues=(), preset=None, plan=None, **situation
):
    situation |= {"world": world, "observer": observer, "history": list(history)}
    scenario = {"theory": "agents", "situation": situation, "cues": list(cues), "preset": preset}
    return getattr(laytheory, verb)(scenario | ({"plan": plan} if plan else {}))


def infer_mind_posterior(*args, **kwargs):
    explanations = run_agents_verb("explain", *args, **kwargs).explanations
    return {candidate.values["mind"]: candidate.posterior for candidate in explanations}
