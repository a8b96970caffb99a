"""Power analysis by simulation."""
