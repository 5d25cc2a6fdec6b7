"""Timing and table printing for the benchmarks."""

import time
from collections.abc import Callable, Iterable, Sequence


def best_time(call: Callable[[], object], budget: float = 0.5) -> float:
    """The least wall time, in seconds, of the calls that fit in `budget` (at least one)."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds: float) -> str:
    """Three digits in a fitting unit."""
    for unit, size in [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header)]:
        print("|", " | ".join(row), "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)
