"""Reading the physical properties of nodes and links from a graph's attributes."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from bandits.qdn.checks import MAX_CAPACITY, MAX_STATES, as_schedule
from bandits.qdn.routes import Floats, Integers
from quantumkinf.base.conversion import as_count, as_real
from quantumkinf.base.errors import InputError, LimitError

#: A whole number, or one for each named state of the network.
Capacity = int | Mapping[str, int]
#: A number, or the number in force from each slot on.
Rate = float | Mapping[int, float]
Ends = tuple[Hashable, Hashable]

ONLY_STATE = "normal"
#: The attributes of a link that may change with time.
RATE_KEYS = ("probability", "efficiency", "loss", "crosstalk")
#: The mean radius of the Earth, in km.
EARTH_RADIUS = 6371.0
_LATITUDE_KEYS, _LONGITUDE_KEYS = ("latitude", "lat"), ("longitude", "lon", "long", "lng")
#: A link with an attribute that starts so has a length of its own, which coordinates must not hide.
_LENGTH_PREFIXES = ("len", "dist", "km")


@dataclass(frozen=True)
class Hardware:
    """A graph, and the `defaults` for every attribute that a node or link does not carry.

    A link made of parallel fibres lists their attributes under "fibres". Attributes of the link
    itself apply to each fibre.
    """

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

    def swap(self, node: Hashable) -> float:
        given = self.graph.nodes[node].get("swap", self.defaults["swap"])
        return as_real(given, f"swap of node {node!r}", 0, 1)

    def channels(self, link: Ends, states: tuple[str, ...]) -> Floats:
        """The channels of all the link's fibres together, in each state."""
        return self._fibre_channels(link, states).sum(axis=0)

    def werner_parameter(self, link: Ends) -> float:
        """(4F − 1)/3 for the link's worst fibre. Swapping multiplies these parameters."""
        name = f"fidelity of {link_name(link)}"
        fidelity = min(as_real(fibre["fidelity"], name, 0.25, 1) for fibre in self._fibres(link))
        return (4 * fidelity - 1) / 3

    def change_slots(self, link: Ends) -> set[int]:
        """Slot 0, and the slots at which the link's rates change."""
        return {
            slot
            for fibre in self._fibres(link)
            for key in RATE_KEYS
            for slot in as_schedule(fibre[key], f"{key} of {link_name(link)}")
        }

    def link_success(
        self, link: Ends, states: tuple[str, ...], most: int, slots: Integers
    ) -> Floats:
        """(slot, channels): the chance of at least one pair from the best 0, 1, ... `most`."""
        fibres = self._fibres(link)
        alone = np.array([self._channel_success(link, fibre, slots) for fibre in fibres])
        spared = 1 - np.max([_rate(link, fibre, "crosstalk", slots) for fibre in fibres], axis=0)
        by_state = self._fibre_channels(link, states)
        if (alone != alone[0]).any() and (by_state != by_state[:, :1]).any():
            raise InputError(
                f"the fibres of {link_name(link)} differ in their rates, so their channels cannot "
                "depend on the state: give each fibre one number of channels"
            )
        order = np.argsort(-alone, axis=0, kind="stable")
        alone, sizes = np.take_along_axis(alone, order, 0), by_state.max(axis=1).clip(max=most)
        counts = np.arange(most + 1)
        # (fibre, slot, channels): how many of the channels are on each fibre, the best first.
        filled = np.minimum(sizes[order].cumsum(axis=0)[..., None], counts)
        used = np.diff(filled, axis=0, prepend=0)
        each = alone[..., None] * spared[:, None] ** np.maximum(counts - 1, 0)
        with np.errstate(divide="ignore"):  # A perfect channel fails with the logarithm −inf.
            return -np.expm1((used * np.log1p(-each * (used > 0))).sum(axis=0))

    def _fibres(self, link: Ends) -> list[dict[str, Any]]:
        own = self.graph.edges[link]
        return [{**self.defaults, **fibre, **own} for fibre in own.get("fibres", [{}])]

    def _fibre_channels(self, link: Ends, states: tuple[str, ...]) -> Floats:
        name = f"channels of {link_name(link)}"
        return np.array([_by_state(each["channels"], states, name) for each in self._fibres(link)])

    def _channel_success(self, link: Ends, fibre: Mapping[str, Any], slots: Integers) -> Floats:
        """The chance that one channel yields a pair within a slot: 1 − (1 − p)^attempts."""
        attempts = as_count(fibre["attempts"], f"attempts of {link_name(link)}")
        if fibre["probability"] is None:
            decibels = _rate(link, fibre, "loss", slots, math.inf) * self._length(link, fibre)
            probability = _rate(link, fibre, "efficiency", slots) * 10 ** (-decibels / 10)
        else:
            probability = _rate(link, fibre, "probability", slots)
        with np.errstate(divide="ignore"):
            return -np.expm1(attempts * np.log1p(-probability))

    def _length(self, link: Ends, fibre: Mapping[str, Any]) -> float:
        if self.length_key in fibre:
            return as_real(fibre[self.length_key], f"{self.length_key} of {link_name(link)}", 0)
        others = sorted(str(key) for key in fibre if key not in {*self.defaults, "fibres"})
        missing = f"{link_name(link)} has neither 'probability' nor {self.length_key!r}"
        if self.length_key != "length" or any(
            key.lower().startswith(_LENGTH_PREFIXES) for key in others
        ):
            raise InputError(f"{missing}, only {others}: set length_key to the length's attribute")
        one, other = map(self._position, link)
        if one is None or other is None:
            raise InputError(
                f"{missing}, and node {link[one is not None]!r} has no latitude and longitude: "
                f"give one of these, or set length_key to one of the link's attributes {others}"
            )
        return great_circle(one, other)

    def _position(self, node: Hashable) -> tuple[float, float] | None:
        given = {str(key).lower(): value for key, value in self.graph.nodes[node].items()}
        latitude = next((given[key] for key in _LATITUDE_KEYS if key in given), None)
        longitude = next((given[key] for key in _LONGITUDE_KEYS if key in given), None)
        if latitude is None or longitude is None:
            return None
        return (
            as_real(latitude, f"latitude of node {node!r}", -90, 90),
            as_real(longitude, f"longitude of node {node!r}", -180, 360),
        )

    def _capacities(self) -> Iterator[object]:
        yield from (self.defaults["qubits"], self.defaults["channels"])
        yield from (given for _, given in self.graph.nodes(data="qubits"))
        yield from (fibre["channels"] for link in self.graph.edges for fibre in self._fibres(link))


def link_name(link: Ends) -> str:
    return f"link {link[0]!r} to {link[1]!r}"


def great_circle(one: tuple[float, float], other: tuple[float, float]) -> float:
    """The distance in km between two points (latitude, longitude), given in degrees."""
    north, east, other_north, other_east = map(math.radians, (*one, *other))
    haversine = (
        math.sin((north - other_north) / 2) ** 2
        + math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
    )
    return 2 * EARTH_RADIUS * math.asin(math.sqrt(min(haversine, 1.0)))


def _rate(
    link: Ends, fibre: Mapping[str, Any], key: str, slots: Integers, most: float = 1.0
) -> Floats:
    """The value of one of `RATE_KEYS` in each of `slots`."""
    name = f"{key} of {link_name(link)}"
    schedule = as_schedule(fibre[key], name)
    values = np.array([as_real(value, name, 0, most) for value in schedule.values()])
    return values[np.searchsorted(list(schedule), slots, "right") - 1]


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
