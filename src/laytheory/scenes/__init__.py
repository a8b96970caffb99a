"""Turn-by-turn simulation of a world, driven from Python or by JSON Lines requests."""
