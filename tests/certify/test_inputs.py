"""Which matrices an enclosure is about; stacks; jumps; refusals."""

import json
from decimal import Decimal
from fractions import Fraction
from math import inf

import numpy as np
import pytest

import quantumkinf as qk
from quantumkinf import certify
from quantumkinf.base.states import PartialState
from tests.certify.oracle import holds, mp, random_matrix

RHO, UP, MIXED = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1.0, 0]), np.eye(2) / 2
PAIRS = certify.relative_entropy, certify.measured_relative_entropy
HALF_SPACES = certify.k_inf, certify.d_inf


def coin(threshold):
    """KL(1/2 ‖ threshold)."""
    return -mp.log(4 * threshold * (1 - threshold)) / 2


@pytest.mark.parametrize("prove", HALF_SPACES)
@pytest.mark.parametrize("number", [Fraction, Decimal])
def test_exact_numbers_never_pass_through_floats(prove, number):
    half, text = number("0.5"), "0.999999999999"
    found = prove([[half, 0], [0, half]], UP, number(text))
    assert holds(found, coin(mp.mpf(text)))
    assert not holds(found, coin(mp.mpf(float(text))))


def test_long_integers_and_single_precision_are_exact():
    found = certify.k_inf(MIXED, [[2**60 + 1, 0], [0, 1]], 2**60 - 2**20)
    assert holds(found, coin(1 - mp.mpf(2**20 + 1) / 2**60))
    single = np.float32(0.95)
    assert holds(certify.k_inf(RHO.astype("f"), UP, single), coin(mp.mpf(float(single))))


def test_sympy_gives_complex_rationals():
    sympy = pytest.importorskip("sympy")
    half, part = sympy.Rational(1, 2), sympy.Rational(2, 5) * sympy.I
    rho = sympy.Matrix([[half, -part], [part, half]])
    assert holds(certify.relative_entropy(rho, rho.T), mp.log(9) * 4 / 5)


@pytest.mark.parametrize("prove", HALF_SPACES)
@pytest.mark.parametrize("library", ["mpmath", "sympy"])
def test_long_floats_are_read_exactly(prove, library):
    sympy, text = pytest.importorskip("sympy"), "0.999999999999"
    matrix, number = {
        "mpmath": (mp.matrix, mp.mpf),
        "sympy": (sympy.Matrix, lambda digits: sympy.Float(digits, 50)),
    }[library]
    half = number("0.5")
    found = prove(matrix([[half, 0], [0, half]]), matrix([[0, 0], [0, -1]]), number(text) - 1)
    assert holds(found, coin(mp.mpf(text))) and found.notes == ()
    assert not holds(found, coin(mp.mpf(float(text))))


def test_mpmath_gives_complex_matrices_and_kets():
    rho = mp.matrix([[0.5, mp.mpc(0, "-0.4")], [mp.mpc(0, "0.4"), 0.5]])
    assert holds(certify.relative_entropy(rho, rho.T), mp.log(9) * 4 / 5)
    ket = mp.matrix([mp.sqrt(0.5), -mp.sqrt(0.5)])
    assert holds(certify.k_inf(ket, UP, mp.pi / 4), coin(mp.pi / 4))
    proved = certify.regret_constants([rho, mp.diag([0.75, 0.25])], mp.diag([1, 0]))
    assert holds(proved.single_copy, 1 / (4 * coin(mp.mpf(0.75))))


def test_irrational_entries_are_rounded_with_a_note():
    sympy = pytest.importorskip("sympy")
    ket = sympy.Matrix([1, sympy.exp(sympy.I * sympy.pi / 3)]) / sympy.sqrt(2)
    for rho in ket, ket * ket.H:
        found = certify.k_inf(rho, UP, sympy.sqrt(3) / 2)
        assert holds(found, coin(mp.sqrt(3) / 2)) and found.upper - found.lower < 1e-15
        assert found.notes[0].startswith("rho holds") and "60 digits" in found.notes[0]
        assert found.notes[-1].startswith("threshold holds sqrt(3)/2")


