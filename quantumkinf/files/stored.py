"""What the binary formats have in common: named arrays, of known shape before they are loaded."""

from collections.abc import Callable, Iterable
from functools import partial
from math import prod
from pathlib import Path
from typing import NamedTuple

from quantumkinf.arrays import Array
from quantumkinf.errors import InputError
from quantumkinf.files.documents import suggestion
from quantumkinf.files.limits import check_stored_shapes
from quantumkinf.files.parts import paired_names

NUMERIC_KINDS = "iufc"


class StoredArray(NamedTuple):
    key: str
    shape: tuple[int, ...]
    load: Callable[[], Array]


def load_chosen(stored: Iterable[StoredArray], path: Path, key: str | None) -> dict[str, Array]:
    """The array or group called `key`, or else every array with more than one entry."""
    chosen = _with_parts_joined({array.key: array for array in stored if prod(array.shape) > 1})
    if not chosen:
        raise InputError(f"{path} holds no array of numbers")
    if key is not None:
        known = [array.key for array in chosen]
        chosen = [array for array in chosen if _is_within(array.key, key.strip("/"))]
        if not chosen:
            raise InputError(f"{path} has no array {key!r}; {suggestion(key, known)}")
    check_stored_shapes([array.shape for array in chosen], path)
    return {array.key: array.load() for array in chosen}


def refuse_pickle(source: object) -> InputError:
    return InputError(
        f"{source} is a pickle, which could run code and is never opened; where it was made, "
        'save a plain array: numpy.save("rho.npy", rho.full()) for a QuTiP object'
    )


def _with_parts_joined(arrays: dict[str, StoredArray]) -> list[StoredArray]:
    for name, real, imaginary in list(paired_names(arrays)):
        if name not in arrays and imaginary in arrays:
            first, second = arrays[real], arrays[imaginary]
            if first.shape == second.shape:
                del arrays[real], arrays[imaginary]
                arrays[name] = StoredArray(name, first.shape, partial(_complex, first, second))
    return list(arrays.values())


def _complex(real: StoredArray, imaginary: StoredArray) -> Array:
    return real.load() + 1j * imaginary.load()


def _is_within(name: str, key: str) -> bool:
    return name == key or name.startswith((f"{key}/", f"{key}["))
