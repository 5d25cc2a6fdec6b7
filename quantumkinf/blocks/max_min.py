"""`max_min_search`: the many-copy measurement whose worst case is best.

Each start (`climb`) alternates two steps. The measurement is improved against a finite `Pool` of
states, by sequential quadratic programming (`ascend`). The adversary then searches its whole set,
and any harder state joins the pool. A start reports the adversary's value, since the pool's is too
high.

A rank-one measurement is an isometry V with one row v for each outcome, whose effect is v†v. The
divergence against one state is a sum over rows, so its Hessian is block diagonal until it is
restricted to the isometries.
"""

from dataclasses import dataclass, fields
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import ConvergenceError, LimitError
from quantumkinf.base.limits import check_entries
from quantumkinf.base.linear_algebra import (
    Array,
    complex_gaussian,
    dagger,
    hermitian_basis,
    squared_modulus,
)
from quantumkinf.base.observables import basis_effects
from quantumkinf.base.rounding import round_off
from quantumkinf.base.states import States
from quantumkinf.base.types import ArmsLike, EffectLike, StateLike
from quantumkinf.blocks.adversaries import (
    THOROUGH,
    Adversary,
    Effort,
    HardStates,
    block_laws,
    divergence,
)
from quantumkinf.blocks.setting import (
    MAX_SEARCH_DIMENSION,
    MAX_STARTS,
    FixedMeans,
    as_copies,
    as_setting,
    most_outcomes,
)
from quantumkinf.blocks.tensor_powers import positive_root, tensor_power
from quantumkinf.blocks.worst_cases import Game, WorstCase, new_game, worst_case_in

#: On the half-space nearly every start reaches the maximum; eight also show how many agree.
DEFAULT_STARTS = 8
#: Starts whose values differ by less than this, relatively, have reached the same maximum.
_AGREEMENT = 1e-6

#: A start that has not converged after this many exchanges with the adversary is given up.
_MAX_ROUNDS = 150
#: Steps against one pool. More would be wasted, since the pool changes in the next round.
_STEPS_PER_ROUND = 12
#: The adversary's effort in an ordinary round, and in one that may be the last.
_QUICK = Effort(starts=6, steps=12, relative_gain=1e-10)
_FINAL = Effort(steps=40, relative_gain=1e-10)
#: The pool keeps this many states, active ones first, which bounds the cost of a step.
_MOST_POOLED = 120
#: The error of a computed probability; a divergence D then has an error of about this times √D.
_ROUND_OFF = 1e-14
#: A measurement whose worst case is below this share of its pool's value is replaced by a new one.
_RESTART_BELOW = 1e-6
#: The shares of ρ that are mixed into nearly singular states at a start, in turn.
_MIXING_SHARES = 0.1 ** np.arange(1, 13)
#: Those mixed problems only supply a starting point, so they are solved roughly.
_MIXED_TOLERANCE = 1e-4

#: The damping falls above the first ratio of actual to predicted gain, and rises below the second.
#: Below the third the step is rejected.
_GOOD_RATIO, _POOR_RATIO, _LEAST_RATIO = 0.75, 0.25, 0.01
#: Some damping is always kept, since the phase of each row is a direction without curvature.
_LEAST_DAMPING = 1e-9
#: Added to every probability, so that each logarithm is finite.
_LEAST_PROBABILITY = 1e-60


@dataclass(frozen=True, repr=False, eq=False)
class MaxMin(WorstCase):
    """The best measurement of all starts, a local maximum, with its worst case.

    It also has the attributes of `WorstCase`.

    Attributes
    ----------
    measurement : ndarray
        The effects, `(outcomes, d^n, d^n)`.
    start_values : ndarray
        The worst case, in nats per copy, with which each start ended.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> found = qk.max_min_search(rho, effect, 0.95, copies=1, starts=2)
    >>> found.measurement.shape, found.standing
    ((2, 2, 2), 'local maximum, reached by 2 of 2 starts')
    """

    measurement: Array
    start_values: Array

    @property
    def standing(self) -> str:
        """How far the value can be trusted as the maximum, in words."""
        if self.value == np.inf:
            return "exact"
        agreeing = _agree(self.start_values, self.value).sum()
        return f"local maximum, reached by {agreeing} of {len(self.start_values)} starts"

    def heading(self) -> str:
        return (
            f"Worst case of the best {self.copies}-copy measurement found, in nats per copy "
            f"({self.standing})"
        )


