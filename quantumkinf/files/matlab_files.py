"""MATLAB's .mat files, with their sparse matrices, cells and structures."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scipy.io.matlab import loadmat, matfile_version

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.files.documents import read_text
from quantumkinf.files.limits import MAX_UNPACKED_BYTES, check_array_count, check_limit
from quantumkinf.files.named_arrays import NUMERIC_KINDS, StoredArray, load_chosen
from quantumkinf.files.octave_text import read_octave_text

_TAGGED_VERSION, _HDF5_VERSION = 1, 2
_HEADER_BYTES = 128
_HDF5_SIGNATURE = b"\x89HDF"
_COMPRESSED = 15


def read_mat(path: Path, key: str | None) -> dict[str, Array]:
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
        if start.startswith(b"#"):  # Octave's default format, whatever the suffix
            return read_octave_text(read_text(path), path, key)
        if start.startswith(b"Octave-1"):
            raise InputError(f"{path} is in Octave's binary format; save it with -v7")
        version = _HDF5_VERSION if start.startswith(_HDF5_SIGNATURE) else matfile_version(file)[0]
        if version == _HDF5_VERSION:
            from quantumkinf.files.hdf5_files import read_hdf5

            return read_hdf5(path, key)
        size = _unpacked_bytes(path) if version == _TAGGED_VERSION else path.stat().st_size
        check_limit(
            size, MAX_UNPACKED_BYTES, "bytes unpacked", path, "save the states on their own"
        )
        variables = loadmat(file, spmatrix=False)
    stored = [
        array
        for name, variable in variables.items()
        if not name.startswith("__")
        for array in _stored(name, variable)
    ]
    return load_chosen(stored, path, key)


def _stored(key: str, variable: Any) -> Iterator[StoredArray]:
    if hasattr(variable, "toarray"):
        yield StoredArray(key, variable.shape, variable.toarray)
    elif not hasattr(variable, "dtype"):
        return
    elif variable.dtype.kind in NUMERIC_KINDS:
        yield StoredArray(key, variable.shape, lambda: variable)
    elif variable.dtype.hasobject:
        check_array_count(variable.size, f"the variable {key}")
        for place, item in enumerate(variable.ravel(order="F")):
            item_key = f"{key}[{place}]" if variable.size > 1 else key
            if variable.dtype.names is None:
                yield from _stored(item_key, item)
            for field in variable.dtype.names or ():
                yield from _stored(f"{item_key}/{field}", item[field])


def _unpacked_bytes(path: Path) -> int:
    """The sum of the sizes in the variables' tags: SciPy unpacks a cell whole or not at all."""
    total = 0
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(_HEADER_BYTES).endswith(b"IM") else ">II")
        while head := file.read(tag.size):
            kind, size = tag.unpack(head)
            end = file.tell() + size
            if kind == _COMPRESSED:
                _, size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))
            total += size
            file.seek(end)
    return total
