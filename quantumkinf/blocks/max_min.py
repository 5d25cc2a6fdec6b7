"""`max_min_search`: the many-copy measurement whose worst case is best."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import ConvergenceError, LimitError
from quantumkinf.base.limits import check_entries
from quantumkinf.base.linear_algebra import Array, complex_gaussian, dagger, squared_modulus
from quantumkinf.base.observables import basis_effects
from quantumkinf.base.rounding import round_off
from quantumkinf.base.states import States
from quantumkinf.blocks.adversaries import (
    THOROUGH,
    Adversary,
    Effort,
    Replies,
    block_laws,
    divergence,
)
from quantumkinf.blocks.setting import (
    MAX_SEARCH_DIMENSION,
    MAX_STARTS,
    as_copies,
    as_setting,
    most_outcomes,
)
from quantumkinf.blocks.tensor_powers import hermitian_basis, positive_root, tensor_power
from quantumkinf.blocks.worst_cases import Game, WorstCase, new_game, worst_case_in

# The best rank-one measurement against a finite pool of states, by sequential quadratic steps.
#
# A measurement is an isometry V, one row v for each outcome, whose effect is v†v. The divergence
# against one state is a sum over rows, so its exact Hessian is block diagonal before it is
# restricted to the isometries.


_LEAST_PROBABILITY = 1e-60


class Ascent(NamedTuple):
    """Where the climb against a pool stands."""

    isometry: Array
    weights: Array  #: the mixture of the pool's states that holds the measurement in place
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
        pushed = isometry @ self.factors @ dagger(self.factors)
        ratios = laws[0] / laws[1:]
        logs = np.log(ratios)
        pulls = 2 * (logs[..., None] * pushed[0] - ratios[..., None] * pushed[1:])

        multiplier = dagger(isometry) @ np.tensordot(weights, pulls, 1)
        mixture = np.vstack([weights @ logs, -weights[:, None] * ratios])
        forms = 2 * np.tensordot(mixture.T, self.states, 1) - (multiplier + dagger(multiplier)) / 2
        scores = 2 * pushed / laws[..., None]
        spreads = _real(np.sqrt(weights[:, None] * laws[0])[..., None] * (scores[0] - scores[1:]))
        spreads = spreads.transpose(1, 0, 2)

        tangents = _tangents(isometry)
        by_row = tangents.swapaxes(0, 1)
        bent = _real(by_row @ forms) + _real(by_row) @ (spreads.swapaxes(1, 2) @ spreads)
        flat = _real(tangents).reshape(len(tangents), -1)
        hessian = flat @ bent.swapaxes(0, 1).reshape(flat.shape).T
        return tangents, _real(pulls).reshape(len(pulls), -1) @ flat.T, hessian


def ascend(
    pool: Pool, start: Ascent, tolerance: float, max_steps: int
) -> tuple[Ascent, Array, bool]:
    """Raise the least of the pool's values until a step promises less than `tolerance`.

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
            promised = (values + slopes @ step).min() - values.min() - 0.5 * step @ step
            if promised <= tolerance:
                return Ascent(isometry, mixture, min(damping, 1.0)), values, True
            trial = _moved(isometry, tangents, axes @ (whitening * step))
            reached = pool.values(trial)
            if reached.min() - values.min() < 0.75 * promised:
                # The states bend differently, which spoils a good step unless it is corrected.
                step = _max_min_step(reached - slopes @ step, slopes)[0]
                corrected = _moved(isometry, tangents, axes @ (whitening * step))
                if (second := pool.values(corrected)).min() > reached.min():
                    trial, reached = corrected, second
            ratio = (reached.min() - values.min()) / promised
            damping = max(damping * (0.25 if ratio > 0.75 else 1 if ratio > 0.25 else 4), 1e-9)
            if ratio > 0.01:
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


# One start of the max-min search: the measurement and the adversary answer each other in turn.
#
# The measurement climbs against a pool of states; the adversary then searches its whole set for
# states that do better than the pool, and those join it. What a start reports is always the
# adversary's value, never the pool's, which is too high.


