"""A quantum data network: section IV of arXiv:2411.00316."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise

import networkx as nx
import numpy as np

from bandits.qdn.allocation import (
    fill_best_allocations,
    path_success,
)
from bandits.qdn.checks import (
    MAX_LISTED,
    MAX_TABLE_ENTRIES,
    as_schedule,
    is_index,
    whole_numbers,
)
from bandits.qdn.graphs import merge_fibres
from bandits.qdn.hardware import Capacity, Ends, Hardware, Rate, link_name
from bandits.qdn.paths import (
    Disjoint,
    Path,
    best_paths,
    check_requirements,
    checked_paths,
    path_fidelity,
)
from bandits.qdn.routes import Allocation, Floats, Integers, Routes
from quantumkinf.base.conversion import as_count, as_real
from quantumkinf.base.errors import InputError, LimitError

SuccessFunction = Callable[[int, Allocation], float]
#: How far outside [0, 1] a user's formula may land, and how far two of its values may differ.
ROUND_OFF = 1e-12
#: Seconds for a step of the dynamic programming in plain Python, and for compiling it.
STEP_SECONDS, COMPILE_SECONDS = 2e-6, 2.0
_GIVE_A_SCHEDULE = (
    "For rates that change with time, give a function for each period, "
    "as in success={0: before, 1000: after}"
)


class Network:
    """Two end nodes of an undirected graph, and the candidate paths between them.

    With q channels on each link, an unattacked path gives a pair with the probability

        Π over links (1 − (1 − p)^(attempts × q))  ×  Π over repeaters swap.

    Each keyword from `probability` to `swap` is the default for the links or nodes that have no
    attribute of that name. A capacity is a whole number, or one for each named state of the
    network, as in {"busy": 8, "idle": 9}. A rate is a number, or the number in force from each
    slot on, as in {0: 0.05, 1000: 0.95}. The slots from one change to the next are a period.

    Parameters
    ----------
    graph : networkx.Graph or networkx.MultiGraph
        Parallel edges are the fibres of one link, which has the channels of them all.
    source, target : node
        The end nodes; by default those of the listed paths.
    paths : int or list of lists of nodes
        The paths, or how many of the best to take.
    disjoint : {None, "links", "nodes"}
        What no two paths may share.
    min_fidelity : float
        The least end-to-end fidelity that a path may have.
    probability : rate
        p, the success of one attempt on one channel. Without it, p is
        `efficiency` × 10^(−`loss` × length / 10).
    efficiency, loss : rate
        The success of an attempt at length 0, and the loss in dB per km.
    attempts : int
        On each channel in one slot.
    channels : capacity
        Of a fibre.
    crosstalk : rate
        The fraction of a channel's success lost to each other channel in use on its link.
    fidelity : float
        Of the Werner state that a link delivers, from 1/4 to 1.
    qubits : capacity
        Of a node.
    swap : float
        The chance that a repeater's entanglement swap succeeds.
    length_key : str
        The attribute that holds a link's length in km. A link with no length takes the
        great-circle distance between the latitudes and longitudes of its nodes.
    success : function (path index, allocation) -> probability, or {slot: function}
        Replaces the formula above. It must give the same value whenever it is called.

    Attributes
    ----------
    paths : list of tuples of nodes
    links : list of pairs of nodes
        The links of the paths, in the order of the numbers in `routes.links`.
    states : tuple of str
    routes : Routes
        The feasible set, which is all that an agent is told.
    fidelities : ndarray, shape (path,)
        The end-to-end fidelity of each path.
    period_starts : ndarray, shape (period,)
        The first slot of each period.
    best_success_by_period : ndarray, shape (period, state, path)
        The success of the best allocation; 0 for a closed path.
    best_allocations_by_period : ndarray, shape (period, state, path, hop)
        That allocation, padded with zeros.
    best_success, best_allocations
        The same for the first period, indexed by state and path; the allocations are tuples.

    Raises
    ------
    InputError
        If an attribute is missing or out of range, or no path is open in some state.
    LimitError
        If the network is past a limit of size.

    Examples
    --------
    >>> import networkx as nx
    >>> from bandits import qdn
    >>> network = qdn.Network(nx.path_graph(3), 0, 2, probability=0.5, qubits=4)
    >>> network.best_allocations[0][0], round(network.success(0, (2, 2)), 4)
    ((2, 2), 0.5625)
    """

    def __init__(
        self,
        graph: nx.Graph,
        source: Hashable = None,
        target: Hashable = None,
        paths: int | Iterable[Iterable[Hashable]] = 4,
        *,
        disjoint: Disjoint = None,
        min_fidelity: float = 0.0,
        probability: Rate | None = None,
        efficiency: Rate = 1.0,
        loss: Rate = 0.2,
        attempts: int = 1,
        channels: Capacity | None = None,
        crosstalk: Rate = 0.0,
        fidelity: float = 1.0,
        qubits: Capacity | None = None,
        swap: float = 1.0,
        length_key: str = "length",
        success: SuccessFunction | Mapping[int, SuccessFunction] | None = None,
    ) -> None:
        if not isinstance(graph, nx.Graph) or graph.is_directed():
            raise InputError(
                f"graph must be a networkx.Graph or MultiGraph, found {type(graph).__name__}"
            )
        if disjoint not in (None, "links", "nodes"):
            raise InputError(f'disjoint must be "links", "nodes" or None, found {disjoint!r}')
        min_fidelity = as_real(min_fidelity, "min_fidelity", 0, 1)
        defaults = {
            "probability": probability,
            "efficiency": efficiency,
            "loss": loss,
            "attempts": attempts,
            "channels": channels,
            "crosstalk": crosstalk,
            "fidelity": fidelity,
            "qubits": qubits,
            "swap": swap,
        }
        hardware = Hardware(merge_fibres(graph), defaults, length_key)
        self.states = hardware.states()
        if isinstance(paths, Iterable):
            self.paths = checked_paths(graph, paths, source, target)
            check_requirements(hardware, self.paths, disjoint, min_fidelity)
        else:
            self.paths = best_paths(hardware, source, target, paths, disjoint, min_fidelity)
        self.neighbours = {node: tuple(graph[node]) for node in graph}
        self.links = _distinct_links(self.paths)
        self.routes = _feasible_routes(hardware, self.paths, self.states)
        self.fidelities = np.array([path_fidelity(hardware, path) for path in self.paths])

        functions = {} if success is None else _success_functions(success)
        self.success_functions = list(functions.values())
        starts = functions or set().union(*map(hardware.change_slots, self.links))
        self.period_starts = np.array(sorted(starts))
        _check_table_size(len(starts), self.routes)
        shape = (len(starts), *self.routes.channels.shape)
        self.best_allocations_by_period = np.zeros(shape, dtype=np.int64)
        self.best_success_by_period = np.zeros(shape[:-1])
        self.factors = None if functions else self._link_factors(hardware)
        self._find_best_allocations()
        self.best_success = self.best_success_by_period[0]
        self.best_allocations = [
            [self.best_allocation(0, state, path) for path in range(len(self.paths))]
            for state in range(len(self.states))
        ]

    def __repr__(self) -> str:
        source, *_, target = self.paths[0]
        return f"<Network: {len(self.paths)} paths from {source!r} to {target!r}, {self.states}>"

    def success(self, path: int, allocation: Sequence[int], slot: int = 0) -> float:
        """The chance of an end-to-end pair in an unattacked `slot`, for a feasible allocation."""
        if not is_index(path, len(self.paths)):
            raise InputError(f"path must be from 0 to {len(self.paths) - 1}, found {path!r}")
        counts, states = whole_numbers(allocation), range(len(self.states))
        if not any(self.routes.allows(state, path, counts) for state in states):
            raise InputError(f"the allocation {allocation!r} is never feasible on path {path}")
        period = self.period_starts.searchsorted(as_count(slot, "slot", 0), "right") - 1
        return self.rate(int(period), path, counts)

    def periods(self, horizon: int) -> Integers:
        """The period of each slot."""
        return self.period_starts.searchsorted(np.arange(horizon), "right") - 1

    def best_allocation(self, period: int, state: int, path: int) -> Allocation:
        """The allocation with the highest success; it is empty for a closed path."""
        return tuple(filter(None, self.best_allocations_by_period[period, state, path].tolist()))

    def rate(self, period: int, path: int, allocation: Allocation) -> float:
        """`success` by period, without the checks on its arguments."""
        if self.factors is not None:
            return float(path_success(self.factors, period, path, allocation))  # type: ignore[arg-type]
        chance = self.success_functions[period](path, allocation)
        if isinstance(chance, float) and -ROUND_OFF <= chance <= 1 + ROUND_OFF:
            return min(max(chance, 0.0), 1.0)
        return as_real(chance, f"success({path}, {allocation})", 0, 1)

    def _link_factors(self, hardware: Hardware) -> Floats:
        """(period, path, hop, channels): each link's success, times the swap at its near end."""
        most, starts = int(self.routes.channels.max()), self.period_starts
        successes = [hardware.link_success(link, self.states, most, starts) for link in self.links]
        factors = np.zeros((len(starts), *self.routes.links.shape, most + 1))
        for index, path in enumerate(self.paths):
            for hop, node in enumerate(path[:-1]):
                swap = hardware.swap(node) if hop else 1.0
                factors[:, index, hop] = swap * successes[self.routes.links[index, hop]]
        return factors

    def _find_best_allocations(self) -> None:
        routes, periods = self.routes, len(self.period_starts)
        best, success = self.best_allocations_by_period, self.best_success_by_period
        if self.factors is not None:
            seconds = STEP_SECONDS * periods * routes.channels.sum()
            fill = fill_best_allocations.for_work(seconds, COMPILE_SECONDS)
            fill(self.factors, routes, best, success)
            return
        remedy = "the oracle must try each one on a `success` function; use link attributes instead"
        if routes.check_listable(remedy) * periods > MAX_LISTED:
            raise LimitError(f"the periods have over {MAX_LISTED:,} allocations in all: {remedy}")
        for state, path in np.argwhere(routes.is_open).tolist():
            listed = list(map(tuple, routes.allocations(state, path).tolist()))
            for period in range(periods):
                rates = [self.rate(period, path, allocation) for allocation in listed]
                best[period, state, path, : routes.hops[path]] = listed[np.argmax(rates)]
                success[period, state, path] = max(rates)


