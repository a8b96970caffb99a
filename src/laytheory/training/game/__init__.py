"""Training of the game theory."""
