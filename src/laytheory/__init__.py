"""Reason about other people's emotions with one causal model.

>>> import laytheory
>>> wheel = {"prizes": [25, 60, 100], "chances": [0.45, 0.35, 0.20], "won": 100}
>>> laytheory.predict(theory="lottery", situation=wheel)["happiness"] > 8
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from laytheory.core.appraisals import Appraisal, Glossary, Motive
from laytheory.core.composition import Appraised, Appraiser, ComposedTheory, Emotions, Readout
from laytheory.core.evidence import Cue, Evidence, Trust
from laytheory.core.feelings import DenseFeelings, Feelings
from laytheory.core.function_appraiser import appraiser
from laytheory.core.results.explanation import Explanation
from laytheory.core.results.plan import Plan
from laytheory.core.results.prediction import Prediction
from laytheory.core.results.result import Results, register_plot_function
from laytheory.core.rules import Bayes, Mixture
from laytheory.core.scale import Scale
from laytheory.core.theory import Judge, Possibilities, Theory
from laytheory.readouts.ordinal import linear_readout
from laytheory.scenario.api import decide, explain, plan, predict
from laytheory.utils.errors import InputError

if TYPE_CHECKING:
    from laytheory.agents.planning.decision import Decision
    from laytheory.agents.world.api import World
    from laytheory.fitting.api import fit
    from laytheory.fitting.comparison import compare
    from laytheory.fitting.cue_fit import fit_cue
    from laytheory.fitting.description import describe
    from laytheory.fitting.integration.api import integrate
    from laytheory.fitting.power.simulation import power
    from laytheory.fitting.result import Fit
    from laytheory.fitting.wheel_columns import add_appraisals
    from laytheory.perception.api import perceive
    from laytheory.replications.registry import replicate
    from laytheory.scenario.tables.streaming import tabulate
    from laytheory.scenes.scene import Scene
    from laytheory.surveys.api import score, survey
    from laytheory.surveys.responses import Responses
    from laytheory.surveys.scorecard import Scorecard

# `predict` needs none of these names or their dependencies, so they are imported on first use.
_LAZY_EXPORTS = {
    "Decision": "agents.planning.decision",
    "Fit": "fitting.result",
    "Responses": "surveys.responses",
    "Scene": "scenes.scene",
    "Scorecard": "surveys.scorecard",
    "World": "agents.world.api",
    "add_appraisals": "fitting.wheel_columns",
    "compare": "fitting.comparison",
    "describe": "fitting.description",
    "fit": "fitting.api",
    "fit_cue": "fitting.cue_fit",
    "integrate": "fitting.integration.api",
    "perceive": "perception.api",
    "power": "fitting.power.simulation",
    "replicate": "replications.registry",
    "score": "surveys.api",
    "survey": "surveys.api",
    "tabulate": "scenario.tables.streaming",
}

register_plot_function("laytheory.plots:plot_results")


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module 'laytheory' has no attribute {name!r}")
    return getattr(import_module(f"laytheory.{_LAZY_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_LAZY_EXPORTS]


__all__ = [
    "Appraisal",
    "Appraised",
    "Appraiser",
    "Bayes",
    "ComposedTheory",
    "Cue",
    "Decision",
    "DenseFeelings",
    "Emotions",
    "Evidence",
    "Explanation",
    "Feelings",
    "Fit",
    "Glossary",
    "InputError",
    "Judge",
    "Mixture",
    "Motive",
    "Plan",
    "Possibilities",
    "Prediction",
    "Readout",
    "Responses",
    "Results",
    "Scale",
    "Scene",
    "Scorecard",
    "Theory",
    "Trust",
    "World",
    "add_appraisals",
    "appraiser",
    "compare",
    "decide",
    "describe",
    "explain",
    "fit",
    "fit_cue",
    "integrate",
    "linear_readout",
    "perceive",
    "plan",
    "power",
    "predict",
    "replicate",
    "score",
    "survey",
    "tabulate",
]
