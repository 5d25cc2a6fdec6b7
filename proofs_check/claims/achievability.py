"""KL-UCB on spectral outcomes: its finite-time bound and its constant."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import log

import numpy as np
from hypothesis import strategies as st

import quantumkinf as qk
from bandits import spectral
from proofs_check.cases import Case
from proofs_check.definition import Control, Evidence, claim
from proofs_check.estimates import Comparison, around, at_most, equal, sample_mean
from proofs_check.strategies import bandits
from quantumkinf.base.brackets import Bracket
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import spectral_laws

_SOURCE = "arXiv:2609.40339, "
#: Enough runs for the mean number of pulls to be close to normal.
_RUNS = 200
#: For each horizon, the least K_inf whose runs take no more than a few seconds in all.
_LEAST_K_INF = {10**6: 0.01, 10**8: 0.1, 10**10: 0.5}
#: A best mean closer than this to the top, as a share of the spectrum, has a huge multiplier.
_LEAST_ROOM = 0.01


def _pulls(case: Case, horizon: int) -> Array:
    """The simulated pulls, `(runs, arms)`."""
    results = spectral.simulate(
        case.arms, case.effect, ["kl-ucb"], horizon, _RUNS, case.seed, progress=False
    )
    return results["pulls"].values[0]


def _asymptote(arms: Array, effect: Array, horizon: int, tail: str) -> Array:
    best_mean = spectral_laws(arms, effect).best_mean
    return log(horizon) / np.maximum(qk.k_inf(arms, effect, best_mean).value, 1 / horizon)


@claim(
    statement="Under kl-ucb, each arm's expected pulls are below the finite-time bound.",
    source=_SOURCE + "Theorem 4",
    evidence=Evidence.STATISTICAL,
    control=Control("They are below the asymptote ln T / K_inf.", bounds=_asymptote),
    strategy=bandits(),
    draws=20,
)
def finite_time_bound(
    case: Case, bounds: Callable[..., Array] = spectral.pull_bounds
) -> Iterator[Comparison]:
    laws = spectral_laws(case.arms, case.effect)
    horizon = int(10 ** case.rng().uniform(2, 4))
    pulls = _pulls(case, horizon)
    ceilings = bounds(
        case.arms, case.effect, horizon, "exact" if len(laws.values) == 2 else "chernoff"
    )
    for arm in np.flatnonzero(laws.gaps):
        # Outcomes too rare to be sampled can still move the mean, which the one pull allows for.
        mean = sample_mean(pulls[:, arm]).widened(1)
        yield at_most(f"pulls in {horizon} rounds, and their bound", mean, around(ceilings[arm]))


def _threshold(horizon: float, pulls: Array | int, levels: int) -> Array:
    """g(T, n), written out so that a wrong one in the policy would show."""
    return log(horizon) + 2 * log(log(horizon)) + (levels - 1) / 2 * np.log(pulls) + log(levels)


@claim(
    statement="Under kl-ucb, pulls x K_inf / g(T, pulls) tends to 1: the two differ by a bounded "
    "amount while g grows with T.",
    source=_SOURCE + "Theorem 3",
    evidence=Evidence.STATISTICAL,
    control=Control("The same holds with D_inf for K_inf.", distance=qk.d_inf),
    strategy=bandits(st.integers(2, 4)),
    draws=8,
)
def pulls_approach_constant(
    case: Case, distance: Callable[..., Bracket] = qk.k_inf
) -> Iterator[Comparison]:
    values, _, means, gaps, best_mean = spectral_laws(case.arms, case.effect)
    room, width = values[-1] - best_mean, values[-1] - values[0]
    if not gaps[0] or room <= _LEAST_ROOM * width:
        return
    pair = replace(case, arms=case.arms[[0, int(means.argmax())]])
    tilted = qk.k_inf(case.rho, case.effect, best_mean)
    rate = distance(case.rho, case.effect, best_mean).value
    # By Wald's identity, the evidence at the last pull has mean E[N] · K_inf. It overshoots g by
    # at most one outcome's worth, and fitting the multiplier to the sample adds about ½.
    bounded = log(tilted.certificate.eigenvalues.max()) + 1
    for horizon in (horizon for horizon, least in _LEAST_K_INF.items() if tilted.value >= least):
        pulls = _pulls(pair, horizon)[:, 0]
        thresholds = _threshold(horizon, pulls, len(values))
        # By Pinsker's inequality the best arm's index is this close to its mean.
        optimism = width * np.sqrt(2 * _threshold(horizon, horizon, len(values)) / horizon)
        allowed = (bounded + tilted.multiplier * optimism * pulls.mean()) / thresholds.mean()
        ratios = 1 + (pulls * rate - thresholds) / thresholds.mean()
        yield equal(f"the ratio at T = {horizon:.0e}", sample_mean(ratios), around(1, allowed))
