"""The agents by name."""

from collections.abc import Iterable, Mapping

import numpy as np

from bandits.qdn.agents.interface import AgentFactory, Stepper
from bandits.qdn.agents.link_model.agent import LinkModel
from bandits.qdn.agents.neural.neural_ucb import NeuralUCB
from bandits.qdn.agents.paper import Composed, Exp3, LinUCB, Optimistic, Uniform
from bandits.qdn.checks import MAX_HORIZON
from bandits.qdn.routes import Routes
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError
from quantumkinf.files.documents import suggestion

AGENTS: dict[str, AgentFactory] = {
    "link-model": LinkModel,
    "exp-neural-ucb": Composed(Exp3, NeuralUCB),
    "g-neural-ucb": Composed(Optimistic, NeuralUCB),
    "exp-ucb": Composed(Exp3, LinUCB),
    "neural-ucb-random": Composed(Uniform, NeuralUCB),
}

AgentChoice = str | AgentFactory
AgentChoices = AgentChoice | Iterable[AgentChoice] | Mapping[str, AgentChoice]


def make_agent(agent: AgentChoice, routes: Routes, horizon: int, seed: int = 0) -> Stepper:
    """An agent to drive step by step, by name or from a factory (routes, horizon, rng)."""
    if not isinstance(routes, Routes):
        raise InputError(f"routes must be a network's .routes, found {type(routes).__name__}")
    rng = np.random.default_rng(as_count(seed, "seed", 0))
    return Stepper(as_factory(agent), routes, as_count(horizon, "horizon", 1, MAX_HORIZON), rng)


def as_factory(agent: AgentChoice) -> AgentFactory:
    if isinstance(agent, str):
        if agent not in AGENTS:
            raise InputError(f"unknown agent {agent!r}; {suggestion(agent, AGENTS)}")
        return AGENTS[agent]
    if not callable(agent):
        raise InputError(
            "an agent must be a name, or a class or function that makes a new agent from "
            f"(routes, horizon, rng); found {agent!r:.60}"
        )
    return agent


def labelled_factories(agents: AgentChoices) -> list[tuple[str, AgentFactory]]:
    if isinstance(agents, Mapping):
        return [(str(label), as_factory(agent)) for label, agent in agents.items()]
    listed = [agents] if isinstance(agents, str) or not isinstance(agents, Iterable) else agents
    return [(_label(agent), as_factory(agent)) for agent in listed]


def _label(agent: AgentChoice) -> str:
    return agent if isinstance(agent, str) else getattr(agent, "__name__", type(agent).__name__)
