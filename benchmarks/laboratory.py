"""Fits, menus and intervals beside their peers:  python -m benchmarks.laboratory

The peers are qiskit-experiments, Quantum-Tomography and cvxpy. Each gets its input
in its own form, ready made. Times are CPU times.
"""

import os
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from pathlib import Path

import numpy as np

import quantumkinf as qk
from benchmarks.timing import duration, print_table
from quantumkinf.base.linear_algebra import random_state
from quantumkinf.base.settings import PauliSettings, all_pauli_settings

EXAMPLES = Path(__file__).parent.parent / "examples" / "counts"
KETS = {"X": [[1, 1], [1, -1]], "Y": [[1, 1j], [1, -1j]], "Z": [[2**0.5, 0], [0, 2**0.5]]}
#: Quantum-Tomography can take minutes on three qubits, so it is stopped after this CPU time.
PATIENCE = 8.0


def timed(call: Callable[[], object], budget: float = 0.2) -> tuple[float, object]:
    """The least CPU time of the calls that fit in `budget`, and what the last one returned."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return min(times), result


def simulated(qubits: int, seed: int) -> qk.Counts:
    """1000 shots in each Pauli setting, of a random pure state with 5% white noise."""
    rng, d = np.random.default_rng([qubits, seed, 2027]), 2**qubits
    settings = PauliSettings(all_pauli_settings(qubits))
    laws = settings.probabilities(0.95 * random_state(rng, d, 1) + 0.05 * np.eye(d) / d)
    return qk.Counts(dict(zip(settings.names, rng.multinomial(1000, laws), strict=True)))


def qiskit_fitter(counts: qk.Counts) -> Callable[[], np.ndarray]:
    from qiskit_experiments.library.tomography.basis import PauliMeasurementBasis
    from qiskit_experiments.library.tomography.fitters import cvxpy_gaussian_lstsq

    axes = np.array([["ZXY".index(letter) for letter in reversed(name)] for name in counts.names])
    data = counts.values[None].astype(int), counts.shots.astype(int), axes, axes[:, :0]
    basis = PauliMeasurementBasis()
    return lambda: np.squeeze(cvxpy_gaussian_lstsq(*data, measurement_basis=basis)[0])


def kwiat_fitter(counts: qk.Counts) -> Callable[[], np.ndarray]:
    from QuantumTomography import Tomography

    class Fitter(Tomography):
        """Its accidentals are a column, whose rows NumPy no longer takes for numbers."""

        def tomography_MLE(self, start, coincidences, measurements, accidentals, norms):
            flat = accidentals.ravel()
            return super().tomography_MLE(start, coincidences, measurements, flat, norms)

    # One projector a row: its layout with two detectors a qubit ends at two qubits.
    rows = [kets for name in counts.names for kets in product(*map(KETS.get, name))]
    kets = np.array(rows, complex).reshape(len(rows), -1) / np.sqrt(2)
    return lambda: Fitter().StateTomography(kets, counts.values.ravel())[0]


def deficit(fit: qk.counts.StateFit, state: np.ndarray) -> float:
    """How far the log-likelihood of a peer's state is below ours."""
    probabilities = fit.counts.settings.probabilities(qk.nearest_state(state)).clip(1e-300)
    return fit.log_likelihood - float(np.vdot(fit.counts.values, np.log(probabilities)))


def stop(*_: object) -> None:
    raise TimeoutError


def fit_rows() -> Iterator[list[object]]:
    signal.signal(signal.SIGPROF, stop)
    counts = simulated(1, 0)
    qk.counts.compile_fit()
    for fitter in qiskit_fitter, kwiat_fitter:
        fitter(counts)()
    for qubits in range(1, 8):
        sets = [simulated(qubits, seed) for seed in range(3 if qubits < 3 else 1)]
        ours = [timed(lambda c=counts: qk.fit_state(c), 0.05) for counts in sets]
        seconds = sum(found[0] for found in ours)
        row: list[object] = [qubits, duration(seconds / len(sets))]
        for fitter, most in (qiskit_fitter, 5), (kwiat_fitter, 3):
            if qubits > most:
                row += ["", ""]
                continue
            try:
                signal.setitimer(signal.ITIMER_PROF, PATIENCE * (fitter is kwiat_fitter))
                theirs = [timed(fitter(counts), 0.1) for counts in sets]
            except TimeoutError:
                row += [f"over {PATIENCE / seconds:,.0f}", "stopped"]
                continue
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
            least = min(deficit(a[1], b[1]) for a, b in zip(ours, theirs, strict=True))
            row += [f"{sum(found[0] for found in theirs) / seconds:,.0f}", f"{least:z.3f}"]
        yield row


