"""Convex sets of states, in coordinates in which they are round however thin they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quantumkinf.arrays import Array, dagger, from_spectrum
from quantumkinf.blocks.setting import Setting
from quantumkinf.blocks.tensors import from_coordinates, to_coordinates


@dataclass(frozen=True, eq=False)
class Region:
    """The states σ = BSB† with S ⪰ 0, Tr σZ = 0 for each Z of `zeros`, and Tr σ·`excess` ≥ 0.

    A point is the real coordinates of S. The frame B puts S = I strictly inside the set.
    """

    frame: Array  #: (d, rank)
    zeros: Array  #: (count, d, d), linearly independent on the frame's span
    excess: Array  #: (d, d); the identity where there is no inequality

    @cached_property
    def centre(self) -> Array:
        return to_coordinates(np.eye(self.frame.shape[1]))

    def functionals(self, observables: Array) -> Array:
        """The vectors whose dot product with a point is its state's mean of each observable."""
        return to_coordinates(dagger(self.frame) @ observables @ self.frame)

    @cached_property
    def slack(self) -> Array:
        """The functional that must not be negative, scaled to one at the centre."""
        functional = self.functionals(self.excess)
        return functional / (functional @ self.centre)

    @cached_property
    def axes(self) -> tuple[Array, Array]:
        """Orthonormal rows: the directions that the equalities forbid, and those they allow."""
        rows = self.functionals(np.concatenate([np.eye(len(self.frame))[None], self.zeros]))
        basis = np.linalg.qr(rows.T, mode="complete")[0].T
        return basis[: len(rows)], basis[len(rows) :]

    @property
    def freedom(self) -> int:
        """The number of real parameters; zero for a single state."""
        return len(self.axes[1])

    def states(self, points: Array) -> Array:
        states = self.frame @ from_coordinates(points) @ dagger(self.frame)
        return 0.5 * (states + dagger(states))

    def points(self, states: Array) -> Array:
        """Undo `states`, moving whatever round-off has left outside back towards the centre."""
        inverse = np.linalg.pinv(self.frame)
        free = self.axes[1]
        moves = (to_coordinates(inverse @ states @ dagger(inverse)) - self.centre) @ free.T @ free
        return self.centre + moves / np.maximum(self.gauge(moves), 1)[:, None]

    def gauge(self, moves: Array) -> Array:
        """How far each move from the centre goes, as a multiple of the way to the boundary."""
        least = np.linalg.eigvalsh(from_coordinates(moves))[:, 0]
        return -np.minimum(least, moves @ self.slack)

    def scatter(self, rays: int, depths: Array) -> Array:
        """Points at these fractions of the way to the boundary, along rays that never change."""
        free = self.axes[1]
        moves = np.random.default_rng(0).standard_normal((rays, len(free))) @ free
        moves /= self.gauge(moves)[:, None]
        return (self.centre + depths[:, None, None] * moves).reshape(-1, len(self.centre))


def half_space_region(setting: Setting) -> Region:
    """The states with Tr σF ≥ μ, of which there must be some."""
    effect, dimension = setting.effect, setting.rho.dimension
    basis, room = effect.eigenvectors, effect.eigenvalues - setting.threshold
    no_zeros = np.empty((0, dimension, dimension))
    resolution = effect.tolerance * effect.norm
    if not setting.solvable and (not setting.inside or room[-1] <= resolution):
        top = basis[:, room >= room[-1] - resolution]
        return Region(top / np.sqrt(top.shape[1]), no_zeros, np.eye(dimension))
    # Each lower level takes an equal share of the mean that can be spared.
    populations = room[-1] / np.maximum(room[-1] - room, room[-1]) / (dimension + 1)
    populations[-1] = 1 - populations[:-1].sum()
    return Region(basis * np.sqrt(populations), no_zeros, from_spectrum(room, basis))
