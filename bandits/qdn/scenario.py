"""A network, an attacker, and how the state of the network varies."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from bandits.qdn.attackers import Attacker, as_attacker
from bandits.qdn.checks import MAX_HORIZON, as_changes, as_law
from bandits.qdn.network import Network
from bandits.qdn.routes import Floats, Integers
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError
from quantumkinf.files.documents import suggestion

StateLaw = str | Mapping[str, float]


@dataclass(frozen=True)
class Scenario:
    """What an agent faces for `horizon` slots.

    Parameters
    ----------
    network : Network
    attacker : str, built-in attacker or function
        "none", "adaptive", "most-used", an object such as `Markov(...)`, or any function
        (past_paths, rng) that returns a path's index, a `Link`, a `Node`, a list of those, or None.
    horizon : int
        The number of slots.
    states : str or mapping from states to probabilities
        The state of the network in every slot, or the law from which each slot draws it.
        A network with one state needs none.
    changes : mapping from slots to `states`
        The `states` in force from each slot on, counted from 0.
    name : str
        For titles.

    Raises
    ------
    InputError
        If the attacker or a state does not fit the network.

    Examples
    --------
    >>> from bandits import qdn
    >>> scenario = qdn.Scenario(
    ...     qdn.paper_network(), "adaptive", 2000, states="busy", changes={500: "idle"}
    ... )
    >>> [(start, end) for start, end, law in scenario.phases()]
    [(0, 500), (500, 2000)]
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
        object.__setattr__(self, "attacker", as_attacker(self.attacker, self.network))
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
