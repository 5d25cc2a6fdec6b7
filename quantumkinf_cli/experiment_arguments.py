"""The arguments of every command that runs an experiment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token

from quantumkinf_cli.output import print_status


def _whole_number(_: type, tokens: Sequence[Token]) -> int:
    """Unlike cyclopts' own reading of an integer, this does not round."""
    text = tokens[0].value
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if float(text).is_integer():
            return int(float(text))
    raise ValueError(f"{text!r} is not a whole number, such as 100 or 1e9")


Count = Annotated[int, Parameter(converter=_whole_number, allow_leading_hyphen=True)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ExperimentArguments:
    """Where an experiment runs, and where it is kept.

    Parameters
    ----------
    seed
        The seed of all runs.
    workers
        Local processes, or -1 for one per core.
    scheduler
        The address of a Dask scheduler, to run on a cluster.
    out
        A folder for results, tables and plots. An interrupted experiment resumes from it.
    """

    seed: Count = 0
    workers: Count = 1
    scheduler: str | None = None
    out: Path | None = None

    def options(self) -> dict[str, Any]:
        """The keywords of `run_experiment`."""
        from bandits.experiments.results import RESULTS_FILE

        return {
            "seed": self.seed,
            "workers": self.workers,
            "scheduler": self.scheduler,
            "store": self.out,
            "save_to": self.out and self.out / RESULTS_FILE,
        }


DEFAULT_EXPERIMENT = ExperimentArguments()


@contextmanager
def compiling_notice() -> Iterator[None]:
    """Say so, once, if anything inside has to be compiled."""
    from quantumkinf.base.jit import on_compile

    with on_compile(cache(lambda: print_status("compiling, which only a first run needs ..."))):
        yield
