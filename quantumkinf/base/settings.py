"""Lists of measurement settings, as linear maps from states to outcome probabilities.

Setting s has the effects E_so, one for each outcome o. A *cell* is a pair (s, o), and an array
over the cells has the shape `(settings, outcomes)`.

The maps are real: a Hermitian matrix H enters as the entries of Re H + Im H (`to_coordinates`).
"""

from abc import ABC, abstractmethod
from functools import cache, cached_property, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.jit import jitable
from quantumkinf.base.limits import check_entries
from quantumkinf.base.linear_algebra import Array, from_coordinates, to_coordinates

#: The part of an observable that the settings may leave unmeasured, relative to the whole. It is
#: above the round-off of float32, and below the shot noise of 1e11 shots.
_UNMEASURED = 1e-6
#: Eigenvalues of the effects' Gram matrix below this share of the largest one count as zero.
#: Such a direction would be estimated with 1e5 times the noise of the others.
_RANK_TOLERANCE = 1e-10


class BornRule(NamedTuple):
    """The steps from a matrix to its outcome probabilities, in a form that compiled code takes.

    The first four give the matrix's coordinates, which are its Pauli means for Pauli settings.
    """

    order: Array  #: (d²,), a permutation of the entries
    inverse_order: Array
    transform: Array  #: (d, d) and symmetric, applied to each row of the permuted entries
    signs: Array  #: (d²,)
    seen: Array  #: flat (groups, k): the coordinates on which each group of cells depends
    response: Array  #: (k, cells in a group): how a group's probabilities depend on them


@jitable
def coordinates_of(rule: BornRule, matrix: Array) -> Array:
    """The d² real coordinates of a Hermitian matrix."""
    entries = (matrix.real + matrix.imag).ravel()[rule.order]
    return np.dot(entries.reshape(rule.transform.shape), rule.transform).ravel() * rule.signs


@jitable
def combination(rule: BornRule, coefficients: Array) -> Array:
    """The adjoint of `coordinates_of`: Σ c·P over the Pauli words P, for Pauli settings."""
    shape = rule.transform.shape
    permuted = np.dot((coefficients * rule.signs).reshape(shape), rule.transform)
    entries = permuted.ravel()[rule.inverse_order].reshape(shape)
    return (0.5 + 0.5j) * entries + (0.5 - 0.5j) * entries.T.copy()


@jitable
def cell_probabilities(rule: BornRule, matrix: Array) -> Array:
    """Tr E·matrix for every cell, as a flat array."""
    seen = coordinates_of(rule, matrix)[rule.seen]
    return np.dot(seen.reshape(-1, len(rule.response)), rule.response).ravel()


@jitable
def weighted_effects(rule: BornRule, weights: Array) -> Array:
    """Σ w·E over the cells, for a flat array of weights."""
    parts = np.dot(weights.reshape(-1, rule.response.shape[1]), rule.response.T).ravel()
    return combination(rule, np.bincount(rule.seen, parts, len(rule.signs)))


class Settings(ABC):
    """Named measurement settings on one system.

    Linear inversion is weighted least squares. Its argument `shots` `(settings,)` weighs the
    settings against each other where several of them measure the same quantity.
    """

    names: tuple[str, ...]
    dimension: int
    shape: tuple[int, int]  #: (settings, outcomes)
    rule: BornRule
    #: Whether each setting is a POVM. If not, only ratios of probabilities are observed.
    normalised: bool = True

    @property
    @abstractmethod
    def rank(self) -> int:
        """The dimension of the space of matrices that the effects span."""

    @property
    def complete(self) -> bool:
        """Whether the outcome probabilities determine the state."""
        return self.rank == self.dimension**2

    @abstractmethod
    def invert(self, frequencies: Array, shots: Array) -> Array:
        """The Hermitian matrix whose probabilities fit `frequencies` best."""

    @abstractmethod
    def weights(self, observable: Array, shots: Array, name: str, error: float = 0) -> Array:
        """The w with Tr(observable · invert(f)) = Σ w·f, so that Σ w·E is the observable.

        If the settings do not span the observable, up to its relative `error`, this raises.
        """

    @abstractmethod
    def select(self, rows: Array) -> Settings:
        """The settings at the places `rows`."""

    def probabilities(self, matrix: Array) -> Array:
        """Tr E·matrix for every cell."""
        return cell_probabilities(self.rule, matrix).reshape(self.shape)

    def operator(self, weights: Array) -> Array:
        """Σ w·E over the cells."""
        return weighted_effects(self.rule, weights.ravel())

    def effects(self) -> Array:
        """Every effect as a matrix: `(settings, outcomes, d, d)`."""
        d = self.dimension
        check_entries((*self.shape, d, d), "the effects of these settings", "use fewer settings")
        units = (from_coordinates(unit) for unit in np.eye(d * d))
        return from_coordinates(np.stack([self.probabilities(unit) for unit in units], axis=-1))


