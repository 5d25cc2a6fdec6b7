"""The named arrays of a file: choosing among them, and joining real and imaginary parts."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.files.documents import suggestion
from quantumkinf.files.limits import check_stored_shapes

NUMERIC_KINDS = "iufc"

_REAL = re.compile(r"(?<![a-z])re(?:al)?(?![a-z])", re.IGNORECASE)
_IMAGINARY = re.compile(r"(?<![a-z])im(?:ag|aginary)?(?![a-z])", re.IGNORECASE)


class StoredArray(NamedTuple):
    """An array whose shape is known before it is loaded."""

    key: str
    shape: tuple[int, ...]
    load: Callable[[], Any]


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


def paired_names(names: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """The pairs of parts, such as rho_re and rho_im or Real and Imag, with their common name."""
    imaginary = {tuple(_IMAGINARY.split(name)): name for name in names}
    for name in names:
        rest = tuple(_REAL.split(name))
        if len(rest) == 2 and rest in imaginary:
            yield "".join(rest).strip("_-./() "), name, imaginary[rest]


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
