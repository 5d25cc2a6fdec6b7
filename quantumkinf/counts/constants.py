"""The regret constants of measured sources, each with a confidence interval."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any, ClassVar, NamedTuple

import numpy as np

from quantumkinf.base.conversion import as_count, as_real
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array, from_spectrum
from quantumkinf.base.observables import as_observable, merge_levels
from quantumkinf.base.repair import Eigenspaces, nearest_laws
from quantumkinf.base.results import Result
from quantumkinf.base.states import PartialState, as_state
from quantumkinf.base.types import EffectLike
from quantumkinf.confusing_sets.d_inf import solve_d_inf
from quantumkinf.confusing_sets.halfspace import half_space
from quantumkinf.confusing_sets.k_inf import classical_k_inf, solve_k_inf
from quantumkinf.counts import resampling
from quantumkinf.counts.counts import Counts, as_counts
from quantumkinf.counts.fit import MAX_FIT_DIMENSION, StateFit
from quantumkinf.counts.intervals import Interval, central_range, printed_estimate
from quantumkinf.counts.labels import bits_of
from quantumkinf.counts.means import PauliMeans
from quantumkinf.counts.model_check import ModelCheck
from quantumkinf.counts.resampling import SourceEstimate, StateEstimate
from quantumkinf.divergences.umegaki import kl_terms
from quantumkinf.regret.constants import Bounds
from quantumkinf.solver.classical import solve_laws

#: Sources in a sequence or by name. Each is a `Counts` (or a dict or DataFrame of counts), a
#: `PauliMeans`, or a state that is known exactly.
type SourcesLike = Any

#: At least this many draws fall beyond each end of an interval, and at least 1000 are made. The
#: seed then moves an end by about a tenth of a standard error.
_DRAWS_BEYOND, _LEAST_DRAWS = 25, 1000
_MOST_CONFIDENCE = 0.999
#: Means closer than this share of the spectrum's width differ by round-off alone.
_TIE = 1e-12
#: D_inf / K_inf is evaluated at gaps between these shares of the distance to the top of the
#: spectrum: for the estimate, and for the ends of its interval.
_GAP_SHARES = np.array([[1e-4, 0.01, 0.01], [1 - 1e-4, 0.99, 0.99]])


class ArmEstimate(NamedTuple):
    """One measured source, with the best mean as its threshold.

    Attributes
    ----------
    name : str
    mean, gap : float
        The linear estimate of Tr ρF, clipped to the spectrum of F, and its distance from the best.
    k_inf, d_inf, ratio : float
        K_inf and D_inf in nats, and K_inf / D_inf. The last two are None if the measurements do
        not determine the state.
    commutes : None
        Data with noise cannot show that a state commutes with F.
    k_inf_bounds, d_inf_bounds : Bounds
        The numerical brackets of the two estimates.
    mean_interval, gap_interval, k_inf_interval, d_inf_interval : Interval
        The confidence intervals, as (low, high).
    check : ModelCheck or None
        Whether shot noise explains the counts. None for other data, and beyond 7 qubits.

    Examples
    --------
    >>> from quantumkinf import estimate_constants
    >>> found = estimate_constants({"A": {"Z": [950, 50]}, "B": {"Z": [500, 500]}}, "Z")
    >>> found.arms[1].name, round(found.arms[1].gap, 3)
    ('B', 0.9)
    """

    name: str
    mean: float
    gap: float
    k_inf: float
    d_inf: float | None
    ratio: float | None
    commutes: None
    k_inf_bounds: Bounds
    d_inf_bounds: Bounds | None
    mean_interval: Interval
    gap_interval: Interval
    k_inf_interval: Interval
    d_inf_interval: Interval | None
    check: ModelCheck | None

    def printed(self, name: str) -> tuple[str, str]:
        """The field "mean", "gap", "k_inf" or "d_inf" and its interval, as text."""
        return printed_estimate(getattr(self, name), getattr(self, f"{name}_interval"))


@dataclass(frozen=True, repr=False, eq=False)
class EstimatedConstants(Result):
    """Both regret constants of measured sources, in units of reward per ln T.

    Attributes
    ----------
    single_copy, memory_floor : float
        Σ gap / K_inf and Σ gap / D_inf. The floor is None if it depends on a state that the
        measurements do not determine.
    single_copy_interval, memory_floor_interval : Interval
        Their confidence intervals. The upper end is inf if a tie for the best mean is not
        excluded, since a constant grows without bound as a gap closes.
    single_copy_bounds, memory_floor_bounds : Bounds
        The numerical brackets of the two estimates.
    best_mean : float
    arms : tuple of ArmEstimate
    confidence : float
        The level of every interval, each taken on its own.
    notes : tuple of str
        What the intervals do not cover, and any counts that shot noise does not explain.

    Examples
    --------
    >>> from quantumkinf import estimate_constants
    >>> found = estimate_constants({"A": {"Z": [950, 50]}, "B": {"Z": [500, 500]}}, "Z")
    >>> low, high = found.single_copy_interval
    >>> low < found.single_copy < high
    True
    """

    single_copy: float
    memory_floor: float | None
    single_copy_interval: Interval
    memory_floor_interval: Interval | None
    single_copy_bounds: Bounds
    memory_floor_bounds: Bounds | None
    best_mean: float
    arms: tuple[ArmEstimate, ...]
    confidence: float
    notes: tuple[str, ...]

    columns: ClassVar[tuple[str, ...]] = ("mean", "gap", "k_inf", "d_inf")
    in_nats: ClassVar[tuple[str, ...]] = ("k_inf", "d_inf")
    per_nat: ClassVar[tuple[str, ...]] = ("single_copy", "memory_floor")

    def printed(self, name: str) -> tuple[str, str]:
        """The constant "single_copy" or "memory_floor" and its interval, as text."""
        return printed_estimate(getattr(self, name), getattr(self, f"{name}_interval"))

    def printed_totals(self) -> dict[str, str]:
        return {name: _joined(*self.printed(name)) for name in self.per_nat}

    def heading(self) -> str:
        constants = (f"{name} {text}" for name, text in self.printed_totals().items())
        return f"EstimatedConstants: {', '.join(constants)}"

    def table_columns(self) -> dict[str, Any]:
        table: dict[str, Any] = {"name": [arm.name for arm in self.arms]}
        for name in self.columns:
            intervals = [getattr(arm, f"{name}_interval") or (None, None) for arm in self.arms]
            table[name] = [getattr(arm, name) for arm in self.arms]
            table[f"{name}_low"], table[f"{name}_high"] = map(list, zip(*intervals, strict=True))
        return table

    def printed_columns(self) -> dict[str, Any]:
        texts = {name: [_joined(*arm.printed(name)) for arm in self.arms] for name in self.columns}
        return {"name": [arm.name for arm in self.arms]} | texts

    def to_dict(self) -> dict[str, Any]:
        """Every field as plain data, with each interval as a list [low, high]."""
        plain = super().to_dict()
        for part in plain, *plain["arms"]:
            for key, entry in part.items():
                if key.endswith("_interval") and entry:
                    part[key] = list(entry.values())
        return plain

    def footnotes(self) -> tuple[str, ...]:
        return self.notes


def estimate_constants(
    arms: SourcesLike, effect: EffectLike, confidence: float = 0.95, seed: int = 0
) -> EstimatedConstants:
    """Means, gaps, K_inf, D_inf and both regret constants from measured data, with intervals.

    Each arm's spectral law is estimated by linear inversion, and its counts are redrawn to find
    the intervals. Their coverage is measured in simulations, from 20 shots a setting; it is not
    proved. They cover shot noise alone, and hold for a number of shots that was fixed beforehand.

    Parameters
    ----------
    arms : sequence or mapping
        For each source, its `Counts` (or a dict of counts), its `PauliMeans`, or a state that is
        known exactly. The settings must span the spectral projectors of F; D_inf also needs them
        to determine the state, on at most 7 qubits.
    effect : EffectLike, shape (d, d)
        The reward observable F. Pass −F if lower is better.
    confidence : float
        The level of each interval, from 0.5 to 0.999.
    seed : int
        The seed of the draws.

    Returns
    -------
    EstimatedConstants

    Raises
    ------
    InputError
        If the settings do not span F's projectors, or the counts fit only with their bits reversed.

    Examples
    --------
    >>> from quantumkinf import estimate_constants
    >>> counts = {"A": {"Z": {"0": 950, "1": 50}}, "B": {"Z": {"0": 500, "1": 500}}}
    >>> found = estimate_constants(counts, [[1, 0], [0, 0]])
    >>> found.printed("single_copy")
    ('0.54', '[0.47, 0.63]')
    >>> found.arms[0].printed("mean")
    ('0.950', '[0.935, 0.963]')
    """
    confidence = as_real(confidence, "confidence")
    if not 0.5 <= confidence <= _MOST_CONFIDENCE:
        raise InputError(f"confidence must be from 0.5 to {_MOST_CONFIDENCE}, not {confidence:g}")
    observable = merge_levels(as_observable(effect, "effect"))
    spaces = Eigenspaces.of(observable)
    bottom, width = float(observable.eigenvalues[0]), float(observable.width)
    if not width:
        raise InputError("the effect is a multiple of the identity, so every state has one mean")
    # From here on, rewards are scaled to [0, 1].
    spaces = spaces._replace(values=(spaces.values - spaces.values[0]) / width)
    draws = max(_LEAST_DRAWS, ceil(2 * _DRAWS_BEYOND / (1 - confidence) - 1e-6))
    given = _as_sources(arms, len(spaces.basis))
    rngs = np.random.default_rng(as_count(seed, "seed", least=0)).spawn(len(given))
    sources = [
        _estimate(source, spaces, draws, rng, name)
        for (name, source), rng in zip(given.items(), rngs, strict=True)
    ]

    exact = np.array([isinstance(source, np.ndarray) for source in given.values()])
    table = _Draws(sources, spaces.values, exact, confidence)
    ratios = _ratios(sources, spaces, table.gap_shares(), needed=table.gaps.any(0))
    estimates = [
        table.arm(arm, name, bottom, width, ratios[:, arm], source.check)
        for arm, (name, source) in enumerate(zip(given, sources, strict=True))
    ]
    single = table.constant(width, np.ones_like(ratios))
    # The leader's own D_inf matters only in the draws in which it loses the lead.
    is_open = np.isnan(np.delete(ratios[0], table.leader)).any()
    floor = (None, None, None) if is_open else table.constant(width, ratios)
    at_top = table.best_means[0] == 1 and len(given) > 1
    notes = _notes(given, estimates, confidence, single[1].high == np.inf, at_top)
    return EstimatedConstants(
        single_copy=single[0],
        memory_floor=floor[0],
        single_copy_interval=single[1],
        memory_floor_interval=floor[1],
        single_copy_bounds=single[2],
        memory_floor_bounds=floor[2],
        best_mean=estimates[table.leader].mean,
        arms=tuple(estimates),
        confidence=confidence,
        notes=(*observable.notes, *notes),
    )


class _Draws:
    """Means, gaps and K_inf, for rewards in [0, 1].

    Each array has a row for the estimate, then one for each draw, and a column for each arm.
    """

    def __init__(
        self, sources: list[SourceEstimate], values: Array, exact: Array, confidence: float
    ) -> None:
        self.confidence = confidence
        raw_laws = np.stack([source.laws for source in sources], axis=1)
        raw_means = raw_laws @ values
        self.leader = int(raw_means[0].argmax())
        self.means = np.where(raw_means > 1 - _TIE, 1.0, raw_means.clip(0))
        self.best_means = self.means.max(-1)
        self.gaps = self.best_means[:, None] - self.means
        self.gaps[self.gaps <= _TIE] = 0
        #: Whether another arm is at least as good as the estimate's best. Exact states may tie.
        rivals = (self.gaps == 0) & ~(exact & exact[self.leader])
        self.contested = np.delete(rivals, self.leader, axis=1).any(-1)

        rows, arms = np.nonzero(self.gaps)
        laws, thresholds = nearest_laws(raw_laws[rows, arms], values), self.best_means[rows]
        self.k_inf, self.k_inf_bounds = np.zeros_like(self.gaps), np.zeros((2, len(sources)))
        self.k_inf[rows, arms] = _k_inf_of_draws(laws, values, thresholds)
        if (first := rows == 0).any():
            found = classical_k_inf(laws[first], values, thresholds[0])
            self.k_inf[0, arms[first]] = found.value
            self.k_inf_bounds[:, arms[first]] = found.lower, found.upper

    def gap_shares(self) -> Array:
        """Each gap over the arm's distance from the top `(3, arms)`: the estimate and its ends."""
        shares = self.gaps / np.maximum(1 - self.means, _TIE)
        return np.vstack([shares[0], central_range(shares, self.confidence)])

    def arm(
        self,
        arm: int,
        name: str,
        bottom: float,
        width: float,
        ratios: Array,
        check: ModelCheck | None,
    ) -> ArmEstimate:
        """One arm's row, for rewards from `bottom` to `bottom + width` and these D_inf / K_inf."""
        columns = bottom + width * self.means[:, arm], width * self.gaps[:, arm], self.k_inf[:, arm]
        figures = np.stack(columns, axis=-1)
        mean, gap, single = figures[0].tolist()
        mean_ends, gap_ends, single_ends = central_range(figures, self.confidence).T
        ratio, bounds = float(ratios[0]), self.k_inf_bounds[:, arm]
        known = not np.isnan(ratio)
        return ArmEstimate(
            name=name,
            mean=mean,
            gap=gap,
            k_inf=single,
            d_inf=single * ratio if known else None,
            ratio=(1 / ratio if 0 < single < np.inf else np.nan) if known else None,
            commutes=None,
            k_inf_bounds=Bounds(*bounds.tolist()),
            d_inf_bounds=Bounds(*(bounds * ratio).tolist()) if known else None,
            mean_interval=Interval(*mean_ends.tolist()),
            gap_interval=Interval(*gap_ends.tolist()),
            k_inf_interval=Interval(*single_ends.tolist()),
            d_inf_interval=Interval(*(single_ends * ratios[1:]).tolist()) if known else None,
            check=check,
        )

    def constant(self, width: float, ratios: Array) -> tuple[float, Interval, Bounds]:
        """Σ gap / (ratio · K_inf), with its interval and its bracket.

        The upper end takes the sum as infinite in a draw in which the lead is contested, since an
        exact tie lies between that draw and the estimate. The lower end assumes no exact tie.
        """
        central, least, greatest = np.nan_to_num(ratios, nan=1.0)
        greatest[np.isnan(ratios[2])] = np.inf
        terms = width * self.gaps / np.maximum(self.k_inf, np.finfo(float).tiny)
        tied = self.contested & ((self.gaps == 0).sum(-1) > 1)
        lows = np.where(tied, np.inf, (terms / greatest).sum(-1))
        highs = np.where(self.contested, np.inf, (terms / least).sum(-1))
        interval = central_range(lows, self.confidence)[0], central_range(highs, self.confidence)[1]
        if self.contested[0]:
            return np.inf, Interval(*map(float, interval)), Bounds(np.inf, np.inf)
        extremes = central * np.maximum(self.k_inf_bounds[::-1], np.finfo(float).tiny)
        bounds = Bounds(*(width * self.gaps[0] / extremes).sum(-1).tolist())
        return float((terms[0] / central).sum()), Interval(*map(float, interval)), bounds


