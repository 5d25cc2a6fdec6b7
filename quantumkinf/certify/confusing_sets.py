"""Enclosures of K_inf and D_inf, the least divergences from ρ to the half-space Tr σF ≥ μ."""

from collections.abc import Callable

import numpy as np
from flint import arb, fmpq

from quantumkinf.base.conversion import as_reals, common_shape
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import as_observables
from quantumkinf.base.states import States, as_states
from quantumkinf.base.types import EffectLike, RealLike, StateLike
from quantumkinf.certify import balls, inputs, tangent
from quantumkinf.certify.classical import k_inf_above, k_inf_below
from quantumkinf.certify.enclosure import INFINITE, ZERO, Enclosure, Interval, jump_note
from quantumkinf.certify.exact import Hermitian
from quantumkinf.certify.inputs import proving
from quantumkinf.certify.tangent import mean_log_above
from quantumkinf.confusing_sets.k_inf import k_inf as floating_point_k_inf

_JUMP = "threshold is within round-off of the top eigenvalue of effect"


def k_inf(
    rho: StateLike, effect: EffectLike, threshold: RealLike, *, digits: int | None = None
) -> Enclosure:
    """Prove the digits of K_inf, the least measured relative entropy from ρ to a half-space.

        K_inf = min of D_M(ρ‖σ) over the states σ with Tr σF ≥ μ

    Parameters
    ----------
    rho : StateLike
        A state `(d, d)`, a ket `(d,)`, a `Spectrum` or a stack `(..., d, d)`. Floats, fractions,
        decimals and the numbers of mpmath and SymPy are read exactly.
    effect : EffectLike
        The reward observable F, `(d, d)` or a stack of them.
    threshold : RealLike
        The mean μ, in the units of F, or an array of them.
    digits : int, optional
        The significant digits to prove, at most 100. By default, what a float64 solution gives.

    Returns
    -------
    Enclosure
        The proved `lower` and `upper` ends in nats, and the proved `digits`. Stacks broadcast.

    Raises
    ------
    InputError
        If an argument is refused by the uncertified function of the same name.
    LimitError
        If d exceeds `MAX_DIMENSION`, or the number of problems times d² exceeds `MAX_ENTRIES`.

    Examples
    --------
    >>> from quantumkinf import certify
    >>> rho, effect = [[0.5, 0.45], [0.45, 0.5]], [[1, 0], [0, 0]]
    >>> certify.k_inf(rho, effect, 0.95).digits  # ln(100/19) / 2
    '0.830365603410825'
    """
    with proving(digits) as wanted:
        return _enclose(k_inf_bounds, rho, effect, threshold, wanted)


def d_inf(
    rho: StateLike, effect: EffectLike, threshold: RealLike, *, digits: int | None = None
) -> Enclosure:
    """Prove the digits of D_inf, the least relative entropy from ρ to a half-space.

        D_inf = min of D(ρ‖σ) over the states σ with Tr σF ≥ μ

    Parameters
    ----------
    rho : StateLike
        A state `(d, d)`, a ket `(d,)`, a `Spectrum` or a stack `(..., d, d)`. Floats, fractions,
        decimals and the numbers of mpmath and SymPy are read exactly.
    effect : EffectLike
        The reward observable F, `(d, d)` or a stack of them.
    threshold : RealLike
        The mean μ, in the units of F, or an array of them.
    digits : int, optional
        The significant digits to prove, at most 100. By default, what a float64 solution gives.

    Returns
    -------
    Enclosure
        The proved `lower` and `upper` ends in nats, and the proved `digits`. Stacks broadcast.

    Raises
    ------
    InputError
        If an argument is refused by the uncertified function of the same name.
    LimitError
        If d exceeds `MAX_DIMENSION`, or the number of problems times d² exceeds `MAX_ENTRIES`.

    Examples
    --------
    >>> from quantumkinf import certify
    >>> rho, effect = [[0.5, 0.45], [0.45, 0.5]], [[1, 0], [0, 0]]
    >>> certify.d_inf(rho, effect, [0.4, 0.95, 1]).digits.tolist()
    ['0', '1.11733005476...', 'inf']
    """
    with proving(digits) as wanted:
        return _enclose(d_inf_bounds, rho, effect, threshold, wanted)


def excess_over(effect: Hermitian, threshold: fmpq) -> Hermitian:
    """A = F − μ, so that the half-space is Tr σA ≥ 0."""
    return (effect - Hermitian.identity(effect.size) * threshold).aligned_with(effect)


