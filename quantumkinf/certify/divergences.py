"""Enclosures of the Umegaki and the measured relative entropy."""

from collections.abc import Callable
from typing import Any

from flint import arb, ctx

from quantumkinf import umegaki
from quantumkinf.certify import balls, hints
from quantumkinf.certify.enclosure import Enclosure, enclosure
from quantumkinf.certify.exact import Hermitian
from quantumkinf.certify.intervals import INFINITE, ZERO, Interval
from quantumkinf.certify.reading import checked_state, exact_state
from quantumkinf.certify.tangent import mean_log_above

_EDGE = "rho is within round-off of the edge of the support of sigma"


def relative_entropy(rho: Any, sigma: Any) -> Enclosure:
    """Proved bounds on D(ρ‖σ) = Tr ρ (ln ρ − ln σ), in nats, for one pair of states."""
    return _enclose(_umegaki, rho, sigma)


def measured_relative_entropy(rho: Any, sigma: Any) -> Enclosure:
    """Proved bounds on D_M(ρ‖σ), in nats, for one pair of states."""
    return _enclose(_measured, rho, sigma)


def _enclose(
    bounds: Callable[[Hermitian, balls.Spectrum], Interval], rho: Any, sigma: Any
) -> Enclosure:
    checked = checked_state(rho, "rho")
    rounded = umegaki.between_states(checked, checked_state(sigma, "sigma", checked.dimension))
    with ctx.workprec(balls.BITS):
        first, first_notes = exact_state(rho, "rho")
        second, second_notes = exact_state(sigma, "sigma")
        if first == second:
            exact = ZERO
        elif first.mean(second.kernel):
            exact = INFINITE
        else:
            # ρ never sees the kernel of σ, so filling it in changes neither divergence.
            filled = second + second.kernel
            exact = bounds(first, (second if filled == second else filled).spectrum)
    return enclosure(exact, rounded, first_notes + second_notes, _EDGE)


def _umegaki(rho: Hermitian, sigma: balls.Spectrum) -> Interval:
    """ln is operator monotone, so Tr ρ ln σ lies between its values at the two ends."""
    law = balls.diagonal(balls.in_basis(rho.balls(), sigma.basis))
    value = -balls.entropy(rho.spectrum.values) - balls.dot(law, [s.log() for s in sigma.values])
    return Interval.between(value, value)


def _measured(rho: Hermitian, sigma: balls.Spectrum) -> Interval:
    in_frame = balls.in_basis(rho.balls(), sigma.basis)
    by_frame = _classical_divergence(balls.diagonal(in_frame), sigma.values)
    coarse = Interval(Interval.between(by_frame, by_frame).lower, _umegaki(rho, sigma).upper)
    omega = hints.optimiser(rho, sigma.basis, sigma.values, unit_trace=False)
    if omega is None:
        return coarse

    rotated = balls.in_basis(in_frame, omega.basis)
    law = balls.diagonal(rotated)
    other = balls.diagonal(balls.in_basis(balls.diagonal_matrix(sigma.values), omega.basis))
    above = mean_log_above(rotated, omega, sigma.values)
    return coarse & Interval.between(_classical_divergence(law, other), above)


def _classical_divergence(law: list[arb], other: list[arb]) -> arb:
    return -balls.entropy(law) - balls.dot(law, [q.log() for q in other])