def _k_inf_of_draws(laws: Array, values: Array, thresholds: Array) -> Array:
    if len(values) > 2:
        return solve_laws(laws, np.tile(values, (len(laws), 1)), thresholds, np.ones(len(laws)))[0]
    # With two levels, as for a fidelity, the threshold fixes the closest law.
    closest = np.stack([1 - thresholds, thresholds], axis=-1)
    return np.where(thresholds < 1, kl_terms(laws, closest).sum(-1), np.inf)


def _as_sources(arms: SourcesLike, dimension: int) -> dict[str, Counts | PauliMeans | Array]:
    """The sources by name. A mapping or a table is read as counts, and an array as a state."""
    parts = arms.values() if isinstance(arms, Mapping) else ()
    is_one_source = any(isinstance(part, Mapping) and any(map(bits_of, part)) for part in parts)
    if is_one_source or isinstance(arms, str) or hasattr(arms, "columns") or not np.iterable(arms):
        raise InputError(
            'arms must hold each source\'s counts by setting, as in {"A": {"Z": {"0": 990, '
            '"1": 10}}, ...}; write [counts] for just one source. Counts by eigenvalue need their '
            "setting too"
        )
    sources: dict[str, Counts | PauliMeans | Array] = {}
    for label, arm in arms.items() if isinstance(arms, Mapping) else enumerate(arms):
        name, arm = f"arms[{label!r}]", arm.counts if isinstance(arm, StateFit) else arm
        if isinstance(arm, PartialState):
            raise InputError(
                f"{name} has Pauli means with no errors, too few to fix a state; beside measured "
                "arms, give its standard errors or its counts"
            )
        if hasattr(arm, "items"):
            arm = as_counts(arm, name)
        elif not isinstance(arm, Counts | PauliMeans):
            arm = as_state(arm, name, dimension).matrices
        if not isinstance(arm, np.ndarray) and arm.dimension != dimension:
            raise InputError(
                f"{name} has dimension {arm.dimension}, but the effect has {dimension}"
            )
        if str(label) in sources:
            raise InputError(f"two arms are named {label}")
        sources[str(label)] = arm
    if not sources:
        raise InputError("arms is empty")
    return sources


