"""The theory of agents that predict and infer each other's emotions (Alfonso et al., 2015)."""
