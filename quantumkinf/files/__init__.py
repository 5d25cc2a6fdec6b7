"""Users' files: instances, states and observables, in the formats that laboratories keep."""

from quantumkinf.files.adjustments import Adjustment
from quantumkinf.files.instance import Instance, built_in_instance, load_instance, write_instance
from quantumkinf.files.states import read_observable, read_states

__all__ = [
    "Adjustment",
    "Instance",
    "built_in_instance",
    "load_instance",
    "read_observable",
    "read_states",
    "write_instance",
]
