"""How settings, outcomes and counts are written in dicts, in tables and by Qiskit."""

import re
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from numbers import Integral
from typing import Any

import numpy as np

from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.linear_algebra import Array

#: An observable on more qubits has more Pauli terms than the other functions accept.
MAX_QUBITS = 10
#: float64 holds every whole number up to about this size exactly.
MAX_COUNT = 1e15

#: The polarisation states of a photon, unnormalised. H is |0⟩.
POLARISATIONS = {
    "H": (1, 0),
    "V": (0, 1),
    "D": (1, 1),
    "A": (1, -1),
    "R": (1, 1j),
    "L": (1, -1j),
}

#: The headers that the columns of a table may have, in any case.
HEADERS = {
    "setting": r"(?:measurement[ _])?(?:settings?|bas[ie]s)|measurement|projector|projection|pauli",
    "outcome": r"outcomes?|bit[ _]?strings?|bits|results?",
    "count": r"counts?|n|coincidences?|coinc\.?|coincidence[ _]counts?|occurrences|clicks",
    "exposure": r"exposures?|(?:(?:integration|exposure)[ _])?time|duration|seconds|t",
}
_UNIT = r"(?:\s*[(\[][^()\[\]/]*[)\]])?"
_SEPARATORS = re.compile(r"[\s_,⊗|<>⟨⟩'\"()\[\]]")
_SIGNS_AS_BITS = str.maketrans("+-−", "011")


def column_kind(header: Any) -> str | None:
    """The key in `HEADERS` that a column's header stands for, if any. A unit may follow it."""
    for kind, pattern in HEADERS.items():
        if re.fullmatch(f"(?:{pattern}){_UNIT}", str(header).strip(), re.IGNORECASE):
            return kind
    return None


def letters_of(setting: Any) -> str:
    """A setting such as "xz", "|HV>" or ("X", "Z") as capital letters alone."""
    text = "".join(map(str, setting)) if isinstance(setting, tuple) else str(setting)
    return _SEPARATORS.sub("", text).upper()


def is_pauli_setting(setting: Any) -> bool:
    """Whether `setting` is a word of X, Y and Z."""
    return bool(re.fullmatch("[XYZ]+", letters_of(setting)))


def is_polarisation_setting(setting: Any) -> bool:
    """Whether `setting` is a word of H, V, D, A, R and L."""
    return bool(re.fullmatch("[HVDARL]+", letters_of(setting)))


def bits_of(outcome: Any) -> str | None:
    """An outcome such as "01", "|0 1>", "+-" or (0, 1) as bits alone, if it is written in bits."""
    bits = letters_of(outcome)
    if re.fullmatch("[-+−]+", bits):
        return bits.translate(_SIGNS_AS_BITS)
    return bits if re.fullmatch("[01]+", bits) else None


def setting_names(settings: Iterable[Any]) -> tuple[str, ...]:
    """Check that the settings are distinct words of one length and of one alphabet."""
    names: dict[str, None] = {}
    for setting in settings:
        name = letters_of(setting)
        first = next(iter(names), name)
        if re.fullmatch("[IXYZ]+", name) and "I" in name:
            raise InputError(
                f"the setting {name} has the letter I; write the axis along which each qubit was "
                "read, which is Z for a qubit that was not rotated"
            )
        if not (is_pauli_setting(name) or is_polarisation_setting(name)):
            raise InputError(
                f"{str(setting)[:60]!r} is not a setting; write a letter X, Y or Z for each qubit, "
                "or H, V, D, A, R or L for each photon"
            )
        if is_pauli_setting(name) != is_pauli_setting(first):
            raise InputError(f"the settings {first} and {name} mix Pauli axes with polarisations")
        if len(name) > MAX_QUBITS:
            raise LimitError(f"a setting has {len(name):,} qubits; the limit is {MAX_QUBITS}")
        if len(name) != len(first):
            raise InputError(
                f"the settings {first} and {name} differ in length; each needs a letter for "
                "every qubit"
            )
        if name in names:
            raise InputError(f"the setting {name} appears twice; add its counts together")
        names[name] = None
    if not names:
        raise InputError("there are no counts: no setting is listed")
    return tuple(names)


