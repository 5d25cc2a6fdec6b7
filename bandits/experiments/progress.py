"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

COMPILING = "Compiling (only the first time)"


@contextmanager
def progress_bar(shown: bool | None, total: int, done: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished runs. `shown=None` shows the bar on a terminal."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda runs: None
        return

    from rich import progress
    from rich.console import Console

    from bandits.experiments.compiling import on_compile

    columns = [
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    ]
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=console.is_terminal, redirect_stdout=False
    ) as display:
        bar = display.add_task("Runs", total=total, completed=done)
        with on_compile(lambda: display.update(bar, description=COMPILING)):
            yield lambda runs: display.update(bar, advance=runs, description="Runs")
