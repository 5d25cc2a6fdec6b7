"""One run of a compiled policy: ask it for a streak, draw the outcomes, and tell it.

Shots are taken in jobs of `batch`. With a delay, jobs wait in a queue before their outcomes reach
the policy. Outcomes are independent, so they are drawn when they arrive, and the queue holds only
the arm of each job.

Where rewards are rare, the wait for each arm's next reward is drawn in advance, so that a policy
can leap over the rounds before it.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bandits.spectral.policies.interface import (
    NO_ALLOCATION,
    NO_ARM,
    Kernels,
    Policy,
    Setting,
    State,
    Streak,
    inlined,
    single_pull,
)
from bandits.spectral.sampling import (
    NOT_DRAWN,
    Source,
    failures_before_success,
    play,
    play_foreseen,
)
from quantumkinf.base.jit import compiled
from quantumkinf.base.linear_algebra import Array

#: Compiled code does not notice Ctrl-C, so it returns to Python after about this many reads of a
#: count, or once the round has doubled and grown by `_SLICE_ROUNDS`. Neither changes the run.
_SLICE_WORK = 2**24
_SLICE_ROUNDS = 10**8
#: A leap costs about as much as this many ordinary choices for each arm.
_CHOICES_PER_LEAP = 32

#: Where a run stands: the rounds played, the arm whose streak was just completed, how many of the
#: latest jobs were on one arm, and whether the policy has stopped, with which answer.
Place = tuple[int, int, int, bool, int]
Advance = Callable[..., Place]


class Schedule(NamedTuple):
    """When a run is recorded, and when a policy chooses and learns."""

    times: Array  #: the rounds after which the run is recorded; the last is the horizon
    batch: int = 1  #: the shots in a job
    delay: int = 0  #: the rounds between the end of a job and the arrival of its outcomes

    @property
    def horizon(self) -> int:
        return int(self.times[-1])

    @property
    def waiting_jobs(self) -> int:
        """How many jobs are chosen after a job and before its outcomes arrive."""
        return -(-min(self.delay, self.horizon) // self.batch)


class Log(NamedTuple):
    """What is recorded during one run."""

    times: Array  #: the rounds after which a record is made
    gaps: Array  #: (arms,)
    tracked: Array  #: the arms whose pulls are recorded at every time
    pulls: Array  #: (arms,) so far
    regret: Array  #: (times,)
    tracked_pulls: Array  #: (times, tracked)
    recorded: Array  #: (1,) how many of `times` have passed


class Ending(NamedTuple):
    """How a run ended."""

    rounds: int  #: the horizon, unless the policy stopped before it
    stopped: bool
    answer: int  #: the arm with which the policy stopped, and otherwise `NO_ARM`
    state: State


def new_log(times: Array, gaps: Array, tracked: Array) -> Log:
    pulls, recorded = np.zeros(len(gaps), dtype=np.int64), np.zeros(1, dtype=np.int64)
    history = np.zeros((len(times), len(tracked)), dtype=np.int64)
    return Log(times, gaps, tracked, pulls, np.zeros(len(times)), history, recorded)


def run_policy(
    policy: Policy, source: Source, schedule: Schedule, log: Log, rng: np.random.Generator
) -> Ending:
    """Run `policy` until it stops or reaches the horizon, and fill in `log` up to that round."""
    horizon = schedule.horizon
    setting = Setting(len(source.ranked), source.values, horizon, schedule.batch)
    state = policy.start(setting)
    kernels = policy.kernels_to_compile(state)
    queue = np.full(schedule.waiting_jobs, NO_ARM, dtype=np.int64)
    leaps = schedule.batch == 1 and not len(queue) and source.rare_rewards
    if kernels is None:
        advance = build_loop(policy.kernels())
    else:
        advance = compiled_loop(kernels if leaps else kernels._replace(leap=None))
    ahead = np.full((2, setting.arms), NOT_DRAWN, dtype=np.int64)
    time, completed, repeats, stopped, answer = 0, NO_ARM, 0, False, NO_ARM
    while time < horizon and not stopped:
        time, completed, repeats, stopped, answer = advance(
            state, source, log, queue, ahead, schedule.batch, rng, time, completed, repeats
        )
    return Ending(time, stopped, answer, state)


@cache
def compiled_loop(kernels: Kernels) -> Advance:
    return compiled(build_loop(kernels), "spectral_loop", **NO_ALLOCATION).dispatcher


def build_loop(kernels: Kernels) -> Advance:
    """The loop around a policy's kernels, in plain Python."""
    select, update, leap = kernels
    leaps = leap is not None

    def advance(
        state: State,
        source: Source,
        log: Log,
        queue: Array,
        ahead: Array,
        batch: int,
        rng: np.random.Generator,
        time: int,
        completed: int,
        repeats: int,
    ) -> Place:
        """Carry on after round `time`, for a fraction of a second.

        The rows of `ahead` are each arm's wait for a reward, and its pulls in the last leap.
        """
        horizon = log.times[len(log.times) - 1]
        pause = min(2 * time + _SLICE_ROUNDS, horizon)
        waits, taken, period = ahead[0], ahead[1], _CHOICES_PER_LEAP * len(state.counts)
        leapt_to = time
        for choice in range(_SLICE_WORK // state.counts.size + 1):
            if leaps and choice % period == period - 1:
                # Leap on for as long as that gains more than the choices since the last leap did.
                to_beat = time - leapt_to
                while True:
                    for arm in range(len(waits)):
                        if waits[arm] == NOT_DRAWN:
                            waits[arm] = failures_before_success(source.tails[arm, 1], rng)
                    before_record = log.times[log.recorded[0]] - time - 1
                    made = leap(state, time + 1, waits, before_record, taken, rng)  # type: ignore[misc]
                    for arm in range(len(waits) if made else 0):
                        waits[arm] -= taken[arm]
                        log.pulls[arm] += taken[arm]
                    time = leapt_to = time + made
                    if made <= to_beat:
                        break
            streak = select(state, time + 1, completed, rng)
            arm = streak.arm
            if streak.length == 0:
                return time, completed, repeats, True, arm
            if len(queue):
                streak, repeats = _through_queue(queue, time // batch, repeats, streak)
            made, completed = min(batch, horizon - time), NO_ARM
            if leaps and waits[arm] != NOT_DRAWN:
                made = play_foreseen(source, state.counts[arm], streak, horizon - time, waits, rng)
                update(state, arm, rng)
            elif streak.arm != NO_ARM:
                counts = state.counts[streak.arm]
                made, credit = play(source, counts, streak, batch, horizon - time, rng)
                update(state, streak.arm, rng)
                if credit > 0:
                    completed = arm
            record_pulls(log, arm, time, made)
            time += made
            if time >= pause:
                break
        return time, completed, repeats, False, NO_ARM

    return advance


@inlined
def _through_queue(queue: Array, job: int, repeats: int, streak: Streak) -> tuple[Streak, int]:
    """Submit the streak's first job. Returns the streak whose outcomes arrive, and `repeats`.

    If every waiting job is on the chosen arm, each new job brings the outcomes of one on that same
    arm, so the whole streak holds as it would with no delay.
    """
    size = len(queue)
    if queue[(job + size - 1) % size] != streak.arm:
        repeats = 0
    if repeats >= size:
        return streak, repeats
    arriving = queue[job % size]
    queue[job % size] = streak.arm
    return single_pull(arriving), repeats + 1


@inlined
def record_pulls(log: Log, arm: int, time: int, pulls: int) -> None:
    """Count `pulls` of `arm` from round `time` + 1 on, recording at each time that they pass."""
    end = time + pulls
    while log.recorded[0] < len(log.times) and log.times[log.recorded[0]] <= end:
        row = log.recorded[0]
        log.pulls[arm] += log.times[row] - time
        time = log.times[row]
        regret = 0.0
        for other in range(len(log.gaps)):
            regret += log.gaps[other] * log.pulls[other]
        log.regret[row] = regret
        for column in range(len(log.tracked)):
            log.tracked_pulls[row, column] = log.pulls[log.tracked[column]]
        log.recorded[0] += 1
    log.pulls[arm] += end - time
