"""Fitting one response under each model family."""
