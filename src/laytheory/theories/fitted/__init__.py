"""Theories fitted to users' own ratings."""
