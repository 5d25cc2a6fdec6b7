"""HDF5 files, among them those of Octave and of MATLAB's version 7.3.

Both programs store an array's axes in reverse order, which would conjugate every state, and both
mark their arrays. An array without a mark is read in HDF5's own order, with the row index first.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.files.limits import check_array_count
from quantumkinf.files.named_arrays import NUMERIC_KINDS, StoredArray, load_chosen

_COMPLEX_FIELDS = [("real", "imag"), ("re", "im"), ("r", "i")]
_MATLAB_TEXT = ("char", "string", "logical")
#: A dataset with one of these attributes holds a shape or a handle, and no entries.
_NO_ENTRIES = ("MATLAB_empty", "MATLAB_object_decode", "OCTAVE_EMPTY_MATRIX")
_OCTAVE_MARK = "OCTAVE_NEW_FORMAT"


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
    elif _OCTAVE_MARK in item.attrs:
        yield from _octave_variable(key.replace("/value/", "/"), item, path)
    elif not _has_entries(item) or _is_within_octave_variable(item):
        return
    elif _is_numeric(item):
        yield StoredArray(key, item.shape, partial(_load, item, "MATLAB_class" in item.attrs))
    elif h5py.check_ref_dtype(item.dtype) and (_matlab_class(item) or _matlab_class(item.parent)):
        yield from _matlab_elements(key, item, path)


def _octave_variable(key: str, group: Any, path: Path) -> Iterator[StoredArray]:
    """A variable is a group of its `type` and its `value`. Those in cells have their own mark."""
    kind, value = group["type"][()].decode(), group["value"]
    if "sparse" in kind:
        yield StoredArray(key, (2,), partial(_refuse_sparse, f"{path}:{key}"))
    elif kind.endswith("matrix") and "bool" not in kind and _has_entries(value):
        yield StoredArray(key, value.shape, partial(_load, value, True))


def _matlab_elements(key: str, references: Any, path: Path) -> Iterator[StoredArray]:
    """The elements of a cell, or one field of each element of an array of structures."""
    check_array_count(references.size, path)
    is_cell = bool(_matlab_class(references))
    structure, _, field = key.rpartition("/")
    for place, reference in enumerate(references[()].flat):
        name = f"{key}[{place}]" if is_cell else f"{structure}[{place}]/{field}"
        element = references.file[reference]
        yield from _stored(name, element, path)
        for member in _names(element, "", path):
            yield from _stored(f"{name}/{member}", element[member], path)


def _has_entries(item: Any) -> bool:
    if not isinstance(item, h5py.Dataset) or not item.shape:
        return False
    return _matlab_class(item) not in _MATLAB_TEXT and item.attrs.keys().isdisjoint(_NO_ENTRIES)


def _is_within_octave_variable(dataset: Any) -> bool:
    return _OCTAVE_MARK in dataset.parent.attrs or _OCTAVE_MARK in dataset.parent.parent.attrs


def _is_numeric(dataset: Any) -> bool:
    return dataset.dtype.kind in NUMERIC_KINDS or _fields(dataset) in _COMPLEX_FIELDS


def _matlab_class(item: Any) -> str:
    kind = item.attrs.get("MATLAB_class", "")
    return kind.decode() if isinstance(kind, bytes) else kind


def _fields(dataset: Any) -> tuple[str, ...]:
    return tuple(name.lower() for name in dataset.dtype.names or ())


def _load(dataset: Any, is_reversed: bool) -> Array:
    array = dataset[()]
    if array.dtype.names:
        real, imaginary = array.dtype.names
        array = array[real] + 1j * array[imaginary]
    return array.T if is_reversed else array


def _refuse_sparse(source: str) -> Array:
    raise InputError(f"{source} is sparse; save full(rho), or save it with -v7")
