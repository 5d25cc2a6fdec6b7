import json

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import rel_entr

from quantumkinf import Counts, InputError, PauliMeans, estimate_constants, regret_constants
from quantumkinf.base.linear_algebra import random_state
from quantumkinf.counts.intervals import Interval, printed_estimate
from tests.counts import plain
from tests.counts.plain import BELL, white

UP = np.diag([1.0, 0.0])
QUBITS = [np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([0.95, 0.05])]
STABILISERS = ["XX", "YY", "ZZ"]


def kl(p, q):
    return rel_entr([p, 1 - p], [q, 1 - q]).sum()


def holds(interval, value):
    return interval.low <= value <= interval.high


@pytest.mark.parametrize(("successes", "shots"), [(20, 20), (17, 20), (950, 1000)])
def test_one_binomial_gets_the_mid_p_interval(successes, shots):
    def end(tail):
        def excess(p):
            law = stats.binom(shots, p)
            return law.sf(successes) + law.pmf(successes) / 2 - tail

        return optimize.brentq(excess, 0, 1) if excess(1) > 0 else 1

    counts = {"Z": [successes, shots - successes]}
    low, high = estimate_constants([counts], UP).arms[0].mean_interval
    # With 1000 draws, the 2.5% quantile is found to about ±0.5% in probability.
    assert end(0.01) <= low <= end(0.04)
    assert end(0.96) <= high <= end(0.99)


def test_expected_counts_give_the_constants_of_the_states():
    rng = np.random.default_rng(0)
    states = [random_state(rng, 4) for _ in range(3)]
    effect = 100 * np.eye(4) + 3 * random_state(rng, 4)
    found = estimate_constants([plain.table(rho, 1e5) for rho in states], effect)
    exact = regret_constants(states, effect)
    for name in "single_copy", "memory_floor":
        assert getattr(found, name) == pytest.approx(getattr(exact, name), rel=1e-5)
        assert holds(getattr(found, f"{name}_interval"), getattr(exact, name))
    for estimate, arm in zip(found.arms, exact.arms, strict=True):
        assert estimate[1:5] == pytest.approx(arm[1:5], rel=1e-5)
    assert set(exact.to_dict()) <= set(json.loads(found.to_json()))
    assert set(exact.arms[0]._fields) <= set(found.arms[0]._fields)


def test_large_counts_agree_with_the_delta_method():
    found = estimate_constants([plain.table(rho, 1e6) for rho in QUBITS], UP)
    # K = kl(p, q) has ∂K/∂p = ln(p(1 − q)/(q(1 − p))) and ∂K/∂q = (q − p)/(q(1 − q)).
    error = np.hypot(np.log(0.05 / 0.95) * 0.5, 0.45 / np.sqrt(0.95 * 0.05)) / 1000
    ends = kl(0.5, 0.95) + np.array([-1.96, 1.96]) * error
    assert found.arms[0].k_inf_interval == pytest.approx(ends, abs=0.3 * error)


@pytest.mark.parametrize(
    ("fidelities", "shots"), [((0.99, 0.9), 100), ((0.95, 0.94), 1000), ((0.9, 0.6), 20)]
)
def test_coverage(fidelities, shots):
    """A quick version of benchmarks/coverage.py. Under 88 of 100 has probability 0.002 at 95%."""
    rng = np.random.default_rng(shots)
    best, worse = fidelities
    laws = [plain.table(white(BELL, f), 1, settings=STABILISERS) for f in fidelities]
    covered = np.zeros(3)
    for seed in range(100):
        arms = [{name: rng.multinomial(shots, p) for name, p in law.items()} for law in laws]
        found = estimate_constants(arms, BELL, seed=seed)
        covered += [
            holds(found.arms[0].mean_interval, best),
            holds(found.arms[1].k_inf_interval, kl(worse, best)),
            holds(found.single_copy_interval, (best - worse) / kl(worse, best)),
        ]
    assert covered.min() >= 88


def test_a_tie_that_is_not_excluded_leaves_no_upper_end():
    for other in [900, 100], [895, 105]:
        found = estimate_constants([{"Z": [900, 100]}, {"Z": other}], UP)
        assert 0 < found.single_copy_interval.low < found.single_copy_interval.high == np.inf
        assert "tie" in str(found)
    assert estimate_constants([QUBITS[1], QUBITS[1]], UP).single_copy_interval == (0, 0)


