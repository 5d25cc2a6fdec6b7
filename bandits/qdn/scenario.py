"""A network, an attacker, and how the state of the network varies."""

import inspect
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from bandits.qdn.attackers import Adaptive, Attacker, BuiltIn, Informed, MostUsed, NoAttack
from bandits.qdn.checks import MAX_HORIZON, as_changes, as_law
from bandits.qdn.network import Network
from bandits.qdn.routes import Floats, Integers
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError
from quantumkinf.files.documents import suggestion

StateLaw = str | Mapping[str, float]
NAMED_ATTACKERS = {"none": NoAttack(), "adaptive": Adaptive(), "most-used": MostUsed()}


@dataclass(frozen=True)
class Scenario:
    """What an agent faces for `horizon` slots.

    Args:
        attacker: a built-in attacker or its name, or any function (past_paths, rng) that returns
            the index of the path to attack, or None.
        states: the state of the network in every slot, or the probabilities from which each slot
            draws it. A network with one state needs none.
        changes: maps a slot, counted from 0, to the `states` in force from then on.
    """

    network: Network
    attacker: Attacker | str = "none"
    horizon: int = 4000
    _: KW_ONLY
    states: StateLaw | None = None
    changes: Mapping[int, StateLaw] = field(default_factory=dict)
    name: str = "scenario"

    def __post_init__(self) -> None:
        if not isinstance(self.network, Network):
            raise InputError(f"network must be a Network, found {type(self.network).__name__}")
        object.__setattr__(self, "horizon", as_count(self.horizon, "horizon", 1, MAX_HORIZON))
        object.__setattr__(self, "attacker", _as_attacker(self.attacker, len(self.network.paths)))
        self.phases()

    def phases(self) -> list[tuple[int, int, Floats]]:
        """The first slot, the end, and the law of the state, for each stretch of the horizon."""
        laws = {0: self._law(self.states, "states")}
        for slot, law in as_changes(self.changes):
            laws[slot] = self._law(law, f"states at slot {slot}")
        starts = [start for start in laws if start < self.horizon]
        ends = [*starts[1:], self.horizon]
        return [(start, end, laws[start]) for start, end in zip(starts, ends, strict=True)]

    def draw_states(self, rng: np.random.Generator) -> Integers:
        """The index of the network's state in every slot."""
        draws = rng.random(self.horizon)
        return np.concatenate(
            [law[:-1].cumsum().searchsorted(draws[a:b], "right") for a, b, law in self.phases()]
        )

    def _law(self, given: StateLaw | None, name: str) -> Floats:
        known = self.network.states
        if given is None and len(known) == 1:
            given = known[0]
        if isinstance(given, str):
            given = {given: 1.0}
        if not isinstance(given, Mapping):
            raise InputError(
                f"{name} must be one of the network's states {list(known)}, "
                f"or give each a probability; found {given!r:.60}"
            )
        for state in given:
            if state not in known:
                raise InputError(
                    f"{name}: no capacity is given for the state {state!r}; "
                    + suggestion(str(state), map(str, known))
                )
        return np.array(as_law([given.get(state, 0.0) for state in known], name))


def _as_attacker(given: Any, path_count: int) -> Attacker:
    if isinstance(given, str):
        if given not in NAMED_ATTACKERS:
            raise InputError(f"unknown attacker {given!r}; {suggestion(given, NAMED_ATTACKERS)}")
        return NAMED_ATTACKERS[given]
    if isinstance(given, BuiltIn):
        given.check(path_count)
    elif not (isinstance(given, Informed) or _takes_two_arguments(given)):
        raise InputError(
            "attacker must be a name, an attacker such as MostUsed(50), or a function "
            f"(past_paths, rng); found {given!r:.60}"
        )
    return given


def _takes_two_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except (TypeError, ValueError):
        return False
    return not isinstance(function, type)
