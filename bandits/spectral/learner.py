"""A policy step by step, for outcomes that come from a laboratory."""

import secrets
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from bandits.experiments.tasks import run_generator
from bandits.spectral.bandit import MAX_ARMS, MAX_HORIZON
from bandits.spectral.identification.decision import Decision, decision_on
from bandits.spectral.identification.outcomes import Eigenvalues, Observations
from bandits.spectral.identification.rule import BestArm, as_error_rate, spectral_tally
from bandits.spectral.policies.catalogue import as_policy
from bandits.spectral.policies.interface import (
    NO_ARM,
    BuiltInPolicy,
    Policy,
    Setting,
    Streak,
    single_pull,
)
from bandits.spectral.python_loop import as_arm
from quantumkinf.base.conversion import as_count, as_numbers, as_real
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_entries
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.types import EffectLike
from quantumkinf.counts.intervals import Interval

SAVED_FORMAT = 1
_NO_STREAK = single_pull(NO_ARM)
#: A job is shared among the arms in this many equal portions.
_PORTIONS = 50


class Learner:
    """A policy, step by step: ask for an arm, measure the reward observable, report the outcomes.

    Parameters
    ----------
    policy
        A name from `POLICIES`, or an object such as `UCB1(alpha=1)` or `IndexPolicy(f)`. To find
        the best arm, and not to keep the regret low, give "best-arm" or a `BestArm`.
    arms
        Their names, or how many there are.
    effect
        The reward observable `(d, d)`, or a list of its eigenvalues.
    seed
        For ties and posterior draws; by default a fresh one.

    Attributes
    ----------
    policy
        The policy's name.
    arms
        The names, or the numbers from 0.
    eigenvalues
        The distinct eigenvalues, ascending, which are the possible outcomes.
    notes
        What was done about rounding in the reward observable.

    Examples
    --------
    >>> from bandits import spectral
    >>> learner = spectral.Learner("imed", ["ion", "photon"], effect=[0, 1])
    >>> learner.update("ion", {1: 97, 0: 3})
    >>> learner.update("photon", {1: 60, 0: 40})
    >>> learner.select(), learner.means
    ('ion', {'ion': 0.97, 'photon': 0.6})
    """

    def __init__(
        self,
        policy: str | Policy,
        arms: int | Iterable[str],
        effect: EffectLike,
        seed: int | None = None,
    ) -> None:
        self._policy = as_policy(policy, more=(BestArm,))
        self.policy = self._policy.name
        self._outcomes = Eigenvalues(effect)
        self.eigenvalues, self.notes = self._outcomes.values, self._outcomes.notes
        # 53 bits survive any JSON reader.
        self.seed = secrets.randbits(53) if seed is None else as_count(seed, "seed", 0)
        self._kernels = self._policy.kernels()
        self._places = _places_by_name(arms)
        self.arms: list[Any] = list(self._places or range(as_count(arms, "arms", 1, MAX_ARMS)))
        shape = len(self.arms), len(self.eigenvalues)
        check_entries(shape, "the table of counts", "use fewer arms")
        self._setting = Setting(len(self.arms), self.eigenvalues, MAX_HORIZON, stepwise=True)
        self._state, self._losses = self._policy.start(self._setting), self._setting.losses
        self._asked = 0
        self._streak = _NO_STREAK
        self._changed: set[int] = set()

    @property
    def counts(self) -> Array:
        """How often each arm has given each of `eigenvalues`."""
        return self._state.counts.astype(np.int64)

    @property
    def means(self) -> dict[Any, float]:
        """Each arm's mean outcome so far, or NaN if it has none."""
        with np.errstate(invalid="ignore"):
            means = self._state.counts @ self.eigenvalues / self._state.counts.sum(axis=1)
        return dict(zip(self.arms, means.tolist(), strict=True))

    @property
    def intervals(self) -> dict[Any, Interval]:
        """The confidence sequence of each arm's mean; see `decision`."""
        return self.decision().intervals

    def select(self, shots: int | None = None) -> Hashable | dict[Hashable, int]:
        """The arm to measure next, or how to share a job among the arms.

        Parameters
        ----------
        shots : int, optional
            The size of a job. It is shared as the policy would spend it if every arm went on giving
            its outcomes in the proportions seen so far. Arms with no outcomes share it equally.

        Returns
        -------
        name, int or dict
            The arm or, given `shots`, the shots of each arm that gets any.

        Examples
        --------
        >>> from bandits import spectral
        >>> spectral.Learner("best-arm", ["A", "B"], [0, 1]).select(shots=1000)
        {'A': 500, 'B': 500}
        """
        if shots is not None:
            shares = self._shared(as_count(shots, "shots", 1, MAX_HORIZON))
            return {self.arms[arm]: int(shares[arm]) for arm in np.flatnonzero(shares)}
        if self._streak.credit <= 0 or self._streak.length <= 0:
            rng = run_generator(self.seed, self._asked)
            while self._changed:
                self._kernels.update(self._state, self._changed.pop(), rng)
            time = int(self._state.counts.sum()) + 1
            self._streak = self._kernels.select(self._state, time, NO_ARM, rng)
        self._asked += 1
        return self.arms[self._streak.arm]

    def update(self, arm: int | str, outcome: float | Mapping[float, int], copies: int = 1) -> None:
        """Learn what an arm gave, whether or not it was selected.

        Parameters
        ----------
        arm : name or int
        outcome : float or mapping
            An eigenvalue, or the counts of a whole job by eigenvalue.
        copies : int
            How many times that was seen.

        Raises
        ------
        InputError
            If an outcome is no eigenvalue, or a count no whole number. Nothing is then changed.

        Examples
        --------
        >>> from bandits import spectral
        >>> learner = spectral.Learner("kl-ucb", 1, [-1, 1])
        >>> learner.update(0, {1: 97, -1: 3})
        >>> learner.update(0, -1)
        >>> learner.counts.tolist()
        [[4, 97]]
        """
        place, copies = self._place_of(arm), as_count(copies, "copies", 0, 2**53)
        if hasattr(outcome, "items"):
            job = copies * self._outcomes.counted(dict(outcome.items()))
            self._state.counts[place] += job
            shots, loss = int(job.sum()), float(job @ self._losses)
        else:
            level = self._outcomes.place_of(outcome)
            self._state.counts[place, level] += copies
            shots, loss = copies, copies * self._losses.item(level)
        self._changed.add(place)
        chosen, credit, reference_loss, length = self._streak
        credit -= loss - shots * reference_loss
        rest = Streak(place, credit, reference_loss, length - shots)
        self._streak = rest if place == chosen else _NO_STREAK

    def decision(self, delta: float | None = None, epsilon: float | None = None) -> Decision:
        """What `decide` makes of the counts so far. Its guarantees hold under every policy.

        Parameters
        ----------
        delta, epsilon : float, optional
            As in `decide`. By default those of a `BestArm` policy, and otherwise 0.05 and 0.

        Returns
        -------
        Decision

        Examples
        --------
        >>> from bandits import spectral
        >>> learner = spectral.Learner("best-arm(delta=0.01)", ["A", "B"], [0, 1])
        >>> learner.update("A", {1: 97, 0: 3})
        >>> learner.update("B", {1: 60, 0: 40})
        >>> learner.decision().best
        'A'
        """
        rule = self._policy if isinstance(self._policy, BestArm) else BestArm()
        delta = rule.delta if delta is None else as_error_rate(delta)
        epsilon = rule.epsilon if epsilon is None else as_real(epsilon, "epsilon", 0)
        tally = spectral_tally(self._state.counts, self.eigenvalues)
        least, most = self.eigenvalues[[0, -1]].tolist()
        settings: list[str | None] = [None] * len(self.arms)
        seen = Observations(self.arms, tally, settings, least, (least, most), self.notes)
        return decision_on(seen, delta, epsilon)

    def to_dict(self) -> dict[str, Any]:
        """The whole state, as data that `json` can write.

        Returns
        -------
        dict

        Raises
        ------
        InputError
            If the policy remembers more than the counts.

        Examples
        --------
        >>> from bandits import spectral
        >>> spectral.Learner("imed", 2, [0, 1]).to_dict()["counts"]
        [[0, 0], [0, 0]]
        """
        if not self._policy.depends_only_on_counts:
            raise InputError(f"{self.policy} has a memory of its own, which cannot be saved")
        return {
            "format_version": SAVED_FORMAT,
            "policy": self.policy,
            "eigenvalues": self.eigenvalues.tolist(),
            "counts": self.counts.tolist(),
            "seed": self.seed,
            "asked": self._asked,
            "tolerance": self._outcomes.tolerance,
            "bits_are_values": self._outcomes.bits_are_values,
            "own_policy": not isinstance(self._policy, BuiltInPolicy),
            "names": list(self._places),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], policy: Policy | None = None) -> Learner:
        """A learner that carries on exactly as the saved one would have.

        Parameters
        ----------
        saved : mapping
            What `to_dict` returned.
        policy : Policy, optional
            Code is not saved, so an `IndexPolicy` has to be given again.

        Returns
        -------
        Learner

        Raises
        ------
        InputError
            If `saved` is damaged, or belongs to another policy.

        Examples
        --------
        >>> from bandits import spectral
        >>> saved = spectral.Learner("imed", ["A", "B"], [0, 1]).to_dict()
        >>> spectral.Learner.from_dict(saved).arms
        ['A', 'B']
        """
        if not isinstance(saved, Mapping) or saved.get("format_version") != SAVED_FORMAT:
            raise InputError(f"saved must come from Learner.to_dict, in format {SAVED_FORMAT}")
        missing = {"policy", "eigenvalues", "counts", "seed", "asked"} - set(saved)
        if missing:
            raise InputError(f"saved lacks {', '.join(sorted(missing))}")
        counts = np.atleast_2d(as_numbers(saved["counts"], "saved counts")[0])
        if policy is None and saved.get("own_policy"):
            raise InputError(f"give the IndexPolicy {saved['policy']!r} again, as policy=")
        arms = saved.get("names") or len(counts)
        learner = cls(policy or saved["policy"], arms, saved["eigenvalues"], saved["seed"])
        if policy is not None and learner.policy != saved["policy"]:
            raise InputError(f"the saved policy is {saved['policy']!r}, not {learner.policy!r}")
        if counts.shape != learner.counts.shape or (counts != abs(counts).round()).any():
            raise InputError("saved counts must be whole numbers, one for each arm and eigenvalue")
        if not np.array_equal(learner.eigenvalues, saved["eigenvalues"]):
            raise InputError("saved eigenvalues must be distinct and ascending")
        learner._asked = as_count(saved["asked"], "saved asked", 0)
        tolerance = saved.get("tolerance", learner._outcomes.tolerance)
        learner._outcomes.tolerance = as_real(tolerance, "saved tolerance")
        learner._outcomes.bits_are_values = saved.get("bits_are_values") is True
        learner._state.counts[:] = counts.real
        learner._changed.update(range(len(counts)))
        return learner

    def __repr__(self) -> str:
        return f"Learner({self.policy!r}, pulls={self.counts.sum(axis=1)})"

    def _place_of(self, arm: Any) -> int:
        if not self._places:
            return as_arm(arm, len(self.arms))
        if not isinstance(arm, str) or arm not in self._places:
            raise InputError(f"arm must be one of {self.arms!r:.200}, not {arm!r}")
        return self._places[arm]

    def _shared(self, shots: int) -> Array:
        """The shots of each arm in a job, from a trial run on a copy of the counts."""
        pulls = self._state.counts.sum(axis=1, keepdims=True)
        portions = (pulls[:, 0] == 0).astype(np.int64)
        if not self._policy.depends_only_on_counts:  # Its memory cannot be copied.
            portions[:] = 0
            portions[self._place_of(self.select())] = 1
        elif not portions.any():
            rng, trial = run_generator(self.seed, self._asked), self._policy.start(self._setting)
            self._asked += 1
            trial.counts[:] = self._state.counts
            for arm in range(len(portions)):
                self._kernels.update(trial, arm, rng)
            steps = min(shots, _PORTIONS)
            expected = self._state.counts / pulls * (shots / steps)
            for step in range(steps):
                time = int(pulls.sum()) + step * shots // steps + 1
                arm, _, _, length = self._kernels.select(trial, time, NO_ARM, rng)
                if length == 0 and step > 0:  # The policy would stop, so keep to the shares so far.
                    break
                portions[arm] += 1
                trial.counts[arm] += expected[arm]
                self._kernels.update(trial, arm, rng)
        return np.diff(portions.cumsum() * shots // portions.sum(), prepend=0)


def _places_by_name(arms: Any) -> dict[str, int]:
    """The place of each name, or nothing if `arms` is their number."""
    if isinstance(arms, str) or not np.iterable(arms):
        return {}
    names = list(arms)
    as_count(len(names), "the number of arms", 1, MAX_ARMS)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(f"arms must be a number, or distinct names as text; found {names!r:.60}")
    return {str(name): place for place, name in enumerate(names)}