def test_settings_that_span_only_the_projectors_leave_d_inf_open():
    arms = [plain.table(white(BELL, f), 900, settings=STABILISERS) for f in (0.95, 0.8)]
    found = estimate_constants(arms, BELL)
    assert found.arms[1].k_inf == pytest.approx(kl(0.8, 0.95))
    assert (found.arms[1].d_inf, found.memory_floor, found.memory_floor_interval) == (None,) * 3
    with pytest.raises(InputError, match=r"arm 0: .* span the effect.* YY"):
        estimate_constants([plain.table(BELL, 9, settings=["XX", "ZZ"])], BELL)
    with pytest.raises(InputError, match="span a spectral projector"):
        estimate_constants([plain.table(BELL, 9, settings=["XX", "ZZ"])], "XX + ZZ")


def test_a_linear_estimate_outside_the_spectrum_is_clipped():
    target = plain.projector([np.cos(np.pi / 8), np.sin(np.pi / 8)])
    lucky = {"X": [20, 0], "Y": [10, 10], "Z": [19, 1]}
    found = estimate_constants([lucky, plain.table(np.eye(2) / 2, 20)], target)
    assert Counts(lucky).mean(target) > 1
    assert (found.best_mean, found.single_copy) == pytest.approx((1, 0))
    assert "best possible" in str(found)


def test_poisson_counts_match_the_binomial_that_they_imply():
    poisson = estimate_constants([Counts({"H": 1900, "V": 50}, exposures=[2, 1])], UP).arms[0]
    share = stats.beta(1900.5, 50.5).ppf([0.025, 0.975])
    assert poisson.mean == pytest.approx(0.95)
    assert poisson.mean_interval == pytest.approx(share / (2 - share), abs=0.002)


def test_pauli_means_with_standard_errors():
    means = PauliMeans({"XX": 0.9, "YY": -0.92, "ZZ": 0.95}, {"XX": 0.03, "YY": 0.04, "ZZ": 0})
    arm = estimate_constants([means], BELL).arms[0]
    error = 0.05 / 4
    assert arm.mean_interval == pytest.approx(
        0.9425 + np.array([-1.96, 1.96]) * error, abs=0.3 * error
    )
    with pytest.raises(InputError, match="mean of XY is missing"):
        estimate_constants([means], "XY")
    with pytest.raises(InputError, match="YY needs a standard error"):
        PauliMeans({"XX": 0.9, "YY": 0.1}, {"XX": 0.1})


def test_a_rounded_effect_behaves_as_the_exact_one():
    rng = np.random.default_rng(1)
    target = random_state(rng, 4, 1)
    arms = [plain.table(white(target, f), 500, rng) for f in (0.95, 0.7)]
    exact, rounded = (estimate_constants(arms, effect) for effect in (target, target.round(5)))
    assert rounded.single_copy_interval == pytest.approx(exact.single_copy_interval, rel=1e-3)


@pytest.mark.parametrize(
    ("value", "ends", "texts"),
    [
        (0.99352, (0.98921, 0.99783), ("0.994", "[0.989, 0.998]")),
        (1234.5, (1100, 1411), ("1230", "[1100, 1420]")),
        (0.0, (0.0, 0.0123), ("0", "[0, 0.013]")),
        (np.inf, (31.4, np.inf), ("inf", "[31, inf]")),
        (2.5e-6, (1.1e-6, 4.4e-6), ("2.5e-06", "[1.1e-06, 4.4e-06]")),
        (-1.13724, (-1.1391, -1.1352), ("-1.1372", "[-1.1391, -1.1352]")),
    ],
)
def test_only_supported_digits_are_printed(value, ends, texts):
    assert printed_estimate(value, Interval(*ends)) == texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([{"Z": [1, 2]}], BELL), "dimension"),
        (([{"Z": [1, 2]}], np.eye(2)), "identity"),
        (([{"Z": [1, 2]}], UP, 95), "confidence"),
        (({"Z": {"0": 1, "1": 2}}, UP), "for just one"),
        (([], UP), "empty"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        estimate_constants(*arguments)
