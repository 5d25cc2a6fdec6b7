"""Measured Pauli means with their standard errors."""

from collections.abc import Mapping

import numpy as np

from quantumkinf.base.conversion import as_real
from quantumkinf.base.errors import InputError
from quantumkinf.base.pauli import checked_means


class PauliMeans:
    """The measured means of Pauli words, for one source, with independent normal errors.

    Prefer `Counts` where the counts were kept: means taken from one setting are correlated, and
    the errors of means close to ±1 are far from normal.

    Parameters
    ----------
    means : mapping
        Each word's mean, as in `{"XX": 0.97, "YY": -0.96, "ZZ": 0.99}`.
    errors : mapping or float
        Each word's standard error, or one for all of them.

    Attributes
    ----------
    means, errors : dict of str to float
        As given, with the identity added.
    dimension : int
        The dimension 2ⁿ of the state.

    Raises
    ------
    InputError
        If a word has no error, an error is negative, or the words differ in length.

    Examples
    --------
    >>> from quantumkinf import PauliMeans
    >>> PauliMeans({"XX": 0.97, "YY": -0.96, "ZZ": 0.99}, errors=0.004)
    PauliMeans(3 words, dimension 4)
    """

    def __init__(self, means: Mapping[str, float], errors: Mapping[str, float] | float) -> None:
        if not isinstance(means, Mapping) or not means:
            raise InputError('means must map Pauli words to their means, as in {"XX": 0.97}')
        for word in means:
            if not isinstance(word, str) or not word or word.strip("IXYZ"):
                raise InputError(f"{str(word)[:60]!r} is not a word of the letters I, X, Y and Z")
        given = {word: as_real(mean, f"the mean of {word}") for word, mean in means.items()}
        self.means = checked_means(given, "means")
        identity = next(iter(self.means))
        if not np.isclose(self.means[identity], 1, atol=1e-3):
            raise InputError(f"the mean of {identity} is {self.means[identity]:g}, not 1")
        self.means[identity], self.errors = 1.0, {identity: 0.0}
        for word in list(self.means)[1:]:
            error = errors.get(word) if isinstance(errors, Mapping) else errors
            if error is None or as_real(error, f"the error of {word}") < 0:
                raise InputError(f"the mean of {word} needs a standard error that is not negative")
            self.errors[word] = float(error)
        self.dimension = 2 ** len(identity)

    def __repr__(self) -> str:
        return f"PauliMeans({len(self.means) - 1:,} words, dimension {self.dimension})"
