import mpmath
import numpy as np
import pytest
from pytest import approx

import quantumkinf as qk
from quantumkinf.solver.classical import solve_law


def by_bisection(law, values, threshold):
    """The dual's maximum, in 40 digits."""
    with mpmath.workdps(40):
        total = mpmath.fsum(law)
        atoms = [(p / total, f - mpmath.mpf(threshold)) for p, f in zip(law, values, strict=True)]
        low, high = 0, 1 / max(excess for _, excess in atoms)
        for _ in range(120):
            middle = (low + high) / 2
            rising = sum(p * excess / (1 - middle * excess) for p, excess in atoms) < 0
            low, high = (middle, high) if rising else (low, middle)
        return float(sum(p * mpmath.log(1 - low * excess) for p, excess in atoms))


@pytest.mark.parametrize("seed", range(40))
def test_graded_laws_on_crowded_values(seed):
    rng = np.random.default_rng(seed)
    law = 10 ** -rng.uniform(0, 15, 5) * (rng.random(5) < 0.8) + np.eye(5)[rng.integers(1, 5)]
    law /= law.sum()
    values = 1 - np.sort([0, *10 ** -rng.uniform(0, 12, 3), 1])
    threshold = 1 - rng.uniform(0.05, 0.95) * (law @ (1 - values))
    found = qk.classical_k_inf(law, values, threshold)
    assert found.value == approx(by_bisection(law, values, threshold), rel=1e-10, abs=1e-14)
    assert found.upper - found.lower <= 1e-12
    assert found.witness.sum() == approx(1, abs=1e-12)
    assert found.witness @ values >= threshold - 1e-14


def test_a_large_stack_equals_its_rows():
    rng = np.random.default_rng(0)
    laws, values, thresholds = rng.dirichlet([0.3] * 4, 400), [0, 3, 1, 2], rng.uniform(0, 3.2, 400)
    expected = [
        qk.classical_k_inf(p, values, t).value for p, t in zip(laws, thresholds, strict=True)
    ]
    assert qk.classical_k_inf(laws, values, thresholds).value == approx(expected, rel=1e-13)


def test_a_value_of_probability_zero_counts():
    found = qk.classical_k_inf([1, 0], [0, 1], [0, 0.25, 1])
    assert found.value == approx([0, -np.log(0.75), np.inf])
    assert found.witness[1] == approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("law", "message"),
    [([0.5, 0.4], "sums to 0.9"), ([1.1, -0.1], "negative probability -0.1"), ([1], "shape")],
)
def test_what_is_no_law_is_refused(law, message):
    with pytest.raises(qk.InputError, match=message):
        qk.classical_k_inf(law, [0, 1], 0.7)


def test_a_threshold_within_round_off_of_the_mean_gives_nothing():
    """The best arm of a bandit is such a law. Its gap and its tilted mean can round differently."""
    law = [0.18181815596651216, 0.07272740793521339, 0.7272723053021337, 0.018182130796140714]
    values = [-0.9999999939308075, -0.9999999932765898, -7.444379557242087e-10, 0.0]
    assert solve_law(law, values, -0.2545455628506691, 0.0) == (0, np.inf)
    rng = np.random.default_rng(0)
    for law, values in zip(rng.dirichlet([1] * 4, 5000), -rng.random((5000, 4)), strict=True):
        assert solve_law(law.tolist(), values.tolist(), float(law @ values), 0.0)[0] < 1e-28