def checked_count(given: Any, place: str) -> float:
    """One count, which must be a finite number and not negative."""
    try:
        count = float("nan" if given is None or given == "" else given)
    except (TypeError, ValueError, OverflowError):
        count = None
    if count is None or isinstance(given, bool):
        raise InputError(f"the count of {place} must be a number, not {str(given)[:60]!r}")
    if not isfinite(count):
        raise InputError(f"the count of {place} is missing; write 0 if nothing was detected")
    if count < 0:
        raise InputError(
            f"the count of {place} is negative ({count:g}); give the raw counts, with no "
            "background subtracted and no readout correction applied"
        )
    if count > MAX_COUNT:
        raise LimitError(f"the count of {place} is {count:g}; the limit is {MAX_COUNT:g}")
    return count


def outcome_counts(given: Any, setting: str, reverse_bits: bool) -> Array:
    """The counts `(2ⁿ,)` of one Pauli setting, from a mapping, a list or a Qiskit result."""
    qubits = len(setting)
    if hasattr(given, "join_data"):  # the result of one of the sampler's circuits
        given = given.join_data()
    if hasattr(given, "get_counts"):
        given = given.get_counts()
    if hasattr(given, "items"):
        pairs = given.items()
    elif isinstance(given, Sequence | np.ndarray) and np.shape(given) == (2**qubits,):
        pairs = enumerate(given)
    else:
        raise InputError(
            f"the setting {setting} needs a count for each outcome, as in "
            f'{{"{"0" * qubits}": 480, "{"1" * qubits}": 520}}, not {str(given)[:60]}'
        )
    counts = np.full(2**qubits, np.nan)
    for outcome, count in pairs:
        index = _outcome_index(outcome, setting)
        place = f"outcome {index:0{qubits}b} of {setting}"
        if counts[index] >= 0:
            raise InputError(f"{place} appears twice; add its counts together")
        counts[index] = checked_count(count, place)
    counts = np.nan_to_num(counts)
    return with_bits_reversed(counts) if reverse_bits else counts


def with_bits_reversed(counts: Array) -> Array:
    """Counts `(..., 2ⁿ)` with the bits of every outcome read from the other end."""
    qubits = counts.shape[-1].bit_length() - 1
    return counts[..., np.arange(2**qubits).reshape([2] * qubits).T.ravel()]


class Pairs(list[tuple[Any, Any]]):
    """The items of a mapping in which a key may be repeated, so that a repeat can be reported."""

    def items(self) -> "Pairs":
        return self


def table_entries(headers: Sequence[Any], rows: Sequence[Sequence[Any]]) -> tuple[Pairs, Any]:
    """The counts by setting, and the exposures if there are any, of a table with a header.

    A long table has a row for each setting and outcome, or for each projector. A wide table has
    the outcomes as headers and the settings in a column, or the reverse. A grid has the first
    photon's polarisation in its first column, and the second photon's as headers.
    """
    kinds = [column_kind(header) for header in headers]
    for kind in filter(None, kinds):
        if kinds.count(kind) > 1:
            raise InputError(f"two columns could hold the {kind}s; rename or delete one of them")
    columns = [[row[place] for row in rows] for place in range(len(headers))]
    named = dict(zip(kinds, columns, strict=True))
    outcomes = [place for place, header in enumerate(headers) if bits_of(header)]
    paulis = [place for place, header in enumerate(headers) if is_pauli_setting(header)]
    photons = [place for place, header in enumerate(headers) if is_polarisation_setting(header)]
    if "count" in named and not (len(outcomes) > 1 or paulis):
        settings = named.get("setting") or _joined_settings(columns)
        if "outcome" not in named:
            return Pairs(zip(settings, named["count"], strict=True)), named.get("exposure")
        entries: dict[str, Pairs] = {}
        restored = _restored_outcomes(named["outcome"], len(letters_of(settings[0])))
        for setting, outcome, count in zip(settings, restored, named["count"], strict=True):
            entries.setdefault(letters_of(setting), Pairs()).append((outcome, count))
        return Pairs(entries.items()), None
    if len(outcomes) > 1:
        settings = named.get("setting") or _joined_settings(columns)
        outcomes = [p for p, h in enumerate(headers) if p in outcomes or str(h).isdecimal()]
        labels = _restored_outcomes([headers[p] for p in outcomes], len(letters_of(settings[0])))
        by_row = (Pairs(zip(labels, (row[p] for p in outcomes), strict=True)) for row in rows)
        return Pairs(zip(settings, by_row, strict=True)), None
    if paulis:
        qubits = len(letters_of(headers[paulis[0]]))
        labels = _restored_outcomes(named.get("outcome", columns[0]), qubits)
        return Pairs(
            (headers[p], Pairs(zip(labels, columns[p], strict=True))) for p in paulis
        ), None
    if len(photons) > 1 and all(map(is_polarisation_setting, columns[0])):
        return Pairs(((row[0], headers[p]), row[p]) for row in rows for p in photons if p), None
    if len(photons) > 1 and len(rows) == 1:
        return Pairs((headers[p], rows[0][p]) for p in photons), None
    raise InputError(
        f"cannot tell which columns hold the counts (they are {', '.join(map(str, headers[:20]))})"
        "; head them setting, outcome and count"
    )


