"""The glossary of the lottery's appraisals. The wording is model-written."""

import math

from laytheory.core.appraisals import Appraisal, Glossary

GLOSSARY = Glossary(
    [
        Appraisal(
            "amount",
            "prize",
            "The prize won, in dollars.",
            higher="a good prize",
            lower="a poor prize",
        ),
        Appraisal(
            "prediction_error",
            "prize over the expected",
            "The prize less the wheel's average, in dollars.",
            higher="better than expected",
            lower="worse than expected",
        ),
        Appraisal(
            "abs_prediction_error",
            "distance from the expected",
            "How far the prize is from that average, either way.",
            (0, math.inf),
            higher="far from the expected",
            lower="close to the expected",
        ),
        Appraisal(
            "regret",
            "prize against the best",
            "The prize less the best in prospect. Below 0 is regret.",
            (-math.inf, 0),
            higher="less regret than usual",
            lower="more regret than usual",
        ),
        Appraisal(
            "relief",
            "prize against the worst",
            "The prize less the worst in prospect. Above 0 is relief.",
            (0, math.inf),
            higher="more relief than usual",
            lower="less relief than usual",
        ),
        Appraisal(
            "log_chance",
            "likelihood of the prize",
            "The natural logarithm of its chance. 0 is certain.",
            (-math.inf, 0),
            higher="a likely result",
            lower="an unlikely result",
        ),
        Appraisal(
            "near_miss",
            "near miss",
            "The lead over the next slice, divided by the distance to it.",
            higher="a narrow escape",
            lower="a near miss",
        ),
    ]
)
