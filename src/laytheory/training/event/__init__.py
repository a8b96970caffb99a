"""Training of the event theory and the story readers."""
