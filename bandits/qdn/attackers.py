"""Attackers. Each chooses its targets for a slot before it sees the agent's choice."""

import copy
from bisect import bisect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

import numpy as np

from bandits.qdn.checks import MAX_HORIZON, as_changes, as_law, is_index
from bandits.qdn.hardware import link_name
from bandits.qdn.network import Network, takes_two_arguments
from bandits.qdn.routes import Floats, Integers, Mask
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError
from quantumkinf.base.jit import jitable
from quantumkinf.files.documents import suggestion

NOWHERE = -1
Matrix = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Link:
    """The target of an attack that hits every path over one link.

    Parameters
    ----------
    one, other : node
        The ends of the link, in either order.

    Examples
    --------
    >>> from bandits import qdn
    >>> attacker = qdn.Periodic([qdn.Link("Alice", "R1a"), None], durations=[5, 15])
    """

    one: Hashable
    other: Hashable


@dataclass(frozen=True)
class Node:
    """The target of an attack that hits every path through one node.

    Parameters
    ----------
    name : node

    Examples
    --------
    >>> from bandits import qdn
    >>> attacker = qdn.Periodic([qdn.Node("R1a"), [qdn.Node("R3a"), qdn.Node("R4a")]])
    """

    name: Hashable


#: What is attacked in a slot: a path's index, a link, a node, a list of those, or nothing.
Target = int | Link | Node | Sequence["Target"] | None


def paths_hit(network: Network, target: Target) -> Mask:
    """(path,): which of the candidate paths an attack on `target` hits."""
    hit = np.zeros(len(network.paths), dtype=bool)
    if is_index(target, len(hit)):
        hit[target] = True  # type: ignore[index]
    elif isinstance(target, Link):
        ends = target.one, target.other
        if target.other not in network.neighbours.get(target.one, ()):
            raise InputError(f"the attacker's target, the {link_name(ends)}, is not in the network")
        hit[:] = [not {ends, ends[::-1]}.isdisjoint(pairwise(path)) for path in network.paths]
    elif isinstance(target, Node):
        if target.name not in network.neighbours:
            hint = suggestion(str(target.name), map(str, network.neighbours))
            raise InputError(
                f"the attacker's target, node {target.name!r}, is unknown; {hint:.300}"
            )
        hit[:] = [target.name in path for path in network.paths]
    elif isinstance(target, list | tuple | set | frozenset | np.ndarray):
        for each in np.ravel(target) if isinstance(target, np.ndarray) else target:
            hit |= paths_hit(network, each)
    elif target is not None:
        raise InputError(
            f"an attacker's target must be a path from 0 to {len(hit) - 1}, a Link, a Node, "
            f"a list of those, or None; found {target!r:.60}"
        )
    return hit


class Script(NamedTuple):
    """A built-in attacker during one run, in a form that compiled code can play."""

    covers: Mask
    """(target, path): the paths that each target hits."""
    schedule: Integers
    """(slot,): the target of an attacker that ignores the agent."""
    window: int
    """The number of slots that an attacker that watches the agent remembers, or else 0."""
    delay: int
    simultaneous: int
    uses: Integers
    last_use: Integers
    taken: Mask


@jitable
def scripted_attack(script: Script, slot: int, paths: Integers, law: Floats, hit: Mask) -> None:
    """Mark in `hit` the paths attacked in `slot`, given the agent's earlier `paths`.

    It keeps a tally of the agent's paths, so it must be called once for every slot, in order.
    """
    covers, uses, last_use, taken = script.covers, script.uses, script.last_use, script.taken
    newest = slot - 1 - script.delay
    if script.window == 0 or newest < 0:
        if script.schedule[slot] != NOWHERE:
            hit |= covers[script.schedule[slot]]
        return
    for target in range(len(uses)):
        taken[target] = False
        if covers[target, paths[newest]]:
            uses[target] += 1
            last_use[target] = slot
        if newest >= script.window and covers[target, paths[newest - script.window]]:
            uses[target] -= 1
    for _ in range(script.simultaneous):
        best, best_score = NOWHERE, (0, slot)
        for target in range(len(uses)):
            if not taken[target] and (uses[target], last_use[target]) > best_score:
                best, best_score = target, (uses[target], last_use[target])
        if best == NOWHERE:
            return
        taken[best] = True
        hit |= covers[best]


class BuiltIn:
    """An attacker that compiled code can play. The defaults are those of one that never attacks."""

    window, delay, count = 0, 0, 1

    def covers(self, network: Network) -> Mask:
        """(target, path): the paths that each target hits. Raises if the network does not fit."""
        return np.eye(len(network.paths), dtype=bool)

    def schedule(self, horizon: int, rng: np.random.Generator) -> Integers:
        """(slot,): the targets of one run, as far as they do not depend on the agent."""
        return np.full(horizon, NOWHERE)

    def hit_probabilities(self, network: Network, horizon: int) -> Floats:
        """(slot, path): the chance that `schedule` hits each path."""
        return np.zeros((horizon, len(network.paths)))

    def script(self, network: Network, horizon: int, rng: np.random.Generator) -> Script:
        covers, schedule = self.covers(network), self.schedule(horizon, rng)
        uses, last_use = np.zeros((2, len(covers)), dtype=np.int64)
        taken = np.zeros(len(covers), dtype=bool)
        return Script(covers, schedule, self.window, self.delay, self.count, uses, last_use, taken)


