"""One run of a built-in policy, in compiled code."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import compiled
from bandits.spectral.policies.catalogue import Family, family_of, new_state
from bandits.spectral.policies.kernel import NO_ALLOCATION, State, Streak, inlined
from bandits.spectral.sampling import Source, play
from quantumkinf.base.linear_algebra import Array

# Compiled code is deaf to Ctrl-C, so it returns after this much work or once the round has
# doubled. Neither changes the run.
_SLICE_WORK = 2**22
_SLICE_ROUNDS = 10**8


class Log(NamedTuple):
    """What is noted during one run."""

    times: Array  #: the rounds after which notes are taken; the last is the horizon
    gaps: Array  #: (arms,)
    tracked: Array  #: the arms whose pulls are noted at every time
    pulls: Array  #: (arms,) so far
    regret: Array  #: (times,)
    tracked_pulls: Array  #: (times, tracked)

    def variables(self) -> dict[str, Array]:
        return {"regret": self.regret, "pulls": self.pulls, "tracked_pulls": self.tracked_pulls}


def new_log(times: Array, gaps: Array, tracked: Array) -> Log:
    pulls = np.zeros(len(gaps), dtype=np.int64)
    history = np.zeros((len(times), len(tracked)), dtype=np.int64)
    return Log(times, gaps, tracked, pulls, np.zeros(len(times)), history)


@inlined
def take_note(log: Log, note: int) -> None:
    regret = 0.0
    for arm in range(len(log.gaps)):
        regret += log.gaps[arm] * log.pulls[arm]
    log.regret[note] = regret
    for place in range(len(log.tracked)):
        log.tracked_pulls[note, place] = log.pulls[log.tracked[place]]


Advance = Callable[..., tuple[int, int, int]]


def build_loop(family: Family) -> Advance:
    """The loop of a family of policies, in plain Python."""
    select, update = family.select, family.update

    def advance(
        state: State,
        source: Source,
        log: Log,
        rng: np.random.Generator,
        time: int,
        note: int,
        completed: int,
    ) -> tuple[int, int, int]:
        """Carry on after round `time`; returns the last three arguments of the next call."""
        pause = 2 * time + _SLICE_ROUNDS
        for _ in range(_SLICE_WORK // state.counts.size + 1):
            arm, credit, par, length = select(state, time + 1, completed, rng)
            while True:
                part = Streak(arm, credit, par, min(length, log.times[note] - time))
                made, credit = play(source, state.losses, state.counts[arm], part, rng)
                time, length = time + made, length - made
                log.pulls[arm] += made
                if time == log.times[note]:
                    take_note(log, note)
                    note += 1
                    if note == len(log.times):
                        return time, note, -1
                if length == 0 or credit <= 0:
                    break
            update(state, arm)
            completed = arm if credit > 0 else -1
            if time > pause:
                break
        return time, note, completed

    return advance


@cache
def compiled_loop(family: Family) -> Advance:
    return compiled(build_loop(family), f"{family.name}_loop", **NO_ALLOCATION)


def run_built_in(
    policy: str,
    source: Source,
    losses: Array,
    times: Array,
    gaps: Array,
    tracked: Array,
    rng: np.random.Generator,
) -> dict[str, Array]:
    advance = compiled_loop(family_of(policy))
    state, log = new_state(policy, len(gaps), losses), new_log(times, gaps, tracked)
    place = 0, 0, -1
    while place[1] < len(times):
        place = advance(state, source, log, rng, *place)
    return log.variables()
