"""The one reader: from a file in any supported format to its arrays, by name."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Self

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.pauli import pauli_sum
from quantumkinf.files.binary_files import StoredArray, load_chosen, refuse_pickle
from quantumkinf.files.documents import DOCUMENT_SUFFIXES, read_document, read_text
from quantumkinf.files.pauli import is_pauli_table, states_from_table, written_sum
from quantumkinf.files.schema import MatrixEntry
from quantumkinf.files.text_files import as_table, matrix_from_rows, split_table

# Imported on demand: SciPy's and HDF5's readers take longer to load than a command to run.
_BINARY_READERS = {
    ".npy": ("binary_files", "read_npy"),
    ".npz": ("binary_files", "read_npz"),
    ".mat": ("matlab_files", "read_mat"),
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], ("hdf5_files", "read_hdf5")),
}
_PICKLES = (".qu", ".pkl", ".pickle", ".pt", ".joblib")
_WORKBOOKS = (".xlsx", ".xls", ".ods")


class Location(NamedTuple):
    """A file, and perhaps one array, group or column in it."""

    path: Path
    key: str | None = None

    @classmethod
    def parse(cls, text: str | Path) -> Self:
        """Read FILE or FILE:KEY."""
        path = Path(text).expanduser()
        file, _, key = str(path).rpartition(":")
        return cls(Path(file), key) if not path.exists() and Path(file).is_file() else cls(path)

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else str(self.path)


def read_arrays(location: Location, *, means_allowed: bool = True) -> dict[str, Array]:
    """The arrays at a location, in the precision that they were saved in."""
    path, key = location
    suffix = path.suffix.lower()
    if suffix in _PICKLES:
        raise refuse_pickle(path)
    if suffix in _WORKBOOKS:
        raise InputError(f"{path} is a workbook; save the sheet as CSV")
    if suffix in _BINARY_READERS:
        return _read_binary(location, *_BINARY_READERS[suffix])
    if suffix in DOCUMENT_SUFFIXES:
        arrays = {"": read_document(path, MatrixEntry).array(str(path))}
    else:
        arrays = _read_table(location, means_allowed)
    stored = [StoredArray(name, array.shape, array.view) for name, array in arrays.items()]
    return load_chosen(stored, path, key)


def _read_binary(location: Location, module: str, function: str) -> dict[str, Array]:
    read = getattr(import_module(f"quantumkinf.files.{module}"), function)
    location.path.open("rb").close()  # so that a missing file is not reported as a damaged one
    try:
        arrays = read(*location)
    except InputError:
        raise
    except Exception as error:  # on a damaged file these libraries raise nearly anything
        raise InputError(
            f"{location.path} is damaged, or is no {location.path.suffix} file: {error}"
        ) from error
    return {key: _native_floats(array) for key, array in arrays.items()}


def _native_floats(array: Array) -> Array:
    """Integers would overflow in products, and LAPACK takes only this machine's byte order."""
    kind = array.dtype.newbyteorder("=") if array.dtype.kind in "fc" else float
    return array.astype(kind, copy=False)


def _read_table(location: Location, means_allowed: bool) -> dict[str, Array]:
    path, key = location
    text = read_text(path)
    if terms := written_sum(text):
        return {"": pauli_sum(terms, str(path))}
    rows = split_table(as_table(text) or text, path)
    if not is_pauli_table(rows):
        return {"": matrix_from_rows(rows)}
    if not means_allowed:
        raise InputError(
            f"{path} is a table of Pauli words, which gives a state; "
            'write an observable as a sum, such as "0.5*II + XZ"'
        )
    return states_from_table(rows, key)
