"""Lower bounds on the regret of a bandit whose arms are quantum states."""
