"""Bandits whose arms are quantum states, measured one copy at a time.

Each name is loaded at its first use, so that `decide` needs neither xarray, SciPy nor numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bandits.spectral.bounds import (
        exploration_threshold,
        kt_redundancy,
        predicted_pulls,
        pull_bounds,
        regret_bound,
    )
    from bandits.spectral.identification.decision import Decision, decide
    from bandits.spectral.identification.lower_bound import CharacteristicTime, characteristic_time
    from bandits.spectral.identification.rule import BestArm
    from bandits.spectral.identification.simulation import (
        RULES,
        IdentificationSummary,
        identify,
        summarise_identification,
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
    "RULES",
    "UCB1",
    "ArmSummary",
    "BestArm",
    "BlindMeasurementWarning",
    "CharacteristicTime",
    "CompiledPolicy",
    "Decision",
    "FixedMeasurement",
    "IdentificationSummary",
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
    "characteristic_time",
    "complete_povm",
    "decide",
    "exploration_threshold",
    "final_regret_law",
    "identify",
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
    "summarise_identification",
    "sweep",
    "tilted_basis",
]

_NAMES_BY_MODULE = {
    "bounds": (
        "exploration_threshold",
        "kt_redundancy",
        "predicted_pulls",
        "pull_bounds",
        "regret_bound",
    ),
    "identification.decision": ("Decision", "decide"),
    "identification.lower_bound": ("CharacteristicTime", "characteristic_time"),
    "identification.rule": ("BestArm",),
    "identification.simulation": (
        "RULES",
        "IdentificationSummary",
        "identify",
        "summarise_identification",
    ),
    "learner": ("Learner",),
    "measurements": ("BlindMeasurementWarning", "MeasurementConstants", "measurement_constants"),
    "policies.catalogue": ("POLICIES",),
    "policies.custom": ("CompiledPolicy", "IndexPolicy"),
    "policies.imed": ("IMED",),
    "policies.interface": ("Policy",),
    "policies.kl_index": ("kl_ucb_index",),
    "policies.measurement_baselines": (
        "BASELINES",
        "FixedMeasurement",
        "complete_povm",
        "spectral_basis",
        "tilted_basis",
    ),
    "policies.thompson": ("Thompson",),
    "policies.ucb": ("KLUCB", "UCB1", "KLUCBBinary", "KLUCBLog", "KLUCBPlus"),
    "python_loop": ("Problem", "Pull"),
    "simulation": ("simulate", "sweep"),
    "summary": (
        "ArmSummary",
        "PolicySummary",
        "Summary",
        "SweepSummary",
        "final_regret_law",
        "regret_quantiles",
        "summarise",
    ),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
