"""Tensor powers A^⊗n in three forms: as matrices, as polynomials in A, and as symmetric blocks.

A probability Tr M A^⊗n is a homogeneous polynomial in the real coordinates of A. `Monomials` has
the index tables for such polynomials.

By Schur–Weyl duality, in a basis that does not depend on A, the power is a direct sum with one
block π(A), repeated several times, for each partition of n into at most d rows. For a qubit the
blocks are det(A)^k · Sym^(n−2k)(A). `decomposition` finds each block inside the block of one copy
fewer, tensored with that copy, so nothing of size d^n is ever built.
"""

from collections import Counter
from functools import cache, lru_cache, reduce
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from quantumkinf.base.linear_algebra import Array, from_spectrum

#: A partition of n: the lengths of d rows, in descending order.
Partition = tuple[int, ...]


def kronecker(left: Array, right: Array) -> Array:
    """The Kronecker product of each pair of matrices."""
    product = left[..., :, None, :, None] * right[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], -1, left.shape[-1] * right.shape[-1])


def tensor_power(matrices: Array, copies: int) -> Array:
    """The Kronecker power of each matrix of a stack."""
    return reduce(kronecker, [matrices] * copies)


def positive_root(matrices: Array) -> Array:
    """The square root of each positive matrix."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    return from_spectrum(np.sqrt(eigenvalues.clip(0)), eigenvectors)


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
    """The monomials of this degree in so many variables."""
    places = variables ** np.arange(degree)
    entries = np.sort(np.arange(variables**degree)[:, None] // places % variables)
    _, first, of_entry, counts = np.unique_all(entries @ places)
    return Monomials(entries[first], counts.astype(float), of_entry, first)


@cache
def products(variables: int, degree: int, extra: int) -> Array:
    """Which monomial of `degree` results from each lower one and `extra` more variables."""
    table = monomials(variables, degree).of_entry.reshape(variables**extra, -1)
    return table[:, monomials(variables, degree - extra).first_entry]


class Block(NamedTuple):
    """One block, in a basis in which it is diagonal whenever A is."""

    embedding: Array  #: (parent's size · d, size), an isometry
    occupations: Array  #: (size, d): how many copies each basis vector has in each level
    generators: Array  #: (d, d, size, size): the derivative of π at I along each matrix unit


class Decomposition(NamedTuple):
    """The blocks of n copies, after those of fewer copies from which they are built."""

    multiplicities: dict[Partition, int]  #: of the blocks of n copies
    blocks: dict[Partition, Block]

    def represent(self, matrices: Array) -> dict[Partition, Array]:
        """π(A), for each block and each A of a stack."""
        images = {(0,) * matrices.shape[-1]: np.ones((len(matrices), 1, 1))}
        for partition, (embedding, _, _) in self.blocks.items():
            product = kronecker(images[_parent(partition)[0]], matrices)
            images[partition] = embedding.T @ product @ embedding
        return images


def multiplicities(dimension: int, copies: int) -> dict[Partition, int]:
    """How often each block occurs: the number of ways to grow its partition box by box."""
    counts = Counter({(0,) * dimension: 1})
    for _ in range(copies):
        grown: Counter[Partition] = Counter()
        for rows, count in counts.items():
            for row in range(dimension):
                if row == 0 or rows[row] < rows[row - 1]:
                    grown[*rows[:row], rows[row] + 1, *rows[row + 1 :]] += count
        counts = grown
    return dict(counts)


def block_size(partition: Partition) -> int:
    """Weyl's dimension formula."""
    pairs = list(combinations(range(len(partition)), 2))
    spreads = prod(partition[i] - partition[j] + j - i for i, j in pairs)
    return spreads // prod(j - i for i, j in pairs)


@lru_cache(maxsize=2)
def decomposition(dimension: int, copies: int) -> Decomposition:
    """The blocks of the n-th tensor power in this dimension."""
    nothing = Block(np.ones((1, 1)), np.zeros((1, dimension)), np.zeros((dimension,) * 2 + (1, 1)))
    blocks: dict[Partition, Block] = {}

    def build(partition: Partition) -> Block:
        if any(partition) and partition not in blocks:
            parent, content = _parent(partition)
            blocks[partition] = _grown(build(parent), content)
        return blocks.get(partition, nothing)

    counts = multiplicities(dimension, copies)
    for partition in counts:
        build(partition)
    return Decomposition(counts, blocks)


def _parent(partition: Partition) -> tuple[Partition, int]:
    """The partition without its last box, and that box's column minus its row."""
    row = len(partition) - partition.count(0) - 1
    column = partition[row] - 1
    return (*partition[:row], column, *partition[row + 1 :]), column - row


def _grown(parent: Block, content: int) -> Block:
    """The part of parent ⊗ (one copy) on which swaps with the new copy sum to `content`."""
    size, dimension = parent.occupations.shape
    swaps = parent.generators.transpose(2, 1, 3, 0).reshape(size * dimension, -1)
    pairs = (parent.occupations[:, None] + np.eye(dimension)).reshape(-1, dimension)
    columns, occupations = [], []
    # Swaps keep the occupations. Solving for each on its own leaves exact zeros between them,
    # where round-off would exceed the smallest weights of the block.
    for occupation in np.unique(pairs, axis=0):
        members = np.flatnonzero((pairs == occupation).all(1))
        eigenvalues, eigenvectors = np.linalg.eigh(swaps[np.ix_(members, members)])
        for vector in eigenvectors.T[eigenvalues.round() == content]:
            columns.append(np.bincount(members, vector, len(pairs)))
            occupations.append(occupation)
    embedding = np.transpose(columns)
    levels = embedding.reshape(size, dimension, -1).swapaxes(0, 1)
    generators = levels.swapaxes(1, 2)[:, None] @ levels
    for level in levels:
        generators += level.T @ parent.generators @ level
    return Block(embedding, np.array(occupations), generators)
