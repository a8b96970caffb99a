"""Downloads and readers of third-party data sets."""
