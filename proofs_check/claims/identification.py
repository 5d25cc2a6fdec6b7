"""Finding the best arm: the martingale, the error at a tie, and the lower bound on the shots."""

from collections.abc import Iterator
from math import exp

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import betaincinv, ndtri

import quantumkinf as qk
from bandits import spectral
from bandits.spectral.identification.martingale import GAINS, evidence_at, log_payoffs
from proofs_check.cases import Case
from proofs_check.definition import Control, Evidence, claim
from proofs_check.ensembles import random_povm
from proofs_check.estimates import (
    FALSE_ALARM,
    Comparison,
    Estimate,
    around,
    at_most,
    equal,
    sample_mean,
)
from proofs_check.quantities import noise
from proofs_check.strategies import bandits
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import basis_effects, spectral_laws
from quantumkinf.divergences.umegaki import kl_terms

_SOURCE = "docs/best-arm.md"
#: A large error rate, so that a few hundred runs can show an excess over it.
_DELTA, _RUNS, _BATCH, _JOBS = 0.2, 300, 100, 100
#: Gaps below this share of the spectrum have divergences that round-off hides.
_LEAST_GAP = 1e-3


def _capital(counts: Array, levels: Array, means: Array, hindsight: bool) -> float:
    payoffs, shots = log_payoffs(counts, levels)
    if hindsight:
        return exp((payoffs - shots[:, None] * np.log1p(np.outer(means, GAINS))).max(1).sum())
    return exp(evidence_at(payoffs, shots, means)[0])


@claim(
    statement="At the true means the capital starts at 1, and a further shot of any arm in any "
    "setting leaves its expectation unchanged.",
    source=_SOURCE,
    evidence=Evidence.ENUMERATION,
    control=Control("So it does with the bets that were best in hindsight.", hindsight=True),
    examples=[(2, 2, 0), (3, 3, 1), (6, 4, 2)],
    strategy=st.tuples(st.integers(1, 6), st.integers(2, 5), st.integers(0, 10**6)),
    draws=100,
)
def evidence_martingale(
    setting: tuple[int, int, int], hindsight: bool = False
) -> Iterator[Comparison]:
    parts, outcomes, seed = setting
    rng = np.random.default_rng(seed)
    laws, levels = rng.dirichlet(np.ones(outcomes), parts), rng.random((parts, outcomes))
    means = (laws * levels).sum(1)
    counts = rng.multinomial(rng.integers(0, 200, parts), laws).astype(float)
    error = noise(parts) * (1 + counts.sum())
    start = _capital(0 * counts, levels, means, hindsight)
    yield equal("the capital at the start, and 1", around(start, noise(len(GAINS))), around(1))
    now = _capital(counts, levels, means, hindsight)
    for part, shots in enumerate(np.eye(counts.size).reshape(parts, outcomes, *counts.shape)):
        after = laws[part] @ [_capital(counts + shot, levels, means, hindsight) for shot in shots]
        yield equal("the expected ratio of capitals, and 1", around(after / now, error), around(1))


def _chance(events: int, runs: int) -> Estimate:
    """A frequency, with Clopper and Pearson's interval at the level `FALSE_ALARM`."""
    lower = betaincinv(events, runs - events + 1, FALSE_ALARM) if events else 0.0
    upper = betaincinv(events + 1, runs - events, 1 - FALSE_ALARM) if events < runs else 1.0
    return Estimate(events / runs, lower, upper)


