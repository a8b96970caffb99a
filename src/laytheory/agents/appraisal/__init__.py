"""Appraisal of a turn from the perspective of one mind."""
