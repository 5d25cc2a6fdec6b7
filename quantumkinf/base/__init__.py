"""The input boundary, rounding, results, errors and limits, and linear algebra."""
