"""Enclosures of K_inf and D_inf, the distances from ρ to the half-space Tr σF ≥ μ."""

from collections.abc import Callable
from typing import Any

from flint import arb, ctx, fmpq

from quantumkinf import witness
from quantumkinf.certify import balls, hints
from quantumkinf.certify.classical import k_inf_above, k_inf_below
from quantumkinf.certify.enclosure import Enclosure, enclosure
from quantumkinf.certify.exact import Hermitian
from quantumkinf.certify.intervals import INFINITE, ZERO, Interval
from quantumkinf.certify.reading import (
    checked_state,
    exact_effect,
    exact_state,
    exact_threshold,
)
from quantumkinf.certify.tangent import mean_log_above
from quantumkinf.inputs import as_observable

_EDGE = "threshold is within round-off of the top eigenvalue of effect"


def k_inf(rho: Any, effect: Any, threshold: Any) -> Enclosure:
    """Proved bounds on K_inf(ρ, F, μ), in nats, for one state and one threshold."""
    return _enclose(k_inf_bounds, rho, effect, threshold)


def d_inf(rho: Any, effect: Any, threshold: Any) -> Enclosure:
    """Proved bounds on the least D(ρ‖σ) over states with Tr σF ≥ μ, in nats."""
    return _enclose(d_inf_bounds, rho, effect, threshold)


def excess_over(effect: Hermitian, threshold: fmpq) -> Hermitian:
    """A = F − μ, so that the half-space is Tr σA ≥ 0."""
    return effect - Hermitian.identity(effect.size) * threshold


def k_inf_bounds(rho: Hermitian, excess: Hermitian) -> Interval:
    """K_inf falls as A grows, so it lies between its values at the two ends of the spectrum."""
    if plain := _plain_value(rho, excess):
        return plain
    values, basis = excess.spectrum
    law = balls.diagonal(balls.in_basis(rho.balls(), basis))
    return Interval.between(k_inf_below(law, values), k_inf_above(law, values))


def d_inf_bounds(rho: Hermitian, excess: Hermitian) -> Interval:
    """Above, the best σ with a given eigenbasis. Below, K_inf and a tangent plane at the hint."""
    if plain := _plain_value(rho, excess):
        return plain
    values, frame = excess.spectrum
    entropy = balls.entropy(rho.spectrum.values)

    def best_in_basis(law: list[arb], excesses: list[arb]) -> arb:
        return balls.entropy(law) - entropy + k_inf_above(law, excesses)

    law = balls.diagonal(balls.in_basis(rho.balls(), frame))
    coarse = Interval.between(k_inf_below(law, values), best_in_basis(law, values))
    room = balls.largest(values).upper()
    sigma = hints.optimiser(rho, frame, [1 - a / room for a in values], unit_trace=True)
    if sigma is None:
        return coarse

    basis = frame * sigma.basis
    rotated, constraint = (balls.in_basis(m.balls(), basis) for m in (rho, excess))
    # Every state of the half-space has Tr σ(I − λA) ≤ 1.
    weights = [1 - sigma.scale / room * a for a in values]
    below = -entropy - mean_log_above(rotated, sigma, weights)
    above = best_in_basis(balls.diagonal(rotated), balls.diagonal(constraint))
    return coarse & Interval.between(below, above)


def _plain_value(rho: Hermitian, excess: Hermitian) -> Interval | None:
    """Both distances, decided exactly, unless mean < threshold < top eigenvalue."""
    if rho.mean(excess) >= 0:
        return ZERO
    return None if any(a > 0 for a in excess.spectrum.values) else INFINITE


def _enclose(
    bounds: Callable[[Hermitian, Hermitian], Interval], rho: Any, effect: Any, threshold: Any
) -> Enclosure:
    checked = checked_state(rho, "rho")
    checked_effect = as_observable(effect, "effect", checked.dimension)
    level = exact_threshold(threshold)
    rounded = witness.k_inf(checked, checked_effect, threshold).value
    with ctx.workprec(balls.BITS):
        state, state_notes = exact_state(rho, "rho")
        observable, effect_notes = exact_effect(effect)
        exact = bounds(state, excess_over(observable, level))
    return enclosure(exact, rounded, state_notes + effect_notes, _EDGE)
