"""The base class of agents that are written as kernels, which lets Python step through them."""

from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from bandits.qdn.agents.interface import Kernels
from bandits.qdn.routes import Allocation, Floats, Routes
from quantumkinf.base.errors import InputError
from quantumkinf.base.jit import compiled, jitable


class CompiledAgent:
    """An agent whose whole `state` is a named tuple of arrays, changed in place by its `kernels`.

    The simulator compiles the kernels into its own loop. The methods here serve callers that play
    one slot at a time. The state has a field `probabilities`, the law of the latest path.
    """

    kernels: ClassVar[Kernels]

    def __init__(self, routes: Routes, horizon: int, state: Any) -> None:
        self.state, self.probabilities = state, state.probabilities
        self.state_count, self.slots_left = routes.state_count, horizon

    def select(self, state: int) -> tuple[int, Allocation]:
        """The path and allocation for a slot; `state` is an index into the network's `states`."""
        if not 0 <= state < self.state_count or self.slots_left <= 0:
            raise InputError("the state is not one of the network's, or the horizon has passed")
        path, allocation = _steps(self.kernels)[0](self._handle, state)
        return path, tuple(allocation.tolist())

    def update(self, success: bool, attacked: bool) -> None:
        """Learn whether the latest choice gave a pair, and whether its path was attacked."""
        self.slots_left -= 1
        _steps(self.kernels)[1](self._handle, bool(success), bool(attacked))

    @cached_property
    def _handle(self) -> Any:
        from bandits.qdn.agents.handle import new_handle  # It needs numba, which is slow to load.

        return new_handle(self.state)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_handle"}


@cache
def _steps(kernels: Kernels) -> tuple[Any, Any]:
    select, update = kernels

    def select_by_handle(handle: Any, state: int) -> Any:
        return select(handle.state, state)

    def update_by_handle(handle: Any, success: bool, attacked: bool) -> None:
        update(handle.state, success, attacked)

    return compiled(select_by_handle).dispatcher, compiled(update_by_handle).dispatcher


@jitable
def draw(weights: Floats, rng: np.random.Generator) -> int:
    """An index with probability in proportion to its weight. A weight of 0 is never drawn."""
    chosen, remaining = 0, rng.random() * weights.sum()
    for index in range(len(weights)):
        if weights[index] > 0 and remaining >= 0:
            chosen = index
            remaining -= weights[index]
    return chosen
