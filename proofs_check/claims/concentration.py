"""The confidence sets of KL-UCB: their threshold, their coverage and the index."""

from collections.abc import Iterator
from itertools import combinations
from math import log

import numpy as np
from hypothesis import strategies as st
from scipy.special import gammaln, rel_entr, xlogy

import quantumkinf as qk
from bandits import spectral
from proofs_check.definition import Control, Evidence, claim
from proofs_check.estimates import Comparison, around, at_most, equal
from proofs_check.quantities import LOG_RANGE, noise
from quantumkinf.base.linear_algebra import Array

_SOURCE = "arXiv:2609.40339, "
#: For each number of levels, the most pulls whose types are all enumerated.
_MOST_PULLS = {2: 400, 3: 60, 4: 25, 5: 15, 6: 12}


def _types(levels: int, pulls: int) -> Array:
    """Every way to split `pulls` among `levels`, by stars and bars."""
    bars = np.array(list(combinations(range(pulls + levels - 1), levels - 1)))
    return np.diff(bars, prepend=-1, append=pulls + levels - 1) - 1


def _sizes(levels: int) -> st.SearchStrategy[tuple[int, int]]:
    return st.tuples(st.just(levels), st.integers(1, _MOST_PULLS[levels]))


@claim(
    statement="On L levels, the KT mixture's log-likelihood of any n outcomes is within "
    "(L - 1)/2 ln n + ln L of the best law's, with equality at n = 1.",
    source=_SOURCE + "Lemma 3",
    evidence=Evidence.ENUMERATION,
    control=Control("It is within (L - 1)/2 ln n + (ln L)/2.", discount=0.5),
    examples=[(levels, pulls) for levels, most in _MOST_PULLS.items() for pulls in (1, 2, most)],
    strategy=st.sampled_from(list(_MOST_PULLS)).flatmap(_sizes),
    draws=100,
)
def kt_redundancy(size: tuple[int, int], discount: float = 0.0) -> Iterator[Comparison]:
    levels, pulls = size
    counts = _types(levels, pulls)
    mixture = (gammaln(counts + 0.5) - gammaln(0.5)).sum(-1)
    mixture += gammaln(levels / 2) - gammaln(pulls + levels / 2)
    worst = (xlogy(counts, counts / pulls).sum(-1) - mixture).max()
    bound = spectral.kt_redundancy(pulls, levels) - discount * log(levels)
    relation = equal if pulls == 1 else at_most
    error = noise(levels) * (1 + gammaln(pulls + levels))
    yield relation(
        "the worst type's redundancy, and the bound", around(worst, error), around(bound)
    )


def _chance_of_crossing(law: Array, radii: Array) -> float:
    """P(n · KL(q̂ₙ‖law) ≥ radii[n − 1] for some n), by carrying each type's mass forward."""
    free = len(law) - 1
    mass, crossed = np.ones((1,) * free), 0.0
    for pulls, radius in enumerate(radii, start=1):
        # An outcome on the last level changes none of the other counts, which index the mass.
        padded = np.pad(mass, (0, 1))
        mass = law[-1] * padded + sum(law[i] * np.roll(padded, 1, i) for i in range(free))
        counts = np.indices(mass.shape).reshape(free, -1).T
        counts = np.column_stack([counts, (pulls - counts.sum(-1)).clip(0)])
        out = (rel_entr(counts, pulls * law).sum(-1) >= radius).reshape(mass.shape)
        crossed += mass[out].sum()
        mass[out] = 0
    return crossed


@claim(
    statement="The chance that the true law is ever outside the confidence set of round t, after "
    "any number of pulls, is at most 1/(t ln^2 t).",
    source=_SOURCE + "Theorem 4",
    evidence=Evidence.ENUMERATION,
    control=Control("So it is with the threshold ln t + ln ln t.", policy="kl-ucb-log"),
    examples=[((1, 1), 1000), ((1, 3, 6), 10**6)],
    strategy=st.tuples(
        st.lists(st.integers(1, 100), min_size=2, max_size=4).map(tuple),
        st.integers(1, 20).map(lambda power: 3**power),
    ),
    draws=40,
)
def time_uniform_coverage(
    setting: tuple[tuple[int, ...], int], policy: str = "kl-ucb"
) -> Iterator[Comparison]:
    weights, time = setting
    law, pulls = np.array(weights) / sum(weights), np.arange(_MOST_PULLS[len(weights)]) + 1
    chance = _chance_of_crossing(law, spectral.exploration_threshold(time, pulls, len(law), policy))
    yield at_most(
        "the chance of crossing, and its bound",
        around(chance, chance * noise(len(pulls))),
        around(1 / (time * log(time) ** 2)),
    )


@claim(
    statement="The KL-UCB index is the mean at which pulls x K_inf of the empirical law equals the "
    "threshold.",
    source=_SOURCE + "Section V",
    control=Control("It is where the mean's Bernoulli divergence does.", mean_only=True),
    examples=[((3, 5, 2), 4.0)],
    strategy=st.tuples(
        st.lists(st.integers(0, 1000), min_size=2, max_size=8).map(tuple), st.floats(1e-3, 50)
    ),
    draws=200,
)
def index_inverts_k_inf(
    setting: tuple[tuple[int, ...], float], mean_only: bool = False
) -> Iterator[Comparison]:
    counts, radius = np.array(setting[0]), setting[1]
    values, pulls = np.linspace(0, 1, len(counts)), counts.sum()
    index = spectral.kl_ucb_index(counts, values, radius)
    tolerance = noise(len(counts))
    if index > 1 - 2 * tolerance:
        return
    law = counts / pulls
    if mean_only:
        law, values = np.array([1 - law @ values, law @ values]), np.array([0.0, 1.0])
    k_inf = qk.k_inf(np.diag(law), np.diag(values), index).value
    error = tolerance * (LOG_RANGE + 2 / (1 - index))
    yield equal("K_inf at the index, and g/n", around(k_inf, error), around(radius / pulls))
