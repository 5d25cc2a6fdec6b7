"""NumPy's .npy and .npz files. Headers are checked first, and nothing is unpickled."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from numpy.lib import format as npy

from quantumkinf.base.linear_algebra import Array
from quantumkinf.files.limits import check_array_count
from quantumkinf.files.named_arrays import NUMERIC_KINDS, StoredArray, load_chosen, refuse_pickle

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
