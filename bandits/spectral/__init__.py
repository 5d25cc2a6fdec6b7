"""Bandits whose arms are quantum states, measured one copy at a time."""

from bandits.spectral.bounds import (
    exploration_threshold,
    kt_redundancy,
    predicted_pulls,
    pull_bounds,
    regret_bound,
)
from bandits.spectral.learner import Learner
from bandits.spectral.measurements import (
    BlindMeasurementWarning,
    MeasurementConstants,
    measurement_constants,
)
from bandits.spectral.policies.catalogue import POLICIES
from bandits.spectral.policies.custom import CompiledPolicy, IndexPolicy
from bandits.spectral.policies.imed import IMED
from bandits.spectral.policies.interface import Policy
from bandits.spectral.policies.kl_index import kl_ucb_index
from bandits.spectral.policies.measurement_baselines import (
    BASELINES,
    FixedMeasurement,
    complete_povm,
    spectral_basis,
    tilted_basis,
)
from bandits.spectral.policies.thompson import Thompson
from bandits.spectral.policies.ucb import KLUCB, UCB1, KLUCBBinary, KLUCBLog, KLUCBPlus
from bandits.spectral.python_loop import Problem, Pull
from bandits.spectral.simulation import simulate, sweep
from bandits.spectral.summary import (
    ArmSummary,
    PolicySummary,
    Summary,
    SweepSummary,
    final_regret_law,
    regret_quantiles,
    summarise,
)

__all__ = [
    "BASELINES",
    "IMED",
    "KLUCB",
    "POLICIES",
    "UCB1",
    "ArmSummary",
    "BlindMeasurementWarning",
    "CompiledPolicy",
    "FixedMeasurement",
    "IndexPolicy",
    "KLUCBBinary",
    "KLUCBLog",
    "KLUCBPlus",
    "Learner",
    "MeasurementConstants",
    "Policy",
    "PolicySummary",
    "Problem",
    "Pull",
    "Summary",
    "SweepSummary",
    "Thompson",
    "complete_povm",
    "exploration_threshold",
    "final_regret_law",
    "kl_ucb_index",
    "kt_redundancy",
    "measurement_constants",
    "predicted_pulls",
    "pull_bounds",
    "regret_bound",
    "regret_quantiles",
    "simulate",
    "spectral_basis",
    "summarise",
    "sweep",
    "tilted_basis",
]
