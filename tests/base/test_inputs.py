import mpmath
import numpy as np
import pytest
import qutip
from pytest import approx
from qiskit import quantum_info as qiskit
from scipy import sparse

import quantumkinf as qk
from tests.problems import I2, RUNNING, Z, half_space, state

KET = np.array([3, 4j]) / 5
PROJECTOR = np.outer(KET, KET.conj())
MIXED = np.array([[0.6, 0.1 - 0.2j], [0.1 + 0.2j, 0.4]])
DIVERGENCES = qk.relative_entropy, qk.measured_relative_entropy


@pytest.mark.parametrize(
    "given",
    [
        KET,
        KET.tolist(),
        KET[:, None],
        PROJECTOR.tolist(),
        sparse.csr_array(PROJECTOR),
        qutip.Qobj(KET),
        qutip.Qobj(KET).dag(),
        qutip.Qobj(PROJECTOR),
        qiskit.Statevector(KET),
        qiskit.DensityMatrix(PROJECTOR),
    ],
    ids=lambda given: type(given).__name__,
)
def test_every_form_of_a_state(given):
    expected = qutip.entropy_relative(qutip.Qobj(PROJECTOR), qutip.Qobj(MIXED))
    assert qk.relative_entropy(given, MIXED) == approx(expected, abs=1e-14)
    assert qk.regret_constants([given, MIXED], Z).arms[0].mean == approx(-0.28)


@pytest.mark.parametrize("effect", [qutip.sigmaz(), qiskit.SparsePauliOp("Z"), qiskit.Pauli("Z")])
def test_every_form_of_an_observable(effect):
    assert qk.k_inf(RUNNING[0], effect, 0.9).value == approx(0.5 * np.log(100 / 19))


@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([[0.5, 0.4], [0, 0.5]], "is not Hermitian.* 0.4"),
        ([[0.5, 0.5001], [0.5001, 0.5]], "is not positive.* -0.0001; nearest_state"),
        ([[0.5, 0], [0, 0.4999]], "has trace.* 0.9999,"),
        (np.zeros((2, 2)), "has trace.* 0,"),
        (-MIXED, "has trace.* -1,"),
        ([1, 1], "is a vector.* norm is 1.414.*divide it by its norm"),
        ([0.3, 0.7], r"is a vector.* numpy.diag\(law\)"),
        ([[1e200, 0], [0, 1e200]], "has trace.* 2e\\+200"),
        ([[np.nan, 0], [0, 1]], "is not finite.* nan"),
        ([[1, 0, 0], [0, 0, 0]], r"has shape \(2, 3\)"),
        ([[1, 0], [0]], "is ragged"),
        ([], "is empty"),
        ("rho.csv", "must hold numbers"),
        (None, "must hold numbers"),
    ],
)
def test_what_is_no_state_is_refused_by_name(divergence, given, message):
    with pytest.raises(ValueError, match=f"^rho {message}"):
        divergence(given, MIXED)
    with pytest.raises(ValueError, match=f"^sigma {message}"):
        divergence(MIXED, given)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qk.relative_entropy(MIXED, np.eye(3) / 3), "sigma has dimension 3, but 2"),
        (lambda: qk.relative_entropy([MIXED] * 2, [MIXED] * 3), "do not broadcast"),
        (lambda: qk.k_inf([MIXED, 2 * MIXED], Z, 0.5), r"rho\[1\] has trace"),
        (lambda: qk.k_inf(MIXED, [[0, 1], [0, 0]], 0.5), "effect is not Hermitian"),
        (lambda: qk.k_inf(MIXED, [1, -1], 0.5), r"effect is a vector.* numpy.diag\(values\)"),
        (lambda: qk.d_inf(MIXED, Z, np.nan), "threshold is not finite"),
        (lambda: qk.d_inf(MIXED, Z, 0.5j), "threshold must be real"),
        (lambda: qk.regret_constants({"a": MIXED, "b": I2}, Z), r"arms\['b'\] has trace"),
        (lambda: qk.regret_constants(MIXED, Z), r"write \[rho\] for just one"),
        (lambda: qk.k_inf(np.ma.masked_less(I2 / 2, 0.1), Z, 0.5), "rho has masked entries"),
        (lambda: qk.regret_constants([], Z), "arms is empty"),
        (lambda: qk.verify_collapse(*RUNNING, seed=0.5), "seed must be a whole number"),
        (lambda: qk.outcome_law([], MIXED), "measurement is empty"),
        (lambda: qk.outcome_law([I2, np.eye(3)], MIXED), "differ in size"),
        (lambda: qk.outcome_law([I2 / 2, I2 / 4], MIXED), "do not sum to the identity"),
        (lambda: qk.outcome_law([Z, I2 - Z], MIXED), r"measurement\[0\] has the negative"),
    ],
)
def test_other_mistakes(call, message):
    with pytest.raises(qk.InputError, match=message):
        call()


def test_effects_are_not_kraus_operators():
    effect = np.diag([0.7, 0.2])
    assert qk.outcome_law([effect, I2 - effect], [1, 0]) == approx([0.7, 0.3])


