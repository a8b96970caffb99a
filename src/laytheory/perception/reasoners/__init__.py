"""Implementations of the `Reasoner` and `Captioner` protocols, each imported on first use."""
