"""States and observables from files."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import as_observable
from quantumkinf.base.pauli import pauli_sum
from quantumkinf.files.adjustments import Adjustment, adjusted_states
from quantumkinf.files.array_files import Location, read_arrays
from quantumkinf.files.layouts import as_stack
from quantumkinf.files.limits import check_stack
from quantumkinf.files.schema import is_file_name
from quantumkinf.files.text_files import as_table, matrix_from_rows, split_table


class Found(NamedTuple):
    """An array that should hold states, with the name they get and where it came from."""

    name: str
    source: str
    array: Array
    remedy: str = ""  #: what to add to an error about it


def read_states(path: str | Path, *, repair: bool = False) -> dict[str, Array]:
    """The density matrices in a file, by name. `"data.npz:rho"` chooses one array of several.

    A trace or norm within 1e-3 of 1 is renormalised. With `repair`, a matrix that has a negative
    eigenvalue is replaced by the nearest state. Each such change is reported by a warning.
    """
    location = Location.parse(path)
    states, adjustments = checked_states(find_states(location, default_name(location)), repair)
    for adjustment in adjustments:
        warnings.warn(str(adjustment), stacklevel=2)
    return states


def read_observable(source: str | Path) -> Array:
    """The Hermitian matrix in a file, or in text such as "0.5*I + 0.5*Z" or "[[1,0],[0,0]]"."""
    if location := file_location(source):
        return observable_at(location)
    if table := as_table(str(source)):
        return checked_observable(matrix_from_rows(split_table(table, Path("effect"))), "effect")
    return checked_observable(pauli_sum(str(source), "effect"), "effect")


def file_location(source: str | Path) -> Location | None:
    """Where `source` points, unless it is the observable itself."""
    text = str(source)
    if isinstance(source, str) and re.fullmatch("[IXYZ]{1,10}", text) and Path(text).is_file():
        raise InputError(f"{text} is both a Pauli word and a file; write 1*{text} or ./{text}")
    if isinstance(source, Path) or is_file_name(text) or (len(text) < 100 and Path(text).is_file()):
        return Location.parse(source)
    return None


def observable_at(location: Location) -> Array:
    arrays = read_arrays(location, means_allowed=False)
    if len(arrays) > 1:
        raise InputError(
            f"{location} holds {len(arrays)} arrays ({', '.join(list(arrays)[:20])}); "
            f"choose the observable as {location.path}:NAME"
        )
    return checked_observable(arrays.popitem()[1], str(location))


def checked_observable(array: Array, source: str) -> Array:
    as_observable(array, source)
    return _real_if_possible(array)


def default_name(location: Location) -> str:
    return location.key or location.path.stem


def find_states(location: Location, name: str, effect: Location | None = None) -> list[Found]:
    """The arrays at a location, less the one that is the observable if there are several."""
    path = location.path
    arrays = read_arrays(location)
    if len(arrays) == 1:
        return [Found(name, str(location), arrays.popitem()[1])]
    if effect and effect.key and path.samefile(effect.path):
        arrays.pop(effect.key.strip("/"), None)
    remedy = f" (to read one array of this file alone, write {path}:NAME)"
    return [
        Found(key if location.key == name else f"{name}/{key}", f"{path}:{key}", array, remedy)
        for key, array in arrays.items()
    ]


def checked_states(
    found: Iterable[Found], repair: bool
) -> tuple[dict[str, Array], list[Adjustment]]:
    """Every state by its name, all of one dimension; sizes are checked before any is solved."""
    stacks = _stacks(found)
    states: dict[str, Array] = {}
    adjustments: list[Adjustment] = []
    for name, source, stack, remedy in stacks:
        try:
            named, changes = adjusted_states(stack, name, source, repair)
        except InputError as error:
            raise InputError(f"{error}{remedy}") from None
        for arm, state in named:
            if arm in states:
                raise InputError(f"two arms are named {arm!r}")
            states[arm] = _real_if_possible(state)
        adjustments += changes
    return states, adjustments


def _stacks(found: Iterable[Found]) -> list[Found]:
    stacks: list[Found] = []
    count = 0
    for item in found:
        stack = as_stack(item.array, item.source, item.remedy)
        dimension, first = stack.shape[-2], stacks[0] if stacks else None
        if first and dimension != first.array.shape[-2]:
            raise InputError(
                f"{item.source} has dimension {dimension}, "
                f"but {first.source} has {first.array.shape[-2]}{item.remedy}"
            )
        stacks.append(item._replace(array=stack))
        count += stack[..., 0, 0].size
        check_stack((count, dimension, dimension), f"with {item.source}, the set of states")
    return stacks


def _real_if_possible(array: Array) -> Array:
    return np.array(array if array.imag.any() else array.real, order="C")
