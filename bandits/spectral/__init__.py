"""Bandits whose arms are quantum states, measured one copy at a time."""

from bandits.spectral.bound import pull_bounds, regret_bound
from bandits.spectral.designs import (
    BASELINES,
    FixedMeasurement,
    complete_povm,
    spectral_basis,
    tilted_basis,
)
from bandits.spectral.information import BlindMeasurementWarning, measurement_constants
from bandits.spectral.learner import Learner
from bandits.spectral.policies import POLICIES
from bandits.spectral.python_loop import Problem, Pull
from bandits.spectral.simulation import simulate
from bandits.spectral.summary import summarise
from bandits.spectral.theory import (
    exploration_threshold,
    kl_ucb_index,
    kt_redundancy,
    predicted_pulls,
)

__all__ = [
    "BASELINES",
    "POLICIES",
    "BlindMeasurementWarning",
    "FixedMeasurement",
    "Learner",
    "Problem",
    "Pull",
    "complete_povm",
    "exploration_threshold",
    "kl_ucb_index",
    "kt_redundancy",
    "measurement_constants",
    "predicted_pulls",
    "pull_bounds",
    "regret_bound",
    "simulate",
    "spectral_basis",
    "summarise",
    "tilted_basis",
]
