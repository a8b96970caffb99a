"""Prediction and narration of agents' emotions, and planning for emotional goals."""
