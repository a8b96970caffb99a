"""A model's scores on several surveys, as text, data and an HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from laytheory.core.results.result import Displayable, format_notes
from laytheory.surveys.scoring import SurveyScores
from laytheory.utils.display import DisplayPart, render_html
from laytheory.utils.files import StrPath

_METHOD_DESCRIPTION = (
    "Every judge is compared with people's mean on each trial, and one person with the mean of "
    "the others. r is taken after centring each emotion or option, RMSE is in the units of the "
    "scale, and agreement is with the option that most people chose. The noise ceiling is what "
    "the true means would score. Brackets hold 95% intervals from resampling the trials."
)


@dataclass(frozen=True, repr=False)
class Scorecard(Displayable):
    """A language model's scores on one or more surveys.

    Attributes:
        model: The name of the model.
        surveys: The scores by survey name. `surveys[name].scores[judge][measure]` has a `value`,
            and the bounds `low` and `high` of its 95% interval.
        notes: Notes on the surveys that were skipped.
    """

    model: str
    surveys: dict[str, SurveyScores]
    notes: Sequence[str] = ()

    @property
    def title(self) -> str:
        """The heading of the printed result and of the report."""
        return f"Does {self.model} judge emotions as people do?"

    @property
    def ok(self) -> bool:
        """Whether every request succeeded and each survey had a usable reply."""
        return all(scores.responses.ok for scores in self.surveys.values())

    def to_display_parts(self) -> list[DisplayPart]:
        tables = [part for scores in self.surveys.values() for part in scores.to_display_parts()]
        return [self.title, *tables, _METHOD_DESCRIPTION, *format_notes(self.notes)]

    def to_data(self) -> dict[str, Any]:
        surveys = [scores.to_data() for scores in self.surveys.values()]
        return {"model": self.model, "surveys": surveys, "notes": list(self.notes)}

    def to_frame(self) -> pd.DataFrame:
        """Convert the scores to a table.

        Returns:
            A table with a row for each survey, judge and measure.
        """
        return pd.DataFrame(
            [row for scores in self.surveys.values() for row in scores.to_records()]
        )

    def save_report(self, path: StrPath) -> None:
        """Write a self-contained HTML page with each survey's table, figure and first prompt.

        Args:
            path: The output path.

        Raises:
            InputError: The file cannot be written.
        """
        from laytheory.plots.html_pages import render_figure_html, write_html_page
        from laytheory.surveys.figures import draw_scores

        sections = [render_html([_METHOD_DESCRIPTION, *format_notes(self.notes)])]
        for scores in self.surveys.values():
            sections.append(render_html(scores.to_display_parts()))
            if scores.scores:
                caption = "Left: scores with their 95% intervals. Right: the means of each trial."
                sections.append(render_figure_html(caption, draw_scores(scores)))
            first_response = scores.responses.responses[0]
            exchange = render_html([first_response.prompt, f"Reply: {first_response.reply}"])
            sections.append(f"<details><summary>The first prompt</summary>{exchange}</details>")
        write_html_page(path, self.title, sections)
