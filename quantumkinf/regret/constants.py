"""The constants C in the regret bounds (C − o(1)) ln T."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import MAX_DIMENSION, MAX_SPARSE_DIMENSION, check_stack
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import (
    SpectralLaws,
    as_observable,
    commutes_with,
    merge_levels,
    spectral_laws,
)
from quantumkinf.base.results import DIGITS, Result, cell_text, supported_digits
from quantumkinf.base.rounding import round_off
from quantumkinf.base.sparse import SparseObservable, mean_and_commutator
from quantumkinf.base.states import States, as_arms, require_whole_states
from quantumkinf.base.types import ArmsLike, ConstraintsLike, EffectLike
from quantumkinf.confusing_sets.constraints import Constraints, as_constraints
from quantumkinf.confusing_sets.d_inf import DInf, solve_constrained_d_inf, solve_d_inf
from quantumkinf.confusing_sets.halfspace import HalfSpace, half_space
from quantumkinf.confusing_sets.k_inf import KInf, solve_constrained_k_inf, solve_k_inf
from quantumkinf.confusing_sets.large import large_observable, solve_reduced
from quantumkinf.solver.low_rank.compression import check_rank
from quantumkinf.solver.low_rank.lanczos import top_eigenpair
from quantumkinf.solver.small_gaps import SMALL_GAP, exact_gap

#: The regret bound needs states that are strictly better than the best arm. Prior knowledge must
#: allow a lead of this share of the range of rewards, which the solver can tell from none.
_LEAST_LEAD = 1e-5


class Bounds(NamedTuple):
    """A numerical bracket: the true value lies from `lower` to `upper`.

    Attributes
    ----------
    lower, upper : float

    Examples
    --------
    >>> import quantumkinf as qk
    >>> bounds = qk.regret_constants([[0.6, 0.8], [0.8, 0.6]], "Z").single_copy_bounds
    >>> bounds.upper - bounds.lower < 1e-12
    True
    """

    lower: float
    upper: float


class ArmConstants(NamedTuple):
    """One arm, with the best mean as its threshold.

    A field is None where the arm is known only by its spectral law, and that leaves it open.

    Attributes
    ----------
    name : str
    mean, gap : float
        Tr ρF, and its distance below the best mean, in the units of F.
    k_inf, d_inf : float
        The single-copy and the collective divergence from the half-space, in nats.
    ratio : float
        K_inf / D_inf; NaN where both are 0 or both are infinite.
    commutes : bool
        Whether the state commutes with the reward observable.
    k_inf_bounds, d_inf_bounds : Bounds

    Examples
    --------
    >>> import quantumkinf as qk
    >>> arm = qk.regret_constants([[[0.5, 0.45], [0.45, 0.5]], [0.8, 0.6]], "Z").arms[0]
    >>> round(arm.gap, 6), arm.commutes
    (0.28, False)
    """

    name: str
    mean: float
    gap: float
    k_inf: float
    d_inf: float | None
    ratio: float | None
    commutes: bool | None
    k_inf_bounds: Bounds
    d_inf_bounds: Bounds | None

    def printed(self, most: int = DIGITS) -> dict[str, str]:
        """The columns of its row as text, with the digits that the brackets support."""
        row = {name: cell_text(getattr(self, name), most) for name in RegretConstants.columns}
        single, memory = self.k_inf_bounds, self.d_inf_bounds
        row["k_inf"] = supported_digits(self.k_inf, *single, most)
        if memory:
            row["d_inf"] = supported_digits(self.d_inf, *memory, most)
            if 0 < memory.lower < np.inf:
                ratios = single.lower / memory.upper, min(single.upper / memory.lower, 1)
                row["ratio"] = supported_digits(self.ratio, *ratios, most)
        return row


@dataclass(frozen=True, repr=False, eq=False)
class RegretConstants(Result):
    """Both regret constants, in units of reward per ln T, and a row for each arm.

    Attributes
    ----------
    single_copy : float
        Σ gap / K_inf. KL-UCB on spectral outcomes attains it, and no policy does better, even with
        quantum memory.
    memory_floor : float or None
        Σ gap / D_inf, the weaker bound of Ng's paper for policies with quantum memory. It cannot be
        reached unless the suboptimal arms commute with F. It is None if it depends on an arm that
        is known only by its spectral law.
    single_copy_bounds, memory_floor_bounds : Bounds
        Their brackets, which include the round-off in the gaps.
    best_mean : float
    arms : tuple of ArmConstants
    notes : tuple of str
        What the input left undetermined, and how that was settled.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.regret_constants([[[0.5, 0.45], [0.45, 0.5]], [0.8, 0.6]], "Z")
    >>> found.memory_floor < found.single_copy
    True
    """

    single_copy: float
    memory_floor: float | None
    single_copy_bounds: Bounds
    memory_floor_bounds: Bounds | None
    best_mean: float
    arms: tuple[ArmConstants, ...]
    notes: tuple[str, ...] = ()

    columns: ClassVar[tuple[str, ...]] = ArmConstants._fields[:-2]
    in_nats: ClassVar[tuple[str, ...]] = ("k_inf", "d_inf")
    per_nat: ClassVar[tuple[str, ...]] = ("single_copy", "memory_floor")

    def printed(self, name: str, most: int = 12) -> str:
        """The text of "single_copy" or "memory_floor", in the digits that its bracket supports."""
        bounds = getattr(self, f"{name}_bounds")
        if bounds is None:
            return "undetermined"
        return supported_digits(getattr(self, name), bounds.lower, bounds.upper, most)

    def printed_totals(self) -> dict[str, str]:
        return {name: self.printed(name) for name in self.per_nat}

    def heading(self) -> str:
        constants = (f"{name} {text}" for name, text in self.printed_totals().items())
        return f"RegretConstants: {', '.join(constants)}"

    def table_columns(self) -> dict[str, Any]:
        return {name: [getattr(arm, name) for arm in self.arms] for name in self.columns}

    def printed_columns(self) -> dict[str, Any]:
        rows = [arm.printed() for arm in self.arms]
        return {name: [row[name] for row in rows] for name in self.columns}

    def footnotes(self) -> tuple[str, ...]:
        return self.notes


def regret_constants(
    arms: ArmsLike,
    effect: EffectLike,
    *,
    fixed: ConstraintsLike = (),
    at_least: ConstraintsLike = (),
    at_most: ConstraintsLike = (),
) -> RegretConstants:
    """The least regret per ln T, with or without quantum memory, and the paper's weaker floor.

        single_copy = Σ gap / K_inf,    memory_floor = Σ gap / D_inf

    Each arm's threshold is the best mean. Best arms add nothing to either sum, and nor do arms
    whose K_inf is infinite, as when the best mean is the largest eigenvalue of F.

    Parameters
    ----------
    arms : ArmsLike
        A sequence of states, or a mapping from names to states.
    effect : EffectLike, shape (d, d)
        The reward observable F. If it is rounded to 4 to 14 decimals, the levels that rounding
        has split are merged again, with a note.
    fixed, at_least, at_most : ConstraintsLike, optional
        Prior knowledge of every arm, as pairs (G, g): Tr ρG = g, ≥ g and ≤ g. Both constants are
        then lower bounds for policies that may rely on it. See docs/extensions.md.

    Returns
    -------
    RegretConstants
        With `single_copy`, `memory_floor`, their bounds, `best_mean`, `arms` and `notes`.

    Raises
    ------
    InputError
        If an arm is no state, `effect` is not Hermitian, their dimensions do not match, or an
        arm contradicts the prior knowledge.
    ConvergenceError
        If the solver could not bracket a D_inf.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> arms = {"coherent": [[0.5, 0.45], [0.45, 0.5]], "best": np.diag([0.95, 0.05])}
    >>> found = qk.regret_constants(arms, np.diag([1, 0]))
    >>> round(found.single_copy, 6), round(found.memory_floor, 6)
    (0.54193, 0.402746)
    """
    if isinstance(arms, list | tuple | Mapping):
        for label, arm in arms.items() if isinstance(arms, Mapping) else enumerate(arms):
            check_rank(arm, f"arms[{label!r}]")
    states = as_arms(arms, limit=MAX_SPARSE_DIMENSION)
    names = list(map(str, arms if isinstance(arms, Mapping) else range(states.shape[0])))
    if (prior := as_constraints(fixed, at_least, at_most, states)) is not None:
        _check_prior(prior, states, names)
    sparse = large_observable(states, effect) if prior is None else None
    found = _dense_arms(states, effect, prior) if sparse is None else _factored_arms(states, sparse)
    bandit, single, memory, commutes, gap_error, effect_notes = found
    count = len(bandit.means)
    partial = np.zeros(count, bool) if states.partial is None else states.partial

    gaps = bandit.gaps * (single[0] > 0)
    # K_inf ≤ D_inf is the sharper lower bound for tiny gaps and for commuting arms.
    memory = np.maximum(memory, single[[0, 1, 0]])
    is_open = partial & (gaps > 0) & np.isfinite(single[0])

    with np.errstate(invalid="ignore"):
        ratios = single[0] / memory[0]
    commutes = commutes.astype(object)
    commutes[partial] = None
    columns = bandit.means, gaps, single[0], memory[0], ratios, commutes
    bounds = (map(Bounds, *table[1:].tolist(), strict=True) for table in (single, memory))
    rows = tuple(
        arm._replace(d_inf=None, ratio=None, d_inf_bounds=None) if unknown else arm
        for arm, unknown in zip(
            map(
                ArmConstants, names, *(column.tolist() for column in columns), *bounds, strict=True
            ),
            is_open,
            strict=True,
        )
    )
    single_copy, single_bounds = _constant(gaps, single, gap_error)
    floor, floor_bounds = (None, None) if is_open.any() else _constant(gaps, memory, gap_error)
    notes = *effect_notes, *_notes(names, bandit, gaps, is_open)
    return RegretConstants(
        single_copy, floor, single_bounds, floor_bounds, bandit.best_mean, rows, notes
    )


class _Arms(NamedTuple):
    """What the constants are summed from."""

    bandit: SpectralLaws
    single: Array  #: (3, arms): the value, the lower and the upper bound of K_inf
    memory: Array  #: the same for D_inf
    commutes: Array
    gap_error: float  #: even exact entries give means only to this accuracy
    notes: tuple[str, ...] = ()


def _dense_arms(states: States, effect: EffectLike, prior: Constraints | None) -> _Arms:
    check_stack(states.shape, states.vectors.shape[1:], "arms", MAX_DIMENSION)
    observable = merge_levels(as_observable(effect, "effect", states.dimension), states)
    bandit = spectral_laws(states, observable)
    single, memory = np.zeros((2, 3, len(bandit.means)))
    worse, gap_error = bandit.gaps > 0, round_off(1) * observable.width
    notes = observable.notes
    if worse.any():
        # `spectral_laws` has allowed for the errors in F, and has decided the ties and the top.
        exact = observable.as_exact_and_centred()
        depths = exact.centred[-1] - exact.centred[exact.level_starts]
        room = (bandit.laws @ depths).min() if bandit.room else 0.0
        worse_states = replace(states.pick(worse), partial=None)
        problem = half_space(worse_states, exact, exact.centred[-1] - room)
        small = problem.solvable & (problem.gaps < SMALL_GAP * observable.width)
        if small.any() and states.entries is not None:
            # The threshold is the best mean only to 1e-16, which a small gap would feel.
            best = states.entries[bandit.gaps.argmin()]
            problem.gaps[small] -= exact_gap(best, exact.matrix, exact.centred[-1] - room)
            bandit.gaps[np.flatnonzero(worse)[small]] = problem.gaps[small]
        if prior is None:
            divergences = solve_k_inf(problem), solve_d_inf(problem)
        else:
            divergences, remarks = _under_prior(problem, prior)
            notes += remarks
        single[:, worse], memory[:, worse] = (_bracket(found, gap_error) for found in divergences)
    commutes = commutes_with(states, observable)
    return _Arms(bandit, single, memory, commutes, gap_error, notes)


def _check_prior(prior: Constraints, states: States, names: list[str]) -> None:
    require_whole_states(states, "arms")
    for name, rho in zip(names, states.matrices, strict=True):
        if (missed := prior.violations(rho, states.tolerance)).any():
            raise InputError(
                f"the arm {name} contradicts the prior knowledge: it misses "
                f"{prior.names()[missed.argmax()]} by {missed.max():.3g}"
            )


def _under_prior(
    problem: HalfSpace, prior: Constraints
) -> tuple[tuple[KInf, DInf], tuple[str, ...]]:
    """Both divergences from the states that the prior knowledge allows, and what they mean."""
    raised = problem.thresholds + _LEAST_LEAD * np.ptp(problem.values[0])
    ahead = half_space(problem.states, problem.observable, raised)
    if np.isinf((single := solve_constrained_k_inf(ahead, prior)).value).all():
        return (single, solve_constrained_d_inf(ahead, prior)), (
            f"The prior knowledge lets no arm be better than the best by {_LEAST_LEAD:g} of the "
            "range of rewards. It is taken to be the best possible, which makes both constants 0.",
        )
    single = solve_constrained_k_inf(problem, prior)
    scope = (
        "The constraints do not all commute, so only the memory floor is proved for policies with "
        "quantum memory."
        if single.notes
        else "The constraints commute, so the single-copy constant holds with quantum memory too."
    )
    return (single, solve_constrained_d_inf(problem, prior)), (
        "With this prior knowledge both constants are lower bounds. KL-UCB does not use it, and no "
        "policy is known to attain them.",
        scope,
    )


def _factored_arms(states: States, observable: SparseObservable) -> _Arms:
    """For kets and spectra under a large sparse F. Each law is replaced by one on two levels."""
    require_whole_states(states, "arms")
    top, width = top_eigenpair(observable), 2 * observable.radius
    error = states.tolerance * width + observable.error
    arms = [states.pick(arm) for arm in range(states.shape[0])]
    means, commutators = np.array([mean_and_commutator(arm, observable) for arm in arms]).T
    gaps = means.max() - means
    gaps *= gaps > error
    best_mean = top.value if top.value - means.max() <= error else means.max()

    single, memory = np.zeros((2, 3, len(arms)))
    gap_error, centred = round_off(1) * width, observable._replace(offset=0.0)
    for arm in np.flatnonzero(gaps):
        found = solve_reduced([solve_k_inf, solve_d_inf], arms[arm], centred, best_mean, top)[0]
        single[:, arm], memory[:, arm] = (_bracket(result, gap_error) for result in found)
    below = np.maximum(top.value - means, 0) / (width or 1)
    values = np.array([top.value - width, top.value]) + observable.offset
    laws, best_mean = np.column_stack([below, 1 - below]), float(best_mean + observable.offset)
    bandit = SpectralLaws(values, laws, means + observable.offset, gaps, best_mean)
    return _Arms(bandit, single, memory, commutators <= error, gap_error)


def _bracket(found: KInf | DInf, gap_error: float) -> tuple[Array, Array, Array]:
    """The value and its bounds, widened by what an error in the threshold can change."""
    margin = np.nan_to_num(found.multiplier, posinf=0) * gap_error
    return found.value, np.maximum(found.lower - margin, 0), found.upper + margin


def _constant(gaps: Array, divergences: Array, gap_error: float) -> tuple[float, Bounds]:
    """Σ gap / divergence, and its bounds."""
    worse = gaps > 0
    numerators = gaps[worse] + gap_error * np.array([[0], [1], [-1]])
    with np.errstate(divide="ignore"):
        value, upper, lower = (numerators / divergences[:, worse]).sum(-1).tolist()
    return value, Bounds(lower, upper)


def _notes(names: list[str], bandit: SpectralLaws, gaps: Array, is_open: Array) -> list[str]:
    """A sentence for each decision that the input did not determine."""
    shortfalls = bandit.shortfalls
    differences = shortfalls - shortfalls.min()
    notes = []
    if (tied := (gaps == 0) & (differences > 0)).any():
        notes.append(
            f"Taken as tied with the best: {', '.join(np.array(names)[tied])}. The rounding of the "
            f"input explains a gap of {differences[tied].max():.2g}; if it is real, the constants "
            "are undetermined and may be far larger."
        )
    if gaps.any() and not bandit.room and shortfalls.min() > 0:
        notes.append(
            "The best mean is taken as the top of the spectrum, which makes both constants 0. The "
            f"rounding of the input explains the difference of {shortfalls.min():.2g}; if it is "
            "real, the constants are undetermined and positive."
        )
    if is_open.any():
        notes.append(
            f"Only the spectral law is known of: {', '.join(np.array(names)[is_open])}. That fixes "
            "K_inf and the single-copy constant, but not D_inf or the memory floor."
        )
    return notes
