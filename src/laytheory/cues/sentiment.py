"""The classes of sentiment classifiers, which distinguish only pleasant from unpleasant."""

from collections.abc import Iterable

from laytheory.core.lexicon import NEGATIVE, NEUTRAL, POSITIVE

OPPOSITE_SENTIMENT = {POSITIVE: NEGATIVE, NEGATIVE: POSITIVE}
_SENTIMENT_BY_GRADE = {
    **dict.fromkeys(["very positive", "4 stars", "5 stars"], POSITIVE),
    **dict.fromkeys(["very negative", "1 star", "2 stars"], NEGATIVE),
    "3 stars": NEUTRAL,
}
SENTIMENT_ALIASES = {"pos": POSITIVE, "neg": NEGATIVE, **_SENTIMENT_BY_GRADE}


def infer_opposite_score(scores: dict[str, float], labels: Iterable[str]) -> dict[str, float]:
    """Return an upper bound on the opposite sentiment's score, if `scores` lists only one.

    A pipeline's `POSITIVE: 0.51` means that the classifier is undecided, and not that the text is
    half positive. Nothing is inferred for graded `labels`, such as stars, because a grade's
    remaining probability goes mostly to neighboring grades.
    """
    if any(label.replace("_", " ").casefold() in _SENTIMENT_BY_GRADE for label in labels):
        return {}
    sentiments = [name for name in scores if name in OPPOSITE_SENTIMENT]
    if len(sentiments) != 1 or not {*scores} <= {*sentiments, NEUTRAL}:
        return {}
    return {
        OPPOSITE_SENTIMENT[sentiments[0]]: min(max(1 - sum(scores.values()), 0), *scores.values())
    }
