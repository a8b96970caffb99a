"""The base class of the cues that a scenario can contain."""

from abc import abstractmethod
from dataclasses import replace
from typing import Self

from pydantic import BaseModel, ConfigDict

from laytheory.core.evidence import Evidence
from laytheory.core.scale import Scale
from laytheory.utils.files import FileResolver
from laytheory.utils.validation import Proportion


class ScenarioCue(BaseModel):
    """A cue whose evidence is weighted by its `reliability`, from 0 to 1."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    reliability: Proportion = 1.0

    def resolve_files(self, resolver: FileResolver) -> Self:
        """Return the cue with any file that it names resolved by `resolver`."""
        return self

    def evidence(self, scale: Scale, preset: str | None) -> Evidence:
        """Return the cue's evidence on `scale`, with its strength scaled by `reliability`."""
        full_evidence = self.compute_evidence(scale, preset)
        if self.reliability == 1:
            return full_evidence
        return replace(full_evidence, strength=full_evidence.strength * self.reliability)

    @abstractmethod
    def compute_evidence(self, scale: Scale, preset: str | None) -> Evidence:
        """Compute the cue's evidence on `scale` at a `reliability` of 1."""
