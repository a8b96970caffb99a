"""The built-in theories."""
