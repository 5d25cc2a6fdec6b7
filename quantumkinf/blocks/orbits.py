"""The orbit σ_t = ω^-(1+it)/2 · ρ · ω^-(1−it)/2, which bounds every many-copy measurement.

For every n and every n-copy POVM M, with β(t) = π / (2 (cosh πt + 1)),

    ∫ β(t) · KL(M(ρ^⊗n) ‖ M(σ_t^⊗n)) dt  ≤  n · K_inf.

The proof is in docs/many-copies.md.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from quantumkinf.base.conversion import as_reals
from quantumkinf.base.errors import ConvergenceError, InputError
from quantumkinf.base.linear_algebra import Array, dagger, squared_modulus
from quantumkinf.base.results import Result, to_jsonable
from quantumkinf.base.rounding import DOUBLE
from quantumkinf.base.states import as_arms
from quantumkinf.base.types import EffectLike, MeasurementLike, RealLike, StateLike
from quantumkinf.blocks.adversaries import block_laws, block_means, divergence
from quantumkinf.blocks.setting import Setting, as_block_measurement, as_setting
from quantumkinf.blocks.tensor_powers import tensor_power

#: β has less than 1e-16 of its mass beyond this time.
_LAST_TIME = 12.0
#: The trapezoid rule loses e^-m when its sampling frequency exceeds the integrand's by m.
_FREQUENCY_MARGIN = 42.0
#: `dense_states` samples the fastest oscillation of an outcome probability this often a period.
_SAMPLES_PER_PERIOD = 8
#: `average` raises if the error estimate of its integral is above this.
_AVERAGE_ERROR = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class Orbit(Result):
    """A curve σ_t of states in the half-space, whose average under the density β is the witness.

    Every σ_t has the spectral law of the witness. `times`, `weights` and `states` are a quadrature
    rule for β that gives this average to round-off. A divergence may have sharp peaks in t, so use
    `average` for its mean.

    Attributes
    ----------
    k_inf : float
        K_inf in nats, which bounds `average` for every measurement.
    rho : ndarray
        The state ρ, `(d, d)`.
    times, weights : ndarray
        The nodes t of the quadrature rule, and their weights, which sum to one.
    basis : ndarray
        The common eigenvectors of F and ω, as columns.
    start : ndarray
        σ_0, written in `basis`.
    frequencies : ndarray
        Half the logarithms of ω's eigenvalues. In time t, each vector of `basis` gains the phase
        exp(−it · frequency).

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> curve = qk.orbit(rho, effect, 0.95)
    >>> np.allclose(curve.witness, qk.k_inf(rho, effect, 0.95).witness)
    True
    """

    k_inf: float
    rho: Array
    times: Array
    weights: Array
    start: Array
    basis: Array
    frequencies: Array

    def heading(self) -> str:
        return "Orbit: on average over it, no measurement gets more than K_inf a copy (proved)"

    def table_columns(self) -> dict[str, Any]:
        return {"k_inf": [self.k_inf], "dimension": [len(self.rho)], "states": [len(self.times)]}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"states": to_jsonable(self.states)}

    @property
    def states(self) -> Array:
        """σ_t at each of `times`, as a stack `(times, d, d)`."""
        return self.at(self.times)

    @property
    def witness(self) -> Array:
        """The weighted average of the states, which is σ*."""
        return np.tensordot(self.weights, self.states, 1)

    def at(self, times: RealLike) -> Array:
        """σ_t, `(..., d, d)`, for a time or an array of them."""
        return self.basis @ self._in_basis(as_reals(times, "times")[0]) @ dagger(self.basis)

    def dense_states(self, copies: int) -> Array:
        """States spaced finely enough to resolve every oscillation of an n-copy outcome law."""
        return self.at(_times(_SAMPLES_PER_PERIOD * copies * np.ptp(self.frequencies)))

    def divergences(
        self, measurement: MeasurementLike, copies: int | None = None, times: RealLike | None = None
    ) -> Array:
        """The measurement's divergence per copy at each of `times`: by default, of `states`."""
        times = self.times if times is None else as_reals(times, "times")[0]
        return self._divergence_in_time(measurement, copies)(times.ravel()).reshape(times.shape)

    def average(self, measurement: MeasurementLike, copies: int | None = None) -> float:
        """The β-average of the measurement's divergence per copy, to 1e-9 by adaptive quadrature.

        It is at most K_inf, and at least the measurement's worst case over the half-space.
        """
        from scipy.integrate import cubature

        divergence_at = self._divergence_in_time(measurement, copies)
        integral = cubature(
            lambda t: _density(t[:, 0]) * divergence_at(t[:, 0]),
            [-_LAST_TIME],
            [_LAST_TIME],
            rtol=1e-11,
            atol=1e-15,
            max_subdivisions=2000,
        )
        if not integral.error <= _AVERAGE_ERROR:
            raise ConvergenceError(f"the orbit's average is known only to {integral.error:.2g}")
        return float(integral.estimate)

    def _in_basis(self, times: Array) -> Array:
        gaps = self.frequencies[:, None] - self.frequencies
        return self.start * np.exp(-1j * times[..., None, None] * gaps)

    def _divergence_in_time(
        self, measurement: MeasurementLike, copies: int | None
    ) -> Callable[[Array], Array]:
        effects, count = as_block_measurement(measurement, len(self.rho), copies)
        law = block_laws(effects, as_arms([self.rho]), count)[0]
        # A probability may touch zero at isolated times; what is below this is round-off.
        floor = DOUBLE * abs(block_means(effects, self.witness[None], count)) + 1e-300

        # In the orbit's own basis, small probabilities are smooth in t.
        frame = tensor_power(self.basis, count)
        effects = dagger(frame) @ effects @ frame

        def divergence_at(times: Array) -> Array:
            laws = block_means(effects, self._in_basis(times), count)
            return divergence(law, np.maximum(laws, floor)) / count

        return divergence_at


