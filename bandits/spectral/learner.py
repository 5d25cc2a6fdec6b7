"""The built-in policies, step by step, for outcomes that come from a laboratory."""

import secrets
from bisect import bisect
from collections.abc import Mapping
from numbers import Complex
from typing import Any

import numpy as np

from bandits.experiments.tasks import run_generator
from bandits.spectral.bandit import MAX_ARMS, MAX_HORIZON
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
from quantumkinf.base.observables import as_observable, merge_levels
from quantumkinf.base.rounding import level_starts, round_off
from quantumkinf.base.types import EffectLike

SAVED_FORMAT = 1
#: An outcome may miss its eigenvalue by this much of the spectrum's width, or by the rounding in
#: the reward observable if that is more.
_OUTCOME_TOLERANCE = 1e-6
_NO_STREAK = single_pull(NO_ARM)


class Learner:
    """A policy, step by step: ask for an arm, measure the reward observable, report the outcome.

    Parameters
    ----------
    policy
        A name from `POLICIES`, or an object such as `UCB1(alpha=1)` or `IndexPolicy(f)`.
    arms
        How many there are.
    effect
        The reward observable `(d, d)`, or a list of its eigenvalues.
    seed
        For ties and posterior draws; by default a fresh one.

    Attributes
    ----------
    policy
        The policy's name.
    eigenvalues
        The distinct eigenvalues, ascending, which are the possible outcomes.
    notes
        What was done about rounding in the reward observable.

    Examples
    --------
    >>> from bandits import spectral
    >>> learner = spectral.Learner("imed", arms=2, effect=[0, 1])
    >>> learner.update(0, outcome=0, copies=20)
    >>> learner.update(1, outcome=1, copies=20)
    >>> learner.select()
    1
    """

    def __init__(
        self, policy: str | Policy, arms: int, effect: EffectLike, seed: int | None = None
    ) -> None:
        self._policy = as_policy(policy)
        self.policy = self._policy.name
        self.eigenvalues, rounding, self.notes = _levels_of(effect)
        # 53 bits survive any JSON reader.
        self.seed = secrets.randbits(53) if seed is None else as_count(seed, "seed", 0)
        self._kernels = self._policy.kernels()
        arms = as_count(arms, "arms", 1, MAX_ARMS)
        check_entries((arms, len(self.eigenvalues)), "the table of counts", "use fewer arms")
        setting = Setting(arms, self.eigenvalues, MAX_HORIZON, stepwise=True)
        self._state, self._losses = self._policy.start(setting), setting.losses
        self._asked = 0
        self._streak = _NO_STREAK
        self._changed: set[int] = set()
        values = self.eigenvalues
        self._midpoints = ((values[1:] + values[:-1]) / 2).tolist()
        scale = float(np.ptp(values) or abs(values[0]))
        self._tolerance = max(_OUTCOME_TOLERANCE * scale, float(rounding))

    @property
    def counts(self) -> Array:
        """How often each arm has given each of `eigenvalues`."""
        return self._state.counts.astype(np.int64)

    def select(self) -> int:
        """The arm to pull next, counted from 0."""
        if self._streak.credit <= 0 or self._streak.length <= 0:
            rng = run_generator(self.seed, self._asked)
            while self._changed:
                self._kernels.update(self._state, self._changed.pop(), rng)
            time = int(self._state.counts.sum()) + 1
            self._streak = self._kernels.select(self._state, time, NO_ARM, rng)
        self._asked += 1
        return int(self._streak.arm)

    def update(self, arm: int, outcome: float, copies: int = 1) -> None:
        """Learn that `arm`, selected or not, gave the eigenvalue `outcome`, on `copies` copies.

        Anything else is refused, and changes nothing.
        """
        arm, level = as_arm(arm, len(self._state.counts)), self._level_of(outcome)
        copies = as_count(copies, "copies", 0, 2**53)
        self._state.counts[arm, level] += copies
        self._changed.add(arm)
        chosen, credit, reference_loss, length = self._streak
        credit -= copies * (self._losses.item(level) - reference_loss)
        rest = Streak(arm, credit, reference_loss, length - copies)
        self._streak = rest if arm == chosen else _NO_STREAK

    def to_dict(self) -> dict[str, Any]:
        """The whole state, as data that `json` can write."""
        if not self._policy.depends_only_on_counts:
            raise InputError(f"{self.policy} has a memory of its own, which cannot be saved")
        return {
            "format_version": SAVED_FORMAT,
            "policy": self.policy,
            "eigenvalues": self.eigenvalues.tolist(),
            "counts": self.counts.tolist(),
            "seed": self.seed,
            "asked": self._asked,
            "tolerance": self._tolerance,
            "own_policy": not isinstance(self._policy, BuiltInPolicy),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], policy: Policy | None = None) -> "Learner":
        """A learner that carries on exactly as the saved one would have.

        Code is not saved, so an `IndexPolicy` has to be given again, as `policy`.
        """
        if not isinstance(saved, Mapping) or saved.get("format_version") != SAVED_FORMAT:
            raise InputError(f"saved must come from Learner.to_dict, in format {SAVED_FORMAT}")
        missing = {"policy", "eigenvalues", "counts", "seed", "asked"} - set(saved)
        if missing:
            raise InputError(f"saved lacks {', '.join(sorted(missing))}")
        counts = np.atleast_2d(as_numbers(saved["counts"], "saved counts")[0])
        if policy is None and saved.get("own_policy"):
            raise InputError(f"give the IndexPolicy {saved['policy']!r} again, as policy=")
        learner = cls(policy or saved["policy"], len(counts), saved["eigenvalues"], saved["seed"])
        if policy is not None and learner.policy != saved["policy"]:
            raise InputError(f"the saved policy is {saved['policy']!r}, not {learner.policy!r}")
        if counts.shape != learner.counts.shape or (counts != abs(counts).round()).any():
            raise InputError("saved counts must be whole numbers, one for each arm and eigenvalue")
        if not np.array_equal(learner.eigenvalues, saved["eigenvalues"]):
            raise InputError("saved eigenvalues must be distinct and ascending")
        learner._asked = as_count(saved["asked"], "saved asked", 0)
        learner._tolerance = as_real(saved.get("tolerance", learner._tolerance), "saved tolerance")
        learner._state.counts[:] = counts.real
        learner._changed.update(range(len(counts)))
        return learner

    def __repr__(self) -> str:
        return f"Learner({self.policy!r}, pulls={self.counts.sum(axis=1)})"

    def _level_of(self, outcome: Any) -> int:
        if isinstance(outcome, float | Complex | np.bool_):
            value = complex(outcome)
            level = bisect(self._midpoints, value.real)
            if abs(self.eigenvalues.item(level) - value) <= self._tolerance:
                return level
        listed = np.array2string(self.eigenvalues, separator=", ", threshold=12)
        raise InputError(f"outcome must be one of the eigenvalues {listed}, not {outcome!r}")


def _levels_of(effect: EffectLike) -> tuple[Array, float, tuple[str, ...]]:
    """The distinct eigenvalues, how far rounding may have moved them, and any note about that."""
    if not isinstance(effect, str | Mapping):
        numbers, precision = as_numbers(effect, "effect")
        if numbers.ndim == 1 and numbers.dtype.kind != "c":
            values = np.sort(numbers)
            resolution = round_off(len(values), precision) * abs(values).max()
            ends = np.append(level_starts(values, resolution)[1:], len(values))
            return values[ends - 1], resolution, ()
    observable = merge_levels(as_observable(effect, "effect"))
    error = observable.rounding + float(observable.resolution)
    return observable.eigenvalues[observable.level_starts], error, observable.notes
