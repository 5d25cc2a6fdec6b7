"""What a claim is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hypothesis.strategies import SearchStrategy

from proofs_check.cases import RUNNING, Case
from proofs_check.estimates import Comparison

#: Takes a case and gives comparisons: none, if the claim says nothing about that case.
Check = Callable[..., Iterable[Comparison]]


class Evidence(StrEnum):
    SYMBOLIC = "symbolic"
    ENUMERATION = "exact enumeration"
    PROPERTY = "property-based"
    STATISTICAL = "statistical"


class Control:
    """A false `statement`, and the keyword arguments with which the claim's check tests it."""

    def __init__(self, statement: str, **variant: Any) -> None:
        self.statement, self.variant = statement, variant


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A statement, with a check that could refute it and a false variant that it must refute."""

    name: str
    check: Check
    statement: str
    source: str
    control: Control
    evidence: Evidence = Evidence.PROPERTY
    #: Always checked, whatever the budget. The control must fail on one of them.
    examples: Sequence[Any] = (RUNNING,)
    strategy: SearchStrategy[Any] | None = None
    #: The cases drawn from `strategy` at a budget of 1.
    draws: int = 100
    #: The largest instance of a user's that the check can afford.
    max_dimension: int = 64

    @property
    def takes_instances(self) -> bool:
        """Whether it is about any states at all, so that it can be checked on a user's."""
        return self.strategy is not None and isinstance(self.examples[0], Case)


def claim(**fields: Any) -> Callable[[Check], Claim]:
    """Make a `Claim` of a check, named after it."""
    return lambda check: Claim(name=check.__name__.replace("_", "-"), check=check, **fields)
