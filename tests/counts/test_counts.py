import numpy as np
import pandas as pd
import pytest

from quantumkinf import Counts, InputError
from quantumkinf.base.linear_algebra import random_isometry, random_state
from tests.counts import plain

TABLE = {"XZ": {"00": 5, "01": 7, "11": 2}, "ZZ": {"10": 4, "00": 9}}
VALUES = [[5, 7, 0, 2], [9, 0, 4, 0]]


@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_the_transforms_agree_with_kronecker_products(qubits):
    rng = np.random.default_rng(qubits)
    rho, effect = random_state(rng, 2**qubits), random_state(rng, 2**qubits)
    counts = plain.measure(rho, 1000)
    effects = np.array([plain.effects(name) for name in counts.names])
    assert np.allclose(counts.settings.effects(), effects)
    assert np.allclose(counts.settings.invert(counts.frequencies, counts.shots), rho)
    assert np.allclose(np.einsum("so,soij->ij", counts.weights(effect), effects), effect)
    assert counts.mean(effect) == pytest.approx(np.trace(rho @ effect).real)


def test_pauli_settings_and_their_povms_give_one_estimate():
    rng = np.random.default_rng(0)
    rho = random_state(rng, 4)
    table = {
        s: rng.multinomial(rng.integers(20, 500), plain.law(rho, s)) for s in plain.words("XYZ", 2)
    }
    general = Counts.from_povms({name: plain.effects(name) for name in table}, table)
    assert general.mean(rho) == pytest.approx(Counts(table).mean(rho))


def test_povms_of_different_lengths_on_a_qutrit():
    rng = np.random.default_rng(1)
    rho, effect = random_state(rng, 3), random_state(rng, 3)
    povms = [[np.outer(v.conj(), v) for v in random_isometry(rng, n, 3)] for n in (3, 4, 7)]
    counts = Counts.from_povms(povms, [[500 * np.trace(e @ rho).real for e in p] for p in povms])
    assert counts.mean(effect) == pytest.approx(np.trace(rho @ effect).real)


def test_projectors_with_exposures():
    rho = random_state(np.random.default_rng(2), 4)
    times = {name: 1 + place % 3 for place, name in enumerate(plain.words("HVDR", 2))}
    table = {
        name: 700 * t * np.trace(plain.projector(name) @ rho).real for name, t in times.items()
    }
    counts = Counts(table, exposures=times)
    assert counts.mean(plain.BELL) == pytest.approx(np.trace(rho @ plain.BELL).real)
    assert (counts + counts).mean(plain.BELL) == pytest.approx(counts.mean(plain.BELL))


def test_readout_errors_go_into_the_effects():
    rho = random_state(np.random.default_rng(3), 4)
    flips = [[[0.98, 0.1], [0.02, 0.9]], [[0.95, 0.03], [0.05, 0.97]]]
    table = {name: np.kron(*flips) @ row for name, row in plain.table(rho, 1000).items()}
    for readout in flips, np.kron(*flips):
        counts = Counts(table, readout=readout)
        assert np.array_equal(counts.values, list(table.values()))
        assert counts.mean(plain.BELL) == pytest.approx(np.trace(rho @ plain.BELL).real)
    with pytest.raises(InputError, match="transpose"):
        Counts(table, readout=np.kron(*flips).T)


def test_every_way_of_writing_a_table_gives_the_same_counts():
    rows = [(s, o, n) for s, outcomes in TABLE.items() for o, n in outcomes.items()]
    long = pd.DataFrame(rows, columns=["Setting", "Outcome", "Counts"])
    wide = pd.DataFrame(VALUES, index=list(TABLE), columns=["00", "01", "10", "11"])
    forms = [
        TABLE,
        dict(zip(TABLE, VALUES, strict=True)),
        {"xz": {"0 0": 5, "+-": 7, "0x3": 2}, ("Z", "Z"): {2: 4, (0, 0): 9}},
        long,
        long.assign(Outcome=long.Outcome.astype(int)),
        wide,
        wide.T,
    ]
    for form in forms:
        assert Counts(form).names == ("XZ", "ZZ")
        assert Counts(form).values.tolist() == VALUES
    assert Counts(TABLE, reverse_bits=True).values.tolist() == [[5, 0, 7, 2], [9, 4, 0, 0]]


def test_counts_add():
    total = sum([Counts(TABLE), Counts({"YY": {"11": 3}, "XZ": {"00": 1}})])
    assert total.names == ("XZ", "ZZ", "YY")
    assert total.values.tolist() == [[6, 7, 0, 2], [9, 0, 4, 0], [0, 0, 0, 3]]
    recalibrated = Counts({"Z": [80, 20]}) + Counts(
        {"Z": [74, 26]}, readout=[[0.9, 0.1], [0.1, 0.9]]
    )
    assert len(recalibrated.names) == 2
    assert recalibrated.mean(np.diag([1, 0])) == pytest.approx(0.8)


def test_the_sampler_keeps_qiskits_order():
    qiskit = pytest.importorskip("qiskit")
    from qiskit.primitives import StatevectorSampler
    from qiskit.quantum_info import Statevector

    source = qiskit.QuantumCircuit(2)
    source.x(0)
    source.h(1)
    circuit = source.copy()
    circuit.h(1)
    circuit.measure_all()
    result = StatevectorSampler(seed=1).run([circuit, circuit], shots=50).result()
    counts = Counts.from_qiskit(result, ["XZ", "XZ"])
    assert counts.shots.tolist() == [100]
    assert counts.mean(plain.projector(Statevector(source).data)) == pytest.approx(1)


def test_tomography_data_drops_the_circuits_own_bits():
    metadata = {"m_idx": [0, 2], "clbits": [1, 2], "cond_clbits": None}
    counts = Counts.from_qiskit(
        [{"counts": {"01 0": 3, "01 1": 4, "10 0": 1}, "metadata": metadata}]
    )
    assert (counts.names, counts.values.tolist()) == (("YZ",), [[0, 7, 1, 0]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"X": {"0": -1, "1": 5}}, "outcome 0 of X is negative"),
        ({"X": {"0": None, "1": 5}}, "outcome 0 of X is missing"),
        ({"H": float("nan")}, "H is missing"),
        ({"X": {"0": "many"}}, "must be a number"),
        ({"X": {"0": 1}, "Z": {}}, "Z has no counts"),
        ({"X": {"0": 1}, "x": {"0": 1}}, "X appears twice"),
        ({"X": {"0": 1, "+": 2}}, "outcome 0 of X appears twice"),
        ({"X": {"0": 1}, "XX": {"00": 1}}, "differ in length"),
        ({"XX": {"0": 1}}, "not an outcome"),
        ({"XI": {"00": 1}}, "letter I"),
        ({"X": {"0": 1}, "H": 3}, "mix"),
        ({"X": {"0": 0.3, "1": 0.7}}, "probabilities"),
        ({"H": 0.3, "V": 0.7}, "probabilities"),
        ({"X": 0.3}, "a count for each outcome"),
        ({"00": 5}, "not a setting"),
        ({}, "no counts"),
        ([1, 2], "must map"),
    ],
)
def test_bad_counts_are_refused_with_the_cause(table, message):
    with pytest.raises(InputError, match=message):
        Counts(table)


def test_settings_that_do_not_span_the_effect_are_refused():
    with pytest.raises(InputError, match="measure the setting YY"):
        plain.measure(plain.BELL, 10, settings=["XX", "ZZ"]).weights(plain.BELL)
    with pytest.raises(InputError, match="do not span"):
        Counts({"H": 5, "V": 5}).weights(plain.projector("D"))
