"""Surveys that use a language model as a rater, and score it against human judgments."""
