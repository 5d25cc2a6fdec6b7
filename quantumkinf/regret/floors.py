"""Lower bounds at finite time that hold for every policy, with any quantum memory.

All of them depend on a state only through its spectral law. docs/memory.md proves them.
"""

from collections.abc import Callable
from math import log, pi, sqrt

import numpy as np

from quantumkinf.base.conversion import as_count, as_real, as_reals, common_shape
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array, Number, flattened, shaped
from quantumkinf.base.observables import spectral_laws
from quantumkinf.base.types import ArmsLike, EffectLike, RealLike, StateLike
from quantumkinf.confusing_sets.halfspace import half_space
from quantumkinf.confusing_sets.k_inf import solve_k_inf
from quantumkinf.solver.classical import solve_laws

#: A free parameter is chosen on a grid of this many points, which is then narrowed around the best
#: one. Every choice gives a valid floor, and these give the best one to about 12 digits.
_GRID, _NARROWINGS = 17, 8
#: e^-750 is zero in float64.
_UNDERFLOW = 750.0
#: Halving the range of a logarithm, from there to 0, this often fixes a root to round-off.
_BISECTIONS = 62
#: The integrand of `_log_error_floor` falls like e^(−πt), and is round-off beyond this t.
_HIGHEST_FREQUENCY = 14.0
#: Trapezoidal sums are given a period over which their aliases fall by e to this power.
_ALIAS_DECAY = 50.0


def pull_floor(
    rho: StateLike,
    effect: EffectLike,
    threshold: RealLike,
    horizon: RealLike,
    regret_budget: RealLike,
) -> Number:
    """The least mean number of pulls of one arm by time T, for any policy with a regret budget.

    The policy may use any quantum memory. It is assumed to have regret at most B at time T on
    every instance that differs from the given one in this arm alone. For each δ > B/T, the mean
    number of pulls is then at least the root n, below cT, of

        n · K_inf(ρ, F, μ + δ) = kl(n/T, c),    c = 1 − B/(δT)

    where kl is the divergence between two coins. The largest of these roots is returned.

    Parameters
    ----------
    rho : StateLike, shape (..., d, d)
        The state of the arm, or a stack of states.
    effect : EffectLike, shape (..., d, d)
        The reward observable F.
    threshold : float or array_like
        The best mean μ of the other arms, in the units of F.
    horizon : float or array_like
        The number of rounds T.
    regret_budget : float or array_like
        The regret B, in the units of F. The five arguments broadcast.

    Returns
    -------
    float, or ndarray for stacks
        It is 0 if B ≥ T(f_max − μ), since a policy can then afford to ignore the arm.

    Raises
    ------
    InputError
        If `rho` is no state, `effect` is not Hermitian, or T or B is not positive.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> rho = [[0.5, 0.45], [0.45, 0.5]]
    >>> round(qk.pull_floor(rho, "(I + Z)/2", 0.95, horizon=10**9, regret_budget=1000), 6)
    9.845044
    """
    problem = half_space(rho, effect, threshold)
    horizons, budgets = _positive(horizon, "horizon"), _positive(regret_budget, "regret_budget")
    shape = common_shape(
        (_GRID, problem.laws.shape[-1]),
        rho=problem.shape,
        horizon=horizons.shape,
        regret_budget=budgets.shape,
    )
    rows = flattened(np.arange(len(problem.laws)).reshape(problem.shape), shape, 0)
    pulls = _least_pulls(
        *(problem.laws[rows], problem.values[rows], problem.thresholds[rows]),
        *(flattened(horizons, shape, 0), flattened(budgets, shape, 0)),
    )
    return shaped(pulls, shape)


def regret_floor(
    arms: ArmsLike, effect: EffectLike, horizon: RealLike, regret_budget: RealLike = None
) -> Number:
    """The least regret at time T on one instance, for any policy with a regret budget.

        regret ≥ Σ gap · pull_floor

    The policy may use any quantum memory. It is assumed to have regret at most B at time T on
    every instance that differs from the given one in a single arm.

    Parameters
    ----------
    arms : ArmsLike
        A sequence of K states, or a mapping from names to states.
    effect : EffectLike, shape (d, d)
        The reward observable F.
    horizon : float or array_like
        The number of rounds T.
    regret_budget : float or array_like, optional
        The regret B, in the units of F. It broadcasts with `horizon`. By default it is
        (f_max − f_min) √(KT), the order of the best regret that holds on all instances.

    Returns
    -------
    float, or ndarray for several horizons or budgets
        In the units of F.

    Raises
    ------
    InputError
        If an arm is no state, `effect` is not Hermitian, or T or B is not positive.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> arms = [[[0.5, 0.45], [0.45, 0.5]], np.diag([0.95, 0.05])]
    >>> round(qk.regret_floor(arms, np.diag([1, 0]), horizon=10**9, regret_budget=1000), 6)
    4.43027
    """
    bandit = spectral_laws(arms, effect)
    horizons, values = _positive(horizon, "horizon"), bandit.values - bandit.values[-1]
    if regret_budget is None:
        budgets = -values[0] * np.sqrt(len(bandit.gaps) * horizons)
    else:
        budgets = _positive(regret_budget, "regret_budget")
    shape = common_shape((_GRID, len(values)), horizon=horizons.shape, regret_budget=budgets.shape)
    horizons, budgets = flattened(horizons, shape, 0), flattened(budgets, shape, 0)
    regret, thresholds = np.zeros(len(horizons)), np.full(len(horizons), -bandit.room)
    for arm in np.flatnonzero(bandit.gaps):
        laws, levels = flattened(bandit.laws[arm], shape, 1), flattened(values, shape, 1)
        regret += bandit.gaps[arm] * _least_pulls(laws, levels, thresholds, horizons, budgets)
    return shaped(regret, shape)


