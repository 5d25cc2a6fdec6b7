"""Compression and the Lanczos enclosure, against the uncompressed solver and closed forms."""

import json
import tracemalloc
from functools import reduce

import numpy as np
import pytest
import qutip
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy import sparse

import quantumkinf as qk
from quantumkinf.base.pauli import pauli_matrix
from quantumkinf.base.sparse import as_sparse_observable
from quantumkinf.confusing_sets import large
from quantumkinf.solver.low_rank import compression
from tests.problems import assert_in_half_space, mean, rotated, state, unitary


def ising(qubits, field=1.0):
    def word(letters, place):
        return ("I" * place + letters).ljust(qubits, "I")

    bonds = {word("ZZ", place): 1.0 for place in range(qubits - 1)}
    return bonds | {word("X", place): field for place in range(qubits)}


def product_ket(qubits):
    return reduce(np.kron, ([np.cos(0.3 * j), np.sin(0.3 * j)] for j in range(1, qubits + 1)))


def random_ket(rng, dimension):
    ket = rng.standard_normal(dimension) + 1j * rng.standard_normal(dimension)
    return ket / np.linalg.norm(ket)


def assert_agree(found, reference, width=1e-10):
    assert np.all(found.lower <= reference.upper + 1e-13)
    assert np.all(reference.lower <= found.upper + 1e-13)
    assert np.all((found.lower <= found.value) & (found.value <= found.upper))
    assert np.all(found.upper <= found.lower + width)


