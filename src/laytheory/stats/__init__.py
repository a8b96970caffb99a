"""Statistical functions on arrays. Most fit many responses or resamples in one batch."""
