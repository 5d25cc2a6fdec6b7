"""The feasible set: all that an agent is told about a network."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandits.qdn.checks import MAX_ARMS, MAX_CAPACITY, MAX_LISTED
from quantumkinf.base.errors import LimitError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Allocation = tuple[int, ...]
USE_LINK_MODEL = "use the agent 'link-model', which needs no list"


class Routes(NamedTuple):
    """The candidate paths and their capacities in each state of the network, without any rate.

    An allocation gives each link of a path at least one channel and at most `channels`, and the
    two links at a repeater no more than its `qubits` together. Rows are padded past `hops`.

    Attributes
    ----------
    hops : ndarray, shape (path,)
        The number of links.
    links : ndarray, shape (path, hop)
        Link numbers; paths that share a link have the same number.
    channels : ndarray, shape (state, path, hop)
        The most that a link can take, given both of its nodes.
    qubits : ndarray, shape (state, path, node)
        The capacity of each node along the path, both ends included.
    is_open : ndarray, shape (state, path)
        Whether any allocation is feasible.

    Examples
    --------
    >>> from bandits import qdn
    >>> routes = qdn.paper_network().routes
    >>> routes.allocation_count(0, 2), routes.even_split()[0, 2].tolist()
    (30, [3, 2, 3])
    """

    hops: Integers
    links: Integers
    channels: Integers
    qubits: Integers
    is_open: Mask

    @property
    def path_count(self) -> int:
        return len(self.hops)

    @property
    def state_count(self) -> int:
        return len(self.is_open)

    def allows(self, state: int, path: int, allocation: Sequence[int]) -> bool:
        """Whether `allocation`, one whole number for each link, is feasible."""
        if len(allocation) != self.hops[path]:
            return False
        channels, qubits = self.channels[state, path].tolist(), self.qubits[state, path].tolist()
        previous = 0
        for hop, count in enumerate(allocation):
            if not 1 <= count <= min(channels[hop], qubits[hop] - previous):
                return False
            previous = count
        return True

    def even_split(self, most: int = MAX_CAPACITY) -> Integers:
        """(state, path, hop): each repeater's qubits split evenly, with at most `most` on a link.

        Qubits left over by an odd number, or by a narrow link, go to the first link with room.
        """
        limits = self.channels.clip(max=most)
        nodes = np.arange(self.qubits.shape[2])
        shares = self.qubits // (1 + ((nodes > 0) & (nodes < self.hops[:, None])))
        split = np.minimum(limits, np.minimum(shares[..., :-1], shares[..., 1:]))
        padded = np.pad(split, [(0, 0), (0, 0), (1, 1)])
        for hop in range(limits.shape[2]):
            before = self.qubits[..., hop] - padded[..., hop]
            after = self.qubits[..., hop + 1] - padded[..., hop + 2]
            padded[..., hop + 1] = np.minimum(limits[..., hop], np.minimum(before, after)).clip(0)
        return padded[..., 1:-1].copy()

    def cut_to_fit(self, state: int, path: int, wanted: Sequence[int]) -> Allocation:
        """A feasible allocation on an open path: each link in turn gets what is left for it."""
        counts = [0]
        for hop in range(self.hops[path]):
            room = min(self.channels[state, path, hop], self.qubits[state, path, hop] - counts[-1])
            counts.append(int(min(wanted[hop], room)))
        return tuple(counts[1:])

    def allocation_count(self, state: int, path: int) -> int:
        """How many allocations are feasible, found without listing them."""
        up_to = [1]  # up_to[q]: the ways to fill the links so far with at most q on the last.
        for hop in range(self.hops[path]):
            room, most = int(self.qubits[state, path, hop]), self.channels[state, path, hop]
            ways = [up_to[min(room - count, len(up_to) - 1)] for count in range(1, most + 1)]
            up_to = [0, *accumulate(ways)]
        return up_to[-1]

    def allocations(self, state: int, path: int) -> Integers:
        """Every feasible allocation, one to a row, in an order that keeps neighbours close."""
        self._check_listable(state, path)
        rows: list[Allocation] = [()]
        for hop in range(self.hops[path]):
            room, most = int(self.qubits[state, path, hop]), int(self.channels[state, path, hop])
            longer = []
            for place, row in enumerate(rows):
                counts = range(1, min(most, room - row[-1] if row else room) + 1)
                longer += [(*row, count) for count in (counts[::-1] if place % 2 else counts)]
            rows = longer
        return np.array(rows, dtype=np.int64).reshape(-1, self.hops[path])

    def check_listable(self, remedy: str = USE_LINK_MODEL) -> int:
        """The number of allocations of all paths in all states; raises if they cannot be listed."""
        total = 0
        for state, path in np.argwhere(self.is_open).tolist():
            total += self._check_listable(state, path, remedy)
            if total > MAX_LISTED:
                raise LimitError(
                    f"the paths have more than {MAX_LISTED:,} allocations in all, "
                    f"too many to list: {remedy}"
                )
        return total

    def _check_listable(self, state: int, path: int, remedy: str = USE_LINK_MODEL) -> int:
        count = self.allocation_count(state, path)
        if count > MAX_ARMS:
            shown = f"{count:,}" if count < 10**12 else f"{count:.1e}"
            raise LimitError(
                f"path {path} has {shown} allocations, and at most {MAX_ARMS:,} can be listed: "
                + remedy
            )
        return count