@pytest.mark.parametrize("prove", PAIRS)
def test_a_spectrum_keeps_eigenvalues_that_no_dense_matrix_holds(prove):
    basis, tiny = np.array([[0.6, 0.8j], [0.8j, 0.6]]), mp.mpf(1e-40)
    sigma = qk.Spectrum([1e-40, 1], basis)
    found = prove(MIXED, sigma)
    assert found.lower == pytest.approx(float(coin(tiny / (1 + tiny))), rel=1e-14) == found.upper
    stack = qk.Spectrum([[1e-40, 1], [0.5, 0.5]], basis)
    assert prove(MIXED, stack).upper == pytest.approx([found.upper, 0], abs=1e-14)
    assert prove(MIXED, [sigma, qk.Spectrum([1, 0])]).upper.tolist() == [found.upper, inf]
    assert holds(prove(qk.Spectrum([1], basis[:, :1]), qk.Spectrum([0.5, 0.5])), mp.log(2))
    clipped = prove(qk.Spectrum([1, -1e-17]), MIXED)
    assert holds(clipped, mp.log(2)) and "taken as zero" in clipped.notes[0]


@pytest.mark.parametrize("effect", ["(I + Z)/2", {"I": 0.5, "Z": 0.5}, [1, 0], [[1j], [0]]])
@pytest.mark.parametrize("rho", [MIXED, {"X": 0.5, "Y": 0, "Z": 0}, qk.Spectrum([0.5, 0.5])])
def test_every_form_of_a_state_and_of_an_effect(rho, effect):
    assert holds(certify.k_inf(rho, effect, 0.75), coin(mp.mpf(0.75)))
    found = certify.regret_constants([rho, np.diag([0.75, 0.25])], effect)
    assert holds(found.single_copy, 1 / (4 * coin(mp.mpf(0.75))))


def test_arms_as_a_stack_of_spectra_but_not_as_spectral_laws():
    found = certify.regret_constants(qk.Spectrum([[0.5, 0.5], [0.75, 0.25]]), UP)
    assert holds(found.memory_floor, 1 / (4 * coin(mp.mpf(0.75))))
    with pytest.raises(qk.InputError, match="needs the whole state"):
        certify.regret_constants([PartialState(MIXED, UP), RHO], UP)


def test_library_objects():
    qutip, info = pytest.importorskip("qutip"), pytest.importorskip("qiskit.quantum_info")
    ket = np.array([0.6, 0.8j])
    wanted = certify.d_inf(ket, UP, 0.9).interval
    for given in ket[:, None], qutip.Qobj(ket), qutip.Qobj(ket).dag(), info.Statevector(ket):
        assert certify.d_inf(given, qutip.Qobj(UP), 0.9).interval == wanted
    assert (
        list(certify.d_inf([qutip.Qobj(ket)] * 2, info.Operator(UP), 0.9).interval) == [wanted] * 2
    )


def test_a_ket_is_exactly_pure():
    for prove in PAIRS:
        found = prove([0.6, 0.8j], MIXED)
        assert holds(found, mp.log(2)) and found.notes == ()
        assert prove([0.6, 0.8j], [0.6j, -0.8]).upper == 0
        assert prove([1, 0], [0.6, 0.8j]).lower == inf


def test_a_negative_eigenvalue_is_lifted_as_the_note_says():
    found = certify.relative_entropy(np.diag([1, -3e-13, 0]), np.diag([0.5, 0.5, 0]))
    assert found.notes == (
        "rho has the eigenvalue -3.0e-13, so 2^-41 is added to each nonzero eigenvalue.",
    )
    lift = mp.mpf(2) ** -41
    p = (mp.mpf(-3e-13) / (1 + mp.mpf(-3e-13)) + lift) / (1 + 2 * lift)
    assert holds(found, p * mp.log(2 * p) + (1 - p) * mp.log(2 - 2 * p))
    assert found.notes[0] in repr(found) and found.notes[0] in found._repr_html_()


def test_hermitian_and_real_parts_are_noted():
    skew = np.array([[0, 1e-15], [-1e-15, 0]])
    found = certify.k_inf(MIXED + skew, UP + skew, 0.75 + 1e-17j)
    assert [note.split()[0] for note in found.notes] == ["rho", "effect", "threshold"]
    assert holds(found, coin(mp.mpf(0.75)))


