"""The explorer and the HTTP API. This package contains no model logic."""
