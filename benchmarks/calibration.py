"""Measure false-positive rates.

Usage: python benchmarks/calibration.py [--studies N] [--bootstrap DRAWS]

Each simulated study has 12 items and no fixed effect. The rater sd is 1, the item sd is .8, random
slopes have an sd of .6, and the residual is standard normal or standard logistic. A default test or
interval at the 5% level should reject in 3% to 7.5% of the studies.
"""

import argparse
import os
from collections import defaultdict
from typing import NamedTuple

for pool in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM"):
    os.environ[f"{pool}_THREADS"] = "1"

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

import laytheory  # noqa: E402
from laytheory.utils.errors import InputError  # noqa: E402

ITEM_COUNT = 12
ALPHA = 0.05
CROSSED_INTERCEPTS = "(1 | rater) + (1 | item)"
MODELS = {
    "gaussian": {},
    "ordinal": {"family": "ordinal", "scale": "1..5"},
    "binomial": {"family": "binomial"},
    "bayes": {"method": "bayes"},
}


class StudyDesign(NamedTuple):
    """A design for testing the factor `x`, which has `item_levels` if it is between items."""

    random_terms: str
    item_levels: tuple[int, ...] | None = None
    rater_count: int = 24
    is_unbalanced: bool = False
    is_between_raters: bool = False


DESIGNS = {
    "between-items": StudyDesign(CROSSED_INTERCEPTS, (0, 1) * 6),
    "unbalanced": StudyDesign(CROSSED_INTERCEPTS, (0, 0, 1) * 4, is_unbalanced=True),
    "slopes": StudyDesign("(1 + x | rater) + (1 + x | item)"),
    "three-levels": StudyDesign(CROSSED_INTERCEPTS, (0, 1, 2) * 4),
    "within": StudyDesign(CROSSED_INTERCEPTS),
    "between-raters": StudyDesign(CROSSED_INTERCEPTS, rater_count=12, is_between_raters=True),
}


def simulate_study(design, model, rng):
    rater, item = np.divmod(np.arange(design.rater_count * ITEM_COUNT), ITEM_COUNT)
    if design.item_levels:
        x = np.array(design.item_levels)[item]
    else:
        x = rater % 2 if design.is_between_raters else (rater + item) % 2
    latent = np.zeros(len(x))
    for codes, sd in [(rater, 1), (item, 0.8)]:
        intercepts, slopes = rng.normal(0, [[sd], [0.6]], (2, codes.max() + 1))[:, codes]
        latent += intercepts + slopes * (x - 0.5) * ("x |" in design.random_terms)
    if model in ("gaussian", "bayes"):
        y = latent + rng.normal(size=len(x))
    else:
        latent += rng.logistic(size=len(x))
        y = np.searchsorted([-2, -0.7, 0.7, 2], latent) + 1 if model == "ordinal" else latent > 0
    table = pd.DataFrame({"rater": rater, "item": item, "x": np.array(list("abc"))[x], "y": y * 1})
    if design.is_unbalanced:
        # Each rater and each item has a retention probability between 0.5 and 1.
        rater_shares, item_shares = rng.uniform(0.5, 1, (2, design.rater_count))
        table = table[rng.random(len(x)) < rater_shares[rater] * item_shares[item]]
    return table


def find_rejections(table, design, model, arguments):
    """Return whether each test or interval rejects the true null hypothesis in one study."""
    options = MODELS[model] | ({} if model == "bayes" else {"test": arguments.test})
    formula = f"y ~ x + {design.random_terms}"
    fit = laytheory.fit(table, formula, bootstrap=arguments.bootstrap, **options)
    (slope,) = (row for row in fit.to_records() if row["term"] == "x[b]")
    rejections = {"interval": not slope["low"] <= 0 <= slope["high"]}
    if "p" in slope:
        rejections["test"] = fit.compute_term_tests()[0]["p"] < ALPHA
        if table["x"].nunique() > 2:
            rejections["Tukey"] = min(row["p"] for row in fit.means("x").contrast_rows) < ALPHA
        if arguments.against:
            ratio = fit.against(f"~ 1 + {design.random_terms}")
            rejections["likelihood ratio"] = ratio.rows[0]["p"] < ALPHA
    return rejections


def measure_rejection_rates(design_name, model, arguments):
    design, outcomes, failure_count = DESIGNS[design_name], defaultdict(list), 0
    rng = np.random.default_rng([arguments.seed, list(DESIGNS).index(design_name)])
    for _ in range(arguments.studies):
        table = simulate_study(design, model, rng)
        try:
            rejections = find_rejections(table, design, model, arguments)
        except InputError:
            failure_count += 1
            continue
        for name, is_rejected in rejections.items():
            outcomes[name].append(is_rejected)
    rates = [
        f"{name} {100 * np.mean(values):.1f} ± {100 * np.std(values) / np.sqrt(len(values)):.1f}"
        for name, values in outcomes.items()
    ]
    return f"{design_name}, {model}: {', '.join(rates)}; {failure_count} not fitted"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--bootstrap", type=int, default=0, metavar="DRAWS")
    parser.add_argument("--test", choices=["satterthwaite", "wald"], default="satterthwaite")
    parser.add_argument("--against", action="store_true", help="Add the likelihood-ratio test.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"Percent rejected, with its standard error, in {arguments.studies:,} studies each")
    for design_name in arguments.designs:
        for model in arguments.models:
            has_slopes = DESIGNS[design_name].random_terms != CROSSED_INTERCEPTS
            if model != "bayes" or not (has_slopes or arguments.bootstrap):
                print(measure_rejection_rates(design_name, model, arguments), flush=True)


if __name__ == "__main__":
    main()
