"""The adversary, who picks the state σ that a given many-copy measurement tells least well from ρ.

A `ListAdversary` tries each of finitely many states. A `RegionAdversary` minimises over a convex
set of states, on which the divergence is not convex, in three steps:

1. `BlockDivergence` expands the outcome probabilities as polynomials in the coordinates of σ.
2. The divergence is evaluated on a fixed sample of the region, and its best points are kept.
3. `descend` runs a trust-region Newton method from all of those at once, on a `Surface`.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from quantumkinf.base.linear_algebra import (
    Array,
    dagger,
    from_coordinates,
    from_spectrum,
    hermitian_basis,
    to_coordinates,
)
from quantumkinf.base.rounding import DOUBLE, round_off
from quantumkinf.base.states import States
from quantumkinf.blocks.regions import Region
from quantumkinf.blocks.tensor_powers import monomials, positive_root, products, tensor_power

#: Large arrays are processed in parts of this many entries, to bound the memory.
_ENTRIES_AT_ONCE = 2**21

#: The sample lies at these fractions of the way to the boundary, near which most minima are.
_DEPTHS = np.array([1.0, 0.9, 0.75, 0.55, 0.3])
#: The sample has this many directions, or fewer if its monomials would exceed the second limit.
_MOST_RAYS = 2400
_MOST_MONOMIAL_VALUES = 2**23
#: Starts lie at least this share of the sample's mean squared radius apart, in squared distance.
_SEPARATION = 0.1
#: A sample of this size covers a region densely only if it has at most this many parameters.
_DENSELY_SAMPLED_PARAMETERS = 3
#: The first pool of a max-min search has this many interior states, and up to so many of the orbit.
_INITIAL_STATES = 12
_INITIAL_ORBIT_STATES = 64

#: Trust radii, in coordinates in which the region's size is about one.
_FIRST_RADIUS, _LARGEST_RADIUS = 0.2, 0.5
#: The radius doubles above the first ratio of actual to predicted gain, and shrinks below the
#: second.
_GOOD_RATIO, _POOR_RATIO = 0.7, 0.1
#: A divergence this small is round-off, and no other start can improve on it.
_ZERO = 1e-26
#: A point is on the surface if it misses each constraint by less than this, for each coordinate.
_ON_SURFACE = 1e-14
#: Projection converges quadratically; a point that needs more steps had too long a trust step.
_PROJECTION_STEPS = 8
#: Minima whose coordinates all differ by less than this are the same minimum.
_SAME_POINT = 1e-5


def divergence(law: Array, others: Array, axis: int = -1) -> Array:
    """KL(law ‖ others). Unlike `kl_terms`, it is inf if `others` rules out an outcome of `law`."""
    return (rel_entr(law, others) + (others - law)).sum(axis).clip(0)


def block_means(effects: Array, matrices: Array, copies: int) -> Array:
    """Tr M_x A^⊗n, `(matrices, outcomes)`, for each Hermitian A of a stack."""
    rows = to_coordinates(effects).T
    parts = np.array_split(matrices, 1 + len(matrices) * len(rows) // _ENTRIES_AT_ONCE)
    return np.concatenate([to_coordinates(tensor_power(part, copies)) @ rows for part in parts])


def support_weights(effects: Array, supports: Array, copies: int) -> Array:
    """Tr M_x P^⊗n for each effect and each projector P, with round-off set to zero."""
    weights = block_means(effects, supports, copies)
    sizes = np.trace(effects, axis1=1, axis2=2).real
    return weights * (weights > round_off(effects.shape[-1]) * abs(sizes))


def block_laws(effects: Array, states: States, copies: int) -> Array:
    """The outcome law on copies of each state, exactly zero for outcomes outside its support."""
    in_support = states.eigenvalues > 0
    supports = from_spectrum(in_support, states.eigenvectors)
    weights = support_weights(effects, supports, copies)
    least = np.where(in_support, states.eigenvalues, 1).min(-1, keepdims=True)
    laws = block_means(effects, states.matrices, copies)
    return np.maximum(laws, least**copies * weights) * (weights > 0)


class BlockDivergence:
    """KL(law ‖ M(σ^⊗n)) for σ = BSB†, as a function of the real coordinates of S.

    Each probability is a polynomial of degree n in them. Its coefficients are found once, so the
    cost of a point does not grow with the dimension d^n.
    """

    def __init__(self, effects: Array, law: Array, frame: Array, copies: int) -> None:
        self.copies, self.variables = copies, frame.shape[1] ** 2
        span = np.linalg.qr(frame)[0]
        possible = support_weights(effects, (span @ dagger(span))[None], copies)[0] > 0
        #: Whether an outcome of `law` never occurs on the frame's span.
        self.infinite = bool(law[~possible].any())
        self.law = law[possible]
        directions = frame @ hermitian_basis(frame.shape[1]) @ dagger(frame)
        self.coefficients = np.concatenate(
            [
                monomials(self.variables, copies).symmetrised(_expand(part, directions, copies))
                for part in np.array_split(effects, 1 + effects.size // _ENTRIES_AT_ONCE)
                if len(part)
            ]
        )[possible]
        identity = to_coordinates(np.eye(frame.shape[1]))[None]
        # Smaller probabilities are lost in the cancellation between terms.
        self.floor = DOUBLE * abs(self.monomial_values(identity) @ self.coefficients.T) + 1e-150

    def monomial_values(self, points: Array) -> Array:
        return monomials(self.variables, self.copies).at(points)

    def laws(self, monomial_values: Array) -> Array:
        return np.maximum(monomial_values @ self.coefficients.T, self.floor)

    def values(self, points: Array) -> Array:
        return divergence(self.law, self.laws(self.monomial_values(points)))

    def ranking(self, monomial_values: Array) -> Array:
        """The divergence up to a constant, which is enough to rank points and is faster."""
        parts = np.array_split(
            monomial_values, 1 + len(monomial_values) * len(self.law) // _ENTRIES_AT_ONCE
        )
        return np.concatenate([np.log(self.laws(part)) @ -self.law for part in parts])

    @cached_property
    def _slope_coefficients(self) -> Array:
        """Those of the gradients, `(monomials of degree n − 1, outcomes, variables)`."""
        lowered = self.coefficients[:, products(self.variables, self.copies, 1)]
        return np.ascontiguousarray(self.copies * lowered.transpose(2, 0, 1))

    def derivatives(self, points: Array) -> tuple[Array, Array]:
        """The gradient and the Hessian at each point, along directions that keep the trace."""
        n, size = self.copies, self.variables
        slopes = np.tensordot(monomials(size, n - 1).at(points), self._slope_coefficients, 1)
        laws = np.maximum((slopes @ points[:, :, None])[..., 0] / n, self.floor)
        ratios = self.law / laws
        gradients = ((1 - ratios)[:, None] @ slopes)[:, 0]
        hessians = slopes.swapaxes(1, 2) @ ((ratios / laws)[..., None] * slopes)
        if n > 1:
            weighted = ((1 - ratios) @ self.coefficients)[:, products(size, n, 2)]
            second_order = weighted @ monomials(size, n - 2).at(points)[..., None]
            hessians += n * (n - 1) * second_order.reshape(hessians.shape)
        return gradients, hessians


def _expand(effects: Array, directions: Array, copies: int) -> Array:
    """Tr M_x (K_a ⊗ K_b ⊗ …) for every choice among the matrices `directions`."""
    dimension = directions.shape[-1]
    paired = [axis for copy in range(1, copies + 1) for axis in (copy, copy + copies)]
    tensor = effects.reshape(-1, *[dimension] * (2 * copies)).transpose(0, *paired)
    columns = directions.conj().reshape(len(directions), -1).T
    for _ in range(copies):
        tensor = tensor.reshape(len(effects), len(columns), -1).swapaxes(1, 2) @ columns
    return tensor.real.reshape(len(effects), -1)


class Effort(NamedTuple):
    """How hard a search for local minima works."""

    starts: int = 48
    steps: int = 200
    relative_gain: float = 1e-11  #: a step whose predicted gain is smaller is the last


THOROUGH = Effort()


class Surface:
    """A region in coordinates without inequalities: u = (L, s), with S = L² and the slack s².

    What is left are the equalities uᵀQu = target, one for each of the `forms` Q. On that smooth
    surface, Newton's method converges quadratically whether or not the minimum is a singular state.
    """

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
        for _ in range(_PROJECTION_STEPS):
            normals = self.normals(roots)
            misses = normals @ roots[..., None] - self.targets[:, None]
            reached = abs(misses).max((1, 2)) < _ON_SURFACE * len(self.region.centre)
            if reached.all():
                break
            roots = roots - 0.5 * (misses.swapaxes(1, 2) @ _duals(normals))[:, 0]
        return roots, reached


def descend(
    objective: BlockDivergence, surface: Surface, starts: Array, effort: Effort
) -> tuple[Array, Array]:
    """The value and the point of the local minimum that each start leads to."""
    points, values = starts.copy(), objective.values(starts)
    radii = np.full(len(points), _FIRST_RADIUS)
    active = np.arange(len(points))
    for _ in range(effort.steps):
        roots = surface.roots(points[active])
        steps, predicted = _trust_steps(objective, surface, points[active], roots, radii[active])
        moved, reached = surface.project(roots + steps)
        trials = surface.points(moved)
        gains = np.where(reached, values[active] - objective.values(trials), -np.inf)
        better = gains > 0
        points[active[better]] = trials[better]
        values[active[better]] -= gains[better]
        lengths = np.linalg.norm(steps, axis=1)
        grown = np.where(gains > _GOOD_RATIO * predicted, 2, 1) * radii[active]
        shrunk = np.minimum(lengths, radii[active]) / 4
        radii[active] = np.where(
            gains > _POOR_RATIO * predicted, grown.clip(max=_LARGEST_RADIUS), shrunk
        )
        active = active[predicted > effort.relative_gain * values[active] + _ZERO]
        if not active.size or values.min() < _ZERO:
            break
    return objective.values(points), points


def _trust_steps(
    objective: BlockDivergence, surface: Surface, points: Array, roots: Array, radii: Array
) -> tuple[Array, Array]:
    """The best step of each quadratic model, within a cube on its principal axes, and its gain."""
    gradients, hessians = objective.derivatives(points)
    gradients = np.pad(gradients, [(0, 0), (0, 1)])
    jacobians = 2 * _multiplication(roots)
    slopes = jacobians @ gradients[..., None]
    normals = surface.normals(roots)
    multipliers = 0.5 * (_duals(normals) @ slopes)[..., 0]
    second_order = 2 * (_multiplication(gradients) - np.tensordot(multipliers, surface.forms, 1))
    second_order += jacobians[:, :, :-1] @ hessians @ jacobians[:, :-1]

    tangents = np.linalg.qr(normals.swapaxes(1, 2), mode="complete")[0][..., normals.shape[1] :]
    curvatures, axes = np.linalg.eigh(tangents.swapaxes(1, 2) @ second_order @ tangents)
    axes = tangents @ axes
    descent = -(slopes.swapaxes(1, 2) @ axes)[:, 0]
    # Directions that are flat to round-off are left alone.
    curvatures += 1e-12 * abs(curvatures).max(1, keepdims=True) + 1e-100
    sizes = np.minimum(abs(descent) / np.maximum(curvatures, 1e-100), radii[:, None])
    sizes = np.where(curvatures < 0, radii[:, None], sizes)
    predicted = (abs(descent) * sizes - 0.5 * curvatures * sizes**2).sum(1)
    return (axes @ np.copysign(sizes, descent)[..., None])[..., 0], predicted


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


class HardStates(NamedTuple):
    """States that are hard for a measurement, hardest first, with the divergence of the block."""

    values: Array
    states: Array


class ListAdversary:
    """Tries each of finitely many states."""

    status = "exact"

    def __init__(self, states: States, copies: int) -> None:
        self.states, self.copies = states, copies

    def supports(self) -> Array:
        """Projectors, such that each state that may be picked is supported in one of them."""
        return from_spectrum(self.states.eigenvalues > 0, self.states.eigenvectors)

    def initial_states(self) -> Array:
        """Some states for a search to begin with."""
        return self.states.matrices[:_INITIAL_STATES]

    def hardest(
        self, effects: Array, law: Array, effort: Effort, hints: Array | None
    ) -> HardStates:
        values = divergence(law, block_laws(effects, self.states, self.copies))
        order = values.argsort(kind="stable")[: effort.starts]
        return HardStates(values[order], self.states.matrices[order])


class RegionAdversary:
    """Evaluates a sample that fills a region, then descends from its best well-separated points."""

    def __init__(self, region: Region, copies: int, orbit_states: Array | None = None) -> None:
        self.region, self.copies, self.orbit_states = region, copies, orbit_states
        is_dense = region.parameter_count <= _DENSELY_SAMPLED_PARAMETERS
        self.status = "global search" if is_dense else "best local minimum"
        self.surface = Surface(region)
        self.monomials = monomials(len(region.centre), copies)

    @cached_property
    def sample(self) -> Array:
        affordable = _MOST_MONOMIAL_VALUES // (len(self.monomials.orderings) * len(_DEPTHS))
        points = self.region.sample(min(_MOST_RAYS, affordable), _DEPTHS)
        if self.orbit_states is None:
            return points
        return np.concatenate([self.region.points(self.orbit_states), points])

    @cached_property
    def monomial_values(self) -> Array:
        return self.monomials.at(self.sample)

    def supports(self) -> Array:
        """Projectors, such that each state that may be picked is supported in one of them."""
        span = np.linalg.qr(self.region.frame)[0]
        return (span @ dagger(span))[None]

    def initial_states(self) -> Array:
        """States for a search to begin with. Interior ones keep every divergence finite."""
        inside = self.region.states(self.region.sample(_INITIAL_STATES, np.array([0.5])))
        if self.orbit_states is None:
            return inside
        return np.concatenate(
            [inside, self.orbit_states[:: 1 + len(self.orbit_states) // _INITIAL_ORBIT_STATES]]
        )

    def hardest(
        self, effects: Array, law: Array, effort: Effort, hints: Array | None
    ) -> HardStates:
        """The local minima reached from some points of the sample, and from the `hints`."""
        objective = BlockDivergence(effects, law, self.region.frame, self.copies)
        if objective.infinite:
            return HardStates(np.array([np.inf]), self.region.states(self.region.centre[None]))
        seeds = np.empty((0, len(self.region.centre)))
        if effort.starts:
            seeds = self._separated(objective.ranking(self.monomial_values), effort.starts)
        if hints is not None:
            seeds = np.concatenate([seeds, self.region.points(hints)])
        values, points = descend(objective, self.surface, seeds, effort)
        order = values.argsort(kind="stable")
        values, points = values[order], points[order]
        repeats = np.tril(abs(points[:, None] - points).max(-1) < _SAME_POINT, -1).any(1)
        return HardStates(values[~repeats], self.region.states(points[~repeats]))

    def _separated(self, ranks: Array, count: int) -> Array:
        """The best point, then the best that is not near any taken, and so on."""
        offsets = self.sample - self.region.centre
        squares = np.einsum("ij,ij->i", offsets, offsets)
        near = _SEPARATION * squares.mean()
        taken: list[int] = []
        while len(taken) < count and ranks[best := int(ranks.argmin())] < np.inf:
            taken.append(best)
            ranks[squares - 2 * (offsets @ offsets[best]) + squares[best] < near] = np.inf
        return self.sample[taken]


Adversary = ListAdversary | RegionAdversary
