"""Time one Python peer on one table.

Usage: python peer_mixed.py PEER FILE TERMS REPEATS RESPONSE...

The output is the minimum CPU time to fit all responses with p-values, and the first one's deviance.
"""

import sys
import time

import pandas as pd

peer, path, terms, repeats, *responses = sys.argv[1:]

if peer == "mixedlm":
    import mixedlm

    table = pd.read_csv(path)

    def fit_model(formula):
        model = mixedlm.lmer(formula, table)
        model.summary()
        return model.deviance

else:
    import lme_python
    import polars

    table = polars.read_csv(path)

    def fit_model(formula):
        model = lme_python.lmer(formula, data=table)
        model.with_satterthwaite(table)
        return model.reml_criterion


times = []
for _ in range(int(repeats)):
    start = time.process_time()
    deviances = [fit_model(f"{response} ~ {terms}") for response in responses]
    times.append(time.process_time() - start)
print(min(times), deviances[0])