def _estimate(
    source: Counts | PauliMeans | Array,
    spaces: Eigenspaces,
    draws: int,
    rng: np.random.Generator,
    name: str,
) -> SourceEstimate:
    if isinstance(source, Counts):
        return resampling.from_counts(source, spaces, draws, rng, f"arm {name}")
    if isinstance(source, PauliMeans):
        return resampling.from_means(source, spaces, draws, rng, f"arm {name}")
    return resampling.from_state(source, spaces, draws)


def _ratios(
    sources: list[SourceEstimate], spaces: Eigenspaces, gap_shares: Array, needed: Array
) -> Array:
    """D_inf / K_inf `(3, arms)`: its estimate, and its least and greatest plausible values.

    Entropy is not smooth at pure states, so redrawing D_inf itself covers too rarely. Instead the
    ratio is evaluated for the purest and the most mixed state that the noise allows, each at both
    ends of the gap's interval. `gap_shares` `(3, arms)` has the gap's estimate and ends, as shares
    of the distance to the top of the spectrum. The ratio is NaN where the state is undetermined.
    """
    ratios = np.ones((3, len(sources)))
    effect = spaces.combination(spaces.values)
    for arm in np.flatnonzero(needed):
        if (estimate := sources[arm].state) is None:
            ratios[:, arm] = np.nan
            continue
        shares = gap_shares[:, arm].clip(*_GAP_SHARES)[[0, 1, 2, 1, 2]]
        states = np.array([estimate.state, *_purest_and_most_mixed(estimate)])[[0, 1, 1, 2, 2]]
        means = spaces.laws(states) @ spaces.values
        problem = half_space(states, effect, means + shares * (1 - means))
        single, memory = solve_k_inf(problem).value, solve_d_inf(problem).value
        usable = (single > 0) & np.isfinite(single)
        found = np.divide(memory, single, out=np.ones(5), where=usable).clip(1)
        ratios[:, arm] = found[0], found.min(), found.max()
    return ratios


