"""`decide`: what the counts so far establish, and what to measure next."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, inf, isfinite, log, log10
from typing import Any

import numpy as np

from bandits.spectral.identification.evidence import (
    Hypothesis,
    best_fit,
    compare_evidence,
    largest_refuted,
)
from bandits.spectral.identification.outcomes import Observations, as_observations
from bandits.spectral.identification.rule import (
    Tally,
    as_error_rate,
    choose,
    difference_at_most,
    estimates,
    evidence_needed,
    neediest_part,
)
from bandits.spectral.policies.interface import NO_ARM
from quantumkinf.base.conversion import as_real
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.results import Result
from quantumkinf.base.types import EffectLike
from quantumkinf.counts.counts import CountsLike
from quantumkinf.counts.intervals import Interval, printed_estimate

#: One arm's data: a mapping from eigenvalues to counts, or counts in measurement settings.
type ArmCounts = Mapping[float, int] | CountsLike

#: The evidence is typically this many nats below the likelihood ratio when a run stops, and this
#: many more for each part. Only the forecast of shots uses these.
_LAG, _LAG_PER_PART = 2.0, 0.2
#: The numbers of further shots of the leader that the forecast tries, up to the most it could need.
_TRIED_SHARES = np.append(0, np.geomspace(1e-4, 1, 100))


@dataclass(frozen=True, repr=False, eq=False)
class Decision(Result):
    """What the counts so far establish. Its guarantees hold however often it is computed.

    Attributes
    ----------
    decided : bool
        Whether the measurements may stop.
    best : name or None
        The best arm, once that is decided. A test against a threshold leaves it None.
    leader : name
        The arm with the best estimate, decided or not.
    means : dict
        The estimate of each arm's mean, clipped to the spectrum, or NaN while a setting that it
        needs has no shots.
    intervals : dict
        Each arm's confidence sequence, as (low, high). The chance that any of them ever misses its
        mean is at most `delta`. A decision usually comes while they still overlap.
    shots : dict
        The shots of each arm that were used.
    beaten : dict
        Whether the leader has beaten each arm; empty in a test against a threshold. This shows
        progress, and can change: `delta` covers the final answer, not every pair of arms.
    above : dict
        In a test against a threshold, whether each arm's mean is above it, or None if undecided.
    next_arm, next_setting : name or None
        What to measure next. `next_setting` is None for the measurement of the effect itself.
    more_shots : int, inf or None
        About how many more shots are needed in all, if the estimates are right. It is inf if they
        tie, and None until every arm has been measured.
    delta, epsilon, threshold, minimise
        The question, as it was asked.
    notes : tuple of str
        What was done about rounding, which settings were not used, and any counts that shot noise
        does not explain.

    Examples
    --------
    >>> from bandits import spectral
    >>> decision = spectral.decide({"A": {1: 990, 0: 10}, "B": {1: 940, 0: 60}}, [0, 1])
    >>> decision.decided, decision.best, decision.more_shots
    (True, 'A', 0)
    """

    decided: bool
    best: Hashable | None
    leader: Hashable
    means: dict[Any, float]
    intervals: dict[Any, Interval]
    shots: dict[Any, int]
    beaten: dict[Any, bool]
    above: dict[Any, bool | None]
    next_arm: Hashable | None
    next_setting: str | None
    more_shots: float | None
    delta: float
    epsilon: float
    threshold: float | None
    minimise: bool
    notes: tuple[str, ...]

    def heading(self) -> str:
        if not self.decided:
            return "Not decided yet"
        chance = f"with a chance of error of at most {self.delta:g}"
        if self.threshold is not None:
            margin = f", to within {self.epsilon:g}" if self.epsilon else ""
            return f"Decided for every arm against {self.threshold:g}{margin}, {chance}"
        claim = "has the lowest mean" if self.minimise else "is the best arm"
        if self.epsilon:
            claim = (
                f"is within {self.epsilon:g} of the {'lowest' if self.minimise else 'best'} mean"
            )
        return f"Decided: {self.best} {claim}, {chance}"

    def table_columns(self) -> dict[str, Any]:
        low, high = zip(*self.intervals.values(), strict=True)
        return {
            "arm": list(self.means),
            "shots": list(self.shots.values()),
            "mean": list(self.means.values()),
            "low": list(low),
            "high": list(high),
            "status": list(map(self._status, self.means)),
        }

    def printed_columns(self) -> dict[str, Any]:
        means, intervals = [], []
        for mean, (low, high) in zip(self.means.values(), self.intervals.values(), strict=True):
            text = printed_estimate(mean if isfinite(mean) else low, Interval(low, high))
            means.append(text[0] if isfinite(mean) else "-")
            intervals.append(text[1])
        return {
            "arm": list(self.means),
            "shots": [f"{shots:,}" for shots in self.shots.values()],
            "mean": means,
            "interval": intervals,
            "status": list(map(self._status, self.means)),
        }

    def footnotes(self) -> Sequence[str]:
        lines = []
        if not self.decided:
            setting = f" in the setting {self.next_setting}" if self.next_setting else ""
            lines.append(f"Next: measure {self.next_arm}{setting}.")
        if self.more_shots == inf:
            lines.append("The estimates tie. A true tie is decided only with an epsilon above 0.")
        elif self.more_shots:
            lines.append(
                f"About {self.more_shots:,} more shots in all, if the estimates are right."
            )
        lines.append(
            f"The intervals hold together, at every look, with a chance of {1 - self.delta:.10g}. "
            "They cover shot noise, not calibration or drift."
        )
        return [*lines, *self.notes]

    def _status(self, arm: Hashable) -> str:
        if self.threshold is not None:
            return {True: "above", False: "not above", None: "open"}[self.above[arm]]
        if arm == self.leader and isfinite(self.means[arm]):
            return "best" if self.decided else "leads"
        return "beaten" if self.beaten[arm] else "open"


def decide(
    counts: Mapping[Any, ArmCounts] | Iterable[ArmCounts],
    effect: EffectLike,
    delta: float = 0.05,
    epsilon: float = 0,
    *,
    threshold: float | None = None,
    minimise: bool = False,
    settings: str | Iterable[str] | None = None,
    check: bool = True,
) -> Decision:
    """Say which arm is best, or which are above a threshold, if the counts so far are enough.

    Call it again with all the counts whenever there are more. The chance that it ever gives a wrong
    answer is at most `delta`, however often it is called and whatever is measured in between.

    Parameters
    ----------
    counts : mapping or sequence
        For each arm, a mapping from eigenvalues of the effect to their counts, or its `Counts` in
        Pauli settings, polarisations or other POVMs. An arm not yet measured has the counts `{}`.
    effect : EffectLike
        The reward observable `(d, d)`. For counts by eigenvalue, a list of all its eigenvalues is
        enough.
    delta : float
        The greatest chance of a wrong answer.
    epsilon : float
        A difference in mean that does not matter, in the units of the effect. An arm less than this
        below the best is a right answer, and so is either answer this close to a threshold.
    threshold : float, optional
        Ask whether each arm's mean is above this, in place of which arm is best.
    minimise : bool
        The best arm has the lowest mean, as for an energy.
    settings : "pauli" or sequence of str, optional
        The Pauli settings from which the mean is estimated, which must be the same at every look.
        By default they are chosen from the effect alone, as XX, YY and ZZ for a Bell state. Give
        "pauli" to be told the first of them before there are any counts.
    check : bool
        Check counts in settings against a fitted state, as `estimate_constants` does, on up to 6
        qubits. It takes a few ms an arm for two qubits, and 80 ms for six.

    Returns
    -------
    Decision
        `decided`, `best`, `intervals`, `next_arm`, `next_setting`, `more_shots` and more.

    Raises
    ------
    InputError
        If a count is not a whole number, an outcome is no eigenvalue, `settings` do not span the
        effect, photon counts have no complete basis with equal exposures, or counts fit a state
        only with their bits reversed.

    Examples
    --------
    >>> from bandits import spectral
    >>> decision = spectral.decide({"A": {1: 990, 0: 10}, "B": {1: 392, 0: 8}}, [0, 1])
    >>> decision.decided, decision.leader, decision.next_arm
    (False, 'A', 'B')
    >>> spectral.decide({"A": {1: 990, 0: 10}}, [0, 1], threshold=0.97).above
    {'A': True}
    """
    delta, epsilon = as_error_rate(delta), as_real(epsilon, "epsilon", 0)
    threshold = None if threshold is None else as_real(threshold, "threshold")
    observations = as_observations(counts, effect, settings, bool(check))
    return decision_on(observations, delta, epsilon, threshold, bool(minimise))


def decision_on(
    observations: Observations,
    delta: float,
    epsilon: float = 0.0,
    threshold: float | None = None,
    minimise: bool = False,
) -> Decision:
    """`decide`, on checked arguments."""
    names, tally, settings, offset, spectrum, notes, round_off = observations
    means, shots = estimates(tally)
    measured = np.minimum.reduceat(shots, tally.starts[:-1]) > 0
    beaten: dict[Any, bool] = {}
    above: dict[Any, bool | None] = {}
    if threshold is None:
        rewards = _negated(tally) if minimise else tally
        enough = evidence_needed(len(names), delta, epsilon)
        leader, part, evidence = choose(rewards, enough, epsilon, True)
        beaten = {name: bool(evidence[k] >= enough and k != leader) for k, name in enumerate(names)}
        more = 0.0
        if part != NO_ARM and measured.all():
            more = _shots_to_best_arm(rewards, leader, evidence, enough, epsilon)
    else:
        leader = int(means.argmin() if minimise else means.argmax())
        sides, part, more = _against_threshold(tally, threshold - offset, delta, epsilon, round_off)
        above = dict(zip(names, sides, strict=True))
    decided = bool(part == NO_ARM)
    next_arm = int(np.searchsorted(tally.starts, part, side="right")) - 1
    totals = np.add.reduceat(shots, tally.starts[:-1])
    means = np.where(measured, (means + offset).clip(*spectrum), np.nan)
    return Decision(
        decided=decided,
        best=names[leader] if decided and threshold is None else None,
        leader=names[leader],
        means=dict(zip(names, means.tolist(), strict=True)),
        intervals=dict(zip(names, confidence_sequences(observations, delta), strict=True)),
        shots=dict(zip(names, map(int, totals), strict=True)),
        beaten=beaten,
        above=above,
        next_arm=None if decided else names[next_arm],
        next_setting=None if decided else settings[part],
        more_shots=0 if decided else _two_digits(more) if measured.all() else None,
        delta=delta,
        epsilon=epsilon,
        threshold=threshold,
        minimise=minimise,
        notes=notes,
    )


def confidence_sequences(
    observations: Observations, delta: float, chosen: Iterable[int] | None = None
) -> list[Interval]:
    """The `chosen` arms' intervals. All arms' hold at every look, but for a chance `delta`."""
    tally, (least, most) = observations.tally, observations.spectrum
    arms = len(tally.floors)
    enough, intervals = log(2 * arms) - log(delta), []
    ceilings = tally.floors + np.add.reduceat(tally.widths, tally.starts[:-1])
    for arm in range(arms) if chosen is None else chosen:
        rise = largest_refuted(difference_at_most(tally, arm, NO_ARM, 0.0), enough)
        fall = largest_refuted(difference_at_most(tally, NO_ARM, arm, 0.0), enough)
        ends = tally.floors[arm] + rise, ceilings[arm] - fall
        intervals.append(
            Interval(*(float(min(max(end + observations.offset, least), most)) for end in ends))
        )
    return intervals


def _negated(tally: Tally) -> Tally:
    ceilings = tally.floors + np.add.reduceat(tally.widths, tally.starts[:-1])
    return tally._replace(levels=1 - tally.levels, floors=-ceilings)


def _against_threshold(
    tally: Tally, threshold: float, delta: float, epsilon: float, round_off: float
) -> tuple[list[bool | None], int, float]:
    """Each arm's side of the threshold, the part to measure next, and the forecast of shots."""
    means, shots = estimates(tally)
    totals = np.add.reduceat(shots, tally.starts[:-1])
    # For each arm only one of the two answers is wrong.
    enough = log(len(means)) - log(delta)
    sides: list[bool | None] = []
    more = 0.0
    for arm, mean in enumerate(means):
        if is_above := bool(mean > threshold):
            # A mean that equals the threshold, but for round-off, is not above it.
            opposite = difference_at_most(tally, arm, NO_ARM, threshold - epsilon + round_off)
        else:
            opposite = difference_at_most(tally, NO_ARM, arm, -threshold - epsilon)
        evidence = compare_evidence(opposite, enough)
        sides.append(is_above if evidence >= enough else None)
        if evidence < enough:
            ratio = best_fit(opposite).log_ratio
            lag = ratio - evidence or _typical_lag(opposite)
            more += totals[arm] * ((enough + lag) / ratio - 1) if ratio > 0 else inf
    open_arms = [arm for arm, side in enumerate(sides) if side is None]
    if not open_arms:
        return sides, NO_ARM, 0.0
    return sides, neediest_part(tally, shots, min(open_arms, key=totals.__getitem__)), more


