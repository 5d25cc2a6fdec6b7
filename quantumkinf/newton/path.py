"""Where each problem stands on its way down in ε, and how hard its linear solves must work."""

import numpy as np

from quantumkinf.arrays import Array, squared_modulus
from quantumkinf.newton.iterate import LAST_BARRIER, NO_BARRIER, Problem

#: The factor by which ε goes back up where round-off is wider than its slack.
_RETREAT = 30
#: A least eigenvalue of ρ above this needs hardly any barrier.
_WELL_MIXED = 1e-6
#: A squared decrement at which the bounds are as close as they can be.
_ROUND_OFF = 1e-28
_FIRST_PRODUCTS, _MOST_PRODUCTS = 60, 4000
_WARM_BARRIER = 1e-12
#: Steps at the last ε that may pass without halving the width.
_PATIENCE = 4
#: A width for which it is not worth going back to a larger ε.
_GOOD_ENOUGH = 2e-11


class Path:
    """One entry for each unfinished problem."""

    def __init__(self, problem: Problem, warm: bool = False, cautious: bool = False) -> None:
        count, self.dimension = problem.weights.shape
        # Long strides save steps, but leave the path, where large problems need many products.
        self.shrink = 0.4 if cautious else min(max(self.dimension / 160, 0.03), 0.25)
        self.rows = np.arange(count)
        self.least = problem.spectrum.min(-1)
        self.mixed_qubits = self.dimension == 2 and bool(self.least.min() > _WELL_MIXED)
        self.last = np.where(self.least > 1e-8, NO_BARRIER, LAST_BARRIER)
        first = np.full(count, _WARM_BARRIER) if warm else _first_barrier(problem)
        self.barrier = self._cut_short(first)
        self.decrement = np.full(count, np.inf)
        self.slow = np.zeros(count, bool)
        self.idle = np.zeros(count, int)
        self.roughest = np.full(count, 0.2)  #: the loosest accuracy allowed in a linear solve
        self.products = np.full(count, _FIRST_PRODUCTS)  #: allowed in a linear solve
        self.exhausted = np.zeros(count, bool)
        self.congruent = np.zeros(count, bool)  #: which of the two preconditioners is in use

    def keep(self, kept: Array) -> None:
        for name, entries in list(vars(self).items()):
            if isinstance(entries, np.ndarray):
                setattr(self, name, entries[kept])

    def near_the_end(self) -> Array:
        """Where the bounds are worth their eigenproblem: the steps are tiny, or gain no more."""
        return (self.barrier <= self.last) & (self.decrement < np.where(self.slow, 1e-4, 1e-10))

    def accuracy(self, size: Array) -> Array:
        """For a linear solve whose squared decrement is about `size`.

        Rough solves keep to the path. At its end they are sharp enough for quadratic convergence,
        and without a barrier no sharper than round-off makes worth while.
        """
        size = abs(size) + _ROUND_OFF
        barred = np.maximum(abs(self.decrement) / np.maximum(self.barrier, self.least), 1e-8)
        free = np.maximum(10 * size, _ROUND_OFF / size)
        sharp = np.sqrt(np.where(self.barrier > NO_BARRIER, barred, free))
        return np.where(self.barrier > self.last, self.roughest, np.minimum(sharp, self.roughest))

    def record(self, decrement: Array, exhausted: Array) -> None:
        """Slow progress close to the path means that the rough solves miss a direction."""
        self.slow = decrement > self.decrement / 4
        if np.count_nonzero(self.slow):
            missing = self.slow & (decrement < 1e3 * self.dimension * self.barrier)
            self.roughest = np.where(missing, np.maximum(self.roughest / 10, 1e-5), self.roughest)
        if np.count_nonzero(exhausted):
            self.congruent ^= exhausted
            # Where neither preconditioner is enough, the solves get more products.
            stalled = exhausted & self.exhausted
            self.products = np.minimum(self.products * (1 + stalled), _MOST_PRODUCTS)
        self.exhausted = exhausted
        self.decrement = decrement

    def advance(self) -> bool:
        """Lower ε where the last step began close to the path; say whether any ε changed."""
        close = self.decrement < 10 * self.dimension * self.barrier
        centred = close & (self.barrier > self.last)
        if not np.count_nonzero(centred):
            return False
        self.barrier = np.where(centred, self._cut_short(self.shrink * self.barrier), self.barrier)
        self.decrement = np.where(centred, np.inf, self.decrement)
        return True

    def judge(self, widths: Array, halved: Array, sizes: Array) -> tuple[Array, Array]:
        """Which problems are finished, and which have gone back to a larger ε.

        They go back where round-off is wider than the slack that ε leaves.
        """
        near = self.near_the_end()
        settled = self.decrement < np.maximum(self.dimension * self.barrier, 1e-12)
        self.idle = np.where(
            near & settled & ~halved & (~self.exhausted | (self.products == _MOST_PRODUCTS)),
            self.idle + 1,
            0,
        )
        slack = 2 * self.dimension * np.maximum(self.last, 1e-15)
        stuck = self.idle >= _PATIENCE
        back = stuck & (widths > np.maximum(_RETREAT * slack, _GOOD_ENOUGH))
        if np.count_nonzero(back):
            larger = np.maximum(_RETREAT * self.last[back], LAST_BARRIER)
            self.last[back] = self.barrier[back] = larger
            self.decrement[back], self.idle[back] = np.inf, 0
        return (near & (widths <= slack + 1e-12 * sizes)) | (stuck & ~back), back

    def _cut_short(self, barrier: Array) -> Array:
        """Once ε nears the spectrum of ρ, that is barrier enough; the sooner, the larger it is."""
        near = np.where(self.least > _WELL_MIXED, 1000, 10) * self.least
        return np.where(barrier < np.maximum(near, 3 * self.last), self.last, barrier)


def _first_barrier(problem: Problem) -> Array:
    """A tenth of the trace, or less where that would lift ρ over a nearby threshold."""
    share = np.ones(len(problem.weights))
    if problem.unit_trace:
        excess = np.vecdot(squared_modulus(problem.factor).sum(-1), problem.weights) - 1
        share = np.minimum(share, excess / problem.weights.mean(-1))
    return 0.1 * share / problem.weights.shape[-1]