class PauliSettings(Settings):
    """Settings such as "XZY", in which each qubit is measured along one axis.

    The outcome law of a setting is the Walsh-Hadamard transform of the means of the 2ⁿ Pauli words
    that it measures, so no effect is ever formed. `readout[i, j]` is the probability of reading
    outcome i when the true outcome is j.
    """

    def __init__(self, names: tuple[str, ...], readout: Array | None = None) -> None:
        self.names, self.readout = names, readout
        self.dimension = d = 2 ** len(names[0])
        self.shape = len(names), d
        check_entries(self.shape, "the table of settings and outcomes", "use fewer settings")
        # A word is numbered x·d + z, where x marks its letters X and Y, and z its Y and Z.
        x, z = (np.array([_marks(name, letters) for name in names]) for letters in ("XY", "YZ"))
        subsets = np.arange(d)
        self._words = (x[:, None] & subsets) * d + (z[:, None] & subsets)
        transform = _pauli_transform(d)
        response = transform[2] / d if readout is None else transform[2] @ readout.T / d
        self.rule = BornRule(*transform, self._words.ravel(), response)

    @cached_property
    def rank(self) -> int:
        return int(np.count_nonzero(np.bincount(self.rule.seen)))

    def invert(self, frequencies: Array, shots: Array) -> Array:
        parities = frequencies @ self._inverse_response * self._shares(shots)
        means = np.bincount(self.rule.seen, parities.ravel(), self.dimension**2)
        return combination(self.rule, means / self.dimension)

    def weights(self, observable: Array, shots: Array, name: str, error: float = 0) -> Array:
        coefficients = coordinates_of(self.rule, observable) / self.dimension
        unmeasured = coefficients.copy()
        unmeasured[self._words] = 0
        if is_unmeasured(unmeasured, coefficients[1:], coefficients, error):
            word = self._word(int(abs(unmeasured).argmax()))
            raise InputError(
                f"the settings do not span {name}, which has the Pauli term {word}: "
                f"measure the setting {word.replace('I', 'Z')} as well"
            )
        return (coefficients[self._words] * self._shares(shots)) @ self._inverse_response.T

    def select(self, rows: Array) -> PauliSettings:
        return PauliSettings(tuple(self.names[row] for row in rows), self.readout)

    @cached_property
    def _inverse_response(self) -> Array:
        return self.rule.transform if self.readout is None else np.linalg.inv(self.rule.response)

    def _shares(self, shots: Array) -> Array:
        """For each word of each setting, that setting's share of the shots that measure it."""
        totals = np.bincount(self.rule.seen, shots.repeat(self.dimension))
        return shots[:, None] / totals[self._words]

    def _word(self, number: int) -> str:
        x, z = divmod(number, self.dimension)
        places = reversed(range(len(self.names[0])))
        return "".join("IZXY"[2 * (x >> place & 1) + (z >> place & 1)] for place in places)


