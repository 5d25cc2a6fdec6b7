"""HDF5 files, MATLAB's version 7.3 among them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.files.binary_files import NUMERIC_KINDS, StoredArray, load_chosen
from quantumkinf.files.limits import check_array_count

_COMPLEX_FIELDS = [("real", "imag"), ("re", "im"), ("r", "i")]
_MATLAB_TEXT = (b"char", b"string", b"logical")


def read_hdf5(path: Path, key: str | None) -> dict[str, Array]:
    with h5py.File(path, "r") as file:
        stored = [
            array
            for name in _names(file, (key or "").strip("/"), path)
            if not name.startswith("#")  # where MATLAB keeps the content of cells
            for array in _stored(name, file[name], path)
        ]
        return load_chosen(stored, path, key)


def _names(file: Any, key: str, path: Path) -> list[str]:
    """The names in the file; given a key that it has, the rest of a large file is not searched."""
    names = [key] if key and key in file else []
    root, prefix = (file[key], f"{key}/") if names else (file, "")

    def add(name: str) -> None:
        names.append(prefix + name)
        check_array_count(len(names), path)

    if isinstance(root, h5py.Group):
        root.visit(add)
    return names


def _stored(key: str, item: Any, path: Path) -> Iterator[StoredArray]:
    if "MATLAB_sparse" in item.attrs or "MATLAB_sparse" in item.parent.attrs:
        yield StoredArray(key, (2,), partial(_refuse_sparse, f"{path}:{key}"))
    elif not isinstance(item, h5py.Dataset) or not item.shape or _is_text(item):
        return
    elif item.dtype.kind in NUMERIC_KINDS or _fields(item) in _COMPLEX_FIELDS:
        yield StoredArray(key, item.shape, partial(_load, item))
    elif h5py.check_ref_dtype(item.dtype) and "MATLAB_class" in item.attrs:
        check_array_count(item.size, path)
        for place, reference in enumerate(item[()].flat):
            yield from _stored(f"{key}[{place}]", item.file[reference], path)


def _is_text(dataset: Any) -> bool:
    kind = dataset.attrs.get("MATLAB_class", b"")
    return (kind.encode() if isinstance(kind, str) else kind) in _MATLAB_TEXT


def _fields(dataset: Any) -> tuple[str, ...]:
    return tuple(name.lower() for name in dataset.dtype.names or ())


def _load(dataset: Any) -> Array:
    array = dataset[()]
    if array.dtype.names:
        real, imaginary = array.dtype.names
        array = array[real] + 1j * array[imaginary]
    # MATLAB stores its axes in reverse; left so, every state would come out conjugated.
    return array.T if "MATLAB_class" in dataset.attrs else array


def _refuse_sparse(source: str) -> Array:
    raise InputError(f"{source} is sparse; save full(rho), or save it with -v7")
