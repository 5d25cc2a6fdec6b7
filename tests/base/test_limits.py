"""A request past a limit is refused before it is converted or copied."""

import tracemalloc

import numpy as np
import pytest
import qutip
from qiskit.quantum_info import Pauli

import quantumkinf as qk
from tests.problems import I2, Z


def view(*shape):
    return np.broadcast_to(0.5, shape)


#: The maximally mixed state of eleven qubits, as a view of one row.
MIXED = np.lib.stride_tricks.sliding_window_view(np.eye(1, 4095, 2047)[0] / 2048, 2048)[::-1]


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda: qk.relative_entropy(view(10**5), view(10**5)), "4096"),
        (lambda: qk.relative_entropy(view(10**5, 10**5), I2), "33,554,432"),
        (lambda: qk.relative_entropy(qutip.qeye(10**5), I2), "4096"),
        (lambda: qk.k_inf(I2 / 2, Pauli("Z" * 30), 0.5), "4096"),
        (lambda: qk.measured_relative_entropy(MIXED, MIXED), "1024"),
        (lambda: qk.d_inf(MIXED, Z, 0.5), "1024"),
        (lambda: qk.regret_constants([MIXED] * 2, Z), "1024"),
        (lambda: qk.d_inf(view(2**19), "Z" * 19, 0.5), "262144"),
        (lambda: qk.d_inf(qutip.qeye(10**5), Z, 0.5), "4096"),
        (lambda: qk.regret_constants([view(256) / 8] * 1000, Z), "33,554,432"),
        (lambda: qk.verify_collapse(view(512), Z, 0.5), "256"),
        (lambda: qk.k_inf(view(10**4, 1, 2, 2), Z, view(10**4)), "33,554,432"),
        (lambda: qk.relative_entropy([view(1000, 1000)] * 1000, I2), "33,554,432"),
        (lambda: qk.nearest_state(view(1000, 1000, 1)), "33,554,432"),
    ],
)
def test_refused_in_little_memory(call, limit):
    tracemalloc.start()
    try:
        with pytest.raises(qk.LimitError, match=f"the limit is {limit}"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
