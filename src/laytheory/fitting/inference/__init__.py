"""Marginal means, contrasts, likelihood-ratio tests and the bootstrap."""
