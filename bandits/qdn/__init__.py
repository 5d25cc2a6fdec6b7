"""Entanglement routing under attack, after Huang, Wang and Xu (arXiv:2411.00316)."""

from bandits.qdn.agents.catalogue import AGENTS, make_agent
from bandits.qdn.agents.interface import Agent, Stepper
from bandits.qdn.agents.link_model.agent import LinkModel
from bandits.qdn.agents.neural.neural_ucb import NeuralUCB
from bandits.qdn.agents.neural.perceptron import Perceptron
from bandits.qdn.agents.paper import (
    Composed,
    Exp3,
    Learner,
    LinUCB,
    Optimistic,
    Uniform,
    exp3_law,
    importance_weighted,
)
from bandits.qdn.attackers import (
    Adaptive,
    Informed,
    Link,
    Markov,
    MostUsed,
    NoAttack,
    Node,
    Periodic,
)
from bandits.qdn.graphs import load_graph
from bandits.qdn.network import Network
from bandits.qdn.oracle import informed_reward
from bandits.qdn.paper import SCENARIOS, paper_network
from bandits.qdn.results import Summary, summarise
from bandits.qdn.routes import Routes
from bandits.qdn.scenario import Scenario
from bandits.qdn.scenario_file import load_scenario
from bandits.qdn.simulation import simulate

__all__ = [
    "AGENTS",
    "SCENARIOS",
    "Adaptive",
    "Agent",
    "Composed",
    "Exp3",
    "Informed",
    "Learner",
    "LinUCB",
    "Link",
    "LinkModel",
    "Markov",
    "MostUsed",
    "Network",
    "NeuralUCB",
    "NoAttack",
    "Node",
    "Optimistic",
    "Perceptron",
    "Periodic",
    "Routes",
    "Scenario",
    "Stepper",
    "Summary",
    "Uniform",
    "exp3_law",
    "importance_weighted",
    "informed_reward",
    "load_graph",
    "load_scenario",
    "make_agent",
    "paper_network",
    "simulate",
    "summarise",
]