@pytest.fixture
def uncompressed(monkeypatch):
    def call(function, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(compression, "SMALL_DIMENSION", 10**6)
            return function(*arguments)

    return call


@pytest.fixture
def factored(monkeypatch):
    """Take the sparse route from d = 17 on, where the dense one is a quick reference."""
    monkeypatch.setattr(large, "MAX_SOLVER_DIMENSION", 16)


LEVELS = {
    "spread": np.linspace(0, 1, 48),
    "projector": np.repeat([0.0, 1.0], 24),
    "doublet": np.append(np.linspace(0, 0.8, 46), [1 - 1e-10, 1]),
}


@pytest.mark.parametrize("share", [0.02, 0.99])
@pytest.mark.parametrize(("levels", "rank"), [("spread", 1), ("projector", 3), ("doublet", 1)])
def test_d_inf_agrees_with_the_whole_problem(levels, rank, share, uncompressed):
    rng = np.random.default_rng(rank)
    rho, effect = state(rng, 48, rank), rotated(rng, LEVELS[levels])
    threshold = mean(rho, effect) + share * (1 - mean(rho, effect))
    found = qk.d_inf(rho, effect, threshold)
    reference = uncompressed(qk.d_inf, rho, effect, threshold)
    assert found.statistics.dimension < 30
    assert_agree(found, reference)
    assert found.multiplier == pytest.approx(reference.multiplier, rel=1e-7)
    assert_in_half_space(found.witness, effect, threshold)
    assert qk.relative_entropy(rho, found.witness_spectrum) == pytest.approx(found.value, abs=1e-10)


def test_d_inf_of_a_state_without_weight_at_the_top(uncompressed):
    ket = np.append(random_ket(np.random.default_rng(0), 39), 0)
    problem = ket, np.diag(np.append(np.linspace(0, 0.5, 39), 1)), [0.1, 0.4, 0.9, 2]
    assert_agree(qk.d_inf(*problem), uncompressed(qk.d_inf, *problem))


@pytest.mark.parametrize("nullity", [0, 8])
def test_measured_agrees_with_the_whole_problem(nullity, uncompressed):
    rng = np.random.default_rng(1)
    weights = np.geomspace(0.05, 1, 48)
    rho = np.pad(state(rng, 48, 2), (0, nullity))
    sigma = np.pad(rotated(rng, weights / weights.sum()), (0, nullity))
    found = qk.measured_relative_entropy(rho, sigma)
    assert found.statistics.dimension < 34
    assert_agree(found, uncompressed(qk.measured_relative_entropy, rho, sigma))
    p, q = (qk.outcome_law(found.measurement, each) for each in (rho, sigma))
    assert p[p > 1e-15] @ np.log(p[p > 1e-15] / q[p > 1e-15]) == pytest.approx(
        found.value, abs=1e-10
    )


def test_a_dropped_tail_is_inside_the_bracket():
    # Commuting states, so D_M is classical. The tail alone contributes 1e-13 · ln(1e87).
    p, q = np.zeros(64), np.append(np.full(63, 1 / 63), 1e-100)
    p[0], p[-1] = 1 - 1e-13, 1e-13
    exact = p[[0, -1]] @ np.log(p[[0, -1]] / q[[0, -1]])
    found = qk.measured_relative_entropy(np.diag(p), np.diag(q))
    assert found.statistics.rank == 1
    assert found.lower <= exact <= found.upper < found.lower + 1e-10


def test_a_small_gap_keeps_its_digits():
    # A ket and a projector span a plane, so the same problem can be posed for a qubit.
    basis = unitary(np.random.default_rng(2), 64)
    ket, effect = basis[:, [0, -1]] @ [0.6, 0.8], basis[:, :20] @ basis[:, :20].conj().T
    qubit = qk.d_inf([0.6, 0.8], np.diag([1, 0]), 0.36 + 1e-5)
    assert qk.d_inf(ket, effect, 0.36 + 1e-5).value == pytest.approx(qubit.value, rel=1e-6)


def test_ten_qubits():
    # Both values come from an independent prototype, which used other shifts and two solves.
    effect, ket = pauli_matrix(ising(10)).real, product_ket(10)
    assert qk.d_inf(ket, ising(10), 8).value == pytest.approx(0.742713573750, abs=1e-10)
    energies, vectors = np.linalg.eigh(effect)
    gibbs = qk.Spectrum(np.exp(0.2 * energies) / np.exp(0.2 * energies).sum(), vectors)
    found = qk.measured_relative_entropy(ket, gibbs)
    assert found.value == pytest.approx(6.572702269600, abs=1e-10)


def test_sparse_pauli_sums_have_the_dense_entries():
    rng = np.random.default_rng(3)
    terms = {"".join(rng.choice(list("IXYZ"), 4)): rng.standard_normal() for _ in range(40)}
    found = as_sparse_observable(terms, "effect", 16).dense()
    assert found == pytest.approx(pauli_matrix(terms), abs=1e-14)


@pytest.mark.parametrize("function", [qk.k_inf, qk.d_inf])
@pytest.mark.parametrize(("field", "rank"), [(1.0, 1), (0.05, 1), (0.0, 1), (0.7, 2)])
def test_lanczos_agrees_with_the_dense_route(function, field, rank, factored):
    terms = ising(8, field) | {"YIIIIIII": 0.3 * (rank - 1)}
    effect = pauli_matrix(terms)
    vectors = unitary(np.random.default_rng(4), 256)[:, :rank]
    rho = qk.Spectrum([[1.0], [0.2, 0.8]][rank - 1], vectors)
    thresholds = np.linalg.eigvalsh(effect)[-1] * np.array([-0.5, 0.3, 0.97, 1, 1.1])
    found = function(rho, terms, thresholds)
    assert isinstance(found, large.Factored) and "witness" not in vars(found)
    assert_agree(found, function(rho, effect, thresholds))
    for witness, threshold in zip(found.witness[:4], thresholds, strict=False):
        assert mean(witness, effect) >= threshold - 1e-11
    assert np.isnan(found.witness[4]).all()


def test_the_lower_bound_holds_before_lanczos_has_converged(factored, monkeypatch):
    monkeypatch.setattr(large, "_FIRST_STEPS", 3)
    monkeypatch.setattr(large, "_WIDTH", np.inf)
    for function in qk.k_inf, qk.d_inf:
        rough = function(product_ket(7), ising(7), 7.0)
        exact = function(product_ket(7), pauli_matrix(ising(7)), 7.0).value
        assert 0 < rough.lower < exact - 1e-5 and exact + 1e-5 < rough.upper


def test_a_factored_result_has_every_attribute(factored):
    ket, effect = product_ket(6), pauli_matrix(ising(6))
    single, memory = qk.k_inf(ket, ising(6), 6.5), qk.d_inf(ket, ising(6), 6.5)
    attained = qk.relative_entropy(ket, memory.witness_spectrum)
    assert attained == pytest.approx(memory.value, abs=1e-10)
    # This witness has a condition number of 1e15, which leaves D_M a bracket of up to 2e-9.
    measured = qk.measured_relative_entropy(ket, single.witness_spectrum)
    assert measured.lower - 1e-12 <= single.value <= measured.upper + 1e-12
    assert measured.upper - measured.lower < 1e-8
    assert single.measurement.shape == (64, 64, 64)
    assert memory.gradients.effect == pytest.approx(-memory.multiplier * memory.witness, abs=1e-7)
    assert single.witness == pytest.approx(qk.k_inf(ket, effect, 6.5).witness, abs=1e-7)
    assert "witness" not in json.loads(memory.to_json()) and "multiplier" in repr(single)


def test_every_form_of_large_input_stays_sparse():
    # A product of Paulis has two levels, so the problem is a qubit's.
    qubits, word = 14, "XZYIIZIIIIIXIZ"
    ket = random_ket(np.random.default_rng(5), 2**qubits)
    matrix = SparsePauliOp(word).to_matrix(sparse=True)
    up = (1 + np.vdot(ket, matrix @ ket).real) / 2
    expected = qk.d_inf(np.sqrt([up, 1 - up]), "Z", 0.5).value
    dims = [2] * qubits
    forms = [
        (ket, word, 0.5),
        (ket, {word: 2.0, "I" * qubits: 1e6}, 1e6 + 1),
        (ket[:, None], sparse.coo_array(matrix), 0.5),
        (Statevector(ket), SparsePauliOp(word), 0.5),
        (qutip.Qobj(ket, dims=[dims, [1]]), qutip.Qobj(matrix, dims=[dims, dims]), 0.5),
        (ket, (ket + matrix @ ket) / np.sqrt(4 * up), 0.75),
    ]
    for form in forms:
        assert qk.d_inf(*form).value == pytest.approx(expected, abs=1e-11)
    with pytest.raises(qk.LimitError, match="witness_spectrum"):
        _ = qk.k_inf(*forms[0]).witness


def test_regret_constants_of_factored_arms(factored):
    rng = np.random.default_rng(6)
    effect = pauli_matrix(ising(6)) + 100 * np.eye(64)
    vectors = np.linalg.eigh(effect)[1]
    arms = {
        "ket": random_ket(rng, 64),
        "commuting": qk.Spectrum([0.3, 0.7], vectors[:, [3, 40]]),
        "best": vectors[:, -2],
        "tied": 1j * vectors[:, -2],
    }
    found, dense = (qk.regret_constants(arms, form) for form in (sparse.csr_array(effect), effect))
    for name in "single_copy", "memory_floor", "best_mean":
        assert getattr(found, name) == pytest.approx(getattr(dense, name), rel=1e-10)
    assert [arm.commutes for arm in found.arms] == [False, True, True, True]
    assert qk.regret_constants([arms["ket"], vectors[:, -1]], ising(6)).single_copy == 0


def test_a_dense_effect_is_never_formed():
    arms = [product_ket(13), np.full(2**13, 2**-6.5)]
    qk.k_inf(arms[0], "Z" * 13, 0.5)  # loads SciPy
    tracemalloc.start()
    try:
        found = qk.regret_constants(arms, ising(13))
        assert tracemalloc.get_traced_memory()[1] < 40e6  # a dense F has 537 MB
    finally:
        tracemalloc.stop()
    assert found.best_mean == pytest.approx(13) and 0 < found.memory_floor < found.single_copy


@pytest.mark.parametrize(
    ("effect", "message"),
    [
        (sparse.eye_array(2048, k=1), "not Hermitian"),
        (sparse.eye_array(2048) * np.nan, "not finite"),
        (sparse.eye_array(4096), "dimension 4096, but 2048"),
        ("Z" * 12, "dimension 4096, but 2048"),
    ],
)
def test_bad_sparse_effects_are_refused(effect, message):
    with pytest.raises(qk.InputError, match=message):
        qk.k_inf(product_ket(11), effect, 0.5)


@pytest.mark.parametrize("effect", [sparse.csr_array((2048, 2048)), sparse.eye_array(2048) * 1e-9])
def test_a_multiple_of_the_identity(effect):
    assert qk.d_inf(product_ket(11), effect, [-1, 1]).value.tolist() == [0, np.inf]


def test_a_pure_state_against_eight_decades():
    weights = np.geomspace(1e-8, 1, 64)
    ket, sigma = random_ket(np.random.default_rng(8), 64), np.diag(weights / weights.sum())
    found = qk.measured_relative_entropy(ket, sigma)
    assert found.upper - found.lower < 1e-10 and found.statistics.hessian_products < 2000


@pytest.mark.parametrize(("outside", "room"), [(0.5, 4e-7), (2e-7, 2e-9), (0.1, 1e-9)])
def test_a_threshold_just_below_a_degenerate_top_level(outside, room):
    """A ket under a projector is a qubit problem, whose diagonal effect has no round-off."""
    basis = unitary(np.random.default_rng(0), 48)
    effect = (basis * (np.arange(48) % 2)) @ basis.conj().T
    qubit = np.sqrt([outside, 1 - outside])
    found = qk.d_inf(basis[:, :2] @ qubit, effect, 1 - room)
    assert found.upper - found.lower < 1e-10
    assert found.value == pytest.approx(qk.d_inf(qubit, np.diag([0, 1]), 1 - room).value, rel=1e-6)


@pytest.mark.parametrize("largest", [1.0916958128658978, 6.57990883085526])
def test_the_largest_weight_is_never_taken_for_the_kernel(largest):
    """NumPy's logarithm of these numbers can be one bit above Python's."""
    weights = np.repeat([0, largest], 20)
    subspace = compression.subspace_for(np.full((40, 1), 40**-0.5), weights, 1e-12)
    assert subspace.weights == pytest.approx([0, largest])
