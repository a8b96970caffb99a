"""Replications of published analyses, and comparisons of our theories with their models."""