def conic_rate(rho: np.ndarray, effect: np.ndarray, threshold: float, solver: str) -> Callable:
    import cvxpy as cp

    d = len(rho)
    effects = PauliSettings(all_pauli_settings(d.bit_length() - 1)).effects()
    rows = effects.conj().reshape(-1, d * d)
    laws = (rows @ rho.ravel()).real

    def solve() -> float:
        sigma, level = cp.Variable((d, d), hermitian=True), cp.Variable()
        terms = cp.rel_entr(laws, cp.real(rows @ cp.vec(sigma, order="C")))
        constraints = [
            sigma >> 0,
            cp.real(cp.trace(sigma)) == 1,
            cp.real(cp.trace(effect @ sigma)) >= threshold,
            cp.sum(cp.reshape(terms, (-1, d), order="C"), axis=1) <= level,
        ]
        return cp.Problem(cp.Minimize(level), constraints).solve(solver=solver)

    return solve


def menu_rows() -> Iterator[list[object]]:
    turn = np.array([[np.cos(0.3), 1j * np.sin(0.3)], [1j * np.sin(0.3), np.cos(0.3)]])
    for qubits in 2, 3, 4:
        d = 2**qubits
        ghz = (np.eye(d)[0] + np.eye(d)[-1]) / np.sqrt(2)
        for name, ket in ("GHZ", ghz), ("turned GHZ", reduce(np.kron, [turn] * qubits) @ ghz):
            effect = np.outer(ket, ket.conj())
            problem = 0.9 * effect + 0.1 * (np.eye(d) - effect) / (d - 1), effect, 0.95
            qk.menu_rate(*problem)
            seconds, rate = timed(lambda p=problem: qk.menu_rate(*p), 0.1)
            row = [qubits, name, f"{rate.value:.8f}", duration(seconds)]
            for solver in "CLARABEL", "SCS":
                theirs, value = timed(conic_rate(*problem, solver))
                row += [f"{theirs / seconds:.1f}", f"{abs(value / rate.value - 1):.0e}"]
            yield row


def interval_rows() -> Iterator[list[object]]:
    effect = "(II + XX - YY + ZZ)/4"
    files = [str(EXAMPLES / name) for name in ("alice.json", "bob.csv")]
    command = [sys.executable, "-m", "quantumkinf_cli", "constants", "--effect", effect, *files]
    spent = [os.times()]
    for _ in range(3):
        subprocess.run(command, check=True, capture_output=True)
        spent.append(os.times())
    seconds = np.diff([times.children_user + times.children_system for times in spent]).min()
    yield ["`quantumkinf constants` on two Bell arms", duration(seconds)]
    bell = [arm for file in files for arm in qk.files.read_counts(file).values()]
    seconds = timed(lambda: qk.estimate_constants(bell, effect))[0]
    yield ["`estimate_constants` on the same, with nothing compiled", duration(seconds)]
    qk.counts.compile_fit()
    qk.compile_solver()
    yield ["the same, compiled", duration(timed(lambda: qk.estimate_constants(bell, effect))[0])]
    for qubits in 4, 6:
        arms = [simulated(qubits, seed) for seed in range(2)]
        target = np.linalg.eigh(qk.fit_state(arms[0]).state)[1][:, -1]
        seconds = timed(lambda a=arms, t=target: qk.estimate_constants(a, t))[0]
        yield [f"two arms of {qubits} qubits", duration(seconds)]


def main() -> None:
    warnings.simplefilter("ignore")
    parts = sys.argv[1:] or ["intervals", "fit", "menu"]
    if "intervals" in parts:
        print_table("Intervals", ["job", "time"], interval_rows())
    if "fit" in parts:
        peers = [
            "qiskit-experiments ÷ ours",
            "its deficit",
            "Quantum-Tomography ÷ ours",
            "its deficit",
        ]
        print_table("`fit_state`", ["qubits", "ours", *peers], fit_rows())
    if "menu" in parts:
        peers = ["Clarabel ÷ ours", "its error", "SCS ÷ ours", "its error"]
        print_table("`menu_rate`", ["qubits", "target", "G", "ours", *peers], menu_rows())


if __name__ == "__main__":
    main()
