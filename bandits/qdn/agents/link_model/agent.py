"""The agent `link-model`: what it does in one slot."""

from typing import NamedTuple

import numpy as np

from bandits.qdn.agents.compiled import CompiledAgent, draw
from bandits.qdn.agents.interface import Kernels
from bandits.qdn.agents.link_model.allocations import (
    Allocator,
    forget,
    new_allocator,
    observe,
    rank_arms,
)
from bandits.qdn.agents.link_model.forecast import (
    Forecast,
    forget_attacks,
    new_forecast,
    predict_attacks,
    record_attack,
)
from bandits.qdn.agents.link_model.paths import Experts, new_experts, path_law, weigh_experts
from bandits.qdn.agents.link_model.tactics import (
    BLOCK,
    Earnings,
    new_earnings,
    next_tactic,
    record_slot,
)
from bandits.qdn.routes import Floats, Integers, Routes
from quantumkinf.base.jit import jitable

#: Tallies are discounted once in this many slots, which is short beside any memory.
FORGETTING_INTERVAL = 8
SLOT, PATH, ARM, TACTIC = range(4)


class AgentState(NamedTuple):
    """All that the agent knows, as arrays that compiled code can change."""

    allocator: Allocator
    forecast: Forecast
    experts: Experts
    earnings: Earnings
    probabilities: Floats
    latest: Integers
    """The number of slots played, and the latest path, arm and tactic."""


@jitable
def _select(agent: AgentState, state: int) -> tuple[int, Integers]:
    allocator = agent.allocator
    rank_arms(allocator, state)
    predict_attacks(agent.forecast)
    index = allocator.best_index[state]
    path_law(agent.experts, agent.latest[TACTIC], index, agent.forecast, agent.probabilities)
    path = draw(agent.probabilities, allocator.rng)
    arm = allocator.best_arm[state, path]
    agent.latest[PATH], agent.latest[ARM] = path, arm
    return path, allocator.arms.allocations[arm, : allocator.routes.hops[path]]


@jitable
def _update(agent: AgentState, success: bool, attacked: bool) -> None:
    latest = agent.latest
    record_attack(agent.forecast, latest[PATH], attacked)
    weigh_experts(agent.experts, latest[TACTIC], agent.probabilities, latest[PATH], attacked)
    record_slot(agent.earnings, latest[PATH], success, attacked)
    if not attacked:
        observe(agent.allocator, latest[ARM], success)
    latest[SLOT] += 1
    if latest[SLOT] % BLOCK == 0:
        latest[TACTIC] = next_tactic(agent.earnings, latest[TACTIC], agent.allocator.memory)
    if latest[SLOT] % FORGETTING_INTERVAL == 0:
        forget(agent.allocator, FORGETTING_INTERVAL)
        forget_attacks(agent.forecast, FORGETTING_INTERVAL)


class LinkModel(CompiledAgent):
    """The agent `link-model`, in which models propose and observed rewards decide.

    A model of the links proposes allocations, beside a ladder of even splits. A forecast of
    attacks proposes paths, beside the maximin law and the fixed paths. Where that earns little,
    it tries evading attacks, and uniformly random paths. It has no options.

    Parameters
    ----------
    routes : Routes
        The feasible set.
    horizon : int
        The number of slots that it will play, which sets its learning rate and its memory.
    rng : numpy.random.Generator

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import qdn
    >>> agent = qdn.LinkModel(qdn.paper_network().routes, 4000, np.random.default_rng(0))
    >>> agent.probabilities.shape
    (4,)
    """

    kernels = Kernels(_select, _update)

    def __init__(self, routes: Routes, horizon: int, rng: np.random.Generator) -> None:
        paths = routes.path_count
        state = AgentState(
            new_allocator(routes, horizon, rng),
            new_forecast(paths),
            new_experts(paths, horizon),
            new_earnings(paths),
            probabilities=np.zeros(paths),
            latest=np.zeros(4, dtype=np.int64),
        )
        super().__init__(routes, horizon, state)