def uncertified_regime(states: States, effect: EffectLike, threshold: RealLike) -> list[Array]:
    """K_inf in float64, and whether the threshold is within round-off of F's top eigenvalue."""
    observable = as_observables(effect, "effect", states.dimension)
    room = observable.eigenvalues[..., -1] - as_reals(threshold, "threshold")[0]
    at_top = abs(room) <= states.tolerance * observable.width + observable.resolution
    return list(
        np.broadcast_arrays(floating_point_k_inf(states, observable, threshold).value, at_top)
    )


def k_inf_bounds(rho: Hermitian, excess: Hermitian) -> Interval:
    """K_inf falls as A grows, so it lies between its values at the two ends of the spectrum."""
    if decided := _zero_or_infinite(rho, excess):
        return decided
    values, basis = excess.spectrum
    law = balls.diagonal(balls.in_basis(rho.balls(), basis))
    return Interval.between(k_inf_below(law, values), k_inf_above(law, values))


def d_inf_bounds(rho: Hermitian, excess: Hermitian) -> Interval:
    """From above, the best σ with a given eigenbasis. From below, K_inf and a tangent plane."""
    if decided := _zero_or_infinite(rho, excess):
        return decided
    values, frame = excess.spectrum
    entropy = balls.entropy(rho.spectrum.values)

    def best_in_basis(law: list[arb], excesses: list[arb]) -> arb:
        return balls.entropy(law) - entropy + k_inf_above(law, excesses)

    law = balls.diagonal(balls.in_basis(rho.balls(), frame))
    coarse = Interval.between(k_inf_below(law, values), best_in_basis(law, values))
    room = max(a.upper() for a in values)
    sigma = tangent.optimiser(rho, frame, [1 - a / room for a in values], unit_trace=True)
    if sigma is None:
        return coarse

    basis = frame * sigma.basis
    rotated, constraint = (balls.in_basis(m.balls(), basis) for m in (rho, excess))
    # Every state of the half-space has Tr σ(I − λA) ≤ 1.
    weights = [1 - sigma.scale / room * a for a in values]
    below = -entropy - mean_log_above(rotated, sigma, weights)
    law, excesses = balls.diagonal(rotated), balls.diagonal(constraint)
    # In a basis with every excess near 0, only a little of the top eigenvector makes σ feasible.
    shortfall = (-balls.dot(sigma.eigenvalues, excesses)).max(arb(0))
    mass = sum(sigma.eigenvalues, shortfall / max(a.lower() for a in values).max(arb(0)))
    mixed = mass.log() - entropy - balls.dot(law, [y.log() for y in sigma.eigenvalues])
    above = best_in_basis(law, excesses)
    return coarse & Interval.between(below, above) & Interval.between(below, mixed)


def _zero_or_infinite(rho: Hermitian, excess: Hermitian) -> Interval | None:
    """K_inf and D_inf where both are 0 or both infinite; None if mean < threshold < top."""
    if rho.mean(excess) >= 0:
        return ZERO
    return None if any(a > 0 for a in excess.spectrum.values) else INFINITE


def _enclose(
    bounds: Callable[[Hermitian, Hermitian], Interval],
    rho: StateLike,
    effect: EffectLike,
    threshold: RealLike,
    digits: int | None,
) -> Enclosure:
    checked = as_states(rho, "rho", limit=inputs.MAX_DIMENSION)
    checked_effect = as_observables(effect, "effect", checked.dimension)
    effect_shape = checked_effect.matrix.shape[:-2]
    threshold_shape = as_reals(threshold, "threshold")[0].shape
    shape = common_shape((), rho=checked.shape, effect=effect_shape, threshold=threshold_shape)
    inputs.check_work(shape, checked.dimension, "problems")
    uncertified, at_top = uncertified_regime(checked, checked_effect, threshold)
    states = inputs.Stack(rho, "rho", checked.shape, inputs.exact_state)
    effects = inputs.Stack(effect, "effect", effect_shape, inputs.exact_observable)
    thresholds = inputs.Stack(threshold, "threshold", threshold_shape, inputs.exact_real)

    def prove(index: inputs.Index) -> tuple[Interval, inputs.Notes]:
        (state, state_notes), (observable, effect_notes) = states[index], effects[index]
        level, threshold_notes = thresholds[index]
        exact = bounds(state, excess_over(observable, level))
        interval = exact.across_jump(uncertified[index], at_top[index])
        jump = () if interval == exact else (jump_note(index, _JUMP, exact),)
        return interval, state_notes + effect_notes + threshold_notes + jump

    return Enclosure.of_each(shape, prove, digits)
