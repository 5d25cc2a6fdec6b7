import numpy as np
import pytest
from scipy.linalg import expm
from scipy.special import rel_entr

from quantumkinf import InputError, k_inf, menu_constants, menu_rate
from quantumkinf.base.linear_algebra import random_isometry, random_state
from tests.counts.plain import BELL, effects, measure, projector, white, words


def ghz(qubits):
    return projector([1] + [0] * (2**qubits - 2) + [1])


def kl(p, q):
    return rel_entr([p, 1 - p], [q, 1 - q]).sum()


def random_menu(rng, d, settings):
    bases = (random_isometry(rng, d + int(rng.integers(3)), d) for _ in range(settings))
    return [np.array([np.outer(row.conj(), row) for row in basis]) for basis in bases]


@pytest.mark.parametrize(("fidelity", "threshold"), [(0.9, 0.95), (0.98, 0.99), (0.9, 0.9001)])
def test_a_white_bell_state_has_the_rate_of_a_stabiliser_check(fidelity, threshold):
    rate = menu_rate(white(BELL, fidelity), BELL, threshold)
    exact = kl((1 + 2 * fidelity) / 3, (1 + 2 * threshold) / 3)
    assert rate.lower - 1e-15 <= exact <= rate.upper + 1e-15
    assert rate.price == pytest.approx(kl(fidelity, threshold) / exact, rel=1e-5)
    used = dict(zip(rate.settings, rate.weights, strict=True))
    assert [used[name] for name in ("XX", "YY", "ZZ")] == pytest.approx([1 / 3] * 3, abs=1e-3)


def test_rates_that_cvxpy_also_finds():
    # benchmarks/laboratory.py solves these as conic programs with Clarabel.
    assert menu_rate(white(ghz(3), 0.9), ghz(3), 0.95).value == pytest.approx(0.013685676, rel=1e-6)
    turn = np.kron(expm(0.4 * np.array([[0, 1], [-1, 0]])), expm(0.3j * np.eye(2)[::-1]))
    target = projector(turn @ [np.cos(0.5), 0, 0, np.sin(0.5)])
    rate = menu_rate(white(target, 0.95), -target, -0.9)
    assert (rate.value, rate.price) == pytest.approx((0.00201353, 8.297), rel=1e-4)


def test_local_measurements_lose_nothing_on_a_dephased_state():
    rho = 0.9 * BELL + 0.1 * projector([1, 0, 0, -1])
    assert menu_rate(rho, BELL, 0.95).value == pytest.approx(kl(0.9, 0.95), rel=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_the_witness_attains_the_upper_bound(seed):
    rng = np.random.default_rng(seed)
    d = 2 + seed % 3
    rho, effect = (random_state(rng, d, int(rng.integers(1, d + 1))) for _ in range(2))
    mean, top = np.trace(rho @ effect).real, np.linalg.eigvalsh(effect)[-1]
    threshold = mean + [1e-3, 0.3, 0.99, 1 - 1e-6][seed % 4] * (top - mean)
    menu = random_menu(rng, d, 6)
    rate = menu_rate(rho, effect, threshold, menu)
    assert np.linalg.eigvalsh(rate.witness)[0] > -1e-12
    assert np.trace(rate.witness @ effect).real >= threshold - 1e-12
    laws = [np.einsum("oij,sji->so", povm, [rho, rate.witness]).real for povm in menu]
    assert max(rel_entr(*pair).sum() for pair in laws) == pytest.approx(rate.upper, abs=1e-12)
    assert rate.upper - rate.lower <= max(1e-6 * rate.upper, 1e-12)
    spectral = [projector(vector) for vector in np.linalg.eigh(effect)[1].T]
    best = menu_rate(rho, effect, threshold, [*menu, spectral]).value
    assert best == pytest.approx(k_inf(rho, effect, threshold).value, rel=1e-6, abs=1e-12)


def test_a_blind_menu_has_an_infinite_constant():
    arms = [projector([1, 0, 0, -1]), white(BELL, 0.9)]
    found = menu_constants(arms, BELL, ["XZ", "ZX"])
    assert (found.rates["0"].value, found.constant) == (0, np.inf)


def test_thresholds_at_the_ends_of_the_range():
    rho = white(BELL, 0.9)
    assert menu_rate(rho, BELL, 0.9).value == 0
    assert menu_rate(rho, BELL, 1).value == menu_rate(rho, BELL, 1.1).value == np.inf
    # Only the pure target reaches 1, and Z alone gives both of its outcomes.
    rate = menu_rate(np.eye(2) / 2, projector([0.6, 0.8]), 1, ["Z"])
    assert rate.value == pytest.approx(kl(0.5, 0.36), rel=1e-6)


def test_every_form_of_a_menu():
    rho, names = white(BELL, 0.9), words("XYZ", 2)
    menus = [names, " ".join(names), {name: effects(name) for name in names}, measure(rho, 10)]
    for menu in menus:
        assert menu_rate(rho, BELL, 0.95, menu).value == pytest.approx(0.013457913, rel=1e-6)
    assert menu_rate(rho, BELL, 0.95, [BELL, np.eye(4) - BELL]).price == pytest.approx(1)
    for bad in "local", ["X"], [], [[BELL]], 3:
        with pytest.raises(InputError, match="menu"):
            menu_rate(rho, BELL, 0.95, bad)
