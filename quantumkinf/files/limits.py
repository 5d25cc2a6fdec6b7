"""Limits on files. Each is checked on a declared size, before anything is unpacked or parsed."""

from math import prod

from quantumkinf.base.errors import LimitError
from quantumkinf.base.limits import MAX_SOLVER_DIMENSION, check_dimension

MAX_STATES = 100_000
#: Named arrays in one file. Each costs a thousand times what a state in a stack does.
MAX_ARRAYS = 10_000
#: Matrix entries in one file or one instance: 128 MiB of complex numbers.
MAX_FILE_ENTRIES = 2**23
#: `numpy.savetxt` writes 55 MiB for a complex matrix of the largest dimension.
MAX_TEXT_BYTES = 64 * 2**20
MAX_TEXT_LINES = 2**18
MAX_TEXT_VALUES = 2**21 + 2**12
#: The standard library parses TOML about a hundred times as slowly as JSON.
MAX_TOML_VALUES = 2**17 + 2**10
MAX_VALUES = {".toml": MAX_TOML_VALUES, ".json": MAX_TEXT_VALUES}
#: A MATLAB file is unpacked whole; this leaves room beside the most entries.
MAX_UNPACKED_BYTES = 160 * 2**20

USE_BINARY = "keep large arrays in .npy files"


def check_limit(found: int, limit: int, unit: str, source: object, remedy: str) -> None:
    if found > limit:
        raise LimitError(f"{source} is past the limit of {limit:,} {unit}; {remedy}")


def check_stored_shapes(shapes: list[tuple[int, ...]], source: object) -> None:
    """Refuse arrays that are too large to load, however they turn out to be laid out."""
    for shape in shapes:
        if len(shape) > 1 and shape[-1] == shape[-2]:
            check_dimension(shape[-1], str(source), MAX_SOLVER_DIMENSION)
    entries = sum(map(prod, shapes))
    check_limit(entries, MAX_FILE_ENTRIES, "matrix entries", source, "use fewer states at a time")


def check_stack(shape: tuple[int, ...], source: object) -> None:
    """Refuse a stack of matrices `(..., d, d)` or kets `(..., d, 1)` that is too large to use."""
    check_stored_shapes([(*shape[:-1], shape[-2])], source)
    check_state_count(prod(shape[:-2]), source)


def check_array_count(count: int, source: object) -> None:
    check_limit(count, MAX_ARRAYS, "arrays", source, "save the states as one stack")


def check_state_count(count: int, source: object) -> None:
    check_limit(count, MAX_STATES, "states", source, "use fewer at a time")
