"""The algorithms of predict, explain and plan, each for one theory and a batch of cases."""
