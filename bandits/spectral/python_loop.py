"""The full single-copy model: one run of a plain Python policy that may choose its measurements."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from bandits.spectral.loop import new_log, take_note
from quantumkinf.base.conversion import as_count, as_numbers
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import SpectralLaws, outcome_law
from quantumkinf.base.states import States

_REMEMBERED_LAWS = 256


@dataclass(frozen=True)
class Problem:
    """What a policy is told before it starts. The states are not part of it."""

    arms: int
    effect: Array
    eigenvalues: Array  #: the distinct ones, ascending
    horizon: int

    @property
    def dimension(self) -> int:
        return len(self.effect)


class Pull(NamedTuple):
    """A policy's choice. A bare arm or a pair (arm, measurement) means the same."""

    arm: int
    #: Effects (outcomes, d, d), whose outcome is an index. By default the reward observable is
    #: measured, and the outcome is an eigenvalue.
    measurement: Any = None
    #: Measure this many copies at once, and be told how often each outcome occurred.
    copies: int | None = None


class Policy(Protocol):
    def select(self) -> int | tuple[Any, ...]:
        """The next `Pull`."""

    def update(self, arm: int, outcome: Any) -> None:
        """Learn its outcome."""


#: Makes a policy for one run, which draws its random numbers from the generator it is given.
PolicyFactory = Callable[[Problem, np.random.Generator], Policy]


class BornRule:
    """Outcomes of measurements on the arms."""

    def __init__(self, states: States, spectrum: SpectralLaws, rng: np.random.Generator) -> None:
        self.states, self.spectrum, self.rng = states, spectrum, rng
        self.values = spectrum.values.tolist()
        self.cumulative_laws = spectrum.laws.cumsum(axis=1)
        # Known by content, so that a policy may rewrite its array in place.
        self.law_of = lru_cache(_REMEMBERED_LAWS)(self._law_of)

    def measure(self, arm: int, measurement: Any, copies: int | None) -> Any:
        if measurement is None:
            law, cumulative = self.spectrum.laws[arm], self.cumulative_laws[arm]
        else:
            effects, precision = as_numbers(measurement, "measurement")
            effects = effects.astype(np.complex64 if precision > 1e-10 else complex)
            law, cumulative = self.law_of(arm, effects.tobytes(), effects.dtype, effects.shape)
        if copies is not None:
            return self.rng.multinomial(copies, law)
        outcome = int(cumulative.searchsorted(self.rng.random() * cumulative[-1], "right"))
        return self.values[outcome] if measurement is None else outcome

    def _law_of(self, arm: int, data: bytes, dtype: Any, shape: Any) -> tuple[Array, Array]:
        law = outcome_law(np.frombuffer(data, dtype).reshape(shape), self.states.pick(arm))
        return law / law.sum(), law.cumsum()


def run_python_policy(
    factory: PolicyFactory,
    states: States,
    effect: Array,
    spectrum: SpectralLaws,
    times: Array,
    tracked: Array,
    rng: np.random.Generator,
) -> dict[str, Array]:
    arms, horizon, stops = len(spectrum.gaps), int(times[-1]), times.tolist()
    policy_rng, nature_rng = rng.spawn(2)
    policy = factory(Problem(arms, effect.copy(), spectrum.values.copy(), horizon), policy_rng)
    if not (hasattr(policy, "select") and hasattr(policy, "update")):
        raise InputError(f"a policy needs select() and update(arm, outcome); {policy!r} lacks them")
    nature, log = BornRule(states, spectrum, nature_rng), new_log(times, spectrum.gaps, tracked)
    time, note = 0, 0
    while time < horizon:
        arm, measurement, copies = _as_pull(policy.select(), arms, horizon - time)
        end = time + (copies or 1)
        while time < end:
            made = min(end, stops[note]) - time
            log.pulls[arm] += made
            time += made
            if time == stops[note]:
                take_note(log, note)
                note += 1
        policy.update(arm, nature.measure(arm, measurement, copies))
    return log.variables()


def as_arm(arm: Any, arms: int, name: str = "arm") -> int:
    if not isinstance(arm, int | np.integer) or isinstance(arm, bool) or not 0 <= arm < arms:
        raise InputError(f"{name} must be an integer from 0 to {arms - 1}, not {arm!r}")
    return int(arm)


def _as_pull(choice: Any, arms: int, rounds_left: int) -> tuple[int, Any, int | None]:
    whole = isinstance(choice, tuple) and 1 <= len(choice) <= len(Pull._fields)
    arm, measurement, copies = Pull(*choice) if whole else (choice, None, None)
    if copies is not None:
        copies = min(as_count(copies, "copies"), rounds_left)
    return as_arm(arm, arms, "the arm that a policy selects"), measurement, copies
