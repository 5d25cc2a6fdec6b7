"""Bracketed quantum divergences, regret constants and a check of the spectral collapse.

Values are in nats. States are arrays, kets, QuTiP or Qiskit objects; a stack is `(..., d, d)`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
from quantumkinf.base.types import ArmsLike, ConstraintsLike, EffectLike, MeasurementLike, StateLike
from quantumkinf.collapse import CollapseReport, verify_collapse
from quantumkinf.confusing_sets.constraints import ConstraintMultipliers
from quantumkinf.confusing_sets.d_inf import DInf, d_inf
from quantumkinf.confusing_sets.halfspace import HalfSpaceGradients
from quantumkinf.confusing_sets.k_inf import ClassicalKInf, KInf, classical_k_inf, k_inf
from quantumkinf.divergences.measured import (
    MeasuredRelativeEntropy,
    PairGradients,
    measured_relative_entropy,
)
from quantumkinf.divergences.umegaki import relative_entropy
from quantumkinf.regret.constants import ArmConstants, Bounds, RegretConstants, regret_constants
from quantumkinf.solver.newton import SolverStatistics, compile_solver
from quantumkinf.version import __version__

if TYPE_CHECKING:
    from quantumkinf import certify, counts, files, plots
    from quantumkinf.blocks import block_envelope, max_min_search, orbit, worst_case
    from quantumkinf.confusing_sets.menus import menu_constants, menu_rate
    from quantumkinf.counts import Counts, PauliMeans, estimate_constants, fit_state
    from quantumkinf.divergences.renyi import RenyiDivergence, renyi_divergence
    from quantumkinf.regret.floors import error_floor, pull_floor, regret_floor, sequential_floor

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


def __getattr__(name: str) -> Any:
    """Load, on first use, the parts that are large or need more than NumPy."""
    if name in ("certify", "counts", "files", "plots"):
        return import_module(f"{__name__}.{name}")
    if name in ("Counts", "PauliMeans", "estimate_constants", "fit_state"):
        return getattr(import_module(f"{__name__}.counts"), name)
    if name in ("menu_constants", "menu_rate"):
        return getattr(import_module(f"{__name__}.confusing_sets.menus"), name)
    if name in ("RenyiDivergence", "renyi_divergence"):
        return getattr(import_module(f"{__name__}.divergences.renyi"), name)
    if name in ("error_floor", "pull_floor", "regret_floor", "sequential_floor"):
        return getattr(import_module(f"{__name__}.regret.floors"), name)
    if name in __all__:
        return getattr(import_module(f"{__name__}.blocks"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