_MAX_ROUNDS = 150
_STEPS = 12
_QUICK = Effort(starts=6, steps=12, relative_gain=1e-10)
_FINAL = Effort(steps=40, relative_gain=1e-10)
_MOST_POOLED = 120
_ROUND_OFF = 1e-14
_FOOLED = 1e-6
_SHARES = 0.1 ** np.arange(1, 13)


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

    def reply(isometry: Array, effort: Effort, hints: Array) -> Replies:
        effects = basis_effects(dagger(isometry))
        law = block_laws(effects, rho.pick(None), copies)[0]
        return adversary.reply(effects, law, effort, hints)

    def begin(states: Array) -> tuple[Array, Ascent]:
        isometry = nearest_isometry(complex_gaussian(rng, outcomes, len(reference)))
        point = Ascent(isometry, np.eye(len(states))[pool_of(states).values(isometry).argmin()])
        # Nearly pure states make narrow, winding ridges. Mixed with ρ, they lead to the right one.
        for share in _SHARES[10 * np.linalg.eigvalsh(states)[:, 0].max() < _SHARES]:
            softened = pool_of(states + share * (rho.matrices - states))
            point = ascend(softened, point, 1e-4, _STEPS)[0]
        return states, point

    states, point = begin(adversary.opening())
    gap, best, converged = 1.0, (-np.inf, point.isometry, states[:1]), False
    for rounds in range(_MAX_ROUNDS):
        pool = pool_of(states)
        level = pool.values(point.isometry).min()
        tolerance = _tolerance(level, rounds)
        goal = max(0.01 * tolerance, 0.003 * min(gap, level))
        point, values, settled = ascend(pool, point, goal, _STEPS)
        final, weights = settled and gap <= tolerance, point.weights
        hints = states[np.argsort(-weights)[: min(_QUICK.starts, np.count_nonzero(weights))]]
        replies = reply(point.isometry, _FINAL if final else _QUICK, hints)
        gap = values.min() - replies.values[0]
        converged = final and gap <= tolerance
        if converged or replies.values[0] > best[0]:
            best = replies.values[0], point.isometry, replies.states[: _QUICK.starts]
        if converged:
            break
        kept = np.lexsort((values, weights == 0))[:_MOST_POOLED]
        fresh = replies.states[replies.values < values.min() - 0.01 * tolerance]
        states = np.concatenate([states[kept], fresh])
        point = point._replace(weights=np.pad(weights[kept], (0, len(fresh))))
        # A measurement that is fooled completely lies on a plateau, with no slope to follow.
        if replies.values[0] < _FOOLED * values.min() and (replies.states[0] != rho.matrices).any():
            states, point = begin(adversary.opening())
    # A hasty adversary overstates the value, so the last word goes to a thorough one.
    _, isometry, hints = best
    replies = reply(isometry, THOROUGH, hints)
    return Climb(replies.values[0], isometry, replies.states[0], converged)


def _tolerance(level: float, rounds: int) -> float:
    """The gap at which a start ends: from 1e-8 of the value, up to 1e-6 on a long flat ridge.

    Pure states make such ridges, on which the last digits would take a hundred rounds.
    """
    gap = min(1e-8 * 1.15**rounds * level, 1e-6 * level, 1e-7)
    return gap + _ROUND_OFF * np.sqrt(level) + _ROUND_OFF**2


# The max-min search: the many-copy measurement whose worst case is best.


DEFAULT_STARTS = 8
_AGREEMENT = 1e-6


@dataclass(frozen=True, repr=False, eq=False)
class MaxMin(WorstCase):
    """The best `measurement` of all starts, a local maximum, with its worst case."""

    measurement: Array
    start_values: Array  #: the worst case per copy with which each start ended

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
    rho: Any,
    effect: Any,
    threshold: Any,
    copies: int = 2,
    seed: int = 0,
    *,
    fixed: Any = None,
    alternatives: Any = None,
    outcomes: int | None = None,
    starts: int = DEFAULT_STARTS,
    workers: int = 1,
) -> MaxMin:
    """Search for sup over M, inf over σ, of KL(M(ρ^⊗n) ‖ M(σ^⊗n)) / n, from random measurements.

    M is a projective basis, or a rank-one POVM if `outcomes` exceeds d^n. The states σ are those
    of `worst_case`, with the same `fixed` and `alternatives`. Each start has its own stream of
    `seed`, so the result does not depend on the number of `workers`.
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
    if (test := _sure_test(game, game.adversary)) is not None:
        return _report(game, test, None, np.full(starts, np.inf))

    climbs = _run(partial(climb, setting.rho, game.adversary, outcomes), seeds, workers)
    values = np.array([one.value for one in climbs])
    best = climbs[values.argmax()]
    # On the half-space, the orbit proves that a start at K_inf has nowhere left to climb.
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


def _sure_test(game: Game, adversary: Adversary) -> Array | None:
    """If ρ sticks out of each support open to the adversary, a test with an infinite divergence.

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


def _run(start: partial[Climb], seeds: list[np.random.SeedSequence], workers: int) -> list[Climb]:
    """One thread of linear algebra for each start, wherever it runs, so that the digits agree."""
    from joblib import Parallel, delayed, parallel_config
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        return Parallel(workers)(delayed(start)(seed) for seed in seeds)


def _report(game: Game, effects: Array, hint: Array | None, start_values: Array) -> MaxMin:
    worst = worst_case_in(game, effects, hint=hint)
    start_values[start_values.argmax()] = worst.value
    return MaxMin(
        **vars(worst), measurement=effects, start_values=start_values.clip(max=worst.value)
    )
