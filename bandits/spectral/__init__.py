"""Bandits whose arms are quantum states, measured one copy at a time."""

from bandits.spectral.bounds import (
    exploration_threshold,
    kl_ucb_index,
    kt_redundancy,
    predicted_pulls,
    pull_bounds,
    regret_bound,
)
from bandits.spectral.learner import Learner
from bandits.spectral.measurements import BlindMeasurementWarning, measurement_constants
from bandits.spectral.policies.catalogue import POLICIES
from bandits.spectral.policies.measurement_baselines import (
    BASELINES,
    FixedMeasurement,
    complete_povm,
    spectral_basis,
    tilted_basis,
)
from bandits.spectral.python_loop import Problem, Pull
from bandits.spectral.results import summarise
from bandits.spectral.simulation import simulate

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
