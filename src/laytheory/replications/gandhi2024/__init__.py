"""Gandhi et al. (2024): inferring emotions from short stories."""
