import os
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import quantumkinf as qk
from tests.problems import I2, RUNNING, RUNNING_D_INF, RUNNING_K_INF, X, Y, Z, unitary

COHERENT, EFFECT, _ = RUNNING
BEST = np.diag([0.95, 0.05])


def test_the_running_instance():
    found = qk.regret_constants({"coherent": COHERENT, "best": BEST, "coin": I2 / 2}, EFFECT)
    coherent, best, coin = found.arms
    assert found.single_copy == approx(0.9 / RUNNING_K_INF, abs=1e-13)
    assert found.memory_floor == approx(0.45 / RUNNING_D_INF + 0.45 / RUNNING_K_INF, abs=1e-12)
    assert found.single_copy_bounds.lower <= found.single_copy <= found.single_copy_bounds.upper
    assert found.memory_floor_bounds.lower <= found.memory_floor <= found.memory_floor_bounds.upper
    assert coherent[:3] == ("coherent", approx(0.5), approx(0.45))
    assert coherent.ratio == approx(RUNNING_K_INF / RUNNING_D_INF)
    assert (best.gap, best.k_inf, best.d_inf, coin.ratio) == (0, 0, 0, approx(1, abs=1e-13))
    assert [arm.commutes for arm in found.arms] == [False, True, True]


@pytest.mark.parametrize("kind", [np.complex128, np.complex64])
def test_ties_survive_round_off(kind):
    rng = np.random.default_rng(0)
    for _ in range(20):
        turn = unitary(rng, 2)
        twin = BEST + 0.2 * Y
        *arms, effect = (
            (turn @ matrix @ turn.conj().T).astype(kind)
            for matrix in (COHERENT, BEST, twin, EFFECT)
        )
        found = qk.regret_constants(arms, effect)
        assert [arm.gap == 0 for arm in found.arms] == [False, True, True]
        assert found.single_copy == approx(
            0.45 / RUNNING_K_INF, rel=200 * float(np.finfo(kind).eps)
        )


def test_a_tiny_gap_is_no_tie():
    close = 0.5 + 2.0**-30
    found = qk.regret_constants([I2 / 2, np.diag([close, 1 - close])], EFFECT)
    assert found.single_copy == approx(2.0**29, rel=1e-6)
    assert found.memory_floor == approx(2.0**29, rel=1e-6)


@pytest.mark.parametrize(
    ("arms", "effect"),
    [
        ([COHERENT], EFFECT),
        ([COHERENT] * 3, EFFECT),
        ([COHERENT, BEST], I2),
        ([COHERENT, [1, 0]], EFFECT),
    ],
    ids=["single arm", "identical arms", "constant reward", "best arm at the top"],
)
def test_instances_without_logarithmic_regret(arms, effect):
    found = qk.regret_constants(arms, effect)
    assert found.single_copy == found.memory_floor == 0


@pytest.mark.skipif("QUANTUMKINF_LAB_DATA" not in os.environ, reason="needs laboratory data")
def test_ion_trap_states():
    arms = np.load(Path(os.environ["QUANTUMKINF_LAB_DATA"], "ion-trap", "states-024.npy"))
    words = (X, I2, I2), (I2, X, X), (I2, Y, -Y), (I2, Z, Z)
    found = qk.regret_constants(arms, sum(reduce(np.kron, word) for word in words))
    assert found.best_mean == found.arms[0].mean == approx(3.716680483632, abs=1e-12)
    assert found.single_copy == approx(17.8373365933, abs=1e-10)
    assert found.memory_floor == approx(15.3387046198, abs=1e-10)
