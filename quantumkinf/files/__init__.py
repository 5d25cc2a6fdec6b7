"""Users' files: instances, states, counts and observables, as laboratories keep them."""

from quantumkinf.files.adjustments import Adjustment
from quantumkinf.files.eigenvalue_counts import read_eigenvalue_counts
from quantumkinf.files.instance import Instance, built_in_instance, load_instance, write_instance
from quantumkinf.files.states import read_counts, read_observable, read_states

__all__ = [
    "Adjustment",
    "Instance",
    "built_in_instance",
    "load_instance",
    "read_counts",
    "read_eigenvalue_counts",
    "read_observable",
    "read_states",
    "write_instance",
]
