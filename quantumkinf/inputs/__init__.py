"""The input boundary: every public function passes its arguments through here first."""

from quantumkinf.conversion import as_count, as_real, as_reals
from quantumkinf.inputs.checks import check_size, common_shape
from quantumkinf.inputs.operators import Observable, as_measurement, as_observable, as_observables
from quantumkinf.inputs.states import States, as_arms, as_state, as_states, diagonalised

__all__ = [
    "Observable",
    "States",
    "as_arms",
    "as_count",
    "as_measurement",
    "as_observable",
    "as_observables",
    "as_real",
    "as_reals",
    "as_state",
    "as_states",
    "check_size",
    "common_shape",
    "diagonalised",
]
