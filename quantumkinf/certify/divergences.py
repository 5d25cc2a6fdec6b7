"""Enclosures of the Umegaki and the measured relative entropy."""

from collections.abc import Callable

import numpy as np
from flint import arb

from quantumkinf.base.types import StateLike
from quantumkinf.certify import balls, tangent
from quantumkinf.certify.enclosure import INFINITE, ZERO, Enclosure, Interval, jump_note
from quantumkinf.certify.exact import Hermitian
from quantumkinf.certify.inputs import (
    MAX_DIMENSION,
    Index,
    Notes,
    Stack,
    check_work,
    exact_state,
    proving,
)
from quantumkinf.certify.tangent import mean_log_above
from quantumkinf.divergences import umegaki

_JUMP = "rho is within round-off of the edge of the support of sigma"

Bounds = Callable[[Hermitian, balls.Spectrum], Interval]


def relative_entropy(rho: StateLike, sigma: StateLike, *, digits: int | None = None) -> Enclosure:
    """Prove the digits of the Umegaki relative entropy.

        D(ρ‖σ) = Tr ρ (ln ρ − ln σ)

    Parameters
    ----------
    rho : StateLike
        A state `(d, d)`, a ket `(d,)`, a `Spectrum` or a stack `(..., d, d)`. Floats, fractions,
        decimals and the numbers of mpmath and SymPy are read exactly.
    sigma : StateLike
        The second state, or a stack of them, of the same dimension.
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
    >>> certify.relative_entropy([1, 0], [[0.25, 0], [0, 0.75]]).digits  # ln 4
    '1.38629436111989'
    """
    with proving(digits) as wanted:
        return _enclose(_umegaki, rho, sigma, wanted)


def measured_relative_entropy(
    rho: StateLike, sigma: StateLike, *, digits: int | None = None
) -> Enclosure:
    """Prove the digits of the measured relative entropy.

        D_M(ρ‖σ) = sup over POVMs M of KL(M(ρ)‖M(σ))

    Parameters
    ----------
    rho : StateLike
        A state `(d, d)`, a ket `(d,)`, a `Spectrum` or a stack `(..., d, d)`. Floats, fractions,
        decimals and the numbers of mpmath and SymPy are read exactly.
    sigma : StateLike
        The second state, or a stack of them, of the same dimension.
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
    >>> rho, sigma = [[0.5, 0.45], [0.45, 0.5]], [[0.95, 0], [0, 0.05]]
    >>> certify.measured_relative_entropy(rho, sigma).digits
    '1.05935...'
    >>> len(certify.measured_relative_entropy(rho, sigma, digits=50).digits.replace(".", ""))
    50
    """
    with proving(digits) as wanted:
        return _enclose(_measured, rho, sigma, wanted)


def _enclose(bounds: Bounds, rho: StateLike, sigma: StateLike, digits: int | None) -> Enclosure:
    *checked, shape = umegaki.as_pair(rho, sigma, MAX_DIMENSION)
    check_work(shape, checked[0].dimension, "problems")
    uncertified = np.asarray(umegaki.relative_entropy(*checked))
    firsts = Stack(rho, "rho", checked[0].shape, exact_state)
    seconds = Stack(sigma, "sigma", checked[1].shape, exact_state)

    def prove(index: Index) -> tuple[Interval, Notes]:
        (first, first_notes), (second, second_notes) = firsts[index], seconds[index]
        exact = _on_support(bounds, first, second)
        interval = exact.across_jump(uncertified[index])
        jump = () if interval == exact else (jump_note(index, _JUMP, exact),)
        return interval, first_notes + second_notes + jump

    return Enclosure.of_each(shape, prove, digits)


def _on_support(bounds: Bounds, rho: Hermitian, sigma: Hermitian) -> Interval:
    if rho == sigma:
        return ZERO
    if rho.mean(sigma.kernel):
        return INFINITE
    # ρ has no weight on the kernel of σ, so adding its projector changes neither divergence.
    return bounds(rho, (sigma + sigma.kernel).aligned_with(sigma).spectrum)


def _umegaki(rho: Hermitian, sigma: balls.Spectrum) -> Interval:
    """ln is operator monotone, so Tr ρ ln σ lies between its values at the two ends."""
    law = balls.diagonal(balls.in_basis(rho.balls(), sigma.basis))
    value = -balls.entropy(rho.spectrum.values) - balls.dot(law, [s.log() for s in sigma.values])
    return Interval.between(value, value)


def _measured(rho: Hermitian, sigma: balls.Spectrum) -> Interval:
    """From below, the best of two measurements. From above, D and a tangent plane."""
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
