"""The problem, and the best point that a given eigenbasis allows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array, dagger, diagonal, squared_modulus
from quantumkinf.matrix_log import log_differences
from quantumkinf.newton.balance import balance

#: The last ε. It costs d · ε of width, and leaves the slack that absorbs round-off in the bound.
LAST_BARRIER = 1e-14
#: Stands in for ε = 0.
NO_BARRIER = 1e-60

Eigensolver = Callable[[Array], tuple[Array, Array]]


class Problem(NamedTuple):
    """A stack of n problems, each written in the eigenbasis of its W."""

    factor: Array  #: (n, d, r), with ρ = factor · factor†
    spectrum: Array  #: (n, d), the eigenvalues of ρ
    weights: Array  #: (n, d), the eigenvalues of W
    unit_trace: bool = False  #: whether X must be a state too
    #: LAPACK's serves for weights that span up to some 25 digits.
    eigh: Eigensolver = np.linalg.eigh

    def pick(self, rows: Array | slice) -> "Problem":
        return Problem(self.factor[rows], self.spectrum[rows], self.weights[rows], *self[3:])

    def diagonals(self, basis: Array) -> tuple[Array, Array]:
        """The diagonals of ρ and of W in `basis`, as sums of positive terms."""
        populations = squared_modulus(dagger(basis) @ self.factor).sum(-1)
        return populations, (self.weights[:, None] @ squared_modulus(basis))[:, 0]


class Iterate(NamedTuple):
    """X by its eigenvectors, and the data written in them.

    The optimum has Dln_X[ρ + εI] = B, where the `target` B is `shift` · I + `scale` · W.
    """

    basis: Array
    rho: Array
    weights: Array
    eigenvalues: Array
    target: Array
    shift: Array
    scale: Array
    violation: Array  #: Tr XW − Tr X, where the two must be equal
    merit: Array  #: Tr (ρ + εI) ln X, or −inf where no feasible X has this basis
    feasible_merit: Array  #: of the best X in this basis that has no violation

    def pick(self, rows: Array) -> "Iterate":
        return Iterate(*(field[rows] for field in self))

    def overwrite(self, rows: Array, other: "Iterate") -> None:
        for field, replacement in zip(self, other, strict=True):
            field[rows] = replacement


def best_in_basis(
    problem: Problem, basis: Array, barrier: Array, expected: Array | None = None
) -> Iterate:
    """The optimal X with eigenvectors `basis`, for ρ + εI with ε = `barrier`."""
    # ρ is built from its factor, so that tiny populations keep their digits.
    adjoint = dagger(basis)
    factor = adjoint @ problem.factor
    weights = (adjoint * problem.weights[:, None, :]) @ basis
    return with_eigenvalues(problem, basis, factor @ dagger(factor), weights, barrier, expected)


def with_eigenvalues(
    problem: Problem,
    basis: Array,
    rho: Array,
    weights: Array,
    barrier: Array,
    expected: Array | None,
) -> Iterate:
    """In a fixed basis the problem is classical, and solved exactly, or at the `expected` scale."""
    populations = diagonal(rho).real + barrier[:, None]
    costs = diagonal(weights).real
    if not problem.unit_trace:
        eigenvalues = populations / costs
        merit = np.vecdot(populations, np.log(eigenvalues))
        shift, scale, violation = np.zeros(len(rho)), np.ones(len(rho)), np.zeros(len(rho))
        return Iterate(
            basis, rho, weights, eigenvalues, weights, shift, scale, violation, merit, merit
        )

    expected = np.full(len(rho), np.nan) if expected is None else expected
    best = balance(populations, costs, expected, np.maximum(barrier, LAST_BARRIER))
    target = best.scale[:, None, None] * weights
    diagonal(target)[...] = best.mixed
    return Iterate(basis, rho, weights, populations / best.mixed, target, *best[1:])


def first_basis(problem: Problem, barrier: Array) -> Array:
    """The eigenvectors of Dln_B[ρ + εI]: feasible, and optimal when ρ commutes with W."""
    rho = problem.factor @ dagger(problem.factor)
    diagonal(rho)[...] += barrier[:, None]
    costs = problem.weights
    if problem.unit_trace:
        costs = balance(diagonal(rho).real, costs, np.full(len(rho), np.nan), barrier).mixed
    return problem.eigh(rho * log_differences(costs))[1]