def max_min_search(
    rho: StateLike,
    effect: EffectLike,
    threshold: float,
    copies: int = 2,
    seed: int = 0,
    *,
    fixed: FixedMeans | None = None,
    alternatives: ArmsLike | None = None,
    outcomes: int | None = None,
    starts: int = DEFAULT_STARTS,
    workers: int = 1,
) -> MaxMin:
    """Search for the measurement on n copies whose worst case is best.

        V_n = sup over POVMs M, inf over σ with Tr σF ≥ μ, of KL(M(ρ^⊗n) ‖ M(σ^⊗n)) / n

    The result is the best of several local maxima. On the whole half-space V_n is proved to be
    K_inf; on a slice or against a list it can be greater.

    Parameters
    ----------
    rho : StateLike
        The state ρ of one copy, `(d, d)` or a ket.
    effect : EffectLike
        The reward observable F, `(d, d)`.
    threshold : float
        The mean μ, in the units of F.
    copies : int
        The number n of copies that are measured together.
    seed : int
        The seed of the random starts.
    fixed : list of (EffectLike, float), optional
        Keep σ to the slice of the half-space on which each of these observables has this mean.
    alternatives : ArmsLike, optional
        Let σ range over these states in place of the half-space. Not together with `fixed`.
    outcomes : int, optional
        The number of outcomes of a rank-one POVM, at least d^n. By default d^n: a projective basis.
    starts : int
        The number of Haar-random measurements to start from.
    workers : int
        The number of processes that share the starts. The result does not depend on it.

    Returns
    -------
    MaxMin
        The `measurement`, its worst `value` in nats per copy, the hardest state as `witness`, and
        the `start_values`.

    Raises
    ------
    InputError
        If an argument is wrong, or no state of the half-space has the `fixed` means.
    LimitError
        If d exceeds 16, d^n exceeds 36, or the measurement has more than 1400 real parameters.
    ConvergenceError
        If the best start was still improving after its last round.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> found = qk.max_min_search(rho, effect, 0.95, copies=2, starts=1)
    >>> round(found.value, 5), round(found.k_inf, 5)
    (0.83037, 0.83037)
    """
    setting = as_setting(rho, effect, threshold)
    copies = as_copies(copies, setting.rho.dimension, MAX_SEARCH_DIMENSION, "a search")
    outcomes = _as_outcomes(outcomes, setting.rho.dimension**copies)
    starts = as_count(starts, "starts", most=MAX_STARTS)
    seeds = np.random.SeedSequence(as_count(seed, "seed", least=0)).spawn(starts)
    workers = min(as_count(workers, "workers"), starts)
    game = new_game(setting, copies, fixed, alternatives)

    if game.adversary is None:
        trivial = np.eye(setting.rho.dimension**copies)[None]
        return _report(game, trivial, None, np.full(starts, np.inf))
    if (test := _infinite_divergence_test(game, game.adversary)) is not None:
        return _report(game, test, None, np.full(starts, np.inf))

    climbs = _run(partial(climb, setting.rho, game.adversary, outcomes), seeds, workers)
    values = np.array([one.value for one in climbs])
    best = climbs[values.argmax()]
    # On the half-space no measurement exceeds K_inf, so a start that has reached it is optimal.
    at_bound = not game.is_restricted and _agree(best.value, copies * setting.single_copy.value)
    if not (at_bound or any(one.converged and _agree(one.value, best.value) for one in climbs)):
        raise ConvergenceError(
            f"the best start was still climbing, at {best.value / copies:.9g} a copy, when its "
            "rounds ran out; try more starts or another seed"
        )
    return _report(game, basis_effects(dagger(best.isometry)), best.witness, values / copies)


