"""R-style model formulas, and the design matrices that they describe."""
