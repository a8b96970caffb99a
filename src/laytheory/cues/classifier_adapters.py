"""Extraction of one person's scores from the output formats of common classifiers."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

from laytheory.utils.errors import InputError, format_value

# The normalized keys under which DeepFace, fer, Rekognition, Comprehend and Hume nest scores.
_WRAPPER_KEYS = frozenset(
    {"emotion", "emotions", "scores", "facedetails", "faces", "results", "predictions", "models"}
    | {"groupedpredictions", "face", "prosody", "burst", "language", "sentimentscore"}
)
_HTTP_ERROR_KEYS = frozenset({"message", "status", "code", "type", "slug", "timestamp", "path"})
_LABEL_KEYS = ("label", "name", "type")
_SCORE_KEYS = ("score", "confidence")
_MAX_DEPTH = 20
_MAX_LABELS = 1000
_PENDING_STATUSES = ("QUEUED", "IN_PROGRESS")
_MAX_MESSAGE_LENGTH = 300
_NO_FACE_NOTE = (
    "face_confidence is 0, which means that no face was found. If you skipped detection, "
    "pass the record's `emotion` alone."
)


class ClassifierOutput(NamedTuple):
    """A classifier's raw scores for one face, voice or text.

    Attributes:
        scores: The unvalidated score of each label. It is empty if no face was found.
        has_missing_scores: Whether labels with a null or NaN score were dropped.
        notes: The notes on the output.
    """

    scores: dict[str, Any]
    has_missing_scores: bool = False
    notes: tuple[str, ...] = ()


def extract_output(raw_output: Any) -> ClassifierOutput:
    """Extract the scores from `raw_output`, or raise InputError if it covers several people."""
    outputs = list(_iter_outputs(raw_output, 0))
    scored_outputs = [output for output in outputs if output.scores]
    if len(scored_outputs) > 1:
        raise InputError(
            f"the output has scores for {len(scored_outputs)} faces, frames or texts. Pass only "
            "one person's, such as the first in the list. To pool frames, use a scene's `watch`."
        )
    if scored_outputs:
        return scored_outputs[0]
    return ClassifierOutput({}, notes=tuple({note for output in outputs for note in output.notes}))


def _iter_outputs(raw_output: Any, depth: int) -> Iterator[ClassifierOutput]:
    if depth > _MAX_DEPTH:
        raise InputError(f"the classifier's output is nested more than {_MAX_DEPTH} levels deep.")
    raw_output = _to_builtin(raw_output)
    if _is_missing(raw_output):
        return
    if isinstance(raw_output, Mapping):
        yield from _iter_record_outputs(raw_output, depth)
    elif not isinstance(raw_output, list | tuple):
        raise InputError(
            f"expected scores such as {{happy: 0.9, sad: 0.1}}, not {format_value(raw_output)}."
        )
    elif pair := _parse_label_score_pair(raw_output):
        yield _build_output([pair])
    elif raw_output and all(
        pairs := [_parse_label_score_pair(_to_builtin(element)) for element in raw_output]
    ):
        yield _build_output(pairs)
    else:
        for element in raw_output:
            yield from _iter_outputs(element, depth + 1)


def _iter_record_outputs(record: Mapping[Any, Any], depth: int) -> Iterator[ClassifierOutput]:
    fields = {_normalize_key(key): _to_builtin(value) for key, value in record.items()}
    _require_successful_job(fields)
    nested_values = [
        value
        for key, value in fields.items()
        if key in _WRAPPER_KEYS and isinstance(value, Mapping | list | tuple)
    ]
    labels, scores = fields.get("labels"), fields.get("scores")
    confidence = fields.get("faceconfidence")
    if isinstance(confidence, Real) and confidence == 0:
        # With `enforce_detection=False`, DeepFace scores the whole image if it finds no face.
        yield ClassifierOutput({}, notes=(_NO_FACE_NOTE,))
    elif isinstance(labels, list) and isinstance(scores, list):
        # A zero-shot pipeline returns parallel lists.
        if len(labels) != len(scores):
            raise InputError(f"there are {len(labels)} labels but {len(scores)} scores.")
        yield _build_output(list(zip(labels, scores, strict=True)))
    elif nested_values:
        for value in nested_values:
            yield from _iter_outputs(value, depth + 1)
    elif "boundingbox" in fields:
        raise InputError(
            "the face has a BoundingBox but no Emotions. Call Rekognition's DetectFaces with "
            "Attributes=['ALL'], or StartFaceDetection with FaceAttributes='ALL'."
        )
    elif pair := _parse_label_score_pair(record):
        yield _build_output([pair])
    elif "warning" not in fields:  # Hume's stream returns a warning if it detects no face.
        yield _build_output(list(record.items()))


def _require_successful_job(fields: Mapping[str, Any]) -> None:
    """Raise InputError if a record, with normalized keys, reports an error or an unfinished job.

    Such a record has no scores, and would otherwise be read as an image without a face.
    """
    # Hume's job details nest the status under `state`. Rekognition's is at the top level.
    state = fields.get("state")
    job = state if isinstance(state, Mapping) else fields
    status = job.get("jobstatus", job.get("status"))
    status = status.upper() if isinstance(status, str) else None
    if status in _PENDING_STATUSES:
        raise InputError(
            f"the classifier's job has not finished: its status is {status}. "
            "Wait until it completes, and pass its predictions."
        )
    if status == "FAILED":
        raise _build_failure_error(job.get("statusmessage") or job.get("message"))
    if status == "COMPLETED" and job is state and "jobid" in fields:
        raise InputError(
            "the output holds the details of a job with status COMPLETED, which contain no "
            "scores. Pass the job's predictions."
        )
    # An HTTP error's body has `fault` or a text `message`. A chat event's `message` is a record.
    errors = [fields.get(key) for key in ("error", "errors", "fault")]
    if isinstance(fields.get("message"), str) and fields.keys() <= _HTTP_ERROR_KEYS:
        errors.append(fields["message"])
    for error in errors:
        if isinstance(error, str | list | tuple | Mapping) and error:
            raise _build_failure_error(error)


def _build_failure_error(error: Any) -> InputError:
    message = _get_error_message(error)
    detail = f": {message}" if message else ""
    return InputError(f"the classifier's job failed{detail}. Fix the cause and run the job again.")


def _get_error_message(error: Any) -> str | None:
    """Return the message of a string, an error record, or the first of a list of either."""
    if isinstance(error, list | tuple):
        error = error[0]
    if isinstance(error, Mapping):
        error = error.get("message") or error.get("Message") or error.get("faultstring") or error
    return repr(str(error)[:_MAX_MESSAGE_LENGTH]) if error else None


def _normalize_key(key: Any) -> str:
    """Return one spelling for a key that clients write in snake_case, camelCase or PascalCase."""
    return str(key).casefold().replace("_", "")


def _parse_label_score_pair(element: Any) -> tuple[Any, Any] | None:
    """Parse `{label: happy, score: 0.9}` or `(happy, 0.9)`, and return None for other values."""
    if isinstance(element, list | tuple):
        return (
            (element[0], element[1]) if len(element) == 2 and isinstance(element[0], str) else None
        )
    if not isinstance(element, Mapping):
        return None
    fields = {str(key).casefold(): value for key, value in element.items()}
    labels = [fields[key] for key in _LABEL_KEYS if key in fields]
    scores = [fields[key] for key in _SCORE_KEYS if key in fields]
    return (labels[0], scores[0]) if labels and scores else None


def _build_output(pairs: list[Any]) -> ClassifierOutput:
    if len(pairs) > _MAX_LABELS:
        raise InputError(f"the output has {len(pairs):,} labels, and the limit is {_MAX_LABELS:,}.")
    scores = {}
    for label, score in pairs:
        if _is_missing(score):
            continue
        if not isinstance(label, str):
            raise InputError(f"expected the name of an emotion, not {format_value(label)}.")
        if label in scores:
            raise InputError(
                f"{label} is scored twice, as if for several faces or texts. Give one of them."
            )
        scores[label] = score
    return ClassifierOutput(scores, has_missing_scores=len(scores) < len(pairs))


def _to_builtin(value: Any) -> Any:
    """Convert a data frame, an array or a client's response object to built-in types."""
    if isinstance(value, Mapping | list | tuple | str | float):
        return value
    if hasattr(value, "to_dict"):
        return value.to_dict("records") if hasattr(value, "columns") else value.to_dict()
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return value.tolist() if hasattr(value, "tolist") else value


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, Real) and value != value
    return value is None or is_nan
