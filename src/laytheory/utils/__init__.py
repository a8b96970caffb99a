"""General utilities for errors, files, numbers and display, which every layer may import."""
