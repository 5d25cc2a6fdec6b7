"""The best test of a known qubit against the half-space, on a few copies measured jointly.

It is a semidefinite program against a pool of states. The states that the current test accepts
most often join the pool, until the bounds meet. docs/memory.md shows the result.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.stats import binom

import quantumkinf as qk
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import ConvergenceError, InputError
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.types import EffectLike, StateLike
from quantumkinf.blocks.tensor_powers import tensor_power
from quantumkinf.confusing_sets.halfspace import half_space

#: The program has 4^n unknowns, and is solved again in each round.
MAX_COPIES = 4
#: The relative width at which the bounds count as having met.
_WIDTH = 1e-5
_MAX_ROUNDS = 40
#: The search for the worst state refines this many of the best points of a grid.
_STARTS = 3


class JointTest(NamedTuple):
    """Type-II errors on n copies, against the worst state of the half-space.

    Attributes
    ----------
    floor : float
        `error_floor`, which no test can go below.
    lower, upper : float
        Bounds on the least error of any joint test. The lower is proved by a mixture of states.
        The upper rests on a numerical search for the worst state.
    spectral : float
        The least error of a test that measures F on each copy.

    Examples
    --------
    >>> from proofs_check import joint_test
    >>> found = joint_test([[0.5, 0.45], [0.45, 0.5]], "(I + Z)/2", 0.95, copies=1)
    >>> bool(found.floor < found.upper < found.spectral)
    True
    """

    floor: float
    lower: float
    upper: float
    spectral: float


def joint_test(
    rho: StateLike, effect: EffectLike, threshold: float, copies: int, epsilon: float = 0.05
) -> JointTest:
    """The optimal test of a known qubit ρ against all σ with Tr σF ≥ μ, beside the spectral one.

        min over 0 ≤ E ≤ I with Tr Eρ^⊗n ≥ 1 − ε of  max over σ of Tr Eσ^⊗n

    Parameters
    ----------
    rho : StateLike
        The qubit state that the test must accept.
    effect : EffectLike
        The reward observable F, `(2, 2)`.
    threshold : float
        The mean μ, above that of ρ and below the largest eigenvalue of F.
    copies : int
        The number of copies n, up to 4.
    epsilon : float
        The type-I error ε.

    Returns
    -------
    JointTest

    Raises
    ------
    InputError
        If the problem is not one qubit outside its half-space.
    ConvergenceError
        If the bounds did not come within a relative 1e-5.

    Examples
    --------
    >>> from proofs_check import joint_test
    >>> found = joint_test([[0.5, 0.45], [0.45, 0.5]], "(I + Z)/2", 0.95, copies=1)
    >>> round(found.upper, 4), round(found.spectral, 4)
    (0.6802, 0.905)
    """
    copies = as_count(copies, "copies", most=MAX_COPIES)
    floor, problem = (
        qk.error_floor(rho, effect, threshold, copies, epsilon),
        half_space(rho, effect, threshold),
    )
    if problem.shape or problem.laws.shape != (1, 2) or not problem.solvable[0]:
        raise InputError("this needs one qubit, and a threshold between its mean and the top of F")
    # In the eigenbasis of F, a phase makes ρ real. The best test is then real too.
    factor = problem.factor()[0]
    target = tensor_power(abs(factor @ dagger(factor)), copies)
    least_top = 1 - 1 / problem.costs(0)[0]
    axes = np.linspace(least_top, 1, 4), np.linspace(0, 1, 7), np.linspace(0, np.pi, 25)
    grid = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
    blocks = _blocks(grid, copies)
    pool = blocks[(grid[:, 0] == least_top) & (grid[:, 1] == 1)][::4]
    upper = 1.0
    for _ in range(_MAX_ROUNDS):
        test, weights = _best_against(pool, target, epsilon)
        lower = least_error(target, np.tensordot(weights, pool, 1), epsilon)
        starts = grid[np.argsort(np.tensordot(blocks, test))[-_STARTS:]]
        worst = _blocks(np.array([_worst_from(x, test, least_top, copies) for x in starts]), copies)
        upper = min(upper, float(np.tensordot(worst, test).max()))
        if upper - lower <= _WIDTH * upper:
            true, other = (
                np.diag(binom.pmf(range(copies + 1), copies, top))
                for top in (problem.laws[0, 1], least_top)
            )
            return JointTest(floor, lower, upper, least_error(true, other, epsilon))
        pool = np.concatenate([pool, worst])
    raise ConvergenceError(f"the least error is known only to lie from {lower:.6g} to {upper:.6g}")


def least_error(rho: Array, sigma: Array, epsilon: float) -> float:
    """The Neyman–Pearson error between two matrices: max over t of t(1 − ε) − Tr (tρ − σ)₊."""

    def loss(log_t: float) -> float:
        t = np.exp(log_t)
        return float(np.linalg.eigvalsh(t * rho - sigma).clip(0).sum() - t * (1 - epsilon))

    # Beyond t = 1/ε the loss is positive. The second search removes the first one's relative error.
    rough = minimize_scalar(loss, bounds=(-40, -np.log(epsilon)), options={"xatol": 1e-6}).x
    fine = minimize_scalar(
        lambda x: loss(rough + x), bounds=(-1e-5, 1e-5), options={"xatol": 1e-13}
    )
    return max(-float(fine.fun), 0.0)


def _blocks(points: Array, copies: int) -> Array:
    """Re σ^⊗n, for rows of σ's top population, its share of the most coherence, and a phase."""
    top, share, phase = points.T
    entry = share * np.sqrt(top * (1 - top)) * np.exp(1j * phase)
    states = np.moveaxis(np.array([[1 - top, entry], [entry.conj(), top]]), -1, 0)
    return np.array([tensor_power(state, copies).real for state in states])


def _worst_from(start: Array, test: Array, least_top: float, copies: int) -> Array:
    """A local maximum of the chance that the test accepts σ^⊗n."""

    def loss(point: Array) -> float:
        return -float(np.vdot(_blocks(point[None], copies), test))

    bounds = [(least_top, 1), (0, 1), (0, np.pi)]
    return np.asarray(minimize(loss, start, bounds=bounds, options={"ftol": 1e-14, "gtol": 1e-9}).x)


def _best_against(pool: Array, target: Array, epsilon: float) -> tuple[Array, Array]:
    """The best test against the pool, and the mixture of the pool that is worst for it."""
    import cvxpy as cp

    test, error = cp.Variable(target.shape, PSD=True), cp.Variable()
    errors = pool.reshape(len(pool), -1) @ cp.vec(test, order="C") <= error
    conditions = [errors, test << np.eye(len(target)), cp.trace(test @ target) >= 1 - epsilon]
    with warnings.catch_warnings(action="ignore"):  # both bounds are evaluated again
        cp.Problem(cp.Minimize(error), conditions).solve(solver=cp.CLARABEL)
    weights = np.maximum(errors.dual_value, 0)
    return np.asarray(test.value), weights / weights.sum()
