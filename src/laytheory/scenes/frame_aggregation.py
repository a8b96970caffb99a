"""Aggregation of the video frames of one reaction into one observation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from laytheory.core.notes import create_no_effect_note
from laytheory.core.scale import Scale
from laytheory.cues.class_scores import parse_class_scores
from laytheory.cues.looks import LooksCue, parse_base_rates
from laytheory.utils.errors import InputError, format_value, prefix_error_path
from laytheory.utils.validation import Proportion, validate_input


class FrameAggregate(NamedTuple):
    """A classifier's scores, summed over frames with each frame's reliability as its weight.

    Neighboring frames are nearly identical, so counting each as independent evidence would turn
    noise into certainty. Together they form one cue, with the highest of their reliabilities.
    """

    weight: float = 0.0
    totals: dict[str, float] = {}  # noqa: RUF012
    base: dict[str, float] | None = None
    reliability: float = 0.0

    @property
    def cue(self) -> LooksCue:
        """The `looks` cue of the weighted mean scores."""
        mean_scores = {label: total / self.weight for label, total in self.totals.items()}
        return validate_input(
            LooksCue, {"looks": mean_scores, "base": self.base, "reliability": self.reliability}
        )

    def add_frames(
        self, frames: Sequence[Any], base: Any, reliability: float, scale: Scale
    ) -> tuple[FrameAggregate, list[str]]:
        """Return the aggregate extended by the `frames` that have a face, and notes on the frames.

        If no frame is added, the returned aggregate is `self`.
        """
        with prefix_error_path("reliability"):
            reliability = validate_input(Proportion, reliability)
        base_rates = parse_base_rates(base, scale)
        face_frames = []
        notes: dict[str, None] = {}  # The keys serve as an ordered set.
        for index, frame in enumerate(frames):
            with prefix_error_path("frames", index):
                parsed_frame = parse_class_scores(frame, scale)
            notes |= dict.fromkeys(f"frames: {note}" for note in parsed_frame.notes)
            # Some classifiers return all zeros when they detect no face.
            if any(parsed_frame.scores.values()):
                face_frames.append(parsed_frame)
        if not face_frames:
            return self, list(notes)
        # Among frames that are clearly percentages, low scores mean a weak expression, not logits.
        if (
            base_rates is None
            and not self.weight
            and all(parsed_frame.may_be_logits for parsed_frame in face_frames)
        ):
            with prefix_error_path("frames"):
                face_frames[0].reject_logits()
        if not reliability:
            return self, [create_no_effect_note("The frames", "their reliability is 0")]
        if self.weight and base_rates != parse_base_rates(self.base, scale):
            raise InputError(
                f"{format_value(base)} differs from the earlier frames' base, "
                f"{format_value(self.base)}. Use one base for all frames of a reaction.",
                "base",
            )

        totals = dict(self.totals)
        for parsed_frame in face_frames:
            for name, score in parsed_frame.scores.items():
                totals[name] = totals.get(name, 0.0) + reliability * score
        weight = self.weight + reliability * len(face_frames)
        aggregate = FrameAggregate(weight, totals, base_rates, max(self.reliability, reliability))
        return aggregate, list(notes)
