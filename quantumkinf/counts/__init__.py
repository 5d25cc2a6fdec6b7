"""From a laboratory's counts to a fitted state, and to regret constants with error bars."""

from quantumkinf.counts.constants import ArmEstimate, EstimatedConstants, estimate_constants
from quantumkinf.counts.counts import Counts
from quantumkinf.counts.fit import StateFit, compile_fit, fit_state
from quantumkinf.counts.intervals import Interval
from quantumkinf.counts.means import PauliMeans
from quantumkinf.counts.model_check import ModelCheck

__all__ = [
    "ArmEstimate",
    "Counts",
    "EstimatedConstants",
    "Interval",
    "ModelCheck",
    "PauliMeans",
    "StateFit",
    "compile_fit",
    "estimate_constants",
    "fit_state",
]
