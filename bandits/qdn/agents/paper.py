"""The paper's agents: a selector over paths, with a learner of allocations on each path."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bandits.qdn.routes import Floats, Integers, Mask, Routes
from quantumkinf.base.conversion import as_real


def importance_weighted(outcome: float, path: int, law: Floats) -> Floats:
    """One term of Eq. 9: an unbiased estimate of every path's reward, from one path's outcome.

    Parameters
    ----------
    outcome : float
        The reward on the path that was played.
    path : int
    law : ndarray, shape (path,)
        The probabilities from which that path was drawn.

    Returns
    -------
    ndarray, shape (path,)
        outcome / law[path] at that path, and 0 at the others.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import qdn
    >>> qdn.importance_weighted(1.0, 0, np.array([0.25, 0.75]))
    array([4., 0.])
    """
    estimate = np.zeros(len(law))
    estimate[path] = outcome / law[path]
    return estimate


def exp3_law(scores: Floats, learning_rate: float, exploration: float) -> Floats:
    """Eq. 10, the law over R paths: (1 − β) softmax(η S) + β / R.

    Parameters
    ----------
    scores : ndarray, shape (R,)
        S, each path's estimated total reward.
    learning_rate : float
        η.
    exploration : float
        β, from 0 to 1.

    Returns
    -------
    ndarray, shape (R,)

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import qdn
    >>> qdn.exp3_law(np.log([1, 3]), learning_rate=1, exploration=0.2)
    array([0.3, 0.7])
    """
    weights = np.exp(learning_rate * (scores - scores.max()))
    return (1 - exploration) / weights.sum() * weights + exploration / len(scores)


class Uniform:
    """The path selector that draws an open path uniformly. Others override its two methods.

    Parameters
    ----------
    path_count, horizon : int

    Examples
    --------
    >>> from bandits import qdn
    >>> neural_ucb_random = qdn.Composed(qdn.Uniform, qdn.NeuralUCB)
    """

    def __init__(self, path_count: int, horizon: int) -> None:
        pass

    def law(self, is_open: Mask, upper_bound: Callable[[int], float]) -> Floats:
        """`upper_bound(path)` is the upper confidence bound of that path's best allocation."""
        return is_open / is_open.sum()

    def update(self, path: int, law: Floats, success: bool) -> None:
        """Learn from a slot; an attacked one counts as a failure."""


class Optimistic(Uniform):
    """The path selector that takes the largest upper confidence bound, and ignores attacks.

    Parameters
    ----------
    path_count, horizon : int

    Examples
    --------
    >>> from bandits import qdn
    >>> g_neural_ucb = qdn.Composed(qdn.Optimistic, qdn.NeuralUCB)
    """

    def law(self, is_open: Mask, upper_bound: Callable[[int], float]) -> Floats:
        bounds = np.array([upper_bound(path) if ok else -np.inf for path, ok in enumerate(is_open)])
        return super().law(bounds == bounds.max(), upper_bound)


class Exp3(Uniform):
    """The path selector of Eqs. 9 and 10; see `importance_weighted` and `exp3_law`.

    Parameters
    ----------
    path_count : int
    horizon : int
        T, the number of slots.
    learning_rate, exploration : float, optional
        η and β; by default those of Theorem 1, T^(−1/2) and T^(−1/4) √(ln T).

    Examples
    --------
    >>> from bandits import qdn
    >>> round(qdn.Exp3(path_count=4, horizon=4000).exploration, 2)
    0.36
    """

    def __init__(
        self,
        path_count: int,
        horizon: int,
        learning_rate: float | None = None,
        exploration: float | None = None,
    ) -> None:
        if learning_rate is None:
            learning_rate = horizon**-0.5
        if exploration is None:
            exploration = horizon**-0.25 * math.sqrt(math.log(horizon))
        self.learning_rate = as_real(learning_rate, "learning_rate", 0)
        self.exploration = as_real(exploration, "exploration", 0, 1)
        self.scores = np.zeros(path_count)

    def law(self, is_open: Mask, upper_bound: Callable[[int], float]) -> Floats:
        law = np.zeros(len(is_open))
        law[is_open] = exp3_law(self.scores[is_open], self.learning_rate, self.exploration)
        return law

    def update(self, path: int, law: Floats, success: bool) -> None:
        self.scores += importance_weighted(success, path, law)


