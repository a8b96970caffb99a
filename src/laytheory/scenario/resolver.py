"""Resolution of the theories, cues and file paths that scenarios refer to."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from laytheory import cues
from laytheory.core.cases import Situation
from laytheory.core.evidence import Cue
from laytheory.core.theory import Theory
from laytheory.cues.base import ScenarioCue
from laytheory.theories.registry import THEORIES, TheoryRequest, find_built_in_theory
from laytheory.utils.documents import Document
from laytheory.utils.errors import (
    InputError,
    format_list,
    format_unknown_name,
    format_value,
    prefix_error_path,
)
from laytheory.utils.files import StrPath
from laytheory.utils.validation import validate_input

_REQUIRED_THEORY_ATTRIBUTES = ("scale", "inferable", "base_rates", "rule", "human", "possibilities")
# An object that lacks more of those attributes is not reported as an incomplete theory.
_MAX_MISSING_ATTRIBUTES = 3


class TheoryProvider(Protocol):
    """An object, such as a `Fit`, that can be passed in place of its theory."""

    @property
    def theory(self) -> Theory:
        """The theory to use."""


# A built-in theory's name, a saved theory's path or content, a theory, or a fit.
type TheorySpec = StrPath | Mapping[str, Any] | Theory | TheoryProvider
# An entry of a scenario's `cues`, such as `{"said": "wow"}`, or a cue object.
type CueSpec = Mapping[str, Any] | Cue


class ScenarioResolver:
    """A resolver of theories and cues, whose file paths are relative to `base_directory`.

    If `base_directory` is None, as it is over HTTP, every path is rejected.
    """

    def __init__(self, base_directory: Path | None) -> None:
        self._base_directory = base_directory
        self._document_cache: dict[tuple[str, Any], Any] = {}

    def resolve_theory(
        self,
        theory_spec: object,
        preset: str | None,
        situation: Situation,
        readout: str | None = None,
    ) -> Theory:
        """Return the theory that `theory_spec` specifies.

        The theory also serves any situation that has the same defining variables as `situation`.
        """
        entry = find_built_in_theory(theory_spec)
        readouts = entry.readouts if entry else ()
        if readout is not None and not readouts:
            raise InputError(
                f"the theory has only one readout, so {format_value(readout)} cannot be selected. "
                "Remove this key.",
                "readout",
            )
        if readout is not None and readout not in readouts:
            raise InputError(format_unknown_name("readout", readout, readouts), "readout")
        if entry:
            return entry.load(TheoryRequest(preset, readout, situation, self))
        theory = self._resolve_custom_theory(theory_spec)
        if preset and hasattr(theory, "save"):
            raise InputError("a fitted theory has no preset. Remove it.", "preset")
        return theory

    def _resolve_custom_theory(self, theory_spec: object) -> Theory:
        if isinstance(theory_spec, Theory):
            return theory_spec
        # A fit can be passed in place of its theory.
        if isinstance(fitted_theory := getattr(theory_spec, "theory", None), Theory):
            return fitted_theory
        type_name = type(theory_spec).__name__
        if hasattr(theory_spec, "appraise"):
            raise InputError(
                f"{type_name} is an appraiser, and not a whole theory. Combine it with a readout, "
                "as in laytheory.ComposedTheory(appraiser, readout).",
                "theory",
            )
        missing_names = [
            name for name in _REQUIRED_THEORY_ATTRIBUTES if not hasattr(theory_spec, name)
        ]
        if len(missing_names) <= _MAX_MISSING_ATTRIBUTES:
            message = f"{type_name} is not a whole theory: it has no {format_list(missing_names)}."
            raise InputError(message, "theory")
        is_serialized = isinstance(theory_spec, dict | os.PathLike) or (
            isinstance(theory_spec, str)
            and (Path(theory_spec).suffix or self._is_file(theory_spec))
        )
        if not is_serialized:
            hint_suffix = "Or give the path of one saved by laytheory fit."
            raise InputError(
                f"{format_unknown_name('theory', theory_spec, THEORIES)} {hint_suffix}", "theory"
            )
        from laytheory.theories.fitted.theory import FittedTheory  # This import loads SciPy.

        with prefix_error_path("theory"):
            return self.load_document(theory_spec, FittedTheory.from_data)

    def resolve_cue(self, entry: Any) -> Cue:
        """Parse one `entry` of a scenario's cues, and resolve the files that it refers to."""
        cue = _parse_cue(entry)
        return cue.resolve_files(self) if isinstance(cue, ScenarioCue) else cue

    def resolve_path(self, raw_path: StrPath) -> Path:
        """Return `raw_path` as an absolute path, or raise an `InputError` if paths are disabled."""
        if self._base_directory is None:
            raise InputError(
                f"{format_value(raw_path)} is a path, and none is followed here. Give the content "
                "itself."
            )
        return self._base_directory.absolute() / raw_path

    def load_document[T](self, source: Any, parse: Callable[[Any], T]) -> T:
        """Apply `parse` to `source`, or to the file's content if it is a path. Files are cached."""
        if not isinstance(source, str | os.PathLike):
            return parse(source)
        if (key := (str(source), parse)) not in self._document_cache:
            document = Document(self.resolve_path(source))
            with document.attach_error_source():
                self._document_cache[key] = parse(document.content)
        return self._document_cache[key]

    def _is_file(self, name: str) -> bool:
        return self._base_directory is not None and os.path.isfile(self._base_directory / name)  # noqa: PTH113


def _parse_cue(entry: Any) -> Cue:
    if not isinstance(entry, Mapping):
        if isinstance(entry, Cue):
            return entry
        raise InputError(f"expected a cue such as {{said: wow}}, not {format_value(entry)}.")
    kinds = [key for key in entry if key in cues.CUE_TYPES]
    if len(kinds) > 1:
        raise InputError(
            f"{format_list(kinds)} share one entry. Give each its own, starting with -."
        )
    if not kinds:
        unknown_key = next((key for key in entry if key not in ("reliability", "base")), None)
        if unknown_key is None:
            raise InputError(
                f"the entry {format_value(entry)} names no cue. Add one of "
                f"{format_list(cues.CUE_TYPES)} to it."
            )
        raise InputError(format_unknown_name("cue", unknown_key, cues.CUE_TYPES))
    return validate_input(cues.CUE_TYPES[kinds[0]], entry)