def sequential_floor(
    rho: StateLike, effect: EffectLike, threshold: RealLike, error: float, epsilon: float = 0.05
) -> Number:
    """The least mean number of copies of ρ that any sequential test needs to rule out Tr σF ≥ μ.

        E[copies] ≥ kl(1 − ε, b) / K_inf

    The test may store copies, measure them jointly, and stop when it likes.

    Parameters
    ----------
    rho : StateLike, shape (..., d, d)
        The state that the test must accept, or a stack of states.
    effect : EffectLike, shape (..., d, d)
        The reward observable F.
    threshold : float or array_like
        The mean μ, in the units of F. The first three arguments broadcast.
    error : float
        The type-II error b: the largest probability of accepting a state with Tr σF ≥ μ.
    epsilon : float
        The type-I error ε: the largest probability of not accepting ρ.

    Returns
    -------
    float, or ndarray for stacks
        It is 0 if b ≥ 1 − ε, which a coin achieves, and otherwise inf if Tr ρF ≥ μ.

    Raises
    ------
    InputError
        If `rho` is no state, `effect` is not Hermitian, or b or ε is not between 0 and 1.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> round(qk.sequential_floor([[0.5, 0.45], [0.45, 0.5]], "(I + Z)/2", 0.95, error=1e-6), 6)
    15.566902
    """
    error, epsilon = _probability(error, "error"), _probability(epsilon, "epsilon")
    rates = np.asarray(solve_k_inf(half_space(rho, effect, threshold)).upper)
    if error >= 1 - epsilon:
        return shaped(np.zeros(rates.size), rates.shape)
    with np.errstate(divide="ignore"):
        return shaped(_coin_divergence(epsilon, error) / rates.ravel(), rates.shape)


def error_floor(
    rho: StateLike, effect: EffectLike, threshold: RealLike, copies: int, epsilon: float = 0.05
) -> Number:
    """The least type-II error of any joint test, on n copies, of ρ against all σ with Tr σF ≥ μ.

    If a test accepts ρ with probability 1 − ε, it accepts some such σ with probability at least

        max over γ > 0 of (4/γ) · (√(1 − ε) − √E[(L/(L + γ))²])²

    Here L is the likelihood ratio of n spectral outcomes of ρ, against the law that attains K_inf.

    Parameters
    ----------
    rho : StateLike, shape (..., d, d)
        The state that the test must accept, or a stack of states.
    effect : EffectLike, shape (..., d, d)
        The reward observable F.
    threshold : float or array_like
        The mean μ, in the units of F. The first three arguments broadcast.
    copies : int
        The number of copies n.
    epsilon : float
        The type-I error ε: the largest probability of not accepting ρ.

    Returns
    -------
    float, or ndarray for stacks
        It is 1 − ε if Tr ρF ≥ μ, and 0 if K_inf is infinite or the floor is below 1e-323.

    Raises
    ------
    InputError
        If `rho` is no state, `effect` is not Hermitian, `copies` is no positive whole number, or
        ε is not between 0 and 1.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> round(qk.error_floor([[0.5, 0.45], [0.45, 0.5]], "(I + Z)/2", 0.95, copies=4), 9)
    0.047715299
    """
    copies, epsilon = as_count(copies, "copies"), _probability(epsilon, "epsilon")
    problem = half_space(rho, effect, threshold)
    ratios = flattened(solve_k_inf(problem).certificate.eigenvalues, problem.shape, 1)
    floors = (1 - epsilon) * problem.inside
    for row in np.flatnonzero(problem.solvable):
        seen = problem.laws[row] > 0
        law, log_ratios = problem.laws[row, seen], np.log(ratios[row, seen])
        floors[row] = np.exp(_log_error_floor(law, log_ratios, float(copies), epsilon))
    return shaped(floors, problem.shape)


def _positive(given: RealLike, name: str) -> Array:
    numbers = as_reals(given, name)[0]
    if not (numbers > 0).all():
        raise InputError(f"{name} must be positive, not {numbers.min():g}")
    return numbers


def _probability(given: float, name: str) -> float:
    probability = as_real(given, name)
    if not 0 < probability < 1:
        raise InputError(f"{name} must be above 0 and below 1, not {probability:g}")
    return probability


def _coin_divergence(share: Number, miss: Number) -> Number:
    """kl(share, 1 − miss), which keeps its digits where both arguments are tiny."""
    logarithm = np.log1p(-share)
    return share * (np.log(share) - np.log1p(-miss)) + (1 - share) * (logarithm - np.log(miss))


