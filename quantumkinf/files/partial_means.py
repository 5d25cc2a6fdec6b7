"""Pauli means that are too few to fix a state, and the spectral law that they may still fix.

The law Tr ρPᵢ is fixed exactly when each spectral projector Pᵢ of the reward observable is a
combination of the words whose means are given. XX, YY and ZZ fix that of a Bell fidelity.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.pauli import (
    checked_means,
    missing_means,
    pauli_coefficients,
    pauli_matrix,
    state_from_means,
    word_at,
    word_index,
)
from quantumkinf.base.repair import Eigenspaces

if TYPE_CHECKING:
    from quantumkinf.counts import Counts, PauliMeans

#: Rounding is never taken to explain more of a projector than this, in Frobenius norm.
_LARGEST_ROUNDING = 0.01


class PartialMeans(NamedTuple):
    """The means of some Pauli words, the identity among them."""

    means: dict[str, float]
    source: str

    @property
    def qubits(self) -> int:
        return len(next(iter(self.means)))

    @property
    def shape(self) -> tuple[int, int]:
        return 2**self.qubits, 2**self.qubits


class Measured(NamedTuple):
    """Data whose noise is known: counts, or Pauli means with their standard errors."""

    data: "Counts | PauliMeans"

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.dimension, self.data.dimension


#: What a file says of a state.
StateData = Array | PartialMeans | Measured


def from_means(means: Mapping[str, float], source: str) -> Array | PartialMeans:
    """The linear-inversion estimate Σ ⟨P⟩ P / d if every mean is given, or else the means."""
    checked = checked_means(means, source)
    if len(checked) < 4 ** len(next(iter(checked))):
        return PartialMeans(checked, source)
    return state_from_means(checked, source)


def matrix_with_same_law(partial: PartialMeans, spaces: Eigenspaces | None) -> Array:
    """Σ pᵢPᵢ / Tr Pᵢ, for the spectral law p of the means. Raise if they do not fix that law."""
    means, source = partial
    if spaces is None:
        raise InputError(
            f"{source} {missing_means(means)}, so it does not fix a state; "
            "give the effect, whose spectral law it may fix"
        )
    if len(spaces.basis) != partial.shape[0]:
        raise InputError(
            f"the effect has dimension {len(spaces.basis)}, but {source} has {partial.shape[0]}; "
            "write I for each idle qubit"
        )
    # A word occurs in a generic combination of the projectors if it occurs in any of them.
    weights = np.random.default_rng(0).uniform(-1, 1, len(spaces.values))
    needed = abs(pauli_coefficients(spaces.combination(weights)))
    needed[[word_index(word) for word in means]] = 0
    largest_error = _LARGEST_ROUNDING / np.sqrt(len(spaces.basis))
    if np.linalg.norm(needed) > min(spaces.uncertainty, largest_error):
        word = word_at(int(needed.argmax()), partial.qubits)
        raise InputError(
            f"{source} {missing_means(means)}; it fixes neither a state nor the law of the "
            f"effect's eigenvalues, which needs the mean of {word}"
        )
    laws = spaces.laws(pauli_matrix(means)) / len(spaces.basis)
    return spaces.combination(laws / spaces.ranks)
