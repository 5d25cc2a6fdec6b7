"""`worst_case`: the state that is hardest for a given measurement on several copies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from quantumkinf.base.conversion import as_count, as_real
from quantumkinf.base.errors import ConvergenceError, InputError
from quantumkinf.base.limits import check_dimension
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import as_observable
from quantumkinf.base.results import Result
from quantumkinf.base.states import as_arms, as_states
from quantumkinf.base.types import ArmsLike, EffectLike, MeasurementLike, StateLike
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
    FixedMeans,
    Setting,
    as_block_measurement,
    as_setting,
)
from quantumkinf.confusing_sets.menus import menu_rate

#: The worst case is proved to be at most K_inf; an excess up to this is taken as round-off.
_ROUND_OFF = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class WorstCase(Result):
    """A measurement's divergence per copy against the hardest state found.

    Attributes
    ----------
    value : float
        The divergence in nats per copy. A state attains it, so the true worst case is never higher.
    lower : float
        A bound below the true worst case. It is 0 unless the status is "exact" or "bracketed".
    witness : ndarray
        That hardest state, `(d, d)`; NaN if there is no state to choose from.
    copies : int
        The number of copies that are measured together.
    against : str
        The set that σ ranged over: "the half-space", "a slice" or "a list".
    status : str
        How sure it is that no state is harder: "exact", "bracketed", "global search" or "best local
        minimum".
    k_inf : float
        The single-copy K_inf, for comparison.
    half_space : WorstCase or None
        For a slice or a list, the same measurement against the whole half-space.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> worst = qk.worst_case([effect, np.eye(2) - effect], rho, effect, 0.95)
    >>> worst.copies, worst.against, worst.status
    (1, 'the half-space', 'bracketed')
    """

    value: float
    witness: Array
    copies: int
    against: str
    status: str
    k_inf: float
    half_space: WorstCase | None
    lower: float

    @property
    def upper(self) -> float:
        """The `value`, as the other bound on this measurement's worst case."""
        return self.value

    in_nats: ClassVar[tuple[str, ...]] = ("value", "k_inf", "start_values")

    def __float__(self) -> float:
        return self.value

    def heading(self) -> str:
        return f"Worst case of a {self.copies}-copy measurement, in nats per copy"

    def table_columns(self) -> dict[str, Any]:
        rows = [self] if self.half_space is None else [self, self.half_space]
        names = "against", "value", "status", "k_inf"
        return {name: [getattr(row, name) for row in rows] for name in names}


class Game(NamedTuple):
    """A many-copy problem with the sets that σ may be chosen from.

    `adversary` has the set that was asked for, and `unrestricted` the whole half-space. Either is
    None if its set is empty.
    """

    setting: Setting
    copies: int
    against: str
    adversary: Adversary | None
    unrestricted: Adversary | None

    @property
    def is_restricted(self) -> bool:
        return self.against != "the half-space"


