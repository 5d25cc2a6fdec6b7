"""The built-in policies, one file for each."""
