"""The steps of the analysis of EXPNeuralUCB that numerics can reach."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from bandits import qdn
from bandits.qdn.neural.design import InverseDesign, KernelDesign
from proofs_check.claim import Control, Evidence, claim
from proofs_check.estimates import (
    Comparison,
    around,
    at_most,
    below,
    bounded_sum,
    equal,
    sample_mean,
    vanishes,
)
from proofs_check.quantities import noise
from proofs_check.strategies import SEEDS
from quantumkinf.arrays import Array

_SOURCE = "arXiv:2411.00316, "
_ENUMERATED_SLOTS = 3
_WIDTHS = (16, 256, 4096)
_NETWORKS = 40
_HORIZONS = (250, 1000, 4000)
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
    law, blur = _law(selector), noise(len(scores))
    floor = exploration / (len(scores) if shared else 1)
    yield equal("the total probability", around(law.sum(), blur), around(1))
    yield at_most("the floor, and the least probability", around(floor), around(law.min(), blur))
    expected = (law.max() - floor) * np.exp(learning_rate * (scores - scores.max()))
    yield vanishes("the part above the floor, less its formula", law - floor - expected, blur)


class _Training(NamedTuple):
    width: int
    depth: int
    slots: int
    regularisation: float
    seed: int


def _unit_inputs(rng: Generator, count: int) -> Array:
    inputs = rng.random((count, 3))
    return inputs / np.linalg.norm(inputs, axis=-1, keepdims=True)


@claim(
    statement="The squared bonuses, capped at 1, sum to at most 2 ln det(V/lambda); so the "
    "bonuses of T slots sum to at most the root of T times that.",
    source=_SOURCE + "Lemma 4",
    control=Control("The squares sum to at most ln det(V/lambda).", factor=1),
    examples=[_Training(16, 2, 100, 1.0, 0)],
    strategy=st.builds(
        _Training,
        st.sampled_from([4, 8, 16]),
        st.integers(2, 3),
        st.integers(1, 150),
        st.sampled_from([1.0, 0.1, 10.0]),
        SEEDS,
    ),
    draws=30,
)
def elliptical_potential(training: _Training, factor: int = 2) -> Iterator[Comparison]:
    width, depth, slots, regularisation, seed = training
    rng = np.random.default_rng(seed)
    network, arms = qdn.Perceptron(3, width, depth, rng), _unit_inputs(rng, 20)
    designs = [form(network, regularisation) for form in (InverseDesign, KernelDesign)]
    squares, features = np.empty((len(designs), slots)), []
    for slot in range(slots):
        variances = np.array([design.variances(arms) for design in designs])
        arm = variances[0].argmax()  # The largest bonus is the hardest choice for the bound.
        squares[:, slot] = variances[:, arm]
        features.append(network.gradient(arms[arm]) / sqrt(width * regularisation))
        for design in designs:
            design.add(arms[arm])
        network.weights += 0.01 / sqrt(width) * rng.normal(size=network.weights.shape)
    spectrum = np.linalg.svd(np.array(features), compute_uv=False) ** 2
    # A solve with V loses its condition number, once in each slot.
    potential = around(np.log1p(spectrum).sum(), slots * noise(width) * (1 + spectrum[0]))
    for row in squares:
        yield equal("the sum of ln(1 + square), and ln det", around(np.log1p(row).sum()), potential)
        total = around(np.minimum(row, 1).sum())
        yield at_most("the capped squares, and their bound", total, potential.times(factor))


def _linearisation_errors(width: int, radius: float, rng: Generator) -> Array:
    """For each of several networks, the largest |f(θ) − ⟨g(θ⁰), θ − θ⁰⟩| over some inputs."""
    errors = np.empty(_NETWORKS)
    for index in range(_NETWORKS):
        network, inputs = qdn.Perceptron(3, width, 2, rng), _unit_inputs(rng, 12)
        gradients = network.gradient(inputs)
        # The step that training would take towards random targets.
        step = rng.random(len(inputs)) @ gradients
        step *= radius / np.linalg.norm(step)
        network.weights += step.reshape(network.weights.shape)
        errors[index] = abs(network.output(inputs) - gradients @ step).max()
    return errors


@claim(
    statement="Within a distance 1/sqrt(m) of its first weights, a network of width m is ever "
    "closer to its linearisation as m grows.",
    source=_SOURCE + "Lemma 1",
    evidence=Evidence.STATISTICAL,
    control=Control("So it is within a fixed distance.", radius=lambda width: 1.0),
    examples=[0],
    strategy=SEEDS,
    draws=5,
)
def linearisation_error(
    seed: int, radius: Callable[[int], float] = lambda width: width**-0.5
) -> Iterator[Comparison]:
    rng = np.random.default_rng(seed)
    errors = {m: np.log(_linearisation_errors(m, radius(m), rng)) for m in _WIDTHS}
    for narrow, wide in pairwise(_WIDTHS):
        change = sample_mean(errors[wide] - errors[narrow])
        yield below(f"the change in ln(error) from m = {narrow} to {wide}", change, around(0))


@claim(
    statement="The regret of exp-neural-ucb stays below ln R/eta + eta R T + beta T, which grows "
    "as T^(3/4) sqrt(ln T).",
    source=_SOURCE + "Theorem 1 and Eq. 18",
    evidence=Evidence.STATISTICAL,
    control=Control("So does that of g-neural-ucb, which ignores attacks.", agent="g-neural-ucb"),
    examples=[("adaptive", 0)],
    strategy=st.tuples(st.sampled_from(["all-busy", "all-idle", "half-half", "adaptive"]), SEEDS),
    draws=2,
)
def regret_growth(setting: tuple[str, int], agent: str = "exp-neural-ucb") -> Iterator[Comparison]:
    scenario, seed = setting
    for horizon in _HORIZONS:
        results = qdn.simulate(scenario, [agent], _RUNS, seed, horizon=horizon, progress=False)
        paths, regret = results.sizes["path"], results["regret"].values[0, :, -1].mean()
        bound = (log(paths) + paths) * sqrt(horizon) + horizon**0.75 * sqrt(log(horizon))
        yield at_most(
            f"regret at T = {horizon}", bounded_sum(regret, horizon, _RUNS), around(bound)
        )
