"""NeuralUCB with the full design matrix, on NumPy and numba."""
