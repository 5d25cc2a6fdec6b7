"""A claim: its statement, the check that could refute it, and its negative control."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hypothesis.strategies import SearchStrategy

from proofs_check.cases import BUILT_IN_CASE, Case
from proofs_check.estimates import Comparison

#: Takes a case and gives comparisons: none, if the claim says nothing about that case.
Check = Callable[..., Iterable[Comparison]]


class Evidence(StrEnum):
    """The kind of evidence that a passed check gives. Only `SYMBOLIC` is a proof.

    Examples
    --------
    >>> from proofs_check import CLAIMS, Evidence
    >>> CLAIMS["qubit-witness"].evidence is Evidence.SYMBOLIC
    True
    """

    SYMBOLIC = "symbolic"
    ENUMERATION = "exact enumeration"
    PROPERTY = "property-based"
    STATISTICAL = "statistical"


class Control:
    """A negative control: a false variant of a claim, which the claim's check must refute.

    Parameters
    ----------
    statement : str
        The false statement, in words.
    **variant
        The keyword arguments with which the check tests that statement in place of the true one.

    Examples
    --------
    >>> from proofs_check import Control
    >>> Control("K_inf is at least 5 gap^2.", factor=5).variant
    {'factor': 5}
    """

    def __init__(self, statement: str, **variant: Any) -> None:
        self.statement, self.variant = statement, variant


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A statement, with a check that could refute it and a false variant that it must refute.

    Attributes
    ----------
    name : str
        The name under which it is selected and reported.
    check : callable
        Takes a case and yields comparisons: none, if the claim says nothing about that case.
    statement, source : str
        The claim in words, and where it comes from.
    control : Control
        The false variant.
    further_controls : sequence of Control
        Other false variants. Each must be refuted too.
    evidence : Evidence
        What a pass shows.
    examples : sequence
        Cases that are checked whatever the budget. The control must fail on one of them. By
        default, the built-in qubit instance.
    strategy : SearchStrategy or None
        The Hypothesis strategy from which further cases are drawn.
    draws : int
        How many are drawn at a budget of 1.
    max_dimension : int
        The largest dimension of a user's instance on which it is checked.

    Examples
    --------
    >>> from proofs_check import CLAIMS
    >>> CLAIMS["spectral-collapse"].source
    'arXiv:2609.40339, Theorem 1'
    """

    name: str
    check: Check
    statement: str
    source: str
    control: Control
    further_controls: Sequence[Control] = ()
    evidence: Evidence = Evidence.PROPERTY
    examples: Sequence[Any] = (BUILT_IN_CASE,)
    strategy: SearchStrategy[Any] | None = None
    draws: int = 100
    max_dimension: int = 64

    @property
    def controls(self) -> tuple[Control, ...]:
        return self.control, *self.further_controls

    @property
    def takes_instances(self) -> bool:
        """Whether it is about any states at all, so that it can be checked on a user's."""
        return self.strategy is not None and isinstance(self.examples[0], Case)


def claim(**fields: Any) -> Callable[[Check], Claim]:
    """A decorator that makes a `Claim` of a check, named after the function.

    Parameters
    ----------
    **fields
        The attributes of `Claim` other than `name` and `check`. `statement`, `source` and `control`
        are required.

    Returns
    -------
    callable
        The decorator.

    Examples
    --------
    >>> from proofs_check import Control, check, claim, quantities
    >>> from proofs_check.estimates import around, at_most
    >>> @claim(statement="K_inf >= 2 gap^2", source="Pinsker", control=Control("5 gap^2", factor=5))
    ... def pinsker(case, factor=2):
    ...     bound = around(factor * case.gap**2)
    ...     yield at_most("the bound, and K_inf", bound, quantities.k_inf(case))
    >>> check(pinsker).passed
    True
    """
    return lambda check: Claim(name=check.__name__.replace("_", "-"), check=check, **fields)
