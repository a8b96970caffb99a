"""Execution of the verbs on tables of scenarios, in memory or streamed to a file."""
