"""A quantum data network: section IV of arXiv:2411.00316."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import networkx as nx
import numpy as np

from bandits.qdn.allocation import best_allocation, compiled_best_allocation, path_success
from bandits.qdn.checks import as_real, is_index, whole_numbers
from bandits.qdn.hardware import Capacity, Hardware
from bandits.qdn.paths import best_paths, checked_paths
from bandits.qdn.routes import Allocation
from bandits.qdn.tables import feasible_routes, link_factors
from quantumkinf.errors import InputError

SuccessFunction = Callable[[int, Allocation], float]
#: How far outside [0, 1] a user's formula may land.
ROUND_OFF = 1e-12
#: Steps of dynamic programming that take about half a second in plain Python.
WORTH_COMPILING = 500_000


class Network:
    """Two end nodes of an undirected graph, and the candidate paths between them.

    Each keyword from `probability` to `swap` is the default for the links or nodes that have no
    attribute of that name. A capacity is a whole number, or one for each named state of the
    network, as in {"busy": 8, "idle": 9}.

    Args:
        paths: lists of nodes, or how many of the best paths from `source` to `target` to take.
        probability: of success in one attempt on one channel. Without it, a link's probability is
            `efficiency` × 10^(−`loss` × length / 10), with the length in km under `length_key`.
        attempts: on each channel in one slot.
        channels: the capacity of a link.
        crosstalk: the fraction of a channel's success lost to each other channel on its link.
        qubits: the capacity of a node.
        swap: the chance that a repeater's entanglement swap succeeds.
        success: a function (path index, allocation) -> probability, to replace Eq. 1 altogether.
    """

    def __init__(
        self,
        graph: nx.Graph,
        source: Hashable = None,
        target: Hashable = None,
        paths: int | Iterable[Iterable[Hashable]] = 4,
        *,
        probability: float | None = None,
        efficiency: float = 1.0,
        loss: float = 0.2,
        attempts: int = 1,
        channels: Capacity | None = None,
        crosstalk: float = 0.0,
        qubits: Capacity | None = None,
        swap: float = 1.0,
        length_key: str = "length",
        success: SuccessFunction | None = None,
    ) -> None:
        if not isinstance(graph, nx.Graph) or graph.is_directed() or graph.is_multigraph():
            raise InputError(f"graph must be a networkx.Graph, found {type(graph).__name__}")
        if success is not None and not callable(success):
            raise InputError(f"success must be a function (path, allocation), found {success!r}")
        defaults = {
            "probability": probability,
            "efficiency": efficiency,
            "loss": loss,
            "attempts": attempts,
            "channels": channels,
            "crosstalk": crosstalk,
            "qubits": qubits,
            "swap": swap,
        }
        hardware = Hardware(graph, defaults, length_key)
        self.states = hardware.states()
        if isinstance(paths, Iterable):
            self.paths = checked_paths(graph, paths, source, target)
        else:
            self.paths = best_paths(hardware, source, target, paths)
        self.routes = feasible_routes(hardware, self.paths, self.states)
        self.success_function = success
        self._is_large = self.routes.channels.sum() > WORTH_COMPILING
        self.factors = link_factors(hardware, self.paths, self.routes) if success is None else None
        self.best_success = np.zeros(self.routes.is_open.shape)
        self.best_allocations: list[list[Allocation]] = [
            [()] * len(self.paths) for _ in self.states
        ]
        if success is not None:
            self.routes.check_listable("the oracle must try each one on a `success` function")
        for state, path in np.argwhere(self.routes.is_open).tolist():
            self.best_allocations[state][path] = allocation = self._best_allocation(state, path)
            self.best_success[state, path] = self.rate(path, allocation)

    def __repr__(self) -> str:
        source, *_, target = self.paths[0]
        return f"<Network: {len(self.paths)} paths from {source!r} to {target!r}, {self.states}>"

    def success(self, path: int, allocation: Sequence[int]) -> float:
        """The chance of an end-to-end pair in an unattacked slot, for a feasible allocation."""
        if not is_index(path, len(self.paths)):
            raise InputError(f"path must be from 0 to {len(self.paths) - 1}, found {path!r}")
        counts, states = whole_numbers(allocation), range(len(self.states))
        if not any(self.routes.allows(state, path, counts) for state in states):
            raise InputError(f"the allocation {allocation!r} is never feasible on path {path}")
        return self.rate(path, counts)

    def rate(self, path: int, allocation: Allocation) -> float:
        """`success` without the checks on its arguments."""
        if self.success_function is None:
            return float(path_success(self.factors, path, allocation))  # type: ignore[arg-type]
        chance = self.success_function(path, allocation)
        if isinstance(chance, float) and -ROUND_OFF <= chance <= 1 + ROUND_OFF:
            return min(max(chance, 0.0), 1.0)
        return as_real(chance, f"success({path}, {allocation})", most=1)

    def _best_allocation(self, state: int, path: int) -> Allocation:
        routes = self.routes
        if self.factors is None:
            listed = map(tuple, routes.allocations(state, path).tolist())
            return max(listed, key=lambda allocation: self.rate(path, allocation))
        best = np.zeros(routes.hops[path], dtype=np.int64)
        capacities = routes.channels[state, path], routes.qubits[state, path]
        solve = compiled_best_allocation if self._is_large else best_allocation
        solve(self.factors[path], *capacities, best)
        return tuple(best.tolist())
