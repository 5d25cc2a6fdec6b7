"""`worst_case`: the state that is hardest for a given measurement on several copies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quantumkinf.base.conversion import as_count, as_real
from quantumkinf.base.errors import ConvergenceError, InputError
from quantumkinf.base.limits import check_dimension
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import as_observable
from quantumkinf.base.results import Result
from quantumkinf.base.states import as_arms
from quantumkinf.blocks.adversaries import (
    THOROUGH,
    Adversary,
    Effort,
    ListAdversary,
    RegionAdversary,
    block_laws,
)
from quantumkinf.blocks.orbits import orbit_of
from quantumkinf.blocks.regions import Region, half_space_region, sliced
from quantumkinf.blocks.setting import (
    MAX_STARTS,
    MAX_STATE_DIMENSION,
    Setting,
    as_block_measurement,
    as_setting,
)

# The checked arguments of a many-copy game, and the adversaries that they define.


class Game(NamedTuple):
    """`adversary` is the one asked for; `unrestricted` has the whole half-space, if not empty."""

    setting: Setting
    copies: int
    against: str
    adversary: Adversary | None
    unrestricted: Adversary | None

    @property
    def is_restricted(self) -> bool:
        return self.against != "the half-space"


def new_game(setting: Setting, copies: int, fixed: Any, alternatives: Any) -> Game:
    """Check the restriction, if there is one, and set up the adversaries."""
    dimension = setting.rho.dimension
    check_dimension(dimension, "rho", MAX_STATE_DIMENSION)
    zeros = as_fixed(fixed, dimension)
    if alternatives is not None and len(zeros):
        raise InputError("give either fixed or alternatives, not both")
    unrestricted = _whole_half_space(setting, copies)
    if alternatives is not None:
        states = as_arms(alternatives, "alternatives")
        if states.dimension != dimension:
            raise InputError(f"alternatives have dimension {states.dimension}, rho {dimension}")
        return Game(setting, copies, "a list", ListAdversary(states, copies), unrestricted)
    if len(zeros):
        misses = abs(np.einsum("zij,ji->z", zeros, setting.rho.matrices))
        holds_rho = setting.inside and misses.max() <= setting.rho.tolerance
        adversary = unrestricted if holds_rho else _roaming(_slice_region(setting, zeros), copies)
        return Game(setting, copies, "a slice", adversary, unrestricted)
    return Game(setting, copies, "the half-space", unrestricted, unrestricted)


def _slice_region(setting: Setting, zeros: Array) -> Region:
    """The states of the half-space in which each of `zeros` has mean zero."""
    region = None if setting.empty else sliced(half_space_region(setting), zeros)
    if region is None:
        raise InputError(
            "the slice is empty: no state has the fixed values and a mean reward of at least "
            f"{setting.threshold:.13g}"
        )
    return region


def _whole_half_space(setting: Setting, copies: int) -> Adversary | None:
    if setting.empty:
        return None
    if setting.inside:
        return ListAdversary(setting.rho.pick(None), copies)
    landmarks = orbit_of(setting).landmarks(copies) if setting.solvable else None
    return _roaming(half_space_region(setting), copies, landmarks)


def _roaming(region: Region, copies: int, landmarks: Array | None = None) -> Adversary:
    if region.freedom:
        return RegionAdversary(region, copies, landmarks)
    return ListAdversary(as_arms(region.states(region.centre[None])), copies)


def as_fixed(fixed: Any, dimension: int) -> Array:
    """For each pair (O, v), the observable O − vI, scaled to a norm of at most one."""
    usage = "fixed must be a list of (observable, value) pairs, such as [(Y, 0.0)]"
    if fixed is not None and not isinstance(fixed, Iterable):
        raise InputError(usage)
    zeros = []
    for index, pair in enumerate(() if fixed is None else fixed):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(usage)
        observable = as_observable(pair[0], f"the observable of fixed[{index}]", dimension)
        value = as_real(pair[1], f"the value of fixed[{index}]")
        size = observable.norm + abs(value)
        zeros.append((observable.matrix - value * np.eye(dimension)) / (size or 1))
    return np.array(zeros)


# The state that is hardest for a given measurement on several copies.


_ROUND_OFF = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class WorstCase(Result):
    """A measurement's divergence per copy against the hardest state found, the `witness`.

    The witness attains `value`, so the true worst case is never higher. `status` says how far it
    can be trusted not to be lower: "exact", "global search" or "best local minimum".
    """

    value: float
    witness: Array
    copies: int
    against: str
    status: str
    k_inf: float
    half_space: "WorstCase | None"  #: for a slice or a list, the same measurement against all

    def __float__(self) -> float:
        return self.value

    def heading(self) -> str:
        return f"Worst case of a {self.copies}-copy measurement, in nats per copy"

    def table_columns(self) -> dict[str, Any]:
        rows = [self] if self.half_space is None else [self, self.half_space]
        names = "against", "value", "status", "k_inf"
        return {name: [getattr(row, name) for row in rows] for name in names}


def worst_case(
    measurement: Any,
    rho: Any,
    effect: Any,
    threshold: Any,
    copies: int | None = None,
    *,
    fixed: Any = None,
    alternatives: Any = None,
    starts: int = THOROUGH.starts,
) -> WorstCase:
    """The least KL(M(ρ^⊗n) ‖ M(σ^⊗n)) / n over the states σ with Tr σF ≥ threshold.

    `measurement` holds effects `(outcomes, d^n, d^n)`, whose size gives the default for `copies`.
    `fixed=[(observable, value), ...]` keeps σ to the slice with those means, and
    `alternatives=[states]` replaces the half-space by that list.

    The problem is not convex. Thousands of states are scanned, and Newton's method runs from up to
    `starts` of them. On the half-space they include the orbit, so the value never exceeds K_inf.
    """
    setting = as_setting(rho, effect, threshold)
    effort = Effort(as_count(starts, "starts", most=MAX_STARTS))
    effects, copies = as_block_measurement(measurement, setting.rho.dimension, copies)
    return worst_case_in(new_game(setting, copies, fixed, alternatives), effects, effort)


def worst_case_in(
    game: Game, effects: Array, effort: Effort = THOROUGH, hint: Array | None = None
) -> WorstCase:
    """`worst_case` for checked arguments; `hint` is a state that is known to be hard."""
    law = block_laws(effects, game.setting.rho.pick(None), game.copies)[0]
    hints = None if hint is None else hint[None]
    k_inf = game.setting.single_copy.value

    def against(adversary: Adversary | None, name: str, whole: WorstCase | None) -> WorstCase:
        if adversary is None:
            nothing = game.setting.single_copy.witness
            return WorstCase(np.inf, nothing, game.copies, name, "exact", k_inf, whole)
        values, states = adversary.reply(effects, law, effort, hints)
        status = adversary.status if 0 < values[0] < np.inf else "exact"
        value = float(values[0]) / game.copies
        return WorstCase(value, states[0], game.copies, name, status, k_inf, whole)

    whole = against(game.unrestricted, "the half-space", None)
    if whole.value > k_inf + _ROUND_OFF * (1 + k_inf):
        raise ConvergenceError(
            f"no state was found below {whole.value:.13g}, though K_inf is {k_inf:.13g}: the "
            "effects are too coarsely rounded for a threshold this close to the top eigenvalue"
        )
    return against(game.adversary, game.against, whole) if game.is_restricted else whole
