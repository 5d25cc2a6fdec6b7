"""The paper's agents: a selector over paths, with a learner of allocations on each path."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bandits.qdn.checks import as_real
from bandits.qdn.routes import Floats, Integers, Routes

# Path selectors: each gives the law from which a slot's path is drawn.


Mask = NDArray[np.bool_]


def importance_weighted(outcome: float, path: int, law: Floats) -> Floats:
    """One term of Eq. 9: an unbiased estimate of every path's reward, from one path's outcome."""
    estimate = np.zeros(len(law))
    estimate[path] = outcome / law[path]
    return estimate


def exp3_law(scores: Floats, learning_rate: float, exploration: float) -> Floats:
    """Eq. 10: (1 − β) softmax(η S) + β / R."""
    weights = np.exp(learning_rate * (scores - scores.max()))
    return (1 - exploration) / weights.sum() * weights + exploration / len(scores)


class Uniform:
    """Draws an open path uniformly. Other selectors override its two methods."""

    def __init__(self, path_count: int, horizon: int) -> None:
        pass

    def law(self, is_open: Mask, promise: Callable[[int], float]) -> Floats:
        """`promise(path)` is the upper confidence bound of that path's best allocation."""
        return is_open / is_open.sum()

    def update(self, path: int, law: Floats, success: bool) -> None:
        """Learn from a slot; an attacked one counts as a failure."""


class Optimistic(Uniform):
    """Takes the path with the largest upper confidence bound, and pays no heed to attacks."""

    def law(self, is_open: Mask, promise: Callable[[int], float]) -> Floats:
        bounds = np.array([promise(path) if ok else -np.inf for path, ok in enumerate(is_open)])
        return super().law(bounds == bounds.max(), promise)


class Exp3(Uniform):
    """Eqs. 9 and 10, by default with Theorem 1's η = T^(−1/2) and β = T^(−1/4) √(ln T)."""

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
        self.learning_rate = as_real(learning_rate, "learning_rate")
        self.exploration = as_real(exploration, "exploration", most=1)
        self.scores = np.zeros(path_count)

    def law(self, is_open: Mask, promise: Callable[[int], float]) -> Floats:
        law = np.zeros(len(is_open))
        law[is_open] = exp3_law(self.scores[is_open], self.learning_rate, self.exploration)
        return law

    def update(self, path: int, law: Floats, success: bool) -> None:
        self.scores += importance_weighted(success, path, law)


# LinUCB on the raw channel counts: the allocation learner of EXPUCB.


class LinUCB:
    """Ridge regression of the outcome on the allocation q, with the bonus α ‖q‖ in V⁻¹."""

    def __init__(
        self,
        routes: Routes,
        path: int,
        horizon: int,
        rng: np.random.Generator,
        alpha: float = 1.0,
        regularisation: float = 1.0,
    ) -> None:
        self.alpha = as_real(alpha, "alpha")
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


# Algorithm 1 in general form: a selector over paths, and a learner of allocations on each.


class Learner(Protocol):
    """Learns the success of allocations on one path. It is shown unattacked slots only."""

    def upper_bounds(self, state: int, allocations: Integers) -> Floats:
        """An optimistic value for each row; the largest is played. A state's rows never change."""

    def learn(self, allocation: Integers, success: bool) -> None: ...


SelectorFactory = Callable[[int, int], Uniform]
LearnerFactory = Callable[[Routes, int, int, np.random.Generator], Learner]


@dataclass(frozen=True)
class Composed:
    """Makes agents of `selector(path_count, horizon)` and `learner(routes, path, horizon, rng)`."""

    selector: SelectorFactory
    learner: LearnerFactory

    def __call__(self, routes: Routes, horizon: int, rng: np.random.Generator) -> "ComposedAgent":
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
