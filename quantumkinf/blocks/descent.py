"""Local minima of a landscape over a region, from many starts at once.

Writing S = L² and the slack as s² removes both inequalities: what is left is a smooth surface in
(L, s), on which Newton's method converges quadratically whether or not a minimum is a pure state.
"""

from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array
from quantumkinf.blocks.laws import Landscape
from quantumkinf.blocks.region import Region
from quantumkinf.blocks.tensors import (
    from_coordinates,
    hermitian_basis,
    positive_root,
    to_coordinates,
)

#: A divergence this small is round-off, and no other start can improve on it.
_ZERO = 1e-26
_ON_SURFACE = 1e-14


class Effort(NamedTuple):
    """How hard a search for local minima works."""

    starts: int = 48
    steps: int = 200
    relative_gain: float = 1e-11  #: a step that promises less is the last


THOROUGH = Effort()


class Surface:
    """The roots u = (L, s) of a region's points: those with uᵀQu = target for each form Q."""

    def __init__(self, region: Region) -> None:
        rows = np.vstack([np.pad(region.axes[0], [(0, 0), (0, 1)]), np.append(region.slack, -1)])
        self.region = region
        self.forms = _multiplication(rows)
        self.targets = rows @ np.append(region.centre, 1)

    def roots(self, points: Array) -> Array:
        matrices = to_coordinates(positive_root(from_coordinates(points)))
        return np.column_stack([matrices, np.sqrt((points @ self.region.slack).clip(0))])

    def points(self, roots: Array) -> Array:
        matrices = from_coordinates(roots[:, :-1])
        return to_coordinates(matrices @ matrices)

    def normals(self, roots: Array) -> Array:
        """Half the Jacobian of the constraints, `(roots, constraints, variables)`."""
        return (self.forms @ roots.T).transpose(2, 0, 1)

    def project(self, roots: Array) -> tuple[Array, Array]:
        """Nearby points of the surface, and which of them were reached."""
        for _ in range(8):
            normals = self.normals(roots)
            misses = normals @ roots[..., None] - self.targets[:, None]
            reached = abs(misses).max((1, 2)) < _ON_SURFACE * len(self.region.centre)
            if reached.all():
                break
            roots = roots - 0.5 * (misses.swapaxes(1, 2) @ _duals(normals))[:, 0]
        return roots, reached


def descend(
    landscape: Landscape, surface: Surface, starts: Array, effort: Effort
) -> tuple[Array, Array]:
    """The value and the point of the local minimum that each start leads to."""
    points, values = starts.copy(), landscape.values(starts)
    radii = np.full(len(points), 0.2)
    active = np.arange(len(points))
    for _ in range(effort.steps):
        roots = surface.roots(points[active])
        steps, promised = _trust_steps(landscape, surface, points[active], roots, radii[active])
        moved, reached = surface.project(roots + steps)
        trials = surface.points(moved)
        gains = np.where(reached, values[active] - landscape.values(trials), -np.inf)
        better = gains > 0
        points[active[better]] = trials[better]
        values[active[better]] -= gains[better]
        lengths = np.linalg.norm(steps, axis=1)
        grown = np.where(gains > 0.7 * promised, 2, 1) * radii[active]
        shrunk = np.minimum(lengths, radii[active]) / 4
        radii[active] = np.where(gains > 0.1 * promised, grown.clip(max=0.5), shrunk)
        active = active[promised > effort.relative_gain * values[active] + _ZERO]
        if not active.size or values.min() < _ZERO:
            break
    return landscape.values(points), points


def _trust_steps(
    landscape: Landscape, surface: Surface, points: Array, roots: Array, radii: Array
) -> tuple[Array, Array]:
    """The best step of each quadratic model, within a cube on its principal axes, and its gain."""
    gradients, hessians = landscape.derivatives(points)
    gradients = np.pad(gradients, [(0, 0), (0, 1)])
    jacobians = 2 * _multiplication(roots)
    slopes = jacobians @ gradients[..., None]
    normals = surface.normals(roots)
    multipliers = 0.5 * (_duals(normals) @ slopes)[..., 0]
    bends = 2 * (_multiplication(gradients) - np.tensordot(multipliers, surface.forms, 1))
    bends += jacobians[:, :, :-1] @ hessians @ jacobians[:, :-1]

    tangents = np.linalg.qr(normals.swapaxes(1, 2), mode="complete")[0][..., normals.shape[1] :]
    curvatures, axes = np.linalg.eigh(tangents.swapaxes(1, 2) @ bends @ tangents)
    axes = tangents @ axes
    pulls = -(slopes.swapaxes(1, 2) @ axes)[:, 0]
    # Directions that are flat to round-off are left alone.
    curvatures += 1e-12 * abs(curvatures).max(1, keepdims=True) + 1e-100
    sizes = np.minimum(abs(pulls) / np.maximum(curvatures, 1e-100), radii[:, None])
    sizes = np.where(curvatures < 0, radii[:, None], sizes)
    promised = (abs(pulls) * sizes - 0.5 * curvatures * sizes**2).sum(1)
    return (axes @ np.copysign(sizes, pulls)[..., None])[..., 0], promised


def _duals(normals: Array) -> Array:
    """The transposed pseudo-inverse of each set of rows."""
    gram = normals @ normals.swapaxes(1, 2)
    return np.linalg.solve(gram + 1e-13 * np.eye(gram.shape[-1]), normals)


def _multiplication(vectors: Array) -> Array:
    """For each (A, a), the symmetric matrix of the map (X, x) ↦ ((AX + XA)/2, ax)."""
    matrices = from_coordinates(vectors[:, :-1])
    basis = hermitian_basis(matrices.shape[-1])
    left = (basis.reshape(-1, basis.shape[-1]) @ matrices).reshape(len(vectors), *basis.shape)
    maps = np.zeros((*vectors.shape, vectors.shape[-1]))
    maps[:, :-1, :-1] = 0.5 * to_coordinates(left + left.conj().swapaxes(-1, -2))
    maps[:, -1, -1] = vectors[:, -1]
    return maps
