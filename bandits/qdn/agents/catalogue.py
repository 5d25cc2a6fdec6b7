"""The agents by name. This is the one place where a name is looked up."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace

import numpy as np

from bandits.experiments import labelled
from bandits.qdn.agents.baselines import EvenSplitExp3, EvenSplitThompson, UniformlyRandom
from bandits.qdn.agents.interface import AgentFactory, Policy, Stepper
from bandits.qdn.agents.link_model.agent import LinkModel
from bandits.qdn.agents.neural.neural_ucb import NeuralUCB
from bandits.qdn.agents.paper import Composed, Exp3, LinUCB, Optimistic, Uniform
from bandits.qdn.checks import MAX_HORIZON
from bandits.qdn.oracle import ORACLE
from bandits.qdn.routes import Routes
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError
from quantumkinf.files.documents import suggestion

PAPERS_AGENTS = (
    Policy("exp-neural-ucb", Composed(Exp3, NeuralUCB)),
    Policy("g-neural-ucb", Composed(Optimistic, NeuralUCB)),
    Policy("exp-ucb", Composed(Exp3, LinUCB)),
    Policy("neural-ucb-random", Composed(Uniform, NeuralUCB)),
)
BASELINES = (
    Policy("even-thompson", EvenSplitThompson),
    Policy("even-exp3", EvenSplitExp3),
    Policy("random", UniformlyRandom),
)
#: The agents that are told no rate, by name. `simulate` also takes the name "oracle".
AGENTS = {
    policy.name: policy for policy in (Policy("link-model", LinkModel), *PAPERS_AGENTS, *BASELINES)
}

AgentChoice = str | AgentFactory
AgentChoices = AgentChoice | Iterable[AgentChoice] | Mapping[str, AgentChoice]


def make_agent(agent: AgentChoice, routes: Routes, horizon: int, seed: int = 0) -> Stepper:
    """An agent to drive one slot at a time.

    Parameters
    ----------
    agent : str or function (routes, horizon, rng) -> Agent
        A name from `AGENTS`, or what makes your own agent.
    routes : Routes
        The feasible set: a network's `routes`.
    horizon : int
        The number of slots that it will play.
    seed : int
        Of the agent's random choices.

    Returns
    -------
    Stepper
        Call its `select(state)` and `update(success, attacked)` in turn.

    Raises
    ------
    InputError
        If the name is unknown.

    Examples
    --------
    >>> from bandits import qdn
    >>> agent = qdn.make_agent("exp-ucb", qdn.paper_network().routes, horizon=100)
    >>> path, allocation = agent.select(0)
    >>> agent.update(success=True, attacked=False)
    """
    if not isinstance(routes, Routes):
        raise InputError(f"routes must be a network's .routes, found {type(routes).__name__}")
    rng = np.random.default_rng(as_count(seed, "seed", 0))
    horizon = as_count(horizon, "horizon", 1, MAX_HORIZON)
    return Stepper(_as_policy(agent)(deepcopy(routes), horizon, rng), routes, horizon)


def as_policies(agents: AgentChoices) -> list[Policy]:
    """Each choice as a policy, named by its label."""
    return [replace(policy, name=label) for label, policy in labelled(agents, _as_policy)]


def _as_policy(agent: AgentChoice) -> Policy:
    if isinstance(agent, str):
        named = AGENTS | {ORACLE.name: ORACLE}
        if agent not in named:
            raise InputError(f"unknown agent {agent!r}; {suggestion(agent, named)}")
        agent = named[agent]
    if not callable(agent):
        raise InputError(
            "an agent must be a name, or a class or function that makes a new agent from "
            f"(routes, horizon, rng); found {agent!r:.60}"
        )
    return agent if isinstance(agent, Policy) else Policy("", agent)