def worst_case(
    measurement: MeasurementLike,
    rho: StateLike,
    effect: EffectLike,
    threshold: float,
    copies: int | None = None,
    *,
    fixed: FixedMeans | None = None,
    alternatives: ArmsLike | None = None,
    starts: int = THOROUGH.starts,
) -> WorstCase:
    """Find the state that a given measurement on n copies tells least well from ρ.

        min of KL(M(ρ^⊗n) ‖ M(σ^⊗n)) / n over the states σ with Tr σF ≥ μ

    On one copy the problem is convex, and over the half-space it is bracketed, as by `menu_rate`.
    Otherwise thousands of states are evaluated, and Newton's method runs from the best of them. On
    the half-space they include the orbit, so the value never exceeds K_inf.

    Parameters
    ----------
    measurement : MeasurementLike
        The POVM M as effects `(outcomes, d^n, d^n)`, or a result that has a `measurement`.
    rho : StateLike
        The state ρ of one copy, `(d, d)` or a ket.
    effect : EffectLike
        The reward observable F, `(d, d)`.
    threshold : float
        The mean μ, in the units of F.
    copies : int, optional
        The number n of copies. By default it follows from the size of the effects.
    fixed : list of (EffectLike, float), optional
        Keep σ to the slice of the half-space on which each of these observables has this mean.
    alternatives : ArmsLike, optional
        Let σ range over these states in place of the half-space. Not together with `fixed`.
    starts : int
        The most states from which Newton's method runs.

    Returns
    -------
    WorstCase
        The `value` in nats per copy, a `lower` bound, the hardest state as `witness`, and a
        `status`.

    Raises
    ------
    InputError
        If an argument is wrong, or no state of the half-space has the `fixed` means.
    LimitError
        If d exceeds 16, or d^n exceeds 256.
    ConvergenceError
        If the effects are rounded so coarsely that no state is found below K_inf.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> kets = np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, 1, -1, 0]]) / np.sqrt(2)
    >>> bell = [np.outer(ket, ket) for ket in kets]
    >>> round(qk.worst_case(bell, rho, effect, 0.95).value, 6)
    0.345064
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
            return WorstCase(np.inf, nothing, game.copies, name, "exact", k_inf, whole, np.inf)
        if game.copies == 1 and adversary is game.unrestricted and game.setting.solvable:
            # The descent adds digits to the value: the bracket has about seven.
            rate = menu_rate(game.setting.rho, game.setting.effect, game.setting.threshold, effects)
            values, states = adversary.hardest(effects, law, Effort(starts=0), rate.witness[None])
            status, lower = "bracketed", rate.lower
        else:
            values, states = adversary.hardest(effects, law, effort, hints)
            status, lower = adversary.status, 0.0
        value = float(values[0]) / game.copies
        status = status if 0 < value < np.inf else "exact"
        lower = value if status == "exact" else min(lower, value)
        return WorstCase(value, states[0], game.copies, name, status, k_inf, whole, lower)

    whole = against(game.unrestricted, "the half-space", None)
    if whole.value > k_inf + _ROUND_OFF * (1 + k_inf):
        raise ConvergenceError(
            f"no state was found below {whole.value:.13g}, though K_inf is {k_inf:.13g}: the "
            "effects are too coarsely rounded for a threshold this close to the top eigenvalue"
        )
    whole = whole.with_subsystems(game.setting.subsystems)
    if not game.is_restricted:
        return whole
    return against(game.adversary, game.against, whole).with_subsystems(whole.subsystems)


def new_game(
    setting: Setting, copies: int, fixed: FixedMeans | None, alternatives: ArmsLike | None
) -> Game:
    """Check the restriction, if there is one, and set up the adversaries."""
    dimension = setting.rho.dimension
    check_dimension(dimension, "rho", MAX_STATE_DIMENSION)
    zeros = as_fixed(fixed, dimension)
    if alternatives is not None and len(zeros):
        raise InputError("give either fixed or alternatives, not both")
    unrestricted = _whole_half_space(setting, copies)
    if alternatives is not None:
        states = as_states(as_arms(alternatives, "alternatives"), "alternatives").on_support()
        if states.dimension != dimension:
            raise InputError(f"alternatives have dimension {states.dimension}, rho {dimension}")
        return Game(setting, copies, "a list", ListAdversary(states, copies), unrestricted)
    if len(zeros):
        misses = abs(np.einsum("zij,ji->z", zeros, setting.rho.matrices))
        holds_rho = setting.inside and misses.max() <= setting.rho.tolerance
        adversary = (
            unrestricted if holds_rho else _region_adversary(_slice_region(setting, zeros), copies)
        )
        return Game(setting, copies, "a slice", adversary, unrestricted)
    return Game(setting, copies, "the half-space", unrestricted, unrestricted)


def as_fixed(fixed: FixedMeans | None, dimension: int) -> Array:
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
    orbit_states = orbit_of(setting).dense_states(copies) if setting.solvable else None
    return _region_adversary(half_space_region(setting), copies, orbit_states)


def _region_adversary(region: Region, copies: int, orbit_states: Array | None = None) -> Adversary:
    if region.parameter_count:
        return RegionAdversary(region, copies, orbit_states)
    return ListAdversary(as_arms(region.states(region.centre[None])).on_support(), copies)
