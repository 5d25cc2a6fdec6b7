"""How settings, outcomes and counts are written in dicts and by Qiskit."""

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
    "H": np.array([1, 0]),
    "V": np.array([0, 1]),
    "D": np.array([1, 1]),
    "A": np.array([1, -1]),
    "R": np.array([1, 1j]),
    "L": np.array([1, -1j]),
}

_SEPARATORS = re.compile(r"[\s_,⊗|<>⟨⟩'\"()\[\]]")
_SIGNS_AS_BITS = str.maketrans("+-−", "011")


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
    except TypeError, ValueError, OverflowError:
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