def _agree(values: Array | float, best: float) -> Any:
    return np.isclose(values, best, rtol=_AGREEMENT, atol=1e-20)


def _as_outcomes(given: Any, block_dimension: int) -> int:
    # Fewer outcomes never help: splitting an effect into rank-one parts loses nothing.
    outcomes = block_dimension if given is None else as_count(given, "outcomes", block_dimension)
    if outcomes > (most := most_outcomes(block_dimension)):
        raise LimitError(
            f"outcomes is {outcomes:,}; in dimension {block_dimension} the limit is {most}"
        )
    return outcomes


def _infinite_divergence_test(game: Game, adversary: Adversary) -> Array | None:
    """A measurement of infinite divergence, if ρ has weight outside every possible support.

    It picks one of the supports at random, and asks whether the copies lie outside it.
    """
    rho, supports = game.setting.rho, adversary.supports()
    outside = 1 - np.einsum("sij,ji->s", supports, rho.matrices).real
    if outside.min() <= max(rho.tolerance, round_off(rho.dimension**game.copies)):
        return None
    identity = np.eye(rho.dimension**game.copies)
    check_entries((len(supports), *identity.shape), "the measurement")
    tests = (identity - tensor_power(supports, game.copies)) / len(supports)
    return np.concatenate([tests, [identity - tests.sum(0)]])


class Climb(NamedTuple):
    """The best measurement of one start, with the hardest state found for it."""

    value: float  #: for the whole block
    isometry: Array
    witness: Array
    converged: bool


def climb(rho: States, adversary: Adversary, outcomes: int, seed: np.random.SeedSequence) -> Climb:
    """Search from a Haar-random measurement."""
    copies, rng = adversary.copies, np.random.default_rng(seed)
    reference = tensor_power(rho.factor_in(np.eye(rho.dimension)), copies)

    def pool_of(states: Array) -> Pool:
        return Pool(reference, tensor_power(positive_root(states), copies))

    def hardest(isometry: Array, effort: Effort, hints: Array) -> HardStates:
        effects = basis_effects(dagger(isometry))
        law = block_laws(effects, rho.pick(None), copies)[0]
        return adversary.hardest(effects, law, effort, hints)

    def begin(states: Array) -> tuple[Array, Ascent]:
        isometry = nearest_isometry(complex_gaussian(rng, outcomes, len(reference)))
        point = Ascent(isometry, np.eye(len(states))[pool_of(states).values(isometry).argmin()])
        # Nearly singular states give the objective narrow ridges, along which steps are short.
        # Mixing them with ρ widens the ridges, so begin there and reduce the share of ρ.
        for share in _MIXING_SHARES[10 * np.linalg.eigvalsh(states)[:, 0].max() < _MIXING_SHARES]:
            mixed = pool_of(states + share * (rho.matrices - states))
            point = ascend(mixed, point, _MIXED_TOLERANCE, _STEPS_PER_ROUND)[0]
        return states, point

    states, point = begin(adversary.initial_states())
    gap, best, converged = 1.0, (-np.inf, point.isometry, states[:1]), False
    for rounds in range(_MAX_ROUNDS):
        pool = pool_of(states)
        level = pool.values(point.isometry).min()
        tolerance = _tolerance(level, rounds)
        goal = max(0.01 * tolerance, 0.003 * min(gap, level))
        point, values, settled = ascend(pool, point, goal, _STEPS_PER_ROUND)
        final, weights = settled and gap <= tolerance, point.weights
        hints = states[np.argsort(-weights)[: min(_QUICK.starts, np.count_nonzero(weights))]]
        hard = hardest(point.isometry, _FINAL if final else _QUICK, hints)
        gap = values.min() - hard.values[0]
        converged = final and gap <= tolerance
        if converged or hard.values[0] > best[0]:
            best = hard.values[0], point.isometry, hard.states[: _QUICK.starts]
        if converged:
            break
        kept = np.lexsort((values, weights == 0))[:_MOST_POOLED]
        fresh = hard.states[hard.values < values.min() - 0.01 * tolerance]
        states = np.concatenate([states[kept], fresh])
        point = point._replace(weights=np.pad(weights[kept], (0, len(fresh))))
        # Where the worst case is zero, so is its gradient, and only a new start can make progress.
        if (
            hard.values[0] < _RESTART_BELOW * values.min()
            and (hard.states[0] != rho.matrices).any()
        ):
            states, point = begin(adversary.initial_states())
    # A quick search can miss the hardest state, so the reported value comes from a thorough one.
    _, isometry, hints = best
    hard = hardest(isometry, THOROUGH, hints)
    return Climb(hard.values[0], isometry, hard.states[0], converged)


