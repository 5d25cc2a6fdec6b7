"""A quantum data network: section IV of arXiv:2411.00316."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise

import networkx as nx
import numpy as np

from bandits.qdn.allocation import best_allocation, compiled_best_allocation, path_success
from bandits.qdn.checks import as_real, is_index, whole_numbers
from bandits.qdn.hardware import Capacity, Hardware, link_name
from bandits.qdn.paths import Path, best_paths, checked_paths
from bandits.qdn.routes import Allocation, Floats, Routes
from quantumkinf.base.errors import InputError

# A network's capacities and success rates, as arrays along its candidate paths.


def feasible_routes(hardware: Hardware, paths: list[Path], states: tuple[str, ...]) -> Routes:
    hops = np.array([len(path) - 1 for path in paths])
    links = np.full((len(paths), hops.max()), -1)
    channels = np.zeros((len(states), *links.shape), dtype=np.int64)
    qubits = np.zeros((len(states), len(paths), hops.max() + 1), dtype=np.int64)
    is_open = np.zeros((len(states), len(paths)), dtype=bool)
    numbers: dict[frozenset[Hashable], int] = {}
    for index, path in enumerate(paths):
        edges = list(pairwise(path))
        links[index, : len(edges)] = [numbers.setdefault(frozenset(e), len(numbers)) for e in edges]
        memory = np.stack([hardware.qubits(node, states) for node in path], axis=1)
        spare = memory.copy()
        spare[:, 1:-1] -= 1  # A repeater keeps one qubit for its other link.
        most = np.stack([hardware.channels(edge, states) for edge in edges], axis=1)
        most = np.minimum(most, np.minimum(spare[:, :-1], spare[:, 1:])).clip(min=0)
        if np.isinf(most).any():
            link = link_name(edges[np.isinf(most).any(axis=0).argmax()])
            raise InputError(f"nothing limits the {link}: give it channels, or its nodes qubits")
        is_open[:, index] = most.min(axis=1) > 0
        channels[:, index, : len(edges)] = most * is_open[:, [index]]
        usable = np.pad(most, [(0, 0), (1, 0)]) + np.pad(most, [(0, 0), (0, 1)])
        qubits[:, index, : len(path)] = np.where(np.isinf(memory), usable, memory)
    if not is_open.any(axis=1).all():
        raise InputError(
            f"no path can be used in the state {states[is_open.any(axis=1).argmin()]!r}: "
            "a path needs a channel on every link and two qubits at every repeater"
        )
    return Routes(hops, links, channels, qubits, is_open)


def link_factors(hardware: Hardware, paths: list[Path], routes: Routes) -> Floats:
    """(path, hop, channels): each link's factor in Eq. 1, times the swap at its near end."""
    most = int(routes.channels.max())
    factors = np.zeros((*routes.links.shape, most + 1))
    for index, path in enumerate(paths):
        for hop, link in enumerate(pairwise(path)):
            swap = hardware.swap(link[0]) if hop else 1.0
            factors[index, hop] = swap * hardware.link_success(link, most)
    return factors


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
