"""Attackers written after the setting of `link-model` was frozen. None was used to tune it.

Each is called as (past_paths, rng) once in every slot.
"""

from collections import Counter

import numpy as np

from benchmarks.qdn_predictors import (
    PATHS,
    Committee,
    Generator,
    Habit,
    Logistic,
    LongestMatch,
    Past,
    Reactions,
    Rotation,
    Streaks,
)


class Gambler:
    """A bandit itself: Thompson sampling, with forgetting, on whether its attacks hit."""

    def __init__(self) -> None:
        self.tallies = np.zeros((2, PATHS))
        self.target = 0

    def __call__(self, past: Past, rng: Generator) -> int:
        self.tallies *= 0.98
        self.tallies[int(past[-1:] != [self.target]), self.target] += 1
        self.target = int(rng.beta(*(self.tallies + 1)).argmax())
        return self.target


class Retaliator(Committee):
    """Never attacks until a path is used 50 times running, and is the committee ever after."""

    provoked = False

    def __call__(self, past: Past, rng: Generator) -> int | None:
        self.provoked = self.provoked or past[-50:] == past[-1:] * 50 != []
        return super().__call__(past, rng) if self.provoked else None


def ambush(past: Past, rng: Generator) -> int | None:
    """Lies low for 150 slots, then repeats a path of the last four for 100."""
    return past[-1 - rng.integers(4)] if len(past) % 250 >= 150 else None


def runner_up(past: Past, rng: Generator) -> int | None:
    """Attacks the second favourite of the last 100 slots."""
    return Counter(past[-100:]).most_common(2)[-1][0] if past else None


def wandering_lag(past: Past, rng: Generator) -> int | None:
    """Repeats the path of 1 to 11 slots ago, and changes the lag every 60 slots."""
    return past[-1 - len(past) // 60 * 7 % 11] if len(past) > 11 else None


def tide(past: Past, rng: Generator) -> int:
    """Ignores the agent: a noisy target that drifts round the paths every 700 slots."""
    return round(len(past) / 700 * PATHS + rng.normal(0, 0.6)) % PATHS


class Tally(Habit):
    """Learns the next path from how often each was used in the last six slots."""

    def situation(self, past: Past) -> tuple[int, ...]:
        return tuple(sorted(past[-6:]))


class Feint(Logistic):
    """Plays the paper's adaptive attacker for 40 slots to win trust, then predicts for 40."""

    def __call__(self, past: Past, rng: Generator) -> int | None:
        predicted = super().__call__(past, rng)
        return past[-1] if past and len(past) % 80 < 40 else predicted


def echo(past: Past, rng: Generator) -> int | None:
    """Repeats the path of a geometrically distributed number of slots ago, 25 on average."""
    return past[-min(rng.geometric(0.04), len(past))] if past else None


ATTACKERS = {
    "reactions": Reactions(),
    "streaks": Streaks(),
    "rotation": Rotation(),
    "longest match": LongestMatch(),
    "logistic": Logistic(),
    "committee": Committee(),
    "gambler": Gambler(),
    "ambush": ambush,
    "runner-up": runner_up,
    "wandering lag": wandering_lag,
    "tide": tide,
    "tally": Tally(),
    "feint": Feint(),
    "echo": echo,
    "retaliator": Retaliator(),
}