def _purest_and_most_mixed(estimate: StateEstimate) -> Array:
    """The linear estimate with its eigenvalues lowered, and with them raised, by its noise."""
    eigenvalues, eigenvectors = np.linalg.eigh(estimate.linear)
    spectra = np.array(
        [(eigenvalues - estimate.noise).clip(0), eigenvalues.clip(0) + estimate.noise]
    )
    spectra[0, -1] += not spectra[0].any()
    return from_spectrum(spectra / spectra.sum(-1, keepdims=True), eigenvectors)


def _notes(
    given: dict[str, Counts | PauliMeans | Array],
    arms: list[ArmEstimate],
    confidence: float,
    may_tie: bool,
    at_top: bool,
) -> list[str]:
    failed = [arm for arm in arms if arm.check and not arm.check.passed]
    notes = [f"For {arm.name}, {arm.check}." for arm in failed]
    if may_tie:
        notes.append("A tie for the best mean is not excluded, so the constants have no upper end.")
    elif at_top:
        notes.append(
            "The best mean is estimated as the best possible, which makes the constants 0."
        )
    subjects: dict[str, list[str]] = defaultdict(list)
    for arm, source in zip(arms, given.values(), strict=True):
        for note in _caveats(arm, source):
            subjects[note].append(arm.name)
    notes += [f"For {', '.join(names)}, {note}." for note, names in subjects.items()]
    return [*notes, f"The {100 * confidence:g}% intervals cover shot noise, not calibration."]


def _caveats(arm: ArmEstimate, source: Counts | PauliMeans | Array) -> Iterator[str]:
    if isinstance(source, np.ndarray):
        yield "the state is taken as exact"
    elif isinstance(source, PauliMeans):
        yield "the errors of the Pauli means are taken as independent and normal"
    else:
        yield from source.notes
        if (source.values % 1).any():
            yield "fractional counts are taken as totals; for averages or rates, give the totals"
        if source.dimension > MAX_FIT_DIMENSION:
            yield "the model is not checked, and D_inf is left open, beyond 7 qubits"
            return
    if arm.d_inf is None:
        yield "the measurements do not determine the state, so D_inf is left open"


def _joined(value: str, interval: str) -> str:
    return value if interval == "-" else f"{value} {interval}"
