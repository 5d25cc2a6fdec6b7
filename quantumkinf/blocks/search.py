"""The max-min search: the many-copy measurement whose worst case is best."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from quantumkinf.arrays import Array, dagger
from quantumkinf.blocks.adversaries import Adversary
from quantumkinf.blocks.exchange import Climb, climb
from quantumkinf.blocks.game import Game, new_game
from quantumkinf.blocks.limits import MAX_SEARCH_DIMENSION, MAX_STARTS, as_copies, most_outcomes
from quantumkinf.blocks.setting import as_setting
from quantumkinf.blocks.tensors import tensor_power
from quantumkinf.blocks.worst import WorstCase, worst_case_in
from quantumkinf.errors import ConvergenceError, LimitError
from quantumkinf.inputs import as_count
from quantumkinf.limits import check_entries
from quantumkinf.measurement import basis_effects
from quantumkinf.rounding import round_off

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
