"""Limits of size, each refused before any work is done."""

from math import prod

from quantumkinf.base.errors import LimitError

#: Twelve qubits: one eigenproblem of this size takes about a minute.
MAX_DIMENSION = 4096
#: Ten qubits, for the Newton solver. A state of low rank needs only a subspace of this size.
MAX_SOLVER_DIMENSION = 1024
#: Eighteen qubits, for a ket or a spectrum under a sparse effect, where no matrix is dense.
MAX_SPARSE_DIMENSION = 2**18
#: The eigenvectors of such a spectrum. Each needs up to a few hundred Lanczos vectors.
MAX_SPARSE_RANK = 16
#: Eight qubits, for the collapse check, which calls that solver some hundred times.
MAX_COLLAPSE_DIMENSION = 256
#: Further constraints on a confusing set: as many as the Pauli means of four qubits.
MAX_CONSTRAINTS = 256
#: Matrix entries in one stack or one expanded measurement: half a gigabyte of complex numbers.
MAX_ENTRIES = 2**25


def check_dimension(dimension: int, name: str, limit: int = MAX_DIMENSION) -> None:
    if dimension > limit:
        raise LimitError(f"{name} has dimension {dimension}; the limit is {limit}")


def check_stack(stack: tuple[int, ...], columns: tuple[int, int], name: str, limit: int) -> None:
    """Refuse a stack of states with too many entries, where each is held as `columns` (d, r).

    A caller whose `limit` admits only dense matrices will expand each state to (d, d).
    """
    dimension, rank = columns
    check_dimension(dimension, name, limit if rank < dimension else min(limit, MAX_DIMENSION))
    check_entries((*stack, dimension, rank if limit > MAX_DIMENSION else dimension), name)


def check_entries(shape: tuple[int, ...], name: str, remedy: str = "split it into parts") -> None:
    if prod(shape) > MAX_ENTRIES:
        raise LimitError(
            f"{name} would hold {prod(shape):,} matrix entries; "
            f"the limit is {MAX_ENTRIES:,}: {remedy}"
        )
