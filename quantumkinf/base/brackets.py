"""What every optimised value is returned as."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import Array, Number, anywhere
from quantumkinf.base.observables import basis_effects
from quantumkinf.base.results import Result, supported_digits
from quantumkinf.base.rounding import DOUBLE

#: A solver's bracket may be this wide, plus what the condition number of the input explains.
MAX_WIDTH = 1e-9
#: However ill-conditioned the input, a wider bracket than this counts as a failure.
_MOST_EXPLAINED = 1e-6


class Certificate(NamedTuple):
    """The matrix (ω or σ) from which both bounds can be recomputed; see docs/mathematics.md.

    It is kept as a spectrum because its eigenvalues may span more digits than its entries could.
    Where it is a state, as for `d_inf`, every function takes it as one.

    Attributes
    ----------
    eigenvalues : ndarray, shape (..., d)
    eigenvectors : ndarray, shape (..., d, d)
        As columns.
    multiplier : float, ndarray or None
        The Lagrange multiplier λ of the constraint Tr σF ≥ μ, where there is one.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> qk.k_inf([[0.5, 0.45], [0.45, 0.5]], [1, 0], 0.95).certificate.eigenvalues.round(4)
    array([10.    ,  0.5263])
    """

    eigenvalues: Array
    eigenvectors: Array
    multiplier: Number | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Bracket(Result):
    """A value in nats, between bounds that were evaluated at feasible points.

    It prints with the digits that the bounds support.

    Attributes
    ----------
    value, lower, upper : float, or ndarray for a stack
    certificate : Certificate
        The matrix from which both bounds can be recomputed.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.k_inf([[0.5, 0.45], [0.45, 0.5]], [1, 0], 0.95)
    >>> found.lower <= float(found) <= found.upper
    True
    """

    value: Number
    lower: Number
    upper: Number
    certificate: Certificate

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper")
    in_nats: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")

    def printed_columns(self) -> dict[str, Any]:
        brackets = (np.ravel(part).tolist() for part in (self.value, self.lower, self.upper))
        return self.table_columns() | {"value": list(map(supported_digits, *brackets, strict=True))}

    def __float__(self) -> float:
        return float(self.value)

    def __format__(self, specification: str) -> str:
        return format(self.value, specification) if specification else str(self)


@dataclass(frozen=True, repr=False, eq=False)
class MeasuredBracket(Bracket):
    """A bracket whose value is attained by measuring the certificate's eigenbasis."""

    @property
    def basis(self) -> Array:
        """The measurement's vectors, as columns."""
        return self.certificate.eigenvectors

    @cached_property
    def measurement(self) -> Array:
        """The effects `(..., outcomes, d, d)`, built when first asked for."""
        return basis_effects(self.basis)


def is_narrow(widths: Number, conditions: Number) -> bool:
    """Whether every bracket is as narrow as the condition number of its problem allows."""
    if not anywhere(np.logical_not(widths <= MAX_WIDTH)):
        return True
    return bool((widths <= MAX_WIDTH + np.minimum(DOUBLE * conditions, _MOST_EXPLAINED)).all())


def require_narrow(widths: Array, conditions: Array, quantity: str) -> None:
    """Raise unless the solver closed every bracket."""
    if not is_narrow(widths, conditions):
        raise ConvergenceError(
            f"{quantity} could be bracketed only to {np.max(widths):.2g}: the problem is too "
            "ill-conditioned for float64; mixing a little of the identity into the states helps"
        )
