"""Readouts, which map appraisals to distributions over emotions."""