def _tolerance(level: float, rounds: int) -> float:
    """The difference between the pool's value and the adversary's at which a start ends.

    It begins at 1e-8 of the value, and grows with the rounds to 1e-6 of it or 1e-7, whichever is
    less. For pure states the maximum is very flat, and the last digits would take a hundred rounds.
    """
    gap = min(1e-8 * 1.15**rounds * level, 1e-6 * level, 1e-7)
    return gap + _ROUND_OFF * np.sqrt(level) + _ROUND_OFF**2


def _run(start: partial[Climb], seeds: list[np.random.SeedSequence], workers: int) -> list[Climb]:
    """Run the starts, each with one BLAS thread, so that the digits do not depend on `workers`."""
    from joblib import Parallel, delayed, parallel_config
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        return Parallel(workers)(delayed(start)(seed) for seed in seeds)


def _report(game: Game, effects: Array, hint: Array | None, start_values: Array) -> MaxMin:
    worst = worst_case_in(game, effects, hint=hint)
    start_values[start_values.argmax()] = worst.value
    found = {field.name: getattr(worst, field.name) for field in fields(worst)}
    best = MaxMin(**found, measurement=effects, start_values=start_values.clip(max=worst.value))
    return best.with_subsystems(worst.subsystems)


class Ascent(NamedTuple):
    """The current point of the ascent against a pool."""

    isometry: Array
    weights: Array  #: the Lagrange multiplier of each state of the pool; they sum to one
    damping: float = 1.0


class Pool:
    """Divergences from one block state to several others, each given as A for the state AA†."""

    def __init__(self, reference: Array, others: Array) -> None:
        self.factors = np.concatenate([reference[None], others])
        self.states = self.factors @ dagger(self.factors)

    def laws(self, isometry: Array) -> Array:
        return squared_modulus(isometry @ self.factors).sum(-1) + _LEAST_PROBABILITY

    def values(self, isometry: Array) -> Array:
        laws = self.laws(isometry)
        return divergence(laws[0], laws[1:])

    def derivatives(self, isometry: Array, weights: Array) -> tuple[Array, Array, Array]:
        """A basis of tangents; in it, each value's gradient and the Hessian of their mixture."""
        laws = self.laws(isometry)
        applied = isometry @ self.factors @ dagger(self.factors)
        ratios = laws[0] / laws[1:]
        logs = np.log(ratios)
        gradients = 2 * (logs[..., None] * applied[0] - ratios[..., None] * applied[1:])

        multiplier = dagger(isometry) @ np.tensordot(weights, gradients, 1)
        mixture = np.vstack([weights @ logs, -weights[:, None] * ratios])
        forms = 2 * np.tensordot(mixture.T, self.states, 1) - (multiplier + dagger(multiplier)) / 2
        scores = 2 * applied / laws[..., None]
        score_gaps = _real(
            np.sqrt(weights[:, None] * laws[0])[..., None] * (scores[0] - scores[1:])
        )
        score_gaps = score_gaps.transpose(1, 0, 2)

        tangents = _tangents(isometry)
        by_row = tangents.swapaxes(0, 1)
        hessian_rows = _real(by_row @ forms) + _real(by_row) @ (
            score_gaps.swapaxes(1, 2) @ score_gaps
        )
        flat = _real(tangents).reshape(len(tangents), -1)
        hessian = flat @ hessian_rows.swapaxes(0, 1).reshape(flat.shape).T
        return tangents, _real(gradients).reshape(len(gradients), -1) @ flat.T, hessian


