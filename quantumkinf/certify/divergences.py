"""Enclosures of the Umegaki and the measured relative entropy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, ctx

from quantumkinf.base.conversion import common_shape
from quantumkinf.certify import balls, tangent
from quantumkinf.certify.enclosure import INFINITE, ZERO, Enclosure, Interval, edge_note
from quantumkinf.certify.exact import Hermitian
from quantumkinf.certify.inputs import Index, Notes, Stack, check_work, exact_state, size_of
from quantumkinf.certify.tangent import mean_log_above
from quantumkinf.divergences import umegaki

_EDGE = "rho is within round-off of the edge of the support of sigma"

Bounds = Callable[[Hermitian, balls.Spectrum], Interval]


def relative_entropy(rho: Any, sigma: Any) -> Enclosure:
    """Proved bounds on D(ρ‖σ) = Tr ρ (ln ρ − ln σ), in nats. Stacks `(..., d, d)` broadcast."""
    return _enclose(_umegaki, rho, sigma)


def measured_relative_entropy(rho: Any, sigma: Any) -> Enclosure:
    """Proved bounds on D_M(ρ‖σ), in nats. Stacks `(..., d, d)` broadcast."""
    return _enclose(_measured, rho, sigma)


@ctx.workprec(balls.BITS)
def _enclose(bounds: Bounds, rho: Any, sigma: Any) -> Enclosure:
    rho_shape, dimension = size_of(rho, "rho")
    shape = common_shape((), rho=rho_shape, sigma=size_of(sigma, "sigma")[0])
    check_work(shape, dimension, "problems")
    usual = np.asarray(umegaki.relative_entropy(rho, sigma))  # which checks both arguments
    firsts, seconds = Stack(rho, "rho", exact_state), Stack(sigma, "sigma", exact_state)

    def prove(index: Index) -> tuple[Interval, Notes]:
        (first, first_notes), (second, second_notes) = firsts[index], seconds[index]
        exact = _on_support(bounds, first, second)
        interval = exact.across_edge(usual[index])
        edge = () if interval == exact else (edge_note(index, _EDGE, exact),)
        return interval, first_notes + second_notes + edge

    return Enclosure.of_each(shape, prove)


def _on_support(bounds: Bounds, rho: Hermitian, sigma: Hermitian) -> Interval:
    if rho == sigma:
        return ZERO
    if rho.mean(sigma.kernel):
        return INFINITE
    # ρ never sees the kernel of σ, so filling it in changes neither divergence.
    return bounds(rho, (sigma + sigma.kernel).aligned_with(sigma).spectrum)


def _umegaki(rho: Hermitian, sigma: balls.Spectrum) -> Interval:
    """ln is operator monotone, so Tr ρ ln σ lies between its values at the two ends."""
    law = balls.diagonal(balls.in_basis(rho.balls(), sigma.basis))
    value = -balls.entropy(rho.spectrum.values) - balls.dot(law, [s.log() for s in sigma.values])
    return Interval.between(value, value)


def _measured(rho: Hermitian, sigma: balls.Spectrum) -> Interval:
    in_frame = balls.in_basis(rho.balls(), sigma.basis)
    by_frame = _classical_divergence(balls.diagonal(in_frame), sigma.values)
    coarse = Interval(Interval.between(by_frame, by_frame).lower, _umegaki(rho, sigma).upper)
    omega = tangent.optimiser(rho, sigma.basis, sigma.values, unit_trace=False)
    if omega is None:
        return coarse

    rotated = balls.in_basis(in_frame, omega.basis)
    law = balls.diagonal(rotated)
    other = balls.diagonal(balls.in_basis(balls.diagonal_matrix(sigma.values), omega.basis))
    above = mean_log_above(rotated, omega, sigma.values)
    return coarse & Interval.between(_classical_divergence(law, other), above)


def _classical_divergence(law: list[arb], other: list[arb]) -> arb:
    return -balls.entropy(law) - balls.dot(law, [q.log() for q in other])
