"""The constants C in the regret bounds (C − o(1)) ln T."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from quantumkinf.base.limits import MAX_SOLVER_DIMENSION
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
from quantumkinf.base.states import as_arms
from quantumkinf.base.types import ArmsLike, EffectLike
from quantumkinf.confusing_sets.d_inf import solve_d_inf
from quantumkinf.confusing_sets.halfspace import half_space
from quantumkinf.confusing_sets.k_inf import solve_k_inf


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
        Σ gap / K_inf, which KL-UCB on spectral outcomes attains.
    memory_floor : float or None
        Σ gap / D_inf, a floor for policies with any quantum memory. It is None if it depends on
        an arm that is known only by its spectral law.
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

    def printed(self, name: str, most: int = 12) -> str:
        """The text of "single_copy" or "memory_floor", in the digits that its bracket supports."""
        bounds = getattr(self, f"{name}_bounds")
        if bounds is None:
            return "undetermined"
        return supported_digits(getattr(self, name), bounds.lower, bounds.upper, most)

    def heading(self) -> str:
        constants = (f"{name} {self.printed(name)}" for name in ("single_copy", "memory_floor"))
        return f"RegretConstants: {', '.join(constants)}"

    def table_columns(self) -> dict[str, Any]:
        return {name: [getattr(arm, name) for arm in self.arms] for name in self.columns}

    def printed_columns(self) -> dict[str, Any]:
        rows = [arm.printed() for arm in self.arms]
        return {name: [row[name] for row in rows] for name in self.columns}

    def footnotes(self) -> tuple[str, ...]:
        return self.notes


def regret_constants(arms: ArmsLike, effect: EffectLike) -> RegretConstants:
    """The least regret per ln T for single-copy policies, and a floor for all policies.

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

    Returns
    -------
    RegretConstants
        With `single_copy`, `memory_floor`, their bounds, `best_mean`, `arms` and `notes`.

    Raises
    ------
    InputError
        If an arm is no state, `effect` is not Hermitian, or their dimensions do not match.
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
    states = as_arms(arms, limit=MAX_SOLVER_DIMENSION)
    observable = merge_levels(as_observable(effect, "effect", states.dimension), states)
    bandit = spectral_laws(states, observable)
    count = len(bandit.means)
    names = list(map(str, arms if isinstance(arms, Mapping) else range(count)))
    partial = np.zeros(count, bool) if states.partial is None else states.partial

    # The rows are value, lower and upper.
    single, memory = np.zeros((2, 3, count))
    worse = bandit.gaps > 0
    # Even exact entries give means only to this accuracy, which limits that of a tiny gap.
    gap_error = round_off(1) * observable.width
    if worse.any():
        # `spectral_laws` has allowed for the errors in F, and has decided the ties and the top.
        exact = observable.as_exact_and_centred()
        depths = exact.centred[-1] - exact.centred[exact.level_starts]
        room = (bandit.laws @ depths).min() if bandit.room else 0.0
        worse_states = replace(states.pick(worse), partial=None)
        problem = half_space(worse_states, exact, exact.centred[-1] - room)
        for table, found in (memory, solve_d_inf(problem)), (single, solve_k_inf(problem)):
            margin = np.where(problem.solvable, found.multiplier, 0) * gap_error
            table[:, worse] = found.value, (found.lower - margin).clip(0), found.upper + margin
    gaps = bandit.gaps * (single[0] > 0)
    # K_inf ≤ D_inf is the sharper lower bound for tiny gaps and for commuting arms.
    memory = np.maximum(memory, single[[0, 1, 0]])
    is_open = partial & (gaps > 0) & np.isfinite(single[0])

    with np.errstate(invalid="ignore"):
        ratios = single[0] / memory[0]
    commutes = commutes_with(states, observable).astype(object)
    commutes[partial] = None
    columns = bandit.means, gaps, single[0], memory[0], ratios, commutes
    bounds = (map(Bounds, *table[1:].tolist()) for table in (single, memory))
    rows = tuple(
        arm._replace(d_inf=None, ratio=None, d_inf_bounds=None) if unknown else arm
        for arm, unknown in zip(
            map(ArmConstants, names, *(column.tolist() for column in columns), *bounds),
            is_open,
            strict=True,
        )
    )
    single_copy, single_bounds = _constant(gaps, single, gap_error)
    floor, floor_bounds = (None, None) if is_open.any() else _constant(gaps, memory, gap_error)
    notes = *observable.notes, *_notes(names, bandit, gaps, is_open)
    return RegretConstants(
        single_copy, floor, single_bounds, floor_bounds, bandit.best_mean, rows, notes
    )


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