def orbit(rho: StateLike, effect: EffectLike, threshold: float) -> Orbit:
    """The curve of states against which no many-copy measurement averages more than K_inf a copy.

    With ω = I − λ(F − μI) the optimiser behind K_inf,

        σ_t = ω^-(1+it)/2 · ρ · ω^-(1−it)/2,    weighted by β(t) = π / (2 (cosh πt + 1)).

    Parameters
    ----------
    rho : StateLike
        The state ρ of one copy, `(d, d)` or a ket.
    effect : EffectLike
        The reward observable F, `(d, d)`.
    threshold : float
        The mean μ, in the units of F.

    Returns
    -------
    Orbit
        The state `at(t)`, a quadrature rule for β, and the `average` divergence of a measurement.

    Raises
    ------
    InputError
        If an argument is wrong, or K_inf is infinite, in which case there is no orbit.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> x_basis = [np.full((2, 2), 0.5), np.array([[0.5, -0.5], [-0.5, 0.5]])]
    >>> curve = qk.orbit(rho, effect, 0.95)
    >>> curve.average(x_basis) < curve.k_inf
    True
    """
    setting = as_setting(rho, effect, threshold)
    if not (setting.inside or setting.solvable):
        raise InputError(
            f"there is no orbit: K_inf is infinite, as the threshold {setting.threshold:.13g} is "
            f"not below the effect's top eigenvalue {setting.effect.eigenvalues[-1]:.13g}"
        )
    return orbit_of(setting)


def orbit_of(setting: Setting) -> Orbit:
    """`orbit` for checked arguments."""
    omega, basis, _ = setting.single_copy.certificate
    factor = setting.rho.factor_in(basis)
    populated = squared_modulus(factor).sum(-1) > setting.rho.tolerance**2
    omega = np.where(populated, omega, 1)
    factor = factor * (populated / np.sqrt(omega))[:, None]
    # A small ω magnifies the round-off in its population, so any excess of trace is taken there.
    masses, lightest = squared_modulus(factor).sum(-1), omega <= 2 * omega.min()
    if 0 < (excess := masses.sum() - 1) < masses[lightest].sum():
        factor[lightest] *= np.sqrt(1 - excess / masses[lightest].sum())
    start = factor @ dagger(factor)
    # Where the top level is empty, ω vanishes on it and the missing trace belongs there.
    start[-1, -1] += max(0, 1 - np.trace(start).real)
    frequencies = np.log(omega) / 2
    times = _times(np.ptp(frequencies))
    weights = _density(times) / _density(times).sum()
    value = setting.single_copy.value
    found = Orbit(value, setting.rho.matrices, times, weights, start, basis, frequencies)
    return found.with_subsystems(setting.subsystems)


def _times(frequency: float) -> Array:
    half = int(np.ceil(_LAST_TIME * (frequency + _FREQUENCY_MARGIN) / (2 * np.pi)))
    return np.linspace(-_LAST_TIME, _LAST_TIME, 2 * half + 1)


def _density(times: Array) -> Array:
    return np.pi / (2 * (np.cosh(np.pi * times) + 1))
