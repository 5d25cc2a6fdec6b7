"""EXPNeuralUCB's choice of path, and its regret."""

from collections.abc import Iterator
from copy import deepcopy
from math import log, sqrt

import numpy as np
from hypothesis import strategies as st

from bandits import qdn
from proofs_check.definition import Control, Evidence, claim
from proofs_check.estimates import Comparison, around, at_most, bounded_sum, equal, vanishes
from proofs_check.quantities import noise
from proofs_check.strategies import SEEDS
from quantumkinf.base.linear_algebra import Array

_SOURCE = "arXiv:2411.00316, "
#: The number of sequences to enumerate grows exponentially in the slots.
_ENUMERATED_SLOTS = 3
#: The paper's horizon, and one eight times shorter. Runs are few because each takes seconds.
_HORIZONS = (500, 4000)
_RUNS = 2


def _law(selector: qdn.Exp3) -> Array:
    return selector.law(np.ones(len(selector.scores), bool), lambda path: 0.0)


def _expected_scores(selector: qdn.Exp3, successes: Array, weighted: bool) -> Array:
    """E[S] over every sequence of paths and outcomes, given each slot's chances of success."""
    if not len(successes):
        return selector.scores
    law, expected = _law(selector), np.zeros(len(selector.scores))
    for path, success in np.ndindex(len(law), 2):
        branch = deepcopy(selector)
        branch.update(path, law if weighted else np.ones(len(law)), bool(success))
        chance = law[path] * (successes[0, path] if success else 1 - successes[0, path])
        expected += chance * _expected_scores(branch, successes[1:], weighted)
    return expected


@claim(
    statement="Each path's score is an unbiased estimate of its total reward.",
    source=_SOURCE + "Eq. 9",
    evidence=Evidence.ENUMERATION,
    control=Control("So is its plain count of successes.", weighted=False),
    examples=[(2, 0)],
    strategy=st.tuples(st.integers(2, 4), SEEDS),
    draws=30,
)
def unbiased_scores(setting: tuple[int, int], weighted: bool = True) -> Iterator[Comparison]:
    paths, rng = setting[0], np.random.default_rng(setting[1])
    successes = rng.random((_ENUMERATED_SLOTS, paths))
    successes[np.arange(_ENUMERATED_SLOTS), rng.integers(paths, size=_ENUMERATED_SLOTS)] = 0
    selector = qdn.Exp3(paths, _ENUMERATED_SLOTS, rng.uniform(0, 2), rng.uniform(0.01, 1))
    bias = _expected_scores(selector, successes, weighted) - successes.sum(0)
    yield vanishes("the bias", bias, _ENUMERATED_SLOTS * noise(paths))


@claim(
    statement="The sampling rule is a probability law that gives each path at least beta/R, and "
    "the rest in proportion to exp(eta S).",
    source=_SOURCE + "Eq. 10",
    control=Control("It gives each path at least beta.", shared=False),
    examples=[((0.0, 50.0, 3.0), 1.0, 0.25)],
    strategy=st.tuples(
        st.lists(st.floats(0, 1e9), min_size=1, max_size=12).map(tuple),
        st.floats(0, 10),
        st.floats(0, 1),
    ),
    draws=200,
)
def exploration_floor(
    setting: tuple[tuple[float, ...], float, float], shared: bool = True
) -> Iterator[Comparison]:
    scores, learning_rate, exploration = np.array(setting[0]), *setting[1:]
    selector = qdn.Exp3(len(scores), 1, learning_rate, exploration)
    selector.scores = scores
    law, tolerance = _law(selector), noise(len(scores))
    floor = exploration / (len(scores) if shared else 1)
    yield equal("the total probability", around(law.sum(), tolerance), around(1))
    yield at_most(
        "the floor, and the least probability", around(floor), around(law.min(), tolerance)
    )
    expected = (law.max() - floor) * np.exp(learning_rate * (scores - scores.max()))
    yield vanishes("the part above the floor, less its formula", law - floor - expected, tolerance)


@claim(
    statement="The regret of exp-neural-ucb grows no faster than T^(3/4) sqrt(ln T), and stays "
    "below ln R/eta + eta R T + beta T.",
    source=_SOURCE + "Theorem 1 and Eq. 18",
    evidence=Evidence.STATISTICAL,
    control=Control("So does that of g-neural-ucb, which ignores attacks.", agent="g-neural-ucb"),
    examples=[("adaptive", 0)],
    strategy=st.tuples(st.sampled_from(["all-busy", "all-idle", "half-half", "adaptive"]), SEEDS),
    draws=2,
)
def regret_growth(setting: tuple[str, int], agent: str = "exp-neural-ucb") -> Iterator[Comparison]:
    scenario, seed = setting
    scaled = []
    for horizon in _HORIZONS:
        results = qdn.simulate(scenario, [agent], _RUNS, seed, horizon=horizon, progress=False)
        regret = bounded_sum(results["regret"].values[0, :, -1].mean(), horizon, _RUNS)
        growth = horizon**0.75 * sqrt(log(horizon))
        scaled.append(regret.times(1 / growth))
    yield at_most("regret over its rate, at the long horizon and the short", *reversed(scaled))
    # At the short horizon this bound is above the whole reward, and so says nothing.
    paths = results.sizes["path"]
    bound = (log(paths) + paths) * sqrt(horizon) + growth
    yield at_most(f"regret at T = {horizon}, and its bound", regret, around(bound))
