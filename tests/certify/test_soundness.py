"""Enclosures hold the oracle's value, whatever the untrusted guesses are."""

import numpy as np
import pytest
from flint import acb_mat

from quantumkinf import ConvergenceError, certify
from quantumkinf.certify import balls, exact
from quantumkinf.solver import newton
from tests.certify import oracle

QUANTITIES = "relative_entropy", "measured_relative_entropy", "k_inf", "d_inf"
MILD = "generic", "repeated", "nearly repeated"


def attempt(quantity, rng, size, kind, other_kind):
    """An enclosure on a random problem, and the true value."""
    given = oracle.random_matrix(rng, size, kind)
    other = oracle.random_matrix(rng, size, other_kind)
    rho = oracle.state(given, certify.relative_entropy(given, given).notes)
    if quantity == "k_inf":
        mean, top = np.vdot(given, other).real, np.linalg.eigvalsh(other)[-1]
        threshold = mean + rng.uniform(0.01, 0.99) * (top - mean)
        value = oracle.k_inf(rho, oracle.hermitian(other), oracle.mp.mpf(threshold))
        return certify.k_inf(given, other, threshold), value
    point = oracle.state(other, certify.relative_entropy(other, other).notes)
    if quantity == "relative_entropy":
        return certify.relative_entropy(given, other), oracle.relative_entropy(rho, point)
    if quantity == "d_inf":
        effect, value = oracle.planted_effect(rho, point)
        return certify.d_inf(given, effect, 0), value
    sigma, value = oracle.planted_sigma(rho, point)
    return certify.measured_relative_entropy(given, sigma), value


@pytest.mark.parametrize("kind", oracle.SPECTRA)
@pytest.mark.parametrize("quantity", QUANTITIES)
def test_narrow_around_the_true_value(quantity, kind):
    rng = np.random.default_rng(1)
    others = {
        "relative_entropy": (*MILD, "graded"),
        "k_inf": ("generic", "pure", "low rank", "graded"),
    }.get(quantity, ("generic", "generic", "generic"))
    for size, other_kind in enumerate(others, start=2):
        found, value = attempt(quantity, rng, size, kind, other_kind)
        assert oracle.holds(found, value)
        assert found.upper - found.lower < 1e-11


@pytest.mark.parametrize("kind", oracle.SPECTRA)
@pytest.mark.parametrize("quantity", ["relative_entropy", "measured_relative_entropy", "d_inf"])
def test_a_nearly_degenerate_optimiser(quantity, kind):
    found, value = attempt(quantity, np.random.default_rng(2), 3, "generic", kind)
    assert oracle.holds(found, value)


@pytest.mark.parametrize("noise", [1e-9, 1e-4, 0.1, 3])
@pytest.mark.parametrize("quantity", ["measured_relative_entropy", "d_inf"])
def test_a_wrong_solver_costs_only_width(monkeypatch, quantity, noise):
    rng, solve = np.random.default_rng(3), newton.solve

    def spoilt(problem, **options):
        parts = solve(problem, **options)
        return type(parts)(*(p * np.exp(noise * rng.normal(size=p.shape)) for p in parts))

    monkeypatch.setattr(newton, "solve", spoilt)
    attempts = [attempt(quantity, rng, 3, kind, "generic") for kind in oracle.SPECTRA]
    assert all(oracle.holds(found, value) for found, value in attempts)
    assert max(found.upper - found.lower for found, _ in attempts) > noise / 1000


@pytest.mark.parametrize("quantity", ["measured_relative_entropy", "d_inf"])
def test_a_solver_that_gives_up_leaves_finite_bounds(monkeypatch, quantity):
    def give_up(problem, **options):
        raise ConvergenceError

    monkeypatch.setattr(newton, "solve", give_up)
    found, value = attempt(quantity, np.random.default_rng(4), 3, "pure", "generic")
    assert 0 < found.lower < value < found.upper < np.inf


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_wrong_eigenvectors_cost_only_width(monkeypatch, quantity):
    """At full precision, a forgotten error term would hide in the last rounding. Here it cannot."""
    rng, eigenvectors = np.random.default_rng(5), balls._rough_eigenvectors

    def spoilt(matrix):
        return eigenvectors(matrix) + acb_mat((1e-4 * rng.normal(size=(3, 3))).tolist())

    monkeypatch.setattr(balls, "_rough_eigenvectors", spoilt)
    monkeypatch.setattr(exact, "_RESOLUTION", 0)
    for kind in MILD * 2:
        found, value = attempt(quantity, rng, 3, kind, "generic")
        assert oracle.holds(found, value)
        assert 1e-9 < found.upper - found.lower < 0.1
