"""Attackers that learn an agent's habits, or otherwise react to it.

Each is called as (past_paths, rng) once in every slot. Those that use `PATHS` need four paths.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable

import numpy as np

PATHS = 4
Past = list[int]
Generator = np.random.Generator


class Habit:
    """Attacks the path that has most often followed the present `situation`."""

    def __init__(self) -> None:
        self.followers: dict[Hashable, Counter[int]] = defaultdict(Counter)
        self.latest: Hashable = None
        self.target: int | None = None

    def situation(self, past: Past) -> Hashable:
        raise NotImplementedError

    def __call__(self, past: Past, rng: Generator) -> int | None:
        if past:
            self.followers[self.latest][past[-1]] += 1
            self.latest = self.situation(past)
            seen = self.followers[self.latest]
            self.target = seen.most_common(1)[0][0] if seen else past[-1]
        return self.target


class Reactions(Habit):
    """Learns where the agent goes after being hit, and after being missed."""

    def situation(self, past: Past) -> Hashable:
        return past[-1], past[-1] == self.target


class Streaks(Habit):
    """Learns how long the agent stays on each path, and where it goes next."""

    def situation(self, past: Past) -> Hashable:
        recent = past[:-17:-1]
        return past[-1], next((age for age, path in enumerate(recent) if path != past[-1]), 16)


class Rotation(Habit):
    """Learns the next path from the order in which the paths were last used."""

    def situation(self, past: Past) -> Hashable:
        return tuple(dict.fromkeys(past[:-40:-1]))


class LongestMatch:
    """Finds the longest earlier match of the recent past, and attacks what came next."""

    def __init__(self) -> None:
        self.came_next: dict[tuple[int, ...], int] = {}

    def __call__(self, past: Past, rng: Generator) -> int | None:
        target = None
        for length in range(1, min(len(past), 13)):
            self.came_next[tuple(past[-length - 1 : -1])] = past[-1]
            target = self.came_next.get(tuple(past[-length:]), target)
        return target


class Logistic:
    """Online logistic regression of the next path on the last eight."""

    def __init__(self) -> None:
        self.weights = np.zeros((8, PATHS, PATHS))
        self.chances = np.full(PATHS, 1 / PATHS)

    def __call__(self, past: Past, rng: Generator) -> int | None:
        if len(past) < 9:
            return None
        self.weights[range(8), past[-9:-1]] += 0.1 * (np.eye(PATHS)[past[-1]] - self.chances)
        odds = np.exp(self.weights[range(8), past[-8:]].sum(axis=0))
        self.chances = odds / odds.sum()
        return int(odds.argmax())


class Committee:
    """Follows whichever of the five learners above has lately been right most often."""

    def __init__(self) -> None:
        self.members = [Reactions(), Streaks(), Rotation(), LongestMatch(), Logistic()]
        self.targets: list[int | None] = [None] * len(self.members)
        self.scores = np.zeros(len(self.members))

    def __call__(self, past: Past, rng: Generator) -> int | None:
        self.scores = 0.95 * self.scores + [[target] == past[-1:] for target in self.targets]
        self.targets = [member(past, rng) for member in self.members]
        return self.targets[self.scores.argmax()]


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
