"""Bracketed quantum divergences, regret constants and a check of the spectral collapse.

Values are in nats. States are arrays, kets, QuTiP or Qiskit objects; a stack is `(..., d, d)`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from quantumkinf.classical import classical_k_inf
from quantumkinf.closest_state import d_inf
from quantumkinf.collapse import verify_collapse
from quantumkinf.constants import regret_constants
from quantumkinf.divergences import measured_relative_entropy
from quantumkinf.errors import ConvergenceError, InputError, LimitError
from quantumkinf.measurement import outcome_law
from quantumkinf.repair import nearest_state
from quantumkinf.umegaki import relative_entropy
from quantumkinf.version import __version__
from quantumkinf.witness import k_inf

if TYPE_CHECKING:
    from quantumkinf import certify, files, plots
    from quantumkinf.blocks import block_envelope, max_min_search, orbit, worst_case

__all__ = [
    "ConvergenceError",
    "InputError",
    "LimitError",
    "__version__",
    "block_envelope",
    "certify",
    "classical_k_inf",
    "d_inf",
    "files",
    "k_inf",
    "max_min_search",
    "measured_relative_entropy",
    "nearest_state",
    "orbit",
    "outcome_law",
    "plots",
    "regret_constants",
    "relative_entropy",
    "verify_collapse",
    "worst_case",
]


def __getattr__(name: str) -> Any:
    """Load, on first use, the parts that need SciPy, FLINT, pydantic or matplotlib."""
    if name in ("certify", "files", "plots"):
        return import_module(f"{__name__}.{name}")
    if name in __all__:
        return getattr(import_module(f"{__name__}.blocks"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