class CheckedRates:
    """The values of a `success` function during one run, which are refused if they change.

    The oracle is computed before the run, so a function with a clock or a random number in it
    would give a wrong regret. Each slot evaluates the allocation played, and in turn one of the
    oracle's.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.open_paths = np.argwhere(network.routes.is_open).tolist()
        self.ceilings = network.best_success_by_period.max(axis=1).tolist()
        self.seen: dict[tuple[int, int, Allocation], float] = {}
        self.calls = 0

    def rate(self, period: int, path: int, allocation: Allocation) -> float:
        network = self.network
        state, other = self.open_paths[self.calls % len(self.open_paths)]
        self.calls += 1
        best = network.best_allocation(period, state, other)
        expected = network.best_success_by_period[period, state, other]
        self._compare(other, best, expected, network.rate(period, other, best))
        chance = network.rate(period, path, allocation)
        first = min(chance, self.ceilings[period][path])
        expected = self.seen.setdefault((period, path, allocation), first)
        self._compare(path, allocation, expected, chance)
        return chance

    @staticmethod
    def _compare(path: int, allocation: Allocation, earlier: float, now: float) -> None:
        if abs(now - earlier) > ROUND_OFF:
            raise InputError(
                f"success({path}, {allocation}) has changed between calls, to {now:.6g}, so the "
                f"oracle and the regret would be wrong. {_GIVE_A_SCHEDULE}"
            )


def takes_two_arguments(function: object) -> bool:
    """Whether `function` can be called with two arguments, and is not a class."""
    try:
        inspect.signature(function).bind(None, None)  # type: ignore[arg-type]
    except TypeError, ValueError:
        return False
    return not isinstance(function, type)


def _success_functions(given: object) -> dict[int, SuccessFunction]:
    functions = as_schedule(given, "success function")
    for function in functions.values():
        if not takes_two_arguments(function):
            raise InputError(
                f"success must be a function (path, allocation), found {function!r:.60}. "
                + _GIVE_A_SCHEDULE
            )
    return functions


def _check_table_size(periods: int, routes: Routes) -> None:
    per_period = routes.links.size * (int(routes.channels.max()) + 1 + routes.state_count)
    if periods * per_period > MAX_TABLE_ENTRIES:
        raise LimitError(
            f"the rates change at {periods:,} different slots, and the limit for a network of "
            f"this size is {MAX_TABLE_ENTRIES // per_period:,}: let them change less often"
        )


def _distinct_links(paths: list[Path]) -> list[Ends]:
    first: dict[frozenset[Hashable], Ends] = {}
    for path in paths:
        for link in pairwise(path):
            first.setdefault(frozenset(link), link)
    return list(first.values())


def _feasible_routes(hardware: Hardware, paths: list[Path], states: tuple[str, ...]) -> Routes:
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
