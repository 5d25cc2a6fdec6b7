"""How large a many-copy request may be. Each limit is checked before any work is done."""

from math import comb, log
from typing import Any

from quantumkinf.blocks.symmetric import block_size, multiplicities
from quantumkinf.errors import LimitError
from quantumkinf.inputs import as_count
from quantumkinf.limits import check_dimension

#: d^n for a given measurement: eight qubits.
MAX_BLOCK_DIMENSION = 256
#: Outcomes of a given measurement: five qubits, each read in a random Pauli basis, have 7776.
MAX_OUTCOMES = 8192
#: d for an adversary that roams a half-space or a slice, with d² unknowns.
MAX_STATE_DIMENSION = 16
#: Real parameters, D · (2 · outcomes − D), of a measurement that is searched for.
MAX_SEARCH_PARAMETERS = 1400
#: d^n for a search: five qubits.
MAX_SEARCH_DIMENSION = 36
#: The widest symmetric block of the envelope; for a qubit that is only n + 1.
MAX_ENVELOPE_BLOCK = 140
MAX_ENVELOPE_COPIES = 48
#: The solver squares the ratios of the weights of a block, which must not overflow.
LEAST_WEIGHT = 1e-140
MAX_STARTS = 1000


def as_copies(given: Any, dimension: int, limit: int, task: str) -> int:
    """Check a number of copies whose block, of dimension d^n, must not pass `limit`."""
    copies = as_count(given, "copies")
    # The first test spares computing an astronomical power.
    if copies > limit.bit_length() or dimension**copies > limit:
        raise LimitError(
            f"{copies} copies of a {dimension}-level state span {dimension}^{copies} dimensions; "
            f"the limit for {task} is {limit}"
        )
    return copies


def as_envelope_copies(given: Any, dimension: int) -> int:
    """Check a number of copies whose symmetric blocks must be narrow enough."""
    copies = as_count(given, "copies", most=MAX_ENVELOPE_COPIES)
    check_dimension(dimension, "rho", MAX_STATE_DIMENSION)
    # The fully symmetric block alone spares listing the others, where they are many.
    widest = comb(copies + dimension - 1, copies)
    if widest <= MAX_ENVELOPE_BLOCK:
        widest = max(map(block_size, multiplicities(dimension, copies)))
    if widest > MAX_ENVELOPE_BLOCK:
        raise LimitError(
            f"{copies} copies of a {dimension}-level state have a symmetric block of dimension "
            f"{widest:,}; the limit for the envelope is {MAX_ENVELOPE_BLOCK}"
        )
    return copies


def check_outcomes(outcomes: int, block_dimension: int) -> None:
    """Refuse a given measurement that has more entries than the largest projective one."""
    if outcomes > (most := min(MAX_OUTCOMES, MAX_BLOCK_DIMENSION**3 // block_dimension**2)):
        raise LimitError(
            f"measurement has {outcomes:,} outcomes; in dimension {block_dimension} the limit is "
            f"{most:,}"
        )


def check_grading(population: float, copies: int) -> None:
    """Refuse copies of a state with this least population, if their weights span too much."""
    if copies > (most := int(log(LEAST_WEIGHT) / log(population))):
        raise LimitError(
            f"at this threshold a state has an eigenvalue of {population:.2g} or less, whose power "
            f"must stay above {LEAST_WEIGHT:g}; the limit for the envelope is {most} copies"
        )


def most_outcomes(block_dimension: int) -> int:
    """The most outcomes that a searched measurement may have."""
    return (MAX_SEARCH_PARAMETERS // block_dimension + block_dimension) // 2
