"""Every claim by name, and `check`, which attacks them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import ceil
from numbers import Real
from typing import Any

from proofs_check.attack import attack
from proofs_check.cases import Case, cases_of
from proofs_check.claims import (
    achievability,
    blocks,
    collapse,
    concentration,
    converses,
    divergences,
    network,
    neural,
    oracles,
    saddle,
    symbolic,
    variational,
)
from proofs_check.definition import Claim
from proofs_check.report import Outcome, Report
from quantumkinf.errors import InputError, LimitError
from quantumkinf.files.documents import suggestion
from quantumkinf.inputs import as_count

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
    blocks,
    network,
    neural,
)

TOPICS: dict[str, list[Claim]] = {
    module.__name__.rpartition(".")[2]: [c for c in vars(module).values() if isinstance(c, Claim)]
    for module in _MODULES
}
CLAIMS: dict[str, Claim] = {claim.name: claim for topic in TOPICS.values() for claim in topic}

Selection = str | Claim | Iterable[str | Claim]


def check(
    claims: Selection | None = None,
    *,
    arms: Any = None,
    effect: Any = None,
    threshold: Any = None,
    seed: int = 0,
    budget: float = 1.0,
    on_outcome: Callable[[Outcome], None] | None = None,
) -> Report:
    """Attack claims, and their negative controls.

    Args:
        claims: names from `CLAIMS` or `TOPICS`, or claims of your own. By default, all; or with
            `arms`, all that are about states.
        arms, effect, threshold: an instance to use in place of random ones. Each arm in turn is ρ,
            with the next as σ. The threshold defaults to the best mean.
        budget: multiplies the number of random cases. On a given instance, it is how often each
            arm is tried, with fresh measurements, channels and policies.
        on_outcome: called as each claim is finished.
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
    outcomes = {}
    for claim in chosen:
        given = _reseeded(cases, seed, budget) if cases and claim.takes_instances else None
        outcomes[claim.name] = attack(claim, seed, budget, given)
        if on_outcome:
            on_outcome(outcomes[claim.name])
    return Report(outcomes, seed, budget)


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