def ascend(
    pool: Pool, start: Ascent, tolerance: float, max_steps: int
) -> tuple[Ascent, Array, bool]:
    """Raise the least of the pool's values until a step's predicted gain is below `tolerance`.

    Also returns those values, and whether that happened before the steps ran out.
    """
    isometry, weights, damping = start
    values = pool.values(isometry)
    for _ in range(max_steps):
        tangents, gradients, hessian = pool.derivatives(isometry, weights)
        curvatures, axes = np.linalg.eigh(hessian)
        gradients = gradients @ axes
        scale = values.min() + 1e-30
        while True:
            whitening = (abs(curvatures) + damping * scale) ** -0.5
            slopes = gradients * whitening
            step, mixture = _max_min_step(values, slopes)
            predicted = (values + slopes @ step).min() - values.min() - 0.5 * step @ step
            if predicted <= tolerance:
                return Ascent(isometry, mixture, min(damping, 1.0)), values, True
            trial = _moved(isometry, tangents, axes @ (whitening * step))
            reached = pool.values(trial)
            if reached.min() - values.min() < _GOOD_RATIO * predicted:
                # A second-order correction, since the states' divergences differ in curvature.
                step = _max_min_step(reached - slopes @ step, slopes)[0]
                corrected = _moved(isometry, tangents, axes @ (whitening * step))
                if (second := pool.values(corrected)).min() > reached.min():
                    trial, reached = corrected, second
            ratio = (reached.min() - values.min()) / predicted
            change = 0.25 if ratio > _GOOD_RATIO else 1 if ratio > _POOR_RATIO else 4
            damping = max(damping * change, _LEAST_DAMPING)
            if ratio > _LEAST_RATIO:
                isometry, values, weights = trial, reached, mixture
                break
    return Ascent(isometry, weights, damping), values, False


def nearest_isometry(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def _moved(isometry: Array, tangents: Array, step: Array) -> Array:
    return nearest_isometry(
        isometry + (step @ tangents.reshape(len(step), -1)).reshape(isometry.shape)
    )


def _max_min_step(values: Array, slopes: Array) -> tuple[Array, Array]:
    """The d that maximises min(values + slopes·d) − ‖d‖²/2, and the multipliers of the minimum.

    With a slight curvature in the level as well, this is a least-distance problem, which
    non-negative least squares solves exactly (Lawson and Hanson).
    """
    above = values - values.min()
    unit = np.sqrt(20 * (above + 0.5 * (slopes**2).sum(1)).min()) + 1e-100
    system = np.vstack([slopes.T / unit, np.ones(len(values)), 1 - above / unit**2])
    sizes = np.linalg.norm(system, axis=0)
    target = np.zeros(len(system))
    target[-1] = 1
    solution = nnls(system / sizes, target, maxiter=30 * len(values))[0] / sizes
    step = solution @ slopes / (1 - system[-1] @ solution)
    return step, solution / solution.sum()


def _tangents(isometry: Array) -> Array:
    """An orthonormal basis `(directions, outcomes, D)` of the moves that keep V†V = I."""
    outcomes, dimension = isometry.shape
    completion = np.linalg.qr(isometry, mode="complete")[0][:, dimension:]
    return np.hstack([isometry, completion]) @ _generators(outcomes, dimension)


@cache
def _generators(outcomes: int, dimension: int) -> Array:
    """The tangents at the first columns of the identity."""
    rotations = np.pad(1j * hermitian_basis(dimension), [(0, 0), (0, outcomes - dimension), (0, 0)])
    leaks = np.eye(outcomes * dimension)[dimension**2 :].reshape(-1, outcomes, dimension)
    return np.concatenate([rotations, leaks, 1j * leaks])


def _real(entries: Array) -> Array:
    return np.ascontiguousarray(entries, complex).view(float)
