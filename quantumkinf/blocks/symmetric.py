"""The blocks into which permutation symmetry splits every tensor power (Schur–Weyl duality).

In a basis that does not depend on A, the power A^⊗n is a direct sum with one block π(A), repeated
several times, for each partition of n into at most d rows. For a qubit the blocks are
det(A)^k · Sym^(n−2k)(A). Each block is found inside the block of one copy fewer, tensored with
that copy, so nothing of size d^n is ever built.
"""

from collections import Counter
from functools import lru_cache
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array
from quantumkinf.blocks.tensors import kronecker

#: The lengths of d rows, in descending order.
Partition = tuple[int, ...]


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
    # where round-off would swamp the small weights of a graded block.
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
