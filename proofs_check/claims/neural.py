"""The steps in the analysis of EXPNeuralUCB's networks that numerics can reach."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from math import sqrt
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from bandits import qdn
from bandits.qdn.agents.neural.design import InverseDesign, KernelDesign
from proofs_check.definition import Control, Evidence, claim
from proofs_check.estimates import Comparison, around, at_most, below, bounded_sum, equal
from proofs_check.quantities import noise
from proofs_check.strategies import SEEDS
from quantumkinf.base.linear_algebra import Array

_SOURCE = "arXiv:2411.00316, "
#: The widths that are compared, and the number of random networks drawn at each.
_WIDTHS = (32, 512, 8192)
_NETWORKS = 300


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
    draws=2,
)
def linearisation_error(
    seed: int, radius: Callable[[int], float] = lambda width: width**-0.5
) -> Iterator[Comparison]:
    rng = np.random.default_rng(seed)
    errors = {m: _linearisation_errors(m, radius(m), rng) for m in _WIDTHS}
    for narrow, wide in pairwise(_WIDTHS):
        # A sign test, as a narrow network in which no ReLU flips has no error at all.
        share = bounded_sum(float(np.mean(errors[wide] < errors[narrow])), 1, _NETWORKS)
        yield below(f"1/2, and how often m = {wide} beats m = {narrow}", around(0.5), share)
