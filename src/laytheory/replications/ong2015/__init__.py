"""Ong, Zaki & Goodman (2015), "Affective cognition: exploring lay theories of emotion"."""

BOOTSTRAP_DRAWS = 5000
