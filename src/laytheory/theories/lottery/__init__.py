"""The lottery theory: emotions about the outcome of a gamble (Ong, Zaki & Goodman, 2015)."""

from functools import cache

from laytheory.core.composition import ComposedTheory
from laytheory.core.theory import Judge
from laytheory.theories.lottery.appraiser import LotteryAppraiser
from laytheory.theories.lottery.paper import PaperReadout
from laytheory.theories.lottery.readout import LotteryReadout
from laytheory.utils.parameters import load_parameters

_BAYESIAN_JUDGE = Judge()


def build_theory(
    readout: LotteryReadout | PaperReadout, human: Judge = _BAYESIAN_JUDGE
) -> ComposedTheory:
    """Compose `readout` with the appraiser that it requires and the `human` judge."""
    appraiser = LotteryAppraiser(uses_probability_weighting=isinstance(readout, LotteryReadout))
    return ComposedTheory(appraiser, readout, human)


@cache
def load_theory(preset: str | None) -> ComposedTheory:
    """Return the lottery theory with the bundled parameters of `preset`."""
    parameters = load_parameters("lottery", preset)
    readout = PaperReadout.from_data(parameters) if preset else LotteryReadout.from_data(parameters)
    return build_theory(readout, Judge(**parameters["human"]))
