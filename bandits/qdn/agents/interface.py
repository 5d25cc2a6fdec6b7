"""What an agent is, and the checks that stand between it and the network."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from bandits.qdn.checks import is_index, whole_numbers
from bandits.qdn.routes import Allocation, Integers, Routes
from bandits.qdn.scenario import Scenario
from quantumkinf.base.errors import InputError

_NUMBERS = (int, np.bool_, float, np.number)


class Agent(Protocol):
    """One run of a routing agent: any object with the methods `select` and `update`.

    It may also keep an attribute `probabilities`, the law from which it drew its latest path.

    Examples
    --------
    >>> from bandits import qdn
    >>> class FirstPath:
    ...     def __init__(self, routes, horizon, rng):
    ...         self.allocations = routes.even_split()[:, 0, : routes.hops[0]]
    ...     def select(self, state):
    ...         return 0, self.allocations[state]
    ...     def update(self, success, attacked):
    ...         pass
    >>> results = qdn.simulate("all-busy", FirstPath, runs=1, horizon=100, attacker="none")
    >>> round(qdn.summarise(results).agents[0].reward, 2)
    82.68
    """

    def select(self, state: int) -> tuple[int, Sequence[int]]:
        """A path that is open in this state of the network, and the channels for each link."""

    def update(self, success: bool, attacked: bool) -> None:
        """Learn whether the latest choice gave a pair, and whether its path was attacked."""


#: Makes an agent from the feasible set, the horizon and a source of randomness.
AgentFactory = Callable[[Routes, int, np.random.Generator], Agent]


class Kernels(NamedTuple):
    """The two methods of an agent, as functions of its `state` that numba can compile."""

    select: Callable[[Any, int], tuple[int, Integers]]
    update: Callable[[Any, bool, bool], None]


@dataclass(frozen=True)
class Policy:
    """A kind of agent: its name, its parameters (held by `factory`) and any compiled kernels."""

    name: str
    factory: AgentFactory

    def __call__(self, routes: Routes, horizon: int, rng: np.random.Generator) -> Agent:
        return self.factory(routes, horizon, rng)

    @property
    def kernels(self) -> Kernels | None:
        """Those that the agent's own class declares. A subclass may have changed the methods."""
        declared = vars(self.factory).get("kernels") if isinstance(self.factory, type) else None
        return declared if isinstance(declared, Kernels) else None

    def start(self, scenario: Scenario, rng: np.random.Generator) -> Agent:
        """The agent for one run, which is shown nothing of the scenario but the feasible set."""
        return self(deepcopy(scenario.network.routes), scenario.horizon, rng)


class Stepper:
    """An agent driven one slot at a time. A call that is refused changes nothing.

    `make_agent` builds one.

    Parameters
    ----------
    agent : Agent
        The agent that chooses.
    routes : Routes
        The feasible set, against which each choice is checked.
    horizon : int
        The number of slots that it will play.

    Attributes
    ----------
    probabilities : ndarray, shape (paths,)
        The law from which the last path was drawn.
    slots_left : int
        The slots that remain of the horizon.

    Examples
    --------
    >>> from bandits import qdn
    >>> agent = qdn.make_agent("random", qdn.paper_network().routes, horizon=100)
    >>> path, allocation = agent.select(0)
    >>> agent.update(success=True, attacked=False)
    >>> agent.slots_left
    99
    """

    def __init__(self, agent: Agent, routes: Routes, horizon: int) -> None:
        self.agent = agent
        self.routes = routes
        self.probabilities = np.zeros(routes.path_count)
        self.slots_left = horizon
        self._waiting = False

    def select(self, state: int | None = None) -> tuple[int, Allocation]:
        """The path and allocation for a slot; `state` is an index into the network's `states`."""
        routes = self.routes
        if self._waiting:
            raise InputError("select was called twice: call update with the outcome in between")
        if not self.slots_left:
            raise InputError("the agent has played all the slots of its horizon")
        if state is None:
            if routes.state_count > 1:
                raise InputError(f"give the state: the network has {routes.state_count} of them")
            state = 0
        if not is_index(state, routes.state_count):
            raise InputError(f"state must be from 0 to {routes.state_count - 1}, found {state!r}")
        path, allocation = self._feasible(self.agent.select(int(state)), state)
        law = getattr(self.agent, "probabilities", None)
        if law is not None and np.shape(law) != self.probabilities.shape:
            raise InputError(f"the agent's probabilities must be one for each path, found {law!r}")
        self.probabilities[:] = np.arange(routes.path_count) == path if law is None else law
        self._waiting = True
        return path, allocation

    def update(self, success: bool, attacked: bool = False) -> None:
        """Report the outcome of the latest choice."""
        if not self._waiting:
            raise InputError("update was called with no choice to learn from: call select first")
        for name, value in [("success", success), ("attacked", attacked)]:
            if not isinstance(value, _NUMBERS) or value not in (0, 1):
                raise InputError(f"{name} must be 0 or 1, found {value!r:.60}")
        if success and attacked:
            raise InputError("a slot on an attacked path cannot be a success")
        self.agent.update(bool(success), bool(attacked))
        self._waiting = False
        self.slots_left -= 1

    def _feasible(self, choice: tuple[int, Sequence[int]], state: int) -> tuple[int, Allocation]:
        try:
            path, counts = choice
        except TypeError, ValueError:
            raise InputError(f"select must return (path, allocation), found {choice!r}") from None
        routes, allocation = self.routes, whole_numbers(counts)
        if not (is_index(path, routes.path_count) and routes.allows(state, path, allocation)):
            raise InputError(f"the agent chose {choice!r}, which is not feasible in state {state}")
        return int(path), allocation
