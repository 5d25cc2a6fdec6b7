"""Limits of size, each refused before any work is done."""

from math import prod

from quantumkinf.base.errors import LimitError

#: Twelve qubits: one eigenproblem of this size takes about a minute.
MAX_DIMENSION = 4096
#: Ten qubits, for the quantities that need the Newton solver.
MAX_SOLVER_DIMENSION = 1024
#: Eight qubits, for the collapse check, which calls that solver some hundred times.
MAX_COLLAPSE_DIMENSION = 256
#: Matrix entries in one stack or one expanded measurement: half a gigabyte of complex numbers.
MAX_ENTRIES = 2**25


def check_dimension(dimension: int, name: str, limit: int = MAX_DIMENSION) -> None:
    if dimension > limit:
        raise LimitError(f"{name} has dimension {dimension}; the limit is {limit}")


def check_entries(shape: tuple[int, ...], name: str, remedy: str = "split it into parts") -> None:
    if prod(shape) > MAX_ENTRIES:
        raise LimitError(
            f"{name} would hold {prod(shape):,} matrix entries; "
            f"the limit is {MAX_ENTRIES:,}: {remedy}"
        )