def _largest(function: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """The maximum of a function with one peak, for each row. It maps grids `(rows, points)`."""
    for _ in range(_NARROWINGS):
        grid, spacing = np.linspace(low, high, _GRID, axis=-1), (high - low) / (_GRID - 1)
        heights = function(grid)
        best = low + spacing * heights.argmax(-1)
        low, high = np.maximum(best - spacing, low), np.minimum(best + spacing, high)
    return heights.max(-1)


def _least_pulls(
    laws: Array, values: Array, thresholds: Array, horizons: Array, budgets: Array
) -> Array:
    """`pull_floor` for a flat stack of laws on ascending values."""
    rooms, least_leads = values[:, -1] - thresholds, budgets / horizons
    pulls, rows = np.zeros(len(laws)), np.flatnonzero(least_leads < rooms)
    laws, values = laws[rows].repeat(_GRID, 0), values[rows].repeat(_GRID, 0)

    def roots(log_leads: Array) -> Array:
        """The root n for each ln δ, where δ is the lead that the arm has in the other instance."""
        leads = np.exp(log_leads)
        raised = (thresholds[rows, None] + leads).ravel()
        rates = solve_laws(laws, values, raised, values[:, -1])[0].reshape(leads.shape)
        misses = np.minimum(least_leads[rows, None] / leads, 1)
        # Bisect in ln(n/cT). Only a point that is known to be below the root is returned.
        low, high = np.full(leads.shape, -_UNDERFLOW), np.zeros(leads.shape)
        found = np.zeros(leads.shape)
        with np.errstate(divide="ignore", invalid="ignore"):
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                shares = (1 - misses) * np.exp(middle)
                below = shares * horizons[rows, None] * rates <= _coin_divergence(shares, misses)
                low, high = np.where(below, middle, low), np.where(below, high, middle)
                found = np.where(below, shares, found)
        return found * horizons[rows, None]

    if len(rows):
        pulls[rows] = _largest(roots, np.log(least_leads[rows]), np.log(rooms[rows]))
    return pulls


def _log_error_floor(law: Array, log_ratios: Array, copies: float, epsilon: float) -> float:
    """The logarithm of `error_floor`, for outcomes with these values of ln(p/q).

    With c = ln γ, the mean τ(c) = 1 − E[(L/(L + γ))²] is an integral along any line 0 < Re z < 1:

        τ(c) = ∫ M(z) e^(zc) dz / (2πi z),    M(z) = E[L^-z] · πz (1 + z) / sin πz

    Its cost does not grow with the number of types of n outcomes. The line is put where Chernoff's
    bound τ(c) ≤ M(θ) e^(θc) is best, so that the terms of the sum are not much larger than τ.
    """
    rate = law @ log_ratios
    centred = log_ratios - rate
    spread = sqrt(copies * (law @ centred**2))

    def log_transform(z: Array) -> Array:
        """ln M(z), for c measured from the mean of ln L."""
        excess = sum(p * np.expm1(-z * shift) for p, shift in zip(law, centred, strict=True))
        # NumPy's log1p loses the digits of a small complex argument.
        modulus = 0.5 * np.log1p(2 * np.real(excess) + abs(excess) ** 2)
        logarithm = modulus + 1j * np.angle(1 + excess)
        return copies * logarithm + np.log(pi * z * (1 + z) / np.sin(pi * z))

    # The floor peaks where τ grows no faster than e^(c/2), so no larger θ is needed.
    tilts = np.geomspace(0.5 / (1 + spread), 0.5, 4 * _GRID)
    starts = (log(epsilon) - log_transform(tilts).real) / tilts
    tilt, start, mean = tilts[starts.argmax()], starts.max(), copies * rate
    if mean + start > _UNDERFLOW:  # τ ≤ ε below `start`, and the floor is at most 4/γ
        return -np.inf
    end = min(10 * spread + 20, _UNDERFLOW + 1 - mean)
    step = 2 * pi / (end - start + 2 * (_ALIAS_DECAY - log(epsilon)) / tilt)
    z = tilt + 1j * np.arange(0, _HIGHEST_FREQUENCY, step)
    log_terms = log_transform(z) + np.log(step / pi / z)
    log_terms[0] -= log(2)

    def log_floor(c: float) -> float:
        tail = min(np.exp(log_terms + z * c).real.sum(), 1.0)
        if not tail > epsilon:
            return -np.inf
        margin = (tail - epsilon) / (sqrt(1 - epsilon) + sqrt(1 - tail))
        return 2 * log(2 * margin) - c - mean

    # The floor can have a peak for each value of L, and each peak is wider than 1 in c.
    log_floors = np.vectorize(log_floor, otypes=[float])
    grid = np.arange(start, end, 0.25)
    heights = log_floors(grid)
    neighbours = np.maximum(np.roll(heights, 1), np.roll(heights, -1))
    peaks = grid[(heights >= neighbours) & (heights > heights.max() - 0.1)]
    return _largest(log_floors, peaks - 0.25, peaks + 0.25).max(initial=-np.inf)
