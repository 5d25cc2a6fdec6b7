"""Every claim by name, and `check`, which tries to refute them.

A claim is tried on its fixed examples, then on random cases or on a user's. A random case that
fails is shrunk by Hypothesis. Last, the claim's negative control must fail on an example.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain
from math import ceil
from numbers import Real
from pkgutil import walk_packages
from random import Random
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, find, settings
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import NoSuchExample
from joblib import cpu_count

from bandits.experiments.workers import map_on_cores
from proofs_check.cases import Case, cases_of
from proofs_check.claims import (
    achievability,
    blocks,
    collapse,
    concentration,
    converses,
    divergences,
    extensions,
    identification,
    memory,
    network,
    neural,
    oracles,
    saddle,
    symbolic,
    variational,
)
from proofs_check.definition import Claim, Control
from proofs_check.estimates import Comparison
from proofs_check.report import Failure, Outcome, Report
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError, LimitError, UndeterminedWarning
from quantumkinf.base.types import ArmsLike, EffectLike
from quantumkinf.files.documents import suggestion

#: About a week of CPU time for the whole catalogue.
MAX_BUDGET = 10_000

_MODULES = (
    divergences,
    variational,
    collapse,
    saddle,
    symbolic,
    oracles,
    converses,
    concentration,
    achievability,
    identification,
    blocks,
    memory,
    extensions,
    network,
    neural,
)

#: The claims of each topic, by the topic's name.
TOPICS: dict[str, list[Claim]] = {
    module.__name__.rpartition(".")[2]: [c for c in vars(module).values() if isinstance(c, Claim)]
    for module in _MODULES
}
#: Every claim, by its name.
CLAIMS: dict[str, Claim] = {claim.name: claim for topic in TOPICS.values() for claim in topic}

#: Names of claims or of topics, or claims of your own.
Selection = str | Claim | Iterable[str | Claim]


#: Shrinking may try as many cases as a default run draws, times this.
_SHRINKING_EFFORT = 3


def check(
    claims: Selection | None = None,
    *,
    arms: ArmsLike | None = None,
    effect: EffectLike | None = None,
    threshold: float | None = None,
    seed: int = 0,
    budget: float = 1.0,
    on_outcome: Callable[[Outcome], None] | None = None,
    jobs: int | None = 1,
) -> Report:
    """Try to refute claims, and check that their negative controls are refuted.

    Parameters
    ----------
    claims : str, Claim or a list of them, optional
        Names from `CLAIMS` or `TOPICS`, or claims of your own. By default all; or with `arms`, all
        that are about states.
    arms : ArmsLike, optional
        States to use in place of random ones. Each in turn is ρ, with the next as σ.
    effect : EffectLike, optional
        The reward observable F, `(d, d)`. It is needed with `arms`.
    threshold : float, optional
        The mean μ for `arms`, in the units of F. By default, the best mean.
    seed : int
        Fixes every random choice.
    budget : float
        Multiplies the number of random cases; 0 leaves the fixed examples. With `arms`, it is how
        often each arm is tried, with fresh measurements, channels and policies.
    on_outcome : callable, optional
        Called with each claim's `Outcome` as soon as it is known.
    jobs : int or None
        How many processes share the claims of the catalogue; None for one on each core. Claims of
        your own are checked in this process.

    Returns
    -------
    Report
        Whether everything `passed`, and the `outcomes` by name. A refuted claim does not raise.

    Raises
    ------
    InputError
        If a name is unknown, or the instance is wrong or incomplete.
    LimitError
        If the dimension is too large for every chosen claim, or the budget exceeds 10,000.

    Examples
    --------
    >>> import proofs_check
    >>> arms, effect = [[[0.5, 0.45], [0.45, 0.5]], [[0.95, 0], [0, 0.05]]], [[1, 0], [0, 0]]
    >>> report = proofs_check.check("two-floors", arms=arms, effect=effect)
    >>> report.passed
    True
    """
    seed, budget = as_count(seed, "seed", 0), _as_budget(budget)
    if (arms is None) != (effect is None) or (arms is None and threshold is not None):
        raise InputError("an instance needs both arms and effect")
    cases = None if arms is None else cases_of(arms, effect, threshold)
    chosen = select(claims)
    if cases and claims is None:
        chosen = [claim for claim in chosen if claim.takes_instances]
    if cases and cases[0].dimension > (limit := max(claim.max_dimension for claim in chosen)):
        raise LimitError(
            f"the arms have dimension {cases[0].dimension}; for these claims the limit is {limit}"
        )
    shared = [claim.name for claim in chosen if CLAIMS.get(claim.name) is claim]
    workers = min(cpu_count() if jobs is None else as_count(jobs, "jobs"), len(shared))
    shared = shared if workers > 1 else []
    own = (_outcome(claim, seed, budget, cases) for claim in chosen if claim.name not in shared)
    outcomes = {}
    for outcome in chain(_in_workers(shared, workers, seed, budget, cases), own):
        outcomes[outcome.claim.name] = outcome
        if on_outcome:
            on_outcome(outcome)
    return Report({claim.name: outcomes[claim.name] for claim in chosen}, seed, budget)


def _outcome(claim: Claim, seed: int, budget: float, cases: list[Case] | None) -> Outcome:
    given = _reseeded(cases, seed, budget) if cases and claim.takes_instances else None
    return try_to_refute(claim, seed, budget, given)


def _in_workers(
    names: list[str], workers: int, seed: int, budget: float, cases: list[Case] | None
) -> Iterator[Outcome]:
    """Claims hold strategies, which cannot be sent between processes, so they go by name."""
    if names:
        check_one = partial(_in_a_worker, seed=seed, budget=budget, cases=cases)
        for name, findings in map_on_cores(check_one, names, workers, "Use fewer jobs"):
            yield Outcome(CLAIMS[name], **findings)


def _in_a_worker(
    name: str, seed: int, budget: float, cases: list[Case] | None
) -> tuple[str, dict[str, Any]]:
    # Hypothesis draws constants from the modules that are loaded. Loading all of them first keeps
    # a claim's cases from depending on which claims this worker has checked before.
    for package in "quantumkinf", "bandits":
        for module in walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
    findings = vars(_outcome(CLAIMS[name], seed, budget, cases))
    return name, {field: value for field, value in findings.items() if field != "claim"}


def select(claims: Selection | None = None) -> list[Claim]:
    """The claims that these names of claims and topics stand for, each once."""
    if claims is None:
        return list(CLAIMS.values())
    chosen: list[Claim] = []
    for entry in (
        claims if isinstance(claims, Iterable) and not isinstance(claims, str) else [claims]
    ):
        if isinstance(entry, Claim):
            chosen.append(entry)
        elif isinstance(entry, str) and entry in TOPICS | CLAIMS:
            chosen += TOPICS.get(entry) or [CLAIMS[entry]]
        else:
            raise InputError(f"no claim {entry!r}; {suggestion(str(entry), [*CLAIMS, *TOPICS])}")
    if not chosen:
        raise InputError("claims is empty; leave it out to check them all")
    return list({claim.name: claim for claim in chosen}.values())


def _as_budget(given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not float(given) >= 0:
        raise InputError(f"budget must be a number, 0 or more; found {given!r}")
    if float(given) > MAX_BUDGET:
        raise LimitError(f"budget is {given}; the limit is {MAX_BUDGET:,}")
    return float(given)


def _reseeded(cases: list[Case], seed: int, budget: float) -> Iterator[Case]:
    for repeat in range(max(1, ceil(budget))):
        yield from (replace(case, seed=seed + repeat) for case in cases)


def try_to_refute(
    claim: Claim, seed: int, budget: float, given: Iterable[Case] | None = None
) -> Outcome:
    """Try to refute `claim` on the `given` cases, or else on its examples and on random ones."""
    started, tally = process_time(), _Tally(claim)
    if given is not None:
        tally.refutes_any(case for case in given if case.dimension <= claim.max_dimension)
    elif not tally.refutes_any(claim.examples):
        _search(tally, round(budget * claim.draws), Random(f"{claim.name} {seed}"))
    found = [_refutation(claim, control) for control in claim.controls]
    refutations = [comparison for comparison in found if comparison is not None]
    nearest = max(refutations, key=lambda comparison: comparison.margin, default=None)
    refutation = nearest if len(refutations) == len(found) else None
    seconds = process_time() - started
    return Outcome(claim, tally.cases, tally.worst, tally.failure, refutation, seconds)


def _refutation(claim: Claim, control: Control) -> Comparison | None:
    """A control that raised has not been refuted."""
    tally = _Tally(claim, **control.variant)
    tally.refutes_any(claim.examples)
    return tally.worst if tally.worst and not tally.worst.holds else None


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
                if CLAIMS.get(self.claim.name) is self.claim:
                    # The catalogue's claims allow for the round-off in σ in their error bars.
                    warnings.simplefilter("ignore", UndeterminedWarning)
                decisive = [c for c in self.claim.check(case, **self.variant) if c.is_decisive]
        except Exception as error:  # The input is valid, so an exception is a failure.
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


class _ShrunkEnough(BaseException):
    """Ends the shrinking. Hypothesis would take an ordinary `Exception` for a failing case."""


def _search(tally: _Tally, draws: int, random: Random) -> None:
    """Draw cases. The tally keeps the last failure, the simplest that Hypothesis reached."""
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
