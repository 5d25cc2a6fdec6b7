"""The checked arguments that every many-copy function starts from, and the limits on their size.

Each limit is checked before any work is done.
"""

from collections.abc import Iterable
from math import comb, log
from typing import Any, NamedTuple

import numpy as np

from quantumkinf.base.conversion import Subsystems, as_count, as_numbers, as_real
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.limits import check_dimension
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import (
    Observable,
    as_measurement,
    as_observable,
    shared_subsystems,
)
from quantumkinf.base.states import States, as_state, as_states
from quantumkinf.base.types import EffectLike, RealLike, StateLike
from quantumkinf.blocks.tensor_powers import block_size, multiplicities
from quantumkinf.confusing_sets.halfspace import half_space
from quantumkinf.confusing_sets.k_inf import KInf, solve_k_inf

#: d^n for a given measurement: eight qubits.
MAX_BLOCK_DIMENSION = 256
#: Outcomes of a given measurement: five qubits, each read in a random Pauli basis, have 7776.
MAX_OUTCOMES = 8192
#: d for a minimisation over a half-space or a slice, which has d² unknowns.
MAX_STATE_DIMENSION = 16
#: Real parameters, D · (2 · outcomes − D), of a measurement that is searched for.
MAX_SEARCH_PARAMETERS = 1400
#: d^n for a search: five qubits.
MAX_SEARCH_DIMENSION = 36
#: The widest symmetric block of the envelope; for a qubit that is only n + 1.
MAX_ENVELOPE_BLOCK = 140
#: n for the envelope, in any dimension.
MAX_ENVELOPE_COPIES = 48
#: The solver squares the ratios of the weights of a block, which must not overflow.
LEAST_WEIGHT = 1e-140
#: Starting points of any one search.
MAX_STARTS = 1000

#: Pairs (O, v) that restrict σ to the slice of the half-space with Tr σO = v.
type FixedMeans = Iterable[tuple[EffectLike, RealLike]]


class Setting(NamedTuple):
    """One state and one half-space, checked, with how they lie and the single-copy K_inf."""

    rho: States
    effect: Observable
    threshold: float
    inside: bool  #: ρ is in the half-space
    solvable: bool  #: mean < threshold < top eigenvalue
    empty: bool  #: no state reaches the threshold
    single_copy: KInf

    @property
    def subsystems(self) -> Subsystems:
        """The tensor factors of one copy, if the input states them."""
        return shared_subsystems(self.rho, self.effect)


def as_setting(rho: StateLike, effect: EffectLike, threshold: float) -> Setting:
    """Check a state, an effect and one threshold."""
    state = as_states(rho, "rho", limit=MAX_BLOCK_DIMENSION)
    state = as_state(state, "rho")
    observable = as_observable(effect, "effect", state.dimension)
    problem = half_space(state, observable, threshold)
    if problem.shape:
        raise InputError(f"threshold must be one number, not an array of shape {problem.shape}")
    inside, solvable, empty = problem.inside.item(), problem.solvable.item(), problem.empty.item()
    threshold, single_copy = as_real(threshold, "threshold"), solve_k_inf(problem)
    return Setting(state.on_support(), observable, threshold, inside, solvable, empty, single_copy)


def as_block_measurement(given: Any, dimension: int, copies: Any) -> tuple[Array, int]:
    """Check effects on several copies, or a result that has them; None infers the copies."""
    task = "a given measurement"
    if copies is not None:
        copies = as_copies(copies, dimension, MAX_BLOCK_DIMENSION, task)
    given = getattr(given, "measurement", given)
    shape = as_numbers(given, "measurement")[0].shape
    if len(shape) == 3:
        fitting = max(1, round(np.log(shape[-1]) / np.log(max(dimension, 2))))
        copies = as_copies(copies or fitting, dimension, MAX_BLOCK_DIMENSION, task)
        if shape[-1] != dimension**copies:
            raise InputError(
                f"measurement has dimension {shape[-1]}, but with copies={copies} a "
                f"{dimension}-level state needs {dimension**copies}"
            )
        check_outcomes(shape[0], shape[-1])
    return as_measurement(given, "measurement"), copies


def as_copies(given: Any, dimension: int, limit: int, task: str) -> int:
    """Check a number of copies whose block, of dimension d^n, must not pass `limit`."""
    copies = as_count(given, "copies")
    # The first test avoids computing d^n for a huge n.
    if copies > limit.bit_length() or dimension**copies > limit:
        raise LimitError(
            f"{copies} copies of a {dimension}-level state span {dimension}^{copies} dimensions; "
            f"the limit for {task} is {limit}"
        )
    return copies


def as_envelope_copies(given: Any, dimension: int) -> int:
    """Check a number of copies whose symmetric blocks must be narrow enough."""
    copies = as_count(given, "copies", most=MAX_ENVELOPE_COPIES)
    check_dimension(dimension, "rho", MAX_STATE_DIMENSION)
    # If the fully symmetric block is already too wide, the many others need not be listed.
    widest = comb(copies + dimension - 1, copies)
    if widest <= MAX_ENVELOPE_BLOCK:
        widest = max(map(block_size, multiplicities(dimension, copies)))
    if widest > MAX_ENVELOPE_BLOCK:
        raise LimitError(
            f"{copies} copies of a {dimension}-level state have a symmetric block of dimension "
            f"{widest:,}; the limit for the envelope is {MAX_ENVELOPE_BLOCK}"
        )
    return copies


def check_outcomes(outcomes: int, block_dimension: int) -> None:
    """Refuse a given measurement that has more entries than the largest projective one."""
    if outcomes > (most := min(MAX_OUTCOMES, MAX_BLOCK_DIMENSION**3 // block_dimension**2)):
        raise LimitError(
            f"measurement has {outcomes:,} outcomes; in dimension {block_dimension} the limit is "
            f"{most:,}"
        )


def check_weight_range(population: float, copies: int) -> None:
    """Refuse so many copies that the n-th power of this least population is below the limit."""
    if copies > (most := int(log(LEAST_WEIGHT) / log(population))):
        raise LimitError(
            f"at this threshold a state has an eigenvalue of {population:.2g} or less, whose power "
            f"must stay above {LEAST_WEIGHT:g}; the limit for the envelope is {most} copies"
        )


def most_outcomes(block_dimension: int) -> int:
    """The most outcomes that a searched measurement may have."""
    return (MAX_SEARCH_PARAMETERS // block_dimension + block_dimension) // 2
