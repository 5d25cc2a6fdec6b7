"""LinUCB on the raw channel counts: the allocation learner of EXPUCB."""

import numpy as np

from bandits.qdn.checks import as_real
from bandits.qdn.routes import Floats, Integers, Routes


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
