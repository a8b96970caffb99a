"""Emotion recognition from photographs and descriptions, which needs the `vision` extra."""