class ExplicitSettings(Settings):
    """Settings given by their effects `(settings, outcomes, d, d)`, padded with zeros."""

    def __init__(self, names: tuple[str, ...], effects: Array, normalised: bool = True) -> None:
        self.names, self.normalised, self._effects = names, normalised, effects
        self.dimension = d = effects.shape[-1]
        self.shape = effects.shape[0], effects.shape[1]
        self._rows = to_coordinates(effects).reshape(-1, d * d)
        same = np.arange(d * d)
        self.rule = BornRule(same, same, np.eye(d), np.ones(d * d), same, self._rows.T.copy())
        self._last_inverse: tuple[Array, Array] | None = None

    @cached_property
    def rank(self) -> int:
        gram = self._rows.T @ self._rows
        return int(np.linalg.matrix_rank(gram, rtol=_RANK_TOLERANCE, hermitian=True))

    def invert(self, frequencies: Array, shots: Array) -> Array:
        residuals = frequencies - self.probabilities(self._centre)
        entries = self._inverse(shots) @ residuals.ravel()
        return self._centre + from_coordinates(entries)

    def weights(self, observable: Array, shots: Array, name: str, error: float = 0) -> Array:
        entries = to_coordinates(observable)
        weights = (entries @ self._inverse(shots)).reshape(self.shape)
        if self.normalised:
            offset = np.trace(observable - self.operator(weights)).real / self.dimension
            weights += offset * shots[:, None] / shots.sum()
        traceless = observable - np.trace(observable) / self.dimension * np.eye(self.dimension)
        if is_unmeasured(observable - self.operator(weights), traceless, observable, error):
            raise InputError(
                f"the settings do not span {name}: no combination of their effects equals it, "
                "so further settings must be measured"
            )
        return weights

    def select(self, rows: Array) -> ExplicitSettings:
        names = tuple(self.names[row] for row in rows)
        return ExplicitSettings(names, self._effects[rows], self.normalised)

    def effects(self) -> Array:
        return self._effects

    @cached_property
    def _centre(self) -> Array:
        """The part of the state that is known beforehand: I/d, if the trace is known to be 1."""
        return np.eye(self.dimension) / self.dimension * self.normalised

    def _inverse(self, shots: Array) -> Array:
        """The pseudo-inverse `(d², cells)`, on traceless matrices if the trace is known."""
        if self._last_inverse is None or not np.array_equal(self._last_inverse[0], shots):
            rows = self._rows - np.outer(
                self.probabilities(self._centre), np.eye(self.dimension).ravel()
            )
            weighted = rows.T * shots.repeat(self.shape[1])
            gram = weighted @ rows
            inverse = np.linalg.pinv(gram, rtol=_RANK_TOLERANCE, hermitian=True) @ weighted
            self._last_inverse = shots.copy(), inverse
        return self._last_inverse[1]


def all_pauli_settings(qubits: int) -> tuple[str, ...]:
    """The 3ⁿ settings of Pauli tomography, in alphabetical order."""
    return tuple(map("".join, product("XYZ", repeat=qubits)))


def padded_effects(povms: list[Array]) -> Array:
    """POVMs as one array `(settings, outcomes, d, d)`, with zero effects after the short ones."""
    shape = (len(povms), max(map(len, povms)), *povms[0].shape[1:])
    check_entries(shape, "the effects of these settings", "use fewer settings")
    effects = np.zeros(shape, complex)
    for padded, povm in zip(effects, povms, strict=True):
        padded[: len(povm)] = povm
    return effects


def is_unmeasured(remainder: Array, traceless: Array, whole: Array, error: float) -> bool:
    """Whether the part of an observable that no measurement covers is more than its rounding."""
    size = np.linalg.norm(traceless) + _UNMEASURED * np.linalg.norm(whole)
    return bool(np.linalg.norm(remainder) > max(_UNMEASURED, error) * size)


def _marks(name: str, letters: str) -> int:
    """The number whose bits mark the places in `name` that hold one of `letters`."""
    return int("".join("01"[letter in letters] for letter in name), 2)


@cache
def _pauli_transform(dimension: int) -> tuple[Array, Array, Array, Array]:
    """The first four fields of a `BornRule` whose coordinates are the Pauli means.

    The mean of word (x, z) is ± Σᵢ (−1)^(z·i) M[i, i xor x], where M = Re ρ + Im ρ. The sign is
    negative when the word has 1 or 2 letters Y, modulo 4.
    """
    index = np.arange(dimension)
    order = (index * dimension + (index[:, None] ^ index)).ravel()
    hadamard = reduce(np.kron, [np.array([[1.0, 1], [1, -1]])] * (dimension.bit_length() - 1))
    letters_y = np.bitwise_count(index[:, None] & index).ravel()
    return order, order.argsort(), hadamard, np.array([1.0, -1, -1, 1])[letters_y % 4]