@pytest.mark.parametrize("seed", range(10))
def test_single_precision_has_its_own_round_off(seed):
    rng = np.random.default_rng(seed)
    rho, effect, threshold = half_space(rng, 6, 2)
    single = rho.astype(np.complex64)
    assert qk.relative_entropy(rho, single) == approx(0, abs=1e-6)
    with pytest.warns(qk.UndeterminedWarning):
        assert qk.relative_entropy(state(rng, 6), single) == np.inf
    for solve in qk.k_inf, qk.d_inf:
        expected = solve(rho, effect, threshold).value
        assert solve(single, effect.astype(np.complex64), threshold).value == approx(expected, 1e-5)


def test_arguments_are_left_as_they_were():
    arguments = half_space(np.random.default_rng(0), 3, 1)[:2]
    for array in arguments:
        array.flags.writeable = False
    found = qk.verify_collapse(*arguments, np.linalg.eigvalsh(arguments[1])[-1] - 0.01)
    assert found.holds


def test_nearest_state():
    repaired, distance = qk.nearest_state([[0.5, 0.5001], [0.5001, 0.5]], return_distance=True)
    assert repaired == approx(np.full((2, 2), 0.5))
    assert distance == approx(np.sqrt(2) * 1e-4)
    assert qk.nearest_state(MIXED) == approx(MIXED)


def test_no_state_is_nearer_than_the_nearest():
    """The projection P of M onto a convex set has ⟨M − P, σ − P⟩ ≤ 0 for every σ in it."""
    matrices = np.random.default_rng(1).normal(size=(50, 4, 4, 2)) @ [0.3, 0.3j]
    for matrix, nearest in zip(matrices, qk.nearest_state(matrices), strict=True):
        residual = (matrix + matrix.conj().T) / 2 - nearest
        assert np.linalg.eigvalsh(residual)[-1] == approx(np.trace(residual @ nearest).real)
        assert qk.relative_entropy(nearest, nearest) < 1e-20


def test_an_mpmath_matrix_is_not_flattened_into_a_ket():
    plus = mpmath.matrix([[0.5, 0.5], [0.5, 0.5]])
    np.testing.assert_allclose(qk.nearest_state(plus), np.full((2, 2), 0.5))
    assert qk.relative_entropy(mpmath.matrix(KET.tolist()), I2 / 2) == approx(np.log(2))


def test_a_vectorised_operator_is_no_ket():
    vectorised = qutip.operator_to_vector(qutip.basis(2, 0).proj())
    with pytest.raises(qk.InputError, match="rho is a vectorised operator"):
        qk.relative_entropy(vectorised, np.eye(4) / 4)


def test_a_list_of_statevectors_is_a_stack():
    kets = [qiskit.Statevector(KET), qiskit.Statevector([1, 0])]
    assert qk.outcome_law([np.diag([1, 0]), np.diag([0, 1])], kets)[:, 0] == approx([0.36, 1])


@pytest.mark.parametrize(
    "effect",
    [
        "(I + Z)/2",
        {"I": 0.5, "Z": 0.5},
        [1, 0],
        qutip.basis(2, 0),
        qiskit.Statevector([1, 0]),
        [["1", "0"], ["0", "0"]],
    ],
    ids=lambda given: type(given).__name__,
)
@pytest.mark.parametrize("rho", [{"X": 0, "Y": 0.9, "Z": 0}, [["1/2", "-0.45j"], ["0.45j", "1/2"]]])
def test_the_forms_of_an_instance_file(rho, effect):
    assert qk.k_inf(rho, effect, 0.95).value == approx(0.5 * np.log(100 / 19))


@pytest.mark.parametrize("terms", [{}, {"Q": 1}, {"X": 1, "XX": 1}, {0: 1}, {"X": "a"}, {"X": 1j}])
def test_a_mapping_that_is_no_pauli_sum(terms):
    with pytest.raises(qk.InputError, match=r"^effect"):
        qk.k_inf(MIXED, terms, 0.5)


def test_subsystems_in_another_order_are_refused():
    ket, other = qutip.basis([2, 3], [0, 1]), qutip.basis([3, 2], [0, 1])
    effects = [other.proj(), 1 - other.proj()]
    for call in (
        lambda: qk.k_inf(ket, other.proj(), 0.5),
        lambda: qk.regret_constants([ket, ket], other.proj()),
        lambda: qk.regret_constants([ket, other], np.eye(6)),
        lambda: qk.relative_entropy(ket, other),
        lambda: qk.measured_relative_entropy([ket], other),
        lambda: qk.outcome_law(effects, ket),
    ):
        with pytest.raises(qk.InputError, match=r"\[2, 3\], but .* \[3, 2\]"):
            call()
    assert qk.relative_entropy(ket, qutip.Qobj(ket.full())) == 0
    assert qk.relative_entropy(ket, qiskit.Statevector(ket.full().ravel(), dims=(3, 2))) == 0
