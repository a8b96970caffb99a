"""The registry of `/api/NAME` endpoints, and the dispatch of a request to its handler."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from laytheory.scenario import verbs
from laytheory.utils.errors import InputError
from laytheory.utils.options import OPTION_FORMATTER, format_keyword
from laytheory.web import (
    crowds,
    exports,
    file_import,
    forms,
    response_schemas,
    scenarios,
    scenes,
    uploads,
    worlds,
)
from laytheory.web.messages import RequestBody, WorkerResponse, build_error_response
from laytheory.web.option_labels import format_option_label

type PoolName = Literal["quick", "long", "models", "scenes"]

logger = logging.getLogger(__name__)

_MAX_QUICK_BODY_BYTES = 128 * 2**10
# A substring search avoids parsing the body twice. Any worker can handle a misrouted request.
_PRETRAINED_MODEL_MARKERS = (b'"photo"', b"photo:", b'"text"', b"text:", b'"story"', b"story:")


class ApiEndpoint(NamedTuple):
    """An endpoint, whose `handler` converts a request body into a JSON response."""

    summary: str
    handler: Callable[[RequestBody], str]
    request_schema: Any
    response_schema: Any
    pool_name: PoolName = "quick"

    def select_pool(self, content: bytes) -> PoolName:
        """Return the name of the worker pool that should handle a body with this `content`."""
        if self.pool_name != "quick":
            return self.pool_name
        if any(
            content.find(marker, 0, _MAX_QUICK_BODY_BYTES) >= 0
            for marker in _PRETRAINED_MODEL_MARKERS
        ):
            return "models"
        return "long" if len(content) > _MAX_QUICK_BODY_BYTES else "quick"


def _build_inference_endpoint(verb: verbs.VerbRunner[Any], result_schema: Any) -> ApiEndpoint:
    summary = str(verb.__doc__).splitlines()[0]
    return ApiEndpoint(
        summary,
        partial(scenarios.handle_inference, verb),
        "scenarios",
        result_schema | list[result_schema],
    )


COMMAND_ENDPOINTS = {
    "predict": _build_inference_endpoint(verbs.PREDICT_RUNNER, response_schemas.PredictionResponse),
    "explain": _build_inference_endpoint(
        verbs.EXPLAIN_RUNNER, response_schemas.ExplanationResponse
    ),
    "plan": _build_inference_endpoint(verbs.PLAN_RUNNER, response_schemas.PlanResponse),
    "decide": _build_inference_endpoint(verbs.DECIDE_RUNNER, response_schemas.DecisionResponse),
    "fit": ApiEndpoint(
        "What theory do my raters hold?",
        uploads.handle_fit,
        forms.FitForm,
        response_schemas.FitResponse,
        "long",
    ),
    "perceive": ApiEndpoint(
        "What does this photograph or description suggest?",
        uploads.handle_perceive,
        forms.PerceiveForm,
        list[response_schemas.PerceptionRecord],
        "models",
    ),
    "scene": ApiEndpoint(
        "Open a scene, or send it a request of `laytheory run`.",
        scenes.handle_scene,
        scenes.SceneRequest,
        scenes.SceneResponse,
        "scenes",
    ),
}
PAGE_ENDPOINTS = {
    "sources": ApiEndpoint(
        "A prediction with each source's distributions.",
        scenarios.handle_sources,
        "scenario",
        response_schemas.PredictionResponse,
    ),
    "world": ApiEndpoint(
        "A world, checked, with its minds.", worlds.handle_world, "world", dict[str, Any]
    ),
    "turn": ApiEndpoint(
        "Who moves after an agents scenario, what they can do, and the state.",
        worlds.handle_turn,
        "scenario",
        dict[str, Any],
    ),
    "crowd": ApiEndpoint(
        "What everyone feels after an agents scenario, and what one of them can do.",
        crowds.handle_crowd,
        crowds.CrowdRequest,
        dict[str, Any],
    ),
    "outline": ApiEndpoint(
        "What the columns of rating files hold.",
        uploads.handle_outline,
        forms.RatingsForm,
        dict[str, Any],
        "long",
    ),
    "preview": ApiEndpoint(
        "A picture that any browser can show.",
        uploads.handle_preview,
        forms.ImageForm,
        dict[str, Any],
        "long",
    ),
    "open": ApiEndpoint(
        "What a saved file holds, and the view that shows it.",
        file_import.handle_open,
        forms.ImportForm,
        dict[str, Any],
        "long",
    ),
    "export": ApiEndpoint(
        "A view as a file or a command, and as Python.",
        exports.handle_export,
        exports.ExportRequest,
        dict[str, str],
    ),
}
ENDPOINTS = COMMAND_ENDPOINTS | PAGE_ENDPOINTS


def dispatch_request(endpoint_name: str, body: RequestBody) -> WorkerResponse:
    """Run an endpoint's handler in this process, and convert any error to a response."""
    option_formatter = format_option_label if body.is_from_explorer else format_keyword
    try:
        with OPTION_FORMATTER.set(option_formatter):
            return WorkerResponse(200, ENDPOINTS[endpoint_name].handler(body).encode())
    except InputError as error:
        return build_error_response(
            422, str(error), error.place, line=error.line, option=error.option
        )
    except Exception:  # A bug in one request must not end the worker and unload its models.
        logger.exception("The %s endpoint failed.", endpoint_name)
        return build_error_response(
            500, "the request hit a bug in laytheory. The server's terminal has the traceback."
        )
