"""The feasible set: all that an agent is told about a network."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandits.qdn.checks import MAX_ARMS, MAX_LISTED
from quantumkinf.base.errors import LimitError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Allocation = tuple[int, ...]
USE_LINK_MODEL = "use the agent 'link-model', which needs no list"


class Routes(NamedTuple):
    """The candidate paths and their capacities in each state of the network, without any rate.

    An allocation gives each link of a path at least one channel and at most `channels`, and the
    two links at a repeater no more than its `qubits` together. Rows are padded past `hops`.
    """

    hops: Integers
    """(path,): the number of links."""
    links: Integers
    """(path, hop): link numbers; paths that share a link have the same number."""
    channels: Integers
    """(state, path, hop): the most that a link can take, given both of its nodes."""
    qubits: Integers
    """(state, path, node): the capacity of each node along the path, both ends included."""
    is_open: NDArray[np.bool_]
    """(state, path): whether any allocation is feasible."""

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

    def check_listable(self, remedy: str = USE_LINK_MODEL) -> None:
        """Raise unless the allocations of every path, in every state, can be listed."""
        total = 0
        for state, path in np.argwhere(self.is_open).tolist():
            total += self._check_listable(state, path, remedy)
            if total > MAX_LISTED:
                raise LimitError(
                    f"the paths have more than {MAX_LISTED:,} allocations in all, "
                    f"too many to list: {remedy}"
                )

    def _check_listable(self, state: int, path: int, remedy: str = USE_LINK_MODEL) -> int:
        count = self.allocation_count(state, path)
        if count > MAX_ARMS:
            shown = f"{count:,}" if count < 10**12 else f"{count:.1e}"
            raise LimitError(
                f"path {path} has {shown} allocations, and at most {MAX_ARMS:,} can be listed: "
                + remedy
            )
        return count
