"""States and observables from files."""

import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import Observable, as_observable
from quantumkinf.base.pauli import pauli_sum
from quantumkinf.base.repair import Eigenspaces
from quantumkinf.base.states import PartialState
from quantumkinf.base.types import StateLike
from quantumkinf.counts import Counts, PauliMeans
from quantumkinf.counts.fit import checked_fit
from quantumkinf.counts.resampling import level_weights
from quantumkinf.files.adjustments import Adjustment, Fitted, adjusted_states
from quantumkinf.files.array_files import Location, read_arrays, read_state_data
from quantumkinf.files.documents import is_file_name
from quantumkinf.files.layouts import as_square, as_stack
from quantumkinf.files.limits import check_stack
from quantumkinf.files.partial_means import (
    Measured,
    PartialMeans,
    StateData,
    from_means,
    matrix_with_same_law,
)
from quantumkinf.files.tables import split_table
from quantumkinf.files.text_matrices import as_table, matrix_from_rows


class Found(NamedTuple):
    """Data that should hold states, with the name to give them and the place they came from."""

    name: str
    source: str
    data: StateData
    remedy: str = ""  #: what to add to an error about it
    partial: bool = False  #: whether `data` has no more than the right spectral law


class Arms(NamedTuple):
    """States by name, as matrices and in checked form, with the changes made to them."""

    given: dict[str, StateLike]
    checked: dict[str, StateLike]
    adjustments: list[Adjustment]
    measured: dict[str, Counts | PauliMeans]


class Effect(NamedTuple):
    """A reward observable, as a matrix and in checked form."""

    given: Array
    checked: Observable


def read_states(
    path: str | Path, *, repair: bool = False, effect: str | Path | None = None
) -> dict[str, Array | PartialState]:
    """The density matrices in a file, by name.

    A trace or norm within 1e-3 of 1 is renormalised. Counts give their maximum-likelihood state.
    Each change is reported by a warning.

    Parameters
    ----------
    path : str or Path
        The file. "data.npz:rho" chooses one array, group, sheet or column of it.
    repair : bool
        Replace a matrix that has a negative eigenvalue by the nearest state.
    effect : str or Path, optional
        The reward observable, as `read_observable` takes it. With it, a repair keeps each mean
        reward, and Pauli means need only fix the spectral law.

    Returns
    -------
    dict
        A matrix `(d, d)` for each name, or a `PartialState` where only the spectral law is known.

    Raises
    ------
    InputError
        If the file is ambiguous or holds something else than states; the message names the place.

    Examples
    --------
    >>> from quantumkinf.files import read_states
    >>> import numpy as np
    >>> np.save("kets.npy", [[1, 0], [0.6, 0.8], [0, 1]])
    >>> list(read_states("kets.npy"))
    ['kets[0]', 'kets[1]', 'kets[2]']
    """
    location = Location.parse(path)
    observable = None if effect is None else read_effect(effect).checked
    effect_location = None if effect is None else file_location(effect)
    found = find_states(location, default_name(location), effect_location)
    arms = checked_states(found, repair, observable)
    for adjustment in arms.adjustments:
        warnings.warn(str(adjustment), stacklevel=2)
    return arms.given


def read_counts(path: str | Path, *, reverse_bits: bool = False) -> dict[str, Counts]:
    """The counts in a file, by the name of their source.

    Parameters
    ----------
    path : str or Path
        A JSON or TOML document, a table, a workbook, or a file of Quantum-Tomography.
        "runs.xlsx:monday" chooses one sheet or source of it.
    reverse_bits : bool
        Read the outcomes of Pauli settings from the right.

    Returns
    -------
    dict of str to Counts

    Raises
    ------
    InputError
        If the file is faulty or holds something else than counts; the message names the place.

    Examples
    --------
    >>> from quantumkinf.files import read_counts
    >>> read_counts("examples/counts/alice.json")
    {'alice': Counts(9 settings, 9,000 shots, dimension 4)}
    """
    location = Location.parse(path)
    found = find_states(location, default_name(location))
    counts = {}
    for item in with_bits_reversed(found) if reverse_bits else found:
        if not (isinstance(item.data, Measured) and isinstance(item.data.data, Counts)):
            raise InputError(f"{item.source} holds no counts")
        counts[item.name] = item.data.data
    return counts


def read_observable(source: str | Path) -> Array:
    """The Hermitian matrix in a file or in text.

    Parameters
    ----------
    source : str or Path
        A file, FILE:NAME, a Pauli sum such as "0.5*I + 0.5*Z", or a list such as "[[1,0],[0,0]]".

    Returns
    -------
    ndarray
        The matrix `(d, d)`, with its entries as they were written.

    Raises
    ------
    InputError
        If `source` does not hold exactly one Hermitian matrix.

    Examples
    --------
    >>> from quantumkinf.files import read_observable
    >>> read_observable("(I + Z)/2")
    array([[1., 0.],
           [0., 0.]])
    """
    return read_effect(source).given


def read_effect(source: str | Path) -> Effect:
    if location := file_location(source):
        return effect_at(location)
    if not re.search("[XYZ]", str(source)) and (table := as_table(str(source))):
        return checked_effect(matrix_from_rows(split_table(table, Path("effect"))), "effect")
    return checked_effect(pauli_sum(str(source), "effect"), "effect")


def file_location(source: str | Path) -> Location | None:
    """Where `source` points, unless it is the observable itself."""
    text = str(source)
    if isinstance(source, str) and re.fullmatch("[IXYZ]{1,10}", text) and Path(text).is_file():
        raise InputError(f"{text} is both a Pauli word and a file; write 1*{text} or ./{text}")
    if isinstance(source, Path) or is_file_name(text) or (len(text) < 100 and Path(text).is_file()):
        return Location.parse(source)
    return None


