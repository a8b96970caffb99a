"""Training of the parameters that are bundled with the package."""