@dataclass(frozen=True)
class NoAttack(BuiltIn):
    """Never attacks.

    Examples
    --------
    >>> from bandits import qdn
    >>> qdn.Scenario(qdn.paper_network(), states="busy").attacker
    NoAttack()
    """


@dataclass(frozen=True)
class MostUsed(BuiltIn):
    """Attacks what the agent has used most of late; of equals, what it used last.

    Parameters
    ----------
    window : int
        The number of slots that it remembers.
    on : {"paths", "links", "nodes"}
        What it counts and attacks; the nodes are the repeaters. Of links or nodes that are still
        equal, it takes the one that lies on the most paths.
    count : int
        How many of them it attacks in each slot.
    delay : int
        It learns of a slot this many slots late.

    Examples
    --------
    >>> from bandits import qdn
    >>> two_slots_ago = qdn.MostUsed(window=1, delay=1)
    >>> two_busiest_links = qdn.MostUsed(window=50, on="links", count=2)
    """

    window: int = 50
    on: Literal["paths", "links", "nodes"] = "paths"
    count: int = 1
    delay: int = 0

    def __post_init__(self) -> None:
        for name, least in [("window", 1), ("count", 1), ("delay", 0)]:
            object.__setattr__(self, name, as_count(getattr(self, name), name, least, 2**62))
        if self.on not in ("paths", "links", "nodes"):
            raise InputError(f'on must be "paths", "links" or "nodes", found {self.on!r}')

    def covers(self, network: Network) -> Mask:
        if self.on == "paths":
            return super().covers(network)
        repeaters = dict.fromkeys(node for path in network.paths for node in path[1:-1])
        targets = (
            map(Node, repeaters) if self.on == "nodes" else (Link(*ends) for ends in network.links)
        )
        covers = _covers(network, list(targets))
        return covers[np.argsort(-covers.sum(axis=1), kind="stable")]


class Adaptive(MostUsed):
    """The paper's adaptive attacker, which attacks the path of the previous slot.

    Examples
    --------
    >>> from bandits import qdn
    >>> qdn.load_scenario("adaptive").attacker == qdn.Adaptive()
    True
    """

    def __init__(self) -> None:
        super().__init__(window=1)


class Markov(BuiltIn):
    """Moves between targets as a Markov chain from a uniform start, whatever the agent does.

    Parameters
    ----------
    transitions : matrix, shape (target, target)
        Target j follows target i with the probability `transitions[i][j]`.
    changes : mapping from slots to matrices, optional
        The transitions in force from each slot on, counted from 0.
    targets : list, optional
        Each is a path's index, a `Link`, a `Node`, a list of those, or None for no attack.
        By default they are the paths.

    Raises
    ------
    InputError
        If a matrix is not square, or one of its rows does not sum to 1.

    Examples
    --------
    >>> from bandits import qdn
    >>> bursts = qdn.Markov([[0.99, 0.01], [0.1, 0.9]], targets=[None, qdn.Node("R1a")])
    """

    def __init__(
        self,
        transitions: Matrix,
        changes: Mapping[int, Matrix] | None = None,
        targets: Sequence[Target] | None = None,
    ) -> None:
        self.matrices = {0: _stochastic(transitions, "transitions")}
        for slot, matrix in as_changes(changes or {}):
            self.matrices[slot] = _stochastic(matrix, f"the transitions from slot {slot}")
        self.targets = None if targets is None else _as_list(targets, "targets")

    def __repr__(self) -> str:
        changes = {slot: matrix.tolist() for slot, matrix in self.matrices.items()}
        return f"Markov({changes.pop(0)}, changes={changes}, targets={self.targets})"

    def covers(self, network: Network) -> Mask:
        if self.targets is None:
            covers, what = super().covers(network), f"the network has {len(network.paths)} paths"
        else:
            covers, what = _covers(network, self.targets), f"it has {len(self.targets)} targets"
        for size in map(len, self.matrices.values()):
            if size != len(covers):
                raise InputError(f"the attacker's transitions are {size} × {size}, but {what}")
        return covers

    def schedule(self, horizon: int, rng: np.random.Generator) -> Integers:
        draws = rng.random(horizon)
        target = int(rng.integers(len(self.matrices[0])))
        targets = []
        ends = [*self.matrices, horizon][1:]
        for (start, matrix), end in zip(self.matrices.items(), ends, strict=True):
            bounds = [list(accumulate(row[:-1])) for row in matrix.tolist()]
            targets += [target := bisect(bounds[target], u) for u in draws[start:end].tolist()]
        return np.array(targets, dtype=np.int64)

    def hit_probabilities(self, network: Network, horizon: int) -> Floats:
        matrix = self.matrices[0]
        law, laws = np.full(len(matrix), 1 / len(matrix)), np.empty((horizon, len(matrix)))
        for slot in range(horizon):
            matrix = self.matrices.get(slot, matrix)
            laws[slot] = law = law @ matrix
        return laws @ self.covers(network)


