"""The `rated` cue: a value of a cue that the user measured and fitted."""

from typing import Any, Self, TypedDict

from laytheory.core.evidence import Evidence
from laytheory.core.scale import Scale
from laytheory.cues.base import ScenarioCue
from laytheory.cues.rated_cue import RatedCue
from laytheory.utils.errors import InputError, format_unknown_name, prefix_error_path
from laytheory.utils.files import FileResolver
from laytheory.utils.text import normalize_text, to_category_label

RatedObservation = TypedDict("RatedObservation", {"cue": Any, "is": Any})


class RatedValueCue(ScenarioCue):
    """A cue saved by `laytheory fit --cue` (its path or its content), and the observed value."""

    rated: RatedObservation

    def resolve_files(self, resolver: FileResolver) -> Self:
        # The result of `fit_cue` is accepted in place of its cue.
        cue = getattr(self.rated["cue"], "cue", self.rated["cue"])
        if not isinstance(cue, RatedCue):
            with prefix_error_path("rated", "cue"):
                cue = resolver.load_document(cue, RatedCue.from_data)
        return self.model_copy(update={"rated": self.rated | {"cue": cue}})

    def compute_evidence(self, scale: Scale, preset: str | None) -> Evidence:
        observation = self.rated
        with prefix_error_path("rated", "cue"):
            cue = observation["cue"]
            cue = cue if isinstance(cue, RatedCue) else RatedCue.from_data(cue)
        values_by_key = {normalize_text(cue_value): cue_value for cue_value in cue.values}
        value = values_by_key.get(normalize_text(to_category_label(observation["is"])))
        if value is None:
            raise InputError(
                format_unknown_name("value", observation["is"], cue.values), "rated", "is"
            )
        return cue.build_value_evidence(value, f"rated {value}", scale)
