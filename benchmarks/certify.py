"""The time and width of a proof, beside the float64 solver: `python -m benchmarks.certify`."""

from collections.abc import Iterator
from functools import partial

import quantumkinf as qk
from benchmarks import problems
from benchmarks.timing import best_time, duration, print_table

DIMENSIONS = 2, 8, 16, 32, 64, 128


def rows() -> Iterator[list[object]]:
    for dimension in DIMENSIONS:
        for rank in dimension, max(1, dimension // 4):
            half_space = problems.half_space(dimension, rank)
            pair = half_space[0], problems.states(dimension, seed=1)
            cells: list[object] = [dimension, rank]
            for name, arguments in [
                ("relative_entropy", pair),
                ("measured_relative_entropy", pair),
                ("k_inf", half_space),
                ("d_inf", half_space),
            ]:
                cells.append(_measure(name, arguments))
            yield [*cells, duration(best_time(partial(qk.d_inf, *half_space), 0.1))]


def _measure(name: str, arguments: tuple[object, ...]) -> str:
    found = []
    seconds = best_time(lambda: found.append(getattr(qk.certify, name)(*arguments)), 0.1)
    return f"{duration(seconds)} ({found[0].upper - found[0].lower:.0e})"


if __name__ == "__main__":
    header = ["d", "rank of ρ", "D", "D_M", "K_inf", "D_inf", "D_inf, not proved"]
    print_table("Proved enclosures: time (width)", header, rows())
