"""The full single-copy model: one run of a plain Python policy that may choose its measurements."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from bandits.spectral.bandit import Bandit
from bandits.spectral.loop import Log, Schedule, record_pulls
from quantumkinf.base.conversion import as_count, as_numbers
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import SpectralLaws, outcome_law
from quantumkinf.base.states import States, require_whole_states
from quantumkinf.base.types import MeasurementLike

#: The outcome laws of this many recent pairs of an arm and a POVM are kept.
_REMEMBERED_LAWS = 256


@dataclass(frozen=True)
class Problem:
    """What a policy written in plain Python is told before it starts. It is not told the states.

    Attributes
    ----------
    arms
        The number of arms.
    effect
        The reward observable, `(d, d)`.
    eigenvalues
        Its distinct eigenvalues, ascending.
    horizon
        The rounds in the run.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import spectral
    >>> spectral.Problem(2, np.diag([1.0, 0.0]), np.array([0.0, 1.0]), horizon=100).dimension
    2
    """

    arms: int
    effect: Array
    eigenvalues: Array
    horizon: int

    @property
    def dimension(self) -> int:
        """The dimension d of the states."""
        return len(self.effect)


class Pull(NamedTuple):
    """The choice of a policy written in plain Python. An arm, or (arm, measurement), also serves.

    Attributes
    ----------
    arm
        Counted from 0.
    measurement
        The effects `(outcomes, d, d)` of a POVM, whose outcome is the index of an effect. By
        default the reward observable is measured, and the outcome is an eigenvalue.
    copies
        Measure this many copies, rounded up to whole jobs, and be told how often each outcome
        occurred.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.Pull(1, copies=100)
    Pull(arm=1, measurement=None, copies=100)
    """

    arm: int
    measurement: MeasurementLike = None
    copies: int | None = None


class PythonPolicy(Protocol):
    """The object that plays one run."""

    def select(self) -> int | tuple[Any, ...]:
        """The next `Pull`."""

    def update(self, arm: int, outcome: Any) -> None:
        """Learn the outcome of the earliest pull that has not been reported yet."""


#: Makes a policy for one run, which draws its random numbers from the generator it is given.
PolicyFactory = Callable[[Problem, np.random.Generator], PythonPolicy]


class BornRule:
    """Outcomes of measurements on the arms."""

    def __init__(self, states: States, spectrum: SpectralLaws, rng: np.random.Generator) -> None:
        self.states, self.spectrum, self.rng = states, spectrum, rng
        self.values = spectrum.values.tolist()
        self.cumulative_laws = spectrum.laws.cumsum(axis=1)
        # A POVM is recognised by its entries, so that a policy may rewrite its array in place.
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
        require_whole_states(self.states, "arms")
        law = outcome_law(np.frombuffer(data, dtype).reshape(shape), self.states.pick(arm))
        return law / law.sum(), law.cumsum()


def run_python_policy(
    factory: PolicyFactory, bandit: Bandit, schedule: Schedule, log: Log, rng: np.random.Generator
) -> None:
    """Make a policy with `factory`, run it to the horizon, and fill in `log`."""
    arms, horizon = len(bandit.spectrum.gaps), schedule.horizon
    batch, delay = schedule.batch, schedule.delay
    policy_rng, outcome_rng = rng.spawn(2)
    effect, values = bandit.observable.matrix.copy(), bandit.spectrum.values.copy()
    policy = factory(Problem(arms, effect, values, horizon), policy_rng)
    if not (hasattr(policy, "select") and hasattr(policy, "update")):
        raise InputError(f"a policy needs select() and update(arm, outcome); {policy!r} lacks them")
    born_rule = BornRule(bandit.states, bandit.spectrum, outcome_rng)
    waiting: deque[tuple[int, int, Any]] = deque()  # the round of arrival, the arm, the outcome
    time, next_record = 0, 1
    while time < horizon:
        arm, measurement, copies = _as_pull(policy.select(), arms)
        shots = min(-(-(copies or 1) // batch) * batch, horizon - time)
        if time + shots < next_record:
            log.pulls[arm] += shots
        else:
            record_pulls(log, arm, time, shots)
            next_record = int(log.times[min(log.recorded[0], len(log.times) - 1)])
        time += shots
        if copies is None:
            for _ in range(shots):
                waiting.append((time + delay, arm, born_rule.measure(arm, measurement, None)))
        else:
            waiting.append((time + delay, arm, born_rule.measure(arm, measurement, shots)))
        while waiting and waiting[0][0] <= time:
            _, arm, outcome = waiting.popleft()
            policy.update(arm, outcome)


def as_arm(arm: Any, arms: int, name: str = "arm") -> int:
    if not isinstance(arm, int | np.integer) or isinstance(arm, bool) or not 0 <= arm < arms:
        raise InputError(f"{name} must be an integer from 0 to {arms - 1}, not {arm!r}")
    return int(arm)


def _as_pull(choice: Any, arms: int) -> tuple[int, Any, int | None]:
    whole = isinstance(choice, tuple) and 1 <= len(choice) <= len(Pull._fields)
    arm, measurement, copies = Pull(*choice) if whole else (choice, None, None)
    if copies is not None:
        copies = as_count(copies, "copies")
    return as_arm(arm, arms, "the arm that a policy selects"), measurement, copies
