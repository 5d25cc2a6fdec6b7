"""Photon counts in the formats of the Kwiat group's Quantum-Tomography package.

Its text files look like Python. They are matched against patterns, and never evaluated.
"""

import re
from collections.abc import Mapping
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_entries
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.numbers import parse_number
from quantumkinf.counts.counts import Counts
from quantumkinf.counts.labels import MAX_QUBITS
from quantumkinf.files.documents import read_text
from quantumkinf.files.pauli_tables import SEARCHED_ROWS
from quantumkinf.files.tables import Row

_ASSIGNMENT = re.compile(r"""(?m)^\s*(?:conf\[['"](\w+)['"]\]|(tomo_input|intensity))\s*=""")
_INNERMOST_LIST = re.compile(r"\[([^\[\]]*)\]")
_COMMENT = re.compile(r"#.*")
#: How far from 1 the norm of two amplitudes may be, for a bare table to be taken for counts.
_TYPED_NORM = 0.01
_ACCIDENTALS = "its file gives a coincidence window, but accidental coincidences are not subtracted"


def is_kwiat_text(text: str) -> bool:
    """Whether `text` assigns to tomo_input or to conf[...]."""
    return bool(_ASSIGNMENT.search(text[:100_000]))


def counts_from_text(text: str, path: Path) -> Counts:
    """The counts of a file of data. A file named alike, with "conf" for "data", adds settings."""
    fields = _assignments(text)
    if "tomo_input" not in fields:
        raise InputError("this holds settings but no tomo_input; give the file of data instead")
    twin = path.with_name(path.name.replace("data", "conf").replace("Data", "Conf"))
    if twin != path and twin.is_file():
        fields = _assignments(read_text(twin)) | fields

    def numbers(name: str) -> Array | None:
        value = fields.get(name, "")
        lists = [cells.split(",") for cells in _INNERMOST_LIST.findall(value)] or [[value]]
        rows = [[_number(cell, name) for cell in row if cell.strip()] for row in lists]
        if len(set(map(len, rows))) > 1:
            raise InputError(f"the rows of {name} differ in length")
        return np.array(rows) if rows[0] else None

    _refuse_crosstalk(numbers("crosstalk"))
    table = numbers("tomo_input")
    counts = _counts_from_table(
        np.zeros((0, 0)) if table is None else table, numbers("intensity"), numbers("efficiency")
    )
    if np.any(numbers("window")):
        counts.notes = (_ACCIDENTALS,)
    return counts


def counts_from_rows(rows: list[Row]) -> Counts | None:
    """The counts of a table of numbers that is laid out as tomo_input is, if this is one."""

    def is_data(row: Row) -> bool:
        return len(row.cells) > 1 and parse_number(row.cells[0]) is not None

    top = list(filter(is_data, rows[:SEARCHED_ROWS]))
    if len(top) < 2 or not (layout := _layout(len(top[0].cells))):
        return None
    first = np.array([parse_number(cell) for cell in top[0].cells], complex)
    norms = np.linalg.norm(first[-2 * layout[0] :].reshape(-1, 2), axis=-1)
    # No row of a state has a positive first entry beside pairs of entries that each have norm 1.
    if not (first[0].real > _TYPED_NORM and (abs(norms - 1) < _TYPED_NORM).all()):
        return None
    body = list(filter(is_data, rows))
    for row in body:
        if len(row.cells) != len(first):
            raise row.fault(f"it has {len(row.cells)} cells, but the first row has {len(first)}")
    table = np.array([[row.number(column) for column in range(len(first))] for row in body])
    return _counts_from_table(table)


def is_kwiat_document(content: Any) -> bool:
    return isinstance(content, Mapping) and "measurement_states" in content


