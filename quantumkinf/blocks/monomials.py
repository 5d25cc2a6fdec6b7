"""Index tables for homogeneous polynomials, stored as the distinct entries of symmetric tensors."""

from functools import cache
from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array


class Monomials(NamedTuple):
    """The monomials of one degree; each stands for all orderings of its factors."""

    factors: Array  #: (monomials, degree): the variables that are multiplied
    orderings: Array  #: (monomials,): multinomial coefficients
    of_entry: Array  #: (variables^degree,): the monomial of each entry of a full tensor
    first_entry: Array  #: (monomials,): one such entry for each monomial

    def at(self, points: Array) -> Array:
        """Each monomial, times its number of orderings, at each point."""
        values = np.tile(self.orderings, (len(points), 1))
        for variable in self.factors.T:
            values *= points[:, variable]
        return values

    def symmetrised(self, tensors: Array) -> Array:
        """The distinct entries of the symmetric part of each flattened tensor."""
        return np.array([np.bincount(self.of_entry, tensor) for tensor in tensors]) / self.orderings


@cache
def monomials(variables: int, degree: int) -> Monomials:
    places = variables ** np.arange(degree)
    entries = np.sort(np.arange(variables**degree)[:, None] // places % variables)
    _, first, of_entry, counts = np.unique_all(entries @ places)
    return Monomials(entries[first], counts.astype(float), of_entry, first)


@cache
def products(variables: int, degree: int, extra: int) -> Array:
    """Which monomial of `degree` results from each lower one and `extra` more variables."""
    table = monomials(variables, degree).of_entry.reshape(variables**extra, -1)
    return table[:, monomials(variables, degree - extra).first_entry]
