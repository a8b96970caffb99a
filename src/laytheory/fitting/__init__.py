"""Fitting theories and cues to tables of ratings."""
