"""Comparisons fail when they should, and the helpers behind the claims are right."""

from itertools import product
from math import comb, inf, nan

import numpy as np
import pytest
from scipy.special import rel_entr

from proofs_check.claims import symbolic
from proofs_check.claims.concentration import _chance_of_crossing, _types
from proofs_check.estimates import Estimate, around, at_most, below, equal, is_true, vanishes


@pytest.mark.parametrize(
    ("relation", "left", "margin"),
    [
        (at_most, 1.0, 1),
        (at_most, 1.5, 0),
        (at_most, 2.0, -1),
        (equal, 1.0, 1),
        (equal, 0.0, -1),
        (equal, 2.0, -1),
        (below, 0.0, 1),
        (below, 1.0, -1),
    ],
)
def test_margins_are_in_units_of_the_tolerance(relation, left, margin):
    assert relation("", around(left, 0.25), around(1, 0.25)).margin == margin


@pytest.mark.parametrize("relation", [at_most, equal, below])
def test_nan_fails_every_relation(relation):
    for left, right in [(nan, 1), (1, nan)]:
        comparison = relation("", around(left, 0.1), around(right, 0.1))
        assert comparison.is_decisive
        assert not comparison.holds


def test_infinities_compare_as_numbers():
    assert equal("", around(inf), around(inf)).holds
    assert at_most("", around(1, 0.1), around(inf)).holds
    assert not equal("", around(1, 0.1), around(inf)).holds
    assert not at_most("", around(inf), around(1, 0.1)).holds


def test_an_unbounded_interval_is_no_evidence():
    assert not at_most("", around(5), Estimate(1, 0, inf)).is_decisive
    assert not below("", around(0), Estimate(inf, 0, inf)).is_decisive


def test_exact_statements():
    assert is_true("", True).holds
    assert not is_true("", False).holds
    assert not below("", around(1), around(1)).holds
    assert not vanishes("", np.array([0, 1e-3j]), 1e-6).holds


def test_sympy_does_not_call_everything_zero():
    assert symbolic.is_zero(symbolic.RHO.trace() - 1)
    assert not symbolic.is_zero(symbolic.solution().k_inf)


def test_every_type_is_listed_once():
    types = _types(4, 7)
    assert len(np.unique(types, axis=0)) == len(types) == comb(10, 3)
    assert (types.sum(-1) == 7).all()
    assert types.min() == 0


def test_the_chance_of_crossing_against_every_sequence():
    law, radii = np.array([0.2, 0.3, 0.5]), np.linspace(1.5, 2, 6)
    expected = 0
    for outcomes in map(list, product(range(3), repeat=6)):
        counts = np.eye(3)[outcomes].cumsum(0)
        divergences = rel_entr(counts, np.arange(1, 7)[:, None] * law).sum(-1)
        expected += law[outcomes].prod() * (divergences >= radii).any()
    assert 0.1 < expected < 0.9
    assert _chance_of_crossing(law, radii) == pytest.approx(expected, abs=1e-14)
