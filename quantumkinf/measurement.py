"""Measurements as arrays of effects, and the Born rule."""

from typing import Any

import numpy as np

from quantumkinf.arrays import Array
from quantumkinf.inputs import as_measurement, as_states
from quantumkinf.limits import check_entries


def basis_effects(basis: Array) -> Array:
    """The rank-one effects `(..., outcomes, d, d)` of the columns of `basis`."""
    vectors = basis.swapaxes(-1, -2)
    check_entries((*vectors.shape, vectors.shape[-1]), "the measurement", "use its .basis instead")
    return vectors[..., :, None] * vectors[..., None, :].conj()


def outcome_law(measurement: Any, rho: Any) -> Array:
    """The probabilities Tr(M_x ρ), `(..., outcomes)`, for effects `(outcomes, d, d)`."""
    states = as_states(rho, "rho")
    effects = as_measurement(measurement, "measurement", states.dimension)
    return np.tensordot(states.matrices, effects, ([-1, -2], [1, 2])).real.clip(0)
