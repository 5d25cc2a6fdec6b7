"""Attackers. Each picks at most one path in a slot, before it sees the agent's choice."""

import copy
from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.checks import as_changes, as_law, is_index
from bandits.qdn.routes import Floats, Integers
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError

NOWHERE = -1
Matrix = Sequence[Sequence[float]]


class Script(NamedTuple):
    """A built-in attacker during one run: fixed `targets`, or else a `window` to count in."""

    targets: Integers
    window: int
    uses: Integers
    last_use: Integers


@jitable
def scripted_target(script: Script, slot: int, paths: Integers, law: Floats) -> int:
    """The path attacked in `slot`, given the agent's `paths` before it. Call it for every slot."""
    if script.window == 0 or slot == 0:
        return script.targets[slot]
    uses, last_use = script.uses, script.last_use
    target = paths[slot - 1]
    uses[target] += 1
    last_use[target] = slot
    if slot > script.window:
        uses[paths[slot - 1 - script.window]] -= 1
    for path in range(len(uses)):
        if (uses[path], last_use[path]) > (uses[target], last_use[target]):
            target = path
    return target


class BuiltIn:
    """An attacker that compiled code can play."""

    window = 0

    def check(self, path_count: int) -> None:
        """Raise unless it fits a network with this many paths."""

    def targets(self, horizon: int, rng: np.random.Generator) -> Integers:
        return np.full(horizon, NOWHERE)

    def script(self, path_count: int, horizon: int, rng: np.random.Generator) -> Script:
        uses, last_use = np.zeros((2, path_count), dtype=np.int64)
        return Script(self.targets(horizon, rng), self.window, uses, last_use)


@dataclass(frozen=True)
class NoAttack(BuiltIn):
    """Never attacks."""


@dataclass(frozen=True)
class MostUsed(BuiltIn):
    """Attacks the path used most in the last `window` slots; of equals, the one used last."""

    window: int = 50

    def __post_init__(self) -> None:
        object.__setattr__(self, "window", as_count(self.window, "window", 1, 2**62))


class Adaptive(MostUsed):
    """The paper's adaptive attacker: attacks the path of the previous slot."""

    def __init__(self) -> None:
        super().__init__(window=1)


class Markov(BuiltIn):
    """Attacks path j after path i with probability `transitions[i][j]`, whatever the agent does.

    `changes` maps a slot, counted from 0, to the matrix in force from then on. The chain starts
    from a path drawn uniformly.
    """

    def __init__(self, transitions: Matrix, changes: Mapping[int, Matrix] | None = None) -> None:
        self.matrices = {0: _stochastic(transitions, "transitions")}
        for slot, matrix in as_changes(changes or {}):
            self.matrices[slot] = _stochastic(matrix, f"the transitions from slot {slot}")

    def __repr__(self) -> str:
        changes = {slot: matrix.tolist() for slot, matrix in self.matrices.items()}
        return f"Markov({changes.pop(0)}, changes={changes})"

    def check(self, path_count: int) -> None:
        for matrix in self.matrices.values():
            if len(matrix) != path_count:
                raise InputError(
                    f"the attacker's transitions are {len(matrix)} × {len(matrix)}, "
                    f"but the network has {path_count} paths"
                )

    def targets(self, horizon: int, rng: np.random.Generator) -> Integers:
        draws = rng.random(horizon)
        target = int(rng.integers(len(self.matrices[0])))
        targets = []
        ends = [*self.matrices, horizon][1:]
        for (start, matrix), end in zip(self.matrices.items(), ends, strict=True):
            bounds = [list(accumulate(row[:-1])) for row in matrix.tolist()]
            targets += [target := bisect(bounds[target], u) for u in draws[start:end].tolist()]
        return np.array(targets, dtype=np.int64)


@dataclass(frozen=True)
class Informed:
    """Wraps a function (past_paths, probabilities, rng) that sees the agent's law for the slot."""

    function: Callable[[list[int], Floats, np.random.Generator], int | None]


Attacker = BuiltIn | Informed | Callable[[list[int], np.random.Generator], int | None]


class UserAttack:
    """A user's attacker during one run. It works on copies, so that it can disturb nothing."""

    def __init__(self, attacker: Any, rng: np.random.Generator) -> None:
        self.attacker = copy.deepcopy(attacker)
        self.rng = rng
        self.past: list[int] = []

    def target(self, slot: int, paths: Integers, law: Floats) -> int:
        if slot:
            self.past.append(int(paths[slot - 1]))
        if isinstance(self.attacker, Informed):
            target = self.attacker.function(self.past, law.copy(), self.rng)
        else:
            target = self.attacker(self.past, self.rng)
        if target is None:
            return NOWHERE
        if not is_index(target, len(law)):
            raise InputError(
                f"attacker must return a path from 0 to {len(law) - 1}, or None; "
                f"in slot {slot} it returned {target!r:.60}"
            )
        return int(target)


def _stochastic(given: Matrix, name: str) -> Floats:
    if not isinstance(given, list | tuple | np.ndarray) or len(given) == 0:
        raise InputError(f"{name} must be a square matrix, found {given!r:.60}")
    rows = [as_law(row, f"row {number} of {name}") for number, row in enumerate(given)]
    if any(len(row) != len(rows) for row in rows):
        raise InputError(f"{name} must be square, with a row and a column for each path")
    return np.array(rows)
