"""Sample Arıcı's 16 models with nutpie, and print the elapsed seconds, excluding compilation."""

import sys
import time

import nutpie
import pandas as pd
import pymc as pm

table = pd.read_csv(sys.argv[1])
x, rater = table[["win", "winProb", "angleProp"]].to_numpy(), table["rater"].to_numpy()
seconds = 0.0
for per_worker in (False, True):
    with pm.Model() as model:
        y = pm.Data("y", table["happy"].to_numpy(float))
        slopes = pm.Normal("slopes", 0, 10, shape=3)
        if per_worker:
            sigma = pm.Exponential("sigma", 1)
            offset = pm.Normal("a", pm.Normal("mean", 0, 1), sigma, shape=len(set(rater)))[rater]
        else:
            sigma, offset = pm.Uniform("sigma", 0, 10), pm.Normal("a", 0, 10)
        pm.Normal("rating", offset + x @ slopes, sigma, observed=y)
    compiled = nutpie.compile_pymc_model(model)
    for emotion in sys.argv[2:]:
        ratings = table[emotion].to_numpy(float)
        model_with_data = compiled.with_data(
            y=(ratings - ratings.mean()) / ratings.std() if per_worker else ratings
        )
        start = time.perf_counter()
        nutpie.sample(model_with_data, draws=1000, tune=1000, chains=4, seed=0, progress_bar=False)
        seconds += time.perf_counter() - start
print(seconds)
