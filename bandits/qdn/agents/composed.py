"""Algorithm 1 in general form: a selector over paths, and a learner of allocations on each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bandits.qdn.agents.selectors import Uniform
from bandits.qdn.routes import Floats, Integers, Routes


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
