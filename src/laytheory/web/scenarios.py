"""The handlers that run verbs on scenarios. Their resolver rejects every file path."""

from typing import Any

from laytheory.scenario import verbs
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.utils.validation import validate_input
from laytheory.web.messages import RequestBody, serialize_json


def handle_inference(verb: verbs.VerbRunner[Any], body: RequestBody) -> str:
    """Run `verb` on the scenario or list of scenarios in `body`, and return JSON."""
    return verb.run_content(body.parse_content(), ScenarioResolver(None)).to_json()


def handle_sources(body: RequestBody) -> str:
    """Return a prediction as JSON, including the distributions of each of its sources."""
    prediction: Any = verbs.PREDICT_RUNNER.run_content(
        validate_input(dict[str, Any], body.parse_content()), ScenarioResolver(None)
    )
    response = prediction.to_data()
    for source_record, source in zip(response["sources"], prediction.sources, strict=True):
        probabilities = source.probabilities.tolist()
        source_record["probabilities"] = dict(
            zip(source.scale.emotions, probabilities, strict=True)
        )
    return serialize_json(response)
