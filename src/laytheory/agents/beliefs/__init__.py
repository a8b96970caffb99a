"""Belief states, and the filter that updates them after each turn."""
