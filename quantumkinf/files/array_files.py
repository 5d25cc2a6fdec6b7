"""Reading the arrays of a file, by name, in any of the supported formats."""

import re
from importlib import import_module
from os import sep
from pathlib import Path
from typing import NamedTuple, Self, cast

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.numbers import parse_number
from quantumkinf.base.pauli import pauli_sum
from quantumkinf.counts import Counts
from quantumkinf.files.count_files import counts_in_document, counts_in_table, counts_in_text
from quantumkinf.files.documents import DOCUMENT_SUFFIXES, parse_document, read_text
from quantumkinf.files.named_arrays import StoredArray, load_chosen, refuse_pickle
from quantumkinf.files.octave_text import is_octave_text, read_octave_text
from quantumkinf.files.partial_means import Measured, StateData
from quantumkinf.files.pauli_tables import is_pauli_table, states_from_table, written_sum
from quantumkinf.files.tables import WORKBOOK_SUFFIXES, Row, read_tables, split_table
from quantumkinf.files.text_matrices import as_table, matrix_from_rows

# Imported on demand: SciPy's and HDF5's readers take longer to load than a command to run.
_BINARY_READERS = {
    ".npy": ("numpy_files", "read_npy"),
    ".npz": ("numpy_files", "read_npz"),
    ".mat": ("matlab_files", "read_mat"),
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], ("hdf5_files", "read_hdf5")),
}
_PICKLES = (".qu", ".pkl", ".pickle", ".pt", ".joblib")
# How the printout of an object begins: DensityMatrix(, X(0), Matrix{, ComplexF64[, or QuTiP's.
_PRINTOUT = re.compile(r"(?m)^[^#%\n]{0,80}?\b(?:(?![Ss]qrt)[A-Za-z]\w{0,40}[({\[]|Quantum object)")
_SAVE_THE_ARRAY = (
    'if this is the printout of an object, save its array instead: numpy.save("rho.npy", array), '
    "with rho.data or operator.to_matrix() in Qiskit, rho.full() in QuTiP or "
    'qml.matrix(operator) in PennyLane; in Julia, writedlm("rho.txt", rho)'
)


class Location(NamedTuple):
    """A file, and perhaps one array, group, sheet or column in it."""

    path: Path
    key: str | None = None

    @classmethod
    def parse(cls, text: str | Path) -> Self:
        """Read FILE or FILE:KEY."""
        path = Path(text).expanduser()
        whole = str(path)
        if not path.exists():
            for colon in reversed([*re.finditer(":", whole)]):
                if (file := Path(whole[: colon.start()])).is_file():
                    # On Windows, Path has turned the slashes of a key into backslashes.
                    return cls(file, whole[colon.end() :].replace(sep, "/"))
        return cls(path)

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else str(self.path)


def read_arrays(location: Location) -> dict[str, Array]:
    """The arrays at a location that holds operators, in the precision that they were saved in."""
    return cast(dict[str, Array], _read(location, means_allowed=False))


def read_state_data(location: Location) -> dict[str, StateData]:
    """Like `read_arrays`, for a location that holds states, or Pauli means or counts."""
    return _read(location, means_allowed=True)


def _read(location: Location, *, means_allowed: bool) -> dict[str, StateData]:
    path, key = location
    suffix = path.suffix.lower()
    if suffix in _PICKLES:
        raise refuse_pickle(path)
    if suffix in _BINARY_READERS:
        return _read_binary(location, *_BINARY_READERS[suffix])
    if suffix in WORKBOOK_SUFFIXES:
        return _read_workbook(location, means_allowed)
    if suffix in DOCUMENT_SUFFIXES:
        from quantumkinf.files.schema import MatrixEntry

        content = parse_document(path)
        if counts := counts_in_document(content, path):
            return _chosen(_measured(counts, path, means_allowed), location)
        entry = MatrixEntry.from_content(content, path)
        return _chosen({"": (entry.state if means_allowed else entry.array)(str(path))}, location)
    text = read_text(path)
    if counts := counts_in_text(text, path):
        return _chosen(_measured(counts, path, means_allowed), location)
    if is_octave_text(text):
        return {**read_octave_text(text, path, key)}
    try:
        if terms := written_sum(text, means_allowed=means_allowed):
            return _chosen({"": pauli_sum(terms, str(path))}, location)
        rows = split_table(as_table(text) or text, path)
        return _chosen(_in_table(rows, key, means_allowed), location)
    except InputError as error:
        if _PRINTOUT.search(text[:2000]):
            raise type(error)(f"{error}; {_SAVE_THE_ARRAY}") from None
        raise


def _read_binary(location: Location, module: str, function: str) -> dict[str, StateData]:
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


def _read_workbook(location: Location, means_allowed: bool) -> dict[str, StateData]:
    """Every sheet that holds a number. The key is SHEET, SHEET:COLUMN or SHEET/ROW."""
    path, key = location
    sheet, _, part = (key or "").replace(":", "/", 1).partition("/")
    found = {
        f"{name}/{label}".rstrip("/"): data
        for name, rows in read_tables(path, sheet or None).items()
        if any(parse_number(cell) is not None for row in rows for cell in row.cells)
        for label, data in _in_table(rows, part or None, means_allowed).items()
    }
    return _chosen(found, Location(path, f"{sheet}/{part}" if key else None))


def _in_table(rows: list[Row], column: str | None, means_allowed: bool) -> dict[str, StateData]:
    if counts := counts_in_table(rows):
        return _measured(counts, rows[0].source, means_allowed)
    if not is_pauli_table(rows):
        return {"": matrix_from_rows(rows)}
    if not means_allowed:
        raise InputError(
            f"{rows[0].source} is a table of Pauli words, which gives a state; "
            'write an observable as a sum, such as "0.5*II + XZ"'
        )
    return states_from_table(rows, column)


def _measured(counts: dict[str, Counts], source: object, allowed: bool) -> dict[str, StateData]:
    if not allowed:
        raise InputError(f"{source} holds counts, which give a state and not an operator")
    return {name: Measured(source_counts) for name, source_counts in counts.items()}


def _chosen(found: dict[str, StateData], location: Location) -> dict[str, StateData]:
    def stored(name: str, data: StateData) -> StoredArray:
        return StoredArray(name, data.shape, lambda: data)

    return {**load_chosen(map(stored, found, found.values(), strict=True), *location)}
