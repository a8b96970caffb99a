"""Finite-horizon planning over belief states."""
