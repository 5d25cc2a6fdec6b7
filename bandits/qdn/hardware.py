"""Reading the physical properties of nodes and links from a graph's attributes."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from bandits.qdn.checks import MAX_CAPACITY, MAX_STATES, as_real
from bandits.qdn.routes import Floats
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError, LimitError

Capacity = int | Mapping[str, int]
ONLY_STATE = "normal"


@dataclass(frozen=True)
class Hardware:
    """A graph, and the `defaults` for every attribute that a node or link does not carry."""

    graph: nx.Graph
    defaults: Mapping[str, Any]
    length_key: str

    def states(self) -> tuple[str, ...]:
        """The names under which capacities are given, in order of first appearance."""
        tables = (given for given in self._capacities() if isinstance(given, Mapping))
        names = tuple(dict.fromkeys(name for table in tables for name in table))
        if len(names) > MAX_STATES:
            raise LimitError(f"the network has {len(names)} states; the limit is {MAX_STATES}")
        return names or (ONLY_STATE,)

    def qubits(self, node: Hashable, states: tuple[str, ...]) -> Floats:
        given = self.graph.nodes[node].get("qubits", self.defaults["qubits"])
        return _by_state(given, states, f"qubits of node {node!r}")

    def channels(self, link: tuple[Hashable, Hashable], states: tuple[str, ...]) -> Floats:
        return _by_state(self._of_link(link, "channels"), states, f"channels of {link_name(link)}")

    def swap(self, node: Hashable) -> float:
        given = self.graph.nodes[node].get("swap", self.defaults["swap"])
        return as_real(given, f"swap of node {node!r}", most=1)

    def _channel_success(self, link: tuple[Hashable, Hashable]) -> float:
        """The chance that one channel yields a pair within a slot: 1 − (1 − p)^attempts."""
        attempts = as_count(self._of_link(link, "attempts"), f"attempts of {link_name(link)}")
        probability = self._attempt_success(link)
        return -math.expm1(attempts * math.log1p(-probability)) if probability < 1 else 1.0

    def link_success(self, link: tuple[Hashable, Hashable], most: int) -> Floats:
        """The chance of at least one pair from 0, 1, ... `most` channels."""
        counts = np.arange(most + 1)
        spared = 1 - self._number(link, "crosstalk", most=1)
        each = self._channel_success(link) * spared ** np.maximum(counts - 1, 0)
        with np.errstate(divide="ignore"):  # A perfect channel fails with the logarithm −inf.
            return np.append(0.0, -np.expm1(counts[1:] * np.log1p(-each[1:])))

    def _attempt_success(self, link: tuple[Hashable, Hashable]) -> float:
        own = self.graph.edges[link]
        if "probability" not in own and self.defaults["probability"] is None:
            if self.length_key not in own:
                raise InputError(
                    f"{link_name(link)} has neither 'probability' nor {self.length_key!r}, only "
                    f"{sorted(map(str, own))}: give one, or name the length with length_key"
                )
            length = as_real(own[self.length_key], f"{self.length_key} of {link_name(link)}")
            decibels = self._number(link, "loss") * length
            return self._number(link, "efficiency", most=1) * 10 ** (-decibels / 10)
        return self._number(link, "probability", most=1)

    def _number(self, link: tuple[Hashable, Hashable], key: str, most: float = math.inf) -> float:
        return as_real(self._of_link(link, key), f"{key} of {link_name(link)}", most=most)

    def _of_link(self, link: tuple[Hashable, Hashable], key: str) -> Any:
        return self.graph.edges[link].get(key, self.defaults[key])

    def _capacities(self) -> Iterator[object]:
        yield from (self.defaults["qubits"], self.defaults["channels"])
        yield from (given for _, given in self.graph.nodes(data="qubits"))
        yield from (given for _, _, given in self.graph.edges(data="channels"))


def link_name(link: tuple[Hashable, Hashable]) -> str:
    return f"link {link[0]!r} to {link[1]!r}"


def _by_state(given: Capacity | None, states: tuple[str, ...], name: str) -> Floats:
    """A capacity in each state; one that is not given is infinite."""
    if given is None:
        return np.full(len(states), np.inf)
    if not isinstance(given, Mapping):
        return np.full(len(states), float(as_count(given, name, 0, MAX_CAPACITY)))
    if missing := [state for state in states if state not in given]:
        raise InputError(
            f"{name} has no value for the state {missing[0]!r}; "
            f"the network's capacities name the states {list(states)}"
        )
    return np.array([as_count(given[state], name, 0, MAX_CAPACITY) for state in states], float)
