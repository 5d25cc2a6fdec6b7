"""A network's capacities and success rates, as arrays along its candidate paths."""

from collections.abc import Hashable
from itertools import pairwise

import numpy as np

from bandits.qdn.hardware import Hardware, link_name
from bandits.qdn.paths import Path
from bandits.qdn.routes import Floats, Routes
from quantumkinf.errors import InputError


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