def tomography_entries(data: Any) -> dict[str, dict[str, float]]:
    """The counts by Pauli setting in the data of qiskit-experiments' `StateTomography`."""
    entries: dict[str, dict[str, float]] = {}
    for circuit in data.data() if hasattr(data, "data") else data:
        metadata = circuit.get("metadata", {}) if isinstance(circuit, Mapping) else {}
        if "m_idx" not in metadata or "counts" not in circuit:
            raise InputError(
                "each circuit of a StateTomography needs its counts, and m_idx in its metadata"
            )
        if metadata.get("p_idx") or metadata.get("cond_clbits"):
            raise InputError(
                "these are counts of process or conditional tomography, not of a state"
            )
        if not set(metadata["m_idx"]) <= {0, 1, 2}:
            raise InputError(f"m_idx is {metadata['m_idx']}; the Pauli basis has only 0, 1 and 2")
        # Qiskit writes qubit 0 last, both in outcomes and as a tensor factor.
        setting = "".join("ZXY"[axis] for axis in reversed(metadata["m_idx"]))
        clbits = list(reversed(metadata.get("clbits") or range(len(setting))))
        counts = entries.setdefault(setting, {})
        for outcome, count in circuit["counts"].items():
            number = int(outcome, 16) if "x" in outcome else int(outcome.replace(" ", ""), 2)
            bits = "".join(str(number >> clbit & 1) for clbit in clbits)
            counts[bits] = counts.get(bits, 0) + checked_count(count, f"{outcome} of {setting}")
    return entries


def _outcome_index(outcome: Any, setting: str) -> int:
    qubits = len(setting)
    if isinstance(outcome, str) and len(outcome) == qubits and not outcome.strip("01"):
        return int(outcome, 2)
    if isinstance(outcome, Integral):
        index = int(outcome)
    elif re.fullmatch("0x[0-9a-f]+", str(outcome), re.IGNORECASE):
        index = int(outcome, 16)
    else:
        bits = bits_of(outcome) or ""
        index = int(bits, 2) if len(bits) == qubits else -1
    if not 0 <= index < 2**qubits:
        raise InputError(
            f"{str(outcome)[:60]!r} is not an outcome of the setting {setting}; write one bit for "
            f'each of its letters, as in "{"0" * qubits}", with 0 for the eigenvalue +1'
        )
    return index


def _restored_outcomes(outcomes: Sequence[Any], qubits: int) -> list[Any]:
    """A column of outcomes, with the leading zeros that a spreadsheet drops put back.

    A column that has a digit other than 0 and 1 numbers the outcomes from 0.
    """
    texts = [str(outcome).strip().removesuffix(".0") for outcome in outcomes]
    if not all(re.fullmatch("0|[1-9][0-9]{0,15}", text) for text in texts):
        return [text if text.isdecimal() else o for text, o in zip(texts, outcomes, strict=True)]
    if any(text.strip("01") for text in texts):
        return [int(text) for text in texts]
    return [text.zfill(qubits) for text in texts]


def _joined_settings(columns: list[list[Any]]) -> list[str]:
    """Each row's setting, from all columns of letters: there may be one for each qubit."""
    letters = [
        column
        for column in columns
        if all(map(is_pauli_setting, column)) or all(map(is_polarisation_setting, column))
    ]
    if not letters:
        raise InputError("cannot tell which column holds the settings; head it 'setting'")
    return ["".join(map(letters_of, parts)) for parts in zip(*letters, strict=True)]
