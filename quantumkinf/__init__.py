"""Bracketed quantum divergences, regret constants and a check of the spectral collapse.

Values are in nats. States are arrays, kets, QuTiP or Qiskit objects; a stack is `(..., d, d)`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from quantumkinf.version import __version__

if TYPE_CHECKING:
    from quantumkinf import certify, counts, files, plots
    from quantumkinf.base.brackets import Bracket, Certificate
    from quantumkinf.base.errors import (
        CollapseError,
        ConvergenceError,
        InputError,
        LimitError,
        UndeterminedWarning,
    )
    from quantumkinf.base.observables import outcome_law
    from quantumkinf.base.repair import nearest_state
    from quantumkinf.base.states import Spectrum
    from quantumkinf.base.types import (
        ArmsLike,
        ConstraintsLike,
        EffectLike,
        MeasurementLike,
        StateLike,
    )
    from quantumkinf.blocks import block_envelope, max_min_search, orbit, worst_case
    from quantumkinf.collapse import CollapseReport, verify_collapse
    from quantumkinf.confusing_sets.constraints import ConstraintMultipliers
    from quantumkinf.confusing_sets.d_inf import DInf, d_inf
    from quantumkinf.confusing_sets.halfspace import HalfSpaceGradients
    from quantumkinf.confusing_sets.k_inf import ClassicalKInf, KInf, classical_k_inf, k_inf
    from quantumkinf.confusing_sets.menus import MenuConstants, MenuRate, menu_constants, menu_rate
    from quantumkinf.counts import Counts, PauliMeans, estimate_constants, fit_state
    from quantumkinf.divergences.measured import (
        MeasuredRelativeEntropy,
        PairGradients,
        measured_relative_entropy,
    )
    from quantumkinf.divergences.renyi import RenyiDivergence, renyi_divergence
    from quantumkinf.divergences.umegaki import relative_entropy
    from quantumkinf.regret.constants import ArmConstants, Bounds, RegretConstants, regret_constants
    from quantumkinf.regret.floors import error_floor, pull_floor, regret_floor, sequential_floor
    from quantumkinf.solver.newton import SolverStatistics, compile_solver

__all__ = [
    "ArmConstants",
    "ArmsLike",
    "Bounds",
    "Bracket",
    "Certificate",
    "ClassicalKInf",
    "CollapseError",
    "CollapseReport",
    "ConstraintMultipliers",
    "ConstraintsLike",
    "ConvergenceError",
    "Counts",
    "DInf",
    "EffectLike",
    "HalfSpaceGradients",
    "InputError",
    "KInf",
    "LimitError",
    "MeasuredRelativeEntropy",
    "MeasurementLike",
    "MenuConstants",
    "MenuRate",
    "PairGradients",
    "PauliMeans",
    "RegretConstants",
    "RenyiDivergence",
    "SolverStatistics",
    "Spectrum",
    "StateLike",
    "UndeterminedWarning",
    "__version__",
    "block_envelope",
    "certify",
    "classical_k_inf",
    "compile_solver",
    "counts",
    "d_inf",
    "error_floor",
    "estimate_constants",
    "files",
    "fit_state",
    "k_inf",
    "max_min_search",
    "measured_relative_entropy",
    "menu_constants",
    "menu_rate",
    "nearest_state",
    "orbit",
    "outcome_law",
    "plots",
    "pull_floor",
    "regret_constants",
    "regret_floor",
    "relative_entropy",
    "renyi_divergence",
    "sequential_floor",
    "verify_collapse",
    "worst_case",
]

#: Each module is loaded when one of its names is first used, so a program waits for no others.
_NAMES_BY_MODULE = {
    "base.brackets": ("Bracket", "Certificate"),
    "base.errors": (
        "CollapseError",
        "ConvergenceError",
        "InputError",
        "LimitError",
        "UndeterminedWarning",
    ),
    "base.observables": ("outcome_law",),
    "base.repair": ("nearest_state",),
    "base.states": ("Spectrum",),
    "base.types": ("ArmsLike", "ConstraintsLike", "EffectLike", "MeasurementLike", "StateLike"),
    "blocks": ("block_envelope", "max_min_search", "orbit", "worst_case"),
    "collapse": ("CollapseReport", "verify_collapse"),
    "confusing_sets.constraints": ("ConstraintMultipliers",),
    "confusing_sets.d_inf": ("DInf", "d_inf"),
    "confusing_sets.halfspace": ("HalfSpaceGradients",),
    "confusing_sets.k_inf": ("ClassicalKInf", "KInf", "classical_k_inf", "k_inf"),
    "confusing_sets.menus": ("MenuConstants", "MenuRate", "menu_constants", "menu_rate"),
    "counts": ("Counts", "PauliMeans", "estimate_constants", "fit_state"),
    "divergences.measured": (
        "MeasuredRelativeEntropy",
        "PairGradients",
        "measured_relative_entropy",
    ),
    "divergences.renyi": ("RenyiDivergence", "renyi_divergence"),
    "divergences.umegaki": ("relative_entropy",),
    "regret.constants": ("ArmConstants", "Bounds", "RegretConstants", "regret_constants"),
    "regret.floors": ("error_floor", "pull_floor", "regret_floor", "sequential_floor"),
    "solver.newton": ("SolverStatistics", "compile_solver"),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