def _shots_to_best_arm(
    tally: Tally, leader: int, evidence: Array, enough: float, epsilon: float
) -> float:
    """The fewest further shots with which the estimated laws would give enough evidence.

    With N shots of the leader and n of a rival, the likelihood ratio is taken as 1/(a/N + b/n).
    This is exact for normal laws, and a and b are fitted where N = n.
    """
    shots = estimates(tally)[1]
    totals = np.add.reduceat(shots, tally.starts[:-1])
    sizes = np.diff(tally.starts)
    shares = tally.widths / np.add.reduceat(tally.widths, tally.starts[:-1]).repeat(sizes)
    one_shot = tally._replace(counts=tally.counts * (shares / shots)[:, None])
    rivals = np.flatnonzero(evidence < enough).tolist()
    terms = []
    for rival in rivals:
        hypothesis = difference_at_most(one_shot, leader, rival, -epsilon)
        fit = best_fit(hypothesis)
        if fit.log_ratio <= 0:
            return inf
        own = (fit.rates * hypothesis.counts.sum(axis=1))[: sizes[leader]].sum() / fit.log_ratio
        a, b = np.clip([own, 1 - own], 0, 1) / fit.log_ratio
        ratio = 1 / (a / totals[leader] + b / totals[rival])
        needed = enough + _typical_lag(hypothesis)
        if ratio >= needed:  # The lag is larger than is typical.
            needed = ratio + enough - evidence[rival]
        terms.append((a * needed, b * needed))
    a, b = np.transpose(terms)
    least = max(totals[leader], a.max())
    # More than this many shots of the leader cost more than they save the rivals.
    leading = least + _TRIED_SHARES[:, None] * (a.max() + np.sqrt(a @ b))
    trailing = b / np.maximum(1 - a / leading, np.finfo(float).eps)
    further = leading[:, 0] - totals[leader] + np.maximum(trailing - totals[rivals], 0).sum(axis=1)
    return float(further.min())


def _typical_lag(hypothesis: Hypothesis) -> float:
    return _LAG + _LAG_PER_PART * len(hypothesis.widths)


def _two_digits(shots: float) -> float:
    if shots == inf:
        return inf
    unit = 10 ** max(floor(log10(max(shots, 1))) - 1, 0)
    return max(ceil(shots / unit), 1) * unit