def test_a_coherent_state_with_eigenvalues_past_the_working_precision():
    ket = np.cumprod([1, *(0.01 / np.sqrt(np.arange(1, 14)))])
    ket /= np.linalg.norm(ket)
    found = certify.relative_entropy(np.outer(ket, ket), np.eye(14) / 14)
    assert abs(found.lower - np.log(14)) < 1e-13 and found.upper - found.lower < 1e-15


@pytest.mark.parametrize("prove", PAIRS)
def test_the_edge_of_a_support(prove):
    # A diagonal matrix is taken as given, and a dense one only down to its round-off.
    assert prove(np.diag([1, 1e-17]), UP).lower == inf
    assert holds(prove(MIXED, np.diag([1, 1e-17])), coin(1 / (1 + mp.mpf(1e-17))))
    leak = prove([[1, 1e-20], [1e-20, 1e-17]], UP)
    assert (leak.lower, leak.upper) == (0, inf) and "the input gives inf" in leak.notes[0]
    tiny = prove(MIXED, [[1, 1e-20], [1e-20, 1e-17]])
    assert 18 < tiny.lower < tiny.upper == inf and "the input gives 18.878" in tiny.notes[0]
    assert holds(prove(MIXED, np.diag([1, 1e-13])), coin(1 / (1 + mp.mpf(1e-13))))


@pytest.mark.parametrize("prove", HALF_SPACES)
def test_the_top_of_the_spectrum(prove):
    exact = prove([MIXED, UP], UP, [[1], [2]])
    assert exact.digits.tolist() == [["inf", "0"], ["inf", "inf"]] and exact.notes == ()
    below = prove(MIXED, UP, [0.9, 1 - 2**-53])
    assert 17 < below.lower[1] < below.upper[1] == inf
    assert below.notes[0].startswith("In problem [1], threshold is within round-off")
    # Round-off has split the top level, and read exactly the value is of order one.
    split = prove(MIXED, np.diag([1 + 2**-52, 1 - 2**-51]), 1)
    assert (split.lower, split.upper) == (0, inf) and "the input gives 0.0588" in split.notes[0]


def test_stacks_broadcast_and_name_their_items():
    rng = np.random.default_rng(0)
    states = np.array([[random_matrix(rng, 2, kind)] for kind in ("generic", "pure")])
    others = np.array([random_matrix(rng, 2, "generic") for _ in range(3)])
    levels = np.linalg.eigvalsh(others)[:, -1] - 1e-3
    for prove in *PAIRS, *HALF_SPACES:
        rest = [others] if prove in PAIRS else [others, levels]
        found = prove(states, *rest)
        assert found.lower.shape == found.digits.shape == (2, 3)
        for i, j in np.ndindex(2, 3):
            alone = prove(states[i, 0], *(part[j] for part in rest))
            assert (found.lower[i, j], found.upper[i, j]) == (alone.lower, alone.upper)
        assert len(set(found.notes)) == len(found.notes)
        assert any(note.startswith("rho[1, 0] ") for note in found.notes)
        assert json.loads(found.to_json())["interval"] == found.interval.tolist()
    kets = certify.relative_entropy(np.eye(2)[:, :, None], MIXED)
    assert kets.digits.tolist() == ["0.693147180559945"] * 2  # ln 2


def test_dimension_one():
    assert certify.relative_entropy([1], [[1.0]]).digits == "0"
    assert certify.d_inf([[1]], [[2]], [1, 2, 3]).digits.tolist() == ["0", "0", "inf"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0.5, 0.4], [0, 0.5]], UP, 0.9), "rho is not Hermitian"),
        (([[0.5, 0.5001], [0.5001, 0.5]], UP, 0.9), "nearest_state"),
        ((RHO, np.eye(3), 0.9), "effect has dimension 3"),
        ((RHO, [1, -1], 0.9), "effect is a vector"),
        ((RHO, UP, np.nan), "threshold is not finite"),
        (([RHO] * 2, UP, [0.9] * 3), "do not broadcast"),
        ((np.eye(129)[0], np.eye(129), 0.9), "rho has dimension 129; the limit is 128"),
        ((RHO, UP, np.zeros(2**17 + 1)), "at dimension 2 the limit is 131,072"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(qk.InputError, match=message):
        certify.d_inf(*arguments)
