"""The attack on one claim: its examples, drawn or given cases, shrinking, and its control."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from random import Random
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, find, settings
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import NoSuchExample

from proofs_check.cases import Case
from proofs_check.definition import Claim
from proofs_check.estimates import Comparison
from proofs_check.report import Failure, Outcome

#: Shrinking may try as many cases as a default run draws, times this.
_SHRINKING_EFFORT = 3


class _ShrunkEnough(BaseException):
    """Passes through Hypothesis, which would take an `Exception` for a failure."""


class _Tally:
    """Checks cases, and keeps count until the first failure. After it, cases are only shrunk."""

    def __init__(self, claim: Claim, **variant: Any) -> None:
        self.claim, self.variant = claim, variant
        self.cases = 0
        self.worst: Comparison | None = None
        self.failure: Failure | None = None
        self.shrinks_left = _SHRINKING_EFFORT * claim.draws

    def refutes(self, case: Any) -> bool:
        if self.failure:
            self.shrinks_left -= 1
            if self.shrinks_left < 0:
                raise _ShrunkEnough
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                decisive = [c for c in self.claim.check(case, **self.variant) if c.is_decisive]
        except Exception as error:  # The input is valid, so any refusal is a finding.
            self.worst, self.failure = None, Failure(case, f"{type(error).__name__}: {error}")
            return True
        if not decisive:
            return False
        self.cases += not self.failure
        worst = min(decisive, key=lambda comparison: comparison.margin)
        if not worst.holds:
            self.worst, self.failure = worst, Failure(case, str(worst))
        elif not self.failure and (not self.worst or worst.margin < self.worst.margin):
            self.worst = worst
        return not worst.holds

    def refutes_any(self, cases: Iterable[Any]) -> bool:
        return any(map(self.refutes, cases))


def attack(claim: Claim, seed: int, budget: float, given: Iterable[Case] | None = None) -> Outcome:
    """Try to refute `claim` on the `given` cases, or else on its examples and on random ones."""
    started, tally = process_time(), _Tally(claim)
    if given is not None:
        tally.refutes_any(case for case in given if case.dimension <= claim.max_dimension)
    elif not tally.refutes_any(claim.examples):
        _search(tally, round(budget * claim.draws), Random(f"{claim.name} {seed}"))
    control = _Tally(claim, **claim.control.variant)
    control.refutes_any(claim.examples)
    # A control that raised has not been refuted.
    refutation = control.worst if control.worst and not control.worst.holds else None
    seconds = process_time() - started
    return Outcome(claim, tally.cases, tally.worst, tally.failure, refutation, seconds)


def _search(tally: _Tally, draws: int, random: Random) -> None:
    """Leaves the last failure in the tally, which is the smallest that Hypothesis reached."""
    if tally.claim.strategy is None or not draws:
        return
    options = settings(
        max_examples=draws,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    with suppress(NoSuchExample, _ShrunkEnough), _leaving_no_files():
        find(tally.claim.strategy, tally.refutes, settings=options, random=random)


@contextmanager
def _leaving_no_files() -> Iterator[None]:
    """Hypothesis would keep a cache in the user's working directory."""
    with TemporaryDirectory() as folder:
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)