def counts_from_document(content: Mapping[str, Any]) -> Counts:
    """The counts of a JSON file with named measurement states and an entry for each projector."""
    try:
        states = {
            name: np.array([_number(str(entry), f"the state {name}") for entry in ket])
            for name, ket in content["measurement_states"].items()
        }
        if "crosstalk" in content:
            _refuse_crosstalk(np.array(content["crosstalk"], float))
        efficiencies = np.array(content.get("relative_efficiency", 1), float)
        kets, values, exposures = [], [], []
        for entry in content["data"]:
            photons = len(entry["basis"])
            check_entries(
                (len(content["data"]), 4 ** min(photons, 20)), "the projectors", "use fewer"
            )
            kets.append(reduce(np.kron, (states[name] for name in entry["basis"])))
            # The counts of single photons come first, and the full coincidence last.
            if len(entry["counts"]) not in (1, photons + 1, 2**photons - 1):
                raise InputError(f"the counts of {entry['basis']} must end with the coincidences")
            values.append(entry["counts"][-1])
            detectors = tuple(entry["detectors_used"]) if efficiencies.ndim else ()
            time = float(entry.get("integration_time", 1))
            exposures.append(time * entry.get("relative_intensity", 1) * efficiencies[detectors])
        has_window = np.any(content.get("coincidence_window", 0))
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{error.args[0]!r} is needed, but is not defined") from None
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(f"this is not in the format of Quantum-Tomography: {error}") from None
    counts = Counts.from_projectors(kets, values, exposures)
    if has_window:
        counts.notes = (_ACCIDENTALS,)
    return counts


def _assignments(text: str) -> dict[str, str]:
    """The text assigned to each name, which is put in lower case."""
    parts = _ASSIGNMENT.split(_COMMENT.sub("", text))[1:]
    names = (setting or name for setting, name in zip(parts[::3], parts[1::3], strict=True))
    return {name.lower(): value.strip() for name, value in zip(names, parts[2::3], strict=True)}


def _number(text: str, name: str) -> complex:
    if (number := parse_number(text.strip())) is None:
        raise InputError(f"{name} holds {text.strip()[:60]!r}, which is not a number")
    return number


def _refuse_crosstalk(matrices: Array | None) -> None:
    # The package writes -1 or 1 where there is no crosstalk.
    if matrices is not None and matrices.size > 1:
        square = matrices.ndim > 1 and matrices.shape[-1] == matrices.shape[-2]
        if not square or (matrices != np.eye(matrices.shape[-1])).any():
            raise InputError(
                "its crosstalk correction is not applied here; delete it to use the counts as they "
                "are, or in Python give the true effects to Counts.from_projectors"
            )


def _layout(columns: int) -> tuple[int, int] | None:
    """The photons, and the detectors for each, of a table with this many columns.

    A row has the time, a count for each detector, the coincidences, and two amplitudes a photon.
    """
    for photons, detectors in product(range(1, MAX_QUBITS + 1), (1, 2)):
        if columns == 1 + photons * detectors + detectors**photons + 2 * photons:
            return photons, detectors
    return None


def _counts_from_table(
    table: Array, intensities: Array | None = None, efficiencies: Array | None = None
) -> Counts:
    if not (layout := _layout(table.shape[1])):
        raise InputError(
            f"tomo_input has {table.shape[1]} columns; expected the time, the singles, the "
            "coincidences and two amplitudes for each photon"
        )
    photons, detectors = layout
    outcomes = detectors**photons
    check_entries((len(table), outcomes, 4**photons), "the projectors", "use fewer")
    if table[:, : -2 * photons].imag.any():
        raise InputError("a time or a count is not a real number")
    kets: list[Array] = []
    for amplitudes in table[:, -2 * photons :].reshape(-1, photons, 2):
        # A photon's second detector sees the polarisation orthogonal to the one that is listed.
        bases = (np.array([[a, b], [b.conjugate(), -a.conjugate()]]) for a, b in amplitudes)
        kets.extend(reduce(np.kron, (basis[:detectors] for basis in bases)))
    exposures = (
        _factors(table[:, 0], len(table), "the column of times")[:, None]
        * _factors(intensities, len(table), "intensity")[:, None]
        * _factors(efficiencies, outcomes, "Efficiency")
    )
    values = table[:, -2 * photons - outcomes : -2 * photons].real
    return Counts.from_projectors(np.array(kets), values.ravel(), exposures.ravel())


def _factors(given: Array | None, length: int, name: str) -> Array:
    """Factors of the exposures. Equal ones, such as the 0 written for "not recorded", are ones."""
    if given is None or not np.ptp(given.real):
        return np.ones(length)
    if given.size != length:
        raise InputError(f"{name} has {given.size} entries, but tomo_input needs {length}")
    return given.real.ravel()
