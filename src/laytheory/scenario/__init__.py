"""Parsing of scenarios from files, tables or Python, and their dispatch to the verbs."""
