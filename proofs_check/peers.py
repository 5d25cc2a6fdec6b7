"""The same quantities from cvxpy and QuTiP, which share no code with the library.

Both take seconds to import, so each is loaded when it is first used.
"""

import warnings
from typing import Any

import numpy as np

from quantumkinf.base.linear_algebra import Array

#: cvxpy's matrix logarithm: quadrature nodes and square roots. Its error here is below 1e-9.
_APPROXIMATION = (4, 3)


def qutip_relative_entropy(rho: Array, sigma: Array) -> float:
    with warnings.catch_warnings(action="ignore"):
        import qutip

    return float(qutip.entropy_relative(qutip.Qobj(rho), qutip.Qobj(sigma)))


def cvxpy_classical_k_inf(law: Array, values: Array, threshold: float) -> float | None:
    import cvxpy as cp

    other = cp.Variable(len(law), nonneg=True)
    constraints = [cp.sum(other) == 1, values @ other >= threshold]
    return _optimum(cp.Minimize(cp.sum(cp.rel_entr(law, other))), constraints)


def cvxpy_measured_relative_entropy(rho: Array, sigma: Array) -> float | None:
    """For real states of full rank. Tr ρ ln ω is −S(ρ) − D(ρ‖ω)."""
    import cvxpy as cp

    omega, spectrum = cp.Variable(rho.shape, symmetric=True), np.linalg.eigvalsh(rho)
    expected_log = spectrum @ np.log(spectrum) - cp.quantum_rel_entr(rho, omega, _APPROXIMATION)
    return _optimum(cp.Maximize(expected_log + 1 - cp.trace(sigma @ omega)), [])


def cvxpy_d_inf(rho: Array, effect: Array, threshold: float) -> float | None:
    """For a real state of full rank and a real effect."""
    import cvxpy as cp

    sigma = cp.Variable(rho.shape, symmetric=True)
    constraints = [cp.trace(sigma) == 1, cp.trace(effect @ sigma) >= threshold]
    return _optimum(cp.Minimize(cp.quantum_rel_entr(rho, sigma, _APPROXIMATION)), constraints)


def _optimum(objective: Any, constraints: list[Any]) -> float | None:
    """The optimal value, or None unless the solver reports that it converged."""
    import cvxpy as cp

    problem = cp.Problem(objective, constraints)
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve(solver=cp.CLARABEL)
        except cp.SolverError:
            return None
    return float(problem.solution.opt_val) if problem.status == cp.OPTIMAL else None
