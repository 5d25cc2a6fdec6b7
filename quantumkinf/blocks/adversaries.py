"""Who picks the state once the measurement is fixed: from a convex region, or from a list."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array, dagger, from_spectrum
from quantumkinf.blocks.descent import Effort, Surface, descend
from quantumkinf.blocks.laws import Landscape, block_laws, divergence
from quantumkinf.blocks.monomials import monomials
from quantumkinf.blocks.region import Region
from quantumkinf.inputs import States

#: Fractions of the way to the boundary, where the hardest states mostly lie.
_DEPTHS = np.array([1.0, 0.9, 0.75, 0.55, 0.3])
_MOST_RAYS = 2400
_MOST_FEATURES = 2**23
_OPENING = 12


class Replies(NamedTuple):
    """States that are hard for a measurement, hardest first, with the divergence of the block."""

    values: Array
    states: Array


class ListAdversary:
    """Tries each of finitely many states."""

    status = "exact"

    def __init__(self, states: States, copies: int) -> None:
        self.states, self.copies = states, copies

    def supports(self) -> Array:
        """Projectors, one of which holds each state that may be picked."""
        return from_spectrum(self.states.eigenvalues > 0, self.states.eigenvectors)

    def opening(self) -> Array:
        """Some states for a search to begin with."""
        return self.states.matrices[:_OPENING]

    def reply(self, effects: Array, law: Array, effort: Effort, hints: Array | None) -> Replies:
        values = divergence(law, block_laws(effects, self.states, self.copies))
        order = values.argsort(kind="stable")[: effort.starts]
        return Replies(values[order], self.states.matrices[order])


class RegionAdversary:
    """Scans a cloud that fills a region, then descends from its best well-separated points."""

    def __init__(self, region: Region, copies: int, landmarks: Array | None = None) -> None:
        self.region, self.copies, self.landmarks = region, copies, landmarks
        self.status = "global search" if region.freedom <= 3 else "best local minimum"
        self.surface = Surface(region)
        self.monomials = monomials(len(region.centre), copies)

    @cached_property
    def cloud(self) -> Array:
        affordable = _MOST_FEATURES // (len(self.monomials.orderings) * len(_DEPTHS))
        points = self.region.scatter(min(_MOST_RAYS, affordable), _DEPTHS)
        if self.landmarks is None:
            return points
        return np.concatenate([self.region.points(self.landmarks), points])

    @cached_property
    def features(self) -> Array:
        return self.monomials.at(self.cloud)

    def supports(self) -> Array:
        """Projectors, one of which holds each state that may be picked."""
        span = np.linalg.qr(self.region.frame)[0]
        return (span @ dagger(span))[None]

    def opening(self) -> Array:
        """Some states for a search to begin with: all inside, so that none is told apart surely."""
        inside = self.region.states(self.region.scatter(_OPENING, np.array([0.5])))
        if self.landmarks is None:
            return inside
        return np.concatenate([inside, self.landmarks[:: 1 + len(self.landmarks) // 64]])

    def reply(self, effects: Array, law: Array, effort: Effort, hints: Array | None) -> Replies:
        """The local minima reached from some points of the cloud, and from the `hints`."""
        landscape = Landscape(effects, law, self.region.frame, self.copies)
        if landscape.infinite:
            return Replies(np.array([np.inf]), self.region.states(self.region.centre[None]))
        ranks = landscape.ranking(self.features)
        seeds = self._separated(ranks, effort.starts)
        if hints is not None:
            seeds = np.concatenate([seeds, self.region.points(hints)])
        values, points = descend(landscape, self.surface, seeds, effort)
        order = values.argsort(kind="stable")
        values, points = values[order], points[order]
        repeats = np.tril(abs(points[:, None] - points).max(-1) < 1e-5, -1).any(1)
        return Replies(values[~repeats], self.region.states(points[~repeats]))

    def _separated(self, ranks: Array, count: int) -> Array:
        """The best point, then the best that is not near any taken, and so on."""
        offsets = self.cloud - self.region.centre
        squares = np.einsum("ij,ij->i", offsets, offsets)
        near = 0.1 * squares.mean()
        taken: list[int] = []
        while len(taken) < count and ranks[best := int(ranks.argmin())] < np.inf:
            taken.append(best)
            ranks[squares - 2 * (offsets @ offsets[best]) + squares[best] < near] = np.inf
        return self.cloud[taken]


Adversary = ListAdversary | RegionAdversary
