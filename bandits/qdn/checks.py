"""Limits of size, and checks on the numbers that describe a network or an agent."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from quantumkinf.base.conversion import as_count, as_real
from quantumkinf.base.errors import InputError

# Limits of size, each refused before any work is done.
MAX_HORIZON = 1_000_000
MAX_PATHS = 100
#: Links on one path, and different links on all the paths together.
MAX_HOPS = 64
MAX_LINKS = 1000
MAX_STATES = 100
#: Qubits at a node, and channels on a link.
MAX_CAPACITY = 1000
#: Allocations that may be listed: for one path in one state, and for a whole network.
MAX_ARMS = 100_000
MAX_LISTED = 2_000_000
#: Numbers in the design matrices of one neural agent: a gigabyte.
MAX_DESIGN_ENTRIES = 2**27
#: Numbers in a network's tables of success rates and best allocations, over all its periods.
MAX_TABLE_ENTRIES = 2**26

#: Thirds typed to three decimals still make a law.
SUM_TOLERANCE = 2e-3
_INTEGERS = (int, np.integer)


def as_law(given: object, name: str) -> tuple[float, ...]:
    """Probabilities that sum to 1."""
    if not isinstance(given, list | tuple | np.ndarray):
        raise InputError(f"{name} must be a list of probabilities, found {given!r:.60}")
    law = [as_real(entry, f"each of {name}", 0, 1) for entry in given]
    total = math.fsum(law)
    if abs(total - 1) > SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1, found {total:.6g}")
    return tuple(entry / total for entry in law)


def is_index(given: object, size: int) -> bool:
    """Whether `given` is a whole number from 0 to `size` − 1."""
    return isinstance(given, _INTEGERS) and type(given) is not bool and bool(0 <= given < size)


def whole_numbers(given: Any) -> tuple[int, ...]:
    """`given` as a tuple of whole numbers, which is empty if it is anything else."""
    try:
        entries = tuple(given)
        numbers = tuple(map(int, entries))
    except TypeError, ValueError, OverflowError:
        return ()
    return numbers if numbers == entries else ()


def as_changes(given: object) -> list[tuple[int, Any]]:
    """The items of a mapping from slots, in order of time."""
    if not isinstance(given, Mapping):
        raise InputError(f"changes must map slots to what holds from then on, found {given!r:.60}")
    return sorted((as_count(slot, "the slot of a change"), new) for slot, new in given.items())


def as_schedule(given: object, name: str) -> dict[int, Any]:
    """What holds from each slot on, in order of time. Anything but a mapping holds from slot 0."""
    if not isinstance(given, Mapping):
        return {0: given}
    schedule = {}
    for key, value in given.items():
        # The keys of a TOML or JSON table are text.
        slot = int(key) if isinstance(key, str) and key.isdecimal() else key
        slot = as_count(slot, f"a slot at which the {name} changes", 0, 2**62)
        if slot in schedule:
            raise InputError(f"the {name} has two values for slot {slot}")
        schedule[slot] = value
    if 0 not in schedule:
        raise InputError(f"the {name} changes with time, so it needs a value for slot 0")
    return dict(sorted(schedule.items()))
