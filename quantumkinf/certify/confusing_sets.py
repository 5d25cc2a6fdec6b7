"""Enclosures of K_inf and D_inf, the distances from ρ to the half-space Tr σF ≥ μ."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from quantumkinf.base.conversion import as_numbers, as_reals, common_shape
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import as_observables, mean_resolution
from quantumkinf.base.states import States, as_states
from quantumkinf.certify import balls, inputs, tangent
from quantumkinf.certify.balls import BITS, dot
from quantumkinf.certify.enclosure import INFINITE, ZERO, Enclosure, Interval, edge_note
from quantumkinf.certify.exact import Hermitian
from quantumkinf.certify.tangent import mean_log_above
from quantumkinf.confusing_sets.k_inf import k_inf as floating_point_k_inf

# Bounds on classical K_inf, the maximum of g(λ) = Σ p ln(1 − λa) over 0 ≤ λ ≤ 1/max a.
#
# `law` holds balls around the probabilities p, and `excesses` balls around a = f − μ. The maximum
# falls as any excess grows, so each bound is taken at one end of those balls.


#: λ stops this many bits short of the end of its range, where a logarithm would diverge.
_MARGIN = 100
#: g is of order t², so a bracket on t of this much times t² gives g more digits than a float has.
_ENOUGH = 2.0**-70


def k_inf_below(law: Sequence[arb], excesses: Sequence[arb]) -> arb:
    """g at one λ."""
    if not all(a.is_finite() for a in excesses):
        return arb(0)
    points = [a.upper() for a in excesses]
    return _tangent(law, points)[0] if max(points) > 0 else arb(0)


def k_inf_above(law: Sequence[arb], excesses: Sequence[arb]) -> arb:
    """The highest point, within the range of λ, of a tangent to the concave g."""
    points = [a.lower() for a in excesses]
    if not (all(a.is_finite() for a in points) and max(points) > 0):
        return arb.pos_inf()
    value, slope, share = _tangent(law, points)
    return value + (-slope * share).max(slope * (1 - share))


def _tangent(law: Sequence[arb], points: Sequence[arb]) -> tuple[arb, arb, arb]:
    """g, its slope in t = λ · max a, and t, close to the maximum."""
    top = max(points)
    scaled = [a / top for a in points]

    def slope(share: arb) -> arb:
        return dot(law, [a / (share * a - 1) for a in scaled])

    low, high = arb(0), 1 - arb(2) ** -_MARGIN
    for _ in range(BITS):
        middle = ((low + high) / 2).mid()
        low, high = (middle, high) if slope(middle) > 0 else (low, middle)
        if high - low < _ENOUGH * low * low:
            break
    return dot(law, [(-low * a).log1p() for a in scaled]), slope(low), low


_EDGE = "threshold is within round-off of the top eigenvalue of effect"


def k_inf(rho: Any, effect: Any, threshold: Any) -> Enclosure:
    """Proved bounds on K_inf(ρ, F, μ), in nats. Stacks and arrays of thresholds broadcast."""
    return _enclose(k_inf_bounds, rho, effect, threshold)


def d_inf(rho: Any, effect: Any, threshold: Any) -> Enclosure:
    """Proved bounds on the least D(ρ‖σ) over states with Tr σF ≥ μ. Broadcasts like `k_inf`."""
    return _enclose(d_inf_bounds, rho, effect, threshold)


def excess_over(effect: Hermitian, threshold: fmpq) -> Hermitian:
    """A = F − μ, so that the half-space is Tr σA ≥ 0."""
    return (effect - Hermitian.identity(effect.size) * threshold).aligned_with(effect)


def usual_regime(states: States, effect: Any, threshold: Any) -> list[Array]:
    """By the rounding rule: K_inf, and whether the threshold is at the top of the spectrum."""
    observable = as_observables(effect, "effect", states.dimension)
    room = observable.eigenvalues[..., -1] - as_reals(threshold, "threshold")[0]
    at_top = abs(room) <= mean_resolution(states.tolerance, observable)
    return list(
        np.broadcast_arrays(floating_point_k_inf(states, observable, threshold).value, at_top)
    )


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


def _plain_value(rho: Hermitian, excess: Hermitian) -> Interval | None:
    """Both distances, decided exactly, unless mean < threshold < top eigenvalue."""
    if rho.mean(excess) >= 0:
        return ZERO
    return None if any(a > 0 for a in excess.spectrum.values) else INFINITE


@ctx.workprec(balls.BITS)
def _enclose(
    bounds: Callable[[Hermitian, Hermitian], Interval], rho: Any, effect: Any, threshold: Any
) -> Enclosure:
    rho_shape, dimension = inputs.size_of(rho, "rho")
    effect_shape = as_numbers(effect, "effect")[0].shape[:-2]
    threshold_shape = as_reals(threshold, "threshold")[0].shape
    shape = common_shape((), rho=rho_shape, effect=effect_shape, threshold=threshold_shape)
    inputs.check_work(shape, dimension, "problems")
    usual, at_top = usual_regime(as_states(rho, "rho"), effect, threshold)
    states = inputs.Stack(rho, "rho", inputs.exact_state)
    effects = inputs.Stack(effect, "effect", inputs.exact_observable)
    thresholds = inputs.Stack(threshold, "threshold", inputs.exact_real, item_axes=0)

    def prove(index: inputs.Index) -> tuple[Interval, inputs.Notes]:
        (state, state_notes), (observable, effect_notes) = states[index], effects[index]
        level, threshold_notes = thresholds[index]
        exact = bounds(state, excess_over(observable, level))
        interval = exact.across_edge(usual[index], at_top[index])
        edge = () if interval == exact else (edge_note(index, _EDGE, exact),)
        return interval, state_notes + effect_notes + threshold_notes + edge

    return Enclosure.of_each(shape, prove)
