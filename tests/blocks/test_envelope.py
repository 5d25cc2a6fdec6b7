import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import quantumkinf as qk
from quantumkinf.base.linear_algebra import random_state
from quantumkinf.blocks import block_chain
from quantumkinf.blocks.tensor_powers import block_size, multiplicities
from tests.blocks import plain
from tests.blocks.plain import BUILT_IN, EFFECT, K_INF, RHO

AWKWARD = plain.awkward_problems()
# Ng's paper gives K^(2) = 0.8718. All digits come from a separate implementation that searched the
# states with y = 0 and z = 0.9; up to four copies, a test below recomputes them without blocks.
REFERENCE = {
    1: K_INF,
    2: 0.871754045,
    3: 0.902398950,
    4: 0.925871152,
    8: 0.982222829,
    12: 1.011323541,
}


def dense(rho, states, copies):
    powers = np.array([plain.power(state, copies) for state in states])
    return qk.measured_relative_entropy(plain.power(rho, copies), powers).value / copies


@pytest.mark.parametrize("copies", REFERENCE)
def test_reference_values(copies):
    envelope = qk.block_envelope(*BUILT_IN, copies)
    assert envelope.value == pytest.approx(REFERENCE[copies], abs=1e-9)
    assert envelope.lower <= envelope.value <= envelope.upper < envelope.value + 1e-9


@pytest.mark.parametrize("copies", [2, 3, 4])
def test_reference_values_on_the_whole_tensor_power(copies):
    def per_copy(x):
        return dense(RHO, [(plain.I + x * plain.X + 0.9 * plain.Z) / 2], copies)[0]

    least = minimize_scalar(per_copy, bounds=(0.1, 0.4), options={"xatol": 1e-7}).fun
    assert least == pytest.approx(REFERENCE[copies], abs=1e-9)


@pytest.mark.parametrize("name", AWKWARD)
def test_the_witness_attains_it_on_the_whole_tensor_power(name):
    rho, effect, threshold = AWKWARD[name]
    copies = 2 if name == "near the top" else 3
    envelope = qk.block_envelope(rho, effect, threshold, copies, starts=1)
    plain.assert_in_half_space(envelope.witness, effect, threshold)
    assert envelope.value == pytest.approx(dense(rho, [envelope.witness], copies)[0], abs=1e-8)
    assert envelope.lower <= envelope.value <= qk.d_inf(rho, effect, threshold).value + 1e-10


def test_no_qubit_state_off_the_chord_is_better():
    rho = random_state(np.random.default_rng(8), 2)
    grid = 0.999 * plain.cap_grid(0.81, 12) + 0.001 * np.eye(2) / 2
    assert qk.block_envelope(rho, plain.Z, 0.8).value <= dense(rho, grid, 2).min()


def test_no_nearby_qutrit_state_is_better():
    rng = np.random.default_rng(9)
    rho, effect, threshold = plain.random_problem(rng, 3)
    envelope = qk.block_envelope(rho, effect, threshold)
    nearby = [0.998 * envelope.witness + 0.002 * random_state(rng, 3, 1) for _ in range(200)]
    allowed = [state for state in nearby if np.trace(state @ effect).real >= threshold]
    assert envelope.value <= dense(rho, allowed, 2).min()
    assert envelope.status == "best local minimum"


def test_a_commuting_state_has_a_flat_envelope():
    exact = 0.3 * np.log(0.3 / 0.8) + 0.7 * np.log(0.7 / 0.2)
    assert qk.block_envelope(*AWKWARD["commuting"], 32).value == pytest.approx(exact, abs=1e-10)


def test_a_pure_state_under_a_projector_is_a_qubit():
    effect, ket = np.diag([1.0, 1, 1, 0, 0, 0]), np.array([1, 1j, 0, 1, 1, 2]) / 8**0.5
    qubit = qk.block_envelope([0.5, 0.75**0.5], EFFECT, 0.8, 6)
    assert qk.block_envelope(ket, effect, 0.8, 6).value == pytest.approx(qubit.value, abs=1e-10)


def test_thresholds_that_need_no_search():
    values = [qk.block_envelope(RHO, EFFECT, threshold).value for threshold in (0.2, 0.5, 1, 2)]
    assert values == [0, 0, np.inf, np.inf]


@pytest.mark.parametrize(("dimension", "copies"), [(2, 32), (3, 7), (5, 3)])
def test_the_blocks_fill_the_tensor_power(dimension, copies):
    counts = multiplicities(dimension, copies)
    assert sum(count * block_size(rows) for rows, count in counts.items()) == dimension**copies


def test_the_chain():
    chain = block_chain(*BUILT_IN, up_to=5, starts=1)
    expected = [K_INF, K_INF, REFERENCE[2], float(qk.certify.d_inf(*BUILT_IN).lower)]
    assert chain.table_columns()["value"] == pytest.approx(expected, abs=1e-7)
    assert [envelope.copies for envelope in chain.envelopes] == [1, 2, 3, 4, 5]
    assert chain.orbit_average == pytest.approx(K_INF, abs=1e-7)
