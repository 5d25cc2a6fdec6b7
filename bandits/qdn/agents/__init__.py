"""Routing agents: their interface, the baselines, the paper's agents, and `link-model`."""