class LinUCB:
    """The allocation learner of EXPUCB: ridge regression of the outcome on the allocation q.

    Its upper bound is θ·q + α √(qᵀ V⁻¹ q), with V = λI + Σ q qᵀ over the slots so far.

    Parameters
    ----------
    routes, path, horizon, rng
        As for every `Learner`.
    alpha, regularisation : float
        α and λ.

    Examples
    --------
    >>> from functools import partial
    >>> from bandits import qdn
    >>> cautious = qdn.Composed(qdn.Exp3, partial(qdn.LinUCB, alpha=0.2))
    """

    def __init__(
        self,
        routes: Routes,
        path: int,
        horizon: int,
        rng: np.random.Generator,
        alpha: float = 1.0,
        regularisation: float = 1.0,
    ) -> None:
        self.alpha = as_real(alpha, "alpha", 0)
        self.inverse = np.eye(routes.hops[path]) / as_real(regularisation, "regularisation", 1e-6)
        self.moment = np.zeros(routes.hops[path])

    def upper_bounds(self, state: int, allocations: Integers) -> Floats:
        arms = allocations.astype(float)
        solved = arms @ self.inverse
        return solved @ self.moment + self.alpha * np.sqrt(np.einsum("ij,ij->i", solved, arms))

    def learn(self, allocation: Integers, success: bool) -> None:
        solved = self.inverse @ allocation
        self.inverse -= solved[:, None] * solved / (1 + solved @ allocation)
        self.moment += success * allocation


class Learner(Protocol):
    """Learns the success of allocations on one path. It is shown unattacked slots only.

    It is made from the network's `routes`, the index of its `path`, the `horizon` and an `rng`.

    Examples
    --------
    >>> from bandits import qdn
    >>> class MostChannels:
    ...     def __init__(self, routes, path, horizon, rng):
    ...         pass
    ...     def upper_bounds(self, state, allocations):
    ...         return allocations.prod(axis=1)
    ...     def learn(self, allocation, success):
    ...         pass
    >>> results = qdn.simulate("all-busy", qdn.Composed(qdn.Exp3, MostChannels), 1, horizon=50)
    """

    def upper_bounds(self, state: int, allocations: Integers) -> Floats:
        """An optimistic value for each row; the largest is played. A state's rows never change."""

    def learn(self, allocation: Integers, success: bool) -> None: ...


SelectorFactory = Callable[[int, int], Uniform]
LearnerFactory = Callable[[Routes, int, int, np.random.Generator], Learner]


@dataclass(frozen=True)
class Composed:
    """Algorithm 1 in general form: a selector of paths, with a learner of allocations on each.

    Its agents list every allocation, and raise `LimitError` where there are too many.

    Parameters
    ----------
    selector : function (path_count, horizon) -> selector
        `Exp3`, `Optimistic`, `Uniform`, or a subclass of that.
    learner : function (routes, path, horizon, rng) -> Learner
        Such as `NeuralUCB` or `LinUCB`.

    Examples
    --------
    >>> from bandits import qdn
    >>> agents = {"greedy": qdn.Composed(qdn.Optimistic, qdn.LinUCB)}
    >>> qdn.simulate("all-busy", agents, runs=1, horizon=50).agent.values.tolist()
    ['greedy']
    """

    selector: SelectorFactory
    learner: LearnerFactory

    def __call__(self, routes: Routes, horizon: int, rng: np.random.Generator) -> ComposedAgent:
        routes.check_listable()
        learners = [self.learner(routes, path, horizon, rng) for path in range(routes.path_count)]
        return ComposedAgent(routes, self.selector(routes.path_count, horizon), learners, rng)


class ComposedAgent:
    def __init__(
        self, routes: Routes, selector: Uniform, learners: list[Learner], rng: np.random.Generator
    ) -> None:
        self.routes, self.selector, self.learners, self.rng = routes, selector, learners, rng
        self.probabilities = np.zeros(routes.path_count)
        self._arms: dict[tuple[int, int], Integers] = {}
        # A path's best arm in each state stands until its learner learns again.
        self._best: list[dict[int, tuple[Integers, float]]] = [{} for _ in learners]

    def select(self, state: int) -> tuple[int, list[int]]:
        law = self.selector.law(self.routes.is_open[state], lambda path: self.best(state, path)[1])
        bounds = law.cumsum()
        self.probabilities = law
        self._path = int(bounds.searchsorted(self.rng.random() * bounds[-1], "right"))
        self._allocation = self.best(state, self._path)[0]
        return self._path, self._allocation.tolist()

    def update(self, success: bool, attacked: bool) -> None:
        self.selector.update(self._path, self.probabilities, success)
        if not attacked:
            self.learners[self._path].learn(self._allocation, success)
            self._best[self._path].clear()

    def best(self, state: int, path: int) -> tuple[Integers, float]:
        """The allocation with the largest upper bound, and that bound."""
        if state not in self._best[path]:
            if (state, path) not in self._arms:
                self._arms[state, path] = self.routes.allocations(state, path)
            arms = self._arms[state, path]
            bounds = self.learners[path].upper_bounds(state, arms)
            self._best[path][state] = arms[bounds.argmax()], bounds.max()
        return self._best[path][state]
