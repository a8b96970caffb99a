"""Parsing of world specifications, and their compilation to functions of a state."""
