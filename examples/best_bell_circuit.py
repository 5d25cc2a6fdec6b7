"""Find the best of three noisy Bell circuits from local measurements, on Qiskit's sampler.

After each job, `decide` says whether to stop, or which circuit to run in which setting. On
hardware, replace the sampler and transpile the circuits; the loop stays the same.
"""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Statevector, partial_trace, state_fidelity

import quantumkinf as qk
from bandits import spectral

SHOTS_PER_JOB = 200
TARGET = Statevector(np.array([1, 0, 0, 1]) / np.sqrt(2))


def bell_circuit(over_rotation: float, crosstalk: float) -> QuantumCircuit:
    """A Bell pair on qubits 0 and 1. Coupling to qubit 2, which is never read, dephases it."""
    circuit = QuantumCircuit(3, 2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.rx(over_rotation, 1)
    circuit.cry(crosstalk, 0, 2)
    return circuit


def in_setting(circuit: QuantumCircuit, setting: str) -> QuantumCircuit:
    """The circuit with its measurements. As everywhere in Qiskit, the last letter is qubit 0."""
    measured = circuit.copy()
    for qubit, axis in enumerate(reversed(setting)):
        if axis == "Y":
            measured.sdg(qubit)
        if axis != "Z":
            measured.h(qubit)
        measured.measure(qubit, qubit)
    return measured


circuits = {
    "over-rotated": bell_circuit(0.45, 0.2),
    "calibrated": bell_circuit(0.1, 0.35),
    "crosstalk": bell_circuit(0.1, 1.1),
}
sampler = StatevectorSampler(seed=np.random.default_rng(0))
counts = {name: {} for name in circuits}

while not (decision := spectral.decide(counts, TARGET, delta=0.01, settings="pauli")).decided:
    name, setting = decision.next_arm, decision.next_setting
    result = sampler.run([in_setting(circuits[name], setting)], shots=SHOTS_PER_JOB).result()
    job = qk.Counts.from_qiskit(result, [setting])
    counts[name] = counts[name] + job if counts[name] else job
print(decision)

for name, circuit in circuits.items():
    fidelity = state_fidelity(partial_trace(Statevector(circuit), [2]), TARGET)
    print(f"The true fidelity of {name} is {fidelity:.4f}")
    assert decision.intervals[name].low <= fidelity <= decision.intervals[name].high
assert decision.best == "calibrated"
