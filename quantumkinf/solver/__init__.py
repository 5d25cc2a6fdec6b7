"""The numerical solvers. Their inputs are already checked."""