def _winners_of_z_test(mean: float, seed: int) -> int:
    passes = np.random.default_rng(seed).binomial(_BATCH, mean, (2, _RUNS, _JOBS // 2)).cumsum(-1)
    deviations = np.sqrt(2 * mean * (1 - mean) * _BATCH * np.arange(1, _JOBS // 2 + 1))
    return int((abs(passes[0] - passes[1]) > -ndtri(_DELTA / 2) * deviations).any(-1).sum())


@claim(
    statement="Between two equal sources, the rule ever names a winner with a chance of at most "
    "delta, though it looks after every job of spectral or of local measurements.",
    source=_SOURCE,
    evidence=Evidence.STATISTICAL,
    control=Control("So does a z-test at the level delta, repeated as often.", z_test=True),
    examples=[(0.9, False, 0), (0.9, True, 0)],
    strategy=st.tuples(st.floats(0.3, 0.99), st.booleans(), st.integers(0, 10**6)),
    draws=4,
)
def error_at_a_tie(setting: tuple[float, bool, int], z_test: bool = False) -> Iterator[Comparison]:
    fidelity, is_local, seed = setting
    target = np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2
    state = fidelity * target + (1 - fidelity) * (np.eye(4) - target) / 3
    if z_test:
        winners = _winners_of_z_test(fidelity, seed)
    else:
        results = spectral.identify(
            *([state, state], target, _DELTA, 0, _BATCH, _RUNS, seed, _BATCH * _JOBS),
            settings="pauli" if is_local else None,
            every_job=True,
            progress=False,
        )
        winners = int((results["chosen"] >= 0).sum())
    yield at_most(
        "the chance of naming a winner, and delta", _chance(winners, _RUNS), around(_DELTA)
    )


def _closest_tie(case: Case, best: int, rival: int, shares: Array) -> tuple[float, Array, Array]:
    """The least weighted K_inf of two arms to a common mean, and their witnesses there."""

    def tilted(mean: float) -> tuple[qk.KInf, qk.KInf]:
        lowered = qk.k_inf(case.arms[best], -case.effect, -mean)
        return lowered, qk.k_inf(case.arms[rival], case.effect, mean)

    def divergence(mean: float) -> float:
        return float(shares[[best, rival]] @ [each.value for each in tilted(mean)])

    low, high = spectral_laws(case.arms, case.effect).means[[rival, best]]
    found = minimize_scalar(divergence, bounds=(low, high), options={"xatol": 1e-7 * (high - low)})
    lowered, raised = tilted(found.x)
    return found.fun, lowered.witness, raised.witness


@claim(
    statement="However the shots are shared, and whatever is measured on single copies, some "
    "instance in which the best arm ties with another diverges by at most 1/T* a shot.",
    source=_SOURCE,
    control=Control("Some diverges by at most 0.9/T*.", factor=0.9),
    strategy=bandits(),
    draws=20,
)
def identification_converse(case: Case, factor: float = 1.0) -> Iterator[Comparison]:
    spectrum, rng = spectral_laws(case.arms, case.effect), case.rng()
    if np.sort(spectrum.gaps)[1] <= _LEAST_GAP * np.ptp(spectrum.values):
        return
    time, best = spectral.characteristic_time(case.arms, case.effect), int(spectrum.gaps.argmin())
    rivals: list[int] = np.flatnonzero(spectrum.gaps).tolist()
    measurements = [basis_effects(np.linalg.eigh(case.effect)[1])]
    measurements += [random_povm(rng, case.dimension, 2 * case.dimension) for _ in range(3)]
    for shares in time.weights, rng.dirichlet(np.ones(len(case.arms))):
        ties = {k: _closest_tie(case, best, k, shares) for k in rivals}
        rival = min(ties, key=lambda arm: ties[arm][0])
        information = 0.0
        for arm, witness in zip((best, rival), ties[rival][1:], strict=True):
            # A little of the true state keeps outcomes of round-off size from dividing by zero.
            states = np.array([case.arms[arm], witness + 1e-9 * (case.arms[arm] - witness)])
            laws = [qk.outcome_law(povm, states) for povm in measurements]
            information += shares[arm] * max(kl_terms(p, q + 1e-15).sum() for p, q in laws)
        found = around(information, 1e-5 * information)
        yield at_most("the divergence of a shot, and 1/T*", found, around(factor / time.lower))


@claim(
    statement="The rule needs at least kl(delta, 1 - delta) T* shots on average, and at delta = "
    "1e-100 at most 15% more.",
    source=_SOURCE,
    evidence=Evidence.STATISTICAL,
    control=Control("It needs at least 1.2 times that bound.", factor=1.2),
    strategy=bandits(),
    draws=10,
)
def shots_approach_bound(case: Case, factor: float = 1.0) -> Iterator[Comparison]:
    least = spectral.characteristic_time(case.arms, case.effect).least_shots(1e-100)
    if not 0 < least < 1e9:
        return
    results = spectral.identify(
        case.arms, case.effect, 1e-100, 0, 1, 40, case.seed, 10**12, progress=False
    )
    shots = sample_mean(results["shots"].values[0])
    yield at_most("the bound, and the mean shots", around(factor * least), shots)
    # The rule gives every arm the square root of the shots, which only a long run can afford.
    allowance = len(case.arms) * np.sqrt(least)
    yield at_most("the mean shots, and 1.15 bounds", shots, around(1.15 * least + allowance))
