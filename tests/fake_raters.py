"""Fake language models that answer surveys, using only the content of the request."""

import json
import re
import zlib

import numpy as np
from fakes import build_completion

import laytheory


def get_prompt(request):
    return request["messages"][0]["content"]


def get_schema_properties(request):
    return request["response_format"]["json_schema"]["schema"]["properties"]


def _create_request_rng(request):
    """Seed a generator from the prompt, so that answers do not depend on thread scheduling."""
    return np.random.default_rng(zlib.crc32(get_prompt(request).encode()))


def answer_randomly(request):
    rng = _create_request_rng(request)
    answers = {
        name: rng.choice(schema["enum"]).item()
        if "enum" in schema
        else int(rng.integers(schema["minimum"], schema["maximum"] + 1))
        for name, schema in get_schema_properties(request).items()
    }
    return build_completion(json.dumps(answers))


def answer_with_lottery_theory(request):
    """Sample each rating from the lottery theory's distribution for the spin in the prompt."""
    prompt, rng = get_prompt(request), _create_request_rng(request)
    slices = np.array(re.findall(r"\$(\d+) \(([\d.]+)%", prompt), dtype=float)
    won = float(re.search(r"stops on \$(\d+)", prompt)[1])
    situation = {"prizes": slices[:, 0].tolist(), "chances": (slices[:, 1] / 100).tolist()}
    prediction = laytheory.predict(theory="lottery", situation=situation | {"won": won})
    distributions = dict(zip(prediction.means, prediction.probabilities, strict=True))
    ratings = {
        name: int(rng.choice(9, p=distributions[name])) + 1
        for name in get_schema_properties(request)
    }
    return build_completion(json.dumps(ratings))
