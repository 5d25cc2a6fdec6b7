"""What binary formats have in common, and NumPy's .npy and .npz files, read without pickle."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile

from numpy.lib import format as npy

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.files.complex_parts import paired_names
from quantumkinf.files.documents import suggestion
from quantumkinf.files.limits import check_array_count, check_stored_shapes

# What the binary formats have in common: named arrays, of known shape before they are loaded.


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


# NumPy's .npy and .npz files. Headers are read first, and pickles never.


Opener = Callable[[], IO[bytes]]


def read_npy(path: Path, key: str | None) -> dict[str, Array]:
    return load_chosen(_stored("", lambda: path.open("rb"), path), path, key)


def read_npz(path: Path, key: str | None) -> dict[str, Array]:
    with ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        check_array_count(len(members), path)
        stored = [
            array
            for name in members
            for array in _stored(name[:-4], partial(archive.open, name), f"{path}:{name[:-4]}")
        ]
        return load_chosen(stored, path, key)


def _stored(key: str, open_file: Opener, source: object) -> Iterator[StoredArray]:
    with open_file() as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)

    def load() -> Array:
        if dtype.hasobject:
            raise refuse_pickle(source)
        with open_file() as file:
            return npy.read_array(file, allow_pickle=False)

    if dtype.hasobject:
        # One pickled object may be a whole state, so it is not passed over as a scalar is.
        yield StoredArray(key, (2,), load)
    elif dtype.kind in NUMERIC_KINDS:
        yield StoredArray(key, shape, load)
