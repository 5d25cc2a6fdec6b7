"""Names for what the public functions accept.

NumPy arrays, nested lists and the objects of QuTiP, Qiskit, SciPy and mpmath share no base class,
so a type checker sees most of these names as `Any`. They tell the reader which forms are taken;
the arguments are checked when the function is called.
"""

from collections.abc import Iterable, Mapping
from typing import Any

#: A density matrix `(d, d)`, a ket `(d,)` or `(d, 1)`, a QuTiP or Qiskit state, a `Spectrum`, or a
#: mapping from Pauli words to their means. Where a function takes stacks, also `(..., d, d)`,
#: `(..., d, 1)` or a list of states.
type StateLike = Any

#: The reward observable F: a Hermitian matrix `(d, d)`, a QuTiP or Qiskit operator, a ket (for its
#: projector), or a Pauli sum as text, such as "(II + XX - YY + ZZ)/4", or as a mapping from words
#: to coefficients. Where a function takes stacks, also `(..., d, d)`.
type EffectLike = Any

#: The arms of a bandit: a sequence of states, a stack `(arms, d, d)`, or states by name.
type ArmsLike = Iterable[StateLike] | Mapping[Any, StateLike]

#: Constraints on means: pairs of an observable and a value, such as `[("XX", 0.5)]`, or a mapping
#: from Pauli sums to values.
type ConstraintsLike = Iterable[tuple[EffectLike, float]] | Mapping[str, float]

#: A POVM: positive matrices `(outcomes, d, d)` that sum to the identity.
type MeasurementLike = Any

#: A square matrix that need not be a state, in any of the array or library forms of `StateLike`.
type MatrixLike = Any

#: A real number, or an array or nested list of them.
type RealLike = Any
