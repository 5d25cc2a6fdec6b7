"""One state beside one half-space: what every many-copy function starts from."""

from typing import Any, NamedTuple

import numpy as np

from quantumkinf.arrays import Array
from quantumkinf.blocks.limits import MAX_BLOCK_DIMENSION, as_copies, check_outcomes
from quantumkinf.conversion import as_numbers
from quantumkinf.errors import InputError
from quantumkinf.halfspace import half_space
from quantumkinf.inputs import (
    Observable,
    States,
    as_measurement,
    as_observable,
    as_state,
    as_states,
)
from quantumkinf.witness import KInf, k_inf


class Setting(NamedTuple):
    """Checked arguments, their regime, and the single-copy answer."""

    rho: States
    effect: Observable
    threshold: float
    inside: bool  #: ρ is in the half-space
    solvable: bool  #: mean < threshold < top eigenvalue
    empty: bool  #: no state reaches the threshold
    single_copy: KInf


def as_setting(rho: Any, effect: Any, threshold: Any) -> Setting:
    state = as_states(rho, "rho", limit=MAX_BLOCK_DIMENSION)
    state = as_state(state, "rho")
    observable = as_observable(effect, "effect", state.dimension)
    problem = half_space(state, observable, threshold)
    if problem.shape:
        raise InputError(f"threshold must be one number, not an array of shape {problem.shape}")
    inside, solvable, empty = problem.inside.item(), problem.solvable.item(), problem.empty.item()
    single_copy = k_inf(state, observable, threshold)
    return Setting(
        state, observable, problem.thresholds.item(), inside, solvable, empty, single_copy
    )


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
