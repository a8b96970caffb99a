"""The results of predict, explain and plan."""