class Periodic(BuiltIn):
    """Attacks a list of targets in turn, again and again, whatever the agent does.

    Parameters
    ----------
    targets : list
        Each is a path's index, a `Link`, a `Node`, a list of those, or None for no attack.
    durations : list of int, optional
        The slots spent on each target; by default one.

    Examples
    --------
    >>> from bandits import qdn
    >>> qdn.Periodic([0, None], durations=[5, 15])  # path 0, when the slot mod 20 is below 5
    Periodic([0, None], durations=[5, 15])
    """

    def __init__(self, targets: Sequence[Target], durations: Sequence[int] | None = None) -> None:
        self.targets = _as_list(targets, "targets")
        given = [1] * len(self.targets) if durations is None else _as_list(durations, "durations")
        self.durations = [as_count(each, "a duration", 1, MAX_HORIZON) for each in given]
        if len(self.durations) != len(self.targets):
            raise InputError(f"give one duration for each of the {len(self.targets)} targets")

    def __repr__(self) -> str:
        return f"Periodic({self.targets}, durations={self.durations})"

    def covers(self, network: Network) -> Mask:
        return _covers(network, self.targets)

    def schedule(self, horizon: int, rng: np.random.Generator | None = None) -> Integers:
        ends = np.cumsum(self.durations)
        return ends.searchsorted(np.arange(horizon) % ends[-1], "right")

    def hit_probabilities(self, network: Network, horizon: int) -> Floats:
        return self.covers(network)[self.schedule(horizon)].astype(float)


@dataclass(frozen=True)
class Informed:
    """An attacker that sees the probabilities from which the agent draws this slot's path.

    Parameters
    ----------
    function : function (past_paths, probabilities, rng) -> target

    Examples
    --------
    >>> from bandits import qdn
    >>> likeliest = qdn.Informed(lambda past_paths, probabilities, rng: probabilities.argmax())
    """

    function: Callable[[list[int], Floats, np.random.Generator], Target]


Attacker = BuiltIn | Informed | Callable[[list[int], np.random.Generator], Target]
NAMED_ATTACKERS = {"none": NoAttack(), "adaptive": Adaptive(), "most-used": MostUsed()}


class UserAttack:
    """A user's attacker during one run. It works on copies, so that it can disturb nothing."""

    def __init__(self, attacker: Attacker, network: Network, rng: np.random.Generator) -> None:
        self.attacker, self.network, self.rng = copy.deepcopy(attacker), network, rng
        self.past: list[int] = []

    def attack(self, slot: int, paths: Integers, law: Floats, hit: Mask) -> None:
        """The counterpart of `scripted_attack`."""
        if slot:
            self.past.append(int(paths[slot - 1]))
        if isinstance(self.attacker, Informed):
            target = self.attacker.function(self.past, law.copy(), self.rng)
        else:
            target = self.attacker(self.past, self.rng)  # type: ignore[operator]
        try:
            hit[:] = paths_hit(self.network, target)
        except InputError as error:
            raise InputError(f"in slot {slot}: {error}") from None


def as_attacker(given: Attacker | str, network: Network) -> Attacker:
    """Look up an attacker's name, and check that the attacker fits the network."""
    if isinstance(given, str):
        if given not in NAMED_ATTACKERS:
            raise InputError(f"unknown attacker {given!r}; {suggestion(given, NAMED_ATTACKERS)}")
        return NAMED_ATTACKERS[given]
    if isinstance(given, BuiltIn):
        given.covers(network)
    elif not (isinstance(given, Informed) or takes_two_arguments(given)):
        raise InputError(
            "attacker must be a name, an attacker such as MostUsed(50), or a function "
            f"(past_paths, rng); found {given!r:.60}"
        )
    return given


def _covers(network: Network, targets: Sequence[Target]) -> Mask:
    rows = [paths_hit(network, target) for target in targets]
    return np.array(rows, dtype=bool).reshape(len(targets), len(network.paths))


def _as_list(given: Sequence, name: str) -> list:
    if not isinstance(given, list | tuple | range | np.ndarray) or len(given) == 0:
        raise InputError(f"{name} must be a list that is not empty, found {given!r:.60}")
    return list(given)


def _stochastic(given: Matrix, name: str) -> Floats:
    if not isinstance(given, list | tuple | np.ndarray) or len(given) == 0:
        raise InputError(f"{name} must be a square matrix, found {given!r:.60}")
    rows = [as_law(row, f"row {number} of {name}") for number, row in enumerate(given)]
    if any(len(row) != len(rows) for row in rows):
        raise InputError(f"{name} must be square, with a row and a column for each target")
    return np.array(rows)