def effect_at(location: Location) -> Effect:
    arrays = read_arrays(location)
    if len(arrays) > 1:
        raise InputError(
            f"{location} holds {len(arrays)} arrays ({', '.join(list(arrays)[:20])}); "
            f"choose the observable as {location.path}:NAME"
        )
    return checked_effect(as_square(arrays.popitem()[1], str(location)), str(location))


def checked_effect(array: Array, source: str) -> Effect:
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        # A vector may be a ket or a list of eigenvalues.
        raise InputError(
            f"{source} has shape {array.shape}; expected a square matrix, "
            "or { ket = [...] } in an instance file"
        )
    return Effect(_real_if_possible(array), as_observable(array, source))


def default_name(location: Location) -> str:
    return location.key or location.path.stem


def find_states(location: Location, name: str, effect: Location | None = None) -> list[Found]:
    """What a location holds, without the array that is the observable if there are several."""
    path = location.path
    arrays = read_state_data(location)
    if len(arrays) == 1:
        return [Found(name, str(location), arrays.popitem()[1])]
    if effect and effect.key and path.samefile(effect.path):
        arrays.pop(effect.key.strip("/"), None)
    remedy = f" (to read one array of this file alone, write {path}:NAME)"
    return [
        Found(key if location.key == name else f"{name}/{key}", f"{path}:{key}", data, remedy)
        for key, data in arrays.items()
    ]


def with_bits_reversed(found: Iterable[Found]) -> Iterator[Found]:
    """The same, with the outcomes of all counts in Pauli settings read from the right."""
    for item in found:
        if isinstance(item.data, Measured) and isinstance(item.data.data, Counts):
            item = item._replace(data=Measured(item.data.data.with_bits_reversed()))
        yield item


def checked_states(
    found: Iterable[Found], repair: bool, effect: Observable | None, fit: bool = True
) -> Arms:
    """Every state by its name, all of one dimension. Sizes are checked before any eigenvalue.

    Without `fit`, counts and means with errors are not made into states, and stand in their place.
    """
    arms = Arms({}, {}, [], {})

    def as_states(item: Found) -> Found:
        if not isinstance(item.data, Measured):
            return item
        data = arms.measured[item.name] = item.data.data
        if not fit:
            return item
        if isinstance(data, PauliMeans):
            return item._replace(data=from_means(data.means, item.source))
        return _fitted(item, data, effect, arms.adjustments)

    for (name, source, data, remedy, partial), stack in _stacks(map(as_states, found), effect):
        if isinstance(data, Measured):
            if name in arms.given:
                raise InputError(f"two arms are named {name!r}")
            arms.given[name] = arms.checked[name] = data.data
            continue
        try:
            adjusted = adjusted_states(stack, name, source, repair, effect)
        except InputError as error:
            raise InputError(f"{error}{remedy}") from None
        for place, (arm, matrix) in enumerate(zip(adjusted.names, adjusted.matrices, strict=True)):
            if arm in arms.given:
                raise InputError(f"two arms are named {arm!r}")
            given, checked = _real_if_possible(matrix), adjusted.states.pick(place)
            is_partial = partial or isinstance(data, PartialMeans)
            arms.given[arm] = PartialState(given, effect) if is_partial else given
            arms.checked[arm] = PartialState(checked, effect) if is_partial else checked
        arms.adjustments.extend(adjusted.adjustments)
    return arms


def _fitted(
    item: Found, counts: Counts, effect: Observable | None, adjustments: list[Adjustment]
) -> Found:
    """`item` with the state fitted to its counts, which is recorded in `adjustments`."""
    fit = checked_fit(counts, item.source)
    if not fit.determined:
        if effect is None:
            raise InputError(
                f"the settings of {item.source} do not determine a state; give the effect, whose "
                "spectral law they may fix"
            )
        if len(effect.matrix) == counts.dimension:
            level_weights(counts, counts.exposures, Eigenspaces.of(effect), item.source)
    adjustments.append(
        Fitted(
            item.name,
            "fitted",
            "deviance",
            fit.check.deviance,
            np.nan,
            check=fit.check,
            notes=counts.notes,
        )
    )
    return item._replace(data=fit.state, partial=not fit.determined)


def _stacks(found: Iterable[Found], effect: Observable | None) -> list[tuple[Found, Array]]:
    """Each item with its matrices `(..., d, d)` or kets `(..., d, 1)`."""
    spaces = None if effect is None else Eigenspaces.of(effect)
    stacks: list[tuple[Found, Array]] = []
    count = 0
    for item in found:
        if isinstance(item.data, PartialMeans):
            stack = matrix_with_same_law(item.data, spaces)
        elif isinstance(item.data, Measured):  # Only its size is looked at.
            stack = np.broadcast_to(0.0, item.data.shape)
        else:
            stack = as_stack(item.data, item.source, item.remedy)
        stacks.append((item, stack))
        dimension, (first, first_stack) = stack.shape[-2], stacks[0]
        if dimension != first_stack.shape[-2]:
            raise InputError(
                f"{item.source} has dimension {dimension}, "
                f"but {first.source} has {first_stack.shape[-2]}{item.remedy}"
            )
        count += stack[..., 0, 0].size
        check_stack((count, dimension, dimension), f"with {item.source}, the set of states")
    if spaces is not None and len(spaces.basis) != dimension:
        raise InputError(
            f"the effect has dimension {len(spaces.basis)}, "
            f"but the arm {first.name} has {dimension}"
        )
    return stacks


def _real_if_possible(array: Array) -> Array:
    return np.array(array if array.imag.any() else array.real, order="C")
