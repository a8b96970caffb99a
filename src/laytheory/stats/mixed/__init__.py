"""Mixed models: exact for Gaussian responses, and approximate for ordinal and binomial ones.

The models solve one sparse system of equations in the random effects (see `system`). The grouping
with the most effects, and the groupings nested in it, are eliminated in small blocks. The crossed
effects remain in one dense matrix, whose size does not depend on the number of rows.
"""
