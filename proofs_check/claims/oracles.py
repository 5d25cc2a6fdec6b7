"""The library against cvxpy and QuTiP, on cases that are easy enough for them."""

from collections.abc import Callable, Iterator

import numpy as np
from hypothesis import strategies as st

from proofs_check import peers, quantities
from proofs_check.cases import Case
from proofs_check.definition import Control, claim
from proofs_check.estimates import Comparison, Estimate, around, equal
from proofs_check.strategies import instances
from quantumkinf.base.linear_algebra import Array

#: Clarabel stops at residuals of 1e-8, and the multipliers of these cases are at most about 100.
_CONIC_ERROR = 1e-6
#: The share of white noise that keeps a state's spectrum within reach of the peers.
_SMOOTHING = 0.05
#: The least distance of μ from either end of its range, over ‖F‖, which bounds those multipliers.
_LEAST_ROOM = 0.01
_REAL_INSTANCES = instances(st.integers(2, 3), real=True, edges=False)

Divergence = Callable[[Array, Array], Estimate]
Distance = Callable[[Case], Estimate]


def _smoothed(case: Case) -> Case:
    """In units in which ‖F‖ is 1. The peers' absolute tolerances fail on singular states."""
    arms = (1 - _SMOOTHING) * case.arms + _SMOOTHING * np.eye(case.dimension) / case.dimension
    scale = case.scale or 1.0
    return Case(arms, case.effect / scale, case.threshold / scale)


def _against(peer: float | None, ours: Estimate) -> Iterator[Comparison]:
    if peer is not None:
        yield equal("the library and cvxpy", ours, around(peer, _CONIC_ERROR * (1 + peer)))


def _is_real(*matrices: Array) -> bool:
    return not any(matrix.imag.any() for matrix in matrices)


@claim(
    statement="D agrees with QuTiP's entropy_relative.",
    source="QuTiP",
    control=Control("So does D_M.", divergence=quantities.measured_relative_entropy),
    strategy=instances(),
    draws=100,
)
def qutip_relative_entropy(
    case: Case, divergence: Divergence = quantities.relative_entropy
) -> Iterator[Comparison]:
    rho, sigma = _smoothed(case).arms[:2]
    peer = around(peers.qutip_relative_entropy(rho, sigma))
    yield equal("the library and QuTiP", divergence(rho, sigma), peer)


@claim(
    statement="K_inf agrees with the classical program over laws, solved by cvxpy.",
    source="cvxpy, Clarabel",
    control=Control("So does D_inf.", distance=quantities.d_inf),
    strategy=instances(edges=False),
    draws=60,
)
def cvxpy_k_inf(case: Case, distance: Distance = quantities.k_inf) -> Iterator[Comparison]:
    case = _smoothed(case)
    if case.is_interior(_LEAST_ROOM):
        values, basis = np.linalg.eigh(case.effect)
        law = quantities.populations(case.rho, basis)
        yield from _against(
            peers.cvxpy_classical_k_inf(law, values, case.threshold), distance(case)
        )


@claim(
    statement="D_M agrees with the variational formula as a semidefinite program in cvxpy.",
    source="cvxpy, Clarabel",
    control=Control("So does D.", divergence=quantities.relative_entropy),
    strategy=_REAL_INSTANCES,
    draws=10,
    max_dimension=3,
)
def cvxpy_measured(
    case: Case, divergence: Divergence = quantities.measured_relative_entropy
) -> Iterator[Comparison]:
    rho, sigma = _smoothed(case).arms[:2]
    if _is_real(rho, sigma):
        peer = peers.cvxpy_measured_relative_entropy(rho.real, sigma.real)
        yield from _against(peer, divergence(rho, sigma))


@claim(
    statement="D_inf agrees with its definition as a semidefinite program in cvxpy.",
    source="cvxpy, Clarabel",
    control=Control("So does K_inf.", distance=quantities.k_inf),
    strategy=_REAL_INSTANCES,
    draws=10,
    max_dimension=3,
)
def cvxpy_d_inf(case: Case, distance: Distance = quantities.d_inf) -> Iterator[Comparison]:
    case = _smoothed(case)
    if _is_real(case.rho, case.effect) and case.is_interior(_LEAST_ROOM):
        peer = peers.cvxpy_d_inf(case.rho.real, case.effect.real, case.threshold)
        yield from _against(peer, distance(case))
