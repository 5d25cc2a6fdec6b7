import numpy as np
import pytest

from quantumkinf import Counts, InputError, LimitError, fit_state
from quantumkinf.base.linear_algebra import random_isometry, random_state
from tests.counts import plain


def plain_gap(effects, counts, rho):
    """N ln λ_max(R/N), from the effects as matrices."""
    probabilities = np.einsum("jab,ba->j", effects, rho).real
    seen = counts > 0
    ratios = np.einsum("j,jab->ab", counts[seen] / probabilities[seen], effects[seen])
    return counts.sum() * np.log(np.linalg.eigvalsh(ratios)[-1] / counts.sum())


def test_a_qubit_on_the_boundary():
    # By symmetry the Bloch vector is (sin θ, 0, cos θ), so a scan over θ finds the maximum.
    x, z = np.sin(angles := np.linspace(0.2, 0.4, 200_001)), np.cos(angles)
    scan = 10 * np.log(1 + z) + 7 * np.log(1 + x) + 3 * np.log(1 - x) - 30 * np.log(2)
    fit = fit_state({"Z": [10, 0], "X": [7, 3], "Y": [5, 5]})
    assert fit.log_likelihood <= scan.max() + 1e-9 <= fit.log_likelihood + fit.gap + 2e-9
    assert 2 * fit.state[0, 1].real == pytest.approx(x[scan.argmax()], abs=1e-5)


@pytest.mark.parametrize("shots", [1, 30, 10**6])
@pytest.mark.parametrize(("qubits", "rank"), [(1, 1), (2, 1), (2, 4), (3, 2)])
def test_the_gap_is_what_the_effects_certify(qubits, rank, shots):
    rng = np.random.default_rng(shots + qubits)
    counts = plain.measure(random_state(rng, 2**qubits, rank), shots, rng)
    fit = fit_state(counts)
    effects = np.concatenate([plain.effects(name) for name in counts.names])
    assert np.linalg.eigvalsh(fit.state)[0] > -1e-14
    assert np.trace(fit.state) == pytest.approx(1)
    assert max(plain_gap(effects, counts.values.ravel(), fit.state), 0) == pytest.approx(
        fit.gap, abs=1e-6
    )
    assert fit.gap <= 0.01


def test_any_povms():
    rng = np.random.default_rng(0)
    povms = [[np.outer(v.conj(), v) for v in random_isometry(rng, n, 3)] for n in (3, 5, 9)]
    values = [rng.integers(0, 50, len(povm)) for povm in povms]
    fit = fit_state(Counts.from_povms(povms, values))
    assert plain_gap(np.concatenate(povms), np.concatenate(values), fit.state) <= 0.01


def test_poisson_counts_with_unequal_exposures():
    rho = random_state(np.random.default_rng(1), 4)
    times = {name: 1 + place % 5 for place, name in enumerate(plain.words("HVDR", 2))}
    table = {name: 1e4 * t * np.vdot(plain.projector(name), rho).real for name, t in times.items()}
    fit = fit_state(Counts(table, exposures=times))
    shares = np.array(list(table.values())) / sum(table.values())
    assert np.allclose(fit.state, rho, atol=1e-4)
    assert fit.log_likelihood == pytest.approx(np.array(list(table.values())) @ np.log(shares))


def test_settings_that_do_not_determine_the_state():
    for counts in {"ZZ": {"00": 60, "11": 40}}, {"HH": 60, "VV": 40}:
        fit = fit_state(counts)
        assert not fit.determined
        assert fit.state[0, 0].real == pytest.approx(0.6, abs=1e-4)
        with pytest.raises(InputError, match="do not determine"):
            np.asarray(fit)


@pytest.mark.parametrize(("shots", "fidelity"), [(3, 0.9), (30, 1), (1000, 0.99), (1000, 0.6)])
def test_sound_counts_are_rarely_flagged(shots, fidelity):
    rng = np.random.default_rng(shots)
    laws = plain.table(plain.white(plain.BELL, fidelity), 1)
    tables = ({s: rng.multinomial(shots, p) for s, p in laws.items()} for _ in range(25))
    p_values = np.array([fit_state(table).check.p_value for table in tables])
    assert p_values.min() > 1e-3
    assert (p_values < 0.05).sum() <= 4


def test_drift_is_flagged():
    rng = np.random.default_rng(2)
    early, late = (0.9 * plain.projector([1, 0, 0, r]) + 0.025 * np.eye(4) for r in (1, 0.8))
    table = plain.table(early, 2000, rng) | plain.table(late, 2000, rng, ["ZX", "ZY"])
    check = fit_state(table).check
    assert not check.passed
    assert "does not explain" in str(check)


def test_reversed_bits_are_refused():
    rng = np.random.default_rng(3)
    table = plain.table(random_state(rng, 4, 2), 500, rng)
    swapped = {name: row[[0, 2, 1, 3]] for name, row in table.items()}
    with pytest.raises(InputError, match="--reverse-bits"):
        fit_state(swapped)
    assert np.allclose(fit_state(Counts(swapped, reverse_bits=True)).state, fit_state(table).state)


def test_eight_qubits_are_refused():
    with pytest.raises(LimitError, match="128"):
        fit_state({"Z" * 8: {"0" * 8: 5}})
