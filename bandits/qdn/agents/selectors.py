"""Path selectors: each gives the law from which a slot's path is drawn."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bandits.qdn.checks import as_real
from bandits.qdn.routes import Floats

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
