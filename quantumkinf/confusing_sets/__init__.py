"""Divergences from a state to the set of states under which its arm would be best."""
