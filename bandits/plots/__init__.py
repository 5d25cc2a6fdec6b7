"""Figures of simulation results. Each function takes a Dataset and returns matplotlib figures."""
